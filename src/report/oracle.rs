//! The oracle as a report asks it: often enough to be sure, since every answer goes into an issue.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::launch::Candidate;
use crate::oracle::confidence::{Confidence, Purpose};
use crate::oracle::{Config, Detail, Evaluation, Failure, Finding, Oracle};
use crate::process::Cancel;
use crate::reduction::{Reduced, time_left};
use crate::targets::Guilt;

pub struct ReportOracle<'a> {
    pub pinned: &'a Oracle,
    pub interrupt: &'a Cancel,
    /// A failure that hides from this many runs is gone.
    pub tries: u32,
    /// The runs that a twin or a cure must pass.
    pub clean_runs: u32,
    confidence: Confidence,
    result: &'a Candidate,
    guilt: &'a Guilt,
    /// Runs under other settings, which the oracle does not count.
    other_calls: AtomicU64,
}

impl<'a> ReportOracle<'a> {
    pub fn new(Reduced { oracle, confidence, summary, result, .. }: &'a Reduced, interrupt: &'a Cancel) -> Self {
        let (tries, clean_runs) =
            (confidence.runs(Purpose::Report(summary.reproduction)), confidence.runs(Purpose::Cure));
        Self {
            pinned: oracle,
            interrupt,
            tries,
            clean_runs,
            confidence: *confidence,
            result,
            guilt: &summary.guilt,
            other_calls: 0.into(),
        }
    }

    pub fn other_calls(&self) -> u64 {
        self.other_calls.load(Ordering::Relaxed)
    }

    pub fn count_other_call(&self) {
        self.other_calls.fetch_add(1, Ordering::Relaxed);
    }

    /// Each call of the result is one run, under `config` or the oracle's own. No control is asked.
    fn runs(&self, config: Option<&Config>, candidate: &Candidate) -> Result<impl Fn() -> Result<Evaluation>> {
        let other = config.filter(|config| config.flags() != self.pinned.config().flags());
        let other = other.map(|config| self.pinned.evaluator_for(config)).transpose()?;
        Ok(move || {
            let evaluation = self.pinned.evaluate(other.as_ref(), candidate, self.interrupt)?;
            ensure!(!self.interrupt.is_cancelled(), "interrupted");
            if other.is_some() {
                self.count_other_call();
            }
            Ok(evaluation)
        })
    }

    /// The first run that shows the failure, if any of the tries does.
    pub fn sighting(&self, config: Option<&Config>, candidate: &Candidate) -> Result<Option<(Failure, Evaluation)>> {
        let evaluate = self.runs(config, candidate)?;
        for _ in 0..self.tries {
            let evaluation = evaluate()?;
            if let Finding::Fails(failure) = &evaluation.finding {
                return Ok(Some((failure.clone(), evaluation)));
            }
        }
        Ok(None)
    }

    /// What a change does to the failure. It is clean only if every run is, and `None` if time ran out.
    pub fn experiment(
        &self,
        config: Option<&Config>,
        candidate: &Candidate,
        deadline: &Deadline,
    ) -> Result<Option<Finding>> {
        let evaluate = self.runs(config, candidate)?;
        let mut worst = Finding::Clean;
        for run in 0..self.clean_runs {
            if run >= self.tries && !matches!(worst, Finding::Clean) {
                break;
            }
            if !deadline.allows_another() {
                return Ok(None);
            }
            match evaluate()?.finding {
                Finding::Clean => {}
                same @ Finding::Fails(_) => return Ok(Some(same)),
                other => worst = other,
            }
        }
        Ok(Some(worst))
    }

    /// The runs that the input passed under settings that cure the result. It is 0 if one did not, and `None` if time
    /// ran out.
    pub fn confirm(&self, config: &Config, input: &Candidate, deadline: &Deadline) -> Result<Option<u32>> {
        let (evaluate, started, mut runs) = (self.runs(Some(config), input)?, Instant::now(), 0);
        while runs < self.confidence.runs(Purpose::Elsewhere { spent: started.elapsed() }) {
            if !deadline.allows_another() {
                return Ok(None);
            }
            if !matches!(evaluate()?.finding, Finding::Clean) {
                return Ok(Some(0));
            }
            runs += 1;
        }
        Ok(Some(runs))
    }

