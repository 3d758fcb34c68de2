//! The child's line to its parent, and the clock on each step.
//!
//! The child keeps its own time because only it knows which step is under way, and because the parent cannot kill a
//! process on another machine.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd as _, AsRawFd as _, RawFd};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::drivers::protocol::{self, Event};
use crate::process::lock;

const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };

unsafe extern "C" {
    #[link_name = "stdout"]
    static C_STDOUT: *mut libc::FILE;
}

pub struct Channel {
    out: File,
    /// Whoever holds it may write.
    deadline: Mutex<Option<Instant>>,
}

impl Channel {
    /// Takes over stdout. Whatever a driver or a kernel prints there goes to stderr from now on, unbuffered.
    pub fn open() -> io::Result<&'static Self> {
        let out = io::stdout().as_fd().try_clone_to_owned()?.into();
        rustix::stdio::dup2_stdout(io::stderr())?;
        // SAFETY: C's stdout has not been used yet.
        unsafe { libc::setvbuf(C_STDOUT, std::ptr::null_mut(), libc::_IONBF, 0) };
        let channel: &Self = Box::leak(Box::new(Self { out, deadline: Mutex::new(None) }));
        std::thread::Builder::new().spawn(|| channel.watch())?;
        Ok(channel)
    }

    pub fn descriptor(&self) -> RawFd {
        self.out.as_raw_fd()
    }

    /// Reports that a step starts, and gives it so long.
    pub fn step(&self, event: &Event, timeout: Option<Duration>) {
        *self.write(event, &[]) = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    }

    /// Reports what a step gave, and stops its clock.
    pub fn send(&self, event: &Event, data: &[&[u8]]) {
        *self.write(event, data) = None;
    }

    pub fn finish(&self, event: &Event) -> ! {
        let _last = self.write(event, &[]);
        exit()
    }

    fn write(&self, event: &Event, data: &[&[u8]]) -> MutexGuard<'_, Option<Instant>> {
        let deadline = lock(&self.deadline);
        if protocol::send(&mut io::BufWriter::new(&self.out), event, data).is_err() {
            exit();
        }
        deadline
    }

    fn watch(&self) -> ! {
        loop {
            // With no event asked for, only the end of the reader is one.
            if poll(&mut [PollFd::new(&self.out, PollFlags::empty())], Some(&TICK)).is_ok_and(|ready| ready > 0) {
                exit();
            }
            let deadline = lock(&self.deadline);
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                let _ = protocol::send(&mut &self.out, &Event::Expired, &[]);
                exit();
            }
        }
    }
}

fn exit() -> ! {
    // SAFETY: it ends the process and runs no driver's exit handlers.
    unsafe { libc::_exit(0) }
}
