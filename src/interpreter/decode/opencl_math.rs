//! The OpenCL.std set: functions of floats, each with the error that OpenCL allows it.

use std::f64::consts::PI;

use rspirv::spirv::OpenclStd100Op as Cl;

use super::floating::float_rule;
use crate::interpreter::rule::{FloatFn, FloatRule, Slack};

/// What the `half_` functions may be off by. The `native_` ones have no bound, and are taken to have this one.
pub(super) const LOOSE_ULPS: u16 = 8192;

/// The largest angle that `half_sin`, `half_cos` and `half_tan` take.
const MAX_LOOSE_ANGLE: f64 = 65536.0;

/// `remquo` gives the lowest seven bits of the quotient.
const QUOTIENT_MODULUS: i32 = 1 << 7;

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

/// A function, its error in units in the last place, and its number of operands.
fn inexact(function: Cl) -> Option<(FloatFn, u16, usize)> {
    let binary = |apply: FloatFn, ulps| Some((apply, ulps, 2));
    let (apply, ulps): (FloatFn, u16) = match function {
        Cl::atan2 => return binary(|a, b, _| libm::atan2(a, b), 6),
        Cl::atan2pi => return binary(|a, b, _| libm::atan2(a, b) / PI, 6),
        Cl::hypot => return binary(|a, b, _| libm::hypot(a, b), 4),
        Cl::pow | Cl::pown => return binary(|a, b, _| libm::pow(a, b), 16),
        Cl::powr => return binary(|a, b, _| positive_power(a, b), 16),
        Cl::rootn => return binary(|a, b, _| root(a, b), 16),
        Cl::half_divide => return binary(|a, b, _| a / b, 3),
        Cl::half_recip => (|a, _, _| 1.0 / a, 3),
        Cl::acos => (|a, _, _| libm::acos(a), 4),
        Cl::acosh => (|a, _, _| if a < 1.0 { f64::NAN } else { libm::acosh(a) }, 4),
        Cl::acospi => (|a, _, _| libm::acos(a) / PI, 5),
        Cl::asin => (|a, _, _| libm::asin(a), 4),
        Cl::asinh => (|a, _, _| libm::asinh(a), 4),
        Cl::asinpi => (|a, _, _| libm::asin(a) / PI, 5),
        Cl::atan => (|a, _, _| libm::atan(a), 5),
        Cl::atanh => (|a, _, _| libm::atanh(a), 5),
        Cl::atanpi => (|a, _, _| libm::atan(a) / PI, 5),
        Cl::cbrt => (|a, _, _| libm::cbrt(a), 2),
        Cl::cos => (|a, _, _| libm::cos(a), 4),
        Cl::cosh => (|a, _, _| libm::cosh(a), 4),
        Cl::cospi => (|a, _, _| cos_pi(a), 4),
        Cl::erf => (|a, _, _| libm::erf(a), 16),
        Cl::erfc => (|a, _, _| libm::erfc(a), 16),
        Cl::exp => (|a, _, _| libm::exp(a), 3),
        Cl::exp2 => (|a, _, _| libm::exp2(a), 3),
        Cl::exp10 => (|a, _, _| libm::exp10(a), 3),
        Cl::expm1 => (|a, _, _| libm::expm1(a), 3),
        Cl::lgamma | Cl::lgamma_r => (|a, _, _| libm::lgamma(a), 16),
        Cl::log => (|a, _, _| libm::log(a), 3),
        Cl::log2 => (|a, _, _| libm::log2(a), 3),
        Cl::log10 => (|a, _, _| libm::log10(a), 3),
        Cl::log1p => (|a, _, _| libm::log1p(a), 2),
        Cl::rsqrt => (|a, _, _| 1.0 / a.sqrt(), 2),
        Cl::sin | Cl::sincos => (|a, _, _| libm::sin(a), 4),
        Cl::sinh => (|a, _, _| libm::sinh(a), 4),
        Cl::sinpi => (|a, _, _| sin_pi(a), 4),
        Cl::sqrt => (|a, _, _| a.sqrt(), 3),
        Cl::tan => (|a, _, _| libm::tan(a), 5),
        Cl::tanh => (|a, _, _| libm::tanh(a), 5),
        Cl::tanpi => (|a, _, _| sin_pi(a) / cos_pi(a), 6),
        Cl::tgamma => (|a, _, _| libm::tgamma(a), 16),
        Cl::degrees => (|a, _, _| a.to_degrees(), 2),
        Cl::radians => (|a, _, _| a.to_radians(), 2),
        _ => return None,
    };
    Some((apply, ulps, 1))
}

