//! `issue.md`: the first line is the title, and the rest is the body.

use anyhow::Result;
use minijinja::context;
use minijinja::value::Serde;

use super::commands::{self, Runner};
use super::experiments::Experiments;
use super::{Case, quote, template};
use crate::oracle::{Kind, Spec};
use crate::reduction::{Stopped, Summary};

/// GitHub takes 65,536 characters in a body and 256 in a title. Bytes are never fewer than characters.
const MOST_BYTES: usize = 65_000;
const LONGEST_SIGNATURE_IN_TITLE: usize = 160;

pub struct Issue<'a> {
    pub case: &'a Case,
    /// The oracle as the report has it.
    pub spec: &'a Spec,
    pub withheld: &'a [String],
    pub summary: &'a Summary,
    /// spirv-val's first error.
    pub invalid: Option<String>,
    pub has_lit: bool,
    /// The runs that a twin or a cure passed.
    pub clean_runs: u32,
    pub site_moves: bool,
}

impl Issue<'_> {
    pub fn render(&self, experiments: &Experiments) -> Result<String> {
        let &Self { case, spec, summary, has_lit, clean_runs, site_moves, .. } = self;
        let values = context! {
            title => title(case),
            environment => Serde(environment(case, spec)),
            expected => expectation(case.failure.kind, spec),
            signature => case.failure.signature.clone(),
            detail => case.failure.detail.clone(),
            guilty_pass => summary.guilty_pass.clone(),
            replayed => case.is_replayed(),
            reproduced => summary.reproduction.reproduced,
            runs => summary.reproduction.runs,
            flaky => summary.flaky,
            site_moves,
            clean_runs,
            log => case.log.trim(),
            instructions => case.candidate.module.instructions().len(),
            instructions_before => summary.instructions_before,
            version => env!("CARGO_PKG_VERSION"),
            finished => summary.stopped == Stopped::Finished,
            invalid => self.invalid.clone(),
            needed => if case.anonymous { case.needed.clone() } else { Vec::new() },
            withheld => self.withheld.to_vec(),
            has_launcher => case.spec.launcher.is_some(),
            assembly => case.assembly.clone(),
            launch => case.candidate.launch.as_ref().map(|launch| launch.to_toml(&case.candidate.module)),
            steps => commands::steps(case, spec),
            has_host => case.runner == Runner::Host,
            has_lit,
            remedies => Serde(&experiments.remedies),
            twin => experiments.twin.as_ref().map(|twin| context! { pass => twin.pass, diff => twin.diff.clone() }),
            experiments_finished => experiments.finished,
        };
        let with_room = |room: usize| template::render("issue.md", context! { room, ..values.clone() });
        // The assembly gets whatever the rest leaves.
        with_room(MOST_BYTES.saturating_sub(with_room(0)?.len()))
    }
}

fn title(case: &Case) -> String {
    let signature: String = case.failure.signature.chars().take(LONGEST_SIGNATURE_IN_TITLE).collect();
    let kind = case.failure.kind.to_string();
    format!("{}{}: {}", kind[..1].to_uppercase(), &kind[1..], quote::code(&signature))
}

fn environment(case: &Case, spec: &Spec) -> Vec<(String, String)> {
    let constants: Vec<_> = spec.spec_constant.iter().map(|(id, bits)| format!("{id}={bits}")).collect();
    let settings = [
        (if spec.run.is_some() { "command" } else { "script" }, quote::sh_words(commands::users_command(spec))),
        ("options", spec.options.clone().unwrap_or_default()),
        ("internal options", spec.internal_options.clone().unwrap_or_default()),
        ("ocloc's flags", spec.ocloc_flags.clone().unwrap_or_default()),
        ("environment", commands::variables(spec).join(" ")),
        ("spec constants", constants.join(" ")),
        ("passes with", spec.control.join("; ")),
        ("reference", if case.expected.is_empty() { "" } else { spec.reference_name() }.into()),
    ];
    let given = settings.into_iter().filter(|(_, value)| !value.is_empty()).map(|(label, value)| (label.into(), value));
    case.environment.iter().cloned().chain(given).collect()
}

fn expectation(kind: Kind, spec: &Spec) -> String {
    match kind {
        Kind::Script => "The script does not find its failure.".into(),
        Kind::Crash => "The module compiles, or is refused with a message.".into(),
        Kind::Rejection => "The module compiles.".into(),
        Kind::Hang => "The build finishes.".into(),
        Kind::Memory => format!("The build needs at most {} MiB.", spec.memory_limit.unwrap_or(0) >> 20),
        Kind::MissingKernel => "A build that reports success holds every kernel of the module.".into(),
        Kind::Match => "The output has no such message.".into(),
        Kind::Spill => format!("No kernel spills over {} bytes.", spec.spills_over.unwrap_or(0)),
        Kind::Slow => format!("It takes at most {} s.", spec.slower_than.unwrap_or(0.0)),
        Kind::LaunchError | Kind::DeviceLost | Kind::RunTimeout => "The launch runs to its end.".into(),
        Kind::WrongResult => "The launch gives the same result as the reference.".into(),
    }
}
