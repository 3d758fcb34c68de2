//! The runs that a report can do without, and the time that a budget leaves for them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::Case;
use super::remedies::{self, Remedies};
use super::twin::{self, Twin};
use super::witness::Witness;
use crate::spirv::Gate;

/// The search may well spend the whole budget. This much more is enough for all the experiments on a quick compiler.
const LONGEST_OVERTIME: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Experiments {
    pub twin: Option<Twin>,
    pub remedies: Remedies,
    /// False if some were left out.
    pub finished: bool,
}

impl Experiments {
    pub fn run(case: &Case, witness: &Witness, gate: &Gate, deadline: &Deadline, jobs: usize) -> Result<Self> {
        // The twin comes first because it mostly takes the fewest runs.
        let twin = twin::find(case, witness, gate, deadline)?;
        let remedies = remedies::find(witness, case, deadline, jobs)?;
        Ok(Self { twin, remedies, finished: !deadline.has_refused.load(Ordering::Relaxed) })
    }
}

/// When the last run of an experiment may start.
pub struct Deadline {
    at: Option<Instant>,
    has_refused: AtomicBool,
}

impl Deadline {
    /// For a job that has `spent` this much of its budget.
    pub fn new(budget: Option<Duration>, spent: Duration) -> Self {
        let at = time_left(budget, spent).and_then(|left| Instant::now().checked_add(left));
        Self { at, has_refused: false.into() }
    }

    /// Ask only about an experiment that is wanted: a refusal marks the report as incomplete.
    pub fn allows_another(&self) -> bool {
        let has_passed = self.at.is_some_and(|at| Instant::now() >= at);
        self.has_refused.fetch_or(has_passed, Ordering::Relaxed);
        !has_passed
    }
}

/// A budget of 0 sets no limit. It asks for no search, and so for nothing but the report.
fn time_left(budget: Option<Duration>, spent: Duration) -> Option<Duration> {
    let budget = budget.filter(|budget| !budget.is_zero())?;
    Some(budget.saturating_add(budget.min(LONGEST_OVERTIME)).saturating_sub(spent))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overtime_is_a_minute_or_the_budget_again() {
        let left = |budget, spent| time_left(Some(Duration::from_secs(budget)), Duration::from_secs(spent));
        let seconds = [left(600, 100), left(600, 600), left(5, 6), left(5, 99), left(0, 99)];
        assert_eq!(seconds.map(|left| left.map(|left| left.as_secs())), [Some(560), Some(60), Some(4), Some(0), None]);
    }
}
