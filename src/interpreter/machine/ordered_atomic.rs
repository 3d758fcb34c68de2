//! Atomics in a run that has one order: each finds a value, and may release and acquire.

use rspirv::spirv::{MemorySemantics as Semantics, Scope};

use super::Machine;
use super::access::Place;
use super::atomic::commutes;
use super::barrier::{ACQUIRES, RELEASES, memories};
use super::history::Spot;
use super::item::Item;
use super::order::Order;
use super::race::{MEMORIES, Manner, fence_index};
use crate::interpreter::fault::Ran;
use crate::interpreter::number::Holds;
use crate::interpreter::program::{Atomic, AtomicAction};
use crate::interpreter::value::{Cause, Lane};

/// Keeping track of one takes about as long as this many steps, and one for each byte of what its work-item knows.
const STEPS_PER_ATOMIC: u64 = 32;

/// What an atomic's scope and semantics say.
struct Ordering {
    semantics: Semantics,
    is_wide: bool,
    /// Some producers leave the atomic's own memory out of its semantics.
    own_memory: usize,
}

impl Ordering {
    /// The memories that it orders in one of these ways.
    fn memories(&self, ways: Semantics) -> impl Iterator<Item = usize> {
        let is_named =
            |memory: &usize| *memory == self.own_memory || memories(self.semantics.bits()).any(|it| it == *memory);
        (0..MEMORIES).filter(is_named).filter(move |_| self.semantics.intersects(ways))
    }
}

impl Machine<'_> {
    /// Gives what the atomic finds, and what it leaves.
    pub(super) fn ordered_atomic(
        &mut self,
        item: &mut Item,
        atomic: &Atomic,
        place: Place,
        manner: Manner,
        order: Order,
    ) -> Ran<[Lane; 2]> {
        self.charge(item, STEPS_PER_ATOMIC + item.synced.known.bytes() as u64)?;
        let (old, mut semantics) = (self.atomic_value(item, atomic, place), atomic.semantics);
        let (mut writes, mut new) = (atomic.action.writes(), None);
        if let AtomicAction::CompareExchange { expected, on_failure } = atomic.action {
            // However a device rounds a float, a copy of it has the same bits.
            let expected = item.registers[expected as usize];
            if old.is_fixed_but_for_rounding() && expected.is_fixed_but_for_rounding() {
                (writes, new) = (old.bits == expected.bits, Some(item.registers[atomic.value as usize]));
                semantics = if writes { semantics } else { on_failure };
            }
        }
        let ordering = Ordering {
            semantics: Semantics::from_bits_truncate(self.fixed(item, semantics, "memory semantics")? as u32),
            is_wide: self.fixed(item, atomic.scope, "a scope")? < Scope::Workgroup as u64,
            own_memory: fence_index(self.program.objects[place.object as usize].space),
        };
        let spot = self.histories[place.object as usize].spots.remove(&place.offset);
        self.hold(if spot.is_some() { 0 } else { 2 * size_of::<Spot>() })?;
        let mut spot = spot.unwrap_or_default();
        spot.is_read |= atomic.to.is_some();

        // What it acquires comes before the access itself, unless the access finds an older value.
        let may_be_stale = order.reads_stale
            && !atomic.action.writes()
            && !ordering.semantics.contains(Semantics::SEQUENTIALLY_CONSISTENT)
            && !item.synced.is_sequential;
        let is_store = matches!(atomic.action, AtomicAction::Store);
        let is_stale = may_be_stale && self.misses_last_write(item, place);
        if !is_stale && !is_store {
            self.acquire(item, &spot, &ordering);
        }
        let contention = self.record(item, place, atomic.scalar.bytes(), self.stamp(item, manner), writes)?;
        self.tick()?;
        let found = spot.before.filter(|_| is_stale).unwrap_or(old);
        let mut left = old;
        if writes {
            left = new.map_or_else(|| self.updated(item, atomic, place, old, true), Ok)?;
            // No other run need show it, but what nobody looks at is open if its writes do not commute.
            if !spot.is_read && !commutes(contention.writer, manner, old, left) {
                left = Lane::undefined(Cause::Order, self.site);
            }
            spot.before = Some(old);
            self.release(item, &mut spot, &ordering, is_store)?;
            // It acquires its own release too, which a barrier can then pass on with the others.
            if !is_store {
                self.acquire(item, &spot, &ordering);
            }
        }
        self.histories[place.object as usize].spots.insert(place.offset, spot);
        let holds = if new.is_some() { Holds::Exchanged } else { Holds::Shared };
        Ok([self.shared_lane(found, atomic.scalar.bits, holds), left])
    }

    fn misses_last_write(&mut self, item: &Item, place: Place) -> bool {
        let mut history = std::mem::take(&mut self.histories[place.object as usize]);
        let misses = history.has_unseen_write(place.offset, |earlier| self.link(item, place, earlier));
        self.histories[place.object as usize] = history;
        misses
    }

    fn acquire(&self, item: &mut Item, spot: &Spot, ordering: &Ordering) {
        let Some(chain) = spot.chain else { return };
        self.handovers.see(&mut item.synced, chain, &self.clocks);
        for memory in ordering.memories(ACQUIRES) {
            self.handovers.acquire(&mut item.synced.known, chain, memory, ordering.is_wide, &self.clocks);
        }
    }

    fn release(&mut self, item: &mut Item, spot: &mut Spot, ordering: &Ordering, is_store: bool) -> Ran {
        // A store ends the chain, unless its work-item has a part in it, as the holder of a lock does.
        let goes_on =
            |chain: &u32| spot.releaser == item.number || self.handovers.has_acquired(&item.synced.known, *chain);
        spot.chain = spot.chain.filter(|chain| !is_store || goes_on(chain));
        let own = ordering.memories(RELEASES);
        let own = own.map(|memory| (memory, item.synced.release(&self.clocks, item.number, memory, ordering.is_wide)));
        let fenced = (0..MEMORIES).flat_map(|memory| item.synced.fenced(memory).map(move |it| (memory, it.clone())));
        for (memory, release) in own.chain(fenced).collect::<Vec<_>>() {
            spot.releaser = item.number;
            let held =
                self.handovers.publish(*spot.chain.get_or_insert(self.clocks.now), memory, &release, &self.clocks);
            self.hold(held)?;
        }
        Ok(())
    }
}
