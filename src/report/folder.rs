//! The report's folder. Writing it again replaces the earlier report, all of it, and none of the user's own files.

use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::files::write_atomically;

const MANIFEST: &str = "report.json";
const FORMAT: u32 = 1;
const ALWAYS_WRITTEN: [&str; 6] = [MANIFEST, super::ISSUE, "module.spv", "module.spvasm", "oracle.toml", "repro.sh"];

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u32,
    files: Vec<PathBuf>,
}

/// The files of the report that is in `folder` now, its manifest among them.
fn earlier_files(folder: &Path) -> Vec<PathBuf> {
    let bytes = fs::read(folder.join(MANIFEST)).unwrap_or_default();
    let Ok(Manifest { files, .. }) = serde_json::from_slice(&bytes) else { return Vec::new() };
    let is_inside = |file: &PathBuf| file.components().all(|part| matches!(part, Component::Normal(_)));
    files.into_iter().filter(is_inside).chain([MANIFEST.into()]).collect()
}

fn would_overwrite(path: &Path) -> String {
    format!("the report would overwrite {}; give --report a new folder", path.display())
}

fn check_free(folder: &Path, files: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<()> {
    let earlier = earlier_files(folder);
    for file in files {
        let (is_ours, path) = (earlier.iter().any(|ours| ours == file.as_ref()), folder.join(file));
        ensure!(is_ours || !path.exists(), would_overwrite(&path));
    }
    Ok(())
}

/// Finds out before the reduction what would otherwise stop the report after it.
pub fn check(folder: &Path, sources: &[PathBuf]) -> Result<()> {
    let nearest = folder.ancestors().find(|path| path.exists());
    ensure!(nearest.is_none_or(Path::is_dir), "--report {} is not a folder", folder.display());
    tempfile::tempfile_in(nearest.unwrap_or(".".as_ref()))
        .with_context(|| format!("cannot write to --report {}; choose another folder", folder.display()))?;
    let earlier: Vec<_> =
        earlier_files(folder).iter().filter_map(|file| folder.join(file).canonicalize().ok()).collect();
    for source in sources {
        let is_replaced = source.canonicalize().is_ok_and(|source| earlier.contains(&source));
        ensure!(!is_replaced, would_overwrite(source));
    }
    check_free(folder, ALWAYS_WRITTEN)
}

/// Copies `draft`, which can then be added to and published again.
pub fn publish(draft: &Path, folder: &Path) -> Result<()> {
    let entries =
        WalkDir::new(draft).sort_by_file_name().into_iter().flatten().filter(|entry| entry.file_type().is_file());
    let files: Vec<PathBuf> = entries.filter_map(|entry| Some(entry.path().strip_prefix(draft).ok()?.into())).collect();
    check_free(folder, files.iter().map(PathBuf::as_path).chain([Path::new(MANIFEST)]))?;
    replace(draft, folder, files).with_context(|| format!("cannot write the report to {}", folder.display()))
}

/// The manifest lists every file of ours at every moment, so a run that dies here does not block the next.
fn replace(draft: &Path, folder: &Path, files: Vec<PathBuf>) -> Result<()> {
    fs::create_dir_all(folder)?;
    for stale in earlier_files(folder).iter().map(|file| folder.join(file)).filter(|path| path.exists()) {
        fs::remove_file(stale)?;
    }
    let manifest = Manifest { format: FORMAT, files };
    write_atomically(&folder.join(MANIFEST), serde_json::to_string_pretty(&manifest)? + "\n")?;
    for file in &manifest.files {
        fs::create_dir_all(folder.join(file).parent().unwrap_or(folder))?;
        fs::copy(draft.join(file), folder.join(file))?;
    }
    Ok(())
}
