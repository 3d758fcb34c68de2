//! A backtrace for a crash inside a driver, in the form that ocloc prints. The handler does not allocate, because the
//! heap may be what broke.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::fs::File;
use std::io::Write as _;
use std::mem::{ManuallyDrop, zeroed};
use std::os::fd::{FromRawFd as _, RawFd};
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};

use crate::drivers::protocol::{self, Event};
use crate::process::FAULTS;
use crate::run::Ending;

const STACK_BYTES: usize = 256 << 10;
/// A stack that is deeper than this is taken for runaway recursion.
const MAX_FRAMES: usize = 2048;
const PRINTED_FRAMES: usize = 256;

static CHANNEL: AtomicI32 = AtomicI32::new(-1);
static CRASHING: AtomicBool = AtomicBool::new(false);

/// Call it before a driver loads. IGC, whose own handlers turn a crash into a bare error, leaves alone a signal that
/// already has one.
pub fn install(channel: RawFd) {
    CHANNEL.store(channel, Ordering::Relaxed);
    let stack = vec![0u8; STACK_BYTES].leak();
    // SAFETY: the array has room for one frame, and the stack is never freed.
    unsafe {
        // The first call loads the unwinder, which allocates.
        libc::backtrace([std::ptr::null_mut()].as_mut_ptr(), 1);
        let stack = libc::stack_t { ss_sp: stack.as_mut_ptr().cast(), ss_flags: 0, ss_size: STACK_BYTES };
        libc::sigaltstack(&stack, std::ptr::null_mut());
    }
    FAULTS.into_iter().for_each(catch);
}

/// Call it once the driver has started. Intel's puts its own handler in front, for shared memory that we never use,
/// and that one cannot run when the stack has overflowed.
pub fn take_back_segfaults() {
    catch(libc::SIGSEGV);
}

fn catch(signal: c_int) {
    let handler = handle as extern "C" fn(c_int) as usize;
    // SAFETY: all-zero is a valid sigaction, and the handler has the plain signature.
    unsafe {
        let action = libc::sigaction { sa_sigaction: handler, sa_flags: libc::SA_ONSTACK, ..zeroed() };
        libc::sigaction(signal, &action, std::ptr::null_mut());
    }
}

extern "C" fn handle(signal: c_int) {
    // Of several threads that fault together, one reports.
    while CRASHING.swap(true, Ordering::Relaxed) {
        std::thread::sleep(std::time::Duration::from_secs(1));
    }
    let event = Event::Ended(Ending::Crashed { signal: Some(signal) });
    let _ = protocol::send(&mut *borrow(CHANNEL.load(Ordering::Relaxed)), &event, &[]);
    let mut frames = [std::ptr::null_mut(); MAX_FRAMES];
    // SAFETY: the count is the array's length.
    let count = unsafe { libc::backtrace(frames.as_mut_ptr(), MAX_FRAMES as c_int) } as usize;
    let mut log = borrow(libc::STDERR_FILENO);
    let _ = writeln!(log, "\n{}", if count == MAX_FRAMES { "Backtrace of a stack overflow:" } else { "Backtrace:" });
    for (number, &address) in frames[..count.min(PRINTED_FRAMES)].iter().enumerate() {
        let _ = print_frame(&mut log, number, address);
    }
    // SAFETY: it ends the process.
    unsafe { libc::_exit(128 + signal) }
}

fn print_frame(log: &mut File, number: usize, address: *mut c_void) -> std::io::Result<()> {
    // SAFETY: all-zero is a valid Dl_info, and dladdr leaves each name null or points it at a loaded library's string.
    let (library, symbol, base) = unsafe {
        let mut found: libc::Dl_info = zeroed();
        libc::dladdr(address, &mut found);
        let text = |name: *const c_char| if name.is_null() { &[][..] } else { CStr::from_ptr(name).to_bytes() };
        let base = if found.dli_sname.is_null() { found.dli_fbase } else { found.dli_saddr };
        (text(found.dli_fname), text(found.dli_sname), base)
    };
    write!(log, "[{number}]: ")?;
    if !library.is_empty() {
        [library, b"(", symbol].iter().try_for_each(|part| log.write_all(part))?;
        write!(log, "+{:#x}) ", address.addr().wrapping_sub(base.addr()))?;
    }
    writeln!(log, "[{:#x}]", address.addr())
}

fn borrow(descriptor: RawFd) -> ManuallyDrop<File> {
    // SAFETY: the descriptor stays open for the life of the process, and this never closes it.
    ManuallyDrop::new(unsafe { File::from_raw_fd(descriptor) })
}
