//! Makes a function sound again after its edges changed.

use rustc_hash::FxHashSet;

use super::{Function, Id, Module, Op, Operand, Patch, Sweep};

/// What is left of an unreachable block that a merge instruction names.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stub {
    Merge,
    Continue { header: usize },
}

/// Drops the blocks that can no longer run and gives each phi one entry for each predecessor.
/// The sweep folds a phi that has one left. A block that nothing led to in `base` stays: it was not this edit that orphaned it.
pub(super) fn edges(patch: &mut Patch, function: &Function, base: &Module, sweep: Sweep) {
    let module = patch.module;
    let flow = module.flow(function);
    let mut kept = vec![false; function.blocks.len()];
    let mut pending: Vec<usize> =
        (0..kept.len()).filter(|&b| b == 0 || base.is_unused(function.blocks[b].label)).collect();
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut kept[block], true) {
            pending.extend(&flow.successors[block]);
        }
    }

    // A structured construct keeps its merge block and its continue target, as stubs if need be.
    let mut stubs: Vec<Option<Stub>> = vec![None; kept.len()];
    for (header, block) in function.blocks.iter().enumerate().filter(|&(header, _)| kept[header]) {
        let Some(position) = module.merge_instruction(block) else { continue };
        let fits = match module[block.terminator].op {
            Op::BranchConditional => true,
            Op::Branch => module[position].op == Op::LoopMerge,
            Op::Switch => module[position].op == Op::SelectionMerge,
            _ => false,
        };
        match flow.roles[header].header.filter(|_| fits) {
            Some(construct) if module.is_structured() => {
                stubs[construct.merge] = Some(Stub::Merge);
                if let Some(target) = construct.continue_target {
                    stubs[target] = Some(Stub::Continue { header });
                }
            }
            Some(construct) if kept[construct.merge] && construct.continue_target.is_none_or(|target| kept[target]) => {
            }
            _ => patch.remove(position),
        }
    }

    for (index, block) in function.blocks.iter().enumerate() {
        match stubs[index] {
            _ if kept[index] => {
                let stub = flow.roles[index].header.and_then(|construct| construct.continue_target);
                let stub =
                    stub.filter(|&target| !kept[target] && stubs[target] == Some(Stub::Continue { header: index }));
                let live = flow.predecessors[index].iter().copied().filter(|&from| kept[from]);
                let predecessors: Vec<usize> = live.chain(stub).collect();
                module.phis(block).for_each(|phi| mend_phi(patch, function, phi, &predecessors, sweep));
            }
            Some(Stub::Merge) => {
                patch.remove_all(block.body());
                patch.rewrite(block.terminator, Op::Unreachable, []);
            }
            Some(Stub::Continue { header }) => {
                patch.remove_all(block.body());
                patch.rewrite(block.terminator, Op::Branch, [Operand::Id(function.blocks[header].label)]);
            }
            None => patch.remove_all(block.span.clone()),
        }
    }
}

fn mend_phi(patch: &mut Patch, function: &Function, position: usize, predecessors: &[usize], sweep: Sweep) {
    let module = patch.module;
    let phi = &module[position];
    let mut incoming: Vec<(Id, Id)> = phi.incoming().collect();
    let label_of = |block: usize| function.blocks[block].label;
    let labels: FxHashSet<Id> = predecessors.iter().copied().map(label_of).collect();
    incoming.retain(|(_, from)| labels.contains(from));
    let mut listed: FxHashSet<Id> = incoming.iter().map(|&(_, from)| from).collect();
    for &block in predecessors {
        let label = label_of(block);
        if listed.insert(label) {
            let mut values = phi.incoming().map(|(value, _)| value);
            let reused = values.find(|&value| module.is_available(value, function.blocks[block].terminator));
            let Some(value) = reused.or_else(|| patch.zero(phi.result_type)) else { return patch.remove(position) };
            incoming.push((value, label));
        }
    }
    if incoming.iter().copied().eq(phi.incoming()) && !incoming.is_empty() {
        return;
    }
    patch.edit(position).operands = incoming.iter().flat_map(|&(value, from)| [value, from]).map(Operand::Id).collect();
    match incoming[..] {
        [] => patch.remove(position),
        _ if sweep == Sweep::Nothing => {}
        [(only, from)] if module.terminator_of(from).is_some_and(|at| module.is_available(only, at)) => {
            patch.substitute(position, only);
        }
        _ => {}
    }
}

/// Replaces the uses that their definitions no longer dominate, and puts blocks and variables where they must be.
pub(super) fn placement(patch: &mut Patch, function: &Function) {
    let module = patch.module;
    let flow = module.flow(function);
    let Some(entry) = function.blocks.first() else { return };
    let is_leading = |&at: &usize| module[at].op == Op::Variable || module.is_debug_info(&module[at]);
    let after_variables = entry.body().find(|at| !is_leading(at)).unwrap_or(entry.terminator);
    for position in after_variables..function.span.end {
        if module[position].op == Op::Variable {
            patch.relocate(position..position + 1, entry.span.start + 1);
        }
        for index in module.unavailable_operands(position) {
            let lost = module[position].word(index);
            if module.def(lost).is_some_and(|definition| definition.op == Op::Variable) {
                continue;
            }
            match patch.zero(module.type_of(lost)).filter(|_| !module.is_debug_info(&module[position])) {
                Some(zero) => patch.edit(position).operands[index] = Operand::Id(zero),
                None if module[position].is_terminator() => {}
                None => patch.remove(position),
            }
        }
    }
    if flow.order().iter().any(|&block| flow.immediate_dominator(block).is_some_and(|above| above > block)) {
        let unreachable = (0..function.blocks.len()).filter(|&block| !flow.is_reachable(block));
        for block in flow.order().iter().copied().skip(1).chain(unreachable) {
            patch.relocate(function.blocks[block].span.clone(), function.span.end - 1);
        }
    }
}
