use anyhow::{Result, bail};

use crate::targets::{Settings, Target};

pub fn open_opencl(_settings: &Settings) -> Result<Box<dyn Target>> {
    bail!("this target is not built yet")
}

pub fn open_level_zero(_settings: &Settings) -> Result<Box<dyn Target>> {
    bail!("this target is not built yet")
}
