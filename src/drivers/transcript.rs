//! From what the child reported, and how it died, to an outcome.

use std::time::Duration;

use super::protocol::Event;
use crate::launch::Buffer;
use crate::process::{Exit, Profile};
use crate::run::{Ending, Outcome};

/// How ssh says that it lost the connection.
const CONNECTION_LOST: i32 = 255;
/// What Intel's driver prints before it aborts over a kernel's page fault, since October 2024 and before. With other
/// kernel drivers the same fault loses the device.
const PAGE_FAULT: [&str; 2] = ["Segmentation fault from GPU at ", "Unexpected page fault from GPU at "];

pub struct Transcript {
    pub events: Vec<(Event, Vec<Vec<u8>>)>,
    pub exit: Exit,
    pub log: String,
    pub elapsed: Duration,
    pub profile: Option<Profile>,
}

pub struct Attempt {
    pub outcome: Outcome,
    /// Whether it may have left the device in a bad state.
    pub is_alarming: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Step {
    Starting,
    Building,
    Waiting,
    Launching,
}

/// `Err` says why the device could not be asked. It is no fault of the module.
pub fn read(transcript: Transcript, is_local: bool) -> Result<Attempt, String> {
    let Transcript { events, exit, log, elapsed, profile } = transcript;
    let mut outcome = Outcome { profile, ..Outcome::new(Ending::Succeeded, log, elapsed) };
    let (mut step, mut ending, mut expired) = (Step::Starting, None, false);
    for (event, data) in events {
        match event {
            Event::Started | Event::Devices { .. } => {}
            Event::Unavailable(reason) => return Err(reason),
            Event::Building => step = Step::Building,
            Event::Built { kernels, spill_bytes } => {
                (outcome.kernels, outcome.spill_bytes) = (Some(kernels), spill_bytes);
                outcome.binary = data.into_iter().next();
            }
            Event::Waiting => step = Step::Waiting,
            Event::Launching { built, waited } => {
                (step, outcome.elapsed) = (Step::Launching, elapsed.saturating_sub(waited));
                outcome.launch_time = Some(outcome.elapsed.saturating_sub(built));
            }
            Event::Launched => {
                outcome.buffers = Some(data.into_iter().map(|bytes| Buffer { bytes, ..Buffer::default() }).collect())
            }
            Event::Expired => expired = true,
            Event::Ended(reported) => ending = ending.or(Some(reported)),
        }
    }
    let unanswered = |what: &str| Err(format!("{what}\n{}", outcome.log).trim_end().to_owned());
    outcome.ending = match (step, ending, exit) {
        (Step::Building, _, Exit::OutOfMemory) => Ending::OutOfMemory,
        (_, _, Exit::Cancelled | Exit::OutOfMemory) => Ending::CannotTell { reason: format!("the driver {exit}") },
        (Step::Starting, ..) if expired => return unanswered("the driver hangs as it starts"),
        (Step::Starting, ..) => return unanswered(&format!("the driver did not start: its process {exit}")),
        (Step::Waiting, ..) => return unanswered("the device was not ready for a launch"),
        (_, Some(ending), _) => ending,
        (Step::Building, ..) if expired || exit == Exit::TimedOut => Ending::TimedOut,
        (Step::Launching, ..) if expired => Ending::LaunchTimedOut,
        (_, _, Exit::TimedOut) => Ending::LaunchTimedOut,
        (_, _, Exit::Code(CONNECTION_LOST)) if !is_local => return unanswered("the launcher lost its connection"),
        _ if exit.is_kill_from_outside() => Ending::CannotTell { reason: format!("the driver {exit}") },
        (_, _, Exit::Signal(signal)) => Ending::Crashed { signal: Some(signal) },
        (Step::Building, _, Exit::Code(code)) => Ending::Rejected { code: code.into() },
        (Step::Launching, _, Exit::Code(_)) => Ending::LaunchFailed { error: format!("the driver {exit}") },
    };
    let is_abort = outcome.ending == Ending::Crashed { signal: Some(libc::SIGABRT) };
    if step == Step::Launching && is_abort && PAGE_FAULT.iter().any(|words| outcome.log.contains(words)) {
        outcome.ending = Ending::DeviceLost;
    }
    outcome.was_killed = exit.is_kill_from_outside();
    let is_alarming = match outcome.ending {
        Ending::DeviceLost | Ending::LaunchTimedOut => true,
        Ending::Crashed { .. } | Ending::LaunchFailed { .. } => step == Step::Launching,
        _ => false,
    };
    Ok(Attempt { outcome, is_alarming })
}
