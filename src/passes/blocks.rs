//! Removes blocks that only pass control on, and hints that a kernel does not need.

use super::{Apply, Edit, Odds, Pass, Polish, remove};
use crate::spirv::{Function, Module, Op, Operand, Patch, join};

pub const MERGE: Pass = Pass::new(
    "merge-blocks",
    "join a block to its only predecessor",
    Odds::Likely,
    |scene| {
        scene.block_choices(|function, block| usize::from(join::follower(scene.module(), function, block).is_some()))
    },
    Apply::Together(merge),
)
.polishing(Polish::Safe);

pub const BYPASS: Pass = Pass::new(
    "bypass-blocks",
    "send a block's predecessors straight to its successor",
    Odds::Long,
    |scene| {
        scene.block_choices(|function, block| usize::from(bypass_target(scene.module(), function, block).is_some()))
    },
    Apply::InBlock(|patch, function, block| bypass(patch, function, block, false)),
);

pub const HOIST: Pass = Pass::new(
    "hoist-blocks",
    "run the code of a branch's way before the branch, and bypass its block",
    Odds::Long,
    |scene| {
        let module = scene.module();
        scene.block_choices(|function, block| {
            let own = &function.blocks[block];
            let can_move = module.flow(function).predecessors[block].len() == 1 && module.phis(own).next().is_none();
            usize::from(can_move && !own.body().is_empty() && bypass_target(module, function, block).is_some())
        })
    },
    Apply::InBlock(|patch, function, block| bypass(patch, function, block, true)),
);

pub const MERGE_HINTS: Pass = Pass::new(
    "merge-hints",
    "drop a kernel's merge instructions",
    Odds::Likely,
    |scene| scene.each(|hint| matches!(hint.op, Op::LoopMerge | Op::SelectionMerge) && !scene.module().is_structured()),
    Apply::Each(remove),
)
.polishing(Polish::Safe);

fn merge(patch: &mut Patch, edits: &[Edit]) {
    let module = patch.module;
    let chosen: rustc_hash::FxHashSet<usize> = edits.iter().map(|edit| edit.position).collect();
    for function in module.functions() {
        let is_chosen =
            |block: usize| chosen.contains(&function.blocks[module.flow(function).predecessors[block][0]].terminator);
        join::blocks(patch, function, &is_chosen);
    }
}

fn bypass_target(module: &Module, function: &Function, block: usize) -> Option<usize> {
    let flow = module.flow(function);
    let (role, &[target]) = (flow.roles[block], &flow.successors[block][..]) else { return None };
    let has_role = role.header.is_some() || role.merges.is_some() || role.continues.is_some();
    let ends_in = |from: usize| module[function.blocks[from].terminator].op;
    let stays_structured = || {
        !role.in_continue_construct
            && flow.predecessors[block]
                .iter()
                .all(|&from| ends_in(from) != Op::Switch || flow.roles[target].merges == Some(from))
    };
    let is_joinable = match flow.predecessors[block][..] {
        [only] => flow.successors[only].len() == 1 && flow.roles[only].header.is_none(),
        _ => false,
    };
    let can_go = block > 0 && target != block && ends_in(block) == Op::Branch && !has_role && !is_joinable;
    (can_go && (!module.is_structured() || stays_structured())).then_some(target)
}

/// A block that `keeps_code` has one predecessor, which gets that code.
fn bypass(patch: &mut Patch, function: &Function, block: usize, keeps_code: bool) {
    let module = patch.module;
    let flow = module.flow(function);
    let Some(target) = bypass_target(module, function, block) else { return };
    let terminator = |block: usize| function.blocks[block].terminator;
    let predecessors = &flow.predecessors[block];
    // An earlier bypass has led other blocks here, or has taken the target away.
    if patch.is_touched(terminator(block))
        || patch.current(terminator(target)).op != module[terminator(target)].op
        || predecessors.iter().any(|&from| patch.current(terminator(from)).op == Op::Unreachable)
    {
        return;
    }
    let (old, new) = (function.blocks[block].label, function.blocks[target].label);
    for &from in predecessors {
        let from_label = function.blocks[from].label;
        if keeps_code {
            let end = module.merge_instruction(&function.blocks[from]).unwrap_or(terminator(from));
            patch.relocate(function.blocks[block].body(), end);
        }
        for phi in module.phis(&function.blocks[target]) {
            let value = module[phi].incoming().find(|&(_, parent)| parent == old).map(|(value, _)| value);
            let is_new = patch.current(phi).incoming().all(|(_, parent)| parent != from_label);
            if let Some(value) =
                value.filter(|&value| is_new && (keeps_code || module.is_available(value, terminator(from))))
            {
                patch.edit(phi).operands.extend([value, from_label].map(Operand::Id));
            }
        }
        let branch = patch.edit(terminator(from));
        branch.map_uses(|id| if id == old { new } else { id });
        if branch.op == Op::BranchConditional && branch.successors().all(|label| label == new) {
            patch.rewrite(terminator(from), Op::Branch, [Operand::Id(new)]);
        }
    }
    patch.rewrite(terminator(block), Op::Unreachable, []);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::*;

    #[needs::executable("spirv-as")]
    #[test]
    fn the_phi_follows_a_bypassed_block() {
        assert_eq!(code(&kernel(DIAMOND).after(&BYPASS, 0)), "f0: L0: Store p0 p1; Return;");
    }

    #[needs::executable("spirv-as")]
    #[test]
    fn a_way_can_lose_its_block_and_keep_its_code() {
        assert_eq!(
            code(&kernel(DIAMOND).after(&HOIST, 0)),
            "f0: L0: v0 = IEqual p1 2; v1 = IAdd p1 1; BranchConditional v0 L2 L1; L1: Branch L2; \
             L2: v2 = Phi p1 L1 v1 L0; Store p0 v2; Return;"
        );
    }
}
