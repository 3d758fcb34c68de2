//! Finds pointers in memory: each aligned word that lies in a live allocation, or just past its end, is taken for one.

use std::ops::RangeInclusive;

use crate::launch::{POINTER_BYTES, Pointer};

pub struct Addresses {
    /// The start, the size and the number of each allocation, by start.
    spans: Vec<(u64, u64, usize)>,
    /// Most words are outside it.
    hull: RangeInclusive<u64>,
}

impl Addresses {
    /// From each allocation's start, if it has one, and size. Pointers number them in this order.
    pub fn new(allocations: impl Iterator<Item = (Option<u64>, u64)>) -> Self {
        let span =
            |(number, (start, size)): (usize, (Option<u64>, u64))| Some((start.filter(|&it| it != 0)?, size, number));
        let mut spans: Vec<_> = allocations.enumerate().filter_map(span).collect();
        spans.sort_unstable();
        let end = spans.last().map_or(0, |&(start, size, _)| start.saturating_add(size));
        Self { hull: spans.first().map_or(1, |span| span.0)..=end, spans }
    }

    /// Where one allocation ends and the next starts, it is the next.
    pub fn find(&self, address: u64) -> Option<Pointer> {
        let &(start, size, allocation) = self.spans[..self.spans.partition_point(|span| span.0 <= address)].last()?;
        (address - start <= size).then_some(Pointer { allocation, offset: address - start })
    }

    /// With their places.
    pub fn pointers_in(&self, bytes: &[u8]) -> impl Iterator<Item = (usize, Pointer)> {
        let words = if self.spans.is_empty() { &[] } else { bytes.as_chunks::<POINTER_BYTES>().0 };
        let near =
            words.iter().map(|word| u64::from_le_bytes(*word)).enumerate().filter(|(_, it)| self.hull.contains(it));
        near.filter_map(|(index, word)| Some((index * POINTER_BYTES, self.find(word)?)))
    }
}
