//! The state of a program that is being written, and its random choices.

use fastrand::Rng;

use super::features::{self, Feature};
use super::places::Place;
use super::types::{Kind, Type};

pub struct Function {
    pub name: String,
    pub result: Type,
    /// These are followed by `uint g, uint n`, and by `s` and `p` if the program has them.
    pub parameters: Vec<Type>,
}

/// Expressions have no side effects, and bind as tightly as a cast.
pub struct Writer {
    pub random: Rng,
    pub features: Vec<Feature>,
    /// What the function that is being written can name.
    pub places: Vec<Place>,
    pub functions: Vec<Function>,
    /// The result of the function that is being written, unless that is the kernel.
    pub result: Option<Type>,
    pub group_size: usize,
    pub sub_group_size: usize,
    /// The lengths of this program's vectors.
    lengths: [usize; 2],
}

impl Writer {
    pub fn new(seed: u64, without: &[Feature]) -> Self {
        let mut random = Rng::with_seed(seed);
        let features = features::draw(&mut random, without);
        let lengths = [random.usize(2..=4), random.choice([2, 3, 4, 8, 8, 16]).unwrap()];
        let sub_group_size = random.choice([16, 16, 32]).unwrap();
        let group_size = random.choice([sub_group_size, 32, 64]).unwrap();
        let (places, functions) = (Vec::new(), Vec::new());
        Self { random, features, places, functions, result: None, group_size, sub_group_size, lengths }
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    pub fn one_in(&mut self, count: u8) -> bool {
        self.random.u8(..count) == 0
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    /// Those of the choices whose feature the program has.
    pub fn allowed<T: Copy>(&self, choices: &[(Feature, T)]) -> Vec<T> {
        choices.iter().filter(|choice| self.has(choice.0)).map(|choice| choice.1).collect()
    }

    pub fn scalar_type(&mut self) -> Type {
        let mut widths = self.allowed(&[(Feature::Bytes, 8), (Feature::Shorts, 16), (Feature::Longs, 64)]);
        widths.push(32);
        Type { kind: self.pick(&[Kind::Signed, Kind::Unsigned]), bits: self.pick(&widths), lanes: 1 }
    }

    pub fn integer_type(&mut self) -> Type {
        let lanes = if self.has(Feature::Vectors) && self.one_in(2) { self.pick(&{ self.lengths }) } else { 1 };
        self.scalar_type().with_lanes(lanes)
    }

    /// Often at an edge of the signed or the unsigned range.
    pub fn number(&mut self, bits: u32) -> u64 {
        let (sign, bit) = (1u64 << (bits - 1), 1u64 << self.random.u32(..bits));
        let number = match self.random.u8(..8) {
            0 | 1 => self.pick(&[0, 1, u64::MAX, sign, sign - 1, sign + 1]),
            2 => self.pick(&[bit, bit - 1, bit.wrapping_neg()]),
            3 => self.random.i64(-40..40) as u64,
            _ => self.random.u64(..),
        };
        number & u64::MAX >> (64 - bits)
    }

    /// The items, with commas between them.
    pub fn list(&mut self, count: usize, mut item: impl FnMut(&mut Self) -> String) -> String {
        (0..count).map(|_| item(self)).collect::<Vec<_>>().join(", ")
    }
}
