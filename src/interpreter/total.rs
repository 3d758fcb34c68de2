//! A sum of floats whose order the device chooses.

use super::float::{self, Flushes};
use super::number::Number;
use crate::launch::Bounds;

#[derive(Clone, Copy)]
pub struct Total {
    width: u32,
    flushes: Flushes,
    count: f64,
    /// Sums of the finite terms' lower bounds, upper bounds and magnitudes.
    low: f64,
    high: f64,
    size: f64,
    /// The sum of the terms that are infinite or NaN, or 0.
    special: f64,
    /// The largest power of two that divides every term, or 0 if one is imprecise.
    grain: f64,
    /// Partial sums may be rounded to this many of their last places.
    coarseness: f64,
}

impl Total {
    pub fn new(width: u32, flushes: Flushes) -> Self {
        Self {
            width,
            flushes,
            count: 0.0,
            low: 0.0,
            high: 0.0,
            size: 0.0,
            special: 0.0,
            grain: f64::INFINITY,
            coarseness: 1.0,
        }
    }

    /// For partial sums that may lack their last `bits` bits.
    pub fn coarser_by(self, bits: u32) -> Self {
        Self { coarseness: f64::from(1 << bits), ..self }
    }

    fn last_place(&self) -> f64 {
        float::ulp(self.size, self.width) * self.coarseness
    }

    pub fn add(&mut self, term: Number) {
        let bounds = self.flushes.apply(term, self.width).bounds.closed();
        self.count += 1.0;
        if bounds.are_tight() && !term.usual.is_finite() {
            self.special += term.usual;
            return;
        }
        (self.low, self.high) = (self.low + bounds.low, self.high + bounds.high);
        self.size += if bounds.nan { f64::INFINITY } else { term.most() };
        let is_exact = bounds.low == bounds.high && term.rest == 0.0;
        self.grain = self.grain.min(if is_exact { float::lowest_bit(term.usual) } else { 0.0 });
    }

    /// Adds the product of two numbers, which the device may or may not round.
    pub fn add_product(&mut self, a: Number, b: Number) {
        let [left, right] = [a, b].map(|factor| self.flushes.apply(factor, self.width).bounds.closed());
        let ends = |it: Bounds| if it.nan { [it.low, it.high, f64::NAN] } else { [it.low, it.high, it.high] };
        let usual = a.usual * b.usual;
        let mut product = Number::exactly(usual);
        if !left.are_tight() || !right.are_tight() {
            let corners = ends(left).into_iter().flat_map(|a| ends(right).map(|b| a * b));
            product.bounds = corners.fold(product.bounds, Bounds::with);
        }
        product.rest = if libm::fma(a.usual, b.usual, -usual) == 0.0 { 0.0 } else { 0.5 };
        self.add(product);
    }

    /// Whether every order gives the same sum. No partial sum exceeds `size`, so multiples of its last place do.
    pub fn is_exact(&self) -> bool {
        self.grain >= self.last_place().max(self.flushes.limit(self.width))
    }

    /// `usual` is the sum in one order.
    pub fn number(&self, usual: f64) -> Number {
        let usual = float::round(usual, self.width);
        if !float::round(self.size, self.width).is_finite() {
            return Number::within(usual, Bounds::ANY);
        }
        if self.special != 0.0 {
            return Number::exactly(self.special);
        }
        if self.is_exact() {
            // A device may start from +0 or from the first term.
            let zero = self.size == 0.0 && usual.is_sign_negative();
            return Number::within(usual, Bounds { zero, ..Bounds::NONE });
        }
        let error = self.count * (self.last_place() + self.flushes.limit(self.width));
        let bounds = float::around(self.low, error, self.width).join(float::around(self.high, error, self.width));
        Number::within(usual, bounds)
    }
}
