//! `spirv-shrink check INPUT [ORACLE]`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Result, ensure};

use super::interrupt::INTERRUPT;
use super::say;
use crate::input::Unread;
use crate::oracle::confidence::Purpose;
use crate::oracle::{Oracle, OracleArgs, Pinning};
use crate::reduction::subject::{self, Subject, Subjects, Tried};
use crate::reduction::summary::{CheckSummary, FORMAT, ModuleSummary, PathText, Status};
use crate::run::excerpt;
use crate::targets::Guilt;

/// Say how the input fails, and reduce nothing
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  spirv-shrink check crash.spv --oracle ocloc --device dg2
  spirv-shrink check dump/ --json

Exit status: 0 it fails, 1 it does not, 2 bad call, input or set-up, or the oracle cannot tell.")]
pub struct Args {
    /// A SPIR-V binary, assembly text, a markdown report, an IGC shader dump or an Intercept Layer capture
    input: PathBuf,
    /// Which of the input's modules to take, by number or label [default: all]
    #[arg(long, value_name = "WHICH")]
    module: Option<String>,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    oracle: OracleArgs,
}

struct Checked {
    subject: Subject,
    pinning: Pinning,
    guilt: Guilt,
    /// The runs that passed before the last one.
    misses: u32,
}

pub fn main(args: Args) -> Result<ExitCode> {
    let started = Instant::now();
    let Subjects { all: subjects, unread, not_checked } =
        subject::load(&args.input, &args.oracle.load()?, args.module.as_deref())?;
    let (several, mut all, mut said) = (subjects.len() > 1, Vec::new(), Vec::new());
    for subject in subjects {
        subject.notes.iter().filter(|note| !said.contains(*note)).for_each(say);
        said.clone_from(&subject.notes);
        let checked = Checked::new(subject)?;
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
    let chosen = all.iter().min_by_key(|checked| checked.status()).expect("an input has a module");
    unread.iter().for_each(|unread| say(format!("{}: cannot tell: {}", unread.label, reason(unread))));
    let hidden = unread.first().filter(|_| chosen.status() == Status::Passes);
    if args.json {
        let read = all.iter().filter_map(|checked| checked.pinning.activity()).flat_map(|activity| &activity.read);
        let summary = CheckSummary {
            format: FORMAT,
            chosen: hidden.map_or_else(|| chosen.summary(), unread_summary),
            log: if hidden.is_some() { "" } else { &chosen.pinning.outcome().log }.into(),
            modules: all.iter().map(Checked::summary).chain(unread.iter().map(unread_summary)).collect(),
            not_checked,
            takes_turns: all.iter().any(Checked::takes_turns),
            files_read: read.collect::<BTreeSet<_>>().into_iter().map(|file| PathText::new(file)).collect(),
            oracle_calls: all.iter().map(|checked| checked.pinning.calls() + u64::from(checked.misses)).sum(),
            seconds: started.elapsed().as_secs_f64(),
        };
        super::print(serde_json::to_string(&summary)? + "\n")?;
    }
    Ok(ExitCode::from(match chosen.status() {
        Status::Fails => 0,
        Status::Passes if hidden.is_none() => 1,
        Status::Passes | Status::CannotTell => 2,
    }))
}

fn reason(unread: &Unread) -> String {
    format!("it cannot be read: {:#}", unread.error)
}

fn unread_summary(unread: &Unread) -> ModuleSummary {
    ModuleSummary { module: unread.label.clone(), reason: Some(reason(unread)), ..ModuleSummary::default() }
}

impl Checked {
    fn new(subject: Subject) -> Result<Self> {
        let pin = |subject: &Subject, _| Oracle::pin(&subject.config, &subject.candidate);
        let Tried { mut pinnings, misses, .. } =
            subject::try_each(std::slice::from_ref(&subject), |spent| Purpose::Check { spent }, pin)?;
        let pinning = pinnings.remove(0);
        let guilt = match &pinning {
            Pinning::Fails(oracle)
                if subject.candidate.module.instructions().len() <= Guilt::MOST_INSTRUCTIONS_UNREDUCED =>
            {
                oracle
                    .blame(&subject.candidate, &INTERRUPT)
                    .map(|guilt| Guilt { machine_code: None, ..guilt.of_unreduced() })
                    .unwrap_or_else(|error| {
                        say(format!("warning: cannot name the guilty pass: {error:#}"));
                        Guilt::default()
                    })
            }
            _ => Guilt::default(),
        };
        Ok(Self { subject, pinning, guilt, misses })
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
                let pass = self.guilt.guilty_pass.as_ref().map(|pass| format!("\n  the guilty pass: {pass}"));
                oracle.failure().in_full() + &pass.unwrap_or_default()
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
            .chain(empty)
            .chain(flaky)
            .collect())
    }

    fn summary(&self) -> ModuleSummary {
        let (failure, reason) = match &self.pinning {
            Pinning::Fails(oracle) => (Some(oracle.failure().describe()), None),
            Pinning::Passes { reason, .. } | Pinning::CannotTell { reason, .. } => (None, Some(reason.clone())),
        };
        let Subject { label, candidate, config, notes, .. } = &self.subject;
        let instructions = candidate.module.instructions().len();
        ModuleSummary {
            module: label.clone(),
            status: self.status(),
            failure,
            guilt: self.guilt.clone(),
            reason,
            instructions_before: instructions,
            instructions_after: instructions,
            digest: Some(hex::encode(candidate.digest())),
            settings: Some(config.flags().settings_digest()),
            notes: notes.clone(),
        }
    }
}
