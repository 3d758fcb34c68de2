//! The order of execution: groups one after the other, and each work-item until it has to wait.

use super::Machine;
use super::access::BYTES_PER_STEP;
use super::item::Item;
use super::step::Pause;
use crate::interpreter::fault::{Fault, Kind, Ran, quote};
use crate::interpreter::program::{Code, Collective, Contents, ZERO};
use crate::interpreter::value::{Lane, Register, Space, mask};

/// The orderings in memory semantics. With none of them, a barrier orders nothing.
const ORDERINGS: u64 = 0x1e;

impl<'a> Machine<'a> {
    pub(super) fn launch(&mut self) -> Ran {
        if self.range.group_count() == 0 {
            return Ok(());
        }
        let mut first = Item::new(self.program, self.program.registers.clone());
        self.resume(&mut first)?;
        let registers = first.registers.clone();
        // The state of an ended work-item serves the next: a function writes each register before it reads it.
        let mut spare = vec![first];
        (0..self.range.group_count()).try_for_each(|group| self.run_group(group, &registers, &mut spare))
    }

    pub(super) fn tick(&mut self) -> Ran<u32> {
        self.clocks.now =
            self.clocks.now.checked_add(1).ok_or_else(|| Kind::CannotTell.because("there are too many barriers"))?;
        Ok(self.clocks.now)
    }

    fn run_group(&mut self, group: u32, registers: &[Lane], spare: &mut Vec<Item>) -> Ran {
        let (program, width) = (self.program, self.range.sub_group_size);
        let size = self.range.sizes(group).iter().product::<u64>() as u32;
        self.clocks.group_start = self.tick()?;
        self.clocks.group = [self.tick()?; 2];
        self.clocks.first_item = group * self.range.full_group();
        self.clocks.sub_groups = vec![[0; 2]; size.div_ceil(width) as usize];
        self.steps.total += program.objects.len() as u64 / 8;
        let mut built_ins = Vec::new();
        for (object, shadow) in program.objects.iter().zip(&mut self.shadows) {
            if let Contents::BuiltIn { which, scalar, lanes } = object.contents {
                built_ins.push((object.start, which, scalar, lanes));
            } else if object.space == Space::Local {
                self.shared.uninitialise(object);
                shadow.clear();
                self.steps.total += (object.size / BYTES_PER_STEP) as u64;
            }
        }

        let mut waiting = Vec::new();
        for local in 0..size {
            let mut item = match spare.pop() {
                Some(item) => item,
                None => {
                    self.hold(size_of_val(registers) + program.private_bytes * 6 + program.objects.len())?;
                    Item::new(program, registers.to_vec())
                }
            };
            (item.number, item.local, item.steps, item.fenced) = (self.clocks.first_item + local, local, 0, [0; 2]);
            self.steps.total += built_ins.len() as u64;
            for &(start, which, scalar, lanes) in &built_ins {
                let stride = scalar.bytes().next_power_of_two();
                for (lane, bits) in self.range.built_in(which, item.number).into_iter().take(lanes).enumerate() {
                    item.private.write(start + lane * stride, stride, Lane::known(bits & mask(scalar.bits)));
                }
            }
            self.enter(&mut item, 0, ZERO);
            if self.resume(&mut item)? == Pause::Ended { &mut *spare } else { &mut waiting }.push(item);
        }

        while !waiting.is_empty() {
            for sub_group in waiting.chunk_by_mut(|a, b| a.local / width == b.local / width) {
                let present = width.min(size - sub_group[0].local / width * width);
                self.run_sub_group(sub_group, present)?;
            }
            spare.extend(waiting.extract_if(.., |item| item.frames.is_empty()));
            let mut all: Vec<&mut Item> = waiting.iter_mut().collect();
            let Some(first) = all.first() else { break };
            let progress = first.progress(program);
            if all.len() < size as usize || all.iter().any(|item| item.progress(program) != progress) {
                let others: Vec<&Item> = all.iter().map(|item| &**item).collect();
                return Err(self.divergence(first, &others, 0..size));
            }
            self.meet(&mut all)?;
            spare.extend(waiting.extract_if(.., |item| item.frames.is_empty()));
        }
        self.check_copies_done()
    }

    /// Runs the work-items of a sub-group until each has ended or one that is furthest behind waits for the whole group.
    fn run_sub_group(&mut self, items: &mut [Item], present: u32) -> Ran {
        let (program, first_local) =
            (self.program, items[0].local / self.range.sub_group_size * self.range.sub_group_size);
        loop {
            let mut running: Vec<&mut Item> = items.iter_mut().filter(|item| !item.frames.is_empty()).collect();
            if running.iter().all(|item| self.collective_at(item).whole_group) {
                return Ok(());
            }
            let progress: Vec<_> = running.iter().map(|item| item.progress(program)).collect();
            self.steps.total += progress.iter().map(|key| 1 + key.len() as u64 / 16).sum::<u64>();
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
        self.collective(self.collective_at(items[0]), items).map_err(|fault| fault.and(&self.place(site, number)))?;
        items.iter_mut().try_for_each(|item| {
            item.pc += 1;
            self.resume(item).map(drop)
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
            .because(format!("{other} {deed}, and is waited for{}", self.place(site(waiter), waiter.number)))
    }

    /// What the work-item has fenced once it passes a fence with these operands: see [`Item::fenced`].
    pub(super) fn fenced(&self, item: &Item, scope: Register, semantics: Register) -> Ran<[u8; 2]> {
        let (scope, semantics) =
            (self.fixed(item, scope, "a scope")?, self.fixed(item, semantics, "memory semantics")?);
        let spaces = if semantics & ORDERINGS != 0 || self.options.lowered { (semantics >> 8) as u8 & 3 } else { 0 };
        // Scopes count from the widest: 2 is Workgroup and 3 is Subgroup.
        Ok([item.fenced[0] | if scope <= 3 { spaces } else { 0 }, item.fenced[1] | if scope <= 2 { spaces } else { 0 }])
    }

    pub(super) fn barrier(
        &mut self,
        items: &mut [&mut Item],
        whole_group: bool,
        scope: Register,
        semantics: Register,
    ) -> Ran {
        let mut common = [u8::MAX; 2];
        for item in items.iter_mut() {
            item.fenced = self.fenced(item, scope, semantics)?;
            common = [common[0] & item.fenced[0], common[1] & item.fenced[1]];
        }
        let now = self.tick()?;
        for fence in 0..2 {
            if whole_group && common[1] >> fence & 1 != 0 {
                self.clocks.group[fence] = now;
            } else if common[0] >> fence & 1 != 0 {
                items.iter().for_each(|item| {
                    self.clocks.sub_groups[(item.local / self.range.sub_group_size) as usize][fence] = now
                });
            }
        }
        Ok(())
    }
}
