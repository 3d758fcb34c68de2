//! When each part of a job must stop, for the whole to keep to `--budget`.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use super::judge::JournalledOracle;
use crate::process::Cancel;

/// The search may well spend the whole budget. This much more is enough for all the experiments on a quick compiler.
const LONGEST_OVERTIME: Duration = Duration::from_secs(60);
/// A slow result is confirmed, timed, and built with dumps to name the pass, which takes about twice as long.
const RUNS_AFTER_A_SLOW_SEARCH: u32 = 4;

pub struct Budget<'a, 'job> {
    pub given: Option<Duration>,
    pub started: Instant,
    pub is_resumed: bool,
    pub judge: &'a JournalledOracle<'job>,
}

impl Budget<'_, '_> {
    /// Leaves time for the runs that follow. A resumed job first gets one answer further, however long its replay takes.
    pub fn ends_search(&self) -> bool {
        let Some(given) = self.given else { return false };
        let one_run = self.judge.latest_yes_took();
        let runs = if self.is_about_time() { RUNS_AFTER_A_SLOW_SEARCH } else { 1 };
        let kept = (one_run * runs).min(given / 4).max(one_run);
        given.is_zero() || self.started.elapsed() + kept >= given && (!self.is_resumed || self.judge.has_learned())
    }

    /// For the runs that take a slow result's time and name its pass.
    pub fn ends_measuring(&self) -> bool {
        let is_over =
            |given: Duration| !given.is_zero() && self.started.elapsed() >= given.saturating_add(LONGEST_OVERTIME);
        self.is_about_time() && self.given.is_some_and(is_over)
    }

    fn is_about_time(&self) -> bool {
        self.judge.oracle.failure().kind.is_about_time()
    }
}

/// For a report's experiments. A budget of 0 sets no limit: it asks for no search, and so for nothing but that.
pub fn time_left(budget: Option<Duration>, spent: Duration) -> Option<Duration> {
    let budget = budget.filter(|budget| !budget.is_zero())?;
    Some(budget.saturating_add(budget.min(LONGEST_OVERTIME)).saturating_sub(spent))
}

/// For the run that finds where a slow input's time goes. `None` if there is to be no search.
pub fn time_to_profile(budget: Option<Duration>) -> Option<Duration> {
    Some(budget.map_or(Duration::MAX, |budget| budget / 4)).filter(|time| !time.is_zero())
}

/// Does `work`, and sets `stop` meanwhile if `is_due` comes true.
pub fn stopping_when<T>(is_due: impl Fn() -> bool + Send, stop: &Cancel, work: impl FnOnce() -> T) -> T {
    thread::scope(|scope| {
        let (_working, done) = mpsc::channel::<()>();
        scope.spawn(move || {
            while !is_due() {
                if done.recv_timeout(Duration::from_millis(20)) != Err(RecvTimeoutError::Timeout) {
                    return;
                }
            }
            stop.cancel();
        });
        work()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overtime_is_a_minute_or_the_budget_again() {
        let left = |budget, spent| time_left(Some(Duration::from_secs(budget)), Duration::from_secs(spent));
        let seconds = [left(600, 100), left(600, 600), left(5, 6), left(5, 99), left(0, 99)];
        assert_eq!(seconds.map(|left| left.map(|left| left.as_secs())), [Some(560), Some(60), Some(4), Some(0), None]);
    }
}
