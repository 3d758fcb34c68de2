//! The core instructions on floats that work lane by lane, and conversions between numbers.

use rspirv::spirv::{Decoration, FPFastMathMode};

use super::arithmetic::{SIGN_BIT, SIGN_EXTEND, ZERO_EXTEND, int};
use super::{Decoded, Decoder, MALFORMED, UNKNOWN, require};
use crate::interpreter::float::{self, Rounding};
use crate::interpreter::rule::{Conversion, Course, FastMath, FloatFn, FloatRule, Rule, Slack, Spread};
use crate::interpreter::short_float::ShortFloat;
use crate::interpreter::value::{Class, Scalar};
use crate::spirv::{Id, Instruction, Op};

const FLIP_SIGN: Rule = int(|x| Some(x.a ^ float::sign_bit(x.bits)), Spread::Bitwise);

/// Of a remainder, which starts again at each multiple of the divisor.
pub(super) const REMAINDER: Course =
    Course::Pieces { piece: |a, b, _| ((a - a % b) / b).round(), limit: |_, b, _| b.abs() };

/// The error of a product with a reciprocal, which is itself a quotient.
const RECIPROCAL_ULPS: f32 = 6.0;

/// For operands of `width` bits, with their number.
fn floating_rule(op: Op, width: u32) -> Option<(FloatRule, usize)> {
    fn test(holds: bool) -> f64 {
        holds.into()
    }
    fn unordered(a: f64, b: f64) -> bool {
        a.is_nan() || b.is_nan()
    }
    let unary = |apply| Some((FloatRule::new(apply, Slack::Exact), 1));
    let apply: FloatFn = match op {
        Op::IsNan => return unary(|a, _, _| test(a.is_nan())),
        Op::IsInf => return unary(|a, _, _| test(a.is_infinite())),
        Op::IsFinite => return unary(|a, _, _| test(a.is_finite())),
        Op::IsNormal if width == 16 => return unary(|a, _, _| test(half::f16::from_f64(a).is_normal())),
        Op::IsNormal if width == 32 => return unary(|a, _, _| test((a as f32).is_normal())),
        Op::IsNormal => return unary(|a, _, _| test(a.is_normal())),
        Op::FmaKHR => return Some((FloatRule::new(libm::fma, Slack::Fused), 3)),
        Op::FDiv if width == 64 => |a, b, _| a / b,
        Op::FDiv => {
            let slack = Slack::Within { ulps: if width == 16 { 1.0 } else { 2.5 }, absolute: None };
            return Some((FloatRule::new(|a, b, _| a / b, slack), 2));
        }
        Op::FAdd => return Some((FloatRule::new(|a, b, _| a + b, Slack::Sum { subtracts: false }), 2)),
        Op::FSub => return Some((FloatRule::new(|a, b, _| a - b, Slack::Sum { subtracts: true }), 2)),
        Op::FMul | Op::VectorTimesScalar | Op::MatrixTimesScalar => {
            return Some((FloatRule::new(|a, b, _| a * b, Slack::Product), 2));
        }
        Op::FRem | Op::FMod => {
            let signed_as_divisor: FloatFn =
                |a, b, _| if a % b != 0.0 && (a < 0.0) != (b < 0.0) { a % b + b } else { (a % b).copysign(b) };
            let rule = FloatRule::new(if op == Op::FRem { |a, b, _| a % b } else { signed_as_divisor }, Slack::Exact);
            return Some((FloatRule { domain: Some(|_, b, _| b != 0.0), course: REMAINDER, ..rule }, 2));
        }
        Op::Ordered => |a, b, _| test(!unordered(a, b)),
        Op::Unordered => |a, b, _| test(unordered(a, b)),
        Op::FOrdEqual => |a, b, _| test(a == b),
        Op::FOrdNotEqual | Op::LessOrGreater => |a, b, _| test(a != b && !unordered(a, b)),
        Op::FOrdLessThan => |a, b, _| test(a < b),
        Op::FOrdLessThanEqual => |a, b, _| test(a <= b),
        Op::FOrdGreaterThan => |a, b, _| test(a > b),
        Op::FOrdGreaterThanEqual => |a, b, _| test(a >= b),
        Op::FUnordEqual => |a, b, _| test(a == b || unordered(a, b)),
        Op::FUnordNotEqual => |a, b, _| test(a != b),
        Op::FUnordLessThan => |a, b, _| test(a < b || unordered(a, b)),
        Op::FUnordLessThanEqual => |a, b, _| test(a <= b || unordered(a, b)),
        Op::FUnordGreaterThan => |a, b, _| test(a > b || unordered(a, b)),
        Op::FUnordGreaterThanEqual => |a, b, _| test(a >= b || unordered(a, b)),
        _ => return None,
    };
    let is_equality = (Op::FOrdEqual..=Op::FUnordNotEqual).contains(&op);
    Some((FloatRule { is_equality, ..FloatRule::new(apply, Slack::Exact) }, 2))
}

