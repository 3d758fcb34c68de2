//! A target, a pinned failure and any controls.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use anyhow::{Result, ensure};

use super::confidence::{Confidence, Purpose};
use super::evaluator::{Evaluation, Evaluator, Evaluators, Finding};
use super::{Config, Detail, Failure, Kind, SlowRun};

use crate::launch::{Candidate, Trace, Verdict};
use crate::process::{Cancel, Profile, lock};
use crate::run::{Description, Ending, Limits, Outcome};
use crate::spirv::{Instruction, Module, Op, Operand};
use crate::targets::Guilt;

/// A slow result may run for this many times `--slower-than` to have its time taken, and for at least this long.
const TIMED_FOR: (f64, Duration) = (10.0, Duration::from_secs(10));

/// A shorter look at the input could miss the stage that takes most of its time.
const LEAST_PROFILED_FOR: f64 = 4.0;

pub struct Oracle {
    pub(super) evaluators: Evaluators,
    pub(super) failure: Failure,
    pub(super) outcome: Outcome,
    pub(super) warnings: Vec<String>,
    pub(super) input_guilt: OnceLock<Guilt>,
    /// By device, each opened for its first build.
    pub(super) elsewhere: Mutex<BTreeMap<&'static str, Arc<Evaluator>>>,
}

/// Whether a slow candidate must be slower than `--slower-than` by a margin, and where the input is, as it must to be kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Margin {
    Required,
    None,
}

impl Oracle {
    pub fn config(&self) -> &Config {
        &self.evaluators.main.config
    }

    /// From the flags and the failure alone. It knows of no miss.
    pub fn confidence(&self) -> Confidence {
        Confidence { site: self.failure.site(), ..self.config().confidence }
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
        self.evaluators
            .iter()
            .chain(elsewhere.values().map(Arc::as_ref))
            .map(|evaluator| evaluator.runner.calls())
            .sum()
    }

    /// The limits that a candidate gets.
    pub fn limits(&self) -> Limits {
        self.evaluators.main.runner.limits()
    }

    pub fn describe(&self) -> Description {
        self.evaluators.main.describe()
    }

    /// In the order of [`Config::controls`].
    pub fn describe_controls(&self) -> impl Iterator<Item = Description> {
        self.evaluators.controls.iter().map(Evaluator::describe)
    }

    /// Whether the interpreter has vouched for each launch.
    pub fn is_guarded(&self) -> bool {
        self.failure.needs_launch && self.evaluators.main.has_reference() && self.config().reference.guards()
    }

    /// Why two runs at once could spoil each other's verdict, if they could.
    pub fn reason_to_take_turns(&self) -> Option<String> {
        let mut have_run = self.evaluators.iter().filter(|evaluator| evaluator.runner.calls() > 0);
        have_run.find_map(|evaluator| evaluator.config.target.reason_to_take_turns(evaluator.runner.activity()))
    }

    /// The verdict, and the failure that the candidate shows instead, if any. `Err` means that the set-up broke, and
    /// that no further verdict can be trusted.
    pub fn judge(&self, candidate: &Candidate, margin: Margin, cancel: &Cancel) -> Result<(Verdict, Option<Failure>)> {
        let bare = self.bare(candidate);
        let candidate = bare.as_ref().unwrap_or(candidate);
        let evaluation = self.evaluators.main.evaluate(candidate, None, cancel)?;
        if matches!(evaluation.finding, Finding::Fails(_)) {
            self.evaluators.main.calibrate(&evaluation);
        }
        let Evaluation { finding, outcome, expected } = self.against_pinned(evaluation);
        let slow_enough = self.evaluators.main.runner.slow_with_margin().filter(|_| margin == Margin::Required);
        let is_marginal = !outcome.ending.is_timeout() && slow_enough.is_some_and(|enough| outcome.elapsed < enough);
        let profiles = outcome.profile.as_ref().zip(self.evaluators.main.runner.input_profile.get());
        let is_slow_elsewhere = profiles.is_some_and(|(own, inputs)| own.has_work_beyond(inputs));
        Ok(match finding {
            Finding::Fails(_) if is_marginal => (Verdict::No, None),
            Finding::Fails(_) if is_slow_elsewhere && margin == Margin::Required => (Verdict::CannotTell, None),
            Finding::Fails(_) => (self.ask_controls(candidate, expected.as_ref(), cancel)?, None),
            // Unless it is the pinned failure, running out of time or memory says nothing about a candidate.
            Finding::FailsOtherwise(failure) if failure.kind.is_over_a_limit() => (Verdict::CannotTell, None),
            Finding::FailsOtherwise(failure) => (Verdict::No, Some(failure)),
            Finding::Clean => (Verdict::No, None),
            Finding::Undefined(_) | Finding::NoReference(_) | Finding::CannotTell(_) => (Verdict::CannotTell, None),
        })
    }

