//! The launches of a recording, each judged from its own inputs.

use std::path::Path;

use anyhow::{Context, Result, bail};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::subject::{self, Subject, Subjects};
use crate::input::{self, Found, Input, RecordedProgram, launch_label};
use crate::launch::{Buffer, Candidate, Digest, Launch};
use crate::oracle::{Config, Evaluation, Evaluator, Failure, Finding, Flags, Kind, Pinning};
use crate::process::Cancel;
use crate::recorder::{Ending, Entry, GroupSize, Recording, Written};
use crate::run::{self, Limits, Outcome, Undefinedness};

use crate::targets::{INTERPRETER, XE_EMULATOR};

pub struct Launches {
    recording: Recording,
    /// The shader dump beside it.
    dump: Found,
    /// The user's, less `--kernel`.
    flags: Flags,
    /// Indices into the recording's launches.
    chosen: Vec<usize>,
    /// Whether the user asked for some launches only.
    is_narrowed: bool,
    /// The last one that was used, or why it cannot be read.
    program: Option<(Digest, Result<RecordedProgram, String>)>,
    /// For that program, with how its build fails, if it does.
    evaluator: Option<(Evaluator, Option<Evaluation>)>,
    /// The modules of each program that has been read.
    parts: FxHashMap<Digest, Vec<Vec<u8>>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Right,
    Wrong,
    /// The application's own bug.
    Undefined,
    CannotTell,
}

pub struct Judged {
    pub verdict: Verdict,
    pub failure: Option<Failure>,
    /// For any other verdict than wrong.
    pub reason: Option<String>,
    /// With an oracle: the verdict on what the recorded device wrote, and whether the oracle gives those very bytes.
    pub device: Option<(Verdict, bool)>,
    /// `None` if the launch cannot be read.
    pub subject: Option<Subject>,
    pub log: String,
}

impl Launches {
    /// `None` if `path` has no recorded launch, or the flags ask about its modules: they choose one, give a launch of
    /// their own, or have an oracle or a failure for which none is needed.
    pub fn open(path: &Path, given: &Flags, choice: Option<&str>) -> Result<Option<Self>> {
        let can = given.target().map(|target| target.capabilities());
        let is_asked_for = choice.map_or(given.kernel.is_some(), |choice| choice.starts_with("launch-"));
        let is_about_builds =
            choice.is_some() || can.is_some_and(|can| !can.launches || can.is_users_own) || given.state_a_failure();
        if !Recording::is_in(path)
            || given.launch.is_some()
            || !given.global.is_empty()
            || (is_about_builds && !is_asked_for)
        {
            return Ok(None);
        }
        let recording = Recording::open(path)?;
        if recording.launches().is_empty() && !is_asked_for {
            return Ok(None);
        }
        let chosen = input::choose_launches(&recording, given.kernel.as_deref(), choice)?;
        let dump = if input::has_dump(path) { input::find_dump(path)? } else { Found::default() };
        // A device is of no use to the interpreter.
        let emulator = Flags { oracle: given.device.as_ref().map(|_| XE_EMULATOR), ..Flags::default() };
        let (flags, parts) = (Flags { kernel: None, ..given.clone() }.or(emulator), FxHashMap::default());
        Ok(Some(Self {
            recording,
            dump,
            flags,
            chosen,
            is_narrowed: is_asked_for,
            program: None,
            evaluator: None,
            parts,
        }))
    }

    /// Takes the emulator as the oracle if there is none, since a reduction has to run its candidates somewhere.
    pub fn require_oracle(&mut self) -> Result<()> {
        let device = &self.entry(0).device;
        if !self.has_oracle()
            && (self.flags.target().is_some() || device.for_ocloc().is_none() && self.dump.inputs.is_empty())
        {
            bail!(
                "a reduction has to run its candidates: give `--oracle xe-emulator --device NAME`, or `--oracle opencl` \
                 or `level-zero` on a machine that has the recording's {:?}",
                device.name
            );
        }
        self.flags = self.flags.clone().or(Flags { oracle: Some(XE_EMULATOR), ..Flags::default() });
        Ok(())
    }

    /// Whether the launches run somewhere other than in their reference.
    pub fn has_oracle(&self) -> bool {
        self.flags.target().is_some_and(|target| target != self.flags.reference_target())
    }

    /// The runs that a launch gets to fail.
    pub fn tries(&self) -> u32 {
        self.flags.tries.unwrap_or(1)
    }

    /// How many were chosen, which is at least one. Each method takes a place among them.
    pub fn count(&self) -> usize {
        self.chosen.len()
    }

    pub fn entry(&self, place: usize) -> &Entry {
        &self.recording.launches()[self.chosen[place]]
    }

