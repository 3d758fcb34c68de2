//! Shrinks structs and arrays.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::indexing::{Step, all_steps, touching};
use super::{Apply, Edit, Odds, Pass, Polish, Scene};
use crate::spirv::{Id, Instruction, Module, Op, Operand, Patch, Type};

pub const MEMBERS: Pass = Pass::new(
    "struct-members",
    "drop the members of a struct that nothing indexes",
    Odds::Likely,
    list_members,
    Apply::Together(drop_members),
)
.polishing(Polish::Safe);

pub const ARRAYS: Pass = Pass::new(
    "arrays",
    "shrink an array to one or two elements",
    Odds::Long,
    |scene| {
        scene.choices(|_, ty| match scene.module().ty(ty.result) {
            Type::Array { length, .. } if ty.op == Op::TypeArray && can_reshape(scene.module(), ty.result) => {
                length.map_or(0, |length| length.saturating_sub(1).min(2) as usize)
            }
            _ => 0,
        })
    },
    Apply::Together(shrink_arrays),
);

pub const UNWRAP: Pass = Pass::new(
    "unwrap",
    "replace an array with its element, or a struct with its only member",
    Odds::Long,
    |scene| {
        let module = scene.module();
        scene.each(|ty| {
            let has_one_part = ty.op == Op::TypeArray || ty.op == Op::TypeStruct && ty.operands.len() == 1;
            let is_laid_out =
                || module.is_structured() && module.users(ty.result).any(|(_, user)| user.op.is_annotation());
            let is_plain_part = || {
                matches!(
                    module.ty(ty.word(0)),
                    Type::Int { .. }
                        | Type::Float { .. }
                        | Type::Vector { .. }
                        | Type::Array { .. }
                        | Type::Struct { .. }
                )
            };
            // Only a pointer to a struct may be declared forward.
            let is_declared_forward = || {
                let mut pointers = module.dependents(ty.result).filter(|(_, user)| user.op == Op::TypePointer);
                pointers
                    .any(|(_, pointer)| module.users(pointer.result).any(|(_, user)| user.op == Op::TypeForwardPointer))
            };
            has_one_part
                && !is_laid_out()
                && !is_declared_forward()
                && is_plain_part()
                && can_reshape(module, ty.result)
        })
    },
    Apply::Together(unwrap),
);

fn builds(instruction: &Instruction) -> bool {
    matches!(instruction.op, Op::ConstantComposite | Op::SpecConstantComposite | Op::CompositeConstruct)
}

/// Whether the type is the module's own, and every instruction that makes a value of it takes any shape.
fn can_reshape(module: &Module, ty: Id) -> bool {
    use Op::*;
    let takes_any_shape = |user: &Instruction| {
        builds(user)
            || matches!(
                user.op,
                Load | Phi | Select | CopyObject | CompositeExtract | CompositeInsert | ConstantNull | Undef
            )
            || matches!(user.op, Function | FunctionParameter | FunctionCall)
    };
    let has_fixed_use = |user: &Instruction| {
        module.dependents(user.result).any(|(_, next)| matches!(next.op, ArrayLength | SpecConstantOp | BuildNDRange))
    };
    !module.is_imported_type(ty)
        && !is_copied_logically(module, ty)
        && module.dependents(ty).all(|(_, user)| match user.op {
            TypePointer => module.dependents(user.result).all(|(_, pointer)| !has_fixed_use(pointer)),
            _ => user.result_type != ty || takes_any_shape(user) && !has_fixed_use(user),
        })
}

/// Whether an `OpCopyLogical` ties this type, or one that holds it, to a twin of the same shape.
pub fn is_copied_logically(module: &Module, ty: Id) -> bool {
    module.version() >= (1, 4)
        && matches!(module.ty(ty), Type::Struct { .. } | Type::Array { .. })
        && touching(module, [ty]).into_iter().any(|at| module[at].op == Op::CopyLogical)
}

/// The instructions that build a value of this type from its parts.
fn builders(module: &Module, ty: Id) -> impl Iterator<Item = usize> {
    module.dependents(ty).filter(move |(_, user)| builds(user) && user.result_type == ty).map(|(at, _)| at)
}

fn indexed_members(module: &Module) -> FxHashSet<(Id, u64)> {
    all_steps(module).filter_map(|(_, step)| Some((step.composite, step.index?))).collect()
}

/// Choice 0 drops all such members, and each other choice one of them.
fn list_members(scene: &Scene) -> Vec<Edit> {
    let module = scene.module();
    let indexed = indexed_members(module);
    let mut edits = scene.choices(|_, ty| {
        let can_shrink = ty.op == Op::TypeStruct && ty.operands.len() > 1 && can_reshape(module, ty.result);
        match spare_members(ty, &indexed).len() {
            spare @ 2.. if can_shrink => 1 + spare,
            spare => usize::from(can_shrink && spare > 0),
        }
    });
    edits.iter_mut().for_each(|edit| *edit = edit.unlikely(edit.choice > 0));
    edits
}

fn spare_members(ty: &Instruction, indexed: &FxHashSet<(Id, u64)>) -> Vec<usize> {
    (0..ty.operands.len()).filter(|&member| !indexed.contains(&(ty.result, member as u64))).collect()
}

