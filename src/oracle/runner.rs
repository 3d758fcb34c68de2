//! Runs one target within its limits, and keeps our own parallel load from deciding an outcome.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use anyhow::{Result, bail};

use super::{Spec, values};
use crate::launch::Candidate;
use crate::process::Cancel;
use crate::targets::{Ending, Limits, Outcome, Target};

/// Long enough for the slowest real compiles. An input that takes longer hangs.
const FIRST_TIMEOUT: Duration = Duration::from_secs(600);

pub struct Runner {
    pub target: Box<dyn Target>,
    given: Limits,
    derived_timeout: OnceLock<Duration>,
    files: OnceLock<Vec<PathBuf>>,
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
            calls: 0.into(),
        })
    }

    pub fn calls(&self) -> u64 {
        self.calls.load(Ordering::Relaxed)
    }

    pub fn files(&self) -> &[PathBuf] {
        self.files.get_or_init(|| self.target.files().into_iter().filter(|file| file.exists()).collect())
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
        let had_a_core = outcome.cpu_time.is_some_and(|busy| busy >= outcome.elapsed.mul_f64(0.85));
        if matches!(outcome.ending, Ending::TimedOut | Ending::LaunchTimedOut) && had_company && !had_a_core {
            outcome = self.run_once(candidate, &limits, true)?.0;
        }
        if let Some(file) = self.files.get().into_iter().flatten().find(|file| !file.exists()) {
            bail!("{} has vanished; put it back and run the same command again", file.display());
        }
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

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The runs of all oracles in this process, since they share its cores.
struct Load {
    running: usize,
    started: u64,
    /// Runs that have the machine to themselves, or are waiting for it.
    loners: usize,
}

static LOAD: Mutex<Load> = Mutex::new(Load { running: 0, started: 0, loners: 0 });
static LOAD_FELL: Condvar = Condvar::new();

struct Turn {
    alone: bool,
    /// `Load::started` just after this run started, if nothing else was running.
    first_of: Option<u64>,
}

impl Turn {
    /// `None` if it was cancelled while it waited.
    fn take(alone: bool, cancel: &Cancel) -> Option<Self> {
        let mut load = lock(&LOAD);
        load.loners += usize::from(alone);
        while !cancel.is_cancelled() {
            if (if alone { load.running } else { load.loners }) == 0 {
                load.running += 1;
                load.started += 1;
                return Some(Self { alone, first_of: (load.running == 1).then_some(load.started) });
            }
            load = LOAD_FELL.wait_timeout(load, Duration::from_millis(20)).unwrap_or_else(PoisonError::into_inner).0;
        }
        load.loners -= usize::from(alone);
        None
    }

    fn had_company(&self) -> bool {
        self.first_of != Some(lock(&LOAD).started)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let mut load = lock(&LOAD);
        load.running -= 1;
        load.loners -= usize::from(self.alone);
        LOAD_FELL.notify_all();
    }
}
