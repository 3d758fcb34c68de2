//! Executes what IGC's optimiser made of a module, with no GPU: ocloc dumps its LLVM IR, `lift` turns that back into
//! SPIR-V, and the interpreter runs it.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rspirv::spirv::ExecutionMode;

use super::lift::Codegen;
use super::{Ocloc, dumps, lift};
use crate::interpreter::{Checks, FloatOptions, Interpreter};
use crate::launch::{Buffer, Candidate, Launch};
use crate::run::{Description, Ending, Label, Limits, Outcome, Settings, Tool};
use crate::spirv::{Module, Op};

/// IGC's library counts on one of these.
const SUB_GROUP_SIZES: [u32; 3] = [8, 16, 32];

/// One instruction of the input may become several per vector lane.
const STEPS_PER_INPUT_STEP: u64 = 16;

pub struct Replay {
    pub(super) ocloc: Ocloc,
    pub(super) player: Player,
}

/// Runs a candidate's launch on a dump of its compilation.
pub(super) struct Player {
    pub settings: Settings,
    interpreter_for_igc: Interpreter,
    interpreter_for_input: Interpreter,
}

impl Replay {
    pub fn open(settings: &Settings) -> Result<Self> {
        Ok(Self { player: Player::new(settings)?, ocloc: Ocloc::open(settings)? })
    }
}

impl Player {
    pub fn new(settings: &Settings) -> Result<Self> {
        ensure!(
            settings.sub_group_size.is_none_or(|size| SUB_GROUP_SIZES.contains(&size)),
            "IGC's code is right only for sub-groups of 8, 16 or 32; give --sub-group-size one of those"
        );
        let max_steps = settings.max_steps.map(|steps| steps.saturating_mul(STEPS_PER_INPUT_STEP));
        Ok(Self {
            settings: settings.clone(),
            interpreter_for_igc: Interpreter::with_checks(&Settings { max_steps, ..settings.clone() }, Checks::IGC_IR)?,
            interpreter_for_input: Interpreter::new(settings)?,
        })
    }

    /// An undefined outcome has buffers if the run ended, and only left some of their bytes undefined.
    pub fn execute(
        &self,
        dump: &str,
        codegen: Option<&Codegen>,
        candidate: &Candidate,
        limits: &Limits,
    ) -> Result<Outcome> {
        let launch = candidate.launch.as_ref().context("igc-replay executes a kernel, so it needs --launch FILE")?;
        let lifted = match codegen.map_or_else(|| lift::lift(dump, launch), |it| lift::lift_codegen(dump, launch, it)) {
            Ok(lifted) => lifted,
            Err(gap) => return Ok(Outcome::cannot_tell(format!("igc-replay does not model {gap:#}"))),
        };
        // Code generation has to choose one, which is harmless unless the user has chosen another.
        let is_free = |size| codegen.is_some() && self.settings.sub_group_size.is_none_or(|chosen| chosen == size);
        if lifted.sub_group_size.is_some_and(|size| !is_free(size)) && !requires_sub_group_size(&candidate.module) {
            return Ok(Outcome::cannot_tell("IGC has chosen a sub-group size that the module does not require"));
        }
        let outcome =
            self.interpreter_for_igc.run(&Candidate { module: lifted.module, launch: Some(launch.clone()) }, limits)?;
        let gaps = Vec::from_iter(lifted.gaps).join(", ");
        Ok(match outcome.ending {
            Ending::Succeeded => {
                let actual = outcome.buffers.as_deref().unwrap_or_default();
                match self.doubt(actual, &gaps, candidate, launch, limits)? {
                    Some(ending @ Ending::Undefined { .. }) => Outcome { ending, ..outcome },
                    Some(ending) => Outcome::new(ending, String::new(), Duration::ZERO),
                    None => outcome,
                }
            }
            Ending::Undefined { .. } if gaps.is_empty() => outcome,
            Ending::Undefined { message } => {
                Outcome::cannot_tell(format!("igc-replay does not model {gaps}; the replay stopped at: {message}"))
            }
            Ending::CannotTell { reason } => Outcome::cannot_tell(format!("in IGC's code: {reason}")),
            other => Outcome::cannot_tell(format!("the replay of IGC's code ended as {other:?}")),
        })
    }

    /// Whether the module itself has a result.
    pub fn is_defined(&self, candidate: &Candidate, limits: &Limits) -> Result<bool> {
        Ok(self.interpreter_for_input.run(candidate, limits)?.ending == Ending::Succeeded)
    }

