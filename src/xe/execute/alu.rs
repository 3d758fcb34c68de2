//! What all arithmetic and logic share: every lane is computed before any is written, and then come the conversion to
//! the destination's type, saturation, the flag and the accumulator.

use super::{Step, lanes_of};
use crate::xe::instruction::{Alu, Condition, Math, Place, Type};
use crate::xe::registers::CONTROL;
use crate::xe::slice::Access;
use crate::xe::unsettled::Point;
use crate::xe::{Ran, unknown};

/// What a lane computes.
#[derive(Clone, Copy)]
pub enum Value {
    /// Exact, however wide.
    Integer(i128),
    /// With what goes to the accumulator: a carry, or a whole product.
    WithAccumulator(i128, i128),
    /// Exact, or else so close that rounding it to the destination's type gives what rounding the exact value would.
    Float(f64),
    /// A float that is copied to its own type, bit for bit.
    Copy(u64),
    Compared(bool),
}

impl Step<'_, '_> {
    pub(super) fn alu(&mut self, op: Alu) -> Ran {
        let instruction = self.instruction;
        // IGC works around faults of the hardware with instructions that write nothing.
        if instruction.destination.place == Place::Null
            && instruction.condition.is_none()
            && op == Alu::Add
            && !instruction.writes_accumulator
        {
            return Ok(());
        }
        let is_float = instruction.sources[0].ty.is_float();
        let condition = instruction.condition.map(|(condition, _)| condition);
        let is_mixed = instruction.sources.iter().any(|source| source.ty.is_float() != is_float);
        // IGC works around a fault of the hardware with a `csel` that has nothing to choose between.
        let chooses = op == Alu::Csel && instruction.sources[0] != instruction.sources[1];
        let lacks_condition = (op == Alu::Cmp || chooses) && condition.is_none();
        let is_overspecified = op == Alu::Sel && condition.is_some() && instruction.predicate.is_some();
        if is_mixed || lacks_condition || is_overspecified || condition == Some(Condition::EarlyOut) {
            return unknown("these operands");
        }
        // The predicate of `sel` chooses between its sources.
        let (lanes, chosen) = match op {
            Alu::Sel => (self.unmasked(), self.enabled()),
            _ => (self.enabled(), 0),
        };
        let mut values = [Value::Compared(false); 32];
        for lane in lanes_of(lanes) {
            let takes_first = chosen >> lane & 1 == 1;
            if instruction.destination.ty.is_float()
                && (op != Alu::Mov || instruction.sources[0].ty != instruction.destination.ty)
            {
                self.note(lane, Access::ReadContext, CONTROL, 1, u8::MAX);
            }
            values[lane] =
                if is_float { self.float(op, lane, takes_first)? } else { self.integer(op, lane, takes_first)? };
        }
        // The condition of a selection sets no flag.
        let sets_flag = !matches!(op, Alu::Sel | Alu::Csel);
        lanes_of(lanes).try_for_each(|lane| self.finish(lane, values[lane], sets_flag))
    }

    pub(super) fn math(&mut self, function: Math) -> Ran {
        let (lanes, mut values) = (self.enabled(), [0.0; 32]);
        for lane in lanes_of(lanes) {
            values[lane] = self.approximate(function, lane)?;
        }
        lanes_of(lanes).try_for_each(|lane| self.finish(lane, Value::Float(values[lane]), true))
    }

    #[inline]
    fn finish(&mut self, lane: usize, value: Value, sets_flag: bool) -> Ran {
        let (instruction, ty) = (self.instruction, self.instruction.destination.ty);
        let flagged = instruction.condition.filter(|_| sets_flag);
        let condition = flagged.map(|(condition, _)| condition);
        let (bits, uncut, holds) = match value {
            Value::Compared(holds) => (if holds { u64::MAX } else { 0 }, None, holds),
            Value::Integer(exact) if ty.is_float() => {
                let bits = self.float_of_integer(exact);
                (bits, None, condition.is_some_and(|condition| condition.holds(exact, 0)))
            }
            Value::Integer(exact) | Value::WithAccumulator(exact, _) => self.cut(exact, ty, condition),
            // Towards zero, and saturated whatever the instruction says.
            Value::Float(float) if !ty.is_float() => self.cut(ty.saturate(float as i128), ty, condition),
            Value::Float(float) => {
                let bits = self.rounded(float);
                (bits, None, condition.is_some_and(|condition| condition.holds(super::decode(bits, ty), 0.0)))
            }
            Value::Copy(bits) => {
                (bits, None, condition.is_some_and(|condition| condition.holds(self.modes().input(bits, ty), 0.0)))
            }
        };
        self.put(lane, bits, uncut)?;
        match value {
            Value::WithAccumulator(_, kept) => self.put_accumulator(lane, kept as u64, Some(kept))?,
            _ if instruction.writes_accumulator => self.put_accumulator(lane, bits, uncut)?,
            _ => {}
        }
        if let Some((_, flag)) = flagged {
            self.set_flag(flag, lane, holds);
        }
        Ok(())
    }

    /// The bits of an integer result, the result in full, and whether it meets the condition.
    #[inline]
    fn cut(&mut self, exact: i128, ty: Type, condition: Option<Condition>) -> (u64, Option<i128>, bool) {
        let kept = if self.instruction.saturates { ty.saturate(exact) } else { exact };
        let holds = condition.is_some_and(|condition| {
            let [written, exact] = [ty.integer(kept as u64), exact].map(|value| condition.holds(value, 0));
            self.machine.readings.choose(Point::OverflowedFlags, written, exact)
        });
        (kept as u64, Some(kept), holds)
    }

    fn put_accumulator(&mut self, lane: usize, bits: u64, uncut: Option<i128>) -> Ran {
        let at = self.implicit_accumulator(lane)?;
        self.write(lane, at, self.instruction.destination.ty.bytes(), bits);
        if let Some(kept) = self.thread.registers.uncut(at) {
            *kept = uncut;
        }
        Ok(())
    }
}
