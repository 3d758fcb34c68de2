//! Capabilities and extensions that nothing needs any more.

use rspirv::spirv::Capability;

use super::{Apply, Edit, Odds, Pass, Polish};
use crate::spirv::{Instruction, Op, Operand, Patch, Requirements, implied_capabilities};

pub const CAPABILITIES: Pass = Pass::new(
    "capabilities",
    "remove a capability that nothing needs, or replace it with the one it implies",
    Odds::Likely,
    |scene| {
        let (untouched, requirements) = (Patch::new(scene.module()), scene.module().requirements());
        scene.choices(|at, global| {
            usize::from(global.op == Op::Capability && weakened(&untouched, &requirements, at).is_some())
        })
    },
    Apply::Together(weaken_capabilities),
)
.polishing(Polish::Safe);

pub const EXTENSIONS: Pass = Pass::new(
    "extensions",
    "remove extensions that nothing needs",
    Odds::Likely,
    |scene| {
        let (untouched, requirements) = (Patch::new(scene.module()), scene.module().requirements());
        scene.choices(|at, global| {
            usize::from(global.op == Op::Extension && is_spare_extension(&untouched, &requirements, at))
        })
    },
    Apply::Together(|patch, edits| {
        let requirements = patch.module.requirements();
        for edit in edits {
            if is_spare_extension(patch, &requirements, edit.position) {
                patch.remove(edit.position);
            }
        }
    }),
)
.polishing(Polish::Safe);

/// The most specific go first, so that what stays is what the module really uses.
fn weaken_capabilities(patch: &mut Patch, edits: &[Edit]) {
    let module = patch.module;
    let requirements = module.requirements();
    let mut positions: Vec<usize> = edits.iter().map(|edit| edit.position).collect();
    positions.sort_by_key(|&at| std::cmp::Reverse(implied_capabilities(module[at].word(0)).len()));
    for position in positions {
        match weakened(patch, &requirements, position) {
            Some(Some(weaker)) => patch.rewrite(position, Op::Capability, [Operand::Literal(weaker as u32)]),
            Some(None) => patch.remove(position),
            None => {}
        }
    }
}

/// `Some` if the capability can go. It holds the one that must then take its place, if any.
fn weakened(patch: &Patch, requirements: &Requirements, position: usize) -> Option<Option<Capability>> {
    let word = patch.module[position].word(0);
    let staying = patch.module.capabilities().map(|(at, _)| at).filter(|&at| at != position && !patch.is_removed(at));
    let others: Vec<Capability> = staying.filter_map(|at| Capability::from_u32(patch.current(at).word(0))).collect();
    let mut replacements = [None].into_iter().chain(implied_capabilities(word).into_iter().rev().map(Some));
    replacements.find(|&weaker| {
        requirements.can_spare_capability(Capability::from_u32(word), &[&others, weaker.as_slice()].concat())
    })
}

fn is_spare_extension(patch: &Patch, requirements: &Requirements, position: usize) -> bool {
    let stays =
        |&(at, global): &(usize, &Instruction)| global.op == Op::Extension && at != position && !patch.is_removed(at);
    let others: Vec<String> =
        patch.module.globals().iter().enumerate().filter(stays).map(|(_, other)| other.string(0).0).collect();
    requirements.can_spare_extension(&patch.module[position].string(0).0, &others)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::*;

    #[needs::executable("spirv-as")]
    #[test]
    fn only_needed_capabilities_stay() {
        let after = kernel(CHAIN).declaring("%long = OpTypeInt 64 0").after(&CAPABILITIES, 0);
        let capabilities: Vec<_> = after.capabilities().map(|(_, capability)| capability).collect();
        assert_eq!(capabilities, [Capability::Addresses, Capability::Kernel, Capability::Int64]);
    }
}
