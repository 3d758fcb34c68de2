//! From a path and ORACLE flags to modules, each with the settings that apply to it.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Error, Result, bail};

use super::from_source;
use crate::igc::ocloc::{self, UnknownDevice, front_end};
use crate::input::{self, Found, Hints, Input, Source, Translation, Unread};
use crate::launch::Candidate;
use crate::oracle::confidence::Purpose;
use crate::oracle::{Config, Failure, Flags, Kind, Pinning, values};
use crate::run::Outcome;
use crate::spirv::{Module, breaches};
use crate::targets::{Capabilities, OCLOC};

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
    /// Whether it came with its finished binary, and is compiled for that binary's device.
    pub was_built: bool,
    /// How the module was made, if the input is not SPIR-V.
    pub translation: Option<Translation>,
    pub source: Option<Arc<Source>>,
    /// Whether the input names other devices too, so that ocloc need not know this one.
    pub(super) has_other_devices: bool,
}

/// The warning for one of [`Subject::broken_rules`].
pub fn about_rule(broken: &str) -> String {
    format!("the input breaks a rule, so a failure may be its own bug: {broken}")
}

impl Subject {
    /// The first few ways in which it breaks OpenCL's SPIR-V environment.
    pub fn broken_rules(&self) -> Vec<String> {
        const MOST: usize = 5;
        let mut all: Vec<_> = breaches(&self.candidate.module).iter().map(ToString::to_string).collect();
        all.dedup();
        all.truncate(MOST);
        all
    }

    /// A warning if the input shows that this is not the failure which its sender saw.
    pub fn doubt(&self, failure: &Failure) -> Option<String> {
        let holder = if self.translation.is_some() { "input" } else { "dump" };
        (self.was_built && matches!(failure.kind, Kind::Crash | Kind::Rejection | Kind::Hang)).then(|| {
            format!(
                "the {holder} holds this module's finished binary, so the compiler that made the {holder} did not fail \
                 in this way; give --ocloc that compiler's release"
            )
        })
    }

    /// `how` is one of the oracle's ways to pin.
    pub fn pin(&self, how: fn(&Config, &Candidate) -> Result<Pinning>) -> Result<Pinning> {
        match how(&self.config, &self.candidate) {
            Err(error) if self.has_other_devices && error.is::<UnknownDevice>() => {
                let reason = error.to_string().lines().next().unwrap_or_default().to_owned();
                Ok(Pinning::CannotTell { outcome: Outcome::cannot_tell(&reason), reason })
            }
            pinning => pinning,
        }
    }
}

#[derive(Clone)]
enum Code {
    Spirv(Box<Module>),
    Source(Arc<Source>),
}

/// The modules at `path`, or just the one that `choice` gives by label, by number or by a part of its label. There
/// is at least one, though source that gives no SPIR-V is among the unread.
pub fn load(path: &Path, flags: &Flags, choice: Option<&str>) -> Result<Subjects> {
    of(input::find(path)?, flags, choice)
}

