//! A program whose way of ending is the failure.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::Result;

use super::workspace::Workspace;
use super::{Ending, Limits, Outcome, Variable};
use crate::process::{self, Command, Exit, FAULTS, TRACED_HEADING};

/// A flaky crash may need a few runs to show under the tracer.
const TRACING_ATTEMPTS: usize = 4;
/// A shell reports a signal as this plus its number.
pub const SIGNAL_BASE: i32 = 128;
/// What a compiler prints when it has caught a fault and exits in order.
pub const CAUGHT_FAULTS: [&str; 2] = ["IGC: Internal Compiler Error", "Sanitizer: "];

pub struct Compiler {
    pub program: PathBuf,
    env: Vec<Variable>,
    /// A crashing program loses what it has buffered, and ocloc's backtrace with it.
    unbuffer: Vec<OsString>,
    /// Whether tracing finds the site of a silent crash. Decided at the first one, since most programs need none.
    tracing_helps: OnceLock<bool>,
}

impl Compiler {
    pub fn new(program: &Path, env: &[Variable]) -> Result<Self> {
        let unbuffer =
            process::find_program("stdbuf").map(|stdbuf| vec![stdbuf.into(), "-o0".into()]).unwrap_or_default();
        // stdbuf preloads a library, which AddressSanitizer would take for a mistake.
        let sanitizer = format!("verify_asan_link_order=0:{}", std::env::var("ASAN_OPTIONS").unwrap_or_default());
        let env = [&[("ASAN_OPTIONS".into(), sanitizer)], env].concat();
        Ok(Self { program: process::find_program(program)?, env, unbuffer, tracing_helps: OnceLock::new() })
    }

    /// Runs in the workspace, so that stray outputs vanish. `more_env` is for this run alone.
    pub fn run(
        &self,
        workspace: &Workspace,
        arguments: &[OsString],
        more_env: &[Variable],
        limits: &Limits,
    ) -> Result<Outcome> {
        let words = [&self.unbuffer[..], &[self.program.clone().into()], arguments].concat();
        let command = workspace.command(&words, &[&self.env, more_env].concat(), limits);
        let outcome = self.run_once(workspace, command.clone(), self.tracing_helps.get() == Some(&true))?;
        if !is_silent_crash(&outcome) || self.tracing_helps.get() == Some(&false) {
            return Ok(outcome);
        }
        for _ in 0..TRACING_ATTEMPTS {
            let traced = self.run_once(workspace, command.clone(), true)?;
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

    fn run_once(&self, workspace: &Workspace, mut command: Command, traced: bool) -> Result<Outcome> {
        if traced {
            command.trace_faults();
        }
        let output = command.current_dir(workspace.folder()).run()?;
        let mut outcome = workspace.outcome(&self.program, &output)?;
        if output.exit == Exit::Code(SIGNAL_BASE + libc::SIGKILL) {
            outcome.ending = Ending::CannotTell { reason: "the compiler was killed by SIGKILL".into() };
            outcome.was_killed = true;
        }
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
        Ending::Rejected { code } if FAULTS.contains(&(code as i32 - SIGNAL_BASE)) => {
            true_ending(Ending::Crashed { signal: Some(code as i32 - SIGNAL_BASE) }, log)
        }
        Ending::Rejected { .. } if CAUGHT_FAULTS.iter().any(|words| log.contains(words)) => {
            Ending::Crashed { signal: None }
        }
        // Older ocloc aborts from its handler for segmentation faults.
        Ending::Crashed { signal: Some(libc::SIGABRT) } if log.contains("SafetyGuardLinux") => {
            Ending::Crashed { signal: Some(libc::SIGSEGV) }
        }
        other => other,
    }
}
