//! Where objects lie. Any two placements differ in the order of objects and in the bits of their addresses.

use crate::interpreter::fault::{Kind, Ran};
use crate::interpreter::program::{Contents, Object, Program};
use crate::interpreter::value::{NO_OBJECT, ObjectId, Space, mask, signed};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    /// Far apart, and each object no more aligned than it has to be.
    Scattered,
    /// With every bit of those addresses flipped. As on Intel's GPUs, generic pointers are tagged and global memory
    /// may be in the upper half of the address space.
    Mirrored,
    /// Close to 0, and aligned to pages.
    Low,
    /// What IGC's optimised code assumes.
    LowAndTagged,
}

/// A generic pointer has the tag of its space in the bits from here on.
const TAG_SHIFT: u32 = 61;
const PRIVATE_TAG: u64 = 1 << TAG_SHIFT;
const LOCAL_TAG: u64 = 2 << TAG_SHIFT;

/// Devices decode this many bits of a 64-bit address. The highest of them is repeated above.
const DECODED_BITS: u32 = 48;
const LOWER_HALF_BITS: u32 = DECODED_BITS - 1;

const PAGE: u64 = 4096;

/// The part of the address space that a placement uses.
#[derive(Clone, Copy)]
struct Room {
    /// An arbitrary mix of bits, where scattering starts.
    start: u64,
    /// The width of the pseudo-random gap before a scattered object.
    gap_bits: u32,
    address_bits: u32,
}

const WIDE: Room = Room { start: 0x2a5c_93e1_7b40, gap_bits: 30, address_bits: LOWER_HALF_BITS };
const NARROW: Room = Room { start: 0x1357_9b40, gap_bits: 12, address_bits: 32 };

/// The golden ratio's bits, which spread consecutive numbers evenly.
const SCRAMBLE: u64 = 0x9e37_79b9_7f4a_7c15;

/// The addresses of one object.
#[derive(Clone, Copy, Default)]
struct Region {
    base: u64,
    /// From one work-item's copy to the next.
    stride: u64,
    /// From the start of the first copy to the end of the last.
    span: u64,
}

pub struct Addresses {
    placement: Placement,
    bits: u32,
    /// By object.
    regions: Vec<Region>,
    by_address: Vec<(u64, ObjectId)>,
}

impl Addresses {
    pub fn new(program: &Program, placement: Placement, group_size: u64) -> Ran<Self> {
        let (bits, objects) = (program.pointer_bits, &program.objects);
        let is_low = matches!(placement, Placement::Low | Placement::LowAndTagged);
        let rank = |object: &Object| match object.space {
            Space::Local => 2,
            Space::Private => 1,
            _ => 0,
        };
        let mut order: Vec<usize> = (1..objects.len()).collect();
        order.sort_by_key(|&index| rank(&objects[index]));
        if is_low {
            order.reverse();
        }
        let room = if bits == 64 && !is_low { WIDE } else { NARROW };
        let mut next = match placement {
            Placement::LowAndTagged => PAGE,
            Placement::Low => 0,
            Placement::Scattered | Placement::Mirrored => room.start,
        };
        let mut regions = vec![Region::default(); objects.len()];
        for index in order {
            let object = &objects[index];
            // With a byte between copies, a pointer to the end of one is not in the next.
            let is_copied = matches!(object.contents, Contents::Variable { .. });
            let stride = if is_copied { (object.size as u64 + 1).next_multiple_of(object.align.max(8) * 2) } else { 0 };
            let span = stride * (group_size - 1) + object.size as u64;
            let gap = (index as u64).wrapping_mul(SCRAMBLE) >> (64 - room.gap_bits);
            let mut base = match placement {
                _ if next == 0 => object.align,
                Placement::Low | Placement::LowAndTagged => next.next_multiple_of(object.align.max(PAGE)),
                // An odd multiple of the alignment.
                Placement::Scattered | Placement::Mirrored => {
                    (next + span + gap).next_multiple_of(object.align * 2) + object.align
                }
            };
            next = base + span + PAGE + if is_low { 0 } else { object.align };
            if next >> room.address_bits != 0 {
                return Err(Kind::CannotTell.because("the launch needs more memory than can be addressed"));
            }
            if placement == Placement::Mirrored {
                let needs_tag = bits == 64 && matches!(object.space, Space::Local | Space::Private);
                base = !base & !(object.align - 1) & mask(if needs_tag { LOWER_HALF_BITS } else { bits });
            }
            regions[index] = Region { base, stride, span };
        }
        let mut by_address: Vec<_> = (1..objects.len()).map(|index| (regions[index].base, index as ObjectId)).collect();
        by_address.sort_unstable();
        Ok(Self { placement, bits, regions, by_address })
    }

    /// Of the copy that the work-item `local` of a group sees.
    #[inline]
    pub fn base(&self, object: ObjectId, local: u32) -> u64 {
        let region = &self.regions[object as usize];
        region.base + region.stride * local as u64
    }

    /// The object that holds `address` or ends there.
    pub fn find(&self, address: u64) -> ObjectId {
        let after = self.by_address.partition_point(|(base, _)| *base <= address);
        match self.by_address[..after].last() {
            Some(&(base, object)) if address - base <= self.regions[object as usize].span => object,
            _ => NO_OBJECT,
        }
    }

    fn has_tags(&self) -> bool {
        self.bits == 64 && matches!(self.placement, Placement::Mirrored | Placement::LowAndTagged)
    }

    /// The generic pointer to `address` in `space`.
    pub fn tagged(&self, address: u64, space: Space) -> u64 {
        match space {
            Space::Private if self.has_tags() && address != 0 => address | PRIVATE_TAG,
            Space::Local if self.has_tags() && address != 0 => address | LOCAL_TAG,
            _ => address,
        }
    }

    /// The address in a pointer to `space`.
    #[inline]
    pub fn untagged(&self, pointer: u64, space: Space) -> u64 {
        let may_be_tagged = matches!(space, Space::Generic) || matches!(self.placement, Placement::LowAndTagged);
        if may_be_tagged && self.bits == 64 { signed(pointer, TAG_SHIFT) as u64 } else { pointer }
    }

    /// Restores the upper bits of an address, which programs mask off and devices ignore.
    pub fn canonical(&self, address: u64) -> u64 {
        let is_masked = self.placement == Placement::Mirrored && address >> LOWER_HALF_BITS == 1;
        if is_masked { signed(address, DECODED_BITS) as u64 } else { address }
    }
}
