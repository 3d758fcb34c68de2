//! Memory that knows which of its bits are open.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::interpreter::number::Leeway;
use crate::interpreter::program::{Object, Shape};
use crate::interpreter::value::{Cause, Class, Lane, Origin, Site, mask};

pub struct Bytes {
    pub data: Vec<u8>,
    /// The open bits of each byte.
    pub unknown: Vec<u8>,
    /// An [`Origin`] for each byte with unknown bits. Pages that hold none are never touched.
    origins: Vec<u32>,
    /// Of the floats that have any, by their first byte.
    leeways: BTreeMap<usize, Leeway>,
}

impl Bytes {
    pub const HELD_PER_BYTE: usize = 2 + size_of::<Origin>();

    pub fn zeroed(size: usize) -> Self {
        Self { data: vec![0; size], unknown: vec![0; size], origins: vec![0; size], leeways: BTreeMap::new() }
    }

    /// About how much memory it takes beyond [`Self::HELD_PER_BYTE`].
    pub fn held_for_floats(&self) -> usize {
        self.leeways.len() * 2 * size_of::<(usize, Leeway)>()
    }

    /// Drops the leeway of each float that has a byte in `range`.
    #[inline]
    fn drop_leeways(&mut self, range: Range<usize>) {
        while !self.leeways.is_empty()
            && let Some((&at, leeway)) = self.leeways.range(..range.end).next_back()
            && at + usize::from(leeway.width / 8) > range.start
        {
            self.leeways.remove(&at);
        }
    }

    /// The start and the leeway of each value in `range` that has one.
    pub fn leeways(&self, range: Range<usize>) -> impl Iterator<Item = (usize, Leeway)> {
        self.leeways.range(range).map(|(at, leeway)| (*at, *leeway))
    }

    pub fn origin(&self, at: usize) -> Origin {
        Origin(self.origins[at])
    }

    fn forget(&mut self, range: Range<usize>, origin: Origin) {
        self.drop_leeways(range.clone());
        self.data[range.clone()].fill(0);
        self.unknown[range.clone()].fill(u8::MAX);
        self.origins[range].fill(origin.0);
    }

    pub fn uninitialise(&mut self, object: &Object) {
        self.forget(object.start..object.start + object.size, Origin::new(Cause::Uninitialised, object.site));
        if object.padding.is_some() {
            for offset in (0..object.size).filter(|&offset| object.is_padding(offset)) {
                self.origins[object.start + offset] = Origin::new(Cause::Padding, object.site).0;
            }
        }
    }

    #[inline]
    pub fn read(&self, at: usize, size: usize) -> Lane {
        let (bits, unknown) = (number(&self.data[at..at + size]), number(&self.unknown[at..at + size]));
        let mut lane = Lane::known(bits);
        if unknown != 0 {
            let bytes = (at..at + size).map(|at| Lane::partly(0, self.unknown[at].into(), self.origin(at)));
            lane = Lane::partly(bits, unknown, Lane::worst(bytes).map_or(Origin(0), |culprit| culprit.origin));
        }
        if !self.leeways.is_empty()
            && let Some(leeway) = self.leeways.get(&at).filter(|leeway| usize::from(leeway.width) == size * 8)
        {
            lane.leeway = *leeway;
        }
        lane
    }

    #[inline]
    pub fn write(&mut self, at: usize, size: usize, lane: Lane) {
        self.data[at..at + size].copy_from_slice(&lane.bits.to_le_bytes()[..size]);
        self.unknown[at..at + size].copy_from_slice(&lane.unknown.to_le_bytes()[..size]);
        if lane.unknown != 0 {
            self.origins[at..at + size].fill(lane.origin.0);
        }
        self.drop_leeways(at..at + size);
        if usize::from(lane.leeway.width) == size * 8 {
            self.leeways.insert(at, lane.leeway);
        }
    }

    pub fn load(&self, at: usize, shape: &Shape, lanes: &mut [Lane], site: Site) {
        for (leaf, lane) in shape.leaves.iter().zip(lanes) {
            *lane = self.read(at + leaf.offset, leaf.scalar.bytes());
            if leaf.scalar.bits % 8 != 0 {
                if leaf.scalar.class == Class::Bool && lane.bits > 1 {
                    *lane = Lane::undefined(Cause::Undef, site);
                }
                lane.bits &= mask(leaf.scalar.bits);
                lane.unknown &= mask(leaf.scalar.bits);
            }
        }
    }

    pub fn store(&mut self, at: usize, shape: &Shape, lanes: &[Lane], site: Site) {
        if shape.has_gaps {
            self.forget(at..at + shape.extent, Origin::new(Cause::Padding, site));
        }
        for (leaf, &(mut lane)) in shape.leaves.iter().zip(lanes) {
            // The spare bits of an odd width are the compiler's to choose.
            if leaf.scalar.bits % 8 != 0 && leaf.scalar.class == Class::Int {
                lane.origin = if lane.unknown == 0 { Origin::new(Cause::Padding, site) } else { lane.origin };
                lane.unknown |= !mask(leaf.scalar.bits);
            }
            self.write(at + leaf.offset, leaf.scalar.bytes(), lane);
        }
    }

    pub fn part(&self, at: usize, size: usize) -> Self {
        let range = at..at + size;
        let (data, unknown) = (self.data[range.clone()].into(), self.unknown[range.clone()].into());
        let whole =
            self.leeways.range(range.clone()).filter(|(start, it)| **start + usize::from(it.width / 8) <= at + size);
        let leeways = whole.map(|(start, leeway)| (start - at, *leeway)).collect();
        Self { data, unknown, origins: self.origins[range].into(), leeways }
    }

    pub fn paste(&mut self, at: usize, part: &Self) {
        let range = at..at + part.data.len();
        self.data[range.clone()].copy_from_slice(&part.data);
        self.unknown[range.clone()].copy_from_slice(&part.unknown);
        self.origins[range.clone()].copy_from_slice(&part.origins);
        self.drop_leeways(range);
        self.leeways.extend(part.leeways.iter().map(|(start, leeway)| (at + start, *leeway)));
    }
}

/// Little-endian, with the common sizes spelled out for speed.
#[inline(always)]
fn number(bytes: &[u8]) -> u64 {
    match *bytes {
        [a] => a as u64,
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]) as u64,
        [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
        _ => bytes.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte)),
    }
}
