//! Reads within a limit, and writes that are never seen half-done or lost to a full disk.

mod ledger;

use std::fs::{self, File, Permissions};
use std::hash::BuildHasher;
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use rustc_hash::FxBuildHasher;

pub use ledger::{Ledger, previous};

/// Refuses a larger file before reading it, and an endless stream once it passes the limit. The caller names the file.
pub fn read_at_most(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    ensure!(size <= limit, "it is over the limit of {limit} bytes");
    let mut bytes = Vec::with_capacity(size as usize);
    ensure!(file.take(limit + 1).read_to_end(&mut bytes)? as u64 <= limit, "it is over the limit of {limit} bytes");
    Ok(bytes)
}

/// UTF-8, or whatever a byte order mark says.
pub fn read_text(path: &Path) -> Result<String> {
    decode(path, 1 << 30)
}

/// The same for a file of settings, where a large one can only be the wrong file.
pub fn read_settings(path: &Path) -> Result<String> {
    decode(path, 16 << 20)
}

fn decode(path: &Path, limit: u64) -> Result<String> {
    let bytes = read_at_most(path, limit).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// After a crash or a full disk, `path` holds either what it held or all of `contents`.
pub fn write_atomically(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    replace(path, contents.as_ref()).with_context(|| format!("cannot write {}", path.display()))
}

/// Removes what a kill left of [`write_atomically`]. Nothing else may be writing `path`.
pub fn remove_unfinished(path: &Path) {
    let (Ok(path), prefix) = (std::path::absolute(path), unfinished_prefix(path)) else { return };
    for entry in path.parent().and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes()) {
            // One that stays is only clutter.
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// With a hash of the name, which may itself be as long as a name can be.
fn unfinished_prefix(path: &Path) -> String {
    format!(".spirv-shrink-{:016x}-", FxBuildHasher.hash_one(path.file_name()))
}

fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    // Renaming over a device such as /dev/null would destroy it.
    if fs::metadata(path).is_ok_and(|existing| !existing.is_file()) {
        return fs::write(path, contents);
    }
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let mut file = tempfile::Builder::new()
        .prefix(&unfinished_prefix(&path))
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(path.parent().unwrap_or(&path))?;
    file.write_all(contents)?;
    file.as_file().sync_data()?;
    file.persist(path)?;
    Ok(())
}

/// Fails if the disk or the quota is full. A program that found it so may have failed without a word.
pub fn ensure_room(folder: &Path) -> Result<()> {
    const PROBE: [u8; 16 << 10] = [1; _];
    match tempfile::tempfile_in(folder).and_then(|mut file| file.write_all(&PROBE)) {
        Err(error) if matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded) => {
            bail!("the disk that holds {} is full; make room, and the same command carries on", folder.display())
        }
        _ => Ok(()),
    }
}

pub fn cannot_write(path: &Path) -> String {
    format!("cannot write {} (once that is mended, the same command carries on)", path.display())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_files_own_unfinished_copies_are_removed() {
        let folder = tempfile::tempdir().unwrap();
        let left_by = |name: &str| folder.path().join(unfinished_prefix(name.as_ref()) + "x1");
        ["a", "b"].map(left_by).iter().for_each(|path| fs::write(path, "").unwrap());
        remove_unfinished(&folder.path().join("a"));
        assert_eq!(["a", "b"].map(|name| left_by(name).exists()), [false, true]);
    }

    #[test]
    fn an_atomic_write_goes_through_a_link_and_leaves_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let (file, link) = (folder.path().join("file"), folder.path().join("link"));
        write_atomically(&file, "old").unwrap();
        std::os::unix::fs::symlink(&file, &link).unwrap();
        write_atomically(&link, "\u{feff}new").unwrap();
        assert_eq!(read_text(&file).unwrap(), "new");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    }
}
