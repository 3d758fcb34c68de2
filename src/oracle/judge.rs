//! A target, a pinned failure and any controls.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::bench::{Bench, Benches, Reading};
use super::criteria::Finding;

use super::{Failure, Kind, Spec, Verdict};
use crate::launch::{Candidate, Trace};
use crate::process::{Cancel, lock};
use crate::spirv::{Instruction, Module, Op, Operand};
use crate::targets::{self, Ending, Outcome};

/// A bare fault may be a use after free, which other settings often make rarer and do not cure.
const CLEAN_RUNS_AFTER_A_FAULT: u32 = 10;

/// A slow result may run for this many times `--slower-than` to have its time taken, and for at least this long.
const TIMED_FOR: (f64, Duration) = (10.0, Duration::from_secs(10));

pub struct Oracle {
    pub(super) benches: Benches,
    pub(super) failure: Failure,
    pub(super) outcome: Outcome,
    pub(super) warnings: Vec<String>,
    /// By device, each opened for its first build.
    pub(super) elsewhere: Mutex<BTreeMap<&'static str, Arc<Bench>>>,
}

/// Whether a slow candidate must be slower than `--slower-than` by a margin, as it must to be kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Margin {
    Required,
    None,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct SlowRun {
    pub seconds: f64,
    /// Whether it ended by itself.
    pub finished: bool,
}

impl SlowRun {
    pub(super) fn of(outcome: &Outcome) -> Self {
        Self { seconds: outcome.elapsed.as_secs_f64(), finished: !outcome.ending.is_timeout() }
    }
}

impl fmt::Display for SlowRun {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.finished {
            true => write!(out, "it ran for {:.1} s", self.seconds),
            false => write!(out, "it had not finished when it was stopped after {:.1} s", self.seconds),
        }
    }
}

pub struct Examination {
    pub showing: Showing,
    /// The target's, or the reference's if that ruled the candidate out.
    pub outcome: Outcome,
    /// The reference's, if it ran the launch.
    pub expected: Option<Outcome>,
}

#[derive(Debug)]
pub enum Showing {
    /// The pinned failure, with this candidate's own detail.
    Same(Failure),
    Other(Failure),
    Clean,
    /// The specification does not fix the launch's result.
    Undefined,
    CannotTell,
}

impl Oracle {
    /// The spec with any oracle file read in.
    pub fn spec(&self) -> &Spec {
        &self.benches.main.spec
    }

    pub fn failure(&self) -> &Failure {
        &self.failure
    }

    /// What the input did.
    pub fn outcome(&self) -> &Outcome {
        &self.outcome
    }

    /// What the user should know before trusting a result, one sentence each.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Runs of the target and of the controls so far, those for pinning included.
    pub fn calls(&self) -> u64 {
        let elsewhere = lock(&self.elsewhere);
        self.benches.all().chain(elsewhere.values().map(Arc::as_ref)).map(|bench| bench.runner.calls()).sum()
    }

    pub fn timeout(&self) -> Duration {
        self.benches.main.runner.timeout()
    }

    /// Tools, versions and device, as `(label, value)`.
    pub fn describe(&self) -> Vec<(String, String)> {
        self.benches.main.runner.target.describe()
    }

    /// Why two runs at once could spoil each other's verdict, if they could.
    pub fn reason_to_take_turns(&self) -> Option<String> {
        let mut have_run = self.benches.all().filter(|bench| bench.runner.calls() > 0);
        have_run.find_map(|bench| bench.spec.reason_to_take_turns(bench.runner.activity()))
    }

