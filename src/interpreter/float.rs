//! IEEE formats of 16, 32 and 64 bits, with every rounding mode. Arithmetic is done in `f64` and rounded here.

use rustc_apfloat::ieee::{Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

use super::number::Number;
use super::value::{Cause, Lane, Origin, Site, mask};
use crate::launch::Bounds;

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

    fn mode(self) -> Round {
        match self {
            Self::Nearest => Round::NearestTiesToEven,
            Self::Zero => Round::TowardZero,
            Self::Up => Round::TowardPositive,
            Self::Down => Round::TowardNegative,
        }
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

/// The widths whose denormals a device may flush to zero, as their sum.
#[derive(Clone, Copy, Default)]
pub struct Flushes(pub u32);

impl Flushes {
    /// The number as an operation on floats of this width may see it or leave it.
    #[inline]
    pub fn apply(self, number: Number, width: u32) -> Number {
        if self.0 & width == 0 { number } else { number.flushed(width) }
    }

    /// Magnitudes below this may be flushed.
    pub fn limit(self, width: u32) -> f64 {
        if self.0 & width == 0 { 0.0 } else { least_normal(width) }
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

#[inline]
pub fn least_normal(width: u32) -> f64 {
    match width {
        16 => 1.0 / 16384.0,
        32 => f32::MIN_POSITIVE as f64,
        _ => f64::MIN_POSITIVE,
    }
}

/// A unit in the last place of a number.
#[inline]
pub fn ulp(value: f64, width: u32) -> f64 {
    let power = f64::from_bits(value.to_bits() & infinity(64));
    power.max(least_normal(width)) / (1u64 << fraction_bits(width)) as f64
}

/// The largest power of two that divides a finite number.
pub fn lowest_bit(value: f64) -> f64 {
    let significand = value.to_bits() | 1 << fraction_bits(64);
    if value == 0.0 { f64::INFINITY } else { ulp(value, 64) * (1u64 << significand.trailing_zeros()) as f64 }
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
    fn narrowed<F: Float>(value: f64, rounding: Rounding) -> u64
    where
        Double: FloatConvert<F>,
    {
        Double::from_bits(value.to_bits().into()).convert_r(rounding.mode(), &mut false).value.to_bits() as u64
    }
    match (width, rounding) {
        (64, _) => value.to_bits(),
        (32, Rounding::Nearest) => (value as f32).to_bits().into(),
        _ if value.is_nan() => quiet_nan(width),
        (32, _) => narrowed::<Single>(value, rounding),
        _ => narrowed::<Half>(value, rounding),
    }
}

#[inline]
pub fn round(value: f64, width: u32) -> f64 {
    decode(encode(value, width, Rounding::Nearest), width)
}

/// The bits of the float for an integer, rounded once.
pub fn from_integer(integer: i128, width: u32, rounding: Rounding) -> u64 {
    let bits = match width {
        16 => Half::from_i128_r(integer, rounding.mode()).value.to_bits(),
        32 => Single::from_i128_r(integer, rounding.mode()).value.to_bits(),
        _ => Double::from_i128_r(integer, rounding.mode()).value.to_bits(),
    };
    bits as u64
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

/// The floats that are at most `error` from `exact`, and the nearest in any case. Infinity stands for those past the
/// largest.
pub fn around(exact: f64, error: f64, width: u32) -> Bounds {
    let nearest = Bounds::of(round(exact, width));
    if !exact.is_finite() || error <= 0.0 {
        return nearest;
    }
    if !error.is_finite() {
        return Bounds::ANY;
    }
    let inward = |end: f64, rounding| match round(end, width) {
        overflow if overflow.is_infinite() => overflow,
        _ => decode(encode(end, width, rounding), width),
    };
    let (low, high) = (inward(exact - error, Rounding::Up), inward(exact + error, Rounding::Down));
    if low > high {
        return nearest;
    }
    nearest.join(Bounds::between(if low == 0.0 { -0.0 } else { low }, high + 0.0))
}

pub fn fma_toward_zero(a: f64, b: f64, c: f64) -> f64 {
    let [a, b, c] = [a, b, c].map(|value| Double::from_bits(value.to_bits().into()));
    f64::from_bits(a.mul_add_r(b, c, Round::TowardZero).value.to_bits() as u64)
}

/// The rounded sum, and what rounding took from it.
fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let part = sum - a;
    (sum, (a - (sum - part)) + (b - part))
}

/// The sum, rounded to the neighbour with an odd last bit. Rounding that again to fewer bits is as rounding once.
pub fn odd_sum(a: f64, b: f64) -> f64 {
    match two_sum(a, b) {
        (sum, lost) if !sum.is_finite() || lost == 0.0 || sum.to_bits() & 1 == 1 => sum,
        (sum, lost) if lost > 0.0 => sum.next_up(),
        (sum, _) => sum.next_down(),
    }
}

/// `a + rest + b` rounded once, where `rest` is too small to change `a`.
pub fn sum_of_three(a: f64, rest: f64, b: f64, width: u32) -> f64 {
    let (sum, lost) = two_sum(a, b);
    match width {
        _ if !sum.is_finite() => sum,
        64 => sum + odd_sum(lost, rest),
        _ => round(odd_sum(sum, odd_sum(lost, rest)), width),
    }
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

            let single = f64::from(value as f32);
            assert_eq!(encode(single, 16, Rounding::Nearest), u64::from(half::f16::from_f32(value as f32).to_bits()));
            let integer = random.u64(..);
            assert_eq!(from_integer(integer.into(), 64, Rounding::Nearest), (integer as f64).to_bits());
        }
    }

    #[test]
    fn a_product_and_its_rest_add_as_a_fused_operation_does() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let [a, b, c] = [(); 3].map(|()| libm::ldexp(random.f64() - 0.5, random.i32(-30..30)));
            let c = if random.bool() { c } else { -a * b };
            assert_eq!(sum_of_three(a * b, libm::fma(a, b, -a * b), c, 64), libm::fma(a, b, c));
            let [a, b, c] = [a, b, c].map(|wide| round(wide, 32));
            let fused = f64::from(libm::fmaf(a as f32, b as f32, c as f32));
            assert_eq!(sum_of_three(round(a * b, 32), a * b - round(a * b, 32), c, 32), fused);
            assert_eq!(round(odd_sum(a * b, c), 32), fused);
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
