//! Fences and barriers, which advance the clocks that order accesses.

use rspirv::spirv::{MemorySemantics, Scope};

use super::Machine;
use super::item::Item;
use super::race::fence_index;
use crate::interpreter::fault::{Kind, Ran};
use crate::interpreter::value::{Register, Space};

/// With none of these, a barrier orders nothing.
const ORDERINGS: MemorySemantics = MemorySemantics::ACQUIRE
    .union(MemorySemantics::RELEASE)
    .union(MemorySemantics::ACQUIRE_RELEASE)
    .union(MemorySemantics::SEQUENTIALLY_CONSISTENT);

/// The bit in memory semantics that covers shared memory in `space`.
pub fn semantics_of(space: Space) -> u32 {
    match space {
        Space::Local => MemorySemantics::WORKGROUP_MEMORY.bits(),
        _ => MemorySemantics::CROSS_WORKGROUP_MEMORY.bits(),
    }
}

/// The memory semantics of the fences that a work-item has passed since it last touched shared memory, by how far
/// they reach.
#[derive(Clone, Copy)]
pub struct Fenced {
    sub_group: u32,
    group: u32,
}

impl Fenced {
    pub const NOTHING: Self = Self { sub_group: 0, group: 0 };
}

impl Machine<'_> {
    pub(super) fn tick(&mut self) -> Ran<u32> {
        self.clocks.now =
            self.clocks.now.checked_add(1).ok_or_else(|| Kind::CannotTell.because("there are too many barriers"))?;
        Ok(self.clocks.now)
    }

    pub(super) fn fence(&self, item: &mut Item, scope: Register, semantics: Register) -> Ran {
        let scope = self.fixed(item, scope, "a scope")?;
        let semantics = self.fixed(item, semantics, "memory semantics")? as u32;
        if semantics & ORDERINGS.bits() == 0 && self.options.checks.fence_semantics {
            return Ok(());
        }
        // Scopes are numbered from the widest.
        if scope <= Scope::Subgroup as u64 {
            item.fenced.sub_group |= semantics;
        }
        if scope <= Scope::Workgroup as u64 {
            item.fenced.group |= semantics;
        }
        Ok(())
    }

    /// Orders the memory that all of `items` have fenced, here or just before.
    pub(super) fn barrier(
        &mut self,
        items: &mut [&mut Item],
        whole_group: bool,
        scope: Register,
        semantics: Register,
    ) -> Ran {
        let mut by_all = Fenced { sub_group: u32::MAX, group: u32::MAX };
        for item in items.iter_mut() {
            self.fence(item, scope, semantics)?;
            by_all.sub_group &= item.fenced.sub_group;
            by_all.group &= item.fenced.group;
        }
        let now = self.tick()?;
        for space in [Space::Local, Space::Global] {
            if whole_group && by_all.group & semantics_of(space) != 0 {
                self.clocks.group[fence_index(space)] = now;
            } else if by_all.sub_group & semantics_of(space) != 0 {
                for item in items.iter() {
                    self.clocks.sub_groups[(item.local / self.range.sub_group_size) as usize][fence_index(space)] = now;
                }
            }
        }
        Ok(())
    }
}
