//! Loads, stores and other effects.

use rspirv::spirv::StorageClass;
use rustc_hash::FxHashSet;

use super::opaque::is_source;
use super::{Apply, Edit, Odds, Pass, Polish, Scene, remove};
use crate::spirv::{Id, Instruction, Module, NO_ID, Op, Operand, Type};

pub const SLICES: Pass = Pass::new(
    "slices",
    "remove stores, calls and other effects with all that only they need, down to the one that matters",
    Odds::Bold,
    list_effects,
    Apply::Each(remove),
)
.retrying_unswept()
.only_removing();

pub const LIFETIMES: Pass = Pass::new(
    "lifetimes",
    "drop the marks of where a variable's life starts and stops",
    Odds::Likely,
    |scene| scene.each(|mark| matches!(mark.op, Op::LifetimeStart | Op::LifetimeStop)),
    Apply::Each(remove),
)
.only_removing()
.keeping_the_work();

pub const FORWARD: Pass = Pass::new(
    "forward-stores",
    "replace a load with the value last stored to its pointer",
    Odds::Long,
    |scene| scene.choices(|position, _| usize::from(stored_value(scene.module(), position).is_some())),
    Apply::Substitute(|patch, edit| stored_value(patch.module, edit.position)),
);

pub const REDIRECT: Pass = Pass::new(
    "redirect-stores",
    "store what a value was computed from, through an earlier pointer to its type",
    Odds::Long,
    |scene| scene.choices(|position, _| usize::from(redirected(scene.module(), position).is_some())),
    Apply::Each(|patch, edit| {
        if let Some(operands) = redirected(patch.module, edit.position) {
            patch.rewrite(edit.position, Op::Store, operands.map(Operand::Id));
        }
    }),
);

pub const OPERANDS: Pass = Pass::new(
    "memory-operands",
    "drop the alignment and volatility of a load, a store or a copy",
    Odds::Likely,
    |scene| {
        let module = scene.module();
        let sources: FxHashSet<Id> = module.code().map(|it| it.result).filter(|&id| is_source(module, id)).collect();
        scene.each(|access| droppable_operands(module, access).is_some() && !sources.contains(&access.word(0)))
    },
    Apply::Each(|patch, edit| {
        let access = &patch.module[edit.position];
        if let Some(first) = droppable_operands(patch.module, access) {
            patch.drop_operands(edit.position, first..access.operands.len());
        }
    }),
)
.polishing(Polish::Safe);

fn list_effects(scene: &Scene) -> Vec<Edit> {
    let module = scene.module();
    let edits = scene.choices(|position, instruction| {
        let is_effect = match instruction.op {
            Op::LifetimeStart | Op::LifetimeStop => true,
            Op::FunctionCall => module.is_unused(instruction.result),
            op if op.is_control_flow() || instruction.is_terminator() || module.is_debug_info(instruction) => false,
            _ => instruction.result == NO_ID || !module.is_value(instruction) && module.is_unused(instruction.result),
        };
        usize::from(is_effect && module.block_at(position).is_some())
    });
    edits.into_iter().map(|edit| edit.unlikely(module.stores_image(&module[edit.position]))).collect()
}

/// The value of the last store to the same pointer above this load, of those whose value is available here.
fn stored_value(module: &Module, position: usize) -> Option<Id> {
    let load = Some(&module[position]).filter(|load| load.op == Op::Load)?;
    let stores =
        module.dependents(load.word(0)).filter(|(_, store)| store.op == Op::Store && store.word(0) == load.word(0));
    let values = stores.take_while(|&(at, _)| at < position).map(|(_, store)| store.word(1));
    values.filter(|&value| module.type_of(value) == load.result_type && module.is_available(value, position)).last()
}

/// For a store to global memory of a value made from one of another type: a pointer that can take that one, and it.
fn redirected(module: &Module, position: usize) -> Option<[Id; 2]> {
    const SEARCH_DISTANCE: usize = 64;
    let global_pointee = |id| match module.ty(module.type_of(id)) {
        Type::Pointer { storage: StorageClass::CrossWorkgroup, .. } => module.pointee(module.type_of(id)),
        _ => None,
    };
    let store = Some(&module[position]).filter(|store| store.op == Op::Store)?;
    let stored = global_pointee(store.word(0))?;
    let value = module.def(store.word(1)).filter(|value| module.is_value(value) && value.op != Op::Phi)?;
    let function = module.function_at(position)?;
    let earlier = (function.span.start..position).rev().take(SEARCH_DISTANCE).map(|at| module[at].result);
    value.ids().filter(|&source| module.type_of(source) != stored).find_map(|source| {
        let fits = |&id: &Id| global_pointee(id) == Some(module.type_of(source)) && module.is_available(id, position);
        Some([earlier.clone().find(fits)?, source])
    })
}

/// Where the memory operands start. Access to a physical storage buffer must state its alignment.
fn droppable_operands(module: &Module, access: &Instruction) -> Option<usize> {
    let first = match access.op {
        Op::Load => 1,
        Op::Store | Op::CopyMemory => 2,
        Op::CopyMemorySized => 3,
        _ => return None,
    };
    let is_physical = |id| {
        matches!(module.ty(module.type_of(id)), Type::Pointer { storage: StorageClass::PhysicalStorageBuffer, .. })
    };
    (access.operands.len() > first && !access.ids().any(is_physical)).then_some(first)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::*;

    #[needs::executable("spirv-as")]
    #[test]
    fn a_load_gets_the_stored_value() {
        assert_eq!(
            code(
                &kernel("OpStore %out %n; %v = OpLoad %int %out; %w = OpNot %int %v; OpStore %out %w; OpReturn")
                    .after(&FORWARD, 0)
            ),
            "f0: L0: Store p0 p1; v0 = Not p1; Store p0 v0; Return;"
        );
    }

    #[needs::executable("spirv-as")]
    #[test]
    fn a_value_is_stored_before_its_conversion() {
        let before = kernel(
            "%floats = OpBitcast %to_float %out; %f = OpConvertUToF %single %n; OpStore %floats %f Aligned 4; OpReturn",
        )
        .declaring("%single = OpTypeFloat 32; %to_float = OpTypePointer CrossWorkgroup %single");
        assert_eq!(code(&before.after(&REDIRECT, 0)), "f0: L0: Store p0 p1; Return;");
    }

    #[needs::executable("spirv-as")]
    #[test]
    fn a_variable_outlives_its_marks() {
        let before = kernel(
            "%x = OpVariable %private Function; OpLifetimeStart %x 0; OpStore %x %n; OpLifetimeStop %x 0; OpReturn",
        );
        assert_eq!(code(&before.after(&LIFETIMES, 0)), "f0: L0: v0 = Variable #7; Store v0 p1; Return;");
    }

    #[needs::executable("spirv-as")]
    #[test]
    fn alignment_goes_with_its_mask() {
        assert_eq!(
            code(&kernel("OpStore %out %n Volatile|Aligned 4; OpReturn").after(&OPERANDS, 0)),
            "f0: L0: Store p0 p1; Return;"
        );
    }
}
