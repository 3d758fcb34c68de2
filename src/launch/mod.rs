//! A kernel launch: its range, memory and arguments, and the candidate that pairs one with a module.

mod bounds;
mod candidate;
mod check;
mod compare;
mod derive;
mod entry;
mod image;
mod layout;
mod memory;
mod random;
mod read;
mod scalar;
mod signature;
mod simplify;
#[cfg(test)]
mod tests;
mod trace;
mod usage;
mod write;

use serde::{Deserialize, Serialize};

pub use bounds::Bounds;
pub use candidate::{Candidate, Digest, Verdict};
pub use compare::{Allowance, Buffer, Difference};
pub use image::{Addressing, Channel, Filter, Image, Order, Sampler};
pub use layout::Layout;
pub use memory::{Allocation, Data, POINTER_BYTES, Pointer};
pub use scalar::Scalar;
pub use signature::{Kind, Signature, kernel_named};
pub use simplify::{SHORT_RANGE, Weight};
pub use trace::{Observed, Trace};
pub use usage::root;

/// The most data that a launch file may hold.
pub const MAX_BYTES: u64 = 1 << 30;

/// Cheap to clone, since clones share their bytes. It holds no address, so each target places the allocations where it
/// likes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launch {
    pub kernel: String,
    /// One to three dimensions.
    pub global: Vec<u64>,
    /// As long as `global`.
    pub local: Vec<u64>,
    /// The first global id. Dimensions that it lacks start at 0.
    pub offset: Vec<u64>,
    /// Each is reached from an argument. [`Self::tidied`] gives them the order that a launch file does.
    pub allocations: Vec<Allocation>,
    /// One for each parameter of the kernel.
    pub args: Vec<Arg>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Arg {
    Pointer(Pointer),
    Null,
    /// This many bytes of local memory.
    Local(u64),
    /// A scalar, a vector or a by-value struct, as it lies in memory. An address that is passed as an integer is one
    /// that holds nothing but a pointer.
    Value(Data),
    /// The allocation with this index, which has an [`Image`].
    Image {
        allocation: usize,
    },
    Sampler(Sampler),
}

impl Launch {
    /// With no arguments yet.
    pub fn new(kernel: impl Into<String>, global: &[u64], local: &[u64]) -> Self {
        let (global, local) = (global.into(), local.into());
        Self { kernel: kernel.into(), global, local, offset: Vec::new(), allocations: Vec::new(), args: Vec::new() }
    }

    /// Adds an allocation, and gives a pointer to its start.
    pub fn allocate(&mut self, allocation: impl Into<Allocation>) -> Pointer {
        self.allocations.push(allocation.into());
        Pointer { allocation: self.allocations.len() - 1, offset: 0 }
    }

    /// Adds an argument that points to a new allocation.
    pub fn with_buffer(mut self, bytes: Vec<u8>) -> Self {
        let pointer = self.allocate(bytes);
        self.with(Arg::Pointer(pointer))
    }

    pub fn with(mut self, arg: Arg) -> Self {
        self.args.push(arg);
        self
    }

    /// The first global id along each of three axes.
    pub fn origin(&self) -> [u64; 3] {
        [0, 1, 2].map(|axis| self.offset.get(axis).copied().unwrap_or(0))
    }

    pub fn work_items(&self) -> u64 {
        self.global.iter().product()
    }

    /// What the values and then the allocations hold.
    fn all_data(&self) -> impl Iterator<Item = &Data> {
        let values = self.args.iter().filter_map(|arg| if let Arg::Value(data) = arg { Some(data) } else { None });
        values.chain(self.allocations.iter().map(|allocation| &allocation.data))
    }

    /// Of the values, the allocations and local memory.
    pub fn total_size(&self) -> u64 {
        let local = self.args.iter().map(|arg| if let Arg::Local(size) = arg { *size } else { 0 });
        self.all_data().map(|data| data.bytes.len() as u64).chain(local).sum()
    }
}

impl Arg {
    pub fn value(bytes: impl Into<Vec<u8>>) -> Self {
        Self::Value(bytes.into().into())
    }

    /// As a launch file names it.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Pointer(_) => "buffer",
            Self::Null => "null",
            Self::Local(_) => "local",
            Self::Value(_) => "value",
            Self::Image { .. } => "image",
            Self::Sampler(_) => "sampler",
        }
    }
}
