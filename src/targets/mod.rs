//! Things that take a module. A target reports what happened and judges nothing.

pub mod command;
mod compiler;
pub mod device;
pub mod igc_replay;
pub mod interpreter;
pub mod ocloc;
mod outcome;
pub mod programs;
pub mod script;
mod workspace;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};

pub use compiler::{CAUGHT_FAULTS, SIGNAL_BASE};
pub use outcome::{Buffer, Ending, Outcome, excerpt};
pub use workspace::FULL_DISK;

use crate::launch::Candidate;
use crate::process::Cancel;
use crate::spirv::Module;

/// A build that comes from a cache has no log, no crash and no dump, and may be another compiler's.
pub const CACHES_OFF: [(&str, &str); 8] = [
    ("NEO_CACHE_PERSISTENT", "0"),
    // Older drivers use a cache whenever this folder exists.
    ("cl_cache_dir", "/dev/null/none"),
    ("l0_cache_dir", "/dev/null/none"),
    ("POCL_KERNEL_CACHE", "0"),
    ("SYCL_CACHE_PERSISTENT", "0"),
    ("PYOPENCL_NO_CACHE", "1"),
    ("TRITON_ALWAYS_COMPILE", "1"),
    ("CHIP_MODULE_CACHE_DIR", ""),
];

pub trait Target: Send + Sync {
    /// Builds the candidate and runs its launch, if it has one and this target executes.
    /// `Err` means that the set-up is broken (a tool is missing, the device is gone), never that the module is bad.
    fn run(&self, candidate: &Candidate, limits: &Limits) -> Result<Outcome>;

    /// What is being tested, as `(label, value)` lines for a report: tools, versions, device.
    fn describe(&self) -> Vec<(String, String)>;

    /// The programs and libraries whose replacement could change an outcome.
    fn files(&self) -> Vec<PathBuf>;
}

#[derive(Clone, Debug, Default)]
pub struct Limits {
    pub timeout: Option<Duration>,
    pub memory_bytes: Option<u64>,
    pub cancel: Cancel,
    /// Asks for [`Outcome::activity`].
    pub observe: bool,
}

/// How a target is set up. Each takes what applies to it.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub device: Option<String>,
    pub options: Option<String>,
    pub internal_options: Option<String>,
    pub env: Vec<(String, String)>,
    pub ocloc: Option<PathBuf>,
    pub ocloc_flags: Vec<String>,
    /// `(SpecId, bits)`.
    pub spec_constants: Vec<(u32, u64)>,
    /// SPIR-V binaries that are linked with the candidate and never reduced.
    pub linked: Vec<PathBuf>,
    /// Words that go before the child's command, such as `ssh HOST`.
    pub launcher: Vec<OsString>,
    /// Lets launches on one GPU overlap.
    pub parallel_launches: bool,
    pub sub_group_size: Option<u32>,
    /// The interpreter's step budget.
    pub max_steps: Option<u64>,
    /// How far floats in the output may differ. `None` is what the specification allows for each.
    pub tolerance: Option<f64>,
}

impl Settings {
    /// Each word of `options` and `internal_options`.
    pub fn build_options(&self) -> impl Iterator<Item = &str> {
        [&self.options, &self.internal_options].into_iter().flatten().flat_map(|text| text.split_whitespace())
    }

    fn linked_modules(&self) -> Result<Vec<Module>> {
        let read = |path: &PathBuf| Module::read(path).with_context(|| format!("the linked module {}", path.display()));
        self.linked.iter().map(read).collect()
    }
}
