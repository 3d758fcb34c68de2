//! A target, a pinned failure and any controls.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, ensure};

use super::bench::{Bench, Benches, Reading};
use super::criteria::Finding;

use super::{Failure, Kind, Spec, Verdict};
use crate::launch::{Candidate, Trace};
use crate::process::{Cancel, lock};
use crate::spirv::{Instruction, Module, Op, Operand};
use crate::targets::{self, Outcome};

/// A compiler that words every refusal differently must not fill the disk with examples.
const MOST_OTHER_FAILURES: usize = 32;
/// A bare fault may be a use after free, which other settings often make rarer and do not cure.
const CLEAN_RUNS_AFTER_A_FAULT: u32 = 10;

type Example = (Failure, Arc<Candidate>);

pub struct Oracle {
    pub(super) benches: Benches,
    pub(super) failure: Failure,
    pub(super) outcome: Outcome,
    pub(super) warnings: Vec<String>,
    pub(super) others: Mutex<BTreeMap<(Kind, String), Example>>,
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
        self.benches.all().map(|bench| bench.runner.calls()).sum()
    }

    pub fn timeout(&self) -> Duration {
        self.benches.main.runner.timeout()
    }

    /// Tools, versions and device, as `(label, value)`.
    pub fn describe(&self) -> Vec<(String, String)> {
        self.benches.main.runner.target.describe()
    }

    /// The smallest example of each other failure that `judge` met.
    pub fn other_failures(&self) -> Vec<Example> {
        lock(&self.others).values().cloned().collect()
    }

    /// `Err` means that the set-up broke, and that no further verdict can be trusted.
    pub fn judge(&self, candidate: &Candidate, cancel: &Cancel) -> Result<Verdict> {
        let bare = self.bare(candidate);
        let candidate = bare.as_ref().unwrap_or(candidate);
        let reading = self.benches.main.read(candidate, None, cancel)?;
        if matches!(reading.finding, Finding::Fails(_)) {
            self.benches.main.calibrate(&reading);
        }
        let examination = self.classify(reading);
        match examination.showing {
            Showing::Same(_) => self.ask_controls(candidate, examination.expected.as_ref(), cancel),
            Showing::Other(failure) if is_timeout(&failure) => Ok(Verdict::CannotTell),
            Showing::Other(failure) => {
                self.remember(failure, candidate);
                Ok(Verdict::No)
            }
            Showing::Clean | Showing::Undefined => Ok(Verdict::No),
            Showing::CannotTell => Ok(Verdict::CannotTell),
        }
    }

    /// Whether any of so many runs shows the failure. Being cancelled is an error, not a no.
    pub fn fails_within(&self, tries: u32, candidate: &Candidate, cancel: &Cancel) -> Result<bool> {
        for _ in 0..tries {
            if self.judge(candidate, cancel)? == Verdict::Yes {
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
                Finding::Fails(failure) | Finding::FailsOtherwise(failure) if is_timeout(&failure) => {
                    return Ok(Verdict::CannotTell);
                }
                _ => return Ok(Verdict::No),
            }
        }
        Ok(Verdict::Yes)
    }

    fn remember(&self, failure: Failure, candidate: &Candidate) {
        let size = |candidate: &Candidate| (candidate.module.instructions().len(), candidate.module.word_count());
        let key = (failure.kind, failure.signature.clone());
        let mut others = lock(&self.others);
        if others.get(&key).map_or(others.len() < MOST_OTHER_FAILURES, |(_, kept)| size(candidate) < size(kept)) {
            others.insert(key, (failure, Arc::new(candidate.clone())));
        }
    }
}

/// Unless it is the pinned failure, running out of time says nothing about a candidate.
fn is_timeout(failure: &Failure) -> bool {
    matches!(failure.kind, Kind::Hang | Kind::RunTimeout)
}

/// The capabilities and the memory model of `like`, and Linkage so that it needs no entry point.
fn empty_module(like: &Module) -> Module {
    let linkage = Instruction::new(Op::Capability, 0, 0, [Operand::Literal(rspirv::spirv::Capability::Linkage as u32)]);
    let preamble =
        like.globals().iter().filter(|kept| matches!(kept.op, Op::Capability | Op::Extension | Op::MemoryModel));
    Module::new(like.header, [linkage].into_iter().chain(preamble.cloned()).collect())
}
