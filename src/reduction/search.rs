//! Runs the search and checks its answers: repeats the best module now and then, asks more often if the oracle
//! misses, and goes back when one has said yes wrongly. Every choice depends on step counts and journalled answers
//! alone, so a resumed run makes the same ones.

use std::ops::ControlFlow;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use rayon::prelude::*;

use super::Event;
use super::checkpoint::{Checkpoint, EarlierBests};

use super::judge::{Condition, JournalledOracle};
use super::lost_device::LostDeviceGuard;
use super::output::Output;
use super::repeats::{CutShort, Repeater};
use super::summary::{Point, Stopped};
use crate::launch::{Candidate, Digest, Verdict};
use crate::oracle::SlowRun;
use crate::oracle::confidence::{Purpose, SAMPLE, STEPS_BETWEEN_REPEATS, Tally};
use crate::process::Cancel;
use crate::search::{Repeats, Search, Step};

pub struct CheckedSearch<'a, 'job> {
    search: &'a Search<'a>,
    oracle: &'a JournalledOracle<'job>,
    output: &'a mut Output,
    tell: &'a mut dyn FnMut(Event),
    pub best: Arc<Candidate>,
    /// Kept because hashing a large module again is slow.
    best_digest: Digest,
    bests: EarlierBests,
    pub history: Vec<Point>,
    pub repeater: Repeater<'a, 'job>,
    guard: LostDeviceGuard,
    steps: u64,
    /// Ends the run that takes a slow result's time.
    late: &'a Cancel,
    /// That time, for the best module.
    pub slow_run: Option<SlowRun>,
}

impl<'a, 'job> CheckedSearch<'a, 'job> {
    pub fn new(
        search: &'a Search<'a>,
        oracle: &'a JournalledOracle<'job>,
        output: &'a mut Output,
        tell: &'a mut dyn FnMut(Event),
        input: Arc<Candidate>,
        late: &'a Cancel,
    ) -> Result<Self> {
        let history = vec![Point { oracle_calls: 0, instructions: input.module.instructions().len() }];
        let (repeater, guard) =
            (Repeater::new(oracle, search.jobs, search.stop.clone(), &input)?, LostDeviceGuard::default());
        Ok(Self {
            search,
            oracle,
            output,
            tell,
            best: input,
            best_digest: repeater.input.digest,
            bests: EarlierBests::default(),
            history,
            repeater,
            guard,
            steps: 0,
            late,
            slow_run: None,
        })
    }

    /// Reduces until no edit succeeds or the search is stopped, and returns the repeats of the result. The input passed
    /// `misses` times before it failed.
    pub fn run(&mut self, misses: u32) -> Result<(Stopped, Tally)> {
        self.repeater.seen.runs += misses;
        let ended = match unless_cut_short(self.run_to_the_end())? {
            Some(repeats) => (Stopped::Finished, repeats),
            None => (Stopped::Budget, self.confirm_early()?),
        };
        self.warn_if_anything_fails().map(|()| ended)
    }

    /// An oracle that has refused something and kept some code has shown that it can tell.
    fn warn_if_anything_fails(&mut self) -> Result<()> {
        let (oracle, module) = (self.oracle, &self.best.module);
        let can_tell = oracle.has_refused() && module.does_anything();
        if !can_tell && oracle.has_learned() && oracle.oracle.accepts_empty_module(module, oracle.interrupt)? {
            let advice = "the result says little; check that it looks for this failure and not just any";
            (self.tell)(Event::Warning(format!("the oracle also accepts an empty module, so {advice}")));
        }
        Ok(())
    }

    fn run_to_the_end(&mut self) -> Result<Tally> {
        loop {
            let policy = self.oracle.policy();
            let search = self.search;
            let first = self.first_repeats();
            let repeats = Repeats { first, last: self.final_repeats(first) };
            search.run(self.best.clone(), repeats, &mut |step| self.step(&step))?;
            ensure!(!search.stop.is_cancelled(), CutShort);
            if self.oracle.policy() != policy {
                continue;
            }
            // Another release's search took another way, and got further.
            if self.adopt_earlier()? {
                continue;
            }
            self.ensure_device_works()?;
            if self.return_to_other_devices()? || self.return_to_guilty_stage()? {
                continue;
            }
            self.take_time()?;
            let repeats = self.confirm(self.final_repeats(0))?;
            if self.oracle.policy() == policy {
                return Ok(repeats);
            }
        }
    }

    /// Of the input, while they are still to come.
    fn first_repeats(&self) -> u32 {
        if self.steps == 0 { self.repeater.confidence().runs(Purpose::FirstRepeats) } else { 0 }
    }

