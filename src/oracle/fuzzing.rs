//! The oracle's parsers, for the fuzzers.

use super::crash::Crash;
use super::{Flags, message};

/// An oracle file that is accepted can be written, and reads back the same.
pub fn file(text: &str) {
    let Ok(flags) = Flags::from_toml(text) else { return };
    let again = Flags::from_toml(&flags.to_toml()).expect("a written oracle file can be read");
    assert_eq!(again.to_toml(), flags.to_toml());
}

/// The crash in a log covers itself.
pub fn log(text: &str) {
    let kernels = ["k".to_owned()];
    message::error(text, &kernels);
    let crash = Crash::new(Some(libc::SIGSEGV), text, &kernels);
    crash.signature();
    assert!(crash.covers(&crash));
}
