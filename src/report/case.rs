//! What a report is about.

use anyhow::{Result, bail};
use rspirv::spirv::Decoration;

use super::anonymize;
use super::listing::listing;
use super::repro::Runner;
use super::witness::Witness;
use crate::launch::Candidate;
use crate::oracle::{Failure, Kind, Showing, Spec};
use crate::reduction::Event;
use crate::spirv::tools::{self, Style};
use crate::spirv::{Module, Op, Operand};
use crate::targets::Buffer;

/// The failing module as it is published, and what it does. Nothing here comes from the input, so that nothing of the
/// input can slip into an anonymised report.
pub struct Case {
    pub candidate: Candidate,
    pub assembly: Option<String>,
    pub style: Style,
    pub runner: Runner,
    pub oracle_name: Option<String>,
    pub failure: Failure,
    pub log: String,
    /// The reference's buffers.
    pub expected: Vec<Buffer>,
    /// The seconds that a run must outlast, if that is the failure.
    pub time_limit: Option<f64>,
    pub environment: Vec<(String, String)>,
    /// What anonymising had to leave.
    pub needed: Vec<String>,
}

impl Case {
    /// Also returns the settings that go with it.
    pub fn new(
        witness: &Witness,
        result: &Candidate,
        anonymous: bool,
        tell: &mut dyn FnMut(Event),
    ) -> Result<(Self, Spec)> {
        let oracle = witness.oracle;
        let mut spec = oracle.spec().clone();
        let (mut candidate, mut needed) =
            (Candidate { module: result.module.copy(), launch: result.launch.clone() }, Vec::new());
        if anonymous {
            (candidate, needed) = anonymize::module(witness, result)?;
            anonymize::options(witness, &candidate, &mut spec, &mut needed)?;
            if !needed.is_empty() {
                tell(Event::Warning(format!("the failure needs these, so they stay in the report: {needed:?}")));
            }
        }
        if Runner::of(&spec, candidate.launch.is_some()) == Runner::Ocloc && !spec.spec_constant.is_empty() {
            let (baked, plain) = (specialised(&candidate, &spec), Spec { spec_constant: Vec::new(), ..spec.clone() });
            if witness.fails(Some(&plain), &baked)? {
                (candidate, spec) = (baked, plain);
            }
        }
        let examine = || witness.examine((spec != *oracle.spec()).then_some(&spec), &candidate);
        let first = examine()?;
        let examination = if let Showing::Same(_) = first.showing { first } else { examine()? };
        let Showing::Same(mut failure) = examination.showing else {
            bail!("the result did not fail when it was run for the report; run the same command again");
        };
        let (style, assembly) = assembly(witness, &candidate, tell);
        let clean = |text: &str| if anonymous { anonymize::without_folders(text) } else { text.into() };
        let is_users_own = |label: &str| anonymous && matches!(label, "script" | "command");
        let described = oracle.describe().into_iter().filter(|(label, _)| !is_users_own(label));
        (failure.signature, failure.detail) = (clean(&failure.signature), failure.detail.as_deref().map(clean));
        let hangs = matches!(failure.kind, Kind::Hang | Kind::RunTimeout);
        let case = Self {
            runner: Runner::of(&spec, candidate.launch.is_some()),
            oracle_name: spec.oracle.clone(),
            log: clean(&examination.outcome.log),
            expected: examination.expected.and_then(|outcome| outcome.buffers).unwrap_or_default(),
            time_limit: spec.slower_than.or(hangs.then(|| oracle.timeout().as_secs_f64())),
            environment: described.map(|(label, value)| (label, clean(&value))).collect(),
            candidate,
            assembly,
            style,
            failure,
            needed,
        };
        Ok((case, spec))
    }

    pub fn kernels(&self) -> Vec<String> {
        self.candidate.module.entry_points().filter(|entry| entry.is_kernel).map(|entry| entry.name).collect()
    }

    /// Whether the launch ran on a CPU in a GPU's place.
    pub fn is_replayed(&self) -> bool {
        self.runner == Runner::Host && self.oracle_name.as_deref() == Some("igc-replay")
    }

    pub fn assembler_flags(&self) -> String {
        let (major, minor) = self.candidate.module.version();
        let ids = if self.style == Style::RawIds { " --preserve-numeric-ids" } else { "" };
        format!("--target-env spv{major}.{minor}{ids}")
    }
}

/// The given spec constants as the module's own defaults, since not every ocloc takes them any other way.
fn specialised(Candidate { module, launch }: &Candidate, spec: &Spec) -> Candidate {
    let mut instructions = module.instructions().to_vec();
    for (position, _, bits) in given_constants(module, spec) {
        let constant = &mut instructions[position];
        if constant.op != Op::SpecConstant {
            constant.op = if bits == 0 { Op::SpecConstantFalse } else { Op::SpecConstantTrue };
        }
        constant.operands =
            (0..constant.operands.len().min(2)).map(|word| Operand::Literal((bits >> (32 * word)) as u32)).collect();
    }
    Candidate { module: Module::new(module.header, instructions), launch: launch.clone() }
}

/// The position, `SpecId` and bits of each of the module's spec constants that has been given a value.
pub fn given_constants(module: &Module, spec: &Spec) -> Vec<(usize, u32, u64)> {
    let settable = |op| matches!(op, Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse);
    let given = module.globals().iter().enumerate().filter(|(_, global)| settable(global.op)).filter_map(
        |(position, constant)| {
            let id = module.decoration(constant.result, Decoration::SpecId)?.word(2);
            Some((position, id, spec.spec_constant.iter().find(|(given, _)| *given == id)?.1))
        },
    );
    given.collect()
}

/// With names for ids, unless the renumbering that they cause loses the failure.
fn assembly(witness: &Witness, candidate: &Candidate, tell: &mut dyn FnMut(Event)) -> (Style, Option<String>) {
    let keeps_failure = |text: &String| {
        let again = tools::assemble(text).map(|module| Candidate { module, launch: candidate.launch.clone() });
        again.and_then(|again| witness.fails(None, &again)).unwrap_or(false)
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
