//! What is known about one case. Each case has its own file, so shards can share a folder.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::cases::Case;
use super::setup::{FilesRead, Setup};
use crate::files::read_text;
use crate::oracle::Kind;

/// Of a case's record and of the summary.
pub const FORMAT: u32 = 1;
pub const CASES_FOLDER: &str = "cases";
/// In a case's folder.
pub const REPORT_FOLDER: &str = "report";
pub const FILE_NAME: &str = "result.json";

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
    /// Empty in a record of release 0.1.0.
    #[serde(default, skip_serializing_if = "Evidence::is_empty")]
    pub evidence: Evidence,
}

/// What a verdict rests on.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Evidence {
    /// A hash of the files that go with the case.
    pub companions: String,
    pub setup: Option<Setup>,
    pub files_read: Option<FilesRead>,
    /// Whether other runs beside the case's could change its verdict.
    pub takes_turns: bool,
    /// Those that fail or pass, in the order of `check`.
    pub modules: Vec<Checked>,
    /// The limits on time and memory that a run had.
    pub limits: String,
    /// Whether modules that used to fail have had the runs that make them fixed.
    pub is_retried: bool,
    /// What a pass covers, or why the case was not run.
    pub reason: Option<String>,
    /// The modules and files of the case that got no verdict, and why.
    pub unchecked: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checked {
    /// Of the module with its launch, and of the oracle's settings.
    pub digest: String,
    pub settings: String,
    pub failure: Option<Failure>,
    pub tells_cause: bool,
}

/// A module that showed a group's failure, and has to pass for that to be fixed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Witness {
    pub case: String,
    /// The hash of the case's files. A record of release 0.1.0 gives no more.
    pub input: String,
    pub digest: Option<String>,
    pub settings: Option<String>,
    /// If the failure is to exceed them.
    pub limits: Option<String>,
}

/// Cases with the same one have the same bug: a failure and, unless that tells its cause, the module that shows it.
pub type Cause<'a> = (&'a Failure, Option<&'a str>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Fails,
    Passes,
    Error,
    /// The budget ran out, or its shard was lost or is out of date.
    NotRun,
}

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
    ensure!(!path.exists() || path.is_file(), not_ours());
    let value: serde_json::Value = serde_json::from_str(&read_text(path)?).with_context(not_ours)?;
    let format = value["format"].as_u64().with_context(not_ours)?;
    ensure!(format <= FORMAT.into(), "{} has format {format}; update spirv-shrink", path.display());
    serde_json::from_value(value).with_context(not_ours)
}

/// Whether the file is a record just as release 0.1.0 writes one.
pub fn is_from_before_ledgers(path: &Path) -> bool {
    let rewritten = read_versioned(path).ok().filter(|record: &Record| record.evidence.is_empty());
    rewritten
        .and_then(|record| serde_json::to_string_pretty(&record).ok())
        .is_some_and(|text| read_text(path).is_ok_and(|there| there == text))
}

impl Evidence {
    fn is_empty(&self) -> bool {
        self.companions.is_empty()
    }
}

impl Witness {
    /// What its module is known by.
    pub fn key(&self) -> &str {
        self.digest.as_deref().unwrap_or(&self.input)
    }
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
            evidence: Evidence { companions: case.fingerprint_of_companions(), ..Evidence::default() },
        }
    }

    /// The record in `results` of this very input. One that is damaged is as good as none.
    pub fn read(results: &Path, case: &Case, input: &str) -> Option<Self> {
        read_versioned(&results.join(folder_of(case)).join(FILE_NAME))
            .ok()
            .filter(|record: &Self| record.input == input)
    }

    pub fn setup(&self) -> Option<&Setup> {
        self.evidence.setup.as_ref()
    }

    /// Of two checks of one case, the first that fails. A module has passed only if it did in both.
    pub fn and(self, again: Self) -> Self {
        let (mut kept, other) = if self.failure.is_some() { (self, again) } else { (again, self) };
        kept.evidence.modules.retain(|module| {
            let passes_too =
                |it: &Checked| (&it.digest, &it.settings) == (&module.digest, &module.settings) && it.failure.is_none();
            module.failure.is_some() || other.evidence.modules.iter().any(passes_too)
        });
        kept
    }

    /// `None` unless it fails.
    pub fn cause(&self) -> Option<Cause<'_>> {
        let failure = self.failure.as_ref()?;
        Some(match self.evidence.modules.iter().find(|module| module.failure.is_some()) {
            Some(module) => (failure, (!module.tells_cause).then_some(&*module.digest)),
            None => (failure, (!failure.seems_to_tell_cause()).then_some(&*self.input)),
        })
    }

    /// Its modules that show its failure.
    pub fn witnesses(&self) -> Vec<Witness> {
        let is_over_limit = |failure: &Failure| {
            [Kind::Hang, Kind::RunTimeout, Kind::Memory].iter().any(|kind| kind.name() == failure.kind)
        };
        let witness = |module: Option<&Checked>| Witness {
            case: self.name.clone(),
            input: self.input.clone(),
            digest: module.map(|module| module.digest.clone()),
            settings: module.map(|module| module.settings.clone()),
            limits: module
                .and_then(|it| it.failure.as_ref())
                .filter(|it| is_over_limit(it))
                .map(|_| self.evidence.limits.clone()),
        };
        match self.evidence.is_empty() {
            true => vec![witness(None)],
            false => {
                self.evidence.modules.iter().filter(|it| it.failure == self.failure).map(Some).map(witness).collect()
            }
        }
    }

    pub fn finished_reduction(&self) -> Option<&Reduction> {
        self.reduction.as_ref().filter(|reduction| reduction.finished)
    }
}

impl Failure {
    /// For a record of release 0.1.0, which does not say.
    fn seems_to_tell_cause(&self) -> bool {
        let is_bare = !self.signature.contains(' ') || self.signature.contains("with no ");
        [Kind::Crash, Kind::Rejection, Kind::LaunchError, Kind::Match].iter().any(|kind| kind.name() == self.kind)
            && !is_bare
    }

    pub fn title(&self) -> String {
        match &self.script {
            Some(script) => format!("{}: {} ({script})", self.kind, self.signature),
            None => format!("{}: {}", self.kind, self.signature),
        }
    }
}
