//! The one place that runs children: groups, timeouts, limits, captured output.

mod cancel;
mod capture;
mod command;
mod fault;
mod files;
mod output;
mod session;
mod spawn;
mod supervisor;
#[cfg(test)]
mod tests;

pub use cancel::Cancel;
pub use command::Command;
pub use fault::{FAULTS, TRACED_HEADING};
pub use files::{read_at_most, read_settings, read_text, write_atomically};
pub use output::{Exit, Output, signal_name};
pub use spawn::find_program;
pub use supervisor::{scratch, shutdown};
