//! The OpenCL.std set: the error that OpenCL's SPIR-V environment allows each function of floats.

use std::f64::consts::PI;

use rspirv::spirv::OpenclStd100Op as Cl;

use crate::interpreter::float;
use crate::interpreter::geometry::Norm;
use crate::interpreter::rule::{ErrorFn, FastMath, Slack};

/// What the `half_` functions may be off by, and most functions under relaxed math.
const LOOSE_ULPS: f32 = 8192.0;

/// The same for halves, which have only 1024 numbers between powers of two.
const LOOSE_HALF_ULPS: f32 = 16.0;

/// What our own functions of doubles may be off by.
const OWN_ULPS: f32 = 3.0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Precision {
    Full,
    /// Of a `half_` function.
    Half,
    /// Of relaxed math. A `native_` function has no bound, and is taken to have this one.
    Relaxed,
}

impl Precision {
    pub(super) fn of(function: Cl, fast: FastMath) -> Self {
        let is_among = |first: Cl, last: Cl| (first as u32..=last as u32).contains(&(function as u32));
        if fast.approximate || is_among(Cl::native_cos, Cl::native_tan) {
            Self::Relaxed
        } else if is_among(Cl::half_cos, Cl::half_tan) {
            Self::Half
        } else {
            Self::Full
        }
    }
}

/// Whether OpenCL leaves the error to the device, so that ours is an estimate.
pub(super) fn is_unbounded(function: Cl, width: u32, fast: FastMath) -> bool {
    Precision::of(function, fast) == Precision::Relaxed
        || matches!(function, Cl::lgamma | Cl::lgamma_r)
        || (matches!(function, Cl::mix | Cl::smoothstep) && width != 32)
}

/// For floats and doubles, and for halves.
fn ulps(function: Cl) -> (f32, f32) {
    match function {
        Cl::rsqrt => (2.0, 1.0),
        Cl::sqrt => (3.0, 1.5),
        Cl::tan => (5.0, 2.5),
        Cl::cbrt | Cl::log1p | Cl::degrees | Cl::radians => (2.0, 2.0),
        Cl::exp | Cl::exp2 | Cl::exp10 | Cl::expm1 | Cl::log | Cl::log2 | Cl::log10 => (3.0, 2.0),
        Cl::acos | Cl::acosh | Cl::asin | Cl::asinh | Cl::cos | Cl::cosh | Cl::cospi | Cl::hypot => (4.0, 2.0),
        Cl::sin | Cl::sincos | Cl::sinh | Cl::sinpi => (4.0, 2.0),
        Cl::acospi | Cl::asinpi | Cl::atan | Cl::atanh | Cl::atanpi | Cl::tanh => (5.0, 2.0),
        Cl::atan2 | Cl::atan2pi | Cl::tanpi => (6.0, 2.0),
        _ => (16.0, 4.0),
    }
}

/// `function` is the precise form.
pub(super) fn slack(function: Cl, width: u32, precision: Precision) -> Slack {
    let (wide, narrow) = ulps(function);
    // OpenCL does not bound `lgamma`.
    let precision = if matches!(function, Cl::lgamma | Cl::lgamma_r) { Precision::Relaxed } else { precision };
    let ulps = match (precision, width) {
        _ if matches!(function, Cl::mix | Cl::smoothstep) => 0.0,
        (Precision::Full, 16) => narrow,
        (Precision::Full, 32) => wide,
        (Precision::Full, _) => wide + if function == Cl::tgamma { wide } else { OWN_ULPS },
        (_, 16) => LOOSE_HALF_ULPS,
        // Relaxed math sets no bound for doubles, and IGC leaves some less precise than floats.
        (_, 64) if !matches!(function, Cl::lgamma | Cl::lgamma_r) => LOOSE_ULPS * (f32::EPSILON / f64::EPSILON as f32),
        _ => LOOSE_ULPS,
    };
    let absolute: Option<ErrorFn> = match function {
        Cl::mix => Some(mix),
        Cl::smoothstep => Some(|_, _, width| epsilons(16.0, width).max(1e-5)),
        // Our own root of a double is a power with a rounded exponent.
        Cl::rootn if width == 64 && precision == Precision::Full => {
            Some(|_, root, _| if root == 0.0 { 0.0 } else { (20.0 + root.abs().ln().abs()) * epsilons(root.abs(), 64) })
        }
        _ if precision == Precision::Relaxed => relaxed(function),
        _ => None,
    };
    Slack::Within { ulps, absolute }
}

