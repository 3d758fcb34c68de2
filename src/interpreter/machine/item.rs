//! The state of one work-item.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::access::Place;
use super::barrier::Fenced;
use super::bytes::Bytes;
use super::handover::Synced;
use super::promise::Kept;
use crate::interpreter::program::{Pc, Program};
use crate::interpreter::value::{Lane, Register};

pub struct Item {
    /// In the launch.
    pub number: u32,
    /// In its group.
    pub local: u32,
    pub pc: Pc,
    pub registers: Vec<Lane>,
    pub private: Bytes,
    /// By object: whether a variable is within its lifetime.
    pub live: Vec<bool>,
    pub frames: Vec<Frame>,
    pub promises: Vec<Kept>,
    pub steps: u64,
    pub fenced: Fenced,
    /// Those that it has written since its last fence for images.
    pub unfenced_pixels: FxHashSet<Place>,
    pub state: State,
    pub synced: Box<Synced>,
    /// How many atomics it has done, and how many of the last ones changed nothing.
    pub atomics: u32,
    pub idle_atomics: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Ready,
    /// It has let others come to their atomics.
    Yielded,
    /// Its `pc` is at a collective step, or it has ended.
    Waiting,
}

pub struct Frame {
    pub function: u32,
    /// Of the call.
    pub pc: Pc,
    pub result: Register,
    /// How many promises the callers hold.
    pub promises: usize,
    /// The depth of the innermost function, this one included, that claims to write nothing.
    pub writes_nothing: Option<usize>,
}

impl Item {
    pub fn new(program: &Program, registers: Vec<Lane>) -> Self {
        Self {
            number: 0,
            local: 0,
            pc: program.prologue,
            registers,
            private: Bytes::zeroed(program.private_bytes),
            live: vec![false; program.objects.len()],
            frames: Vec::new(),
            promises: Vec::new(),
            steps: 0,
            fenced: Fenced::NOTHING,
            unfenced_pixels: FxHashSet::default(),
            state: State::Ready,
            synced: Box::default(),
            atomics: 0,
            idle_atomics: 0,
        }
    }

    /// About how much memory one takes.
    pub fn footprint(program: &Program) -> usize {
        size_of_val(&program.registers[..]) + program.private_bytes * Bytes::HELD_PER_BYTE + program.objects.len()
    }

    pub fn has_ended(&self) -> bool {
        self.frames.is_empty()
    }

    pub fn row(&self, start: Register, lanes: u32) -> &[Lane] {
        &self.registers[start as usize..][..lanes as usize]
    }

    /// Equal for work-items at the same instance of an instruction, and less for one that is behind.
    ///
    /// For each call from the kernel down: the header and iteration of each loop, outermost first, and then the `pc`.
    pub fn progress(&self, program: &Program) -> SmallVec<[u64; 8]> {
        let mut key = SmallVec::new();
        for pc in self.frames.iter().skip(1).map(|frame| frame.pc).chain([self.pc]) {
            let start = key.len();
            let mut around = program.steps[pc as usize].in_loop;
            key.push(pc.into());
            while let Some(found) = around.map(|index| &program.loops[index as usize]) {
                key.extend([self.registers[found.counter as usize].bits, found.header.into()]);
                around = found.parent;
            }
            key[start..].reverse();
        }
        key
    }
}
