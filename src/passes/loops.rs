//! Makes a loop's body run once.

use super::branches::{has_plain_exits, return_at};
use super::{Apply, Odds, Pass};
use crate::spirv::{Flow, Function, Instruction, NO_ID, Op, Operand, Patch};

pub const LOOPS: Pass = Pass::new(
    "loops",
    "leave a loop where it would go round again",
    Odds::Long,
    |scene| {
        let module = scene.module();
        scene.block_choices(|function, block| {
            let flow = module.flow(function);
            let header = back_edge(flow, block).or(never_repeats(flow, block));
            usize::from(header.is_some_and(|header| !module.is_structured() || only_break(flow, header).is_some()))
        })
    },
    Apply::InBlock(break_loop),
);

fn back_edge(flow: &Flow, block: usize) -> Option<usize> {
    flow.successors[block].iter().copied().find(|&header| flow.dominates(header, block))
}

/// `header`, if it declares a loop whose continue target cannot be reached.
fn never_repeats(flow: &Flow, header: usize) -> Option<usize> {
    flow.roles[header].header?.continue_target.filter(|&target| !flow.is_reachable(target)).map(|_| header)
}

/// `Some` if a structured loop can become a selection or plain code. It holds the one block that leaves on a condition.
fn only_break(flow: &Flow, header: usize) -> Option<Option<usize>> {
    let construct = flow.roles[header].header?;
    let target = construct.continue_target?;
    let is_break = |&from: &usize| flow.is_reachable(from) && !flow.successors[from].contains(&header);
    let breaks: Vec<usize> = flow.predecessors[construct.merge].iter().copied().filter(is_break).collect();
    let is_top_level =
        |from: usize| from == header || flow.roles[from].within == Some(header) && flow.roles[from].header.is_none();
    let header_is_plain = flow.successors[header].len() == 1 || flow.successors[header].contains(&construct.merge);
    let is_plain = header_is_plain && (target == header || has_plain_exits(flow, header, target));
    match breaks[..] {
        [] if is_plain => Some(None),
        [only] if is_plain && is_top_level(only) => Some(Some(only).filter(|&only| flow.successors[only].len() > 1)),
        _ => None,
    }
}

fn break_loop(patch: &mut Patch, function: &Function, block: usize) {
    let module = patch.module;
    let flow = module.flow(function);
    let Some(header) = back_edge(flow, block).or(never_repeats(flow, block)) else { return };
    let construct = flow.roles[header].header.filter(|construct| construct.continue_target.is_some());
    let exit = construct.map(|construct| construct.merge).or_else(|| first_exit(flow, header, block));
    let label = exit.map(|exit| Operand::Id(function.blocks[exit].label));
    patch.remove_all(construct.map(|construct| construct.position));
    if let Some(selection) = only_break(flow, header).flatten().filter(|_| module.is_structured()) {
        let Some(label) = label else { return };
        let merge = Instruction::new(Op::SelectionMerge, NO_ID, NO_ID, [label, Operand::Literal(0)]);
        patch.insert(function.blocks[selection].terminator, merge);
    }
    match label {
        _ if back_edge(flow, block).is_none() => {}
        Some(label) => patch.rewrite(function.blocks[block].terminator, Op::Branch, [label]),
        None => return_at(patch, function, block),
    }
}

/// The first block outside the loop that the back edge from `latch` closes.
fn first_exit(flow: &Flow, header: usize, latch: usize) -> Option<usize> {
    let mut inside = rustc_hash::FxHashSet::from_iter([header]);
    let mut pending = vec![latch];
    while let Some(block) = pending.pop() {
        if inside.insert(block) {
            pending.extend(&flow.predecessors[block]);
        }
    }
    inside.iter().flat_map(|&block| &flow.successors[block]).copied().filter(|next| !inside.contains(next)).min()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::*;

    #[needs::executable("spirv-as")]
    #[test]
    fn the_body_runs_once() {
        assert_eq!(code(&kernel(LOOP).after(&LOOPS, 0)), "f0: L0: v0 = IMul p1 2; Store p0 v0; Return;");
    }
}
