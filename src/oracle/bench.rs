//! A target with its reference and criteria: says how a candidate fails, knowing no pinned failure.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};

use super::criteria::{Criteria, Finding};
use super::runner::Runner;
use super::{Failure, Spec};
use crate::launch::Candidate;
use crate::process::Cancel;
use crate::targets::{Ending, Outcome};

pub struct Bench {
    pub spec: Spec,
    pub runner: Runner,
    /// Opened for the first launch, so that a failure of the build needs none.
    reference: OnceLock<Runner>,
    /// Set where the reference cannot run even the input, whose failure needs no comparison.
    unguarded: AtomicBool,
    criteria: Criteria,
}

pub struct Reading {
    pub finding: Finding,
    /// The target's, or the reference's if that ruled the candidate out.
    pub outcome: Outcome,
    /// The reference's, if it succeeded.
    pub expected: Option<Outcome>,
}

/// An oracle's own bench and those of its controls.
pub struct Benches {
    pub main: Bench,
    /// In the order of `Spec::control`.
    pub controls: Vec<Bench>,
}

impl Benches {
    pub fn open(spec: &Spec) -> Result<Self> {
        let main = Bench::open(spec.clone().resolve()?)?;
        let control =
            |flags| main.spec.with_flags(flags).and_then(Bench::open).with_context(|| format!("--control '{flags}'"));
        let controls = main.spec.control.iter().map(|flags| control(flags.as_str())).collect::<Result<_>>()?;
        let benches = Self { main, controls };
        benches.all().filter(|bench| bench.spec.is_users_own()).for_each(|bench| bench.runner.observe_next_run());
        Ok(benches)
    }

    pub fn all(&self) -> impl Iterator<Item = &Bench> {
        [&self.main].into_iter().chain(&self.controls)
    }
}

impl Bench {
    pub fn open(spec: Spec) -> Result<Self> {
        let (criteria, runner) = (Criteria::new(&spec)?, Runner::open(&spec)?);
        Ok(Self { spec, runner, criteria, reference: OnceLock::new(), unguarded: false.into() })
    }

    /// Whether a launch is run by the reference first.
    pub fn has_reference(&self) -> bool {
        let is_its_own =
            self.spec.oracle.as_deref() == Some("interpreter") && self.spec.reference_name() == "interpreter";
        self.spec.launches() && !is_its_own && !self.spec.states_failure() && !self.is_unguarded()
    }

    pub fn is_unguarded(&self) -> bool {
        self.unguarded.load(Ordering::Relaxed)
    }

    pub fn drop_reference(&self) {
        self.unguarded.store(true, Ordering::Relaxed);
    }

    pub fn reference(&self) -> Result<&Runner> {
        if let Some(runner) = self.reference.get() {
            return Ok(runner);
        }
        let runner = Runner::open(&self.spec.reference_spec()).context("the reference")?;
        Ok(self.reference.get_or_init(|| runner))
    }

    /// Sets the timeouts that are not set yet, from the reading of a module that shows the failure.
    pub fn calibrate(&self, input: &Reading) {
        self.runner.calibrate(input.outcome.elapsed);
        if let (Some(reference), Some(expected)) = (self.reference.get(), &input.expected) {
            reference.calibrate(expected.elapsed);
        }
    }

    /// `known` is what this bench's reference gave for the candidate, if it has run already.
    pub fn read(&self, candidate: &Candidate, known: Option<&Outcome>, cancel: &Cancel) -> Result<Reading> {
        let mut expected = None;
        if candidate.launch.is_some() && self.has_reference() {
            let outcome = known.cloned().map_or_else(|| self.reference()?.run(candidate, cancel), Ok)?;
            if let Some(finding) = objection(&outcome, candidate) {
                return Ok(Reading { finding, outcome, expected });
            }
            expected = Some(outcome);
        }
        let outcome = self.runner.run(candidate, cancel)?;
        Ok(Reading { finding: self.criteria.assess(&outcome, expected.as_ref(), candidate), outcome, expected })
    }
}

/// Why the reference's outcome is no basis for a comparison.
fn objection(reference: &Outcome, candidate: &Candidate) -> Option<Finding> {
    Some(match (&reference.ending, Failure::shown_by(reference, candidate)) {
        (Ending::Undefined { message }, _) => Finding::Undefined(message.clone()),
        (Ending::CannotTell { reason }, _) => Finding::NoReference(reason.clone()),
        (Ending::Succeeded, _) if reference.buffers.is_some() => return None,
        (_, Some(failure)) => Finding::NoReference(failure.to_string()),
        (_, None) => Finding::NoReference("it executes nothing".into()),
    })
}
