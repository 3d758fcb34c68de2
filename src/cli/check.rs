//! `spirv-shrink check INPUT [ORACLE]`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::interrupt::INTERRUPT;
use super::say;
use crate::input::Unread;
use crate::oracle::{Oracle, Pinning, Spec};
use crate::reduction::subject::{self, Subject};
use crate::targets::excerpt;

const FORMAT: u32 = 1;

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
    spec: Spec,
}

/// Of several modules, the first in this order speaks for the input.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Fails,
    CannotTell,
    Passes,
}

struct Checked {
    subject: Subject,
    pinning: Pinning,
    /// The runs that passed before the last one.
    misses: u32,
}

pub fn main(args: Args) -> Result<ExitCode> {
    let started = Instant::now();
    let subjects = subject::load(&args.input, &args.spec, args.module.as_deref())?;
    let (several, mut all) = (subjects.len() > 1, Vec::new());
    let (unread, mut said) = (subjects[0].unread.clone(), Vec::new());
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
        let mut summary = hidden.map_or_else(|| chosen.to_json(), unread_to_json);
        summary["format"] = FORMAT.into();
        summary["oracle_calls"] =
            all.iter().map(|checked| checked.pinning.calls() + u64::from(checked.misses)).sum::<u64>().into();
        summary["seconds"] = started.elapsed().as_secs_f64().into();
        summary["takes_turns"] = all.iter().any(Checked::takes_turns).into();
        let read = all.iter().filter_map(|checked| checked.pinning.activity()).flat_map(|activity| &activity.read);
        summary["files_read"] = read.collect::<BTreeSet<_>>().iter().map(|file| file.to_string_lossy()).collect();
        summary["log"] = if hidden.is_some() { "" } else { &chosen.pinning.outcome().log }.into();
        summary["modules"] = all.iter().map(Checked::to_json).chain(unread.iter().map(unread_to_json)).collect();
        super::print(format!("{summary}\n"))?;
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

fn unread_to_json(unread: &Unread) -> Value {
    json!({
        "module": unread.label,
        "status": "cannot-tell",
        "failure": null,
        "reason": reason(unread),
        "instructions_before": 0,
        "instructions_after": 0,
    })
}

impl Checked {
    fn new(subject: Subject) -> Result<Self> {
        let (started, spec, mut misses) = (Instant::now(), &subject.spec, 0);
        loop {
            let pinning = Oracle::pin(spec, &subject.candidate)?;
            let passes = matches!(pinning, Pinning::Passes { .. });
            if !passes || spec.is_tried_enough(spec.runs_to_pass(), misses + 1, started.elapsed()) {
                return Ok(Self { subject, pinning, misses });
            }
            misses += 1;
        }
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
        let spec = &self.subject.spec;
        spec.reason_to_take_turns(self.pinning.activity()).is_some()
            || spec.slower_than.is_some() && self.status() != Status::Passes
    }

    fn verdict(&self) -> String {
        match &self.pinning {
            Pinning::Fails(oracle) => oracle.failure().in_full(),
            Pinning::Passes { reason, .. } => format!("does not fail: {reason} (runs: {})", self.misses + 1),
            Pinning::CannotTell { reason, .. } => format!("cannot tell: {reason}"),
        }
    }

    fn warnings(&self) -> Result<Vec<String>> {
        let Pinning::Fails(oracle) = &self.pinning else { return Ok(Vec::new()) };
        let accepts_anything = oracle.accepts_empty_module(&self.subject.candidate.module, &INTERRUPT)?;
        let empty = accepts_anything
            .then(|| "the oracle also accepts an empty module, so the fault may be in the set-up".into());
        let flaky =
            (self.misses > 0).then(|| format!("the failure is flaky: it first showed in run {}", self.misses + 1));
        Ok(oracle
            .warnings()
            .iter()
            .cloned()
            .chain(self.subject.doubt(oracle.failure()))
            .chain(empty)
            .chain(flaky)
            .collect())
    }

    fn to_json(&self) -> Value {
        let (status, failure, reason) = match &self.pinning {
            Pinning::Fails(oracle) => ("fails", Some(oracle.failure()), None),
            Pinning::Passes { reason, .. } => ("passes", None, Some(reason)),
            Pinning::CannotTell { reason, .. } => ("cannot-tell", None, Some(reason)),
        };
        let instructions = self.subject.candidate.module.instructions().len();
        json!({
            "module": self.subject.label,
            "digest": hex::encode(self.subject.candidate.digest()),
            "settings": self.subject.spec.settings_digest(),
            "notes": self.subject.notes,
            "status": status,
            "failure": failure.map(|failure| json!({"kind": failure.kind, "signature": failure.signature, "detail": failure.detail, "tells_cause": failure.tells_cause()})),
            "reason": reason,
            "instructions_before": instructions,
            "instructions_after": instructions,
        })
    }
}
