use anyhow::{Result, bail};

use crate::targets::{Settings, Target};

pub fn open(_settings: &Settings) -> Result<Box<dyn Target>> {
    bail!("this target is not built yet")
}

/// What a well-defined run of the launch did.
pub fn trace(_settings: &Settings, _candidate: &crate::launch::Candidate) -> Option<crate::launch::Trace> {
    None
}
