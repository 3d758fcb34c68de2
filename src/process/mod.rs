//! The one place that runs children: groups, timeouts, limits, captured output.

mod activity;
mod cancel;
mod capture;
mod command;
mod fault;
mod open_files;
mod output;
mod proc_files;
mod profile;
mod session;
mod spawn;
mod supervisor;
#[cfg(test)]
mod tests;
mod tracer;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use activity::Activity;
pub use cancel::Cancel;
pub use command::Command;
pub use fault::{FAULTS, TRACED_HEADING};
pub use open_files::possible_jobs;
pub use output::{Exit, Output, signal_name};
pub use proc_files::mapped_files;
pub use profile::Profile;
pub use spawn::find_program;
pub use supervisor::{scratch, shutdown};

/// Goes on after another thread's panic, so that children are still killed and results still written.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
