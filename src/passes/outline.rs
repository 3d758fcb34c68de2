//! Moves code that is repeated into one function.
//!
//! A slow compile or a spill can need thousands of instructions that macros or unrolling wrote. The compiler inlines the
//! function again, so it has the same work to do.

use std::cmp::Reverse;
use std::hash::{Hash, Hasher};
use std::ops::Range;

use rspirv::spirv::FunctionControl;
use rustc_hash::{FxHashMap, FxHasher};

use super::indexing::is_member_index;
use super::{Apply, Edit, Odds, Pass, Scene};
use crate::spirv::{Id, Instruction, Module, NO_ID, Op, Operand, Patch};

pub const OUTLINE: Pass = Pass::new(
    "outline",
    "move a run of instructions that is repeated into a function that is always inlined",
    Odds::Likely,
    list,
    Apply::Together(apply),
)
.keeping_the_work();

const LENGTHS: Range<usize> = 3..129;
const MOST_ARGUMENTS: usize = 64;
/// A smaller gain does not make up for a result that is harder to follow.
const LEAST_GAIN: usize = 24;
/// The function's first and last instructions, its label, its return and its type.
const FRAME: usize = 5;
/// Each instruction starts many runs, which all take memory.
const LARGEST_MODULE: usize = 100_000;

/// Runs of one block each, which do the same to their arguments and give at most one value to the code after them.
struct Repeat {
    starts: Vec<usize>,
    length: usize,
    /// The offset of that value.
    result: Option<usize>,
    /// For each parameter, its argument in each run.
    arguments: Vec<Vec<Id>>,
    /// The parameter of each operand that has one, by the instruction's offset and the operand's index.
    parameters: FxHashMap<(usize, usize), usize>,
}

/// Equal for runs that one function can replace: a hash, the length, and the offset of the result.
type Shape = (u64, u8, Option<u8>);

fn list(scene: &Scene) -> Vec<Edit> {
    repeats(scene.module()).iter().map(|repeat| scene.edit(repeat.starts[0], 0).weighing(repeat.gain())).collect()
}

/// Those that gain most. None overlaps another.
fn repeats(module: &Module) -> Vec<Repeat> {
    // A shader's functions cannot take most pointers.
    if module.is_structured() || !(LEAST_GAIN..=LARGEST_MODULE).contains(&module.instructions().len()) {
        return Vec::new();
    }
    let blocks = module.functions().iter().flat_map(|function| &function.blocks);
    let mut runs: Vec<(Shape, u32)> = blocks.flat_map(|block| runs(module, block.body())).collect();
    runs.sort_unstable();
    let mut is_taken = vec![false; module.instructions().len()];
    let free_starts = |alike: &[(Shape, u32)], is_taken: &[bool]| {
        let (length, mut starts) = (usize::from(alike[0].0.1), Vec::new());
        for start in alike.iter().map(|&(_, start)| start as usize) {
            if starts.last().is_none_or(|last| last + length <= start) && !is_taken[start..][..length].contains(&true) {
                starts.push(start);
            }
        }
        starts
    };
    let mut kinds: Vec<_> = runs.chunk_by(|a, b| a.0 == b.0).filter(|alike| alike.len() > 1).collect();
    kinds.sort_by_cached_key(|alike| {
        (Reverse(gain(free_starts(alike, &is_taken).len(), alike[0].0.1.into(), 0)), alike[0].1)
    });
    let mut repeats = Vec::new();
    for alike in kinds {
        let (starts, (_, length, result)) = (free_starts(alike, &is_taken), alike[0].0);
        if gain(starts.len(), length.into(), 0) < LEAST_GAIN {
            continue;
        }
        let repeat = Repeat::new(module, starts, length.into(), result.map(usize::from));
        if repeat.gain() >= LEAST_GAIN && repeat.arguments.len() <= MOST_ARGUMENTS {
            repeat.starts.iter().for_each(|&start| is_taken[start..][..repeat.length].fill(true));
            repeats.push(repeat);
        }
    }
    repeats
}

fn gain(runs: usize, length: usize, parameters: usize) -> usize {
    (runs * (length - 1)).saturating_sub(length + parameters + FRAME)
}

