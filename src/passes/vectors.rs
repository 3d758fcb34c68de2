//! Shortens all vectors of one length.

use super::indexing::{Step, steps, touching};
use super::retype::is_generic;
use super::{Apply, Edit, Odds, Pass, Scene};
use crate::spirv::{Id, Instruction, Module, Op, Operand, Patch};

pub const VECTORS: Pass = Pass::new(
    "vectors",
    "shrink all vectors of one length to a scalar or to two lanes",
    Odds::Long,
    list_vectors,
    Apply::Together(|patch, edits| shrink_vectors(patch, edits[0])),
);

fn vectors_of(module: &Module, lanes: u32) -> impl Iterator<Item = (usize, &Instruction)> + Clone {
    module.globals().iter().enumerate().filter(move |(_, ty)| ty.op == Op::TypeVector && ty.word(1) == lanes)
}

/// These edits do not compose, so each has a choice of its own: twice the old length, plus 1 to keep two lanes.
fn list_vectors(scene: &Scene) -> Vec<Edit> {
    let module = scene.module();
    let mut edits = Vec::new();
    for (position, ty) in module.globals().iter().enumerate().filter(|(_, ty)| ty.op == Op::TypeVector) {
        let lanes = ty.word(1);
        let vectors = vectors_of(module, lanes);
        let takes_any_length = |at: usize| {
            let user = &module[at];
            let joins_vectors = user.op == Op::CompositeConstruct
                && module.lanes(user.result_type).1 > 1
                && module.lanes(user.result_type).1 as usize != user.operands.len();
            let is_lane = |step: &Step| module.lanes(step.composite).1 == lanes;
            let reaches_deep = steps(module, user).iter().any(is_lane)
                && (steps(module, user).len() > 1 || module.pointee(user.result_type).is_some());
            is_generic(module, user) && !joins_vectors && !reaches_deep
        };
        let is_first = vectors.clone().next().is_some_and(|(first, _)| first == position);
        let is_imported = vectors.clone().any(|(_, ty)| module.is_imported_type(ty.result));
        if is_first
            && !is_imported
            && touching(module, vectors.map(|(_, ty)| ty.result)).into_iter().all(takes_any_length)
        {
            edits.extend(
                (0..if lanes > 2 { 2 } else { 1 }).map(|extra| scene.edit(position, 2 * lanes as usize + extra)),
            );
        }
    }
    edits
}

fn shrink_vectors(patch: &mut Patch, edit: Edit) {
    let module = patch.module;
    let (old, to_scalar) = (edit.choice / 2, edit.choice.is_multiple_of(2));
    let is_old = |ty: Id| module.lanes(ty).1 == old;
    for position in touching(module, vectors_of(module, old).map(|(_, ty)| ty.result)) {
        let user = &module[position];
        let lane = steps(module, user).into_iter().find(|step| is_old(step.composite));
        let builds = matches!(user.op, Op::ConstantComposite | Op::CompositeConstruct) && is_old(user.result_type);
        match lane {
            _ if to_scalar && (builds || lane.is_some() || matches!(user.op, Op::Any | Op::All)) => {
                patch.substitute(position, user.word(0))
            }
            Some(lane) => patch.edit(position).operands[lane.operand] = Operand::Literal(user.word(lane.operand) % 2),
            None if builds => patch.drop_operands(position, 2..user.operands.len()),
            None if to_scalar && user.op == Op::ConstantNull && is_old(user.result_type) => patch.remove(position),
            None => {}
        }
    }
    for (position, ty) in vectors_of(module, old) {
        if to_scalar {
            patch.substitute(position, ty.word(0));
        } else {
            patch.edit(position).operands[1] = Operand::Literal(2);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::*;

    #[needs::executable("spirv-as")]
    #[test]
    fn a_vector_becomes_a_scalar() {
        let before = kernel(
            "%v = OpCompositeConstruct %int3 %n %one %two; %w = OpNot %int3 %v
            %e = OpCompositeExtract %int %w 2; OpStore %out %e; OpReturn",
        )
        .declaring("%int3 = OpTypeVector %int 3");
        assert_eq!(code(&before.after(&VECTORS, 2 * 3)), "f0: L0: v0 = Not p1; Store p0 v0; Return;");
    }
}
