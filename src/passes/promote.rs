//! Turns local variables into values and phis, which removes most of an unoptimised module and keeps its meaning.

use rustc_hash::{FxHashMap, FxHashSet};

use super::opaque::is_port;
use super::{Apply, Edit, Odds, Pass, Scene};
use crate::spirv::{Function, Id, Instruction, Module, Op, Operand, Patch};

pub const LOCALS: Pass = Pass::new(
    "locals",
    "turn a local variable that is only loaded and stored into values and phis",
    Odds::Bold,
    list,
    Apply::Each(|patch, edit| {
        promote(patch, edit.position);
    }),
)
.keeping_the_work();

fn list(scene: &Scene) -> Vec<Edit> {
    let module = scene.module();
    let mut edits = scene.choices(|position, variable| {
        let is_plain_access = |(_, user): (usize, &Instruction)| match user.op {
            Op::Load => !is_port(module, user),
            Op::Store => user.word(1) != variable.result && !is_port(module, user),
            _ => false,
        };
        usize::from(
            variable.op == Op::Variable
                && module.block_at(position).is_some()
                && module.pointee(variable.result_type).is_some_and(|ty| module.is_interchangeable(ty))
                && module.dependents(variable.result).all(is_plain_access),
        )
    });
    edits
        .iter_mut()
        .for_each(|edit| *edit = edit.weighing(1 + module.dependents(module[edit.position].result).count()));
    edits
}

/// A variable's value, named before phis have ids.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Held {
    Value(Id),
    OnEntryTo(usize),
}

fn promote(patch: &mut Patch, position: usize) -> Option<()> {
    let module = patch.module;
    let (variable, function) = (&module[position], module.function_at(position)?);
    let ty = module.pointee(variable.result_type)?;
    let initial = variable.operands.get(1).map(|initialiser| initialiser.word()).or_else(|| patch.zero(ty));
    // An image has no zero. The structural check refuses the edit if a load can get this.
    let initial = initial.unwrap_or_else(|| patch.declare(Op::Undef, ty, []));

    let mut last_stored: FxHashMap<usize, Id> = FxHashMap::default();
    let mut loads = Vec::new();
    for (at, access) in module.dependents(variable.result) {
        let block = function.block_index(at)?;
        if access.op == Op::Store {
            last_stored.insert(block, access.word(1));
            patch.remove(at);
        } else {
            loads.push((at, last_stored.get(&block).map_or(Held::OnEntryTo(block), |&value| Held::Value(value))));
        }
    }
    let on_exit = |block: usize| last_stored.get(&block).map_or(Held::OnEntryTo(block), |&value| Held::Value(value));
    let (joins, known) = trace_back(module, function, loads.iter().map(|&(_, held)| held), on_exit, initial);

    let phis: FxHashMap<usize, Id> = joins.iter().map(|&block| (block, patch.fresh_id())).collect();
    let id = |held: Held| match settle(&known, held) {
        Held::Value(value) => value,
        Held::OnEntryTo(block) => phis[&block],
    };
    for &block in &joins {
        let incoming = module.flow(function).predecessors[block]
            .iter()
            .flat_map(|&from| [id(on_exit(from)), function.blocks[from].label]);
        patch.insert(
            function.blocks[block].span.start + 1,
            Instruction::new(Op::Phi, ty, phis[&block], incoming.map(Operand::Id)),
        );
    }
    loads.into_iter().for_each(|(load, held)| patch.substitute(load, id(held)));
    patch.remove(position);
    Some(())
}

/// The blocks that need a phi, and what the variable holds on entry to each other block that `wanted` depends on.
fn trace_back(
    module: &Module,
    function: &Function,
    wanted: impl Iterator<Item = Held>,
    on_exit: impl Fn(usize) -> Held,
    initial: Id,
) -> (Vec<usize>, FxHashMap<usize, Held>) {
    let flow = module.flow(function);
    let mut known = FxHashMap::default();
    let (mut pending, mut seen, mut joins): (Vec<Held>, _, _) = (wanted.collect(), FxHashSet::default(), Vec::new());
    while let Some(held) = pending.pop() {
        match held {
            Held::OnEntryTo(block) if block == 0 || !flow.is_reachable(block) => {
                known.insert(block, Held::Value(initial));
            }
            Held::OnEntryTo(block) if seen.insert(block) => {
                joins.push(block);
                pending.extend(flow.predecessors[block].iter().map(|&from| on_exit(from)));
            }
            _ => {}
        }
    }
    joins.sort_unstable();
    loop {
        let before = joins.len();
        joins.retain(|&block| {
            let incoming = flow.predecessors[block].iter().map(|&from| settle(&known, on_exit(from)));
            let mut others = incoming.filter(|&held| held != Held::OnEntryTo(block));
            let first = others.next().unwrap_or(Held::Value(initial));
            let needs_phi = others.any(|held| held != first);
            if !needs_phi {
                known.insert(block, first);
            }
            needs_phi
        });
        if joins.len() == before {
            return (joins, known);
        }
    }
}

fn settle(known: &FxHashMap<usize, Held>, mut held: Held) -> Held {
    while let Held::OnEntryTo(block) = held
        && let Some(&earlier) = known.get(&block)
    {
        held = earlier;
    }
    held
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::*;

    #[needs::executable("spirv-as")]
    #[test]
    fn a_variable_stored_on_one_way_becomes_a_phi() {
        let before = kernel(
            "%x = OpVariable %private Function; OpStore %x %n
            %c = OpIEqual %bool %n %two; OpBranchConditional %c %then %join
            %then = OpLabel; OpStore %x %one; OpBranch %join
            %join = OpLabel; %v = OpLoad %int %x; OpStore %out %v; OpReturn",
        );
        assert_eq!(
            code(&before.after(&LOCALS, 0)),
            "f0: L0: v0 = IEqual p1 2; BranchConditional v0 L1 L2; L1: Branch L2; L2: v1 = Phi p1 L0 1 L1; Store p0 v1; Return;"
        );
    }
}
