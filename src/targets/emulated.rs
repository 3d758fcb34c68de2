//! A compiler whose machine code runs in the emulator. `xe-emulator` and `--emulate` share it.

use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Instant;

use anyhow::Result;

use super::{FirstWrong, Guilt};
use crate::igc::{self, Build, Stages};
use crate::interpreter::Interpreter;
use crate::launch::{Buffer, Candidate};
use crate::process::lock;
use crate::run::{Description, Ending, Label, Limits, Outcome, Settings, Tool};
use crate::spirv::Op;
use crate::xe::{Emulator, Request};

/// A thread gets this many instructions, and then so many more for each step that its work-items take in the module.
const FIRST_BUDGET: u64 = 200_000;
const PER_STEP: u64 = 300;
/// A function of doubles may be emulated with integers.
const PER_STEP_WITH_DOUBLES: u64 = 30_000;
const WIDEST_THREAD: u64 = 32;

/// What comes after the last LLVM pass.
const EMISSION: &str = "emission or vISA";

pub const WARNING: &str = "the emulator runs instructions in order and has not been compared with a GPU; confirm the \
                           result on hardware";
pub const PASS: &str = "IGC's machine code agrees with the reference in the emulator, which does not see wrong \
                        scoreboard annotations, missing fences or faults of the hardware";

pub struct Emulated {
    compiler: Box<dyn Tool>,
    disassembler: PathBuf,
    emulator: Emulator,
    settings: Settings,
    /// The last candidate that was built well, and that build.
    last: Mutex<Option<(Candidate, Outcome)>>,
}

impl Emulated {
    /// `compiler` was opened with [`Settings::emulate`].
    pub fn open(compiler: Box<dyn Tool>, settings: &Settings) -> Result<Self> {
        let disassembler = igc::disassembler_among(&compiler.files())?;
        Ok(Self {
            emulator: Emulator::open(&disassembler)?,
            disassembler,
            compiler,
            settings: settings.clone(),
            last: Mutex::default(),
        })
    }

    /// The first stage that is wrong. `build` is the same compiler, if it can leave dumps on this machine.
    pub fn blame(&self, build: Option<Build>, candidate: &Candidate, first_wrong: FirstWrong) -> Result<Guilt> {
        let is_wrong = |buffers: &[Buffer]| Some(first_wrong(buffers).ok()?.is_some());
        let stages = build.map(|build| igc::blame_through_codegen(build, &self.settings, candidate, &is_wrong));
        let (guilty_pass, given) = match stages.transpose()? {
            Some(Stages::Guilty(blame)) => return Ok(blame.into()),
            Some(Stages::AllRight(code)) => (Some(EMISSION.into()), Some(code)),
            Some(Stages::Unknown { last_right: Some(pass) }) => (Some(format!("{} {pass}", Guilt::AFTER)), None),
            _ => (None, None),
        };
        let (is_proven, limits) = (given.is_some(), Limits::default());
        let binary = self.compiler.run(&candidate.without_launch(), &limits)?.binary;
        let slice = binary.as_ref().zip(candidate.launch.as_ref()).and_then(|(binary, launch)| {
            let (budget, cancel) = (self.budget(candidate, &limits)?, &limits.cancel);
            let request = Request { binary, launch, budget, deadline: None, cancel };
            self.emulator.slice(&request, |buffers| first_wrong(buffers).ok()?)
        });
        let cause =
            slice.as_ref().filter(|_| is_proven).map(|slice| format!("wrong after {EMISSION}, in {}", slice.origin));
        let suspects = Vec::from_iter(is_proven.then(|| EMISSION.into()));
        Ok(Guilt {
            guilty_pass,
            cause,
            machine_code: slice.map(|slice| slice.lines),
            suspects,
            given,
            ..Guilt::default()
        })
    }

    /// Another launch of the same module needs no new build. A repeat gets one, since the compiler may be flaky.
    fn build(&self, candidate: &Candidate, limits: &Limits) -> Result<Outcome> {
        let serves = |(last, _): &(Candidate, Outcome)| {
            candidate.launch.is_some()
                && last.launch != candidate.launch
                && last.module.to_bytes() == candidate.module.to_bytes()
        };
        let earlier = lock(&self.last).clone().filter(serves);
        let built =
            earlier.map_or_else(|| self.compiler.run(&candidate.without_launch(), limits), |(_, built)| Ok(built))?;
        if built.ending == Ending::Succeeded {
            *lock(&self.last) = Some((candidate.clone(), built.clone()));
        }
        Ok(built)
    }

    /// More instructions than a thread of any correct build takes. `None` if the interpreter cannot count the steps.
    fn budget(&self, candidate: &Candidate, limits: &Limits) -> Option<u64> {
        let steps = Interpreter::new(&self.settings).ok()?.steps(candidate, limits)?;
        let has_doubles = candidate.module.globals().iter().any(|it| it.op == Op::TypeFloat && it.word(0) == 64);
        let per_step = if has_doubles { PER_STEP_WITH_DOUBLES } else { PER_STEP };
        Some(FIRST_BUDGET + steps.total.min(steps.per_item * WIDEST_THREAD).saturating_mul(per_step))
    }
}

impl Tool for Emulated {
    fn run(&self, candidate: &Candidate, limits: &Limits) -> Result<Outcome> {
        let mut built = self.build(candidate, limits)?;
        let (binary, Some(launch)) = (built.binary.take(), &candidate.launch) else { return Ok(built) };
        let is_dropped = built.kernels.as_ref().is_some_and(|kernels| !kernels.contains(&launch.kernel));
        if built.ending != Ending::Succeeded || is_dropped {
            return Ok(built);
        }
        let launched = Instant::now();
        let deadline = limits.launch_timeout.and_then(|timeout| launched.checked_add(timeout));
        let run = |budget| match (&binary, launch.check(&candidate.module)) {
            (_, Err(misfit)) => Outcome::cannot_tell(misfit.to_string()),
            (None, _) => Outcome::cannot_tell("the build left no binary for the emulator"),
            (Some(binary), _) => {
                self.emulator.run(&Request { binary, launch, budget, deadline, cancel: &limits.cancel })
            }
        };
        let mut ran = run(FIRST_BUDGET);
        if ran.ending == Ending::LaunchTimedOut {
            // With nothing to say how long is too long, only the time limit ends it, and that proves nothing.
            ran = run(self.budget(candidate, limits).unwrap_or(u64::MAX));
        }
        let Outcome { ending, buffers, possibilities, log, .. } = ran;
        // The build may be an earlier run's.
        let launch_time = launched.elapsed();
        let (log, elapsed, launch_time) = (built.log + &log, built.elapsed + launch_time, Some(launch_time));
        Ok(Outcome { ending, buffers, possibilities, log, elapsed, launch_time, ..built })
    }

    fn describe(&self) -> Description {
        let how = "IGC's machine code, in spirv-shrink's emulator; confirm the result on hardware";
        [self.compiler.describe(), vec![(Label::Other("executes"), how.into())]].concat()
    }

    fn files(&self) -> Vec<PathBuf> {
        [self.compiler.files(), vec![self.disassembler.clone()]].concat()
    }
}
