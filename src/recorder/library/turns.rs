//! Keeps other threads from giving the device work while a launch is recorded.
//!
//! What one thread waits for may need another that is being held up. So every wait has a limit, and when it runs out
//! the application goes on and the recording loses.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::process::{lock, process, this_thread};
use super::wire;

/// For work that is likely to be waiting for the host.
pub const SHORT_WAIT: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Turns {
    state: Mutex<State>,
    changed: Condvar,
    timeouts: AtomicU32,
}

#[derive(Default)]
struct State {
    submitting: usize,
    recording_thread: Option<usize>,
    is_disturbed: bool,
}

/// Held during a call that gives the device work. Many threads may hold one.
pub struct Submission(&'static Turns);

/// Held while a launch is recorded.
pub struct Turn(&'static Turns);

fn longest_wait() -> Duration {
    let seconds = std::env::var(wire::WAIT).ok().and_then(|text| text.parse::<u32>().ok());
    Duration::from_secs(seconds.unwrap_or(0).into())
}

/// How long to wait for the device. It halves whenever it runs out, so that an application whose work waits for the
/// host is not held up at every launch.
pub fn patience() -> Duration {
    (longest_wait() / (1 << process().turns.timeouts.load(Ordering::Relaxed).min(30))).max(SHORT_WAIT)
}

/// Asks until there is an answer or the time is up.
pub fn poll<T>(limit: Duration, mut answer: impl FnMut() -> Option<T>) -> Option<T> {
    let started = Instant::now();
    loop {
        match (answer(), started.elapsed()) {
            (Some(answer), _) => return Some(answer),
            (None, waited) if waited < limit => std::thread::sleep((waited / 8).min(Duration::from_millis(5))),
            (None, _) => break,
        }
    }
    process().turns.timeouts.fetch_add((limit > SHORT_WAIT).into(), Ordering::Relaxed);
    None
}

impl Turns {
    /// Once no other thread is recording, or the time is up. A callback of the driver may run on the recording thread.
    fn after_recording(&self) -> MutexGuard<'_, State> {
        let is_others = |state: &mut State| state.recording_thread.is_some_and(|thread| thread != this_thread());
        let state = lock(&self.state);
        if state.recording_thread.is_none() {
            return state;
        }
        self.changed.wait_timeout_while(state, 3 * longest_wait(), is_others).unwrap_or_else(PoisonError::into_inner).0
    }
}

impl Submission {
    pub fn begin() -> Self {
        let turns = &process().turns;
        let mut state = turns.after_recording();
        state.is_disturbed = true;
        state.submitting += 1;
        Self(turns)
    }
}

impl Drop for Submission {
    fn drop(&mut self) {
        lock(&self.0.state).submitting -= 1;
    }
}

impl Turn {
    pub fn take(limit: Duration) -> Option<Self> {
        let turns = &process().turns;
        let mut state = Some(turns.after_recording()).filter(|state| state.recording_thread.is_none())?;
        (state.recording_thread, state.is_disturbed) = (Some(this_thread()), false);
        drop(state);
        let turn = Self(turns);
        poll(limit, || (lock(&turns.state).submitting == 0).then_some(())).map(|()| turn)
    }

    /// Whether work has been submitted since the turn began.
    pub fn is_disturbed(&self) -> bool {
        lock(&self.0.state).is_disturbed
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        lock(&self.0.state).recording_thread = None;
        self.0.changed.notify_all();
    }
}
