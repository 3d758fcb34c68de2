//! What a report is about.

use anyhow::{Result, bail};

use super::commands::Runner;
use super::listing::listing;
use super::settings::Trial;
use super::witness::Witness;
use super::{anonymize, redact};
use crate::launch::Candidate;
use crate::oracle::{Failure, Kind, Spec};
use crate::reduction::Event;
use crate::spirv::tools::{self, Style};
use crate::targets::Buffer;

/// The failing module as it is published, and what it does. Nothing here comes from the input, so that nothing of the
/// input can slip into an anonymised report.
pub struct Case {
    pub candidate: Candidate,
    pub assembly: Option<String>,
    pub style: Style,
    /// The settings under which it fails.
    pub spec: Spec,
    pub runner: Runner,
    pub failure: Failure,
    pub log: String,
    pub spill_bytes: Option<u64>,
    /// The reference's buffers.
    pub expected: Vec<Buffer>,
    /// The seconds that a run must outlast, if that is the failure.
    pub time_limit: Option<f64>,
    /// Tools, versions and device, as `(label, value)`.
    pub environment: Vec<(String, String)>,
    pub anonymous: bool,
    /// What could be private, and had to stay.
    pub needed: Vec<String>,
}

impl Case {
    pub fn new(witness: &Witness, result: &Candidate, anonymous: bool, tell: &mut dyn FnMut(Event)) -> Result<Self> {
        let oracle = witness.oracle;
        let (mut candidate, needed) =
            if anonymous { anonymize::module(witness, result)? } else { (result.clone(), Vec::new()) };
        let mut trial = Trial { witness, candidate: &candidate, spec: oracle.spec().clone(), needed };
        trial.drop_variables(anonymous)?;
        trial.drop_ocloc_flags()?;
        if anonymous {
            trial.anonymize()?;
        }
        let Trial { mut spec, needed, .. } = trial;
        if !needed.is_empty() {
            tell(Event::Warning(format!("the failure needs these, so they stay in the report: {needed:?}")));
        }
        let runner = Runner::of(&spec, candidate.launch.is_some());
        if runner == Runner::Ocloc && !spec.spec_constant.is_empty() {
            specialise(witness, &mut candidate, &mut spec)?;
        }
        let Some((mut failure, examination)) = witness.sighting(Some(&spec), &candidate)? else {
            bail!("the result did not fail when it was run for the report; run the same command again");
        };
        let (style, assembly) = assembly(witness, &candidate, &spec, tell);
        let clean = |text: &str| if anonymous { redact::text(text) } else { text.into() };
        // The user's command is shown as the report has it.
        let described = oracle.describe().into_iter().filter(|_| !spec.is_users_own());
        (failure.signature, failure.detail) = (clean(&failure.signature), failure.detail.as_deref().map(clean));
        let hangs = matches!(failure.kind, Kind::Hang | Kind::RunTimeout);
        Ok(Self {
            log: clean(&examination.outcome.log),
            spill_bytes: examination.outcome.spill_bytes,
            expected: examination.expected.and_then(|outcome| outcome.buffers).unwrap_or_default(),
            time_limit: spec.slower_than.or(hangs.then(|| oracle.timeout().as_secs_f64())),
            environment: described.map(|(label, value)| (label, clean(&value))).collect(),
            candidate,
            assembly,
            style,
            spec,
            runner,
            failure,
            anonymous,
            needed,
        })
    }

    pub fn kernels(&self) -> Vec<String> {
        self.candidate.module.entry_points().filter(|entry| entry.is_kernel).map(|entry| entry.name).collect()
    }

    /// Whether the launch ran on a CPU in a GPU's place.
    pub fn is_replayed(&self) -> bool {
        self.runner == Runner::Host && self.spec.oracle.as_deref() == Some("igc-replay")
    }

    pub fn assembler_flags(&self) -> String {
        let (major, minor) = self.candidate.module.version();
        let ids = if self.style == Style::RawIds { " --preserve-numeric-ids" } else { "" };
        format!("--target-env spv{major}.{minor}{ids}")
    }
}

/// Moves the given spec constants into the module if the failure stays, since not every ocloc has a flag for them.
fn specialise(witness: &Witness, candidate: &mut Candidate, spec: &mut Spec) -> Result<()> {
    let module = candidate.module.specialised(&spec.spec_constant);
    let specialised = Candidate { module, launch: candidate.launch.clone() };
    let without_constants = Spec { spec_constant: Vec::new(), ..spec.clone() };
    if witness.fails(Some(&without_constants), &specialised)? {
        (*candidate, *spec) = (specialised, without_constants);
    }
    Ok(())
}

/// With names for ids, unless the renumbering that they cause loses the failure.
fn assembly(
    witness: &Witness,
    candidate: &Candidate,
    spec: &Spec,
    tell: &mut dyn FnMut(Event),
) -> (Style, Option<String>) {
    let keeps_failure = |text: &String| {
        let again = tools::assemble(text).map(|module| Candidate { module, launch: candidate.launch.clone() });
        again.and_then(|again| witness.fails(Some(spec), &again)).unwrap_or(false)
    };
    match listing(&candidate.module, Style::Readable) {
        Ok(text) if keeps_failure(&text) => (Style::Readable, Some(text)),
        Ok(_) => (Style::RawIds, listing(&candidate.module, Style::RawIds).ok()),
        Err(error) => {
            tell(Event::Warning(format!("the report has no assembly: {error:#}")));
            (Style::RawIds, None)
        }
    }
}
