//! Seeded contents. Launch files store only the seed, so this sequence (SplitMix64) is a format and never changes.

pub(super) struct Random(pub u64);

impl Random {
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    /// The low 64 bits of an integer in `least..=greatest`.
    pub fn integer(&mut self, least: i128, greatest: i128) -> u64 {
        (least + i128::from(self.bits()) % (greatest - least + 1)) as u64
    }

    pub fn float(&mut self, least: f64, greatest: f64) -> f64 {
        let fraction = (self.bits() >> 11) as f64 / (1u64 << 53) as f64;
        least * (1.0 - fraction) + greatest * fraction
    }
}
