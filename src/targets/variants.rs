//! Settings that differ from the user's in one way.

use crate::igc::{self, switches};
use crate::run::{Label, Settings, Tool, Variable};

#[derive(Clone, Copy)]
pub enum Change {
    Device(&'static str),
    WithOption(&'static str),
    WithoutOption(&'static str),
    /// One of IGC's, as `KEY=VALUE`.
    Switch(&'static str),
}

pub struct Variant {
    pub change: Change,
    /// Whether the compiler may ignore it, so that it says nothing if the failure stays.
    pub may_be_ignored: bool,
}

impl Change {
    /// Returns what an issue calls it.
    pub fn apply(self, device: &mut Option<String>, options: &mut Option<String>, env: &mut Vec<Variable>) -> String {
        let mut words: Vec<_> = options.iter().flat_map(|options| options.split(' ')).collect();
        match self {
            Self::Device(name) => {
                *device = Some(name.into());
                format!("-device {name}")
            }
            Self::WithOption(flag) => {
                words.extend((!words.contains(&flag)).then_some(flag));
                *options = Some(words.join(" ").trim().into());
                flag.into()
            }
            Self::WithoutOption(flag) => {
                words.retain(|word| *word != flag);
                *options = Some(words.join(" "));
                format!("no {flag}")
            }
            Self::Switch(switch) => switches::set(options, env, switch),
        }
    }
}

pub fn on_device(device: &'static str) -> Variant {
    Variant { change: Change::Device(device), may_be_ignored: false }
}

/// The version of the IGC that the tool loads, if it loads one.
pub fn igc_version(tool: &dyn Tool) -> Option<String> {
    let described = tool.describe().into_iter().find(|(label, _)| *label == Label::Igc).map(|(_, version)| version);
    described.or_else(|| igc::version_among(&tool.files()))
}

/// `switched` and the option that turns optimisation off, or without that option if the settings have it.
pub fn with_optimiser_toggled(mut switched: Vec<Variant>, settings: &Settings, flag: &'static str) -> Vec<Variant> {
    let is_off = settings.options.iter().flat_map(|options| options.split(' ')).any(|word| word == flag);
    let (at, change) =
        if is_off { (0, Change::WithoutOption(flag)) } else { (switched.len(), Change::WithOption(flag)) };
    switched.insert(at, Variant { change, may_be_ignored: false });
    switched
}

/// Each of IGC's usual switches. One that this version ignores is still tried, since a debug build honours it.
pub fn switched(settings: &Settings, version: &str, launch_is_refused: bool) -> Vec<Variant> {
    let variant =
        |(switch, is_honoured): (_, bool)| Variant { change: Change::Switch(switch), may_be_ignored: !is_honoured };
    switches::to_try(settings, version, launch_is_refused).into_iter().map(variant).collect()
}

/// The same if the tool is seen to load IGC, and else none.
pub fn switched_if_igc(tool: &dyn Tool, settings: &Settings, launch_is_refused: bool) -> Vec<Variant> {
    igc_version(tool).map(|version| switched(settings, &version, launch_is_refused)).unwrap_or_default()
}
