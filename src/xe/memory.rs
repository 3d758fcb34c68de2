//! The memory of a launch, in one address space, and the surfaces through which messages reach it.

use rustc_hash::FxHashMap;

use super::unsettled::Noise;

const PAGE: usize = 1024;
/// Each region starts in a span of this many bits, so a pointer that strays from one meets no other.
const SPAN_BITS: u32 = 36;
const FIRST_SPAN: u64 = 0x100;

/// Both halves of an address differ from those of every other region. A buffer is aligned to 128 bytes and no more.
pub fn base_of(region: usize) -> u64 {
    (FIRST_SPAN + region as u64) << SPAN_BITS | (0x1000_0080 + ((region as u64 % 256) << 16))
}

/// Little-endian, of at most eight bytes.
#[inline]
pub fn number(bytes: &[u8]) -> u64 {
    let mut all = [0; 8];
    all[..bytes.len()].copy_from_slice(bytes);
    u64::from_le_bytes(all)
}

/// A range of addresses.
#[derive(Clone, Copy, Debug, Default)]
pub struct Surface {
    pub base: u64,
    pub size: u64,
}

enum Region {
    Filled(Vec<u8>),
    /// It holds noise until it is written, and takes room only for the pages that are used.
    Unwritten {
        size: u64,
        pages: FxHashMap<u64, Box<[u8; PAGE]>>,
    },
}

pub struct Memory {
    regions: Vec<Region>,
    noise: Noise,
}

impl Memory {
    pub fn new(noise: Noise) -> Self {
        Self { regions: Vec::new(), noise }
    }

    /// Where a region will start if `later` others are added before it.
    pub fn base_of_next(&self, later: usize) -> u64 {
        base_of(self.regions.len() + later)
    }

    pub fn add(&mut self, bytes: Vec<u8>) -> Surface {
        let size = bytes.len() as u64;
        self.regions.push(Region::Filled(bytes));
        Surface { base: base_of(self.regions.len() - 1), size }
    }

    pub fn add_unwritten(&mut self, size: u64) -> Surface {
        let size = size.min(1 << (SPAN_BITS - 1));
        self.regions.push(Region::Unwritten { size, pages: FxHashMap::default() });
        Surface { base: base_of(self.regions.len() - 1), size }
    }

    /// Makes a region of [`Self::add_unwritten`] hold noise again.
    pub fn forget(&mut self, surface: Surface) {
        if let Some((Region::Unwritten { pages, .. }, _)) = self.region(surface.base) {
            pages.clear();
        }
    }

    /// The contents of a region of [`Self::add`], which is then empty.
    pub fn take(&mut self, surface: Surface) -> Vec<u8> {
        match self.region(surface.base) {
            Some((Region::Filled(bytes), _)) => std::mem::take(bytes),
            _ => Vec::new(),
        }
    }

    /// The bytes at an address, if they lie in one region. Unwritten regions give none across the end of a page.
    #[inline]
    pub fn at(&mut self, address: u64, size: usize) -> Option<&mut [u8]> {
        let noise = self.noise;
        match self.region(address)? {
            (Region::Filled(bytes), offset) => bytes.get_mut(offset as usize..)?.get_mut(..size),
            (Region::Unwritten { size: end, .. }, offset) if offset + size as u64 > *end => None,
            (Region::Unwritten { pages, .. }, offset) => {
                let page = pages.entry(offset / PAGE as u64).or_insert_with(|| {
                    let mut page = Box::new([0; PAGE]);
                    noise.fill(address - offset % PAGE as u64, &mut page[..]);
                    page
                });
                page[offset as usize % PAGE..].get_mut(..size)
            }
        }
    }

    #[inline]
    fn region(&mut self, address: u64) -> Option<(&mut Region, u64)> {
        let index = (address >> SPAN_BITS).checked_sub(FIRST_SPAN)? as usize;
        Some((self.regions.get_mut(index)?, address.checked_sub(base_of(index))?))
    }
}
