//! The oracle behind the journal: an answer on record is never paid for again.

use std::path::Path;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;
use sha2::{Digest as _, Sha256};

use super::journal::{Asked, Journal};
use super::other_failures;
use crate::launch::{Candidate, Digest, Trace, Verdict};
use crate::oracle::confidence::Policy;
use crate::oracle::{Build, Margin, Oracle};
use crate::process::{Cancel, lock};
use crate::search::Judge;
use crate::targets::Guilt;

pub struct JournalledOracle<'a> {
    pub oracle: &'a Oracle,
    other_failures: &'a Path,
    pub interrupt: &'a Cancel,
    other_calls: u64,
    state: Mutex<State<'a>>,
}

struct State<'a> {
    journal: &'a mut Journal,
    policy: Policy,
    /// How many of a candidate's repeats this run has used.
    repeats_used: FxHashMap<Digest, usize>,
    latest_yes_took: Duration,
    has_learned: bool,
    conditions: Vec<Condition>,
    notes: Vec<String>,
    latest_guilt: Option<(Digest, Guilt)>,
}

/// What a result must keep of the input, besides its failure. Most results do, so candidates are asked only once one has not.
#[derive(Clone, Copy)]
pub enum Condition {
    /// Or else fails there in the pinned way.
    BuildsFor(&'static str),
    /// The same stage of the compiler is to blame.
    SameStage,
}

impl Condition {
    /// Where the journal keeps a candidate's answer.
    fn key(self, digest: &Digest) -> (Asked, Digest) {
        match self {
            Self::BuildsFor(device) => {
                (Asked::OtherDevice, Sha256::new().chain_update(digest).chain_update(device).finalize().into())
            }
            Self::SameStage => (Asked::SameStage, *digest),
        }
    }
}

impl<'a> JournalledOracle<'a> {
    /// `other_failures` is the folder for their examples. `other_calls` were made for the job, but not by `oracle`.
    pub fn new(
        oracle: &'a Oracle,
        journal: &'a mut Journal,
        other_failures: &'a Path,
        interrupt: &'a Cancel,
        other_calls: u64,
    ) -> Self {
        let (repeats_used, latest_yes_took, has_learned, conditions, notes, latest_guilt) = Default::default();
        let policy = Policy::TRUSTING;
        let state =
            State { journal, policy, repeats_used, latest_yes_took, has_learned, conditions, notes, latest_guilt };
        Self { oracle, other_failures, interrupt, other_calls, state: Mutex::new(state) }
    }

    /// What the user has yet to be told.
    pub fn take_notes(&self) -> Vec<String> {
        std::mem::take(&mut self.state().notes)
    }

    fn state(&self) -> MutexGuard<'_, State<'a>> {
        lock(&self.state)
    }

    pub fn calls(&self) -> u64 {
        self.other_calls + self.oracle.calls()
    }

    pub fn policy(&self) -> Policy {
        self.state().policy
    }

    /// The search must start again afterwards: what it has heard no longer holds.
    pub fn set_policy(&self, policy: Policy) {
        self.state().policy = policy;
    }

    /// As for [`Self::set_policy`], the search must start again afterwards.
    pub fn require(&self, conditions: &[Condition]) {
        self.state().conditions.extend(conditions);
    }

    /// Only a no rules a candidate out.
    pub fn meets(&self, condition: Condition, candidate: &Candidate, digest: &Digest) -> Result<Verdict> {
        self.ask_about(condition, candidate, digest, self.interrupt)
    }

    /// Learns the stage that [`Condition::SameStage`] asks for.
    pub fn blame_input(&self, input: &Candidate) -> Result<&Guilt> {
        self.oracle.blame_input(input, self.interrupt)
    }

    pub fn blame(&self, candidate: &Candidate, digest: &Digest, cancel: &Cancel) -> Result<Guilt> {
        if let Some((_, guilt)) = self.state().latest_guilt.as_ref().filter(|(latest, _)| latest == digest) {
            return Ok(guilt.clone());
        }
        let guilt = self.oracle.blame(candidate, cancel)?;
        self.check_interrupt()?;
        ensure!(!cancel.is_cancelled(), "the budget is spent");
        self.state().latest_guilt = Some((*digest, guilt.clone()));
        Ok(guilt)
    }

    /// Whether it passed, as far as the search has heard.
    pub fn was_refused(&self, digest: &Digest) -> bool {
        self.state().shows_failure(digest) == Some(Verdict::No)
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
        let recorded = state.journal.answers(Asked::Repeat, digest).get(used - 1).copied();
        drop(state);
        recorded.map_or_else(|| self.ask(Asked::Repeat, candidate, digest, self.interrupt), Ok)
    }

    /// Makes the next repeat of this candidate a real call.
    pub fn skip_recorded_repeats(&self, digest: &Digest) {
        let mut state = self.state();
        let recorded = state.journal.answers(Asked::Repeat, digest).len();
        state.repeats_used.insert(*digest, recorded);
    }

    /// Makes a run that did not fail the next repeat of this candidate.
    pub fn record_miss(&self, digest: &Digest) -> Result<()> {
        self.skip_recorded_repeats(digest);
        self.state().journal.record(Asked::Repeat, digest, Verdict::No)
    }

    /// Lets the latest `count` repeats of this candidate be used again.
    pub fn reuse_repeats(&self, digest: &Digest, count: u32) {
        self.state().repeats_used.entry(*digest).and_modify(|used| *used -= count as usize);
    }

    /// Whether the search has had a no, in this run or an earlier one.
    pub fn has_refused(&self) -> bool {
        self.state().journal.has_refusal()
    }

