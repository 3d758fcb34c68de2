//! What happened when a target took a candidate.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::launch::{Allowance, Bounds};
use crate::process::Activity;

/// A correct compiler can miss estimated bounds by about their own width.
const MARGIN_OF_AN_ESTIMATE: f64 = 64.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    pub ending: Ending,
    /// Everything the compiler or command printed, backtrace and build log included.
    pub log: String,
    pub elapsed: Duration,
    /// How much of that was spent computing, if it ran out of time and the target can tell.
    pub cpu_time: Option<Duration>,
    /// The kernels that the build holds, if the target can list them.
    pub kernels: Option<Vec<String>>,
    /// The most bytes that any kernel spills, if the target can tell.
    pub spill_bytes: Option<u64>,
    /// Each buffer argument after the launch, if one really executed.
    pub buffers: Option<Vec<Buffer>>,
    /// Whether something else on the machine killed the run, so that it deserves another.
    #[serde(skip)]
    pub was_killed: bool,
    /// If [`super::Limits::observe`] asked for it, and the target runs the user's own command.
    #[serde(skip)]
    pub activity: Option<Activity>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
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
    /// The specification does not fix the result of this launch.
    Undefined {
        message: String,
    },
    /// The target cannot model this module, or was stopped.
    CannotTell {
        reason: String,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Buffer {
    /// The index among the launch's arguments.
    pub argument: usize,
    pub bytes: Vec<u8>,
    /// The sorted offsets of bytes that hold copied padding, which no comparison may look at.
    pub unspecified: Vec<usize>,
    /// From the interpreter: what else each imprecise float may be, by offset and in its order.
    #[serde(skip)]
    pub bounds: Vec<(usize, Bounds)>,
    /// Whether those may rest on an operation that the specification does not bound.
    #[serde(skip)]
    pub is_estimated: bool,
}

impl Buffer {
    /// How a right result may differ from this one of the reference's.
    pub fn allowance(&self, tolerance: Option<f64>, any_zero: bool) -> Allowance {
        let (unspecified, bounds) = (self.unspecified.clone(), self.bounds.clone());
        let margin = if self.is_estimated { MARGIN_OF_AN_ESTIMATE } else { 0.0 };
        Allowance { unspecified, bounds, margin, any_zero, tolerance: tolerance.unwrap_or(0.0), doubt: 0.0 }
    }
}

impl Ending {
    pub fn is_timeout(&self) -> bool {
        matches!(self, Self::TimedOut | Self::LaunchTimedOut)
    }
}

impl Outcome {
    pub fn new(ending: Ending, log: String, elapsed: Duration) -> Self {
        Self {
            ending,
            log,
            elapsed,
            cpu_time: None,
            kernels: None,
            spill_bytes: None,
            buffers: None,
            was_killed: false,
            activity: None,
        }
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
