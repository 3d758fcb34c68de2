//! Passes list the edits that a candidate allows and apply any set of them. They know nothing of the search.

mod aggregates;
mod annotations;
mod arguments;
mod blocks;
mod branches;
mod bundles;
mod chains;
mod constants;
mod copies;
mod cut;
mod dead_code;
mod duplicates;
mod features;
mod flatten;
mod functions;
mod generic;
mod indexing;
mod inline;
mod inputs;
mod launch;
mod loops;
mod loss;
mod memory;
mod neighbours;
mod observed;
mod opaque;
mod outline;
mod phis;
mod promote;
mod regions;
mod registry;
mod retype;
mod scene;
mod selection;
mod size;
#[cfg(test)]
mod testing;

mod unlocking;
mod values;
mod variables;
mod vectors;
mod widths;

pub use loss::Loss;
pub use neighbours::neighbours;
pub use registry::catalogue;
pub use scene::Scene;
pub use selection::Selection;
pub use size::Size;
pub use unlocking::unlocking_rewrites;

use crate::launch::{Candidate, Trace};
use crate::spirv::{Function, Id, Key, Module, Patch, Sweep};

pub struct Pass {
    pub name: &'static str,
    pub summary: &'static str,
    pub odds: Odds,
    /// In which modules a refused edit is tried again with the code that it left dead still in place.
    pub retries_unswept: Option<fn(&Module) -> bool>,
    /// Whether its edits take something away, as opposed to saying the same in another way. A refusal of one then
    /// shows that the failure needs some of what went.
    pub only_removes: bool,
    pub polish: Option<Polish>,
    /// Whether the compiler has about as much to do after its likely edits as before.
    pub keeps_the_work: bool,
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
    /// They change a launch's data. With zeros in it, code that was not needed would seem to be.
    Last,
}

/// A pass whose likely edits share a call with those of other such passes, and how seldom a failure needs what it drops.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Polish {
    Safe,
    Risky,
}

enum Apply {
    Each(fn(&mut Patch, Edit)),
    Together(fn(&mut Patch, &[Edit])),
    WithPorts(fn(&mut Patch, &mut opaque::Ports, &[Edit])),
    /// Gives the value, if any, that takes the place of the edit's instruction.
    Substitute(fn(&mut Patch, Edit) -> Option<Id>),
    /// Gets the block that holds the edit's instruction.
    InBlock(fn(&mut Patch, &Function, usize)),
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

impl Pass {
    const fn new(
        name: &'static str,
        summary: &'static str,
        odds: Odds,
        list: fn(&Scene) -> Vec<Edit>,
        apply: Apply,
    ) -> Self {
        Self {
            name,
            summary,
            odds,
            retries_unswept: None,
            only_removes: false,
            polish: None,
            keeps_the_work: false,
            list,
            apply,
        }
    }

    const fn retrying_unswept(self) -> Self {
        Self { retries_unswept: Some(|_| true), ..self }
    }

    /// For a pass that would otherwise ask about nearly every instruction twice.
    const fn retrying_among_dead_code(self) -> Self {
        Self { retries_unswept: Some(dead_code::has_unused_value), ..self }
    }

    const fn only_removing(self) -> Self {
        Self { only_removes: true, ..self }
    }

    const fn polishing(self, polish: Polish) -> Self {
        Self { polish: Some(polish), ..self }
    }

    const fn keeping_the_work(self) -> Self {
        Self { keeps_the_work: true, ..self }
    }

    /// The odds of its edits that are unlikely.
    pub fn longest_odds(&self) -> Odds {
        if matches!(self.apply, Apply::Launch) { Odds::Last } else { Odds::Long }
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
            Apply::WithPorts(apply) => apply(&mut patch, &mut opaque::Ports::new(scene), edits),
            Apply::Substitute(replacement) => {
                for &edit in edits {
                    if let Some(id) = replacement(&mut patch, edit) {
                        patch.substitute(edit.position, id);
                    }
                }
            }
            Apply::InBlock(apply) => {
                for (function, block) in edits.iter().filter_map(|edit| scene.module().block_at(edit.position)) {
                    apply(&mut patch, function, block);
                }
            }
            Apply::Traced(apply) => {
                let trace = (scene.trace)()?;
                edits.iter().for_each(|&edit| apply(&mut patch, trace, edit));
            }
            Apply::Launch => return launch::simplify(scene, *edits.first()?),
        }
        let origins = patch.take_origins();
        scene.with_module(patch.finish(sweep), &origins)
    }
}

impl Edit {
    /// Instructions that are alike, in the module that the edit was listed for, tend to be alike in being needed.
    pub fn likeness(&self, module: &Module) -> (u16, bool) {
        let instruction = &module[self.position];
        let is_zero_or_one = |bits| bits == 0 || Some(bits) == module.bits_of_one(instruction.result_type);
        (instruction.opcode(), module.constant_bits(instruction.result).is_some_and(is_zero_or_one))
    }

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
