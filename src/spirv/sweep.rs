//! Removes what an edit left unused.

use super::{Instruction, Module, NO_ID, Op, Patch};

/// Whatever was unused in `base` already stays, with all it needs: if it could go, its own edit would remove it.
pub(super) fn newly_dead(patch: &mut Patch, base: &Module) {
    let module = patch.module;
    let is_root = |instruction: &Instruction| match instruction.result {
        NO_ID => !instruction.is_attachment(),
        id => has_effect(instruction) || base.is_unused(id) || module.is_debug_info(instruction),
    };
    let mut live = vec![false; module.instructions().len()];
    let starts = [0].into_iter().chain(module.functions().iter().map(|function| function.span.end));
    let ends = module.functions().iter().map(|function| function.span.start + 1).chain([live.len()]);
    let outside_bodies = starts.zip(ends).flat_map(|(start, end)| start..end);
    let mut pending: Vec<usize> = outside_bodies.filter(|&at| is_root(&module[at])).collect();
    while let Some(position) = pending.pop() {
        if std::mem::replace(&mut live[position], true) {
            continue;
        }
        let instruction = &module[position];
        let needed = instruction.uses().filter(|&id| !module.only_describes(instruction, id));
        pending.extend(needed.filter_map(|id| module.position(id)).filter(|&at| !live[at]));
        let described = module.users(instruction.result).take_while(|&(at, _)| at < position);
        pending.extend(
            described.filter(|(_, user)| user.is_attachment() && user.word(0) == instruction.result).map(|(at, _)| at),
        );
        if let Some(function) = module.function(instruction.result) {
            pending.extend(function.span.clone().skip(1).filter(|&at| is_root(&module[at])));
        }
    }
    patch.remove_all((0..live.len()).filter(|&at| !live[at] && !module[at].is_attachment()));
}

pub(super) fn newly_unused_parameters(patch: &mut Patch, base: &Module) {
    let module = patch.module;
    for function in module.functions() {
        let is_newly_unused = |&at: &usize| module.is_unused(module[at].result) && !base.is_unused(module[at].result);
        let unused = function.parameters.iter().copied().filter(is_newly_unused);
        unused.take_while(|_| module.has_free_signature(function)).for_each(|at| patch.remove_parameter(function, at));
    }
}

/// Whether an instruction with a result matters even when nothing uses that result.
fn has_effect(instruction: &Instruction) -> bool {
    let is_atomic = instruction.is_within(Op::AtomicLoad, Op::AtomicXor);
    is_atomic
        || matches!(instruction.op, Op::Label | Op::FunctionParameter | Op::FunctionCall | Op::FunctionPointerCallINTEL)
}
