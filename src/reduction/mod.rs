//! One whole job: pin the failure, search, and keep the output and the journal. It knows no terminal.

mod budget;
mod checkpoint;
mod from_source;
mod journal;
mod judge;
pub mod launches;
mod lost_device;
mod options;
mod other_failures;
mod output;
mod paths;
pub mod releases;
mod repeats;
mod search;
pub mod sources;
mod start;
pub mod subject;
pub mod summary;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

pub use budget::time_left;
pub use options::{Options, seconds};
pub use paths::ensure_no_link;
pub use start::NoFailure;

use crate::launch::{Candidate, Verdict};
use crate::oracle::confidence::{Confidence, Purpose, Tally};
use crate::oracle::{Flags, LaunchSource, Oracle};
use crate::process::Cancel;
use crate::search::Search;
use crate::spirv::{Gate, breaches};
use crate::targets::Guilt;
use budget::{Budget, stopping_when};
pub use checkpoint::Checkpoint;
use journal::{Asked, Journal};
use judge::JournalledOracle;
use output::Output;
use paths::Paths;
use releases::{Failing, Releases};
use repeats::Repeater;
use search::CheckedSearch;
use sources::SourceLine;
use subject::Subject;
use summary::{PathText, Stopped, Summary};

pub struct Job {
    pub input: PathBuf,
    /// Which of the input's modules, if not the one that fails.
    pub module: Option<String>,
    pub flags: Flags,
    /// Where some of those came from.
    pub oracle_file: Option<PathBuf>,
    pub output: PathBuf,
    pub options: Options,
    pub budget: Option<Duration>,
    pub releases: Releases,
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
    /// The input as the user gave it, before any repair.
    pub original: Checkpoint,
    pub oracle: Oracle,
    pub confidence: Confidence,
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
        self.releases.check(&self.flags)?;
        // An earlier run may have written into the input's folder. There `start` protects just the module that fails.
        let was_output = self.input.is_dir() && paths.journal.exists();
        let sources = if was_output { self.oracle_files() } else { self.sources() };
        paths.check(&sources)?;
        let mut journal = Journal::open(&paths.journal)?;
        let shares_stem = journal.header().map_or_else(|| paths.is_stem_taken(), |header| header.shares_stem);
        let paths = if shares_stem { paths.with_launches_of_its_own() } else { paths };
        paths.check_launch(&sources)?;
        let mut gate = self.gate(tell)?;
        let (start::Pinned { subject, oracle, misses, other_calls, unrepaired }, earlier) =
            start::open(self, &paths, &gate, &mut journal, tell)?;
        let validity = start::set_standard(&mut gate, &subject.candidate.module, &journal, &self.interrupt)?;
        validity.into_iter().for_each(|note| tell(Event::Note(note)));
        let header = journal.header().expect("an open job has one");
        let (instructions_before, repair, resumed_verdicts) =
            (header.instructions, header.repair.clone(), journal.verdicts());

        let mut output = Output::open(&paths, &journal, earlier);
        output.offer(&subject.candidate, tell)?;
        let derived_launch = keep_derived_launch(&subject, &paths, &journal, tell)?;

        self.hold_to_profile(&subject.candidate, &oracle, &mut journal)?;
        let judge = JournalledOracle::new(&oracle, &mut journal, &paths.other_failures, &self.interrupt, other_calls);
        let jobs = self.jobs(&oracle, tell);
        let (is_about_time, stop) = (oracle.failure().kind.is_about_time(), Cancel::default());
        let search = Search { judge: &judge, gate: &gate, selection: &selection, jobs, is_about_time, stop };
        let Candidate { module, launch } = subject.candidate;
        let (has_lines, input) =
            (sources::has_lines(&module), Arc::new(Candidate { module: module.into_origin(), launch }));
        let (interrupt, late) = (&self.interrupt, Cancel::default());
        let mut checked = CheckedSearch::new(&search, &judge, &mut output, tell, input, &late)?;
        let budget = Budget { given: self.budget, started, is_resumed: resumed_verdicts > 0, judge: &judge };
        let is_late = || interrupt.is_cancelled() || budget.ends_measuring();
        let is_over = || interrupt.is_cancelled() || budget.ends_search();
        let ended = stopping_when(is_late, &late, || stopping_when(is_over, &search.stop, || checked.run(misses)));
        let CheckedSearch { best: result, history, mut slow_run, repeater: Repeater { input, .. }, .. } = checked;

