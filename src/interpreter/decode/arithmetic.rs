//! The core instructions on integers and bools that work lane by lane.

use rspirv::spirv::Decoration;

use super::{Decoded, Decoder, UNKNOWN, Value, require};
use crate::interpreter::rule::{IntFn, Ints, Rule, Spread, saturate};
use crate::interpreter::value::{Cause, Class, mask, signed};
use crate::spirv::{Instruction, Op};

pub(super) const fn int(apply: IntFn, spread: Spread) -> Rule {
    Rule::Int(apply, spread, Cause::Operands)
}

pub(super) const ADD: Rule = int(|x| Some(x.a.wrapping_add(x.b)), Spread::Carry);
pub(super) const SUBTRACT: Rule = int(|x| Some(x.a.wrapping_sub(x.b)), Spread::Carry);
pub(super) const MULTIPLY: Rule = int(|x| Some(x.a.wrapping_mul(x.b)), Spread::Product);
pub(super) const NEGATE: Rule = int(|x| Some(x.a.wrapping_neg()), Spread::Carry);
pub(super) const AND: Rule = int(|x| Some(x.a & x.b), Spread::And);
pub(super) const NOT: Rule = int(|x| Some(!x.a), Spread::Bitwise);
pub(super) const OR: Rule = int(|x| Some(x.a | x.b), Spread::Or);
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

/// The count of a shift, if it is less than the width.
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
        Op::Not | Op::LogicalNot => return Some((NOT, 1)),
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
        Op::BitwiseOr | Op::LogicalOr => OR,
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

/// The result of `exact`, if it fits the width with the operands read as signed (if `S`) and as unsigned (if `U`).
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

impl Decoder<'_> {
    pub(super) fn arithmetic(&mut self, instruction: &Instruction) -> Decoded {
        let (op, id) = (instruction.op, instruction.result);
        if let Some((rule, count)) = integer_rule(op) {
            let (first, last) =
                (self.operand(instruction, 0)?.element()?, self.operand(instruction, count - 1)?.element()?);
            let is_shift = matches!(rule, Rule::Int(_, Spread::Moved, _));
            require(!first.is_float() && (first == last || is_shift))?;
            let claims = |kind| self.checks.promises && self.decoration(id, kind).is_some();
            let checked = match (claims(Decoration::NoSignedWrap), claims(Decoration::NoUnsignedWrap)) {
                (true, true) => no_wrap_rule::<true, true>(op),
                (true, false) => no_wrap_rule::<true, false>(op),
                (false, true) => no_wrap_rule::<false, true>(op),
                (false, false) => None,
            };
            return self.map_operands(checked.unwrap_or(rule), instruction, 0, count);
        }
        match op {
            Op::Select => {
                let to = self.value(id)?;
                self.operand(instruction, 0)?.of(Class::Bool)?;
                self.operand(instruction, 1)?.like(&to)?;
                self.operand(instruction, 2)?.like(&to)?;
                self.map_operands(Rule::Select, instruction, 0, 3)
            }
            Op::IAddCarry => {
                let carry = int(|x| Some((x.a.wrapping_add(x.b) & mask(x.bits) < x.a).into()), Spread::All);
                self.pair(instruction, ADD, carry)
            }
            Op::ISubBorrow => self.pair(instruction, SUBTRACT, int(|x| Some((x.a < x.b).into()), Spread::All)),
            Op::UMulExtended => self.pair(instruction, MULTIPLY, UNSIGNED_HIGH),
            Op::SMulExtended => self.pair(instruction, MULTIPLY, SIGNED_HIGH),
            Op::BitFieldInsert => self.bit_field_insert(instruction),
            _ => Err(UNKNOWN),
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
        self.map(OR, &to, &[cleared, placed])
    }
}
