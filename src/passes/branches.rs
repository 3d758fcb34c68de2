//! Takes choices out of branches.

use super::{Apply, Edit, Odds, Pass};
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
        if let Some((function, block, to)) = way(patch.module, edit) {
            jump(patch, function, block, to);
        }
    }),
)
.retrying_unswept();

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
)
.only_removing();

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
    Apply::InBlock(return_at),
)
.only_removing();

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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::*;

    #[needs::executable("spirv-as")]
    #[test]
    fn folding_drops_the_other_way_and_the_phi() {
        assert_eq!(code(&kernel(DIAMOND).after(&FOLD, 0)), "f0: L0: v0 = IAdd p1 1; Store p0 v0; Return;");
    }

    #[needs::executable("spirv-as")]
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
