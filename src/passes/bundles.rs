//! Passes many values in and out as one vector.
//!
//! A failure that needs full registers ends as dozens of loads and stores that only keep values alive. A vector fills
//! as many registers with two instructions.

use std::collections::BTreeMap;

use rspirv::spirv::Capability;

use super::opaque::VOLATILE;
use super::{Apply, Edit, Odds, Pass, Scene};
use crate::spirv::{Id, Instruction, Module, NO_ID, Op, Operand, Patch, Type};

pub const BUNDLES: Pass = Pass::new(
    "bundles",
    "store many values to one address as a vector, and load them as one too if they come from one address",
    Odds::Long,
    list,
    Apply::Together(apply),
);

/// By choice: the lanes that a vector may have.
const WIDTHS: [&[usize]; 2] = [&[16, 8, 4], &[4]];

struct Bundle {
    stores: Vec<usize>,
    /// Those of the stored values, if they all have one pointer and no other use. Otherwise none.
    loads: Vec<usize>,
    scalar: Id,
    lanes: usize,
}

fn list(scene: &Scene) -> Vec<Edit> {
    // A wider access would leave a launch's buffer.
    if scene.candidate.launch.is_some() || scene.module().is_structured() || scene.module().has_logical_pointers() {
        return Vec::new();
    }
    let edit = |choice, bundle: Bundle| {
        scene.edit(bundle.stores[0], choice).weighing(bundle.stores.len() + bundle.loads.len())
    };
    let each = |choice| bundles(scene.module(), choice).into_iter().map(move |bundle| edit(choice, bundle));
    (0..WIDTHS.len()).flat_map(each).collect()
}

fn bundles(module: &Module, choice: usize) -> Vec<Bundle> {
    let mut alike: BTreeMap<_, Vec<(usize, Option<usize>)>> = BTreeMap::new();
    for block in module.functions().iter().flat_map(|function| &function.blocks) {
        for store in block.body().filter(|&at| module[at].op == Op::Store) {
            let (pointer, value) = (module[store].word(0), module[store].word(1));
            let is_only_for_it = |&at: &usize| {
                block.span.contains(&at) && module[at].op == Op::Load && module.dependents(value).nth(1).is_none()
            };
            let load = module.position(value).filter(is_only_for_it);
            let source = load.map(|load| module[load].word(0));
            alike.entry((block.label, pointer, module.type_of(value), source)).or_default().push((store, load));
        }
    }
    let mut bundles = Vec::new();
    for ((_, pointer, ty, source), accesses) in alike {
        let (scalar, each) = module.lanes(ty);
        let is_number = matches!(module.ty(scalar), Type::Int { bits: 8 | 16 | 32 | 64 } | Type::Float { .. });
        let is_typed = |pointer| module.pointee(module.type_of(pointer)) == Some(ty);
        // Translators do not build a vector from vectors.
        let can_join = each == 1 || source.is_some() && each.is_power_of_two();
        if !(is_number && can_join && is_typed(pointer) && source.is_none_or(is_typed)) {
            continue;
        }
        let mut rest = &accesses[..];
        for &lanes in WIDTHS[choice] {
            while let count @ 2.. = lanes / each as usize
                && let Some(taken) = rest.split_off(..count)
            {
                let (stores, loads): (Vec<_>, Vec<_>) = taken.iter().copied().unzip();
                bundles.push(Bundle { stores, loads: loads.into_iter().flatten().collect(), scalar, lanes });
            }
        }
    }
    bundles
}

/// The vector lives from the first load to the last store, so no value's life gets shorter.
fn apply(patch: &mut Patch, edits: &[Edit]) {
    let module = patch.module;
    let mut chosen = bundles(module, edits[0].choice as usize);
    chosen.retain(|bundle| edits.binary_search_by_key(&module[bundle.stores[0]].key, |edit| edit.key).is_ok());
    if chosen.iter().any(|bundle| bundle.lanes > 4) && module.capabilities().all(|(_, it)| it != Capability::Vector16) {
        patch
            .insert(0, Instruction::new(Op::Capability, NO_ID, NO_ID, [Operand::Literal(Capability::Vector16 as u32)]));
    }
    for Bundle { stores, loads, scalar, lanes } in chosen {
        let vector = patch.declare(Op::TypeVector, NO_ID, [Operand::Id(scalar), Operand::Literal(lanes as u32)]);
        let last = stores[stores.len() - 1];
        let value = match loads.iter().min() {
            Some(&first) => {
                let pointer = patch.cast_pointer(first, module[first].word(0), vector);
                patch.compute(first, Op::Load, vector, [Operand::Id(pointer), VOLATILE])
            }
            None => {
                patch.compute(last, Op::CompositeConstruct, vector, stores.iter().map(|&at| module[at].operands[1]))
            }
        };
        let pointer = patch.cast_pointer(last, module[last].word(0), vector);
        patch.insert(
            last,
            Instruction::new(Op::Store, NO_ID, NO_ID, [Operand::Id(pointer), Operand::Id(value), VOLATILE]),
        );
        patch.remove_all(stores.into_iter().chain(loads));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::*;

    #[needs::executable("spirv-as")]
    #[test]
    fn values_that_only_pass_through_do_so_as_one() {
        let before = kernel(
            "%a = OpLoad %int %out; %b = OpLoad %int %out; %c = OpLoad %int %out; %d = OpLoad %int %out; OpStore %out %n
            OpStore %out %d; OpStore %out %a; OpStore %out %b; OpStore %out %c; OpReturn",
        );
        assert_eq!(
            code(&before.after(&BUNDLES, 0)),
            "f0: L0: v0 = Bitcast p0; v1 = Load v0 #1; Store p0 p1; v2 = Bitcast p0; Store v2 v1 #1; Return;"
        );
    }

    #[needs::executable("spirv-as")]
    #[test]
    fn computed_values_leave_as_one() {
        let before = kernel(
            "%a = OpNot %int %n; OpStore %out %a; OpStore %out %n; OpStore %out %one; OpStore %out %two; OpReturn",
        );
        assert_eq!(
            code(&before.after(&BUNDLES, 1)),
            "f0: L0: v0 = Not p1; v1 = CompositeConstruct v0 p1 1 2; v2 = Bitcast p0; Store v2 v1 #1; Return;"
        );
    }
}
