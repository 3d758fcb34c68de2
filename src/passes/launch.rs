//! Shrinks the launch.

use super::{Apply, Edit, Odds, Pass, Scene};
use crate::launch::{Candidate, Launch};

pub const LAUNCH: Pass = Pass::new(
    "launch",
    "shrink the launch's range, buffers and values",
    Odds::Bold,
    |scene| {
        let simplifications = scene.candidate.launch.iter().flat_map(Launch::simplifications);
        // Fewer work-items make more values constant and fewer cuts race. The data can wait.
        let range = |launch: &Launch| (launch.global.clone(), launch.local.clone());
        let edit = |(rank, (choice, lighter)): (usize, (u32, Launch))| {
            let is_unlikely = scene.candidate.launch.as_ref().map(range) == Some(range(&lighter));
            Edit { choice, key: 0, weight: u32::MAX - rank as u32, is_unlikely, position: 0 }
        };
        simplifications.enumerate().map(edit).collect()
    },
    Apply::Launch,
);

pub fn simplify(scene: &Scene, edit: Edit) -> Option<Candidate> {
    let (_, launch) = scene.candidate.launch.as_ref()?.simplifications().find(|&(id, _)| id == edit.choice)?;
    launch.check(scene.module()).ok()?;
    Some(Candidate { module: scene.module().clone(), launch: Some(launch) })
}
