//! A kernel launch: its range and arguments, and the candidate that pairs one with a module.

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

pub use bounds::Bounds;
pub use candidate::{Candidate, Digest};
pub use compare::Allowance;
pub use scalar::Scalar;
pub use signature::{Kind, Signature};
pub use simplify::Weight;
pub use trace::{Observed, Trace};

/// The most data that all the arguments of a launch may hold.
const MAX_BYTES: u64 = 1 << 30;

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

impl Arg {
    /// As a launch file names it.
    fn kind(&self) -> &'static str {
        match self {
            Self::Buffer(_) => "buffer",
            Self::Local(_) => "local",
            Self::Value(_) => "value",
        }
    }

    /// Local memory has none.
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Buffer(bytes) | Self::Value(bytes) => bytes,
            Self::Local(_) => &[],
        }
    }

    pub fn size(&self) -> u64 {
        if let Self::Local(size) = self { *size } else { self.bytes().len() as u64 }
    }
}
