//! Arithmetic and casts on pointers, which remember the object that they were derived from.

use super::Machine;
use super::barrier::semantics_of;
use super::item::Item;
use crate::interpreter::fault::{Kind, Ran};
use crate::interpreter::program::{Cast, Chain, Contents, Object, Pointer};
use crate::interpreter::value::{Cause, Lane, NO_OBJECT, ObjectId, Register, Space, mask, signed};

impl Object {
    /// Whether a pointer to `space` may point into it.
    pub(super) fn lies_in(&self, space: Space) -> bool {
        matches!(
            (space, self.space),
            (Space::Generic, Space::Private | Space::Local | Space::Global | Space::Constant)
                | (Space::Private, Space::Private)
                | (Space::Local, Space::Local)
                | (Space::Global | Space::Constant, Space::Global | Space::Constant)
        ) || matches!(self.contents, Contents::BuiltIn { .. })
    }
}

impl Machine<'_> {
    /// The object that a pointer belongs to, and its offset there, which wraps if it is negative.
    #[inline]
    pub(super) fn resolve(&self, item: &Item, pointer: Lane, space: Space) -> (ObjectId, u64) {
        let address = self.addresses.untagged(pointer.bits, space);
        let object = if pointer.object != NO_OBJECT { pointer.object } else { self.addresses.find(address) };
        (object, address.wrapping_sub(self.addresses.base(object, item.local)))
    }

    pub(super) fn chain(&self, item: &Item, chain: &Chain) -> Lane {
        let base = item.registers[chain.base.register as usize];
        if base.unknown != 0 {
            return base.smeared();
        }
        let (mut distance, bits) = (chain.offset, self.program.pointer_bits);
        for index in &chain.indices {
            let lane = &item.registers[index.register as usize];
            if lane.unknown != 0 {
                return lane.smeared();
            }
            distance = distance.saturating_add(signed(lane.bits, index.bits.min(bits)) as i128 * index.stride as i128);
        }
        if chain.in_bounds && distance != 0 {
            let (object, offset) = self.resolve(item, base, chain.base.space);
            let size = self.program.objects[object as usize].size as i128;
            let end = distance.saturating_add(offset as i128);
            if object == NO_OBJECT || offset as i128 > size || end < 0 || end > size {
                return Lane::undefined(Cause::OutOfBounds, self.site);
            }
        }
        Lane { bits: base.bits.wrapping_add(distance as u64) & mask(bits), ..base }
    }

    pub(super) fn cast(&mut self, item: &mut Item, from: Register, cast: Cast) -> Lane {
        let lane = item.registers[from as usize];
        match cast {
            Cast::ToInteger { bits } => {
                self.expose();
                item.lose_track(lane);
                Lane::partly(lane.bits & mask(bits), lane.unknown, lane.origin)
            }
            _ if lane.unknown != 0 => lane.smeared(),
            Cast::FromInteger(space) => {
                self.adopt(self.addresses.canonical(lane.bits & mask(self.program.pointer_bits)), space)
            }
            Cast::ToGeneric(space) => Lane { bits: self.addresses.tagged(lane.bits, space), ..lane },
            Cast::FromGeneric { .. } if lane.bits == 0 => lane,
            Cast::FromGeneric { space, checked } => {
                let (object, _) = self.resolve(item, lane, Space::Generic);
                match object != NO_OBJECT && self.program.objects[object as usize].lies_in(space) {
                    false if checked && object != NO_OBJECT => Lane::known(0),
                    false if checked || self.options.checks.provenance => Lane::undefined(Cause::WrongSpace, self.site),
                    _ => Lane { bits: self.addresses.untagged(lane.bits, Space::Generic), ..lane },
                }
            }
            Cast::Semantics => match self.program.objects[self.resolve(item, lane, Space::Generic).0 as usize].space {
                Space::Private => Lane::undefined(Cause::Undef, self.site),
                space => Lane::known(semantics_of(space).into()),
            },
        }
    }

    /// A pointer made from bits belongs to the object that is there, if provenance is checked.
    pub(super) fn adopt(&self, bits: u64, space: Space) -> Lane {
        let object = if self.options.checks.provenance {
            self.addresses.find(self.addresses.untagged(bits, space))
        } else {
            NO_OBJECT
        };
        Lane { object, ..Lane::known(bits) }
    }

    #[inline]
    pub(super) fn check_alignment(&mut self, address: u64, object: &Object, align: u64) -> Ran {
        if address & (align - 1) != 0 {
            return Err(
                Kind::Misaligned.because(format!("an address need not be a multiple of {align}, as is claimed"))
            );
        }
        // It may hold only by luck, which another placement will show.
        if align > object.align {
            self.expose();
        }
        Ok(())
    }

    pub(super) fn claimed_alignment(&mut self, item: &Item, pointer: &Pointer) -> Ran {
        let lane = item.registers[pointer.register as usize];
        if lane.unknown != 0 || lane.object == NO_OBJECT {
            return Ok(());
        }
        self.check_alignment(lane.bits, &self.program.objects[lane.object as usize], pointer.align)
    }
}
