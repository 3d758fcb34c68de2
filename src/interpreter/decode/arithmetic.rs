//! The core instructions that work lane by lane.

use rspirv::spirv::{Decoration, FPFastMathMode};

use super::{Decoded, Decoder, MALFORMED, UNKNOWN, Value, require};
use crate::interpreter::float::{self, Rounding};
use crate::interpreter::rule::{Conversion, FastMath, FloatFn, FloatRule, IntFn, Ints, Rule, Slack, Spread, saturate};
use crate::interpreter::value::{Cause, Class, mask, signed};
use crate::spirv::{Id, Instruction, Op};

pub(super) const fn int(apply: IntFn, spread: Spread) -> Rule {
    Rule::Int(apply, spread, Cause::Operands)
}

pub(super) const fn float_rule(apply: FloatFn, slack: Slack) -> FloatRule {
    let fast = FastMath { no_nan: false, no_infinity: false, any_zero: false, reorder: false };
    FloatRule { apply, slack, domain: None, fast }
}

pub(super) const ADD: Rule = int(|x| Some(x.a.wrapping_add(x.b)), Spread::Carry);
pub(super) const SUBTRACT: Rule = int(|x| Some(x.a.wrapping_sub(x.b)), Spread::Carry);
pub(super) const MULTIPLY: Rule = int(|x| Some(x.a.wrapping_mul(x.b)), Spread::Product);
pub(super) const NEGATE: Rule = int(|x| Some(x.a.wrapping_neg()), Spread::Carry);
pub(super) const AND: Rule = int(|x| Some(x.a & x.b), Spread::And);
pub(super) const NOT_EQUAL: Rule = int(|x| Some((x.a != x.b).into()), Spread::Equality);
pub(super) const EQUAL: Rule = int(|x| Some((x.a == x.b).into()), Spread::Equality);
pub(super) const ZERO_EXTEND: Rule = int(|x| Some(x.a), Spread::Moved);
pub(super) const SIGN_EXTEND: Rule = int(|x| Some(x.sa() as u64), Spread::Moved);
pub(super) const SIGN_BIT: Rule = int(|x| Some(x.a >> (x.bits - 1)), Spread::Moved);
pub(super) const SIGNED_DIVIDE: Rule = Rule::Divide { apply: |x| Some((x.sa() / x.sb()) as u64), is_signed: true };
pub(super) const POPULATION: Rule = int(|x| Some(x.a.count_ones().into()), Spread::All);
pub(super) const SIGNED_HIGH: Rule = int(|x| Some(((x.sa() * x.sb()) >> x.bits) as u64), Spread::All);
pub(super) const UNSIGNED_HIGH: Rule =
    int(|x| Some(((u128::from(x.a) * u128::from(x.b)) >> x.bits) as u64), Spread::All);

fn shift(x: Ints) -> Option<u32> {
    (x.b < x.bits.into()).then_some(x.b as u32)
}

/// The mask of `count` bits, if that many from `offset` on lie within the width.
fn field(offset: u64, count: u64, bits: u32) -> Option<u64> {
    (offset.checked_add(count)? <= bits.into()).then(|| if count == 0 { 0 } else { mask(count as u32) })
}

fn extract(x: Ints) -> Option<u64> {
    Some(field(x.b, x.c, x.bits)? & x.a.unbounded_shr(x.b as u32))
}

