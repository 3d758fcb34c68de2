//! `spirv-shrink check INPUT [ORACLE]`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Result, ensure};
use rustc_hash::FxHashSet;

use super::interrupt::INTERRUPT;
use super::say;
use crate::input::{Unread, launch_label, readable_name};
use crate::oracle::confidence::Purpose;
use crate::oracle::{Oracle, OracleArgs, Pinning};
use crate::reduction::launches::{self, Judged, Launches, Verdict};
use crate::reduction::releases::{self, Failing, Release, Releases};
use crate::reduction::subject::{self, Subject, Subjects, Tried};
use crate::reduction::summary::{CheckSummary, FORMAT, LaunchSummary, ModuleSummary, PathText, Status};
use crate::run::excerpt;
use crate::targets::Guilt;

/// Say how the input fails, and reduce nothing
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  spirv-shrink check crash.spv --oracle ocloc --device dg2
  spirv-shrink check dump/ --json
  spirv-shrink check recording/ --oracle xe-emulator

Exit status: 0 it fails, 1 it does not, 2 bad call, input or set-up, or the oracle cannot tell.")]
pub struct Args {
    /// SPIR-V, OpenCL C, LLVM IR, a zebin, a report or lit test, an IGC shader dump, a recording or an Intercept Layer capture
    input: PathBuf,
    /// Which of the input's modules to take, by number or label, or a recorded launch as launch-N [default: all]
    #[arg(long, value_name = "WHICH")]
    module: Option<String>,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    releases: Releases,
    #[command(flatten)]
    oracle: OracleArgs,
}

struct Checked {
    subject: Subject,
    pinning: Pinning,
    guilt: Guilt,
    broken_rules: Vec<String>,
    releases: Vec<Release>,
    /// The runs that passed before the last one.
    misses: u32,
    /// Those that `pinning` does not count.
    other_calls: u64,
    about_source: Option<String>,
}

pub fn main(args: Args) -> Result<ExitCode> {
    let started = Instant::now();
    let (flags, choice) = (args.oracle.load()?, args.module.as_deref());
    args.releases.check(&flags)?;
    let mut recorded = CheckedLaunches::default();
    let Subjects { all: subjects, unread, not_checked } = match Launches::open(&args.input, &flags, choice)? {
        Some(mut launches) => {
            recorded = CheckedLaunches::new(&mut launches, args.json)?;
            let others = launches.other_modules()?;
            let not_checked = [launches.left_out(), others.not_checked].concat();
            not_checked.iter().for_each(say);
            Subjects { not_checked, ..others }
        }
        None => subject::load(&args.input, &flags, choice)?,
    };
    let (several, mut all, mut said) = (subjects.len() + recorded.all.len() > 1, Vec::new(), Vec::new());
    for subject in subjects {
        let broken_rules = subject.broken_rules();
        broken_rules.iter().for_each(|rule| say(format!("warning: {}: {}", subject.label, subject::about_rule(rule))));
        subject.notes.iter().filter(|note| !said.contains(*note)).for_each(say);
        said.clone_from(&subject.notes);
        let checked = Checked::new(subject, broken_rules, &args.releases)?;
        ensure!(!INTERRUPT.is_cancelled(), "interrupted");
        let status = checked.status();
        let log =
            if several && status == Status::Passes { String::new() } else { excerpt(&checked.pinning.outcome().log) };
        let text = format!("{}: {}{log}", checked.subject.label, checked.verdict());
        if args.json || status == Status::CannotTell {
            say(text);
        } else {
            super::print(text + "\n")?;
        }
        checked.warnings()?.iter().for_each(|warning| say(format!("warning: {warning}")));
        all.push(checked);
    }
    unread.iter().for_each(|unread| say(format!("{}: cannot tell: {}", unread.label, reason(unread))));
    let checked = all.iter().map(|checked| (checked.summary(), checked.pinning.outcome().log.clone()));
    let unread = unread.iter().map(|unread| (unread_summary(unread), String::new()));
    let modules: Vec<_> = recorded.modules.into_iter().chain(checked).chain(unread).collect();
    let (chosen, log) = modules.iter().min_by_key(|(module, _)| module.status).expect("an input has a module").clone();
    let status = chosen.status;
    if args.json {
        let read = all.iter().filter_map(|checked| checked.pinning.activity()).flat_map(|activity| &activity.read);
        let calls = all.iter().map(|checked| checked.pinning.calls() + checked.other_calls);
        let summary = CheckSummary {
            format: FORMAT,
            chosen,
            log,
            modules: modules.into_iter().map(|(module, _)| module).collect(),
            not_checked,
            takes_turns: all.iter().any(Checked::takes_turns),
            files_read: read.collect::<BTreeSet<_>>().into_iter().map(|file| PathText::new(file)).collect(),
            oracle_calls: calls.sum::<u64>() + recorded.calls,
            launches: recorded.all,
            seconds: started.elapsed().as_secs_f64(),
        };
        super::print(serde_json::to_string(&summary)? + "\n")?;
    }
    Ok(ExitCode::from(match status {
        Status::Fails => 0,
        Status::Passes => 1,
        Status::CannotTell => 2,
    }))
}

