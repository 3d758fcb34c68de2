//! What an oracle is asked about, and what it answers.

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use super::{Arg, Launch};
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
            for arg in &launch.args {
                match arg {
                    Arg::Pointer { .. } => field(b'b', launch.bytes(arg)),
                    Arg::Local(size) => field(b'l', &size.to_le_bytes()),
                    Arg::Value(bytes) => field(b'v', bytes),
                }
            }
        }
        hash.finalize().into()
    }
}