    /// Under `--slower-than`, how long the candidate really takes with the machine to itself.
    pub fn time(&self, candidate: &Candidate, cancel: &Cancel) -> Result<Option<SlowRun>> {
        let Some(threshold) = self.config().criteria.slower_than else { return Ok(None) };
        let timeout = Duration::from_secs_f64(threshold * TIMED_FOR.0).max(TIMED_FOR.1);
        let outcome =
            self.evaluators.main.runner.run_to_the_end(candidate, |given| given.unwrap_or(timeout), None, cancel)?;
        Ok((!matches!(outcome.ending, Ending::CannotTell { .. })).then(|| SlowRun::of(&outcome)))
    }

    /// Under `--slower-than`, where the input's time goes, and whether it failed. The run is stopped after `patience`,
    /// within reason.
    pub fn profile(&self, input: &Candidate, patience: Duration, cancel: &Cancel) -> Result<Option<(Profile, bool)>> {
        let runner = &self.evaluators.main.runner;
        let Some((interval, threshold)) = runner.sampling_interval().zip(self.config().criteria.slower_than) else {
            return Ok(None);
        };
        let [least, most] = [LEAST_PROFILED_FOR, TIMED_FOR.0].map(|times| Duration::from_secs_f64(threshold * times));
        let timeout = |given: Option<Duration>| patience.clamp(least, most).min(given.unwrap_or(most));
        let outcome = runner.run_to_the_end(input, timeout, Some(interval), cancel)?;
        let has_failed = self.config().criteria.met_by(&outcome).is_some_and(|seen| self.failure.covers(&seen));
        Ok(outcome.profile.filter(|_| !matches!(outcome.ending, Ending::CannotTell { .. })).map(|it| (it, has_failed)))
    }

    /// From now on, a candidate is not kept if an edit has made it slow in a place where the input was not.
    pub fn hold_to(&self, input: Profile) {
        self.evaluators.main.runner.input_profile.get_or_init(|| input);
    }

    /// Whether any of so many runs shows the failure. Being cancelled is an error, not a no.
    pub fn fails_within(&self, runs: u32, candidate: &Candidate, cancel: &Cancel) -> Result<bool> {
        for _ in 0..runs {
            if self.judge(candidate, Margin::None, cancel)?.0 == Verdict::Yes {
                return Ok(true);
            }
            ensure!(!cancel.is_cancelled(), "interrupted");
        }
        Ok(false)
    }

    /// One run, with no controls. `other` is from [`Self::evaluator_for`]. Only the pinned failure is [`Finding::Fails`].
    pub fn evaluate(&self, other: Option<&Evaluator>, candidate: &Candidate, cancel: &Cancel) -> Result<Evaluation> {
        let (evaluator, bare) = (other.unwrap_or(&self.evaluators.main), self.bare(candidate));
        Ok(self.against_pinned(evaluator.evaluate(bare.as_ref().unwrap_or(candidate), None, cancel)?))
    }

    /// For runs under other settings, which [`Self::calls`] does not count.
    pub fn evaluator_for(&self, config: &Config) -> Result<Evaluator> {
        self.evaluator_with_first_limits(config).inspect(|evaluator| evaluator.runner.calibrate(&self.outcome))
    }

    /// The same for a compiler whose speed is not known.
    pub fn evaluator_with_first_limits(&self, config: &Config) -> Result<Evaluator> {
        let evaluator = Evaluator::open(config)?;
        if !self.evaluators.main.has_reference() {
            evaluator.drop_reference();
        }
        Ok(evaluator)
    }

    /// What the candidate's launch does, if the reference can say.
    pub fn trace(&self, candidate: &Candidate) -> Option<Trace> {
        let reference = &self.config().reference;
        (self.failure.needs_launch && self.evaluators.main.has_reference())
            .then(|| reference.target.trace(&reference.settings, candidate, self.wrong_byte(candidate)))?
    }

