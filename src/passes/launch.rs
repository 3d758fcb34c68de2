//! Shrinks the launch.

use rspirv::spirv::{BuiltIn, Decoration};

use super::{Apply, Edit, Odds, Pass, Scene};
use crate::launch::{Candidate, Launch, SHORT_RANGE, root};
use crate::spirv::{Id, Instruction, Key, Module, Op, Patch, Sweep};

pub const LAUNCH: Pass =
    Pass::new("launch", "shrink the launch's range, buffers and values", Odds::Bold, list, Apply::Launch);

/// The ways to keep only the work-group that goes wrong: as the first with its data, with its global ids, and with
/// its group id too. Any other choice is a simplification's id.
const MOVE_GROUP: u32 = u32::MAX - 2;
const OFFSET_GROUP: u32 = u32::MAX - 1;
const FIX_GROUP_ID: u32 = u32::MAX;

fn list(scene: &Scene) -> Vec<Edit> {
    let Some(launch) = &scene.candidate.launch else { return Vec::new() };
    let knows_group = launch.has_many_groups() && wrong_group(scene).is_some();
    let to_group =
        [MOVE_GROUP, OFFSET_GROUP, FIX_GROUP_ID].into_iter().filter(|_| knows_group).map(|choice| (choice, true));
    // A cut of a long range that was refused may do once the range has changed.
    let key = Some(launch.work_items()).filter(|&items| items > SHORT_RANGE).unwrap_or(0) as Key;
    // Fewer work-items make more values constant and fewer cuts race. The data can wait.
    let edit = |(rank, (choice, cuts_range)): (usize, (u32, bool))| Edit {
        choice,
        key: if cuts_range { key } else { 0 },
        weight: u32::MAX - rank as u32,
        is_unlikely: !cuts_range,
        position: 0,
    };
    to_group.chain(launch.simplifications()).enumerate().map(edit).collect()
}

fn wrong_group(scene: &Scene) -> Option<[u64; 3]> {
    (scene.trace)()?.wrong_group
}

pub fn simplify(scene: &Scene, edit: Edit) -> Option<Candidate> {
    let (module, launch) = (scene.module(), scene.candidate.launch.as_ref()?);
    let launch: Launch = match edit.choice {
        MOVE_GROUP => launch.only_group_with_data(wrong_group(scene)?)?,
        OFFSET_GROUP | FIX_GROUP_ID => launch.only_group(wrong_group(scene)?),
        id => launch.simplified(id)?,
    };
    let module = if edit.choice == FIX_GROUP_ID { with_group_id(module, wrong_group(scene)?) } else { module.clone() };
    launch.check(&module).ok()?;
    Some(Candidate { module, launch: Some(launch) })
}

/// With a constant for each read of the work-group's id.
fn with_group_id(module: &Module, group: [u64; 3]) -> Module {
    let mut patch = Patch::new(module);
    for (position, read) in module.instructions().iter().enumerate() {
        let lanes = first_axis(module, read)
            .and_then(|first| group.get(first..)?.get(..module.lanes(read.result_type).1 as usize));
        if let Some(constant) = lanes.and_then(|lanes| patch.constant(read.result_type, lanes)) {
            patch.substitute(position, constant);
        }
    }
    patch.finish(Sweep::Dead)
}

/// If the instruction reads the work-group's id, from its variable or by a call: the axis of its first lane.
fn first_axis(module: &Module, read: &Instruction) -> Option<usize> {
    let is_group_id = |id: Id| {
        module.decoration(id, Decoration::BuiltIn).is_some_and(|it| it.word(2) == BuiltIn::WorkgroupId as u32)
            || module.linkage(id).is_some_and(|it| {
                it.is_import && ["BuiltInWorkgroupId", "get_group_id"].iter().any(|name| it.name.contains(name))
            })
    };
    match read.op {
        Op::Load => {
            let (_, offset) = Some(root(module, read.word(0))).filter(|(variable, _)| is_group_id(*variable))?;
            usize::try_from(u64::try_from(offset).ok()? / module.pointer_bytes()?).ok()
        }
        Op::FunctionCall if is_group_id(read.word(0)) => Some(module.constant_bits(read.word(1))? as usize),
        _ => None,
    }
}
