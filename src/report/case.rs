//! What a report is about.

use anyhow::{Result, bail};

use super::oracle::ReportOracle;
use super::settings::Trial;
use super::{anonymize, redact};
use crate::launch::{Buffer, Candidate};
use crate::oracle::{Config, Failure, Kind};
use crate::reduction::{Event, Reduced};
use crate::run::{Description, Limits};
use crate::spirv::tools::{self, Style};
use crate::targets::{Guilt, Repro};

/// The failing module as it is published, and what it does. Nothing here comes from the input, so that nothing of the
/// input can slip into an anonymised report.
pub struct Case {
    pub candidate: Candidate,
    pub assembly: String,
    pub style: Style,
    /// The settings under which it fails.
    pub config: Config,
    pub failure: Failure,
    /// For a crash, its signature without the site.
    pub fault: Option<String>,
    pub guilt: Guilt,
    pub log: String,
    pub spill_bytes: Option<u64>,
    /// The reference's buffers.
    pub expected: Vec<Buffer>,
    /// The seconds that a run must outlast, if that is the failure.
    pub time_limit: Option<f64>,
    pub environment: Description,
    pub anonymous: bool,
    /// What could be private, and had to stay.
    pub needed: Vec<String>,
}

impl Case {
    pub fn new(
        oracle: &ReportOracle,
        Reduced { result, summary, .. }: &Reduced,
        anonymous: bool,
        experiments: bool,
        tell: &mut dyn FnMut(Event),
    ) -> Result<Self> {
        let (mut candidate, needed) = match anonymous {
            true => anonymize::module(oracle, &anonymize::launch(oracle, (**result).clone())?)?,
            false => ((**result).clone(), Vec::new()),
        };
        let mut trial = Trial { oracle, candidate: &candidate, config: oracle.pinned.config().clone(), needed };
        trial.drop_variables(anonymous)?;
        if anonymous || experiments {
            trial.drop_options(anonymous)?;
        }
        if anonymous {
            trial.anonymize()?;
        }
        let Trial { mut config, needed, .. } = trial;
        if !needed.is_empty() {
            tell(Event::Warning(format!("the failure needs these, so they stay in the report: {needed:?}")));
        }
        let repro = config.target.repro(&config.settings, candidate.launch.is_some());
        if matches!(repro, Repro::Ocloc(compile) if !compile.constants.is_empty()) {
            specialise(oracle, &mut candidate, &mut config)?;
        }
        let Some((mut failure, evaluation)) = oracle.sighting(Some(&config), &candidate)? else {
            bail!("the result did not fail when it was run for the report; run the same command again");
        };
        let (style, assembly) = assembly(oracle, &candidate, &config)?;
        let clean = |text: &str| if anonymous { redact::text(text) } else { text.into() };
        // The user's command is shown as the report has it.
        let described = oracle.pinned.describe().into_iter().filter(|_| !config.can().is_users_own);
        (failure.signature, failure.detail) = (clean(&failure.signature), failure.detail.as_deref().map(clean));
        failure.detail =
            summary.slow_run.filter(|_| failure.kind == Kind::Slow).map(|run| run.to_string()).or(failure.detail);
        let mut guilt = oracle.blame_with_code(&config, &candidate)?;
        for code in [&mut guilt.given, &mut guilt.made].into_iter().flatten().filter(|_| anonymous) {
            code.text = redact::text(&code.text);
        }
        let Limits { timeout, launch_timeout, .. } = oracle.pinned.limits();
        let limit = match failure.kind {
            Kind::Hang => timeout,
            // The host program does both.
            Kind::RunTimeout => timeout.zip(launch_timeout).map(|(build, launch)| build + launch),
            _ => None,
        };
        Ok(Self {
            log: clean(&evaluation.outcome.log),
            spill_bytes: evaluation.outcome.spill_bytes,
            expected: evaluation.expected.and_then(|outcome| outcome.buffers).unwrap_or_default(),
            time_limit: config.criteria.slower_than.or(limit.map(|limit| limit.as_secs_f64())),
            environment: described.map(|(label, value)| (label, clean(&value))).collect(),
            candidate,
            assembly,
            style,
            config,
            fault: failure.fault().as_deref().map(clean),
            failure,
            guilt,
            anonymous,
            needed,
        })
    }

    pub fn kernels(&self) -> Vec<String> {
        self.candidate.module.entry_points().filter(|entry| entry.is_kernel).map(|entry| entry.name).collect()
    }

    /// How to run it without spirv-shrink, under these settings.
    pub fn repro(&self, config: &Config) -> Repro {
        config.target.repro(&config.settings, self.candidate.launch.is_some())
    }

    pub fn assembler_flags(&self) -> String {
        let (major, minor) = self.candidate.module.version();
        let has_numbers = self.style == Style::RawIds || self.candidate.module.needs_numeric_ids();
        let ids = if has_numbers { " --preserve-numeric-ids" } else { "" };
        format!("--target-env spv{major}.{minor}{ids}")
    }
}

/// Moves the given spec constants into the module if the failure stays, since not every ocloc has a flag for them.
fn specialise(oracle: &ReportOracle, candidate: &mut Candidate, config: &mut Config) -> Result<()> {
    let module = candidate.module.specialised(&config.settings.spec_constants);
    let specialised = Candidate { module, launch: candidate.launch.clone() };
    let without_constants = config.edited(|flags| flags.spec_constant.clear())?;
    if oracle.fails(Some(&without_constants), &specialised)? {
        (*candidate, *config) = (specialised, without_constants);
    }
    Ok(())
}

/// With names for ids, unless the renumbering that they cause loses the failure.
fn assembly(oracle: &ReportOracle, candidate: &Candidate, config: &Config) -> Result<(Style, String)> {
    let readable = tools::disassemble(&candidate.module, Style::Readable)?;
    let again = tools::assemble(&readable).map(|module| Candidate { module, launch: candidate.launch.clone() });
    if again.and_then(|again| oracle.fails(Some(config), &again)).unwrap_or(false) {
        return Ok((Style::Readable, readable));
    }
    Ok((Style::RawIds, tools::disassemble(&candidate.module, Style::RawIds)?))
}
