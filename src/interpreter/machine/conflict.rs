//! Holds each access to shared memory against the earlier ones.

use super::Machine;
use super::access::Place;
use super::history::Link;
use super::item::Item;
use super::race::{Manner, Reach, Stamp, fence_index};
use super::shadow::{Access, Contention};
use crate::interpreter::fault::{Fault, Kind, Ran};
use crate::interpreter::number::{Holds, Number};
use crate::interpreter::value::{Cause, Lane, mask};

/// The shadow of a longer access could not be held.
const MAX_ACCESS_BYTES: usize = 64 << 20;

impl Machine<'_> {
    pub(super) fn stamp(&self, item: &Item, manner: Manner) -> Stamp {
        Stamp { clock: self.clocks.now, item: item.number, site: self.site, reach: Reach::Item, manner }
    }

    /// Checks an access for races, and remembers it.
    pub(super) fn record(
        &mut self,
        item: &Item,
        place: Place,
        size: usize,
        stamp: Stamp,
        writes: bool,
    ) -> Ran<Contention> {
        self.try_record(item, place, size, stamp, writes, false)?.map_err(|earlier| self.race(place, earlier, writes))
    }

    /// As `record` for a store of `lane`, which may meet other stores of the same value. Gives what is then there.
    pub(super) fn record_store(&mut self, item: &Item, place: Place, size: usize, lane: Lane) -> Ran<Lane> {
        let stamp = self.stamp(item, Manner::Plain);
        let Err(earlier) = self.try_record(item, place, size, stamp, true, false)? else { return Ok(lane) };
        let there = self.shared.read(self.program.objects[place.object as usize].start + place.offset, size);
        let Some(both) = either(there, lane, size as u32 * 8) else { return Err(self.race(place, earlier, true)) };
        self.try_record(item, place, size, stamp, true, true)?.map_err(|earlier| self.race(place, earlier, true))?;
        self.equal_stores.get_or_insert(self.site);
        Ok(both)
    }

    /// The inner error is the access that this one races with. One that `repeats` stores what is there already.
    #[inline]
    pub(super) fn try_record(
        &mut self,
        item: &Item,
        place: Place,
        size: usize,
        stamp: Stamp,
        writes: bool,
        repeats: bool,
    ) -> Ran<Result<Contention, Stamp>> {
        let (id, object) = (place.object as usize, &self.program.objects[place.object as usize]);
        if object.is_per_item() || object.read_only {
            return Ok(Ok(Contention::default()));
        }
        // Earlier accesses may have taken the shadows past the limit.
        self.hold(0)?;
        if size > MAX_ACCESS_BYTES {
            return Err(Kind::CannotTell.because("over 64 MiB are copied at once"));
        }
        let access = Access { offset: place.offset, size, writes, repeats, fence: fence_index(object.space), stamp };
        if self.choices.order.is_none() {
            return Ok(self.shadows[id].record(&access, &self.clocks, &mut self.held_bytes));
        }
        let (mut history, mut held) = (std::mem::take(&mut self.histories[id]), 0);
        let link = |earlier: &Stamp| self.link_to(item, &stamp, access.fence, earlier);
        let recorded = history.record(&access, link, &mut held);
        (self.histories[id], self.held_bytes) = (history, self.held_bytes + held);
        if recorded.is_ok_and(|contention| contention.is_handed_over) {
            let words = (0..size).step_by(2).map(|offset| Place { offset: place.offset + offset, ..place });
            self.learned.handed_over.extend(words);
        }
        Ok(recorded)
    }

    /// What orders `earlier` before an access that the work-item makes now.
    pub(super) fn link(&self, item: &Item, place: Place, earlier: &Stamp) -> Link {
        let memory = fence_index(self.program.objects[place.object as usize].space);
        self.link_to(item, &self.stamp(item, Manner::Plain), memory, earlier)
    }

    fn link_to(&self, item: &Item, access: &Stamp, memory: usize, earlier: &Stamp) -> Link {
        let (group_size, width) = (self.range.full_group(), self.range.sub_group_size);
        let is_own_group = earlier.item.wrapping_sub(self.clocks.first_item) < group_size;
        if is_own_group && self.clocks.unordered(earlier, access, memory).is_none() {
            Link::Fixed
        } else if self.handovers.orders(&item.synced.known, earlier, memory, group_size, width) {
            Link::Handover
        } else {
            Link::None
        }
    }

    fn race(&self, place: Place, earlier: Stamp, writes: bool) -> Box<Fault> {
        let (name, verb) =
            (self.name(&self.program.objects[place.object as usize]), if writes { "written" } else { "read" });
        let (offset, other) = (place.offset, self.whereabouts(earlier.site, earlier.item));
        let missing = if self.choices.order.is_some() { "barrier, or release and acquire," } else { "barrier" };
        Kind::Race.because(format!(
            "byte {offset} of {name} is used{other} and, with no {missing} for that memory between, {verb}"
        ))
    }

    /// A value that work-items update in the order in which they come. If it is a float, so are their sums rounded.
    pub(super) fn shared_lane(&self, lane: Lane, width: u32, holds: Holds) -> Lane {
        let is_float = self.options.checks.precision && matches!(width, 16 | 32 | 64);
        match is_float.then(|| Number::read(lane, width)).flatten() {
            Some(number) => Lane { leeway: number.leeway(holds, width), ..lane },
            None => lane,
        }
    }
}

/// The lane that stands for both, if they are the same but for how a device rounds.
fn either(there: Lane, stored: Lane, width: u32) -> Option<Lane> {
    let is_harmless = |lane: Lane| lane.unknown & mask(width) == 0 || lane.origin.cause().is_harmless();
    if there.bits != stored.bits {
        return None;
    }
    if is_harmless(there) && is_harmless(stored) {
        return Some(if there.unknown == 0 {
            stored
        } else {
            Lane { unknown: there.unknown | stored.unknown, ..there }
        });
    }
    let imprecise =
        [there, stored].into_iter().find(|lane| lane.unknown != 0 && lane.origin.cause() == Cause::Imprecise)?;
    let leeway = there.leeway.join(stored.leeway)?;
    Some(Lane { unknown: there.unknown | stored.unknown, leeway, ..imprecise })
}