/// With its number of operands.
fn integer_rule(op: Op) -> Option<(Rule, usize)> {
    let shifted = |apply| Rule::Int(apply, Spread::Moved, Cause::Shift);
    let ordered = |apply, is_signed| int(apply, Spread::Order { is_signed });
    let binary = match op {
        Op::SNegate => return Some((NEGATE, 1)),
        Op::Not | Op::LogicalNot => return Some((int(|x| Some(!x.a), Spread::Bitwise), 1)),
        Op::BitCount => return Some((POPULATION, 1)),
        Op::BitReverse => return Some((int(|x| Some(x.a.reverse_bits() >> (64 - x.bits)), Spread::Moved), 1)),
        Op::BitFieldUExtract => return Some((int(extract, Spread::Moved), 3)),
        Op::BitFieldSExtract => {
            return Some((int(|x| extract(x).map(|part| signed(part, x.c.max(1) as u32) as u64), Spread::Moved), 3));
        }
        Op::IAdd => ADD,
        Op::ISub => SUBTRACT,
        Op::IMul => MULTIPLY,
        Op::UDiv => Rule::Divide { apply: |x| x.a.checked_div(x.b), is_signed: false },
        Op::UMod => Rule::Divide { apply: |x| x.a.checked_rem(x.b), is_signed: false },
        Op::SDiv => SIGNED_DIVIDE,
        Op::SRem => Rule::Divide { apply: |x| Some((x.sa() % x.sb()) as u64), is_signed: true },
        Op::SMod => Rule::Divide { apply: |x| Some(((x.sa() % x.sb() + x.sb()) % x.sb()) as u64), is_signed: true },
        Op::ShiftLeftLogical => shifted(|x| Some(x.a << shift(x)?)),
        Op::ShiftRightLogical => shifted(|x| Some(x.a >> shift(x)?)),
        Op::ShiftRightArithmetic => shifted(|x| Some((x.sa() >> shift(x)?) as u64)),
        Op::BitwiseAnd | Op::LogicalAnd => AND,
        Op::BitwiseOr | Op::LogicalOr => int(|x| Some(x.a | x.b), Spread::Or),
        Op::BitwiseXor => int(|x| Some(x.a ^ x.b), Spread::Bitwise),
        Op::IEqual | Op::LogicalEqual => EQUAL,
        Op::INotEqual | Op::LogicalNotEqual => NOT_EQUAL,
        Op::ULessThan => ordered(|x| Some((x.a < x.b).into()), false),
        Op::ULessThanEqual => ordered(|x| Some((x.a <= x.b).into()), false),
        Op::UGreaterThan => ordered(|x| Some((x.a > x.b).into()), false),
        Op::UGreaterThanEqual => ordered(|x| Some((x.a >= x.b).into()), false),
        Op::SLessThan => ordered(|x| Some((x.sa() < x.sb()).into()), true),
        Op::SLessThanEqual => ordered(|x| Some((x.sa() <= x.sb()).into()), true),
        Op::SGreaterThan => ordered(|x| Some((x.sa() > x.sb()).into()), true),
        Op::SGreaterThanEqual => ordered(|x| Some((x.sa() >= x.sb()).into()), true),
        _ => return None,
    };
    Some((binary, 2))
}

/// `exact` for operands read as signed (`S`) and as unsigned (`U`) must fit the width, where that is claimed.
fn no_wrap<const S: bool, const U: bool>(x: Ints, exact: fn(i128, i128) -> Option<i128>) -> Option<u64> {
    let fitting = |a, b, is_signed| exact(a, b).filter(|&result| saturate(result, x.bits, is_signed) == result);
    let as_signed = if S { fitting(x.sa(), x.sb(), true)? } else { 0 };
    Some(if U { fitting(x.a.into(), x.b.into(), false)? } else { as_signed } as u64)
}

fn no_wrap_rule<const S: bool, const U: bool>(op: Op) -> Option<Rule> {
    let apply: IntFn = match op {
        Op::IAdd => |x| no_wrap::<S, U>(x, i128::checked_add),
        Op::ISub => |x| no_wrap::<S, U>(x, i128::checked_sub),
        Op::IMul => |x| no_wrap::<S, U>(x, i128::checked_mul),
        Op::SNegate => |x| no_wrap::<S, U>(x, |a, _| Some(-a)),
        Op::ShiftLeftLogical => |x| shift(x).and_then(|_| no_wrap::<S, U>(x, |a, by| a.checked_mul(1 << (by & 63)))),
        _ => return None,
    };
    Some(Rule::Int(apply, Spread::All, Cause::Wrap))
}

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

