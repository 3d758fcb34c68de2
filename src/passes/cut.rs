//! Cuts code out while what remains stays unknown to the compiler and in use.
//!
//! Under this kind of cut a failure depends only on whether its own instructions remain, so halving finds them.

use rustc_hash::FxHashSet;

use super::opaque::{self, Ports};
use super::{Apply, Edit, Odds, Pass, Scene, functions};
use crate::spirv::{Function, Id, Instruction, Module, Op, Patch};

pub const CUT: Pass = Pass::new(
    "cut",
    "cut out instructions and functions; what they fed gets unknown values, and what fed them stays in use",
    Odds::Bold,
    list,
    Apply::Together(apply),
);

fn is_cuttable(module: &Module, instruction: &Instruction) -> bool {
    match instruction.op {
        Op::Phi | Op::LifetimeStart | Op::LifetimeStop => true,
        Op::Function | Op::FunctionParameter | Op::FunctionEnd | Op::Variable => false,
        // A call goes when all of its callee does.
        Op::FunctionCall => module.function(instruction.word(0)).is_none_or(|callee| callee.blocks.is_empty()),
        op => !op.is_control_flow() && !instruction.is_terminator(),
    }
}

fn list(scene: &Scene) -> Vec<Edit> {
    let module = scene.module();
    let mut edits = Vec::new();
    for function in module.functions().iter().filter(|function| !function.blocks.is_empty()) {
        let before = edits.len();
        edits.extend(function.span.clone().filter(|&at| is_cuttable(module, &module[at])).map(|at| scene.edit(at, 0)));
        let frame = function.span.len() - (edits.len() - before);
        edits.push(scene.edit(function.span.start, 0).weighing(frame.min(functions::EMPTY_FUNCTION)));
    }
    edits
}

fn apply(patch: &mut Patch, edits: &[Edit]) {
    let module = patch.module;
    let mut cut = vec![false; module.instructions().len()];
    edits.iter().for_each(|edit| cut[edit.position] = true);
    let vanishing = vanishing_functions(module, &cut);
    for function in module.functions() {
        cut[function.span.start] = false;
        if vanishing.contains(&function.id) {
            module.calls_of(function.id).for_each(|call| cut[call] = true);
        }
    }
    let mut ports = Ports::default();
    for function in module.functions() {
        match vanishing.contains(&function.id) {
            true if module.is_entry_point(function.id) => functions::empty(patch, function),
            true => patch.remove_all(function.span.clone()),
            false if cut[function.span.clone()].contains(&true) => excise(patch, &mut ports, function, &mut cut),
            false => {}
        }
    }
}

/// The functions that are cut whole, with all they call.
fn vanishing_functions(module: &Module, cut: &[bool]) -> FxHashSet<Id> {
    let is_all_cut = |function: &&Function| {
        cut[function.span.start] && function.span.clone().all(|at| cut[at] || !is_cuttable(module, &module[at]))
    };
    let is_only_called = |function: &&Function| {
        module.dependents(function.id).all(|(at, user)| cut[at] || matches!(user.op, Op::FunctionCall | Op::EntryPoint))
    };
    let mut vanishing: FxHashSet<Id> =
        module.functions().iter().filter(is_all_cut).filter(is_only_called).map(|f| f.id).collect();
    let bodies = module.functions().iter().filter(|function| !function.blocks.is_empty());
    let mut staying: Vec<Id> = bodies.map(|function| function.id).filter(|id| !vanishing.contains(id)).collect();
    while let Some(callee) = staying.pop() {
        let callers = module.calls_of(callee).filter_map(|call| module.function_at(call));
        staying.extend(callers.map(|caller| caller.id).filter(|caller| vanishing.remove(caller)));
    }
    vanishing
}

/// Removes the function's instructions that `cut` marks, but for those whose place nothing can take.
pub fn excise(patch: &mut Patch, ports: &mut Ports, function: &Function, cut: &mut [bool]) {
    let module = patch.module;
    let is_store_of =
        |user: &Instruction, id| user.op == Op::Store && user.word(1) == id && opaque::is_port(module, user);
    let is_wanted = |cut: &[bool], id| module.dependents(id).any(|(at, user)| !cut[at] && !is_store_of(user, id));
    let mut pending: Vec<usize> = function.span.clone().filter(|&at| cut[at]).collect();
    while let Some(position) = pending.pop() {
        let instruction = &module[position];
        let is_replaceable = opaque::can_load(module, instruction.result_type) && !opaque::is_port(module, instruction);
        let is_doomed = matches!(instruction.op, Op::FunctionCall | Op::Phi | Op::Label);
        // An image stays in its variable for as long as anything else uses that.
        let provided = if module.stores_image(instruction) { instruction.word(0) } else { instruction.result };
        if cut[position] && !is_replaceable && !is_doomed && is_wanted(cut, provided) {
            cut[position] = false;
            if instruction.op == Op::Load && module.holds_image(instruction.result_type) {
                pending.extend(
                    module.dependents(instruction.word(0)).filter(|(_, u)| u.op == Op::Store).map(|(at, _)| at),
                );
            }
            pending.extend(instruction.ids().filter_map(|id| module.position(id)).filter(|&at| cut[at]));
        }
    }
    for position in function.span.clone().filter(|&at| cut[at]).collect::<Vec<_>>() {
        let id = module[position].result;
        module.dependents(id).filter(|(_, user)| is_store_of(user, id)).for_each(|(at, _)| cut[at] = true);
    }

    for block in &function.blocks {
        let after_phis = module.phis(block).last().map_or(block.span.start, |phi| phi) + 1;
        let end = module.merge_instruction(block).unwrap_or(block.terminator);
        for position in block.body().filter(|&at| module.is_value(&module[at]) && module[at].op != Op::Variable) {
            let Instruction { result, result_type, .. } = module[position];
            let is_needed = module.dependents(result).any(|(at, _)| !cut[at]);
            if cut[position] && is_needed && opaque::can_load(module, result_type) {
                let source = ports.source(patch, function, position.max(after_phis), result_type);
                patch.substitute(position, source);
                let accesses = module.dependents(result).filter(|&(at, user)| !cut[at] && user.word(0) == result);
                accesses.for_each(|(at, _)| opaque::make_volatile(patch, at));
            } else if !cut[position]
                && !is_needed
                && !module.is_unused(result)
                && !opaque::is_port(module, &module[position])
            {
                match module.dependents(result).find(|(_, user)| is_store_of(user, result)) {
                    Some((store, _)) => cut[store] = false,
                    None => ports.sink(patch, function, end, result),
                }
            }
        }
    }
    patch.remove_all(function.span.clone().filter(|&at| cut[at]));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::*;

    #[needs::executable("spirv-as")]
    #[test]
    fn keeps_what_fed_the_cut_alive_and_what_it_fed_unknown() {
        assert_eq!(
            code(&kernel(CHAIN).after_on(&CUT, Op::IMul)),
            "f0: L0: v0 = IAdd p1 1; v1 = Load p0 #1; v2 = Not v1; Store p0 v2; Store p0 v0 #1; Return;"
        );
    }

    #[needs::executable("spirv-as")]
    #[test]
    fn cutting_everything_leaves_an_empty_kernel() {
        assert_eq!(code(&kernel(CALL).declaring(HELPER).after(&CUT, 0)), "f0: L0: Return;");
    }
}
