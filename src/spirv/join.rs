//! Joins a block to its only predecessor.

use super::{Function, Module, Op, Patch};

/// The only successor of `block`, if nothing else leads there and the two can be one block.
pub fn follower(module: &Module, function: &Function, block: usize) -> Option<usize> {
    let flow = module.flow(function);
    let &[next] = &flow.successors[block][..] else { return None };
    let (own, role) = (flow.roles[block], flow.roles[next]);
    let is_only_way = module[function.blocks[block].terminator].op == Op::Branch && flow.predecessors[next].len() == 1;
    // A loop header's merge instruction moves down, so the follower must have room for it and a branch after it.
    let has_room = role.header.is_none()
        && matches!(module[function.blocks[next].terminator].op, Op::Branch | Op::BranchConditional);
    let can_continue =
        |header| block == header || own.within == Some(header) && own.merges.is_none() && own.header.is_none();
    (is_only_way
        && next != 0
        && flow.is_reachable(block)
        && role.merges.is_none()
        && role.continues.is_none_or(can_continue)
        && (own.header.is_none() || has_room))
        .then_some(next)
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
            let (role, block) = (flow.roles[next], &function.blocks[next]);
            let has_room =
                role.header.is_none() && matches!(module[block.terminator].op, Op::Branch | Op::BranchConditional);
            let is_marked = head_role.merges.is_some() || head_role.header.is_some() && role.continues != Some(head);
            if head_role.header.is_some() && !has_room
                || role.continues.is_some() && is_marked && role.continues != Some(head)
            {
                break;
            }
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
