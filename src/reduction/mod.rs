//! One whole job: pin the failure, search, and keep the output and the journal. It knows no terminal.

mod checkpoint;
mod descent;
mod findings;
mod flakiness;
mod journal;
mod judge;
mod opening;
mod options;
mod output;
pub mod start;
mod summary;
mod validity;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

pub use flakiness::Tally;
pub use options::{Options, seconds};
pub use start::NoFailure;
pub use summary::{Shown, Stopped, Summary};

use crate::launch::Candidate;
use crate::oracle::{Oracle, Spec};
use crate::process::Cancel;
use crate::search::Search;
use crate::spirv::Gate;
use descent::Descent;
use journal::Journal;
use judge::JournalledOracle;
use output::{Output, Paths};

pub struct Job {
    pub input: PathBuf,
    /// Which of the input's modules, if not the one that fails.
    pub module: Option<String>,
    pub spec: Spec,
    pub output: PathBuf,
    pub options: Options,
    pub budget: Option<Duration>,
    /// Ignores the journal of an earlier run.
    pub fresh: bool,
    /// Ends the job with no further call. It must be set before any child is killed.
    pub interrupt: Cancel,
}

pub enum Event {
    Note(String),
    Warning(String),
    Step { pass: &'static str, accepted: bool, instructions: usize, calls: u64 },
}

pub struct Reduced {
    pub summary: Summary,
    /// What the output holds, unless the job was interrupted.
    pub result: Arc<Candidate>,
    pub oracle: Oracle,
    /// What the result passed.
    pub gate: Gate,
}

impl Job {
    /// An input that does not fail is the error [`NoFailure`]. After any error the output holds the best result so
    /// far, and the same job carries on from there.
    pub fn run(&self, tell: &mut dyn FnMut(Event)) -> Result<Reduced> {
        let (started, paths, selection) = (Instant::now(), Paths::new(&self.output), self.options.selection()?);
        paths.check(&self.sources()?)?;
        let mut journal = Journal::open(&paths.journal)?;
        let gate = self.gate(tell)?;
        let start::Pinned { subject, oracle, misses, other_calls } =
            opening::open(self, &paths, &gate, &mut journal, tell)?;
        let (input, premise) = (subject.candidate, journal.premise().expect("an open job has one"));
        let (instructions_before, repair, resumed_verdicts) =
            (premise.instructions, premise.repair.clone(), journal.verdicts());
        let mut output = Output::open(&paths, &input, &journal)?;
        let derived = input.launch.as_ref().filter(|_| !subject.spec.global.is_empty());
        if let Some(launch) = derived {
            launch.write(&paths.derived_launch, &input.module)?;
            tell(Event::Note(format!(
                "the derived launch is in {}; edit it for --launch",
                paths.derived_launch.display()
            )));
        }
        let derived_launch = derived.map(|_| Shown::new(&paths.derived_launch));

        let judge = JournalledOracle::new(&oracle, &mut journal, &self.interrupt, other_calls);
        let search = Search {
            judge: &judge,
            gate: &gate,
            selection: &selection,
            jobs: self.options.jobs(),
            stop: Cancel::default(),
        };
        let input = Arc::new(input);
        let mut descent = Descent::new(&search, &judge, &mut output, tell, input.clone())?;
        let (pinned, interrupt) = (&oracle, &self.interrupt);
        let empty = move || Ok(resumed_verdicts == 0 && pinned.accepts_empty_module(&input.module, interrupt)?);
        let ended = self
            .within_budget(started, &judge, &search.stop, || descent.begin(misses, empty).and_then(|()| descent.run()));
        let Descent { best: result, history, seen, .. } = descent;
        let other_failures = findings::keep_other_failures(&oracle, &paths.other_failures);
        let (stopped, reproduction) = match ended {
            _ if self.interrupt.is_cancelled() => (Stopped::Interrupted, Tally::default()),
            ended => ended?,
        };
        let mut guilty_pass = None;
        if stopped != Stopped::Interrupted {
            output.finish(&result)?;
            guilty_pass = findings::guilty_pass(&oracle, &result, &self.interrupt).unwrap_or_else(|error| {
                tell(Event::Warning(format!("cannot name the guilty pass: {error:#}")));
                None
            });
        }
        let summary = Summary {
            format: summary::FORMAT,
            instructions_before,
            instructions_after: output.instructions,
            oracle_calls: judge.calls(),
            resumed_verdicts,
            seconds: started.elapsed().as_secs_f64(),
            failure: oracle.failure().into(),
            stopped,
            output: Shown::new(&paths.module),
            launch: result.launch.as_ref().map(|_| Shown::new(&paths.launch)),
            derived_launch,
            report: None,
            report_calls: 0,
            needed_names: None,
            repair,
            reproduction,
            flaky: judge.policy() != flakiness::Policy::TRUSTING || seen.misses() > 0,
            guilty_pass,
            other_failures: other_failures?,
            history,
        };
        drop(judge);
        Ok(Reduced { summary, result, oracle, gate })
    }

    /// The user's own files, which no output may replace.
    pub fn sources(&self) -> Result<Vec<PathBuf>> {
        let spec = self.spec.clone().resolve()?;
        let inputs = walkdir::WalkDir::new(&self.input).into_iter().flatten().map(walkdir::DirEntry::into_path);
        let named = spec.script.iter().take(1).map(PathBuf::from).chain(self.spec.oracle.iter().map(PathBuf::from));
        Ok(inputs.chain(named).chain(spec.launch).chain(spec.link).collect())
    }

    fn gate(&self, tell: &mut dyn FnMut(Event)) -> Result<Gate> {
        let validator = self.options.validator()?;
        if validator.is_none() && !self.options.no_validate {
            tell(Event::Warning("spirv-val is not on PATH, so the result may be invalid; install spirv-tools".into()));
        }
        Ok(Gate::new(validator))
    }

    /// Sets `stop` on an interrupt, or when just enough of the budget is left to confirm the result.
    fn within_budget<T>(
        &self,
        started: Instant,
        judge: &JournalledOracle,
        stop: &Cancel,
        work: impl FnOnce() -> T,
    ) -> T {
        let is_spent = || self.budget.is_some_and(|budget| started.elapsed() + judge.latest_yes_took() >= budget);
        thread::scope(|scope| {
            let (_working, done) = mpsc::channel::<()>();
            scope.spawn(move || {
                while !self.interrupt.is_cancelled() && !is_spent() {
                    if done.recv_timeout(Duration::from_millis(20)) != Err(RecvTimeoutError::Timeout) {
                        return;
                    }
                }
                stop.cancel();
            });
            work()
        })
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {} (once that is mended, the same command carries on)", path.display())
}
