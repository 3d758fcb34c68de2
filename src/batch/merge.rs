//! Gathers what shards left, as far as it still holds.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::cases::Case;
use super::layout::holds_results;
use super::record::{Record, Status};
use super::results::{Results, read_record};
use super::setup::Freshness;

/// For each case, the newest record that holds among `shards` and `results`. It is copied there with its files.
pub fn merge(cases: &[Case], results: &Results, shards: &[PathBuf]) -> Result<Vec<Record>> {
    let mut folders = vec![results.root.clone()];
    for shard in shards.iter().rev() {
        ensure!(holds_results(shard), "{} holds no results of a batch; name each shard's -o folder", shard.display());
        folders.push(shard.canonicalize()?);
    }
    let not_run: Vec<_> = cases.iter().map(Record::not_run).collect();
    let read = |(case, not_run): (&Case, &Record)| -> Vec<(&Path, Record)> {
        folders.iter().filter_map(|folder| Some((&**folder, read_record(folder, case, &not_run.input)?))).collect()
    };
    let found: Vec<_> = cases.iter().zip(&not_run).map(read).collect();
    let mut freshness = Freshness::new(found.iter().flatten().filter_map(|(_, record)| record.setup()));
    let gather = |((case, not_run), found)| gather(case, not_run, found, &mut freshness, results);
    cases.iter().zip(not_run).zip(found).map(gather).collect()
}

fn gather(
    case: &Case,
    mut not_run: Record,
    mut found: Vec<(&Path, Record)>,
    freshness: &mut Freshness,
    results: &Results,
) -> Result<Record> {
    found.retain(|(_, record)| record.status != Status::NotRun);
    found.sort_by_key(|(_, record)| record.setup().map(|setup| setup.time));
    while let Some((folder, record)) = found.pop() {
        let has_changed = record.setup().is_some() && record.evidence.companions != not_run.evidence.companions;
        let objection = has_changed.then(|| "its oracle file or a file beside it has changed since".into());
        match objection.or_else(|| freshness.objection(record.setup(), record.evidence.files_read.as_ref())) {
            Some(why) => not_run.evidence.reason = Some(format!("its verdict is out of date: {why}")),
            None if folder == results.root => return Ok(record),
            None => return results.copy_from(folder, case).map(|()| record),
        }
    }
    Ok(not_run)
}
