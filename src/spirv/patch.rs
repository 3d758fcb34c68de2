//! Changes to a module, collected by position and made all at once.
//!
//! A change may leave loose ends, and they are tied for it: a removed value's uses get zero, or go too if its type has
//! none; names and decorations follow what they describe; function types follow parameters. [`Patch::finish`] then
//! mends control flow and sweeps.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::declarations::{Declarations, define_before_use};
use super::{Function, Header, Id, Instruction, Key, Module, NO_ID, Op, Operand};

pub struct Patch<'m> {
    /// The module as it was before any change. Positions refer to it.
    pub module: &'m Module,
    removed: Vec<bool>,
    changed: FxHashMap<usize, Instruction>,
    dropped_operands: FxHashMap<usize, BTreeSet<usize>>,
    inserted: FxHashMap<usize, Vec<Piece>>,
    /// The end of each range that is written elsewhere, by its start.
    relocated: FxHashMap<usize, usize>,
    substitutes: FxHashMap<Id, Id>,
    /// The types of the parameters added to each function whose signature changes.
    signatures: BTreeMap<Id, Vec<Id>>,
    next_id: Id,
    origins: Vec<(Id, Id)>,
    pub(super) declarations: Declarations,
    /// The functions whose control flow needs mending.
    pub(super) reshaped: BTreeSet<Id>,
    pub(super) touches_types: bool,
}

enum Piece {
    New(Instruction),
    Relocated(Range<usize>),
    Rest(Range<usize>),
    Original(usize),
}

impl<'m> Patch<'m> {
    pub fn new(module: &'m Module) -> Self {
        Self {
            module,
            removed: vec![false; module.instructions().len()],
            changed: FxHashMap::default(),
            dropped_operands: FxHashMap::default(),
            inserted: FxHashMap::default(),
            relocated: FxHashMap::default(),
            substitutes: FxHashMap::default(),
            signatures: BTreeMap::new(),
            next_id: module.header.bound.max(module.id_limit()),
            origins: Vec::new(),
            declarations: Declarations::default(),
            reshaped: BTreeSet::new(),
            touches_types: false,
        }
    }

    pub fn fresh_id(&mut self) -> Id {
        self.next_id += 1;
        self.next_id - 1
    }

    pub(super) fn is_empty(&self) -> bool {
        self.changed.is_empty()
            && self.dropped_operands.is_empty()
            && self.inserted.is_empty()
            && !self.removed.contains(&true)
    }

    pub fn is_removed(&self, position: usize) -> bool {
        self.removed[position]
    }

    /// Whether an earlier edit removed or rewrote this instruction. A later edit that conflicts gives way.
    pub fn is_touched(&self, position: usize) -> bool {
        self.removed[position] || self.changed.contains_key(&position)
    }

    /// The instruction with the changes made so far.
    pub fn current(&self, position: usize) -> &Instruction {
        self.changed.get(&position).unwrap_or(&self.module[position])
    }

    pub fn remove(&mut self, position: usize) {
        self.note(position);
        self.removed[position] = true;
    }

    pub fn remove_all(&mut self, positions: impl IntoIterator<Item = usize>) {
        positions.into_iter().for_each(|position| self.remove(position));
    }

    /// Removes the instruction and gives its uses `replacement`.
    pub fn substitute(&mut self, position: usize, replacement: Id) {
        let id = self.module[position].result;
        if !self.removed[position] && self.resolve(replacement) != id {
            self.remove(position);
            self.substitutes.insert(id, replacement);
        }
    }

    pub fn edit(&mut self, position: usize) -> &mut Instruction {
        self.note(position);
        self.changed.entry(position).or_insert_with(|| self.module[position].clone())
    }

    /// Gives the instruction another opcode and other operands. Its result and its identity stay.
    pub fn rewrite(&mut self, position: usize, op: Op, operands: impl IntoIterator<Item = Operand>) {
        let old = self.edit(position);
        *old = Instruction { key: old.key, ..Instruction::new(op, old.result_type, old.result, operands) };
    }

