//! The orders in which a run lets work-items come to their atomics.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sequence {
    Forward,
    Backward,
    /// With this seed.
    Shuffled(u64),
    /// Forward and round, from the work-item with this number.
    From(u32),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Order {
    /// Of the groups, and of the work-items in each.
    pub sequence: Sequence,
    /// Several groups run at once, and work-items take turns between atomics. Otherwise only one that spins gives way.
    pub interleaves: bool,
    /// A load misses the last write if nothing orders it after that.
    pub reads_stale: bool,
}

impl Order {
    pub const FORWARD: Self = Self { sequence: Sequence::Forward, interleaves: false, reads_stale: false };
}

impl Sequence {
    /// The numbers below `count`, in this sequence. `index_of` gives the one that a work-item's number stands for.
    pub fn arrange(self, count: u32, index_of: impl Fn(u32) -> u32) -> Vec<u32> {
        let mut numbers: Vec<u32> = (0..count).collect();
        match self {
            Self::Forward => {}
            Self::Backward => numbers.reverse(),
            Self::Shuffled(seed) => fastrand::Rng::with_seed(seed).shuffle(&mut numbers),
            Self::From(first) => numbers.rotate_left((index_of(first) % count.max(1)) as usize),
        }
        numbers
    }
}
