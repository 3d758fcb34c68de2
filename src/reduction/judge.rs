//! The oracle behind the journal: an answer on record is never paid for again.

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;

use super::flakiness::Policy;
use super::journal::{Journal, Purpose};
use crate::launch::{Candidate, Digest, Trace};
use crate::oracle::{Oracle, Verdict};
use crate::process::{Cancel, lock};
use crate::search::Judge;

pub struct JournalledOracle<'a> {
    oracle: &'a Oracle,
    interrupt: &'a Cancel,
    other_calls: u64,
    state: Mutex<State<'a>>,
}

struct State<'a> {
    journal: &'a mut Journal,
    policy: Policy,
    /// How many of a candidate's repeats this run has used.
    repeats_used: FxHashMap<Digest, usize>,
    latest_yes_took: Duration,
}

impl<'a> JournalledOracle<'a> {
    /// `other_calls` were made for the job, but not by `oracle`.
    pub fn new(oracle: &'a Oracle, journal: &'a mut Journal, interrupt: &'a Cancel, other_calls: u64) -> Self {
        let (repeats_used, latest_yes_took) = Default::default();
        let state = Mutex::new(State { journal, policy: Policy::TRUSTING, repeats_used, latest_yes_took });
        Self { oracle, interrupt, other_calls, state }
    }

    fn state(&self) -> MutexGuard<'_, State<'a>> {
        lock(&self.state)
    }

    pub fn calls(&self) -> u64 {
        self.other_calls + self.oracle.calls()
    }

    /// As `--tries` asks.
    pub fn tries(&self) -> u32 {
        self.oracle.spec().tries.unwrap_or(0)
    }

    pub fn policy(&self) -> Policy {
        self.state().policy
    }

    /// The search must start again afterwards: what it has heard no longer holds.
    pub fn set_policy(&self, policy: Policy) {
        self.state().policy = policy;
    }

    /// About what it will cost to confirm the best module.
    pub fn latest_yes_took(&self) -> Duration {
        self.state().latest_yes_took
    }

    pub fn check_interrupt(&self) -> Result<()> {
        ensure!(!self.interrupt.is_cancelled(), "interrupted");
        Ok(())
    }

    /// One more answer about this candidate, independent of all that this run has used.
    pub fn repeat(&self, candidate: &Candidate, digest: &Digest) -> Result<Verdict> {
        let mut state = self.state();
        let used = *state.repeats_used.entry(*digest).and_modify(|used| *used += 1).or_insert(1);
        let recorded = state.journal.answers(Purpose::Repeat, digest).get(used - 1).copied();
        drop(state);
        recorded.map_or_else(|| self.ask(Purpose::Repeat, candidate, digest, self.interrupt), Ok)
    }

    /// Makes the next repeat of this candidate a real call.
    pub fn skip_recorded_repeats(&self, digest: &Digest) {
        let mut state = self.state();
        let recorded = state.journal.answers(Purpose::Repeat, digest).len();
        state.repeats_used.insert(*digest, recorded);
    }

    pub fn forget_since_last_yes(&self) -> Result<()> {
        self.state().journal.forget_since_last_yes()
    }

    pub fn forget_since(&self, accepted: &Digest) -> Result<()> {
        self.state().journal.forget_since(accepted)
    }

    /// How the oracle answers now, whatever it said before.
    pub fn off_the_record(&self, candidate: &Candidate) -> Result<Verdict> {
        let verdict = self.oracle.judge(candidate, self.interrupt)?;
        self.check_interrupt().map(|()| verdict)
    }

    fn ask(&self, purpose: Purpose, candidate: &Candidate, digest: &Digest, cancel: &Cancel) -> Result<Verdict> {
        let started = Instant::now();
        let verdict = self.oracle.judge(candidate, cancel)?;
        self.check_interrupt()?;
        // A call that was cut short says nothing, but a yes can only come from one that finished.
        if verdict == Verdict::Yes || !cancel.is_cancelled() {
            let mut state = self.state();
            state.journal.record(purpose, digest, verdict)?;
            if verdict == Verdict::Yes {
                state.latest_yes_took = started.elapsed();
            }
        }
        Ok(verdict)
    }
}

impl Judge for JournalledOracle<'_> {
    fn judge(&self, candidate: &Candidate, digest: &Digest, cancel: &Cancel) -> Result<Verdict> {
        loop {
            match self.recall(digest) {
                Some(verdict) => return Ok(verdict),
                None if cancel.is_cancelled() => return Ok(Verdict::CannotTell),
                None => self.ask(Purpose::Search, candidate, digest, cancel)?,
            };
        }
    }

    fn recall(&self, digest: &Digest) -> Option<Verdict> {
        let state = self.state();
        state.policy.settle(state.journal.answers(Purpose::Search, digest))
    }

    fn trace(&self, candidate: &Candidate) -> Option<Trace> {
        self.oracle.trace(candidate)
    }
}
