//! The atomic operations of both families of messages.

use rustc_apfloat::Round;

use crate::xe::execute::{decode, encode};
use crate::xe::instruction::Type;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Atomic {
    Increment,
    Decrement,
    Load,
    Store,
    Add,
    Subtract,
    SignedMin,
    SignedMax,
    UnsignedMin,
    UnsignedMax,
    /// Its operands are the value to expect and the value to store.
    CompareAndSwap,
    FloatAdd,
    FloatSubtract,
    FloatMin,
    FloatMax,
    FloatCompareAndSwap,
    And,
    Or,
    Xor,
}

impl Atomic {
    pub fn operand_count(self) -> usize {
        match self {
            Self::Increment | Self::Decrement | Self::Load => 0,
            Self::CompareAndSwap | Self::FloatCompareAndSwap => 2,
            _ => 1,
        }
    }

    /// What memory holds afterwards. `size` is that of the element.
    pub fn apply(self, old: u64, [a, b]: [u64; 2], size: usize) -> u64 {
        let (signed, ty) = match size {
            8 => (Type::Q, Type::Df),
            4 => (Type::D, Type::F),
            _ => (Type::W, Type::Hf),
        };
        let float = |combine: fn(f64, f64) -> f64| {
            encode(combine(decode(old, ty), decode(a, ty)), ty, Round::NearestTiesToEven)
        };
        match self {
            Self::Increment => old.wrapping_add(1),
            Self::Decrement => old.wrapping_sub(1),
            Self::Load => old,
            Self::Store => a,
            Self::Add => old.wrapping_add(a),
            Self::Subtract => old.wrapping_sub(a),
            Self::SignedMin => signed.integer(old).min(signed.integer(a)) as u64,
            Self::SignedMax => signed.integer(old).max(signed.integer(a)) as u64,
            Self::UnsignedMin => old.min(a),
            Self::UnsignedMax => old.max(a),
            Self::CompareAndSwap => {
                if old == a {
                    b
                } else {
                    old
                }
            }
            Self::FloatAdd => float(|old, a| old + a),
            Self::FloatSubtract => float(|old, a| old - a),
            Self::FloatMin => float(f64::min),
            Self::FloatMax => float(f64::max),
            Self::FloatCompareAndSwap => {
                if decode(old, ty) == decode(a, ty) {
                    b
                } else {
                    old
                }
            }
            Self::And => old & a,
            Self::Or => old | a,
            Self::Xor => old ^ a,
        }
    }
}
