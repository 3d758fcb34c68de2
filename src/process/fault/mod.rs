//! Where a child faults when it prints no backtrace itself, seen through ptrace.

mod image;
mod unwind;

use std::fmt::Write;
use std::mem::MaybeUninit;

use libc::{c_int, c_uint, pid_t};

use super::session::Session;
use image::Process;
use unwind::Registers;

/// Opens the lines that [`watch`] returns.
pub const TRACED_HEADING: &str = "Backtrace taken by spirv-shrink";

/// Goes before the child's words, and holds it until the tracer is attached.
pub const GATE: [&str; 4] = ["/bin/sh", "-c", r#"kill -STOP $$; exec "$@""#, "sh"];

pub const FAULTS: [c_int; 6] = [libc::SIGILL, libc::SIGTRAP, libc::SIGABRT, libc::SIGBUS, libc::SIGFPE, libc::SIGSEGV];

const FRAMES: usize = 32;
/// Enough to go round a recursion several times.
const OVERFLOW_FRAMES: usize = 128;
/// A fault this close to the stack pointer is the stack running out.
const OVERFLOW_DISTANCE: u64 = 1 << 16;

/// Follows a gated child and all that it starts until the leader ends, or returns at once where ptrace is forbidden.
/// Gives the backtrace of the first fault. The calling thread must have no children, and must end soon after.
pub fn watch(Session(leader): Session) -> Option<String> {
    peek(libc::P_PID, leader, 0)?;
    let follow = libc::PTRACE_O_TRACEFORK | libc::PTRACE_O_TRACEVFORK | libc::PTRACE_O_TRACECLONE;
    let attached = request(libc::PTRACE_SEIZE as c_uint, leader, follow);
    // SAFETY: kill touches no memory.
    unsafe { libc::kill(leader, libc::SIGCONT) };
    let mut backtrace = None;
    while let Some((task, stopped)) = attached.then(|| peek(libc::P_ALL, 0, libc::__WNOTHREAD)).flatten() {
        if task == leader && !stopped {
            break;
        }
        let mut event = MaybeUninit::<libc::siginfo_t>::zeroed();
        let wanted = if stopped { libc::WSTOPPED } else { libc::WEXITED };
        // SAFETY: `event` is zeroed and has room for what waitid writes.
        let status = unsafe {
            libc::waitid(libc::P_PID, task as libc::id_t, event.as_mut_ptr(), wanted | libc::WNOHANG | libc::__WALL);
            event.assume_init().si_status()
        };
        if stopped {
            // The upper byte marks ptrace's own events, which carry no signal to pass on.
            let signal = if status >> 8 == 0 { status } else { 0 };
            if backtrace.is_none() && FAULTS.contains(&signal) {
                backtrace = describe(task, signal);
            }
            request(libc::PTRACE_CONT as c_uint, task, signal);
        }
    }
    backtrace
}

/// Waits for a task to stop (`true`) or end, and leaves the event to be collected.
fn peek(which: libc::idtype_t, id: pid_t, flags: c_int) -> Option<(pid_t, bool)> {
    let mut event = MaybeUninit::<libc::siginfo_t>::zeroed();
    let flags = flags | libc::WEXITED | libc::WSTOPPED | libc::WNOWAIT | libc::__WALL;
    // SAFETY: `event` has room for what waitid writes.
    super::spawn::retry(|| unsafe { libc::waitid(which, id as libc::id_t, event.as_mut_ptr(), flags) }).ok()?;
    // SAFETY: waitid has filled in a child's event.
    let (task, code) = unsafe { (event.assume_init().si_pid(), event.assume_init().si_code) };
    Some((task, matches!(code, libc::CLD_TRAPPED | libc::CLD_STOPPED)))
}

fn request(request: c_uint, task: pid_t, number: c_int) -> bool {
    // SAFETY: both requests that come here take a number, and touch none of our memory.
    unsafe { libc::ptrace(request as _, task, 0usize, number as usize) == 0 }
}

fn describe(task: pid_t, signal: c_int) -> Option<String> {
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
        writeln!(text, "[{depth}]: {}({symbol}+{:#x}) [{address:#x}]", image.path, address - start).ok()?;
        let Some(caller) = registers.caller(&process, &image, inside) else { break };
        registers = caller;
    }
    Some(text)
}

/// A stopped task's registers and the address that it faulted on.
#[cfg(target_arch = "x86_64")]
fn state(task: pid_t) -> Option<(Registers, u64)> {
    let (mut all, mut signal) =
        (MaybeUninit::<libc::user_regs_struct>::zeroed(), MaybeUninit::<libc::siginfo_t>::zeroed());
    // SAFETY: each request writes one struct of the type given, and zeros are valid for both.
    let (read, all, address) = unsafe {
        let read = libc::ptrace(libc::PTRACE_GETREGS, task, 0usize, all.as_mut_ptr()) == 0
            && libc::ptrace(libc::PTRACE_GETSIGINFO, task, 0usize, signal.as_mut_ptr()) == 0;
        (read, all.assume_init(), signal.assume_init().si_addr() as u64)
    };
    let libc::user_regs_struct {
        rax,
        rdx,
        rcx,
        rbx,
        rsi,
        rdi,
        rbp,
        rsp,
        r8,
        r9,
        r10,
        r11,
        r12,
        r13,
        r14,
        r15,
        rip,
        ..
    } = all;
    read.then_some((
        Registers([rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8, r9, r10, r11, r12, r13, r14, r15, rip]),
        address,
    ))
}

#[cfg(not(target_arch = "x86_64"))]
fn state(_task: pid_t) -> Option<(Registers, u64)> {
    None
}