    pub fn place_of(&self, label: &str) -> Option<usize> {
        (0..self.count()).find(|&place| launch_label(self.entry(place)) == label)
    }

    /// What the recording lacks, one sentence each.
    pub fn left_out(&self) -> Vec<String> {
        let Some(summary) = self.recording.summary() else {
            return vec!["the recording was cut short, so it cannot say which launches it lacks".into()];
        };
        let is_chosen =
            |kernel: &str| !self.is_narrowed || (0..self.count()).any(|place| self.entry(place).kernel == kernel);
        let relevant = summary.left_out.iter().filter(|it| is_chosen(&it.kernel));
        relevant
            .map(|it| {
                format!("not recorded: {} of {} ({})", launches(it.count), input::readable_name(&it.kernel), it.reason)
            })
            .collect()
    }

    /// The dump's modules that no launch uses. Without an oracle, just those whose build did not finish.
    pub fn other_modules(&mut self) -> Result<Subjects> {
        if self.is_narrowed || self.dump.inputs.is_empty() && self.dump.unread.is_empty() {
            return Ok(Subjects::default());
        }
        for place in 0..self.count() {
            if !self.parts.contains_key(&self.entry(place).program) {
                _ = self.input(place);
            }
        }
        let mut subjects = subject::of(self.dump.clone(), &self.flags_for_modules(), None)?;
        let launched: FxHashSet<_> = self.parts.values().flatten().collect();
        let is_launched = |subject: &Subject| launched.contains(&subject.candidate.module.to_bytes());
        subjects.all.retain(|subject| !is_launched(subject));
        let built = subjects.all.extract_if(.., |subject| subject.was_built && !self.has_oracle()).count();
        let advice = "the driver built them, and --oracle ocloc builds them again";
        subjects
            .not_checked
            .extend((built > 0).then(|| format!("no launch uses {built} of the dump's modules; {advice}")));

        Ok(subjects)
    }

    fn flags_for_modules(&self) -> Flags {
        if self.has_oracle() { self.flags.clone() } else { Flags { oracle: None, ..self.flags.clone() } }
    }

    fn input(&mut self, place: usize) -> Result<Input, String> {
        let entry = &self.recording.launches()[self.chosen[place]];
        if self.program.as_ref().is_none_or(|(digest, _)| *digest != entry.program) {
            let loaded = input::load_program(&self.recording, entry, &self.dump.inputs, self.flags.ocloc.clone());
            self.parts.insert(entry.program, loaded.as_ref().map(|it| it.parts.clone()).unwrap_or_default());
            (self.program, self.evaluator) =
                (Some((entry.program, loaded.map_err(|error| format!("{error:#}")))), None);
        }
        self.program.as_ref().expect("it was just set").1.as_ref().map(|it| it.input.clone()).map_err(String::clone)
    }

    /// The inner error says why the launch cannot be read.
    pub fn subject(&mut self, place: usize) -> Result<Result<Subject, String>> {
        let read = self.input(place).and_then(|mut input| {
            let entry = self.entry(place);
            let launch = self.recording.launch(entry, &input.module);
            (input.label, input.hints.launch) =
                (launch_label(entry), Some(launch.map_err(|error| format!("{error:#}"))?));
            Ok(input)
        });
        let input = match read {
            Ok(input) => input,
            Err(reason) => return Ok(Err(reason)),
        };
        // An oracle compiles the kernel anew, perhaps for sub-groups of another size.
        let sub_group_size =
            self.entry(place).sub_group_size.filter(|size| !self.has_oracle() && (1..=128).contains(size));
        let flags = self.flags.clone().or(Flags { oracle: Some(INTERPRETER), sub_group_size, ..Flags::default() });
        let own_notes = input.notes.clone();
        let subject = subject::of(input.into(), &flags, None)?.all.swap_remove(0);
        Ok(Ok(if self.has_oracle() { subject } else { Subject { notes: own_notes, ..subject } }))
    }

