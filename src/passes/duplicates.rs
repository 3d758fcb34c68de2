//! Merges what is declared or computed twice.

use rustc_hash::FxHashMap;

use super::aggregates::is_copied_logically;
use super::{Apply, Odds, Pass, Polish};
use crate::spirv::{Id, Instruction, Module, NO_ID, Op, Operand};

pub const DUPLICATES: Pass = Pass::new(
    "duplicates",
    "merge types and constants that are declared twice, and values that are computed twice",
    Odds::Likely,
    |scene| originals(scene.module()).into_keys().map(|position| scene.edit(position, 0)).collect(),
    Apply::Together(|patch, edits| {
        let originals = originals(patch.module);
        edits.iter().for_each(|edit| patch.substitute(edit.position, originals[&edit.position]));
    }),
)
.polishing(Polish::Safe);

/// For the position of each repeat, the id that it repeats.
fn originals(module: &Module) -> FxHashMap<usize, Id> {
    let mut latest: FxHashMap<(Op, Id, &[Operand]), Id> = FxHashMap::default();
    let mut originals = FxHashMap::default();
    for (position, instruction) in
        module.instructions().iter().enumerate().filter(|(_, instruction)| is_repeatable(module, instruction))
    {
        let earlier = latest
            .entry((instruction.op, instruction.result_type, &instruction.operands))
            .or_insert(instruction.result);
        if *earlier != instruction.result
            && module.is_available(*earlier, position)
            && !is_copied_logically(module, *earlier)
        {
            originals.insert(position, *earlier);
        } else {
            *earlier = instruction.result;
        }
    }
    originals
}

/// Whether equal operands always give an equal result.
fn is_repeatable(module: &Module, instruction: &Instruction) -> bool {
    let within = |first, last| instruction.is_within(first, last);
    let is_pure = instruction.op.is_type()
        || instruction.op.is_constant()
        || instruction.op == Op::Undef
        || within(Op::AccessChain, Op::PtrAccessChain)
        || instruction.op == Op::InBoundsPtrAccessChain
        || within(Op::VectorExtractDynamic, Op::Transpose)
        || within(Op::ConvertFToU, Op::BitCount);

    is_pure && instruction.result != NO_ID && !module.is_decorated(instruction.result)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::*;

    #[needs::executable("spirv-as")]
    #[test]
    fn a_repeat_gives_way_to_the_first() {
        assert_eq!(
            code(
                &kernel("%a = OpNot %int %n; %b = OpNot %int %n; %c = OpIAdd %int %a %b; OpStore %out %c; OpReturn")
                    .after(&DUPLICATES, 0)
            ),
            "f0: L0: v0 = Not p1; v1 = IAdd v0 v0; Store p0 v1; Return;"
        );
    }
}
