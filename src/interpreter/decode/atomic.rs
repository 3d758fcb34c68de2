//! Atomic instructions. Their operands are a pointer, a scope, memory semantics, and then any values.

use super::arithmetic::{NEGATE, NOT_EQUAL};
use super::{Decoded, Decoder, UNKNOWN, Value, require};
use crate::interpreter::combine::Combine;
use crate::interpreter::lower::is_bfloat;
use crate::interpreter::program::{Atomic, AtomicAction, Code};
use crate::interpreter::value::Scalar;
use crate::spirv::{Instruction, Op};

impl Decoder<'_> {
    pub(super) fn atomic(&mut self, instruction: &Instruction) -> Decoded {
        let action = self.atomic_action(instruction)?;
        let value = self.atomic_operand(instruction)?;
        let scalar = value.element()?;
        require(value.lanes() == 1 && scalar.bytes().is_power_of_two())?;
        if is_bfloat(self.module, instruction.result_type) && matches!(action, AtomicAction::Update(_)) {
            return Err(UNKNOWN);
        }
        let is_used =
            self.module.users(instruction.result).any(|(position, _)| position >= self.module.globals().len());
        let result = self.value(instruction.result).ok().filter(|_| is_used);
        let tests_flag = instruction.op == Op::AtomicFlagTestAndSet;
        let found = if tests_flag && result.is_some() { Some(self.temporary(scalar, 1)?) } else { result.clone() };

        let to = found.as_ref().map(|found| found.like(&value)).transpose()?;
        let pointer = self.aligned(instruction.word(0), scalar.bytes() as u64)?;
        let scope = self.scalar(instruction.word(1))?;
        let semantics = self.scalar(instruction.word(2))?;
        self.emit(Code::Atomic(Atomic { to, pointer, scope, semantics, scalar, value: value.register, action }));
        if tests_flag && let Some((result, found)) = result.zip(found) {
            let clear = self.literal(scalar, 0)?;
            self.map(NOT_EQUAL, &result, &[found, clear])?;
        }
        Ok(())
    }

    fn atomic_action(&mut self, instruction: &Instruction) -> Decoded<AtomicAction> {
        use AtomicAction::{CompareExchange, Exchange, Load, Store, Update};
        Ok(match instruction.op {
            Op::AtomicLoad => Load,
            Op::AtomicStore | Op::AtomicFlagClear => Store,
            Op::AtomicExchange | Op::AtomicFlagTestAndSet => Exchange,
            Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => CompareExchange {
                expected: self.operand(instruction, 5)?.like(&self.operand(instruction, 4)?)?,
                on_failure: self.scalar(instruction.word(3))?,
            },
            Op::AtomicIIncrement | Op::AtomicIDecrement | Op::AtomicIAdd | Op::AtomicISub | Op::AtomicFAddEXT => {
                Update(Combine::Add)
            }
            Op::AtomicSMin => Update(Combine::SignedMin),
            Op::AtomicSMax => Update(Combine::SignedMax),
            Op::AtomicUMin | Op::AtomicFMinEXT => Update(Combine::Min),
            Op::AtomicUMax | Op::AtomicFMaxEXT => Update(Combine::Max),
            Op::AtomicAnd => Update(Combine::And),
            Op::AtomicOr => Update(Combine::Or),
            Op::AtomicXor => Update(Combine::Xor),
            _ => return Err(UNKNOWN),
        })
    }

    /// The value that is stored or combined with memory. A subtraction adds the negation, so that the two commute.
    fn atomic_operand(&mut self, instruction: &Instruction) -> Decoded<Value> {
        let value = match instruction.op {
            Op::AtomicFlagTestAndSet => self.literal(Scalar::int(32), 1)?,
            Op::AtomicFlagClear => self.literal(Scalar::int(32), 0)?,
            // A load has this one only for its type.
            Op::AtomicLoad | Op::AtomicIIncrement | Op::AtomicIDecrement => {
                let scalar = self.value(instruction.result)?.element()?;
                self.literal(scalar, 1)?
            }
            Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => self.operand(instruction, 4)?,
            _ => self.operand(instruction, 3)?,
        };
        match instruction.op {
            Op::AtomicIDecrement | Op::AtomicISub => self.mapped(NEGATE, &[value]),
            _ => Ok(value),
        }
    }
}