    /// After so many more of other modules.
    fn final_repeats(&self, more: u32) -> u32 {
        self.repeater.confidence().runs(Purpose::FinalRepeats { so_far: self.repeater.seen.runs + more })
    }

    fn step(&mut self, step: &Step) -> Result<ControlFlow<()>> {
        let (policy, first_repeats) = (self.oracle.policy(), self.first_repeats());
        self.steps += 1;
        if first_repeats > 0 {
            self.confirm(first_repeats)?;
            if self.oracle.policy() != policy {
                return Ok(ControlFlow::Break(()));
            }
        }
        let &Step { pass, candidate, digest, accepted, refused } = step;
        if accepted {
            self.adopt(candidate.clone(), *digest)?;
        }
        if refused {
            self.guard.note_refusal(&self.best, candidate, digest)?;
        }
        self.oracle.take_notes().into_iter().for_each(|note| (self.tell)(Event::Note(note)));
        let instructions = self.best.module.instructions().len();
        (self.tell)(Event::Step { pass, accepted, instructions, calls: self.oracle.calls() });
        if self.steps.is_multiple_of(STEPS_BETWEEN_REPEATS) {
            self.confirm(1)?;
        }
        Ok(if self.oracle.policy() == policy { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
    }

    fn adopt(&mut self, candidate: Arc<Candidate>, digest: Digest) -> Result<()> {
        self.oracle.check_interrupt()?;
        self.output.offer(&candidate, self.tell)?;
        self.bests.push(&candidate, digest)?;
        self.guard.note_replacement(&self.best, self.best_digest)?;
        let instructions = candidate.module.instructions().len();
        self.history.push(Point { oracle_calls: self.oracle.calls(), instructions });
        (self.best, self.best_digest, self.slow_run) = (candidate, digest, None);
        Ok(())
    }

    /// Takes an earlier run's result if this run has not caught up with it, and says whether it did.
    fn adopt_earlier(&mut self) -> Result<bool> {
        let Some(earlier) = self.output.earlier.clone() else { return Ok(false) };
        let digest = earlier.digest();
        self.adopt(earlier, digest).map(|()| true)
    }

    /// Makes an earlier module the best again, or else the input, and returns its size.
    fn go_back_to(&mut self, earlier: Option<Checkpoint>) -> Result<usize> {
        let earlier = earlier.as_ref().unwrap_or(&self.repeater.input);
        let (candidate, digest) = (earlier.restore()?, earlier.digest);
        self.adopt(Arc::new(candidate), digest)?;
        Ok(self.best.module.instructions().len())
    }

    /// If the best module no longer builds for a device that the input builds for, goes back to the last that does,
    /// holds the search to that device, and says so.
    fn return_to_other_devices(&mut self) -> Result<bool> {
        let (oracle, input, best, digest) = (self.oracle, &self.repeater.input, &self.best, &self.best_digest);
        let is_lost = |device| -> Result<bool> {
            Ok(*digest != input.digest
                && oracle.meets(Condition::BuildsFor(device), best, digest)? == Verdict::No
                && oracle.meets(Condition::BuildsFor(device), &input.restore()?, &input.digest)? == Verdict::Yes)
        };
        let each = oracle.oracle.other_devices().into_par_iter().map(|device| Ok(is_lost(device)?.then_some(device)));
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.search.jobs).build()?;
        let lost: Vec<_> = pool.install(|| each.collect::<Result<Vec<_>>>())?.into_iter().flatten().collect();
        if lost.is_empty() {
            return Ok(false);
        }
        let size = self.require(&lost.iter().copied().map(Condition::BuildsFor).collect::<Vec<_>>())?;
        let devices = lost.join(", ");
        (self.tell)(Event::Note(format!(
            "the input builds for {devices} and the result did not; going back to {size} instructions, and building \
             for that too from now on"
        )));
        Ok(true)
    }

    /// Likewise if another stage of the compiler is to blame for the best module than for the input: that is another
    /// bug. A site or a message has ruled that out already.
    fn return_to_guilty_stage(&mut self) -> Result<bool> {
        let (oracle, input, failure) = (self.oracle, &self.repeater.input, self.oracle.oracle.failure());
        if self.best_digest == input.digest
            || failure.describe().tells_cause
            || !failure.can_be_blamed_on(input.instructions)
        {
            return Ok(false);
        }
        // If it cannot be blamed, the end of the job says why.
        let Some(stage) = oracle.blame(&self.best, &self.best_digest, oracle.interrupt).unwrap_or_default().guilty_pass
        else {
            return Ok(false);
        };
        let Some(wanted) = oracle.blame_input(&input.restore()?).ok().and_then(|guilt| guilt.guilty_pass.as_ref())
        else {
            return Ok(false);
        };
        if oracle.meets(Condition::SameStage, &self.best, &self.best_digest)? != Verdict::No {
            return Ok(false);
        }
        let size = self.require(&[Condition::SameStage])?;
        (self.tell)(Event::Note(format!(
            "the input goes wrong in {wanted}, and the result in {stage}, which is another bug; going back to {size} \
             instructions, and blaming each candidate from now on"
        )));
        Ok(true)
    }

    /// Holds the search to these conditions, from the last module that meets them. Returns its size.
    fn require(&mut self, conditions: &[Condition]) -> Result<usize> {
        let oracle = self.oracle;
        oracle.require(conditions);
        let earlier = self.bests.go_back(|candidate, digest| {
            conditions.iter().try_fold(true, |all, &it| Ok(all && oracle.meets(it, candidate, digest)? != Verdict::No))
        })?;
        self.go_back_to(earlier)
    }

    /// Takes back what an oracle accepted once it had begun to accept everything.
    fn ensure_device_works(&mut self) -> Result<()> {
        if !self.guard.accepts_everything(self.oracle)? {
            return Ok(());
        }
        let trusted = self.guard.last_trusted.as_ref().unwrap_or(&self.repeater.input);
        let earlier = trusted.restore()?;
        self.output.write(&earlier, self.tell)?;
        self.oracle.forget_since(&trusted.digest)?;
        bail!(
            "modules that used to pass now fail too, so the device or the oracle has broken; the output is back at {} \
             instructions, from before that. Mend it and run the same command to carry on",
            earlier.module.instructions().len()
        )
    }

    /// With the budget spent, one run has to do if it shows the failure.
    fn confirm_early(&mut self) -> Result<Tally> {
        self.oracle.check_interrupt()?;
        if !self.adopt_earlier()? {
            self.ensure_device_works()?;
        }
        if self.oracle.oracle.input_guilt().is_some() {
            self.return_to_guilty_stage()?;
        }
        self.repeater.ignore_budget();
        let quick = if self.take_time()? { self.repeater.test_quickly(&self.best, &self.best_digest)? } else { None };
        quick.map_or_else(|| self.confirm(1), Ok)
    }

    /// Times a slow result, and says whether it still is. If not, that run is its next repeat: other work on the machine
    /// can make a module seem slow for minutes on end.
    fn take_time(&mut self) -> Result<bool> {
        let oracle = self.oracle.oracle;
        self.slow_run = oracle.time(&self.best, self.late)?;
        let is_quick = self.slow_run.is_some_and(|run| !oracle.config().criteria.is_slow(&run));
        if is_quick {
            self.oracle.record_miss(&self.best_digest)?;
        }
        Ok(!is_quick)
    }

    /// Repeats the best module, going back to the smallest earlier one that holds up. Returns the repeats of that one.
    fn confirm(&mut self, mut runs: u32) -> Result<Tally> {
        loop {
            let (holds_up, repeats) = self.repeater.test(&self.best, self.best_digest, runs)?;
            if holds_up {
                self.adjust_patience();
                return Ok(repeats);
            }
            self.oracle.set_policy(self.oracle.policy().warier());
            let earlier = self.bests.go_back(|candidate, digest| self.repeater.would_accept(candidate, digest))?;
            let (size, Tally { runs: tried, reproduced }) = (self.go_back_to(earlier)?, repeats);
            (self.tell)(Event::Warning(format!(
                "the oracle accepted a module that then failed in {reproduced} of {tried} runs; going back to {size} \
                 instructions, and asking more than once from now on"
            )));
            runs = runs.max(SAMPLE);
        }
    }

    fn adjust_patience(&mut self) {
        let (old, Tally { runs, reproduced }) = (self.oracle.policy(), self.repeater.seen);
        let new = old.patient_for(self.repeater.seen);
        if new != old {
            self.oracle.set_policy(new);
            (self.tell)(Event::Warning(format!(
                "the failure is flaky: it showed in {reproduced} of {runs} repeats, so a candidate now gets {} chances",
                new.noes
            )));
        }
    }
}

fn unless_cut_short<T>(result: Result<T>) -> Result<Option<T>> {
    result.map(Some).or_else(|error| if error.is::<CutShort>() { Ok(None) } else { Err(error) })
}
