//! Finds the module of the input that fails, and pins its failure.

use std::fmt;
use std::time::Instant;

use anyhow::{Error, Result, anyhow, bail};

use super::Event;
use super::subject::{Subject, numbered};
use crate::oracle::{Oracle, Pinning};
use crate::targets::excerpt;

/// A failure that shows 7 times in 10 hides from this many runs less than once in a thousand.
const TRIES: u32 = 6;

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

/// Finds the one subject that fails, and says what it saw. While none does, they are all tried again.
pub fn pin(mut subjects: Vec<Subject>, tell: &mut dyn FnMut(Event)) -> Result<Pinned> {
    let (started, several) = (Instant::now(), subjects.len() > 1);
    let (mut misses, mut calls, unread) = (0, 0, subjects[0].unread.clone());
    unread.iter().for_each(|unread| tell(Event::Warning(unread.to_string())));
    loop {
        let mut pinnings = Vec::new();
        for subject in &subjects {
            let pinning = Oracle::pin_and_watch(&subject.spec, &subject.candidate)?;
            calls += pinning.calls();
            if several && misses == 0 {
                tell(Event::Note(format!("{}: {}", subject.label, describe(&pinning))));
            }
            pinnings.push(pinning);
        }
        let mut failing: Vec<_> = (0..subjects.len()).filter(|&at| matches!(pinnings[at], Pinning::Fails(_))).collect();
        failing.dedup_by_key(|at| subjects[*at].origin);

        if failing.len() > 1 {
            let line = |(subject, pinning): (&Subject, _)| format!("{}: {}", subject.label, describe(pinning));
            let list = numbered(subjects.iter().zip(&pinnings).map(line));
            bail!("{} modules fail; choose one with --module NUMBER:{list}", failing.len());
        }
        if let [index] = failing[..]
            && let Pinning::Fails(oracle) = pinnings.swap_remove(index)
        {
            let (subject, other_calls) = (subjects.swap_remove(index), calls - oracle.calls());
            return Ok(Pinned { subject, oracle: *oracle, misses, other_calls }.announced(tell));
        }
        misses += 1;
        let any_passes = pinnings.iter().any(|pinning| matches!(pinning, Pinning::Passes { .. }));
        if subjects[0].spec.is_tried_enough(TRIES, misses, started.elapsed()) || !any_passes {
            subjects[0].notes.drain(..).for_each(|note| tell(Event::Note(note)));
            if let Some(first) = unread.first() {
                bail!("cannot tell whether the input fails: no module that was read does, but {first}");
            }
            return Err(refusal(pinnings, misses));
        }
    }
}

impl Pinned {
    /// Tells what was pinned, and drops a launch that the failure does not need.
    pub fn announced(mut self, tell: &mut dyn FnMut(Event)) -> Self {
        let (subject, failure) = (&mut self.subject, self.oracle.failure());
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
