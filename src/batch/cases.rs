//! The cases of a batch folder.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use super::results;
use crate::input;

/// A larger file is known by its size alone.
const LARGEST_HASHED: u64 = 256 << 20;

#[derive(Clone, Debug)]
pub struct Case {
    /// Its name in the batch folder, and the name of its folder among the results.
    pub entry: OsString,
    pub path: PathBuf,
    pub oracle_file: Option<PathBuf>,
}

/// Every `count`th case from the `index`th on, counting from 1 in order of name.
#[derive(Clone, Copy, Debug)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once('/').map(|(index, count)| (index.parse(), count.parse())) {
            Some((Ok(index), Ok(count))) if (1..=count).contains(&index) => Ok(Self { index, count }),
            _ => Err("write I/N with I from 1 to N, such as 2/4"),
        }
    }
}

impl Shard {
    pub fn select(self, cases: Vec<Case>) -> Vec<Case> {
        cases.into_iter().skip(self.index - 1).step_by(self.count).collect()
    }
}

/// The cases in `folder`, in order of name. Hidden entries and folders of results are none.
pub fn find(folder: &Path) -> Result<Vec<Case>> {
    let name = folder.display();
    let cannot_read = || format!("cannot read {name}; batch takes a folder of cases");
    let mut cases = Vec::new();
    for entry in fs::read_dir(std::path::absolute(folder)?).with_context(cannot_read)? {
        let entry = entry.with_context(cannot_read)?;
        let (path, entry) = (entry.path(), entry.file_name());
        let is_case = if path.is_dir() { !results::are_in(&path) } else { input::is_meant_as_input(&path) };
        if is_case && !entry.as_encoded_bytes().starts_with(b".") {
            cases.push(Case { oracle_file: oracle_file(&path), entry, path });
        }
    }
    ensure!(!cases.is_empty(), "{name} has no cases: put module files or a sub-folder for each case in it");
    cases.sort_by(|a, b| a.entry.cmp(&b.entry));
    Ok(cases)
}

fn oracle_file(case: &Path) -> Option<PathBuf> {
    let mut whole_name = case.as_os_str().to_owned();
    whole_name.push(".toml");
    let places = if case.is_dir() {
        [case.join("oracle.toml"), whole_name.into()]
    } else {
        [whole_name.into(), case.with_extension("toml")]
    };
    places.into_iter().find(|place| place.is_file())
}

impl Case {
    pub(super) fn name(&self) -> String {
        self.entry.to_string_lossy().into_owned()
    }

    /// A hash of the case's files, the same wherever and whenever they are checked out.
    pub(super) fn fingerprint(&self) -> String {
        let mut hash = Sha256::new();
        for entry in WalkDir::new(&self.path).sort_by_file_name().into_iter().flatten() {
            let Some(file) = fs::metadata(entry.path()).ok().filter(fs::Metadata::is_file) else { continue };
            hash.update(entry.path().strip_prefix(&self.path).unwrap_or(entry.path()).as_os_str().as_encoded_bytes());
            hash.update(file.len().to_le_bytes());
            if file.len() <= LARGEST_HASHED {
                hash.update(fs::read(entry.path()).unwrap_or_default());
            }
        }
        hex::encode(hash.finalize())
    }
}
