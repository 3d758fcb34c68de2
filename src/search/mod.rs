//! Decides which edits to try. It knows no opcode and no compiler.

use std::ops::ControlFlow;
use std::sync::Arc;

use anyhow::{Result, bail};

use crate::launch::{Candidate, Digest, Trace};
use crate::oracle::Verdict;
use crate::passes::Selection;
use crate::process::Cancel;
use crate::spirv::Gate;

/// The search's view of an oracle. Several threads ask at once, and never twice about one candidate unless the first
/// question was cancelled.
pub trait Judge: Sync {
    /// The answer to a cancelled question is ignored. `Err` ends the search.
    fn judge(&self, candidate: &Candidate, digest: &Digest, cancel: &Cancel) -> Result<Verdict>;

    /// A verdict that costs nothing because it is already on record.
    fn recall(&self, digest: &Digest) -> Option<Verdict>;

    /// What the candidate's launch does, if the oracle's reference can say.
    fn trace(&self, candidate: &Candidate) -> Option<Trace>;
}

pub struct Search<'a> {
    pub judge: &'a dyn Judge,
    pub gate: &'a Gate,
    pub selection: &'a Selection,
    pub jobs: usize,
    /// Ends the search at once, as for a spent budget.
    pub stop: Cancel,
}

/// One step of the sequential search. The steps are the same for any number of jobs.
pub struct Step<'a> {
    pub pass: &'static str,
    /// The candidate, if it still failed and so became the best.
    pub accepted: Option<&'a Arc<Candidate>>,
}

impl Search<'_> {
    /// Reduces `start`, which must fail. `observe` hears of every step and can end the search.
    pub fn run(&self, _start: Arc<Candidate>, _observe: &mut dyn FnMut(Step) -> Result<ControlFlow<()>>) -> Result<()> {
        bail!("the search is not built yet")
    }
}
