//! The report's folder. Writing it again replaces the earlier report, all of it. What the user has changed of that is
//! moved to a folder beside it, since it may hold what the new report is meant to hide.

use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::files::{Ledger, read_at_most, remove_unfinished};
use crate::input::untrusted::is_inside;

pub const ISSUE: &str = "issue.md";
const MANIFEST: &str = "report.json";
const LEDGER: &str = ".ledger";
const FORMAT: u32 = 1;
/// Those that are worth refusing before the job.
#[rustfmt::skip]
const USUAL_FILES: [&str; 9] =
    [MANIFEST, LEDGER, ISSUE, "module.spv", "module.spvasm", "oracle.toml", "repro.sh", "log.txt", "twin.spv"];

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u32,
    files: Vec<PathBuf>,
}

/// The files of the report that is in `folder` now, its manifest among them.
fn earlier_files(folder: &Path) -> Vec<PathBuf> {
    let manifest = Some(folder.join(MANIFEST)).filter(|path| path.is_file());
    let bytes = manifest.and_then(|path| read_at_most(&path, 16 << 20).ok()).unwrap_or_default();
    // What a later release wrote is left alone, as the user's own files are.
    let Ok(Manifest { format: FORMAT, files }) = serde_json::from_slice(&bytes) else { return Vec::new() };
    let is_own = |file: &PathBuf| {
        file.components().all(|part| matches!(part, Component::Normal(_)))
            && is_inside(&folder.join(file).with_file_name(""), folder)
    };
    files.into_iter().filter(is_own).chain([MANIFEST.into(), LEDGER.into()]).collect()
}

fn would_overwrite(path: &Path) -> String {
    format!("the report would overwrite {}; give --report a new folder", path.display())
}

fn is_there(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

fn check_free(folder: &Path, files: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<()> {
    let earlier = earlier_files(folder);
    for file in files {
        let (is_listed, path) = (earlier.iter().any(|listed| listed == file.as_ref()), folder.join(file));
        ensure!(is_listed || !is_there(&path), would_overwrite(&path));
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
    check_free(folder, USUAL_FILES)
}

/// Removes the folder if all that it holds is a report as we wrote it. Any other is left for the next report to sort.
pub fn remove_unchanged(folder: &Path) -> Result<()> {
    let (list, ledger) = (folder.join(LEDGER), Ledger::new(&folder.join(LEDGER)));
    let is_ours = |entry: walkdir::DirEntry| {
        entry.file_type().is_dir()
            || entry.path() == list
            || entry.file_type().is_file() && ledger.is_ours(entry.path())
    };
    if list.is_file() && !folder.is_symlink() && WalkDir::new(folder).into_iter().all(|entry| entry.is_ok_and(is_ours))
    {
        fs::remove_dir_all(folder).with_context(|| format!("cannot remove {}", folder.display()))?;
    }
    Ok(())
}

/// Copies `draft`, which can then be added to and published again. Returns where any changed files are kept.
pub fn publish(draft: &Path, folder: &Path) -> Result<Option<PathBuf>> {
    let entries =
        WalkDir::new(draft).sort_by_file_name().into_iter().flatten().filter(|entry| entry.file_type().is_file());
    let files: Vec<PathBuf> = entries.filter_map(|entry| Some(entry.path().strip_prefix(draft).ok()?.into())).collect();
    check_free(folder, files.iter().map(PathBuf::as_path).chain([MANIFEST, LEDGER].map(Path::new)))?;
    let replace = || {
        fs::create_dir_all(folder)?;
        let kept = clear(draft, folder)?;
        fill(draft, folder, files)?;
        anyhow::Ok(kept)
    };
    replace().with_context(|| format!("cannot write the report to {}", folder.display()))
}

/// Leaves of the earlier report only its manifest and what the new one has too. Without a ledger, as in a report of
/// release 0.1.0, nothing shows that a file is unchanged.
fn clear(draft: &Path, folder: &Path) -> Result<Option<PathBuf>> {
    let (ledger, mut kept) = (Ledger::new(&folder.join(LEDGER)), None);
    for file in earlier_files(folder).iter().filter(|file| !file.ends_with(LEDGER)) {
        let (path, is_manifest) = (folder.join(file), file == Path::new(MANIFEST));
        remove_unfinished(&path);
        let is_plain = path.symlink_metadata().is_ok_and(|found| found.is_file());
        let stays = is_plain && fs::read(draft.join(file)).is_ok_and(|new| fs::read(&path).is_ok_and(|old| old == new));
        if stays || !is_there(&path) || is_manifest && ledger.is_ours(&path) || is_plain && ledger.remove(&path)? {
            continue;
        }
        let aside = match &kept {
            Some(aside) => aside,
            None => kept.insert(new_folder_beside(folder)?),
        };
        fs::create_dir_all(aside.join(file).with_file_name(""))?;
        // The manifest lists every file of ours at every moment, so a run that dies here does not block the next.
        if is_manifest { fs::copy(&path, aside.join(file)).map(drop) } else { fs::rename(&path, aside.join(file)) }?;
    }
    Ok(kept)
}

fn new_folder_beside(folder: &Path) -> Result<PathBuf> {
    let folder = folder.canonicalize()?;
    let name =
        |number: u32| PathBuf::from([folder.as_os_str(), format!(".previous-{number}").as_ref()].join("".as_ref()));
    let aside = (1..).map(name).find(|aside| !is_there(aside)).expect("the numbers never end");
    fs::create_dir(&aside).with_context(|| format!("cannot keep its changed files in {}", aside.display()))?;
    Ok(aside)
}

/// With a new ledger, so that no trace of the earlier report goes out with this one.
fn fill(draft: &Path, folder: &Path, files: Vec<PathBuf>) -> Result<()> {
    if is_there(&folder.join(LEDGER)) {
        fs::remove_file(folder.join(LEDGER))?;
    }
    let (ledger, manifest) = (Ledger::new(&folder.join(LEDGER)), folder.join(MANIFEST));
    let listed = Manifest { format: FORMAT, files: [&files[..], &[LEDGER.into()]].concat() };
    crate::files::write_atomically(&manifest, serde_json::to_string_pretty(&listed)? + "\n")?;
    ledger.adopt(&manifest)?;
    for file in &files {
        let (from, to) = (draft.join(file), folder.join(file));
        fs::create_dir_all(to.with_file_name(""))?;
        if to.exists() { ledger.adopt(&to) } else { ledger.write(&to, fs::read(&from)?).map(drop) }?;
        fs::set_permissions(&to, fs::metadata(&from)?.permissions())?;
    }
    Ok(())
}
