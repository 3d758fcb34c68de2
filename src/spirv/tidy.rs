//! The one step that ends every set of edits.

use rspirv::spirv::Capability;
use rustc_hash::FxHashMap;

use super::{Id, Instruction, Module, NO_ID, Op, Operand, Patch, argument_lists, join, mend, sweep};

/// Each level of calls rebuilds the module, so the rest of a deeper chain is left to the `parameters` pass.
const MOST_CALLS_SWEPT_THROUGH: usize = 16;

/// Whether what the edits left unused is removed with them. Bugs hide in dead code too, so both get a turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sweep {
    Dead,
    Nothing,
}

impl Patch<'_> {
    pub fn finish(mut self, sweep: Sweep) -> Module {
        let base = self.module;
        let (reshaped, touches_types) = (std::mem::take(&mut self.reshaped), self.touches_types);
        let mut module = self.materialise();
        if touches_types {
            module = module.then(merge_equal_types);
        }
        let reshaped: Vec<Id> = reshaped.into_iter().filter(|&id| module.function(id).is_some()).collect();
        let each_reshaped = |module: Module, step: &dyn Fn(&mut Patch, &super::Function)| {
            module
                .then(|patch| reshaped.iter().filter_map(|&id| patch.module.function(id)).for_each(|f| step(patch, f)))
        };
        module = each_reshaped(module, &|patch, function| mend::edges(patch, function, base, sweep));
        module = each_reshaped(module, &mend::placement);
        if sweep == Sweep::Dead {
            module = each_reshaped(module, &|patch, function| join::blocks(patch, function, &|_| true));
            // A parameter that goes takes its arguments with it, and they may be another function's parameters.
            module = module.then(|patch| sweep::newly_dead(patch, base));
            for _ in 0..MOST_CALLS_SWEPT_THROUGH {
                let mut patch = Patch::new(&module);
                sweep::newly_unused_parameters(&mut patch, base);
                if patch.is_empty() {
                    break;
                }
                module = patch.materialise();
                module = module.then(|patch| sweep::newly_dead(patch, base));
            }
        }
        if base.entry_points().next().is_some() {
            module = module.then(allow_no_entry_point);
        }
        module.then(|patch| argument_lists::follow_parameters(patch, base))
    }
}

impl Module {
    /// `None` if it has none.
    pub fn without_debug_info(&self) -> Option<Self> {
        let mut patch = Patch::new(self);
        patch.remove_all((0..self.instructions().len()).filter(|&at| self.is_debug_info(&self[at])));
        (!patch.is_empty()).then(|| patch.finish(Sweep::Dead))
    }

    fn then(self, step: impl FnOnce(&mut Patch)) -> Self {
        let mut patch = Patch::new(&self);
        step(&mut patch);
        if patch.is_empty() { self } else { patch.materialise() }
    }
}

/// Only structs, arrays and decorated pointers may be declared twice.
fn merge_equal_types(patch: &mut Patch) {
    let module = patch.module;
    let mut first: FxHashMap<(Op, Vec<Operand>), Id> = FxHashMap::default();
    let mut merged: FxHashMap<Id, Id> = FxHashMap::default();
    for (position, global) in module.globals().iter().enumerate() {
        let is_aggregate = matches!(global.op, Op::TypeStruct | Op::TypeArray | Op::TypeRuntimeArray);
        let is_decorated_pointer = global.op == Op::TypePointer && module.is_decorated(global.result);
        if !global.op.is_type() || global.result == NO_ID || is_aggregate || is_decorated_pointer {
            continue;
        }
        let mut shape = global.clone();
        shape.map_uses(|id| merged.get(&id).copied().unwrap_or(id));
        let original = *first.entry((global.op, shape.operands.to_vec())).or_insert(global.result);
        if original != global.result {
            merged.insert(global.result, original);
            patch.substitute(position, original);
        }
    }
}

fn allow_no_entry_point(patch: &mut Patch) {
    let linkage = Operand::Literal(Capability::Linkage as u32);
    let is_library = |global: &Instruction| global.op == Op::Capability && global.operands[..] == [linkage];
    let globals = patch.module.globals();
    if !globals.iter().any(|global| global.op == Op::EntryPoint || is_library(global)) {
        patch.insert(0, Instruction::new(Op::Capability, NO_ID, NO_ID, [linkage]));
    }
}
