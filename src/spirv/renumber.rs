//! Canonical ids and keys, so that equal modules are equal bytes.

use rustc_hash::FxHashSet;

use super::id_map::IdMap;
use super::{Header, Id, Instruction, Module, NO_ID};

impl Module {
    /// Numbers results from 1 in order. An id that an opaque word might name keeps its number.
    pub fn with_compact_ids(self) -> Self {
        let pinned: FxHashSet<Id> = self.instructions().iter().flat_map(Instruction::pinned).collect();
        let mut free = (1..).filter(|id| !pinned.contains(id));
        let mut largest = NO_ID;
        let mut assign = |id: Id| {
            let number = if pinned.contains(&id) { id } else { free.next().unwrap_or(id) };
            largest = largest.max(number);
            number
        };
        let (header, mut instructions) = (self.header, self.into_instructions());
        let mut numbers = IdMap::for_instructions(instructions.len());
        let mut number_of = |id: Id| {
            numbers.get(id).unwrap_or_else(|| {
                let number = assign(id);
                numbers.insert(id, number);
                number
            })
        };
        for instruction in instructions.iter_mut().filter(|instruction| instruction.result != NO_ID) {
            instruction.result = number_of(instruction.result);
        }
        for instruction in &mut instructions {
            instruction.map_uses(&mut number_of);
        }
        Self::new(Header { bound: largest + 1, ..header }, instructions)
    }

    /// Whether results count up from 1 and the bound is tight.
    pub fn has_compact_ids(&self) -> bool {
        let results = self.instructions().iter().map(|instruction| instruction.result).filter(|&id| id != NO_ID);
        results.eq(1..self.header.bound)
    }

    /// Whether the keys are those of a module that was just read.
    pub fn has_fresh_keys(&self) -> bool {
        self.instructions().iter().zip(0..).all(|(instruction, position)| instruction.key == position)
    }

    /// The module whose positions the origins of all that are made from it refer to.
    pub fn into_origin(self) -> Self {
        self.with_origins(0..)
    }

    /// One for each instruction, as [`Self::origins`] gave them.
    pub fn with_origins(self, origins: impl IntoIterator<Item = u32>) -> Self {
        let (header, mut instructions) = (self.header, self.into_instructions());
        instructions.iter_mut().zip(origins).for_each(|(instruction, origin)| instruction.origin = origin);
        Self::new(header, instructions)
    }

    pub fn origins(&self) -> Vec<u32> {
        self.instructions().iter().map(|instruction| instruction.origin).collect()
    }

    pub fn with_fresh_keys(&self) -> Self {
        let rekeyed =
            self.instructions().iter().zip(0..).map(|(instruction, key)| Instruction { key, ..instruction.clone() });
        Self::new(self.header, rekeyed.collect())
    }
}
