//! bfloat16 and TF32, which are floats of 32 bits with a shorter fraction.

use super::float::{self, Rounding};
use super::lanewise::Arithmetic;
use super::number::{Holds, Number};
use super::value::{Lane, Site};
use crate::launch::Bounds;

/// The low bits of a float that each format lacks.
pub const BFLOAT_CUT: u32 = 16;
pub const TF32_CUT: u32 = 13;

#[derive(Clone, Copy)]
pub enum ShortFloat {
    /// Without a mode, to either neighbour.
    ToBFloat(Option<Rounding>),
    FromBFloat,
    ToTf32,
}

/// Rounds the last `cut` bits off a float of 32 bits.
fn shorten(value: f64, cut: u32, rounding: Rounding) -> f64 {
    if !value.is_finite() {
        return value;
    }
    let (bits, lost) = ((value as f32).to_bits(), (1 << cut) - 1);
    let bias = match rounding {
        Rounding::Nearest => lost / 2 + (bits >> cut & 1),
        Rounding::Up if value > 0.0 => lost,
        Rounding::Down if value < 0.0 => lost,
        _ => 0,
    };
    float::decode(((bits + bias) & !lost).into(), 32)
}

impl Number {
    /// Without its last `cut` bits. Without a mode, it may be either neighbour.
    pub fn shortened(self, cut: u32, rounding: Option<Rounding>) -> Self {
        let usual = shorten(self.usual, cut, rounding.unwrap_or(Rounding::Nearest));
        let Bounds { low, high, .. } = self.bounds;
        if low > high {
            return Self::within(usual, self.bounds);
        }
        let [low, high] =
            [(low, Rounding::Down), (high, Rounding::Up)].map(|(end, out)| shorten(end, cut, rounding.unwrap_or(out)));
        Self::within(usual, Bounds { low, high, ..self.bounds })
    }
}

/// The float of 32 bits that a bfloat16 stands for.
pub fn widen(lane: Lane) -> Lane {
    let mut wide = Lane::partly(lane.bits << BFLOAT_CUT, (lane.unknown & 0xffff) << BFLOAT_CUT, lane.origin);
    if lane.leeway.holds == Holds::BFloat {
        wide.leeway = lane.leeway.of(Holds::Float, 32);
    }
    if Number::read(wide, 32).is_some() { wide } else { lane.smeared() }
}

impl Arithmetic {
    pub fn short_float(&mut self, conversion: ShortFloat, input: Lane, site: Site) -> Lane {
        let number = Number::read(input, 32).map(|number| self.flushes.apply(number, 32));
        match (conversion, number) {
            (ShortFloat::FromBFloat, _) => widen(input),
            (_, None) => input.smeared(),
            (ShortFloat::ToTf32, Some(number)) => {
                self.settle(number.shortened(TF32_CUT, Some(Rounding::Nearest)), 32, site)
            }
            (ShortFloat::ToBFloat(rounding), Some(number)) => self.settle_bfloat(number, rounding, site),
        }
    }

    /// The lane for a float of 32 bits that is rounded to bfloat16 at `site`.
    pub fn settle_bfloat(&mut self, number: Number, rounding: Option<Rounding>, site: Site) -> Lane {
        let wide = self.settle(number.shortened(BFLOAT_CUT, rounding), 32, site);
        let lane = Lane::partly(wide.bits >> BFLOAT_CUT, wide.unknown >> BFLOAT_CUT, wide.origin);
        if wide.leeway.width == 0 { lane } else { Lane { leeway: wide.leeway.of(Holds::BFloat, 16), ..lane } }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_agrees_with_another_bfloat16_and_brackets_the_value() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            // Half of them are ties, or exact.
            let value = f32::from_bits(random.u32(..) & if random.bool() { !0x7fff } else { !0 });
            if value.is_nan() {
                continue;
            }
            let [nearest, up, down] =
                [Rounding::Nearest, Rounding::Up, Rounding::Down].map(|it| shorten(value.into(), BFLOAT_CUT, it));
            assert_eq!(nearest, half::bf16::from_f32(value).to_f64());
            assert!(down <= value.into() && up >= value.into() && [down, up].contains(&nearest));
        }
    }
}
