//! Removes all of a function's control flow and keeps all of its code.

use super::cut::excise;
use super::opaque::{self, Ports};
use super::{Apply, Edit, Odds, Pass, Scene};
use crate::spirv::{Function, Id, Instruction, Module, NO_ID, Op, Operand, Patch, Type};

pub const FLATTEN: Pass = Pass::new(
    "flatten",
    "run all of a function's blocks one after another; phis become unknown values or selections",
    Odds::Bold,
    list,
    Apply::WithPorts(|patch, ports, edits| {
        let mut cut = vec![false; patch.module.instructions().len()];
        for edit in edits {
            if let Some(function) = patch.module.function_at(edit.position) {
                flatten(patch, ports, function, &mut cut, edit.choice == 1);
            }
        }
    }),
);

/// Choice 1 adds no loads and stores, which pays once a function is small.
fn list(scene: &Scene) -> Vec<Edit> {
    let module = scene.module();
    let edits = scene.each_function(|function| {
        let flow = module.flow(function);
        let defines_before_use = flow.order().len() == function.blocks.len() || module.is_structured();
        defines_before_use && flow.successors.iter().any(|next| next.len() > 1)
    });
    edits.into_iter().flat_map(|edit| [edit, Edit { choice: 1, ..edit.unlikely(true) }]).collect()
}

fn flatten(patch: &mut Patch, ports: &mut Ports, function: &Function, cut: &mut [bool], is_plain: bool) {
    let module = patch.module;
    let ends = module.flow(function).order().iter().map(|&block| &module[function.blocks[block].terminator]);
    let returned = ends.into_iter().rfind(|end| end.op == Op::ReturnValue).map(|end| end.word(0));
    for (index, block) in function.blocks.iter().enumerate() {
        for position in block.span.clone() {
            cut[position] = match module[position].op {
                Op::Label => index > 0,
                Op::Phi if is_plain || !opaque::can_load(module, module[position].result_type) => {
                    resolve_phi(patch, function, index, position);
                    false
                }
                Op::Phi | Op::SelectionMerge | Op::LoopMerge => true,
                _ => position >= block.terminator,
            };
        }
    }
    if is_plain {
        patch.remove_all(function.span.clone().filter(|&at| cut[at]));
    } else {
        excise(patch, ports, function, cut);
    }
    let value = returned.or_else(|| patch.zero(module[function.span.start].result_type));
    let op = if value.is_some() { Op::ReturnValue } else { Op::Return };
    patch.insert(function.span.end - 1, Instruction::new(op, NO_ID, NO_ID, value.map(Operand::Id)));
}

/// Selects between the phi's earlier inputs as the branch above it did, or takes the last of them.
fn resolve_phi(patch: &mut Patch, function: &Function, block: usize, position: usize) {
    let module = patch.module;
    let is_earlier = |&(value, _): &(Id, Id)| module.position(value) < Some(function.blocks[block].span.start);
    let inputs: Vec<(Id, Id)> = module[position].incoming().filter(is_earlier).collect();
    match (selection(module, function, block, &inputs), inputs.last()) {
        (Some(operands), _) => patch.rewrite(position, Op::Select, operands.map(Operand::Id)),
        (None, Some(&(last, _))) => patch.substitute(position, last),
        (None, None) => patch.remove(position),
    }
}

fn selection(module: &Module, function: &Function, block: usize, inputs: &[(Id, Id)]) -> Option<[Id; 3]> {
    let flow = module.flow(function);
    let above = flow.immediate_dominator(block)?;
    let branch =
        Some(&module[function.blocks[above].terminator]).filter(|branch| branch.op == Op::BranchConditional)?;
    let &[(first, first_from), .., (last, _)] = inputs else { return None };
    let can_select = match module.ty(module.type_of(first)) {
        Type::Bool | Type::Int { .. } | Type::Float { .. } => true,
        Type::Pointer { .. } => !module.has_logical_pointers(),
        Type::Opaque => false,
        _ => module.version() >= (1, 4),
    };
    let (if_true, from) = (module.block_index(function, branch.word(1))?, module.block_index(function, first_from)?);
    let first_if_true =
        if from == above { if_true == block } else { if_true != block && flow.dominates(if_true, from) };
    can_select.then_some(if first_if_true { [branch.word(0), first, last] } else { [branch.word(0), last, first] })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::*;

    #[needs::executable("spirv-as")]
    #[test]
    fn a_phi_becomes_a_selection() {
        assert_eq!(
            code(&kernel(DIAMOND).after(&FLATTEN, 1)),
            "f0: L0: v0 = IEqual p1 2; v1 = IAdd p1 1; v2 = Select v0 v1 p1; Store p0 v2; Return;"
        );
    }
}
