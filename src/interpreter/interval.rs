//! Bounds on an integer that is made from the bits of an imprecise float, as when software rounds to bfloat16.

use super::float::{self, Rounding};
use super::number::{Holds, Number};
use super::rule::{IntFn, Ints};
use super::value::{Cause, Lane, Origin, mask};
use crate::launch::Bounds;

/// Bounds are doubles, which hold such integers exactly.
const MAX_BITS: u32 = 32;

/// The least and the greatest that a lane of `width` bits may be, as an unsigned integer.
fn ends(lane: Lane, width: u32) -> Option<[u64; 2]> {
    if lane.unknown != 0 && lane.origin.cause() != Cause::Imprecise {
        return None;
    }
    let by_bits = [lane.bits & !lane.unknown, (lane.bits | lane.unknown) & mask(width)];
    let Bounds { low, high, nan, .. } = lane.leeway.bounds().closed();
    Some(match lane.leeway.holds {
        _ if lane.unknown == 0 || u32::from(lane.leeway.width) != width || nan => by_bits,
        Holds::Integer if low >= 0.0 => [low as u64, high as u64],
        _ if lane.leeway.is_float() && low.is_sign_negative() == high.is_sign_negative() => {
            let [low, high] = [low, high].map(|end| float::encode(end, width, Rounding::Nearest));
            [low.min(high), low.max(high)]
        }
        _ => by_bits,
    })
}

/// The result of `width` bits, for an operation that never falls as its operands rise, unless it wraps.
pub fn rising(apply: IntFn, usual: Ints, [a, b, _]: [Lane; 3], width: u32) -> Option<Lane> {
    let bounded = [a, b].into_iter().find(|lane| lane.unknown != 0 && lane.leeway.width != 0)?;
    if usual.bits.max(width) > MAX_BITS {
        return None;
    }
    let (left, right) = (ends(a, usual.bits)?, ends(b, usual.bits)?);
    let [low, high] = [0, 1].map(|end| apply(Ints { a: left[end], b: right[end], ..usual }));
    let (low, high) = (low?, high?);
    let [bits, least, most] = [apply(usual)?, low, high].map(|bits| bits & mask(width));
    (low >> width == high >> width && low <= high).then(|| bounded_lane(bits, [least, most], width, bounded.origin))
}

fn bounded_lane(bits: u64, [least, most]: [u64; 2], width: u32, origin: Origin) -> Lane {
    if least == most {
        return Lane::known(bits);
    }
    let bounds = Number { bounds: Bounds::between(least as f64, most as f64), ..Number::exactly(0.0) };
    let lane = Lane::partly(bits, u64::MAX >> (least ^ most).leading_zeros(), origin);
    Lane { leeway: bounds.leeway(Holds::Integer, width), ..lane }
}
