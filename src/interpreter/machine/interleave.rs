//! Runs the groups in a given order, and sets one aside while its work-items wait for another's.

use std::collections::VecDeque;
use std::mem;

use super::Machine;
use super::access::BYTES_PER_STEP;
use super::bytes::Bytes;
use super::history::History;
use super::item::{Item, State};
use super::order::Order;
use super::race::Clocks;
use super::schedule::Group;
use super::shared_copy::Pending;
use crate::interpreter::fault::Ran;
use crate::interpreter::program::Object;
use crate::interpreter::value::{Lane, Space};

/// How many groups take turns in an order that interleaves.
const RESIDENT_GROUPS: usize = 4;

/// In such an order, a work-item gives way after each of this many atomics. If it went on doing so, every loop of
/// compare-and-swap would lose against all the others, and take time in proportion to their number.
const TURNS: u32 = 8;

/// A work-item spins if this many atomics in a row change nothing.
const PATIENCE: u32 = 4;

/// It gives way after this many atomics in any case.
const LONG_TURN: u32 = 256;

/// After this many rounds in which all spin, each for twice as long, one is left to spend its budget.
const MAX_IDLE_ROUNDS: usize = 11;

/// A group that is not running, with all that is its own.
struct Parked {
    group: Group,
    clocks: Clocks,
    copies: Vec<Pending>,
    /// For each local object.
    memory: Vec<(Bytes, History)>,
}

/// How the work-items are getting on.
#[derive(Default)]
pub struct Turns {
    /// Something has happened in this turn that another work-item may wait for.
    is_eventful: bool,
    /// In a row, in which nothing has.
    idle_rounds: usize,
}

impl<'a> Machine<'a> {
    pub(super) fn launch_in_order(&mut self, order: Order, registers: &[Lane], spare: &mut Vec<Item>) -> Ran {
        let (count, full_group) = (self.range.group_count(), self.range.full_group());
        self.hold(count as usize * size_of::<u32>())?;
        let mut unstarted = order.sequence.arrange(count, |number| number / full_group).into_iter();
        let (mut parked, mut idle_turns) = (VecDeque::new(), 0);
        loop {
            let has_room = parked.len() < if order.interleaves { RESIDENT_GROUPS } else { 1 };
            let next = if has_room || idle_turns >= parked.len() { unstarted.next() } else { None };
            self.turns = Turns { is_eventful: next.is_some(), idle_rounds: idle_turns / parked.len().max(1) };
            let mut group = match next {
                Some(number) => self.start_group(number, registers, spare)?,
                None => match parked.pop_front() {
                    Some(waiting) => self.unpark(waiting),
                    None => return Ok(()),
                },
            };
            let has_ended = self.advance(&mut group, spare)?;
            idle_turns = if has_ended || self.turns.is_eventful { 0 } else { idle_turns + 1 };
            if !has_ended {
                parked.push_back(self.park(group)?);
            }
        }
    }

    /// Whether the work-item gives way after an atomic, which `changes` memory or not.
    pub(super) fn gives_way(&mut self, item: &mut Item, order: Order, changes: bool) -> bool {
        let takes_turns = order.interleaves && item.atomics <= TURNS;
        self.turns.is_eventful |= changes || takes_turns;
        let is_stuck = !self.turns.is_eventful && self.turns.idle_rounds > MAX_IDLE_ROUNDS;
        let spins = item.idle_atomics >= PATIENCE << self.turns.idle_rounds.min(MAX_IDLE_ROUNDS) && !is_stuck;
        if spins {
            item.idle_atomics = 0;
        }
        takes_turns || spins || (changes && item.atomics.is_multiple_of(LONG_TURN))
    }

    /// Lets each work-item that is ready run until it has to wait.
    pub(super) fn resume_ready(&mut self, group: &mut Group) -> Ran {
        for &local in &group.sequence {
            if let Ok(index) = group.waiting.binary_search_by_key(&local, |item| item.local)
                && group.waiting[index].state == State::Ready
            {
                self.resume(&mut group.waiting[index])?;
            }
        }
        Ok(())
    }

    fn local_objects(&self) -> impl Iterator<Item = (usize, &'a Object)> + use<'a> {
        self.program.objects.iter().enumerate().filter(|(_, object)| object.space == Space::Local)
    }

    fn local_bytes(&self) -> usize {
        self.local_objects().map(|(_, object)| object.size).sum()
    }

    fn park(&mut self, group: Group) -> Ran<Parked> {
        self.hold(self.local_bytes() * Bytes::HELD_PER_BYTE)?;
        self.steps.total += (self.local_bytes() / BYTES_PER_STEP) as u64;
        let take = |(id, object): (usize, &Object)| (self.shared.part(object.start, object.size), id);
        let memory: Vec<_> = self.local_objects().map(take).collect();
        let memory = memory.into_iter().map(|(bytes, id)| (bytes, mem::take(&mut self.histories[id]))).collect();
        Ok(Parked { group, clocks: self.clocks.clone(), copies: mem::take(&mut self.copies), memory })
    }

    fn unpark(&mut self, Parked { group, clocks, copies, memory }: Parked) -> Group {
        self.held_bytes -= self.local_bytes() * Bytes::HELD_PER_BYTE;
        for ((id, object), (bytes, history)) in self.local_objects().zip(memory) {
            self.shared.paste(object.start, &bytes);
            self.held_bytes -= mem::replace(&mut self.histories[id], history).held_in_cells();
        }
        (self.clocks, self.copies) = (Clocks { now: self.clocks.now, ..clocks }, copies);
        group
    }
}
