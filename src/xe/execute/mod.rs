//! Runs one instruction of one thread.

mod alu;
mod dpas;
mod float;
mod flow;
mod integer;
mod macros;
mod operands;

use rustc_apfloat::ieee::Quad;
use rustc_hash::FxHashMap;

use super::instruction::{Instruction, Op};
use super::memory::{Memory, Surface};
use super::payload::Payload;
use super::program::Program;
use super::registers::Registers;
use super::slice::Log;
use super::unsettled::Readings;
use super::{Ran, Stop, unknown};
pub use float::{decode, encode};
use flow::Frame;
pub use operands::lanes_of;

/// What the threads of a launch share.
pub struct Machine<'a> {
    pub program: &'a Program,
    pub payload: &'a Payload,
    pub memory: Memory,
    pub barrier: Barrier,
    pub readings: &'a mut Readings,
    pub log: Option<&'a mut Log>,
}

#[derive(Default)]
pub struct Barrier {
    /// The threads that have signalled since it last opened.
    pub arrived: usize,
    pub times_opened: u64,
}

pub struct Thread {
    /// Its number in the launch.
    pub serial: usize,
    pub state: State,
    pub registers: Registers,
    pub scratch: [Surface; 2],
    /// How often it has signalled the barrier.
    pub signals: u64,
    /// The index of its next instruction.
    next: usize,
    /// The lanes that run.
    active: u32,
    /// Other lanes of the current function, with the instruction at which they run again.
    waiting: Vec<(usize, u32)>,
    calls: Vec<Frame>,
    /// By `mme` register and lane: a macro's value in full, and the bits that went to its destination.
    extended: FxHashMap<(usize, usize), (Quad, u64)>,
    executed: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Running,
    AtBarrier,
    Ended,
}

pub struct Step<'a, 'm> {
    pub machine: &'a mut Machine<'m>,
    pub thread: &'a mut Thread,
    pub instruction: &'m Instruction,
}

impl Thread {
    pub fn new(serial: usize, registers: Registers, active: u32, scratch: [Surface; 2]) -> Self {
        let (waiting, calls, extended) = Default::default();
        let state = State::Running;
        Self { serial, state, registers, scratch, signals: 0, next: 0, active, waiting, calls, extended, executed: 0 }
    }
}

impl Machine<'_> {
    /// Runs at most `turn` instructions, and says whether the thread could run any. It may have `budget` in all.
    pub fn run(&mut self, thread: &mut Thread, turn: u64, budget: u64) -> Ran<bool> {
        for done in 0..turn {
            if thread.state == State::AtBarrier && self.barrier.times_opened >= thread.signals {
                thread.state = State::Running;
            }
            if thread.state != State::Running {
                return Ok(done > 0);
            }
            let index = thread.next;
            let Some(instruction) = self.program.instructions.get(index) else { return unknown("the end of the code") };
            thread.executed += 1;
            if thread.executed > budget {
                return Err(Stop::Endless(format!("a thread is still at `{}`", instruction.text)));
            }
            thread.wake(index);
            thread.next += 1;
            self.readings.instruction = Some(index);
            if let Some(log) = &mut self.log {
                log.step(index);
            }
            Step { machine: self, thread, instruction }.execute().map_err(|stop| match stop {
                Stop::Unknown(what) => Stop::Unknown(format!("{what}, at `{}`", instruction.text)),
                Stop::StrayStore(what) => Stop::StrayStore(format!("{what}, at `{}`", instruction.text)),
                other => other,
            })?;
        }
        Ok(true)
    }
}

impl Step<'_, '_> {
    fn execute(&mut self) -> Ran {
        match self.instruction.op {
            Op::Nop => Ok(()),
            Op::Alu(op) => self.alu(op),
            Op::Math(function) => self.math(function),
            Op::Macro(step) => self.macro_step(step),
            Op::Dpas { depth, rows } => self.dpas(depth, rows),
            Op::Flow(flow) => self.flow(flow),
            Op::Send(send) => self.send(send),
            Op::WaitForBarrier if self.instruction.predicate.is_none() => {
                self.thread.state = State::AtBarrier;
                Ok(())
            }
            Op::WaitForBarrier | Op::Unknown => unknown("this instruction"),
        }
    }

    pub fn register_bytes(&self) -> usize {
        self.machine.program.linked.platform.register_bytes
    }
}
