//! The values that a run left in a buffer, and whether two runs left the same.

use std::fmt;

use super::Signature;
use super::scalar::Scalar;
use super::signature::Field;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    pub argument: usize,
    /// Of the element, as the kernel would index the buffer.
    pub index: usize,
    /// The byte offset within an element that is a vector or a struct.
    pub field: Option<usize>,
    pub expected: String,
    pub actual: String,
}

impl Signature {
    /// Each value in the buffer `argument`, as text.
    pub fn values(&self, argument: usize, bytes: &[u8]) -> impl Iterator<Item = String> {
        let fields =
            self.parameters.get(argument).into_iter().flat_map(|parameter| parameter.shape.repeated(bytes.len()));
        fields.filter_map(|Field { offset, scalar, .. }| {
            Some(scalar.text(scalar.load(bytes.get(offset..offset + scalar.size)?)))
        })
    }

    /// The first value that differs between two copies of the buffer `argument`.
    ///
    /// Integers compare exactly. Floats agree when both are NaN or they differ by at most `tolerance` times the
    /// larger of 1 and their size; any tolerance above 0 also lets the last two bits differ. Padding, and the bytes
    /// at the sorted offsets `unspecified`, are left out.
    pub fn first_difference(
        &self,
        argument: usize,
        expected: &[u8],
        actual: &[u8],
        unspecified: &[usize],
        tolerance: f64,
    ) -> Option<Difference> {
        let shape = &self.parameters.get(argument).filter(|_| expected != actual)?.shape;
        let length = expected.len().min(actual.len());
        let difference = |offset: usize, expected, actual| {
            let field = (shape.fields.len() != 1).then_some(offset % shape.size);
            Difference { argument, index: offset / shape.size, field, expected, actual }
        };
        let in_values = shape.repeated(length).find_map(|field| {
            let (start, end) = (field.offset, length.min(field.offset + field.scalar.size));
            let at = (start..end).find(|at| expected[*at] != actual[*at] && unspecified.binary_search(at).is_err())?;
            let (offset, scalar) =
                if end - start == field.scalar.size { (start, field.scalar) } else { (at, Scalar::BYTE) };
            let (left, right) = (scalar.load(&expected[offset..]), scalar.load(&actual[offset..]));
            let agree = scalar.is_float() && floats_agree(scalar, left, right, tolerance);
            (!agree).then(|| difference(offset, scalar.text(left), scalar.text(right)))
        });
        let sizes = || difference(length, format!("{} bytes", expected.len()), format!("{} bytes", actual.len()));
        in_values.or_else(|| (expected.len() != actual.len()).then(sizes))
    }
}

fn floats_agree(scalar: Scalar, left_bits: u64, right_bits: u64, tolerance: f64) -> bool {
    let (left, right) = (scalar.float(left_bits), scalar.float(right_bits));
    if !left.is_finite() || !right.is_finite() {
        return left == right || (left.is_nan() && right.is_nan());
    }
    (left - right).abs() <= tolerance * left.abs().max(right.abs()).max(1.0)
        || (tolerance > 0.0 && left_bits.abs_diff(right_bits) < 4)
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
