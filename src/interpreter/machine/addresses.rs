//! Where objects lie. Any two placements differ in the order of objects and in the bits of their addresses.

use crate::interpreter::fault::{Kind, Ran};
use crate::interpreter::program::{Contents, Object, Program};
use crate::interpreter::value::{ObjectId, Space, mask, signed};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    /// Far apart, and each object no more aligned than it has to be.
    Scattered,
    /// With every bit of those addresses flipped. As on Intel's GPUs, generic pointers are tagged and global memory
    /// may be in the upper half of the address space.
    Mirrored,
    /// Close to 0, and aligned to pages.
    Low,
    /// What IGC's optimised code assumes: low and tagged.
    Lowered,
}

const TAG_SHIFT: u32 = 61;
const PAGE: u64 = 4096;

#[derive(Clone, Copy, Default)]
struct Region {
    base: u64,
    /// From one work-item's copy to the next.
    stride: u64,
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
        let is_low = matches!(placement, Placement::Low | Placement::Lowered);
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
        let is_roomy = bits == 64 && !is_low;
        let mut next: u64 = match placement {
            Placement::Lowered => PAGE,
            Placement::Low => 1,
            _ if is_roomy => 0x2a5c_93e1_7b40,
            _ => 0x1357_9b40,
        };
        let mut regions = vec![Region::default(); objects.len()];
        for index in order {
            let object = &objects[index];
            let is_copied = matches!(object.contents, Contents::Variable { .. });
            let stride = if is_copied { (object.size as u64 + 1).next_multiple_of(object.align.max(8) * 2) } else { 0 };
            let span = stride * (group_size - 1) + object.size as u64;
            let jitter = (index as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> if is_roomy { 34 } else { 52 };
            let base = match placement {
                Placement::Low if next == 1 => object.align,
                _ if is_low => next.next_multiple_of(object.align.max(PAGE)),
                _ => (next + span + jitter).next_multiple_of(object.align * 2) + object.align,
            };
            next = base + span + PAGE + if is_low { 0 } else { object.align };
            if next >> if is_roomy { 47 } else { 32 } != 0 {
                return Err(Kind::CannotTell.because("the launch needs more memory than can be addressed"));
            }
            let visible = if bits == 64 && rank(object) > 0 { mask(47) } else { mask(bits) };
            let base = if placement == Placement::Mirrored { !base & !(object.align - 1) & visible } else { base };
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

    /// The object that holds `address` or ends there, or 0.
    pub fn find(&self, address: u64) -> ObjectId {
        let after = self.by_address.partition_point(|(base, _)| *base <= address);
        match self.by_address[..after].last() {
            Some(&(base, object)) if address - base <= self.regions[object as usize].span => object,
            _ => 0,
        }
    }

    fn has_tags(&self) -> bool {
        self.bits == 64 && matches!(self.placement, Placement::Mirrored | Placement::Lowered)
    }

    /// The generic pointer to `address` in `space`.
    pub fn tagged(&self, address: u64, space: Space) -> u64 {
        match space {
            Space::Private if self.has_tags() && address != 0 => address | 1 << TAG_SHIFT,
            Space::Local if self.has_tags() && address != 0 => address | 2 << TAG_SHIFT,
            _ => address,
        }
    }

    /// The address in a pointer to `space`.
    #[inline]
    pub fn untagged(&self, pointer: u64, space: Space) -> u64 {
        let may_be_tagged = matches!(space, Space::Generic) || matches!(self.placement, Placement::Lowered);
        if may_be_tagged && self.bits == 64 { signed(pointer, TAG_SHIFT) as u64 } else { pointer }
    }

    /// Restores the upper bits of an address, which programs mask off and devices ignore.
    pub fn canonical(&self, address: u64) -> u64 {
        if address >> 47 == 1 && self.placement == Placement::Mirrored { signed(address, 48) as u64 } else { address }
    }
}
