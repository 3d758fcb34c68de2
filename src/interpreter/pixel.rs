//! Between the channels that an image stores and the colours that a kernel sees.

use super::float::{self, Flushes, Rounding};
use super::lanewise::Arithmetic;
use super::number::{Holds, Number};
use super::rule::saturate;
use super::value::{Cause, Lane, Origin, Site, mask, signed};
use crate::launch::{Bounds, Channel};

/// Of reading a normalised integer.
const READ_ULPS: f64 = 1.5;

/// How far a normalised integer may be from the exact product that is written.
const WRITE_ERROR: f64 = 0.6;

/// An image may flush denormals, whatever the kernel's modes say.
const FLUSHES: Flushes = Flushes(16 | 32);

const ALPHA: usize = 3;

/// The value of a component that no channel gives. The border's other components are 0.
pub fn absent(component: usize) -> u8 {
    (component == ALPHA).into()
}

/// Whether a kernel reads and writes it as floats.
pub fn holds_floats(channel: Channel) -> bool {
    channel.is_normalized() || channel.scalar().is_float()
}

/// The width of a channel, and whether it is signed.
fn form(channel: Channel) -> (u32, bool) {
    (channel.scalar().size as u32 * 8, channel.scalar().range().0 < 0)
}

pub fn read_integer(channel: Channel, stored: Lane) -> Lane {
    match form(channel) {
        _ if stored.unknown != 0 => stored.smeared(),
        (bits, true) => Lane::known(signed(stored.bits, bits) as u64 & mask(32)),
        _ => Lane::known(stored.bits),
    }
}

/// As a float of `width` bits. `None` if the channel is undefined.
pub fn read_float(channel: Channel, stored: Lane, width: u32) -> Option<Number> {
    let scalar = channel.scalar();
    if scalar.is_float() {
        let own = form(channel).0;
        let number = Number::read(stored, own)?;
        let number = Number::within(number.usual, number.bounds);
        return Some(match (own, width) {
            (16, _) => number,
            (_, 16) => to_half(number),
            _ => FLUSHES.apply(number, 32),
        });
    }
    let (usual, greatest) = (scalar.whole_number(stored.bits) as f64, scalar.range().1 as f64);
    let Bounds { low, high, .. } = stored.leeway.of_integer().or((stored.unknown == 0).then(|| Bounds::of(usual)))?;
    let fraction = |integer: f64| (integer / greatest).max(-1.0);
    let [low, high] = [low, high].map(fraction).map(|exact| {
        float::around(exact, if exact.fract() == 0.0 { 0.0 } else { READ_ULPS * float::ulp(exact, width) }, width)
    });
    Some(Number::within(float::round(fraction(usual), width), low.join(high)))
}

/// Rounded to nearest or to zero.
fn to_half(number: Number) -> Number {
    let ends = [number.bounds.low, number.bounds.high].into_iter().filter(|_| number.bounds.low <= number.bounds.high);
    let rounded = ends.flat_map(|end| [Rounding::Nearest, Rounding::Zero].map(|it| float::encode(end, 16, it)));
    let rest = Bounds { nan: number.bounds.nan, zero: number.bounds.zero, ..Bounds::NONE };
    let bounds = rounded.map(|bits| float::decode(bits, 16)).fold(rest, Bounds::with);
    FLUSHES.apply(Number::within(float::round(number.usual, 16), bounds), 16)
}

impl Arithmetic {
    /// What a channel stores for a component of `width` bits.
    pub fn channel(&mut self, channel: Channel, component: Lane, width: u32, site: Site) -> Lane {
        let (bits, is_signed) = form(channel);
        if !holds_floats(channel) {
            let integer = if is_signed { signed(component.bits, width).into() } else { component.bits.into() };
            let stored = Lane::known(saturate(integer, bits, is_signed) as u64 & mask(bits));
            return if component.unknown == 0 { stored } else { component.smeared() };
        }
        let Some(number) = Number::read(component, width) else { return component.smeared() };
        let number = Number::within(number.usual, number.bounds);
        match channel {
            Channel::F16 if width > 16 => self.settle(to_half(number), bits, site),
            Channel::F16 => self.settle(number, bits, site),
            Channel::F32 => self.settle(FLUSHES.apply(number, bits), bits, site),
            _ => normalise(channel, number, site),
        }
    }
}

/// An integer with bounds.
fn normalise(channel: Channel, number: Number, site: Site) -> Lane {
    let ((least, greatest), (bits, _)) = (channel.scalar().range(), form(channel));
    let (least, greatest, ends) = (least as f64, greatest as f64, number.bounds.closed());
    let scaled = |value: f64| (value * greatest).clamp(least, greatest);
    let (mut low, mut high) = ((scaled(ends.low) - WRITE_ERROR).ceil(), (scaled(ends.high) + WRITE_ERROR).floor());
    // What these give is the device's to choose.
    if ends.nan || ends.low.is_infinite() || ends.high.is_infinite() {
        (low, high) = (least, greatest);
    } else if low == least && least < 0.0 {
        // The two least integers both stand for -1.
        high = high.max(-greatest);
    }
    let usual = scaled(number.usual).round_ties_even() as i64 as u64 & mask(bits);
    if low == high {
        return Lane::known(usual);
    }
    let lane = Lane::partly(usual, mask(bits), Origin::new(Cause::Imprecise, site));
    let bounds = Bounds::between(low + 0.0, high + 0.0);
    Lane { leeway: Number { bounds, ..Number::exactly(0.0) }.leeway(Holds::Integer, bits), ..lane }
}
