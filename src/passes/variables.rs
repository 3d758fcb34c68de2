//! Variables, global and local.

use super::{Apply, Edit, Odds, Pass};
use crate::spirv::{Op, Patch};

pub const VARIABLES: Pass = Pass::new(
    "variables",
    "remove a global or local variable with every access to it",
    Odds::Long,
    |scene| scene.each(|variable| variable.op == Op::Variable && !scene.module().is_unused(variable.result)),
    Apply::Each(remove_with_accesses),
)
.only_removing();

pub const INITIALISERS: Pass = Pass::new(
    "initialisers",
    "drop a variable's initialiser",
    Odds::Long,
    |scene| scene.each(|variable| variable.op == Op::Variable && variable.operands.len() > 1),
    Apply::Each(|patch, edit| patch.drop_operands(edit.position, 1..2)),
);

fn remove_with_accesses(patch: &mut Patch, edit: Edit) {
    let module = patch.module;
    let mut pending = vec![edit.position];
    while let Some(position) = pending.pop() {
        if patch.is_removed(position) {
            continue;
        }
        patch.remove(position);
        let pointer = module[position].result;
        if module.pointee(module[position].result_type).is_some() {
            let is_access = |op| !matches!(op, Op::Phi | Op::ReturnValue | Op::Variable);
            let accesses = module.dependents(pointer).filter(|&(at, user)| {
                is_access(user.op)
                    && module.block_at(at).is_some()
                    && (user.word(0) == pointer || user.op == Op::CopyMemorySized)
            });
            pending.extend(accesses.map(|(at, _)| at));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::*;

    #[needs::executable("spirv-as")]
    #[test]
    fn accesses_go_with_their_variable() {
        assert_eq!(
            code(
                &kernel(
                    "%x = OpVariable %private Function; OpStore %x %n; %v = OpLoad %int %x; OpStore %out %v; OpReturn"
                )
                .after(&VARIABLES, 0)
            ),
            "f0: L0: Store p0 0; Return;"
        );
    }
}
