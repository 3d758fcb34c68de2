//! Which program-scope variables a kernel uses, and whether they must still have their initial values.

use rspirv::spirv::{Decoration, StorageClass};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::spirv::{Id, Instruction, Module, NO_ID, Op};

pub struct Variable {
    /// The id of its unit, and its own there.
    pub key: (u64, Id),
    /// By which the host can ask for it. `None` stands for any.
    pub names: Option<Vec<String>>,
    /// Whether some kernel may store to it.
    is_written: bool,
    /// Whether another module of the link has one of its name.
    pub is_shared: bool,
}

/// How many launches have used each variable.
#[derive(Default)]
pub struct Uses(FxHashMap<(u64, Id), u64>);

impl Variable {
    /// For a source, of which only the driver knows more.
    pub fn any_of(unit: u64) -> Self {
        Self { key: (unit, NO_ID), names: None, is_written: true, is_shared: false }
    }
}

impl Uses {
    pub fn count(&mut self, variables: &[Variable]) {
        variables.iter().for_each(|variable| *self.0.entry(variable.key).or_default() += 1);
    }

    /// Who may have changed it before a launch that has been counted. `exposed` are the names that the host asked for.
    pub fn changer(&self, variable: &Variable, exposed: &[String]) -> Option<&'static str> {
        if exposed.iter().any(|name| variable.names.as_ref().is_none_or(|names| names.contains(name))) {
            return Some("the host");
        }
        (variable.is_written && self.0.get(&variable.key).is_some_and(|&launches| launches > 1))
            .then_some("an earlier launch")
    }
}

/// Those that a kernel of `modules[own]` leads to, in any of the linked modules. Each comes with its unit's id.
pub fn used_by(modules: &[(u64, &Module)], own: usize, kernel: &str) -> Vec<Variable> {
    let mut exports = FxHashMap::default();
    for (index, (_, module)) in modules.iter().enumerate() {
        let defined = module.symbols().filter(|(_, own)| !own.is_import);
        exports.extend(defined.map(|(id, own)| (own.name, (index, id))));
    }
    let entries = modules[own].1.entry_points().filter(|entry| entry.name == kernel);
    let mut pending: Vec<_> = entries.map(|entry| (own, entry.function)).collect();
    let (mut seen, mut found) = (FxHashSet::from_iter(pending.clone()), Vec::new());
    while let Some((index, id)) = pending.pop() {
        let (unit, module) = modules[index];
        let body = match module.function(id) {
            Some(function) => &module.instructions()[function.span.clone()],
            None => module.def(id).map_or(&[][..], std::slice::from_ref),
        };
        let is_outside = |&id: &Id| module.function(id).is_some() || module.position(id) < Some(module.globals().len());
        let used = body.iter().filter(|it| !module.is_debug_info(it)).flat_map(Instruction::ids).filter(is_outside);
        let linked = module.linkage(id).map(|own| own.name);
        let definition = linked.as_ref().and_then(|name| exports.get(name)).copied();
        pending.extend(used.map(|id| (index, id)).chain(definition).filter(|next| seen.insert(*next)));
        if module.def(id).is_some_and(|declaration| is_changeable(module, declaration)) {
            let has = |module: &Module, name: &str| module.symbols().any(|(_, own)| own.name == name);
            let is_shared = linked.is_some_and(|name| modules.iter().filter(|it| has(it.1, &name)).count() > 1);
            let is_written = is_shared || may_be_written(module, id);
            found.push(Variable { key: (unit, id), names: Some(names(module, id)), is_written, is_shared });
        }
    }
    found
}

fn is_changeable(module: &Module, declaration: &Instruction) -> bool {
    const GLOBAL: [StorageClass; 3] =
        [StorageClass::CrossWorkgroup, StorageClass::DeviceOnlyINTEL, StorageClass::HostOnlyINTEL];
    let has = |decoration| module.decoration(declaration.result, decoration).is_some();
    matches!(declaration.op, Op::Variable | Op::UntypedVariableKHR)
        && GLOBAL.iter().any(|&class| declaration.word(0) == class as u32)
        && !has(Decoration::Constant)
        && !has(Decoration::BuiltIn)
}

fn names(module: &Module, variable: Id) -> Vec<String> {
    /// `HostAccessINTEL`, and its number in the extension's first form.
    const HOST_ACCESS: [u32; 2] = [6188, 6147];
    let decorations = module.users(variable).map(|(_, user)| user).filter(|user| user.op == Op::Decorate);
    let for_host = decorations.filter(|it| HOST_ACCESS.contains(&it.word(1))).map(|it| it.string(3).0);
    for_host.chain(module.linkage(variable).map(|own| own.name)).chain(module.name(variable)).collect()
}

/// Unless every pointer that is made from it is only loaded from.
fn may_be_written(module: &Module, variable: Id) -> bool {
    let (mut pending, mut seen) = (vec![variable], FxHashSet::default());
    while let Some(pointer) = pending.pop() {
        for (_, user) in module.dependents(pointer) {
            match user.op {
                Op::Load | Op::EntryPoint => {}
                Op::AccessChain
                | Op::InBoundsAccessChain
                | Op::PtrAccessChain
                | Op::InBoundsPtrAccessChain
                | Op::Bitcast
                | Op::PtrCastToGeneric
                | Op::SpecConstantOp => pending.extend(seen.insert(user.result).then_some(user.result)),
                _ => return true,
            }
        }
    }
    false
}
