//! Runs a candidate on a target and its reference, and says how it fails. It knows no pinned failure.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};

use super::config::{Config, Reference};
use super::criteria::Criteria;
use super::failure::Evidence;
use super::runner::Runner;
use super::{Failure, Kind};
use crate::launch::{Buffer, Candidate};
use crate::process::{Cancel, signal_name};
use crate::run::{Description, Ending, Outcome};

pub struct Evaluator {
    pub(super) config: Config,
    pub(super) runner: Runner,
    /// Opened for the first launch, so that a failure of the build needs none.
    reference: OnceLock<Runner>,
    /// Set where the reference cannot run even the input, whose failure needs no comparison.
    unguarded: AtomicBool,
}

pub struct Evaluation {
    pub finding: Finding,
    /// The target's, or the reference's if that ruled the candidate out.
    pub outcome: Outcome,
    /// The reference's, if it succeeded.
    pub expected: Option<Outcome>,
}

pub enum Finding {
    Fails(Failure),
    /// It fails, but not as the flags ask or, once a failure is pinned, not in that way.
    FailsOtherwise(Failure),
    Clean,
    /// The specification does not fix the launch's result.
    Undefined(String),
    /// The reference could not give a result.
    NoReference(String),
    CannotTell(String),
}

/// An oracle's own evaluator and those of its controls.
pub(super) struct Evaluators {
    pub main: Evaluator,
    /// In the order of [`Config::controls`].
    pub controls: Vec<Evaluator>,
}

impl Evaluators {
    pub fn open(config: &Config) -> Result<Self> {
        let control =
            |(text, config): &(_, Config)| Evaluator::open(config).with_context(|| format!("--control '{text}'"));
        let all = Self {
            main: Evaluator::open(config)?,
            controls: config.controls.iter().map(control).collect::<Result<_>>()?,
        };
        all.iter().filter(|each| each.config.can().is_users_own).for_each(|each| each.runner.observe_next_run());
        Ok(all)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Evaluator> {
        [&self.main].into_iter().chain(&self.controls)
    }
}

impl Evaluator {
    pub fn open(config: &Config) -> Result<Self> {
        let runner = Runner::open(config.target, &config.settings, &config.limits, &config.criteria)?;
        Ok(Self { config: config.clone(), runner, reference: OnceLock::new(), unguarded: false.into() })
    }

    pub fn calls(&self) -> u64 {
        self.runner.calls()
    }

    pub fn describe(&self) -> Description {
        self.runner.tool.describe()
    }

    /// Whether a launch is run by the reference first.
    pub(super) fn has_reference(&self) -> bool {
        let config = &self.config;
        let is_its_own = config.can().guards && config.target == config.reference.target;
        config.can().launches && !is_its_own && !config.flags().state_a_failure() && !self.is_unguarded()
    }

    pub(super) fn is_unguarded(&self) -> bool {
        self.unguarded.load(Ordering::Relaxed)
    }

    pub(super) fn drop_reference(&self) {
        self.unguarded.store(true, Ordering::Relaxed);
    }

    pub(super) fn reference(&self) -> Result<&Runner> {
        if let Some(runner) = self.reference.get() {
            return Ok(runner);
        }
        let Reference { target, settings, .. } = &self.config.reference;
        let runner =
            Runner::open(*target, settings, &self.config.limits, &Criteria::default()).context("the reference")?;
        Ok(self.reference.get_or_init(|| runner))
    }

    /// Sets the timeouts that are not set yet, from a module that shows the failure.
    pub(super) fn calibrate(&self, input: &Evaluation) {
        self.runner.calibrate(&input.outcome);
        if let (Some(reference), Some(expected)) = (self.reference.get(), &input.expected) {
            reference.calibrate(expected);
        }
    }

    /// `known` is what this evaluator's reference gave for the candidate, if it has run already.
    pub fn evaluate(&self, candidate: &Candidate, known: Option<&Outcome>, cancel: &Cancel) -> Result<Evaluation> {
        let mut expected = None;
        if candidate.launch.is_some() && self.has_reference() {
            let outcome = known.cloned().map_or_else(|| self.reference()?.run(candidate, cancel), Ok)?;
            if let Some(finding) = objection(&outcome, candidate) {
                return Ok(Evaluation { finding, outcome, expected });
            }
            expected = Some(outcome);
        }
        let outcome = self.runner.run(candidate, cancel)?;
        Ok(Evaluation { finding: self.assess(&outcome, expected.as_ref(), candidate), outcome, expected })
    }

    fn assess(&self, outcome: &Outcome, expected: Option<&Outcome>, candidate: &Candidate) -> Finding {
        let criteria = &self.config.criteria;
        match &outcome.ending {
            Ending::CannotTell { reason } => return Finding::CannotTell(reason.clone()),
            Ending::Undefined { message } => return Finding::Undefined(message.clone()),
            ending if self.config.can().decides => return decision(ending),
            _ => {}
        }
        if let Some(failure) = criteria.met_by(outcome) {
            return Finding::Fails(failure);
        }
        match (Failure::shown_by(outcome, candidate), expected.and_then(|expected| expected.buffers.as_ref())) {
            (Some(failure), _) if self.config.flags().state_a_failure() => Finding::FailsOtherwise(failure),
            (Some(failure), _) => Finding::Fails(failure),
            (None, Some(expected)) => self.compare(expected, outcome, candidate),
            (None, None) if criteria.spills_over.is_some() && outcome.spill_bytes.is_none() => {
                Finding::CannotTell("this oracle does not report spills; use --oracle ocloc, or --match".into())
            }
            (None, None) => Finding::Clean,
        }
    }

    fn compare(&self, expected: &[Buffer], outcome: &Outcome, candidate: &Candidate) -> Finding {
        let kernel = candidate.launch.as_ref().map_or("", |launch| &launch.kernel);
        match self.config.wrong_value(candidate, expected, outcome) {
            Err(error) => Finding::CannotTell(format!("{error:#}")),
            Ok(None) => Finding::Clean,
            Ok(Some(difference)) => Finding::Fails(Failure::wrong_result(kernel, &difference)),
        }
    }
}

/// What a script says by the way that it ends.
fn decision(ending: &Ending) -> Finding {
    match *ending {
        Ending::Succeeded => Finding::Fails(Failure::new(Kind::Script, "the script exits 0", Evidence::Kind)),
        Ending::TimedOut => Finding::CannotTell("the script ran out of time; raise --timeout".into()),
        Ending::OutOfMemory => Finding::CannotTell("the script went over --memory-limit".into()),
        Ending::Crashed { signal: Some(signal) } => {
            Finding::CannotTell(format!("the script was killed by {}", signal_name(signal)))
        }
        _ => Finding::Clean,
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
