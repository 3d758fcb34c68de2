//! Many cases: triage, groups, reductions within a budget, and the night's summary.

mod baseline;
pub mod cases;
mod night;
mod pages;
mod record;
mod summary;
mod worker;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

pub use night::{Night, Settings};
pub use summary::Summary;

use crate::process::write_atomically;
use cases::Case;
use record::{Record, Status};

/// Marks a folder of results, so that one inside the folder of cases is not taken for a case.
const MARKER: &str = "spirv-shrink-batch.txt";

/// Makes the folder of results, and returns its absolute path.
pub fn open_results(results: &Path, cases: &Path) -> Result<PathBuf> {
    let cannot = || format!("cannot write to {}; choose another folder with -o", results.display());
    fs::create_dir_all(results).with_context(cannot)?;
    let (results, cases) = (results.canonicalize()?, cases.canonicalize()?);
    let inside_a_case = results.parent().is_some_and(|parent| parent != cases && parent.starts_with(&cases));
    // Shards start together, so the marker is looked for last: one of them may have just filled the folder.
    let is_a_case =
        results.parent() == Some(&cases) && fs::read_dir(&results)?.next().is_some() && !results.join(MARKER).exists();
    ensure!(
        results != cases && results.join("cases") != cases && !inside_a_case && !is_a_case,
        "results in {} would mix with the cases; choose another folder with -o",
        results.display()
    );
    fs::write(results.join(MARKER), "Results of spirv-shrink batch. Start at index.html.\n").with_context(cannot)?;
    Ok(results)
}

/// The record of each case, copied into `results` from the first of `shards` that has one, or else already there.
pub fn merge(cases: &[Case], results: &Path, shards: &[PathBuf]) -> Result<Vec<Record>> {
    for shard in shards {
        ensure!(
            shard.join(MARKER).exists(),
            "{} holds no results of a batch; name each shard's -o folder",
            shard.display()
        );
    }
    let collect = |case| {
        let blank = Record::not_run(case);
        let in_shard = |shard| Some((shard, Record::read(Path::new(shard), case, &blank.input)?));
        let Some((shard, record)) = shards.iter().find_map(in_shard) else {
            return Ok(Record::read(results, case, &blank.input).unwrap_or(blank));
        };
        if shard.canonicalize()? != results {
            let folder = record::folder_of(case);
            copy_folder(&shard.join(&folder), &results.join(&folder))?;
        }
        Ok(record)
    };
    cases.iter().map(collect).collect()
}

fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    for entry in WalkDir::new(from) {
        let entry = entry?;
        let target = to.join(entry.path().strip_prefix(from)?);
        let copied =
            if entry.path().is_dir() { fs::create_dir_all(&target) } else { fs::copy(entry.path(), &target).map(drop) };
        copied.with_context(|| format!("cannot write {}", target.display()))?;
    }
    Ok(())
}

impl Summary {
    pub fn to_json(&self) -> Result<String> {
        Ok(serde_json::to_string_pretty(self)? + "\n")
    }

    /// Writes `summary.json`, `junit.xml` and `index.html`.
    pub fn write(&self, results: &Path) -> Result<()> {
        write_atomically(&results.join(summary::FILE_NAME), self.to_json()?)?;
        pages::render(self)?.into_iter().try_for_each(|(name, text)| write_atomically(&results.join(name), text))
    }

    /// For a terminal: the groups, then the cases that need attention. Paths start with `results`.
    pub fn lines(&self, results: &Path) -> Vec<String> {
        let mut lines = Vec::new();
        for group in &self.groups {
            lines.push(format!("{:9} {}", group.status.name(), group.failure.title()));
            let others = group.cases.len().saturating_sub(1);
            let mut line = format!("{:9} {}", "", group.cases.first().map_or("", String::as_str));
            line.extend((others > 0).then(|| format!(" and {others} more")));
            line.extend(group.reduction.iter().map(|reduction| {
                let path = results.join(reduction.report.as_ref().unwrap_or(&reduction.module));
                format!(", reduced to {} instructions: {}", reduction.instructions, path.display())
            }));
            lines.push(line);
        }
        for case in &self.cases {
            let error = case.error.as_deref().and_then(|error| error.lines().next());
            lines.extend(error.map(|error| format!("{:9} {}: {error}", "error", case.name)));
        }
        lines.push(self.headline());
        if self.count(Status::NotRun) > 0 {
            lines.push("Run the batch again with the same -o to pick up the cases that were not run.".to_owned());
        }
        lines
    }
}
