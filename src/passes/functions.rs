//! Entry points, and the bodies, calls, parameters and results of functions.

use rustc_hash::FxHashMap;

use super::branches::return_at;
use super::{Apply, Edit, Odds, Pass, Polish, Scene, remove};
use crate::spirv::{Function, Id, Instruction, Module, NO_ID, Op, Patch, Type};

pub const ENTRY_POINTS: Pass = Pass::new(
    "entry-points",
    "remove entry points",
    Odds::Bold,
    |scene| {
        let optional = scene.module().entry_points().filter(|entry| !scene.must_keep(&entry.name));
        // Few compilers look at a module that has none.
        let is_last = scene.module().entry_points().count() == 1;
        optional.map(|entry| scene.edit(entry.position, 0).unlikely(is_last)).collect()
    },
    Apply::Together(remove_entry_points),
)
.retrying_unswept()
.only_removing();

pub const BODIES: Pass = Pass::new(
    "bodies",
    "empty a function",
    Odds::Long,
    |scene| scene.each_function(|function| function.span.len() > function.parameters.len() + EMPTY_FUNCTION),
    Apply::Each(|patch, edit| {
        if let Some(function) = patch.module.function_at(edit.position) {
            empty(patch, function);
        }
    }),
)
.retrying_among_dead_code()
.only_removing();

pub const CALLS: Pass = Pass::new(
    "calls",
    "remove every call of a function or an import",
    Odds::Long,
    |scene| scene.each_function(|function| scene.module().calls_of(function.id).next().is_some()),
    Apply::Each(|patch, edit| patch.remove_all(patch.module.calls_of(patch.module[edit.position].result))),
)
.only_removing();

pub const PARAMETERS: Pass = Pass::new(
    "parameters",
    "remove a parameter, and give its uses zero, another parameter or a constant",
    Odds::Likely,
    list_parameters,
    Apply::Together(remove_parameters),
)
.only_removing()
.polishing(Polish::Safe);

pub const RETURNS: Pass = Pass::new(
    "returns",
    "make a function return nothing",
    Odds::Long,
    |scene| {
        let module = scene.module();
        scene.each_function(|f| {
            module.ty(module[f.span.start].result_type) != Type::Void && module.has_free_signature(f)
        })
    },
    Apply::Each(return_nothing),
)
.only_removing();

/// `OpFunction`, a label, a return and `OpFunctionEnd`.
pub const EMPTY_FUNCTION: usize = 4;

fn remove_entry_points(patch: &mut Patch, edits: &[Edit]) {
    let module = patch.module;
    edits.iter().for_each(|&edit| remove(patch, edit));
    for function in edits.iter().map(|edit| module[edit.position].word(1)) {
        if module.users(function).all(|(at, user)| user.op != Op::EntryPoint || patch.is_removed(at)) {
            let modes =
                module.users(function).filter(|(_, user)| matches!(user.op, Op::ExecutionMode | Op::ExecutionModeId));
            patch.remove_all(modes.map(|(at, _)| at));
        }
    }
}

pub fn empty(patch: &mut Patch, function: &Function) {
    let Some(entry) = function.blocks.first() else { return };
    patch.remove_all(entry.body().chain(entry.terminator + 1..function.span.end - 1));
    return_at(patch, function, 0);
}

/// Choice 0 is for unused parameters. A used one becomes zero (1), an earlier parameter (2) or another constant (3).
fn list_parameters(scene: &Scene) -> Vec<Edit> {
    let (module, constants) = (scene.module(), first_constants(scene.module()));
    let mut edits = Vec::new();
    for function in module.functions().iter().filter(|function| module.has_free_signature(function)) {
        for &position in &function.parameters {
            let Instruction { result, result_type, .. } = module[position];
            if module.is_unused(result) {
                edits.push(scene.edit(position, 0));
                continue;
            }
            let has_twin = twin(module, function, position).is_some();
            // A launch's unknown argument often lets a loop or a branch go later, which a constant would not.
            let has_constant = scene.candidate.launch.is_none() && constants.contains_key(&result_type);
            let choices = (1..).zip([module.has_zero(result_type), has_twin, has_constant]);
            edits
                .extend(choices.filter(|&(_, can)| can).map(|(choice, _)| scene.edit(position, choice).unlikely(true)));
        }
    }
    edits
}

/// By type, of the numbers that are not zero.
fn first_constants(module: &Module) -> FxHashMap<Id, Id> {
    let is_nonzero = |it: &&Instruction| it.op == Op::Constant && it.words_from(0).any(|word| word != 0);
    module.globals().iter().rev().filter(is_nonzero).map(|constant| (constant.result_type, constant.result)).collect()
}

fn twin(module: &Module, function: &Function, position: usize) -> Option<usize> {
    let earlier = function.parameters.iter().copied().take_while(|&at| at < position);
    earlier.filter(|&at| module[at].result_type == module[position].result_type).last()
}

fn remove_parameters(patch: &mut Patch, edits: &[Edit]) {
    let (module, constants) = (patch.module, first_constants(patch.module));
    for &Edit { position, choice, .. } in edits {
        let Some(function) = module.function_at(position) else { continue };
        let stand_in = match choice {
            2 => twin(module, function, position).map(|twin| module[twin].result),
            3 => constants.get(&module[position].result_type).copied(),
            _ => None,
        };
        stand_in.into_iter().for_each(|value| patch.substitute(position, value));
        patch.remove_parameter(function, position);
    }
}

fn return_nothing(patch: &mut Patch, edit: Edit) {
    let module = patch.module;
    let Some(function) = module.function_at(edit.position) else { return };
    let void = patch.declare(Op::TypeVoid, NO_ID, []);
    patch.edit(edit.position).result_type = void;
    for block in function.blocks.iter().filter(|block| module[block.terminator].op == Op::ReturnValue) {
        patch.rewrite(block.terminator, Op::Return, []);
    }
    for call in module.calls_of(function.id) {
        patch.compute(call, Op::FunctionCall, void, module[call].operands.clone());
        patch.remove(call);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::*;

    #[needs::executable("spirv-as")]
    #[test]
    fn a_function_loses_its_result() {
        assert_eq!(
            code(&kernel(CALL).declaring(HELPER).after(&RETURNS, 0)),
            "f0: L0: Return; f1: L1: v0 = FunctionCall f0; Store p0 0; Return;"
        );
    }

    #[needs::executable("spirv-as")]
    #[test]
    fn the_last_entry_point_leaves_a_library() {
        let after = kernel(CHAIN).after(&ENTRY_POINTS, 0);
        assert_eq!((count(&after, Op::EntryPoint), count(&after, Op::Function)), (0, 0));
    }
}
