//! Stops the search in time.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use crate::process::Cancel;

const TICK: Duration = Duration::from_millis(20);

/// Does `work`, and sets `stop` meanwhile if `is_due` comes true.
pub fn stopping_when<T>(is_due: impl Fn() -> bool + Send, stop: &Cancel, work: impl FnOnce() -> T) -> T {
    thread::scope(|scope| {
        let (_working, done) = mpsc::channel::<()>();
        scope.spawn(move || {
            while !is_due() {
                if done.recv_timeout(TICK) != Err(RecvTimeoutError::Timeout) {
                    return;
                }
            }
            stop.cancel();
        });
        work()
    })
}
