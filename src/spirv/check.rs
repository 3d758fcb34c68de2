//! The structural check: what an edit could break and any consumer relies on.

use rustc_hash::FxHashSet;

use super::{Function, Key, Module, NO_ID, Op};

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
}

impl Module {
    /// Each flaw with the instruction that has it. An edit may keep the flaws of its input but must add none.
    pub fn flaws(&self) -> FxHashSet<(Key, Flaw)> {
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
