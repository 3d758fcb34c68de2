//! How a job begins: from where its journal left off, or by pinning the failure of the input's one failing module.

use std::fmt;

use anyhow::{Error, Result, anyhow, bail, ensure};
use sha2::{Digest as _, Sha256};

use super::journal::{Journal, JournalHeader};
use super::launches::{self, Launches, Verdict};
use super::paths::Paths;
use super::subject::{self, Subject, Subjects, Tried, numbered};
use super::{Checkpoint, Event, Job, output};
use crate::input::{launch_label, readable_name};
use crate::launch::Candidate;
use crate::oracle::confidence::Purpose;
use crate::oracle::{Oracle, Pinning};
use crate::process::Cancel;
use crate::run::excerpt;
use crate::spirv::tools::Complaint;
use crate::spirv::{self, Gate, Module};

/// A larger input is not validated just for the sake of a remark.
const MOST_WORDS_FOR_A_REMARK: usize = 1_000_000;

pub struct Pinned {
    pub subject: Subject,
    pub oracle: Oracle,
    /// How often the module passed before it failed.
    pub misses: u32,
    /// Calls that `oracle` does not count: the misses, and the runs of other modules.
    pub other_calls: u64,
    /// The subject's candidate as it was given, if it has been repaired since.
    pub unrepaired: Option<Checkpoint>,
}

/// The error for an input that does not fail, which is exit status 1.
#[derive(Debug)]
pub struct NoFailure {
    pub reason: String,
    pub runs: u32,
    /// The oracle's own output.
    pub log: String,
}

impl fmt::Display for NoFailure {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { reason, runs, log } = self;
        write!(
            out,
            "the input does not fail: {reason} (runs: {runs}; --tries N gives a rare failure more){}",
            excerpt(log)
        )
    }
}

impl std::error::Error for NoFailure {}

/// Leaves the journal ready for verdicts about the subject that it returns, with any result that is on record.
pub fn open(
    job: &Job,
    paths: &Paths,
    gate: &Gate,
    journal: &mut Journal,
    tell: &mut dyn FnMut(Event),
) -> Result<(Pinned, Option<Candidate>)> {
    let mut launches = recorded_launches(job)?;
    let mut loaded = match &mut launches {
        Some(launches) => on_record(launches, journal.header().filter(|_| !job.fresh))?,
        None => subject::load(&job.input, &job.flags, job.module.as_deref())?,
    };
    let subjects = &mut loaded.all;
    let mut spent = 0;
    if let Some(header) = journal.header().filter(|_| !job.fresh).cloned() {
        let index = subjects.iter().position(|subject| subject.label == header.label);
        let index = index.or((subjects.len() == 1).then_some(0));
        match index {
            Some(index) if Identity::of(job, &subjects[index])?.is_that_of(&header) => {
                let Subject { config, candidate: input, .. } = &subjects[index];
                let oracle = Oracle::resume(config, input, header.failure.clone(), header.outcome.clone())?;
                let runs = oracle.confidence().after_misses(journal.misses()).runs(Purpose::Resume);
                let earlier = output::on_record(paths, journal, &input.module);
                if oracle.fails_within(runs, earlier.as_ref().unwrap_or(input), &job.interrupt)? {
                    let pinned = resume(subjects.swap_remove(index), oracle, header, tell)?;
                    let (count, path) = (journal.verdicts(), paths.journal.display());
                    tell(Event::Note(format!("resuming from {count} verdicts in {path}; --fresh discards them")));
                    return Ok((pinned, earlier));
                }
                spent = oracle.calls();
                tell(Event::Note("the earlier result no longer fails, so this run starts from the input".into()));
            }
            _ => {
                let is_input = |subject: &Subject| header.input == hex::encode(subject.candidate.digest());
                let changed = match subjects.iter().any(is_input) {
                    true => "a flag, a program or a variable of the oracle",
                    false => "the input or its launch",
                };
                tell(Event::Note(format!("{changed} has changed, so this run starts afresh")));
            }
        }
    }
    if let Some(launches) = &mut launches {
        loaded = first_failing(launches, &job.interrupt, tell)?;
    }
    let (mut pinned, header) = begin(job, paths, loaded, gate, tell)?;
    if job.input.is_dir() {
        paths.check(&[job.input.join(&header.label)])?;
    }
    if !job.fresh || journal.header().is_some_and(|earlier| earlier.job != header.job) {
        output::keep_previous(paths, journal, tell)?;
    }
    journal.begin(header)?;
    pinned.other_calls += spent;
    Ok((pinned, None))
}