#[derive(Default)]
struct CheckedLaunches {
    all: Vec<LaunchSummary>,
    /// Each launch in the form of a module, with its log. Of a kernel's failing launches, only the first.
    modules: Vec<(ModuleSummary, String)>,
    calls: u64,
}

impl CheckedLaunches {
    /// Prints a line for each launch, and their counts.
    fn new(launches: &mut Launches, is_json: bool) -> Result<Self> {
        let show = |line: String| {
            if is_json {
                say(line);
                Ok(())
            } else {
                super::print(line + "\n")
            }
        };
        let (mut checked, mut said, mut failing) = (Self::default(), FxHashSet::default(), FxHashSet::default());
        for place in 0..launches.count() {
            let judged = launches.judge(place, &INTERRUPT)?;
            ensure!(!INTERRUPT.is_cancelled(), "interrupted");
            let (entry, has_oracle) = (launches.entry(place), launches.has_oracle());
            let notes = judged.subject.iter().flat_map(|subject| &subject.notes);
            notes.filter(|note| said.insert(note.to_string())).for_each(say);
            show(format!("{}  {}  {}", launch_label(entry), readable_name(&entry.kernel), judged.describe()))?;
            let Judged { verdict, failure, reason, device, subject, log } = judged;
            let (status, failure) = (verdict.into(), failure.map(|failure| failure.describe()));
            if status != Status::Fails || failing.insert(entry.kernel.clone()) {
                let own = subject.as_ref().map(summary_of).unwrap_or_default();
                let (module, failure, reason) = (launch_label(entry), failure.clone(), reason.clone());
                checked.modules.push((ModuleSummary { module, number: None, status, failure, reason, ..own }, log));
            }
            let ((device_verdict, reproduces_device), index, kernel) =
                (device.unzip(), entry.index, entry.kernel.clone());
            checked.all.push(LaunchSummary {
                index,
                kernel,
                status,
                verdict,
                failure,
                reason,
                device_verdict,
                reproduces_device,
            });
            checked.calls += u64::from(has_oracle);
        }
        let count = |verdict| checked.all.iter().filter(|launch| launch.verdict == verdict).count();
        let [right, wrong, undefined, unknown] =
            [Verdict::Right, Verdict::Wrong, Verdict::Undefined, Verdict::CannotTell].map(count);
        let all = launches::launches(checked.all.len() as u64);
        show(format!("{all}: {right} right, {wrong} wrong, {undefined} undefined, {unknown} cannot tell"))?;
        Ok(checked)
    }
}

/// Without a verdict.
fn summary_of(Subject { label, number, candidate, config, notes, translation, .. }: &Subject) -> ModuleSummary {
    let instructions = candidate.module.instructions().len();
    ModuleSummary {
        module: label.clone(),
        number: Some(*number),
        instructions_before: instructions,
        instructions_after: instructions,
        digest: Some(hex::encode(candidate.digest())),
        settings: Some(config.flags().settings_digest()),
        notes: notes.clone(),
        translation: translation.clone(),
        ..ModuleSummary::default()
    }
}

fn reason(unread: &Unread) -> String {
    format!("it cannot be read: {:#}", unread.error)
}

