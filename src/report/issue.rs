//! `issue.md`: the first line is the title, and the rest is the body.

use anyhow::Result;
use serde::Serialize;

use super::case::Case;
use super::experiments::Experiments;
use super::repro::Published;
use super::{commands, quote, template};
use crate::oracle::confidence::{Purpose, Site, Tally};
use crate::oracle::{Config, Kind, values};
use crate::reduction::Reduced;
use crate::reduction::summary::Stopped;
use crate::targets::Repro;

/// GitHub takes 65,536 characters in a body and 256 in a title. Bytes are never fewer than characters.
const MOST_BYTES: usize = 65_000;
const LONGEST_SIGNATURE_IN_TITLE: usize = 160;

/// All that the issue says.
#[derive(Default, Serialize)]
pub struct ReportData {
    title: String,
    environment: Vec<(String, String)>,
    expected: String,
    signature: String,
    detail: Option<String>,
    guilty_pass: Option<String>,
    machine_code: Option<String>,
    replayed: bool,
    reproduction: Tally,
    flaky: bool,
    site_moves: bool,
    /// The runs that a twin or a cure passed.
    clean_runs: u32,
    log: String,
    instructions: usize,
    instructions_before: usize,
    version: &'static str,
    finished: bool,
    /// spirv-val's first error.
    pub invalid: Option<String>,
    needed: Vec<String>,
    withheld: Vec<String>,
    has_launcher: bool,
    assembly: Option<String>,
    /// The bytes that the assembly may take.
    room: usize,
    launch: Option<String>,
    steps: Option<String>,
    has_host: bool,
    pub has_lit: bool,
    pub experiments: Experiments,
}

impl ReportData {
    /// The public fields are left for the caller.
    pub fn new(case: &Case, Published { config, withheld, .. }: &Published, reduced: &Reduced) -> Self {
        let (Reduced { summary, confidence, .. }, repro) = (reduced, case.repro(config));
        Self {
            title: title(case),
            environment: environment(case, config, &repro),
            expected: expectation(case.failure.kind, config),
            signature: case.failure.signature.clone(),
            detail: case.failure.detail.clone(),
            guilty_pass: summary.guilt.guilty_pass.clone(),
            machine_code: summary.guilt.machine_code.as_ref().map(|lines| lines.join("\n")),
            replayed: repro.is_replayed(),
            reproduction: summary.reproduction,
            flaky: confidence.is_flaky(),
            site_moves: confidence.site == Site::Moving,
            clean_runs: confidence.runs(Purpose::Cure),
            log: case.log.trim().into(),
            instructions: case.candidate.module.instructions().len(),
            instructions_before: summary.instructions_before,
            version: env!("CARGO_PKG_VERSION"),
            finished: summary.stopped == Stopped::Finished,
            needed: if case.anonymous { case.needed.clone() } else { Vec::new() },
            withheld: withheld.clone(),
            has_launcher: !case.config.settings.launcher.is_empty(),
            assembly: case.assembly.clone(),
            launch: case.candidate.launch.as_ref().map(|launch| launch.to_toml(&case.candidate.module)),
            steps: commands::steps(case, config),
            has_host: matches!(repro, Repro::Host(_)),
            ..Self::default()
        }
    }

    pub fn render(&mut self) -> Result<String> {
        // The assembly gets whatever the rest leaves.
        self.room = 0;
        self.room = MOST_BYTES.saturating_sub(template::render("issue.md", self)?.len());
        template::render("issue.md", self)
    }
}

fn title(case: &Case) -> String {
    let signature: String = case.failure.signature.chars().take(LONGEST_SIGNATURE_IN_TITLE).collect();
    let kind = case.failure.kind.to_string();
    format!("{}{}: {}", kind[..1].to_uppercase(), &kind[1..], quote::code(&signature))
}

fn environment(case: &Case, config: &Config, repro: &Repro) -> Vec<(String, String)> {
    let flags = config.flags();
    let constants: Vec<_> = flags.spec_constant.iter().map(|(id, bits)| format!("{id}={bits}")).collect();
    let settings = [
        (config.target.name(), values::join(repro.users_words())),
        ("options", flags.options.clone().unwrap_or_default()),
        ("internal options", flags.internal_options.clone().unwrap_or_default()),
        ("ocloc's flags", flags.ocloc_flags.clone().unwrap_or_default()),
        ("environment", commands::variables(config).join(" ")),
        ("spec constants", constants.join(" ")),
        ("passes with", flags.control.join("; ")),
        ("reference", if case.expected.is_empty() { "" } else { config.reference.target.name() }.into()),
    ];
    let given = settings.into_iter().filter(|(_, value)| !value.is_empty()).map(|(label, value)| (label.into(), value));
    case.environment.iter().map(|(label, value)| (label.to_string(), value.clone())).chain(given).collect()
}

fn expectation(kind: Kind, config: &Config) -> String {
    match kind {
        Kind::Script => "The script does not find its failure.".into(),
        Kind::Crash => "The module compiles, or is refused with a message.".into(),
        Kind::Rejection => "The module compiles.".into(),
        Kind::Hang => "The build finishes.".into(),
        Kind::Memory => format!("The build needs at most {} MiB.", config.limits.memory_bytes.unwrap_or(0) >> 20),
        Kind::MissingKernel => "A build that reports success holds every kernel of the module.".into(),
        Kind::Match => "The output has no such message.".into(),
        Kind::Spill => format!("No kernel spills over {} bytes.", config.criteria.spills_over.unwrap_or(0)),
        Kind::Slow => format!("It takes at most {} s.", config.criteria.slower_than.unwrap_or(0.0)),
        Kind::StrayStore => "The kernel writes only to the memory that it was given.".into(),
        Kind::LaunchError | Kind::DeviceLost | Kind::RunTimeout => "The launch runs to its end.".into(),
        Kind::WrongResult => "The launch gives the same result as the reference.".into(),
    }
}