/// Every run in `body` that could become a call, with its start.
fn runs(module: &Module, body: Range<usize>) -> Vec<(Shape, u32)> {
    let last_use = |at: usize| {
        let uses = module.dependents(module[at].result).map(|(user, _)| if user > at { user } else { usize::MAX });
        uses.max().filter(|_| module[at].result != NO_ID).unwrap_or(at)
    };
    let facts: Vec<_> = body.clone().map(|at| (fixed_parts(module, &module[at]), last_use(at))).collect();
    let mut runs = Vec::new();
    for start in body.clone() {
        let (mut hasher, mut live) = (FxHasher::default(), Vec::new());
        for at in (start..body.end).take(LENGTHS.end - 1) {
            let (Some((fixed, sources)), last_use) = &facts[at - body.start] else { break };
            fixed.hash(&mut hasher);
            sources.iter().for_each(|source| source.checked_sub(start).hash(&mut hasher));
            live.push((at - start, *last_use));
            live.retain(|&(_, last_use)| last_use > at);
            let length = at + 1 - start;
            if live.len() <= 1 && LENGTHS.contains(&length) {
                let result = live.first().map(|&(offset, _)| offset as u8);
                runs.push(((hasher.finish(), length as u8, result), start as u32));
            }
        }
    }
    runs
}

/// A hash of all that a parameter cannot stand for, and where the other operands are defined.
/// `None` if the instruction must stay where it is.
fn fixed_parts(module: &Module, instruction: &Instruction) -> Option<(u64, Vec<usize>)> {
    let is_tied = matches!(instruction.op, Op::Variable | Op::LifetimeStart | Op::LifetimeStop);
    if is_tied
        || instruction.op.is_control_flow()
        || !instruction.is_known()
        || module.is_debug_info(instruction)
        || module.is_value(instruction) && !module.is_interchangeable(instruction.result_type)
    {
        return None;
    }
    let (mut hasher, mut sources) = (FxHasher::default(), Vec::new());
    (instruction.opcode(), instruction.result_type, instruction.operands.len()).hash(&mut hasher);
    decorations(module, instruction).flat_map(|(_, it)| it.words_from(1)).for_each(|word| word.hash(&mut hasher));
    for (index, operand) in instruction.operands.iter().enumerate() {
        match operand.id().and_then(|id| module.position(id)) {
            Some(source) if can_be_argument(module, instruction, index) => {
                module[source].result_type.hash(&mut hasher);
                sources.push(source);
            }
            Some(source) if module.function_at(source).is_some() && module[source].op != Op::Function => return None,
            _ => operand.word().hash(&mut hasher),
        }
    }
    Some((hasher.finish(), sources))
}

fn can_be_argument(module: &Module, user: &Instruction, index: usize) -> bool {
    let Some(value) = user.operands[index].id().and_then(|id| module.def(id)) else { return false };
    let is_global = module.position(value.result).is_some_and(|at| at < module.globals().len());
    // Translators know a built-in, and the format of a printf, by its variable.
    let is_plain_constant = || {
        module.pointee(value.result_type).is_none()
            && !user.needs_constant(value.result)
            && !is_member_index(module, user, value.result)
    };
    module.is_value(value) && module.is_interchangeable(value.result_type) && (!is_global || is_plain_constant())
}

fn decorations<'m>(module: &'m Module, of: &Instruction) -> impl Iterator<Item = (usize, &'m Instruction)> {
    let id = of.result;
    module.users(id).filter(move |(_, user)| user.op == Op::Decorate && id != NO_ID)
}

impl Repeat {
    fn new(module: &Module, starts: Vec<usize>, length: usize, result: Option<usize>) -> Self {
        let (first, mut arguments, mut parameters) = (starts[0], Vec::new(), FxHashMap::default());
        for (offset, instruction) in module.instructions()[first..][..length].iter().enumerate() {
            for index in (0..instruction.operands.len()).filter(|&index| can_be_argument(module, instruction, index)) {
                let values: Vec<Id> = starts.iter().map(|start| module[start + offset].word(index)).collect();
                let is_shared = |at| at < module.globals().len() && values.iter().all(|&value| value == values[0]);
                if module.position(values[0]).is_some_and(|at| at >= first || is_shared(at)) {
                    continue;
                }
                let parameter = arguments.iter().position(|earlier| *earlier == values).unwrap_or(arguments.len());
                arguments.extend((parameter == arguments.len()).then_some(values));
                parameters.insert((offset, index), parameter);
            }
        }
        Self { starts, length, result, arguments, parameters }
    }

    fn gain(&self) -> usize {
        gain(self.starts.len(), self.length, self.arguments.len())
    }

