//! Runs a module again, to learn whether it fails as often as the input does.

use std::fmt;

use anyhow::{Result, bail, ensure};
use rayon::prelude::*;

use super::checkpoint::Checkpoint;

use super::judge::JournalledOracle;
use crate::launch::{Candidate, Digest, Verdict};
use crate::oracle::confidence::{Confidence, Purpose, SAMPLE, Tally};
use crate::process::Cancel;

/// The error for repeats that were cut short. Those that were made are on record for the next run.
#[derive(Debug)]
pub struct CutShort;

impl fmt::Display for CutShort {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("the budget is spent")
    }
}

pub struct Repeater<'a, 'job> {
    oracle: &'a JournalledOracle<'job>,
    jobs: usize,
    stop: Cancel,
    /// The repeats of modules that are taken to fail.
    pub seen: Tally,
    /// Those of modules that did not hold up.
    rejected: Tally,
    pub input: Checkpoint,
    input_rate: Option<Tally>,
}

impl<'a, 'job> Repeater<'a, 'job> {
    pub fn new(oracle: &'a JournalledOracle<'job>, jobs: usize, stop: Cancel, input: &Candidate) -> Result<Self> {
        let input = Checkpoint::save(input, input.digest())?;
        Ok(Self { oracle, jobs, stop, seen: Tally::default(), rejected: Tally::default(), input, input_rate: None })
    }

    /// From this run's repeats alone. A resumed run has later ones on record, which must not change its choices.
    pub fn confidence(&self) -> Confidence {
        self.oracle.oracle.confidence().after_misses(self.seen.misses() + self.rejected.misses())
    }

    /// Whether the candidate holds up, and in which runs: this many, or more if it misses.
    pub fn test(&mut self, candidate: &Candidate, digest: Digest, runs: u32) -> Result<(bool, Tally)> {
        let mut repeats = Tally::default();
        self.repeat(candidate, &digest, &mut repeats, runs)?;
        let holds_up = self.holds_up(candidate, &digest, &mut repeats)?;
        if holds_up { &mut self.seen } else { &mut self.rejected }.add(repeats);
        Ok((holds_up, repeats))
    }

    /// For the last word on a result once the search has been stopped, which takes the time that it takes.
    pub fn ignore_budget(&mut self) {
        self.stop = Cancel::default();
    }

    /// Runs until it fails, as often as the search would have tried. If it does not, it needs [`Self::test`].
    pub fn test_quickly(&self, candidate: &Candidate, digest: &Digest) -> Result<Option<Tally>> {
        let (policy, mut repeats) = (self.oracle.policy(), Tally::default());
        let least = if *digest == self.input.digest { self.confidence().runs(Purpose::Pass) } else { 1 };
        self.oracle.skip_recorded_repeats(digest);
        while repeats.reproduced == 0 && repeats.runs < policy.noes.max(least) {
            repeats.count(self.oracle.repeat(candidate, digest)?);
        }
        self.oracle.reuse_repeats(digest, repeats.runs);
        Ok(Some(repeats).filter(|repeats| repeats.reproduced > 0 && (policy.yeses == 1 || repeats.misses() == 0)))
    }

    /// Whether the search would accept the candidate now, from repeats alone.
    pub fn would_accept(&self, candidate: &Candidate, digest: &Digest) -> Result<bool> {
        let (policy, mut answers) = (self.oracle.policy().patient_for(self.seen), Vec::new());
        loop {
            answers.push(self.oracle.repeat(candidate, digest)?);
            if let Some(verdict) = policy.settle(&answers) {
                return Ok(verdict == Verdict::Yes);
            }
        }
    }

    /// A module in doubt holds up if it fails more often than not, or at least half as often as the input.
    fn holds_up(&mut self, candidate: &Candidate, digest: &Digest, repeats: &mut Tally) -> Result<bool> {
        if repeats.misses() > 0 {
            self.repeat(candidate, digest, repeats, SAMPLE)?;
        }
        if repeats.reproduced > repeats.misses() {
            return Ok(true);
        }
        let input = self.input_rate()?;
        if *digest == self.input.digest {
            return Ok(true);
        }
        self.repeat(candidate, digest, repeats, input.runs)?;
        Ok(2 * repeats.reproduced * input.runs >= input.reproduced * repeats.runs)
    }

    fn input_rate(&mut self) -> Result<Tally> {
        if let Some(rate) = self.input_rate {
            return Ok(rate);
        }
        let input = self.input.restore()?;
        let mut rate = Tally::default();
        let most_runs = |rate: Tally| self.confidence().runs(Purpose::InputRate { has_failed: rate.reproduced > 0 });
        while rate.reproduced < SAMPLE && rate.runs < most_runs(rate) {
            rate.count(self.once(&input, &self.input.digest)?);
        }
        if rate.reproduced == 0 {
            self.oracle.forget_since_last_yes()?;
            bail!(
                "the input itself no longer fails (0 of {} runs), so the oracle or the device has changed; \
                 mend it and run the same command to carry on, or raise --timeout if it has become slow",
                rate.runs
            );
        }
        self.seen.add(rate);
        Ok(*self.input_rate.insert(rate))
    }

    fn once(&self, candidate: &Candidate, digest: &Digest) -> Result<Verdict> {
        ensure!(!self.stop.is_cancelled(), CutShort);
        self.oracle.repeat(candidate, digest)
    }

    /// Repeats do not depend on one another, so they use all the jobs.
    fn repeat(&self, candidate: &Candidate, digest: &Digest, tally: &mut Tally, runs_in_all: u32) -> Result<()> {
        let runs = tally.runs..runs_in_all;
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.jobs.min(runs.len()).max(1)).build()?;
        let each = runs.into_par_iter().with_max_len(1).map(|_| self.once(candidate, digest));
        pool.install(|| each.collect::<Result<Vec<_>>>())?.into_iter().for_each(|verdict| tally.count(verdict));
        Ok(())
    }
}
