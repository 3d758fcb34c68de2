//! `issue.md`: the first line is the title, and the rest is the body.

use anyhow::Result;
use serde::Serialize;

use super::case::Case;
use super::experiments::Experiments;
use super::repro::Published;
use super::{commands, quote, redact, template, title};
use crate::input::{Translation, readable_name};
use crate::launch::Candidate;
use crate::oracle::confidence::{Purpose, Site, Tally};
use crate::oracle::{Config, Kind, values};
use crate::reduction::Reduced;
use crate::reduction::releases::{self, Release};
use crate::reduction::sources::SourceLine;
use crate::reduction::summary::Stopped;
use crate::run::{Label, versions};
use crate::spirv::breaches;
use crate::targets::Repro;

/// GitHub takes 65,536 characters in a body. Bytes are never fewer than characters.
const MOST_BYTES: usize = 65_000;
/// A longer log is folded away.
const MOST_LOG_LINES: usize = 12;
const MOST_KERNELS_NAMED: usize = 3;

/// All that the issue says.
#[derive(Default, Serialize)]
pub struct ReportData {
    title: String,
    environment: Vec<(String, String)>,
    expected: String,
    signature: String,
    detail: Option<String>,
    guilty_pass: Option<String>,
    is_miscompile: bool,
    /// The code that the guilty stage was given, its file, and the stage's change to it.
    given: Option<String>,
    given_file: Option<String>,
    change: Option<String>,
    invalid_since: Option<String>,
    times: Vec<(String, f64)>,
    sources: Vec<SourceLine>,
    translation: Option<Translation>,
    seen_with: Vec<String>,
    /// The versions of the controls that are other compilers.
    good_compilers: Vec<String>,
    has_fewer_settings: bool,
    releases: Vec<Release>,
    conclusion: Option<String>,
    is_kernel: bool,
    is_validated: bool,
    is_defined: bool,
    /// Of OpenCL's environment.
    breaches: Vec<String>,
    original_breach: Option<String>,
    machine_code: Option<String>,
    replayed: bool,
    reproduction: Tally,
    flaky: bool,
    site_moves: bool,
    /// The runs that a twin or a cure passed.
    clean_runs: u32,
    log: String,
    folds_log: bool,
    instructions: usize,
    instructions_before: usize,
    version: &'static str,
    finished: bool,
    /// spirv-val's first error.
    pub invalid: Option<String>,
    needed: Vec<String>,
    withheld: Vec<String>,
    has_launcher: bool,
    assembly: String,
    /// The bytes that the assembly may take.
    room: usize,
    launch: Option<String>,
    steps: Option<String>,
    /// For a miscompile, those that show the wrong code.
    steps_to_dump: Option<String>,
    has_host: bool,
    pub has_lit: bool,
    pub experiments: Experiments,
}

impl ReportData {
    /// The public fields are left for the caller.
    pub fn new(
        case: &Case,
        Published { config, withheld, .. }: &Published,
        reduced: &Reduced,
        original: &Candidate,
    ) -> Self {
        let (Reduced { summary, confidence, oracle, gate, .. }, repro) = (reduced, case.repro(config));
        let (guilt, is_open) = (&case.guilt, !case.anonymous);
        let clean = |text: &String| if is_open { text.clone() } else { redact::text(text) };
        let release = |it: &Release| Release { reason: it.reason.as_ref().filter(|_| is_open).cloned(), ..it.clone() };
        let own = versions(&oracle.describe());
        let others = oracle.describe_controls().map(|control| versions(&control));
        let settings = |config: &Config| {
            let flags = config.flags().clone();
            (flags.options, flags.internal_options, flags.ocloc_flags, flags.env.len())
        };
        Self {
            title: title::title(case),
            environment: environment(case, config, &repro),
            expected: expectation(case.failure.kind, config),
            signature: case.failure.signature.clone(),
            detail: case.failure.detail.clone(),
            guilty_pass: guilt.guilty_pass.clone(),
            is_miscompile: case.failure.kind.is_miscompile(),
            given: guilt.given.as_ref().map(|code| code.excerpt()),
            given_file: guilt.given.as_ref().map(|code| format!("before.{}", code.extension)),
            change: guilt.change(),
            invalid_since: guilt.invalid_since.clone(),
            times: guilt.times.clone(),
            machine_code: guilt.machine_code.as_ref().map(|lines| lines.join("\n")),
            sources: summary.source_lines.iter().filter(|_| is_open).cloned().collect(),
            translation: summary.translation.clone().filter(|_| is_open),
            seen_with: seen_with(case, config),
            good_compilers: others.filter(|other| !other.is_empty() && *other != own).map(|it| clean(&it)).collect(),
            has_fewer_settings: settings(&case.config) != settings(oracle.config()) && !config.can().is_users_own,
            releases: summary.releases.iter().map(release).collect(),
            conclusion: releases::conclusion(&summary.releases, quote::code),
            is_kernel: !case.kernels().is_empty(),
            is_validated: gate.validates(),
            is_defined: oracle.is_guarded(),
            breaches: summary.broken_rules.clone(),
            original_breach: breaches(&original.module).first().map(ToString::to_string),
            replayed: repro.is_replayed(),
            reproduction: summary.reproduction,
            flaky: confidence.is_flaky(),
            site_moves: confidence.site == Site::Moving,
            clean_runs: confidence.runs(Purpose::Cure),
            log: case.log.trim().into(),
            folds_log: case.log.trim().lines().count() > MOST_LOG_LINES || repro.is_replayed(),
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
            steps_to_dump: commands::steps_to_dump(case, config).filter(|_| repro.is_replayed()),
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

/// The compiler, the device, and the settings that the failure needs.
fn seen_with(case: &Case, config: &Config) -> Vec<String> {
    let device = case.environment.iter().filter(|(label, _)| *label == Label::Device).map(|(_, name)| name.clone());
    let switches = commands::variables(config).into_iter().filter(|variable| variable.starts_with("IGC_"));
    let all = [versions(&case.environment)].into_iter().chain(device).chain(config.settings.options.clone());
    all.chain(switches).filter(|text| !text.is_empty()).collect()
}

fn environment(case: &Case, config: &Config, repro: &Repro) -> Vec<(String, String)> {
    let flags = config.flags();
    let constants: Vec<_> = flags.spec_constant.iter().map(|(id, bits)| format!("{id}={bits}")).collect();
    let kernels = case.kernels().into_iter().take(MOST_KERNELS_NAMED);
    let demangled: Vec<_> = kernels.filter_map(|name| Some(readable_name(&name)).filter(|it| *it != name)).collect();
    let settings = [
        (config.target.name(), values::join(repro.users_words())),
        ("kernel", demangled.join(", ")),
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
