//! A kernel launch: its range and arguments, and the candidate that pairs one with a module.

mod candidate;
mod trace;

pub use candidate::{Candidate, Digest};
pub use trace::{Observed, Trace};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Launch {
    pub kernel: String,
    /// One to three dimensions.
    pub global: Vec<u64>,
    /// As long as `global`.
    pub local: Vec<u64>,
    /// One for each parameter of the kernel.
    pub args: Vec<Arg>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Arg {
    /// Global or constant memory, with its contents before the launch.
    Buffer(Vec<u8>),
    /// This many bytes of local memory.
    Local(u64),
    /// A scalar, a vector or a by-value struct, as it lies in memory.
    Value(Vec<u8>),
}
