//! A target with its reference and criteria: says how a candidate fails, knowing no pinned failure.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, ensure};
use regex::Regex;

use super::failure::Evidence;
use super::runner::Runner;
use super::{Failure, Kind, Spec, values};
use crate::launch::{Candidate, Signature};
use crate::process::Cancel;
use crate::spirv::Module;
use crate::targets::{Buffer, Ending, Outcome};

pub struct Bench {
    pub spec: Spec,
    pub runner: Runner,
    /// Opened for the first launch, so that a failure of the build needs none.
    reference: OnceLock<Runner>,
    /// Set where the reference cannot run even the input, whose failure needs no comparison.
    unguarded: AtomicBool,
    pattern: Option<Regex>,
}

pub struct Reading {
    pub finding: Finding,
    /// The target's, or the reference's if that ruled the candidate out.
    pub outcome: Outcome,
    /// The reference's, if it succeeded.
    pub expected: Option<Outcome>,
}

pub enum Finding {
    Fails(Failure),
    /// It fails, but not in the way that the flags ask for.
    FailsOtherwise(Failure),
    Clean,
    Undefined(String),
    /// The reference could not give a result.
    NoReference(String),
    CannotTell(String),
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
        Ok(Self { main, controls })
    }

    pub fn all(&self) -> impl Iterator<Item = &Bench> {
        [&self.main].into_iter().chain(&self.controls)
    }
}

impl Bench {
    pub fn open(spec: Spec) -> Result<Self> {
        if !spec.script.is_empty() {
            ensure!(
                !spec.states_failure(),
                "a script decides for itself; use --run with --match, --spills-over or --slower-than"
            );
        }
        if let (Some(timeout), Some(threshold)) = (spec.timeout, spec.slower_than) {
            ensure!(timeout >= threshold, "--timeout must not be below --slower-than");
        }
        let pattern = spec.pattern.as_deref().map(values::regex).transpose()?;
        Ok(Self { runner: Runner::open(&spec)?, spec, reference: OnceLock::new(), unguarded: false.into(), pattern })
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
        Ok(Reading { finding: self.assess(&outcome, expected.as_ref(), candidate), outcome, expected })
    }

    fn assess(&self, outcome: &Outcome, expected: Option<&Outcome>, candidate: &Candidate) -> Finding {
        match &outcome.ending {
            Ending::CannotTell { reason } => return Finding::CannotTell(reason.clone()),
            Ending::Undefined { message } => return Finding::Undefined(message.clone()),
            _ => {}
        }
        if !self.spec.script.is_empty() {
            return match outcome.ending {
                Ending::Succeeded => Finding::Fails(Failure::new(Kind::Script, "the script exits 0", Evidence::Kind)),
                Ending::TimedOut => Finding::CannotTell("the script ran out of time; raise --timeout".into()),
                _ => Finding::Clean,
            };
        }
        if let Some(failure) = self.stated_failure(outcome) {
            return Finding::Fails(failure);
        }
        match (Failure::shown_by(outcome, candidate), expected.and_then(|expected| expected.buffers.as_ref())) {
            (Some(failure), _) if self.spec.states_failure() => Finding::FailsOtherwise(failure),
            (Some(failure), _) => Finding::Fails(failure),
            (None, Some(expected)) => self.compare(expected, outcome, candidate),
            (None, None) if self.spec.spills_over.is_some() && outcome.spill_bytes.is_none() => {
                Finding::CannotTell("this oracle does not report spills; use --oracle ocloc, or --match".into())
            }
            (None, None) => Finding::Clean,
        }
    }

    /// The failure that `--match`, `--spills-over` and `--slower-than` describe together.
    fn stated_failure(&self, outcome: &Outcome) -> Option<Failure> {
        let mut met = Vec::new();
        if let Some(pattern) = &self.pattern {
            let start = outcome.log[..pattern.find(&outcome.log)?.start()].rfind('\n').map_or(0, |at| at + 1);
            let line = outcome.log[start..].lines().next().unwrap_or_default().chars().take(300).collect();
            met.push((Kind::Match, format!("the output matches `{}`", pattern.as_str().replace('\n', "\\n")), line));
        }
        if let Some(limit) = self.spec.spills_over {
            let bytes = outcome.spill_bytes.filter(|bytes| *bytes > limit)?;
            met.push((Kind::Spill, format!("a kernel spills over {limit} bytes"), format!("it spills {bytes} bytes")));
        }
        let stopped = matches!(outcome.ending, Ending::TimedOut | Ending::LaunchTimedOut);
        if let Some(limit) = self.spec.slower_than {
            let seconds = Some(outcome.elapsed.as_secs_f64()).filter(|seconds| stopped || *seconds > limit)?;
            met.push((Kind::Slow, format!("a run takes over {limit} s"), format!("it ran for {seconds:.1} s")));
        }
        let kind = met.first()?.0;
        let (signatures, details): (Vec<_>, Vec<_>) =
            met.into_iter().map(|(_, signature, detail)| (signature, detail)).unzip();
        let succeeded = outcome.ending == Ending::Succeeded;
        let evidence = if kind == Kind::Slow { Evidence::Kind } else { Evidence::Stated { succeeded } };
        let mut failure = Failure::new(kind, signatures.join(" and "), evidence);
        failure.detail = Some(details.join("; "));
        Some(failure)
    }

    fn compare(&self, expected: &[Buffer], outcome: &Outcome, candidate: &Candidate) -> Finding {
        let (Some(actual), Some(launch)) = (&outcome.buffers, &candidate.launch) else {
            return Finding::CannotTell("the device executed nothing, so there is no result to compare".into());
        };
        match self.spec.first_difference(candidate, expected, actual) {
            Err(error) => Finding::CannotTell(format!("{error:#}")),
            Ok(None) => Finding::Clean,
            Ok(Some(difference)) => {
                let signature = format!("kernel `{}` computes a wrong result", launch.kernel.escape_debug());
                let mut failure = Failure::new(Kind::WrongResult, signature, Evidence::Kind);
                failure.detail = Some(difference);
                Finding::Fails(failure)
            }
        }
    }
}

impl Spec {
    /// The first value in which two runs of the candidate's launch differ by more than the tolerance.
    pub fn first_difference(
        &self,
        candidate: &Candidate,
        expected: &[Buffer],
        actual: &[Buffer],
    ) -> Result<Option<String>> {
        let signature =
            Signature::of(&candidate.module, candidate.launch.as_ref().map(|launch| launch.kernel.as_str()))?;
        let difference = expected.iter().find_map(|expected| {
            let actual = actual.iter().find(|actual| actual.argument == expected.argument)?;
            let mut unspecified = [&expected.unspecified[..], &actual.unspecified].concat();
            unspecified.sort();
            signature.first_difference(
                expected.argument,
                &expected.bytes,
                &actual.bytes,
                &unspecified,
                self.tolerance(),
            )
        });
        Ok(difference.map(|difference| difference.to_string()))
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

pub fn without_launch(candidate: &Candidate) -> Candidate {
    let module = Module::new(candidate.module.header, candidate.module.instructions().to_vec());
    Candidate { module, launch: None }
}
