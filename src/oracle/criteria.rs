//! What counts as a failure under the user's flags, and whether an outcome shows one.

use anyhow::{Result, ensure};
use regex::Regex;

use super::failure::Evidence;
use super::{Failure, Kind, SlowRun, Spec, values};
use crate::launch::Candidate;
use crate::process::signal_name;
use crate::targets::{Buffer, Ending, Outcome};

const LONGEST_MATCH_SHOWN: usize = 300;

pub enum Finding {
    Fails(Failure),
    /// It fails, but not in the way that the flags ask for.
    FailsOtherwise(Failure),
    Clean,
    Undefined(String),
    /// The reference could not give a result.
    NoReference(String),
    CannotTell(String),
}

pub struct Criteria {
    spec: Spec,
    pattern: Option<Regex>,
}

impl Criteria {
    pub fn new(spec: &Spec) -> Result<Self> {
        ensure!(
            spec.script.is_empty() || !spec.states_failure(),
            "a script decides for itself; use --run with --match, --spills-over or --slower-than"
        );
        if let (Some(timeout), Some(threshold)) = (spec.timeout, spec.slower_than) {
            ensure!(timeout >= threshold, "--timeout must not be below --slower-than");
        }
        Ok(Self { spec: spec.clone(), pattern: spec.pattern.as_deref().map(values::regex).transpose()? })
    }

    /// `expected` is what the reference gave, if there is one.
    pub fn assess(&self, outcome: &Outcome, expected: Option<&Outcome>, candidate: &Candidate) -> Finding {
        match &outcome.ending {
            Ending::CannotTell { reason } => return Finding::CannotTell(reason.clone()),
            Ending::Undefined { message } => return Finding::Undefined(message.clone()),
            _ => {}
        }
        if !self.spec.script.is_empty() {
            return match outcome.ending {
                Ending::Succeeded => Finding::Fails(Failure::new(Kind::Script, "the script exits 0", Evidence::Kind)),
                Ending::TimedOut => Finding::CannotTell("the script ran out of time; raise --timeout".into()),
                Ending::OutOfMemory => Finding::CannotTell("the script went over --memory-limit".into()),
                Ending::Crashed { signal: Some(signal) } => {
                    Finding::CannotTell(format!("the script was killed by {}", signal_name(signal)))
                }
                _ => Finding::Clean,
            };
        }
        if let Some(failure) = self.stated_failure(outcome) {
            return Finding::Fails(failure);
        }
        match (Failure::shown_by(outcome, candidate), expected.and_then(|expected| expected.buffers.as_ref())) {
            (Some(failure), _) if self.spec.states_failure() => Finding::FailsOtherwise(failure),
            (Some(failure), _) => Finding::Fails(failure),
            (None, Some(expected)) => self.compare(expected, outcome, candidate),
            (None, None) if self.spec.spills_over.is_some() && outcome.spill_bytes.is_none() => {
                Finding::CannotTell("this oracle does not report spills; use --oracle ocloc, or --match".into())
            }
            (None, None) => Finding::Clean,
        }
    }

    /// The failure that `--match`, `--spills-over` and `--slower-than` describe together.
    fn stated_failure(&self, outcome: &Outcome) -> Option<Failure> {
        let mut met = Vec::new();
        if let Some(pattern) = &self.pattern {
            let start = outcome.log[..pattern.find(&outcome.log)?.start()].rfind('\n').map_or(0, |at| at + 1);
            let line =
                outcome.log[start..].lines().next().unwrap_or_default().chars().take(LONGEST_MATCH_SHOWN).collect();
            met.push((Kind::Match, format!("the output matches `{}`", pattern.as_str().replace('\n', "\\n")), line));
        }
        if let Some(limit) = self.spec.spills_over {
            let bytes = outcome.spill_bytes.filter(|bytes| *bytes > limit)?;
            met.push((Kind::Spill, format!("a kernel spills over {limit} bytes"), format!("it spills {bytes} bytes")));
        }
        if let Some(limit) = self.spec.slower_than {
            let run = Some(SlowRun::of(outcome)).filter(|run| !run.finished || run.seconds > limit)?;
            met.push((Kind::Slow, format!("a run takes over {limit} s"), run.to_string()));
        }
        let kind = met.first()?.0;
        let (signatures, details): (Vec<_>, Vec<_>) =
            met.into_iter().map(|(_, signature, detail)| (signature, detail)).unzip();
        let succeeded = outcome.ending == Ending::Succeeded;
        let evidence = if kind == Kind::Slow { Evidence::Kind } else { Evidence::Stated { succeeded } };
        let mut failure = Failure::new(kind, signatures.join(" and "), evidence);
        failure.detail = Some(details.join("; "));
        Some(failure)
    }

    fn compare(&self, expected: &[Buffer], outcome: &Outcome, candidate: &Candidate) -> Finding {
        let (Some(actual), Some(launch)) = (&outcome.buffers, &candidate.launch) else {
            return Finding::CannotTell("the device executed nothing, so there is no result to compare".into());
        };
        match self.spec.first_difference(candidate, expected, actual) {
            Err(error) => Finding::CannotTell(format!("{error:#}")),
            Ok(None) => Finding::Clean,
            Ok(Some(difference)) => {
                let signature = format!("kernel `{}` computes a wrong result", launch.kernel.escape_debug());
                let mut failure = Failure::new(Kind::WrongResult, signature, Evidence::Kind);
                failure.detail = Some(difference);
                Finding::Fails(failure)
            }
        }
    }
}
