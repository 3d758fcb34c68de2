//! Shrinks the launch.

use super::{Apply, Edit, Odds, Pass, Scene};
use crate::launch::{Candidate, Launch, SHORT_RANGE};
use crate::spirv::Key;

pub const LAUNCH: Pass = Pass::new(
    "launch",
    "shrink the launch's range, buffers and values",
    Odds::Bold,
    |scene| {
        let simplifications = scene.candidate.launch.iter().flat_map(Launch::simplifications);
        // A cut of a long range that was refused may do once the range has changed.
        let key =
            scene.candidate.launch.as_ref().map(Launch::work_items).filter(|&items| items > SHORT_RANGE).unwrap_or(0);
        // Fewer work-items make more values constant and fewer cuts race. The data can wait.
        let edit = |(rank, (choice, cuts_range)): (usize, (u32, bool))| Edit {
            choice,
            key: if cuts_range { key as Key } else { 0 },
            weight: u32::MAX - rank as u32,
            is_unlikely: !cuts_range,
            position: 0,
        };
        simplifications.enumerate().map(edit).collect()
    },
    Apply::Launch,
);

pub fn simplify(scene: &Scene, edit: Edit) -> Option<Candidate> {
    let launch = scene.candidate.launch.as_ref()?.simplified(edit.choice)?;
    launch.check(scene.module()).ok()?;
    Some(Candidate { module: scene.module().clone(), launch: Some(launch) })
}
