//! The oracle as a report asks it: often enough to be sure, since every answer goes into an issue.

use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Result, ensure};

use crate::launch::Candidate;
use crate::oracle::{Examination, Oracle, Showing, Spec};
use crate::process::Cancel;
use crate::reduction::Summary;

pub struct Witness<'a> {
    pub oracle: &'a Oracle,
    pub interrupt: &'a Cancel,
    /// A failure that hides from this many runs is gone.
    pub tries: u32,
    /// Runs under other settings, which the oracle does not count.
    pub other_calls: AtomicU64,
}

impl<'a> Witness<'a> {
    pub fn new(oracle: &'a Oracle, summary: &Summary, interrupt: &'a Cancel) -> Self {
        let seen = summary.reproduction;
        let miss_rate = f64::from(seen.misses() + 1) / f64::from(seen.runs + 1);
        let enough = |tries: &u32| miss_rate.powf(f64::from(*tries)) < 0.001;
        let tries = if summary.flaky { (5..50).find(enough).unwrap_or(50) } else { 1 };
        Self { oracle, interrupt, tries, other_calls: 0.into() }
    }

    /// The first run that shows the failure, or else the last. Controls are not asked.
    pub fn examine(&self, spec: Option<&Spec>, candidate: &Candidate) -> Result<Examination> {
        let mut left = self.tries;
        loop {
            let examination = match spec {
                Some(spec) => self.oracle.examine_with(spec, candidate, self.interrupt)?,
                None => self.oracle.examine(candidate, self.interrupt)?,
            };
            ensure!(!self.interrupt.is_cancelled(), "interrupted");
            self.other_calls.fetch_add(spec.is_some().into(), Ordering::Relaxed);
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
