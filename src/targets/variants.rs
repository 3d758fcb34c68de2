//! Settings that differ from the user's in one way.

use crate::igc::{self, switches};
use crate::run::{Label, Settings, Tool, Variable};

pub enum Change {
    Device(&'static str),
    Options(String),
    Variable(Variable),
}

pub struct Variant {
    /// What an issue calls it.
    pub label: String,
    pub change: Change,
    /// Whether the compiler may ignore it, so that it says nothing if the failure stays.
    pub may_be_ignored: bool,
}

pub fn on_device(device: &'static str) -> Variant {
    Variant { label: format!("-device {device}"), change: Change::Device(device), may_be_ignored: false }
}

/// With the option `flag` if the settings lack it, and else without.
pub fn toggled(settings: &Settings, flag: &str) -> Variant {
    let given = settings.options.as_deref().unwrap_or_default();
    let without = given.split(' ').filter(|&word| word != flag).collect::<Vec<_>>().join(" ");
    let (label, options) =
        if without == given { (flag.into(), format!("{given} {flag}")) } else { (format!("no {flag}"), without) };
    Variant { label, change: Change::Options(options.trim().into()), may_be_ignored: false }
}

/// The version of the IGC that the tool loads, if it loads one.
pub fn igc_version(tool: &dyn Tool) -> Option<String> {
    let described = tool.describe().into_iter().find(|(label, _)| *label == Label::Igc).map(|(_, version)| version);
    described.or_else(|| igc::version_among(&tool.files()))
}

/// Each of IGC's usual switches. One that this version ignores is still tried, since a debug build honours it.
pub fn switched(settings: &Settings, version: &str, launch_is_refused: bool) -> Vec<Variant> {
    let variant = |((name, value), is_honoured): (Variable, bool)| Variant {
        label: format!("{name}={value}"),
        change: Change::Variable((name, value)),
        may_be_ignored: !is_honoured,
    };
    switches::to_try(settings, version, launch_is_refused).into_iter().map(variant).collect()
}

/// The same if the tool is seen to load IGC, and else none.
pub fn switched_if_igc(tool: &dyn Tool, settings: &Settings, launch_is_refused: bool) -> Vec<Variant> {
    igc_version(tool).map(|version| switched(settings, &version, launch_is_refused)).unwrap_or_default()
}