/// Unless the job is about the input's modules. With no oracle, a module whose build did not finish goes first.
fn recorded_launches(job: &Job) -> Result<Option<Launches>> {
    let Some(mut launches) = Launches::open(&job.input, &job.flags, job.module.as_deref())? else { return Ok(None) };
    if job.flags.target().is_none() && !launches.other_modules()?.all.is_empty() {
        return Ok(None);
    }
    launches.require_oracle().map(|()| Some(launches))
}

/// The launch or the module that the journal is about, which may have been given up since.
fn on_record(launches: &mut Launches, header: Option<&JournalHeader>) -> Result<Subjects> {
    match header.map(|header| launches.place_of(&header.label)) {
        Some(Some(place)) => {
            Ok(Subjects { all: launches.subject(place)?.into_iter().collect(), ..Subjects::default() })
        }
        Some(None) => launches.other_modules(),
        None => Ok(Subjects::default()),
    }
}

/// The first launch that fails, or else the other modules if one of those does.
fn first_failing(launches: &mut Launches, cancel: &Cancel, tell: &mut dyn FnMut(Event)) -> Result<Subjects> {
    let mut doubt = None;
    for place in 0..launches.count() {
        let judged = launches.judge(place, cancel)?;
        ensure!(!cancel.is_cancelled(), "interrupted");
        let entry = launches.entry(place);
        let line = format!("{} of {}: {}", launch_label(entry), readable_name(&entry.kernel), judged.describe());
        let is_missed = judged.verdict == Verdict::Right && matches!(judged.device, Some((Verdict::Wrong, _)));
        if judged.verdict != Verdict::Right || is_missed {
            tell(Event::Note(line.clone()));
            doubt.get_or_insert(line);
        }
        if judged.verdict == Verdict::Wrong {
            return Ok(Subjects { all: judged.subject.into_iter().collect(), ..Subjects::default() });
        }
    }
    let others = launches.other_modules()?;
    for subject in &others.all {
        if matches!(Oracle::pin(&subject.config, &subject.candidate)?, Pinning::Fails(_)) {
            return Ok(others);
        }
    }
    launches.left_out().into_iter().for_each(|note| tell(Event::Note(note)));
    if let Some(doubt) = doubt.or(others.unread.first().map(ToString::to_string)) {
        bail!("cannot tell whether the input fails: no launch does under this oracle, but {doubt}");
    }
    let runs = launches.tries();
    Err(NoFailure {
        reason: format!("none of its {} does", launches::launches(launches.count() as u64)),
        runs,
        log: String::new(),
    }
    .into())
}

fn resume(subject: Subject, oracle: Oracle, header: JournalHeader, tell: &mut dyn FnMut(Event)) -> Result<Pinned> {
    let mut pinned =
        Pinned { subject, oracle, misses: header.misses, other_calls: 0, unrepaired: None }.announced(tell);
    if let Some((repaired, _)) = header.repair.and_then(|_| spirv::repair(&pinned.subject.candidate.module)) {
        pinned.take_repair(repaired)?;
    }
    Ok(pinned)
}

