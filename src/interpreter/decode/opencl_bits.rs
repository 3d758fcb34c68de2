//! The OpenCL.std set: functions of integers, and of the bits of floats.

use rspirv::spirv::OpenclStd100Op as Cl;

use super::arithmetic::{POPULATION, SIGNED_HIGH, UNSIGNED_HIGH, int};
use crate::interpreter::float;
use crate::interpreter::rule::{IntFn, Ints, Rule, Spread, saturate};
use crate::interpreter::value::mask;

pub(super) const BIT_SELECT: Rule = int(|x| Some((x.a & !x.c) | (x.b & x.c)), Spread::BitSelect);

fn signed_fit(x: Ints, exact: i128) -> Option<u64> {
    Some(saturate(exact, x.bits, true) as u64)
}

fn unsigned_fit(x: Ints, exact: u128) -> Option<u64> {
    Some(exact.min(mask(x.bits).into()) as u64)
}

fn product24(a: i128, b: i128, is_signed: bool) -> Option<u64> {
    [a, b].iter().all(|&factor| saturate(factor, 24, is_signed) == factor).then(|| (a * b) as u64)
}

/// With its number of operands.
pub(super) fn bits_rule(function: Cl) -> Option<(Rule, usize)> {
    let (apply, count): (IntFn, usize) = match function {
        Cl::popcount => return Some((POPULATION, 1)),
        Cl::s_mul_hi => return Some((SIGNED_HIGH, 2)),
        Cl::u_mul_hi => return Some((UNSIGNED_HIGH, 2)),
        Cl::bitselect => return Some((BIT_SELECT, 3)),
        Cl::fabs => return Some((int(|x| Some(x.a & !float::sign_bit(x.bits)), Spread::Moved), 1)),
        Cl::rotate => {
            let rotate: IntFn = |x| {
                let by = (x.b % u64::from(x.bits)) as u32;
                Some(x.a << by | x.a.unbounded_shr(x.bits - by))
            };
            return Some((int(rotate, Spread::Moved), 2));
        }
        Cl::s_abs => (|x| Some(x.sa().unsigned_abs() as u64), 1),
        Cl::u_abs => (|x| Some(x.a), 1),
        Cl::clz => (|x| Some((x.a.leading_zeros() + x.bits - 64).into()), 1),
        Cl::ctz => (|x| Some(x.a.trailing_zeros().min(x.bits).into()), 1),
        Cl::s_abs_diff => (|x| Some(x.sa().abs_diff(x.sb()) as u64), 2),
        Cl::u_abs_diff => (|x| Some(x.a.abs_diff(x.b)), 2),
        Cl::s_add_sat => (|x| signed_fit(x, x.sa() + x.sb()), 2),
        Cl::u_add_sat => (|x| unsigned_fit(x, u128::from(x.a) + u128::from(x.b)), 2),
        Cl::s_sub_sat => (|x| signed_fit(x, x.sa() - x.sb()), 2),
        Cl::u_sub_sat => (|x| Some(x.a.saturating_sub(x.b)), 2),
        Cl::s_hadd => (|x| Some(((x.sa() + x.sb()) >> 1) as u64), 2),
        Cl::u_hadd => (|x| Some(x.a.midpoint(x.b)), 2),
        Cl::s_rhadd => (|x| Some(((x.sa() + x.sb() + 1) >> 1) as u64), 2),
        Cl::u_rhadd => (|x| Some(x.a.midpoint(x.b) + ((x.a ^ x.b) & 1)), 2),
        Cl::s_max => (|x| Some(x.sa().max(x.sb()) as u64), 2),
        Cl::u_max => (|x| Some(x.a.max(x.b)), 2),
        Cl::s_min => (|x| Some(x.sa().min(x.sb()) as u64), 2),
        Cl::u_min => (|x| Some(x.a.min(x.b)), 2),
        Cl::s_upsample | Cl::u_upsample => (|x| Some(x.a.checked_shl(x.bits)? | x.b), 2),
        Cl::s_mul24 => (|x| product24(x.sa(), x.sb(), true), 2),
        Cl::u_mul24 => (|x| product24(x.a.into(), x.b.into(), false), 2),
        Cl::s_mad24 => (|x| Some(product24(x.sa(), x.sb(), true)?.wrapping_add(x.c)), 3),
        Cl::u_mad24 => (|x| Some(product24(x.a.into(), x.b.into(), false)?.wrapping_add(x.c)), 3),
        Cl::s_clamp => (|x| (x.sb() <= x.sc()).then(|| x.sa().clamp(x.sb(), x.sc()) as u64), 3),
        Cl::u_clamp => (|x| (x.b <= x.c).then(|| x.a.clamp(x.b, x.c)), 3),
        Cl::s_mad_hi => (|x| Some((((x.sa() * x.sb()) >> x.bits) + x.sc()) as u64), 3),
        Cl::u_mad_hi => (|x| Some((((u128::from(x.a) * u128::from(x.b)) >> x.bits) + u128::from(x.c)) as u64), 3),
        Cl::s_mad_sat => (|x| signed_fit(x, x.sa() * x.sb() + x.sc()), 3),
        Cl::u_mad_sat => (|x| unsigned_fit(x, u128::from(x.a) * u128::from(x.b) + u128::from(x.c)), 3),
        _ => return None,
    };
    Some((int(apply, Spread::All), count))
}
