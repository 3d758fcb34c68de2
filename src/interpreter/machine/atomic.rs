//! Atomics. Where work-items may come in any order, what each finds is open, and so is what stays in memory unless
//! their updates commute. If that leaves the output open, the launch is run again in one order after another.

use rspirv::spirv::Scope;

use super::Machine;
use super::access::Place;
use super::barrier::Fenced;
use super::item::Item;
use super::race::{Manner, Reach, fence_index};
use crate::interpreter::combine::Combine;
use crate::interpreter::fault::{Kind, Ran};
use crate::interpreter::number::Number;
use crate::interpreter::program::{Atomic, AtomicAction, Shape};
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

/// A work-item that finds nothing new this many times in a row is waiting for another.
const MAX_IDLE_ATOMICS: u32 = 1024;

/// Whether a write leaves the same whether it comes before or after an `earlier` one.
pub fn commutes(earlier: Option<Manner>, manner: Manner, old: Lane, new: Lane) -> bool {
    match (earlier, manner) {
        (None, _) => true,
        (Some(Manner::AtomicSet), Manner::AtomicSet) => old.unknown == 0 && old.bits == new.bits,
        (Some(other), _) => other == manner && manner != Manner::AtomicOther,
    }
}

impl Machine<'_> {
    /// Tells whether the work-item now gives way to others.
    pub(super) fn atomic(&mut self, item: &mut Item, atomic: &Atomic) -> Ran<bool> {
        let (size, writes) = (atomic.scalar.bytes(), atomic.action.writes());
        let manner = match atomic.action {
            // Producers write Workgroup for OpenCL 1.2's atomics, which span the device, so only narrower scopes count.
            _ if self.fixed(item, atomic.scope, "a scope")? > Scope::Workgroup as u64 => Manner::Plain,
            AtomicAction::Load | AtomicAction::Volatile => Manner::AtomicLoad,
            AtomicAction::Store | AtomicAction::Exchange => Manner::AtomicSet,
            AtomicAction::CompareExchange { .. } => Manner::AtomicOther,
            AtomicAction::Update(combine) => Manner::AtomicUpdate(combine),
        };
        let via = (item.registers[atomic.pointer.register as usize], &atomic.pointer);
        let place = self.locate(item, via, size as u64, writes)?;
        if self.program.objects[place.object as usize].space == Space::Private {
            return match (atomic.action, atomic.to) {
                (AtomicAction::Volatile, Some(to)) => {
                    self.load(item, to, via, &Shape::row(atomic.scalar, 1)).map(|()| false)
                }
                _ => Err(Kind::WrongSpace.because("an atomic is applied to private memory")),
            };
        }
        if self.holds_pointer[place.object as usize].is_some() {
            self.expose();
        }
        item.fenced = Fenced::NOTHING;
        let old = self.atomic_value(item, atomic, place);
        let [found, left] = match self.choices.order {
            Some(order) => self.ordered_atomic(item, atomic, place, manner, order)?,
            None => self.unordered_atomic(item, atomic, place, manner)?,
        };
        if writes {
            self.note_stored(place, size, atomic.scalar.is_float());
            let (memory, at) = self.memory(&mut item.private, place);
            memory.write(at, size, left);
        }
        if let Some(to) = atomic.to {
            self.reading_atomic.get_or_insert(self.site);
            item.registers[to as usize] = found;
        }
        let changes = left.bits != old.bits;
        item.atomics = item.atomics.saturating_add(1);
        item.idle_atomics = if changes { 0 } else { item.idle_atomics.saturating_add(atomic.to.is_some().into()) };
        match self.choices.order {
            Some(order) => {
                self.contenders.extend((item.atomics == 1).then_some(item.number));
                Ok(self.gives_way(item, order, changes))
            }
            None if item.idle_atomics > MAX_IDLE_ATOMICS => {
                Err(Kind::AtomicOrder.because("a work-item waits for another"))
            }
            None => Ok(false),
        }
    }

    pub(super) fn atomic_value(&mut self, item: &mut Item, atomic: &Atomic, place: Place) -> Lane {
        let (memory, at) = self.memory(&mut item.private, place);
        let lane = memory.read(at, atomic.scalar.bytes());
        Lane { bits: lane.bits & mask(atomic.scalar.bits), ..lane }
    }

    /// Gives what the atomic finds and what it leaves, in whatever order the work-items come.
    fn unordered_atomic(&mut self, item: &mut Item, atomic: &Atomic, place: Place, manner: Manner) -> Ran<[Lane; 2]> {
        let stamp = self.stamp(item, manner);
        let contention = self.record(item, place, atomic.scalar.bytes(), stamp, atomic.action.writes())?;
        let here = |since| Contended { object: place.object, offset: place.offset, since };
        let last_barrier = Some(self.clocks.group[fence_index(self.program.objects[place.object as usize].space)]);
        if let Some(reach) = contention.reach
            && self.learned.contended.insert(here(if reach == Reach::Launch { None } else { last_barrier }))
        {
            self.hold(size_of::<Contended>())?;
        }
        let (old, open) = (self.atomic_value(item, atomic, place), Lane::undefined(Cause::Order, self.site));
        let new = self.updated(item, atomic, place, old, contention.writer.is_some())?;
        let is_contended = [None, last_barrier].iter().any(|&since| self.learned.contended.contains(&here(since)));
        let stays = !atomic.action.writes() || commutes(contention.writer, manner, old, new);
        Ok([if is_contended { open } else { old }, if stays { new } else { open }])
    }

    /// What the atomic makes of `old`. If it `is_contended`, other work-items' updates may come before or after it.
    pub(super) fn updated(
        &mut self,
        item: &Item,
        atomic: &Atomic,
        place: Place,
        old: Lane,
        is_contended: bool,
    ) -> Ran<Lane> {
        let (value, scalar) = (item.registers[atomic.value as usize], atomic.scalar);
        Ok(match atomic.action {
            AtomicAction::Load | AtomicAction::Volatile => old,
            AtomicAction::Store | AtomicAction::Exchange => value,
            AtomicAction::Update(Combine::Add) if scalar.is_float() => {
                self.add_float(place, atomic, [old, value], is_contended)?
            }
            // OpenCL 1.2 has no atomic load, so code adds 0, to the bits of a float too.
            AtomicAction::Update(it)
                if !scalar.is_float() && value.unknown == 0 && value.bits == it.identity(scalar).bits =>
            {
                old
            }
            AtomicAction::Update(combine) => self.arithmetic.combine(combine, scalar, old, value, self.site),
            AtomicAction::CompareExchange { expected, .. } => {
                let expected = item.registers[expected as usize];
                Lane::worst([old, expected]).map_or(if old.bits == expected.bits { value } else { old }, Lane::smeared)
            }
        })
    }

    fn add_float(&mut self, place: Place, atomic: &Atomic, [old, value]: [Lane; 2], is_contended: bool) -> Ran<Lane> {
        let is_local = self.program.objects[place.object as usize].space == Space::Local;
        let (width, site, key) = (atomic.scalar.bits, self.site, (place, is_local.then_some(self.clocks.first_item)));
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
