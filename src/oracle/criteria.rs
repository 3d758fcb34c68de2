//! The failure that `--match`, `--spills-over` and `--slower-than` describe together.

use std::fmt;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::failure::Evidence;
use super::{Failure, Kind};
use crate::run::{Ending, Outcome};

const LONGEST_MATCH_SHOWN: usize = 300;

#[derive(Clone, Default)]
pub struct Criteria {
    pub patterns: Vec<Regex>,
    pub spills_over: Option<u64>,
    /// In seconds.
    pub slower_than: Option<f64>,
}

impl Criteria {
    pub fn is_slow(&self, run: &SlowRun) -> bool {
        self.slower_than.is_some_and(|limit| !run.finished || run.seconds > limit)
    }

    pub(super) fn met_by(&self, outcome: &Outcome) -> Option<Failure> {
        let mut met = Vec::new();
        for pattern in &self.patterns {
            let start = outcome.log[..pattern.find(&outcome.log)?.start()].rfind('\n').map_or(0, |at| at + 1);
            let line =
                outcome.log[start..].lines().next().unwrap_or_default().chars().take(LONGEST_MATCH_SHOWN).collect();
            met.push((Kind::Match, format!("the output matches `{}`", on_one_line(pattern)), line));
        }
        if let Some(limit) = self.spills_over {
            let bytes = outcome.spill_bytes.filter(|bytes| *bytes > limit)?;
            met.push((Kind::Spill, format!("a kernel spills over {limit} bytes"), format!("it spills {bytes} bytes")));
        }
        if let Some(limit) = self.slower_than {
            let run = Some(SlowRun::of(outcome)).filter(|run| self.is_slow(run))?;
            met.push((Kind::Slow, format!("a run takes over {limit} s"), run.to_string()));
        }
        let kind = met.first()?.0;
        let (signatures, mut details): (Vec<_>, Vec<_>) =
            met.into_iter().map(|(_, signature, detail)| (signature, detail)).unzip();
        details.dedup();
        let succeeded = outcome.ending == Ending::Succeeded;
        let evidence = if kind == Kind::Slow { Evidence::Kind } else { Evidence::Stated { succeeded } };
        let mut failure = Failure::new(kind, signatures.join(" and "), evidence);
        failure.detail = Some(details.join("; "));
        Some(failure)
    }
}

/// The same pattern, with its line breaks as escapes.
pub fn on_one_line(pattern: &Regex) -> String {
    pattern.as_str().replace('\n', "\\n")
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SlowRun {
    pub seconds: f64,
    /// Whether it ended by itself.
    pub finished: bool,
}

impl SlowRun {
    pub(super) fn of(outcome: &Outcome) -> Self {
        Self { seconds: outcome.elapsed.as_secs_f64(), finished: !outcome.ending.is_timeout() }
    }
}

impl fmt::Display for SlowRun {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.finished {
            true => write!(out, "it ran for {:.1} s", self.seconds),
            false => write!(out, "it had not finished when it was stopped after {:.1} s", self.seconds),
        }
    }
}
