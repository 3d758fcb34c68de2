//! Ctrl-C and SIGTERM: children are ended, and the command gets a moment to say where things stand.

use std::sync::LazyLock;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

use crate::process::{self, Cancel};

pub const EXIT_STATUS: u8 = 130;
const GRACE: Duration = Duration::from_secs(1);

/// Set before any child is killed, so that no killed run is mistaken for an answer.
pub static INTERRUPT: LazyLock<Cancel> = LazyLock::new(Cancel::default);

pub fn listen() -> Result<()> {
    // Once SIGXFSZ is caught, a file-size limit is an ordinary failure to write.
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGXFSZ])?;
    thread::spawn(move || {
        signals.forever().find(|&signal| signal != SIGXFSZ);
        INTERRUPT.cancel();
        process::shutdown();
        thread::sleep(GRACE);
        std::process::exit(EXIT_STATUS.into());
    });
    Ok(())
}