fn begin(
    job: &Job,
    paths: &Paths,
    subjects: Subjects,
    gate: &Gate,
    tell: &mut dyn FnMut(Event),
) -> Result<(Pinned, JournalHeader)> {
    // Taken first, because an oracle may change the files that they cover.
    let identities = subjects.all.iter().map(|subject| Ok((subject.label.clone(), Identity::of(job, subject)?)));
    let identities = identities.collect::<Result<Vec<_>>>()?;
    let mut pinned = pin(subjects, tell)?;
    let given = &pinned.subject.candidate;
    job.options.selection()?.check(&given.module)?;
    let instructions = given.module.instructions().len();
    let (repaired, repair) = repair(given, gate, &pinned.oracle, &job.interrupt, tell)?.unzip();
    repaired.into_iter().try_for_each(|module| pinned.take_repair(module))?;
    let Pinned { subject, oracle, misses, .. } = &pinned;
    ensure!(!job.interrupt.is_cancelled(), "interrupted");
    let (label, Identity { job, libraries, input }) =
        identities.into_iter().find(|(label, _)| *label == subject.label).expect("it is one of them");
    let (failure, outcome) = (oracle.failure().clone(), oracle.outcome().clone());
    let header = JournalHeader {
        job,
        libraries: Some(libraries),
        input,
        label,
        instructions,
        failure,
        outcome,
        misses: *misses,
        repair,
        shares_stem: paths.shares_stem,
    };
    Ok((pinned, header))
}

/// As a [`JournalHeader`] has them.
struct Identity {
    job: String,
    libraries: String,
    input: String,
}

impl Identity {
    fn of(job: &Job, subject: &Subject) -> Result<Self> {
        let (input, [oracle, libraries]) = (subject.candidate.digest(), subject.config.identity()?);
        let job =
            Sha256::new().chain_update(input).chain_update(oracle).chain_update(job.options.identity()).finalize();
        Ok(Self { job: hex::encode(job), libraries: hex::encode(libraries), input: hex::encode(input) })
    }

    fn is_that_of(&self, header: &JournalHeader) -> bool {
        self.job == header.job && header.libraries.as_ref().is_none_or(|libraries| *libraries == self.libraries)
    }
}

/// Finds the one subject that fails, and says what it saw.
fn pin(Subjects { all: mut subjects, unread, .. }: Subjects, tell: &mut dyn FnMut(Event)) -> Result<Pinned> {
    if let ([], [only]) = (&subjects[..], &unread[..]) {
        bail!("cannot tell whether the input fails: {only}");
    }
    unread.iter().for_each(|unread| tell(Event::Warning(unread.to_string())));
    let line = |subject: &Subject, pinning: &Pinning| format!("{}: {}", subject.label, describe(pinning));
    let pin = |subject: &Subject, misses| {
        let pinning = subject.pin(Oracle::pin_and_watch)?;
        if subjects.len() > 1 && misses == 0 {
            tell(Event::Note(line(subject, &pinning)));
        }
        Ok(pinning)
    };
    let Tried { mut pinnings, misses, calls, mut warnings } =
        subject::try_each(&subjects, |spent| Purpose::Start { spent }, pin)?;
    let mut failing: Vec<_> = (0..subjects.len()).filter(|&at| matches!(pinnings[at], Pinning::Fails(_))).collect();
    failing.dedup_by_key(|at| subjects[*at].origin);
    if failing.len() > 1 {
        let list =
            numbered(subjects.iter().zip(&pinnings).map(|(subject, pinning)| (subject.number, line(subject, pinning))));
        bail!("{} modules fail; choose one with --module NUMBER:{list}", failing.len());
    }
    if let [index] = failing[..]
        && let Pinning::Fails(oracle) = pinnings.swap_remove(index)
    {
        let (subject, other_calls) = (subjects.swap_remove(index), calls - oracle.calls());
        let pinned = Pinned { subject, oracle: *oracle, misses, other_calls, unrepaired: None }.announced(tell);
        warnings.swap_remove(index).into_iter().for_each(|warning| tell(Event::Warning(warning)));
        return Ok(pinned);
    }
    subjects.iter_mut().take(1).flat_map(|first| first.notes.drain(..)).for_each(|note| tell(Event::Note(note)));
    if let Some(first) = unread.first() {
        bail!("cannot tell whether the input fails: no module that was read does, but {first}");
    }
    Err(refusal(pinnings, misses + 1))
}

impl Pinned {
    fn take_repair(&mut self, repaired: Module) -> Result<()> {
        let given = &mut self.subject.candidate;
        self.unrepaired = Some(Checkpoint::save(given, given.digest())?);
        given.module = repaired;
        Ok(())
    }

