//! One whole job: pin the failure, search, and keep the output and the journal. It knows no terminal.

mod blame;
mod budget;
mod checkpoint;
mod descent;
mod flakiness;
mod journal;
mod judge;
mod opening;
mod options;
mod other_failures;
mod output;
mod paths;
mod repeats;
mod sentinel;
mod start;
pub mod subject;
mod summary;
mod validity;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

pub use flakiness::Tally;
pub use options::{Options, seconds};
pub use paths::ensure_no_link;
pub use start::NoFailure;
pub use summary::{Shown, Stopped, Summary};

use crate::launch::{Candidate, Launch};
use crate::oracle::{Oracle, Spec};
use crate::process::Cancel;
use crate::search::Search;
use crate::spirv::Gate;
use descent::Descent;
use journal::Journal;
use judge::JournalledOracle;
use output::Output;
use paths::Paths;
use repeats::Repeater;
use subject::Subject;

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
    /// How many runs of the oracle may overlap.
    pub jobs: usize,
}

impl Job {
    /// An input that does not fail is the error [`NoFailure`]. After any error the output holds the best result so
    /// far, and the same job carries on from there.
    pub fn run(&self, tell: &mut dyn FnMut(Event)) -> Result<Reduced> {
        let (started, paths, selection) = (Instant::now(), Paths::new(&self.output), self.options.selection()?);
        // An earlier run may have written into the input's folder. There `opening` protects just the module that fails.
        let was_output = self.input.is_dir() && paths.journal.exists();
        let sources = if was_output { self.oracle_files()? } else { self.sources()? };
        paths.check(&sources)?;
        let mut journal = Journal::open(&paths.journal)?;
        let shares_stem = journal.premise().map_or_else(|| paths.is_stem_taken(), |premise| premise.shares_stem);
        let paths = if shares_stem { paths.with_launches_of_its_own() } else { paths };
        paths.check_launch(&sources)?;
        let gate = self.gate(tell)?;
        let (start::Pinned { subject, oracle, misses, other_calls }, earlier) =
            opening::open(self, &paths, &gate, &mut journal, tell)?;
        let gate = validity::as_strict_as(&subject.candidate.module, gate, &self.interrupt, tell)?;
        let premise = journal.premise().expect("an open job has one");
        let (instructions_before, repair, resumed_verdicts) =
            (premise.instructions, premise.repair.clone(), journal.verdicts());
        let missed_earlier = journal.has_missed();
        let mut output = Output::open(&paths, &journal, earlier);
        output.offer(&subject.candidate, tell)?;
        let derived_launch = keep_derived_launch(&subject, &paths, &journal, tell)?;

        let judge = JournalledOracle::new(&oracle, &mut journal, &paths.other_failures, &self.interrupt, other_calls);
        let jobs = self.jobs(&oracle, tell);
        let search = Search { judge: &judge, gate: &gate, selection: &selection, jobs, stop: Cancel::default() };
        let input = Arc::new(subject.candidate);
        let mut descent = Descent::new(&search, &judge, &mut output, tell, input.clone())?;
        let (pinned, interrupt) = (&oracle, &self.interrupt);
        let empty = move || Ok(resumed_verdicts == 0 && pinned.accepts_empty_module(&input.module, interrupt)?);
        // Just enough of the budget must be left to confirm the result.
        let is_spent = || self.budget.is_some_and(|budget| started.elapsed() + judge.latest_yes_took() >= budget);
        let ended = budget::stopping_when(
            || interrupt.is_cancelled() || is_spent(),
            &search.stop,
            || descent.begin(misses, empty).and_then(|()| descent.run()),
        );
        let Descent { best: result, history, repeater: Repeater { seen, .. }, .. } = descent;

        judge.take_notes().into_iter().for_each(|note| tell(Event::Note(note)));
        let (stopped, reproduction) = match ended {
            _ if self.interrupt.is_cancelled() => (Stopped::Interrupted, Tally::default()),
            ended => ended?,
        };
        let (mut guilty_pass, mut binary, mut slow_run) = (None, None, None);
        if stopped != Stopped::Interrupted {
            output.finish(&result, tell)?;
            let tries = oracle.spec().runs_to_pass().max(2 * judge.policy().noes);
            let fails = |as_read: &Candidate| oracle.fails_within(tries, as_read, interrupt);
            binary = output.keep_binary_if_needed(&result, fails, tell)?.map(Shown::new);
            slow_run = oracle.time(&result, interrupt)?;
            guilty_pass = blame::guilty_pass(&oracle, &result, &self.interrupt).unwrap_or_else(|error| {
                tell(Event::Warning(format!("cannot name the guilty pass: {error:#}")));
                None
            });
        }
        let (oracle_calls, is_trusting) = (judge.calls(), judge.policy() == flakiness::Policy::TRUSTING);
        drop(judge);
        let summary = Summary {
            format: summary::FORMAT,
            instructions_before,
            instructions_after: output.instructions,
            oracle_calls,
            resumed_verdicts,
            seconds: started.elapsed().as_secs_f64(),
            failure: oracle.failure().into(),
            stopped,
            output: Shown::new(&paths.module),
            binary,
            launch: result.launch.as_ref().map(|_| Shown::new(&paths.launch)),
            derived_launch,
            report: None,
            report_calls: 0,
            needed_names: None,
            repair,
            reproduction,
            flaky: !is_trusting || seen.misses() > 0 || missed_earlier,
            slow_run,
            guilty_pass,
            other_failures: other_failures::list(&paths.other_failures, &journal),
            history,
        };
        Ok(Reduced { summary, result, oracle, gate, jobs })
    }

