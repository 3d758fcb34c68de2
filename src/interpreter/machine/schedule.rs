//! The order of execution: groups one after the other, and each work-item until it has to wait.

use super::Machine;
use super::access::BYTES_PER_STEP;
use super::barrier::Fenced;
use super::item::{Item, State};
use super::race::MEMORIES;
use crate::interpreter::fault::{Fault, Kind, Ran, quote};
use crate::interpreter::program::{Code, Collective, Contents, KERNEL, LANES_PER_STEP, Object, ZERO};
use crate::interpreter::value::{Lane, Space, mask};

/// Looking through this many objects for a new group counts as a step.
const OBJECTS_PER_STEP: u64 = 8;

/// A group that has started.
pub struct Group {
    size: u32,
    /// Its work-items that have not ended, by local id.
    pub waiting: Vec<Item>,
    /// Their local ids in the run's order, if it has one.
    pub sequence: Vec<u32>,
}

impl<'a> Machine<'a> {
    pub(super) fn launch(&mut self) -> Ran {
        if self.range.group_count() == 0 {
            return Ok(());
        }
        let mut first = Item::new(self.program, self.program.registers.clone());
        // It runs the prologue, and every work-item starts with the registers that this leaves.
        self.resume(&mut first)?;
        let registers = first.registers.clone();
        // The state of an ended work-item serves the next: a function writes each register before it reads it.
        let mut spare = vec![first];
        if let Some(order) = self.choices.order {
            return self.launch_in_order(order, &registers, &mut spare);
        }
        (0..self.range.group_count()).try_for_each(|number| {
            let mut group = self.start_group(number, &registers, &mut spare)?;
            self.advance(&mut group, &mut spare).map(drop)
        })
    }

    /// Unless the run has an order, each work-item goes on at once until it has to wait.
    pub(super) fn start_group(&mut self, number: u32, registers: &[Lane], spare: &mut Vec<Item>) -> Ran<Group> {
        let (size, full_group) = (self.range.sizes(number).iter().product::<u64>() as u32, self.range.full_group());
        let built_ins = self.begin_group(number, size)?;
        let sequence = self.choices.order.map(|order| order.sequence.arrange(size, |number| number % full_group));
        let mut group = Group { size, waiting: Vec::new(), sequence: sequence.unwrap_or_default() };
        for local in 0..size {
            let mut item = match spare.pop() {
                Some(item) => item,
                None => {
                    self.hold(Item::footprint(self.program))?;
                    Item::new(self.program, registers.to_vec())
                }
            };
            self.begin_item(&mut item, local, &built_ins);
            self.let_go(&mut item)?;
            if item.has_ended() { spare.push(item) } else { group.waiting.push(item) }
        }
        Ok(group)
    }

    fn let_go(&mut self, item: &mut Item) -> Ran {
        item.state = State::Ready;
        if self.choices.order.is_some() { Ok(()) } else { self.resume(item) }
    }

    /// Runs the group until it ends, or until it can go on only with work-items that have given way. Tells which.
    pub(super) fn advance(&mut self, group: &mut Group, spare: &mut Vec<Item>) -> Ran<bool> {
        let (program, width, size) = (self.program, self.range.sub_group_size, group.size);
        while !group.waiting.is_empty() {
            self.resume_ready(group)?;
            let waiting = &mut group.waiting;
            for sub_group in waiting.chunk_by_mut(|a, b| a.local / width == b.local / width) {
                let present = width.min(size - sub_group[0].local / width * width);
                self.run_sub_group(sub_group, present)?;
            }
            spare.extend(waiting.extract_if(.., |item| item.has_ended()));
            if waiting.iter().any(|item| item.state == State::Ready) {
                continue;
            }
            let yielded = waiting.iter_mut().filter(|item| item.state == State::Yielded);
            if yielded.map(|item| item.state = State::Ready).count() > 0 {
                return Ok(false);
            }
            let mut all: Vec<&mut Item> = waiting.iter_mut().collect();
            let Some(first) = all.first() else { break };
            let progress = first.progress(program);
            if all.len() < size as usize || all.iter().any(|item| item.progress(program) != progress) {
                let others: Vec<&Item> = all.iter().map(|item| &**item).collect();
                return Err(self.divergence(first, &others, 0..size));
            }
            self.meet(&mut all)?;
            spare.extend(waiting.extract_if(.., |item| item.has_ended()));
        }
        self.check_copies_done().map(|()| true)
    }

