//! Running the input to learn how it fails.

use std::time::Instant;

use anyhow::{Result, bail, ensure};

use super::confidence::{Purpose, Site};
use super::evaluator::{Evaluation, Evaluator, Evaluators, Finding};
use super::{Config, FIRST_TIMEOUT, Failure, Kind, Oracle, on_one_line};
use crate::launch::Candidate;
use crate::process::{Activity, Cancel};
use crate::run::{Outcome, excerpt};

pub enum Pinning {
    Fails(Box<Oracle>),
    /// `reason` is one sentence, and the outcome's log is the oracle's own output.
    Passes {
        reason: String,
        outcome: Outcome,
    },
    CannotTell {
        reason: String,
        outcome: Outcome,
    },
}

impl Pinning {
    pub fn outcome(&self) -> &Outcome {
        match self {
            Self::Fails(oracle) => oracle.outcome(),
            Self::Passes { outcome, .. } | Self::CannotTell { outcome, .. } => outcome,
        }
    }

    /// What the input's first run did, if it was traced.
    pub fn activity(&self) -> Option<&Activity> {
        match self {
            Self::Fails(oracle) => oracle.evaluators.main.runner.activity(),
            _ => self.outcome().activity.as_ref(),
        }
    }

    pub fn calls(&self) -> u64 {
        if let Self::Fails(oracle) = self { oracle.calls() } else { 1 }
    }
}

impl Oracle {
    fn new(evaluators: Evaluators, failure: Failure, outcome: Outcome, warnings: Vec<String>) -> Self {
        Self { evaluators, failure, outcome, warnings, input_guilt: Default::default(), elsewhere: Default::default() }
    }

    /// Runs the input and pins its failure. `Err` is a bad set-up, which includes a control that does not pass.
    pub fn pin(config: &Config, input: &Candidate) -> Result<Pinning> {
        Self::pin_on(Evaluators::open(config)?, input)
    }

    /// The same for an oracle that goes on to judge candidates, so that its programs must not change.
    pub fn pin_and_watch(config: &Config, input: &Candidate) -> Result<Pinning> {
        let evaluators = Evaluators::open(config)?;
        for evaluator in evaluators.iter() {
            // Listed before the first run, to tell them from what a script writes itself.
            evaluator.runner.libraries();
        }
        let pinning = Self::pin_on(evaluators, input)?;
        if let Pinning::Fails(oracle) = &pinning {
            oracle.watch_files();
        }
        Ok(pinning)
    }

    fn pin_on(evaluators: Evaluators, input: &Candidate) -> Result<Pinning> {
        let mut warnings = Vec::new();
        let (evaluation, launched) = first_evaluation(&evaluators.main, input, &mut warnings)?;
        evaluators.main.calibrate(&evaluation);
        let Evaluation { finding, outcome, expected } = evaluation;
        let Finding::Fails(mut failure) = finding else {
            return Ok(evaluators.main.without_failure(finding, outcome, launched));
        };
        failure.needs_launch = launched;
        let mut oracle = Self::new(evaluators, failure, outcome, warnings);
        let bare = oracle.bare(input);
        let input = bare.as_ref().unwrap_or(input);
        oracle.gather_sites(input, expected.as_ref())?;
        oracle.check_controls(input, expected.as_ref())?;
        if let Some(flag) = oracle.failure.limit_flag() {
            ensure!(
                !oracle.fails_when_empty(&input.module, &Cancel::default())?,
                "even an empty module goes over {flag}, so the input is not the cause; raise {flag}, or mend the set-up"
            );
        }
        oracle.add_warnings(input);
        Ok(Pinning::Fails(Box::new(oracle)))
    }

