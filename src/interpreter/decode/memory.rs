//! Loads, stores, copies, lifetimes and fences.

use rspirv::spirv::MemoryAccess;

use super::{Decoded, Decoder, UNKNOWN};
use crate::interpreter::program::{Atomic, AtomicAction, Code, ZERO};
use crate::interpreter::value::{Class, Scalar, Space};
use crate::spirv::{Instruction, Op};

/// The alignment in the memory operands that start at `index`, and the index after them.
fn memory_operands(instruction: &Instruction, index: usize) -> (Option<u64>, usize) {
    let access = MemoryAccess::from_bits_truncate(instruction.word(index));
    // Each other flag takes one operand.
    let bare = MemoryAccess::VOLATILE | MemoryAccess::NONTEMPORAL | MemoryAccess::NON_PRIVATE_POINTER;
    let align = access.contains(MemoryAccess::ALIGNED).then(|| instruction.word(index + 1).into());
    (align, index + 1 + access.difference(bare).bits().count_ones() as usize)
}

/// Of `SPV_INTEL_predicated_io`, which the grammar lacks.
const PREDICATED_LOAD: u16 = 6258;
const PREDICATED_STORE: u16 = 6259;

impl Decoder<'_> {
    pub(super) fn predicated(&mut self, instruction: &Instruction) -> Decoded {
        let (id, predicate) = match instruction.opcode() {
            PREDICATED_LOAD => (instruction.result, instruction.word(1)),
            PREDICATED_STORE => (instruction.word(1), instruction.word(2)),
            _ => return Err(UNKNOWN),
        };
        let (value, natural) = (self.value(id)?, self.layout(self.module.type_of(id))?.align);
        let pointer = self.aligned(instruction.word(0), memory_operands(instruction, 3).0.unwrap_or(natural))?;
        let predicate = self.scalar(predicate)?;
        let code = if instruction.opcode() == PREDICATED_LOAD {
            let default = self.operand(instruction, 2)?;
            self.copy(&value, &default)?;
            Code::Load { to: value.register, pointer, shape: value.shape }
        } else {
            Code::Store { from: value.register, pointer, shape: value.shape }
        };
        self.emit(Code::Guard(predicate));
        self.emit(code);
        Ok(())
    }

    pub(super) fn memory(&mut self, instruction: &Instruction) -> Decoded {
        let first = instruction.word(0);
        let code = match instruction.op {
            Op::Variable | Op::UntypedVariableKHR => return self.function_variable(instruction),
            Op::Load => {
                let (to, natural) = (self.value(instruction.result)?, self.layout(instruction.result_type)?.align);
                let pointer = self.aligned(first, memory_operands(instruction, 1).0.unwrap_or(natural))?;
                let is_volatile = instruction.word(1) & MemoryAccess::VOLATILE.bits() != 0;
                let word = to.shape.element.filter(|it| {
                    to.lanes() == 1 && matches!((it.class, it.bits), (Class::Int | Class::Float, 32 | 64))
                });
                match word.filter(|_| is_volatile && self.has_compare_and_swap && pointer.space != Space::Private) {
                    Some(scalar) => Code::Atomic(Atomic {
                        to: Some(to.register),
                        pointer,
                        // The widest scope, and no ordering.
                        scope: ZERO,
                        semantics: ZERO,
                        scalar,
                        value: ZERO,
                        action: AtomicAction::Volatile,
                    }),
                    None => Code::Load { to: to.register, pointer, shape: to.shape },
                }
            }
            Op::Store => {
                let from = self.operand(instruction, 1)?;
                let natural = self.layout(self.module.type_of(instruction.word(1)))?.align;
                let pointer = self.aligned(first, memory_operands(instruction, 2).0.unwrap_or(natural))?;
                Code::Store { from: from.register, pointer, shape: from.shape }
            }
            Op::CopyMemory | Op::CopyMemorySized => {
                let (size, operands) = if instruction.op == Op::CopyMemory {
                    let layout =
                        self.layout(self.pointee(first)?).or(self.layout(self.pointee(instruction.word(1))?))?;
                    (self.literal(Scalar::int(64), layout.size)?.register, 2)
                } else {
                    (self.scalar(instruction.word(2))?, 3)
                };
                let (target, next) = memory_operands(instruction, operands);
                let source =
                    if next < instruction.operands.len() { memory_operands(instruction, next).0 } else { target };
                let to = self.aligned(first, target.unwrap_or(1))?;
                Code::CopyMemory { to, from: self.aligned(instruction.word(1), source.unwrap_or(1))?, size }
            }
            Op::LifetimeStart | Op::LifetimeStop if !self.checks.lifetimes => return Ok(()),
            Op::LifetimeStart | Op::LifetimeStop => {
                Code::Lifetime { pointer: self.pointer(first)?, starts: instruction.op == Op::LifetimeStart }
            }
            Op::MemoryBarrier => {
                Code::Fence { scope: self.scalar(first)?, semantics: self.scalar(instruction.word(1))? }
            }
            _ => return Err(UNKNOWN),
        };
        self.emit(code);
        Ok(())
    }
}
