//! Deletes an instruction and gives its uses something simpler.

use super::{Apply, Edit, Odds, Pass, Scene, remove};
use crate::spirv::{Id, Instruction, Module, Op, Operand, Patch};

pub const DELETE: Pass = Pass::new(
    "instructions",
    "delete an instruction and give its uses zero",
    Odds::Long,
    |scene| values(scene, |_, _| 1),
    Apply::Each(remove),
)
.retrying_unswept();

pub const ONES: Pass = Pass::new(
    "ones",
    "replace a value with one or true",
    Odds::Long,
    |scene| {
        values(scene, |_, value| {
            usize::from(scene.module().bits_of_one(scene.module().lanes(value.result_type).0).is_some())
        })
    },
    Apply::Each(|patch, edit| {
        patch.one(patch.module[edit.position].result_type).inspect(|&one| patch.substitute(edit.position, one));
    }),
);

pub const OPERANDS: Pass = Pass::new(
    "operands",
    "replace a value with one that it was computed from",
    Odds::Long,
    |scene| values(scene, |position, _| origins(scene.module(), position).len()),
    Apply::Each(|patch, edit| substitute_choice(patch, edit, origins)),
);

pub const DOMINATING: Pass = Pass::new(
    "dominating-values",
    "replace a value with an earlier one, or a parameter, of its type",
    Odds::Long,
    |scene| values(scene, |position, _| earlier_values(scene.module(), position).len()),
    Apply::Each(|patch, edit| substitute_choice(patch, edit, earlier_values)),
);

pub const CHAINS: Pass = Pass::new(
    "chains",
    "collapse a cast of a cast, or an access chain on an access chain",
    Odds::Long,
    |scene| values(scene, |position, _| usize::from(collapsed(scene.module(), position).is_some())),
    Apply::Each(|patch, edit| {
        collapsed(patch.module, edit.position).map(|(op, operands)| patch.rewrite(edit.position, op, operands));
    }),
);

/// How far back a replacement is looked for, in operands and in instructions.
const ORIGIN_DEPTH: usize = 3;
const SEARCH_DISTANCE: usize = 64;
const MAX_CHOICES: usize = 3;

/// As many edits as `count` says for each computed value that is in use.
pub fn values(scene: &Scene, count: impl Fn(usize, &Instruction) -> usize) -> Vec<Edit> {
    let module = scene.module();
    scene.choices(|position, value| {
        let is_computed = module.is_value(value) && value.op != Op::Variable && module.block_at(position).is_some();
        if is_computed && !module.is_unused(value.result) { count(position, value) } else { 0 }
    })
}

fn substitute_choice(patch: &mut Patch, edit: Edit, choices: fn(&Module, usize) -> Vec<Id>) {
    if let Some(&replacement) = choices(patch.module, edit.position).get(edit.choice as usize) {
        patch.substitute(edit.position, replacement);
    }
}

/// In a shader, an image or a logical pointer may only flow where it does now.
fn can_stand_in(module: &Module, position: usize, other: Id) -> bool {
    let ty = module[position].result_type;
    let is_value = module.def(other).is_some_and(|other| module.is_value(other) && other.op != Op::SampledImage);
    is_value && module.type_of(other) == ty && module.has_zero(ty) && module.is_available(other, position)
}

/// The nearest values of the same type among the operands, their operands, and so on.
fn origins(module: &Module, position: usize) -> Vec<Id> {
    let (mut found, mut frontier) = (Vec::new(), vec![&module[position]]);
    for _ in 0..ORIGIN_DEPTH {
        let mut next = Vec::new();
        for id in frontier.iter().filter(|user| user.op != Op::Phi).flat_map(|user| user.ids()).take(SEARCH_DISTANCE) {
            if !can_stand_in(module, position, id) {
                next.extend(module.position(id).filter(|&at| module.block_at(at).is_some()).map(|at| &module[at]));
            } else if !found.contains(&id) {
                found.push(id);
            }
        }
        frontier = next;
    }
    found.truncate(MAX_CHOICES);
    found
}

/// The nearest earlier value and the last parameter that are not among the origins.
fn earlier_values(module: &Module, position: usize) -> Vec<Id> {
    let Some(function) = module.function_at(position) else { return Vec::new() };
    let origins = origins(module, position);
    let fits = |id: &Id| can_stand_in(module, position, *id) && !origins.contains(id);
    let nearest =
        (function.blocks[0].span.start..position).rev().take(SEARCH_DISTANCE).map(|at| module[at].result).find(fits);
    let parameter = function.parameters.iter().rev().map(|&at| module[at].result).find(fits);
    nearest.into_iter().chain(parameter).collect()
}

fn collapsed(module: &Module, position: usize) -> Option<(Op, Vec<Operand>)> {
    let outer = &module[position];
    let inner = module.def(outer.word(0))?;
    let source = module.type_of(inner.word(0));
    let is_chain = |op| matches!(op, Op::AccessChain | Op::InBoundsAccessChain);
    let is_pointer_chain = |op| matches!(op, Op::PtrAccessChain | Op::InBoundsPtrAccessChain);
    let joined = |skipped: usize| inner.operands.iter().chain(outer.operands.iter().skip(skipped)).copied().collect();
    let storage = |ty| module.def(ty).filter(|pointer| pointer.op == Op::TypePointer).map(|pointer| pointer.word(0));
    let width = |ty| module.def(module.lanes(ty).0).map(|scalar| scalar.word(0));
    match (outer.op, inner.op) {
        (Op::CompositeExtract, Op::CompositeExtract) => Some((inner.op, joined(1))),
        (_, op) if is_chain(outer.op) && (is_chain(op) || is_pointer_chain(op)) => Some((op, joined(1))),
        (_, op) if is_pointer_chain(outer.op) && (is_chain(op) || is_pointer_chain(op)) => Some((op, joined(2))),
        (Op::Bitcast, op) if op == Op::Bitcast || is_chain(op) || is_pointer_chain(op) => (source != outer.result_type
            && storage(source) == storage(outer.result_type))
        .then(|| (outer.op, vec![inner.operands[0]])),
        (Op::UConvert | Op::SConvert, Op::UConvert | Op::SConvert) | (Op::FConvert, Op::FConvert) => {
            (width(source) != width(outer.result_type)).then(|| (outer.op, vec![inner.operands[0]]))
        }
        (Op::ConvertSToF | Op::ConvertUToF, Op::UConvert | Op::SConvert)
        | (Op::ConvertFToS | Op::ConvertFToU, Op::FConvert) => Some((outer.op, vec![*inner.operands.first()?])),
        _ => None,
    }
}
