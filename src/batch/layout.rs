//! The files in a folder of results, and the version of their format.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;

use crate::files::read_text;

/// Of a case's record and of the summary.
pub const FORMAT: u32 = 1;
/// Marks a folder of results, so that one inside the folder of cases is not taken for a case. It is also the ledger of
/// the files beside it.
pub const MARKER: &str = "spirv-shrink-batch.txt";
pub const SUMMARY: &str = "summary.json";
pub const INDEX: &str = "index.html";
pub const JUNIT: &str = "junit.xml";
pub const CASES: &str = "cases";

// These are in a case's folder.
pub const RECORD: &str = "result.json";
pub const REPORT: &str = "report";
pub const MODULE: &str = "reduced.spv";
pub const LOG: &str = "log.txt";
/// Each case has its own, since shards on several machines cannot append to one file.
pub const CASE_LEDGER: &str = ".batch-ledger";

pub fn holds_results(folder: &Path) -> bool {
    folder.join(MARKER).is_file()
}

/// Where a case's results lie, relative to the folder of results.
pub fn folder_of(case: &OsStr) -> PathBuf {
    Path::new(CASES).join(case)
}

/// Reads a JSON file that has a `format`, unless a later release wrote it.
pub fn read_versioned<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let not_ours = || format!("{} is not a result of spirv-shrink batch", path.display());
    ensure!(!path.exists() || path.is_file(), not_ours());
    let value: serde_json::Value = serde_json::from_str(&read_text(path)?).with_context(not_ours)?;
    let format = value["format"].as_u64().with_context(not_ours)?;
    ensure!(format <= FORMAT.into(), "{} has format {format}; update spirv-shrink", path.display());
    serde_json::from_value(value).with_context(not_ours)
}
