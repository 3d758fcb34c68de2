//! Keeps the precision that OpenCL leaves to a compiler from looking like a miscompile.
//!
//! The input is run again with each inexact result pushed up, and then down, by far more than is allowed. A word of
//! output that moves depends on precision, and a difference there proves nothing unless it dwarfs that movement.

use anyhow::Result;
use rspirv::spirv::{Decoration, ExecutionMode, OpenclStd100Op as Cl};

use super::{Replay, cannot_tell};
use crate::launch::{Candidate, Signature};
use crate::spirv::{Id, Instruction, Module, Op, Operand, Patch, Sweep, Type};
use crate::targets::{Limits, Outcome};

/// Several units in the last place even of a half.
const PUSH: f64 = 0.004_321;
/// A float that is off by more than this, where the pushed runs are not, is wrong.
const GROSS: f64 = 0.1;
/// Floats that are this close agree.
const SLIGHT: f64 = 0.001;
const WORD: usize = 4;

/// Build options that let plain arithmetic be inexact.
const RELAXING_OPTIONS: [&str; 5] = ["fast-relaxed-math", "unsafe-math", "mad-enable", "no-signed-zeros", "denorms"];

/// Marks the bytes of a replay that differ from an exact run only as precision may make them.
pub fn allow_for(mut replayed: Outcome, candidate: &Candidate, replay: &Replay, limits: &Limits) -> Result<Outcome> {
    let (module, settings) = (&candidate.module, &replay.settings);
    let options = [&settings.options, &settings.internal_options];
    let relaxed = options.into_iter().flatten().any(|text| RELAXING_OPTIONS.iter().any(|option| text.contains(option)));
    let inexact = inexact_instructions(module, relaxed);
    let (Some(&example), Some(actual), Some(launch)) = (inexact.first(), &mut replayed.buffers, &candidate.launch)
    else {
        return Ok(replayed);
    };
    let Some(exact) = replay.interpreter.run(candidate, limits)?.buffers else { return Ok(replayed) };
    if exact.iter().zip(actual.iter()).all(|(exact, actual)| exact.bytes == actual.bytes) {
        return Ok(replayed);
    }
    let unsure = || {
        let name = describe(&module[example]);
        cannot_tell(format!("the results differ, but only where they depend on the precision of {name} and the like"))
    };
    let mut pushed = Vec::new();
    for push in [PUSH, -PUSH] {
        let Some(module) = push_results(module, &inexact, push) else { return Ok(unsure()) };
        match replay.interpreter.run(&Candidate { module, launch: Some(launch.clone()) }, limits)?.buffers {
            Some(buffers) => pushed.push(buffers),
            None => return Ok(unsure()),
        }
    }

    let signature = Signature::of(module, Some(&launch.kernel))?;
    let (mut is_wrong, mut is_close) = (false, true);
    for (index, (exact, actual)) in exact.iter().zip(actual).enumerate() {
        let differs = |bytes: &[u8], ignored: &[usize], tolerance| {
            let mut ignored = [ignored, &exact.unspecified].concat();
            ignored.sort_unstable();
            signature.first_difference(exact.argument, &exact.bytes, bytes, &ignored, tolerance).is_some()
        };
        let pushed = || pushed.iter().map(|buffers| &buffers[index].bytes);
        is_close &= !differs(&actual.bytes, &actual.unspecified, SLIGHT);
        if pushed().any(|bytes| differs(bytes, &[], GROSS)) || !differs(&actual.bytes, &actual.unspecified, GROSS) {
            let word = |at: usize| at / WORD * WORD..exact.bytes.len().min(at / WORD * WORD + WORD);
            let moves = |at: usize| pushed().any(|bytes| bytes[word(at)] != exact.bytes[word(at)]);
            actual
                .unspecified
                .extend((0..exact.bytes.len()).filter(|&at| exact.bytes[at] != actual.bytes[at] && moves(at)));
            actual.unspecified.sort_unstable();
        }
        is_wrong |= differs(&actual.bytes, &actual.unspecified, 0.0);
    }
    Ok(if is_wrong || is_close { replayed } else { unsure() })
}

/// The positions of the instructions whose result a compiler may round differently.
fn inexact_instructions(module: &Module, relaxed: bool) -> Vec<usize> {
    let mut modes = module.globals().iter().filter(|global| global.op == Op::ExecutionMode);
    let may_fuse = !modes.any(|mode| mode.word(1) == ExecutionMode::ContractionOff as u32);
    let is_inexact = |instruction: &Instruction| {
        let relaxed = || relaxed || module.decoration(instruction.result, Decoration::FPFastMathMode).is_some();
        match instruction.op {
            Op::FAdd | Op::FSub => relaxed(),
            Op::FMul | Op::VectorTimesScalar => may_fuse || relaxed(),
            Op::FDiv | Op::FMod | Op::Dot | Op::GroupFAdd | Op::GroupNonUniformFAdd | Op::GroupNonUniformFMul => true,
            Op::ExtInst => float_bits(module, instruction.result_type).is_some() && !is_exact(instruction),
            _ => false,
        }
    };
    (0..module.instructions().len()).filter(|&position| is_inexact(&module[position])).collect()
}

#[rustfmt::skip]
fn is_exact(call: &Instruction) -> bool {
    use Cl::*;
    matches!(
        Cl::from_u32(call.word(1)),
        Some(bitselect | ceil | copysign | fabs | fclamp | fdim | floor | fma | fmax | fmax_common | fmin | fmin_common
            | fmod | fract | frexp | ldexp | logb | maxmag | minmag | modf | nextafter | remainder | remquo | rint
            | round | select | shuffle | shuffle2 | sign | step | trunc | vload_half | vload_halfn | vloada_halfn | vloadn)
    )
}

fn describe(instruction: &Instruction) -> String {
    let function = Cl::from_u32(instruction.word(1)).filter(|_| instruction.op == Op::ExtInst);
    function.map_or_else(|| instruction.name(), |function| format!("{function:?}"))
}

fn float_bits(module: &Module, ty: Id) -> Option<u32> {
    match module.ty(module.lanes(ty).0) {
        Type::Float { bits } => Some(bits),
        _ => None,
    }
}

/// Scales and shifts each result, neighbours by different amounts so that the changes do not cancel.
/// `None` if one cannot be reached: `sincos` also writes to memory.
fn push_results(module: &Module, positions: &[usize], push: f64) -> Option<Module> {
    let mut patch = Patch::new(module);
    for (&position, weight) in positions.iter().zip([1.0, 1.7, 1.3].into_iter().cycle()) {
        let original = &module[position];
        if original.op == Op::ExtInst && original.word(1) == Cl::sincos as u32 {
            return None;
        }
        let (ty, width) = (original.result_type, float_bits(module, original.result_type)?);
        let mut constant = |value: f64| {
            let bits = match width {
                16 => half::f16::from_f64(value).to_bits().into(),
                32 => (value as f32).to_bits().into(),
                _ => value.to_bits(),
            };
            patch.constant(ty, &vec![bits; module.lanes(ty).1.min(16) as usize])
        };
        let (factor, term) = (constant(1.0 + push * weight)?, constant(push * weight / 8.0)?);
        let result = patch.compute(position, original.op, ty, original.operands.iter().copied());
        let scaled = patch.compute(position, Op::FMul, ty, [result, factor].map(Operand::Id));
        patch.rewrite(position, Op::FAdd, [scaled, term].map(Operand::Id));
    }
    Some(patch.finish(Sweep::Nothing))
}
