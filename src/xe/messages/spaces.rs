//! What an address in a message means, and what happens if it is out of bounds.

use crate::xe::execute::Step;
use crate::xe::memory::{self, Surface};
use crate::xe::payload::BINDLESS_STEP;
use crate::xe::slice::{Access, Location};
use crate::xe::unsettled::Point;
use crate::xe::{Ran, Stop, unknown};

/// Where `r0` says that the payload and a thread's scratch memory are, as 32-bit stateless addresses.
pub const PAYLOAD_OFFSET: u32 = 0x0002_0000;
pub const SCRATCH_OFFSET: u32 = 0x1000_0000;
/// From the surface of one slot of scratch memory to that of the next.
const SCRATCH_SLOT_STEP: u32 = 0x400;
/// A local pointer may have this bit, so that none is null.
const LOCAL_MARK: u64 = 1 << 28;
/// A generic pointer says in these bits which memory it points to.
const TAG: u64 = 7 << 61;

#[derive(Clone, Copy)]
pub enum Space {
    /// 64-bit addresses.
    Stateless,
    /// 32-bit addresses from the general state base.
    GeneralState,
    Local,
    Scratch(Surface),
    Buffer(Surface),
    /// Through a legacy message, which reads zeros out of bounds and drops what it writes there.
    CheckedBuffer(Surface),
}

impl Step<'_, '_> {
    pub(super) fn bound_surface(&self, index: u32) -> Ran<Surface> {
        self.machine.payload.binding_table.get(&index).copied().map_or_else(|| unknown("an unbound surface"), Ok)
    }

    pub(super) fn bindless_surface(&self, handle: u32) -> Ran<Surface> {
        let index = (handle / BINDLESS_STEP).checked_sub(1).filter(|_| handle % BINDLESS_STEP < 64);
        let surface = index.and_then(|index| self.machine.payload.bindless.get(index as usize));
        surface.copied().map_or_else(|| unknown("a bindless surface that is no argument"), Ok)
    }

    /// `handle` is as `r0.5` has it.
    pub(super) fn scratch_surface(&self, handle: u32) -> Ran<Space> {
        let slot = (0..2).find(|slot| handle & !0x3ff == SCRATCH_OFFSET + slot * SCRATCH_SLOT_STEP);
        slot.map_or_else(
            || unknown("a surface that is not scratch"),
            |slot| Ok(Space::Scratch(self.thread.scratch[slot as usize])),
        )
    }

    #[inline]
    pub(super) fn load(&mut self, lane: usize, space: Space, address: u64, size: usize) -> Ran<u64> {
        if let Some(bytes) = self.bytes(lane, Access::Read, space, address, size) {
            return Ok(memory::number(bytes));
        }
        if size > 1 {
            let mut byte = |index: u64| Ok(self.load(lane, space, address.wrapping_add(index), 1)? << (8 * index));
            return (0..size as u64).map(&mut byte).sum();
        }
        Ok(match space {
            Space::CheckedBuffer(_) => 0,
            _ => self.machine.readings.choose(Point::OutOfBounds, 0, 0xff),
        })
    }

    #[inline]
    pub(super) fn store(&mut self, lane: usize, space: Space, address: u64, size: usize, bits: u64) -> Ran {
        if let Some(bytes) = self.bytes(lane, Access::Write, space, address, size) {
            bytes.copy_from_slice(&bits.to_le_bytes()[..size]);
            return Ok(());
        }
        if size > 1 {
            let byte = |index: u64| self.store(lane, space, address.wrapping_add(index), 1, bits >> (8 * index));
            return (0..size as u64).try_for_each(byte);
        }
        let what = match space {
            Space::CheckedBuffer(_) => return Ok(()),
            // The hardware most likely drops these.
            Space::Local | Space::Buffer(_) if self.machine.readings.reading(Point::OutOfBounds) == 0 => return Ok(()),
            Space::Local => "local memory",
            Space::Buffer(_) => "its buffer",
            Space::Scratch(_) | Space::GeneralState => "the thread's scratch memory",
            Space::Stateless => "every allocation",
        };
        Err(Stop::StrayStore(format!("a store outside {what}")))
    }

    #[inline]
    fn bytes(&mut self, lane: usize, access: Access, space: Space, address: u64, size: usize) -> Option<&mut [u8]> {
        let within = |surface: Surface, offset: u64| {
            (offset.checked_add(size as u64)? <= surface.size).then(|| surface.base + offset)
        };
        let payload = self.machine.payload;
        let address = match space {
            Space::Stateless => self.machine.readings.choose(Point::PointerTag, address & !TAG, address),
            Space::GeneralState => match address.checked_sub(SCRATCH_OFFSET.into()) {
                Some(offset) => within(self.thread.scratch[0], offset)?,
                None => within(payload.in_memory, address.checked_sub(PAYLOAD_OFFSET.into())?)?,
            },
            Space::Local => within(payload.local_memory, address & !LOCAL_MARK)?,
            Space::Scratch(surface) | Space::Buffer(surface) | Space::CheckedBuffer(surface) => {
                within(surface, address)?
            }
        };
        let bytes = self.machine.memory.at(address, size)?;
        if let Some(log) = &mut self.machine.log {
            log.note(lane, access, Location::Memory(address), size, u8::MAX);
        }
        Some(bytes)
    }
}
