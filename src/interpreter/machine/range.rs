//! The launch's range: its groups, and each work-item's place in them.

use rspirv::spirv::BuiltIn;

use crate::interpreter::fault::{Kind, Ran};
use crate::launch::Launch;

const MAX_GROUP_SIZE: u64 = 1 << 16;

/// As many as a ballot has bits.
const MAX_SUB_GROUP_SIZE: u32 = 128;

/// Work-items are numbered group by group, as if every group were full.
pub struct Range {
    dimensions: usize,
    global: [u64; 3],
    local: [u64; 3],
    groups: [u64; 3],
    offset: [u64; 3],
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
        if !(1..=MAX_SUB_GROUP_SIZE).contains(&sub_group_size) {
            return Err(Kind::CannotTell.because("it runs sub-groups of 1 to 128 work-items"));
        }
        Ok(Self {
            dimensions: launch.global.len().min(3),
            global,
            local,
            groups,
            offset: launch.origin(),
            sub_group_size,
        })
    }

    pub fn group_count(&self) -> u32 {
        self.groups.iter().product::<u64>() as u32
    }

    /// The size of a group that is not cut short.
    pub fn full_group(&self) -> u32 {
        self.local.iter().product::<u64>() as u32
    }

    /// The last group along an axis may be smaller.
    pub fn sizes(&self, group: u32) -> [u64; 3] {
        let id = unflatten(group.into(), self.groups);
        [0, 1, 2].map(|axis| self.local[axis].min(self.global[axis] - id[axis] * self.local[axis]))
    }

    /// Its lanes for the work-item `number`. A scalar is repeated.
    pub fn built_in(&self, which: BuiltIn, number: u32) -> [u64; 4] {
        let (group, index) = (number / self.full_group(), u64::from(number % self.full_group()));
        let (group_id, sizes) = (unflatten(group.into(), self.groups), self.sizes(group));
        let local_id = unflatten(index, sizes);
        let global_id = [0, 1, 2].map(|axis| group_id[axis] * self.local[axis] + local_id[axis]);
        let (width, count) = (u64::from(self.sub_group_size), sizes.iter().product::<u64>());
        let (lane, present) = (index % width, width.min(count - index / width * width));
        let three = |[x, y, z]: [u64; 3]| [x, y, z, 0];
        let ballot = |lanes: std::ops::Range<u64>| {
            let bits = lanes.fold(0u128, |bits, lane| bits | 1 << lane);
            [0, 32, 64, 96].map(|shift| u64::from((bits >> shift) as u32))
        };
        match which {
            BuiltIn::NumWorkgroups => three(self.groups),
            BuiltIn::WorkgroupSize => three(sizes),
            BuiltIn::WorkgroupId => three(group_id),
            BuiltIn::LocalInvocationId => three(local_id),
            BuiltIn::GlobalInvocationId => three([0, 1, 2].map(|axis| self.offset[axis] + global_id[axis])),
            BuiltIn::GlobalOffset => three(self.offset),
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
            BuiltIn::SubgroupEqMask => ballot(lane..lane + 1),
            BuiltIn::SubgroupGeMask => ballot(lane..width),
            BuiltIn::SubgroupGtMask => ballot(lane + 1..width),
            BuiltIn::SubgroupLeMask => ballot(0..lane + 1),
            BuiltIn::SubgroupLtMask => ballot(0..lane),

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
