//! Copies that a group or a sub-group makes together: asynchronous ones, and Intel's block reads and writes.

use super::Machine;
use super::access::{BYTES_PER_STEP, Place};
use super::item::Item;
use super::race::{Manner, Reach, Stamp};
use crate::interpreter::fault::{Fault, Kind, Ran};
use crate::interpreter::program::{Collective, LANES_PER_STEP, Pointer, Shape};
use crate::interpreter::value::{Lane, Register, Site, Space, mask};

/// What `cl_intel_subgroup_local_block_io` requires of reads as well as writes.
const LOCAL_BLOCK_ALIGN: u64 = 16;

/// One element of a copy that nothing has waited for yet.
pub struct Pending {
    event: u64,
    site: Site,
    target: Place,
    source: Place,
    size: usize,
}

impl Machine<'_> {
    pub(super) fn offset_by(&self, item: &Item, pointer: &Pointer, bytes: u64) -> Lane {
        let lane = item.registers[pointer.register as usize];
        Lane { bits: lane.bits.wrapping_add(bytes) & mask(self.program.pointer_bits), ..lane }
    }

    pub(super) fn block(
        &mut self,
        items: &mut [&mut Item],
        collective: &Collective,
        pointer: &Pointer,
        shape: &Shape,
        writes: bool,
    ) -> Ran {
        self.uniform(items, pointer.register)?;
        let width = self.range.sub_group_size;
        self.check_whole(items, "a block is read or written")?;
        let (object, _) = self.resolve(items[0], items[0].registers[pointer.register as usize], pointer.space);
        let is_local = self.options.checks.alignment && self.program.objects[object as usize].space == Space::Local;
        self.claimed_alignment(
            items[0],
            &if is_local { Pointer { align: LOCAL_BLOCK_ALIGN, ..*pointer } } else { *pointer },
        )?;
        let element = Pointer { align: 1, ..*pointer };
        for item in items {
            for lane in 0..collective.lanes {
                let index = lane * width + item.local % width;
                let via = (self.offset_by(item, pointer, u64::from(index) * shape.extent as u64), &element);
                if writes {
                    self.store(item, collective.value + lane, via, shape)?;
                } else {
                    self.load(item, collective.to + lane, via, shape)?;
                }
            }
        }
        Ok(())
    }

    /// Gives the copy's event. `operands` are the count, the stride and the event to add to.
    pub(super) fn start_copy(
        &mut self,
        items: &mut [&mut Item],
        (to, from): (&Pointer, &Pointer),
        element: u64,
        operands: [Register; 3],
    ) -> Ran<u64> {
        self.uniform(items, to.register).and(self.uniform(items, from.register))?;
        let [count, stride, event] = operands.map(|register| self.uniform(items, register));
        let (count, stride, event) = (count?, stride?, event?);
        // The clock gives a new event a number of its own.
        let event = if event == 0 { u64::from(self.tick()?) } else { event };
        let (to_stride, from_stride) = if to.space == Space::Local { (1, stride) } else { (stride, 1) };
        let item = &mut *items[0];
        for index in 0..count {
            let mut place = |pointer, stride: u64, writes| {
                let lane = self.offset_by(item, pointer, index.saturating_mul(stride).saturating_mul(element));
                self.locate(item, (lane, pointer), element, writes)
            };
            let (target, source) = (place(to, to_stride, true)?, place(from, from_stride, false)?);
            if [target, source].iter().any(|place| self.program.objects[place.object as usize].is_per_item()) {
                return Err(Kind::WrongSpace.because("a group copies private memory"));
            }
            let pending = Pending { event, site: self.site, target, source, size: element as usize };
            self.record_copy(item, &pending, Stamp { reach: Reach::Group, ..self.stamp(item, Manner::Plain) })?;
            self.copies.push(pending);
            self.hold(size_of::<Pending>())?;
            self.charge(item, 1 + element / BYTES_PER_STEP as u64)?;
        }
        Ok(event)
    }

    fn record_copy(&mut self, item: &Item, copy: &Pending, access: Stamp) -> Ran {
        self.record(item, copy.source, copy.size, access, false)?;
        self.record(item, copy.target, copy.size, access, true).map(drop)
    }

    pub(super) fn wait(&mut self, items: &mut [&mut Item], count: Register, list: &Pointer) -> Ran {
        let (count, size) = (self.uniform(items, count)?, u64::from(self.program.pointer_bits / 8));
        let item = &mut *items[0];
        for index in 0..count {
            let place = self.locate(item, (self.offset_by(item, list, index * size), list), size, false)?;
            let (memory, at) = self.memory(&mut item.private, place);
            let event = memory.read(at, size as usize);
            if event.unknown != 0 {
                return Err(Fault::reaches(self.module, event.origin, "a wait"));
            }
            self.charge(item, 1 + (self.copies.len() / LANES_PER_STEP) as u64)?;
            for copy in self.copies.extract_if(.., |copy| copy.event == event.bits).collect::<Vec<_>>() {
                self.held_bytes -= size_of::<Pending>();
                self.copy_bytes(&mut item.private, copy.target, copy.source, copy.size);
                // From here on, every work-item of the group is ordered after the copy.
                for Place { object, offset } in [copy.target, copy.source] {
                    self.shadows[object as usize].backdate(offset, copy.size, copy.site, self.clocks.group_start);
                    self.histories[object as usize].backdate(offset, copy.size, copy.site, self.clocks.group_start);
                }
            }
        }
        Ok(())
    }

    pub(super) fn check_copies_done(&self) -> Ran {
        let Some(copy) = self.copies.first() else { return Ok(()) };
        let whereabouts = self.whereabouts(copy.site, self.clocks.first_item);
        Err(Kind::Race.because(format!("the kernel ends without waiting for the copy{whereabouts}")))
    }
}
