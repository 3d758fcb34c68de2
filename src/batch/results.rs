//! The folder of results: making it, and gathering shards' results into it.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use walkdir::WalkDir;

use super::cases::Case;
use super::record::{self, Record};

/// Marks a folder of results, so that one inside the folder of cases is not taken for a case.
const MARKER: &str = "spirv-shrink-batch.txt";

pub(super) fn are_in(folder: &Path) -> bool {
    folder.join(MARKER).exists()
}

/// Makes the folder of results, and returns its absolute path.
pub fn open(results: &Path, cases: &Path) -> Result<PathBuf> {
    let cannot_write = || format!("cannot write to {}; choose another folder with -o", results.display());
    fs::create_dir_all(results).with_context(cannot_write)?;
    let (results, cases) = (results.canonicalize()?, cases.canonicalize()?);
    ensure!(
        !would_mix(&results, &cases)?,
        "results in {} would mix with the cases; choose another folder with -o",
        results.display()
    );
    fs::write(results.join(MARKER), "Results of spirv-shrink batch. Start at index.html.\n")
        .with_context(cannot_write)?;
    Ok(results)
}

/// Keeps other batches off the folder for as long as the file is held. Shards have cases of their own, so they share it.
pub fn claim(results: &Path, is_shard: bool) -> Result<File> {
    let marker = File::options().read(true).write(true).open(results.join(MARKER))?;
    if let Err(TryLockError::WouldBlock) = if is_shard { marker.try_lock_shared() } else { marker.try_lock() } {
        bail!("another batch is writing to {}; wait for it, or choose another folder with -o", results.display());
    }
    Ok(marker)
}

/// Results may lie directly inside the folder of cases, but only in a folder of their own.
fn would_mix(results: &Path, cases: &Path) -> Result<bool> {
    if results.parent() == Some(cases) {
        // Shards start together, so the marker is looked for last: one of them may have just filled the folder.
        return Ok(fs::read_dir(results)?.next().is_some() && !are_in(results));
    }
    Ok(results.starts_with(cases) || results.join(record::CASES_FOLDER) == cases)
}

/// The record of each case, copied into `results` from the first of `shards` that has one, or else already there.
pub fn merge(cases: &[Case], results: &Path, shards: &[PathBuf]) -> Result<Vec<Record>> {
    for shard in shards {
        ensure!(are_in(shard), "{} holds no results of a batch; name each shard's -o folder", shard.display());
    }
    cases.iter().map(|case| gather(case, results, shards)).collect()
}

fn gather(case: &Case, results: &Path, shards: &[PathBuf]) -> Result<Record> {
    let not_run = Record::not_run(case);
    for shard in shards {
        let Some(record) = Record::read(shard, case, &not_run.input) else { continue };
        if shard.canonicalize()? != results {
            let folder = record::folder_of(case);
            copy_folder(&shard.join(&folder), &results.join(&folder))?;
        }
        return Ok(record);
    }
    Ok(Record::read(results, case, &not_run.input).unwrap_or(not_run))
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
