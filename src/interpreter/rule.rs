//! Operations that compute each lane from the same lane of up to three operands, as data.

use super::float::Rounding;
use super::value::{Cause, Register, Scalar, mask, signed};

pub struct Map {
    pub rule: Rule,
    pub to: Register,
    pub lanes: u32,
    pub out: Scalar,
    pub inputs: [Input; 3],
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
    /// Whether the result is defined for these operands.
    pub domain: Option<fn(f64, f64, f64) -> bool>,
    pub fast: FastMath,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct FastMath {
    pub no_nan: bool,
    pub no_infinity: bool,
    pub any_zero: bool,
    pub reorder: bool,
}

/// The freedom that a device has in the result.
#[derive(Clone, Copy)]
pub enum Slack {
    Exact,
    Ulps(u16),
    /// Of two zeros, either.
    EitherZero,
    /// `a * b + c`, rounded once.
    Fused,
    /// `±a * b ± c`, rounded once or twice.
    Contracted {
        negate_product: bool,
        negate_addend: bool,
    },
}

#[derive(Clone, Copy)]
pub struct Conversion {
    pub from_signed: bool,
    pub to_signed: bool,
    pub saturate: bool,
    pub rounding: Rounding,
}

/// The nearest value that an integer of this width can hold.
pub fn saturate(value: i128, bits: u32, is_signed: bool) -> i128 {
    let least = if is_signed { -1 << (bits - 1) } else { 0 };
    value.clamp(least, least + i128::from(mask(bits)))
}
