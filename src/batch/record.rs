//! What is known about one case. Each case has its own file, so shards can share a folder.

use serde::{Deserialize, Serialize};

use super::cases::Case;
use super::layout::FORMAT;
use super::setup::{FilesRead, Setup};
use crate::oracle::Named;
use crate::reduction::summary::Point;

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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wandering_fault: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub guilty_pass: Option<String>,
}

/// A module that showed a group's failure, and has to pass for that to be fixed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FailingModule {
    pub case: String,
    /// The hash of the case's files.
    pub input: String,
    /// As in [`Checked`].
    pub digest: String,
    pub settings: String,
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
    #[serde(flatten)]
    pub name: Named,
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
    /// If the failure's own signature tells no cause: with one from the result's guilty pass or instructions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Failure>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub guilty_pass: Option<String>,
    pub kernels: Vec<String>,
    pub assembly: String,
    pub history: Vec<Point>,
}

impl Evidence {
    pub fn is_empty(&self) -> bool {
        self.companions.is_empty()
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

    /// The module that stands for the case, if it fails.
    pub fn first_failing(&self) -> Option<&Checked> {
        self.evidence.modules.iter().find(|module| module.failure.is_some())
    }

    pub fn guilty_pass(&self) -> Option<&String> {
        self.first_failing()?.guilty_pass.as_ref().or(self.reduction.as_ref().and_then(|it| it.guilty_pass.as_ref()))
    }

    /// `None` unless it fails.
    pub fn cause(&self) -> Option<Cause<'_>> {
        let module = self.first_failing()?;
        match self.finished_reduction().and_then(|reduction| reduction.cause.as_ref()) {
            Some(learned) if !module.tells_cause => Some((learned, None)),
            _ => Some((module.failure.as_ref()?, (!module.tells_cause).then_some(&*module.digest))),
        }
    }

    /// Its modules that show its failure.
    pub fn failing_modules(&self) -> Vec<FailingModule> {
        let is_over_a_limit = self.failure.as_ref().is_some_and(|failure| failure.name.kind.is_over_a_limit());
        let failing = |module: &Checked| FailingModule {
            case: self.name.clone(),
            input: self.input.clone(),
            digest: module.digest.clone(),
            settings: module.settings.clone(),
            limits: Some(self.evidence.limits.clone()).filter(|limits| is_over_a_limit && !limits.is_empty()),
        };
        self.evidence.modules.iter().filter(|module| module.failure == self.failure).map(failing).collect()
    }

    pub fn finished_reduction(&self) -> Option<&Reduction> {
        self.reduction.as_ref().filter(|reduction| reduction.finished)
    }
}

impl Failure {
    pub fn title(&self) -> String {
        let script = self.script.as_ref().map(|script| format!(" ({script})")).unwrap_or_default();
        format!("{}: {}{script}", self.name.kind.name(), self.name.signature)
    }
}
