//! Executes what IGC's optimiser made of a module, with no GPU: ocloc dumps its LLVM IR, `lift` turns that back into
//! SPIR-V, and the interpreter runs it.

mod bisect;
mod doubt;
mod dumps;
mod lift;
mod llvm;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rspirv::spirv::ExecutionMode;

pub use bisect::guilty_pass;

use super::{Buffer, Ending, Limits, Outcome, Settings, Target, interpreter, ocloc};
use crate::interpreter::FloatOptions;
use crate::launch::{Candidate, Signature};
use crate::spirv::{Module, Op};
use dumps::Dumps;

/// IGC's library counts on one of these.
const SUB_GROUP_SIZES: [u32; 3] = [8, 16, 32];

/// One instruction of the input may become several per vector lane.
const STEPS_PER_INPUT_STEP: u64 = 16;

struct Replay {
    settings: Settings,
    /// Stands for the compiler in descriptions. Each run opens its own, with its own dump folder.
    ocloc: Box<dyn Target>,
    interpreter_for_igc: Box<dyn Target>,
    interpreter_for_input: Box<dyn Target>,
}

pub fn open(settings: &Settings) -> Result<Box<dyn Target>> {
    Ok(Box::new(Replay::new(settings)?))
}

#[cfg(fuzzing)]
pub fn fuzz(dump: &str, launch: &crate::launch::Launch) -> Option<Module> {
    Some(lift::lift(dump, launch).ok()?.module)
}

impl Replay {
    fn new(settings: &Settings) -> Result<Self> {
        ensure!(
            settings.sub_group_size.is_none_or(|size| SUB_GROUP_SIZES.contains(&size)),
            "IGC's code is right only for sub-groups of 8, 16 or 32; give --sub-group-size one of those"
        );
        let max_steps = settings.max_steps.map(|steps| steps.saturating_mul(STEPS_PER_INPUT_STEP));
        Ok(Self {
            settings: settings.clone(),
            ocloc: ocloc::open(settings)?,
            interpreter_for_igc: interpreter::open_lowered(&Settings { max_steps, ..settings.clone() })?,
            interpreter_for_input: interpreter::open(settings)?,
        })
    }

    /// Runs the candidate's launch on one dump of its compilation.
    fn execute(&self, dump: &str, candidate: &Candidate, limits: &Limits) -> Result<Outcome> {
        let launch = candidate.launch.as_ref().context("igc-replay executes a kernel, so it needs --launch FILE")?;
        let lifted = match lift::lift(dump, launch) {
            Ok(lifted) => lifted,
            Err(gap) => return Ok(cannot_tell(format!("igc-replay does not model {gap:#}"))),
        };
        if lifted.sub_group_size.is_some() && !requires_sub_group_size(&candidate.module) {
            return Ok(cannot_tell("IGC has chosen a sub-group size that the module does not require".into()));
        }
        let outcome =
            self.interpreter_for_igc.run(&Candidate { module: lifted.module, launch: Some(launch.clone()) }, limits)?;
        let gaps = Vec::from_iter(lifted.gaps).join(", ");
        Ok(match outcome.ending {
            Ending::Succeeded => {
                let actual = outcome.buffers.as_deref().unwrap_or_default();
                self.doubt(actual, &gaps, candidate, limits)?.map_or(outcome, bare)
            }
            Ending::Undefined { .. } if gaps.is_empty() => outcome,
            Ending::Undefined { message } => {
                cannot_tell(format!("igc-replay does not model {gaps}; the replay stopped at: {message}"))
            }
            Ending::CannotTell { reason } => cannot_tell(format!("in IGC's code: {reason}")),
            other => cannot_tell(format!("the replay of IGC's code ended as {other:?}")),
        })
    }

    /// How a replay that ran to its end counts instead, if its buffers cannot be taken at their word.
    fn doubt(&self, actual: &[Buffer], gaps: &str, candidate: &Candidate, limits: &Limits) -> Result<Option<Ending>> {
        if actual.iter().all(|buffer| buffer.unspecified.is_empty()) {
            return Ok(None);
        }
        let expected = self.interpreter_for_input.run(candidate, limits)?.buffers;
        let signature = Signature::of(&candidate.module, candidate.launch.as_ref().map(|it| it.kernel.as_str()))?;
        let any_zero = FloatOptions::among(self.settings.build_options()).ignore_zero_signs();
        let differs = expected.iter().flatten().zip(actual).any(|(expected, actual)| {
            let allowance = expected.allowance(self.settings.tolerance, any_zero).leaving_out(&actual.unspecified);
            signature
                .first_difference(actual.argument, &expected.bytes, &actual.bytes, &allowance)
                .is_some_and(|it| it.is_wrong)
        });
        Ok(doubt::weigh(actual, expected.as_deref(), differs, gaps))
    }
}

impl Target for Replay {
    fn run(&self, candidate: &Candidate, limits: &Limits) -> Result<Outcome> {
        let started = Instant::now();
        let (dumps, built) = Dumps::of_optimised(&self.settings, candidate, limits)?;
        let (Ending::Succeeded, Some(launch)) = (&built.ending, &candidate.launch) else { return Ok(built) };
        if built.kernels.as_ref().is_some_and(|kernels| !kernels.contains(&launch.kernel)) {
            return Ok(built);
        }
        let replayed = match dumps.optimised(&launch.kernel)? {
            Some(dump) => self.execute(&dump, candidate, limits)?,
            None => cannot_tell("IGC dumped no optimised IR for this kernel; the vector back end never does".into()),
        };
        let ending = match replayed.ending {
            // No proof of a bug: a compiler may load what it never uses, and IGC's library counts on the hardware.
            Ending::Undefined { message } => Ending::CannotTell {
                reason: format!("IGC's code has no defined result, which may or may not be a bug: {message}"),
            },
            other => other,
        };
        Ok(Outcome { ending, buffers: replayed.buffers, elapsed: started.elapsed(), ..built })
    }

    fn describe(&self) -> Vec<(String, String)> {
        let how = "IGC's optimised IR, in spirv-shrink's interpreter; confirm the result on hardware";
        [self.ocloc.describe(), vec![("executes".into(), how.into())]].concat()
    }

    fn files(&self) -> Vec<PathBuf> {
        self.ocloc.files()
    }
}

fn bare(ending: Ending) -> Outcome {
    Outcome::new(ending, String::new(), Duration::ZERO)
}

fn cannot_tell(reason: String) -> Outcome {
    bare(Ending::CannotTell { reason })
}

fn requires_sub_group_size(module: &Module) -> bool {
    let mut modes = module.globals().iter().filter(|global| global.op == Op::ExecutionMode);
    modes.any(|mode| mode.word(1) == ExecutionMode::SubgroupSize as u32)
}
