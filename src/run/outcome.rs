//! What happened when a tool took a candidate.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::launch::Buffer;
use crate::process::{Activity, Profile};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    pub ending: Ending,
    /// Everything the compiler or command printed, backtrace and build log included.
    pub log: String,
    pub elapsed: Duration,
    /// The launch's part of that, if the tool builds first.
    #[serde(default)]
    pub launch_time: Option<Duration>,
    /// How much of the whole was spent computing, if it ran out of time and the tool can tell.
    pub cpu_time: Option<Duration>,
    /// The kernels that the build holds, if the tool can list them.
    pub kernels: Option<Vec<String>>,
    /// The most bytes that any kernel spills, if the tool can tell.
    pub spill_bytes: Option<u64>,
    /// If a launch really executed.
    #[serde(skip)]
    pub buffers: Option<Vec<Buffer>>,
    /// From the emulator: what the launch gives in each state of the machine that makes a difference.
    #[serde(skip)]
    pub possibilities: Vec<Possibility>,
    /// From the interpreter, with [`Ending::Undefined`].
    #[serde(skip)]
    pub undefinedness: Option<Undefinedness>,
    /// What was built, under [`super::Settings::emulate`].
    #[serde(skip)]
    pub binary: Option<Vec<u8>>,
    /// Whether something else on the machine killed the run, so that it deserves another.
    #[serde(skip)]
    pub was_killed: bool,
    /// If [`super::Limits::observe`] asked for it, and the tool runs the user's own command.
    #[serde(skip)]
    pub activity: Option<Activity>,
    /// If [`super::Limits::sample_every`] asked for it, and the system allows ptrace.
    #[serde(skip)]
    pub profile: Option<Profile>,
}

/// Why the specification does not fix a launch's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Undefinedness {
    BrokenRule,
    /// It uses an address that lies in none of the launch's memory.
    UnknownAddress,
    /// The kernel may be correct: the device has a choice, or the run was too long to see.
    Open,
}

/// A result that a GPU may give. The kernel is wrong if any of them is.
#[derive(Clone, Debug)]
pub struct Possibility {
    pub buffers: Vec<Buffer>,
    /// A verdict on `buffers` stands only if it holds for each of these too.
    pub doubts: Vec<Doubt>,
}

/// What the result is instead, if the hardware works otherwise than the emulator assumes.
#[derive(Clone, Debug)]
pub struct Doubt {
    pub about: String,
    /// `None` if the kernel then never ends, or makes a stray store.
    pub buffers: Option<Vec<Buffer>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    #[default]
    Succeeded,
    /// An orderly refusal, with the exit status or the API's error code.
    Rejected {
        code: i64,
    },
    /// A signal, or a fault that the compiler caught itself.
    Crashed {
        signal: Option<i32>,
    },
    /// The build, or a whole command, ran out of time.
    TimedOut,
    /// It went over `--memory-limit`.
    OutOfMemory,
    /// The build succeeded and then a launch call returned an error, such as `clSetKernelArg: CL_INVALID_ARG_SIZE`.
    LaunchFailed {
        error: String,
    },
    LaunchTimedOut,
    DeviceLost,
    /// The emulator saw the kernel write outside its memory.
    StrayStore,
    /// The specification does not fix the result of this launch.
    Undefined {
        message: String,
    },
    /// The tool cannot model this module, or was stopped.
    CannotTell {
        reason: String,
    },
}

impl Ending {
    pub fn is_timeout(&self) -> bool {
        matches!(self, Self::TimedOut | Self::LaunchTimedOut)
    }
}

impl Outcome {
    pub fn new(ending: Ending, log: String, elapsed: Duration) -> Self {
        Self { ending, log, elapsed, ..Self::default() }
    }

    pub fn cannot_tell(reason: impl Into<String>) -> Self {
        Self::new(Ending::CannotTell { reason: reason.into() }, String::new(), Duration::ZERO)
    }
}

/// The two ends of a log as indented lines, to follow a message. Each starts with its line break.
pub fn excerpt(log: &str) -> String {
    const END_LINES: usize = 15;
    let lines: Vec<&str> = log.lines().filter(|line| !line.trim().is_empty()).collect();
    let show = |line: &&str| {
        let printable = line.chars().take(400).map(|c| if c.is_control() { ' ' } else { c });
        format!("\n  | {}", printable.collect::<String>())
    };
    if lines.len() <= 2 * END_LINES {
        return lines.iter().map(show).collect();
    }
    lines[..END_LINES].iter().chain(&["..."]).chain(&lines[lines.len() - END_LINES..]).map(show).collect()
}