    /// Tells what was pinned, and drops a launch that the failure does not need.
    fn announced(mut self, tell: &mut dyn FnMut(Event)) -> Self {
        let (subject, failure) = (&mut self.subject, self.oracle.failure());
        subject.broken_rules().into_iter().for_each(|rule| tell(Event::Warning(subject::about_rule(&rule))));
        subject.notes.drain(..).for_each(|note| tell(Event::Note(note)));
        let instructions = subject.candidate.module.instructions().len();
        tell(Event::Note(format!("{} ({instructions} instructions): {}", subject.label, failure.in_full())));
        if !failure.needs_launch && subject.candidate.launch.take().is_some() {
            tell(Event::Note("the build alone fails, so the launch is left out".into()));
        }
        let warnings = self.oracle.warnings().iter().cloned().chain(subject.doubt(failure));
        warnings.for_each(|warning| tell(Event::Warning(warning)));
        self
    }
}

fn describe(pinning: &Pinning) -> String {
    match pinning {
        Pinning::Fails(oracle) => oracle.failure().to_string(),
        Pinning::Passes { reason, .. } | Pinning::CannotTell { reason, .. } => reason.clone(),
    }
}

/// One module that the oracle cannot tell about keeps the input from counting as one that passes.
fn refusal(pinnings: Vec<Pinning>, runs: u32) -> Error {
    let (mut reason, mut log) = (format!("none of its {} modules does", pinnings.len()), String::new());
    let alone = pinnings.len() == 1;
    for pinning in pinnings {
        match pinning {
            Pinning::CannotTell { reason, outcome } => {
                return anyhow!("cannot tell whether the input fails: {reason}{}", excerpt(&outcome.log));
            }
            Pinning::Passes { reason: own, outcome } if alone => (reason, log) = (own, outcome.log),
            _ => {}
        }
    }
    NoFailure { reason, runs, log }.into()
}

/// The repaired input and what was done, if that mends an error and keeps the failure.
fn repair(
    input: &Candidate,
    gate: &Gate,
    oracle: &Oracle,
    cancel: &Cancel,
    tell: &mut dyn FnMut(Event),
) -> Result<Option<(Module, String)>> {
    let Some((module, done)) = spirv::repair(&input.module) else { return Ok(None) };
    let Some(complaint) = gate.inspect(&input.module, cancel)? else { return Ok(None) };
    let error = |module: &Module| anyhow::Ok(gate.inspect(module, cancel)?.map(|complaint| complaint.message));
    let left = error(&module)?;
    // spirv-val gives one error. One in debug information, which the search soon removes, can hide the others.
    let helps = left.as_ref() != Some(&complaint.message)
        || match (input.module.without_debug_info(), module.without_debug_info()) {
            (Some(before), Some(after)) => error(&before)? != error(&after)?,
            _ => false,
        };
    let repaired = Candidate { module, launch: input.launch.clone() };
    if !helps || !oracle.fails_within(oracle.confidence().runs(Purpose::Pass), &repaired, cancel)? {
        return Ok(None);
    }
    let state = if left.is_none() { "is valid" } else { "has fewer errors" };
    tell(Event::Note(format!("{}; repaired by {done}, it {state} and still fails", rejects(&complaint))));
    Ok(Some((repaired.module, done)))
}

/// Holds the gate to the input's environment, and says how valid the input is. Most inputs are validated only once.
pub fn set_standard(gate: &mut Gate, input: &Module, journal: &Journal, cancel: &Cancel) -> Result<Option<String>> {
    if let Some(environment) = gate.hold_to_environment_of(input, cancel)? {
        return Ok(Some(format!("the input is valid for {environment}, so the result will be too")));
    }
    let has_been_said = journal.verdicts() > 0 || journal.header().is_some_and(|header| header.repair.is_some());
    if has_been_said || input.word_count() > MOST_WORDS_FOR_A_REMARK {
        return Ok(None);
    }
    Ok(gate.inspect(input, cancel)?.map(|complaint| format!("{}; it is reduced as it is", rejects(&complaint))))
}

fn rejects(complaint: &Complaint) -> String {
    format!("spirv-val rejects the input ({})", complaint.message.lines().next().unwrap_or_default())
}
