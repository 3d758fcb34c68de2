//! Which stage of the compiler made a launch go wrong.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::igc::Blame;
use crate::launch::Buffer;

/// The allocation and the offset of the first wrong value in these buffers. `Err` if there is no telling.
pub type FirstWrong<'a> = &'a dyn Fn(&[Buffer]) -> Result<Option<(usize, usize)>>;

/// What could be learned. Its keys are part of `--json`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Guilt {
    pub guilty_pass: Option<String>,
    /// A signature that tells this miscompile from others.
    pub cause: Option<String>,
    /// If no LLVM pass is to blame: the machine instructions that computed the first wrong value.
    pub machine_code: Option<Vec<String>>,
    /// The stages of which one is guilty. Empty if that is not known.
    #[serde(skip)]
    pub suspects: Vec<String>,
}

impl From<Blame> for Guilt {
    fn from(blame: Blame) -> Self {
        let (cause, guilty_pass) = (Some(format!("wrong after {blame}")), Some(blame.to_string()));
        Self { cause, guilty_pass, machine_code: None, suspects: blame.passes() }
    }
}

impl Guilt {
    /// Blame needs a dump of the module after every pass, so a larger one has to be reduced first.
    pub const MOST_INSTRUCTIONS_UNREDUCED: usize = 5000;

    /// `None` if either stage is not known.
    pub fn has_stage_of(&self, other: &Self) -> Option<bool> {
        let is_known = !self.suspects.is_empty() && !other.suspects.is_empty();
        is_known.then(|| self.suspects.iter().any(|stage| other.suspects.contains(stage)))
    }

    /// In a module that is not reduced, the last instructions are those of whatever uses the wrong value.
    pub fn of_unreduced(self) -> Self {
        Self { cause: self.cause.filter(|_| self.machine_code.is_none()), ..self }
    }
}
