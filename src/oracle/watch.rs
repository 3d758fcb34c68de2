//! The programs behind a target, and whether they are still the ones that the job began with.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

/// Scripts are known by their contents, and compilers by their size and date.
const LARGEST_READ: u64 = 1 << 20;

#[derive(Clone)]
pub struct Watched {
    pub stamp: Vec<u8>,
    pub path: PathBuf,
    /// Cheaper than the stamp, and changes whenever that does.
    written: (u64, i64, i64),
}

impl Watched {
    /// `None` if there is no such file.
    pub fn new(path: PathBuf) -> Option<Self> {
        Some(Self { written: written(&path)?, stamp: stamp(&path), path })
    }

    pub fn was_written(&self) -> bool {
        written(&self.path) != Some(self.written)
    }

    pub fn ensure_unchanged(&self) -> Result<()> {
        let name = self.path.display();
        if !self.was_written() {
            Ok(())
        } else if !self.path.exists() {
            bail!("{name} has vanished; put it back and run the same command again")
        } else if stamp(&self.path) != self.stamp {
            bail!("{name} changed during the run; put it back to carry on, or run the same command to start afresh")
        } else {
            Ok(())
        }
    }
}

fn written(path: &Path) -> Option<(u64, i64, i64)> {
    fs::metadata(path).ok().map(|facts| (facts.ino(), facts.ctime(), facts.ctime_nsec()))
}

pub fn stamp(file: &Path) -> Vec<u8> {
    match fs::metadata(file) {
        Ok(facts) if facts.len() <= LARGEST_READ => fs::read(file).unwrap_or_default(),
        Ok(facts) => format!("{} {} {}", facts.len(), facts.mtime(), facts.mtime_nsec()).into(),
        Err(_) => Vec::new(),
    }
}
