//! The settings as ocloc takes them.

use std::path::Path;

use crate::run::{Settings, Variable};

pub const DEFAULT_DEVICE: &str = "dg2";
/// One of each generation. An ocloc may not know them all.
pub const DEVICES: [&str; 7] = ["tgllp", "dg2", "pvc", "mtl", "bmg", "lnl", "ptl"];
pub const OUTPUT_FOLDER: &str = "out";
pub const CONSTANTS_FLAG: &str = "-spec_const";
pub const CONSTANTS_FILE: &str = "constants.txt";

/// The only addressing mode of an ocloc that lacks the flag, and one that the newest devices lack.
pub const BINDFUL: [&str; 2] = ["-stateful_address_mode", "bindful"];
pub(super) const LAST_INTERNAL_OPTIONS: &str = "IGC_ExtraOCLInternalOptions";

pub fn program(settings: &Settings) -> &Path {
    settings.ocloc.as_deref().unwrap_or(Path::new("ocloc"))
}

pub fn device(settings: &Settings) -> &str {
    settings.device.as_deref().unwrap_or(DEFAULT_DEVICE)
}

/// Whether it is a list, a range or a family, for which ocloc writes an archive or nothing.
pub fn is_several(device: &str) -> bool {
    let family = device.to_ascii_lowercase();
    device.contains([',', ':', '*'])
        || (family.starts_with("xe") || family.starts_with("gen")) && !family.ends_with("sdv")
}

/// The variables that the settings need. ocloc puts its own cache defaults after those it is given, and the last win.
/// `inherited` is what the environment already has in the variable that puts them last again.
pub fn variables(settings: &Settings, inherited: Option<String>) -> Vec<Variable> {
    let mut words = settings.internal_options.as_deref().unwrap_or_default().split_whitespace();
    let (mut last, mut env) = (Vec::<String>::new(), settings.env.clone());
    while let Some(word) = words.find(|word| word.contains("-cache-default")) {
        last.push(word.into());
        last.extend((!word.contains('=')).then(|| words.next()).flatten().map(String::from));
    }
    if !last.is_empty() {
        let given = env.extract_if(.., |(name, _)| name == LAST_INTERNAL_OPTIONS).last().map(|(_, value)| value);
        last.extend(given.or(inherited));
        env.push((LAST_INTERNAL_OPTIONS.into(), last.join(" ")));
    }
    env
}

/// The settings for an ocloc or a device that refuses [`BINDFUL`], if they have it.
pub fn without_bindful(settings: &Settings) -> Option<Settings> {
    let (at, mut settings) = (settings.ocloc_flags.windows(2).position(|pair| pair == BINDFUL)?, settings.clone());
    settings.ocloc_flags.drain(at..at + 2);
    Some(settings)
}

/// All of them. The binary's format is left to ocloc, so that the build is the one that a user gets.
pub fn arguments(settings: &Settings, module: &str) -> Vec<String> {
    let mut words = vec!["compile", "-file", module, "-spirv_input", "-out_dir", OUTPUT_FOLDER];
    if !settings.spec_constants.is_empty() {
        words.extend([CONSTANTS_FLAG, CONSTANTS_FILE]);
    }
    words.into_iter().chain(build_flags(settings)).map(String::from).collect()
}

/// For the device and the options.
pub fn build_flags(settings: &Settings) -> Vec<&str> {
    let mut words = vec!["-device", device(settings)];
    for (flag, value) in [("-options", &settings.options), ("-internal_options", &settings.internal_options)] {
        if let Some(value) = value.as_deref().filter(|value| !value.is_empty()) {
            words.extend([flag, value]);
        }
    }
    words.extend(settings.ocloc_flags.iter().map(String::as_str));
    words
}

/// What [`CONSTANTS_FILE`] holds.
pub fn constant_lines(settings: &Settings) -> Vec<String> {
    settings.spec_constants.iter().map(|(id, bits)| format!("{id}: {bits}")).collect()
}
