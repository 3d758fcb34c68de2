//! The OpenCL.std set: functions of floats.

use std::f64::consts::PI;

use rspirv::spirv::OpenclStd100Op as Cl;

use super::floating::REMAINDER;
use super::opencl_error::{Precision, slack};
use crate::interpreter::float::{self, Rounding};
use crate::interpreter::rule::{Course, FastMath, FloatFn, FloatRule, Slack};

/// The largest angle that `half_sin`, `half_cos` and `half_tan` take.
const MAX_LOOSE_ANGLE: f64 = 65536.0;

/// `remquo` gives the lowest seven bits of the quotient.
const QUOTIENT_MODULUS: i32 = 1 << 7;

/// Where `tgamma` is least among the positive numbers.
const GAMMA_TURN: f64 = 1.461_632_144_968_362;

/// Below 0 it turns too often to follow.
const GAMMA: Course = Course::Pieces {
    piece: |a, _, _| if a > 0.0 { 1.0 + f64::from(a > GAMMA_TURN) } else { a },
    limit: |_, _, _| f64::INFINITY,
};

/// Of `remainder`, which starts again halfway between the multiples of the divisor.
const NEAREST_REMAINDER: Course =
    Course::Pieces { piece: |a, b, _| ((a - libm::remainder(a, b)) / b).round(), limit: |_, b, _| b.abs() };

/// Exactly 0 at the integers, where `sin(PI * x)` is not.
fn sin_pi(x: f64) -> f64 {
    let nearest = x.round();
    match x - nearest {
        0.0 => 0.0f64.copysign(x),
        rest if nearest % 2.0 == 0.0 => libm::sin(PI * rest),
        rest => -libm::sin(PI * rest),
    }
}

fn cos_pi(x: f64) -> f64 {
    let within = (x % 2.0).abs();
    if within.fract() == 0.5 { 0.0 } else { sin_pi(0.5 - within) }
}

fn root(x: f64, n: f64) -> f64 {
    match (n == 0.0, n % 2.0 == 0.0) {
        (true, _) => f64::NAN,
        (_, true) if x < 0.0 => f64::NAN,
        (_, true) => libm::pow(x.abs(), 1.0 / n),
        _ => libm::pow(x.abs(), 1.0 / n).copysign(x),
    }
}

fn next_after(from: f64, towards: f64, width: u32) -> f64 {
    let bits = float::encode(from, width, Rounding::Nearest);
    match from.partial_cmp(&towards) {
        None => f64::NAN,
        Some(std::cmp::Ordering::Equal) => towards,
        _ if from == 0.0 => float::decode(1, width).copysign(towards),
        Some(order) if order.is_lt() == (from > 0.0) => float::decode(bits + 1, width),
        _ => float::decode(bits - 1, width),
    }
}

fn positive_power(x: f64, y: f64) -> f64 {
    let is_open = (y == 0.0 && (x == 0.0 || x.is_infinite())) || (x == 1.0 && y.is_infinite());
    if x < 0.0 || x.is_nan() || y.is_nan() || is_open { f64::NAN } else { libm::pow(x.abs(), y) }
}

/// `one_below` is the largest value under 1 in the operand's type.
fn fract(x: f64, one_below: f64) -> f64 {
    match x {
        _ if x.is_nan() || x == 0.0 => x,
        _ if x.is_infinite() => 0.0f64.copysign(x),
        _ => (x - x.floor()).min(one_below),
    }
}

fn sign(x: f64) -> f64 {
    match x {
        _ if x.is_nan() => 0.0,
        0.0 => x,
        _ => x.signum(),
    }
}

/// The one nearer to zero and then the other, if either is nearer.
fn by_magnitude(a: f64, b: f64) -> Option<(f64, f64)> {
    [(a, b), (b, a)].into_iter().find(|(smaller, larger)| smaller.abs() < larger.abs())
}

