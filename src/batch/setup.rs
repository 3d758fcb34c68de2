//! What a verdict was given under, so that a later run or a merge can tell whether it is out of date.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::SystemTime;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::cases::add_file;
use crate::oracle::{Config, Flags, Watched};
use crate::process::lock;
use crate::targets::OCLOC;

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
    /// What all shards of a batch have in common, on whatever machine.
    shared: Shared,
}

impl Setup {
    /// The same wherever they are installed.
    pub fn hash_of_programs(&self) -> String {
        short_hash(self.programs.values().collect::<BTreeSet<_>>().into_iter().map(String::as_str).collect::<String>())
    }
}

/// A stamp of each file behind an oracle, by its path.
type Programs = BTreeMap<String, String>;

/// Hashes of the flags on the command line and of the programs behind those, by name.
type Shared = BTreeMap<String, String>;

fn short_hash(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(&Sha256::digest(bytes)[..12])
}

fn machine() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}

/// The programs, and their libraries. An oracle that cannot be opened has none.
fn files_behind(flags: &Flags) -> [Vec<Watched>; 2] {
    Config::new(flags.clone()).and_then(|config| config.programs()).unwrap_or_default()
}

/// Hashing a compiler takes a moment, so only a shard does.
fn shared(flags: &Flags, is_shard: bool) -> Shared {
    // Shards may each take another of a machine's GPUs.
    let is_driver = flags.target().is_some_and(|target| target.capabilities().picks_a_device);
    let asked = Flags { device: flags.device.clone().filter(|_| !is_driver), ..flags.clone() };
    let mut hash_of_flags = Sha256::new_with_prefix(asked.settings_digest());
    let Flags { ocloc, global, local, kernel, seed, .. } = flags;
    hash_of_flags.update(format!("{:?}", (ocloc.as_deref().map(Path::file_name), global, local, kernel, seed)));
    flags.data_files().for_each(|file| add_file(&mut hash_of_flags, "".as_ref(), &file));

    let [files, mut libraries] = if is_shard { files_behind(flags) } else { Default::default() };
    libraries.retain(|library| !SYSTEM_LIBRARIES.iter().any(|folder| library.path.starts_with(folder)));
    let by_name = |Watched { path, .. }: &Watched| {
        let mut hash = Sha256::new();
        add_file(&mut hash, "".as_ref(), path);
        (path.file_name().unwrap_or_default().to_string_lossy().into_owned(), short_hash(hash.finalize()))
    };
    let programs = files.iter().chain(&libraries).map(by_name);
    programs.chain([(FLAGS.into(), short_hash(hash_of_flags.finalize()))]).collect()
}

/// Opening an oracle runs its tools, so each identity is worked out once.
pub struct Identities {
    search_flags: Vec<OsString>,
    shared: Shared,
    by_oracle_file: Mutex<BTreeMap<String, Arc<OnceLock<Identity>>>>,
}

struct Identity {
    hash: String,
    programs: Programs,
}

/// A case that names no target is a dump or a capture, and the installed IGC is behind either.
fn with_target(flags: &Flags) -> Flags {
    flags.clone().or(Flags { oracle: Some(OCLOC), ..Flags::default() })
}

impl Identities {
    pub fn new(oracle: &Flags, search_flags: Vec<OsString>, is_shard: bool) -> Self {
        Self { search_flags, shared: shared(&with_target(oracle), is_shard), by_oracle_file: Mutex::default() }
    }

    /// Changes with the flags, the scripts, the compiler and the launch.
    pub fn of(&self, flags: &Flags) -> String {
        self.with(flags, |identity| identity.hash.clone())
    }

    pub fn setup(&self, flags: &Flags) -> Setup {
        let programs = self.with(flags, |identity| identity.programs.clone());
        Setup { time: SystemTime::now(), machine: machine(), programs, shared: self.shared.clone() }
    }

    fn with<T>(&self, flags: &Flags, read: impl FnOnce(&Identity) -> T) -> T {
        let slot = Arc::clone(lock(&self.by_oracle_file).entry(flags.to_toml()).or_default());
        read(slot.get_or_init(|| self.work_out(flags)))
    }

    /// Whatever cannot be opened counts as empty here. Checking the case then gives the reason.
    fn work_out(&self, flags: &Flags) -> Identity {
        let mut hash = Sha256::new();
        hash.update(Config::new(with_target(flags)).and_then(|config| config.identity()).unwrap_or_default().concat());
        hash.update(flags.to_toml());
        hash.update(self.search_flags.join("\0".as_ref()).as_encoded_bytes());
        flags.data_files().for_each(|file| add_file(&mut hash, "".as_ref(), &file));
        let path = |file: &Watched| std::path::absolute(&file.path).unwrap_or_default().to_string_lossy().into_owned();
        let programs = files_behind(&with_target(flags))
            .iter()
            .flatten()
            .map(|file| (path(file), short_hash(&file.stamp)))
            .collect();
        Identity { hash: hex::encode(hash.finalize()), programs }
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

/// Judges the setups of a batch's records.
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