    /// The verdict, and the failure that the candidate shows instead, if any. `Err` means that the set-up broke, and
    /// that no further verdict can be trusted.
    pub fn judge(&self, candidate: &Candidate, margin: Margin, cancel: &Cancel) -> Result<(Verdict, Option<Failure>)> {
        let bare = self.bare(candidate);
        let candidate = bare.as_ref().unwrap_or(candidate);
        let reading = self.benches.main.read(candidate, None, cancel)?;
        if matches!(reading.finding, Finding::Fails(_)) {
            self.benches.main.calibrate(&reading);
        }
        let Examination { showing, outcome, expected } = self.classify(reading);
        let slow_enough = self.benches.main.runner.slow_with_margin().filter(|_| margin == Margin::Required);
        let is_marginal = !outcome.ending.is_timeout() && slow_enough.is_some_and(|enough| outcome.elapsed < enough);
        Ok(match showing {
            Showing::Same(_) if is_marginal => (Verdict::No, None),
            Showing::Same(_) => (self.ask_controls(candidate, expected.as_ref(), cancel)?, None),
            Showing::Other(failure) if is_over_a_limit(&failure) => (Verdict::CannotTell, None),
            Showing::Other(failure) => (Verdict::No, Some(failure)),
            Showing::Clean | Showing::Undefined => (Verdict::No, None),
            Showing::CannotTell => (Verdict::CannotTell, None),
        })
    }

    /// Under `--slower-than`, how long the candidate really takes with the machine to itself.
    pub fn time(&self, candidate: &Candidate, cancel: &Cancel) -> Result<Option<SlowRun>> {
        let Some(threshold) = self.spec().slower_than else { return Ok(None) };
        let timeout = Duration::from_secs_f64(threshold * TIMED_FOR.0).max(TIMED_FOR.1);
        let outcome = self.benches.main.runner.run_to_the_end(candidate, timeout, cancel)?;
        Ok((!matches!(outcome.ending, Ending::CannotTell { .. })).then(|| SlowRun::of(&outcome)))
    }

    /// Whether any of so many runs shows the failure. Being cancelled is an error, not a no.
    pub fn fails_within(&self, tries: u32, candidate: &Candidate, cancel: &Cancel) -> Result<bool> {
        for _ in 0..tries {
            if self.judge(candidate, Margin::None, cancel)?.0 == Verdict::Yes {
                return Ok(true);
            }
            ensure!(!cancel.is_cancelled(), "interrupted");
        }
        Ok(false)
    }

    /// One run, with no controls.
    pub fn examine(&self, candidate: &Candidate, cancel: &Cancel) -> Result<Examination> {
        self.examine_on(&self.benches.main, candidate, cancel)
    }

    /// [`Self::examine`] under other settings, such as an altered clone of [`Self::spec`]. Their target is opened once.
    pub fn examiner(&self, spec: &Spec) -> Result<impl Fn(&Candidate, &Cancel) -> Result<Examination>> {
        let bench = Bench::open(spec.clone().resolve()?)?;
        bench.runner.calibrate(self.outcome.elapsed);
        if !self.benches.main.has_reference() {
            bench.drop_reference();
        }
        Ok(move |candidate: &Candidate, cancel: &Cancel| self.examine_on(&bench, candidate, cancel))
    }

    /// What the candidate's launch does, if the interpreter is the reference.
    pub fn trace(&self, candidate: &Candidate) -> Option<Trace> {
        let traceable = self.failure.needs_launch && self.benches.main.has_reference();
        let settings = self.spec().reference_spec().settings();
        (traceable && self.spec().reference_name() == "interpreter")
            .then(|| targets::interpreter::trace(&settings, candidate))?
    }

    /// Whether a valid module with nothing in it is interesting too, which means that the set-up is what fails.
    pub fn accepts_empty_module(&self, like: &Module, cancel: &Cancel) -> Result<bool> {
        // Pinning has refused a limit that an empty module passes too.
        Ok(self.failure.limit_flag().is_none() && self.fails_when_empty(like, cancel)?)
    }

    pub(super) fn fails_when_empty(&self, like: &Module, cancel: &Cancel) -> Result<bool> {
        if self.failure.needs_launch && self.failure.kind != Kind::Script {
            return Ok(false);
        }
        let empty = Candidate { module: empty_module(like), launch: None };
        let same = matches!(self.examine(&empty, cancel)?.showing, Showing::Same(_));
        Ok(same && self.ask_controls(&empty, None, cancel)? == Verdict::Yes)
    }

