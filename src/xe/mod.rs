//! Runs a kernel of an Intel GPU binary on the CPU. It knows no SPIR-V.
//!
//! `zebin` loads the binary, `iga` and `parse` decode it, `dispatch` starts its threads, and `execute` and `messages`
//! run their instructions in program order. What no public source settles is never guessed: see `unsettled`.

mod dispatch;
mod emulator;
mod execute;
mod iga;
mod instruction;
mod memory;
mod messages;
mod parse;
mod payload;
mod platform;
mod program;
mod registers;
mod slice;
#[cfg(test)]
mod tests;
mod unsettled;
mod ze_info;
mod zebin;

pub use emulator::{Emulator, Request};

/// Why a run has no result.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Stop {
    /// What is not modelled.
    Unknown(String),
    /// A store outside all the memory that the kernel was given.
    StrayStore(String),
    /// A thread has used up its instructions.
    Endless(String),
    /// It was cancelled, or its time is up.
    Interrupted,
}

type Ran<T = ()> = Result<T, Stop>;

fn unknown<T>(what: impl Into<String>) -> Ran<T> {
    Err(Stop::Unknown(what.into()))
}

/// Any bytes and any text may be refused, but none may cause a panic.
#[cfg(fuzzing)]
pub mod fuzzing {
    pub fn listing(text: &str) {
        super::platform::PLATFORMS.iter().for_each(|platform| _ = super::parse::listing(text, 0, platform));
    }

    pub fn zebin(bytes: &[u8]) {
        if let Ok(zebin) = super::zebin::Zebin::read(bytes) {
            zebin.kernel_names().take(4).for_each(|name| _ = zebin.link(name));
        }
    }
}
