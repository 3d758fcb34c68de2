//! Makes the changes that a patch has collected.

use super::{Patch, Piece};
use crate::spirv::declarations::define_before_use;
use crate::spirv::{Header, Instruction, Key, Module, NO_ID, Op, Operand};

impl Patch<'_> {
    /// The changed module, before mending and sweeping.
    pub(in crate::spirv) fn materialise(mut self) -> Module {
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
        // Searching a large table for each of its elements would take quadratic time.
        let mut pins_any = rustc_hash::FxHashMap::default();
        while let Some(position) = gone.pop() {
            let id = module[position].result;
            let heir = self.resolve(id);
            let has_stand_in = module.position(heir).is_none_or(|at| !self.removed[at])
                || module.def(heir).is_some_and(|value| module.is_value(value) && module.has_zero(value.result_type));
            for (at, _) in module.users(id) {
                if self.removed[at] {
                    continue;
                }
                let user = self.current(at);
                let describes = module.only_describes(user, id);
                let may_be_pinned = *pins_any.entry(at).or_insert_with(|| user.pinned().next().is_some());
                if has_stand_in && !describes && !may_be_pinned || !user.uses().any(|used| used == id) {
                    continue;
                }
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