/// The precise function behind a `half_` or `native_` one.
fn precise(function: Cl) -> Option<Cl> {
    Some(match function {
        Cl::half_cos | Cl::native_cos => Cl::cos,
        Cl::half_exp | Cl::native_exp => Cl::exp,
        Cl::half_exp2 | Cl::native_exp2 => Cl::exp2,
        Cl::half_exp10 | Cl::native_exp10 => Cl::exp10,
        Cl::half_log | Cl::native_log => Cl::log,
        Cl::half_log2 | Cl::native_log2 => Cl::log2,
        Cl::half_log10 | Cl::native_log10 => Cl::log10,
        Cl::half_powr | Cl::native_powr => Cl::powr,
        Cl::half_rsqrt | Cl::native_rsqrt => Cl::rsqrt,
        Cl::half_sin | Cl::native_sin => Cl::sin,
        Cl::half_sqrt | Cl::native_sqrt => Cl::sqrt,
        Cl::half_tan | Cl::native_tan => Cl::tan,
        // The set has no precise form of these two.
        Cl::half_divide | Cl::native_divide => Cl::half_divide,
        Cl::half_recip | Cl::native_recip => Cl::half_recip,
        _ => return None,
    })
}

/// A function that a device need not round correctly, and its number of operands.
fn inexact(function: Cl) -> Option<(FloatFn, usize)> {
    let binary = |apply: FloatFn| Some((apply, 2));
    let apply: FloatFn = match function {
        Cl::atan2 => return binary(|a, b, _| libm::atan2(a, b)),
        Cl::atan2pi => return binary(|a, b, _| libm::atan2(a, b) / PI),
        Cl::hypot => return binary(|a, b, _| libm::hypot(a, b)),
        Cl::pow | Cl::pown => return binary(|a, b, _| libm::pow(a, b)),
        Cl::powr => return binary(|a, b, _| positive_power(a, b)),
        Cl::rootn => return binary(|a, b, _| root(a, b)),
        Cl::half_divide => return binary(|a, b, _| a / b),
        Cl::half_recip => |a, _, _| 1.0 / a,
        Cl::acos => |a, _, _| libm::acos(a),
        Cl::acosh => |a, _, _| if a < 1.0 { f64::NAN } else { libm::acosh(a) },
        Cl::acospi => |a, _, _| libm::acos(a) / PI,
        Cl::asin => |a, _, _| libm::asin(a),
        Cl::asinh => |a, _, _| libm::asinh(a),
        Cl::asinpi => |a, _, _| libm::asin(a) / PI,
        Cl::atan => |a, _, _| libm::atan(a),
        Cl::atanh => |a, _, _| libm::atanh(a),
        Cl::atanpi => |a, _, _| libm::atan(a) / PI,
        Cl::cbrt => |a, _, _| libm::cbrt(a),
        Cl::cos => |a, _, _| libm::cos(a),
        Cl::cosh => |a, _, _| libm::cosh(a),
        Cl::cospi => |a, _, _| cos_pi(a),
        Cl::erf => |a, _, _| libm::erf(a),
        Cl::erfc => |a, _, _| libm::erfc(a),
        Cl::exp => |a, _, _| libm::exp(a),
        Cl::exp2 => |a, _, _| libm::exp2(a),
        Cl::exp10 => |a, _, _| libm::exp10(a),
        Cl::expm1 => |a, _, _| libm::expm1(a),
        Cl::lgamma | Cl::lgamma_r => |a, _, _| libm::lgamma(a),
        Cl::log => |a, _, _| libm::log(a),
        Cl::log2 => |a, _, _| libm::log2(a),
        Cl::log10 => |a, _, _| libm::log10(a),
        Cl::log1p => |a, _, _| libm::log1p(a),
        Cl::rsqrt => |a, _, _| 1.0 / a.sqrt(),
        Cl::sin | Cl::sincos => |a, _, _| libm::sin(a),
        Cl::sinh => |a, _, _| libm::sinh(a),
        Cl::sinpi => |a, _, _| sin_pi(a),
        Cl::sqrt => |a, _, _| a.sqrt(),
        Cl::tan => |a, _, _| libm::tan(a),
        Cl::tanh => |a, _, _| libm::tanh(a),
        Cl::tanpi => |a, _, _| sin_pi(a) / cos_pi(a),
        Cl::tgamma => |a, _, _| libm::tgamma(a),
        Cl::degrees => |a, _, _| a.to_degrees(),
        Cl::radians => |a, _, _| a.to_radians(),
        _ => return None,
    };
    Some((apply, 1))
}

