//! Atomics. Where work-items may come in any order, what each finds is open, and so is what stays in memory unless
//! their updates commute.

use rspirv::spirv::Scope;

use super::Machine;
use super::access::Place;
use super::barrier::Fenced;
use super::item::Item;
use super::race::{Manner, Reach, fence_index};
use crate::interpreter::combine::Combine;
use crate::interpreter::fault::{Kind, Ran};
use crate::interpreter::number::Number;
use crate::interpreter::program::{Atomic, AtomicAction};
use crate::interpreter::total::Total;
use crate::interpreter::value::{Cause, Lane, ObjectId, Space, mask};

/// Where and when atomics met in no fixed order.
#[derive(PartialEq, Eq, Hash)]
pub struct Contended {
    object: ObjectId,
    offset: usize,
    /// The clock of the group's last barrier. `None` if several groups met, which no barrier limits.
    since: Option<u32>,
}

/// The floats that atomics have added in one place since something else wrote there.
pub struct Added {
    total: Total,
    /// Whether they could have come in another order.
    is_contended: bool,
    /// The bits that the last one left.
    left: u64,
}

impl Machine<'_> {
    pub(super) fn atomic(&mut self, item: &mut Item, atomic: &Atomic) -> Ran {
        let (size, site) = (atomic.scalar.bytes(), self.site);
        let manner = match atomic.action {
            // Producers write Workgroup for OpenCL 1.2's atomics, which span the device, so only narrower scopes count.
            _ if self.fixed(item, atomic.scope, "a scope")? > Scope::Workgroup as u64 => Manner::Plain,
            AtomicAction::Load => Manner::AtomicLoad,
            AtomicAction::Exchange => Manner::AtomicSet,
            AtomicAction::CompareExchange { .. } => Manner::AtomicOther,
            AtomicAction::Update(combine) => Manner::AtomicUpdate(combine),
        };
        let writes = !matches!(atomic.action, AtomicAction::Load);
        let via = (item.registers[atomic.pointer.register as usize], &atomic.pointer);
        let place = self.locate(item, via, size as u64, writes)?;
        let space = self.program.objects[place.object as usize].space;
        if space == Space::Private {
            return Err(Kind::WrongSpace.because("an atomic is applied to private memory"));
        }
        if self.holds_pointer[place.object as usize].is_some() {
            self.expose();
        }
        item.fenced = Fenced::NOTHING;
        let contention = self.record(place, size, self.stamp(item, manner), writes)?;
        let here = |since| Contended { object: place.object, offset: place.offset, since };
        let last_barrier = Some(self.clocks.group[fence_index(space)]);
        if let Some(reach) = contention.reach
            && self.contended.insert(here(if reach == Reach::Launch { None } else { last_barrier }))
        {
            self.hold(size_of::<Contended>())?;
        }

        let (memory, at) = self.memory(&mut item.private, place);
        let (mut old, value) = (memory.read(at, size), item.registers[atomic.value as usize]);
        old.bits &= mask(atomic.scalar.bits);
        let new = match atomic.action {
            AtomicAction::Load => old,
            AtomicAction::Exchange => value,
            AtomicAction::Update(Combine::Add) if atomic.scalar.is_float() => {
                self.add_float(place, atomic, [old, value], contention.writer.is_some())?
            }
            AtomicAction::Update(combine) => self.arithmetic.combine(combine, atomic.scalar, old, value, site),
            AtomicAction::CompareExchange { expected } => {
                let expected = item.registers[expected as usize];
                Lane::worst([old, expected]).map_or(if old.bits == expected.bits { value } else { old }, Lane::smeared)
            }
        };
        let commutes = match (contention.writer, manner) {
            (None, _) => true,
            (Some(Manner::AtomicSet), Manner::AtomicSet) => old.unknown == 0 && old.bits == new.bits,
            (Some(other), _) => other == manner && manner != Manner::AtomicOther,
        };
        let open = Lane::undefined(Cause::Order, site);
        if writes {
            let (memory, at) = self.memory(&mut item.private, place);
            memory.write(at, size, if commutes { new } else { open });
        }
        if let Some(to) = atomic.to {
            self.reads_atomics = true;
            let is_contended = self.contended.contains(&here(None)) || self.contended.contains(&here(last_barrier));
            item.registers[to as usize] = if is_contended { open } else { old };
        }
        Ok(())
    }

    fn add_float(&mut self, place: Place, atomic: &Atomic, [old, value]: [Lane; 2], is_contended: bool) -> Ran<Lane> {
        let (width, site, key) = (atomic.scalar.bits, self.site, (place.object, place.offset));
        let mut sum = self.arithmetic.combine(Combine::Add, atomic.scalar, old, value, site);
        let [Some(first), Some(term), Some(in_order)] = [old, value, sum].map(|lane| Number::read(lane, width)) else {
            return Ok(sum);
        };
        let mut added = match self.added.remove(&key) {
            Some(added) if added.left == old.bits => added,
            stale => {
                self.hold(if stale.is_some() { 0 } else { 2 * size_of::<Added>() })?;
                let mut total = Total::new(width, self.arithmetic.flushes);
                total.add(first);
                Added { total, is_contended: false, left: 0 }
            }
        };
        added.total.add(term);
        added.is_contended |= is_contended;
        if added.is_contended {
            sum = self.arithmetic.settle(added.total.number(in_order.usual), width, site);
        }
        self.added.insert(key, Added { left: sum.bits, ..added });
        Ok(sum)
    }
}
