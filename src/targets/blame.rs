//! Which stage of the compiler is to blame for a failure.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::igc::{Blame, Code};
use crate::launch::Buffer;

/// The allocation and the offset of the first wrong value in these buffers. `Err` if there is no telling.
pub type FirstWrong<'a> = &'a dyn Fn(&[Buffer]) -> Result<Option<(usize, usize)>>;

/// What could be learned. Its keys are part of `--json`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Guilt {
    pub guilty_pass: Option<String>,
    /// A signature that tells this failure from others, if its own does not.
    pub cause: Option<String>,
    /// If no LLVM pass is to blame: the machine instructions that computed the first wrong value.
    pub machine_code: Option<Vec<String>>,
    /// The stages of which one is guilty. Empty if that is not known.
    #[serde(skip)]
    pub suspects: Vec<String>,
    /// The code that the guilty stage was given and, for a miscompile, what it made of that.
    #[serde(skip)]
    pub given: Option<Code>,
    #[serde(skip)]
    pub made: Option<Code>,
    /// If a crashing pass was given invalid IR, since when, as `after PASS`.
    #[serde(skip)]
    pub invalid_since: Option<String>,
    /// For a slow build, the stages that took longest, with their seconds.
    #[serde(skip)]
    pub times: Vec<(String, f64)>,
}

impl From<Blame> for Guilt {
    fn from(blame: Blame) -> Self {
        let (cause, guilty_pass) = (Some(format!("wrong after {blame}")), Some(blame.to_string()));
        let suspects = blame.passes();
        let (given, made) = blame.code.map(<(_, _)>::from).unzip();
        Self { cause, guilty_pass, suspects, given, made, ..Self::default() }
    }
}

impl Guilt {
    /// How `guilty_pass` opens if only a bound is known.
    pub const AFTER: &str = "some stage after";

    /// `None` if either stage is not known.
    pub fn has_stage_of(&self, other: &Self) -> Option<bool> {
        let is_known = !self.suspects.is_empty() && !other.suspects.is_empty();
        is_known.then(|| {
            self.suspects.iter().any(|stage| other.suspects.iter().any(|theirs| may_be_one_pass(stage, theirs)))
        })
    }

    /// What the guilty stage did.
    pub fn change(&self) -> Option<String> {
        self.given.as_ref()?.diff(self.made.as_ref()?)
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
    let is_bound = first.starts_with(Guilt::AFTER) || second.starts_with(Guilt::AFTER);
    first == second || !is_bound && (is_flag_of(first, second) || is_flag_of(second, first))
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
