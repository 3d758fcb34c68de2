//! How a child ended and what it printed.

use std::fmt;
use std::time::Duration;

use super::{Activity, Profile};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    TimedOut,
    OutOfMemory,
    Cancelled,
}

impl Exit {
    /// By a user, a scheduler or the kernel's out-of-memory killer, which says nothing about the child's input.
    pub fn is_kill_from_outside(self) -> bool {
        matches!(self, Self::Signal(libc::SIGKILL | libc::SIGTERM | libc::SIGINT | libc::SIGHUP))
    }
}

#[derive(Debug)]
pub struct Output {
    pub exit: Exit,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub elapsed: Duration,
    /// The processor time that it had used, if it ran out of time.
    pub cpu_time: Option<Duration>,
    /// Of the first fault, if [`super::Command::trace_faults`] asked for it and the system allows ptrace.
    pub backtrace: Option<String>,
    /// The same for [`super::Command::observe`].
    pub activity: Option<Activity>,
    /// The same for [`super::Command::sample_every`].
    pub profile: Option<Profile>,
}

impl Output {
    pub(super) fn cancelled() -> Self {
        let (stdout, stderr, elapsed, cpu_time, backtrace, activity, profile) = Default::default();
        Self { exit: Exit::Cancelled, stdout, stderr, elapsed, cpu_time, backtrace, activity, profile }
    }

    pub fn succeeded(&self) -> bool {
        self.exit == Exit::Code(0)
    }

    /// Stdout, then stderr.
    pub fn text(&self) -> String {
        (String::from_utf8_lossy(&self.stdout) + String::from_utf8_lossy(&self.stderr)).into_owned()
    }
}

pub fn signal_name(signal: i32) -> String {
    signal_hook::low_level::signal_name(signal).map_or_else(|| format!("signal {signal}"), String::from)
}

/// Completes "the child ...".
impl fmt::Display for Exit {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Code(code) => write!(out, "exited with status {code}"),
            Self::Signal(signal) => write!(out, "was killed by {}", signal_name(signal)),
            Self::TimedOut => write!(out, "ran out of time"),
            Self::OutOfMemory => write!(out, "went over the memory limit"),
            Self::Cancelled => write!(out, "was stopped"),
        }
    }
}
