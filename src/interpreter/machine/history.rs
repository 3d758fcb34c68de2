//! Finds races in a run whose atomics hand memory over. A later access may then be ordered after some of several
//! accesses and not after the others, so each is kept.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::race::{Manner, Stamp};
use super::shadow::{Access, Contention, Pages};
use crate::interpreter::value::{Lane, Site};

/// What orders an earlier access before the present one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Link {
    None,
    /// The program, or a barrier.
    Fixed,
    /// A release and an acquire, which might have gone the other way.
    Handover,
}

#[derive(Clone, Default)]
struct Cell {
    /// More than one only if they stored the same value.
    writes: SmallVec<[Stamp; 1]>,
    reads: Vec<Stamp>,
    /// The last one. Whoever has seen it is taken to come after the atomics before it.
    atomic_write: Option<Stamp>,
    /// Since that.
    atomic_reads: Vec<Stamp>,
}

/// A place that atomics use.
#[derive(Default)]
pub struct Spot {
    /// Its chain of releases, which is named by the clock of the first.
    pub chain: Option<u32>,
    /// The work-item of the last.
    pub releaser: u32,
    /// Its value before the last write.
    pub before: Option<Lane>,
    /// A work-item has used what it found here.
    pub is_read: bool,
}

/// The accesses to one object.
#[derive(Default)]
pub struct History {
    cells: Pages<Cell>,
    /// By offset.
    pub spots: FxHashMap<usize, Spot>,
}

fn append(stamps: &mut Vec<Stamp>, stamp: Stamp, held: &mut usize) {
    match stamps.last_mut() {
        Some(last) if last.item == stamp.item && last.reach == stamp.reach => *last = stamp,
        _ => {
            *held += if stamps.len() == stamps.capacity() { stamps.len().max(4) * size_of::<Stamp>() } else { 0 };
            stamps.push(stamp);
        }
    }
}

impl Cell {
    /// The last atomic write, unless it or a read of it comes before the present access.
    fn unseen_write(&self, link: impl Fn(&Stamp) -> Link) -> Option<&Stamp> {
        let write = self.atomic_write.as_ref()?;
        [write].into_iter().chain(self.atomic_reads.iter().rev()).all(|it| link(it) == Link::None).then_some(write)
    }
}

impl History {
    /// As [`Shadow::record`](super::shadow::Shadow::record).
    pub fn record(
        &mut self,
        access: &Access,
        link: impl Fn(&Stamp) -> Link,
        held: &mut usize,
    ) -> Result<Contention, Stamp> {
        let &Access { offset, size, writes, repeats, stamp, .. } = access;
        let is_unordered = |earlier: &&Stamp| link(earlier) == Link::None;
        let (is_plain, mut contention, mut at) = (stamp.manner == Manner::Plain, Contention::default(), offset);
        while at < offset + size {
            let (cell, width) = self.cells.make(at, access.widest(), held);
            let unseen = (is_plain || writes).then(|| cell.unseen_write(&link)).flatten();
            let earlier = cell.writes.iter().filter(|_| !repeats).chain(cell.reads.iter().filter(|_| writes));
            let mut earlier = earlier.chain(cell.atomic_reads.iter().filter(|_| writes && is_plain));
            if let Some(raced) = earlier.find(is_unordered).or(unseen.filter(|_| is_plain)) {
                return Err(*raced);
            }
            contention.writer = contention.writer.or(unseen.map(|write| write.manner));
            match (is_plain, writes) {
                (true, true) => {
                    contention.is_handed_over |= cell.writes.last().is_some_and(|last| link(last) == Link::Handover);
                    if !repeats {
                        cell.writes.clear();
                    }
                    *held += if repeats { size_of::<Stamp>() } else { 0 };
                    cell.writes.push(stamp);
                    cell.reads.clear();
                    cell.atomic_reads.clear();
                    cell.atomic_write = None;
                }
                (true, false) => append(&mut cell.reads, stamp, held),
                (false, true) => {
                    cell.atomic_write = Some(stamp);
                    cell.atomic_reads.clear();
                }
                (false, false) => append(&mut cell.atomic_reads, stamp, held),
            }
            at += width;
        }
        Ok(contention)
    }

    /// As [`Shadow::backdate`](super::shadow::Shadow::backdate).
    pub fn backdate(&mut self, offset: usize, size: usize, site: Site, clock: u32) {
        for at in offset..offset + size {
            let Some(Cell { writes, reads, .. }) = self.cells.find(at) else { continue };
            for stamp in writes.iter_mut().chain(reads).filter(|stamp| stamp.site == site) {
                stamp.clock = stamp.clock.min(clock);
            }
        }
    }

    pub fn has_unseen_write(&mut self, offset: usize, link: impl Fn(&Stamp) -> Link) -> bool {
        self.cells.find(offset).is_some_and(|cell| cell.unseen_write(link).is_some())
    }

    pub fn held_in_cells(&self) -> usize {
        self.cells.held()
    }

    pub fn clear(&mut self) {
        self.cells.clear();
        self.spots.clear();
    }
}
