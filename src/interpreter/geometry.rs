//! `dot`, `cross`, `length` and `normalize`, with the error that OpenCL allows each.

use super::float::{self, Flushes};
use super::number::Number;
use super::total::Total;
use crate::launch::Bounds;

pub struct Geometry {
    pub width: u32,
    pub flushes: Flushes,
}

/// How precise a `length` or a `normalize` is.
#[derive(Clone, Copy)]
pub struct Norm {
    pub ulps: f32,
    /// It may sum the squares as they are, which can overflow or underflow.
    pub is_fast: bool,
}

impl Geometry {
    pub fn dot(&self, a: &[Number], b: &[Number]) -> Number {
        let largest = a.iter().chain(b).map(|it| it.most()).fold(0.0, f64::max);
        self.sum_of_products(a.iter().copied().zip(b.iter().copied()), largest)
    }

    pub fn cross(&self, a: &[Number], b: &[Number]) -> [Number; 3] {
        let largest = a.iter().chain(b).map(|it| it.most()).fold(0.0, f64::max);
        let minor = |(i, j): (usize, usize)| [(a[i], b[j]), (a[j].signed(|is_negative| !is_negative), b[i])];
        [(1, 2), (2, 0), (0, 1)].map(|pair| self.sum_of_products(minor(pair).into_iter(), largest))
    }

    /// OpenCL bounds the error by the square of the `largest` operand. A sum that is exact in every order has none.
    fn sum_of_products(&self, pairs: impl Iterator<Item = (Number, Number)>, largest: f64) -> Number {
        let (mut total, mut usual, mut operations) = (Total::new(self.width, self.flushes), -0.0, -1.0);
        for (a, b) in pairs {
            total.add_product(a, b);
            (usual, operations) = (usual + a.usual * b.usual, operations + 2.0);
        }
        let sum = total.number(usual);
        if total.is_exact() || sum.bounds.are_tight() {
            return sum;
        }
        let allowed = float::around(usual, largest * largest * operations * float::ulp(1.0, self.width), self.width);
        Number::within(sum.usual, sum.bounds.join(allowed))
    }

    pub fn length(&self, vector: &[Number], norm: Norm) -> Number {
        let [usual, least, most] = self.lengths(vector);
        if vector.iter().all(|it| it.bounds.are_tight()) && (!most.is_finite() || most == 0.0) {
            return Number::exactly(usual);
        }
        let bounds = match self.is_bounded(vector, [least, most], norm) {
            true => self.within(least, norm).join(self.within(most, norm)),
            false => Bounds::ANY,
        };
        let bounds = Bounds { nan: bounds.nan || vector.iter().any(|it| it.bounds.nan), ..bounds };
        self.flushes.apply(Number::within(float::round(usual, self.width), bounds), self.width)
    }

    /// `None` if the result is undefined.
    pub fn normalize(&self, vector: &[Number], norm: Norm) -> Option<Vec<Number>> {
        if vector.iter().any(|it| !it.usual.is_finite()) {
            if norm.is_fast {
                return None;
            }
            if vector.iter().any(|it| it.usual.is_nan() && it.bounds.are_tight()) {
                return Some(vec![Number::exactly(f64::NAN); vector.len()]);
            }
            if vector.iter().all(|it| it.bounds.are_tight()) {
                let unit = |x: f64| Number::exactly(if x.is_infinite() { x.signum() } else { 0.0 * x });
                return self.normalize(&vector.iter().map(|it| unit(it.usual)).collect::<Vec<_>>(), norm);
            }
        }
        let [usual, least, most] = self.lengths(vector);
        if most == 0.0 {
            return Some(vector.to_vec());
        }
        if most.is_infinite() && self.width == 64 && vector.iter().all(|it| it.bounds.are_tight()) {
            // Only our own length overflows.
            return self.normalize(&vector.iter().map(|it| Number::exactly(it.usual / 8.0)).collect::<Vec<_>>(), norm);
        }
        let is_bounded = least > 0.0 && self.is_bounded(vector, [least, most], norm);
        let component = |it: &Number| {
            let Bounds { low, high, .. } = self.flushes.apply(*it, self.width).bounds.closed();
            let ends = [low / least, low / most, high / least, high / most].map(|end| self.within(end, norm));
            let bounds = if is_bounded { ends.into_iter().fold(Bounds::NONE, Bounds::join) } else { Bounds::ANY };
            let usual = if usual == 0.0 { it.usual } else { float::round(it.usual / usual, self.width) };
            self.flushes.apply(Number::within(usual, bounds), self.width)
        };
        Some(vector.iter().map(component).collect())
    }

    /// The usual length, the least and the greatest.
    fn lengths(&self, vector: &[Number]) -> [f64; 3] {
        let parts: [fn(Number) -> f64; 3] = [|it| it.usual, Number::least, Number::most];
        parts.map(|part| vector.iter().map(|it| part(self.flushes.apply(*it, self.width))).fold(0.0, libm::hypot))
    }

    fn is_bounded(&self, vector: &[Number], lengths: [f64; 2], norm: Norm) -> bool {
        let square_fits = |length: f64| {
            let square = float::round(length * length, self.width);
            square.is_finite() && square >= float::least_normal(self.width) * f64::from(norm.ulps)
        };
        vector.iter().all(|it| !it.bounds.nan && it.most().is_finite())
            && (!norm.is_fast || lengths.into_iter().all(square_fits))
    }

    fn within(&self, exact: f64, norm: Norm) -> Bounds {
        let error = if exact == 0.0 { 0.0 } else { f64::from(norm.ulps) * float::ulp(exact, self.width) };
        float::around(exact, error, self.width)
    }
}
