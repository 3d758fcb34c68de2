//! Which runs overlap, and how one gets the machine to itself.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::process::{Cancel, lock};

/// The runs of all oracles in this process, since they share its cores.
struct Load {
    running: usize,
    started: u64,
    /// Runs that have the machine to themselves, or are waiting for it.
    exclusive: usize,
}

static LOAD: Mutex<Load> = Mutex::new(Load { running: 0, started: 0, exclusive: 0 });
static LOAD_FELL: Condvar = Condvar::new();

/// Counts as load until it is dropped.
pub struct Run {
    alone: bool,
    /// `Load::started` just after this run started, if nothing else was running.
    first_of: Option<u64>,
}

impl Run {
    /// `None` if it was cancelled while it waited.
    pub fn start(alone: bool, cancel: &Cancel) -> Option<Self> {
        let mut load = lock(&LOAD);
        load.exclusive += usize::from(alone);
        while !cancel.is_cancelled() {
            if (if alone { load.running } else { load.exclusive }) == 0 {
                load.running += 1;
                load.started += 1;
                return Some(Self { alone, first_of: (load.running == 1).then_some(load.started) });
            }
            load = LOAD_FELL.wait_timeout(load, Duration::from_millis(20)).unwrap_or_else(PoisonError::into_inner).0;
        }
        load.exclusive -= usize::from(alone);
        None
    }

    pub fn had_company(&self) -> bool {
        self.first_of != Some(lock(&LOAD).started)
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        let mut load = lock(&LOAD);
        load.running -= 1;
        load.exclusive -= usize::from(self.alone);
        LOAD_FELL.notify_all();
    }
}
