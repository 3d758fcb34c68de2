//! The state of one work-item, and its place in the launch.

use rspirv::spirv::BuiltIn;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::bytes::Bytes;
use crate::interpreter::fault::{Kind, Ran};
use crate::interpreter::program::{Pc, Program, Promise};
use crate::interpreter::value::{Lane, ObjectId, Register};
use crate::launch::Launch;

const MAX_GROUP_SIZE: u64 = 1 << 16;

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
    /// The spaces that it has fenced, for a sub-group and for a group, since it last touched shared memory.
    pub fenced: [u8; 2],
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

/// A promise of a function that is running.
pub struct Kept {
    pub promise: Promise,
    pub object: ObjectId,
    /// The promise that the argument itself came through, like [`Lane::promise`].
    pub outer: u16,
    /// For `NoAlias`: how each byte of the object was used.
    pub uses: FxHashMap<usize, u8>,
    /// Uses that are not in `uses` yet, as offset, size and kind. Most objects are never reached another way.
    pub backlog: Vec<(usize, usize, u8)>,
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
            fenced: [0; 2],
        }
    }

    pub fn row(&self, start: Register, lanes: u32) -> &[Lane] {
        &self.registers[start as usize..][..lanes as usize]
    }

    /// Equal for work-items at the same instance of an instruction, and less for one that is behind.
    pub fn progress(&self, program: &Program) -> SmallVec<[u64; 8]> {
        let mut key = SmallVec::new();
        for pc in self.frames.iter().skip(1).map(|frame| frame.pc).chain([self.pc]) {
            let start = key.len();
            let mut around = program.steps[pc as usize].in_loop;
            key.push(pc.into());
            while let Some(found) = around.checked_sub(1).map(|index| &program.loops[index as usize]) {
                key.extend([self.registers[found.counter as usize].bits, found.header.into()]);
                around = found.parent;
            }
            key[start..].reverse();
        }
        key
    }

    /// The promises that a pointer came through, innermost first, as indices.
    pub fn promises_behind(&self, pointer: Lane) -> impl Iterator<Item = usize> {
        let index = |promise: u16| usize::from(promise).checked_sub(1).filter(|&index| index < self.promises.len());
        std::iter::successors(index(pointer.promise), move |&inner| {
            index(self.promises[inner].outer).filter(|&outer| outer < inner)
        })
    }

    /// The pointer goes where it cannot be followed, so others may be based on it.
    pub fn lose_track(&mut self, pointer: Lane) {
        for index in self.promises_behind(pointer).collect::<SmallVec<[usize; 4]>>() {
            self.promises[index].promise.no_alias = false;
        }
    }
}

/// The launch's range. Work-items are numbered group by group, as if every group were full.
pub struct Range {
    dimensions: usize,
    global: [u64; 3],
    local: [u64; 3],
    groups: [u64; 3],
    pub sub_group_size: u32,
}

fn unflatten(index: u64, sizes: [u64; 3]) -> [u64; 3] {
    [index % sizes[0], index / sizes[0] % sizes[1], index / sizes[0] / sizes[1]]
}

impl Range {
    pub fn new(launch: &Launch, sub_group_size: u32) -> Ran<Self> {
        let padded = |sizes: &[u64]| [0, 1, 2].map(|axis| sizes.get(axis).copied().unwrap_or(1));
        let (global, local) = (padded(&launch.global), padded(&launch.local));
        let groups = [0, 1, 2].map(|axis| global[axis].div_ceil(local[axis].max(1)));
        let product = |sizes: &[u64]| sizes.iter().fold(1u64, |product, &size| product.saturating_mul(size));
        if !(1..=MAX_GROUP_SIZE).contains(&product(&local)) || product(&[groups, local].concat()) > u32::MAX.into() {
            return Err(Kind::CannotTell.because("it runs under 2^32 work-items, in groups of 1 to 65536"));
        }
        if !(1..=128).contains(&sub_group_size) {
            return Err(Kind::CannotTell.because("it runs sub-groups of 1 to 128 work-items"));
        }
        Ok(Self { dimensions: launch.global.len().min(3), global, local, groups, sub_group_size })
    }

    pub fn group_count(&self) -> u32 {
        self.groups.iter().product::<u64>() as u32
    }

    pub fn full_group(&self) -> u32 {
        self.local.iter().product::<u64>() as u32
    }

    /// The last group along an axis may be smaller.
    pub fn sizes(&self, group: u32) -> [u64; 3] {
        let id = unflatten(group.into(), self.groups);
        [0, 1, 2].map(|axis| self.local[axis].min(self.global[axis] - id[axis] * self.local[axis]))
    }

    pub fn built_in(&self, which: BuiltIn, number: u32) -> [u64; 4] {
        let (group, index) = (number / self.full_group(), u64::from(number % self.full_group()));
        let (group_id, sizes) = (unflatten(group.into(), self.groups), self.sizes(group));
        let local_id = unflatten(index, sizes);
        let global_id = [0, 1, 2].map(|axis| group_id[axis] * self.local[axis] + local_id[axis]);
        let (width, count) = (u64::from(self.sub_group_size), sizes.iter().product::<u64>());
        let (lane, present) = (index % width, width.min(count - index / width * width));
        let three = |[x, y, z]: [u64; 3]| [x, y, z, 0];
        let lanes = |lanes: std::ops::Range<u64>| {
            let bits = lanes.fold(0u128, |bits, lane| bits | 1 << lane);
            [0, 32, 64, 96].map(|shift| u64::from((bits >> shift) as u32))
        };
        match which {
            BuiltIn::NumWorkgroups => three(self.groups),
            BuiltIn::WorkgroupSize => three(sizes),
            BuiltIn::WorkgroupId => three(group_id),
            BuiltIn::LocalInvocationId => three(local_id),
            BuiltIn::GlobalInvocationId => three(global_id),
            BuiltIn::GlobalSize => three(self.global),
            BuiltIn::EnqueuedWorkgroupSize => three(self.local),
            BuiltIn::LocalInvocationIndex => [index; 4],
            BuiltIn::WorkDim => [self.dimensions as u64; 4],
            BuiltIn::GlobalLinearId => {
                [(global_id[2] * self.global[1] + global_id[1]) * self.global[0] + global_id[0]; 4]
            }
            BuiltIn::SubgroupSize => [present; 4],
            BuiltIn::SubgroupMaxSize => [width; 4],
            BuiltIn::NumSubgroups => [count.div_ceil(width); 4],
            BuiltIn::NumEnqueuedSubgroups => [u64::from(self.full_group()).div_ceil(width); 4],
            BuiltIn::SubgroupId => [index / width; 4],
            BuiltIn::SubgroupLocalInvocationId => [lane; 4],
            BuiltIn::SubgroupEqMask => lanes(lane..lane + 1),
            BuiltIn::SubgroupGeMask => lanes(lane..width),
            BuiltIn::SubgroupGtMask => lanes(lane + 1..width),
            BuiltIn::SubgroupLeMask => lanes(0..lane + 1),
            BuiltIn::SubgroupLtMask => lanes(0..lane),
            _ => [0; 4],
        }
    }

    /// By its global id.
    pub fn name(&self, number: u32) -> String {
        match self.built_in(BuiltIn::GlobalInvocationId, number)[..self.dimensions] {
            [id] => format!("work-item {id}"),
            ref ids => format!("work-item {ids:?}"),
        }
    }
}
