//! Finds races: shared memory remembers its last write and its last read, and each access is compared with those.

use super::race::{Clocks, Manner, Reach, Stamp};
use crate::interpreter::value::Site;

const PAGE_BYTES: usize = 256;
const WORD_BYTES: usize = 4;

#[derive(Clone, Copy)]
pub struct Access {
    pub offset: usize,
    pub size: usize,
    pub writes: bool,
    /// It stores what is there already, and so gets along with other plain stores.
    pub repeats: bool,
    /// The [`fence_index`](super::race::fence_index) of the memory.
    pub fence: usize,
    pub stamp: Stamp,
}

impl Access {
    /// The most bytes that one of its cells may cover.
    #[inline]
    pub fn widest(&self) -> usize {
        if (self.offset | self.size).is_multiple_of(WORD_BYTES) { WORD_BYTES } else { 1 }
    }
}

/// What an access met that is no race.
#[derive(Clone, Copy, Default)]
pub struct Contention {
    /// How far away the atomic accesses are that could as well have come after it.
    pub reach: Option<Reach>,
    /// The manner of those among them that write.
    pub writer: Option<Manner>,
    /// It overwrites what another work-item has released.
    pub is_handed_over: bool,
}

#[derive(Clone, Copy, Default)]
struct Cell {
    write: Stamp,
    read: Stamp,
}

/// A page has no cells at first, then one for each word, and one for each byte once an access needs that.
#[derive(Default)]
pub struct Pages<Cell>(Vec<Vec<Cell>>);

impl<Cell: Clone + Default> Pages<Cell> {
    /// The cell of byte `at`, and the bytes that it covers, which are at most `widest`.
    #[inline(always)]
    pub fn make(&mut self, at: usize, widest: usize, held: &mut usize) -> (&mut Cell, usize) {
        if self.0.len() <= at / PAGE_BYTES {
            self.0.resize_with(at / PAGE_BYTES + 1, Vec::new);
        }
        let page = &mut self.0[at / PAGE_BYTES];
        if page.len() * widest < PAGE_BYTES {
            let cells = PAGE_BYTES / widest;
            *held += (cells - page.len()) * size_of::<Cell>();
            *page = (0..cells).map(|cell| page.get(cell / WORD_BYTES).cloned().unwrap_or_default()).collect();
        }
        if page.len() == PAGE_BYTES {
            (&mut page[at % PAGE_BYTES], 1)
        } else {
            (&mut page[at % PAGE_BYTES / WORD_BYTES], WORD_BYTES)
        }
    }

    /// The cell of byte `at`, if its page has any.
    #[inline(always)]
    pub fn find(&mut self, at: usize) -> Option<&mut Cell> {
        let page = self.0.get_mut(at / PAGE_BYTES)?;
        let index = at % PAGE_BYTES * page.len() / PAGE_BYTES;
        page.get_mut(index)
    }

    pub fn clear(&mut self) {
        self.0.iter_mut().for_each(|page| page.fill(Cell::default()));
    }

    /// The bytes that `make` has allocated.
    pub fn held(&self) -> usize {
        self.0.iter().map(|page| size_of_val(&page[..])).sum()
    }
}

/// The stamps of one object.
#[derive(Default)]
pub struct Shadow {
    latest: Pages<Cell>,
    /// Stamps that an atomic access of another manner has replaced. Later atomics get along with that access, so it
    /// cannot stand for the one before it.
    replaced: Pages<Cell>,
}

impl Shadow {
    /// Adds to `held` the bytes that it allocates. The error is the access that this one races with.
    pub fn record(&mut self, access: &Access, clocks: &Clocks, held: &mut usize) -> Result<Contention, Stamp> {
        let (&Access { offset, size, writes, repeats, fence, stamp }, widest) = (access, access.widest());
        let is_plain = matches!(stamp.manner, Manner::Plain);
        let (mut contention, mut at) = (Contention::default(), offset);
        while at < offset + size {
            let (cell, width) = self.latest.make(at, widest, held);
            let after_write = clocks.unordered(&cell.write, &stamp, fence);
            let after_read = clocks.unordered(&cell.read, &stamp, fence);
            if after_write.is_some() || (writes && after_read.is_some()) {
                let is_excused = repeats && cell.write.manner == Manner::Plain;
                for (earlier, reach) in
                    [(cell.write, after_write.filter(|_| !is_excused)), (cell.read, after_read.filter(|_| writes))]
                {
                    if reach.is_some() && (is_plain || earlier.manner == Manner::Plain) {
                        return Err(earlier);
                    }
                    contention.reach = contention.reach.max(reach);
                }
                contention.writer = contention.writer.or(after_write.map(|_| cell.write.manner));
            }
            let (last, unordered) = if writes { (&mut cell.write, after_write) } else { (&mut cell.read, after_read) };
            if !is_plain {
                if let Some(replaced) = self.replaced.find(at) {
                    replaced.check_atomic(access, clocks, &mut contention)?;
                }
                if unordered.is_none() && last.clock != 0 && last.manner != stamp.manner {
                    let (replaced, _) = self.replaced.make(at, width, held);
                    let kept = if writes { &mut replaced.write } else { &mut replaced.read };
                    *kept = *last;
                }
            }
            *last = match unordered {
                None => stamp,
                Some(reach) if writes => {
                    let manner = if last.manner == stamp.manner { stamp.manner } else { Manner::AtomicOther };
                    Stamp { reach, manner, ..stamp }
                }
                // The earlier reader is kept, so that a later write by this work-item can name another one.
                Some(reach) => {
                    let manner = if is_plain { Manner::Plain } else { last.manner };
                    Stamp { clock: stamp.clock, reach, manner, ..*last }
                }
            };
            at += width;
        }
        Ok(contention)
    }

    pub fn last_write(&mut self, offset: usize) -> Option<Stamp> {
        self.latest.find(offset).map(|cell| cell.write).filter(|write| write.clock != 0)
    }

    /// Moves the accesses that the instruction at `site` made to these bytes back to `clock`.
    pub fn backdate(&mut self, offset: usize, size: usize, site: Site, clock: u32) {
        for at in offset..offset + size {
            let Some(Cell { write, read }) = self.latest.find(at) else { continue };
            for stamp in [write, read].into_iter().filter(|stamp| stamp.site == site) {
                stamp.clock = stamp.clock.min(clock);
            }
        }
    }

    pub fn clear(&mut self) {
        self.latest.clear();
        self.replaced.clear();
    }
}

impl Cell {
    /// Compares an atomic access with stamps that were replaced.
    fn check_atomic(&self, access: &Access, clocks: &Clocks, contention: &mut Contention) -> Result<(), Stamp> {
        let meets = |earlier| clocks.unordered(earlier, &access.stamp, access.fence).is_some();
        if meets(&self.write) {
            if self.write.manner == Manner::Plain {
                return Err(self.write);
            }
            // It meets the replacement too, and cannot commute with both.
            contention.writer = Some(Manner::AtomicOther);
        }
        // An atomic load replaces only plain ones.
        if access.writes && meets(&self.read) { Err(self.read) } else { Ok(()) }
    }
}