    fn jobs(&self, oracle: &Oracle, tell: &mut dyn FnMut(Event)) -> usize {
        let jobs = self.options.jobs();
        let Some(reason) = oracle.reason_to_take_turns().filter(|_| jobs > 1 && !self.options.parallel_script) else {
            return jobs;
        };
        tell(Event::Note(format!(
            "the oracle {reason}, so one copy runs at a time; to use all the jobs, have it write only under $TMPDIR, or \
             give --parallel-script if copies cannot disturb one another"
        )));
        1
    }

    /// The user's own files, which no output may replace.
    pub fn sources(&self) -> Result<Vec<PathBuf>> {
        let inputs = walkdir::WalkDir::new(&self.input).into_iter().flatten().map(walkdir::DirEntry::into_path);
        Ok(inputs.chain(self.oracle_files()?).collect())
    }

    fn oracle_files(&self) -> Result<Vec<PathBuf>> {
        let spec = self.spec.clone().resolve()?;
        let named = spec.script.iter().take(1).map(PathBuf::from).chain(self.spec.oracle.iter().map(PathBuf::from));
        let data = spec.launch.as_deref().map(Launch::data_files).unwrap_or_default();
        Ok(named.chain(spec.launch).chain(data).chain(spec.link).collect())
    }

    fn gate(&self, tell: &mut dyn FnMut(Event)) -> Result<Gate> {
        let validator = self.options.validator()?;
        if validator.is_none() && !self.options.no_validate {
            tell(Event::Warning("spirv-val is not on PATH, so the result may be invalid; install spirv-tools".into()));
        }
        Ok(Gate::new(validator))
    }
}

/// Writes the launch that `--global` derived, for the user to edit.
fn keep_derived_launch(
    subject: &Subject,
    paths: &Paths,
    journal: &Journal,
    tell: &mut dyn FnMut(Event),
) -> Result<Option<Shown>> {
    let Candidate { module, launch: Some(launch) } = &subject.candidate else { return Ok(None) };
    if subject.spec.global.is_empty() {
        return Ok(None);
    }
    if journal.verdicts() == 0 || !paths.derived_launch.exists() {
        let kept = launch.replace(&paths.derived_launch, module, &journal.ledger())?;
        kept.into_iter().for_each(|kept| tell(Event::Note(output::kept_note(&paths.derived_launch, &kept))));
    }
    tell(Event::Note(format!("the derived launch is in {}; edit it for --launch", paths.derived_launch.display())));
    Ok(Some(Shown::new(&paths.derived_launch)))
}
