//! Follows a child and all that it starts, through ptrace.

use std::io;
use std::mem::MaybeUninit;

use libc::{c_int, c_uint, pid_t};

use rustix::process::{Signal, kill_process};

use super::session::Session;

/// Goes before the child's words, and holds it until the tracer is attached.
pub const GATE: [&str; 4] = ["/bin/sh", "-c", r#"kill -STOP $$; exec "$@""#, "sh"];

/// What `PTRACE_O_TRACESYSGOOD` reports in place of a signal.
const AT_SYSTEM_CALL: c_int = libc::SIGTRAP | 0x80;

pub enum Stop {
    /// It is about to receive this signal.
    Signal(c_int),
    /// It is entering or leaving one.
    SystemCall,
}

/// Tells `stopped` of each stop of a gated child's tasks until the leader ends. Returns false at once where ptrace is
/// forbidden. The calling thread must have no children, and must end soon after.
pub fn follow(session: Session, system_calls: bool, mut stopped: impl FnMut(pid_t, Stop)) -> bool {
    let leader = session.0.as_raw_pid();
    if peek(libc::P_PID, leader, 0).is_none() {
        return false;
    }
    let children = libc::PTRACE_O_TRACEFORK | libc::PTRACE_O_TRACEVFORK | libc::PTRACE_O_TRACECLONE;
    let attached = request(libc::PTRACE_SEIZE as c_uint, leader, children | libc::PTRACE_O_TRACESYSGOOD);
    let _ = kill_process(session.0, Signal::CONT);
    let resume = if system_calls { libc::PTRACE_SYSCALL } else { libc::PTRACE_CONT } as c_uint;
    while let Some((task, is_stopped)) = attached.then(|| peek(libc::P_ALL, 0, libc::__WNOTHREAD)).flatten() {
        if task == leader && !is_stopped {
            break;
        }
        let mut event = MaybeUninit::<libc::siginfo_t>::zeroed();
        let wanted = if is_stopped { libc::WSTOPPED } else { libc::WEXITED };
        // SAFETY: `event` is zeroed and has room for what waitid writes.
        let status = unsafe {
            libc::waitid(libc::P_PID, task as libc::id_t, event.as_mut_ptr(), wanted | libc::WNOHANG | libc::__WALL);
            event.assume_init().si_status()
        };
        if !is_stopped {
            continue;
        }
        // The upper byte marks ptrace's own events, which carry no signal to pass on.
        let signal = if status == AT_SYSTEM_CALL || status >> 8 != 0 { 0 } else { status };
        match status {
            AT_SYSTEM_CALL => stopped(task, Stop::SystemCall),
            _ if signal != 0 => stopped(task, Stop::Signal(signal)),
            _ => {}
        }
        request(resume, task, signal);
    }
    attached
}

/// Of a stopped task.
#[cfg(target_arch = "x86_64")]
pub fn registers(task: pid_t) -> Option<libc::user_regs_struct> {
    let mut all = MaybeUninit::<libc::user_regs_struct>::zeroed();
    // SAFETY: the request writes one struct of this type, for which zeros are valid too.
    unsafe { (libc::ptrace(libc::PTRACE_GETREGS, task, 0usize, all.as_mut_ptr()) == 0).then(|| all.assume_init()) }
}

/// Waits for a task to stop (`true`) or end, and leaves the event to be collected. rustix's waitid does not say
/// which task it was.
fn peek(which: libc::idtype_t, id: pid_t, flags: c_int) -> Option<(pid_t, bool)> {
    let mut event = MaybeUninit::<libc::siginfo_t>::zeroed();
    let flags = flags | libc::WEXITED | libc::WSTOPPED | libc::WNOWAIT | libc::__WALL;
    // SAFETY: `event` has room for what waitid writes.
    let mut wait = || unsafe { libc::waitid(which, id as libc::id_t, event.as_mut_ptr(), flags) };
    while wait() < 0 {
        if io::Error::last_os_error().kind() != io::ErrorKind::Interrupted {
            return None;
        }
    }
    // SAFETY: waitid has filled in a child's event.
    let (task, code) = unsafe { (event.assume_init().si_pid(), event.assume_init().si_code) };
    Some((task, matches!(code, libc::CLD_TRAPPED | libc::CLD_STOPPED)))
}

fn request(request: c_uint, task: pid_t, number: c_int) -> bool {
    // SAFETY: all requests that come here take a number, and touch none of our memory.
    unsafe { libc::ptrace(request as _, task, 0usize, number as usize) == 0 }
}
