//! Keeps the launch's arguments in step with the kernel's parameters.

use super::Scene;
use crate::launch::{Arg, Data, Kind, Launch, Sampler, Signature};
use crate::spirv::{Function, Id, Module};

/// A new buffer has an element for each work-item, up to this many.
const MOST_NEW_ELEMENTS: u64 = 256;

/// The launch for `edited`. A new parameter gets zeros, or the value that it held while it was an instruction.
pub fn follow_signature(scene: &Scene, launch: &Launch, edited: &Module, origins: &[(Id, Id)]) -> Option<Launch> {
    let base = scene.module();
    let (before, after) = (kernel(base, launch)?, kernel(edited, launch)?);
    let signature = Signature::of(edited, Some(&launch.kernel)).ok()?;
    let elements = launch.work_items().min(MOST_NEW_ELEMENTS);
    let add = |new: Launch, index: usize| {
        let (position, kind, shape) =
            (after.parameters[index], &signature.parameters[index].kind, &signature.parameters[index].shape);
        let id = edited[position].result;
        let old =
            before.parameters.iter().position(|&at| base[at].result == id).and_then(|index| launch.args.get(index));
        let mut bytes = vec![0; shape.size];
        match (old, kind) {
            (_, Kind::Unsupported(_)) => None,
            (Some(Arg::Value(old)), _) => {
                bytes.iter_mut().zip(old.bytes.iter()).for_each(|(new, old)| *new = *old);
                let pointers = old.part(0..old.bytes.len().min(shape.size)).pointers;
                Some(new.with(Arg::Value(Data { pointers, ..bytes.into() })))
            }
            (Some(other), _) => Some(new.with(other.clone())),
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
                Some(new.with(Arg::value(bytes)))
            }
            (None, Kind::Buffer) => Some(new.with_buffer(bytes.repeat(elements as usize))),
            (None, Kind::Sampler) => Some(new.with(Arg::Sampler(Sampler::default()))),
            (None, Kind::Image) => None,
            (None, Kind::Local) => Some(new.with(Arg::Local(shape.size as u64 * elements))),
        }
    };
    let launch = (0..after.parameters.len()).try_fold(Launch { args: Vec::new(), ..launch.clone() }, add)?.tidied();
    launch.check(edited).ok()?;
    Some(launch)
}

fn kernel<'m>(module: &'m Module, launch: &Launch) -> Option<&'m Function> {
    module.function(module.entry_points().find(|entry| entry.name == launch.kernel)?.function)
}
