//! The operations of reductions and atomic updates.

use super::float::{self, Rounding};
use super::lanewise::Arithmetic;
use super::value::{Lane, Scalar, Site, mask, signed};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Combine {
    Add,
    Multiply,
    SignedMin,
    SignedMax,
    /// Of unsigned integers or of floats, like `Max`.
    Min,
    Max,
    And,
    Or,
    Xor,
}

impl Arithmetic {
    /// The next partial result of a reduction, or the new value of an atomic.
    pub fn combine(&mut self, combine: Combine, scalar: Scalar, left: Lane, right: Lane, site: Site) -> Lane {
        let width = scalar.bits;
        if scalar.is_float()
            && let (Some(a), Some(b)) = (float::read(left, width), float::read(right, width))
        {
            let result = match combine {
                Combine::Add => self.sum(&[a, b], width, site),
                Combine::Multiply if libm::fma(a, b, -float::round(a * b, width)) == 0.0 => a * b,
                Combine::Multiply => float::nudge(a * b, width, self.lean(site)),
                _ if float::are_opposite_zeros(a, b) => self.either(a, b, site),
                Combine::Min => a.min(b),
                _ => a.max(b),
            };
            return float::lane(result, width, Rounding::Nearest, site);
        }
        if let Some(culprit) = Lane::worst([left, right]) {
            return culprit.smeared();
        }
        let (a, b) = (left.bits, right.bits);
        let bits = match combine {
            Combine::Add => a.wrapping_add(b),
            Combine::Multiply => a.wrapping_mul(b),
            Combine::SignedMin => signed(a, width).min(signed(b, width)) as u64,
            Combine::SignedMax => signed(a, width).max(signed(b, width)) as u64,
            Combine::Min => a.min(b),
            Combine::Max => a.max(b),
            Combine::And => a & b,
            Combine::Or => a | b,
            Combine::Xor => a ^ b,
        };
        Lane::known(bits & mask(width))
    }
}

impl Combine {
    pub fn identity(self, scalar: Scalar) -> Lane {
        let (width, sign) = (scalar.bits, float::sign_bit(scalar.bits));
        Lane::known(match (self, scalar.is_float()) {
            (Self::Multiply, true) => float::encode(1.0, width, Rounding::Nearest),
            (Self::Min, true) => float::infinity(width),
            (Self::Max, true) => float::infinity(width) | sign,
            (Self::Multiply, _) => 1,
            (Self::Min | Self::And, _) => mask(width),
            (Self::SignedMin, _) => sign - 1,
            (Self::SignedMax, _) => sign,
            _ => 0,
        })
    }
}
