//! Float instructions, under the rounding mode and the denormal modes of `cr0`.

use rustc_apfloat::ieee::{BFloat, Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert, Round, Status};

use super::Step;
use super::alu::Value;
use crate::xe::instruction::{Alu, Condition, Math, Operand, Type};
use crate::xe::registers::CONTROL;
use crate::xe::unsettled::Point;
use crate::xe::{Ran, unknown};

/// `cr0.0`.
#[derive(Clone, Copy)]
pub struct Modes(u32);

impl Modes {
    pub fn rounding(self) -> Round {
        [Round::NearestTiesToEven, Round::TowardPositive, Round::TowardNegative, Round::TowardZero]
            [self.0 as usize >> 4 & 3]
    }

    /// A denormal becomes a zero of its sign, unless the mode for its type keeps it.
    #[inline]
    pub fn flush(self, bits: u64, ty: Type) -> u64 {
        let (keeps, exponent) = match ty {
            Type::Df => (6, 0x7ff << 52),
            Type::Hf => (10, 0x7c00),
            Type::Bf => return bits,
            _ => (7, 0x7f80_0000),
        };
        if self.0 >> keeps & 1 == 0 && bits & exponent == 0 { bits & 1 << (ty.bits() - 1) } else { bits }
    }

    #[inline]
    pub fn input(self, bits: u64, ty: Type) -> f64 {
        decode(self.flush(bits, ty), ty)
    }
}

#[inline]
pub fn decode(bits: u64, ty: Type) -> f64 {
    match ty {
        Type::Df => f64::from_bits(bits),
        Type::Hf => half::f16::from_bits(bits as u16).to_f64(),
        Type::Bf => f32::from_bits((bits as u32) << 16).into(),
        Type::Tf32 => f32::from_bits(bits as u32 & !0x1fff).into(),
        _ => f32::from_bits(bits as u32).into(),
    }
}

#[inline]
pub fn encode(value: f64, ty: Type, rounding: Round) -> u64 {
    fn narrowed<F: Float>(value: f64, rounding: Round) -> u64
    where
        Double: FloatConvert<F>,
    {
        soft(value).convert_r(rounding, &mut false).value.to_bits() as u64
    }
    match ty {
        Type::Df => value.to_bits(),
        Type::Hf => narrowed::<Half>(value, rounding),
        Type::Bf => narrowed::<BFloat>(value, Round::NearestTiesToEven),
        _ if rounding == Round::NearestTiesToEven => (value as f32).to_bits().into(),
        _ => narrowed::<Single>(value, rounding),
    }
}

pub fn soft(value: f64) -> Double {
    Double::from_bits(value.to_bits().into())
}

/// `a * b + c` for rounding to `ty`. An inexact value gets an odd last bit, so that rounding it again does no harm.
#[inline]
fn fused(a: f64, b: f64, c: f64, ty: Type, rounding: Round) -> f64 {
    match (ty, rounding) {
        (Type::Df, Round::NearestTiesToEven) => return a.mul_add(b, c),
        (Type::F, Round::NearestTiesToEven) if [a, b, c].iter().all(|&x| f64::from(x as f32) == x) => {
            return (a as f32).mul_add(b as f32, c as f32).into();
        }
        _ => {}
    }
    let compute = |rounding| soft(a).mul_add_r(soft(b), soft(c), rounding);
    let result = compute(rounding);
    let is_final = ty == Type::Df || !result.status.contains(Status::INEXACT);
    f64::from_bits(if is_final { result.value.to_bits() } else { compute(Round::TowardZero).value.to_bits() | 1 } as u64)
}

impl Step<'_, '_> {
    pub fn modes(&self) -> Modes {
        Modes(self.thread.registers.get(CONTROL, 4) as u32)
    }

    /// `takes_first` is the predicate of `sel`.
    #[inline]
    pub(super) fn float(&mut self, op: Alu, lane: usize, takes_first: bool) -> Ran<Value> {
        use Alu::*;
        let (sources, condition) = (&self.instruction.sources[..], self.instruction.condition);
        let condition = condition.map(|(condition, _)| condition);
        match (op, condition) {
            (Mov, _) | (Csel, None) => return self.copy(&sources[0], lane),
            (Sel, None) => return self.copy(&sources[usize::from(!takes_first)], lane),
            _ => {}
        }
        let mut values = [0.0; 3];
        for (value, source) in values.iter_mut().zip(sources) {
            *value = self.float_source(source, lane)?;
        }
        let [a, b, c] = values;
        Ok(Value::Float(match (op, condition) {
            (Cmp, Some(condition)) => return Ok(Value::Compared(condition.holds(a, b))),
            (Csel, Some(condition)) => return self.copy(&sources[usize::from(!condition.holds(c, 0.0))], lane),
            // The minimum and the maximum pass over a NaN.
            (Sel, Some(Condition::Lt | Condition::Ge)) if a.is_nan() || b.is_nan() => a.min(b),
            (Sel, Some(condition @ (Condition::Lt | Condition::Ge))) => {
                let first = condition.holds(a.total_cmp(&b) as i32, 0);
                let is_tie = a == b && a.to_bits() != b.to_bits();
                if self.machine.readings.choose(Point::EqualZeros, first, first != is_tie) { a } else { b }
            }
            (Add, _) => self.multiply_add(a, 1.0, b),
            // This zero changes no product, in any rounding mode.
            (Mul, _) => self.multiply_add(a, b, 0.0f64.copysign(a.signum() * b.signum())),
            (Mad, _) => self.multiply_add(b, c, a),
            (Mac, _) => {
                let (at, ty) = (self.implicit_accumulator(lane)?, self.instruction.destination.ty);
                let sum = self.read(lane, at, ty.bytes());
                self.multiply_add(a, b, decode(sum, ty))
            }
            (Frc, _) => {
                // Just below an integer, the difference may round to 1.
                let (ty, rounding) = (self.instruction.destination.ty, self.modes().rounding());
                let exact = fused(a.floor(), -1.0, a, ty, rounding);
                let [rounded, below] = [rounding, Round::TowardZero].map(|mode| encode(exact, ty, mode));
                decode(self.machine.readings.choose(Point::Approximation, rounded, below), ty)
            }
            (Rndd, _) => a.floor(),
            (Rnde, _) => a.round_ties_even(),
            (Rndu, _) => a.ceil(),
            (Rndz, _) => a.trunc(),
            _ => return unknown("this operation on floats"),
        }))
    }

