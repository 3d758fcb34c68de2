//! What the targets that run a program on the candidate's file have in common.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

use super::{Ending, Limits, Outcome, excerpt};
use crate::launch::Candidate;
use crate::process::{self, Command, Exit, FAULTS, Output, TRACED_HEADING};

pub const MODULE_NAME: &str = "candidate.spv";

/// A cached build has no log, and may come from another compiler.
const CACHES_OFF: [(&str, &str); 3] =
    [("NEO_CACHE_PERSISTENT", "0"), ("POCL_KERNEL_CACHE", "0"), ("SYCL_CACHE_PERSISTENT", "0")];

/// A flaky crash may need a few runs to show under the tracer.
const TRACING_ATTEMPTS: usize = 4;

/// One run's own folder, with its own copy of the candidate.
pub struct Workspace(TempDir);

impl Workspace {
    pub fn new(candidate: &Candidate) -> Result<Self> {
        let workspace = Self(process::scratch()?);
        std::fs::write(workspace.module(), candidate.module.to_bytes())
            .with_context(|| format!("cannot write {}", workspace.module().display()))?;
        Ok(workspace)
    }

    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    pub fn module(&self) -> PathBuf {
        self.folder().join(MODULE_NAME)
    }

    /// `words` is not empty.
    pub fn command(&self, words: &[OsString], env: &[(String, String)], limits: &Limits) -> Command {
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).env("TMPDIR", self.folder()).envs(CACHES_OFF).envs(env.iter().cloned());
        command.merge_output().timeout(limits.timeout).memory_limit(limits.memory_bytes).cancel(&limits.cancel);
        command
    }

    /// `Err` if the status is a shell's way to say that a program is missing.
    pub fn outcome(&self, program: &Path, output: &Output) -> Result<Outcome> {
        // The folder's name differs from run to run, and would make every message unique.
        let log = output.text().replace(&format!("{}/", self.folder().display()), "");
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
            Exit::Signal(libc::SIGKILL | libc::SIGTERM | libc::SIGINT | libc::SIGHUP)
            | Exit::OutOfMemory
            | Exit::Cancelled => Ending::CannotTell { reason: format!("{} {}", program.display(), output.exit) },
            Exit::Signal(signal) => Ending::Crashed { signal: Some(signal) },
            Exit::TimedOut => Ending::TimedOut,
        };
        Ok(Outcome { cpu_time: output.cpu_time, ..Outcome::new(ending, log, output.elapsed) })
    }
}

/// A program whose way of ending is the failure.
pub struct Compiler {
    pub program: PathBuf,
    env: Vec<(String, String)>,
    /// A crashing program loses what it has buffered, and ocloc's backtrace with it.
    unbuffer: Vec<OsString>,
    /// Whether tracing finds the site of a silent crash. Decided at the first one, since most programs need none.
    tracing_helps: OnceLock<bool>,
}

impl Compiler {
    pub fn new(program: &Path, env: &[(String, String)]) -> Result<Self> {
        let unbuffer =
            process::find_program("stdbuf").map(|stdbuf| vec![stdbuf.into(), "-o0".into()]).unwrap_or_default();
        // stdbuf preloads a library, which AddressSanitizer would take for a mistake.
        let sanitizer = format!("verify_asan_link_order=0:{}", std::env::var("ASAN_OPTIONS").unwrap_or_default());
        let env = [&[("ASAN_OPTIONS".into(), sanitizer)], env].concat();
        Ok(Self { program: process::find_program(program)?, env, unbuffer, tracing_helps: OnceLock::new() })
    }

    /// Runs in the workspace, so that stray outputs vanish.
    pub fn run(&self, workspace: &Workspace, arguments: &[OsString], limits: &Limits) -> Result<Outcome> {
        let outcome = self.run_once(workspace, arguments, limits, self.tracing_helps.get() == Some(&true))?;
        if !is_silent_crash(&outcome) || self.tracing_helps.get() == Some(&false) {
            return Ok(outcome);
        }
        for _ in 0..TRACING_ATTEMPTS {
            let traced = self.run_once(workspace, arguments, limits, true)?;
            if limits.cancel.is_cancelled() {
                return Ok(traced);
            }
            if traced.ending == outcome.ending {
                let helps = *self.tracing_helps.get_or_init(|| traced.log.contains(TRACED_HEADING));
                return Ok(if helps { traced } else { outcome });
            }
        }
        self.tracing_helps.get_or_init(|| false);
        Ok(outcome)
    }

    fn run_once(
        &self,
        workspace: &Workspace,
        arguments: &[OsString],
        limits: &Limits,
        traced: bool,
    ) -> Result<Outcome> {
        let words = [&self.unbuffer[..], &[self.program.clone().into()], arguments].concat();
        let mut command = workspace.command(&words, &self.env, limits);
        if traced {
            command.trace_faults();
        }
        let output = command.current_dir(workspace.folder()).run()?;
        let mut outcome = workspace.outcome(&self.program, &output)?;
        outcome.ending = true_ending(outcome.ending, &outcome.log);
        if is_silent_crash(&outcome) {
            outcome.log.extend(output.backtrace);
        }
        Ok(outcome)
    }
}

/// A handler that cannot unwind past the fault, as after a call through a null pointer, prints only its own two frames.
fn is_silent_crash(outcome: &Outcome) -> bool {
    let is_frame = |line: &&str| {
        line.contains(") [0x") || line.contains(")[0x") || line.trim_start().starts_with('#') && line.contains(" 0x")
    };
    matches!(outcome.ending, Ending::Crashed { .. }) && outcome.log.lines().filter(is_frame).count() <= 2
}

/// Sees through wrappers and handlers that report a crash as something else.
fn true_ending(ending: Ending, log: &str) -> Ending {
    match ending {
        Ending::Rejected { code } if FAULTS.contains(&(code as i32 - 128)) => {
            true_ending(Ending::Crashed { signal: Some(code as i32 - 128) }, log)
        }
        Ending::Rejected { code: 137 } => Ending::CannotTell { reason: "the compiler was killed by SIGKILL".into() },
        Ending::Rejected { .. } if log.contains("IGC: Internal Compiler Error") || log.contains("Sanitizer: ") => {
            Ending::Crashed { signal: None }
        }
        // Older ocloc aborts from its handler for segmentation faults.
        Ending::Crashed { signal: Some(libc::SIGABRT) } if log.contains("SafetyGuardLinux") => {
            Ending::Crashed { signal: Some(libc::SIGSEGV) }
        }
        other => other,
    }
}
