//! Rewrites that make a candidate larger, so that other passes can make it smaller than it was.

use rustc_hash::FxHashMap;

use super::Scene;
use super::copies::{self, COPIES};
use super::inline::{INLINE, can_inline};
use crate::launch::Candidate;
use crate::spirv::{Id, NO_ID, Operand, Patch, Sweep};

/// A copy pays only if a search can then take it apart, which is not worth trying on a large function.
const MAX_COPIED: usize = 100;

/// Each with the name of the pass that it belongs to.
pub fn unlocking_rewrites<'a>(scene: Scene<'a>) -> impl Iterator<Item = (&'static str, Candidate)> + 'a {
    let moves = loads_and_stores(scene).map(|candidate| (COPIES.name, candidate));
    moves.chain(own_copies(scene).map(|candidate| (INLINE.name, candidate)))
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
    let shared = module.functions().iter().filter(move |f| scene.selection.runs(&INLINE) && f.span.len() <= MAX_COPIED);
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
