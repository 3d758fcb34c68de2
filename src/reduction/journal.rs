//! The verdicts of one job, kept beside its output. The search is deterministic, so replaying it over them resumes it.
//!
//! The file is JSON lines: a header, then a record for each answer, for each example of another failure, for a
//! result's source lines, for a slow input's profile and for each file that was written. It is only ever appended to or
//! cut short.

use std::collections::BTreeMap;
use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use rustc_hash::FxHashMap;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::sources::SourceLine;
use crate::files::{Ledger, cannot_write, ensure_room};
use crate::launch::{Digest, Verdict};
use crate::oracle::{Failure, Named};
use crate::process::Profile;
use crate::run::Outcome;

const FORMAT: u32 = 1;
const START: &[u8] = br#"{"spirv_shrink_journal":"#;

#[derive(Serialize, Deserialize)]
struct FirstLine<P> {
    spirv_shrink_journal: u32,
    #[serde(rename = "premise")]
    header: P,
}

/// What the verdicts are about.
#[derive(Clone, Serialize, Deserialize)]
pub struct JournalHeader {
    /// A hash of the input, the oracle and the settings.
    pub job: String,
    /// Of the shared libraries of the oracle's programs. The first release did not look at them.
    #[serde(default)]
    pub libraries: Option<String>,
    /// Of the input alone, to say what has changed.
    pub input: String,
    /// Which of the input's modules it is.
    pub label: String,
    pub instructions: usize,
    pub failure: Failure,
    pub outcome: Outcome,
    /// How often the input passed before it failed.
    pub misses: u32,
    pub repair: Option<String>,
    /// Whether the launch is named after the whole of the output's name, because another output has the same stem.
    #[serde(default)]
    pub shares_stem: bool,
}

/// Why the oracle was asked. Each purpose numbers its own answers, so that speculation cannot shift a repeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Asked {
    Search,
    /// To measure how often a module reproduces.
    Repeat,
    /// Whether it builds for another device. The digest covers the device too.
    OtherDevice,
    /// Whether it goes wrong at the same stage of the compiler as the input.
    SameStage,
    /// Not the oracle but spirv-val, about a step from one candidate to the next.
    Gate,
}

/// The saved example of a failure that is not the pinned one.
#[derive(Serialize, Deserialize)]
pub struct Example {
    pub other_failure: Named,
    /// Instructions, then words.
    pub size: (usize, usize),
}

/// Where a result's instructions came from, for a later run that takes that result without replaying the search.
#[derive(Serialize, Deserialize)]
struct Sources {
    result: String,
    source_lines: Vec<SourceLine>,
}

/// Where a slow input's time goes.
#[derive(Serialize, Deserialize)]
struct Profiled {
    input_profile: Profile,
}

#[derive(Serialize, Deserialize)]
struct Record {
    purpose: Asked,
    candidate: String,
    verdict: Verdict,
}

/// Holding one keeps every other run off the same output.
pub struct Journal {
    path: PathBuf,
    file: File,
    answers: FxHashMap<(Asked, Digest), Vec<Verdict>>,
    examples: BTreeMap<Named, (usize, usize)>,
    sources: Option<Sources>,
    profile: Option<Profile>,
    ledger: Arc<Ledger>,
    header: Option<JournalHeader>,
    last_yes_end: u64,
    /// Where the search's last yes for each candidate ends, and where the header does.
    accepted_ends: FxHashMap<Digest, u64>,
    header_end: u64,
    end: u64,
}

