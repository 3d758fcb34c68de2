//! A float with every value that a device may have in its place, and how a lane holds that.

use super::float::{self, Rounding};
use super::value::{Cause, Lane, Origin, Site, mask};
use crate::launch::Bounds;

#[derive(Clone, Copy)]
pub struct Number {
    /// What correctly rounded operations give, in the module's order.
    pub usual: f64,
    pub bounds: Bounds,
    /// For a product that a sum may take unrounded: what rounding took from it, in units of its last place. Unless the
    /// bounds are tight, the most that it may have taken either way.
    pub rest: f32,
    /// For a sum that may be reordered: how many additions deep it is, and the sum of its terms' magnitudes.
    pub depth: u32,
    pub size: f64,
}

/// What a lane knows of a [`Number`] besides its bits. It follows the value through registers and memory.
#[derive(Clone, Copy, Debug)]
pub struct Leeway {
    /// Of the float, or 0 if the lane has only its bits.
    pub width: u8,
    pub holds: Holds,
    nan: bool,
    zero: bool,
    low: f64,
    high: f64,
    rest: f32,
    depth: u32,
    /// The upper half of a double.
    size: u32,
}

/// What has a leeway.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holds {
    Float,
    /// A float, if it is one, that work-items update in turn. A sum or a product with it may come in any order.
    Shared,
    /// As `Shared`, and a compare-and-swap found it. A test for equality then asks whether that succeeded.
    Exchanged,
    BFloat,
    /// A channel of an image, or an unsigned integer that is made from the bits of a float.
    Integer,
}

impl Leeway {
    pub const NONE: Self = Self {
        width: 0,
        holds: Holds::Float,
        nan: false,
        zero: false,
        low: 0.0,
        high: 0.0,
        rest: 0.0,
        depth: 0,
        size: 0,
    };

    /// The same bounds, for a value of another kind.
    pub fn of(self, holds: Holds, width: u32) -> Self {
        Self { holds, width: width as u8, ..self }
    }

    #[inline]
    pub fn is_float(&self) -> bool {
        !matches!(self.holds, Holds::BFloat | Holds::Integer)
    }

    #[inline]
    pub fn is_shared(&self) -> bool {
        matches!(self.holds, Holds::Shared | Holds::Exchanged)
    }

    pub fn bounds(self) -> Bounds {
        Bounds { low: self.low, high: self.high, nan: self.nan, zero: self.zero }
    }

    pub fn of_integer(self) -> Option<Bounds> {
        (self.holds == Holds::Integer).then(|| self.bounds())
    }

    /// With the bounds of both, if they are of one kind.
    pub fn join(self, other: Self) -> Option<Self> {
        let Bounds { low, high, nan, zero } = self.bounds().join(other.bounds());
        let is_alike = self.width == other.width && (self.holds == other.holds || self.is_float() && other.is_float());
        (is_alike && self.width != 0).then_some(Self { low, high, nan, zero, ..self })
    }
}

impl Number {
    #[inline]
    pub fn exactly(value: f64) -> Self {
        Self { usual: value, bounds: Bounds::of(value), rest: 0.0, depth: 0, size: 0.0 }
    }

    pub fn within(usual: f64, bounds: Bounds) -> Self {
        Self { bounds: bounds.with(usual), ..Self::exactly(usual) }
    }

    /// `None` if the lane is open for another reason than imprecision, or nothing is left of its bounds.
    #[inline]
    pub fn read(lane: Lane, width: u32) -> Option<Self> {
        let Leeway { low, high, nan, zero, rest, depth, size, .. } = lane.leeway;
        if u32::from(lane.leeway.width) == width && lane.leeway.is_float() {
            let (usual, size) = (float::decode(lane.bits, width), f64::from_bits(u64::from(size) << 32));
            return Some(Self { usual, bounds: Bounds { low, high, nan, zero }, rest, depth, size });
        }
        float::read(lane, width).map(Self::exactly).or_else(|| Self::from_open_bits(lane, width))
    }

