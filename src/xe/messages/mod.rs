//! `send`: messages to memory and to the barrier.
//!
//! `lsc` and `legacy` decode the two families of descriptors into a [`Transfer`], which this file carries out.

mod atomic;
mod block_2d;
mod images;
mod legacy;
mod lsc;
mod spaces;

use smallvec::SmallVec;

use super::execute::{State, Step, lanes_of};
use super::instruction::{Place, Send, Unit};
use super::platform::Generation;
use super::slice::Access;
use super::unsettled::Point;
use super::{Ran, unknown};
use atomic::Atomic;
use spaces::Space;
pub use spaces::{PAYLOAD_OFFSET, SCRATCH_OFFSET};

/// In a barrier's message: it does not wait for threads that have ended.
const ONLY_RUNNING_THREADS: u64 = 1 << 8;

/// `count` bits of a descriptor, from bit `first` up.
fn field(descriptor: u32, first: u32, count: u32) -> usize {
    (descriptor >> first & ((1 << count) - 1)) as usize
}

/// The registers of a message, as offsets. Its two sources are one list.
struct Message {
    send: Send,
    registers: SmallVec<[usize; 16]>,
    /// Empty if it returns nothing.
    response: std::ops::Range<usize>,
}

/// A load, a store or an atomic operation.
struct Transfer {
    kind: Kind,
    space: Space,
    /// Added to each address.
    offset: i64,
    /// Where the addresses start in the message, and the size of each.
    addresses: (usize, usize),
    /// Where the data starts in the message.
    data_at: usize,
    /// Of an element in memory, and in a register.
    sizes: (usize, usize),
    /// The elements at each address that are moved, by their indices.
    elements: SmallVec<[usize; 8]>,
    /// The bytes between two elements of one lane, in the registers.
    stride: usize,
    lanes: u32,
}

#[derive(Clone, Copy)]
enum Kind {
    Load,
    Store,
    Atomic(Atomic),
}

impl Step<'_, '_> {
    pub(super) fn send(&mut self, send: Send) -> Ran {
        let message = self.message(send)?;
        let descriptor = send.descriptor;
        match send.unit {
            Unit::Gateway | Unit::ThreadSpawner if send.ends_thread => {}
            Unit::Gateway if field(descriptor, 0, 4) == 4 => self.signal_barrier(&message)?,
            // Memory is always up to date here, so a fence has nothing to do.
            Unit::Ugm | Unit::Slm | Unit::Tgm if field(descriptor, 0, 6) == 0x1f => {}
            Unit::Dc0 if field(descriptor, 14, 5) == 7 => {}
            Unit::Ugm if matches!(field(descriptor, 0, 6), 3 | 7) => self.block_2d(&message)?,
            Unit::Ugm | Unit::Slm => self.lsc(&message).and_then(|transfer| self.transfer(&message, &transfer))?,
            Unit::Sampler => self.sampler(&message)?,
            Unit::Tgm => self.lsc_typed(&message)?,
            Unit::Dc1 if matches!(field(descriptor, 14, 5), 5 | 0xd) => {
                self.legacy_typed(&message, field(descriptor, 14, 5) == 0xd)?
            }
            Unit::Dc0 | Unit::Dc1 | Unit::Dcro => self.legacy(&message)?,
            _ => return unknown("this message"),
        }
        if send.ends_thread {
            if self.instruction.predicate.is_some() {
                return unknown("a predicated end of the thread");
            }
            self.thread.state = State::Ended;
        }
        Ok(())
    }

    fn message(&mut self, send: Send) -> Ran<Message> {
        let (width, sources) = (self.register_bytes(), &self.instruction.sources);
        let mut registers = SmallVec::new();
        for (source, length) in sources.iter().zip([field(send.descriptor, 25, 4), send.second_length]) {
            match source.place {
                Place::Direct(at, _) => registers.extend((0..length).map(|index| at + index * width)),
                Place::Gathered(at) => {
                    registers.extend((at..at + length).map(|at| self.read(0, at, 1) as usize * width))
                }
                _ => {}
            }
        }
        let response = match self.instruction.destination.place {
            Place::Direct(at, _) => at..at + field(send.descriptor, 20, 5) * width,
            _ => 0..0,
        };
        if registers.iter().any(|at| *at >= self.general_bytes()) || response.end > self.general_bytes() {
            return unknown("a message outside the registers");
        }
        Ok(Message { send, registers, response })
    }

