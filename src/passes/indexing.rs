//! Where types are used: which instructions touch one, and which index into it.

use rustc_hash::FxHashSet;

use crate::spirv::{Id, Instruction, Module, Op, Operand, Type};

/// One index of an access chain, an extraction or an insertion.
#[derive(Clone, Copy)]
pub struct Step {
    pub operand: usize,
    pub composite: Id,
    /// `None` if it is chosen at run time.
    pub index: Option<u64>,
}

pub fn steps(module: &Module, instruction: &Instruction) -> Vec<Step> {
    let type_of = |operand| module.type_of(instruction.word(operand));
    let (mut composite, first) = match instruction.op {
        Op::AccessChain | Op::InBoundsAccessChain => (module.pointee(type_of(0)), 1),
        Op::PtrAccessChain | Op::InBoundsPtrAccessChain => (module.pointee(type_of(0)), 2),
        Op::CompositeExtract => (Some(type_of(0)), 1),
        Op::CompositeInsert => (Some(type_of(1)), 2),
        _ => return Vec::new(),
    };
    let indices = instruction.operands.iter().enumerate().skip(first);
    let steps = indices.map_while(|(operand, &word)| {
        let index = match word {
            Operand::Id(id) => module.constant_bits(id),
            literal => Some(literal.word().into()),
        };
        let step = Step { operand, composite: composite?, index };
        composite = module.part(step.composite, index.unwrap_or(0));
        Some(step)
    });
    steps.collect()
}

/// Whether `user` picks a struct's member with `id`, which must then be a constant.
pub fn is_member_index(module: &Module, user: &Instruction, id: Id) -> bool {
    let picks = |step: &Step| matches!(module.ty(step.composite), Type::Struct { .. }) && user.word(step.operand) == id;
    steps(module, user).iter().any(picks)
}

/// Every step in the module, with the position of its instruction.
pub fn all_steps(module: &Module) -> impl Iterator<Item = (usize, Step)> {
    module
        .instructions()
        .iter()
        .enumerate()
        .flat_map(|(at, user)| steps(module, user).into_iter().map(move |step| (at, step)))
}

/// The instructions that make or use a value whose type is, or is built from, one of `types`.
pub fn touching(module: &Module, types: impl IntoIterator<Item = Id>) -> Vec<usize> {
    let (mut seen, mut pending) = (FxHashSet::default(), Vec::from_iter(types));
    let mut positions = Vec::new();
    while let Some(ty) = pending.pop() {
        for (position, user) in module.dependents(ty) {
            positions.push(position);
            if !user.op.is_type() {
                positions.extend(module.dependents(user.result).filter(|_| user.result_type == ty).map(|(at, _)| at));
            } else if seen.insert(user.result) {
                pending.push(user.result);
            }
        }
    }
    positions.sort_unstable();
    positions.dedup();
    positions
}
