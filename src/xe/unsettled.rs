//! What a run cannot know: what earlier threads left behind, and the points on which no public source settles what the
//! hardware does.
//!
//! A run takes the likeliest reading of each point, and notes those that it meets. The launch is then run again for
//! each other reading. A verdict stands only if all these runs agree on it.

use std::collections::BTreeMap;
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Point {
    Header,
    Approximation,
    MacroSteps,
    DpasRounding,
    MixedRounding,
    NanPayload,
    EqualZeros,
    WideNegation,
    AccumulatorBits,
    OverflowedFlags,
    NarrowShift,
    LoadedUpperBits,
    OutOfBounds,
    PointerTag,
    Pixels,
}

impl Point {
    /// How many other readings there are to try.
    pub fn other_readings(self) -> u32 {
        match self {
            Self::Approximation | Self::MacroSteps | Self::DpasRounding => 2,
            _ => 1,
        }
    }
}

impl fmt::Display for Point {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Header => "undocumented bits of a thread's header, state or payload",
            Self::Approximation => "the low bits of a math instruction",
            Self::MacroSteps => "the inner steps of a division or a square root",
            Self::DpasRounding => "how dpas rounds",
            Self::MixedRounding => "how an instruction of mixed precision rounds",
            Self::NanPayload => "the sign or the payload of a NaN",
            Self::EqualZeros => "which of two zeros is the lesser",
            Self::WideNegation => "a negation or an absolute value that overflows 32 or 64 bits",
            Self::AccumulatorBits => "the extra bits of the accumulator",
            Self::OverflowedFlags => "the flags of a result that overflows",
            Self::NarrowShift => "a right shift whose source has the other signedness",
            Self::LoadedUpperBits => "the upper bits of a narrow load",
            Self::OutOfBounds => "an access out of bounds",
            Self::PointerTag => "an access through a pointer that still has its tag",
            Self::Pixels => "how a pixel's coordinate or its value is rounded",
        })
    }
}

/// What memory and registers hold before they are written. The two values differ in every bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Noise {
    Plain,
    Inverted,
}

impl Noise {
    #[inline]
    pub fn word(self, place: u64) -> u64 {
        let mixed = (place ^ 0x5851_f42d_4c95_7f2d).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) ^ if self == Self::Plain { 0 } else { u64::MAX }
    }

    pub fn fill(self, first_place: u64, bytes: &mut [u8]) {
        for (chunk, index) in bytes.chunks_mut(8).zip(0..) {
            chunk.copy_from_slice(&self.word(first_place.wrapping_add(index)).to_le_bytes()[..chunk.len()]);
        }
    }
}

/// One run's answers.
#[derive(Clone, Debug)]
pub struct Readings {
    pub noise: Noise,
    /// The one point that is read otherwise, with the number of that reading, from 1.
    other: Option<(Point, u32)>,
    /// Each point that was met, with the first instruction that met it.
    pub met: BTreeMap<Point, Option<usize>>,
    /// The instruction that is running.
    pub instruction: Option<usize>,
}

impl Readings {
    pub fn new(noise: Noise, other: Option<(Point, u32)>) -> Self {
        Self { noise, other, met: BTreeMap::new(), instruction: None }
    }

    /// The reading to take, where 0 is the likeliest. Ask only when the answer may matter.
    pub fn reading(&mut self, point: Point) -> u32 {
        self.met.entry(point).or_insert(self.instruction);
        self.other.filter(|(other, _)| *other == point).map_or(0, |(_, reading)| reading)
    }

    #[inline]
    pub fn choose<T: PartialEq>(&mut self, point: Point, likeliest: T, other: T) -> T {
        if likeliest != other && self.reading(point) > 0 { other } else { likeliest }
    }
}
