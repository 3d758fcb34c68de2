//! Phis: their edges, their incoming values, and the phis themselves.

use super::branches::{can_jump, can_return, jump, return_at};
use super::{Apply, Edit, Odds, Pass};
use crate::spirv::{Function, Id, Module, Op, Operand, Patch};

pub const COLLAPSE: Pass = Pass::new(
    "phi-collapse",
    "replace a phi with one of its inputs",
    Odds::Long,
    |scene| scene.choices(|position, _| dominating_inputs(scene.module(), position).count()),
    Apply::Substitute(|patch, edit| dominating_inputs(patch.module, edit.position).nth(edit.choice as usize)),
)
.only_removing();

pub const EDGES: Pass = Pass::new(
    "phi-edges",
    "remove one incoming edge of a phi, with its branch",
    Odds::Long,
    |scene| {
        let module = scene.module();
        let mut edits =
            scene.choices(
                |at, phi| if phi.op == Op::Phi && module[at - 1].op != Op::Phi { phi.incoming().count() } else { 0 },
            );
        edits.retain(|&edit| {
            edge(module, edit).is_some_and(|(function, from, other)| match other {
                Some(other) => can_jump(module, function, from, other),
                None => module.flow(function).is_reachable(from) && can_return(module, function, from),
            })
        });
        edits
    },
    Apply::Each(|patch, edit| match edge(patch.module, edit) {
        Some((function, from, Some(other))) => jump(patch, function, from, other),
        Some((function, from, None)) => return_at(patch, function, from),
        None => {}
    }),
)
.only_removing();

pub const VALUES: Pass = Pass::new(
    "phi-values",
    "replace one incoming value of a phi with the phi itself, another input or zero",
    Odds::Long,
    |scene| scene.choices(|_, phi| if phi.op == Op::Phi { phi.incoming().count() } else { 0 }),
    Apply::Each(|patch, edit| {
        replace_incoming(patch, edit);
    }),
)
.only_removing();

fn dominating_inputs(module: &Module, position: usize) -> impl Iterator<Item = Id> {
    let inputs =
        module[position].incoming().map(|(value, _)| value).take_while(move |_| module[position].op == Op::Phi);
    inputs.filter(move |&value| module.is_available(value, position))
}

/// The block that the chosen edge comes from, and its other way if it has one.
fn edge(module: &Module, edit: Edit) -> Option<(&Function, usize, Option<usize>)> {
    let (function, block) = module.block_at(edit.position)?;
    let from = module.block_index(function, module[edit.position].incoming().nth(edit.choice as usize)?.1)?;
    Some((function, from, module.flow(function).successors[from].iter().copied().find(|&other| other != block)))
}

fn replace_incoming(patch: &mut Patch, edit: Edit) -> Option<()> {
    let module = patch.module;
    let phi = &module[edit.position];
    let (old, from) = phi.incoming().nth(edit.choice as usize)?;
    let end = module.terminator_of(from)?;
    // With two inputs, another input would only collapse the phi, which has its own pass.
    let others = phi.incoming().map(|(value, _)| value).chain([phi.result]).filter(|_| phi.incoming().count() > 2);
    let new = others
        .into_iter()
        .find(|&value| value != old && module.is_available(value, end))
        .or_else(|| patch.zero(phi.result_type))?;
    patch.edit(edit.position).operands[2 * edit.choice as usize] = Operand::Id(new);
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::*;

    #[needs::executable("spirv-as")]
    #[test]
    fn collapses_to_the_input_that_dominates() {
        assert_eq!(
            code(&kernel(LOOP).after(&COLLAPSE, 0)),
            "f0: L0: Branch L1; L1: v0 = IMul p1 2; Store p0 v0; v1 = ULessThan v0 p1; BranchConditional v1 L1 L2; L2: Return;"
        );
    }

    #[needs::executable("spirv-as")]
    #[test]
    fn an_edge_goes_with_its_branch() {
        assert_eq!(code(&kernel(LOOP).after(&EDGES, 1)), "f0: L0: v0 = IMul p1 2; Store p0 v0; Return;");
    }

    #[needs::executable("spirv-as")]
    #[test]
    fn one_incoming_value_becomes_zero() {
        assert_eq!(
            code(&kernel(DIAMOND).after(&VALUES, 0)),
            "f0: L0: v0 = IEqual p1 2; BranchConditional v0 L1 L2; L1: Branch L3; L2: Branch L3; L3: v1 = Phi 0 L1 p1 L2; Store p0 v1; Return;"
        );
    }
}
