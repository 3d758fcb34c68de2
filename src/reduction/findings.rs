//! What a job learns besides its result.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use sha2::{Digest as _, Sha256};

use super::summary::{OtherFailure, Shown};
use crate::files::{cannot_write, write_atomically};
use crate::launch::Candidate;
use crate::oracle::{Kind, Oracle};
use crate::process::Cancel;
use crate::targets::{Buffer, igc_replay};

/// Writes an example of each failure that is not the pinned one, named after its signature, and a note beside it.
pub fn keep_other_failures(oracle: &Oracle, folder: &Path) -> Result<Vec<OtherFailure>> {
    let mut kept = Vec::new();
    for (failure, example) in oracle.other_failures() {
        fs::create_dir_all(folder).with_context(|| cannot_write(folder))?;
        let hash = hex::encode(&Sha256::digest(&failure.signature)[..4]);
        let module = folder.join(format!("{}-{hash}.spv", failure.kind.name()));
        write_atomically(&module, example.module.to_bytes())?;
        write_atomically(&module.with_extension("txt"), format!("{failure}\n"))?;
        if let Some(launch) = &example.launch {
            launch.write(&module.with_extension("launch.toml"), &example.module)?;
        }
        kept.push(OtherFailure { failure: (&failure).into(), module: Shown(module) });
    }
    Ok(kept)
}

/// For a wrong result under igc-replay, the first IGC pass after which it is wrong.
pub fn guilty_pass(oracle: &Oracle, result: &Candidate, cancel: &Cancel) -> Result<Option<String>> {
    let spec = oracle.spec();
    if spec.oracle.as_deref() != Some("igc-replay") || oracle.failure().kind != Kind::WrongResult {
        return Ok(None);
    }
    let Some(expected) = oracle.examine(result, cancel)?.expected.and_then(|outcome| outcome.buffers) else {
        return Ok(None);
    };
    let is_wrong = |actual: &[Buffer]| matches!(spec.first_difference(result, &expected, actual), Ok(Some(_)));
    igc_replay::guilty_pass(&spec.settings(), result, &is_wrong)
}
