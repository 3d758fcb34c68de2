//! Joins a block to its only predecessor.

use super::{Function, Module, Op, Patch};

/// The only successor of `block`, if nothing else leads there and the two can be one block.
pub fn follower(module: &Module, function: &Function, block: usize) -> Option<usize> {
    let flow = module.flow(function);
    let &[next] = &flow.successors[block][..] else { return None };
    let (own, role) = (flow.roles[block], flow.roles[next]);
    let is_only_way = module[function.blocks[block].terminator].op == Op::Branch && flow.predecessors[next].len() == 1;
    let can_continue =
        |header| block == header || own.within == Some(header) && own.merges.is_none() && own.header.is_none();
    (is_only_way
        && next != 0
        && flow.is_reachable(block)
        && role.merges.is_none()
        && role.continues.is_none_or(can_continue)
        && (own.header.is_none() || can_end_header(module, function, next)))
    .then_some(next)
}

/// A loop header's merge instruction moves down to the last block joined, which needs room for it and a branch.
fn can_end_header(module: &Module, function: &Function, block: usize) -> bool {
    module.flow(function).roles[block].header.is_none()
        && matches!(module[function.blocks[block].terminator].op, Op::Branch | Op::BranchConditional)
}

/// Joins each block that `wanted` picks by index to its predecessor.
pub fn blocks(patch: &mut Patch, function: &Function, wanted: &dyn Fn(usize) -> bool) {
    let module = patch.module;
    let flow = module.flow(function);
    let mut joined = vec![false; function.blocks.len()];
    for &head in flow.order() {
        if joined[head] {
            continue;
        }
        let (head_block, head_role) = (&function.blocks[head], flow.roles[head]);
        let mut last = head;
        while let Some(next) = follower(module, function, last).filter(|&next| wanted(next)) {
            let is_header = head_role.header.is_some();
            let continues_another = flow.roles[next].continues.is_some_and(|header| header != head);
            if is_header && !can_end_header(module, function, next)
                || continues_another && (is_header || head_role.merges.is_some())
            {
                break;
            }
            let block = &function.blocks[next];
            joined[next] = true;
            patch.remove(function.blocks[last].terminator);
            patch.substitute(block.span.start, head_block.label);
            module.phis(block).for_each(|phi| patch.substitute(phi, module[phi].word(0)));
            patch.relocate(block.span.clone(), head_block.terminator);
            last = next;
        }
        if let Some(construct) = head_role.header.filter(|_| last != head) {
            patch.relocate(construct.position..construct.position + 1, function.blocks[last].terminator);
        }
    }
}
