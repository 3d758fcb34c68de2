//! Builds for the devices that the failure was not found on. A result that one of them refuses for a new reason may no
//! longer be a valid program, whatever spirv-val says.

use std::sync::Arc;

use anyhow::Result;

use super::evaluator::{Evaluator, Finding};
use super::{Failure, Oracle};
use crate::igc::ocloc::UnknownDevice;
use crate::launch::Candidate;
use crate::process::{Cancel, lock};
use crate::run::Ending;
use crate::targets::Change;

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
        self.config().target.other_devices(&self.config().settings)
    }

    pub fn build_for(&self, device: &'static str, candidate: &Candidate, cancel: &Cancel) -> Result<Build> {
        let known = lock(&self.elsewhere).get(device).cloned();
        let evaluator = known
            .map_or_else(|| Evaluator::open(&self.config().changed(Change::Device(device))?.0).map(Arc::new), Ok)?;
        let evaluator = lock(&self.elsewhere).entry(device).or_insert(evaluator).clone();
        let candidate = candidate.without_launch();
        let evaluation = match evaluator.evaluate(&candidate, None, cancel) {
            Err(error) if error.is::<UnknownDevice>() => return Ok(Build::UnknownDevice),
            evaluation => evaluation?,
        };
        let is_built = evaluation.outcome.ending == Ending::Succeeded
            && Failure::shown_by(&evaluation.outcome, &candidate).is_none();
        Ok(match evaluation.finding {
            _ if is_built => Build::Succeeds,
            Finding::Fails(seen) if self.failure.covers(&seen) => Build::FailsTheSameWay,
            _ => Build::FailsOtherwise,
        })
    }
}
