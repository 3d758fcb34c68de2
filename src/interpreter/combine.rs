//! The operations of reductions and atomic updates.

use super::float::{self, Rounding};
use super::lanewise::Arithmetic;
use super::number::Number;
use super::precision::Operation;
use super::rule::{FloatRule, Slack};
use super::total::Total;
use super::value::{Lane, Scalar, Site, mask, signed};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Combine {
    Add,
    Multiply,
    SignedMin,
    SignedMax,
    /// Of unsigned integers or of floats, like `Max`.
    Min,
    Max,
    And,
    Or,
    Xor,
}

impl Arithmetic {
    /// The next partial result of a reduction, or the new value of an atomic, when they are taken in order.
    pub fn combine(&mut self, combine: Combine, scalar: Scalar, left: Lane, right: Lane, site: Site) -> Lane {
        let width = scalar.bits;
        if scalar.is_float()
            && let (Some(a), Some(b)) = (Number::read(left, width), Number::read(right, width))
        {
            let rule = &match combine {
                Combine::Add => FloatRule::new(|a, b, _| a + b, Slack::Exact),
                Combine::Multiply => FloatRule::new(|a, b, _| a * b, Slack::Exact),
                Combine::Min => FloatRule::new(|a, b, _| a.min(b), Slack::EitherZero { operands: 2 }),
                _ => FloatRule::new(|a, b, _| a.max(b), Slack::EitherZero { operands: 2 }),
            };
            let operation = Operation { rule, width, gives_float: true, flushes: self.flushes, is_on_itself: false };
            return match operation.apply([a, b, Number::exactly(0.0)], 2) {
                Ok(result) => self.settle(result, width, site),
                Err(cause) => Lane::undefined(cause, site),
            };
        }
        if let Some(culprit) = Lane::worst([left, right]) {
            return culprit.smeared();
        }
        let (a, b) = (left.bits, right.bits);
        let bits = match combine {
            Combine::Add => a.wrapping_add(b),
            Combine::Multiply => a.wrapping_mul(b),
            Combine::SignedMin => signed(a, width).min(signed(b, width)) as u64,
            Combine::SignedMax => signed(a, width).max(signed(b, width)) as u64,
            Combine::Min => a.min(b),
            Combine::Max => a.max(b),
            Combine::And => a & b,
            Combine::Or => a | b,
            Combine::Xor => a ^ b,
        };
        Lane::known(bits & mask(width))
    }

    /// The results of combining the first 1, 2, 3 and so on of `values`, in an order that the device chooses.
    pub fn scan(&mut self, combine: Combine, scalar: Scalar, values: &[Lane], site: Site) -> Vec<Lane> {
        let mut partials = vec![values[0]];
        for (index, value) in values[1..].iter().enumerate() {
            partials.push(self.combine(combine, scalar, partials[index], *value, site));
        }
        if !scalar.is_float() || !matches!(combine, Combine::Add | Combine::Multiply) {
            return partials;
        }
        let width = scalar.bits;
        let (mut total, mut usual, mut is_exact) = (Total::new(width, self.flushes), None, true);
        for (count, (value, partial)) in (1..).zip(values.iter().zip(&mut partials)) {
            let (Some(value), Some(in_order)) = (Number::read(*value, width), Number::read(*partial, width)) else {
                break;
            };
            let before = usual.unwrap_or(if combine == Combine::Add { -0.0 } else { 1.0 });
            let number = if combine == Combine::Add {
                total.add(value);
                total.number(*usual.insert(before + value.usual))
            } else {
                // A product that is exact in one order is so in all.
                is_exact &= in_order.bounds.are_tight()
                    && (!in_order.usual.is_finite() || libm::fma(before, value.usual, -in_order.usual) == 0.0);
                usual = Some(in_order.usual);
                let error = if is_exact { 0.0 } else { 2.0 * f64::from(count) * float::ulp(in_order.most(), width) };
                in_order.widened(error, width)
            };
            if count > 1 {
                *partial = self.settle(number, width, site);
            }
        }
        partials
    }
}

impl Combine {
    pub fn identity(self, scalar: Scalar) -> Lane {
        let (width, sign) = (scalar.bits, float::sign_bit(scalar.bits));
        Lane::known(match (self, scalar.is_float()) {
            (Self::Multiply, true) => float::encode(1.0, width, Rounding::Nearest),
            (Self::Min, true) => float::infinity(width),
            (Self::Max, true) => float::infinity(width) | sign,
            (Self::Multiply, _) => 1,
            (Self::Min | Self::And, _) => mask(width),
            (Self::SignedMin, _) => sign - 1,
            (Self::SignedMax, _) => sign,
            _ => 0,
        })
    }
}
