//! Edits that leave the launch's result as it is, because the reference saw what the code really does.

use super::branches::{can_jump, drop_case, jump};
use super::{Apply, Edit, Odds, Pass, Scene};
use crate::launch::{Observed, Trace};
use crate::spirv::{Function, Module, Op, Patch};

pub const BRANCHES: Pass = Pass::new(
    "untaken-branches",
    "drop the ways and blocks that the launch never runs",
    Odds::Bold,
    |scene| {
        let Some(trace) = (scene.trace)() else { return Vec::new() };
        let module = scene.module();
        scene.block_choices(|function, block| {
            let taken = taken_ways(module, trace, function, block);
            let can_drop = match taken[..] {
                [] => false,
                [only] => can_jump(module, function, block, only),
                _ => true,
            };
            usize::from(can_drop && taken.len() < module.flow(function).successors[block].len())
        })
    },
    Apply::Traced(drop_untaken),
);

pub const VALUES: Pass = Pass::new(
    "observed-values",
    "replace a value with the constant that it held in the launch",
    Odds::Bold,
    list_values,
    Apply::Traced(|patch, trace, edit| {
        let value = &patch.module[edit.position];
        let constant = trace.values.get(&value.result).and_then(|seen| patch.constant(value.result_type, &seen.first));
        if let Some(constant) = constant {
            patch.substitute(edit.position, constant);
        }
    }),
);

fn taken_ways(module: &Module, trace: &Trace, function: &Function, block: usize) -> Vec<usize> {
    let was_taken = |&to: &usize| trace.edges.contains(&(function.blocks[block].label, function.blocks[to].label));
    module.flow(function).successors[block].iter().copied().filter(was_taken).collect()
}

fn drop_untaken(patch: &mut Patch, trace: &Trace, edit: Edit) {
    let module = patch.module;
    let Some((function, block)) = module.block_at(edit.position) else { return };
    if let [only] = taken_ways(module, trace, function, block)[..] {
        return jump(patch, function, block, only);
    }
    for (case, label) in module[edit.position].successors().skip(1).enumerate() {
        if !trace.edges.contains(&(function.blocks[block].label, label)) {
            drop_case(patch, edit.position, case);
        }
    }
}

/// Choice 0 keeps the result. Choice 1 is for calls, which may have other effects. Choice 2 is for a value that varied:
/// its first value changes the result, but seldom makes it undefined.
fn list_values(scene: &Scene) -> Vec<Edit> {
    let Some(trace) = (scene.trace)() else { return Vec::new() };
    let module = scene.module();
    let bodies = module.functions().iter().flat_map(|function| &function.blocks).flat_map(|block| block.body());
    let seen = bodies.filter_map(|at| Some((at, trace.values.get(&module[at].result)?)));
    let edit = |(at, seen): (usize, &Observed)| {
        let may_have_effects = module[at].op == Op::FunctionCall;
        scene.edit(at, if seen.varied { 2 } else { usize::from(may_have_effects) }).unlikely(seen.varied)
    };
    seen.map(edit).collect()
}
