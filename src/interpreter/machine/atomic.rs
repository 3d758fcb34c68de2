//! Atomics. Where work-items may come in any order, what each finds is open, and so is what stays in memory unless
//! their updates commute.

use rspirv::spirv::Scope;

use super::Machine;
use super::barrier::Fenced;
use super::item::Item;
use super::race::{Manner, Reach, fence_index};
use crate::interpreter::fault::{Kind, Ran};
use crate::interpreter::program::{Atomic, AtomicAction};
use crate::interpreter::value::{Cause, Lane, ObjectId, Space, mask};

/// Where and when atomics met in no fixed order.
#[derive(PartialEq, Eq, Hash)]
pub struct Contended {
    object: ObjectId,
    offset: usize,
    /// The clock of the group's last barrier. `None` if several groups met, which no barrier limits.
    since: Option<u32>,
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
}
