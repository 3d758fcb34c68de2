//! Capabilities and extensions that nothing needs any more.

use rspirv::spirv::Capability;

use super::{Apply, Edit, Odds, Pass, Scene};
use crate::spirv::{Op, Patch, Requirements};

pub const CAPABILITIES: Pass = Pass::new(
    "capabilities",
    "remove capabilities that nothing needs",
    Odds::Likely,
    |scene| list(scene, Op::Capability),
    Apply::Together(remove_while_spare),
);

pub const EXTENSIONS: Pass = Pass::new(
    "extensions",
    "remove extensions that nothing needs",
    Odds::Likely,
    |scene| list(scene, Op::Extension),
    Apply::Together(remove_while_spare),
);

fn list(scene: &Scene, op: Op) -> Vec<Edit> {
    let (untouched, requirements) = (Patch::new(scene.module()), scene.module().requirements());
    scene.choices(|position, global| usize::from(global.op == op && is_spare(&untouched, &requirements, position)))
}

/// Two that stand in for each other cannot both go.
fn remove_while_spare(patch: &mut Patch, edits: &[Edit]) {
    let requirements = patch.module.requirements();
    for edit in edits {
        if is_spare(patch, &requirements, edit.position) {
            patch.remove(edit.position);
        }
    }
}

fn is_spare(patch: &Patch, requirements: &Requirements, position: usize) -> bool {
    let (module, declaration) = (patch.module, &patch.module[position]);
    let stays = |other: usize| other != position && !patch.is_removed(other);
    if declaration.op == Op::Capability {
        let others: Vec<_> = module.capabilities().filter(|&(at, _)| stays(at)).map(|(_, other)| other).collect();
        return requirements.can_spare_capability(Capability::from_u32(declaration.word(0)), &others);
    }
    let others = module.globals().iter().enumerate().filter(|&(at, global)| global.op == Op::Extension && stays(at));
    requirements
        .can_spare_extension(&declaration.string(0).0, &others.map(|(_, other)| other.string(0).0).collect::<Vec<_>>())
}
