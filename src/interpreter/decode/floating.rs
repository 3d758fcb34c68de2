//! The core instructions on floats that work lane by lane, and conversions between numbers.

use rspirv::spirv::{Decoration, FPFastMathMode};

use super::arithmetic::{SIGN_BIT, SIGN_EXTEND, ZERO_EXTEND, int};
use super::{Decoded, Decoder, MALFORMED, UNKNOWN, require};
use crate::interpreter::float::{self, Rounding};
use crate::interpreter::rule::{Conversion, FastMath, FloatFn, FloatRule, Rule, Slack, Spread};
use crate::interpreter::value::Class;
use crate::spirv::{Id, Instruction, Op};

const FLIP_SIGN: Rule = int(|x| Some(x.a ^ float::sign_bit(x.bits)), Spread::Bitwise);

pub(super) const fn float_rule(apply: FloatFn, slack: Slack) -> FloatRule {
    let fast = FastMath { no_nan: false, no_infinity: false, any_zero: false, reorder: false };
    FloatRule { apply, slack, domain: None, fast }
}

/// For operands of `width` bits, with their number.
fn floating_rule(op: Op, width: u32) -> Option<(FloatRule, usize)> {
    fn test(holds: bool) -> f64 {
        holds.into()
    }
    fn unordered(a: f64, b: f64) -> bool {
        a.is_nan() || b.is_nan()
    }
    let unary = |apply| Some((float_rule(apply, Slack::Exact), 1));
    let apply: FloatFn = match op {
        Op::IsNan => return unary(|a, _, _| test(a.is_nan())),
        Op::IsInf => return unary(|a, _, _| test(a.is_infinite())),
        Op::IsFinite => return unary(|a, _, _| test(a.is_finite())),
        Op::IsNormal if width == 16 => return unary(|a, _, _| test(half::f16::from_f64(a).is_normal())),
        Op::IsNormal if width == 32 => return unary(|a, _, _| test((a as f32).is_normal())),
        Op::IsNormal => return unary(|a, _, _| test(a.is_normal())),
        Op::FmaKHR => return Some((float_rule(libm::fma, Slack::Fused), 3)),
        Op::FDiv if width == 32 => return Some((float_rule(|a, b, _| a / b, Slack::Ulps(3)), 2)),
        Op::FDiv => |a, b, _| a / b,
        Op::FAdd => |a, b, _| a + b,
        Op::FSub => |a, b, _| a - b,
        Op::FMul | Op::VectorTimesScalar => |a, b, _| a * b,
        Op::FRem | Op::FMod => {
            let signed_as_divisor: FloatFn =
                |a, b, _| if a % b != 0.0 && (a < 0.0) != (b < 0.0) { a % b + b } else { (a % b).copysign(b) };
            let rule = float_rule(if op == Op::FRem { |a, b, _| a % b } else { signed_as_divisor }, Slack::Exact);
            return Some((FloatRule { domain: Some(|_, b, _| b != 0.0), ..rule }, 2));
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
    Some((float_rule(apply, Slack::Exact), 2))
}

impl<'a> Decoder<'a> {
    pub(super) fn floating(&mut self, instruction: &Instruction) -> Decoded {
        match instruction.op {
            Op::FNegate => self.map_operands(FLIP_SIGN, instruction, 0, 1),
            Op::SignBitSet => self.map_operands(SIGN_BIT, instruction, 0, 1),
            // Which instructions have a rule does not depend on the width.
            op if floating_rule(op, 64).is_some() => self.float_arithmetic(instruction),
            _ => Err(UNKNOWN),
        }
    }

    /// For a sum or a difference, an operand that is a product which a device may fuse with it, and its index.
    fn fusable_product(&self, sum: &Instruction, fast: FastMath) -> Option<(usize, &'a Instruction)> {
        let is_allowed = |id| self.decoration(id, Decoration::NoContraction).is_none();
        if !matches!(sum.op, Op::FAdd | Op::FSub) || !(self.may_contract || fast.reorder) || !is_allowed(sum.result) {
            return None;
        }
        let mut operands = (0..2).filter_map(|side| Some((side, self.module.def(sum.word(side))?)));
        operands.find(|(_, operand)| operand.op == Op::FMul && is_allowed(operand.result))
    }

    fn float_arithmetic(&mut self, instruction: &Instruction) -> Decoded {
        let width = self.operand(instruction, 0)?.element()?.bits;
        let (mut rule, count) = floating_rule(instruction.op, width).ok_or(UNKNOWN)?;
        rule.fast = self.fast_math(instruction.result);
        let Some((side, product)) = self.fusable_product(instruction, rule.fast) else {
            return self.map_operands(Rule::Float(rule), instruction, 0, count);
        };
        // The sum does not read the product's result, so it has to hold the product to its claims.
        let claims = self.fast_math(product.result);
        rule.fast.no_nan |= claims.no_nan;
        rule.fast.no_infinity |= claims.no_infinity;
        // The product dominates the sum, so its operands still hold what they held then.
        let subtracts = instruction.op == Op::FSub;
        rule.slack =
            Slack::Contracted { negate_product: subtracts && side == 1, negate_addend: subtracts && side == 0 };
        let operands = [self.operand(product, 0)?, self.operand(product, 1)?, self.operand(instruction, 1 - side)?];
        let to = self.value(instruction.result)?;
        self.map(Rule::Float(rule), &to, &operands)
    }

    pub(super) fn fast_math(&self, id: Id) -> FastMath {
        let word = self.decoration(id, Decoration::FPFastMathMode).filter(|_| !self.lowered);
        let mode = FPFastMathMode::from_bits_truncate(word.unwrap_or(0));
        let allows = |flags| mode.intersects(flags | FPFastMathMode::FAST);
        FastMath {
            no_nan: allows(FPFastMathMode::NOT_NAN),
            no_infinity: allows(FPFastMathMode::NOT_INF),
            any_zero: allows(FPFastMathMode::NSZ),
            reorder: allows(
                FPFastMathMode::ALLOW_RECIP | FPFastMathMode::ALLOW_CONTRACT | FPFastMathMode::ALLOW_REASSOC,
            ),
        }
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
            _ => Rule::Convert(Conversion { from_signed, to_signed, saturate, rounding }),
        };
        require(self.operand(instruction, 0)?.element()?.is_float() == (from == Float))?;
        require(self.value(id)?.element()?.is_float() == (to == Float))?;
        self.map_operands(rule, instruction, 0, 1)
    }
}
