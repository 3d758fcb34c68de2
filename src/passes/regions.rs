//! Skips all that lies between a branch and the block where its ways meet.

use rustc_hash::FxHashMap;

use super::branches::jump;
use super::{Apply, Edit, Odds, Pass, Scene};
use crate::spirv::{Function, Instruction, Module, Op, Patch};

pub const REGIONS: Pass = Pass::new(
    "regions",
    "jump from a branch straight to where its ways meet, deleting the blocks between",
    Odds::Bold,
    list_regions,
    Apply::Together(skip_regions),
)
.only_removing();

/// For each block that branches, where its ways meet.
fn meeting_points(module: &Module, function: &Function) -> Vec<Option<usize>> {
    let flow = module.flow(function);
    if module.is_structured() {
        return flow.roles.iter().map(|role| role.header.map(|construct| construct.merge)).collect();
    }
    let below = flow.immediate_post_dominators().into_iter().zip(&flow.successors);
    below.map(|(meeting, ways)| meeting.filter(|_| ways.len() > 1)).collect()
}

/// Choice 0 is for regions that hold nothing but control flow, which seldom matter.
fn list_regions(scene: &Scene) -> Vec<Edit> {
    let module = scene.module();
    let mut edits = Vec::new();
    for function in module.functions().iter().filter(|function| function.blocks.len() > 1) {
        let flow = module.flow(function);
        let is_frame = |at: usize| module[at].op.is_control_flow() || feeds_only_branches(module, at, 2);
        let is_empty: Vec<bool> = function.blocks.iter().map(|block| block.body().all(is_frame)).collect();
        let mut visited_for = vec![usize::MAX; function.blocks.len()];
        for (block, meeting) in meeting_points(module, function).into_iter().enumerate() {
            let Some(meeting) = meeting.filter(|_| flow.is_reachable(block)) else { continue };
            let (mut pending, mut weight, mut all_empty) = (flow.successors[block].clone(), 1, true);
            while let Some(inner) = pending.pop() {
                if inner != meeting
                    && flow.dominates(block, inner)
                    && std::mem::replace(&mut visited_for[inner], block) != block
                {
                    weight += function.blocks[inner].span.len();
                    all_empty &= is_empty[inner] || inner == block;
                    pending.extend(&flow.successors[inner]);
                }
            }
            edits.push(
                scene
                    .edit(function.blocks[block].terminator, usize::from(!all_empty))
                    .weighing(weight)
                    .unlikely(!all_empty),
            );
        }
    }
    edits
}

fn feeds_only_branches(module: &Module, position: usize, depth: u32) -> bool {
    let is_branch_or_feeder = |(at, user): (usize, &Instruction)| {
        matches!(user.op, Op::BranchConditional | Op::Switch) || depth > 1 && feeds_only_branches(module, at, depth - 1)
    };
    let id = module[position].result;
    module.is_value(&module[position]) && !module.is_unused(id) && module.dependents(id).all(is_branch_or_feeder)
}

fn skip_regions(patch: &mut Patch, edits: &[Edit]) {
    let module = patch.module;
    let mut meetings = FxHashMap::default();
    for (function, block) in edits.iter().filter_map(|edit| module.block_at(edit.position)) {
        if let Some(meeting) = meetings.entry(function.id).or_insert_with(|| meeting_points(module, function))[block] {
            jump(patch, function, block, meeting);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::*;

    #[needs::executable("spirv-as")]
    #[test]
    fn a_region_is_skipped_whole() {
        assert_eq!(code(&kernel(DIAMOND).after(&REGIONS, 1)), "f0: L0: Store p0 p1; Return;");
    }
}
