//! A thread's registers. All files lie in one array of bytes, so that an operand is an offset.

use super::memory;
use super::unsettled::Noise;

const WIDEST: usize = 64;
pub const MOST_GENERAL: usize = 256;
const ACCUMULATORS: usize = 8;

pub const ACCUMULATOR: usize = MOST_GENERAL * WIDEST;
/// `a0`
pub const ADDRESS: usize = ACCUMULATOR + ACCUMULATORS * WIDEST;
/// `f0` to `f3`
pub const FLAGS: usize = ADDRESS + 64;
/// `sr0`: the hardware thread, the IEEE exceptions, and the dispatch mask.
pub const STATE: usize = FLAGS + 16;
/// `cr0`: the modes of floats, and then the exceptions.
pub const CONTROL: usize = STATE + 16;
/// `ce`: the execution mask.
pub const ENABLED: usize = CONTROL + 16;
/// `ip`: the address of the instruction.
pub const POINTER: usize = ENABLED + 4;
/// `msg0`: the thread's sub-slice.
pub const MESSAGE: usize = POINTER + 4;
/// `s0`
pub const SCALAR: usize = MESSAGE + 4;
const END: usize = SCALAR + 64;

/// Where a register starts, and where its file ends.
pub struct Name {
    pub start: usize,
    pub end: usize,
}

impl Name {
    pub fn of(name: &str, register_bytes: usize) -> Option<Self> {
        let (file, number) = name.split_at(name.find(|c: char| c.is_ascii_digit()).unwrap_or(name.len()));
        let (first, size, count) = match file {
            "r" => (0, register_bytes, MOST_GENERAL),
            "acc" => (ACCUMULATOR, register_bytes, ACCUMULATORS),
            "a" => (ADDRESS, 32, 1),
            "f" => (FLAGS, 4, 4),
            "sr" => (STATE, 12, 1),
            "cr" => (CONTROL, 12, 1),
            "ce" => (ENABLED, 4, 1),
            "ip" => (POINTER, 4, 1),
            "msg" => (MESSAGE, 4, 1),
            "s" => (SCALAR, 64, 1),
            _ => return None,
        };
        let number = if number.is_empty() { 0 } else { number.parse().ok().filter(|number| *number < count)? };
        Some(Self { start: first + number * size, end: first + count * size })
    }
}

pub struct Registers {
    /// With room to read eight bytes at any offset.
    bytes: Box<[u8; END + 8]>,
    /// For each word of the accumulators where an integer starts: that integer before it was cut to its type.
    uncut: Vec<Option<i128>>,
}

impl Registers {
    /// A thread finds what earlier ones left, except in the registers that describe it.
    pub fn new(noise: Noise, thread: u64) -> Self {
        let mut bytes = Box::new([0; END + 8]);
        noise.fill(thread << 16, &mut bytes[..]);
        bytes[STATE..SCALAR].fill(0);
        Self { bytes, uncut: vec![None; (ADDRESS - ACCUMULATOR) / 2] }
    }

    #[inline]
    pub fn get(&self, at: usize, size: usize) -> u64 {
        memory::number(&self.bytes[at..at + 8]) & u64::MAX >> (64 - 8 * size)
    }

    #[inline]
    pub fn set(&mut self, at: usize, size: usize, bits: u64) {
        let kept = memory::number(&self.bytes[at..at + 8]) & !(u64::MAX >> (64 - 8 * size));
        self.bytes[at..at + 8].copy_from_slice(&(kept | bits & u64::MAX >> (64 - 8 * size)).to_le_bytes());
    }

    pub fn fill(&mut self, at: usize, bytes: &[u8]) {
        self.bytes[at..at + bytes.len()].copy_from_slice(bytes);
    }

    /// `None` outside the accumulators.
    #[inline]
    pub fn uncut(&mut self, at: usize) -> Option<&mut Option<i128>> {
        self.uncut.get_mut(at.checked_sub(ACCUMULATOR)? / 2)
    }
}