    /// Adds the function, which returns `ty`, ahead of the first that calls it.
    fn define(&self, patch: &mut Patch, ty: Id) -> Option<Id> {
        let (module, first) = (patch.module, self.starts[0]);
        let place = module.function_at(first)?.span.start;
        let types: Vec<Id> = self.arguments.iter().map(|values| module.type_of(values[0])).collect();
        let signature = patch.declare(Op::TypeFunction, NO_ID, [ty].iter().chain(&types).copied().map(Operand::Id));
        let control = Operand::Literal(FunctionControl::INLINE.bits());
        let function = patch.compute(place, Op::Function, ty, [control, Operand::Id(signature)]);
        let parameters: Vec<Id> = types.iter().map(|&ty| patch.compute(place, Op::FunctionParameter, ty, [])).collect();
        patch.compute(place, Op::Label, NO_ID, []);
        let mut copies = FxHashMap::default();
        for (offset, original) in module.instructions()[first..][..self.length].iter().enumerate() {
            let mut copy = original.duplicate(if original.result == NO_ID { NO_ID } else { patch.fresh_id() });
            copy.map_uses(|id| copies.get(&id).copied().unwrap_or(id));
            for (index, operand) in copy.operands.iter_mut().enumerate() {
                if let Some(&parameter) = self.parameters.get(&(offset, index)) {
                    *operand = Operand::Id(parameters[parameter]);
                }
            }
            for (at, decoration) in decorations(module, original) {
                let mut decoration = decoration.duplicate(NO_ID);
                decoration.operands[0] = Operand::Id(copy.result);
                patch.insert(at, decoration);
            }
            copies.insert(original.result, copy.result);
            patch.insert(place, copy);
        }
        let result = self.result.map(|offset| Operand::Id(copies[&module[first + offset].result]));
        let exit = if result.is_some() { Op::ReturnValue } else { Op::Return };
        patch.insert(place, Instruction::new(exit, NO_ID, NO_ID, result));
        patch.insert(place, Instruction::new(Op::FunctionEnd, NO_ID, NO_ID, []));
        Some(function)
    }
}

fn apply(patch: &mut Patch, edits: &[Edit]) {
    let module = patch.module;
    let is_chosen = |repeat: &Repeat| edits.iter().any(|edit| edit.position == repeat.starts[0]);
    for repeat in repeats(module).into_iter().filter(is_chosen) {
        let ty = match repeat.result {
            Some(offset) => module[repeat.starts[0] + offset].result_type,
            None => patch.declare(Op::TypeVoid, NO_ID, []),
        };
        let Some(function) = repeat.define(patch, ty) else { continue };
        for (run, &start) in repeat.starts.iter().enumerate() {
            let operands = [function].into_iter().chain(repeat.arguments.iter().map(|values| values[run]));
            let call = patch.compute(start, Op::FunctionCall, ty, operands.map(Operand::Id));
            repeat.result.into_iter().for_each(|offset| patch.substitute(start + offset, call));
            patch.remove_all(start..start + repeat.length);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::*;

    #[needs::executable("spirv-as")]
    #[test]
    fn rounds_become_calls_that_pass_what_differs() {
        let round = |at: usize| {
            let (state, key, next) = (format!("%s{at}"), ["%one", "%two"][at % 2], at + 1);
            format!(
                "%a{at} = OpIAdd %int {state} {key}; %b{at} = OpIMul %int %a{at} {state}; OpStore %out %b{at}
                %c{at} = OpNot %int %b{at}; %s{next} = OpISub %int %c{at} %two;"
            )
        };
        let rounds: String = (0..10).map(round).collect();
        let body = format!("%s0 = OpLoad %int %out; {rounds} OpStore %out %s10; OpReturn").leak();
        let code = code(&kernel(body).after(&OUTLINE, 0));
        let function =
            "f0: L0: v0 = IAdd p0 p1; v1 = IMul v0 p0; Store p2 v1; v2 = Not v1; v3 = ISub v2 2; ReturnValue v3;";
        let calls = "f1: L1: v4 = Load p3; v5 = FunctionCall f0 v4 1 p3; v6 = FunctionCall f0 v5 2 p3;";
        assert!(code.starts_with(&format!("{function} {calls}")), "{code}");
        assert!(code.ends_with("v14 = FunctionCall f0 v13 2 p3; Store p3 v14; Return;"), "{code}");
    }
}
