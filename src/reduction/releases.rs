//! Which releases of the compiler have the failure.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::summary::{PathText, Status};
use crate::igc::version_numbers;
use crate::launch::Candidate;
use crate::oracle::confidence::{Confidence, Purpose};
use crate::oracle::{Detail, Evaluator, Failure, Finding, Flags, Oracle};
use crate::process::{Cancel, find_program};
use crate::run::{Description, Label, versions};
use crate::targets::Guilt;

#[derive(clap::Args, Clone, Default)]
pub struct Releases {
    /// Also try these oclocs, and say which have the failure
    #[arg(long = "releases", value_name = "OCLOC,...", value_delimiter = ',')]
    pub oclocs: Vec<PathBuf>,
}

/// Its keys are part of `--json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Release {
    pub ocloc: PathText,
    /// Of IGC and of ocloc.
    pub version: String,
    /// That of the input. If that cannot be told, a result that fails speaks for it.
    pub status: Status,
    pub input: Status,
    pub result: Option<Status>,
    /// Why it cannot be told.
    pub reason: Option<String>,
}

/// A module that has the pinned failure, and the stage that is to blame there.
pub struct Failing<'a> {
    pub candidate: &'a Candidate,
    pub guilt: &'a Guilt,
}

impl Releases {
    /// Flags that name no oracle may get ocloc from the input.
    pub fn apply_to(flags: &Flags) -> bool {
        flags.target().is_none_or(|target| target.capabilities().is_offline)
    }

    /// Refuses before the job what could not be compared after it.
    pub fn check(&self, flags: &Flags) -> Result<()> {
        ensure!(
            self.oclocs.is_empty() || Self::apply_to(flags),
            "--releases names oclocs, so it needs --oracle ocloc, xe-emulator or igc-replay"
        );
        self.oclocs.iter().try_for_each(|ocloc| find_program(ocloc).map(drop)).context("--releases")
    }

    /// Also returns the number of runs.
    pub fn compare(
        &self,
        oracle: &Oracle,
        confidence: Confidence,
        input: &Failing,
        result: Option<&Failing>,
        cancel: &Cancel,
    ) -> Result<(Vec<Release>, u64)> {
        let (mut releases, mut numbers, mut calls) = (Vec::new(), Vec::new(), 0);
        for ocloc in &self.oclocs {
            let open = || {
                self.check(oracle.config().flags())?;
                oracle.evaluator_with_first_limits(&oracle.config().edited(|flags| flags.ocloc = Some(ocloc.clone()))?)
            };
            let other = open();
            let ask = |failing: &Failing| {
                let other = other.as_ref().map_err(|error| format!("{error:#}"))?;
                shows(oracle, other, confidence, failing, cancel).map_err(|error| format!("{error:#}"))?
            };
            let (of_input, of_result) = (ask(input), result.map(ask));
            ensure!(!cancel.is_cancelled(), "interrupted");
            let status = |answer: &Answer| match answer {
                Ok(true) => Status::Fails,
                Ok(false) => Status::Passes,
                Err(_) => Status::CannotTell,
            };
            let (input, result) = (status(&of_input), of_result.as_ref().map(status));
            let status = if input == Status::CannotTell { input.min(result.unwrap_or(input)) } else { input };
            let reason = of_input.err().or(of_result.and_then(Result::err)).filter(|_| status == Status::CannotTell);
            calls += other.as_ref().map_or(0, Evaluator::calls);
            let description = other.ok().map(|other| other.describe());
            numbers.push(description.as_ref().and_then(igc_number));
            releases.push(Release {
                ocloc: PathText::new(ocloc),
                version: description.as_ref().map_or("an unknown release".into(), versions),
                reason: reason.map(|reason| reason.lines().next().unwrap_or_default().into()),
                status,
                input,
                result,
            });
        }
        Ok((oldest_first(&releases, &numbers), calls))
    }
}

fn igc_number(description: &Description) -> Option<Vec<u32>> {
    let (_, version) = description.iter().find(|(label, _)| *label == Label::Igc)?;
    let number: Vec<_> = version_numbers(version).collect();
    (!number.is_empty()).then_some(number)
}

/// A release without a number keeps its place, and those with the same number keep their order.
fn oldest_first(releases: &[Release], numbers: &[Option<Vec<u32>>]) -> Vec<Release> {
    let places: Vec<_> = (0..releases.len()).filter(|&at| numbers[at].is_some()).collect();
    let (mut by_age, mut sorted) = (places.clone(), releases.to_vec());
    by_age.sort_by_key(|&at| &numbers[at]);
    places.into_iter().zip(by_age).for_each(|(place, from)| sorted[place] = releases[from].clone());
    sorted
}

/// Whether a release has the failure, or why that cannot be told.
type Answer = Result<bool, String>;

