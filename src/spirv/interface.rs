//! The variables that an entry point lists, and the locations of a shader's outputs.

use std::collections::BTreeSet;

use rspirv::spirv::{Decoration, StorageClass};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Id, Instruction, Module, NO_ID, Op, Operand, Patch, Type};

impl Module {
    /// Whether an entry point lists the global variables of this storage class.
    pub(super) fn lists_variables_in(&self, storage: u32) -> bool {
        self.version() >= (1, 4) || [StorageClass::Input as u32, StorageClass::Output as u32].contains(&storage)
    }

    /// The first location after those of the outputs.
    pub(super) fn free_location(&self) -> u32 {
        let is_output =
            |global: &&Instruction| global.op == Op::Variable && global.word(0) == StorageClass::Output as u32;
        let end = |output: &Instruction| {
            let ty = self.pointee(output.result_type)?;
            let members = self.users(ty).map(|(_, user)| user).filter(|user| user.op == Op::MemberDecorate);
            let members = members.filter(|user| user.word(2) == Decoration::Location as u32).map(|user| user.word(3));
            let own = self.decoration(output.result, Decoration::Location).map(|location| location.word(2));
            Some(members.chain(own).max()?.saturating_add(self.locations(ty)))
        };
        self.globals().iter().filter(is_output).filter_map(end).max().unwrap_or(0)
    }

    /// How many locations a value of this type takes.
    pub(super) fn locations(&self, ty: Id) -> u32 {
        match self.ty(ty) {
            Type::Vector { element, count: 3.. } if self.def(element).is_some_and(|scalar| scalar.word(0) == 64) => 2,
            Type::Matrix { column, count } => self.locations(column).saturating_mul(count),
            Type::Array { element, length } => self.locations(element).saturating_mul(length.unwrap_or(1) as u32),
            Type::Struct { members } => members.into_iter().fold(0, |sum, ty| sum.saturating_add(self.locations(ty))),
            _ => 1,
        }
    }
}

/// Makes each entry point list the variables that it uses, once each, and none of a class that it may not list.
pub(super) fn complete(patch: &mut Patch) {
    let module = patch.module;
    let is_variable = |global: &&Instruction| matches!(global.op, Op::Variable | Op::UntypedVariableKHR);
    let is_listable = |variable: &&Instruction| module.lists_variables_in(variable.word(0));
    let mut uses: FxHashMap<Id, Vec<Id>> = FxHashMap::default();
    for variable in module.globals().iter().filter(is_variable).filter(is_listable) {
        functions_using(module, variable.result)
            .into_iter()
            .for_each(|f| uses.entry(f).or_default().push(variable.result));
    }
    let mut callees: FxHashMap<Id, FxHashSet<Id>> = FxHashMap::default();
    for function in module.functions() {
        let calls = module.instructions()[function.span.clone()].iter().filter(|call| call.op == Op::FunctionCall);
        callees.insert(function.id, calls.map(|call| call.word(0)).collect());
    }
    for entry in module.entry_points() {
        let (mut used, mut seen, mut pending) = (BTreeSet::new(), FxHashSet::default(), vec![entry.function]);
        while let Some(function) = pending.pop() {
            used.extend(uses.get(&function).into_iter().flatten().copied());
            pending.extend(callees.get(&function).into_iter().flatten().filter(|&&callee| seen.insert(callee)));
        }
        let declaration = &module[entry.position];
        let start = declaration.string(2).1.min(declaration.operands.len());
        let may_be_listed = |&id: &Id| module.def(id).filter(is_variable).is_none_or(|variable| is_listable(&variable));
        let mut listed = FxHashSet::default();
        let mut interface: Vec<Id> = declaration.words_from(start).filter(may_be_listed).collect();
        interface.retain(|&id| listed.insert(id) || module.version() < (1, 4));
        interface.extend(used.into_iter().filter(|id| !listed.contains(id)));
        if !interface.iter().copied().eq(declaration.words_from(start)) {
            let operands = &mut patch.edit(entry.position).operands;
            operands.truncate(start);
            operands.extend(interface.into_iter().map(Operand::Id));
        }
    }
}

/// Directly, or through constants and initialisers.
fn functions_using(module: &Module, variable: Id) -> FxHashSet<Id> {
    let (mut functions, mut seen, mut pending) = (FxHashSet::default(), FxHashSet::default(), vec![variable]);
    while let Some(id) = pending.pop() {
        for (at, user) in module.users(id) {
            match module.function_at(at) {
                Some(function) => functions.extend([function.id]),
                None if user.result != NO_ID && seen.insert(user.result) => pending.push(user.result),
                None => {}
            }
        }
    }
    functions
}