    fn blame(&self, config: &Config, candidate: &Candidate, detail: Detail) -> Result<Guilt> {
        let guilt = self.pinned.evaluator_for(config).and_then(|evaluator| {
            let guilt = evaluator.blame(self.pinned.failure(), candidate, detail, self.interrupt);
            self.other_calls.fetch_add(evaluator.calls(), Ordering::Relaxed);
            guilt
        });
        ensure!(!self.interrupt.is_cancelled(), "interrupted");
        Ok(guilt.unwrap_or_default())
    }

    /// The reduction's own answer is about its result and its settings. Without the code, it stands if there is no other.
    pub fn blame_with_code(&self, config: &Config, candidate: &Candidate) -> Result<Guilt> {
        let known = Guilt { given: None, made: None, ..self.guilt.clone() };
        if known.guilty_pass.is_none() {
            return Ok(known);
        }
        if config.flags() == self.pinned.config().flags() && candidate.digest() == self.result.digest() {
            return Ok(self.guilt.clone());
        }
        Ok(Some(self.blame(config, candidate, Detail::Code)?).filter(|it| it.guilty_pass.is_some()).unwrap_or(known))
    }

    /// [`Self::fails`] under settings that may not even work. Their controls must pass too, and a failure that is known
    /// by its stage must keep it.
    pub fn still_fails(&self, config: &Config, candidate: &Candidate) -> Result<bool> {
        let passes = |(_, control): &(String, Config)| {
            self.runs(Some(control), candidate)
                .and_then(|run| run())
                .is_ok_and(|it| matches!(it.finding, Finding::Clean))
        };
        let fails = self.fails(Some(config), candidate).unwrap_or(false) && config.controls.iter().all(passes);
        ensure!(!self.interrupt.is_cancelled(), "interrupted");
        if !fails || self.pinned.failure().describe().tells_cause || self.guilt.suspects.is_empty() {
            return Ok(fails);
        }
        Ok(self.blame(config, candidate, Detail::Name)?.has_stage_of(self.guilt) == Some(true))
    }

    pub fn fails(&self, config: Option<&Config>, candidate: &Candidate) -> Result<bool> {
        Ok(self.sighting(config, candidate)?.is_some())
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

    /// Whether an experiment was left out.
    pub fn has_refused(&self) -> bool {
        self.has_refused.load(Ordering::Relaxed)
    }

    /// Ask only about an experiment that is wanted: a refusal marks the report as incomplete.
    pub fn allows_another(&self) -> bool {
        let has_passed = self.at.is_some_and(|at| Instant::now() >= at);
        self.has_refused.fetch_or(has_passed, Ordering::Relaxed);
        !has_passed
    }
}

/// The items that have to stay. `fails_with` says whether the failure shows with just the given ones, as it does with
/// all. It is asked about none first, and then about halves wherever that loses the failure.
pub fn needed_among<T: Clone>(items: &[T], mut fails_with: impl FnMut(&[T]) -> Result<bool>) -> Result<Vec<T>> {
    let (mut needed, mut groups) = (Vec::new(), vec![(0, items.len())]);
    while let Some((start, end)) = groups.pop().filter(|(start, end)| start < end) {
        if fails_with(&[&needed, &items[end..]].concat())? {
            continue;
        }
        match start.midpoint(end) {
            middle if middle == start => needed.push(items[start].clone()),
            middle => groups.extend([(middle, end), (start, middle)]),
        }
    }
    Ok(needed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_needed_stays() {
        let items: Vec<_> = (0..9).collect();
        assert_eq!(needed_among(&items, |kept| Ok(kept.contains(&2) && kept.contains(&8))).unwrap(), [2, 8]);
    }
}
