//! A child's stack, seen through ptrace: where it faults when it prints no backtrace itself, and where it is busy.

mod image;
mod unwind;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fmt::Write;
use std::mem::MaybeUninit;

use libc::{c_int, pid_t};

use image::Process;
use unwind::Registers;

/// Opens the lines that [`describe`] returns.
pub const TRACED_HEADING: &str = "Backtrace taken by spirv-shrink";

pub const FAULTS: [c_int; 6] = [libc::SIGILL, libc::SIGTRAP, libc::SIGABRT, libc::SIGBUS, libc::SIGFPE, libc::SIGSEGV];

const FRAMES: usize = 32;
/// Enough to go round a recursion several times.
const OVERFLOW_FRAMES: usize = 128;
const SAMPLED_FRAMES: usize = 256;
/// A fault this close to the stack pointer is the stack running out.
const OVERFLOW_DISTANCE: u64 = 1 << 16;

/// The backtrace of a traced task that is stopped at a fault.
pub fn describe(task: pid_t, signal: c_int) -> Option<String> {
    let (mut registers, address) = state(task)?;
    let mut process = Process::open(task)?;
    let overflow = signal == libc::SIGSEGV && address.abs_diff(registers.stack_pointer()) < OVERFLOW_DISTANCE;
    let cause = if overflow { "a stack overflow".into() } else { super::signal_name(signal) };
    let mut text = format!("\n{TRACED_HEADING}, at {cause}:\n");
    if process.image_at(registers.instruction()).is_none() {
        registers = registers.before_call(&process)?;
    }
    for depth in 0..if overflow { OVERFLOW_FRAMES } else { FRAMES } {
        let address = registers.instruction();
        // A return address may lie past the end of a function that never returns.
        let inside = address.wrapping_sub(u64::from(depth > 0));
        let Some(image) = process.image_at(inside) else { break };
        let (symbol, start) = image.function_at(inside);
        writeln!(text, "[{depth}]: {}({symbol}+{:#x}) [{address:#x}]", image.path.display(), address - start).ok()?;
        let Some((_, caller)) = registers.caller(&process, &image, inside) else { break };
        registers = caller;
    }
    Some(text)
}

/// Reads many stacks, and each library once for each task.
#[derive(Default)]
pub struct Stacks(BTreeMap<pid_t, Process>);

impl Stacks {
    /// The functions that a stopped task is in, each as its file's name and date, and its offset there.
    pub fn functions(&mut self, task: pid_t) -> Vec<(String, u64)> {
        let mut functions = Vec::new();
        self.unwind(task, &mut functions);
        functions
    }

    fn unwind(&mut self, task: pid_t, functions: &mut Vec<(String, u64)>) -> Option<()> {
        let (mut registers, now) = (state(task)?.0, Process::open(task)?);
        let process = match self.0.entry(task) {
            Entry::Occupied(known) => known.into_mut().update(now),
            Entry::Vacant(new) => new.insert(now),
        };
        for depth in 0..SAMPLED_FRAMES {
            let inside = registers.instruction().wrapping_sub(u64::from(depth > 0));
            let image = process.image_at(inside)?;
            let (start, caller) = registers.caller(process, &image, inside)?;
            let file = format!("{} {}", image.path.file_name()?.display(), image.written);
            functions.push((file, start.wrapping_sub(image.base)));
            registers = caller;
        }
        Some(())
    }
}

/// A stopped task's registers and the address that it faulted on.
#[cfg(target_arch = "x86_64")]
fn state(task: pid_t) -> Option<(Registers, u64)> {
    let (all, mut signal) = (super::tracer::registers(task)?, MaybeUninit::<libc::siginfo_t>::zeroed());
    // SAFETY: the request writes one struct of this type, for which zeros are valid too.
    let (read, address) = unsafe {
        let read = libc::ptrace(libc::PTRACE_GETSIGINFO, task, 0usize, signal.as_mut_ptr()) == 0;
        (read, signal.assume_init().si_addr() as u64)
    };
    let general = [all.rax, all.rdx, all.rcx, all.rbx, all.rsi, all.rdi, all.rbp, all.rsp];
    let numbered = [all.r8, all.r9, all.r10, all.r11, all.r12, all.r13, all.r14, all.r15];
    read.then_some((Registers([&general[..], &numbered, &[all.rip]].concat().try_into().ok()?), address))
}

#[cfg(not(target_arch = "x86_64"))]
fn state(_task: pid_t) -> Option<(Registers, u64)> {
    None
}
