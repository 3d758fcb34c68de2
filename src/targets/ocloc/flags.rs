//! The settings as ocloc takes them.

use crate::targets::Settings;

pub(super) const DEFAULT_DEVICE: &str = "dg2";
pub const CONSTANTS_FLAG: &str = "-spec_const";
pub const CONSTANTS_FILE: &str = "constants.txt";

pub fn device(settings: &Settings) -> &str {
    settings.device.as_deref().unwrap_or(DEFAULT_DEVICE)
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
