//! The one place that runs children: groups, timeouts, limits, captured output.

mod cancel;
mod capture;
mod command;
mod files;
mod session;
mod spawn;
mod supervisor;

pub use cancel::Cancel;
pub use command::{Command, Exit, Output, signal_name};
pub use files::{read_text, write_atomically};
pub use spawn::find_program;
pub use supervisor::{scratch, shutdown};

pub const TRACED_HEADING: &str = "Backtrace taken by spirv-shrink";
