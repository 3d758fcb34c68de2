//! Writes a recording, for its owner alone. Each record is in the file when its call returns.

use std::fs::{DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::contents::Contents;
use super::format::{self, Header, Record, StoredProgram};
use super::wire::Bytes;

pub struct Writer {
    folder: PathBuf,
    journal: File,
    journal_bytes: u64,
    pub contents: Contents,
    programs: FxHashMap<StoredProgram, usize>,
    files: FxHashSet<String>,
    file_bytes: u64,
}

fn create(path: &Path) -> io::Result<File> {
    File::options().write(true).create_new(true).mode(0o600).open(path)
}

impl Writer {
    pub fn create(folder: PathBuf) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder.join(format::PROGRAMS))?;
        let (journal, contents) = (create(&folder.join(format::JOURNAL))?, create(&folder.join(format::CONTENTS))?);
        let (programs, files, contents) = (FxHashMap::default(), FxHashSet::default(), Contents::new(contents));
        let mut writer = Self { folder, journal, journal_bytes: 0, contents, programs, files, file_bytes: 0 };
        writer.line(&Header { spirv_shrink_recording: format::VERSION })?;
        Ok(writer)
    }

    pub fn size(&self) -> u64 {
        self.journal_bytes + self.contents.size() + self.file_bytes
    }

    /// The other half is for the ends of launches and for the summary.
    pub fn is_journal_half_full(&self) -> bool {
        self.journal_bytes > format::MOST_JOURNAL_BYTES / 2
    }

    pub fn record(&mut self, record: &Record) -> io::Result<()> {
        self.line(record)
    }

    /// A line that did not fit on the disk has no end, and the next one overwrites it.
    fn line(&mut self, value: &impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(value)?;
        line.push(b'\n');
        self.journal.write_all_at(&line, self.journal_bytes)?;
        self.journal_bytes += line.len() as u64;
        Ok(())
    }

    /// Gives its place among the journal's programs. `files` are those that it names.
    pub fn program(&mut self, program: &StoredProgram, files: &[(String, Bytes)]) -> io::Result<usize> {
        if !self.programs.contains_key(program) {
            for (name, bytes) in files {
                if !self.files.contains(name) {
                    create(&self.folder.join(format::PROGRAMS).join(name))?.write_all(bytes)?;
                    self.files.insert(name.clone());
                    self.file_bytes += bytes.len() as u64;
                }
            }
            self.record(&Record::Program(program.clone()))?;
            self.programs.insert(program.clone(), self.programs.len());
        }
        Ok(self.programs[program])
    }
}
