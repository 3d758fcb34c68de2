//! The values that a float may rightly have.

use std::cmp::{max_by, min_by};
use std::fmt;

/// The numbers from `low` to `high`, where -0 lies just below +0, and perhaps NaN and the zeros.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    pub low: f64,
    pub high: f64,
    pub nan: bool,
    /// A zero of either sign, such as a flushed denormal gives.
    pub zero: bool,
}

impl Bounds {
    pub const NONE: Self = Self { low: f64::INFINITY, high: f64::NEG_INFINITY, nan: false, zero: false };
    pub const ANY: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY, nan: true, zero: false };

    #[inline]
    pub fn of(value: f64) -> Self {
        if value.is_nan() { Self { nan: true, ..Self::NONE } } else { Self::between(value, value) }
    }

    #[inline]
    pub fn between(low: f64, high: f64) -> Self {
        Self { low, high, nan: false, zero: false }
    }

    pub fn with(self, value: f64) -> Self {
        self.join(Self::of(value))
    }

    pub fn join(self, other: Self) -> Self {
        Self {
            low: min_by(self.low, other.low, f64::total_cmp),
            high: max_by(self.high, other.high, f64::total_cmp),
            nan: self.nan || other.nan,
            zero: self.zero || other.zero,
        }
    }

    /// With `low` and `high` moved to take in the zeros, if those are allowed.
    pub fn closed(self) -> Self {
        if self.zero { Self { zero: false, ..self.join(Self::between(-0.0, 0.0)) } } else { self }
    }

    pub fn hold(self, value: f64) -> bool {
        match value.is_nan() {
            true => self.nan,
            false => {
                (self.low.total_cmp(&value).is_le() && value.total_cmp(&self.high).is_le())
                    || (self.zero && value == 0.0)
            }
        }
    }

    /// Whether they hold one value only. All NaNs count as one.
    #[inline]
    pub fn are_tight(self) -> bool {
        !self.zero && if self.nan { self.low > self.high } else { self.low.to_bits() == self.high.to_bits() }
    }

    /// Whether they hold every number, and so say nothing.
    pub fn are_endless(self) -> bool {
        self.low == f64::NEG_INFINITY && self.high == f64::INFINITY
    }

    /// In words, with each number as `text` gives it.
    pub fn describe(self, text: impl Fn(f64) -> String) -> impl fmt::Display {
        let span = match self.low.total_cmp(&self.high) {
            _ if self.are_endless() => Some("any number".into()),
            std::cmp::Ordering::Less => Some(format!("{} to {}", text(self.low), text(self.high))),
            std::cmp::Ordering::Equal => Some(text(self.low)),
            std::cmp::Ordering::Greater => None,
        };
        let others = [(self.zero && !(self.low < 0.0 && self.high > 0.0), "a zero"), (self.nan, "nan")]
            .into_iter()
            .filter(|(holds, _)| *holds);
        span.into_iter().chain(others.map(|(_, name)| name.into())).collect::<Vec<_>>().join(" or ")
    }
}