    /// IGC copies integers as floats, so a plain copy must keep every bit.
    #[inline]
    fn copy(&mut self, source: &Operand, lane: usize) -> Ran<Value> {
        let is_modified = source.is_negated || source.is_absolute || self.instruction.saturates;
        if source.ty == self.instruction.destination.ty && !is_modified {
            return Ok(Value::Copy(self.bits(source, lane)?));
        }
        Ok(Value::Float(self.float_source(source, lane)?))
    }

    #[inline]
    pub(super) fn float_source(&mut self, operand: &Operand, lane: usize) -> Ran<f64> {
        let value = self.modes().input(self.bits(operand, lane)?, operand.ty);
        let magnitude = if operand.is_absolute { value.abs() } else { value };
        Ok(if operand.is_negated { -magnitude } else { magnitude })
    }

    #[inline]
    fn multiply_add(&mut self, a: f64, b: f64, c: f64) -> f64 {
        let (ty, rounding) = (self.instruction.destination.ty, self.modes().rounding());
        let widest = self.instruction.sources.iter().map(|source| source.ty).max_by_key(|ty| ty.bits()).unwrap_or(ty);
        if ty.is_float() && widest.bits() <= ty.bits() {
            return fused(a, b, c, ty, rounding);
        }
        // The result is narrower than a source. It may be rounded to that source's type first.
        let once =
            if widest == Type::Df { fused(a, b, c, widest, rounding) } else { fused(a, b, c, Type::Hf, rounding) };
        let twice = decode(encode(once, widest, rounding), widest);
        let differs = ty.is_float() && encode(once, ty, rounding) != encode(twice, ty, rounding);
        if differs && self.machine.readings.reading(Point::MixedRounding) > 0 { once } else { twice }
    }

    /// The destination's bits for a result.
    #[inline]
    pub(super) fn rounded(&mut self, value: f64) -> u64 {
        let (ty, modes) = (self.instruction.destination.ty, self.modes());
        let value = match value {
            _ if self.instruction.saturates => {
                if value > 0.0 {
                    value.min(1.0)
                } else {
                    0.0
                }
            }
            _ if value.is_nan() => {
                // Most likely a NaN keeps the sign and the payload that it came with.
                let quiet =
                    encode(value, ty, Round::NearestTiesToEven) | encode(f64::NAN, ty, Round::NearestTiesToEven);
                return self.machine.readings.choose(Point::NanPayload, quiet, quiet ^ (1 << (ty.bits() - 1) | 1));
            }
            _ => value,
        };
        modes.flush(encode(value, ty, modes.rounding()), ty)
    }

    pub(super) fn float_of_integer(&mut self, integer: i128) -> u64 {
        let (integer, rounding) =
            (if self.instruction.saturates { integer.clamp(0, 1) } else { integer }, self.modes().rounding());
        match self.instruction.destination.ty {
            ty if integer.unsigned_abs() < 1 << 53 => encode(integer as i64 as f64, ty, rounding),
            Type::Df => Double::from_i128_r(integer, rounding).value.to_bits() as u64,
            ty => {
                let cut = Double::from_i128_r(integer, Round::TowardZero);
                let odd = cut.value.to_bits() as u64 | u64::from(cut.status.contains(Status::INEXACT));
                encode(f64::from_bits(odd), ty, rounding)
            }
        }
    }

    /// The correctly rounded value. The other readings round down and up.
    pub(super) fn approximate(&mut self, function: Math, lane: usize) -> Ran<f64> {
        let (source, ty) = (&self.instruction.sources[0], self.instruction.destination.ty);
        if !matches!((source.ty, ty), (Type::F | Type::Hf, Type::F | Type::Hf)) {
            return unknown("this function of such a type");
        }
        let x = self.float_source(source, lane)?;
        let exact = match function {
            Math::Cos => libm::cos(x),
            Math::Sin => libm::sin(x),
            Math::Exp => libm::exp2(x),
            Math::Log => libm::log2(x),
            Math::Inv => 1.0 / x,
            Math::Sqt => x.sqrt(),
            Math::Rsqt => 1.0 / x.sqrt(),
        };
        let nearest = encode(exact, ty, Round::NearestTiesToEven);
        if exact.is_nan() || decode(nearest, ty) == exact {
            return Ok(exact);
        }
        let rounding = match self.machine.readings.reading(Point::Approximation) {
            0 => Round::NearestTiesToEven,
            _ if decode(nearest, ty).is_infinite() || decode(nearest, ty) == 0.0 => Round::NearestTiesToEven,
            1 => Round::TowardNegative,
            _ => Round::TowardPositive,
        };
        Ok(decode(encode(exact, ty, rounding), ty))
    }
}
