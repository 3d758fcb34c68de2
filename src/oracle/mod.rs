//! Failures, their signatures, and the question "does this candidate still show that failure?"

mod backtrace;
mod bench;
mod crash;
mod criteria;
mod difference;
mod explain;
mod failure;
#[cfg(fuzzing)]
pub mod fuzzing;
mod identity;
mod judge;
mod load;
mod message;
mod other_devices;
mod pin;
mod runner;
mod spec;
pub mod values;
mod watch;

pub use crash::wandering_fault;
pub use failure::{Failure, Kind};
pub use judge::{Examination, Margin, Oracle, Showing, SlowRun, empty_module};
pub use other_devices::{Build, DEVICES};
pub use pin::Pinning;
pub use runner::FIRST_TIMEOUT;
pub use spec::{Spec, TARGET_NAMES};
pub use watch::Watched;

/// The answer to "does this candidate still show the failure?"
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Verdict {
    Yes,
    No,
    CannotTell,
}
