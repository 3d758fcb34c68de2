//! Recordings of an application's launches: the library that goes into it, the end that `capture` runs, and the reader.

mod addresses;
mod arguments;
mod contents;
mod conversation;
mod format;
mod programs;
mod read;
mod session;
mod tally;
#[cfg(test)]
mod tests;
mod variables;
#[path = "library/wire.rs"]
mod wire;
mod write;

pub use format::{Api, Device, Ending, GroupSize, LeftOut, Summary};
pub use read::{Code, Entry, Program, Recording, Written};
pub use session::Session;
pub use tally::Limits;