    /// Indices are those of the original instruction, so drops compose.
    pub fn drop_operands(&mut self, position: usize, indices: Range<usize>) {
        self.note(position);
        self.dropped_operands.entry(position).or_default().extend(indices);
    }

    /// Adds an instruction before `position`, after any that were added there earlier.
    pub fn insert(&mut self, position: usize, instruction: Instruction) {
        self.inserted.entry(position).or_default().push(Piece::New(instruction));
    }

    /// Adds an instruction with a fresh result before `position`.
    pub fn compute(&mut self, position: usize, op: Op, ty: Id, operands: impl IntoIterator<Item = Operand>) -> Id {
        let id = self.fresh_id();
        self.insert(position, Instruction::new(op, ty, id, operands));
        id
    }

    /// Moves a range, with all changes inside it, to before `position`. Ranges may nest but not share a start.
    pub fn relocate(&mut self, range: Range<usize>, position: usize) {
        if !range.is_empty() {
            self.relocated.insert(range.start, range.end);
            self.inserted.entry(position).or_default().push(Piece::Relocated(range));
        }
    }

    /// Asks for the function's control flow to be mended although no terminator changed.
    pub fn reshape(&mut self, function: Id) {
        self.reshaped.insert(function);
    }

    /// Appends a parameter to a function with a body. The calls are the caller's to extend.
    pub fn add_parameter(&mut self, function: &Function, ty: Id) -> Id {
        self.signatures.entry(function.id).or_default().push(ty);
        self.compute(function.blocks[0].span.start, Op::FunctionParameter, ty, [])
    }

    /// spirv-val allows a function 255 parameters.
    pub fn has_room_for_parameter(&self, function: &Function) -> bool {
        function.parameters.len() + self.signatures.get(&function.id).map_or(0, Vec::len) < 128
    }

    /// Records that the new `parameter` takes the place of `value`, so that a launch can pass what that held.
    pub fn note_origin(&mut self, parameter: Id, value: Id) {
        self.origins.push((parameter, value));
    }

    pub fn take_origins(&mut self) -> Vec<(Id, Id)> {
        std::mem::take(&mut self.origins)
    }

    /// Removes the parameter at `position` and the arguments for it.
    pub fn remove_parameter(&mut self, function: &Function, position: usize) {
        let operand = 1 + function.parameters.partition_point(|&earlier| earlier < position);
        self.module.calls_of(function.id).for_each(|call| self.drop_operands(call, operand..operand + 1));
        self.remove(position);
    }

    fn note(&mut self, position: usize) {
        let instruction = &self.module[position];
        self.touches_types |= instruction.op.is_type();
        let function = || self.module.function_at(position).map(|function| function.id);
        match instruction.op {
            Op::Function | Op::FunctionParameter => {
                function().map(|function| self.signatures.entry(function).or_default());
            }
            op if op.is_control_flow() && op != Op::Phi => self.reshaped.extend(function()),
            _ => {}
        }
    }

    fn resolve(&self, mut id: Id) -> Id {
        while let Some(&next) = self.substitutes.get(&id) {
            id = next;
        }
        id
    }

    /// The changed module, before mending and sweeping.
    pub(super) fn materialise(mut self) -> Module {
        self.remove_loose_ends();
        self.update_signatures();
        let mut instructions = self.lay_out();
        let module = self.module;
        for instruction in &mut instructions {
            instruction.map_uses(|id| {
                let id = self.resolve(id);
                let is_gone = module.position(id).is_some_and(|position| self.removed[position]);
                is_gone.then(|| self.zero(self.resolve(module.type_of(id)))).flatten().unwrap_or(id)
            });
        }
        let mut declared = self.declarations.take();
        declared.iter_mut().for_each(|declaration| declaration.map_uses(|id| self.resolve(id)));
        let globals = instructions.iter().position(|i| i.op == Op::Function).unwrap_or(instructions.len());
        let count = declared.len();
        instructions.reserve_exact(count);
        instructions.splice(globals..globals, declared);
        define_before_use(&mut instructions[..globals + count]);
        instructions.shrink_to_fit();

        let first_key = module.instructions().iter().map(|instruction| instruction.key + 1).max().unwrap_or(0);
        let unkeyed = instructions.iter_mut().filter(|instruction| instruction.key == Instruction::UNKEYED);
        unkeyed.zip(first_key..Key::MAX).for_each(|(instruction, key)| instruction.key = key);
        Module::new(Header { bound: self.next_id, ..module.header }, instructions)
    }

