use anyhow::{Result, bail};

use crate::targets::{Settings, Target};

pub fn open(_settings: &Settings) -> Result<Box<dyn Target>> {
    bail!("this target is not built yet")
}

/// The first IGC pass after which `is_wrong` holds for the replayed launch.
pub fn guilty_pass(
    _settings: &Settings,
    _candidate: &crate::launch::Candidate,
    _is_wrong: &dyn Fn(&[crate::targets::Buffer]) -> bool,
) -> Result<Option<String>> {
    bail!("this target is not built yet")
}
