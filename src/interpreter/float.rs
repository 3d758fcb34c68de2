//! IEEE formats of 16, 32 and 64 bits, with every rounding mode. Arithmetic is done in `f64` and rounded here.

use super::value::{Cause, Lane, Origin, Site, mask};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    Nearest,
    Zero,
    Up,
    Down,
}

impl Rounding {
    /// From SPIR-V's FP Rounding Mode.
    pub fn from_word(word: u32) -> Option<Self> {
        [Self::Nearest, Self::Zero, Self::Up, Self::Down].get(word as usize).copied()
    }

    pub fn to_integer(self, value: f64) -> f64 {
        match self {
            Self::Nearest => value.round_ties_even(),
            Self::Zero => value.trunc(),
            Self::Up => value.ceil(),
            Self::Down => value.floor(),
        }
    }
}

pub fn fraction_bits(width: u32) -> u32 {
    match width {
        16 => 10,
        32 => 23,
        _ => 52,
    }
}

pub fn sign_bit(width: u32) -> u64 {
    1 << (width - 1)
}

pub fn infinity(width: u32) -> u64 {
    mask(width) >> 1 & !mask(fraction_bits(width))
}

fn quiet_nan(width: u32) -> u64 {
    infinity(width) | 1 << (fraction_bits(width) - 1)
}

#[inline]
pub fn decode(bits: u64, width: u32) -> f64 {
    match width {
        16 => half::f16::from_bits(bits as u16).to_f64(),
        32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

#[inline]
pub fn encode(value: f64, width: u32, rounding: Rounding) -> u64 {
    if width == 64 {
        return value.to_bits();
    }
    if width == 32 && matches!(rounding, Rounding::Nearest) {
        return (value as f32).to_bits().into();
    }
    if !value.is_finite() {
        let sign = if value < 0.0 { sign_bit(width) } else { 0 };
        return if value.is_nan() { quiet_nan(width) } else { sign | infinity(width) };
    }
    let ((fraction, exponent), digits) = (libm::frexp(value.abs()), f64::MANTISSA_DIGITS as i32);
    compose(value.is_sign_negative(), libm::ldexp(fraction, digits) as u64, exponent - digits, width, rounding)
}

pub fn round(value: f64, width: u32) -> f64 {
    decode(encode(value, width, Rounding::Nearest), width)
}

/// The bits of `±magnitude × 2^exponent`, rounded once.
pub fn compose(negative: bool, magnitude: u64, exponent: i32, width: u32, rounding: Rounding) -> u64 {
    let sign = if negative { sign_bit(width) } else { 0 };
    if magnitude == 0 {
        return sign;
    }
    let fraction = fraction_bits(width) as i32;
    let bias = (1 << (width as i32 - fraction - 2)) - 1;
    // The exponent of the result, and how many low bits of the magnitude do not fit. Far enough down, all are alike.
    let top = (magnitude.ilog2() as i32 + exponent).max(1 - bias);
    let dropped = (top - fraction - exponent).min(100);
    let magnitude = u128::from(magnitude);
    let (kept, rest, half) = match dropped {
        ..=0 => (magnitude << -dropped, 0, 1),
        _ => (magnitude >> dropped, magnitude & ((1 << dropped) - 1), 1 << (dropped - 1)),
    };
    let outward = rounding == if negative { Rounding::Down } else { Rounding::Up };
    let nearest = rounding == Rounding::Nearest;
    let carry = if nearest { rest > half || (rest == half && kept & 1 == 1) } else { outward && rest != 0 };
    // The hidden bit of `kept`, and any carry out of it, add to the exponent field.
    let bits = (((top + bias - 1) as u128) << fraction) + kept + u128::from(carry);
    let largest = infinity(width) - u64::from(!nearest && !outward);
    sign | bits.min(largest.into()) as u64
}

/// The lane for a computed result. Which NaN an operation gives is up to the device.
#[inline]
pub fn lane(value: f64, width: u32, rounding: Rounding, site: Site) -> Lane {
    if value.is_nan() {
        return Lane::partly(quiet_nan(width), mask(width) & !quiet_nan(width), Origin::new(Cause::Nan, site));
    }
    Lane::known(encode(value, width, rounding))
}

/// The number in a lane, if it is fixed. A NaN counts as fixed whatever its sign and payload.
#[inline]
pub fn read(lane: Lane, width: u32) -> Option<f64> {
    let is_nan = || lane.bits & !lane.unknown & quiet_nan(width) == quiet_nan(width);
    (lane.unknown == 0 || is_nan()).then(|| decode(lane.bits, width))
}

pub fn are_opposite_zeros(a: f64, b: f64) -> bool {
    a == b && a.to_bits() != b.to_bits()
}

/// Moves a finite number other than zero by `ulps` units in the last place, away from zero if that is positive.
pub fn nudge(value: f64, width: u32, ulps: i64) -> f64 {
    let value = round(value, width);
    if !value.is_finite() || value == 0.0 {
        return value;
    }
    let magnitude = encode(value.abs(), width, Rounding::Nearest).saturating_add_signed(ulps);
    decode(magnitude.min(infinity(width) - 1), width).copysign(value)
}

/// A sum whose order the device chooses, and a bound on how far another order can move it.
pub fn sum(terms: &[f64], width: u32) -> (f64, f64) {
    let total = terms.iter().copied().reduce(|sum, term| sum + term).unwrap_or(0.0);
    let size: f64 = terms.iter().map(|term| term.abs()).sum();
    if !size.is_finite() || size == 0.0 {
        return (total, 0.0);
    }
    let unit = libm::ldexp(1.0, libm::ilogb(size) - fraction_bits(width) as i32);
    // No partial sum exceeds `size`, so multiples of its last place add exactly in any order.
    let exact = terms.iter().all(|term| term % unit == 0.0);
    (total, if exact { 0.0 } else { unit * (terms.len() as f64).sqrt() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_to_nearest_agrees_with_the_processor() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let (magnitude, exponent) = (random.u64(..) >> random.u32(11..64), random.i32(-220..140));
            let value = libm::ldexp(magnitude as f64, exponent);
            assert_eq!(compose(false, magnitude, exponent, 32, Rounding::Nearest), u64::from((value as f32).to_bits()));
            let single = f64::from(value as f32);
            assert_eq!(encode(single, 16, Rounding::Nearest), u64::from(half::f16::from_f32(value as f32).to_bits()));
            let integer = random.u64(..);
            assert_eq!(compose(false, integer, 0, 64, Rounding::Nearest), (integer as f64).to_bits());
        }
    }

    #[test]
    fn directed_rounding_brackets_the_value() {
        for value in [0.1, -0.1, 1e-9, -1e-9, 1e9, -1e9, 65519.0] {
            let [zero, up, down] =
                [Rounding::Zero, Rounding::Up, Rounding::Down].map(|rounding| encode(value, 16, rounding));
            assert!(decode(down, 16) < value && value < decode(up, 16), "{value}");
            assert_eq!(up.abs_diff(down), 1);
            assert_eq!(zero, up.min(down));
        }
    }
}
