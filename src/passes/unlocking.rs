//! Rewrites that make a candidate larger, so that other passes can make it smaller than it was.

use rustc_hash::FxHashMap;

use super::Scene;
use super::copies::{self, COPIES};
use super::inline::{INLINE, can_inline};
use super::values::ONES;
use crate::launch::Candidate;
use crate::spirv::{Id, NO_ID, Op, Operand, Patch, Sweep};

/// A rewrite pays only if a search can then take the code apart, which is not worth trying on more instructions than this.
const MAX_REWORKED: usize = 100;

/// Each with the name of the pass that it belongs to.
pub fn unlocking_rewrites<'a>(scene: Scene<'a>) -> impl Iterator<Item = (&'static str, Candidate)> + 'a {
    let moves = loads_and_stores(scene).map(|candidate| (COPIES.name, candidate));
    let copies = own_copies(scene).map(|candidate| (INLINE.name, candidate));
    moves.chain(copies).chain(stores_of_one(scene).map(|candidate| (ONES.name, candidate)))
}

/// Each makes one store write a one in place of a value that differs between work-items and has other uses. While two
/// places get that same value, it takes a second work-item to show that they are mixed up.
fn stores_of_one<'a>(scene: Scene<'a>) -> impl Iterator<Item = Candidate> + 'a {
    let (module, launch) = (scene.module(), scene.candidate.launch.as_ref());
    let can_pay = scene.selection.runs(&ONES)
        && launch.is_some_and(|launch| launch.work_items() > 1)
        && module.instructions().len() <= MAX_REWORKED;
    let stores = module.instructions().iter().enumerate().filter(move |(_, store)| can_pay && store.op == Op::Store);
    stores.filter_map(move |(position, store)| {
        let value = store.word(1);
        (scene.trace)()?.values.get(&value).filter(|seen| seen.varied).and(module.dependents(value).nth(1))?;
        let mut patch = Patch::new(module);
        patch.edit(position).operands[1] = Operand::Id(patch.one(module.type_of(value))?);
        scene.with_module(patch.finish(Sweep::Dead), &[])
    })
}

/// Each replaces all copies of memory in one way.
fn loads_and_stores<'a>(scene: Scene<'a>) -> impl Iterator<Item = Candidate> + 'a {
    (0..copies::CHOICES).filter(move |_| scene.selection.runs(&COPIES)).filter_map(move |choice| {
        let edits: Vec<_> = COPIES.edits(&scene).into_iter().filter(|edit| edit.choice as usize == choice).collect();
        (!edits.is_empty()).then(|| COPIES.apply(&scene, &edits, Sweep::Dead))?
    })
}

/// Each gives one call its own copy of a shared function.
fn own_copies<'a>(scene: Scene<'a>) -> impl Iterator<Item = Candidate> + 'a {
    let module = scene.module();
    let shared =
        module.functions().iter().filter(move |f| scene.selection.runs(&INLINE) && f.span.len() <= MAX_REWORKED);
    shared.filter_map(move |function| {
        let call = module.calls_of(function.id).nth(1).filter(|&call| can_inline(module, function, call))?;
        let mut patch = Patch::new(module);
        let originals = module.instructions()[function.span.clone()].iter().filter(|i| !module.is_debug_info(i));
        let results = originals.clone().map(|original| original.result).filter(|&id| id != NO_ID);
        let copies: FxHashMap<Id, Id> = results.map(|id| (id, patch.fresh_id())).collect();
        let copy_of = |id: Id| copies.get(&id).copied().unwrap_or(id);
        for original in originals {
            let mut copy = original.duplicate(copy_of(original.result));
            copy.map_uses(copy_of);
            patch.insert(function.span.start, copy);
        }
        patch.edit(call).operands[0] = Operand::Id(copy_of(function.id));
        scene.with_module(patch.finish(Sweep::Nothing), &[])
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::launch::{Launch, Observed, Trace};
    use crate::passes::Selection;
    use crate::passes::testing::*;

    #[needs::executable("spirv-as")]
    #[test]
    fn stores_of_one_varying_value_are_told_apart_while_there_are_several_work_items() {
        let module =
            kernel("%v = OpLoad %int %out; OpStore %out %v; OpStore %out %v; OpStore %out %n; OpReturn").module();
        let loaded = module.code().find(|it| it.op == Op::Load).unwrap().result;
        let values = [(loaded, Observed { first: vec![0], varied: true })].into_iter().collect();
        let trace = Trace { values, ..Trace::default() };
        let rewrites = |items| {
            let launch = Launch::derive(&module, None, &[items], &[], 0).ok();
            let candidate = Candidate { module: module.clone(), launch };
            let scene = Scene { candidate: &candidate, trace: &|| Some(&trace), selection: &Selection::default() };
            unlocking_rewrites(scene).map(|(_, rewritten)| code(&rewritten.module)).collect::<Vec<_>>()
        };
        let with = |stores| format!("f0: L0: v0 = Load p0; {stores} Store p0 p1; Return;");
        assert_eq!(rewrites(2), ["Store p0 1; Store p0 v0;", "Store p0 v0; Store p0 1;"].map(with));
        assert!(rewrites(1).is_empty());
    }
}
