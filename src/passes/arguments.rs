//! Shrinks the launch, and keeps its arguments in step with the kernel's parameters.

use super::{Apply, Edit, Odds, Pass, Scene};
use crate::launch::{Arg, Candidate, Kind, Launch, Signature};
use crate::spirv::{Function, Id, Module};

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

pub fn simplify_launch(scene: &Scene, edit: Edit) -> Option<Candidate> {
    let (_, launch) = scene.candidate.launch.as_ref()?.simplifications().find(|&(id, _)| id == edit.choice)?;
    launch.check(scene.module()).ok()?;
    Some(Candidate { module: scene.module().copy(), launch: Some(launch) })
}

/// The launch for `edited`. A new parameter gets zeros, or the value that it held while it was an instruction.
pub fn follow_signature(scene: &Scene, launch: &Launch, edited: &Module, origins: &[(Id, Id)]) -> Option<Launch> {
    let base = scene.module();
    let (before, after) = (kernel(base, launch)?, kernel(edited, launch)?);
    let signature = Signature::of(edited, Some(&launch.kernel)).ok()?;
    let work_items: u64 = launch.global.iter().product();
    let argument = |index: usize| {
        let (position, kind, shape) =
            (after.parameters[index], &signature.parameters[index].kind, &signature.parameters[index].shape);
        let id = edited[position].result;
        let old =
            before.parameters.iter().position(|&at| base[at].result == id).and_then(|index| launch.args.get(index));
        let mut bytes = vec![0; shape.size];
        match (old, kind) {
            (_, Kind::Unsupported(_)) => None,
            (Some(Arg::Value(old)), _) => {
                bytes.iter_mut().zip(old).for_each(|(new, old)| *new = *old);
                Some(Arg::Value(bytes))
            }
            (Some(old), _) => Some(old.clone()),
            (None, Kind::Value) => {
                let origin = origins.iter().find(|&&(parameter, _)| parameter == id);
                let lanes = origin
                    .and_then(|(_, origin)| (scene.trace)()?.values.get(origin))
                    .into_iter()
                    .flat_map(|seen| &seen.first);
                let width =
                    edited.layout(edited.lanes(edited[position].result_type).0).map_or(1, |lane| lane.size as usize);
                let held = lanes.flat_map(|lane| lane.to_le_bytes().into_iter().take(width));
                bytes.iter_mut().zip(held).for_each(|(new, held)| *new = held);
                Some(Arg::Value(bytes))
            }
            (None, Kind::Buffer) => Some(Arg::Buffer(bytes.repeat(work_items.min(256) as usize))),
            (None, Kind::Local) => Some(Arg::Local(shape.size as u64 * work_items.min(256))),
        }
    };
    let args = (0..after.parameters.len()).map(argument).collect::<Option<_>>()?;
    let launch =
        Launch { kernel: launch.kernel.clone(), global: launch.global.clone(), local: launch.local.clone(), args };
    launch.check(edited).ok()?;
    Some(launch)
}

fn kernel<'m>(module: &'m Module, launch: &Launch) -> Option<&'m Function> {
    module.function(module.entry_points().find(|entry| entry.name == launch.kernel)?.function)
}
