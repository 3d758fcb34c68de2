//! The oracle as a report asks it: often enough to be sure, since every answer goes into an issue.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Result, ensure};

use super::experiments::Deadline;
use crate::launch::Candidate;
use crate::oracle::{Examination, Failure, Oracle, Showing, Spec};
use crate::process::Cancel;
use crate::reduction::Summary;

/// The chance that a flaky failure hides from all its tries.
const ACCEPTED_RISK: f64 = 0.001;
const FLAKY_TRIES: Range<u32> = 5..50;
/// An edit or a switch can make an unsteady failure far rarer. One that shows once in eight runs hides from this many
/// about once in a thousand.
const CLEAN_RUNS_IF_UNSTEADY: u32 = 50;

pub struct Witness<'a> {
    pub oracle: &'a Oracle,
    pub interrupt: &'a Cancel,
    /// A failure that hides from this many runs is gone.
    pub tries: u32,
    /// The runs that a twin or a cure must pass.
    pub clean_runs: u32,
    /// Runs under other settings, which the oracle does not count.
    other_calls: AtomicU64,
}

impl<'a> Witness<'a> {
    pub fn new(oracle: &'a Oracle, summary: &Summary, interrupt: &'a Cancel) -> Self {
        let seen = summary.reproduction;
        let miss_rate = f64::from(seen.misses() + 1) / f64::from(seen.runs + 1);
        let enough = |tries: &u32| miss_rate.powf(f64::from(*tries)) < ACCEPTED_RISK;
        let (least, is_steady) = (oracle.spec().runs_to_pass(), !summary.flaky && !oracle.failure().has_moved());
        let (tries, clean_runs) = match is_steady {
            true => (least, oracle.clean_runs()),
            false => (FLAKY_TRIES.clone().find(enough).unwrap_or(FLAKY_TRIES.end), CLEAN_RUNS_IF_UNSTEADY),
        };
        Self { oracle, interrupt, tries: tries.max(least), clean_runs: clean_runs.max(least), other_calls: 0.into() }
    }

    pub fn other_calls(&self) -> u64 {
        self.other_calls.load(Ordering::Relaxed)
    }

    pub fn count_other_call(&self) {
        self.other_calls.fetch_add(1, Ordering::Relaxed);
    }

    /// Each call of the result is one run, under `spec` or the oracle's own. No control is asked.
    fn runner(&self, spec: Option<&Spec>, candidate: &Candidate) -> Result<impl Fn() -> Result<Examination>> {
        let other =
            spec.filter(|spec| *spec != self.oracle.spec()).map(|spec| self.oracle.examiner(spec)).transpose()?;
        Ok(move || {
            let examination = match &other {
                Some(examine) => examine(candidate, self.interrupt)?,
                None => self.oracle.examine(candidate, self.interrupt)?,
            };
            ensure!(!self.interrupt.is_cancelled(), "interrupted");
            if other.is_some() {
                self.count_other_call();
            }
            Ok(examination)
        })
    }

    /// The first run that shows the failure, if any of the tries does.
    pub fn sighting(&self, spec: Option<&Spec>, candidate: &Candidate) -> Result<Option<(Failure, Examination)>> {
        let examine = self.runner(spec, candidate)?;
        for _ in 0..self.tries {
            let examination = examine()?;
            if let Showing::Same(failure) = &examination.showing {
                return Ok(Some((failure.clone(), examination)));
            }
        }
        Ok(None)
    }

    /// What a change does to the failure. It is clean only if every run is, and `None` if time ran out.
    pub fn experiment(
        &self,
        spec: Option<&Spec>,
        candidate: &Candidate,
        deadline: &Deadline,
    ) -> Result<Option<Showing>> {
        let examine = self.runner(spec, candidate)?;
        let mut worst = Showing::Clean;
        for run in 0..self.clean_runs {
            if run >= self.tries && !matches!(worst, Showing::Clean) {
                break;
            }
            if !deadline.allows_another() {
                return Ok(None);
            }
            match examine()?.showing {
                Showing::Clean => {}
                same @ Showing::Same(_) => return Ok(Some(same)),
                other => worst = other,
            }
        }
        Ok(Some(worst))
    }

    /// [`Self::fails`] under settings that may not even work.
    pub fn still_fails(&self, spec: &Spec, candidate: &Candidate) -> Result<bool> {
        let fails = self.fails(Some(spec), candidate).unwrap_or(false);
        ensure!(!self.interrupt.is_cancelled(), "interrupted");
        Ok(fails)
    }

    pub fn fails(&self, spec: Option<&Spec>, candidate: &Candidate) -> Result<bool> {
        Ok(self.sighting(spec, candidate)?.is_some())
    }
}