impl Decoder<'_> {
    pub(super) fn arithmetic(&mut self, instruction: &Instruction) -> Decoded {
        let (op, id) = (instruction.op, instruction.result);
        if let Some((rule, count)) = integer_rule(op) {
            let (first, last) =
                (self.operand(instruction, 0)?.element()?, self.operand(instruction, count - 1)?.element()?);
            let is_shift = matches!(rule, Rule::Int(_, Spread::Moved, _));
            require(!first.is_float() && (first == last || is_shift))?;
            let claims = |kind| !self.lowered && self.decoration(id, kind).is_some();
            let checked = match (claims(Decoration::NoSignedWrap), claims(Decoration::NoUnsignedWrap)) {
                (true, true) => no_wrap_rule::<true, true>(op),
                (true, false) => no_wrap_rule::<true, false>(op),
                (false, true) => no_wrap_rule::<false, true>(op),
                (false, false) => None,
            };
            return self.map_operands(checked.unwrap_or(rule), instruction, 0, count);
        }
        if floating_rule(op, 64).is_some() {
            return self.floating(instruction);
        }
        match op {
            Op::FNegate => {
                self.map_operands(int(|x| Some(x.a ^ float::sign_bit(x.bits)), Spread::Bitwise), instruction, 0, 1)
            }
            Op::SignBitSet => self.map_operands(SIGN_BIT, instruction, 0, 1),
            Op::Select => {
                let to = self.value(id)?;
                self.operand(instruction, 0)?.of(Class::Bool)?;
                to.move_from(&self.operand(instruction, 1)?).and(to.move_from(&self.operand(instruction, 2)?))?;
                self.map_operands(Rule::Select, instruction, 0, 3)
            }
            Op::IAddCarry => self.pair(
                instruction,
                ADD,
                int(|x| Some((x.a > mask(x.bits) - (x.b & mask(x.bits))).into()), Spread::All),
            ),
            Op::ISubBorrow => self.pair(instruction, SUBTRACT, int(|x| Some((x.a < x.b).into()), Spread::All)),
            Op::UMulExtended => self.pair(instruction, MULTIPLY, UNSIGNED_HIGH),
            Op::SMulExtended => self.pair(instruction, MULTIPLY, SIGNED_HIGH),
            Op::BitFieldInsert => self.bit_field_insert(instruction),
            _ => self.conversion(instruction),
        }
    }

    fn floating(&mut self, instruction: &Instruction) -> Decoded {
        let width = self.operand(instruction, 0)?.element()?.bits;
        let (mut rule, count) = floating_rule(instruction.op, width).ok_or(UNKNOWN)?;
        rule.fast = self.fast_math(instruction.result);
        let fusable = |id: Id| {
            let forbidden = [id, instruction.result].map(|id| self.decoration(id, Decoration::NoContraction).is_some());
            self.module.def(id).filter(|product| product.op == Op::FMul && !forbidden.contains(&true))
        };
        let may_fuse = matches!(instruction.op, Op::FAdd | Op::FSub) && (self.may_contract || rule.fast.reorder);
        let Some((side, product)) =
            (0..2).filter(|_| may_fuse).find_map(|side| Some((side, fusable(instruction.word(side))?)))
        else {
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

    /// An instruction whose result is a struct of two halves.
    fn pair(&mut self, instruction: &Instruction, low: Rule, high: Rule) -> Decoded {
        let operands = [self.operand(instruction, 0)?, self.operand(instruction, 1)?];
        let (to, lanes, scalar) = (self.value(instruction.result)?, operands[0].lanes(), operands[0].element()?);
        require(to.lanes() == lanes * 2 && to.shape.leaves.iter().all(|leaf| leaf.scalar == scalar))?;
        let half = |offset| Value { register: to.register + offset, shape: operands[0].shape.clone() };
        self.map(low, &half(0), &operands)?;
        self.map(high, &half(lanes), &operands)
    }

    fn bit_field_insert(&mut self, instruction: &Instruction) -> Decoded {
        let [base, insert, offset, count] = [0, 1, 2, 3].map(|index| self.operand(instruction, index));
        let (base, offset, count) = (base?, offset?, count?);
        let place = int(|x| Some((field(x.b, x.c, x.bits)? & x.a).unbounded_shl(x.b as u32)), Spread::Moved);
        let placed = self.mapped(place, &[insert?, offset.clone(), count.clone()])?;
        let clear = int(|x| Some(x.a & !field(x.b, x.c, x.bits)?.unbounded_shl(x.b as u32)), Spread::Moved);
        let cleared = self.mapped(clear, &[base, offset, count])?;
        let to = self.value(instruction.result)?;
        self.map(int(|x| Some(x.a | x.b), Spread::Or), &to, &[cleared, placed])
    }

    fn conversion(&mut self, instruction: &Instruction) -> Decoded {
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
        let saturate =
            self.decoration(id, Decoration::SaturatedConversion).is_some() || (from == to && from_signed != to_signed);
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
