//! The descriptors of `send.dc0`, `send.dc1` and `send.dcro`, which devices before Xe2 still use.
//!
//! Bits 7:0 name the surface, 13:8 depend on the kind of message, 18:14 are that kind, and bit 19 says that the first
//! register is a header.

use smallvec::{SmallVec, smallvec};

use super::{Atomic, Kind, Message, Space, Transfer, field};
use crate::xe::execute::Step;
use crate::xe::instruction::Unit;
use crate::xe::slice::Access;
use crate::xe::{Ran, unknown};

const OWORD: usize = 16;
const HWORD: usize = 32;

impl Step<'_, '_> {
    pub(super) fn legacy(&mut self, message: &Message) -> Ran {
        let (unit, field) = (message.send.unit, |first, count| field(message.send.descriptor, first, count));
        let owords = || [Some(1), None, Some(2), Some(4), Some(8), Some(16)].get(field(8, 3)).copied().flatten();
        let header = |step: &mut Self, dword: usize, size| step.sent(message, 0, Access::ReadContext, 4 * dword, size);
        let (is_store, space, address, bytes) = match (unit, field(14, 5)) {
            (Unit::Dc0, 0x10..) => {
                let scratch = header(self, 5, 4).and_then(|handle| self.scratch_surface(handle as u32))?;
                (field(17, 1) == 1, scratch, (field(0, 12) * HWORD) as u64, Some(HWORD << field(12, 2)))
            }
            // Kind 1 counts its offset in bytes, and the others in owords.
            (Unit::Dc0 | Unit::Dcro, kind @ (0 | 1)) | (Unit::Dc0, kind @ 8) if field(11, 3) == 0 => {
                let (space, offset) = (self.legacy_space(message)?, header(self, 2, 4)?);
                let base = if matches!(space, Space::GeneralState) { header(self, 5, 4)? & !0x3ff } else { 0 };
                (
                    kind == 8,
                    space,
                    base + offset * if kind == 1 { 1 } else { OWORD as u64 },
                    owords().map(|count| count * OWORD),
                )
            }
            (Unit::Dc1, kind @ (0x14 | 0x15)) => {
                let bytes = match field(11, 2) {
                    0 | 1 => owords().map(|count| count * OWORD),
                    3 => Some(HWORD << field(8, 3)),
                    _ => None,
                };
                (kind == 0x15, Space::Stateless, header(self, 0, 8)?, bytes)
            }
            _ => return self.scattered(message).and_then(|transfer| self.transfer(message, &transfer)),
        };
        let Some(bytes) = bytes.filter(|_| address.is_multiple_of(4)) else { return unknown("a block of this shape") };
        self.block(message, is_store, space, address, bytes)
    }

    /// Moves consecutive dwords. Only a scratch message with a dword for each lane obeys the execution mask.
    fn block(&mut self, message: &Message, is_store: bool, space: Space, address: u64, bytes: usize) -> Ran {
        let (enabled, size) = (self.enabled(), self.instruction.size);
        let is_masked =
            matches!(space, Space::Scratch(_)) && field(message.send.descriptor, 16, 1) == 1 && bytes == 4 * size;
        if !is_masked && enabled != 0 && enabled != self.all_lanes() {
            return unknown("a block message on some lanes only");
        }
        for dword in (0..bytes / 4).filter(|dword| enabled >> (dword % size) & 1 == 1) {
            let address = address.wrapping_add(4 * dword as u64);
            if is_store {
                let bits = self.sent(message, dword, Access::Read, self.register_bytes() + 4 * dword, 4)?;
                self.store(dword, space, address, 4, bits)?;
            } else {
                let bits = self.load(dword, space, address, 4)?;
                self.respond(message, dword, 4 * dword, 4, bits)?;
            }
        }
        Ok(())
    }

