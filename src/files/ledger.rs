//! The rule for users' files: we replace or delete only what we wrote and what is unchanged since.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashSet;
use sha2::{Digest as _, Sha256};

use super::{cannot_write, write_atomically};

const ENTRY_START: &str = r#"{"wrote":""#;

/// A list of what we wrote, as JSON lines that each hold a hash of a file's name and contents. Names count from the
/// list's own folder, which can therefore be moved. Several processes may share a list, and other lines may stand in it.
pub struct Ledger {
    list: PathBuf,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    entries: FxHashSet<Vec<u8>>,
    read_to: u64,
}

impl Ledger {
    /// The file `list` is made by the first write.
    pub fn new(list: &Path) -> Self {
        Self { list: list.into(), seen: Mutex::default() }
    }

    /// Whether this line of a file belongs to a ledger.
    pub fn is_entry(line: &[u8]) -> bool {
        line.starts_with(ENTRY_START.as_bytes())
    }

    /// Whether a file is there that we wrote, unchanged.
    pub fn is_ours(&self, path: &Path) -> bool {
        path.is_file() && File::open(path).and_then(|file| self.entry(path, file)).is_ok_and(|entry| self.has(&entry))
    }

    /// Whether writing there would lose nothing of the user's.
    pub fn is_free(&self, path: &Path) -> bool {
        !path.exists() || self.is_ours(path)
    }

    /// Takes the file as it is now for ours. The caller has other evidence, or has kept a copy.
    pub fn adopt(&self, path: &Path) -> Result<()> {
        self.add(self.entry(path, File::open(path)?)?)
    }

    /// Writes atomically. A file of the user's is first copied to `<stem>.previous-<N>.<extension>`, which is returned
    /// so that the user is told.
    pub fn write(&self, path: &Path, contents: impl AsRef<[u8]>) -> Result<Option<PathBuf>> {
        let (contents, mut kept) = (contents.as_ref(), None);
        if !self.is_free(path) {
            ensure!(path.is_file(), "{} is in the way; move it, or choose another output", path.display());
            if fs::read(path).is_ok_and(|there| there == contents) {
                return Ok(None);
            }
            let copy = (1..).map(|number| previous(path, number)).find(|copy| copy.symlink_metadata().is_err());
            let copy = kept.insert(copy.expect("the numbers never end"));
            fs::copy(path, &copy).with_context(|| cannot_write(copy))?;
        }
        // Listed first, so that a kill never leaves a file of ours that looks like the user's.
        self.add(self.entry(path, contents)?)?;
        write_atomically(path, contents)?;
        Ok(kept)
    }

    /// Deletes the file if it is ours, and says whether it was.
    pub fn remove(&self, path: &Path) -> Result<bool> {
        let is_ours = self.is_ours(path);
        if is_ours {
            fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))?;
        }
        Ok(is_ours)
    }

    fn entry(&self, path: &Path, mut contents: impl Read) -> io::Result<Vec<u8>> {
        let (list, path) = (in_real_folder(&self.list)?, in_real_folder(path)?);
        let name = list.parent().and_then(|folder| path.strip_prefix(folder).ok()).unwrap_or(&path);
        let mut hash = Sha256::new().chain_update(name.as_os_str().as_encoded_bytes()).chain_update([0]);
        let mut chunk = vec![0; 1 << 16];
        while let length @ 1.. = contents.read(&mut chunk)? {
            hash.update(&chunk[..length]);
        }
        Ok(format!("{ENTRY_START}{}\"}}\n", hex::encode(&hash.finalize()[..16])).into_bytes())
    }

    fn has(&self, entry: &[u8]) -> bool {
        let mut seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        if !seen.entries.contains(entry) {
            // A list that cannot be read vouches for nothing.
            let _ = seen.catch_up(&self.list);
        }
        seen.entries.contains(entry)
    }

    fn add(&self, entry: Vec<u8>) -> Result<()> {
        if !self.has(&entry) {
            let list = OpenOptions::new().append(true).create(true).open(&self.list);
            list.and_then(|mut list| list.write_all(&entry)).with_context(|| cannot_write(&self.list))?;
            self.seen.lock().unwrap_or_else(PoisonError::into_inner).entries.insert(entry);
        }
        Ok(())
    }
}

impl Seen {
    fn catch_up(&mut self, list: &Path) -> io::Result<()> {
        let mut lines = BufReader::new(File::open(list)?);
        lines.seek(SeekFrom::Start(self.read_to))?;
        let mut line = Vec::new();
        while lines.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            self.read_to += line.len() as u64;
            self.entries.extend(Some(std::mem::take(&mut line)).filter(|line| Ledger::is_entry(line)));
        }
        Ok(())
    }
}

/// The same path however its folder was spelled.
fn in_real_folder(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    Ok(path.with_file_name("").canonicalize()?.join(path.file_name().unwrap_or_default()))
}

/// `small.previous-1.spv` for `small.spv`.
pub fn previous(path: &Path, number: u32) -> PathBuf {
    let mut kept = path.with_extension(format!("previous-{number}")).into_os_string();
    kept.extend(path.extension().iter().flat_map(|extension| [".".as_ref(), *extension]));
    kept.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_we_wrote_and_is_unchanged_is_replaced_or_removed() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        let (ledger, file) = (Ledger::new(&path("list")), path("a.txt"));
        fs::write(&file, "the user's").unwrap();
        assert_eq!(ledger.write(&file, "the user's").unwrap(), None);
        assert!(!ledger.remove(&file).unwrap());
        assert_eq!(ledger.write(&file, "one").unwrap(), Some(path("a.previous-1.txt")));
        assert_eq!(Ledger::new(&path("./list")).write(&file, "two").unwrap(), None);
        assert!(ledger.is_ours(&file));

        fs::copy(&file, path("copy.txt")).unwrap();
        assert!(!ledger.is_ours(&path("copy.txt")));
        fs::write(&file, "two, with notes").unwrap();
        assert_eq!(ledger.write(&file, "three").unwrap(), Some(path("a.previous-2.txt")));
        let kept = [1, 2].map(|number| fs::read_to_string(previous(&file, number)).unwrap());
        assert_eq!(kept, ["the user's", "two, with notes"]);
        assert!(ledger.remove(&file).unwrap() && !file.exists());
    }
}