    pub fn judge(&mut self, place: usize, cancel: &Cancel) -> Result<Judged> {
        let subject = match self.subject(place)? {
            Ok(subject) => subject,
            Err(reason) => return Ok(Judged::because(Verdict::CannotTell, reason)),
        };
        let (Subject { config, candidate, .. }, limits) =
            (&subject, Limits { cancel: cancel.clone(), ..subject.config.limits.clone() });
        // Each launch gets a new one, whose budget knows nothing of the last.
        let reference =
            |candidate: &Candidate| config.reference.target.open(&config.reference.settings)?.run(candidate, &limits);
        let expected = reference(candidate)?;
        let launch = candidate.launch.as_ref().context("a recorded launch has one")?;
        let written = self
            .recording
            .written(self.entry(place), launch)
            .unwrap_or_else(|error| Written::Unknown(format!("{error:#}")));
        let entry = self.entry(place);
        let mut on_device = judge_device(entry, config, candidate, &expected, &written);
        if entry.group_size == GroupSize::Untold && matches!(on_device.verdict, Verdict::Wrong | Verdict::Undefined) {
            let first = on_device.describe();
            for local in other_group_sizes(launch) {
                let regrouped = Candidate { launch: Some(Launch { local, ..launch.clone() }), ..candidate.clone() };
                let other = judge_device(entry, config, &regrouped, &reference(&regrouped)?, &written);
                if other.verdict == Verdict::Right {
                    on_device = other;
                    break;
                } else if other.describe() != first {
                    let reason =
                        "its result depends on the size of the work-groups, which the driver chose and did not tell";
                    on_device = Judged::because(Verdict::CannotTell, reason);
                }
            }
        }
        let follows_nothing = (entry.executes_nothing && entry.index > 0)
            .then(|| "the driver has executed none of the launches before it".into());
        if let (Some(doubt), Verdict::Wrong | Verdict::Undefined) =
            (entry.doubt.as_ref().or(self.doubt_about_program()).or(follows_nothing.as_ref()), on_device.verdict)
        {
            on_device = Judged::because(Verdict::CannotTell, format!("it looks {}, but {doubt}", on_device.describe()));
        }
        let judged = match self.has_oracle() {
            true => {
                let judged = self.judge_oracle(config, candidate, &expected, &written, on_device, cancel)?;
                self.doubt_about_oracle(self.entry(place), config, &judged)
                    .map_or(judged, |doubt| Judged::because(Verdict::CannotTell, doubt))
            }
            false => on_device,
        };
        Ok(Judged { subject: Some(subject), ..judged })
    }

    /// Why the last program that was used may not be the code that the device ran.
    fn doubt_about_program(&self) -> Option<&String> {
        self.program.as_ref()?.1.as_ref().ok()?.doubt.as_ref()
    }

    /// Why the oracle's verdict says nothing about what the application met, if it does not.
    fn doubt_about_oracle(&self, entry: &Entry, config: &Config, judged: &Judged) -> Option<String> {
        let is_recorded_device =
            config.settings.device.is_some() && config.can().is_offline && self.flags.device.is_none();
        match (&judged.failure, &entry.doubt) {
            (Some(failure), _) if is_recorded_device && matches!(self.evaluator, Some((_, Some(_)))) => Some(format!(
                "the application's driver built it, and this ocloc does not ({failure}); give --ocloc the driver's \
                 release, or --oracle ocloc to reduce that failure"
            )),
            (None, Some(doubt)) if judged.verdict == Verdict::Right && entry.executes_nothing => {
                Some(format!("it is right on what was recorded, but {doubt}; --global with --kernel makes data up"))
            }
            _ => None,
        }
    }

    fn judge_oracle(
        &mut self,
        config: &Config,
        candidate: &Candidate,
        expected: &Outcome,
        written: &Written,
        on_device: Judged,
        cancel: &Cancel,
    ) -> Result<Judged> {
        if self.evaluator.is_none() {
            let evaluator = Evaluator::open(config)?;
            let build = config.can().builds.then(|| evaluator.evaluate(&candidate.without_launch(), None, cancel));
            let failed = build.transpose()?.filter(|build| matches!(build.finding, Finding::Fails(_)));
            self.evaluator = Some((evaluator, failed));
        }
        let (evaluator, failed_build) = self.evaluator.as_ref().expect("it was just set");
        if let Some(Evaluation { finding: Finding::Fails(failure), outcome, .. }) = failed_build {
            return Ok(Judged { log: outcome.log.clone(), ..Judged::wrong(failure.clone()) });
        }
        if expected.buffers.is_none() {
            return Ok(on_device);
        }
        let mut evaluation = evaluator.evaluate(candidate, Some(expected), cancel)?;
        for _ in 1..self.tries() {
            if matches!(evaluation.finding, Finding::Clean) {
                evaluation = evaluator.evaluate(candidate, Some(expected), cancel)?;
            }
        }
        let Evaluation { finding, outcome, .. } = evaluation;
        let device = match (written, &outcome.buffers, expected.buffers.as_deref()) {
            (Written::Known(written), Some(own), Some(expected)) => {
                Some((on_device.verdict, are_same(written, own, expected)))
            }
            _ => None,
        };
        let log = outcome.log.clone();
        let judged = match finding {
            Finding::Fails(failure) => Judged::wrong(failure),
            finding => match evaluator.without_failure(finding, outcome, true) {
                Pinning::Passes { reason, .. } => Judged::because(Verdict::Right, reason),
                Pinning::CannotTell { reason, .. } => Judged::because(Verdict::CannotTell, reason),
                Pinning::Fails(oracle) => Judged::wrong(oracle.failure().clone()),
            },
        };
        Ok(Judged { device, log, ..judged })
    }
}

