//! The values that a run left in a buffer, and whether they are right.
//!
//! A report's `host.c` applies the same rule to the same [`Allowance`].

use std::fmt;

use super::scalar::Scalar;
use super::signature::Field;
use super::{Bounds, Signature};

/// A correct compiler can miss estimated bounds by about their own width.
const MARGIN_OF_AN_ESTIMATE: f64 = 64.0;

/// An allocation after the launch. A run gives one for each, in the launch's order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Buffer {
    pub bytes: Vec<u8>,
    /// The sorted offsets of bytes that no comparison may look at, such as copied padding.
    pub unspecified: Vec<usize>,
    /// From the interpreter: what else each imprecise float may be, by offset and in its order.
    pub bounds: Vec<(usize, Bounds)>,
    /// Whether those may rest on an operation that the specification does not bound.
    pub is_estimated: bool,
}

impl Buffer {
    /// How a right result may differ from this one of the reference's.
    pub fn allowance(&self, tolerance: Option<f64>, any_zero: bool) -> Allowance {
        let (unspecified, bounds) = (self.unspecified.clone(), self.bounds.clone());
        let margin = if self.is_estimated { MARGIN_OF_AN_ESTIMATE } else { 0.0 };
        Allowance { unspecified, bounds, margin, any_zero, tolerance: tolerance.unwrap_or(0.0), doubt: 0.0 }
    }
}

/// How a buffer may differ from the reference's. Beyond this, values must have the same bits, or both be NaN.
#[derive(Clone, Debug, Default)]
pub struct Allowance {
    /// The sorted offsets of bytes that may hold anything.
    pub unspecified: Vec<usize>,
    /// Of the imprecise floats, by offset and in its order.
    pub bounds: Vec<(usize, Bounds)>,
    /// A float outside its bounds is known to be wrong only if it is further from them than this times their width.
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
    pub argument: usize,
    /// Of the element, as the kernel would index the buffer.
    pub index: usize,
    /// Of the first byte that differs, in the buffer.
    pub offset: usize,
    /// The byte offset within an element that is a vector or a struct.
    pub field: Option<usize>,
    pub expected: String,
    pub actual: String,
    /// Otherwise, how far the value may be off is not known.
    pub is_wrong: bool,
}

impl Signature {
    /// Each value in the buffer `argument`, as text.
    pub fn values(&self, argument: usize, bytes: &[u8]) -> impl Iterator<Item = String> {
        self.scalars(argument, bytes.len()).map(|(offset, scalar)| scalar.text(scalar.load(&bytes[offset..])))
    }

    /// The offset and type of each whole value in `length` bytes of the buffer `argument`.
    pub fn scalars(&self, argument: usize, length: usize) -> impl Iterator<Item = (usize, Scalar)> {
        let fields = self.parameters.get(argument).into_iter().flat_map(move |it| it.shape.repeated(length));
        fields.map(|Field { offset, scalar, .. }| (offset, scalar)).filter(move |(at, it)| at + it.size <= length)
    }

    /// The first wrong value in a copy of the buffer `argument`, or else the first that may be. Padding is left out.
    pub fn first_difference(
        &self,
        argument: usize,
        expected: &[u8],
        actual: &[u8],
        allowance: &Allowance,
    ) -> Option<Difference> {
        let shape = &self.parameters.get(argument).filter(|_| expected != actual)?.shape;
        let length = expected.len().min(actual.len());
        let difference = |offset: usize, expected, actual, is_wrong| {
            let field = (shape.fields.len() != 1).then_some(offset % shape.size);
            Difference { argument, index: offset / shape.size, offset, field, expected, actual, is_wrong }
        };
        let mut doubtful = None;
        for field in shape.repeated(length) {
            let (start, end) = (field.offset, length.min(field.offset + field.scalar.size));
            let counts = |at: &usize| expected[*at] != actual[*at] && allowance.unspecified.binary_search(at).is_err();
            let Some(at) = (start..end).find(counts) else { continue };
            let (offset, scalar) =
                if end - start == field.scalar.size { (start, field.scalar) } else { (at, Scalar::BYTE) };
            let (left, right) = (scalar.load(&expected[offset..]), scalar.load(&actual[offset..]));
            let bounds = allowance.bounds_at(offset);
            let is_wrong = match scalar.is_float() {
                true => allowance.float_is_wrong(scalar, bounds, left, right),
                false => allowance.doubt.is_finite().then_some(true),
            };
            if is_wrong == Some(false) || (is_wrong.is_none() && doubtful.is_some()) {
                continue;
            }
            let shown = bounds.filter(|bounds| !bounds.are_endless());
            let expected = shown.map_or_else(|| scalar.text(left), |bounds| scalar.describe(bounds));
            let found =
                Difference { offset: at, ..difference(offset, expected, scalar.text(right), is_wrong.is_some()) };
            if found.is_wrong {
                return Some(found);
            }
            doubtful = Some(found);
        }
        let sizes = || difference(length, format!("{} bytes", expected.len()), format!("{} bytes", actual.len()), true);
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
            Some(Bounds { low, high, .. })
                if (low - right).max(right - high) < self.margin * (high - low) && self.margin > 0.0 =>
            {
                None
            }
            _ if self.doubt.is_infinite() || are_within(self.doubt) => None,
            _ => Some(true),
        }
    }
}

impl Scalar {
    /// Bounds on a float of this type, in words.
    pub fn describe(self, bounds: Bounds) -> String {
        bounds.describe(|value| self.text(self.float_bits(value))).to_string()
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "argument {}, index {}", self.argument, self.index)?;
        if let Some(offset) = self.field {
            write!(out, " (at byte {offset} of the element)")?;
        }
        write!(out, ": expected {}, actual {}", self.expected, self.actual)
    }
}