fn epsilons(count: f64, width: u32) -> f64 {
    count * float::ulp(1.0, width)
}

/// OpenCL allows floats 1e-3, but devices subtract the ends in their own type, so the error grows with them.
fn mix([a, b, _]: [f64; 3], _: f64, width: u32) -> f64 {
    let size = float::round(a.abs() + b.abs(), width);
    epsilons(2.0 * size, width).max(if width == 64 { 0.0 } else { 1e-3 })
}

/// The error of functions that relaxed math lets a device derive from others, where it is not relative to the result.
fn relaxed(function: Cl) -> Option<ErrorFn> {
    /// OpenCL has 2⁻¹¹ up to π "and larger otherwise", and Intel's hardware 0.0008.
    fn wave(angle: f64) -> f64 {
        (angle.abs() / PI).max(1.0) / 1024.0
    }
    fn tangent(angle: f64, result: f64) -> f64 {
        let secant = result.hypot(1.0);
        if wave(angle) * secant < 0.5 { 3.0 * wave(angle) * secant * secant } else { f64::INFINITY }
    }
    Some(match function {
        Cl::sin | Cl::sincos | Cl::cos => |[a, ..], _, _| wave(a),
        Cl::sinpi | Cl::cospi => |[a, ..], _, _| wave(a * PI),
        Cl::tan => |[a, ..], result, _| tangent(a, result),
        Cl::tanpi => |[a, ..], result, _| tangent(a * PI, result),
        // It may be `log(x + sqrt(x * x + 1))`, which cancels below 0 and overflows.
        Cl::asinh => |[a, ..], _, width| match a.min(0.0).powi(2) * epsilons(8.0, width) {
            lost if lost < 0.5 && float::round(a * a, width).is_finite() => lost + epsilons(8.0, width),
            _ => f64::INFINITY,
        },
        Cl::acosh => |[a, ..], _, width| match float::round(a * a, width).is_finite() {
            true => epsilons(8.0, width).sqrt(),
            false => f64::INFINITY,
        },
        // It may sum the squares as they are, which can overflow or underflow.
        Cl::hypot => |_, result, width| match float::round(result * result, width) {
            square if square.is_infinite() => f64::INFINITY,
            square if square < float::least_normal(width) * f64::from(LOOSE_ULPS) => result,
            _ => 0.0,
        },
        Cl::log | Cl::log2 | Cl::log10 | Cl::log1p | Cl::expm1 | Cl::sinh | Cl::tanh | Cl::atanh | Cl::erfc => {
            |_, _, width| epsilons(8.0, width.min(32))
        }
        Cl::lgamma | Cl::lgamma_r => |_, _, width| epsilons(64.0, width),
        // They may be `exp2(y * log2(x))`, and the error of the logarithm is absolute.
        Cl::pow | Cl::pown | Cl::powr => |[_, b, _], result, width| epsilons(8.0, width) * (b * result).abs(),
        _ => return None,
    })
}

/// For `length`, `distance`, `normalize` and their fast forms, of `lanes` lanes.
pub(super) fn norm(function: Cl, width: u32, lanes: u32, fast: FastMath) -> Norm {
    let is_fast = fast.approximate || matches!(function, Cl::fast_length | Cl::fast_distance | Cl::fast_normalize);
    let lanes = lanes as f32;
    // A distance has one more, since we round its differences.
    let ulps = match (function, width) {
        (_, 16) if is_fast => LOOSE_HALF_ULPS + 2.0 * lanes,
        _ if is_fast => LOOSE_ULPS + 2.0 * lanes,
        (Cl::length, 16) => 0.25 + 0.5 * lanes,
        (Cl::length, 32) => 2.75 + 0.5 * lanes,
        (Cl::length, _) => 5.5 + lanes,
        (Cl::distance, 16) => 1.0 + 2.0 * lanes,
        (Cl::distance, 32) => 3.5 + 2.0 * lanes,
        (Cl::distance, _) => 6.5 + 2.0 * lanes,
        (_, 16) => 1.0 + lanes,
        (_, 32) => 2.0 + lanes,
        _ => 4.5 + lanes,
    };
    Norm { ulps: if width == 64 { ulps + lanes } else { ulps }, is_fast }
}
