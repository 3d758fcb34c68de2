//! A unique name for each id.

use rustc_hash::{FxHashMap, FxHashSet};

use super::operands::has_only_literals;
use super::roles::role;
use crate::spirv::{Id, Instruction, Module, NO_ID};

/// An id that has no name is written as its number.
#[derive(Default)]
pub struct Names {
    names: FxHashMap<Id, String>,
    /// The role that each name was made from.
    roles: FxHashMap<Id, String>,
    taken: FxHashSet<String>,
    /// By role, the last number that was tried.
    counts: FxHashMap<String, usize>,
}

impl Module {
    /// The ids that text must give as numbers, because a word that equals one may be a literal.
    fn numeric_ids(&self) -> impl Iterator<Item = Id> {
        self.instructions().iter().filter(|it| !has_only_literals(it)).flat_map(Instruction::pinned)
    }

    /// Whether spirv-as needs `--preserve-numeric-ids` even for the readable text of this module.
    pub fn needs_numeric_ids(&self) -> bool {
        self.numeric_ids().next().is_some()
    }
}

impl Names {
    /// For `base` itself, or for an edit of it, in which whatever is still the same thing keeps its name.
    pub fn of(module: &Module, base: &Module) -> Self {
        let earlier = if std::ptr::eq(module, base) { Self::default() } else { Self::of(base, base) };
        let mut names = Self::default();
        names.taken.extend(earlier.names.iter().filter(|(id, _)| module.def(**id).is_some()).map(|(_, it)| it.clone()));
        let numeric: FxHashSet<Id> = module.numeric_ids().collect();
        for definition in in_naming_order(module).filter(|it| it.result != NO_ID && !numeric.contains(&it.result)) {
            let id = definition.result;
            if names.names.contains_key(&id) {
                continue;
            }
            let role = role(module, definition, &names);
            // The name of a type or a constant says what it is, and must stay true.
            let is_declared = definition.op.is_type() || definition.op.is_constant();
            let is_same = earlier.roles.get(&id) == Some(&role)
                || base.def(id).is_some_and(|old| {
                    old.op == definition.op
                        && (!is_declared || old.operands == definition.operands && !names.renames(old, &earlier))
                });
            let name = earlier.names.get(&id).filter(|_| is_same).cloned().unwrap_or_else(|| names.unused(&role));
            names.names.insert(id, name);
            names.roles.insert(id, role);
        }
        for id in module.instructions().iter().flat_map(Instruction::uses).filter(|&id| module.def(id).is_none()) {
            if !names.names.contains_key(&id) && !numeric.contains(&id) {
                let name = names.unused("undefined");
                names.names.insert(id, name);
            }
        }
        names
    }

    /// Whether something that `instruction` uses has had to change its name.
    fn renames(&self, instruction: &Instruction, earlier: &Self) -> bool {
        instruction.uses().any(|id| self.get(id).is_some_and(|name| Some(name) != earlier.get(id)))
    }

    /// `sum`, `sum2`, `sum3`; or `i32_1`, `i32_1_2`; or, for the role `bb#`, `bb1`, `bb2`.
    fn unused(&mut self, role: &str) -> String {
        let count = self.counts.entry(role.into()).or_default();
        loop {
            *count += 1;
            let name = match role.strip_suffix('#') {
                Some(stem) => format!("{stem}{count}"),
                None if *count == 1 => role.into(),
                None if role.ends_with(|last: char| last.is_ascii_digit()) => format!("{role}_{count}"),
                None => format!("{role}{count}"),
            };
            if self.taken.insert(name.clone()) {
                return name;
            }
        }
    }

    pub fn are_numbers(&self) -> bool {
        self.names.is_empty()
    }

    pub(super) fn get(&self, id: Id) -> Option<&str> {
        self.names.get(&id).map(String::as_str)
    }

    pub fn id(&self, id: Id) -> String {
        self.get(id).map_or_else(|| format!("%{id}"), |name| format!("%{name}"))
    }
}

/// Who comes first gets the plainer name: the entry points, the declarations, and then the entry points' code.
/// Some come twice.
fn in_naming_order(module: &Module) -> impl Iterator<Item = &Instruction> {
    let entries: FxHashSet<Id> = module.entry_points().map(|entry| entry.function).collect();
    let kernels: Vec<_> = module.functions().iter().filter(|function| entries.contains(&function.id)).collect();
    let heads: Vec<_> = kernels.iter().map(|kernel| &module[kernel.span.start]).collect();
    let functions = module.functions().iter().map(|function| &module[function.span.start]);
    let code = kernels.into_iter().flat_map(|kernel| &module.instructions()[kernel.span.clone()]);
    heads.into_iter().chain(module.globals()).chain(functions).chain(code).chain(module.instructions())
}