fn shows(
    oracle: &Oracle,
    other: &Evaluator,
    confidence: Confidence,
    failing: &Failing,
    cancel: &Cancel,
) -> Result<Answer> {
    let (started, mut runs) = (Instant::now(), 0);
    while runs < confidence.runs(Purpose::Elsewhere { spent: started.elapsed() }) {
        let evaluation = oracle.evaluate(Some(other), failing.candidate, cancel)?;
        let (seen, is_covered) = match evaluation.finding {
            Finding::Clean => {
                if let Some(doubt) = oracle.config().target.doubt_about_pass(&evaluation.outcome) {
                    return Ok(Err(doubt));
                }
                runs += 1;
                continue;
            }
            Finding::Fails(seen) => (seen, true),
            Finding::FailsOtherwise(seen) => (seen, false),
            Finding::Undefined(why) | Finding::NoReference(why) | Finding::CannotTell(why) => return Ok(Err(why)),
        };
        let blame = |seen: &Failure| other.blame(seen, failing.candidate, Detail::Name, cancel).unwrap_or_default();
        return Ok(is_the_same(oracle.failure(), &seen, is_covered, failing, blame));
    }
    Ok(Ok(false))
}

/// A site's offsets differ between builds, so a crash is the same one if it is the same fault in the same pass.
fn is_the_same(
    pinned: &Failure,
    seen: &Failure,
    is_covered: bool,
    failing: &Failing,
    blame: impl Fn(&Failure) -> Guilt,
) -> Answer {
    if is_covered && pinned.describe().tells_cause || pinned.is_same_refusal(seen) {
        return Ok(true);
    }
    let can_compare = (is_covered || pinned.is_same_fault(seen)) && failing.guilt.guilty_pass.is_some();
    let guilt = if can_compare { blame(seen) } else { Guilt::default() };
    if guilt.has_stage_of(failing.guilt).unwrap_or(is_covered) {
        return Ok(true);
    }
    let stage = guilt.guilty_pass.map(|pass| format!(", in {pass}")).unwrap_or_default();
    Err(format!("it fails in another way: {seen}{stage}"))
}

/// What the releases say together. `quote` marks a version as text.
pub fn conclusion(releases: &[Release], quote: impl Fn(&str) -> String) -> Option<String> {
    let with = |status| move |release: &Release| release.status == status;
    let name = |at: usize| quote(&releases[at].version);
    releases.first()?;
    let differs = releases.iter().position(|it| it.status == Status::Passes && it.result == Some(Status::Fails));
    let caveat = differs.map_or(String::new(), |at| {
        format!("; only the original passes with {}, so the reduced module may show another bug", name(at))
    });
    let Some(first_bad) = releases.iter().position(with(Status::Fails)) else {
        return Some(format!("none of those that were tried is seen to have it{caveat}"));
    };
    let mut text = match releases[..first_bad].iter().rposition(with(Status::Passes)) {
        Some(good) if good + 1 == first_bad => {
            format!("a regression: {} passes, and {} is the first bad one", name(good), name(first_bad))
        }
        Some(good) => format!(
            "a regression: {} passes, {} is the first that is seen to be bad, and those between cannot be told",
            name(good),
            name(first_bad)
        ),
        None if first_bad == 0 => format!("no regression among those that were tried: the oldest, {}, has it", name(0)),
        None => format!("{} is the first that is seen to be bad, and the earlier ones cannot be told", name(first_bad)),
    };
    let last_bad = releases.iter().rposition(with(Status::Fails))?;
    if let Some(later) = releases[last_bad..].iter().position(with(Status::Passes)) {
        text += &format!("; {}, which is later, passes", name(last_bad + later));
    }
    Some(text + &caveat)
}

/// For a terminal.
pub fn lines(releases: &[Release]) -> Vec<String> {
    let line = |Release { version, status, reason, .. }: &Release| {
        let reason = reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        format!("  {version}: {}{reason}", status.word())
    };
    let headline = conclusion(releases, |version| version.to_owned()).map(|text| format!("releases: {text}"));
    headline.into_iter().chain(releases.iter().map(line)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One letter for each release: `f` fails, `p` passes, and with `o` only the original passes.
    fn concluded(statuses: &str) -> String {
        let release = |(at, letter): (usize, char)| {
            let status = [('f', Status::Fails), ('p', Status::Passes), ('o', Status::Passes)];
            let status = status.into_iter().find(|(own, _)| *own == letter);
            let result = (letter == 'o').then_some(Status::Fails);
            let (status, ocloc) = (status.map_or(Status::CannotTell, |it| it.1), PathText::new("ocloc".as_ref()));
            Release { ocloc, version: format!("v{at}"), status, input: status, result, reason: None }
        };
        conclusion(&statuses.char_indices().map(release).collect::<Vec<_>>(), |version| version.into()).unwrap()
    }

    #[test]
    fn a_regression_needs_an_earlier_release_that_passes() {
        assert_eq!(concluded("ppf"), "a regression: v1 passes, and v2 is the first bad one");
        assert!(
            concluded("of").starts_with("a regression") && concluded("of").contains("only the original passes with v0")
        );
        assert!(concluded("p?f").contains("v0 passes, v2 is the first that is seen to be bad"));
        assert!(
            concluded("ff?p").starts_with("no regression") && concluded("ff?p").ends_with("v3, which is later, passes")
        );
        assert!(!concluded("?f").contains("regression") && concluded("p?").starts_with("none"));
    }
}
