//! Passes list the edits that a candidate allows and apply any set of them. They know nothing of the search.

mod aggregates;
mod annotations;
mod arguments;
mod blocks;
mod branches;
mod chains;
mod constants;
mod cut;
mod dead_code;
mod duplicates;
mod features;
mod flatten;
mod functions;
mod indexing;
mod inline;
mod inputs;
mod loops;
mod memory;
mod observed;
mod opaque;
mod phis;
mod promote;
mod registry;
mod retype;
mod selection;
mod size;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod validity;
mod values;
mod variables;

pub use inline::unlocking_rewrites;
pub use registry::catalogue;
pub use selection::{Selection, neighbours};
pub use size::Size;

use crate::launch::{Candidate, Trace};
use crate::spirv::{Function, Id, Instruction, Key, Module, Op, Patch, Sweep};

pub struct Pass {
    pub name: &'static str,
    pub summary: &'static str,
    pub odds: Odds,
    /// Whether a refused edit is tried again with the code that it left dead still in place.
    pub retries_unswept: bool,
    list: fn(&Scene) -> Vec<Edit>,
    apply: Apply,
}

/// How often a pass's edits keep a failure, which decides when and in what groups they are tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Odds {
    /// Most do, and together they remove much of a module.
    Bold,
    /// Most do, for a small gain.
    Likely,
    /// Few do, once the others have run.
    Long,
}

enum Apply {
    Each(fn(&mut Patch, Edit)),
    Together(fn(&mut Patch, &[Edit])),
    Traced(fn(&mut Patch, &Trace, Edit)),
    /// The edit's choice names a simplification of the launch.
    Launch,
}

/// One thing that a pass could do to one instruction.
#[derive(Clone, Copy, Debug)]
pub struct Edit {
    /// Which of the pass's alternatives. Only edits with the same choice are tried together.
    pub choice: u32,
    pub key: Key,
    /// Roughly how many instructions it removes.
    pub weight: u32,
    /// Whether it has long odds, whatever those of its pass.
    pub is_unlikely: bool,
    position: usize,
}

/// What a pass may look at.
#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub candidate: &'a Candidate,
    /// What the candidate's launch did. It is run only if a pass asks.
    pub trace: &'a dyn Fn() -> Option<&'a Trace>,
    pub selection: &'a Selection,
}

impl Pass {
    const fn new(
        name: &'static str,
        summary: &'static str,
        odds: Odds,
        list: fn(&Scene) -> Vec<Edit>,
        apply: Apply,
    ) -> Self {
        Self { name, summary, odds, retries_unswept: false, list, apply }
    }

    const fn retrying_unswept(self) -> Self {
        Self { retries_unswept: true, ..self }
    }

    /// Sorted by choice and key.
    pub fn edits(&self, scene: &Scene) -> Vec<Edit> {
        let mut edits = (self.list)(scene);
        edits.sort_by_key(|edit| (edit.choice, edit.key));
        edits
    }

    /// The candidate that these of the scene's edits make. `None` if it would lack a kernel that must stay, or if
    /// its launch would not fit.
    pub fn apply(&self, scene: &Scene, edits: &[Edit], sweep: Sweep) -> Option<Candidate> {
        let mut patch = Patch::new(scene.module());
        match self.apply {
            Apply::Each(apply) => edits.iter().for_each(|&edit| apply(&mut patch, edit)),
            Apply::Together(apply) => apply(&mut patch, edits),
            Apply::Traced(apply) => {
                let trace = (scene.trace)()?;
                edits.iter().for_each(|&edit| apply(&mut patch, trace, edit));
            }
            Apply::Launch => return arguments::simplify_launch(scene, *edits.first()?),
        }
        let origins = patch.take_origins();
        scene.with_module(patch.finish(sweep), &origins)
    }
}

impl<'a> Scene<'a> {
    fn module(&self) -> &'a Module {
        &self.candidate.module
    }

    fn must_keep(&self, kernel: &str) -> bool {
        self.selection.keeps(kernel) || self.candidate.launch.as_ref().is_some_and(|launch| launch.kernel == kernel)
    }

    /// `origins` names, for a new parameter, the value whose place it takes.
    fn with_module(&self, module: Module, origins: &[(Id, Id)]) -> Option<Candidate> {
        let kept = |module: &Module| module.entry_points().filter(|entry| self.must_keep(&entry.name)).count();
        let launch = match &self.candidate.launch {
            Some(launch) => Some(arguments::follow_signature(self, launch, &module, origins)?),
            None => None,
        };
        (kept(&module) == kept(self.module())).then_some(Candidate { module, launch })
    }

    fn edit(&self, position: usize, choice: usize) -> Edit {
        Edit { choice: choice as u32, key: self.module()[position].key, weight: 1, is_unlikely: false, position }
    }

    /// An edit for each instruction that `wanted` picks.
    fn each(&self, wanted: impl Fn(&Instruction) -> bool) -> Vec<Edit> {
        self.choices(|_, instruction| usize::from(wanted(instruction)))
    }

    /// As many edits for each instruction as `count` says.
    fn choices(&self, count: impl Fn(usize, &Instruction) -> usize) -> Vec<Edit> {
        let instructions = self.module().instructions().iter().enumerate();
        instructions
            .flat_map(|(at, instruction)| (0..count(at, instruction)).map(move |choice| self.edit(at, choice)))
            .collect()
    }

    /// As many edits for each reachable block's terminator as `count` says.
    fn block_choices(&self, count: impl Fn(&Function, usize) -> usize) -> Vec<Edit> {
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
    fn each_function(&self, wanted: impl Fn(&Function) -> bool) -> Vec<Edit> {
        let functions = self.module().functions().iter().filter(|function| wanted(function));
        functions.map(|function| self.edit(function.span.start, 0).weighing(function.span.len())).collect()
    }
}

impl Edit {
    fn unlikely(self, is_unlikely: bool) -> Self {
        Self { is_unlikely, ..self }
    }

    fn weighing(self, instructions: usize) -> Self {
        Self { weight: instructions as u32, ..self }
    }
}

fn remove(patch: &mut Patch, edit: Edit) {
    patch.remove(edit.position);
}

/// The specification numbers related instructions in runs.
fn is_within(instruction: &Instruction, first: Op, last: Op) -> bool {
    (first as u16..=last as u16).contains(&instruction.opcode())
}