    /// What to report in place of the `actual` buffers, if their undefined bytes are the only difference from the module's.
    fn doubt(
        &self,
        actual: &[Buffer],
        gaps: &str,
        candidate: &Candidate,
        launch: &Launch,
        limits: &Limits,
    ) -> Result<Option<Ending>> {
        if actual.iter().all(|buffer| buffer.unspecified.is_empty()) {
            return Ok(None);
        }
        let expected = self.interpreter_for_input.run(candidate, limits)?.buffers;
        let layouts = launch.layouts(&candidate.module)?;
        let any_zero = FloatOptions::among(self.settings.build_options()).ignore_zero_signs();
        let differs = expected.iter().flatten().zip(actual).enumerate().any(|(allocation, (expected, actual))| {
            let allowance = expected.allowance(self.settings.tolerance, any_zero).leaving_out(&actual.unspecified);
            layouts[allocation]
                .first_difference(&expected.bytes, &actual.bytes, &allowance)
                .is_some_and(|it| it.is_wrong)
        });
        let undefined = first_undefined_byte(actual, expected.as_deref()).filter(|_| !differs);
        Ok(undefined.map(|(allocation, at)| match gaps {
            "" => {
                Ending::Undefined { message: format!("it leaves byte {at} of {} undefined", layouts[allocation].name) }
            }
            _ => Ending::CannotTell { reason: format!("igc-replay does not model {gaps}") },
        }))
    }
}

impl Tool for Replay {
    fn run(&self, candidate: &Candidate, limits: &Limits) -> Result<Outcome> {
        let started = Instant::now();
        let (folder, built) = dumps::of_optimised(&self.ocloc.builder(), candidate, limits)?;
        let (Ending::Succeeded, Some(launch)) = (&built.ending, &candidate.launch) else { return Ok(built) };
        if built.kernels.as_ref().is_some_and(|kernels| !kernels.contains(&launch.kernel)) {
            return Ok(built);
        }
        let replayed = match dumps::optimised(folder.path(), &launch.kernel)? {
            Some(dump) => self.player.execute(&dump, None, candidate, limits)?,
            None => Outcome::cannot_tell("IGC dumped no optimised IR for this kernel; the vector back end never does"),
        };
        let buffers = replayed.buffers.filter(|_| replayed.ending == Ending::Succeeded);
        let ending = match replayed.ending {
            // No proof of a bug: a compiler may load what it never uses, and IGC's library counts on the hardware.
            Ending::Undefined { message } => Ending::CannotTell {
                reason: format!("IGC's code has no defined result, which may or may not be a bug: {message}"),
            },
            other => other,
        };
        let elapsed = started.elapsed();
        Ok(Outcome { ending, buffers, elapsed, launch_time: Some(elapsed.saturating_sub(built.elapsed)), ..built })
    }

    fn describe(&self) -> Description {
        let how = "IGC's optimised IR, in spirv-shrink's interpreter; confirm the result on hardware";
        [self.ocloc.describe(), vec![(Label::Other("executes"), how.into())]].concat()
    }

    fn files(&self) -> Vec<PathBuf> {
        self.ocloc.files()
    }
}

/// The allocation and the offset of a byte that the module defines, as far as `expected` tells, and IGC's code does not.
fn first_undefined_byte(actual: &[Buffer], expected: Option<&[Buffer]>) -> Option<(usize, usize)> {
    actual.iter().enumerate().find_map(|(allocation, actual)| {
        let matters =
            |at: &&usize| expected.is_none_or(|buffers| buffers[allocation].unspecified.binary_search(at).is_err());
        Some((allocation, *actual.unspecified.iter().find(matters)?))
    })
}

fn requires_sub_group_size(module: &Module) -> bool {
    let mut modes = module.globals().iter().filter(|global| global.op == Op::ExecutionMode);
    modes.any(|mode| mode.word(1) == ExecutionMode::SubgroupSize as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn undefined_bytes_count_only_where_the_module_defines_them() {
        let buffers = |unspecified: &[usize]| [Buffer { unspecified: unspecified.into(), ..Buffer::default() }];
        assert_eq!(first_undefined_byte(&buffers(&[1, 2]), Some(&buffers(&[1]))), Some((0, 2)));
        assert_eq!(first_undefined_byte(&buffers(&[1]), Some(&buffers(&[1]))), None);
    }
}