impl Decoder<'_> {
    pub(super) fn floating(&mut self, instruction: &Instruction) -> Decoded {
        match instruction.op {
            Op::FNegate => {
                self.map_operands(FLIP_SIGN, instruction, 0, 1)?;
                self.apply_claims(instruction.result)
            }
            Op::SignBitSet => self.map_operands(SIGN_BIT, instruction, 0, 1),
            // Which instructions have a rule does not depend on the width.
            op if floating_rule(op, 64).is_some() => self.float_arithmetic(instruction),
            _ => Err(UNKNOWN),
        }
    }

    fn float_arithmetic(&mut self, instruction: &Instruction) -> Decoded {
        let width = self.operand(instruction, 0)?.element()?.bits;
        let (mut rule, count) = floating_rule(instruction.op, width).ok_or(UNKNOWN)?;
        rule.fast = self.fast_math(instruction.result);
        let rounding = self.decoration(instruction.result, Decoration::FPRoundingMode).and_then(Rounding::from_word);
        match instruction.op {
            // Only IGC's code, whose floats have no bounds, asks for this.
            Op::FmaKHR if rounding == Some(Rounding::Zero) && width == 64 && !self.checks.precision => {
                rule = FloatRule::new(float::fma_toward_zero, Slack::Exact);
            }
            Op::FDiv if rule.fast.reciprocal => rule.slack = Slack::Within { ulps: RECIPROCAL_ULPS, absolute: None },
            Op::FDiv if self.is_rounded(width) => rule.slack = Slack::Exact,
            // The sign of a remainder of zero is not specified.
            Op::FRem | Op::FMod => rule.fast.any_zero = true,
            _ => {}
        }
        self.map_floats(rule, instruction, 0, count)
    }

    /// Whether division and `sqrt` of this width must be correctly rounded by the build's options.
    pub(super) fn is_rounded(&self, width: u32) -> bool {
        self.floats.rounded && width == 32
    }

    /// As `map_operands`, with the error that a decoration may allow.
    pub(super) fn map_floats(
        &mut self,
        mut rule: FloatRule,
        instruction: &Instruction,
        first: usize,
        count: usize,
    ) -> Decoded {
        if matches!(rule.slack, Slack::Fused) && rule.fast.reorder {
            return self.multiply_add(instruction, first);
        }
        if let Some(bits) = self.decoration(instruction.result, Decoration::FPMaxErrorDecorationINTEL) {
            let (ulps, absolute) =
                if let Slack::Within { ulps, absolute } = rule.slack { (ulps, absolute) } else { (0.0, None) };
            rule.slack = Slack::Within { ulps: ulps.max(f32::from_bits(bits)), absolute };
        }
        self.map_operands(Rule::Float(rule), instruction, first, count)
    }

    /// `a * b + c` of the operands from `first` on, rounded once or twice.
    pub(super) fn multiply_add(&mut self, instruction: &Instruction, first: usize) -> Decoded {
        let [a, b, c] = [0, 1, 2].map(|index| self.operand(instruction, first + index));
        let fast = FastMath { contract: true, ..self.fast_math(instruction.result) };
        let rule = |apply, slack| Rule::Float(FloatRule { fast, ..FloatRule::new(apply, slack) });
        let product = self.mapped(rule(|a, b, _| a * b, Slack::Product), &[a?, b?])?;
        let to = self.value(instruction.result)?;
        self.map(rule(|a, b, _| a + b, Slack::Sum { subtracts: false }), &to, &[product, c?])
    }

    /// Holds a result that was computed on bits to what fast math assumes of it.
    pub(super) fn apply_claims(&mut self, id: Id) -> Decoded {
        let (fast, value) = (self.fast_math(id), self.value(id)?);
        if !fast.any_zero && !fast.no_nan && !fast.no_infinity {
            return Ok(());
        }
        let rule = FloatRule { fast, ..FloatRule::new(|a, _, _| a, Slack::Same) };
        self.map(Rule::Float(rule), &value, std::slice::from_ref(&value))
    }

    /// What the module and the build's options together allow for the instruction with this result.
    pub(super) fn fast_math(&self, id: Id) -> FastMath {
        use FPFastMathMode as Mode;
        if !self.checks.precision {
            return FastMath::default();
        }
        let word = self.decoration(id, Decoration::FPFastMathMode).unwrap_or(self.default_fast_math);
        let allows = |flags| Mode::from_bits_truncate(word).intersects(flags | Mode::FAST);
        let built = self.floats.fast;
        let reorder = built.reorder || allows(Mode::ALLOW_REASSOC | Mode::ALLOW_TRANSFORM);
        let may_contract = self.may_contract && self.decoration(id, Decoration::NoContraction).is_none();
        FastMath {
            no_nan: built.no_nan || allows(Mode::NOT_NAN),
            no_infinity: built.no_infinity || allows(Mode::NOT_INF),
            any_zero: built.any_zero || allows(Mode::NSZ),
            contract: built.contract || may_contract || reorder || allows(Mode::ALLOW_CONTRACT),
            reciprocal: built.reciprocal || reorder || allows(Mode::ALLOW_RECIP),
            reorder,
            approximate: built.approximate || allows(Mode::ALLOW_TRANSFORM),
        }
    }

    fn short_float(&mut self, instruction: &Instruction) -> Decoded {
        const SINGLE: Scalar = Scalar { class: Class::Float, bits: 32 };
        let id = instruction.result;
        let (conversion, from, to) = match instruction.op {
            Op::ConvertBF16ToFINTEL => (ShortFloat::FromBFloat, Scalar::int(16), SINGLE),
            Op::RoundFToTF32INTEL => (ShortFloat::ToTf32, SINGLE, SINGLE),
            _ => {
                let rounding = Rounding::from_word(self.decoration(id, Decoration::FPRoundingMode).unwrap_or(0));
                // That is how lowering marks the result of arithmetic.
                let is_open = self.decoration(id, Decoration::RelaxedPrecision).is_some();
                (ShortFloat::ToBFloat(rounding.filter(|_| !is_open)), SINGLE, Scalar::int(16))
            }
        };
        require(self.operand(instruction, 0)?.element()? == from && self.value(id)?.element()? == to)?;
        self.map_operands(Rule::Short(conversion), instruction, 0, 1)
    }

    pub(super) fn conversion(&mut self, instruction: &Instruction) -> Decoded {
        use Class::{Float, Int};
        let (from, to, from_signed, to_signed) = match instruction.op {
            Op::UConvert => (Int, Int, false, false),
            Op::SConvert => (Int, Int, true, true),
            Op::SatConvertSToU => (Int, Int, true, false),
            Op::SatConvertUToS => (Int, Int, false, true),
            Op::ConvertFToU => (Float, Int, true, false),
            Op::ConvertFToS => (Float, Int, true, true),
            Op::ConvertUToF => (Int, Float, false, true),
            Op::ConvertSToF => (Int, Float, true, true),
            Op::FConvert => (Float, Float, true, true),
            Op::ConvertFToBF16INTEL | Op::ConvertBF16ToFINTEL | Op::RoundFToTF32INTEL => {
                return self.short_float(instruction);
            }
            _ => return Err(UNKNOWN),
        };
        let id = instruction.result;
        let saturate = matches!(instruction.op, Op::SatConvertSToU | Op::SatConvertUToS)
            || self.decoration(id, Decoration::SaturatedConversion).is_some();
        let rounding = match self.decoration(id, Decoration::FPRoundingMode) {
            Some(word) => Rounding::from_word(word).ok_or(MALFORMED)?,
            None if to == Int => Rounding::Zero,
            None => Rounding::Nearest,
        };
        let rule = match (from, to, saturate) {
            (Int, Int, false) if from_signed => SIGN_EXTEND,
            (Int, Int, false) => ZERO_EXTEND,
            _ => {
                let (keeps_denormal_halves, may_vanish) = (false, self.fast_math(id).reorder);
                Rule::Convert(Conversion {
                    from_signed,
                    to_signed,
                    saturate,
                    rounding,
                    keeps_denormal_halves,
                    may_vanish,
                })
            }
        };
        require(self.operand(instruction, 0)?.element()?.is_float() == (from == Float))?;
        require(self.value(id)?.element()?.is_float() == (to == Float))?;
        self.map_operands(rule, instruction, 0, 1)
    }
}
