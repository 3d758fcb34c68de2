//! `issue.md`: the first line is the title, and the rest is the body.

use anyhow::Result;
use minijinja::context;

use super::remedies::Remedies;
use super::repro::{self, Runner};
use super::{Case, quote, template};
use crate::oracle::{Kind, Spec};
use crate::reduction::{Stopped, Summary};

/// GitHub takes 65,536 characters in a body and 256 in a title. Bytes are never fewer than characters.
const MOST_BYTES: usize = 65_000;
const LONGEST_SIGNATURE_IN_TITLE: usize = 160;

/// What was learned about the case by trying things on it.
pub struct Findings {
    pub remedies: Remedies,
    /// The pass that made it, and the diff.
    pub twin: Option<(&'static str, String)>,
    /// spirv-val's first error.
    pub invalid: Option<String>,
    pub has_lit: bool,
}

pub fn render(case: &Case, spec: &Spec, summary: &Summary, findings: &Findings) -> Result<String> {
    let Findings { remedies, twin, invalid, has_lit } = findings;
    let with_room = |room: usize| {
        let context = context! {
            room,
            title => title(case),
            environment => environment(case, spec).into_iter().map(|(label, value)| vec![label, value]).collect::<Vec<_>>(),
            expected => expectation(case.failure.kind, spec),
            signature => case.failure.signature.clone(),
            detail => case.failure.detail.clone(),
            guilty_pass => summary.guilty_pass.clone(),
            replayed => case.is_replayed(),
            reproduced => summary.reproduction.reproduced,
            runs => summary.reproduction.runs,
            log => case.log.trim(),
            instructions => case.candidate.module.instructions().len(),
            instructions_before => summary.instructions_before,
            version => env!("CARGO_PKG_VERSION"),
            finished => summary.stopped == Stopped::Finished,
            invalid => invalid.clone(),
            needed => case.needed.clone(),
            assembly => case.assembly.clone(),
            launch => case.candidate.launch.as_ref().map(|launch| launch.to_toml(&case.candidate.module)),
            steps => repro::steps(case, spec),
            has_host => case.runner == Runner::Host,
            has_lit => *has_lit,
            cures => remedies.cures.clone(),
            changes => remedies.changes.clone(),
            no_effect => remedies.no_effect.clone(),
            twin_pass => twin.as_ref().map(|(pass, _)| *pass),
            twin => twin.as_ref().map(|(_, diff)| diff.clone()),
        };
        template::render("issue.md", context)
    };
    // The assembly gets whatever the rest leaves.
    with_room(MOST_BYTES.saturating_sub(with_room(0)?.len()))
}

fn title(case: &Case) -> String {
    let signature: String = case.failure.signature.chars().take(LONGEST_SIGNATURE_IN_TITLE).collect();
    let kind = case.failure.kind.to_string();
    format!("{}{}: {}", kind[..1].to_uppercase(), &kind[1..], quote::code(&signature))
}

fn environment(case: &Case, spec: &Spec) -> Vec<(String, String)> {
    let listed = |items: Vec<String>| Some(items.join(" "));
    let settings = [
        ("options", spec.options.clone()),
        ("internal options", spec.internal_options.clone()),
        ("environment", listed(spec.env.iter().map(|(name, value)| format!("{name}={value}")).collect())),
        ("spec constants", listed(spec.spec_constant.iter().map(|(id, bits)| format!("{id}={bits}")).collect())),
        ("passes with", Some(spec.control.join("; "))),
        ("reference", (!case.expected.is_empty()).then(|| spec.reference_name().into())),
    ];
    let given = settings
        .into_iter()
        .filter_map(|(label, value)| Some((label.into(), value.filter(|value| !value.is_empty())?)));
    case.environment.iter().cloned().chain(given).collect()
}

fn expectation(kind: Kind, spec: &Spec) -> String {
    match kind {
        Kind::Script => "The script does not find its failure.".into(),
        Kind::Crash => "The module compiles, or is refused with a message.".into(),
        Kind::Rejection => "The module compiles.".into(),
        Kind::Hang => "The build finishes.".into(),
        Kind::MissingKernel => "A build that reports success holds every kernel of the module.".into(),
        Kind::Match => "The output has no such message.".into(),
        Kind::Spill => format!("No kernel spills over {} bytes.", spec.spills_over.unwrap_or(0)),
        Kind::Slow => format!("It takes at most {} s.", spec.slower_than.unwrap_or(0.0)),
        Kind::LaunchError | Kind::DeviceLost | Kind::RunTimeout => "The launch runs to its end.".into(),
        Kind::WrongResult => "The launch gives the same result as the reference.".into(),
    }
}
