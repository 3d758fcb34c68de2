//! Failures, their signatures, and the question "does this candidate still show that failure?"

pub mod backtrace;
mod blame;
pub mod confidence;
mod config;
mod crash;
mod criteria;
mod difference;
mod evaluator;
mod failure;
mod flags;
#[cfg(fuzzing)]
pub mod fuzzing;
mod identity;
mod judge;
mod load;
mod message;
mod other_devices;
mod pin;
mod runner;
mod watch;

pub use blame::Detail;
pub use config::{Config, LaunchSource};
pub use criteria::{SlowRun, on_one_line};
pub use evaluator::{Evaluation, Evaluator, Finding};
pub use failure::{Described, Failure, Kind, Named};
pub use flags::{Flags, OracleArgs, values};
pub use judge::{Margin, Oracle, empty_module};
pub use other_devices::Build;
pub use pin::Pinning;
pub use runner::FIRST_TIMEOUT;
pub use watch::Watched;
