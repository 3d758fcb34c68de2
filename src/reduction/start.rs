//! From a path and ORACLE flags to one module and its pinned failure.

use std::fmt;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Error, Result, anyhow, bail};

use super::Event;
use crate::input::{self, Hints, Input};
use crate::launch::Candidate;
use crate::oracle::{Oracle, Pinning, Spec};
use crate::targets::excerpt;

/// A failure that shows 7 times in 10 hides from this many runs less than once in a thousand.
const TRIES: u32 = 6;
/// A slow input that passes gets no third try after this long.
const PATIENCE: Duration = Duration::from_secs(120);

/// One module of the input, with the settings that apply to it.
pub struct Subject {
    pub label: String,
    /// Resolved, with the input's hints under the user's flags.
    pub spec: Spec,
    pub candidate: Candidate,
    pub notes: Vec<String>,
}

pub struct Pinned {
    pub subject: Subject,
    pub oracle: Oracle,
    /// How often the module passed before it failed.
    pub misses: u32,
    /// Calls that `oracle` does not count: the misses, and the runs of other modules.
    pub other_calls: u64,
}

/// The error for an input that does not fail, which is exit status 1.
#[derive(Debug)]
pub struct NoFailure {
    pub reason: String,
    /// The oracle's own output.
    pub log: String,
}

impl fmt::Display for NoFailure {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "the input does not fail: {}{}", self.reason, excerpt(&self.log))
    }
}

impl std::error::Error for NoFailure {}

/// The modules at `path`, or just the one that `choice` gives by label, by number or by a part of its label.
pub fn load(path: &Path, spec: &Spec, choice: Option<&str>) -> Result<Vec<Subject>> {
    let (spec, mut inputs) = (spec.clone().resolve()?, input::load(path)?);
    if let Some(choice) = choice {
        let labels = || inputs.iter().map(|input| input.label.as_str()).enumerate();
        let by_number = choice.parse().ok().filter(|number| (1..=inputs.len()).contains(number)).map(|n| n - 1);
        let by_part: Vec<_> = labels().filter(|(_, label)| label.contains(choice)).collect();
        let by_label = labels().find(|(_, label)| *label == choice).or((by_part.len() == 1).then(|| by_part[0]));
        let Some(index) = by_number.or(by_label.map(|(index, _)| index)) else {
            bail!("--module {choice} is not one of these:{}", numbered(labels().map(|(_, label)| label)));
        };
        inputs = vec![inputs.swap_remove(index)];
    }
    inputs.into_iter().map(|input| subject(input, &spec)).collect()
}

fn subject(Input { label, module, hints, mut notes }: Input, flags: &Spec) -> Result<Subject> {
    let Hints { oracle, device, options, internal_options, env, spec_constants, launch } = hints;
    let oracle = oracle.map(|oracle| oracle.name().to_string());
    let name = if flags.has_target() { &flags.oracle } else { &oracle };
    // A driver names its devices differently.
    let device = device.filter(|_| matches!(name.as_deref(), Some("ocloc" | "igc-replay")));
    let hinted =
        Spec { oracle, device, options, internal_options, env, spec_constant: spec_constants, ..Spec::default() };
    let spec = flags.clone().or(hinted);
    if spec != *flags && spec.script.is_empty() && spec.run.is_none() {
        let words: Vec<_> = spec.to_flags().iter().map(|word| word.to_string_lossy().into_owned()).collect();
        let flags = shlex::try_join(words.iter().map(String::as_str))?;
        notes.push(format!("the oracle is {flags}"));
    }
    let mut candidate = spec.candidate(module)?;
    if let (None, Some(launch)) = (&candidate.launch, launch) {
        candidate.launch = Some(launch.fit(&candidate.module)?);
    }
    Ok(Subject { label, spec, candidate, notes })
}

/// Finds the one subject that fails, and says what it saw. While none does, they are all tried again.
pub fn pin(mut subjects: Vec<Subject>, tell: &mut dyn FnMut(Event)) -> Result<Pinned> {
    let (started, several) = (Instant::now(), subjects.len() > 1);
    let (mut misses, mut calls) = (0, 0);
    loop {
        let mut pinnings = Vec::new();
        for subject in &subjects {
            let pinning = Oracle::pin(&subject.spec, &subject.candidate)?;
            calls += if let Pinning::Fails(oracle) = &pinning { oracle.calls() } else { 1 };
            if several && misses == 0 {
                tell(Event::Note(format!("{}: {}", subject.label, describe(&pinning))));
            }
            pinnings.push(pinning);
        }
        let failing: Vec<_> = (0..subjects.len()).filter(|&at| matches!(pinnings[at], Pinning::Fails(_))).collect();
        let list = || {
            let line = |(subject, pinning): (&Subject, _)| format!("{}: {}", subject.label, describe(pinning));
            numbered(subjects.iter().zip(&pinnings).map(line))
        };
        if failing.len() > 1 {
            bail!("{} modules fail; choose one with --module NUMBER:{}", failing.len(), list());
        }
        if let [index] = failing[..]
            && let Pinning::Fails(oracle) = pinnings.swap_remove(index)
        {
            let (subject, other_calls) = (subjects.swap_remove(index), calls - oracle.calls());
            return Ok(Pinned { subject, oracle: *oracle, misses, other_calls }.announced(tell));
        }
        misses += 1;
        let any_passes = pinnings.iter().any(|pinning| matches!(pinning, Pinning::Passes { .. }));
        if misses == TRIES || misses >= 2 && started.elapsed() > PATIENCE || !any_passes {
            subjects[0].notes.drain(..).for_each(|note| tell(Event::Note(note)));
            return Err(refusal(pinnings));
        }
    }
}

impl Pinned {
    /// Tells what was pinned, and drops a launch that the failure does not need.
    pub fn announced(mut self, tell: &mut dyn FnMut(Event)) -> Self {
        let (subject, failure) = (&mut self.subject, self.oracle.failure());
        subject.notes.drain(..).for_each(|note| tell(Event::Note(note)));
        let detail = failure.detail.as_ref().map(|detail| format!("\n  {detail}")).unwrap_or_default();
        let instructions = subject.candidate.module.instructions().len();
        tell(Event::Note(format!("{} ({instructions} instructions): {failure}{detail}", subject.label)));
        if !failure.needs_launch && subject.candidate.launch.take().is_some() {
            tell(Event::Note("the build alone fails, so the launch is left out".into()));
        }
        self.oracle.warnings().iter().for_each(|warning| tell(Event::Warning(warning.clone())));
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
fn refusal(pinnings: Vec<Pinning>) -> Error {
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
    NoFailure { reason, log }.into()
}

fn numbered(lines: impl Iterator<Item = impl fmt::Display>) -> String {
    lines.zip(1..).map(|(line, number)| format!("\n  {number}. {line}")).collect()
}