    /// Whether this run has put an answer on record, so that the next would start further on.
    pub fn has_learned(&self) -> bool {
        self.state().has_learned
    }

    pub fn forget_since_last_yes(&self) -> Result<()> {
        self.state().journal.forget_since_last_yes()
    }

    pub fn forget_since(&self, accepted: &Digest) -> Result<()> {
        self.state().journal.forget_since(accepted)
    }

    /// How the oracle answers now, whatever it said before. The journal does not hear of it.
    pub fn ask_afresh(&self, candidate: &Candidate) -> Result<Verdict> {
        let (verdict, _) = self.oracle.judge(candidate, Margin::Required, self.interrupt)?;
        self.check_interrupt().map(|()| verdict)
    }

    fn ask(&self, purpose: Asked, candidate: &Candidate, digest: &Digest, cancel: &Cancel) -> Result<Verdict> {
        let started = Instant::now();
        let margin = if purpose == Asked::Search { Margin::Required } else { Margin::None };
        let (verdict, other) = self.oracle.judge(candidate, margin, cancel)?;
        self.check_interrupt()?;
        // A call that was cut short says nothing, but a yes can only come from one that finished. Repeats are
        // counted, so keeping only their yeses would be unfair.
        if verdict == Verdict::Yes && purpose == Asked::Search || !cancel.is_cancelled() {
            let mut state = self.state();
            // Saved first: with its verdict on record, the candidate never runs again.
            if let Some(other) = other {
                let notes = other_failures::keep(self.other_failures, state.journal, &other, candidate)?;
                state.notes.extend(notes);
            }
            state.journal.record(purpose, digest, verdict)?;
            state.has_learned = true;
            if verdict == Verdict::Yes {
                state.latest_yes_took = started.elapsed();
            }
        }
        Ok(verdict)
    }

    fn ask_about(
        &self,
        condition: Condition,
        candidate: &Candidate,
        digest: &Digest,
        cancel: &Cancel,
    ) -> Result<Verdict> {
        let (purpose, key) = condition.key(digest);
        if let Some(&verdict) = self.state().journal.answers(purpose, &key).first() {
            return Ok(verdict);
        }
        let holds = match condition {
            Condition::BuildsFor(device) => match self.oracle.build_for(device, candidate, cancel)? {
                Build::Succeeds => Some(true),
                Build::FailsOtherwise => Some(false),
                Build::FailsTheSameWay | Build::UnknownDevice => None,
            },
            Condition::SameStage => {
                let guilt = self.blame(candidate, digest, self.interrupt).unwrap_or_default();
                self.oracle.input_guilt().and_then(|input| guilt.has_stage_of(input))
            }
        };
        let verdict = holds.map_or(Verdict::CannotTell, |holds| if holds { Verdict::Yes } else { Verdict::No });
        self.check_interrupt()?;
        if !cancel.is_cancelled() {
            self.state().journal.record(purpose, &key, verdict)?;
        }
        Ok(verdict)
    }
}

impl State<'_> {
    fn shows_failure(&self, digest: &Digest) -> Option<Verdict> {
        self.policy.settle(self.journal.answers(Asked::Search, digest))
    }

    /// The verdict, or else what it waits for: an answer to this condition, or with `None` a run of the oracle.
    fn settle(&self, digest: &Digest) -> Result<Verdict, Option<Condition>> {
        let verdict = self.shows_failure(digest).ok_or(None)?;
        for &condition in self.conditions.iter().filter(|_| verdict == Verdict::Yes) {
            let (purpose, key) = condition.key(digest);
            if *self.journal.answers(purpose, &key).first().ok_or(Some(condition))? == Verdict::No {
                return Ok(Verdict::No);
            }
        }
        Ok(verdict)
    }
}

impl Judge for JournalledOracle<'_> {
    fn judge(&self, candidate: &Candidate, digest: &Digest, cancel: &Cancel) -> Result<Verdict> {
        loop {
            let settled = self.state().settle(digest);
            match settled {
                Ok(verdict) => return Ok(verdict),
                Err(_) if cancel.is_cancelled() => return Ok(Verdict::CannotTell),
                Err(None) => self.ask(Asked::Search, candidate, digest, cancel)?,
                Err(Some(condition)) => self.ask_about(condition, candidate, digest, cancel)?,
            };
        }
    }

    fn repeat_ahead(&self, candidate: &Candidate, digest: &Digest, nth: u32, cancel: &Cancel) -> Result<()> {
        let state = self.state();
        let used = state.repeats_used.get(digest).copied().unwrap_or(0);
        let is_on_record = state.journal.answers(Asked::Repeat, digest).len() > used + nth as usize;
        drop(state);
        if is_on_record { Ok(()) } else { self.ask(Asked::Repeat, candidate, digest, cancel).map(drop) }
    }

    fn recall(&self, digest: &Digest) -> Option<Verdict> {
        self.state().settle(digest).ok()
    }

    fn recall_gate(&self, step: &Digest) -> Option<bool> {
        self.state().journal.answers(Asked::Gate, step).first().map(|&verdict| verdict == Verdict::Yes)
    }

    fn record_gate(&self, step: &Digest, passed: bool) -> Result<()> {
        if self.recall_gate(step).is_some() {
            return Ok(());
        }
        self.state().journal.record(Asked::Gate, step, if passed { Verdict::Yes } else { Verdict::No })
    }

    fn trace(&self, candidate: &Candidate) -> Option<Trace> {
        self.oracle.trace(candidate)
    }
}