fn unread_summary(unread: &Unread) -> ModuleSummary {
    ModuleSummary { module: unread.label.clone(), reason: Some(reason(unread)), ..ModuleSummary::default() }
}

impl Checked {
    fn new(subject: Subject, broken_rules: Vec<String>, releases: &Releases) -> Result<Self> {
        let pin = |subject: &Subject, _| subject.pin(Oracle::pin);
        let Tried { mut pinnings, misses, calls, mut warnings } =
            subject::try_each(std::slice::from_ref(&subject), |spent| Purpose::Check { spent }, pin)?;
        let pinning = pinnings.remove(0);
        let other_calls = calls.saturating_sub(pinning.calls());
        let guilt = match &pinning {
            Pinning::Fails(oracle) => oracle
                .blame_input(&subject.candidate, &INTERRUPT)
                .map(|guilt| Guilt { machine_code: None, ..guilt.clone().of_unreduced() })
                .unwrap_or_else(|error| {
                    say(format!("warning: cannot name the guilty pass: {error:#}"));
                    Guilt::default()
                }),
            _ => Guilt::default(),
        };
        let (releases, release_calls) = match &pinning {
            Pinning::Fails(oracle) => {
                let (confidence, input) = (
                    oracle.confidence().after_misses(misses),
                    Failing { candidate: &subject.candidate, guilt: &guilt },
                );
                releases.compare(oracle, confidence, &input, None, &INTERRUPT)?
            }
            _ => Default::default(),
        };
        let other_calls = other_calls + release_calls;
        Ok(Self {
            subject,
            pinning,
            guilt,
            broken_rules,
            releases,
            misses,
            other_calls,
            about_source: warnings.remove(0),
        })
    }

    fn status(&self) -> Status {
        match self.pinning {
            Pinning::Fails(_) => Status::Fails,
            Pinning::CannotTell { .. } => Status::CannotTell,
            Pinning::Passes { .. } => Status::Passes,
        }
    }

    /// Whether another run beside this one could have changed its verdict.
    fn takes_turns(&self) -> bool {
        let config = &self.subject.config;
        config.target.reason_to_take_turns(self.pinning.activity()).is_some()
            || config.criteria.slower_than.is_some() && self.status() != Status::Passes
    }

    fn verdict(&self) -> String {
        match &self.pinning {
            Pinning::Fails(oracle) => {
                let pass = self.guilt.guilty_pass.as_ref().map(|pass| format!("the guilty pass: {pass}"));
                let lines = pass.into_iter().chain(releases::lines(&self.releases));
                lines.fold(oracle.failure().in_full(), |text, line| format!("{text}\n  {line}"))
            }
            Pinning::Passes { reason, .. } => format!("does not fail: {reason} (runs: {})", self.misses + 1),
            Pinning::CannotTell { reason, .. } => format!("cannot tell: {reason}"),
        }
    }

    fn warnings(&self) -> Result<Vec<String>> {
        let Pinning::Fails(oracle) = &self.pinning else { return Ok(Vec::new()) };
        let accepts_anything = oracle.accepts_empty_module(&self.subject.candidate.module, &INTERRUPT)?;
        let empty = accepts_anything
            .then(|| "the oracle also accepts an empty module, so the fault may be in the set-up".into());
        let flaky = oracle
            .confidence()
            .after_misses(self.misses)
            .is_flaky()
            .then(|| format!("the failure is flaky: it first showed in run {}", self.misses + 1));
        Ok(oracle
            .warnings()
            .iter()
            .cloned()
            .chain(self.subject.doubt(oracle.failure()))
            .chain(self.about_source.clone())
            .chain(empty)
            .chain(flaky)
            .collect())
    }

    fn summary(&self) -> ModuleSummary {
        let (failure, reason) = match &self.pinning {
            Pinning::Fails(oracle) => (Some(oracle.failure().describe()), None),
            Pinning::Passes { reason, .. } | Pinning::CannotTell { reason, .. } => (None, Some(reason.clone())),
        };

        ModuleSummary {
            status: self.status(),
            failure,
            guilt: self.guilt.clone(),
            broken_rules: self.broken_rules.clone(),
            releases: self.releases.clone(),
            reason,
            ..summary_of(&self.subject)
        }
    }
}
