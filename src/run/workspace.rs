//! One run of a program on the candidate's file, in a folder of its own.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;

use super::{CACHES_OFF, Ending, Limits, Outcome, Variable, excerpt};
use crate::files;
use crate::files::cannot_write;
use crate::launch::Candidate;
use crate::process::{self, Command, Exit, Output};

pub const MODULE_NAME: &str = "candidate.spv";
pub const FULL_DISK: [&str; 2] = ["No space left on device", "Disk quota exceeded"];

pub struct Workspace(TempDir);

impl Workspace {
    pub fn new(candidate: &Candidate) -> Result<Self> {
        let workspace = Self(process::scratch()?);
        std::fs::write(workspace.module(), candidate.module.to_bytes())
            .with_context(|| cannot_write(&workspace.module()))?;
        Ok(workspace)
    }

    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    pub fn module(&self) -> PathBuf {
        self.folder().join(MODULE_NAME)
    }

    /// `words` is not empty.
    pub fn command(&self, words: &[OsString], env: &[Variable], limits: &Limits) -> Command {
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).env("TMPDIR", self.folder()).envs(CACHES_OFF).envs(env.iter().cloned());
        command.merge_output().timeout(limits.timeout).memory_limit(limits.memory_bytes).cancel(&limits.cancel);
        command.observe(limits.observe).sample_every(limits.sample_every);
        command
    }

    /// `Err` if the disk was full, or the status is a shell's way to say that a program is missing.
    pub fn outcome(&self, program: &Path, output: &Output) -> Result<Outcome> {
        // The folder's name differs from run to run, and would make every message unique.
        let log = output.text().replace(&format!("{}/", self.folder().display()), "");
        files::ensure_room(self.folder())?;
        ensure!(
            output.succeeded() || !FULL_DISK.iter().any(|words| log.contains(words)),
            "{} found the disk full; make room, and the same command carries on{}",
            program.display(),
            excerpt(&log)
        );
        let was_killed = output.exit.is_kill_from_outside();
        let ending = match output.exit {
            Exit::Code(0) => Ending::Succeeded,
            Exit::Code(126 | 127) => {
                bail!(
                    "{} {}, so a program or library that it needs is missing{}",
                    program.display(),
                    output.exit,
                    excerpt(&log)
                )
            }
            Exit::Code(code) => Ending::Rejected { code: code.into() },
            Exit::Signal(signal) if !was_killed => Ending::Crashed { signal: Some(signal) },
            Exit::Signal(_) | Exit::Cancelled => {
                Ending::CannotTell { reason: format!("{} {}", program.display(), output.exit) }
            }
            Exit::TimedOut => Ending::TimedOut,
            Exit::OutOfMemory => Ending::OutOfMemory,
        };
        let (cpu_time, activity, profile) = (output.cpu_time, output.activity.clone(), output.profile.clone());
        Ok(Outcome { cpu_time, was_killed, activity, profile, ..Outcome::new(ending, log, output.elapsed) })
    }
}
