//! Finds accesses to shared memory that no barrier orders.
//!
//! Work-groups run one after the other, under one clock that ticks at each barrier. Every granule of memory remembers
//! its last write and its last read, and several that are not ordered among themselves merge into one stamp.

use crate::interpreter::combine::Combine;
use crate::interpreter::value::{Site, Space};

const PAGE_BYTES: usize = 256;
const COARSE_SHIFT: u32 = 2;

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
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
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

#[derive(Clone, Copy, Default)]
struct Cell {
    write: Stamp,
    read: Stamp,
}

/// When the running group and each of its sub-groups last met at a barrier that covered local and global memory.
#[derive(Default)]
pub struct Clocks {
    pub now: u32,
    pub group_start: u32,
    /// The number of the group's first work-item.
    pub first_item: u32,
    pub sub_group_size: u32,
    pub group: [u32; 2],
    pub sub_groups: Vec<[u32; 2]>,
}

/// The index of a space among the clocks, which is also its bit in memory semantics shifted down by 8.
pub fn fence_index(space: Space) -> usize {
    usize::from(space != Space::Local)
}

impl Clocks {
    /// The reach of `earlier` and `access` together, or `None` if the first happens before the second.
    #[inline]
    fn unordered(&self, earlier: &Stamp, access: &Stamp, fence: usize) -> Option<Reach> {
        if earlier.clock == 0 {
            return None;
        }
        if earlier.clock < self.group_start || matches!(earlier.reach, Reach::Launch) {
            return Some(Reach::Launch);
        }
        let reach = earlier.reach as u8 | access.reach as u8;
        if earlier.clock < self.group[fence] || (earlier.item == access.item && reach == Reach::Item as u8) {
            return None;
        }
        let [theirs, ours] =
            [earlier, access].map(|stamp| stamp.item.wrapping_sub(self.first_item) / self.sub_group_size);
        if theirs != ours || reach > Reach::SubGroup as u8 {
            return Some(Reach::Group);
        }
        (earlier.clock >= self.sub_groups[ours as usize][fence]).then_some(Reach::SubGroup)
    }
}

/// What an atomic access met.
#[derive(Clone, Copy, Default)]
pub struct Contention {
    /// How far away the atomic accesses are that could as well have come after it.
    pub reach: Option<Reach>,
    /// The manner of those among them that write.
    pub writer: Option<Manner>,
}

/// The stamps of one object. A page has a cell for each four bytes, until an access needs one for each byte.
#[derive(Default)]
pub struct Shadow {
    pages: Vec<Vec<Cell>>,
}

impl Shadow {
    /// Adds to `held` the bytes that it allocates. The error is the access that this one races with.
    pub fn record(
        &mut self,
        (offset, size): (usize, usize),
        (access, writes): (Stamp, bool),
        (clocks, fence): (&Clocks, usize),
        held: &mut usize,
    ) -> Result<Contention, Stamp> {
        let (mut contention, mut at, end) = (Contention::default(), offset, offset + size);
        if self.pages.len() < end.div_ceil(PAGE_BYTES) {
            self.pages.resize_with(end.div_ceil(PAGE_BYTES), Vec::new);
        }
        while at < end {
            let page = &mut self.pages[at / PAGE_BYTES];
            let cells = if (offset | size) >> COARSE_SHIFT << COARSE_SHIFT == offset | size {
                PAGE_BYTES >> COARSE_SHIFT
            } else {
                PAGE_BYTES
            };
            if page.len() < cells {
                *held += (cells - page.len()) * size_of::<Cell>();
                *page = (0..cells).map(|cell| page.get(cell >> COARSE_SHIFT).copied().unwrap_or_default()).collect();
            }
            let shift = if page.len() == PAGE_BYTES { 0 } else { COARSE_SHIFT };
            let cell = &mut page[(at % PAGE_BYTES) >> shift];
            let after_write = clocks.unordered(&cell.write, &access, fence);
            let after_read = clocks.unordered(&cell.read, &access, fence);
            if after_write.is_some() || (writes && after_read.is_some()) {
                for (earlier, reach) in [(cell.write, after_write), (cell.read, after_read.filter(|_| writes))] {
                    if reach.is_some() && (earlier.manner == Manner::Plain || access.manner == Manner::Plain) {
                        return Err(earlier);
                    }
                    contention.reach = contention.reach.max(reach);
                }
                contention.writer = contention.writer.or(after_write.map(|_| cell.write.manner));
            }
            match (writes, after_write, after_read) {
                (true, None, _) => cell.write = access,
                (true, Some(reach), _) => {
                    let manner = if cell.write.manner == access.manner { access.manner } else { Manner::AtomicOther };
                    cell.write = Stamp { reach, manner, ..access };
                }
                (false, _, None) => cell.read = access,
                // The earlier reader is kept, so that a later write by this work-item can name another one.
                (false, _, Some(reach)) => {
                    let manner = if access.manner == Manner::Plain { Manner::Plain } else { cell.read.manner };
                    cell.read = Stamp { clock: access.clock, reach, manner, ..cell.read };
                }
            }
            at += 1 << shift;
        }
        Ok(contention)
    }

    pub fn last_write(&self, offset: usize) -> Option<Stamp> {
        let page = self.pages.get(offset / PAGE_BYTES)?;
        page.get(offset % PAGE_BYTES * page.len() / PAGE_BYTES).map(|cell| cell.write).filter(|write| write.clock != 0)
    }

    /// Moves the accesses that the instruction at `site` made to these bytes back to `clock`.
    pub fn backdate(&mut self, offset: usize, size: usize, site: Site, clock: u32) {
        for at in offset..offset + size {
            let Some(page) = self.pages.get_mut(at / PAGE_BYTES).filter(|page| !page.is_empty()) else { continue };
            let index = at % PAGE_BYTES * page.len() / PAGE_BYTES;
            let Cell { write, read } = &mut page[index];
            [write, read]
                .into_iter()
                .filter(|stamp| stamp.site == site && stamp.clock > clock)
                .for_each(|stamp| stamp.clock = clock);
        }
    }

    pub fn clear(&mut self) {
        self.pages.iter_mut().for_each(|page| page.fill(Cell::default()));
    }
}
