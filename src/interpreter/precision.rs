//! What an operation on floats may give, for all the values that its operands may have.
//!
//! The operation is tried at the ends of its operands' bounds and wherever it may turn between them, and each result is
//! widened by the error that the specification allows. Errors therefore never cancel by luck.

use smallvec::{SmallVec, smallvec};

use super::float::{self, Flushes};
use super::number::Number;
use super::rule::{Course, FloatRule, Slack};
use super::value::Cause;
use crate::launch::Bounds;

/// Where functions have their poles, their turns and the ends of their domains.
const TURNS: [f64; 4] = [-1.0, -0.0, 0.0, 1.0];

/// Between two operands less than [`SHORT_ARC`] apart, no wave strays further from its chord than this times their
/// distance squared, relative to its ends. It is over π² / 8.
const BEND: f64 = 1.5;
const SHORT_ARC: f64 = 0.25;

/// A value to try, and whether it stands for a zero of either sign.
type Points = SmallVec<[(f64, bool); 4]>;

pub struct Operation<'a> {
    pub rule: &'a FloatRule,
    /// Of the first operand.
    pub width: u32,
    pub gives_float: bool,
    pub flushes: Flushes,
    /// The first two operands are one value.
    pub is_on_itself: bool,
}

impl Operation<'_> {
    /// The error is why the result is open.
    pub fn apply(&self, mut operands: [Number; 3], count: usize) -> Result<Number, Cause> {
        let (fast, usual) = (self.rule.fast, [operands[0].usual, operands[1].usual, operands[2].usual]);
        if self.rule.domain.is_some_and(|inside| !inside(usual[0], usual[1], usual[2])) {
            return Err(Cause::Operands);
        }
        let mut result = Number::exactly(self.rounded(self.unrounded(usual)));
        let is_ruled_out = |x: f64| (fast.no_nan && x.is_nan()) || (fast.no_infinity && x.is_infinite());
        if (fast.no_nan || fast.no_infinity) && usual.into_iter().chain([result.usual]).any(is_ruled_out) {
            return Err(Cause::FastMath);
        }
        let given = operands;
        let mut are_tight = true;
        for operand in &mut operands[..count] {
            *operand = self.loosened(*operand);
            are_tight &= operand.bounds.are_tight();
        }
        result.bounds = self.at(usual, &given);
        if !are_tight {
            result.bounds = result.bounds.join(self.across(&operands, &given)?);
        }
        if !self.gives_float {
            return Ok(result);
        }
        match self.rule.slack {
            Slack::Sum { .. } | Slack::Product if fast.reorder => result = self.reordered(result, &given),
            Slack::Product if fast.contract && are_tight => result.rest = self.rest_of_product(usual, result.usual),
            Slack::Product if fast.contract => result.rest = 0.5,
            Slack::Same => result = Number { bounds: result.bounds, ..given[0] },
            _ => {}
        }
        Ok(self.loosened(result))
    }

    #[inline]
    fn loosened(&self, number: Number) -> Number {
        let number = self.flushes.apply(number, self.width);
        if self.rule.fast.any_zero { number.with_any_zero() } else { number }
    }

    #[inline]
    fn unrounded(&self, [a, b, c]: [f64; 3]) -> f64 {
        match self.rule.slack {
            Slack::Fused if self.width < 64 => float::odd_sum(a * b, c),
            _ => (self.rule.apply)(a, b, c),
        }
    }

    #[inline]
    fn rounded(&self, value: f64) -> f64 {
        if self.gives_float { float::round(value, self.width) } else { value }
    }

    /// The results for one value of each operand.
    fn at(&self, values @ [a, b, c]: [f64; 3], operands: &[Number; 3]) -> Bounds {
        let (exact, width) = (self.unrounded(values), self.width);
        let mut bounds = Bounds::of(self.rounded(exact));
        match self.rule.slack {
            Slack::Within { ulps, absolute } => {
                let absolute = absolute.map_or(0.0, |error| error(values, exact, width));
                // A zero is prescribed, with its sign, unless it comes of an underflow in our own doubles.
                let may_underflow = || width == 64 && a.is_normal() && a.abs() != 1.0 && !b.is_infinite();
                if exact != 0.0 || absolute > 0.0 || may_underflow() {
                    let error = (f64::from(ulps) * float::ulp(exact, width)).max(absolute);
                    bounds = bounds.join(float::around(exact, error, width));
                }
            }
            Slack::EitherZero { operands } if exact == 0.0 => {
                bounds.zero = [a, b, c][..operands].iter().any(|other| float::are_opposite_zeros(exact, *other));
            }
            Slack::Sum { subtracts } if self.rule.fast.contract => {
                let sign = if subtracts { -1.0 } else { 1.0 };
                if operands[0].rest != 0.0 {
                    bounds = bounds.join(self.fused(&operands[0], 1.0, a, sign * b));
                }
                if operands[1].rest != 0.0 {
                    bounds = bounds.join(self.fused(&operands[1], sign, sign * b, a));
                }
            }
            _ => {}
        }
        // What is flushed is the result before rounding.
        bounds.zero |= self.gives_float && self.flushes.apply(Number::exactly(exact), width).bounds.zero;
        bounds
    }

    /// The sums of `addend` and what `product`, taken with `sign`, was before it was rounded to `value`.
    fn fused(&self, product: &Number, sign: f64, value: f64, addend: f64) -> Bounds {
        if value.is_infinite() && (value < 0.0) != (addend < 0.0) && addend != 0.0 {
            return Bounds::ANY;
        }
        if !value.is_finite() || !addend.is_finite() {
            return Bounds::NONE;
        }
        let rest = sign * f64::from(product.rest) * float::ulp(value, self.width);
        let sum = |rest| float::sum_of_three(value, rest, addend, self.width);
        if product.bounds.are_tight() { Bounds::of(sum(rest)) } else { Bounds::of(sum(rest)).with(sum(-rest)) }
    }

    fn rest_of_product(&self, [a, b, _]: [f64; 3], rounded: f64) -> f32 {
        if !rounded.is_finite() {
            return if a.is_finite() && b.is_finite() { 0.5 } else { 0.0 };
        }
        let lost = if self.width == 64 { libm::fma(a, b, -rounded) } else { a * b - rounded };
        let rest = lost / float::ulp(rounded, self.width);
        let narrow = rest as f32;
        if f64::from(narrow).abs() < rest.abs() { narrow.abs().next_up().copysign(narrow) } else { narrow }
    }

    /// The results for all values of the operands.
    fn across(&self, operands: &[Number; 3], given: &[Number; 3]) -> Result<Bounds, Cause> {
        let [first, second, third] = [0, 1, 2].map(|index| self.points(operands, index));
        let (mut bounds, mut pieces, mut most) = (Bounds::NONE, Bounds::NONE, 0f64);
        for own in &first {
            for &(b, b_is_zero) in if self.is_on_itself { std::slice::from_ref(own) } else { &second } {
                for &(c, c_is_zero) in &third {
                    let (a, a_is_zero) = *own;
                    if self.rule.domain.is_some_and(|inside| !inside(a, b, c)) {
                        return Err(Cause::Imprecise);
                    }
                    let here = self.at([a, b, c], given);
                    let is_zero = self.gives_float && here.low == 0.0 && here.high == 0.0;
                    match is_zero && (a_is_zero || b_is_zero || c_is_zero) {
                        true => bounds.zero = true,
                        false => bounds = bounds.join(here),
                    }
                    if let Course::Pieces { piece, limit } = self.rule.course {
                        (pieces, most) = (pieces.with(piece(a, b, c) + 0.0), most.max(limit(a, b, c)));
                    }
                }
            }
        }
        let length = operands[0].bounds.high - operands[0].bounds.low;
        let result = Number { bounds, ..Number::exactly(0.0) };
        Ok(match self.rule.course {
            Course::Pieces { .. } if pieces.low < pieces.high => bounds.join(Bounds::between(-most, most)),
            Course::Wave if length >= SHORT_ARC => {
                let whole = Number::within(0.0, Bounds::between(-1.0, 1.0));
                bounds.join(whole.widened(4.0 * float::ulp(1.0, self.width), self.width).bounds)
            }
            Course::Wave if length > 0.0 => result.widened(BEND * length * length * result.most(), self.width).bounds,
            _ => bounds,
        })
    }

    fn points(&self, operands: &[Number; 3], index: usize) -> Points {
        let Bounds { low, high, nan, zero } = operands[index].bounds;
        let mut points: Points = if low <= high { smallvec![(low, false)] } else { Points::new() };
        if low.total_cmp(&high).is_lt() {
            points.push((high, false));
            // Equality holds where the operands meet.
            let others = operands.iter().flat_map(|other| [other.bounds.low, other.bounds.high]);
            let inner = TURNS.into_iter().chain(others.take(if self.gives_float { 0 } else { 4 }));
            let is_inside = |value: &f64| low.total_cmp(value).is_lt() && value.total_cmp(&high).is_lt();
            points.extend(inner.filter(is_inside).map(|value| (value, false)));
        }
        if nan {
            points.push((f64::NAN, false));
        }
        if zero {
            points.extend([(-0.0, true), (0.0, true)]);
        }
        points
    }

    /// Allows for other orders of a chain of sums or products. In any order, each addition is off by less than a unit
    /// in the last place of the sum of all the terms' magnitudes.
    fn reordered(&self, result: Number, [a, b, _]: &[Number; 3]) -> Number {
        let size = |operand: &Number| operand.size.max(operand.most());
        let fits = |value: f64, size: f64| value % float::ulp(size, self.width) == 0.0;
        let are_tight = a.bounds.are_tight() && b.bounds.are_tight();
        let epsilon = float::ulp(1.0, self.width);
        if matches!(self.rule.slack, Slack::Product) {
            let size = size(a) * size(b);
            let is_exact = are_tight
                && self.rest_of_product([a.usual, b.usual, 0.0], result.usual) == 0.0
                && fits(result.usual, size);
            return if is_exact { result } else { result.widened(2.0 * epsilon * size, self.width) };
        }
        let sum = Number { depth: a.depth.max(b.depth).saturating_add(1), size: size(a) + size(b), ..result };
        if are_tight && fits(a.usual, sum.size) && fits(b.usual, sum.size) {
            return sum;
        }
        // The bounds of an operand that is not exact already allow for its own part of the chain.
        let allowed = |part: &Number| if part.bounds.are_tight() { 0.0 } else { f64::from(part.depth) * part.size };
        sum.widened(epsilon * (f64::from(sum.depth) * sum.size - allowed(a) - allowed(b)), self.width)
    }
}