    /// The oracle that pinned `failure` on `input` and saw `outcome`. It runs nothing, unless it needs the guilty pass.
    pub fn resume(config: &Config, input: &Candidate, failure: Failure, outcome: Outcome) -> Result<Self> {
        let (evaluators, failure) = (Evaluators::open(config)?, failure.reread(&outcome, input));
        evaluators.main.runner.calibrate(&outcome);
        if failure.unguarded {
            evaluators.iter().for_each(Evaluator::drop_reference);
        }
        let mut oracle = Self::new(evaluators, failure, outcome, Vec::new());
        oracle.watch_files();
        oracle.add_warnings(input);
        Ok(oracle)
    }

    /// A use after free or a stray write faults wherever the heap's layout takes it.
    fn gather_sites(&mut self, input: &Candidate, expected: Option<&Outcome>) -> Result<()> {
        let (mut crashes, mut outcomes) = (vec![self.failure.clone()], vec![self.outcome.clone()]);
        let (started, mut runs, mut has_moved) = (Instant::now(), 1, false);
        while runs
            < self.confidence().runs(Purpose::Sites { spent: self.outcome.elapsed + started.elapsed(), has_moved })
        {
            let Evaluation { finding, outcome, .. } =
                self.evaluators.main.evaluate(input, expected, &Cancel::default())?;
            runs += 1;
            if let Finding::Fails(seen @ Failure { kind: Kind::Crash, .. }) = finding {
                has_moved |= !self.failure.covers(&seen);
                crashes.push(seen);
                outcomes.push(outcome);
            }
        }
        if let Some((failure, typical)) = Failure::merge(&crashes) {
            (self.failure, self.outcome) = (failure, outcomes.swap_remove(typical));
        }
        Ok(())
    }

    fn check_controls(&mut self, input: &Candidate, expected: Option<&Outcome>) -> Result<()> {
        self.failure.unguarded = self.evaluators.main.is_unguarded();
        let runs = self.confidence().runs(Purpose::ControlOnInput { each: self.outcome.elapsed });
        for (control, (flags, _)) in self.evaluators.controls.iter().zip(&self.config().controls) {
            if self.failure.unguarded {
                control.drop_reference();
            }
            let evaluation = self.evaluate_control(control, runs, input, expected, &Cancel::default())?;
            let why = match evaluation.finding {
                Finding::Clean => continue,
                Finding::Fails(failure) | Finding::FailsOtherwise(failure) => failure.to_string(),
                Finding::Undefined(why) | Finding::NoReference(why) | Finding::CannotTell(why) => why,
            };
            bail!(
                "--control '{flags}' must pass on the input, but does not ({why}); change or drop it{}",
                excerpt(&evaluation.outcome.log)
            );
        }
        Ok(())
    }

    fn watch_files(&self) {
        self.evaluators.iter().for_each(|evaluator| evaluator.runner.watch_files());
    }

    fn add_warnings(&mut self, input: &Candidate) {
        let (config, failure) = (self.config(), &self.failure);
        let has_pass = || self.blame_input(input, &Cancel::default()).is_ok_and(|guilt| guilt.cause.is_some());
        let on_device = failure.needs_launch && self.evaluators.main.has_reference() && !config.reference.guards();
        let warnings = [
            (
                on_device || failure.unguarded,
                "undefined behaviour is unguarded without the interpreter as the reference, so check that the result is a correct program",
            ),
            (
                failure.is_vague() && !has_pass(),
                "the compiler says too little to tell this failure from others like it; check the result, or add a --control",
            ),
            (
                failure.site() == Site::Moving,
                "a site that moves often means a use after free; --env GLIBC_TUNABLES=glibc.malloc.tcache_count=0:glibc.malloc.perturb=165 may steady it",
            ),
            (
                failure.kind == Kind::Hang && config.limits.timeout.is_none(),
                "every candidate that hangs will take ten minutes; set --timeout",
            ),
            (
                failure.kind == Kind::RunTimeout && self.outcome.launch_time.is_some_and(|time| time >= FIRST_TIMEOUT),
                "every launch that hangs will take ten minutes; set --launch-timeout",
            ),
        ];
        let own = config.target.warnings(&config.settings, failure.needs_launch);
        let general = warnings.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text);
        self.warnings.extend(general.chain(own).map(String::from));
    }
}