/// The rule for operands of `width` bits, and their number.
pub(super) fn math_rule(function: Cl, width: u32) -> Option<(FloatRule, usize)> {
    let exact = |apply: FloatFn, count| (float_rule(apply, Slack::Exact), count);
    let choice = |apply: FloatFn| (float_rule(apply, Slack::EitherZero), 2);
    let only = |domain: fn(f64, f64, f64) -> bool, (rule, count)| (FloatRule { domain: Some(domain), ..rule }, count);
    Some(match function {
        Cl::ceil => exact(|a, _, _| a.ceil(), 1),
        Cl::floor => exact(|a, _, _| a.floor(), 1),
        Cl::trunc => exact(|a, _, _| a.trunc(), 1),
        Cl::round => exact(|a, _, _| a.round(), 1),
        Cl::rint => exact(|a, _, _| a.round_ties_even(), 1),
        Cl::sqrt if width == 64 => exact(|a, _, _| a.sqrt(), 1),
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
        Cl::step => exact(|edge, x, _| if x < edge { 0.0 } else { 1.0 }, 2),
        Cl::fmax => choice(|a, b, _| a.max(b)),
        Cl::fmin => choice(|a, b, _| a.min(b)),
        Cl::fmax_common => only(|a, b, _| a.is_finite() && b.is_finite(), choice(|a, b, _| a.max(b))),
        Cl::fmin_common => only(|a, b, _| a.is_finite() && b.is_finite(), choice(|a, b, _| a.min(b))),
        Cl::maxmag => choice(|a, b, _| by_magnitude(a, b).map_or(a.max(b), |(_, larger)| larger)),
        Cl::minmag => choice(|a, b, _| by_magnitude(a, b).map_or(a.min(b), |(smaller, _)| smaller)),
        Cl::fclamp => only(|_, low, high| low <= high, exact(|x, low, high| x.max(low).min(high), 3)),
        Cl::fma => (float_rule(libm::fma, Slack::Fused), 3),
        Cl::mad => (float_rule(libm::fma, Slack::Contracted { negate_product: false, negate_addend: false }), 3),
        Cl::mix => only(|_, _, t| (0.0..=1.0).contains(&t), (float_rule(|a, b, t| a + (b - a) * t, Slack::Ulps(8)), 3)),
        Cl::smoothstep => {
            let curve: FloatFn = |low, high, x| {
                let t = ((x - low) / (high - low)).clamp(0.0, 1.0);
                t * t * (3.0 - 2.0 * t)
            };
            only(|low, high, x| low < high && !x.is_nan(), (float_rule(curve, Slack::Ulps(16)), 3))
        }
        _ => {
            let loose = precise(function);
            let (apply, ulps, count) = inexact(loose.unwrap_or(function))?;
            let rule = (float_rule(apply, Slack::Ulps(if loose.is_some() { LOOSE_ULPS } else { ulps })), count);
            match loose {
                Some(Cl::sin | Cl::cos | Cl::tan) => only(|a, _, _| a.abs() <= MAX_LOOSE_ANGLE, rule),
                _ => rule,
            }
        }
    })
}

/// What a function writes through its pointer, and whether that is an integer.
pub(super) fn second_result(function: Cl) -> Option<(FloatRule, bool)> {
    let exact = |apply: FloatFn| float_rule(apply, Slack::Exact);
    Some(match function {
        Cl::fract => (exact(|a, _, _| a.floor()), false),
        Cl::modf => (exact(|a, _, _| a.trunc()), false),
        Cl::sincos => (float_rule(|a, _, _| libm::cos(a), Slack::Ulps(4)), false),
        Cl::frexp => (exact(|a, _, _| libm::frexp(a).1.into()), true),
        Cl::lgamma_r => {
            let domain = |a: f64, _, _| a > 0.0 || (a.is_finite() && a.fract() != 0.0);
            (FloatRule { domain: Some(domain), ..exact(|a, _, _| libm::lgamma_r(a).1.into()) }, true)
        }
        Cl::remquo => (exact(|a, b, _| (libm::remquo(a, b).1 % QUOTIENT_MODULUS).into()), true),
        _ => return None,
    })
}