        judge.take_notes().into_iter().for_each(|note| tell(Event::Note(note)));
        let (stopped, reproduction) = match ended {
            _ if self.interrupt.is_cancelled() => (Stopped::Interrupted, Tally::default()),
            ended => ended?,
        };
        let (mut guilt, mut binary) = (Guilt::default(), None);
        if stopped != Stopped::Interrupted {
            output.finish(&result, tell)?;
            let runs = oracle.confidence().runs(Purpose::ReadBack(judge.policy()));
            let fails = |as_read: &Candidate| oracle.fails_within(runs, as_read, interrupt);
            binary = output.keep_binary_if_needed(&result, fails, tell)?.map(PathText::new);
            if slow_run.is_none() {
                slow_run = stopping_when(is_late, &late, || oracle.time(&result, &late))?;
            }
            guilt = stopping_when(is_late, &late, || judge.blame(&result, &result.digest(), &late)).unwrap_or_else(
                |error| {
                    tell(Event::Warning(format!("cannot name the guilty pass: {error:#}")));
                    Guilt::default()
                },
            );
            if stopped != Stopped::Finished {
                guilt = guilt.of_unreduced();
            }
        }
        drop(judge);
        let confidence = oracle.confidence().after_misses(journal.misses());
        let (mut source_lines, mut releases, mut release_calls) = Default::default();
        if stopped != Stopped::Interrupted && has_lines {
            source_lines = self::source_lines(&input, &result, &mut journal)?;
        }
        let original = unrepaired.unwrap_or(input);
        if stopped != Stopped::Interrupted && !self.releases.oclocs.is_empty() {
            let (input, unknown) = (original.restore()?, Guilt::default());
            let input = Failing { candidate: &input, guilt: oracle.blame_input(&input, interrupt).unwrap_or(&unknown) };
            let result = Failing { candidate: &result, guilt: &guilt };
            (releases, release_calls) = self.releases.compare(&oracle, confidence, &input, Some(&result), interrupt)?;
        }
        let summary = Summary {
            format: summary::FORMAT,
            instructions_before,
            instructions_after: output.instructions,
            oracle_calls: other_calls + oracle.calls() + release_calls,
            resumed_verdicts,
            seconds: started.elapsed().as_secs_f64(),
            failure: oracle.failure().name(),
            stopped,
            output: PathText::new(&paths.module),
            binary,
            launch: result.launch.as_ref().map(|_| PathText::new(&paths.launch)),
            derived_launch,
            report: None,
            report_calls: 0,
            needed_names: None,
            translation: subject.translation,
            repair,
            reproduction,
            flaky: confidence.is_flaky(),
            slow_run,
            guilt,
            source_lines,
            broken_rules: breaches(&result.module).iter().map(ToString::to_string).collect(),
            releases,
            other_failures: other_failures::list(&paths.other_failures, &journal),
            history,
        };
        Ok(Reduced { summary, result, original, oracle, confidence, gate, jobs })
    }

    /// Edits can make a compiler slow in ways of their own, which are not the input's failure. The run that finds the
    /// input's way also serves as its first repeat.
    fn hold_to_profile(&self, input: &Candidate, oracle: &Oracle, journal: &mut Journal) -> Result<()> {
        let patience = budget::time_to_profile(self.budget).filter(|_| journal.profile().is_none());
        if let Some((profile, has_failed)) =
            patience.map_or(Ok(None), |it| oracle.profile(input, it, &self.interrupt))?
        {
            journal.record_profile(profile)?;
            if has_failed {
                journal.record(Asked::Repeat, &input.digest(), Verdict::Yes)?;
            }
        }
        journal.profile().into_iter().for_each(|profile| oracle.hold_to(profile.clone()));
        Ok(())
    }

    fn jobs(&self, oracle: &Oracle, tell: &mut dyn FnMut(Event)) -> usize {
        // A slow run counts only if it had the machine to itself, so beside others each yes would be paid for twice.
        let jobs = if oracle.config().criteria.slower_than.is_some() { 1 } else { self.options.jobs() };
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
    pub fn sources(&self) -> Vec<PathBuf> {
        let inputs = walkdir::WalkDir::new(&self.input).into_iter().flatten().map(walkdir::DirEntry::into_path);
        inputs.chain(self.oracle_files()).collect()
    }

    fn oracle_files(&self) -> Vec<PathBuf> {
        let script = self.flags.script.first().map(PathBuf::from);
        script.into_iter().chain(self.oracle_file.clone()).chain(self.flags.data_files()).collect()
    }

    fn gate(&self, tell: &mut dyn FnMut(Event)) -> Result<Gate> {
        let validator = self.options.validator()?;
        if validator.is_none() && !self.options.no_validate {
            tell(Event::Warning("spirv-val is not on PATH, so the result may be invalid; install spirv-tools".into()));
        }
        Ok(Gate::new(validator))
    }
}

/// A result that an earlier run left on disk has lost its instructions' origins, so the journal keeps its lines.
fn source_lines(input: &Checkpoint, result: &Candidate, journal: &mut Journal) -> Result<Vec<SourceLine>> {
    let digest = result.digest();
    if let Some(lines) = journal.source_lines(&digest) {
        return Ok(lines.into());
    }
    let lines = sources::lines(&input.restore()?.module, &result.module);
    if !lines.is_empty() {
        journal.record_source_lines(&digest, &lines)?;
    }
    Ok(lines)
}

/// Writes the launch that `--global` derived, for the user to edit.
fn keep_derived_launch(
    subject: &Subject,
    paths: &Paths,
    journal: &Journal,
    tell: &mut dyn FnMut(Event),
) -> Result<Option<PathText>> {
    let Candidate { module, launch: Some(launch) } = &subject.candidate else { return Ok(None) };
    if !matches!(subject.config.launch, LaunchSource::Derived { .. }) {
        return Ok(None);
    }
    if journal.verdicts() == 0 || !paths.derived_launch.exists() {
        let kept = launch.replace(&paths.derived_launch, module, &journal.ledger())?;
        kept.into_iter().for_each(|kept| tell(Event::Note(output::kept_note(&paths.derived_launch, &kept))));
    }
    tell(Event::Note(format!("the derived launch is in {}; edit it for --launch", paths.derived_launch.display())));
    Ok(Some(PathText::new(&paths.derived_launch)))
}
