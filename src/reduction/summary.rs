//! What a reduction and `check` print under `--json`. Their keys are a promise to users, and a batch reads them too.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize, Serializer};

use super::launches::Verdict;
use super::releases::Release;
use super::sources::SourceLine;
use crate::input::Translation;
use crate::oracle::confidence::Tally;
use crate::oracle::{Described, Named, SlowRun};
use crate::targets::Guilt;

pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    pub format: u32,
    pub instructions_before: usize,
    pub instructions_after: usize,
    /// Every real call of this run, for whatever purpose.
    pub oracle_calls: u64,
    /// Those of them that were made for the report.
    pub report_calls: u64,
    /// How many verdicts an earlier run had left in the journal.
    pub resumed_verdicts: usize,
    pub seconds: f64,
    pub failure: Named,
    pub stopped: Stopped,
    pub output: PathText,
    /// The result as a binary, if the output is text and the failure does not survive that.
    pub binary: Option<PathText>,
    pub launch: Option<PathText>,
    pub derived_launch: Option<PathText>,
    pub report: Option<PathText>,
    /// What `--anonymize` had to leave in the report.
    pub needed_names: Option<Vec<String>>,
    /// How the module was made, if the input is not SPIR-V.
    #[serde(skip_deserializing)]
    pub translation: Option<Translation>,
    /// What was repaired in the input.
    pub repair: Option<String>,
    /// The final repeats of the result.
    pub reproduction: Tally,
    pub flaky: bool,
    /// How long the result takes by itself, under `--slower-than`.
    pub slow_run: Option<SlowRun>,
    #[serde(flatten)]
    pub guilt: Guilt,
    pub source_lines: Vec<SourceLine>,
    /// How the result breaks OpenCL's SPIR-V environment.
    pub broken_rules: Vec<String>,
    pub releases: Vec<Release>,
    pub other_failures: Vec<OtherFailure>,
    pub history: Vec<Point>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OtherFailure {
    #[serde(flatten)]
    pub failure: Named,
    pub module: PathText,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stopped {
    /// No single edit succeeds.
    Finished,
    Budget,
    Interrupted,
}

/// The size of the best module after so many calls.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Point {
    pub oracle_calls: u64,
    pub instructions: usize,
}

#[derive(Serialize, Deserialize)]
pub struct CheckSummary {
    pub format: u32,
    /// The one that speaks for the input.
    #[serde(flatten)]
    pub chosen: ModuleSummary,
    pub log: String,
    pub modules: Vec<ModuleSummary>,
    /// Of a recording, in the order in which they ran.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub launches: Vec<LaunchSummary>,
    /// What may hold a module or a launch, and was not looked into.
    pub not_checked: Vec<String>,
    /// Whether other runs beside these could have changed a verdict.
    pub takes_turns: bool,
    pub files_read: Vec<PathText>,
    pub oracle_calls: u64,
    pub seconds: f64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ModuleSummary {
    pub module: String,
    /// What `--module` takes for it. A launch has its label alone.
    pub number: Option<usize>,
    pub status: Status,
    pub failure: Option<Described>,
    #[serde(flatten)]
    pub guilt: Guilt,
    pub reason: Option<String>,
    pub instructions_before: usize,
    pub instructions_after: usize,
    /// Of the module with its launch, and of the oracle's settings. A module that cannot be read has neither.
    pub digest: Option<String>,
    pub settings: Option<String>,
    pub notes: Vec<String>,
    pub broken_rules: Vec<String>,
    pub releases: Vec<Release>,
    /// How the module was made, if the input is not SPIR-V.
    #[serde(skip_deserializing)]
    pub translation: Option<Translation>,
}

#[derive(Serialize, Deserialize)]
pub struct LaunchSummary {
    pub index: u64,
    pub kernel: String,
    /// An undefined launch says nothing about the compiler, so that is "cannot tell" here.
    pub status: Status,
    pub verdict: Verdict,
    pub failure: Option<Described>,
    pub reason: Option<String>,
    /// With an oracle: the verdict on what the recorded device wrote, and whether the oracle gives those very bytes.
    pub device_verdict: Option<Verdict>,
    pub reproduces_device: Option<bool>,
}

impl From<Verdict> for Status {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Wrong => Self::Fails,
            Verdict::Right => Self::Passes,
            Verdict::Undefined | Verdict::CannotTell => Self::CannotTell,
        }
    }
}

/// Of several modules, the first in this order speaks for the input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Fails,
    #[default]
    CannotTell,
    Passes,
}

impl Status {
    pub fn word(self) -> &'static str {
        match self {
            Self::Fails => "fails",
            Self::CannotTell => "cannot tell",
            Self::Passes => "passes",
        }
    }
}

/// The last line that the child of a batch prints if it ends with an error.
#[derive(Serialize, Deserialize)]
pub struct ErrorSummary {
    pub error: String,
}

/// A path that JSON can hold even when it is not UTF-8.
#[derive(Clone, Debug, Deserialize)]
pub struct PathText(pub PathBuf);

impl PathText {
    pub fn new(path: &Path) -> Self {
        Self(path.into())
    }
}

impl Serialize for PathText {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0.display())
    }
}