    /// The bytes at an offset into the message.
    #[inline]
    fn sent(&mut self, message: &Message, lane: usize, access: Access, offset: usize, size: usize) -> Ran<u64> {
        let shift = self.register_bytes().trailing_zeros();
        let Some(register) = message.registers.get(offset >> shift) else {
            return unknown("a message that is too short");
        };
        let at = register + (offset & ((1 << shift) - 1));
        self.note(lane, access, at, size, u8::MAX);
        Ok(self.thread.registers.get(at, size))
    }

    #[inline]
    fn respond(&mut self, message: &Message, lane: usize, offset: usize, size: usize, bits: u64) -> Ran {
        if offset + size > message.response.len() {
            return unknown("a response that is too short");
        }
        self.write(lane, message.response.start + offset, size, bits);
        Ok(())
    }

    fn transfer(&mut self, message: &Message, transfer: &Transfer) -> Ran {
        let Transfer { kind, space, data_at, sizes: (in_memory, in_register), stride, .. } = *transfer;
        if matches!(kind, Kind::Load) && message.response.is_empty() {
            // A prefetch.
            return Ok(());
        }
        let mut responses = SmallVec::<[_; 64]>::new();
        for lane in lanes_of(transfer.lanes) {
            let (addresses_at, address_size) = transfer.addresses;
            let address =
                self.sent(message, lane, Access::ReadContext, addresses_at + lane * address_size, address_size)?;
            let address = address.wrapping_add_signed(transfer.offset);
            for (position, element) in transfer.elements.iter().enumerate() {
                let address = address.wrapping_add((element * in_memory) as u64) & u64::MAX >> (64 - 8 * address_size);
                let offset = position * stride + lane * in_register;
                let data = |step: &mut Self, index| {
                    step.sent(message, lane, Access::Read, data_at + offset + index * stride, in_memory)
                };
                match kind {
                    Kind::Load => responses.push((lane, offset, self.load(lane, space, address, in_memory)?)),
                    Kind::Store => data(self, 0).and_then(|bits| self.store(lane, space, address, in_memory, bits))?,
                    Kind::Atomic(atomic) => {
                        let mut operands = [0; 2];
                        for (index, operand) in operands.iter_mut().enumerate().take(atomic.operand_count()) {
                            *operand = data(self, index)?;
                        }
                        let old = self.load(lane, space, address, in_memory)?;
                        self.store(lane, space, address, in_memory, atomic.apply(old, operands, in_memory))?;
                        responses.extend((!message.response.is_empty()).then_some((lane, offset, old)));
                    }
                }
            }
        }
        // Only Xe2 promises to extend a narrow element with zeros.
        let is_partial = in_memory < in_register && self.generation() < Generation::Xe2 && !responses.is_empty();
        let upper = if is_partial {
            self.machine.readings.choose(Point::LoadedUpperBits, 0, u64::MAX << (8 * in_memory))
        } else {
            0
        };
        responses
            .into_iter()
            .try_for_each(|(lane, offset, bits)| self.respond(message, lane, offset, in_register, bits | upper))
    }

    fn signal_barrier(&mut self, message: &Message) -> Ran {
        if self.enabled() == 0 {
            return Ok(());
        }
        let threads = self.machine.payload.threads;
        // The third dword has the barrier's number, its kind, and how many threads signal it and wait for it.
        let request = self.sent(message, 0, Access::Read, 8, 4)?;
        if self.generation() > Generation::XeLp && request & !ONLY_RUNNING_THREADS != (threads as u64 * 0x101) << 16 {
            return unknown("a barrier for part of a work-group");
        }
        let barrier = &mut self.machine.barrier;
        if self.thread.signals > barrier.times_opened {
            return unknown("a second signal before the barrier has opened");
        }
        self.thread.signals += 1;
        barrier.arrived += 1;
        if barrier.arrived == threads {
            (barrier.arrived, barrier.times_opened) = (0, barrier.times_opened + 1);
        }
        Ok(())
    }
}
