//! A connection to `capture`. Once `capture` is gone every exchange gives `None`, and the application goes on alone.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;

use super::process::{lock, process};
use super::wire::{self, Order, Program, Report};

/// One thread's, for one launch at a time.
pub struct Link(UnixStream);

impl Link {
    pub fn take() -> Option<Self> {
        let idle = lock(&process().idle_links).pop();
        match idle {
            Some(link) if link.is_ours() => return Some(link),
            closed => std::mem::forget(closed),
        }
        let folder = File::open(std::env::var_os(wire::FOLDER)?).ok()?;
        UnixStream::connect(wire::socket_in(&folder)).ok().map(Self)
    }

    /// The application may have closed the descriptor, and opened something else under its number.
    fn is_ours(&self) -> bool {
        let peer = self.0.peer_addr();
        peer.is_ok_and(|peer| peer.as_pathname().is_some_and(|path| path.starts_with("/proc/self/fd")))
    }

    pub fn give_back(self) {
        lock(&process().idle_links).push(self);
    }

    pub fn exchange(&mut self, report: &Report) -> Option<Order> {
        wire::send(&mut *self, report).ok()?;
        wire::receive(&self.0).ok()
    }

    /// The first exchange about a program's kernel.
    pub fn open(&mut self, report: &Report, program: Option<&Program>) -> Option<Order> {
        match self.exchange(report)? {
            Order::SendProgram => self.exchange(&Report::Program { program: program?.clone() }),
            order => Some(order),
        }
    }
}

/// Without the SIGPIPE that a plain write could kill the application with.
impl Write for Link {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        const MSG_NOSIGNAL: i32 = 0x4000;
        unsafe extern "C" {
            fn send(socket: i32, bytes: *const u8, size: usize, flags: i32) -> isize;
        }
        // SAFETY: the pointer and the size are a slice's.
        let sent = unsafe { send(self.0.as_raw_fd(), bytes.as_ptr(), bytes.len(), MSG_NOSIGNAL) };
        usize::try_from(sent).map_err(|_| io::Error::last_os_error())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
