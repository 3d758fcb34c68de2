//! The night's result: cases in groups, and groups against an earlier night. This is `summary.json`.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::grouping::partition;
use super::record::{self, CASES_FOLDER, FORMAT, Failure, Record, Reduction, Status, Witness};
use super::results::Results;
use super::{baseline, pages};

pub(super) const FILE_NAME: &str = "summary.json";
const ID_BYTES: usize = 6;

#[derive(Debug, Serialize, Deserialize)]
pub struct Summary {
    pub format: u32,
    pub groups: Vec<Group>,
    pub cases: Vec<CaseLine>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Group {
    /// Stays the same from night to night for as long as the group is known.
    pub id: String,
    pub status: Standing,
    /// That of the first case.
    pub failure: Failure,
    /// More than one if groups were merged.
    pub failures: Vec<Failure>,
    /// By name. The first stands for the group, and the fields below are its own.
    pub cases: Vec<String>,
    pub instructions_before: Option<usize>,
    pub log: String,
    pub reduction: Option<Reduction>,
    #[serde(default)]
    pub modules: Vec<Witness>,
    /// Those of tonight's `failures` that tell their cause.
    #[serde(skip)]
    pub causes: Vec<Failure>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Standing {
    New,
    Known,
    /// From the earlier night. Each of its modules was built again with the same settings, and passes.
    Fixed,
    /// From the earlier night. It was not seen, and is not known to be fixed.
    Unchecked,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct CaseLine {
    pub name: String,
    pub status: Status,
    pub group: Option<String>,
    pub error: Option<String>,
    pub also_failing: Vec<String>,
    #[serde(default)]
    pub unchecked: Vec<String>,
    pub reason: Option<String>,
    pub instructions_before: Option<usize>,
    pub instructions_after: Option<usize>,
    pub module: Option<String>,
    pub seconds: f64,
}

impl Summary {
    /// From a folder of results or its `summary.json`.
    pub fn read(path: &Path) -> Result<Self> {
        let file = if path.is_dir() { path.join(FILE_NAME) } else { path.into() };
        let mut summary: Self = record::read_versioned(&file)
            .context("--baseline takes an earlier night's results; leave it out on the first night")?;
        // A summary of release 0.1.0 lists no modules, but the records beside it have their cases' hashes.
        for group in summary.groups.iter_mut().filter(|group| group.modules.is_empty() && group.is_open()) {
            let witnesses = |case: &String| {
                let stored = file.with_file_name(CASES_FOLDER).join(case).join(record::FILE_NAME);
                let record = record::read_versioned::<Record>(&stored).ok()?;
                group.failures.contains(record.failure.as_ref()?).then(|| record.witnesses())
            };
            group.modules = group.cases.iter().map(witnesses).collect::<Option<Vec<_>>>().unwrap_or_default().concat();
        }
        Ok(summary)
    }

    /// What each module of a group that is not fixed is known by, with the number of modules in its group.
    pub fn open_modules(&self) -> impl Iterator<Item = (&str, usize)> {
        let open = self.groups.iter().filter(|group| group.status != Standing::Fixed);
        open.flat_map(|group| group.modules.iter().map(|module| (module.key(), group.modules.len())))
    }

    pub fn new(records: &[Record], baseline: Option<&Self>) -> Self {
        let members = |indices: Vec<usize>| indices.into_iter().map(|index| &records[index]).collect();
        let mut groups: Vec<_> = partition(records).into_iter().map(members).filter_map(Group::new).collect();
        if let Some(baseline) = baseline {
            baseline::compare(&mut groups, records, &baseline.groups);
        }
        groups.sort_by_cached_key(|group| (group.status, Reverse(group.cases.len()), group.failure.clone()));
        let open = groups.iter().filter(|group| group.is_open());
        let ids: FxHashMap<_, _> = open.flat_map(|group| group.cases.iter().map(|name| (name, &group.id))).collect();
        let line = |record: &Record| CaseLine {
            name: record.name.clone(),
            status: record.status,
            group: ids.get(&record.name).map(|&id| id.clone()),
            error: record.error.clone(),
            also_failing: record.also_failing.clone(),
            unchecked: record.evidence.unchecked.clone(),
            reason: record.evidence.reason.clone(),
            instructions_before: record.instructions,
            instructions_after: record.reduction.as_ref().map(|reduction| reduction.instructions),
            module: record.reduction.as_ref().map(|reduction| reduction.module.clone()),
            seconds: record.reduction.as_ref().map_or(0.0, |reduction| reduction.seconds),
        };
        Self { format: FORMAT, cases: records.iter().map(line).collect(), groups }
    }

    pub fn to_json(&self) -> Result<String> {
        Ok(serde_json::to_string_pretty(self)? + "\n")
    }

    /// Writes `summary.json`, `junit.xml` and `index.html`.
    pub fn write(&self, results: &Results) -> Result<()> {
        results.write(FILE_NAME, &self.to_json()?)?;
        pages::render(self)?.into_iter().try_for_each(|(name, text)| results.write(name, &text))
    }

    pub(super) fn count(&self, status: Status) -> usize {
        self.cases.iter().filter(|case| case.status == status).count()
    }

    pub(super) fn headline(&self) -> String {
        let [fail, pass, errors, not_run] =
            [Status::Fails, Status::Passes, Status::Error, Status::NotRun].map(|status| self.count(status));
        let [new, known, fixed] = [Standing::New, Standing::Known, Standing::Fixed]
            .map(|standing| self.groups.iter().filter(|group| group.status == standing).count());
        format!(
            "Groups: {new} new, {known} known, {fixed} fixed. \
             Cases: {fail} failing, {pass} passing, {errors} with an error, {not_run} not run."
        )
    }
}

impl Standing {
    pub fn name(self) -> &'static str {
        match self {
            Self::New => "new",
            Self::Known => "known",
            Self::Fixed => "fixed",
            Self::Unchecked => "unchecked",
        }
    }
}

impl Group {
    fn new(mut members: Vec<&Record>) -> Option<Self> {
        // The one with the report stands for the group, or else the smallest result, or else the smallest case.
        members.sort_by_key(|record| {
            let reduction = record.reduction.as_ref();
            let lacks_report = reduction.is_none_or(|reduction| reduction.report.is_none());
            let size = reduction.map_or(usize::MAX, |reduction| reduction.instructions);
            (lacks_report, size, record.instructions, &record.name)
        });
        let causes: BTreeSet<_> = members.iter().filter_map(|record| record.cause()).collect();
        let mut failures: Vec<_> = causes.iter().map(|(failure, _)| (*failure).clone()).collect();
        failures.dedup();
        let (first, (failure, module)) = (members.first()?, causes.first()?);
        Some(Self {
            id: hex::encode(&Sha256::digest(failure.title() + module.unwrap_or_default())[..ID_BYTES]),
            status: Standing::New,
            failure: first.failure.clone()?,
            failures,
            cases: members.iter().map(|record| record.name.clone()).collect(),
            instructions_before: first.instructions,
            log: first.log.clone(),
            reduction: first.reduction.clone(),
            modules: members.iter().flat_map(|record| record.witnesses()).collect(),
            causes: causes
                .iter()
                .filter(|(_, module)| module.is_none())
                .map(|(failure, _)| (*failure).clone())
                .collect(),
        })
    }

    /// Whether it was seen tonight.
    fn is_open(&self) -> bool {
        matches!(self.status, Standing::New | Standing::Known)
    }
}