    /// A message with an address for each lane.
    fn scattered(&mut self, message: &Message) -> Ran<Transfer> {
        let field = |first, count| field(message.send.descriptor, first, count);
        let load_if = |is_load| if is_load { Kind::Load } else { Kind::Store };
        let (one, channels): (SmallVec<_>, SmallVec<_>) =
            (smallvec![0], (0..4).filter(|at| field(8, 4) >> at & 1 == 0).collect());
        // Each kind has its own way to say 8 or 16 lanes.
        let (by_bit, by_code) = (|bit| 8 << field(bit, 1), if field(12, 2) == 1 { 16 } else { 8 });
        let (kind, address_size, sizes, elements, slots) = match (message.send.unit, field(14, 5)) {
            (Unit::Dc0, kind @ (4 | 0xc)) if field(10, 2) < 3 => {
                (load_if(kind == 4), 4, (1 << field(10, 2), 4), one, by_bit(8))
            }
            (Unit::Dc1, kind @ (1 | 9)) => (load_if(kind == 1), 4, (4, 4), channels, by_code),
            (Unit::Dc1, kind @ (0x11 | 0x19)) => (load_if(kind == 0x11), 8, (4, 4), channels, by_code),
            (Unit::Dc1, kind @ (0x10 | 0x1a)) => {
                let count = 1 << field(10, 2);
                let (sizes, elements) = match field(8, 2) {
                    0 if count < 8 => ((count, 4), one),
                    1 => ((4, 4), (0..count).collect()),
                    2 => ((8, 8), (0..count).collect()),
                    _ => return unknown("elements of this size"),
                };
                (load_if(kind == 0x10), 8, sizes, elements, by_bit(12))
            }
            (Unit::Dc1, 2) => (integer_atomic(field(8, 4))?, 4, (4, 4), one, 16 >> field(12, 1)),
            (Unit::Dc1, 0x12) => (integer_atomic(field(8, 4))?, 8, (4 << field(12, 1), 4 << field(12, 1)), one, 8),
            (Unit::Dc1, 0x1b) => (float_atomic(field(8, 3))?, 4, (4, 4), one, 16 >> field(12, 1)),
            (Unit::Dc1, 0x1d) => (float_atomic(field(8, 3))?, 8, (4, 4), one, 8),
            _ => return unknown("this message"),
        };
        // With wide registers, every message has 16.
        let slots = if self.register_bytes() == 32 { slots } else { 16 };
        if field(19, 1) == 1 || self.instruction.size > slots {
            return unknown("a message of this shape");
        }
        let space = if address_size == 8 { Space::Stateless } else { self.legacy_space(message)? };
        let (data_at, stride, lanes) = (slots * address_size, slots * sizes.1, self.enabled());
        Ok(Transfer { kind, space, offset: 0, addresses: (0, address_size), data_at, sizes, elements, stride, lanes })
    }

    pub(super) fn legacy_space(&self, message: &Message) -> Ran<Space> {
        let extended = message.send.extended_at.map(|at| self.thread.registers.get(at, 4) as u32);
        match (message.send.descriptor & 0xff, extended) {
            (253 | 255, _) => Ok(Space::GeneralState),
            (254, _) => Ok(Space::Local),
            (252, Some(handle)) => self.bindless_surface(handle & !0xfff).map(Space::CheckedBuffer),
            (251, Some(handle)) => self.scratch_surface(handle << 4),
            (index, _) => self.bound_surface(index).map(Space::CheckedBuffer),
        }
    }
}

fn integer_atomic(code: usize) -> Ran<Kind> {
    use Atomic::*;
    Ok(Kind::Atomic(match code {
        1..=8 => [And, Or, Xor, Store, Increment, Decrement, Add, Subtract][code - 1],
        10..=14 => [SignedMax, SignedMin, UnsignedMax, UnsignedMin, CompareAndSwap][code - 10],
        _ => return unknown("this atomic operation"),
    }))
}

fn float_atomic(code: usize) -> Ran<Kind> {
    use Atomic::*;
    match code {
        1..=5 => Ok(Kind::Atomic([FloatMax, FloatMin, FloatCompareAndSwap, FloatAdd, FloatSubtract][code - 1])),
        _ => unknown("this atomic operation"),
    }
}
