//! Deletes an instruction and gives its uses something simpler.

use super::{Apply, Edit, Odds, Pass, Scene, remove};
use crate::spirv::{Id, Instruction, Module, Op};

pub const DELETE: Pass = Pass::new(
    "instructions",
    "delete an instruction and give its uses zero",
    Odds::Long,
    |scene| values(scene, |_, _| 1),
    Apply::Each(remove),
)
.retrying_among_dead_code()
.only_removing();

pub const ONES: Pass = Pass::new(
    "ones",
    "replace a value with one or true",
    Odds::Long,
    |scene| {
        values(scene, |_, value| {
            usize::from(scene.module().bits_of_one(scene.module().lanes(value.result_type).0).is_some())
        })
    },
    Apply::Substitute(|patch, edit| patch.one(patch.module[edit.position].result_type)),
)
.only_removing();

pub const OPERANDS: Pass = Pass::new(
    "operands",
    "replace a value with one that it was computed from",
    Odds::Long,
    |scene| values(scene, |position, _| origins(scene.module(), position).len()),
    Apply::Substitute(|patch, edit| origins(patch.module, edit.position).get(edit.choice as usize).copied()),
)
.only_removing();

pub const DOMINATING: Pass = Pass::new(
    "dominating-values",
    "replace a value with an earlier one, or a parameter, of its type",
    Odds::Long,
    |scene| values(scene, |position, _| earlier_values(scene.module(), position).len()),
    Apply::Substitute(|patch, edit| earlier_values(patch.module, edit.position).get(edit.choice as usize).copied()),
)
.only_removing();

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

fn can_stand_in(module: &Module, position: usize, other: Id) -> bool {
    let ty = module[position].result_type;
    let is_value = module.def(other).is_some_and(|other| module.is_value(other) && other.op != Op::SampledImage);
    is_value && module.type_of(other) == ty && module.is_interchangeable(ty) && module.is_available(other, position)
}

/// The nearest values of the same type among the operands, their operands, and so on.
pub fn origins(module: &Module, position: usize) -> Vec<Id> {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::*;

    #[needs::executable("spirv-as")]
    #[test]
    fn uses_get_zero_one_or_an_operand() {
        assert_eq!(code(&kernel(CHAIN).after_on(&DELETE, Op::IMul)), "f0: L0: v0 = Not 0; Store p0 v0; Return;");
        assert_eq!(code(&kernel(CHAIN).after_on(&ONES, Op::IMul)), "f0: L0: v0 = Not 1; Store p0 v0; Return;");
        assert_eq!(
            code(&kernel(CHAIN).after_on(&OPERANDS, Op::IMul)),
            "f0: L0: v0 = IAdd p1 1; v1 = Not v0; Store p0 v1; Return;"
        );
        assert_eq!(code(&kernel(CHAIN).after_on(&DOMINATING, Op::Not)), "f0: L0: v0 = IAdd p1 1; Store p0 v0; Return;");
    }
}
