//! An example of each failure that turns up besides the pinned one, saved as soon as it is seen.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sha2::{Digest as _, Sha256};

use super::journal::{Example, Journal};
use super::output::kept_note;
use super::summary::{OtherFailure, PathText};
use crate::files::cannot_write;
use crate::launch::Candidate;
use crate::oracle::{Failure, Named};

/// A compiler that words every refusal differently must not fill the disk with examples.
const MOST_EXAMPLES: usize = 32;

/// Writes the candidate and a note beside it, unless a smaller example is on record. Returns what to tell the user.
pub fn keep(folder: &Path, journal: &mut Journal, failure: &Failure, candidate: &Candidate) -> Result<Vec<String>> {
    let Candidate { module, launch } = candidate;
    let example = Example { other_failure: failure.name(), size: (module.instructions().len(), module.word_count()) };
    let known = journal.examples().get(&example.other_failure);
    if !known.map_or(journal.examples().len() < MOST_EXAMPLES, |size| example.size < *size) {
        return Ok(Vec::new());
    }
    fs::create_dir_all(folder).with_context(|| cannot_write(folder))?;
    let (path, ledger) = (module_path(folder, &example.other_failure), journal.ledger());
    let (note, launch_path) = (path.with_extension("txt"), path.with_extension("launch.toml"));
    let kept = [
        (ledger.write(&path, module.to_bytes())?, &path),
        (ledger.write(&note, format!("{failure}\n"))?, &note),
        (launch.as_ref().map_or(Ok(None), |launch| launch.replace(&launch_path, module, &ledger))?, &launch_path),
    ];
    journal.record_example(example)?;
    Ok(kept.into_iter().filter_map(|(copy, path)| Some(kept_note(path, &copy?))).collect())
}

/// Those of all the job's runs.
pub fn list(folder: &Path, journal: &Journal) -> Vec<OtherFailure> {
    let listed =
        |failure: &Named| OtherFailure { failure: failure.clone(), module: PathText(module_path(folder, failure)) };
    journal.examples().keys().map(listed).filter(|other| other.module.0.exists()).collect()
}

fn module_path(folder: &Path, failure: &Named) -> PathBuf {
    folder.join(format!("{}-{}.spv", failure.kind.name(), hex::encode(&Sha256::digest(&failure.signature)[..4])))
}