/// The same for modules that have been read.
pub fn of(
    Found { inputs, sources, mut unread, not_checked }: Found,
    flags: &Flags,
    choice: Option<&str>,
) -> Result<Subjects> {
    let sources = sources.into_iter().map(|input| input.map(Code::Source));
    let inputs: Vec<_> =
        inputs.into_iter().map(|input| input.map(|module| Code::Spirv(module.into()))).chain(sources).collect();
    let plans = inputs.iter().enumerate().flat_map(|(origin, input)| Plan::all(input, origin, flags));
    let mut plans: Vec<_> = (1..).zip(plans).collect();
    if let Some(choice) = choice {
        if let Some(at) = unread.iter().position(|unread| unread.label == choice) {
            return Err(unread.swap_remove(at).error.context(format!("cannot read {choice}")));
        }
        let labels = || plans.iter().map(|(number, plan)| (*number, plan.label.as_str()));
        let by_number = choice.parse().ok().filter(|number| (1..=plans.len()).contains(number));
        let by_part: Vec<_> = labels().filter(|(_, label)| label.contains(choice)).collect();
        let by_label = labels().find(|(_, label)| *label == choice).or((by_part.len() == 1).then(|| by_part[0]));
        let Some(number) = by_number.or(by_label.map(|(number, _)| number)) else {
            bail!("--module {choice} is not one of these:{}", numbered(labels()));
        };
        (plans, unread) = (vec![plans.swap_remove(number - 1)], Vec::new());
    }
    let (mut all, mut plans) = (Vec::new(), plans.into_iter());
    for (origin, Input { module: code, hints, was_built, translation, .. }) in inputs.into_iter().enumerate() {
        let count = plans.as_slice().partition_point(|(_, plan)| plan.origin == origin);
        let has_other_devices = count > 1 && flags.device.is_none();
        for (code, (number, mut plan)) in std::iter::repeat_n(code, count).zip(&mut plans) {
            let (module, translation, source) = match code {
                Code::Spirv(module) => (*module, translation.clone(), None),
                Code::Source(source) => match plan.translate(&source)? {
                    Ok((module, translation)) => (module, Some(translation), Some(source)),
                    Err(error) => {
                        unread.push(Unread { label: plan.label, error });
                        continue;
                    }
                },
            };
            let (label, config) = (plan.label, Config::new(plan.flags)?);
            let mut candidate = config.candidate(module)?;
            if let (None, Some(launch)) = (&candidate.launch, &hints.launch) {
                candidate.launch = Some(launch.clone().fit(&candidate.module)?);
            }
            let mut notes = plan.notes;
            notes.extend(translation.iter().map(Translation::to_string).chain(what_was_taken(&config, flags)));
            let is_hinted =
                |device: &str| hints.device.iter().flat_map(|list| list.split(',')).any(|own| own == device);
            let is_for_its_device = config.settings.device.as_deref().map_or(hints.device.is_none(), is_hinted);
            let was_built = was_built && config.can().is_offline && is_for_its_device;
            all.push(Subject {
                label,
                origin,
                number,
                config,
                candidate,
                notes,
                was_built,
                translation,
                source,
                has_other_devices,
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
    /// For each subject, what building its source has shown.
    pub warnings: Vec<Option<String>>,
}

/// Pins every subject, round after round, until one fails, none passes, or they have passed often enough. Then
/// each is held against its source.
pub fn try_each(
    subjects: &[Subject],
    purpose: fn(Duration) -> Purpose,
    mut pin: impl FnMut(&Subject, u32) -> Result<Pinning>,
) -> Result<Tried> {
    let (started, mut misses, mut calls) = (Instant::now(), 0, 0);
    loop {
        let mut pinnings = subjects.iter().map(|subject| pin(subject, misses)).collect::<Result<Vec<_>>>()?;
        calls += pinnings.iter().map(Pinning::calls).sum::<u64>();
        let any_fails = pinnings.iter().any(|pinning| matches!(pinning, Pinning::Fails(_)));
        let any_passes = pinnings.iter().any(|pinning| matches!(pinning, Pinning::Passes { .. }));
        if any_fails || !any_passes || misses + 1 >= subjects[0].config.confidence.runs(purpose(started.elapsed())) {
            let mut warnings = Vec::new();
            for (subject, pinning) in subjects.iter().zip(&mut pinnings) {
                let compared = from_source::compare(subject, pinning)?;
                calls += compared.calls;
                warnings.push(compared.warning);
            }
            return Ok(Tried { pinnings, misses, calls, warnings });
        }
        misses += 1;
    }
}

/// A subject without its module.
struct Plan {
    label: String,
    origin: usize,
    flags: Flags,
    /// What ocloc's front end would get, whatever the oracle.
    for_front_end: Flags,
    notes: Vec<String>,
}

impl Plan {
    /// One for each of the input's commands and each device in a list, as far as they differ under the user's flags.
    fn all(input: &Input<Code>, origin: usize, given: &Flags) -> Vec<Self> {
        let commands = input.commands.iter().map(Some).chain(input.commands.is_empty().then_some(None));
        let needs_front_end = matches!(&input.module, Code::Source(source) if source.depends_on_settings());
        let own_device = given.device.clone().filter(|_| !can(given).picks_a_device);
        let as_ocloc =
            Flags { oracle: Some(OCLOC), run: None, script: Vec::new(), device: own_device, ..given.clone() };
        let mut plans: Vec<Self> = Vec::new();
        for command in commands {
            let hinted = || command.map(|command| &command.hints).into_iter().chain([&input.hints]);
            let [flags, for_front_end] = [given, &as_ocloc].map(|flags| hinted().fold(flags.clone(), with_hints));
            let is_offline = can(&flags).is_offline;
            let list =
                for_front_end.device.as_deref().filter(|list| list.contains(',') && (is_offline || needs_front_end));
            let devices = list.iter().flat_map(|list| list.split(',')).map(|device| Some(device.trim()));
            for device in devices.chain(list.is_none().then_some(None)) {
                let on = |flags: &Flags, applies: bool| Flags {
                    device: device.filter(|_| applies).map(String::from).or(flags.device.clone()),
                    ..flags.clone()
                };
                let (flags, for_front_end) = (on(&flags, is_offline), on(&for_front_end, true));
                // Only a compiler of ours is given the options and the device.
                let differs = |plan: &Self| {
                    plan.flags != flags && (can(&flags).takes_options || plan.flags.env != flags.env)
                        || needs_front_end && plan.for_front_end != for_front_end
                };
                if plans.iter().all(differs) {
                    let mut label = input.label.clone();
                    label.extend(
                        command.filter(|_| !plans.is_empty()).map(|by| format!(" (command at line {})", by.line)),
                    );
                    label.extend(device.map(|device| format!(" on {device}")));
                    let notes = input.notes.iter().chain(command.iter().flat_map(|command| &command.notes));
                    plans.push(Self { label, origin, flags, for_front_end, notes: notes.cloned().collect() });
                }
            }
        }
        plans
    }

    /// The inner error says why there is no SPIR-V. With no device named, OpenCL C gets the first that compiles it.
    fn translate(&mut self, source: &Source) -> Result<Result<(Module, Translation)>> {
        let (config, mut settings) = (Config::new(self.flags.clone())?, self.for_front_end.settings());
        let is_free = settings.device.is_none() && source.depends_on_settings();
        let mut devices = front_end::DEVICES;
        devices.sort_by_key(|device| config.can().is_offline && *device != ocloc::flags::DEFAULT_DEVICE);
        settings.device = settings.device.or(Some(devices[0].into()));
        let error = match source.translate(&settings, &config.limits, &mut self.notes) {
            Ok(translated) => return Ok(Ok(translated)),
            Err(error) => error,
        };
        let own_failure = from_source::without_spirv(source, &config);
        settings.device = Some(devices[1].into());
        if is_free
            && own_failure.is_none()
            && let Ok(translated) = source.translate(&settings, &config.limits, &mut self.notes)
        {
            self.notes
                .push(format!("no --device was given, and it compiles for {} but not for {}", devices[1], devices[0]));
            self.flags.device = self.flags.device.take().or(settings.device.filter(|_| config.can().is_offline));
            return Ok(Ok(translated));
        }
        // A setting that was left out may be the cause.
        let lines = own_failure.into_iter().chain([format!("{error:#}")]).chain(self.notes.drain(..));
        Ok(Err(Error::msg(lines.collect::<Vec<_>>().join("\n  "))))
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

pub(super) fn numbered(lines: impl Iterator<Item = (usize, impl fmt::Display)>) -> String {
    lines.map(|(number, line)| format!("\n  {number}. {line}")).collect()
}
