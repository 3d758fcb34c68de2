//! From a path and ORACLE flags to modules, each with the settings that apply to it.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};

use crate::input::{self, Found, Hints, Input, Unread};
use crate::launch::Candidate;
use crate::oracle::{Failure, Kind, Spec};

/// A module under one set of settings.
pub struct Subject {
    pub label: String,
    /// The place of its module in the input. A module with several commands or devices is several subjects.
    pub origin: usize,
    /// Resolved, with the input's hints under the user's flags.
    pub spec: Spec,
    pub candidate: Candidate,
    pub notes: Vec<String>,
    /// What could not be read of the same input, which therefore cannot be said to pass.
    pub unread: Arc<[Unread]>,
    /// Whether it is from a dump that shows a finished compile, and is compiled for the dump's device.
    was_built: bool,
}

impl Subject {
    /// A warning if the dump shows that this is not the failure which its sender saw.
    pub fn doubt(&self, failure: &Failure) -> Option<String> {
        (self.was_built && matches!(failure.kind, Kind::Crash | Kind::Rejection | Kind::Hang)).then(|| {
            "the dump holds this module's finished binary, so the compiler that made the dump did not fail in this way; \
             give --ocloc that compiler's release"
                .into()
        })
    }
}

/// The modules at `path`, or just the one that `choice` gives by label, by number or by a part of its label.
pub fn load(path: &Path, spec: &Spec, choice: Option<&str>) -> Result<Vec<Subject>> {
    let (flags, Found { inputs, mut unread }) = (spec.clone().resolve()?, input::find(path)?);
    let mut plans = Vec::new();
    for (origin, input) in inputs.iter().enumerate() {
        plans.extend(Plan::all(input, origin, &flags));
    }
    if let Some(choice) = choice {
        if let Some(at) = unread.iter().position(|unread| unread.label == choice) {
            return Err(unread.swap_remove(at).error.context(format!("cannot read {choice}")));
        }
        let labels = || plans.iter().map(|plan| plan.label.as_str()).enumerate();
        let by_number = choice.parse().ok().filter(|number| (1..=plans.len()).contains(number)).map(|n| n - 1);
        let by_part: Vec<_> = labels().filter(|(_, label)| label.contains(choice)).collect();
        let by_label = labels().find(|(_, label)| *label == choice).or((by_part.len() == 1).then(|| by_part[0]));
        let Some(index) = by_number.or(by_label.map(|(index, _)| index)) else {
            bail!("--module {choice} is not one of these:{}", numbered(labels().map(|(_, label)| label)));
        };
        (plans, unread) = (vec![plans.swap_remove(index)], Vec::new());
    }
    let (unread, mut subjects) = (Arc::from(unread), Vec::new());
    let mut plans = plans.into_iter();
    for (origin, Input { module, hints, was_built, .. }) in inputs.into_iter().enumerate() {
        let count = plans.as_slice().partition_point(|plan| plan.origin == origin);
        for (module, plan) in std::iter::repeat_n(module, count).zip(&mut plans) {
            let Plan { label, spec, notes, .. } = plan;
            let mut candidate = spec.candidate(module)?;
            if let (None, Some(launch)) = (&candidate.launch, &hints.launch) {
                candidate.launch = Some(launch.clone().fit(&candidate.module)?);
            }
            let notes = notes.into_iter().chain(what_was_taken(&spec, &flags)?).collect();
            let was_built = was_built && spec.is_offline() && spec.device == hints.device;
            subjects.push(Subject { label, origin, spec, candidate, notes, unread: Arc::clone(&unread), was_built });
        }
    }
    Ok(subjects)
}

/// A subject without its module.
struct Plan {
    label: String,
    origin: usize,
    spec: Spec,
    notes: Vec<String>,
}

impl Plan {
    /// One for each of the input's commands and each device in a list, as far as they differ under the user's flags.
    fn all(input: &Input, origin: usize, flags: &Spec) -> Vec<Self> {
        let commands = input.commands.iter().map(Some).chain(input.commands.is_empty().then_some(None));
        let mut plans: Vec<Self> = Vec::new();
        for command in commands {
            let hinted = command.map(|command| &command.hints).into_iter().chain([&input.hints]);
            let spec = hinted.fold(flags.clone(), with_hints);
            let is_list = spec.is_offline() && spec.device.as_ref().is_some_and(|device| device.contains(','));
            let devices = spec.device.iter().flat_map(|list| list.split(',')).filter(|_| is_list);
            let each = devices.map(|device| Spec { device: Some(device.trim().into()), ..spec.clone() });
            for spec in each.chain((!is_list).then(|| spec.clone())) {
                // Only a compiler of ours is given the options and the device.
                let differs = |plan: &Self| plan.spec != spec && (takes_options(&spec) || plan.spec.env != spec.env);
                if plans.iter().all(differs) {
                    let mut label = input.label.clone();
                    label.extend(
                        command.filter(|_| !plans.is_empty()).map(|by| format!(" (command at line {})", by.line)),
                    );
                    label.extend(spec.device.iter().filter(|_| is_list).map(|device| format!(" on {device}")));
                    let notes = input.notes.iter().chain(command.iter().flat_map(|command| &command.notes));
                    plans.push(Self { label, origin, spec, notes: notes.cloned().collect() });
                }
            }
        }
        plans
    }
}

fn what_was_taken(spec: &Spec, flags: &Spec) -> Result<Option<String>> {
    let (lead, taken) = match spec.script.is_empty() && spec.run.is_none() {
        true if spec != flags => ("the oracle is", spec.clone()),
        false if spec.env != flags.env => ("the command runs with", Spec { env: spec.env.clone(), ..Spec::default() }),
        _ => return Ok(None),
    };
    let words: Vec<_> = taken.to_flags().iter().map(|word| word.to_string_lossy().into_owned()).collect();
    Ok(Some(format!("{lead} {}", shlex::try_join(words.iter().map(String::as_str))?)))
}

fn takes_options(spec: &Spec) -> bool {
    spec.oracle.as_deref().is_some_and(|name| name != "interpreter")
}

fn with_hints(flags: Spec, hints: &Hints) -> Spec {
    let Hints { oracle, device, options, internal_options, ocloc_flags, env, spec_constants, launch: _ } =
        hints.clone();
    let oracle = oracle.map(|oracle| oracle.name().to_string());
    let spec =
        flags.or(Spec { oracle, options, internal_options, env, spec_constant: spec_constants, ..Spec::default() });
    // A driver names its devices differently.
    if spec.is_offline() { spec.or(Spec { device, ocloc_flags, ..Spec::default() }) } else { spec }
}

pub(super) fn numbered(lines: impl Iterator<Item = impl fmt::Display>) -> String {
    lines.zip(1..).map(|(line, number)| format!("\n  {number}. {line}")).collect()
}
