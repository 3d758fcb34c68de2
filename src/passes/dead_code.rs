//! What nothing uses. The sweep leaves these alone, since a bug can hide in them.

use rustc_hash::FxHashSet;

use super::{Apply, Edit, Odds, Pass, Scene};
use crate::spirv::{Id, Module, NO_ID, Op, Patch};

pub const FUNCTIONS: Pass = Pass::new(
    "functions",
    "remove functions and imports that nothing calls",
    Odds::Bold,
    |scene| scene.each_function(|function| scene.module().is_unused(function.id)),
    Apply::Each(remove_whole),
)
.retrying_unswept()
.only_removing()
.keeping_the_work();

pub const DEAD_CODE: Pass = Pass::new(
    "dead-code",
    "remove unused values, types, constants, globals and instruction sets, and blocks that nothing leads to",
    Odds::Bold,
    list,
    Apply::Each(remove_whole),
)
.retrying_unswept()
.only_removing()
.keeping_the_work();

fn list(scene: &Scene) -> Vec<Edit> {
    let module = scene.module();
    scene.choices(|position, instruction| {
        let can_go = match instruction.op {
            Op::TypeForwardPointer => return usize::from(!is_recursive(module, instruction.word(0))),
            Op::Function | Op::FunctionParameter | Op::FunctionCall => false,
            Op::Label => module.block_at(position).is_some_and(|(_, block)| block > 0),
            _ => module.is_value(instruction) || instruction.result_type == NO_ID,
        };
        usize::from(
            can_go && module.is_unused(instruction.result) || instruction.op == Op::Nop && instruction.result == NO_ID,
        )
    })
}

/// After `slices`, that shows that the failure comes before the compiler has dropped dead code.
pub fn has_unused_value(module: &Module) -> bool {
    module.code().any(|it| module.is_value(it) && it.op != Op::FunctionCall && module.is_unused(it.result))
}

fn is_recursive(module: &Module, pointer: Id) -> bool {
    let (mut seen, mut pending) = (FxHashSet::default(), vec![pointer]);
    while let Some(ty) = pending.pop() {
        pending.extend(module.def(ty).into_iter().flat_map(|ty| ty.ids()).filter(|&part| seen.insert(part)));
    }
    seen.contains(&pointer)
}

fn remove_whole(patch: &mut Patch, Edit { position, .. }: Edit) {
    let module = patch.module;
    let span = match module[position].op {
        Op::Function => module.function_at(position).map(|function| function.span.clone()),
        Op::Label => module.block_at(position).map(|(function, block)| function.blocks[block].span.clone()),
        _ => None,
    };
    patch.remove_all(span.unwrap_or(position..position + 1));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::*;

    #[needs::executable("spirv-as")]
    #[test]
    fn dead_code_outlives_other_edits_until_its_own() {
        let before = kernel("%dead = OpNot %int %n; OpStore %out %one; OpReturn");
        assert_eq!(code(&before.after(&crate::passes::memory::SLICES, 0)), "f0: L0: v0 = Not p0; Return;");
        assert_eq!(code(&before.after(&DEAD_CODE, 0)), "f0: L0: Store p0 1; Return;");
    }
}
