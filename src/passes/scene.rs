//! What a pass looks at, and the ways to list edits over it.

use super::{Edit, Selection, arguments};
use crate::launch::{Candidate, Trace};
use crate::spirv::{Function, Id, Instruction, Module};

#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub candidate: &'a Candidate,
    /// What the candidate's launch did. It is run only if a pass asks.
    pub trace: &'a dyn Fn() -> Option<&'a Trace>,
    pub selection: &'a Selection,
}

impl<'a> Scene<'a> {
    pub(super) fn module(&self) -> &'a Module {
        &self.candidate.module
    }

    pub(super) fn must_keep(&self, kernel: &str) -> bool {
        self.selection.keeps(kernel) || self.candidate.launch.as_ref().is_some_and(|launch| launch.kernel == kernel)
    }

    /// `origins` names, for a new parameter, the value whose place it takes.
    pub(super) fn with_module(&self, module: Module, origins: &[(Id, Id)]) -> Option<Candidate> {
        let kept = |module: &Module| module.entry_points().filter(|entry| self.must_keep(&entry.name)).count();
        let launch = match &self.candidate.launch {
            Some(launch) => Some(arguments::follow_signature(self, launch, &module, origins)?),
            None => None,
        };
        (kept(&module) == kept(self.module())).then_some(Candidate { module, launch })
    }

    pub(super) fn edit(&self, position: usize, choice: usize) -> Edit {
        Edit { choice: choice as u32, key: self.module()[position].key, weight: 1, is_unlikely: false, position }
    }

    /// An edit for each instruction that `wanted` picks.
    pub(super) fn each(&self, wanted: impl Fn(&Instruction) -> bool) -> Vec<Edit> {
        self.choices(|_, instruction| usize::from(wanted(instruction)))
    }

    /// As many edits for each instruction as `count` says.
    pub(super) fn choices(&self, count: impl Fn(usize, &Instruction) -> usize) -> Vec<Edit> {
        let instructions = self.module().instructions().iter().enumerate();
        instructions
            .flat_map(|(at, instruction)| (0..count(at, instruction)).map(move |choice| self.edit(at, choice)))
            .collect()
    }

    /// As many edits for each reachable block's terminator as `count` says.
    pub(super) fn block_choices(&self, count: impl Fn(&Function, usize) -> usize) -> Vec<Edit> {
        let mut edits = Vec::new();
        for function in self.module().functions() {
            for &block in self.module().flow(function).order() {
                edits.extend(
                    (0..count(function, block)).map(|choice| self.edit(function.blocks[block].terminator, choice)),
                );
            }
        }
        edits
    }

    /// An edit for each function that `wanted` picks, weighed by its length.
    pub(super) fn each_function(&self, wanted: impl Fn(&Function) -> bool) -> Vec<Edit> {
        let functions = self.module().functions().iter().filter(|function| wanted(function));
        functions.map(|function| self.edit(function.span.start, 0).weighing(function.span.len())).collect()
    }
}