fn course(function: Cl) -> Course {
    let pieces = |piece: FloatFn, limit: FloatFn| Course::Pieces { piece, limit };
    match function {
        Cl::sin | Cl::sincos | Cl::cos | Cl::sinpi | Cl::cospi => Course::Wave,
        Cl::tan => pieces(|a, _, _| (a / PI).round(), |_, _, _| f64::INFINITY),
        Cl::tanpi => pieces(|a, _, _| if a.fract().abs() == 0.5 { a } else { a.round() }, |_, _, _| f64::INFINITY),
        Cl::tgamma | Cl::lgamma | Cl::lgamma_r => GAMMA,
        Cl::fract => pieces(|a, _, _| a.floor(), |_, _, _| 1.0),
        Cl::modf => pieces(|a, _, _| a.trunc(), |_, _, _| 1.0),
        Cl::frexp => pieces(|a, _, _| libm::frexp(a).1.into(), |_, _, _| 1.0),
        Cl::fmod => REMAINDER,
        Cl::remainder | Cl::remquo => NEAREST_REMAINDER,
        Cl::maxmag | Cl::minmag => pieces(|a, b, _| (a.abs() < b.abs()).into(), |a, b, _| a.abs().max(b.abs())),
        _ => Course::Monotone,
    }
}

/// The rule for operands of `width` bits, and their number.
pub(super) fn math_rule(function: Cl, width: u32, fast: FastMath) -> Option<(FloatRule, usize)> {
    let precision = Precision::of(function, fast);
    let exact = |apply: FloatFn, count| (FloatRule::new(apply, Slack::Exact), count);
    let choice = |apply: FloatFn| (FloatRule::new(apply, Slack::EitherZero { operands: 2 }), 2);
    let only = |domain: fn(f64, f64, f64) -> bool, (rule, count)| (FloatRule { domain: Some(domain), ..rule }, count);
    let base = precise(function).unwrap_or(function);
    let inexactly = |apply: FloatFn, count| (FloatRule::new(apply, slack(base, width, precision)), count);
    let (rule, count) = match function {
        Cl::ceil => exact(|a, _, _| a.ceil(), 1),
        Cl::floor => exact(|a, _, _| a.floor(), 1),
        Cl::trunc => exact(|a, _, _| a.trunc(), 1),
        Cl::round => exact(|a, _, _| a.round(), 1),
        Cl::rint => exact(|a, _, _| a.round_ties_even(), 1),
        Cl::sqrt if width == 64 && !fast.approximate => exact(|a, _, _| a.sqrt(), 1),
        Cl::sign => exact(|a, _, _| sign(a), 1),
        Cl::fract if width == 16 => exact(|a, _, _| fract(a, 1.0 - 1.0 / 2048.0), 1),
        Cl::fract if width == 32 => exact(|a, _, _| fract(a, 1f32.next_down().into()), 1),
        Cl::fract => exact(|a, _, _| fract(a, 1f64.next_down()), 1),
        Cl::modf => exact(|a, _, _| libm::modf(a).0, 1),
        Cl::frexp => exact(|a, _, _| libm::frexp(a).0, 1),
        Cl::logb => exact(|a, _, _| if a.is_finite() && a != 0.0 { libm::ilogb(a).into() } else { a.abs().log2() }, 1),
        Cl::ilogb => only(|a, _, _| a != 0.0 && !a.is_nan(), exact(|a, _, _| libm::ilogb(a).into(), 1)),
        Cl::ldexp => exact(|a, b, _| libm::ldexp(a, b as i32), 2),
        Cl::fdim => exact(|a, b, _| libm::fdim(a, b), 2),
        Cl::fmod => exact(|a, b, _| a % b, 2),
        Cl::remainder | Cl::remquo => exact(|a, b, _| libm::remainder(a, b), 2),
        Cl::nextafter if width == 16 => exact(|a, b, _| next_after(a, b, 16), 2),
        Cl::nextafter if width == 32 => exact(|a, b, _| next_after(a, b, 32), 2),
        Cl::nextafter => exact(|a, b, _| next_after(a, b, 64), 2),
        Cl::step => exact(|edge, x, _| if x < edge { 0.0 } else { 1.0 }, 2),
        Cl::fmax => choice(|a, b, _| a.max(b)),
        Cl::fmin => choice(|a, b, _| a.min(b)),
        Cl::fmax_common => only(|a, b, _| a.is_finite() && b.is_finite(), choice(|a, b, _| a.max(b))),
        Cl::fmin_common => only(|a, b, _| a.is_finite() && b.is_finite(), choice(|a, b, _| a.min(b))),
        Cl::maxmag => choice(|a, b, _| by_magnitude(a, b).map_or(a.max(b), |(_, larger)| larger)),
        Cl::minmag => choice(|a, b, _| by_magnitude(a, b).map_or(a.min(b), |(smaller, _)| smaller)),
        Cl::fclamp => {
            let clamp = FloatRule::new(|x, low, high| x.max(low).min(high), Slack::EitherZero { operands: 3 });
            only(|_, low, high| low <= high, (clamp, 3))
        }
        Cl::fma => (FloatRule::new(libm::fma, Slack::Fused), 3),
        Cl::mix => only(|_, _, t| (0.0..=1.0).contains(&t), inexactly(|a, b, t| a + (b - a) * t, 3)),
        Cl::smoothstep => {
            let curve: FloatFn = |low, high, x| {
                let t = ((x - low) / (high - low)).clamp(0.0, 1.0);
                t * t * (3.0 - 2.0 * t)
            };
            only(|low, high, x| low < high && !x.is_nan(), inexactly(curve, 3))
        }
        _ => {
            let (apply, count) = inexact(base)?;
            match base {
                Cl::sin | Cl::cos | Cl::tan if base != function => {
                    only(|a, _, _| a.abs() <= MAX_LOOSE_ANGLE, inexactly(apply, count))
                }
                _ => inexactly(apply, count),
            }
        }
    };
    Some((FloatRule { course: course(base), fast, ..rule }, count))
}

/// What a function writes through its pointer, and whether that is an integer.
pub(super) fn second_result(function: Cl, width: u32, fast: FastMath) -> Option<(FloatRule, bool)> {
    let exact = |apply: FloatFn| FloatRule::new(apply, Slack::Exact);
    Some(match function {
        Cl::fract => (exact(|a, _, _| a.floor()), false),
        Cl::modf => (exact(|a, _, _| a.trunc()), false),
        Cl::sincos => (math_rule(Cl::cos, width, fast)?.0, false),
        Cl::frexp => (exact(|a, _, _| libm::frexp(a).1.into()), true),
        Cl::lgamma_r => {
            let domain = |a: f64, _, _| a > 0.0 || (a.is_finite() && a.fract() != 0.0);
            (FloatRule { domain: Some(domain), ..exact(|a, _, _| libm::lgamma_r(a).1.into()) }, true)
        }
        Cl::remquo => {
            let quotient = exact(|a, b, _| (libm::remquo(a, b).1 % QUOTIENT_MODULUS).into());
            (FloatRule { course: NEAREST_REMAINDER, ..quotient }, true)
        }
        _ => return None,
    })
}
