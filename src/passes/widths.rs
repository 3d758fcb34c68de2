//! Changes the width of a scalar type everywhere.

use super::indexing::{Step, steps, touching};
use super::retype::{is_collective, is_generic};
use super::{Apply, Edit, Odds, Pass, Scene};
use crate::launch::Scalar;
use crate::spirv::{Id, Instruction, NO_ID, Op, Operand, Patch, Type};

pub const WIDTHS: Pass = Pass::new(
    "widths",
    "replace an integer or float type with the 32-bit one, or with another that the module has",
    Odds::Long,
    list_widths,
    Apply::Together(|patch, edits| {
        change_width(patch, edits[0]);
    }),
);

fn is_same_kind(a: &Instruction, b: &Instruction) -> bool {
    a.op == b.op && a.result != b.result && a.operands.get(1) == b.operands.get(1)
}

/// These edits do not compose, so each has a choice of its own: the bits of its type, and 1 for another type.
fn list_widths(scene: &Scene) -> Vec<Edit> {
    let module = scene.module();
    let is_plain = |ty: &Instruction| ty.op == Op::TypeInt || ty.op == Op::TypeFloat && ty.operands.len() == 1;
    let scalars = || module.globals().iter().enumerate().filter(|(_, ty)| is_plain(ty));
    let takes_any_width = |ty: &Instruction| {
        let is_member_index = |user: &Instruction| {
            let indexes_struct = |step: &Step| matches!(module.ty(step.composite), Type::Struct { .. });
            steps(module, user)
                .iter()
                .filter(|step| indexes_struct(step))
                .any(|step| module.type_of(user.word(step.operand)) == ty.result)
        };
        let takes = |user: &Instruction| {
            matches!(user.op, Op::VectorShuffle | Op::VectorExtractDynamic | Op::VectorInsertDynamic)
                || is_generic(module, user) && !(is_collective(user) && ty.word(0) == 32)
        };
        !module.is_structured()
            && !module.is_imported_type(ty.result)
            && touching(module, [ty.result]).into_iter().all(|at| takes(&module[at]) && !is_member_index(&module[at]))
    };
    let edit = |(position, ty): (usize, &Instruction)| {
        let has_other = scalars().any(|(_, other)| is_same_kind(ty, other));
        let choice = 2 * ty.word(0) as usize + usize::from(ty.op == Op::TypeFloat);
        ((ty.word(0) != 32 || has_other) && takes_any_width(ty)).then(|| scene.edit(position, choice))
    };
    scalars().filter_map(edit).collect()
}

fn change_width(patch: &mut Patch, edit: Edit) -> Option<()> {
    let module = patch.module;
    let old = &module[edit.position];
    let others = module.globals().iter().filter(|other| is_same_kind(old, other));
    let other = others.min_by_key(|other| other.word(0).abs_diff(32));
    let bits = other.map_or(32, |other| other.word(0));
    let operands = [Operand::Literal(bits)].into_iter().chain(old.operands.iter().skip(1).copied());
    let new = patch.declare(old.op, NO_ID, operands);
    let bits_of = |ty: Id| {
        Some(module.lanes(ty).0)
            .filter(|&scalar| scalar != old.result)
            .map_or(Some(bits), |scalar| Some(module.def(scalar)?.word(0)))
    };
    for position in touching(module, [old.result]) {
        let user = &module[position];
        match user.op {
            Op::Constant => {
                let value = module.constant_bits(user.result)?;
                let value = if old.op == Op::TypeFloat { convert_float(value, old.word(0), bits) } else { value };
                let words = [value as u32, (value >> 32) as u32]
                    .map(|word| if bits < 32 { word & ((1 << bits) - 1) } else { word });
                patch.edit(position).operands =
                    words.into_iter().take(bits.div_ceil(32) as usize).map(Operand::Literal).collect();
            }
            Op::UConvert | Op::SConvert | Op::FConvert
                if bits_of(user.result_type) == bits_of(module.type_of(user.word(0))) =>
            {
                patch.substitute(position, user.word(0));
            }
            _ => {}
        }
    }
    patch.substitute(edit.position, new);
    Some(())
}

fn convert_float(bits: u64, from: u32, to: u32) -> u64 {
    let [from, to] = [from, to].map(|width| Scalar::float_of(width as usize / 8));
    to.float_bits(from.float(bits))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::*;

    #[needs::executable("spirv-as")]
    #[test]
    fn a_conversion_between_merged_types_goes() {
        let before =
            kernel("%w = OpUConvert %long %n; %x = OpNot %long %w; %y = OpUConvert %int %x; OpStore %out %y; OpReturn")
                .declaring("%long = OpTypeInt 64 0");
        assert_eq!(code(&before.after(&WIDTHS, 2 * 64)), "f0: L0: v0 = Not p1; Store p0 v0; Return;");
    }
}