/// The input's evaluation, and whether its launch had a part in it. The build goes first, because its failure needs
/// neither a launch nor a reference.
fn first_evaluation(
    evaluator: &Evaluator,
    input: &Candidate,
    warnings: &mut Vec<String>,
) -> Result<(Evaluation, bool)> {
    let cancel = Cancel::default();
    if input.launch.is_none() {
        return Ok((evaluator.evaluate(input, None, &cancel)?, false));
    }
    if evaluator.config.can().builds {
        let build = evaluator.evaluate(&input.without_launch(), None, &cancel)?;
        if matches!(build.finding, Finding::Fails(_)) || !evaluator.config.can().launches {
            return Ok((build, false));
        }
    }
    let evaluation = evaluator.evaluate(input, None, &cancel)?;
    if let Finding::NoReference(reason) = &evaluation.finding
        && evaluator.config.reference.is_default
    {
        // Nobody asked for the interpreter, and only a wrong result cannot do without it.
        evaluator.drop_reference();
        let unguarded = evaluator.evaluate(input, None, &cancel)?;
        if matches!(unguarded.finding, Finding::Fails(_)) {
            warnings.push(format!("the interpreter cannot run the input: {reason}"));
            return Ok((unguarded, true));
        }
    }
    Ok((evaluation, true))
}

impl Evaluator {
    /// What counts as a pass. `launched` says whether the input's launch had a part in the outcome.
    pub fn without_failure(&self, finding: Finding, outcome: Outcome, launched: bool) -> Pinning {
        let reason = match finding {
            Finding::Clean => match self.config.target.doubt_about_pass(&outcome) {
                Some(doubt) => doubt,
                None => return Pinning::Passes { reason: how_it_passes(self, &outcome, launched), outcome },
            },
            // It may have ended before it could show what was asked for.
            Finding::Fails(failure) | Finding::FailsOtherwise(failure) => format!(
                "the input shows not what was asked for, but {failure}. To reduce that, leave out --match, --spills-over \
             and --slower-than"
            ),
            Finding::Undefined(message) => {
                format!("the input's launch has undefined behaviour, so no result is the right one: {message}")
            }
            Finding::NoReference(reason) if self.config.reference.guards() => format!(
                "the interpreter cannot run the input: {reason}. Choose a device as the reference, with --reference opencl \
             --reference-device DEVICE; undefined behaviour is then unguarded"
            ),
            Finding::NoReference(reason) => format!("the reference cannot run the input: {reason}"),
            Finding::CannotTell(reason) => reason,
        };
        Pinning::CannotTell { reason, outcome }
    }
}

fn how_it_passes(evaluator: &Evaluator, outcome: &Outcome, launched: bool) -> String {
    let Config { target, settings, criteria, .. } = &evaluator.config;
    let unmatched = criteria.patterns.iter().filter(|pattern| !pattern.is_match(&outcome.log));
    let unmatched: Vec<_> = unmatched.map(|pattern| format!("`{}`", on_one_line(pattern))).collect();
    match outcome.spill_bytes {
        Some(bytes) if criteria.spills_over.is_some() => format!("the input builds, and spills {bytes} bytes"),
        _ if !unmatched.is_empty() => {
            format!("the input builds, and the output does not match {}", unmatched.join(" or "))
        }
        _ if criteria.slower_than.is_some() => format!("the input takes only {:.2} s", outcome.elapsed.as_secs_f64()),
        _ => target.describe_pass(settings, outcome, launched).unwrap_or_else(|| {
            String::from(match launched {
                true if evaluator.has_reference() => "the input builds, runs, and agrees with the reference",
                true => "the input runs; its result is compared with nothing",
                false => "the input builds; nothing ran, so to look for a wrong result give --launch or --global",
            })
        }),
    }
}