    /// Starts the group's clocks and gives it fresh local memory. The result is the program's built-in variables.
    fn begin_group(&mut self, group: u32, size: u32) -> Ran<Vec<&'a Object>> {
        self.clocks.group_start = self.tick()?;
        self.clocks.group = [self.tick()?; MEMORIES];
        self.clocks.arrived = [0; MEMORIES];
        self.clocks.first_item = group * self.range.full_group();
        self.clocks.sub_groups = vec![[0; MEMORIES]; size.div_ceil(self.range.sub_group_size) as usize];
        self.steps.total += self.program.objects.len() as u64 / OBJECTS_PER_STEP;
        let mut built_ins = Vec::new();
        for (id, object) in self.program.objects.iter().enumerate() {
            if let Contents::BuiltIn { .. } = object.contents {
                built_ins.push(object);
            } else if object.space == Space::Local {
                self.shared.uninitialise(object);
                self.shadows[id].clear();
                self.histories[id].clear();
                self.steps.total += (object.size / BYTES_PER_STEP) as u64;
            }
        }
        Ok(built_ins)
    }

    /// Makes `item` the group's work-item `local`, at the start of the kernel.
    fn begin_item(&mut self, item: &mut Item, local: u32, built_ins: &[&Object]) {
        item.number = self.clocks.first_item + local;
        item.local = local;
        item.steps = 0;
        item.fenced = Fenced::NOTHING;
        (item.atomics, item.idle_atomics) = (0, 0);
        item.unfenced_pixels.clear();
        if self.choices.order.is_some() {
            *item.synced = Default::default();
        }
        self.steps.total += built_ins.len() as u64;
        for object in built_ins {
            let Contents::BuiltIn { which, scalar, lanes } = object.contents else { continue };
            let stride = scalar.bytes().next_power_of_two();
            for (lane, bits) in self.range.built_in(which, item.number).into_iter().take(lanes).enumerate() {
                item.private.write(object.start + lane * stride, stride, Lane::known(bits & mask(scalar.bits)));
            }
        }
        self.enter(item, KERNEL, ZERO);
    }

    /// Runs the work-items of a sub-group until each has ended or waits for the whole group. Those that are
    /// furthest behind go first, so that they catch up. The sub-group has `present` work-items, ended ones included.
    fn run_sub_group(&mut self, items: &mut [Item], present: u32) -> Ran {
        let (program, first_local) =
            (self.program, items[0].local / self.range.sub_group_size * self.range.sub_group_size);
        loop {
            let mut running: Vec<&mut Item> = items.iter_mut().filter(|item| !item.has_ended()).collect();
            let is_on_its_way = running.iter().any(|item| item.state != State::Waiting);
            if is_on_its_way || running.iter().all(|item| self.collective_at(item).whole_group) {
                return Ok(());
            }
            let progress: Vec<_> = running.iter().map(|item| item.progress(program)).collect();
            self.steps.total += progress.iter().map(|key| 1 + key.len() / LANES_PER_STEP).sum::<usize>() as u64;
            let Some((behind, least)) = progress.iter().enumerate().min_by_key(|(_, key)| *key) else { return Ok(()) };
            let collective = self.collective_at(running[behind]);
            let together = progress.iter().filter(|key| *key == least).count();
            if collective.whole_group || (collective.needs_all && together < present as usize) {
                let others: Vec<&Item> = running.iter().map(|item| &**item).collect();
                return Err(self.divergence(others[behind], &others, first_local..first_local + present));
            }
            let mut keys = progress.iter();
            running.retain(|_| keys.next() == Some(least));
            self.meet(&mut running)?;
        }
    }

    fn collective_at(&self, item: &Item) -> &'a Collective {
        match &self.program.steps[item.pc as usize].code {
            Code::Collective(collective) => collective,
            _ => unreachable!("a work-item waits only at a collective step"),
        }
    }

    /// Takes the step that these work-items wait at, and lets each run on.
    fn meet(&mut self, items: &mut [&mut Item]) -> Ran {
        let (site, number) = (self.program.steps[items[0].pc as usize].site, items[0].number);
        self.site = site;
        self.collective(self.collective_at(items[0]), items)
            .map_err(|fault| fault.and(&self.whereabouts(site, number)))?;
        items.iter_mut().try_for_each(|item| {
            item.pc += 1;
            self.let_go(item)
        })
    }

    /// Not all of `locals` are with `waiter`. Those that are not among `others` have ended.
    fn divergence(&self, waiter: &Item, others: &[&Item], mut locals: std::ops::Range<u32>) -> Box<Fault> {
        let site = |item: &Item| self.program.steps[item.pc as usize].site;
        let progress = waiter.progress(self.program);
        let (local, deed) = match others.iter().find(|other| other.progress(self.program) != progress) {
            Some(other) if other.pc == waiter.pc => {
                (other.local, "comes in another iteration or through another call".into())
            }
            Some(other) => (other.local, format!("goes on to {}", quote(self.module, site(other)))),
            None => {
                let ended = locals.find(|&local| others.binary_search_by_key(&local, |other| other.local).is_err());
                (ended.unwrap_or(0), "ends".into())
            }
        };
        let other = self.range.name(self.clocks.first_item + local);
        Kind::Divergence
            .because(format!("{other} {deed}, and is waited for{}", self.whereabouts(site(waiter), waiter.number)))
    }
}
