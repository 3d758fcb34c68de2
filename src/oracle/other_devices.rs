//! Builds for the devices that the failure was not found on. A result that one of them refuses for a new reason may no
//! longer be a valid program, whatever spirv-val says.

use std::sync::Arc;

use anyhow::Result;

use super::bench::Bench;
use super::criteria::Finding;
use super::{Failure, Oracle, Spec};
use crate::launch::Candidate;
use crate::process::{Cancel, lock};
use crate::targets::Ending;
use crate::targets::ocloc::{UnknownDevice, flags};

/// One of each generation. An ocloc may not know them all.
pub const DEVICES: [&str; 7] = ["tgllp", "dg2", "pvc", "mtl", "bmg", "lnl", "ptl"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Build {
    Succeeds,
    FailsTheSameWay,
    FailsOtherwise,
    /// To this ocloc.
    UnknownDevice,
}

impl Oracle {
    /// None, unless the target can build for a device that is not there.
    pub fn other_devices(&self) -> Vec<&'static str> {
        let is_offline = self.spec().is_offline();
        let settings = self.spec().settings();
        DEVICES.into_iter().filter(|device| is_offline && *device != flags::device(&settings)).collect()
    }

    pub fn build_for(&self, device: &'static str, candidate: &Candidate, cancel: &Cancel) -> Result<Build> {
        let known = lock(&self.elsewhere).get(device).cloned();
        let spec = || Spec { device: Some(device.into()), ..self.spec().clone() };
        let bench = known.map_or_else(|| Bench::open(spec()).map(Arc::new), Ok)?;
        let bench = lock(&self.elsewhere).entry(device).or_insert(bench).clone();
        let candidate = candidate.without_launch();
        let reading = match bench.read(&candidate, None, cancel) {
            Err(error) if error.is::<UnknownDevice>() => return Ok(Build::UnknownDevice),
            reading => reading?,
        };
        let is_built =
            reading.outcome.ending == Ending::Succeeded && Failure::shown_by(&reading.outcome, &candidate).is_none();
        Ok(match reading.finding {
            _ if is_built => Build::Succeeds,
            Finding::Fails(seen) if self.failure.covers(&seen) => Build::FailsTheSameWay,
            _ => Build::FailsOtherwise,
        })
    }
}
