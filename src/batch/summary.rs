//! The night's result: cases in groups, and groups against an earlier night. This is `summary.json`.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::record::{self, FORMAT, Failure, Record, Reduction, Status};

pub const FILE_NAME: &str = "summary.json";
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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Standing {
    New,
    Known,
    /// From the earlier night. Its cases ran, and none shows it.
    Fixed,
    /// From the earlier night. Its cases are gone or did not all run.
    Unchecked,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct CaseLine {
    pub name: String,
    pub status: Status,
    pub group: Option<String>,
    pub error: Option<String>,
    pub also_failing: Vec<String>,
    pub instructions_before: Option<usize>,
    pub instructions_after: Option<usize>,
    pub module: Option<String>,
    pub seconds: f64,
}

impl Summary {
    /// From a folder of results or its `summary.json`.
    pub fn read(path: &Path) -> Result<Self> {
        let file = if path.is_dir() { path.join(FILE_NAME) } else { path.into() };
        record::read_versioned(&file)
            .context("--baseline takes an earlier night's results; leave it out on the first night")
    }

    pub fn new(records: &[Record], baseline: Option<&Self>) -> Self {
        let mut groups: Vec<_> = partition(records)
            .iter()
            .filter_map(|set| Group::new(set.iter().map(|&at| &records[at]).collect()))
            .collect();
        if let Some(baseline) = baseline {
            super::baseline::compare(&mut groups, records, &baseline.groups);
        }
        groups.sort_by_cached_key(|group| (group.status, usize::MAX - group.cases.len(), group.failure.clone()));
        let open = groups.iter().filter(|group| group.is_open());
        let ids: FxHashMap<_, _> = open.flat_map(|group| group.cases.iter().map(|name| (name, &group.id))).collect();
        let line = |record: &Record| CaseLine {
            name: record.name.clone(),
            status: record.status,
            group: ids.get(&record.name).map(|&id| id.clone()),
            error: record.error.clone(),
            also_failing: record.also_failing.clone(),
            instructions_before: record.instructions,
            instructions_after: record.reduction.as_ref().map(|reduction| reduction.instructions),
            module: record.reduction.as_ref().map(|reduction| reduction.module.clone()),
            seconds: record.reduction.as_ref().map_or(0.0, |reduction| reduction.seconds),
        };
        Self { format: FORMAT, cases: records.iter().map(line).collect(), groups }
    }

    pub fn count(&self, status: Status) -> usize {
        self.cases.iter().filter(|case| case.status == status).count()
    }

    pub fn headline(&self) -> String {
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
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

impl Group {
    fn new(mut members: Vec<&Record>) -> Option<Self> {
        members.sort_by_key(|record| {
            let reduction = record.reduction.as_ref();
            let (reported, size) = (reduction.is_some_and(|r| r.report.is_some()), reduction.map(|r| r.instructions));
            (!reported, size.unwrap_or(usize::MAX), record.instructions, &record.name)
        });
        let mut failures: Vec<_> = members.iter().filter_map(|record| record.failure.clone()).collect();
        failures.sort();
        failures.dedup();
        let first = members.first()?;
        Some(Self {
            id: hex::encode(&Sha256::digest(failures.first()?.title())[..ID_BYTES]),
            status: Standing::New,
            failure: first.failure.clone()?,
            failures,
            cases: members.iter().map(|record| record.name.clone()).collect(),
            instructions_before: first.instructions,
            log: first.log.clone(),
            reduction: first.reduction.clone(),
        })
    }

    /// Whether it was seen tonight.
    pub fn is_open(&self) -> bool {
        matches!(self.status, Standing::New | Standing::Known)
    }
}

/// The indices of the failing cases, in sets that are connected by equal failures and equal results.
pub fn partition(records: &[Record]) -> Vec<Vec<usize>> {
    fn root(parents: &mut [usize], mut at: usize) -> usize {
        while parents[at] != at {
            parents[at] = parents[parents[at]];
            at = parents[at];
        }
        at
    }
    let failing = || records.iter().enumerate().filter(|(_, record)| record.failure.is_some());
    let mut parents: Vec<_> = (0..records.len()).collect();
    let (mut by_failure, mut by_result) = (FxHashMap::default(), FxHashMap::default());
    for (at, record) in failing() {
        // A reduction that was cut short may still be the input, which two oracles can fail on for two reasons.
        let result = record.reduction.as_ref().filter(|reduction| reduction.finished);
        let twin = result.map(|reduction| *by_result.entry(&reduction.digest).or_insert(at));
        for other in twin.into_iter().chain([*by_failure.entry(&record.failure).or_insert(at)]) {
            let (own, other) = (root(&mut parents, at), root(&mut parents, other));
            parents[own] = other;
        }
    }
    let mut sets: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (at, _) in failing() {
        sets.entry(root(&mut parents, at)).or_default().push(at);
    }
    sets.into_values().collect()
}