    fn remove_loose_ends(&mut self) {
        let module = self.module;
        let mut gone: Vec<usize> = (0..self.removed.len()).filter(|&position| self.removed[position]).collect();
        while let Some(position) = gone.pop() {
            let id = module[position].result;
            let heir = self.resolve(id);
            let has_stand_in = module.position(heir).is_none_or(|at| !self.removed[at])
                || module.def(heir).is_some_and(|value| module.is_value(value) && module.has_zero(value.result_type));
            for (at, _) in module.users(id) {
                if self.removed[at] || !self.current(at).uses().any(|used| used == id) {
                    continue;
                }
                let user = self.current(at);
                let describes = module.only_describes(user, id);
                if let Some(start) = user.list_start().filter(|_| describes) {
                    let width = if user.op == Op::GroupMemberDecorate { 2 } else { 1 };
                    let listed = (start..user.operands.len()).filter(|&index| user.operands[index].id() == Some(id));
                    listed
                        .collect::<Vec<_>>()
                        .into_iter()
                        .for_each(|index| self.drop_operands(at, index..index + width));
                } else if describes || !has_stand_in || user.pinned().any(|pinned| pinned == id) {
                    if user.is_terminator() {
                        self.rewrite(at, Op::Unreachable, []);
                    } else {
                        let whole = module.function(user.result).map_or(at..at + 1, |function| function.span.clone());
                        gone.extend(whole.clone());
                        self.remove_all(whole);
                    }
                }
            }
        }
    }

    fn update_signatures(&mut self) {
        let module = self.module;
        for (id, added) in std::mem::take(&mut self.signatures) {
            let Some(function) = module.function(id).filter(|function| !self.removed[function.span.start]) else {
                continue;
            };
            let kept = function.parameters.iter().copied().filter(|&at| !self.removed[at]);
            let own = std::iter::once(function.span.start).chain(kept).map(|at| self.current(at).result_type);
            let types: Vec<Operand> = own.chain(added).map(Operand::Id).collect();
            let signature = self.declare(Op::TypeFunction, NO_ID, types);
            if let Some(operand) = self.edit(function.span.start).operands.get_mut(1) {
                *operand = Operand::Id(signature);
            }
        }
    }

    fn lay_out(&mut self) -> Vec<Instruction> {
        let kept = self.removed.iter().filter(|&&removed| !removed).count();
        let mut instructions = Vec::with_capacity(kept + self.inserted.values().map(Vec::len).sum::<usize>());
        let mut pending = vec![Piece::Rest(0..self.removed.len())];
        while let Some(piece) = pending.pop() {
            match piece {
                Piece::New(instruction) => instructions.push(instruction),
                Piece::Original(position) if self.removed[position] => {}
                Piece::Original(position) => {
                    let mut instruction =
                        self.changed.remove(&position).unwrap_or_else(|| self.module[position].clone());
                    if let Some(dropped) = self.dropped_operands.get(&position) {
                        let mut indices = 0..;
                        instruction.operands.retain(|_| indices.next().is_some_and(|index| !dropped.contains(&index)));
                    }
                    instructions.push(instruction);
                }
                Piece::Rest(range) if range.is_empty() => {}
                Piece::Rest(range) if self.relocated.contains_key(&range.start) => {
                    pending.push(Piece::Rest(self.relocated[&range.start]..range.end));
                }
                Piece::Rest(range) | Piece::Relocated(range) => {
                    pending.extend([Piece::Rest(range.start + 1..range.end), Piece::Original(range.start)]);
                    pending.extend(self.inserted.remove(&range.start).into_iter().flatten().rev());
                }
            }
        }
        instructions
    }
}
