//! The oracle as a report asks it: often enough to be sure, since every answer goes into an issue.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Result, ensure};

use crate::launch::Candidate;
use crate::oracle::{Examination, Oracle, Showing, Spec};
use crate::process::Cancel;
use crate::reduction::Summary;

/// The chance that a flaky failure hides from all its tries.
const ACCEPTED_RISK: f64 = 0.001;
const FLAKY_TRIES: Range<u32> = 5..50;

pub struct Witness<'a> {
    pub oracle: &'a Oracle,
    pub interrupt: &'a Cancel,
    /// A failure that hides from this many runs is gone.
    pub tries: u32,
    /// Runs under other settings, which the oracle does not count.
    other_calls: AtomicU64,
}

impl<'a> Witness<'a> {
    pub fn new(oracle: &'a Oracle, summary: &Summary, interrupt: &'a Cancel) -> Self {
        let seen = summary.reproduction;
        let miss_rate = f64::from(seen.misses() + 1) / f64::from(seen.runs + 1);
        let enough = |tries: &u32| miss_rate.powf(f64::from(*tries)) < ACCEPTED_RISK;
        let for_misses = summary.flaky.then(|| FLAKY_TRIES.clone().find(enough).unwrap_or(FLAKY_TRIES.end));
        let tries = oracle.spec().runs_to_pass().max(for_misses.unwrap_or(0));
        Self { oracle, interrupt, tries, other_calls: 0.into() }
    }

    pub fn other_calls(&self) -> u64 {
        self.other_calls.load(Ordering::Relaxed)
    }

    pub fn count_other_call(&self) {
        self.other_calls.fetch_add(1, Ordering::Relaxed);
    }

    /// The first run that shows the failure, or else the last, under `spec` or the oracle's own. No control is asked.
    pub fn examine(&self, spec: Option<&Spec>, candidate: &Candidate) -> Result<Examination> {
        let mut left = self.tries;
        loop {
            let examination = match spec {
                Some(spec) => self.oracle.examine_with(spec, candidate, self.interrupt)?,
                None => self.oracle.examine(candidate, self.interrupt)?,
            };
            ensure!(!self.interrupt.is_cancelled(), "interrupted");
            if spec.is_some() {
                self.count_other_call();
            }
            left -= 1;
            if left == 0 || matches!(examination.showing, Showing::Same(_)) {
                return Ok(examination);
            }
        }
    }

    pub fn fails(&self, spec: Option<&Spec>, candidate: &Candidate) -> Result<bool> {
        Ok(matches!(self.examine(spec, candidate)?.showing, Showing::Same(_)))
    }
}