    fn examine_on(&self, bench: &Bench, candidate: &Candidate, cancel: &Cancel) -> Result<Examination> {
        Ok(self.classify(bench.read(self.bare(candidate).as_ref().unwrap_or(candidate), None, cancel)?))
    }

    /// A copy without the launch, if it has one that the failure does not need.
    pub(super) fn bare(&self, candidate: &Candidate) -> Option<Candidate> {
        (candidate.launch.is_some() && !self.failure.needs_launch).then(|| candidate.without_launch())
    }

    fn classify(&self, reading: Reading) -> Examination {
        let showing = match reading.finding {
            Finding::Fails(seen) if self.failure.covers(&seen) => Showing::Same(seen),
            Finding::Fails(seen) | Finding::FailsOtherwise(seen) => Showing::Other(seen),
            Finding::Clean => Showing::Clean,
            Finding::Undefined(_) => Showing::Undefined,
            Finding::NoReference(_) | Finding::CannotTell(_) => Showing::CannotTell,
        };
        Examination { showing, outcome: reading.outcome, expected: reading.expected }
    }

    /// The runs that must be clean before a change is said to take the failure away.
    pub fn clean_runs(&self) -> u32 {
        match self.spec().tries {
            None if self.failure.may_move() => CLEAN_RUNS_AFTER_A_FAULT,
            _ => self.spec().runs_to_pass(),
        }
    }

    /// The runs that a control must pass on each candidate.
    pub(super) fn control_runs(&self) -> u32 {
        self.spec().tries.unwrap_or(if self.failure.has_moved() { CLEAN_RUNS_AFTER_A_FAULT } else { 1 })
    }

    /// The first of so many runs that is not clean, or else the last. `expected` is what the oracle's own reference
    /// gave, which a control with the same reference need not ask again.
    pub(super) fn read_control(
        &self,
        control: &Bench,
        mut runs: u32,
        candidate: &Candidate,
        expected: Option<&Outcome>,
        cancel: &Cancel,
    ) -> Result<Reading> {
        let expected = expected.filter(|_| control.spec.reference_spec() == self.spec().reference_spec());
        loop {
            let reading = control.read(candidate, expected, cancel)?;
            if !matches!(reading.finding, Finding::Clean) {
                return Ok(reading);
            }
            control.calibrate(&reading);
            runs -= 1;
            if runs == 0 {
                return Ok(reading);
            }
        }
    }

    fn ask_controls(&self, candidate: &Candidate, expected: Option<&Outcome>, cancel: &Cancel) -> Result<Verdict> {
        for control in &self.benches.controls {
            match self.read_control(control, self.control_runs(), candidate, expected, cancel)?.finding {
                Finding::Clean => {}
                Finding::NoReference(_) | Finding::CannotTell(_) => return Ok(Verdict::CannotTell),
                Finding::Fails(failure) | Finding::FailsOtherwise(failure) if is_over_a_limit(&failure) => {
                    return Ok(Verdict::CannotTell);
                }
                _ => return Ok(Verdict::No),
            }
        }
        Ok(Verdict::Yes)
    }
}

/// Unless it is the pinned failure, running out of time or memory says nothing about a candidate.
fn is_over_a_limit(failure: &Failure) -> bool {
    matches!(failure.kind, Kind::Hang | Kind::RunTimeout | Kind::Memory)
}

/// The capabilities and the memory model of `like`, and Linkage so that it needs no entry point.
pub fn empty_module(like: &Module) -> Module {
    let linkage = Instruction::new(Op::Capability, 0, 0, [Operand::Literal(rspirv::spirv::Capability::Linkage as u32)]);
    let preamble =
        like.globals().iter().filter(|kept| matches!(kept.op, Op::Capability | Op::Extension | Op::MemoryModel));
    Module::new(like.header, [linkage].into_iter().chain(preamble.cloned()).collect())
}
