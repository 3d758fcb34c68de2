//! One run of a compiler or a kernel: how it is set up, its limits, and its outcome. Nothing here judges.

mod compiler;
mod outcome;
pub mod programs;
mod workspace;

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};

pub use compiler::{CAUGHT_FAULTS, Compiler, SIGNAL_BASE};
pub use outcome::{Doubt, Ending, Outcome, Possibility, Undefinedness, excerpt};
pub use workspace::{FULL_DISK, MODULE_NAME, Workspace};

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

pub type Variable = (String, String);

/// Something that is ready to take candidates.
pub trait Tool: Send + Sync {
    /// Builds the candidate and runs its launch, if it has one and this tool executes.
    /// `Err` means that the set-up is broken (a tool is missing, the device is gone), never that the module is bad.
    fn run(&self, candidate: &Candidate, limits: &Limits) -> Result<Outcome>;

    /// What is being tested, for a report. Journals hash the values in their order.
    fn describe(&self) -> Description;

    /// The programs and libraries whose replacement could change an outcome.
    fn files(&self) -> Vec<PathBuf>;
}

pub type Description = Vec<(Label, String)>;

/// Such as `IGC 2.40.14 (ocloc 26.27.1)`.
pub fn versions(description: &Description) -> String {
    let of = |wanted| description.iter().filter(move |(label, _)| *label == wanted);
    let all = [Label::Igc, Label::Ocloc, Label::Driver].into_iter().flat_map(of);
    let mut all = all.map(|(label, version)| format!("{label} {version}"));
    all.next().into_iter().chain(all.map(|host| format!(" ({host})"))).collect()
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Label {
    Device,
    /// The version of each.
    Igc,
    Ocloc,
    Driver,
    Other(&'static str),
}

impl fmt::Display for Label {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Device => "device",
            Self::Igc => "IGC",
            Self::Ocloc => "ocloc",
            Self::Driver => "driver",
            Self::Other(label) => label,
        })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Limits {
    /// For a build, or a whole command.
    pub timeout: Option<Duration>,
    pub launch_timeout: Option<Duration>,
    pub memory_bytes: Option<u64>,
    pub cancel: Cancel,
    /// Asks for [`Outcome::activity`].
    pub observe: bool,
    /// Asks for [`Outcome::profile`].
    pub sample_every: Option<Duration>,
}

impl Limits {
    /// This long for each step.
    pub fn each(timeout: Duration) -> Self {
        Self { timeout: Some(timeout), launch_timeout: Some(timeout), ..Self::default() }
    }
}

/// How a tool is set up. Each takes what applies to it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    /// The words of the user's script or command.
    pub command: Vec<OsString>,
    /// Whether a pattern is looked for in the log, which then has to be as the user would see it.
    pub log_is_searched: bool,
    pub device: Option<String>,
    pub options: Option<String>,
    pub internal_options: Option<String>,
    pub env: Vec<Variable>,
    pub ocloc: Option<PathBuf>,
    pub ocloc_flags: Vec<String>,
    /// `(SpecId, bits)`.
    pub spec_constants: Vec<(u32, u64)>,
    /// SPIR-V binaries that are linked with the candidate and never reduced.
    pub linked: Vec<PathBuf>,
    /// Words that go before the child's command, such as `ssh HOST`.
    pub launcher: Vec<String>,
    /// Whether the compiler's binary is run by the emulator, so that a build must give it.
    pub emulate: bool,
    /// Lets launches on one GPU overlap.
    pub parallel_launches: bool,
    pub sub_group_size: Option<u32>,
    /// The interpreter's step budget.
    pub max_steps: Option<u64>,
    /// How far floats in the output may differ. `None` is what the specification allows for each.
    pub tolerance: Option<f64>,
}

impl Settings {
    pub fn command_text(&self) -> Vec<String> {
        self.command.iter().map(|word| word.to_string_lossy().into()).collect()
    }

    /// Each word of `options` and `internal_options`.
    pub fn build_options(&self) -> impl Iterator<Item = &str> {
        [&self.options, &self.internal_options].into_iter().flatten().flat_map(|text| text.split_whitespace())
    }

    pub fn linked_modules(&self) -> Result<Vec<Module>> {
        let read = |path: &PathBuf| Module::read(path).with_context(|| format!("the linked module {}", path.display()));
        self.linked.iter().map(read).collect()
    }
}
