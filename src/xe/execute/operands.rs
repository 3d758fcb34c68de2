//! Which lanes run, and where their operands and flags are.
//!
//! A mask here has a bit for each lane of the instruction. `(16|M16)` shifts the execution mask and the flags by 16
//! channels, and not the operands.

use super::Step;
use crate::xe::instruction::{Operand, Place, Predicate};
use crate::xe::registers::{self, ACCUMULATOR, CONTROL, ENABLED, FLAGS, POINTER};
use crate::xe::slice::{Access, Location};
use crate::xe::unsettled::Point;
use crate::xe::{Ran, unknown};

/// The rounding mode, and whether denormals stay in doubles, floats, halves and `dpas`.
const KNOWN_MODES: u64 = 0x4000_04f0;

pub fn lanes_of(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

impl Step<'_, '_> {
    pub fn all_lanes(&self) -> u32 {
        u32::MAX >> (32 - self.instruction.size)
    }

    /// The lanes that the execution mask lets run.
    pub(super) fn unmasked(&self) -> u32 {
        let active = self.thread.active >> self.instruction.first_channel;
        self.all_lanes() & if self.instruction.ignores_mask { u32::MAX } else { active }
    }

    /// Those among `lanes` whose predicate holds, or all of them if there is none.
    pub(super) fn predicated(&mut self, lanes: u32) -> u32 {
        let Some(Predicate { flag, is_inverted, group, needs_all }) = self.instruction.predicate else { return lanes };
        let (register, whole_group) = (FLAGS + flag / 32 * 4, u32::MAX >> (32 - group));
        let (bits, mut holding) = (self.thread.registers.get(register, 4) as u32, 0);
        for lane in lanes_of(lanes) {
            let first = flag % 32 + (self.instruction.first_channel + lane) / group * group;
            let seen = bits >> first & whole_group;
            holding |= u32::from(if needs_all { seen == whole_group } else { seen != 0 } != is_inverted) << lane;
            self.note(lane, Access::Read, register + first / 8, group.div_ceil(8), (whole_group << (first % 8)) as u8);
        }
        holding
    }

    pub fn enabled(&mut self) -> u32 {
        self.predicated(self.unmasked())
    }

    /// `flag` is the first bit of the instruction's flag.
    pub(super) fn set_flag(&mut self, flag: usize, lane: usize, value: bool) {
        let bit = flag + self.instruction.first_channel + lane;
        let (at, mask) = (FLAGS + bit / 8, 1 << (bit % 8));
        let others = self.thread.registers.get(at, 1) & !mask;
        self.thread.registers.set(at, 1, if value { others | mask } else { others });
        self.note(lane, Access::Write, at, 1, mask as u8);
    }

    /// The bits of a source, before its modifiers.
    #[inline]
    pub(super) fn bits(&mut self, operand: &Operand, lane: usize) -> Ran<u64> {
        Ok(match operand.place {
            Place::Immediate(bits) => bits,
            Place::Nibbles(all) => {
                // There is one for each word of the destination: IGC writes 0, 4, 8 and 12 to dwords as `0x0C080400:uv`.
                let destination = &self.instruction.destination;
                let word = match destination.place {
                    Place::Direct(_, region) => region.element(lane) * destination.ty.bytes() / 2,
                    _ => return unknown("a vector of immediates for such a destination"),
                };
                if word >= 8 || destination.ty.bytes() == 1 {
                    return unknown("a vector of immediates for such a destination");
                }
                let nibble = (all << (28 - word * 4)) as i32;
                if operand.ty.is_signed() { (nibble >> 28) as u64 } else { u64::from(nibble as u32 >> 28) }
            }
            Place::Direct(ENABLED, _) => self.thread.active.into(),
            Place::Direct(POINTER, _) => self.instruction.address.into(),
            Place::Direct(..) | Place::Indirect { .. } => match self.locate(operand, lane) {
                Some(at) => self.read(lane, at, operand.ty.bytes()),
                None => self.machine.readings.choose(Point::OutOfBounds, 0, u64::MAX),
            },
            Place::Null | Place::Gathered(_) => return unknown("such a source"),
        })
    }

    /// Where a lane's element is. `None` if it is in no register.
    #[inline]
    pub(super) fn locate(&mut self, operand: &Operand, lane: usize) -> Option<usize> {
        let size = operand.ty.bytes();
        match operand.place {
            Place::Direct(at, region) => Some(at + region.element(lane) * size),
            Place::Indirect { address_at, offset, region, each_row } => {
                let address_at = address_at + if each_row { lane / region.width * 2 } else { 0 };
                let address = (address_at < registers::ADDRESS + 32).then(|| self.read(lane, address_at, 2))?;
                let at = (address as usize + region.element(lane) * size).checked_add_signed(offset as isize)?;
                (at.is_multiple_of(size) && at < self.general_bytes()).then_some(at)
            }
            _ => None,
        }
    }

    /// Writes the destination. `uncut` is an integer result in full, which an accumulator keeps.
    #[inline]
    pub(super) fn put(&mut self, lane: usize, bits: u64, uncut: Option<i128>) -> Ran {
        let destination = &self.instruction.destination;
        if destination.place == Place::Null {
            return Ok(());
        }
        let Some(at) = self.locate(destination, lane) else { return unknown("a write outside the registers") };
        self.write(lane, at, destination.ty.bytes(), bits);
        if at >= ACCUMULATOR {
            if let Some(kept) = self.thread.registers.uncut(at) {
                *kept = uncut;
            }
            if (ENABLED..POINTER + 4).contains(&at) {
                return unknown("a write to the execution mask or the instruction pointer");
            }
            let registers = &self.thread.registers;
            if registers.get(CONTROL, 4) & !KNOWN_MODES != 0 {
                return unknown("such a mode of floats");
            }
            if registers.get(CONTROL + 4, 4) != 0 {
                return unknown("an exception, such as a failed assertion raises");
            }
        }
        Ok(())
    }

    /// Where the accumulator is that a lane uses without naming it.
    pub(super) fn implicit_accumulator(&self, lane: usize) -> Ran<usize> {
        let destination = &self.instruction.destination;
        match destination.place {
            Place::Direct(at, region) if !at.is_multiple_of(self.register_bytes()) || region.element(lane) != lane => {
                unknown("an accumulator beside a destination that is not aligned with it")
            }
            _ => Ok(ACCUMULATOR + lane * destination.ty.bytes()),
        }
    }

    pub fn general_bytes(&self) -> usize {
        self.machine.program.linked.kernel.registers * self.register_bytes()
    }

    #[inline]
    pub fn read(&mut self, lane: usize, at: usize, size: usize) -> u64 {
        self.note(lane, Access::Read, at, size, u8::MAX);
        self.thread.registers.get(at, size)
    }

    #[inline]
    pub fn write(&mut self, lane: usize, at: usize, size: usize, bits: u64) {
        self.note(lane, Access::Write, at, size, u8::MAX);
        self.thread.registers.set(at, size, bits);
    }

    #[inline]
    pub fn note(&mut self, lane: usize, access: Access, at: usize, size: usize, bits: u8) {
        if let Some(log) = &mut self.machine.log {
            log.note(lane, access, Location::Register { thread: self.thread.serial as u32, at: at as u32 }, size, bits);
        }
    }
}
