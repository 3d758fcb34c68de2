//! The cases of a batch folder.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashSet;
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use super::layout::holds_results;
use crate::input;

use crate::oracle::Flags;

/// A larger file is neither a module nor a launch's data, and is known by its size alone.
const LARGEST_HASHED: u64 = 1 << 30;

#[derive(Clone, Debug)]
pub struct Case {
    /// Its name in the batch folder, and the name of its folder among the results.
    pub entry: OsString,
    pub path: PathBuf,
    pub oracle_file: Option<PathBuf>,
    /// The entries beside it that are named after it and are no cases, such as a file of options. For source,
    /// the headers too.
    companions: Vec<PathBuf>,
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

/// The cases in `folder`, in order of name, and the folders of results that lie among them.
pub fn find(folder: &Path) -> Result<(Vec<Case>, Vec<PathBuf>)> {
    let name = folder.display();
    let cannot_read = || format!("cannot read {name}; batch takes a folder of cases");
    let entries = fs::read_dir(std::path::absolute(folder)?).with_context(cannot_read)?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>().with_context(cannot_read)?;
    paths.sort();
    let (results, paths): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| holds_results(path));
    let (mut cases, mut others): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| is_case(path));
    // The source or the binary of a module that is a case already is no further one.
    let taken: FxHashSet<_> =
        cases.iter().filter(|case| !case.is_dir()).flat_map(|case| named_after(case, &others)).collect();
    let stands_alone = |path: &mut PathBuf| {
        !name_of(path).starts_with(b".") && !taken.contains(path) && input::needs_translation(path)
    };
    let sources: FxHashSet<_> = others.extract_if(.., stands_alone).collect();
    cases.extend(sources.iter().cloned());
    cases.sort();
    let headers: Vec<_> =
        others.iter().filter(|path| path.extension().is_some_and(|it| it == "h" || it == "cl")).cloned().collect();
    ensure!(!cases.is_empty(), "{name} has no cases: put module files or a sub-folder for each case in it");
    let case = |path: PathBuf| Case {
        entry: path.file_name().unwrap_or_default().into(),
        oracle_file: oracle_file(&path),
        companions: named_after(&path, &others)
            .into_iter()
            .chain(headers.iter().filter(|_| sources.contains(&path)).cloned())
            .collect(),
        path,
    };
    Ok((cases.into_iter().map(case).collect(), results))
}

fn name_of(path: &Path) -> &[u8] {
    path.file_name().unwrap_or_default().as_encoded_bytes()
}

fn is_case(path: &Path) -> bool {
    match name_of(path) {
        b".git" => false,
        name if name.starts_with(b".spirv-shrink-") => false,
        [b'.', ..] => WalkDir::new(path).into_iter().flatten().any(|entry| input::is_meant_as_input(entry.path())),
        // A broken link may have led to a case.
        _ => path.is_dir() || input::is_meant_as_input(path) || !path.exists() && path.extension().is_none(),
    }
}

/// Such as `crash.toml` and `crash_options.txt` for `crash.spv`, among `sorted`.
fn named_after(case: &Path, sorted: &[PathBuf]) -> Vec<PathBuf> {
    let stem = case.file_stem().unwrap_or_default().as_encoded_bytes();
    let with_prefix = |prefix: Vec<u8>| {
        let from = sorted.partition_point(|path| name_of(path) < &prefix[..]);
        sorted[from..].iter().take_while(move |path| name_of(path).starts_with(&prefix)).cloned()
    };
    [b".", b"_"].into_iter().flat_map(|next| with_prefix([stem, next].concat())).collect()
}

fn oracle_file(case: &Path) -> Option<PathBuf> {
    let mut whole_name = case.as_os_str().to_owned();
    whole_name.push(".toml");
    let places = if case.is_dir() {
        [case.join("oracle.toml"), whole_name.into()]
    } else {
        [whole_name.into(), case.with_extension("toml")]
    };
    places.into_iter().find(|place| place.symlink_metadata().is_ok() && !place.is_dir())
}

/// A pipe or a device could hold up its reader for ever.
pub(super) fn ensure_plain(path: &Path) -> Result<()> {
    let facts = fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(facts.is_file() || facts.is_dir(), "{} is a pipe or a device; put a file in its place", path.display());
    Ok(())
}

impl Case {
    pub(super) fn name(&self) -> String {
        self.entry.to_string_lossy().into_owned()
    }

    /// What its oracle file says, which is nothing if it has none.
    pub(super) fn own_flags(&self) -> Result<Flags> {
        let Some(file) = &self.oracle_file else { return Ok(Flags::default()) };
        ensure_plain(file)?;
        Flags::read(file)
    }

    /// A hash of the case's files, the same wherever and whenever they are checked out.
    pub(super) fn fingerprint(&self) -> String {
        let mut hash = Sha256::new();
        for entry in WalkDir::new(&self.path).sort_by_file_name().into_iter().flatten() {
            add_file(&mut hash, entry.path().strip_prefix(&self.path).unwrap_or(entry.path()), entry.path());
        }
        hex::encode(hash.finalize())
    }

    /// The same for the files beside it, and those that its oracle file names.
    pub(super) fn fingerprint_of_companions(&self) -> String {
        let (mut hash, own) = (Sha256::new(), self.own_flags().unwrap_or_default());
        for path in self.companions.iter().cloned().chain(own.data_files()) {
            add_file(&mut hash, path.file_name().unwrap_or_default().as_ref(), &path);
        }
        hex::encode(hash.finalize())
    }
}

/// Adds nothing unless it is a regular file.
pub(super) fn add_file(hash: &mut Sha256, name: &Path, path: &Path) {
    let Some(length) = fs::metadata(path).ok().filter(fs::Metadata::is_file).map(|file| file.len()) else { return };
    hash.update(name.as_os_str().as_encoded_bytes());
    hash.update(length.to_le_bytes());
    let Some(mut file) = File::open(path).ok().filter(|_| length <= LARGEST_HASHED).map(|it| it.take(length)) else {
        return;
    };
    let mut chunk = vec![0; length.min(1 << 16) as usize];
    while let Ok(read @ 1..) = file.read(&mut chunk) {
        hash.update(&chunk[..read]);
    }
}
