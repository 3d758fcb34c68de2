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
        is_known.then(|| {
            self.suspects.iter().any(|stage| other.suspects.iter().any(|theirs| may_be_one_pass(stage, theirs)))
        })
    }

    /// In a module that is not reduced, the last instructions are those of whatever uses the wrong value.
    pub fn of_unreduced(self) -> Self {
        Self { cause: self.cause.filter(|_| self.machine_code.is_none()), ..self }
    }
}

/// IGC's dumps name a pass by its flag, in lower case, at one place in the pipeline, and by its title at another. The
/// two share their main words.
fn may_be_one_pass(first: &str, second: &str) -> bool {
    const SHARED_LETTERS: usize = 10;
    let is_flag_of = |flag: &str, title: &str| {
        let lower = title.to_ascii_lowercase();
        let is_shared = |part: &[u8]| lower.as_bytes().windows(SHARED_LETTERS).any(|own| own == part);
        lower != title && flag == flag.to_ascii_lowercase() && flag.as_bytes().windows(SHARED_LETTERS).any(is_shared)
    };
    first == second || is_flag_of(first, second) || is_flag_of(second, first)
}

#[cfg(test)]
mod tests {
    use super::may_be_one_pass;

    #[test]
    fn a_pass_is_known_by_its_flag_and_by_its_title() {
        assert!(may_be_one_pass("Fixinvalidaddrspacecastrelevantpatterns", "igcaddrspacecastfix"));
        assert!(!may_be_one_pass("PrivateMemoryResolution", "PrivateMemoryUsageAnalysis"));
        assert!(!may_be_one_pass("InstCombinePass", "igcaddrspacecastfix"));
    }
}
