//! What is known about one case. Each case has its own file, so shards can share a folder.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::cases::Case;
use crate::files::{read_text, write_atomically};

/// Of a case's record and of the summary.
pub const FORMAT: u32 = 1;
pub const CASES_FOLDER: &str = "cases";
/// In a case's folder.
pub const REPORT_FOLDER: &str = "report";
const FILE_NAME: &str = "result.json";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub format: u32,
    pub name: String,
    /// Hashes of the case's files and of its oracle. The record holds for as long as both do.
    pub input: String,
    pub oracle: String,
    pub status: Status,
    /// Why the case could not be checked or, if it fails, has no result or no report.
    pub error: Option<String>,
    /// The number of the case's first module that fails, which stands for the case.
    pub module: Option<usize>,
    /// Its other modules that fail, and how.
    pub also_failing: Vec<String>,
    pub instructions: Option<usize>,
    pub failure: Option<Failure>,
    /// The start and the end of what the oracle printed.
    pub log: String,
    pub reduction: Option<Reduction>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Fails,
    Passes,
    Error,
    /// The budget ran out, or its shard was lost.
    NotRun,
}

/// What cases are grouped by.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Failure {
    pub kind: String,
    pub signature: String,
    /// A script says no more than "interesting", so only the script tells such failures apart.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub script: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reduction {
    pub instructions: usize,
    /// False if a budget ended it.
    pub finished: bool,
    pub seconds: f64,
    pub oracle_calls: u64,
    /// The result's file, relative to the folder of results.
    pub module: String,
    /// The report's folder, likewise.
    pub report: Option<String>,
    /// Whether the report is anonymised.
    pub anonymized: bool,
    /// A hash of the result's instructions and launch.
    pub digest: String,
    pub kernels: Vec<String>,
    pub assembly: String,
    pub history: Vec<Point>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Point {
    pub oracle_calls: u64,
    pub instructions: usize,
}

/// Where a case's results lie, relative to the folder of results.
pub fn folder_of(case: &Case) -> PathBuf {
    Path::new(CASES_FOLDER).join(&case.entry)
}

/// Reads a JSON file that has a `format`, unless a later release wrote it.
pub fn read_versioned<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let not_ours = || format!("{} is not a result of spirv-shrink batch", path.display());
    let value: serde_json::Value = serde_json::from_str(&read_text(path)?).with_context(not_ours)?;
    let format = value["format"].as_u64().with_context(not_ours)?;
    ensure!(format <= FORMAT.into(), "{} has format {format}; update spirv-shrink", path.display());
    serde_json::from_value(value).with_context(not_ours)
}

impl Record {
    pub fn not_run(case: &Case) -> Self {
        Self {
            format: FORMAT,
            name: case.name(),
            input: case.fingerprint(),
            oracle: String::new(),
            status: Status::NotRun,
            error: None,
            module: None,
            also_failing: Vec::new(),
            instructions: None,
            failure: None,
            log: String::new(),
            reduction: None,
        }
    }

    /// The record in `results` of this very input. One that is damaged is as good as none.
    pub fn read(results: &Path, case: &Case, input: &str) -> Option<Self> {
        read_versioned(&results.join(folder_of(case)).join(FILE_NAME))
            .ok()
            .filter(|record: &Self| record.input == input)
    }

    pub fn write(&self, results: &Path, case: &Case) -> Result<()> {
        let folder = results.join(folder_of(case));
        fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        write_atomically(&folder.join(FILE_NAME), serde_json::to_vec_pretty(self)?)
    }

    pub fn finished_reduction(&self) -> Option<&Reduction> {
        self.reduction.as_ref().filter(|reduction| reduction.finished)
    }

    /// Takes the report away before it can go out of date: first from the stored record, and then from the disk.
    pub fn withdraw_report(&mut self, results: &Path, case: &Case) -> Result<()> {
        if self.reduction.as_mut().and_then(|reduction| reduction.report.take()).is_some() {
            self.write(results, case)?;
        }
        let _ = fs::remove_dir_all(results.join(folder_of(case)).join(REPORT_FOLDER));
        Ok(())
    }

    /// Takes the record in `results` away, so that `--merge` does not take an older answer for this run's.
    pub fn retract(results: &Path, case: &Case) {
        let _ = fs::remove_file(results.join(folder_of(case)).join(FILE_NAME));
    }
}

impl Failure {
    pub fn title(&self) -> String {
        match &self.script {
            Some(script) => format!("{}: {} ({script})", self.kind, self.signature),
            None => format!("{}: {}", self.kind, self.signature),
        }
    }
}
