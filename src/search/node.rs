//! A candidate with what the search has worked out about it.

use std::sync::{Arc, OnceLock};

use super::Search;
use super::tactic::Tactic;
use crate::launch::{Candidate, Digest, Trace};
use crate::passes::{Edit, Scene, Size};
use crate::spirv::Sweep;

pub struct Node {
    pub candidate: Arc<Candidate>,
    pub size: Size,
    digest: OnceLock<Digest>,
    trace: OnceLock<Option<Trace>>,
    /// By selected pass.
    edits: Vec<OnceLock<Vec<Edit>>>,
}

impl Node {
    pub fn new(candidate: Arc<Candidate>, search: &Search) -> Self {
        Self {
            size: Size::of(&candidate),
            candidate,
            digest: OnceLock::new(),
            trace: OnceLock::new(),
            edits: search.selection.passes().map(|_| OnceLock::new()).collect(),
        }
    }

    pub fn digest(&self) -> &Digest {
        self.digest.get_or_init(|| self.candidate.digest())
    }

    /// The structural check: whether `edited` has no flaw that this one lacks.
    pub fn is_as_sound(&self, edited: &Candidate) -> bool {
        edited.module.added_flaw(&self.candidate.module).is_none()
    }

    pub fn with_scene<T>(&self, search: &Search, look: impl FnOnce(&Scene) -> T) -> T {
        let run = || self.candidate.launch.as_ref().and_then(|_| search.judge.trace(&self.candidate));
        look(&Scene {
            candidate: &self.candidate,
            trace: &|| self.trace.get_or_init(run).as_ref(),
            selection: search.selection,
        })
    }

    /// What these edits make, and its size, if that is smaller.
    pub fn edited(&self, search: &Search, tactic: &Tactic, group: &[Edit]) -> Option<(Candidate, Size)> {
        let apply = |scene: &Scene| tactic.pass.apply(scene, group, tactic.sweep);
        let edited = (!group.is_empty()).then(|| self.with_scene(search, apply))??;
        let size = Size::of(&edited);
        (size < self.size).then_some((edited, size))
    }

    pub fn edits(&self, search: &Search, tactic: &Tactic) -> Vec<Edit> {
        if tactic.sweep == Sweep::Nothing
            && !tactic.pass.retries_unswept.is_some_and(|pays| pays(&self.candidate.module))
        {
            return Vec::new();
        }
        let listed =
            self.edits[tactic.pass_index].get_or_init(|| self.with_scene(search, |scene| tactic.pass.edits(scene)));
        listed.iter().copied().filter(|edit| tactic.takes(edit)).collect()
    }
}
