//! `math.invm`, `math.rsqtm` and `madm`, from which IGC builds a correctly rounded division or square root.
//!
//! The first two give an estimate, and `madm` refines it. A value that names an `mme` register keeps a wider exponent
//! there, so that no step overflows or underflows.

use rustc_apfloat::ieee::{Double, Quad};
use rustc_apfloat::{Float, FloatConvert, Round, Status};

use super::float::soft;
use super::{Step, decode, encode, lanes_of};
use crate::xe::instruction::{Macro, Operand, Type};
use crate::xe::unsettled::Point;
use crate::xe::{Ran, unknown};

/// The relative error of an estimate, in each reading.
const ERRORS: [f64; 3] = [0.0, 1.0 / (1 << 22) as f64, -1.0 / (1 << 22) as f64];

fn wide(value: f64) -> Quad {
    soft(value).convert(&mut false).value
}

/// For `Type::Df` the rounded value, and else one that rounds to `ty` as the value does.
fn narrow(value: Quad, ty: Type, rounding: Round) -> f64 {
    let cut =
        FloatConvert::<Double>::convert_r(value, if ty == Type::Df { rounding } else { Round::TowardZero }, &mut false);
    f64::from_bits(cut.value.to_bits() as u64 | u64::from(ty != Type::Df && cut.status.contains(Status::INEXACT)))
}

impl Step<'_, '_> {
    pub(super) fn macro_step(&mut self, step: Macro) -> Ran {
        let (instruction, ty) = (self.instruction, self.instruction.destination.ty);
        if !matches!(ty, Type::F | Type::Df) || instruction.sources.iter().any(|source| source.ty != ty) {
            return unknown("a macro of such a type");
        }
        let (lanes, mut results) = (self.enabled(), Vec::new());
        for lane in lanes_of(lanes) {
            results.push(if step == Macro::Madm { (self.refine(lane)?, false) } else { self.estimate(step, lane)? });
        }
        let rounding = self.modes().rounding();
        for (lane, (value, is_final)) in lanes_of(lanes).zip(results) {
            let bits = self.rounded(narrow(value, ty, rounding));
            self.put(lane, bits, None)?;
            if let Some(register) = instruction.destination.extension {
                let exponent = if value.is_finite_non_zero() { value.ilogb() } else { 0 };
                let fraction = decode(encode(narrow(value.scalbn(-exponent), ty, rounding), ty, rounding), ty);
                self.thread.extended.insert((register, lane), (wide(fraction).scalbn(exponent), bits));
            }
            if let Some((_, flag)) = instruction.condition {
                self.set_flag(flag, lane, is_final);
            }
        }
        Ok(())
    }

    /// The reciprocal of the divisor or of the root. For special operands it is the final result, and says so.
    fn estimate(&mut self, step: Macro, lane: usize) -> Ran<(Quad, bool)> {
        let sources = &self.instruction.sources;
        let (a, b) = (self.float_source(&sources[0], lane)?, self.float_source(&sources[sources.len() - 1], lane)?);
        let is_ordinary = |value: f64| value.is_finite() && value != 0.0;
        let divisor = match step {
            Macro::Invm if is_ordinary(a) && is_ordinary(b) => b,
            Macro::Invm => return Ok((wide(a / b), true)),
            _ if is_ordinary(a) && a > 0.0 => a.sqrt(),
            _ => return Ok((wide(a.sqrt()), true)),
        };
        let error = ERRORS[self.machine.readings.reading(Point::MacroSteps) as usize];
        Ok(((wide(1.0 + error) / wide(divisor)).value, false))
    }

    fn refine(&mut self, lane: usize) -> Ran<Quad> {
        let sources = &self.instruction.sources;
        let [c, a, b] = [0, 1, 2].map(|index| self.extended_source(&sources[index], lane));
        let (a, b, c) = (a?, b?, c?);
        let result = a.mul_add_r(b, c, self.modes().rounding());
        let odd = || Quad::from_bits(a.mul_add_r(b, c, Round::TowardZero).value.to_bits() | 1);
        Ok(if result.status.contains(Status::INEXACT) { odd() } else { result.value })
    }

    fn extended_source(&mut self, operand: &Operand, lane: usize) -> Ran<Quad> {
        let (plain, bits) = (wide(self.float_source(operand, lane)?), self.bits(operand, lane)?);
        let Some(register) = operand.extension else { return Ok(plain) };
        match self.thread.extended.get(&(register, lane)) {
            Some(&(value, written)) if written == bits && !operand.is_absolute => {
                Ok(if operand.is_negated { -value } else { value })
            }
            _ => unknown("an mme register that belongs to another value"),
        }
    }
}
