//! Takes choices out of branches.

use super::{Apply, Edit, Odds, Pass, Scene};
use crate::spirv::{Flow, Function, Module, Op, Operand, Patch, Type};

pub const FOLD: Pass = Pass::new(
    "branches",
    "always take one way of a branch or a switch",
    Odds::Long,
    |scene| {
        let module = scene.module();
        let mut edits = scene.block_choices(|function, block| match module[function.blocks[block].terminator].op {
            Op::BranchConditional | Op::Switch => module.flow(function).successors[block].len(),
            _ => 0,
        });
        edits.retain(|&edit| {
            way(module, edit).is_some_and(|(function, block, to)| can_jump(module, function, block, to))
        });
        edits
    },
    Apply::Each(|patch, edit| {
        way(patch.module, edit).inspect(|&(function, block, to)| jump(patch, function, block, to));
    }),
);

pub const REGIONS: Pass = Pass::new(
    "regions",
    "jump from a branch straight to where its ways meet, deleting the blocks between",
    Odds::Bold,
    list_regions,
    Apply::Together(skip_regions),
);

pub const SWITCH_CASES: Pass = Pass::new(
    "switch-cases",
    "drop a case of a switch",
    Odds::Long,
    |scene| {
        scene.choices(
            |_, switch| if switch.op == Op::Switch { switch.successors().count().saturating_sub(1) } else { 0 },
        )
    },
    Apply::Each(|patch, edit| drop_case(patch, edit.position, edit.choice as usize)),
);

pub const EARLY_RETURNS: Pass = Pass::new(
    "early-returns",
    "return at the end of a block",
    Odds::Long,
    |scene| {
        scene.block_choices(|function, block| {
            let flow = scene.module().flow(function);
            usize::from(!flow.successors[block].is_empty() && can_return(scene.module(), function, block))
        })
    },
    Apply::Each(|patch, edit| {
        patch.module.block_at(edit.position).inspect(|&(function, block)| return_at(patch, function, block));
    }),
);

fn way(module: &Module, edit: Edit) -> Option<(&Function, usize, usize)> {
    let (function, block) = module.block_at(edit.position)?;
    Some((function, block, *module.flow(function).successors[block].get(edit.choice as usize)?))
}

/// Whether every way into `target` from inside `header`'s construct needs no merge instruction to be legal.
pub fn has_plain_exits(flow: &Flow, header: usize, target: usize) -> bool {
    let others = flow.predecessors[target].iter().filter(|&&from| from != header && flow.is_reachable(from));
    others.into_iter().all(|&from| {
        flow.roles[from].within == Some(header) && flow.roles[from].header.is_none() && flow.successors[from].len() == 1
    })
}

/// Whether [`jump`] keeps a shader's control flow structured.
pub fn can_jump(module: &Module, function: &Function, block: usize, to: usize) -> bool {
    let flow = module.flow(function);
    let role = flow.roles[block];
    let loses_back_edge = flow.successors[block].iter().any(|&next| next != to && flow.dominates(next, block));
    !module.is_structured()
        || match role.header {
            Some(construct) if construct.merge == to => true,
            Some(construct) if construct.continue_target.is_none() => {
                module[function.blocks[block].terminator].op == Op::Switch
                    || has_plain_exits(flow, block, construct.merge)
            }
            _ => !loses_back_edge,
        }
}

/// Makes `block` always go on to `to`.
pub fn jump(patch: &mut Patch, function: &Function, block: usize, to: usize) {
    let module = patch.module;
    let flow = module.flow(function);
    let (terminator, target) = (function.blocks[block].terminator, Operand::Id(function.blocks[to].label));
    match flow.roles[block].header {
        _ if patch.is_touched(terminator) => return,
        Some(construct) if construct.merge == to => patch.remove(construct.position),
        Some(construct)
            if module.is_structured()
                && module[terminator].op == Op::Switch
                && !has_plain_exits(flow, block, construct.merge) =>
        {
            return patch.rewrite(terminator, Op::Switch, [module[terminator].operands[0], target]);
        }
        _ => {}
    }
    patch.rewrite(terminator, Op::Branch, [target]);
}

pub fn can_return(module: &Module, function: &Function, block: usize) -> bool {
    let role = module.flow(function).roles[block];
    !module.is_structured() || !role.in_continue_construct
}

pub fn return_at(patch: &mut Patch, function: &Function, block: usize) {
    let ty = patch.module[function.span.start].result_type;
    let (op, value) = match patch.zero(ty) {
        Some(zero) => (Op::ReturnValue, Some(Operand::Id(zero))),
        None if patch.module.ty(ty) == Type::Void => (Op::Return, None),
        None => (Op::Unreachable, None),
    };
    patch.rewrite(function.blocks[block].terminator, op, value);
}

pub fn drop_case(patch: &mut Patch, switch: usize, case: usize) {
    let operands = &patch.module[switch].operands;
    let labels: Vec<usize> = (1..operands.len()).filter(|&index| operands[index].id().is_some()).collect();
    if let Some(&[previous, label]) = labels.get(case..case + 2) {
        patch.drop_operands(switch, previous + 1..label + 1);
    }
}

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
    let is_branch_or_feeder = |(at, user): (usize, &crate::spirv::Instruction)| {
        matches!(user.op, Op::BranchConditional | Op::Switch) || depth > 1 && feeds_only_branches(module, at, depth - 1)
    };
    let id = module[position].result;
    module.is_value(&module[position]) && !module.is_unused(id) && module.dependents(id).all(is_branch_or_feeder)
}

fn skip_regions(patch: &mut Patch, edits: &[Edit]) {
    let module = patch.module;
    let mut meetings = rustc_hash::FxHashMap::default();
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

    #[test]
    fn folding_drops_the_other_way_and_the_phi() {
        assert_eq!(code(&kernel(DIAMOND).after(&FOLD, 0)), "f0: L0: v0 = IAdd p1 1; Store p0 v0; Return;");
    }

    #[test]
    fn a_region_is_skipped_whole() {
        assert_eq!(code(&kernel(DIAMOND).after(&REGIONS, 1)), "f0: L0: Store p0 p1; Return;");
    }

    #[test]
    fn a_case_of_a_wide_switch_goes_with_both_its_words() {
        let before = kernel(
            "%wide = OpUConvert %long %n; OpSwitch %wide %end 4294967296 %a 7 %b
            %a = OpLabel; OpStore %out %one; OpReturn; %b = OpLabel; OpStore %out %two; OpReturn
            %end = OpLabel; OpReturn",
        )
        .declaring("%long = OpTypeInt 64 0");
        assert_eq!(
            code(&before.after(&SWITCH_CASES, 0)),
            "f0: L0: v0 = UConvert p1; Switch v0 L2 #7 #0 L1; L1: Store p0 2; Return; L2: Return;"
        );
    }
}
