//! Runs one target within its limits, and keeps our own parallel load from deciding an outcome.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::Result;

use super::load::Turn;
use super::watch::Watched;
use super::{Spec, values};
use crate::launch::Candidate;
use crate::process::Cancel;
use crate::targets::{Ending, Limits, Outcome, Target};

/// Long enough for the slowest real compiles. An input that takes longer hangs.
const FIRST_TIMEOUT: Duration = Duration::from_secs(600);
/// A run that computed for this much of its time was not held up by the others.
const SHARE_OF_A_CORE: f64 = 0.85;

pub struct Runner {
    pub target: Box<dyn Target>,
    given: Limits,
    derived_timeout: OnceLock<Duration>,
    files: OnceLock<Vec<Watched>>,
    /// Those of `files` that are checked after each run.
    watched: OnceLock<Vec<Watched>>,
    calls: AtomicU64,
}

impl Runner {
    pub fn open(spec: &Spec) -> Result<Self> {
        let mut given = spec.limits();
        // A run that has passed the threshold has answered the question, unless its output is needed too.
        if spec.slower_than.is_some() && spec.pattern.is_none() && spec.spills_over.is_none() {
            given.timeout = values::duration(spec.slower_than);
        }
        Ok(Self {
            target: spec.target()?,
            given,
            derived_timeout: OnceLock::new(),
            files: OnceLock::new(),
            watched: OnceLock::new(),
            calls: 0.into(),
        })
    }

    pub fn calls(&self) -> u64 {
        self.calls.load(Ordering::Relaxed)
    }

    /// As they were when this was first called.
    pub fn files(&self) -> &[Watched] {
        self.files.get_or_init(|| self.target.files().into_iter().filter_map(Watched::new).collect())
    }

    /// Makes any later change an error. A file that the runs so far have written is a script's own product.
    pub fn watch_files(&self) {
        self.watched.get_or_init(|| self.files().iter().filter(|file| !file.was_written()).cloned().collect());
    }

    pub fn timeout(&self) -> Duration {
        self.given.timeout.or(self.derived_timeout.get().copied()).unwrap_or(FIRST_TIMEOUT)
    }

    /// Sets the timeout from how long the input took, unless it is set already.
    pub fn calibrate(&self, input: Duration) {
        let timeout = if input >= FIRST_TIMEOUT { FIRST_TIMEOUT } else { input * 5 + Duration::from_secs(5) };
        self.derived_timeout.get_or_init(|| timeout);
    }

    pub fn run(&self, candidate: &Candidate, cancel: &Cancel) -> Result<Outcome> {
        let limits = Limits { timeout: Some(self.timeout()), cancel: cancel.clone(), ..self.given };
        let (mut outcome, had_company) = self.run_once(candidate, &limits, false)?;
        let had_a_core = outcome.cpu_time.is_some_and(|busy| busy >= outcome.elapsed.mul_f64(SHARE_OF_A_CORE));
        let timed_out = matches!(outcome.ending, Ending::TimedOut | Ending::LaunchTimedOut);
        if timed_out && had_company && !had_a_core || outcome.was_killed {
            outcome = self.run_once(candidate, &limits, true)?.0;
        }
        self.watched.get().into_iter().flatten().try_for_each(Watched::ensure_unchanged)?;
        Ok(outcome)
    }

    /// Also says whether any other run overlapped this one.
    fn run_once(&self, candidate: &Candidate, limits: &Limits, alone: bool) -> Result<(Outcome, bool)> {
        let Some(turn) = Turn::take(alone, &limits.cancel) else {
            return Ok((Outcome::cannot_tell("the run was stopped"), false));
        };
        self.calls.fetch_add(1, Ordering::Relaxed);
        Ok((self.target.run(candidate, limits)?, turn.had_company()))
    }
}
