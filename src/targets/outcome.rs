//! What happened when a target took a candidate.

use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    pub ending: Ending,
    /// Everything the compiler or command printed, backtrace and build log included.
    pub log: String,
    pub elapsed: Duration,
    /// The kernels that the build holds, if the target can list them.
    pub kernels: Option<Vec<String>>,
    /// The most bytes that any kernel spills, if the target can tell.
    pub spill_bytes: Option<u64>,
    /// Each buffer argument after the launch, if one really executed.
    pub buffers: Option<Vec<Buffer>>,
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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Buffer {
    /// The index among the launch's arguments.
    pub argument: usize,
    pub bytes: Vec<u8>,
    /// The sorted offsets of bytes that hold copied padding, which no comparison may look at.
    pub unspecified: Vec<usize>,
}

impl Outcome {
    pub fn new(ending: Ending, log: String, elapsed: Duration) -> Self {
        Self { ending, log, elapsed, kernels: None, spill_bytes: None, buffers: None }
    }
}
