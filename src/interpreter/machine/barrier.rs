//! Fences and barriers, which advance the clocks that order accesses.

use rspirv::spirv::{MemorySemantics, Scope};

use super::Machine;
use super::access::BYTES_PER_STEP;
use super::handover::Known;
use super::item::Item;
use super::race::{FENCED_SPACES, fence_index};
use crate::interpreter::fault::{Kind, Ran};
use crate::interpreter::program::BarrierPart;
use crate::interpreter::value::{Register, Space};

const BOTH_WAYS: MemorySemantics = MemorySemantics::ACQUIRE_RELEASE.union(MemorySemantics::SEQUENTIALLY_CONSISTENT);
pub const ACQUIRES: MemorySemantics = MemorySemantics::ACQUIRE.union(BOTH_WAYS);
pub const RELEASES: MemorySemantics = MemorySemantics::RELEASE.union(BOTH_WAYS);

/// With none of these, a barrier orders nothing.
const ORDERINGS: MemorySemantics = ACQUIRES.union(RELEASES);

/// The bit in memory semantics that covers shared memory in `space`.
pub fn semantics_of(space: Space) -> u32 {
    match space {
        Space::Local => MemorySemantics::WORKGROUP_MEMORY.bits(),
        Space::Image => MemorySemantics::IMAGE_MEMORY.bits(),
        _ => MemorySemantics::CROSS_WORKGROUP_MEMORY.bits(),
    }
}

/// The [`fence_index`] of each memory that these semantics cover.
pub fn memories(semantics: u32) -> impl Iterator<Item = usize> {
    FENCED_SPACES.into_iter().filter(move |space| semantics & semantics_of(*space) != 0).map(fence_index)
}

/// The memory semantics of the fences that a work-item has passed since it last touched shared memory, by how far
/// they reach.
#[derive(Clone, Copy)]
pub struct Fenced {
    sub_group: u32,
    group: u32,
    device: u32,
}

impl Fenced {
    pub const NOTHING: Self = Self { sub_group: 0, group: 0, device: 0 };
}

impl Machine<'_> {
    pub(super) fn tick(&mut self) -> Ran<u32> {
        self.clocks.now =
            self.clocks.now.checked_add(1).ok_or_else(|| Kind::CannotTell.because("there are too many barriers"))?;
        Ok(self.clocks.now)
    }

    pub(super) fn fence(&mut self, item: &mut Item, scope: Register, semantics: Register) -> Ran {
        let scope = self.fixed(item, scope, "a scope")?;
        let mut semantics = self.fixed(item, semantics, "memory semantics")? as u32;
        if semantics & ORDERINGS.bits() == 0 {
            if self.options.checks.fence_semantics {
                return Ok(());
            }
            semantics |= MemorySemantics::ACQUIRE_RELEASE.bits();
        }
        if semantics & semantics_of(Space::Image) != 0 {
            item.unfenced_pixels.clear();
        }
        // Scopes are numbered from the widest.
        let Fenced { sub_group, group, device } = &mut item.fenced;
        for (fenced, least) in [(sub_group, Scope::Subgroup), (group, Scope::Workgroup), (device, Scope::Device)] {
            *fenced |= if scope <= least as u64 { semantics } else { 0 };
        }
        if self.choices.order.is_none() || scope > Scope::Workgroup as u64 {
            return Ok(());
        }
        let is_wide = scope < Scope::Workgroup as u64;
        item.synced.is_sequential |= semantics & MemorySemantics::SEQUENTIALLY_CONSISTENT.bits() != 0;
        for memory in memories(semantics).filter(|_| semantics & ACQUIRES.bits() != 0) {
            item.synced.acquire_fence(memory, is_wide);
        }
        self.tick()?;
        self.release_fence(item, semantics, is_wide);
        Ok(())
    }

    fn release_fence(&self, item: &mut Item, semantics: u32, is_wide: bool) {
        for memory in memories(semantics).filter(|_| semantics & RELEASES.bits() != 0) {
            let release = item.synced.release(&self.clocks, item.number, memory, is_wide);
            item.synced.release_fence(memory, release);
        }
    }

    /// Orders the memory that all of `items` have fenced, here or just before.
    pub(super) fn barrier(
        &mut self,
        items: &mut [&mut Item],
        whole_group: bool,
        [scope, semantics]: [Register; 2],
        part: BarrierPart,
    ) -> Ran {
        let mut by_all = Fenced { sub_group: u32::MAX, group: u32::MAX, device: u32::MAX };
        for item in items.iter_mut() {
            self.fence(item, scope, semantics)?;
            by_all.sub_group &= item.fenced.sub_group;
            by_all.group &= item.fenced.group;
            by_all.device &= item.fenced.device;
        }
        let now = self.tick()?;
        let clocks = &mut self.clocks;
        for memory in memories(by_all.sub_group) {
            match (part, whole_group && memories(by_all.group).any(|it| it == memory)) {
                (BarrierPart::Whole, true) => clocks.group[memory] = now,
                (BarrierPart::Arrive, true) => clocks.arrived[memory] = now,
                (BarrierPart::Wait, true) => clocks.group[memory] = clocks.group[memory].max(clocks.arrived[memory]),
                (BarrierPart::Whole, false) => {
                    for item in items.iter() {
                        clocks.sub_groups[(item.local / clocks.sub_group_size) as usize][memory] = now;
                    }
                }
                _ => {}
            }
        }
        if self.choices.order.is_some() && by_all.sub_group != 0 {
            self.share_handovers(items, by_all);
        }
        Ok(())
    }

    /// What one of them has acquired, all have, whichever memory the barrier names. DPC++'s reductions count on that.
    /// What all have fenced, each can release.
    fn share_handovers(&mut self, items: &mut [&mut Item], by_all: Fenced) {
        let mut known = Known::default();
        items.iter().for_each(|item| known.join(&item.synced.known));
        self.steps.total += (items.len() * known.bytes() / BYTES_PER_STEP) as u64;
        for item in items {
            item.synced.known = known.clone();
            self.release_fence(item, by_all.group, false);
            self.release_fence(item, by_all.device, true);
        }
    }
}
