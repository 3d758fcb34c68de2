//! What tells that a case's oracle has changed since its record was written.

use std::collections::BTreeMap;
use std::ffi::OsString;

use std::sync::Mutex;

use sha2::{Digest, Sha256};

use crate::launch::{Candidate, Launch};
use crate::oracle::Spec;
use crate::process::lock;
use crate::spirv::Module;

/// Opening an oracle runs its tools, so each identity is worked out once.
pub struct Identities<'a> {
    search_flags: &'a [OsString],
    by_oracle_file: Mutex<BTreeMap<String, String>>,
}

impl<'a> Identities<'a> {
    pub fn new(search_flags: &'a [OsString]) -> Self {
        Self { search_flags, by_oracle_file: Mutex::default() }
    }

    /// Changes with the flags, the scripts, the compiler and the launch.
    pub fn of(&self, spec: &Spec) -> String {
        let mut known = lock(&self.by_oracle_file);
        known.entry(spec.to_toml()).or_insert_with(|| self.work_out(spec)).clone()
    }

    /// Whatever cannot be opened counts as empty here. Checking the case then gives the reason.
    fn work_out(&self, spec: &Spec) -> String {
        // A case that names no target is a dump or a capture, and the installed IGC is behind either.
        let implied = Spec { oracle: Some("ocloc".to_owned()), ..Spec::default() };
        let mut hash = Sha256::new();
        hash.update(spec.clone().or(implied).identity().unwrap_or_default());
        hash.update(spec.to_toml());
        hash.update(self.search_flags.join("\0".as_ref()).as_encoded_bytes());
        if let Some(launch) = spec.launch.as_deref().and_then(|path| Launch::read(path).ok()) {
            hash.update(Candidate { module: Module::of(Vec::new()), launch: Some(launch) }.digest());
        }
        hex::encode(hash.finalize())
    }
}
