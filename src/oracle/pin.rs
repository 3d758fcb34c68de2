//! Running the input to learn how it fails.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};

use super::bench::{Bench, Benches, Reading};
use super::criteria::Finding;
use super::{Failure, Kind, Oracle, Spec, explain};
use crate::launch::Candidate;
use crate::process::{Activity, Cancel};
use crate::targets::{Outcome, excerpt};

/// How often a crash is run to see whether its site moves, and how often if it does.
const STEADY_RUNS: usize = 6;
const MOVING_RUNS: usize = 16;
/// The repeats of a slow compile stop after about this long.
const REPEAT_TIME: Duration = Duration::from_secs(120);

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
            Self::Fails(oracle) => oracle.benches.main.runner.activity(),
            _ => self.outcome().activity.as_ref(),
        }
    }

    pub fn calls(&self) -> u64 {
        if let Self::Fails(oracle) = self { oracle.calls() } else { 1 }
    }
}

impl Oracle {
    /// Runs the input and pins its failure. `Err` is a bad set-up, which includes a control that does not pass.
    pub fn pin(spec: &Spec, input: &Candidate) -> Result<Pinning> {
        Self::pin_on(Benches::open(spec)?, input)
    }

    /// The same for an oracle that goes on to judge candidates, so that its programs must not change.
    pub fn pin_and_watch(spec: &Spec, input: &Candidate) -> Result<Pinning> {
        let benches = Benches::open(spec)?;
        for bench in benches.all() {
            // Listed before the first run, to tell them from what a script writes itself.
            bench.runner.libraries();
        }
        let pinning = Self::pin_on(benches, input)?;
        if let Pinning::Fails(oracle) = &pinning {
            oracle.watch_files();
        }
        Ok(pinning)
    }

    fn pin_on(benches: Benches, input: &Candidate) -> Result<Pinning> {
        let mut warnings = Vec::new();
        let (reading, launched) = first_reading(&benches.main, input, &mut warnings)?;
        benches.main.calibrate(&reading);
        let Reading { finding, outcome, expected } = reading;
        let Finding::Fails(mut failure) = finding else {
            return Ok(explain::no_failure(&benches.main, finding, outcome, launched));
        };
        failure.needs_launch = launched;
        let mut oracle = Self { benches, failure, outcome, warnings, elsewhere: Default::default() };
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
        oracle.add_warnings();
        Ok(Pinning::Fails(Box::new(oracle)))
    }

    /// The oracle that pinned `failure` on `input` and saw `outcome`, without a single run.
    pub fn resume(spec: &Spec, input: &Candidate, failure: Failure, outcome: Outcome) -> Result<Self> {
        let (benches, failure) = (Benches::open(spec)?, failure.reread(&outcome, input));
        benches.main.runner.calibrate(outcome.elapsed);
        if failure.unguarded {
            benches.all().for_each(Bench::drop_reference);
        }
        let mut oracle = Self { benches, failure, outcome, warnings: Vec::new(), elsewhere: Default::default() };
        oracle.watch_files();
        oracle.add_warnings();
        Ok(oracle)
    }

    /// A use after free or a stray write faults wherever the heap's layout takes it.
    fn gather_sites(&mut self, input: &Candidate, expected: Option<&Outcome>) -> Result<()> {
        let (mut crashes, mut outcomes) = (vec![self.failure.clone()], vec![self.outcome.clone()]);
        let (started, mut runs, mut wanted) = (Instant::now(), 1, STEADY_RUNS);
        while self.failure.may_move() && runs < wanted && self.outcome.elapsed + started.elapsed() < REPEAT_TIME {
            let Reading { finding, outcome, .. } = self.benches.main.read(input, expected, &Cancel::default())?;
            runs += 1;
            if let Finding::Fails(seen @ Failure { kind: Kind::Crash, .. }) = finding {
                wanted = if self.failure.covers(&seen) { wanted } else { MOVING_RUNS };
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
        self.failure.unguarded = self.benches.main.is_unguarded();
        let affordable = REPEAT_TIME.div_duration_f64(self.outcome.elapsed) as u32;
        let runs = self.clean_runs().min(affordable).max(self.control_runs());
        for (control, flags) in self.benches.controls.iter().zip(&self.spec().control) {
            if self.failure.unguarded {
                control.drop_reference();
            }
            let reading = self.read_control(control, runs, input, expected, &Cancel::default())?;
            let why = match reading.finding {
                Finding::Clean => continue,
                Finding::Fails(failure) | Finding::FailsOtherwise(failure) => failure.to_string(),
                Finding::Undefined(why) | Finding::NoReference(why) | Finding::CannotTell(why) => why,
            };
            bail!(
                "--control '{flags}' must pass on the input, but does not ({why}); change or drop it{}",
                excerpt(&reading.outcome.log)
            );
        }
        Ok(())
    }

    fn watch_files(&self) {
        self.benches.all().for_each(|bench| bench.runner.watch_files());
    }

    fn add_warnings(&mut self) {
        let (spec, failure) = (self.spec(), &self.failure);
        let on_device =
            failure.needs_launch && self.benches.main.has_reference() && spec.reference_name() != "interpreter";
        let warnings = [
            (
                on_device || failure.unguarded,
                "undefined behaviour is unguarded without the interpreter as the reference, so check that the result is a correct program",
            ),
            (
                spec.oracle.as_deref() == Some("igc-replay") && failure.needs_launch,
                "igc-replay sees IGC's optimiser and not its code generation; confirm the result on hardware",
            ),
            (
                failure.is_vague(),
                "the compiler says too little to tell this failure from others like it; check the result, or add a --control",
            ),
            (
                failure.has_moved(),
                "a site that moves often means a use after free; --env GLIBC_TUNABLES=glibc.malloc.tcache_count=0:glibc.malloc.perturb=165 may steady it",
            ),
            (
                failure.kind == Kind::Hang && spec.timeout.is_none(),
                "every candidate that hangs will take ten minutes; set --timeout",
            ),
            (
                spec.oracle.as_deref() == Some("ocloc") && spec.device.is_none(),
                "no --device was given, so ocloc compiles for dg2",
            ),
        ];
        self.warnings.extend(warnings.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text.to_string()));
    }
}

/// The input's reading, and whether its launch had a part in it. The build goes first, because its failure needs
/// neither a launch nor a reference.
fn first_reading(bench: &Bench, input: &Candidate, warnings: &mut Vec<String>) -> Result<(Reading, bool)> {
    let cancel = Cancel::default();
    if input.launch.is_none() {
        return Ok((bench.read(input, None, &cancel)?, false));
    }
    if bench.spec.script.is_empty() && bench.spec.oracle.as_deref() != Some("interpreter") {
        let build = bench.read(&input.without_launch(), None, &cancel)?;
        if matches!(build.finding, Finding::Fails(_)) || !bench.spec.launches() {
            return Ok((build, false));
        }
    }
    let reading = bench.read(input, None, &cancel)?;
    if let (Finding::NoReference(reason), None, None) =
        (&reading.finding, &bench.spec.reference, &bench.spec.reference_device)
    {
        // Nobody asked for the interpreter, and only a wrong result cannot do without it.
        bench.drop_reference();
        let unguarded = bench.read(input, None, &cancel)?;
        if matches!(unguarded.finding, Finding::Fails(_)) {
            warnings.push(format!("the interpreter cannot run the input: {reason}"));
            return Ok((unguarded, true));
        }
    }
    Ok((reading, true))
}
