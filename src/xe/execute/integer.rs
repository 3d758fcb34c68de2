//! Integer instructions. Each source is extended by its own type, and the result is exact until it is written.

use super::Step;
use super::alu::Value;
use crate::xe::instruction::{Alu, Condition, Operand, Place, Type};
use crate::xe::platform::Generation;
use crate::xe::registers::ACCUMULATOR;
use crate::xe::unsettled::Point;
use crate::xe::{Ran, unknown};

impl Step<'_, '_> {
    /// `takes_first` is the predicate of `sel`.
    #[inline]
    pub(super) fn integer(&mut self, op: Alu, lane: usize, takes_first: bool) -> Ran<Value> {
        use Alu::*;
        let instruction = self.instruction;
        let (sources, condition) = (&instruction.sources[..], instruction.condition.map(|(condition, _)| condition));
        if op == Sel && condition.is_none() {
            return Ok(Value::Integer(self.integer_source(&sources[usize::from(!takes_first)], lane, false)?));
        }
        let mut values = [0; 3];
        for (value, source) in values.iter_mut().zip(sources) {
            *value = self.integer_source(source, lane, matches!(op, And | Or | Xor | Not))?;
        }
        let ([a, b, c], first) = (values, sources[0].ty);
        let holds = |left: i128, right: i128| condition.is_some_and(|it: Condition| it.holds(left, right));
        let shift_width = if first.bits() == 64 || instruction.destination.ty.bits() == 64 { 64 } else { 32 };
        let shift = b as u32 & (shift_width - 1);
        let low = |value: i128, bits: u32| value & ((1 << bits) - 1);
        let or_none = |is_found: bool, position: u32| i128::from(if is_found { position } else { u32::MAX });
        Ok(Value::Integer(match op {
            Mov => a,
            Sel => {
                if holds(a, b) {
                    a
                } else {
                    b
                }
            }
            Csel => {
                if holds(c, 0) {
                    a
                } else {
                    b
                }
            }
            Cmp => return Ok(Value::Compared(holds(a, b))),

            Add => a + b,
            Add3 => a + b + c,
            Avg => (a + b + 1) >> 1,
            Addc => return Ok(Value::WithAccumulator(low(a + b, 32), (low(a, 32) + low(b, 32)) >> 32)),
            Subb => return Ok(Value::WithAccumulator(low(a - b, 32), (low(a, 32) < low(b, 32)).into())),
            Mul if sources[1].ty.bits() > 16 && first.bits() > 16 && self.generation() < Generation::XeHpc => {
                return unknown("a product of two dwords, which this device does not compute");
            }
            Mul => a.wrapping_mul(b),
            Mad => a.wrapping_add(b.wrapping_mul(c)),
            Mac => self.partial_product(lane)?.wrapping_add(a.wrapping_mul(b)),
            // The `mul` before it has left the product with the low word of the second source.
            Mach | Macl => {
                let product = self.partial_product(lane)?.wrapping_add(a.wrapping_mul(b >> 16 << 16));
                let is_high = op == Mach && (instruction.writes_accumulator || self.generation() >= Generation::XeHpc);
                return Ok(if is_high {
                    Value::WithAccumulator(product >> 32, product)
                } else {
                    Value::Integer(product)
                });
            }
            Dp4a => {
                let byte = |value: i128, ty: Type, index: u32| {
                    if ty.is_signed() { Type::B } else { Type::Ub }.integer((value >> (8 * index)) as u64)
                };
                a + (0..4).map(|index| byte(b, sources[1].ty, index) * byte(c, sources[2].ty, index)).sum::<i128>()
            }
            // IGC divides in lanes whose result it does not use.
            Iqot | Irem if b == 0 => self.machine.readings.choose(Point::Approximation, -1, 0),
            Iqot => a / b,
            Irem => a % b,

            Not => !a,
            And => a & b,
            Or => a | b,
            Xor => a ^ b,
            Bfn(table) => {
                let term = |row: u8| {
                    [a, b, c].iter().zip(0..).fold(-1, |all, (x, at)| all & if row >> at & 1 == 1 { *x } else { !x })
                };
                (0..8).filter(|row| table >> row & 1 == 1).fold(0, |any, row| any | term(row))
            }

            Shl => a << shift,
            Shr => self.machine.readings.choose(Point::NarrowShift, low(a, shift_width), low(a, first.bits())) >> shift,
            Asr => {
                let signed = if first.is_signed() { a } else { a << (128 - first.bits()) >> (128 - first.bits()) };
                self.machine.readings.choose(Point::NarrowShift, a, signed) >> shift
            }
            Rol | Ror => {
                let (bits, value) = (first.bits(), low(a, first.bits()));
                let left = if op == Rol { b } else { -b } as u32 & (bits - 1);
                first.integer((value << left | value >> (bits - left)) as u64)
            }

            Bfrev => (a as u32).reverse_bits().into(),
            Cbit => low(a, first.bits()).count_ones().into(),
            Lzd => (a as u32).leading_zeros().into(),
            Fbl => or_none(a as u32 != 0, (a as u32).trailing_zeros()),
            Fbh => {
                let unlike_the_sign = if a < 0 { !a } else { a } as u32;
                or_none(unlike_the_sign != 0, unlike_the_sign.leading_zeros())
            }
            // The sources are a width, an offset and a value.
            Bfe => match (a as u32 & 31, b as u32 & 31) {
                (0, _) => 0,
                (width, offset) if instruction.destination.ty.is_signed() => {
                    i128::from(c as i32) >> offset << (128 - width) >> (128 - width)
                }
                (width, offset) => low(low(c, 32) >> offset, width),
            },
            Bfi1 => low(-1, a as u32 & 31) << (b & 31),
            // The sources are a mask, the field, and the value that it goes into.
            Bfi2 => (b << ((a as u32).trailing_zeros() & 31)) & a | c & !a,

            Frc | Rndd | Rnde | Rndu | Rndz => return unknown("the rounding of an integer"),
        }))
    }

