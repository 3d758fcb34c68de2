//! Turns a copy of bytes into a load and a store. A copy has a fixed size, which keeps its types from shrinking.

use super::{Apply, Edit, Odds, Pass};
use crate::launch::root;
use crate::spirv::{Id, Instruction, Module, NO_ID, Op, Operand, Patch, Type};

pub const COPIES: Pass = Pass::new(
    "copies",
    "replace a copy of memory with a load and a store, of one element or of the whole object",
    Odds::Long,
    |scene| {
        let mut edits = scene.choices(|_, copy| if copy.op == Op::CopyMemorySized { CHOICES } else { 0 });
        edits.retain(|&edit| moved_type(scene.module(), edit).is_some());
        edits
    },
    Apply::Each(apply),
);

pub const CHOICES: usize = 2;

/// What the target points to: as the copy has it for choice 0, and before any casts for choice 1.
fn moved_type(module: &Module, edit: Edit) -> Option<Id> {
    let copy = &module[edit.position];
    let pointee = |pointer| module.pointee(module.type_of(pointer));
    let given = pointee(copy.word(1)).and(pointee(copy.word(0))).filter(|_| !module.has_logical_pointers())?;
    let ty = match root(module, copy.word(0)) {
        _ if edit.choice == 0 => Some(given).filter(|&ty| module.ty(ty) != Type::Int { bits: 8 }),
        (object, 0) => pointee(object).filter(|&ty| ty != given),
        _ => None,
    }?;
    (module.layout(ty)?.size <= module.constant_bits(copy.word(2))? && !module.holds_image(ty)).then_some(ty)
}

fn apply(patch: &mut Patch, edit: Edit) {
    let (module, at) = (patch.module, edit.position);
    let Some(ty) = moved_type(module, edit) else { return };
    let [target, source] = [0, 1].map(|index| {
        let pointer = module[at].word(index);
        let (object, offset) = root(module, pointer);
        let fits = offset == 0 && module.pointee(module.type_of(object)) == Some(ty);
        if fits { object } else { patch.cast_pointer(at, pointer, ty) }
    });
    let value = patch.compute(at, Op::Load, ty, [Operand::Id(source)]);
    patch.insert(at, Instruction::new(Op::Store, NO_ID, NO_ID, [target, value].map(Operand::Id)));
    patch.remove(at);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::*;

    #[needs::executable("spirv-as")]
    #[test]
    fn a_copy_of_bytes_moves_the_object_that_they_are_part_of() {
        let before = kernel(
            "%own = OpVariable %private Function; %to = OpBitcast %own_bytes %own; %from = OpBitcast %bytes %out
            OpCopyMemorySized %to %from %four; OpReturn",
        )
        .declaring(
            "%char = OpTypeInt 8 0; %bytes = OpTypePointer CrossWorkgroup %char; %four = OpConstant %int 4
            %own_bytes = OpTypePointer Function %char",
        );
        assert_eq!(code(&before.after(&COPIES, 1)), "f0: L0: v0 = Variable #7; v1 = Load p0; Store v0 v1; Return;");
    }
}
