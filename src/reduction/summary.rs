//! What a job achieved. This is the `--json` object, so its keys are a promise.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize, Serializer};

use super::flakiness::Tally;
use crate::oracle::{Failure, Kind, SlowRun};

pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, Serialize)]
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
    pub output: Shown,
    /// The result as a binary, if the output is text and the failure does not survive that.
    pub binary: Option<Shown>,
    pub launch: Option<Shown>,
    pub derived_launch: Option<Shown>,
    pub report: Option<Shown>,
    /// What `--anonymize` had to leave in the report.
    pub needed_names: Option<Vec<String>>,
    /// What was repaired in the input.
    pub repair: Option<String>,
    /// The final repeats of the result.
    pub reproduction: Tally,
    pub flaky: bool,
    /// How long the result takes by itself, under `--slower-than`.
    pub slow_run: Option<SlowRun>,
    pub guilty_pass: Option<String>,
    pub other_failures: Vec<OtherFailure>,
    pub history: Vec<Point>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Named {
    pub kind: Kind,
    pub signature: String,
}

impl From<&Failure> for Named {
    fn from(failure: &Failure) -> Self {
        Self { kind: failure.kind, signature: failure.signature.clone() }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct OtherFailure {
    #[serde(flatten)]
    pub failure: Named,
    pub module: Shown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Stopped {
    /// No single edit succeeds.
    Finished,
    Budget,
    Interrupted,
}

/// The size of the best module after so many calls.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Point {
    pub oracle_calls: u64,
    pub instructions: usize,
}

/// A path that JSON can hold even when it is not UTF-8.
#[derive(Clone, Debug)]
pub struct Shown(pub PathBuf);

impl Shown {
    pub fn new(path: &Path) -> Self {
        Self(path.into())
    }
}

impl Serialize for Shown {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0.display())
    }
}
