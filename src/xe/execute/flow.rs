//! Control flow. Lanes that branch away wait at their target, and run again when the thread gets there.
//!
//! An instruction's first label, JIP, is where the thread goes when no lane is left. Its second, UIP, is the target.

use super::{Step, Thread};
use crate::xe::instruction::{Flow, Place};
use crate::xe::{Ran, unknown};

const DEEPEST_CALL: usize = 100_000;

/// A call that has not returned.
pub struct Frame {
    /// The lanes that ran in the caller, whether or not they took the call.
    active: u32,
    waiting: Vec<(usize, u32)>,
    /// What the call left in its destination: the address to return to, and the lanes.
    link: u64,
}

impl Thread {
    #[inline]
    pub(super) fn wake(&mut self, index: usize) {
        if let Some(found) = self.waiting.iter().position(|(at, _)| *at == index) {
            self.active |= self.waiting.swap_remove(found).1;
        }
    }

    fn park(&mut self, lanes: u32, index: usize) {
        self.active &= !lanes;
        match self.waiting.iter_mut().find(|(at, _)| *at == index) {
            Some((_, waiting)) => *waiting |= lanes,
            None if lanes != 0 => self.waiting.push((index, lanes)),
            None => {}
        }
    }
}

impl Step<'_, '_> {
    pub(super) fn flow(&mut self, flow: Flow) -> Ran {
        let (instruction, program) = (self.instruction, self.machine.program);
        let label = |index: usize| program.index_of(instruction.labels[index]);
        let (takers, next) = (self.takers(flow)?, self.thread.next);
        let thread = &mut *self.thread;
        match flow {
            Flow::Jmpi => {
                thread.next = if takers == 0 { next } else { label(0)? };
                return Ok(());
            }
            Flow::Call | Flow::Calla => return if takers == 0 { Ok(()) } else { self.call(flow, takers) },
            Flow::Ret => return self.ret(takers),
            Flow::GotoBack | Flow::While => {
                let target = label(usize::from(flow == Flow::GotoBack))?;
                if target >= next {
                    return unknown("a loop that jumps forward");
                }
                if takers != 0 {
                    thread.park(thread.active & !takers, next);
                    thread.next = target;
                }
                return Ok(());
            }
            Flow::Goto if label(1)? < next => return unknown("a plain goto that jumps back"),
            Flow::Goto | Flow::Cont => thread.park(takers, label(1)?),
            // Its target is the loop's `while`.
            Flow::Break => thread.park(takers, label(1)? + 1),
            Flow::If => thread.park(thread.active & !takers, label(0)?),
            Flow::Else => {
                thread.park(thread.active, label(0)?);
                thread.wake(next);
            }
            Flow::Join | Flow::Endif => {}
        }
        if thread.active == 0 {
            thread.next = label(0)?;
        }
        Ok(())
    }

    /// The active lanes whose predicate holds. A scalar jump or call takes the whole thread or none of it.
    fn takers(&mut self, flow: Flow) -> Ran<u32> {
        let (instruction, active) = (self.instruction, self.thread.active);
        if flow == Flow::Jmpi {
            return Ok(self.predicated(1));
        }
        if instruction.size == 1 && instruction.ignores_mask && matches!(flow, Flow::Call | Flow::Calla | Flow::Ret) {
            return if active == 0 { unknown("a scalar call with no lane") } else { Ok(active * self.predicated(1)) };
        }
        if instruction.ignores_mask || active & !(self.all_lanes() << instruction.first_channel) != 0 {
            return unknown("a branch that does not cover the active lanes");
        }
        Ok(self.enabled() << instruction.first_channel)
    }

    fn call(&mut self, flow: Flow, takers: u32) -> Ran {
        let (instruction, program) = (self.instruction, self.machine.program);
        let target = match (instruction.labels.first(), instruction.sources.first()) {
            (Some(&address), _) if flow == Flow::Call => address,
            (_, Some(source)) if flow == Flow::Calla => self.bits(source, 0)? as u32,
            (_, Some(source)) => instruction.address.wrapping_add(self.bits(source, 0)? as u32),
            _ => return unknown("a call of such a target"),
        };
        let (Place::Direct(at, _), Some(after)) =
            (instruction.destination.place, program.instructions.get(self.thread.next))
        else {
            return unknown("a call with nowhere to return");
        };
        if self.thread.calls.len() == DEEPEST_CALL {
            return unknown("calls that nest this deep");
        }
        let link = u64::from(takers) << 32 | u64::from(after.address);
        self.write(0, at, 8, link);
        let thread = &mut *self.thread;
        thread.calls.push(Frame { active: thread.active, waiting: std::mem::take(&mut thread.waiting), link });
        (thread.active, thread.next) = (takers, program.index_of(target)?);
        Ok(())
    }

    /// The thread returns once all the lanes of the call have.
    fn ret(&mut self, takers: u32) -> Ran {
        self.thread.active &= !takers;
        if self.thread.active != 0 || !self.thread.waiting.is_empty() {
            return Ok(());
        }
        let link = match self.instruction.sources.first().map(|source| source.place) {
            Some(Place::Direct(at, _)) => Some(self.read(0, at, 8)),
            _ => None,
        };
        let Some(frame) = self.thread.calls.pop().filter(|frame| Some(frame.link) == link) else {
            return unknown("a return to elsewhere than the call came from");
        };
        (self.thread.active, self.thread.waiting) = (frame.active, frame.waiting);
        self.thread.next = self.machine.program.index_of(frame.link as u32)?;
        Ok(())
    }
}
