//! Which pixels a sampler takes, along one axis of an image.

use smallvec::{SmallVec, smallvec};

use super::float;
use super::number::Number;
use crate::launch::{Addressing, Filter, Sampler};

/// How far from a coordinate a device may sample, in pixels, unless OpenCL says that it is exact. It sets no bound, and
/// Intel's samplers keep eight bits of the fraction.
const SLIP: f64 = 1.0 / 128.0;

/// A coordinate whose bounds span more pixels than this says nothing.
const MAX_SPAN: f64 = 8.0;

/// A sampler as a value, with the bits that OpenCL C gives it.
pub fn bits_of(Sampler { normalized, addressing, filter }: Sampler) -> u64 {
    u64::from(normalized) | (addressing as u64) << 1 | 0x10 << filter as u64
}

pub fn from_bits(bits: u64) -> Option<Sampler> {
    let addressing = *Addressing::ALL.get(bits as usize >> 1 & 7)?;
    let samplers = Filter::ALL.iter().map(|&filter| Sampler { normalized: bits & 1 == 1, addressing, filter });
    samplers.into_iter().find(|sampler| bits_of(*sampler) == bits)
}

/// Whether OpenCL fixes which pixel it takes.
pub fn is_exact(sampler: Sampler) -> bool {
    !sampler.normalized && sampler.filter == Filter::Nearest
}

pub fn repeats(sampler: Sampler) -> bool {
    matches!(sampler.addressing, Addressing::Repeat | Addressing::MirroredRepeat)
}

/// A pixel's index along an axis, if it is inside the image, and its weight.
pub type Tap = (Option<u32>, f64);

pub struct Axis {
    pub sampler: Sampler,
    pub size: u32,
}

impl Axis {
    /// The usual position in pixels, and then those among which a device's results are least and greatest. The bool
    /// says whether that is all of them.
    pub fn positions(&self, coordinate: Number) -> (SmallVec<[f64; 4]>, bool) {
        let (size, bounds) = (f64::from(self.size), coordinate.bounds.closed());
        let position = |value: f64, side: f64| {
            let scaled = if self.sampler.normalized { value * size } else { value };
            let slip = if is_exact(self.sampler) { 0.0 } else { SLIP + 2.0 * float::ulp(scaled, 32) };
            // Nothing changes further out.
            if repeats(self.sampler) { scaled + side * slip } else { (scaled + side * slip).clamp(-2.0, size + 2.0) }
        };
        let (low, high) = (position(bounds.low, -1.0), position(bounds.high, 1.0));
        let mut positions = smallvec![position(coordinate.usual, 0.0)];
        let is_narrow = !bounds.nan && high - low <= MAX_SPAN;
        if is_narrow && low < high {
            let centres = (0..=MAX_SPAN as u32).map(|step| low.floor() + f64::from(step) + 0.5);
            positions.extend([low, high].into_iter().chain(centres.filter(|centre| (low..high).contains(centre))));
        }
        (positions, is_narrow)
    }

    pub fn taps(&self, position: f64) -> SmallVec<[Tap; 2]> {
        if self.sampler.filter == Filter::Nearest {
            return smallvec![(self.address(position.floor()), 1.0)];
        }
        let first = (position - 0.5).floor();
        let weight = position - 0.5 - first;
        smallvec![(self.address(first), 1.0 - weight), (self.address(first + 1.0), weight)]
    }

    fn address(&self, index: f64) -> Option<u32> {
        let size = f64::from(self.size);
        let index = match self.sampler.addressing {
            Addressing::None | Addressing::Clamp => index,
            Addressing::ClampToEdge => index.min(size - 1.0).max(0.0),
            Addressing::Repeat => index.rem_euclid(size),
            Addressing::MirroredRepeat => size - 0.5 - (index.rem_euclid(2.0 * size) + 0.5 - size).abs(),
        };
        (0.0..size).contains(&index).then_some(index as u32)
    }
}
