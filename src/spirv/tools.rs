//! spirv-val, spirv-as and spirv-dis, run as children.

use anyhow::{Result, bail};

use super::Module;
use crate::process::Cancel;

#[derive(Clone, Debug)]
pub struct Validator {}

/// spirv-val's first error.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// The position of the instruction that it blames, if it blames one.
    pub position: Option<usize>,
    pub message: String,
}

impl Validator {
    /// `None` for a valid module. `Err` if spirv-val could not do its job, or was cancelled.
    pub fn validate(&self, _module: &Module, _cancel: &Cancel) -> Result<Option<Finding>> {
        bail!("not built yet")
    }
}
