//! The candidates that are one edit away.

use std::sync::LazyLock;

use super::{Scene, Selection};
use crate::launch::Candidate;
use crate::spirv::Sweep;

/// What each single edit makes of `candidate`, with the name of its pass. Ids keep their numbers.
pub fn neighbours(candidate: &Candidate) -> impl Iterator<Item = (&'static str, Candidate)> {
    static EVERY_PASS: LazyLock<Selection> = LazyLock::new(Selection::default);
    let scene = Scene { candidate, trace: &|| None, selection: &EVERY_PASS };
    let edits = EVERY_PASS.passes().flat_map(move |pass| pass.edits(&scene).into_iter().map(move |edit| (pass, edit)));
    edits
        .filter_map(move |(pass, edit)| Some((pass.name, pass.apply(&scene, &[edit], Sweep::Dead)?)))
        .filter(|(_, neighbour)| neighbour.module.added_flaw(&candidate.module).is_none())
}
