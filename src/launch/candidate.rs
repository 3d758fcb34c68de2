//! What an oracle is asked about, and what it answers.

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use super::{Allocation, Arg, Data, Image, Launch, Pointer, Sampler};
use crate::spirv::Module;

/// SHA-256.
pub type Digest = [u8; 32];

/// A module and, where there is one, its launch.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub module: Module,
    pub launch: Option<Launch>,
}

/// The answer to "does this candidate still show the failure?"
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verdict {
    Yes,
    No,
    CannotTell,
}

impl Candidate {
    pub fn without_launch(&self) -> Self {
        Self { module: self.module.clone(), launch: None }
    }

    /// Equal for two candidates exactly when a target cannot tell them apart. Journals store it, so it is a format.
    pub fn digest(&self) -> Digest {
        let mut hash = Sha256::new();
        let mut field = |tag: u8, bytes: &[u8]| {
            hash.update([tag]);
            hash.update((bytes.len() as u64).to_le_bytes());
            hash.update(bytes);
        };
        field(b'm', &self.module.to_bytes());
        if let Some(launch) = &self.launch {
            field(b'k', launch.kernel.as_bytes());
            launch.global.iter().chain(&launch.local).for_each(|extent| field(b'r', &extent.to_le_bytes()));
            if launch.origin() != [0; 3] {
                launch.origin().iter().for_each(|start| field(b'o', &start.to_le_bytes()));
            }
            // An allocation's bytes stand where it is first named, and the rest of what is said of it comes last.
            let mut is_named = vec![false; launch.allocations.len()];
            for (index, arg) in launch.args.iter().enumerate() {
                match arg {
                    &Arg::Pointer(Pointer { allocation, offset: 0 })
                        if !is_named[allocation] && is_named[..allocation].iter().all(|named| *named) =>
                    {
                        is_named[allocation] = true;
                        field(b'b', &launch.allocations[allocation].data.bytes);
                    }
                    Arg::Local(size) => field(b'l', &size.to_le_bytes()),
                    Arg::Value(data) => field(b'v', &data.bytes),
                    Arg::Pointer(Pointer { allocation, offset }) => {
                        field(b'p', &numbers([*allocation as u64, *offset]))
                    }
                    Arg::Null => field(b'n', &[]),
                    Arg::Image { allocation } => field(b'i', &numbers([*allocation as u64])),
                    &Arg::Sampler(Sampler { normalized, addressing, filter }) => {
                        field(b's', &[normalized.into(), addressing as u8, filter as u8])
                    }
                }
                if let Arg::Value(data) = arg {
                    pointers(index, data).for_each(|pointer| field(b'q', &pointer));
                }
            }
            for (index, Allocation { data, image }) in launch.allocations.iter().enumerate() {
                if !is_named[index] {
                    field(b'a', &data.bytes);
                }
                pointers(index, data).for_each(|pointer| field(b'c', &pointer));
                if let &Some(Image { width, height, order, channel }) = image {
                    field(b'f', &numbers([index as u64, width.into(), height.into(), order as u64, channel as u64]));
                }
            }
        }
        hash.finalize().into()
    }
}

fn numbers<const N: usize>(numbers: [u64; N]) -> Vec<u8> {
    numbers.map(u64::to_le_bytes).concat()
}

fn pointers(holder: usize, data: &Data) -> impl Iterator<Item = Vec<u8>> {
    data.pointers.iter().map(move |&(at, to)| numbers([holder as u64, at as u64, to.allocation as u64, to.offset]))
}
