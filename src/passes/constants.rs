//! Constants: fewer of them, and simpler.

use rspirv::spirv::Decoration;
use rustc_hash::FxHashSet;

use super::indexing::is_member_index;
use super::{Apply, Edit, Odds, Pass, Scene};
use crate::spirv::{Id, Instruction, Module, Op, Operand, Patch, Type};

pub const SPEC_CONSTANTS: Pass = Pass::new(
    "spec-constants",
    "freeze a spec constant at its default",
    Odds::Likely,
    |scene| scene.each(|constant| frozen(scene.module(), constant).is_some()),
    Apply::Each(freeze),
);

/// Zeros would let the compiler fold the loads from it.
pub const TABLES: Pass = Pass::new(
    "tables",
    "fill a long constant array with two of its values",
    Odds::Likely,
    |scene| {
        let module = scene.module();
        let tables = scene.each(|table| values_in(module, table).len() >= LEAST_IN_A_TABLE).into_iter();
        tables.map(|edit| edit.weighing(values_in(module, &module[edit.position]).len())).collect()
    },
    Apply::Each(|patch, edit| {
        let values = values_in(patch.module, &patch.module[edit.position]);
        let slots = patch.edit(edit.position).operands.iter_mut();
        slots.zip(values[..2].iter().cycle()).for_each(|(slot, &value)| *slot = Operand::Id(value));
    }),
)
.keeping_the_work();

const LEAST_IN_A_TABLE: usize = 16;

pub const MERGE: Pass = Pass::new(
    "merge-constants",
    "replace a constant with another of its type, or with a parameter",
    Odds::Long,
    list_merges,
    Apply::Substitute(|patch, edit| stand_ins(patch.module, edit.position)[edit.choice as usize]),
)
.only_removing();

pub const SIMPLIFY: Pass = Pass::new(
    "constants",
    "replace a constant or an undefined value with zero or one",
    Odds::Long,
    list_simplifications,
    Apply::Substitute(|patch, edit| {
        let ty = patch.module[edit.position].result_type;
        if edit.choice == 0 { patch.zero(ty) } else { patch.one(ty) }
    }),
);

/// The different values of a constant array.
fn values_in(module: &Module, table: &Instruction) -> Vec<Id> {
    let is_table = table.op == Op::ConstantComposite && matches!(module.ty(table.result_type), Type::Array { .. });
    let mut seen = FxHashSet::default();
    table.ids().take_while(|_| is_table).filter(|&value| seen.insert(value)).collect()
}

fn frozen(module: &Module, constant: &Instruction) -> Option<Op> {
    let is_fixed = |id| module.def(id).is_some_and(|part| !part.is_spec_constant());
    match constant.op {
        Op::SpecConstant => Some(Op::Constant),
        Op::SpecConstantTrue => Some(Op::ConstantTrue),
        Op::SpecConstantFalse => Some(Op::ConstantFalse),
        Op::SpecConstantComposite if constant.ids().all(is_fixed) => Some(Op::ConstantComposite),
        _ => None,
    }
}

fn freeze(patch: &mut Patch, edit: Edit) {
    let module = patch.module;
    let constant = &module[edit.position];
    let Some(op) = frozen(module, constant) else { return };
    patch.edit(edit.position).op = op;
    let is_spec_id = |user: &Instruction| user.op == Op::Decorate && user.word(1) == Decoration::SpecId as u32;
    patch.remove_all(module.users(constant.result).filter(|(_, user)| is_spec_id(user)).map(|(at, _)| at));
}

/// Whether any other value of the constant's type would be as valid wherever it is used.
pub fn is_free(module: &Module, constant: &Instruction) -> bool {
    let takes_any = |(position, user): (usize, &Instruction)| match user.op {
        Op::Name | Op::Variable => true,
        Op::ConstantComposite => module.decoration(user.result, Decoration::BuiltIn).is_none(),
        Op::CopyMemorySized => user.word(2) != constant.result,
        Op::ExtInst if module.is_debug_info(user) => false,
        _ => {
            module.block_at(position).is_some()
                && !user.needs_constant(constant.result)
                && !is_member_index(module, user, constant.result)
        }
    };
    (constant.op.is_constant() || constant.op == Op::Undef)
        && module.is_interchangeable(constant.result_type)
        && !module.is_unused(constant.result)
        && module.users(constant.result).all(takes_any)
}

fn list_merges(scene: &Scene) -> Vec<Edit> {
    let mut edits = Vec::new();
    for Edit { position, .. } in scene.each(|constant| is_free(scene.module(), constant)) {
        let choices = stand_ins(scene.module(), position).into_iter().enumerate();
        edits.extend(choices.filter_map(|(choice, other)| other.map(|_| scene.edit(position, choice))));
    }
    edits
}

/// The constants of the same type on either side of this one, and last a parameter that reaches all its uses. That
/// has a choice of its own, since it need not reach the uses of a constant that is merged into this one.
fn stand_ins(module: &Module, position: usize) -> [Option<Id>; 3] {
    let constant = &module[position];
    let fits = |other: &&Instruction| {
        other.result_type == constant.result_type && other.op.is_constant() && !matches!(other.op, Op::SpecConstantOp)
    };
    let is_plain = |other: &&Instruction| !other.is_spec_constant();
    let (before, after) = module.globals().split_at(position.min(module.globals().len()));
    let neighbours =
        [before.iter().rev().filter(fits).find(is_plain), after.iter().skip(1).filter(fits).find(is_plain)];
    let function = module.dependents(constant.result).next().and_then(|(at, _)| module.function_at(at));
    let is_everywhere = |parameter: &&Instruction| {
        parameter.result_type == constant.result_type
            && module
                .dependents(constant.result)
                .all(|(at, user)| user.op != Op::Variable && module.is_available(parameter.result, at))
    };
    let parameter = function.and_then(|function| function.parameters.iter().map(|&at| &module[at]).find(is_everywhere));
    let mut neighbours = neighbours.into_iter().flatten();
    [neighbours.next(), neighbours.next(), parameter].map(|other| Some(other?.result))
}

fn list_simplifications(scene: &Scene) -> Vec<Edit> {
    let module = scene.module();
    scene.choices(|_, constant| match module.constant_bits(constant.result) {
        _ if !is_free(module, constant) || !module.has_zero(constant.result_type) => 0,
        Some(0) if constant.op != Op::SpecConstant => 0,
        _ => 1 + usize::from(module.bits_of_one(module.lanes(constant.result_type).0).is_some()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::*;

    #[needs::executable("spirv-as")]
    #[test]
    fn a_spec_constant_loses_its_id() {
        let before = kernel("OpStore %out %s; OpReturn")
            .declaring("%s = OpSpecConstant %int 9")
            .annotated("OpDecorate %s SpecId 1");
        let after = before.after(&SPEC_CONSTANTS, 0);
        assert_eq!((count(&after, Op::SpecConstant), count(&after, Op::Decorate)), (0, 0));
        assert_eq!(code(&after), "f0: L0: Store p0 9; Return;");
    }

    #[needs::executable("spirv-as")]
    #[test]
    fn an_undefined_value_becomes_zero() {
        assert_eq!(
            code(&kernel("OpStore %out %u; OpReturn").declaring("%u = OpUndef %int").after(&SIMPLIFY, 0)),
            "f0: L0: Store p0 0; Return;"
        );
    }
}
