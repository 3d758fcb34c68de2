//! Cuts code out while what remains stays unknown to the compiler and in use.
//!
//! Under this kind of cut a failure depends only on whether its own instructions remain, so halving finds them.

use rspirv::spirv::StorageClass;
use rustc_hash::FxHashSet;

use super::opaque::{self, Ports};
use super::{Apply, Edit, Odds, Pass, Scene, functions};
use crate::launch::root;
use crate::spirv::{Function, Id, Instruction, Module, NO_ID, Op, Operand, Patch};

pub const CUT: Pass = Pass::new(
    "cut",
    "cut out instructions and functions; what they fed gets unknown values, and what fed them stays in use",
    Odds::Bold,
    list,
    Apply::WithPorts(apply),
)
.only_removing();

pub const CALLS: Pass = Pass::new(
    "cut-calls",
    "cut out the calls of a function that fills local variables, which get unknown contents",
    Odds::Bold,
    |scene| {
        let module = scene.module();
        // A function with one call is inlined, and then cut like any other code.
        let is_shared = |function: &Function| module.calls_of(function.id).nth(1).is_some();
        let fills = |call| !module.is_structured() && filled_variables(module, call).next().is_some();
        scene.each_function(|f| !f.blocks.is_empty() && is_shared(f) && module.calls_of(f.id).any(fills))
    },
    Apply::WithPorts(cut_calls),
)
.only_removing();

const MANY_CALLS: usize = 8;

fn is_cuttable(module: &Module, instruction: &Instruction) -> bool {
    match instruction.op {
        Op::Phi | Op::LifetimeStart | Op::LifetimeStop => true,
        Op::Function | Op::FunctionParameter | Op::FunctionEnd | Op::Variable => false,
        // A call goes when all of its callee does, unless there are many and it is not the first.
        Op::FunctionCall => module.function(instruction.word(0)).is_none_or(|callee| {
            let mut calls = module.calls_of(callee.id);
            let is_later = calls.next().is_some_and(|first| module[first].result != instruction.result);
            callee.blocks.is_empty() || is_later && calls.nth(MANY_CALLS - 2).is_some()
        }),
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

fn apply(patch: &mut Patch, ports: &mut Ports, edits: &[Edit]) {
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
    for function in module.functions() {
        match vanishing.contains(&function.id) {
            true if module.is_entry_point(function.id) => functions::empty(patch, function),
            true => patch.remove_all(function.span.clone()),
            false if cut[function.span.clone()].contains(&true) => excise(patch, ports, function, &mut cut),
            false => {}
        }
    }
}

/// The caller's variables that the call gets a pointer into, each with its type.
fn filled_variables(module: &Module, call: usize) -> impl Iterator<Item = (Id, Id)> {
    let roots = module[call].words_from(1).filter_map(|argument| module.def(root(module, argument).0));
    let variables = roots.filter(|it| it.op == Op::Variable && it.word(0) == StorageClass::Function as u32);
    let typed = variables.filter_map(|variable| Some((variable.result, module.pointee(variable.result_type)?)));
    typed.filter(|&(_, ty)| opaque::can_load(module, ty))
}

fn cut_calls(patch: &mut Patch, ports: &mut Ports, edits: &[Edit]) {
    let module = patch.module;
    let mut cut = vec![false; module.instructions().len()];
    edits.iter().flat_map(|edit| module.calls_of(module[edit.position].result)).for_each(|call| cut[call] = true);
    for caller in module.functions() {
        let calls: Vec<usize> = caller.span.clone().filter(|&at| cut[at]).collect();
        for &call in &calls {
            for (variable, ty) in filled_variables(module, call) {
                let contents = ports.source(patch, caller, call, ty);
                patch.insert(call, Instruction::new(Op::Store, NO_ID, NO_ID, [variable, contents].map(Operand::Id)));
            }
        }
        if !calls.is_empty() {
            excise(patch, ports, caller, &mut cut);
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
            "f0: L0: v0 = Variable #7; v1 = IAdd p1 1; v2 = Load v0 #1; v3 = Not v2; Store p0 v3; Store p0 v1 #1; Return;"
        );
    }

    #[needs::executable("spirv-as")]
    #[test]
    fn a_variable_that_calls_filled_gets_unknown_contents() {
        let before = kernel(
            "%own = OpVariable %private Function; %a = OpFunctionCall %void %fill %own; %b = OpFunctionCall %void %fill %own
            %v = OpLoad %int %own; OpStore %out %v; OpReturn",
        )
        .declaring(
            "%filler = OpTypeFunction %void %private; %fill = OpFunction %void None %filler
            %to = OpFunctionParameter %private; %start = OpLabel; OpStore %to %two; OpReturn; OpFunctionEnd",
        );
        assert_eq!(
            code(&before.after(&CALLS, 0)),
            "f0: L0: v0 = Variable #7; v1 = Variable #7; v2 = Load v0 #1; Store v1 v2; v3 = Load v0 #1; Store v1 v3; \
             v4 = Load v1; Store p0 v4; Return;"
        );
    }

    #[needs::executable("spirv-as")]
    #[test]
    fn of_many_calls_the_first_stays() {
        let calls: String = (0..MANY_CALLS).map(|at| format!("%r{at} = OpFunctionCall %int %helper %n;")).collect();
        let before = kernel(format!("{calls} OpReturn").leak()).declaring(HELPER);
        assert_eq!(count(&before.after_on(&CUT, Op::FunctionCall), Op::FunctionCall), 1);
    }

    #[needs::executable("spirv-as")]
    #[test]
    fn cutting_everything_leaves_an_empty_kernel() {
        assert_eq!(code(&kernel(CALL).declaring(HELPER).after(&CUT, 0)), "f0: L0: Return;");
    }
}
