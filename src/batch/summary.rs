//! A batch's result: cases in groups, and groups against a baseline. This is `summary.json`.

use std::cmp::Reverse;
use std::path::Path;

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::group::{Group, Standing, partition};
use super::layout::{self, FORMAT};
use super::record::{Record, Status};
use super::{baseline, first_release};

/// That of the longest word in the terminal's first column.
const MARGIN: usize = "unchecked".len();

#[derive(Debug, Serialize, Deserialize)]
pub struct Summary {
    pub format: u32,
    pub groups: Vec<Group>,
    pub cases: Vec<CaseLine>,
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
        let file = if path.is_dir() { path.join(layout::SUMMARY) } else { path.into() };
        let mut summary: Self = layout::read_versioned(&file)
            .context("--baseline takes an earlier night's results; leave it out on the first night")?;
        summary.groups.iter_mut().for_each(|group| first_release::migrate_group(group, &file.with_file_name("")));
        Ok(summary)
    }

    /// The digest of each module of a group that is not fixed, with the number of modules in its group.
    pub fn open_modules(&self) -> impl Iterator<Item = (&str, usize)> {
        let open = self.groups.iter().filter(|group| group.status != Standing::Fixed);
        open.flat_map(|group| group.modules.iter().map(|module| (&*module.digest, group.modules.len())))
    }

    pub fn new(records: &[Record], baseline: Option<&Self>) -> Self {
        let members = |indices: Vec<usize>| indices.into_iter().map(|index| &records[index]).collect();
        let mut groups: Vec<_> = partition(records).into_iter().map(members).filter_map(Group::new).collect();
        if let Some(baseline) = baseline {
            baseline::compare(&mut groups, records, &baseline.groups);
        }
        groups.sort_by_cached_key(|group| (group.status, Reverse(group.cases.len()), group.failure.title()));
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

    /// For a terminal: the groups, then the cases that need attention. Paths start with `results`.
    pub fn lines(&self, results: &Path) -> Vec<String> {
        let mut lines = Vec::new();
        for group in &self.groups {
            lines.push(format!("{:MARGIN$} {}", group.status.name(), group.title()));
            lines.push(format!("{:MARGIN$} {}", "", cases_and_result(group, results)));
        }
        for case in &self.cases {
            if let Some(error) = case.error.as_deref().and_then(|error| error.lines().next()) {
                lines.push(format!("{:MARGIN$} {}: {error}", "error", case.name));
            }
            let stale = case.reason.iter().filter(|_| case.status == Status::NotRun);
            lines.extend(
                case.unchecked.iter().chain(stale).map(|why| format!("{:MARGIN$} {}: {why}", "left out", case.name)),
            );
        }
        lines.push(self.headline());
        if self.count(Status::NotRun) > 0 {
            lines.push("Run the batch again with the same -o to pick up the cases that were not run.".to_owned());
        }
        lines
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

fn cases_and_result(group: &Group, results: &Path) -> String {
    let mut line = group.cases.first().cloned().unwrap_or_default();
    if group.cases.len() > 1 {
        line += &format!(" and {} more", group.cases.len() - 1);
    }
    if let Some(reduction) = &group.reduction {
        let path = results.join(reduction.report.as_ref().unwrap_or(&reduction.module));
        line += &format!(", reduced to {} instructions: {}", reduction.instructions, path.display());
    }
    line
}
