//! Changes to a module, collected by position and made all at once.
//!
//! A change may leave loose ends, and they are tied for it: a removed value's uses get zero, or go too if its type has
//! none; names and decorations follow what they describe; function types follow parameters. [`Patch::finish`] then
//! mends control flow and sweeps.

mod materialise;

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::declarations::Declarations;
use super::{Function, Id, Instruction, Module, Op, Operand};

pub struct Patch<'m> {
    /// The module as it was before any change. Positions refer to it.
    pub module: &'m Module,
    removed: Vec<bool>,
    changed: FxHashMap<usize, Instruction>,
    dropped_operands: FxHashMap<usize, BTreeSet<usize>>,
    inserted: FxHashMap<usize, Vec<Piece>>,
    /// The end of each range that is written elsewhere, by its start.
    relocated: FxHashMap<usize, usize>,
    substitutes: FxHashMap<Id, Cell<Id>>,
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
            self.substitutes.insert(id, Cell::new(replacement));
        }
    }

    pub fn edit(&mut self, position: usize) -> &mut Instruction {
        self.note(position);
        self.changed.entry(position).or_insert_with(|| self.module[position].clone())
    }

    /// Gives the instruction another opcode and other operands. Its result and its identity stay.
    pub fn rewrite(&mut self, position: usize, op: Op, operands: impl IntoIterator<Item = Operand>) {
        let old = self.edit(position);
        *old = Instruction {
            key: old.key,
            origin: old.origin,
            ..Instruction::new(op, old.result_type, old.result, operands)
        };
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

    /// spirv-val allows a function 255 parameters, and its callees' new ones may add to its own.
    pub fn has_room_for_parameter(&self, function: &Function) -> bool {
        const MOST_PARAMETERS: usize = 128;
        function.parameters.len() + self.signatures.get(&function.id).map_or(0, Vec::len) < MOST_PARAMETERS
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
                if let Some(function) = function() {
                    self.signatures.entry(function).or_default();
                }
            }
            op if op.is_control_flow() && op != Op::Phi => self.reshaped.extend(function()),
            _ => {}
        }
    }

    /// Shortens the chain that it follows, since merging a run of constants makes a long one.
    fn resolve(&self, mut id: Id) -> Id {
        while let Some(next) = self.substitutes.get(&id) {
            next.set(self.substitutes.get(&next.get()).unwrap_or(next).get());
            id = next.get();
        }
        id
    }
}
