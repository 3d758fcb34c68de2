//! Operations that compute each lane from the same lane of up to three operands, as data.

use super::float::Rounding;
use super::short_float::ShortFloat;
use super::value::{Cause, Register, Scalar, mask, signed};

pub struct Map {
    pub rule: Rule,
    pub to: Register,
    pub lanes: u32,
    pub out: Scalar,
    pub inputs: [Input; 3],
    /// It adds integers, shifts them right or changes their width, all as unsigned.
    pub rises: bool,
}

#[derive(Clone, Copy)]
pub struct Input {
    pub register: Register,
    /// 0 for a scalar that every lane shares.
    pub stride: u32,
    pub scalar: Scalar,
}

/// Integer operands, and the width of the first.
#[derive(Clone, Copy)]
pub struct Ints {
    pub a: u64,
    pub b: u64,
    pub c: u64,
    pub bits: u32,
}

/// The operands as signed numbers.
impl Ints {
    pub fn sa(self) -> i128 {
        signed(self.a, self.bits).into()
    }

    pub fn sb(self) -> i128 {
        signed(self.b, self.bits).into()
    }

    pub fn sc(self) -> i128 {
        signed(self.c, self.bits).into()
    }
}

/// `None` where the result is undefined.
pub type IntFn = fn(Ints) -> Option<u64>;
pub type FloatFn = fn(f64, f64, f64) -> f64;

#[derive(Clone, Copy)]
pub enum Rule {
    /// The cause is that of a result which the function leaves undefined.
    Int(IntFn, Spread, Cause),
    Divide {
        apply: IntFn,
        is_signed: bool,
    },
    Float(FloatRule),
    Select,
    Convert(Conversion),
    Short(ShortFloat),
}

/// Which bits of the result an open bit of an operand can reach.
#[derive(Clone, Copy)]
pub enum Spread {
    All,
    /// Its own and the higher ones.
    Carry,
    /// As `Carry`, but none if a factor is 0.
    Product,
    And,
    Or,
    /// Only its own.
    Bitwise,
    BitSelect,
    /// The operation only moves the bits of its first operand.
    Moved,
    /// None if the fixed bits decide the comparison. So too for `Order`.
    Equality,
    Order {
        is_signed: bool,
    },
}

/// Integer operands arrive as their signed values, and an integer or bool result is truncated.
#[derive(Clone, Copy)]
pub struct FloatRule {
    pub apply: FloatFn,
    pub slack: Slack,
    pub course: Course,
    /// Whether the result is defined for these operands.
    pub domain: Option<fn(f64, f64, f64) -> bool>,
    pub fast: FastMath,
    /// It tests whether its operands are equal, or whether they are not.
    pub is_equality: bool,
}

impl FloatRule {
    pub fn new(apply: FloatFn, slack: Slack) -> Self {
        Self { apply, slack, course: Course::Monotone, domain: None, fast: FastMath::default(), is_equality: false }
    }
}

/// What a compiler may assume of an instruction, and do with it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct FastMath {
    pub no_nan: bool,
    pub no_infinity: bool,
    pub any_zero: bool,
    /// A product may be fused with a sum.
    pub contract: bool,
    /// A division may be a product with the reciprocal.
    pub reciprocal: bool,
    pub reorder: bool,
    /// A function may be as far off as its `native_` form.
    pub approximate: bool,
}

/// From the operands, the exact result and the width.
pub type ErrorFn = fn([f64; 3], f64, u32) -> f64;

/// The freedom that a device has in the result.
#[derive(Clone, Copy)]
pub enum Slack {
    /// It is correctly rounded. So are the next four.
    Exact,
    /// `a * b + c`.
    Fused,
    /// `a * b`, which a sum may take unrounded.
    Product,
    /// `a ± b`.
    Sum { subtracts: bool },
    /// `a` itself.
    Same,
    /// Of zeros among the first `operands`, any.
    EitherZero { operands: usize },
    /// The larger of the two errors.
    Within { ulps: f32, absolute: Option<ErrorFn> },
}

/// How a function runs between two values of an operand.
#[derive(Clone, Copy)]
pub enum Course {
    /// It turns only at -1, 0 or 1.
    Monotone,
    /// As `sin` or `sinpi`.
    Wave,
    /// It is monotone while `piece` stays the same, and its magnitude never exceeds `limit`.
    Pieces { piece: FloatFn, limit: FloatFn },
}

#[derive(Clone, Copy)]
pub struct Conversion {
    pub from_signed: bool,
    pub to_signed: bool,
    pub saturate: bool,
    pub rounding: Rounding,
    /// As `vload_half` and `vstore_half` must.
    pub keeps_denormal_halves: bool,
    /// A compiler may keep the wider value.
    pub may_vanish: bool,
}

/// The nearest value that an integer of this width can hold.
pub fn saturate(value: i128, bits: u32, is_signed: bool) -> i128 {
    let least = if is_signed { -1 << (bits - 1) } else { 0 };
    value.clamp(least, least + i128::from(mask(bits)))
}
