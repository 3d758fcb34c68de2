//! The values that a run left in a buffer, and whether they are right.
//!
//! A report's `host.c` applies the same rule to the same [`Allowance`].

use std::fmt;

use super::{Bounds, Layout, Scalar};

/// A correct compiler can miss estimated bounds by about their own width.
const MARGIN_OF_AN_ESTIMATE: f64 = 64.0;

/// An allocation after the launch. A run gives one for each, in the launch's order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Buffer {
    pub bytes: Vec<u8>,
    /// The sorted offsets of bytes that no comparison may look at, such as copied padding.
    pub unspecified: Vec<usize>,
    /// From the interpreter: where it stored floats, or imprecise integers, that the allocation's [`Layout`] does not have, in order.
    pub floats: Vec<(usize, Scalar)>,
    /// From the interpreter: what else each imprecise value may be, by offset and in its order.
    pub bounds: Vec<(usize, Bounds)>,
    /// Whether those may rest on an operation that the specification does not bound.
    pub is_estimated: bool,
}

impl Buffer {
    /// How a right result may differ from this one of the reference's.
    pub fn allowance(&self, tolerance: Option<f64>, any_zero: bool) -> Allowance {
        let (unspecified, floats, bounds) = (self.unspecified.clone(), self.floats.clone(), self.bounds.clone());
        let margin = if self.is_estimated { MARGIN_OF_AN_ESTIMATE } else { 0.0 };
        Allowance { unspecified, floats, bounds, margin, any_zero, tolerance: tolerance.unwrap_or(0.0), doubt: 0.0 }
    }
}

/// How a buffer may differ from the reference's. Beyond this, values must have the same bits, or both be NaN.
#[derive(Clone, Debug, Default)]
pub struct Allowance {
    /// The sorted offsets of bytes that may hold anything.
    pub unspecified: Vec<usize>,
    /// As [`Buffer::floats`].
    pub floats: Vec<(usize, Scalar)>,
    /// Of the imprecise values, by offset and in its order.
    pub bounds: Vec<(usize, Bounds)>,
    /// A value outside its bounds is known to be wrong only if it is further from them than this times their width.
    pub margin: f64,
    /// The sign of a zero does not count.
    pub any_zero: bool,
    /// Above 0, floats may differ by this times the larger of 1 and their size, and in their last two bits.
    pub tolerance: f64,
    /// As `tolerance`, but for differences that are neither known to be allowed nor known to be wrong. If it is
    /// infinite, all differences are such.
    pub doubt: f64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    pub allocation: usize,
    /// Of the first byte that differs, in the allocation.
    pub offset: usize,
    /// The value's place in words.
    pub place: String,
    pub expected: String,
    pub actual: String,
    /// Otherwise, how far the value may be off is not known.
    pub is_wrong: bool,
}

impl Layout {
    /// Each value in the buffer, as text.
    pub fn values(&self, Buffer { bytes, floats, .. }: &Buffer) -> impl Iterator<Item = String> {
        self.scalars(bytes.len(), floats).map(|(offset, scalar)| scalar.text(scalar.load(&bytes[offset..])))
    }

    /// The first wrong value in a copy of the allocation, or else the first that may be. Padding is left out.
    pub fn first_difference(&self, expected: &[u8], actual: &[u8], allowance: &Allowance) -> Option<Difference> {
        if expected == actual {
            return None;
        }
        let length = expected.len().min(actual.len());
        let mut doubtful = None;
        for (start, scalar) in self.scalars(length, &allowance.floats) {
            let counts = |at: &usize| expected[*at] != actual[*at] && allowance.unspecified.binary_search(at).is_err();
            let Some(offset) = (start..start + scalar.size).find(counts) else { continue };
            let (left, right) = (scalar.load(&expected[start..]), scalar.load(&actual[start..]));
            let bounds = allowance.bounds_at(start);
            let is_wrong = match bounds {
                _ if scalar.is_float() => allowance.float_is_wrong(scalar, bounds, left, right),
                Some(bounds) if bounds.hold(scalar.whole_number(right) as f64) => Some(false),
                Some(bounds) if allowance.is_in_margin(bounds, scalar.whole_number(right) as f64) => None,
                _ => allowance.doubt.is_finite().then_some(true),
            };
            if is_wrong == Some(false) || (is_wrong.is_none() && doubtful.is_some()) {
                continue;
            }
            let shown = bounds.filter(|bounds| !bounds.are_endless());
            let expected = shown.map_or_else(|| scalar.text(left), |bounds| scalar.describe(bounds));
            let (place, actual) = (self.place(start, scalar), scalar.text(right));
            let found = Difference {
                allocation: self.allocation,
                offset,
                place,
                expected,
                actual,
                is_wrong: is_wrong.is_some(),
            };
            if found.is_wrong {
                return Some(found);
            }
            doubtful = Some(found);
        }
        let sizes = || {
            let [expected, actual] = [expected, actual].map(|bytes| format!("{} bytes", bytes.len()));
            Difference {
                allocation: self.allocation,
                offset: length,
                place: self.name.clone(),
                expected,
                actual,
                is_wrong: true,
            }
        };
        (expected.len() != actual.len()).then(sizes).or(doubtful)
    }
}

impl Allowance {
    /// With the bytes at these offsets unspecified too.
    pub fn leaving_out(mut self, offsets: &[usize]) -> Self {
        self.unspecified.extend(offsets);
        self.unspecified.sort();
        self
    }

    fn bounds_at(&self, offset: usize) -> Option<Bounds> {
        self.bounds.binary_search_by_key(&offset, |&(at, _)| at).ok().map(|index| self.bounds[index].1)
    }

    fn is_in_margin(&self, Bounds { low, high, .. }: Bounds, value: f64) -> bool {
        self.margin > 0.0 && (low - value).max(value - high) < self.margin * (high - low)
    }

    /// For two floats with different bits. `None` if there is no telling.
    fn float_is_wrong(&self, scalar: Scalar, bounds: Option<Bounds>, expected: u64, actual: u64) -> Option<bool> {
        let (left, right) = (scalar.float(expected), scalar.float(actual));
        let are_within = |tolerance: f64| {
            let is_near = (left - right).abs() <= tolerance * left.abs().max(right.abs()).max(1.0);
            tolerance > 0.0 && left.is_finite() && right.is_finite() && (is_near || expected.abs_diff(actual) < 4)
        };
        let are_zeros = self.any_zero && left == 0.0 && right == 0.0;
        if (left.is_nan() && right.is_nan()) || are_zeros || are_within(self.tolerance) {
            return Some(false);
        }
        match bounds {
            Some(bounds) if bounds.are_endless() => None,
            Some(bounds) if bounds.hold(right) => Some(false),
            Some(bounds) if self.is_in_margin(bounds, right) => None,
            _ if self.doubt.is_infinite() || are_within(self.doubt) => None,
            _ => Some(true),
        }
    }
}

impl Scalar {
    /// Bounds on a value of this type, in words.
    pub fn describe(self, bounds: Bounds) -> String {
        bounds
            .describe(|value| if self.is_float() { self.text(self.float_bits(value)) } else { value.to_string() })
            .to_string()
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}: expected {}, actual {}", self.place, self.expected, self.actual)
    }
}
