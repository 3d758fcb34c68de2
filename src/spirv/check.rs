//! The structural check: what an edit could break and a consumer relies on, whether or not spirv-val looks at it.

use rustc_hash::FxHashSet;

use super::{Function, Key, Module, NO_ID, Op, argument_lists};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Flaw {
    UndefinedId,
    RedefinedId,
    UseNotDominated,
    MissingTerminator,
    CodeAfterTerminator,
    JumpOutOfFunction,
    PhiDisagreesWithPredecessors,
    CallDisagreesWithCallee,
    UndefinedImage,
    ArgumentListDisagreesWithKernel,
    ImportRetyped,
    ExternalUndeclared,
    BreaksEnvironment,
}

impl Module {
    /// A flaw that the edit from `base` to this module added. Every candidate is asked this, before it is renumbered.
    pub fn added_flaw(&self, base: &Self) -> Option<Flaw> {
        let added = self.flaws().iter().find(|flaw| !base.flaws().contains(flaw)).map(|&(_, flaw)| flaw);
        added
            .or_else(|| self.retypes_import_of(base).then_some(Flaw::ImportRetyped))
            .or_else(|| self.loses_declaration_of(base).then_some(Flaw::ExternalUndeclared))
            .or_else(|| self.adds_breach_to(base).then_some(Flaw::BreaksEnvironment))
    }

    /// Each flaw that the module shows by itself, with the instruction that has it.
    pub fn flaws(&self) -> &FxHashSet<(Key, Flaw)> {
        self.flaws.get_or_init(|| self.find_flaws())
    }

    fn find_flaws(&self) -> FxHashSet<(Key, Flaw)> {
        let mut flaws = FxHashSet::default();
        let mut report = |position: usize, flaw| {
            flaws.insert((self[position].key, flaw));
        };
        for (position, instruction) in self.instructions().iter().enumerate() {
            if instruction.uses().any(|id| self.def(id).is_none()) {
                report(position, Flaw::UndefinedId);
            }
            if instruction.result != NO_ID && self.position(instruction.result) != Some(position) {
                report(position, Flaw::RedefinedId);
            }
            let callee = (instruction.op == Op::FunctionCall).then(|| self.function(instruction.word(0)));
            if callee.is_some_and(|callee| callee.is_none_or(|f| f.parameters.len() + 1 != instruction.operands.len()))
            {
                report(position, Flaw::CallDisagreesWithCallee);
            }
        }
        self.functions().iter().for_each(|function| self.check_blocks(function, &mut report));
        self.undefined_images().into_iter().for_each(|at| report(at, Flaw::UndefinedImage));
        argument_lists::mismatched(self).into_iter().for_each(|at| report(at, Flaw::ArgumentListDisagreesWithKernel));
        flaws
    }

    fn check_blocks(&self, function: &Function, report: &mut impl FnMut(usize, Flaw)) {
        let flow = self.flow(function);
        for (block, predecessors) in function.blocks.iter().zip(&flow.predecessors) {
            let terminator = &self[block.terminator];
            if !terminator.is_terminator() && terminator.is_known() {
                report(block.span.start, Flaw::MissingTerminator);
            }
            if terminator.successors().any(|label| self.block_index(function, label).is_none()) {
                report(block.terminator, Flaw::JumpOutOfFunction);
            }
            for position in block.span.clone().filter(|&position| !self.is_debug_info(&self[position])) {
                if position > block.terminator {
                    report(position, Flaw::CodeAfterTerminator);
                }
                if self.unavailable_operands(position).next().is_some() {
                    report(position, Flaw::UseNotDominated);
                }
            }
            for phi in self.phis(block) {
                let mut parents: Vec<_> =
                    self[phi].incoming().map(|(_, from)| self.block_index(function, from)).collect();
                parents.sort_unstable();
                parents.dedup();
                if !parents.into_iter().eq(predecessors.iter().copied().map(Some)) {
                    report(phi, Flaw::PhiDisagreesWithPredecessors);
                }
            }
        }
    }
}