impl Journal {
    /// Takes the lock, and reads as far as the first damaged line.
    pub fn open(path: &Path) -> Result<Self> {
        let file = OpenOptions::new().read(true).append(true).create(true).open(path);
        let mut file = file.with_context(|| format!("cannot write {}; choose another -o", path.display()))?;
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            bail!("another spirv-shrink holds {}; wait for it, or choose another output with -o", path.display());
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).with_context(|| format!("cannot read {}", path.display()))?;
        ensure!(
            // A machine that goes down may leave zeros where it had not yet written.
            START.iter().zip(&bytes).all(|(expected, byte)| expected == byte) || bytes.iter().all(|&byte| byte == 0),
            "{} is not a journal of spirv-shrink's; move it, or choose another output with -o",
            path.display()
        );
        let mut lines = bytes.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n"));
        let first = lines.next().unwrap_or_default();
        ensure!(
            !serde_json::from_slice::<FirstLine<IgnoredAny>>(first)
                .is_ok_and(|first| first.spirv_shrink_journal > FORMAT),
            "{} was written by a later release; use that one, or delete the file to start again",
            path.display()
        );
        let header = serde_json::from_slice::<FirstLine<JournalHeader>>(first).ok().map(|first| first.header);
        let end = first.len() as u64;
        let mut journal = Self {
            path: path.into(),
            file,
            answers: FxHashMap::default(),
            examples: BTreeMap::new(),
            sources: None,
            profile: None,
            ledger: Arc::new(Ledger::new(path)),
            header,
            last_yes_end: end,
            accepted_ends: FxHashMap::default(),
            header_end: end,
            end,
        };
        if journal.header.is_some() {
            for line in lines {
                journal.end += line.len() as u64;
                if let Some((purpose, digest, verdict)) = parse(line) {
                    journal.remember(purpose, digest, verdict);
                } else if let Ok(Example { other_failure, size }) = serde_json::from_slice(line) {
                    journal.examples.insert(other_failure, size);
                } else if let Ok(sources) = serde_json::from_slice(line) {
                    journal.sources = Some(sources);
                } else if let Ok(Profiled { input_profile }) = serde_json::from_slice(line) {
                    journal.profile = Some(input_profile);
                } else if !Ledger::is_entry(line) {
                    journal.end -= line.len() as u64;
                    break;
                }
            }
            journal.cut(journal.end, &[])?;
        }
        Ok(journal)
    }

    pub fn header(&self) -> Option<&JournalHeader> {
        self.header.as_ref()
    }

    /// The files that were written for this output, by this job or an earlier one.
    pub fn ledger(&self) -> Arc<Ledger> {
        self.ledger.clone()
    }

    /// Discards all but the ledger.
    pub fn begin(&mut self, header: JournalHeader) -> Result<()> {
        self.answers.clear();
        self.examples.clear();
        (self.sources, self.profile) = (None, None);
        self.accepted_ends.clear();
        self.cut(0, &line(&FirstLine { spirv_shrink_journal: FORMAT, header: &header })?)?;
        (self.header, self.last_yes_end, self.header_end) = (Some(header), self.end, self.end);
        Ok(())
    }

    /// The size of each.
    pub fn examples(&self) -> &BTreeMap<Named, (usize, usize)> {
        &self.examples
    }

    pub fn record_example(&mut self, example: Example) -> Result<()> {
        self.append(&line(&example)?)?;
        self.examples.insert(example.other_failure, example.size);
        Ok(())
    }

    pub fn source_lines(&self, result: &Digest) -> Option<&[SourceLine]> {
        self.sources.as_ref().filter(|sources| sources.result == hex::encode(result)).map(|it| &*it.source_lines)
    }

    pub fn record_source_lines(&mut self, result: &Digest, lines: &[SourceLine]) -> Result<()> {
        self.append(&line(&Sources { result: hex::encode(result), source_lines: lines.into() })?)
    }

    pub fn profile(&self) -> Option<&Profile> {
        self.profile.as_ref()
    }

    pub fn record_profile(&mut self, profile: Profile) -> Result<()> {
        let profiled = Profiled { input_profile: profile };
        self.append(&line(&profiled)?).map(|()| self.profile = Some(profiled.input_profile))
    }

    /// How many the oracle has given.
    pub fn verdicts(&self) -> usize {
        self.answers.iter().filter(|((purpose, _), _)| *purpose != Asked::Gate).map(|(_, all)| all.len()).sum()
    }

    pub fn has_refusal(&self) -> bool {
        self.answers.iter().any(|((purpose, _), all)| *purpose == Asked::Search && all.contains(&Verdict::No))
    }

    /// How often a module that is known to fail has not.
    pub fn misses(&self) -> u32 {
        let repeats =
            self.answers.iter().filter(|((purpose, _), _)| *purpose == Asked::Repeat).flat_map(|(_, answers)| answers);
        repeats.filter(|&&answer| answer != Verdict::Yes).count() as u32
            + self.header.as_ref().map_or(0, |header| header.misses)
    }

    /// The answers on record, oldest first.
    pub fn answers(&self, purpose: Asked, digest: &Digest) -> &[Verdict] {
        self.answers.get(&(purpose, *digest)).map_or(&[], Vec::as_slice)
    }

    pub fn record(&mut self, purpose: Asked, digest: &Digest, verdict: Verdict) -> Result<()> {
        if verdict != Verdict::Yes {
            // A script often writes here too, and the journal's last block can have room when the disk has none.
            ensure_room(std::path::absolute(&self.path)?.parent().unwrap_or(&self.path))?;
        }
        self.append(&line(&Record { purpose, candidate: hex::encode(digest), verdict })?)?;
        if (purpose, verdict) == (Asked::Search, Verdict::Yes) {
            // The output is trusted only with its yes on record, also after a driver has brought the machine down.
            self.file.sync_data().with_context(|| cannot_write(&self.path))?;
        }
        self.remember(purpose, *digest, verdict);
        Ok(())
    }

    /// Keeps the next run from trusting the refusals of an oracle that has stopped working.
    pub fn forget_since_last_yes(&mut self) -> Result<()> {
        self.cut(self.last_yes_end, &[])
    }

    /// Keeps the next run from trusting anything since this candidate was accepted, or since the start if it never was.
    pub fn forget_since(&mut self, accepted: &Digest) -> Result<()> {
        self.cut(self.accepted_ends.get(accepted).copied().unwrap_or(self.header_end), &[])
    }

    fn remember(&mut self, purpose: Asked, digest: Digest, verdict: Verdict) {
        self.answers.entry((purpose, digest)).or_default().push(verdict);
        if verdict == Verdict::Yes && matches!(purpose, Asked::Search | Asked::Repeat) {
            self.last_yes_end = self.end;
            self.accepted_ends.extend((purpose == Asked::Search).then_some((digest, self.end)));
        }
    }

    fn append(&mut self, lines: &[u8]) -> Result<()> {
        // The ledger appends too.
        let before = self.file.metadata()?.len();
        if let Err(error) = self.file.write_all(lines) {
            self.file.set_len(before)?;
            return Err(error).with_context(|| cannot_write(&self.path));
        }
        self.end = self.file.metadata()?.len();
        Ok(())
    }

    /// Puts `lines` in the place of everything past `length` but the ledger's entries.
    fn cut(&mut self, length: u64, lines: &[u8]) -> Result<()> {
        let mut tail = Vec::new();
        self.file.seek(SeekFrom::Start(length))?;
        self.file.read_to_end(&mut tail)?;
        let entries = tail.split_inclusive(|&byte| byte == b'\n').filter(|line| Ledger::is_entry(line));
        let whole: Vec<_> = [lines].into_iter().chain(entries.filter(|line| line.ends_with(b"\n"))).collect();
        self.file.set_len(length).with_context(|| cannot_write(&self.path))?;
        self.append(&whole.concat())
    }
}

impl Drop for Journal {
    /// A job that never started leaves nothing behind.
    fn drop(&mut self) {
        if self.file.metadata().is_ok_and(|metadata| metadata.len() == 0) {
            let _ = fs::remove_file(&self.path);
        }
    }
}

fn line(value: &impl Serialize) -> Result<Vec<u8>> {
    Ok((serde_json::to_string(value)? + "\n").into_bytes())
}

fn parse(line: &[u8]) -> Option<(Asked, Digest, Verdict)> {
    let Record { purpose, candidate, verdict } = serde_json::from_slice(line).ok()?;
    Some((purpose, hex::decode(candidate).ok()?.try_into().ok()?, verdict))
}
