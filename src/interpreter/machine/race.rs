//! Which accesses to shared memory a barrier orders.
//!
//! Work-groups run one after the other, under one clock that ticks at each barrier. Each access gets a stamp, and
//! several that are not ordered among themselves merge into one.

use crate::interpreter::combine::Combine;
use crate::interpreter::value::{Site, Space};

/// How memory is accessed. Atomic writes can commute only if their manners are equal.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Manner {
    #[default]
    Plain,
    AtomicLoad,
    AtomicSet,
    AtomicUpdate(Combine),
    /// An atomic write that commutes with nothing.
    AtomicOther,
}

/// The smallest set of work-items that holds all those behind a stamp.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reach {
    #[default]
    Item,
    SubGroup,
    Group,
    Launch,
}

#[derive(Clone, Copy, Default)]
pub struct Stamp {
    /// 0 for no access.
    pub clock: u32,
    /// The work-item's number in the launch.
    pub item: u32,
    pub site: Site,
    pub reach: Reach,
    pub manner: Manner,
}

/// When the running group and each of its sub-groups last met at a barrier that covered each memory.
#[derive(Clone, Default)]
pub struct Clocks {
    pub now: u32,
    /// Earlier stamps are those of other groups.
    pub group_start: u32,
    /// The number of the group's first work-item.
    pub first_item: u32,
    pub sub_group_size: u32,
    /// By [`fence_index`].
    pub group: [u32; MEMORIES],
    pub sub_groups: Vec<[u32; MEMORIES]>,
    /// When the group last arrived at a split barrier.
    pub arrived: [u32; MEMORIES],
}

/// The spaces that fences tell apart.
pub const FENCED_SPACES: [Space; 3] = [Space::Local, Space::Global, Space::Image];
pub const MEMORIES: usize = FENCED_SPACES.len();

/// The index of a space among those.
#[inline]
pub fn fence_index(space: Space) -> usize {
    match space {
        Space::Local => 0,
        Space::Image => 2,
        _ => 1,
    }
}

impl Clocks {
    /// The reach of `earlier` and `access` together, or `None` if the first happens before the second.
    #[inline]
    pub fn unordered(&self, earlier: &Stamp, access: &Stamp, fence: usize) -> Option<Reach> {
        if earlier.clock == 0 {
            return None;
        }
        if earlier.clock < self.group_start || matches!(earlier.reach, Reach::Launch) {
            return Some(Reach::Launch);
        }
        let reach = if earlier.reach as u8 > access.reach as u8 { earlier.reach } else { access.reach };
        if earlier.clock < self.group[fence] || (earlier.item == access.item && matches!(reach, Reach::Item)) {
            return None;
        }
        let [theirs, ours] =
            [earlier, access].map(|stamp| stamp.item.wrapping_sub(self.first_item) / self.sub_group_size);
        if theirs != ours || matches!(reach, Reach::Group | Reach::Launch) {
            return Some(Reach::Group);
        }
        (earlier.clock >= self.sub_groups[ours as usize][fence]).then_some(Reach::SubGroup)
    }
}
