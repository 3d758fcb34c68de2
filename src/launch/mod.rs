//! A kernel launch: its range, memory and arguments, and the candidate that pairs one with a module.

mod bounds;
mod candidate;
mod check;
mod compare;
mod data;
mod derive;
mod random;
mod read;
mod scalar;
mod signature;
mod simplify;
#[cfg(test)]
mod tests;
mod trace;
mod write;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use bounds::Bounds;
pub use candidate::{Candidate, Digest, Verdict};
pub use compare::{Allowance, Buffer, Difference};
pub use scalar::Scalar;
pub use signature::{Kind, Signature};
pub use simplify::Weight;
pub use trace::{Observed, Trace};

/// The most data that all the arguments of a launch may hold.
const MAX_BYTES: u64 = 1 << 30;

/// Cheap to clone, since clones share the bytes of their allocations. It holds no address, so each target places the
/// allocations where it likes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launch {
    pub kernel: String,
    /// One to three dimensions.
    pub global: Vec<u64>,
    /// As long as `global`.
    pub local: Vec<u64>,
    /// In the order of the arguments that point to them. One argument points to each, which is all that a launch file
    /// can say.
    #[serde(skip)]
    pub allocations: Vec<Allocation>,
    /// One for each parameter of the kernel.
    pub args: Vec<Arg>,
}

/// Global or constant memory, with its contents before the launch.
pub type Allocation = Arc<Vec<u8>>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Arg {
    /// To the start of the allocation with this index.
    Pointer { allocation: usize },
    /// This many bytes of local memory.
    Local(u64),
    /// A scalar, a vector or a by-value struct, as it lies in memory.
    Value(Vec<u8>),
}

impl Launch {
    /// With no arguments yet.
    pub fn new(kernel: impl Into<String>, global: &[u64], local: &[u64]) -> Self {
        let (global, local) = (global.into(), local.into());
        Self { kernel: kernel.into(), global, local, allocations: Vec::new(), args: Vec::new() }
    }

    /// Adds an argument that points to a new allocation.
    pub fn with_buffer(mut self, bytes: impl Into<Allocation>) -> Self {
        self.allocations.push(bytes.into());
        let allocation = self.allocations.len() - 1;
        self.with(Arg::Pointer { allocation })
    }

    pub fn with(mut self, arg: Arg) -> Self {
        self.args.push(arg);
        self
    }

    /// What the argument holds or points to. Local memory has no contents.
    pub fn bytes<'a>(&'a self, arg: &'a Arg) -> &'a [u8] {
        match arg {
            Arg::Pointer { allocation } => &self.allocations[*allocation],
            Arg::Value(bytes) => bytes,
            Arg::Local(_) => &[],
        }
    }

    pub fn size(&self, arg: &Arg) -> u64 {
        if let Arg::Local(size) = arg { *size } else { self.bytes(arg).len() as u64 }
    }

    pub fn total_size(&self) -> u64 {
        self.args.iter().map(|arg| self.size(arg)).sum()
    }

    /// The argument that gives an allocation its element type, and its name in messages.
    pub fn argument_of(&self, allocation: usize) -> usize {
        self.args.iter().position(|arg| *arg == Arg::Pointer { allocation }).expect("an argument points to each")
    }
}

impl Arg {
    /// As a launch file names it.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Pointer { .. } => "buffer",
            Self::Local(_) => "local",
            Self::Value(_) => "value",
        }
    }
}
