//! From a path and ORACLE flags to modules, each with the settings that apply to it.

use std::fmt;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use crate::input::{self, Found, Hints, Input, Translation, Unread};
use crate::launch::Candidate;
use crate::oracle::confidence::Purpose;
use crate::oracle::{Config, Failure, Flags, Kind, Pinning, values};
use crate::targets::Capabilities;

#[derive(Default)]
pub struct Subjects {
    pub all: Vec<Subject>,
    /// While there is one, the input cannot be said to pass.
    pub unread: Vec<Unread>,
    pub not_checked: Vec<String>,
}

/// A module under one set of settings.
pub struct Subject {
    pub label: String,
    /// The place of its module in the input. A module with several commands or devices is several subjects.
    pub origin: usize,
    /// What `--module` takes for it, from 1.
    pub number: usize,
    /// With the input's hints under the user's flags.
    pub config: Config,
    pub candidate: Candidate,
    pub notes: Vec<String>,
    /// Whether it is from a dump that shows a finished compile, and is compiled for the dump's device.
    pub was_built: bool,
    /// How the module was made, if the input is not SPIR-V.
    pub translation: Option<Translation>,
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

/// The modules at `path`, or just the one that `choice` gives by label, by number or by a part of its label. There
/// is at least one.
pub fn load(path: &Path, flags: &Flags, choice: Option<&str>) -> Result<Subjects> {
    of(input::find(path)?, flags, choice)
}

/// The same for modules that have been read.
pub fn of(Found { inputs, mut unread, not_checked }: Found, flags: &Flags, choice: Option<&str>) -> Result<Subjects> {
    let mut plans = Vec::new();
    for (origin, input) in inputs.iter().enumerate() {
        plans.extend(Plan::all(input, origin, flags));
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
    let mut all = Vec::new();
    let mut plans = plans.into_iter();
    for (origin, Input { module, hints, was_built, .. }) in inputs.into_iter().enumerate() {
        let count = plans.as_slice().partition_point(|plan| plan.origin == origin);
        for (module, plan) in std::iter::repeat_n(module, count).zip(&mut plans) {
            let (label, config) = (plan.label, Config::new(plan.flags)?);
            let mut candidate = config.candidate(module)?;
            if let (None, Some(launch)) = (&candidate.launch, &hints.launch) {
                candidate.launch = Some(launch.clone().fit(&candidate.module)?);
            }
            let notes = plan.notes.into_iter().chain(what_was_taken(&config, flags)).collect();
            let was_built = was_built && config.can().is_offline && config.settings.device == hints.device;
            all.push(Subject {
                label,
                origin,
                number: all.len() + 1,
                config,
                candidate,
                notes,
                was_built,
                translation: None,
            });
        }
    }
    Ok(Subjects { all, unread, not_checked })
}

pub struct Tried {
    /// Of the last round, for each subject.
    pub pinnings: Vec<Pinning>,
    /// The rounds before it.
    pub misses: u32,
    pub calls: u64,
}

/// Pins every subject, round after round, until one fails, none passes, or they have passed often enough.
pub fn try_each(
    subjects: &[Subject],
    purpose: fn(Duration) -> Purpose,
    mut pin: impl FnMut(&Subject, u32) -> Result<Pinning>,
) -> Result<Tried> {
    let (started, mut misses, mut calls) = (Instant::now(), 0, 0);
    loop {
        let pinnings = subjects.iter().map(|subject| pin(subject, misses)).collect::<Result<Vec<_>>>()?;
        calls += pinnings.iter().map(Pinning::calls).sum::<u64>();
        let any_fails = pinnings.iter().any(|pinning| matches!(pinning, Pinning::Fails(_)));
        let any_passes = pinnings.iter().any(|pinning| matches!(pinning, Pinning::Passes { .. }));
        if any_fails || !any_passes || misses + 1 >= subjects[0].config.confidence.runs(purpose(started.elapsed())) {
            return Ok(Tried { pinnings, misses, calls });
        }
        misses += 1;
    }
}

/// A subject without its module.
struct Plan {
    label: String,
    origin: usize,
    flags: Flags,
    notes: Vec<String>,
}

impl Plan {
    /// One for each of the input's commands and each device in a list, as far as they differ under the user's flags.
    fn all(input: &Input, origin: usize, given: &Flags) -> Vec<Self> {
        let commands = input.commands.iter().map(Some).chain(input.commands.is_empty().then_some(None));
        let mut plans: Vec<Self> = Vec::new();
        for command in commands {
            let hinted = command.map(|command| &command.hints).into_iter().chain([&input.hints]);
            let flags = hinted.fold(given.clone(), with_hints);
            let is_list = can(&flags).is_offline && flags.device.as_ref().is_some_and(|device| device.contains(','));
            let devices = flags.device.iter().flat_map(|list| list.split(',')).filter(|_| is_list);
            let each = devices.map(|device| Flags { device: Some(device.trim().into()), ..flags.clone() });
            for flags in each.chain((!is_list).then(|| flags.clone())) {
                // Only a compiler of ours is given the options and the device.
                let differs =
                    |plan: &Self| plan.flags != flags && (can(&flags).takes_options || plan.flags.env != flags.env);
                if plans.iter().all(differs) {
                    let mut label = input.label.clone();
                    label.extend(
                        command.filter(|_| !plans.is_empty()).map(|by| format!(" (command at line {})", by.line)),
                    );
                    label.extend(flags.device.iter().filter(|_| is_list).map(|device| format!(" on {device}")));
                    let notes = input.notes.iter().chain(command.iter().flat_map(|command| &command.notes));
                    plans.push(Self { label, origin, flags, notes: notes.cloned().collect() });
                }
            }
        }
        plans
    }
}

fn what_was_taken(config: &Config, given: &Flags) -> Option<String> {
    let flags = config.flags();
    let (lead, taken) = match config.can().is_users_own {
        false if flags != given => ("the oracle is", flags.clone()),
        true if flags.env != given.env => {
            ("the command runs with", Flags { env: flags.env.clone(), ..Flags::default() })
        }
        _ => return None,
    };
    let words = taken.to_words();
    Some(format!("{lead} {}", values::join(&words.iter().map(|word| word.to_string_lossy()).collect::<Vec<_>>())))
}

fn can(flags: &Flags) -> Capabilities {
    flags.target().map(|target| target.capabilities()).unwrap_or_default()
}

fn with_hints(flags: Flags, hints: &Hints) -> Flags {
    let Hints { oracle, device, options, internal_options, ocloc_flags, env, spec_constants, launch: _ } =
        hints.clone();

    let flags =
        flags.or(Flags { oracle, options, internal_options, env, spec_constant: spec_constants, ..Flags::default() });
    // A driver names its devices differently.
    if can(&flags).is_offline { flags.or(Flags { device, ocloc_flags, ..Flags::default() }) } else { flags }
}

pub(super) fn numbered(lines: impl Iterator<Item = impl fmt::Display>) -> String {
    lines.zip(1..).map(|(line, number)| format!("\n  {number}. {line}")).collect()
}