    /// For an imprecise float that was handled as integers of another width.
    fn from_open_bits(lane: Lane, width: u32) -> Option<Self> {
        let (sign, open) = (float::sign_bit(width), lane.unknown & mask(width));
        let (least, most) = (lane.bits & !open, lane.bits | open);
        if lane.origin.cause() != Cause::Imprecise || most & !sign >= float::infinity(width) {
            return None;
        }
        let ends = [least, most, least ^ (open & sign), most ^ (open & sign)].map(|bits| float::decode(bits, width));
        Some(Self::within(float::decode(lane.bits, width), ends.into_iter().fold(Bounds::NONE, Bounds::with)))
    }

    /// Its open bits are those in which the values within its bounds can differ.
    #[inline]
    pub fn lane(self, width: u32, site: Site) -> Lane {
        let Self { usual, bounds: bounds @ Bounds { nan, .. }, rest, depth, .. } = self;
        let mut lane = float::lane(usual, width, Rounding::Nearest, site);
        if !bounds.are_tight() {
            let ends = bounds.closed();
            let [low, high] = [ends.low, ends.high].map(|end| float::encode(end, width, Rounding::Nearest));
            let open = if nan { mask(width) } else { u64::MAX.unbounded_shr((low ^ high).leading_zeros()) };
            lane = Lane::partly(lane.bits, open, Origin::new(Cause::Imprecise, site));
        } else if nan || (rest == 0.0 && depth == 0) {
            return lane;
        }
        Lane { leeway: self.leeway(Holds::Float, width), ..lane }
    }

    #[inline]
    pub fn leeway(self, holds: Holds, width: u32) -> Leeway {
        let Self { bounds: Bounds { low, high, nan, zero }, rest, depth, size, .. } = self;
        let size = size.to_bits().div_ceil(1 << 32) as u32;
        Leeway { width: width as u8, holds, nan, zero, low, high, rest, depth, size }
    }

    /// The largest magnitude within its bounds.
    pub fn most(self) -> f64 {
        if self.bounds.low > self.bounds.high { 0.0 } else { self.bounds.low.abs().max(self.bounds.high.abs()) }
    }

    /// The smallest.
    pub fn least(self) -> f64 {
        let Bounds { low, high, .. } = self.bounds.closed();
        if low <= 0.0 && high >= 0.0 { 0.0 } else { low.abs().min(high.abs()) }
    }

    /// As an operation that may flush denormals sees it or leaves it.
    #[inline]
    pub fn flushed(mut self, width: u32) -> Self {
        let (Bounds { low, high, .. }, normal) = (self.bounds, float::least_normal(width));
        self.bounds.zero |= low < normal && high > -normal && (low != 0.0 || high != 0.0);
        self
    }

    /// As an operation that ignores the sign of zero sees it or leaves it.
    pub fn with_any_zero(mut self) -> Self {
        self.bounds.zero |= self.bounds.low <= 0.0 && self.bounds.high >= 0.0;
        self
    }

    /// With the sign bit that `is_negative` gives for its own.
    pub fn signed(self, is_negative: impl Fn(bool) -> bool) -> Self {
        let change = |value: f64| if is_negative(value.is_sign_negative()) { -value.abs() } else { value.abs() };
        let span = Bounds { zero: false, ..self.bounds };
        let ends = [span.low, span.high, -0.0, 0.0].into_iter().filter(|end| span.hold(*end)).map(change);
        let bounds = ends.fold(Bounds { nan: span.nan, zero: self.bounds.zero, ..Bounds::NONE }, Bounds::with);
        let usual = change(self.usual);
        let rest = if usual.to_bits() == self.usual.to_bits() { self.rest } else { -self.rest };
        Self { usual, bounds, rest, ..self }
    }

    /// It, or else `other`.
    pub fn or(self, other: Self) -> Self {
        Self {
            usual: self.usual,
            bounds: self.bounds.join(other.bounds),
            rest: self.rest.abs().max(other.rest.abs()),
            depth: self.depth.max(other.depth),
            size: self.size.max(other.size),
        }
    }

    /// With bounds that reach `error` further either way.
    pub fn widened(self, error: f64, width: u32) -> Self {
        let ends = [self.bounds.low, self.bounds.high].into_iter().filter(|_| self.bounds.low <= self.bounds.high);
        Self { bounds: ends.map(|end| float::around(end, error, width)).fold(self.bounds, Bounds::join), ..self }
    }
}
