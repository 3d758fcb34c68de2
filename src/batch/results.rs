//! The folder of results. A batch writes there only through it, so that no file of the user's is lost.

use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use walkdir::WalkDir;

use super::cases::Case;
use super::first_release;
use super::layout::{self, CASE_LEDGER, MARKER, holds_results};
use super::record::Record;
use crate::files::{Ledger, cannot_write};

/// The record in `folder` of this very input. One that is damaged is as good as none.
pub fn read_record(folder: &Path, case: &Case, input: &str) -> Option<Record> {
    let record: Record =
        layout::read_versioned(&folder.join(layout::folder_of(&case.entry)).join(layout::RECORD)).ok()?;
    (record.input == input).then(|| first_release::migrated(record))
}

pub struct Results<'a> {
    /// Absolute.
    pub root: PathBuf,
    say: &'a (dyn Fn(String) + Sync),
}

impl<'a> Results<'a> {
    /// Makes the folder, unless that would take over files that are there.
    pub fn open(folder: &Path, cases: &Path, say: &'a (dyn Fn(String) + Sync)) -> Result<Self> {
        let cannot_write = || format!("cannot write to {}; choose another folder with -o", folder.display());
        fs::create_dir_all(folder).with_context(cannot_write)?;
        let (root, cases) = (folder.canonicalize()?, cases.canonicalize()?);
        ensure!(
            !would_mix(&root, &cases)?,
            "results in {} would mix with the cases; choose another folder with -o",
            root.display()
        );
        let mut own_names = [layout::SUMMARY, layout::CASES, layout::INDEX, layout::JUNIT].into_iter();
        if let Some(name) =
            own_names.find(|name| root.join(name).symlink_metadata().is_ok()).filter(|_| !holds_results(&root))
        {
            bail!("{} is in the way of the results; choose another folder with -o", folder.join(name).display());
        }
        match File::options().append(true).create_new(true).open(root.join(MARKER)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
            made => made.and_then(|mut file| file.write_all(b"Results of spirv-shrink batch. Start at index.html.\n")),
        }
        .with_context(cannot_write)?;
        Ok(Self { root, say })
    }

    /// Keeps other batches off the folder for as long as the file is held. Shards have cases of their own, so they
    /// share it with each other and with a merge.
    pub fn claim(&self, is_shared: bool) -> Result<File> {
        let path = self.root.join(MARKER);
        let marker = File::options().read(true).write(true).open(&path).with_context(|| cannot_write(&path))?;
        if let Err(TryLockError::WouldBlock) = if is_shared { marker.try_lock_shared() } else { marker.try_lock() } {
            bail!("another batch is writing to {}; wait for it, or choose another folder with -o", self.root.display());
        }
        Ok(marker)
    }

    /// A file at the top of the folder.
    pub(super) fn write(&self, name: &str, contents: &str) -> Result<()> {
        self.replace(&Ledger::new(&self.root.join(MARKER)), &self.root.join(name), contents.as_bytes())
    }

    pub(super) fn path(&self, case: &Case, name: impl AsRef<Path>) -> PathBuf {
        self.root.join(layout::folder_of(&case.entry)).join(name)
    }

    pub(super) fn write_for(&self, case: &Case, name: &str, contents: &[u8]) -> Result<()> {
        self.replace(&self.ledger(case)?, &self.path(case, name), contents)
    }

    pub(super) fn store(&self, case: &Case, record: &Record) -> Result<()> {
        self.write_for(case, layout::RECORD, &serde_json::to_vec_pretty(record)?)
    }

    /// Copies a case's results from a shard's folder, in place of those that an earlier merge copied.
    pub(super) fn copy_from(&self, shard: &Path, case: &Case) -> Result<()> {
        let (from, ledger) = (shard.join(layout::folder_of(&case.entry)), self.ledger(case)?);
        // The record goes first and comes last, so that it never speaks of other files than are there.
        ledger.remove(&self.path(case, layout::RECORD))?;
        for name in files_in(&self.path(case, ""))?.iter().filter(|name| !from.join(name).exists()) {
            ledger.remove(&self.path(case, name))?;
        }
        let mut names = files_in(&from)?;
        names.sort_by_key(|name| name == Path::new(layout::RECORD));
        for name in names {
            let (source, target) = (from.join(&name), self.path(case, &name));
            let contents = fs::read(&source).with_context(|| format!("cannot read {}", source.display()))?;
            self.replace(&ledger, &target, &contents)?;
            fs::set_permissions(&target, source.metadata()?.permissions()).with_context(|| cannot_write(&target))?;
        }
        Ok(())
    }

    fn ledger(&self, case: &Case) -> Result<Ledger> {
        let (list, stored) = (self.path(case, CASE_LEDGER), self.path(case, layout::RECORD));
        let ledger = Ledger::new(&list);
        if !list.exists() && first_release::is_unedited_record(&stored) {
            ledger.adopt(&stored)?;
        }
        Ok(ledger)
    }

    fn replace(&self, ledger: &Ledger, path: &Path, contents: &[u8]) -> Result<()> {
        fs::create_dir_all(path.with_file_name("")).with_context(|| cannot_write(path))?;
        if let Some(kept) = ledger.write(path, contents)? {
            (self.say)(format!("{} may hold your changes, so it is kept as {}", path.display(), kept.display()));
        }
        Ok(())
    }
}

/// The regular files at any depth, from `folder`, without its ledger.
fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut names = Vec::new();
    for entry in WalkDir::new(folder).into_iter().filter(|_| folder.exists()) {
        let entry = entry?;
        if entry.file_type().is_file() && entry.file_name() != CASE_LEDGER {
            names.push(entry.path().strip_prefix(folder)?.into());
        }
    }
    Ok(names)
}

/// Results may lie directly inside the folder of cases, but only in a folder of their own.
fn would_mix(results: &Path, cases: &Path) -> Result<bool> {
    if results.parent() == Some(cases) {
        // Shards start together, so the marker is looked for last: one of them may have just filled the folder.
        return Ok(fs::read_dir(results)?.next().is_some() && !holds_results(results));
    }
    Ok(results.starts_with(cases) || cases.starts_with(results.join(layout::CASES)))
}