impl Judged {
    fn because(verdict: Verdict, reason: impl Into<String>) -> Self {
        Self { verdict, failure: None, reason: Some(reason.into()), device: None, subject: None, log: String::new() }
    }

    fn wrong(failure: Failure) -> Self {
        Self { failure: Some(failure), reason: None, ..Self::because(Verdict::Wrong, "") }
    }

    /// One line.
    pub fn describe(&self) -> String {
        let reason = self.reason.as_deref().unwrap_or_default();
        let own = match (&self.failure, self.verdict) {
            (Some(Failure { kind: Kind::WrongResult, detail: Some(detail), .. }), _) => format!("wrong: {detail}"),
            (Some(failure), _) => format!("fails: {failure}"),
            (_, Verdict::Undefined) => format!("undefined: {}", reason.trim_start_matches(UNDEFINED)),
            (_, Verdict::CannotTell) => format!("cannot tell: {reason}"),
            _ => "right".into(),
        };
        own + match self.device {
            Some((_, true)) => "; these are the very bytes that the device wrote",
            Some((Verdict::Wrong, _)) if self.verdict == Verdict::Wrong => "; the device wrote other wrong bytes",
            Some((Verdict::Wrong, _)) => "; but what the device wrote is wrong, so this oracle does not reproduce it",
            Some((Verdict::Right, _)) if self.verdict == Verdict::Wrong => "; what the device wrote is right",
            Some((Verdict::Right, _)) => "; the device wrote other bytes, which are right too",
            Some(_) => "; the device wrote other bytes",
            None => "",
        }
    }
}

const UNDEFINED: &str = "undefined behaviour: ";

/// The verdict on what the recorded device wrote, given the reference's outcome.
fn judge_device(
    entry: &Entry,
    config: &Config,
    candidate: &Candidate,
    expected: &Outcome,
    written: &Written,
) -> Judged {
    let cannot_tell = |reason: String| Judged::because(Verdict::CannotTell, reason);
    let buffers = match (&expected.ending, expected.undefinedness, &expected.buffers) {
        (.., Some(buffers)) => buffers,
        (run::Ending::Undefined { message }, Some(Undefinedness::BrokenRule), _) => {
            return Judged::because(Verdict::Undefined, [UNDEFINED, message].concat());
        }
        (run::Ending::Undefined { message }, Some(Undefinedness::UnknownAddress), _) => {
            let cause = "it was freed, is a wild pointer, or did not come from the API";
            return cannot_tell(format!("it uses memory that the recording does not hold ({cause}): {message}"));
        }
        (run::Ending::Undefined { message }, ..) => {
            return cannot_tell(format!("no one result is the right one: {message}"));
        }
        (run::Ending::CannotTell { reason }, ..) => return cannot_tell(reason.clone()),
        _ => return cannot_tell("the reference gives no result for it".into()),
    };
    match (written, &entry.ending) {
        (_, Ending::Refused(error) | Ending::Failed(error)) => {
            cannot_tell(format!("it is defined, but the driver gave {error}"))
        }
        (Written::Unknown(reason), _) => {
            cannot_tell(format!("it is defined, but what the device wrote is not known: {reason}"))
        }
        (Written::Known(written), _) => match config.first_difference(candidate, buffers, written) {
            Ok(None) => Judged::because(Verdict::Right, "what the device wrote agrees with the reference"),
            Ok(Some(difference)) => Judged::wrong(Failure::wrong_result(&entry.kernel, &difference)),
            Err(error) => cannot_tell(format!("{error:#}")),
        },
    }
}

/// A sample of those that a driver could choose: each power of two, and the longest row.
fn other_group_sizes(launch: &Launch) -> impl Iterator<Item = Vec<u64>> {
    const LARGEST: u64 = 8192;
    let divisors = || (1..=LARGEST).filter(|size| launch.global[0].is_multiple_of(*size));
    let rows = divisors().filter(|size| size.is_power_of_two()).chain(divisors().next_back());
    rows.map(|row| [vec![row], vec![1; launch.global.len() - 1]].concat())
}

/// Apart from the bytes that the reference or the recording leaves open.
fn are_same(written: &[Buffer], own: &[Buffer], expected: &[Buffer]) -> bool {
    written.iter().zip(own).zip(expected).all(|((written, own), expected)| {
        let is_open =
            |at: &usize| [written, expected].iter().any(|buffer| buffer.unspecified.binary_search(at).is_ok());
        (0..written.bytes.len()).all(|at| written.bytes.get(at) == own.bytes.get(at) || is_open(&at))
    })
}

pub fn launches(count: u64) -> String {
    format!("{count} launch{}", if count == 1 { "" } else { "es" })
}
