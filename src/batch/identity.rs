//! What tells that a case's oracle has changed since its record was written.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::sync::{Arc, Mutex, OnceLock};

use sha2::{Digest, Sha256};

use super::cases::{add_file, named_files};
use super::setup::{self, Programs, Setup, Shared};
use crate::oracle::Spec;
use crate::process::lock;

/// Opening an oracle runs its tools, so each identity is worked out once.
pub struct Identities<'a> {
    search_flags: &'a [OsString],
    shared: Shared,
    by_oracle_file: Mutex<BTreeMap<String, Arc<OnceLock<Identity>>>>,
}

struct Identity {
    hash: String,
    programs: Programs,
}

/// A case that names no target is a dump or a capture, and the installed IGC is behind either.
fn with_target(spec: &Spec) -> Spec {
    spec.clone().or(Spec { oracle: Some("ocloc".to_owned()), ..Spec::default() })
}

impl<'a> Identities<'a> {
    pub fn new(oracle: &Spec, search_flags: &'a [OsString], is_shard: bool) -> Self {
        Self { search_flags, shared: setup::shared(&with_target(oracle), is_shard), by_oracle_file: Mutex::default() }
    }

    /// Changes with the flags, the scripts, the compiler and the launch.
    pub fn of(&self, spec: &Spec) -> String {
        self.with(spec, |identity| identity.hash.clone())
    }

    pub fn setup(&self, spec: &Spec) -> Setup {
        self.with(spec, |identity| Setup::now(&self.shared, &identity.programs))
    }

    fn with<T>(&self, spec: &Spec, read: impl FnOnce(&Identity) -> T) -> T {
        let slot = Arc::clone(lock(&self.by_oracle_file).entry(spec.to_toml()).or_default());
        read(slot.get_or_init(|| self.work_out(spec)))
    }

    /// Whatever cannot be opened counts as empty here. Checking the case then gives the reason.
    fn work_out(&self, spec: &Spec) -> Identity {
        let mut hash = Sha256::new();
        hash.update(with_target(spec).identity().unwrap_or_default());
        hash.update(spec.to_toml());
        hash.update(self.search_flags.join("\0".as_ref()).as_encoded_bytes());
        named_files(spec).for_each(|file| add_file(&mut hash, "".as_ref(), &file));
        Identity { hash: hex::encode(hash.finalize()), programs: setup::programs(&with_target(spec)) }
    }
}
