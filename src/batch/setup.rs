//! What a verdict was given under, so that a merge can tell whether it is out of date.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::cases::{add_file, named_files};
use crate::oracle::{Spec, Watched};

/// Libraries there differ between machines that have the same compiler.
const SYSTEM_LIBRARIES: [&str; 4] = ["/lib", "/lib64", "/usr/lib", "/usr/lib64"];
/// No file has this name.
const FLAGS: &str = "the flags/";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Setup {
    /// When a run last found the verdict to hold.
    pub time: SystemTime,
    machine: String,
    /// Of the case's oracle, on that machine.
    programs: Programs,
    /// What all shards of a night have in common, on whatever machine.
    shared: Shared,
}

/// A stamp of each file behind an oracle, by its path.
pub type Programs = BTreeMap<String, String>;

/// Hashes of the flags on the command line and of the programs behind those, by name.
pub type Shared = BTreeMap<String, String>;

fn short_hash(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(&Sha256::digest(bytes)[..12])
}

fn machine() -> String {
    std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().into()
}

/// An oracle that cannot be opened has none.
pub fn programs(spec: &Spec) -> Programs {
    let path = |file: &Watched| std::path::absolute(&file.path).unwrap_or_default().to_string_lossy().into_owned();
    spec.programs().unwrap_or_default().iter().flatten().map(|file| (path(file), short_hash(&file.stamp))).collect()
}

/// Hashing a compiler takes a moment, so only a shard does.
pub fn shared(spec: &Spec, is_shard: bool) -> Shared {
    // Shards may each take another of a machine's GPUs.
    let is_driver = matches!(spec.oracle.as_deref(), Some("opencl" | "level-zero"));
    let asked = Spec { device: spec.device.clone().filter(|_| !is_driver), ..spec.clone() };
    let mut flags = Sha256::new_with_prefix(asked.settings_digest());
    let Spec { ocloc, global, local, kernel, seed, .. } = spec;
    flags.update(format!("{:?}", (ocloc.as_deref().map(Path::file_name), global, local, kernel, seed)));
    named_files(spec).for_each(|file| add_file(&mut flags, "".as_ref(), &file));

    let [files, mut libraries] = if is_shard { spec.programs().unwrap_or_default() } else { Default::default() };
    libraries.retain(|library| !SYSTEM_LIBRARIES.iter().any(|folder| library.path.starts_with(folder)));
    let by_name = |Watched { path, .. }: &Watched| {
        let mut hash = Sha256::new();
        add_file(&mut hash, "".as_ref(), path);
        (path.file_name().unwrap_or_default().to_string_lossy().into_owned(), short_hash(hash.finalize()))
    };
    let programs = files.iter().chain(&libraries).map(by_name);
    programs.chain([(FLAGS.into(), short_hash(flags.finalize()))]).collect()
}

impl Setup {
    pub fn now(shared: &Shared, programs: &Programs) -> Self {
        Self { time: SystemTime::now(), machine: machine(), programs: programs.clone(), shared: shared.clone() }
    }
}

/// What a script or a command was seen to read, which is more than its words and its libraries tell.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FilesRead {
    paths: Vec<PathBuf>,
    /// Of their sizes and dates.
    hash: String,
    /// Of the stamps of those that are not the system's. A fresh checkout leaves it alone.
    #[serde(default)]
    contents: Option<String>,
}

impl FilesRead {
    pub fn now(paths: Vec<PathBuf>) -> Option<Self> {
        (!paths.is_empty()).then(|| Self { hash: Self::hash(&paths), contents: Self::contents(&paths), paths })
    }

    pub fn have_changed(&self) -> bool {
        Self::hash(&self.paths) != self.hash
    }

    /// A file that is gone says nothing.
    fn were_rewritten(&self) -> bool {
        self.have_changed()
            && self.contents.as_ref().is_some_and(|then| Self::contents(&self.paths).is_some_and(|now| now != *then))
    }

    fn contents(paths: &[PathBuf]) -> Option<String> {
        let is_own = |path: &&PathBuf| !SYSTEM_LIBRARIES.iter().chain(&["/etc"]).any(|folder| path.starts_with(folder));
        let stamps = paths.iter().filter(is_own).map(|path| Some(short_hash(Watched::new(path.clone())?.stamp)));
        stamps.collect::<Option<String>>().map(short_hash)
    }

    fn hash(paths: &[PathBuf]) -> String {
        let stamp = |path: &PathBuf| path.metadata().and_then(|file| Ok((file.len(), file.modified()?))).ok();
        short_hash(format!("{:?}", paths.iter().map(stamp).collect::<Vec<_>>()))
    }
}

/// Judges the setups of a night's records.
pub struct Freshness {
    newest: Option<Setup>,
    machine: String,
    /// Of the files on this machine. One that is gone says nothing.
    stamps: FxHashMap<String, Option<String>>,
}

impl Freshness {
    pub fn new<'a>(setups: impl Iterator<Item = &'a Setup>) -> Self {
        Self {
            newest: setups.max_by_key(|setup| setup.time).cloned(),
            machine: machine(),
            stamps: FxHashMap::default(),
        }
    }

    /// Why a verdict with this setup is out of date, if it is. Records of release 0.1.0 have none.
    pub fn objection(&mut self, setup: Option<&Setup>, read: Option<&FilesRead>) -> Option<String> {
        let newest = self.newest.as_ref()?;
        let Some(setup) = setup else { return Some("an earlier release than the other shards' gave it".into()) };
        let differs = |(name, hash): &(&String, &String)| newest.shared.get(*name).is_some_and(|other| other != *hash);
        if let Some((name, _)) = setup.shared.iter().find(differs) {
            return Some(format!("a later shard differs in {}", name.trim_end_matches('/')));
        }
        if setup.machine != self.machine {
            return None;
        }
        let changed = setup.programs.iter().find(|(path, stamp)| {
            let stamp_now = || Watched::new(path.into()).map(|file| short_hash(file.stamp));
            self.stamps.entry((*path).clone()).or_insert_with(stamp_now).as_ref().is_some_and(|now| now != *stamp)
        });
        let rewritten = || read.filter(|read| read.were_rewritten()).map(|_| "a file that the oracle read");
        changed.map(|(path, _)| path.as_str()).or_else(rewritten).map(|file| format!("{file} has changed since"))
    }
}
