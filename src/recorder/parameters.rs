//! Turns program-scope variables into parameters of a kernel, which is how a launch can hold their values.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::spirv::{Header, Id, Instruction, Module, NO_ID, Op, Operand};

/// The kernel takes a pointer for each variable after its own parameters, and hands them to the functions that need
/// them. Other kernels hand those the variables themselves. `None` if a constant or a function pointer is in the way.
pub fn pass_variables(module: &Module, kernel: &str, variables: &[Id]) -> Option<Module> {
    let entry = module.entry_points().find(|entry| entry.name == kernel)?.function;
    let takers = takers(module, entry, variables)?;
    let pointer_types: Vec<_> = variables.iter().map(|&variable| module.type_of(variable)).collect();
    let mut ids = module.id_limit()..;
    let (mut globals, mut code) = (module.globals().to_vec(), Vec::new());
    // These list the kernel's parameters, and IGC crashes if they do not match.
    let is_list = |text: String| text.starts_with("kernel_arg_") && text.contains(&format!(".{kernel}."));
    for string in globals.iter_mut().filter(|global| global.op == Op::String && is_list(global.string(0).0)) {
        string.operands = Operand::string("").collect();
    }
    for function in module.functions() {
        let mut body = module.instructions()[function.span.clone()].to_vec();
        for call in body.iter_mut().filter(|it| it.op == Op::FunctionCall && takers.contains(&it.word(0))) {
            call.operands.extend(variables.iter().copied().map(Operand::Id));
        }
        if takers.contains(&function.id) {
            let parameters: FxHashMap<_, _> = variables.iter().copied().zip(&mut ids).collect();
            body.iter_mut().for_each(|it| it.map_uses(|id| parameters.get(&id).copied().unwrap_or(id)));
            let parts = module.def(body[0].word(1))?.ids().chain(pointer_types.iter().copied());
            let ty = Instruction::new(Op::TypeFunction, NO_ID, ids.next()?, parts.map(Operand::Id));
            let known = globals.iter().find(|it| it.op == ty.op && it.operands == ty.operands).map(|it| it.result);
            *body[0].operands.get_mut(1)? = Operand::Id(known.unwrap_or(ty.result));
            globals.extend(known.is_none().then_some(ty));
            let declare = |(variable, &ty)| Instruction::new(Op::FunctionParameter, ty, parameters[variable], []);
            let end = function.parameters.last().map_or(0, |last| last - function.span.start) + 1;
            body.splice(end..end, variables.iter().zip(&pointer_types).map(declare));
        }
        code.extend(body);
    }
    Some(Module::new(Header { bound: ids.start, ..module.header }, [globals, code].concat()))
}

/// The kernel, and the functions on its way to a use of a variable.
fn takers(module: &Module, entry: Id, variables: &[Id]) -> Option<FxHashSet<Id>> {
    let (mut called, mut pending) = (FxHashSet::from_iter([entry]), vec![entry]);
    while let Some(function) = pending.pop() {
        let calls = module.instructions()[module.function(function)?.span.clone()].iter();
        let callees = calls.filter(|it| it.op == Op::FunctionCall).map(|call| call.word(0));
        pending.extend(callees.filter(|&callee| called.insert(callee)));
    }
    let (mut takers, mut pending) = (FxHashSet::default(), variables.to_vec());
    while let Some(used) = pending.pop() {
        for (position, user) in module.dependents(used) {
            if used == entry && user.op == Op::EntryPoint {
                continue;
            }
            let function = module.function_at(position)?.id;
            (variables.contains(&used) || user.op == Op::FunctionCall && user.word(0) == used).then_some(())?;
            pending.extend((called.contains(&function) && takers.insert(function)).then_some(function));
        }
    }
    takers.contains(&entry).then_some(takers)
}