    /// On a logical instruction, negation inverts the bits.
    #[inline]
    fn integer_source(&mut self, operand: &Operand, lane: usize, is_logical: bool) -> Ran<i128> {
        let mut value = operand.ty.integer(self.bits(operand, lane)?);
        if let Place::Direct(at @ ACCUMULATOR.., region) = operand.place
            && let Some(&mut Some(uncut)) = self.thread.registers.uncut(at + region.element(lane) * operand.ty.bytes())
        {
            value = self.machine.readings.choose(Point::AccumulatorBits, value, uncut);
        }
        if !operand.is_negated && !operand.is_absolute {
            return Ok(value);
        }
        if is_logical {
            return if operand.is_absolute { unknown("the absolute value of bits") } else { Ok(!value) };
        }
        let magnitude = if operand.is_absolute { value.abs() } else { value };
        let exact = if operand.is_negated { -magnitude } else { magnitude };
        // IGC's everyday code needs these to be widened first: `int - ushort` is `add :d a:d -b:uw`, and `long - uint`
        // is `add :q a:q -b:ud`.
        if operand.ty.bits() < 32 || operand.ty == Type::Ud && self.instruction.destination.ty.bits() == 64 {
            return Ok(exact);
        }
        Ok(self.machine.readings.choose(Point::WideNegation, exact, operand.ty.integer(exact as u64)))
    }

    fn partial_product(&mut self, lane: usize) -> Ran<i128> {
        let at = self.implicit_accumulator(lane)?;
        self.read(lane, at, self.instruction.destination.ty.bytes());
        match self.thread.registers.uncut(at) {
            Some(&mut Some(product)) => Ok(product),
            _ => unknown("an accumulator that holds no integer"),
        }
    }

    pub fn generation(&self) -> Generation {
        self.machine.program.linked.platform.generation
    }
}