    /// It takes a run, so it is looked for only where it can spare several.
    fn wrong_byte(&self, candidate: &Candidate) -> Option<(usize, usize)> {
        candidate
            .launch
            .as_ref()
            .filter(|launch| launch.has_many_groups() && self.failure.kind == Kind::WrongResult)?;
        let Evaluation { outcome, expected, .. } = self.evaluate(None, candidate, &Cancel::default()).ok()?;
        let found = self.config().wrong_value(candidate, &expected?.buffers?, &outcome).ok()??;
        Some((found.allocation, found.offset))
    }

    /// The stage of the compiler that is to blame for the pinned failure on this candidate, as far as can be shown.
    pub fn blame(&self, candidate: &Candidate, cancel: &Cancel) -> Result<Guilt> {
        self.evaluators.main.blame(&self.failure, candidate, Detail::Code, cancel)
    }

    /// The same for the input, which is blamed only once. It is empty if the input is too large.
    pub fn blame_input(&self, input: &Candidate, cancel: &Cancel) -> Result<&Guilt> {
        if let Some(guilt) = self.input_guilt.get() {
            return Ok(guilt);
        }
        let is_small = self.failure.can_be_blamed_on(input.module.instructions().len());
        let guilt = if is_small {
            self.evaluators.main.blame(&self.failure, input, Detail::Name, cancel)?
        } else {
            Guilt::default()
        };
        ensure!(!cancel.is_cancelled(), "interrupted");
        Ok(self.input_guilt.get_or_init(|| guilt))
    }

    /// What [`Self::blame_input`] gave, if it has been asked.
    pub fn input_guilt(&self) -> Option<&Guilt> {
        self.input_guilt.get()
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
        let same = matches!(self.evaluate(None, &empty, cancel)?.finding, Finding::Fails(_));
        Ok(same && self.ask_controls(&empty, None, cancel)? == Verdict::Yes)
    }

    /// A copy without the launch, if it has one that the failure does not need.
    pub(super) fn bare(&self, candidate: &Candidate) -> Option<Candidate> {
        (candidate.launch.is_some() && !self.failure.needs_launch).then(|| candidate.without_launch())
    }

    fn against_pinned(&self, evaluation: Evaluation) -> Evaluation {
        match evaluation.finding {
            Finding::Fails(seen) if !self.failure.covers(&seen) => {
                Evaluation { finding: Finding::FailsOtherwise(seen), ..evaluation }
            }
            _ => evaluation,
        }
    }

    /// The first of so many runs that is not clean, or else the last. `expected` is what the oracle's own reference
    /// gave, which a control with the same reference need not ask again.
    pub(super) fn evaluate_control(
        &self,
        control: &Evaluator,
        mut runs: u32,
        candidate: &Candidate,
        expected: Option<&Outcome>,
        cancel: &Cancel,
    ) -> Result<Evaluation> {
        let expected = expected.filter(|_| control.config.reference == self.config().reference);
        loop {
            let evaluation = control.evaluate(candidate, expected, cancel)?;
            if !matches!(evaluation.finding, Finding::Clean) {
                return Ok(evaluation);
            }
            control.calibrate(&evaluation);
            runs -= 1;
            if runs == 0 {
                return Ok(evaluation);
            }
        }
    }

    fn ask_controls(&self, candidate: &Candidate, expected: Option<&Outcome>, cancel: &Cancel) -> Result<Verdict> {
        let runs = self.confidence().runs(Purpose::ControlOnCandidate);
        for control in &self.evaluators.controls {
            match self.evaluate_control(control, runs, candidate, expected, cancel)?.finding {
                Finding::Clean => {}
                Finding::NoReference(_) | Finding::CannotTell(_) => return Ok(Verdict::CannotTell),
                Finding::Fails(failure) | Finding::FailsOtherwise(failure) if failure.kind.is_over_a_limit() => {
                    return Ok(Verdict::CannotTell);
                }
                _ => return Ok(Verdict::No),
            }
        }
        Ok(Verdict::Yes)
    }
}

/// The capabilities and the memory model of `like`, and Linkage so that it needs no entry point.
pub fn empty_module(like: &Module) -> Module {
    let linkage = Instruction::new(Op::Capability, 0, 0, [Operand::Literal(rspirv::spirv::Capability::Linkage as u32)]);
    let preamble =
        like.globals().iter().filter(|kept| matches!(kept.op, Op::Capability | Op::Extension | Op::MemoryModel));
    Module::new(like.header, [linkage].into_iter().chain(preamble.cloned()).collect())
}
