//! A recording on disk. `docs/recording.md` describes it, and a change that an older reader would misread takes a new
//! [`VERSION`].

use serde::{Deserialize, Serialize};

use crate::drivers::Api;
use crate::launch::{Image, Sampler};

pub const VERSION: u64 = 1;

/// Inside the folder that `capture` was given. The other three are inside this one.
pub const FOLDER: &str = "recording";
pub const JOURNAL: &str = "journal.jsonl";
pub const CONTENTS: &str = "contents";
pub const PROGRAMS: &str = "programs";

pub const MOST_JOURNAL_BYTES: u64 = 256 << 20;
/// Of all the allocations of a launch: one of the largest size that a launch file takes, and some small ones.
pub const MOST_LAUNCH_BYTES: u64 = crate::launch::MAX_BYTES + (16 << 20);
pub const MOST_POINTERS: usize = 1 << 24;

/// The journal's first line.
#[derive(Serialize, Deserialize)]
pub struct Header {
    pub spirv_shrink_recording: u64,
}

/// Each later line.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    Program(StoredProgram),
    /// Written before the launch is submitted.
    Launch(Box<StoredLaunch>),
    /// With the contents of each allocation afterwards, or why they are not known.
    End {
        index: u64,
        ending: Ending,
        after: Result<Vec<Blob>, String>,
    },
    Summary(Summary),
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StoredProgram {
    /// The name of a file in [`PROGRAMS`]: the SHA-256 of its bytes, and `.spv` or `.cl`.
    pub code: String,
    pub linked: Vec<String>,
    pub options: String,
    pub spec_constants: Vec<(u32, u64)>,
    /// How many program-scope variables have been made the last parameters of its kernel.
    #[serde(default)]
    pub passed_variables: usize,
}

#[derive(Serialize, Deserialize)]
pub struct StoredLaunch {
    pub index: u64,
    pub kernel: String,
    /// Its place among the journal's programs.
    pub program: usize,
    pub device: Device,
    pub global: Vec<u64>,
    pub local: Vec<u64>,
    pub group_size: GroupSize,
    pub offset: Vec<u64>,
    pub sub_group_size: Option<u32>,
    pub doubt: Option<String>,
    #[serde(default)]
    pub executes_nothing: bool,
    pub allocations: Vec<StoredAllocation>,
    pub args: Vec<StoredArg>,
}

#[derive(Serialize, Deserialize)]
pub struct StoredAllocation {
    /// Where it lay, if a pointer in memory could lead to it.
    pub address: Option<u64>,
    pub image: Option<Image>,
    pub before: Blob,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StoredArg {
    Pointer {
        allocation: usize,
        offset: u64,
    },
    Null,
    Local(u64),
    /// In hexadecimal, with the addresses that it held.
    Value(String),
    Image {
        allocation: usize,
    },
    Sampler(Sampler),
}

/// Bytes in [`CONTENTS`]. Equal bytes have equal blobs.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blob {
    pub at: u64,
    pub size: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Device {
    pub api: Api,
    pub name: String,
    /// This and the next are an Intel GPU's, if its driver tells them.
    pub pci_id: Option<u32>,
    pub ip_version: Option<u32>,
}

/// Who chose the size of a work-group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum GroupSize {
    Given,
    /// The driver chose it, and said what it would choose.
    Told,
    /// The driver chose it, and the launch's `local` is empty.
    Untold,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    Finished,
    /// The driver would not start it, and gave this error.
    Refused(String),
    Failed(String),
    /// It had not been seen to end when the application did.
    Running,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    /// All that the application made, whether or not they were kept.
    pub launches: u64,
    pub last_kernel: Option<String>,
    pub left_out: Vec<LeftOut>,
}

/// Launches of one kernel that were not kept, for one reason.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeftOut {
    pub kernel: String,
    pub reason: String,
    pub count: u64,
    /// The index of the first.
    pub first: u64,
}

impl Device {
    /// As ocloc's `-device` takes it.
    pub fn for_ocloc(&self) -> Option<String> {
        // Older drivers give another kind of number, which has no architecture in its top ten bits.
        let version = self.ip_version.filter(|version| version >> 22 >= 8);
        let version = version.map(|version| format!("{}.{}.{}", version >> 22, version >> 14 & 0xff, version & 0x3f));
        version.or_else(|| self.pci_id.filter(|&id| id != 0).map(|id| format!("{id:#06x}")))
    }
}

impl Ending {
    /// In one word.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Finished => "finished",
            Self::Refused(_) => "refused",
            Self::Failed(_) => "failed",
            Self::Running => "running",
        }
    }
}
