//! Conversions between numbers.

use super::float::{self, Flushes};
use super::number::Number;
use super::rule::{Conversion, saturate};
use super::value::{Cause, Lane, Scalar, Site, mask, signed};
use crate::launch::Bounds;

impl Conversion {
    pub fn of_integer(self, input: Lane, from: Scalar, to: Scalar, site: Site) -> Lane {
        if input.unknown != 0 {
            return input.smeared();
        }
        let integer: i128 = if self.from_signed { signed(input.bits, from.bits).into() } else { input.bits.into() };
        if to.is_float() {
            return Lane::known(float::from_integer(integer, to.bits, self.rounding));
        }
        self.fit(integer, to).map_or(Lane::undefined(Cause::Operands, site), Lane::known)
    }

    pub fn to_integer(self, number: Number, to: Scalar, site: Site) -> Lane {
        let convert = |value: f64| {
            (self.saturate || !value.is_nan()).then(|| self.fit(self.rounding.to_integer(value) as i128, to)).flatten()
        };
        let Some(usual) = convert(number.usual) else { return Lane::undefined(Cause::Operands, site) };
        let bounds = number.bounds.closed();
        let mut ends = [bounds.low, bounds.high, f64::NAN].into_iter().filter(|end| bounds.hold(*end));
        match number.bounds.are_tight() || ends.all(|end| convert(end) == Some(usual)) {
            true => Lane::known(usual),
            false => Lane::imprecise(usual, site),
        }
    }

    pub fn to_float(self, number: Number, from: u32, to: u32, flushes: Flushes) -> Number {
        let convert = |value: f64| float::decode(float::encode(value, to, self.rounding), to);
        let Bounds { low, high, nan, zero } = number.bounds;
        let ends = [low, high].into_iter().filter(|_| low <= high).map(convert);
        let mut result = Number::within(convert(number.usual), ends.fold(Bounds::NONE, Bounds::with));
        result.bounds = Bounds { nan, zero: zero || flushes.apply(number, to).bounds.zero, ..result.bounds };
        if to > from && number.rest != 0.0 {
            // A sum of the wider type may take the product unrounded too.
            result.rest = number.rest * (float::ulp(number.most(), from) / float::ulp(result.least(), to)) as f32;
        } else if self.may_vanish && to < from && result.usual != number.usual {
            result = result.widened(float::ulp(result.most(), to), to);
        }
        result
    }

    fn fit(self, integer: i128, to: Scalar) -> Option<u64> {
        let fitted = saturate(integer, to.bits, self.to_signed);
        (fitted == integer || self.saturate).then_some(fitted as u64 & mask(to.bits))
    }
}