fn drop_members(patch: &mut Patch, edits: &[Edit]) {
    let module = patch.module;
    let indexed = indexed_members(module);
    let mut dropped: BTreeMap<Id, Vec<usize>> = BTreeMap::new();
    for edit in edits {
        let ty = &module[edit.position];
        let spare = spare_members(ty, &indexed);
        let members: Vec<usize> = match edit.choice {
            0 => spare.iter().copied().skip(usize::from(spare.len() == ty.operands.len())).collect(),
            choice => spare.get(choice as usize - 1).copied().into_iter().collect(),
        };
        dropped.entry(ty.result).or_insert(members);
    }
    let renumbered =
        |ty: Id, member: u64| member - dropped[&ty].iter().filter(|&&gone| (gone as u64) < member).count() as u64;
    for (&ty, members) in &dropped {
        for position in builders(module, ty).chain(module.position(ty)) {
            members.iter().for_each(|&member| patch.drop_operands(position, member..member + 1));
        }
        let is_about_member =
            |user: &Instruction| matches!(user.op, Op::MemberName | Op::MemberDecorate | Op::MemberDecorateString);
        for (position, user) in module.users(ty).filter(|(_, user)| is_about_member(user) && user.operands.len() > 1) {
            if members.contains(&(user.word(1) as usize)) {
                patch.remove(position);
            } else {
                patch.edit(position).operands[1] = Operand::Literal(renumbered(ty, user.word(1).into()) as u32);
            }
        }
    }
    for (position, step) in all_steps(module).filter(|(_, step)| dropped.contains_key(&step.composite)) {
        if let Some(member) = step.index {
            set_index(patch, position, step, renumbered(step.composite, member));
        }
    }
}

fn set_index(patch: &mut Patch, position: usize, step: Step, index: u64) {
    let operand = match patch.module[position].operands[step.operand] {
        _ if step.index == Some(index) => return,
        Operand::Id(old) => Operand::Id(patch.constant(patch.module.type_of(old), &[index]).unwrap_or(old)),
        _ => Operand::Literal(index as u32),
    };
    patch.edit(position).operands[step.operand] = operand;
}

fn shrink_arrays(patch: &mut Patch, edits: &[Edit]) {
    let module = patch.module;
    let lengths: BTreeMap<Id, u64> =
        edits.iter().map(|edit| (module[edit.position].result, u64::from(edit.choice) + 1)).collect();
    for edit in edits {
        let array = &module[edit.position];
        let length = lengths[&array.result];
        let Some(constant) = patch.constant(module.type_of(array.word(1)), &[length]) else { continue };
        patch.edit(edit.position).operands[1] = Operand::Id(constant);
        builders(module, array.result)
            .for_each(|at| patch.drop_operands(at, length as usize..module[at].operands.len()));
    }
    for (position, step) in all_steps(module) {
        if let (Some(length), Some(index)) = (lengths.get(&step.composite), step.index) {
            set_index(patch, position, step, index.min(length - 1));
        }
    }
}

fn unwrap(patch: &mut Patch, edits: &[Edit]) {
    let module = patch.module;
    let wrappers: FxHashSet<Id> = edits.iter().map(|edit| module[edit.position].result).collect();
    for edit in edits {
        let wrapper = &module[edit.position];
        patch.substitute(edit.position, wrapper.word(0));
        builders(module, wrapper.result).for_each(|at| patch.substitute(at, module[at].word(0)));
        let nulls = module.dependents(wrapper.result).filter(|(_, user)| user.op == Op::ConstantNull);
        patch.remove_all(nulls.map(|(at, _)| at));
    }
    let steps: Vec<(usize, Step)> = all_steps(module).collect();
    for steps in steps.chunk_by(|a, b| a.0 == b.0) {
        let (position, indexer) = (steps[0].0, &module[steps[0].0]);
        let gone: Vec<usize> =
            steps.iter().filter(|(_, step)| wrappers.contains(&step.composite)).map(|(_, step)| step.operand).collect();
        if gone.len() == steps.len() && matches!(indexer.op, Op::CompositeExtract | Op::CompositeInsert) {
            patch.substitute(position, indexer.word(0));
        }
        gone.into_iter().for_each(|operand| patch.drop_operands(position, operand..operand + 1));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::*;

    #[needs::executable("spirv-as")]
    #[test]
    fn indices_follow_the_members_that_stay() {
        let before =
            kernel("%x = OpVariable %at Function; %last = OpAccessChain %private %x %two; OpStore %last %n; OpReturn")
                .declaring("%triple = OpTypeStruct %global %int %int; %at = OpTypePointer Function %triple");
        assert_eq!(
            code(&before.after(&MEMBERS, 0)),
            "f0: L0: v0 = Variable #7; v1 = AccessChain v0 0; Store v1 p1; Return;"
        );
    }

    #[needs::executable("spirv-as")]
    #[test]
    fn an_array_shrinks_or_becomes_its_element() {
        let before = kernel(
            "%v = OpCompositeConstruct %pair %n %one; %e = OpCompositeExtract %int %v 1; OpStore %out %e; OpReturn",
        )
        .declaring("%pair = OpTypeArray %int %two");
        assert_eq!(
            code(&before.after(&ARRAYS, 0)),
            "f0: L0: v0 = CompositeConstruct p1; v1 = CompositeExtract v0 #0; Store p0 v1; Return;"
        );
        assert_eq!(code(&before.after(&UNWRAP, 0)), "f0: L0: Store p0 p1; Return;");
    }
}
