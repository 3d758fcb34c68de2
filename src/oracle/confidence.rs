//! How many runs are enough. `docs/confidence.md` describes each number here.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::launch::Verdict;

/// A real use after free in IGC spares one compile in forty, which is too rare to notice and too common to ignore.
const TO_PASS: u32 = 3;
/// A failure that shows 7 times in 10 hides from this many runs less than once in a thousand.
const TO_START: u32 = 6;
/// The same for one that shows once in eight runs, as an edit or a switch can make an unsteady one do.
const TO_BE_SURE: u32 = 50;
/// For a module in doubt, and after a bare fault, which may be a use after free that a change only makes rarer.
pub const SAMPLE: u32 = 10;
/// An oracle that misses 30% of the time gets through this many repeats unnoticed once in a hundred jobs.
const REPEATS_IN_ALL: u32 = 13;
pub const STEPS_BETWEEN_REPEATS: u64 = 100;
/// Repeats of a slow run stop after about this long.
const PATIENCE: Duration = Duration::from_secs(120);
/// The chance that a flaky failure hides from all of a report's tries.
const ACCEPTED_RISK: f64 = 0.001;
/// The chance that [`Policy`] accepts a candidate that really has the failure.
const WANTED_RECALL: f64 = 0.95;
const MAX_NOES: u32 = 100;

/// What is known about how reliably a failure shows.
#[derive(Clone, Copy)]
pub struct Confidence {
    /// As `--tries` gives it.
    pub tries: Option<u32>,
    pub site: Site,
    pub(super) has_missed: bool,
}

/// Where a crash happens, if that is all that tells it from others.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Site {
    None,
    Fixed,
    Moving,
}

/// Why a module is run. `spent` is the time that its runs have taken so far, and `each` that of one run.
#[derive(Clone, Copy)]
pub enum Purpose {
    /// To say that it passes.
    Pass,
    /// The same for the input of `check`.
    Check {
        spent: Duration,
    },
    /// The same for the input of a reduction.
    Start {
        spent: Duration,
    },
    /// The same for the result of an earlier run.
    Resume,
    /// The same for a result that was written as text and read back.
    ReadBack(Policy),
    /// The same in a report, given the result's final repeats.
    Report(Tally),
    /// To say that an edit or a setting takes the failure away.
    Cure,
    /// To say that another release passes, or that the input passes with a setting that cures the result.
    Elsewhere {
        spent: Duration,
    },
    /// To say that a group is fixed, for one of its `modules`.
    Fixed {
        modules: usize,
        each: Duration,
    },
    /// To find all the sites of a crash.
    Sites {
        spent: Duration,
        has_moved: bool,
    },
    ControlOnInput {
        each: Duration,
    },
    ControlOnCandidate,
    FirstRepeats,
    FinalRepeats {
        so_far: u32,
    },
    /// At most, to measure how often the input fails.
    InputRate {
        has_failed: bool,
    },
    /// To say that modules which used to pass now all fail.
    LostDevice,
}

impl Confidence {
    pub fn new(tries: Option<u32>) -> Self {
        Self { tries, site: Site::None, has_missed: false }
    }

    /// After so many more runs in which a module that has been seen to fail did not.
    pub fn after_misses(self, misses: u32) -> Self {
        Self { has_missed: self.has_missed || misses > 0, ..self }
    }

    /// Whether one module has been seen both to fail and not to.
    pub fn is_flaky(self) -> bool {
        self.has_missed
    }

    pub fn runs(self, purpose: Purpose) -> u32 {
        let given_or = |usual: u32| self.tries.unwrap_or(usual);
        let at_least = |usual: u32| usual.max(self.tries.unwrap_or(0));
        let affordable = |each: Duration| PATIENCE.div_duration_f64(each) as u32;
        let (pass, is_steady) = (given_or(TO_PASS), !self.is_flaky() && self.site != Site::Moving);
        let clean = given_or(if self.site == Site::None { TO_PASS } else { SAMPLE });
        match purpose {
            Purpose::Check { spent } | Purpose::Start { spent } if spent > PATIENCE => given_or(2),
            Purpose::Pass | Purpose::Check { .. } => pass,
            Purpose::Start { .. } => given_or(TO_START),
            Purpose::Resume => at_least(if self.is_flaky() { 40 } else { TO_START }),
            Purpose::ReadBack(policy) => pass.max(2 * policy.noes),
            Purpose::Report(_) if is_steady => pass,
            Purpose::Report(seen) => {
                let miss_rate = f64::from(seen.misses() + 1) / f64::from(seen.runs + 1);
                let is_enough = |runs: &u32| miss_rate.powf(f64::from(*runs)) < ACCEPTED_RISK;
                (5..TO_BE_SURE).find(is_enough).unwrap_or(TO_BE_SURE).max(pass)
            }
            Purpose::Elsewhere { spent } if spent > PATIENCE => given_or(if is_steady { 1 } else { TO_START }),
            Purpose::Elsewhere { .. } if is_steady => pass,
            Purpose::Cure if is_steady => clean,
            Purpose::Cure | Purpose::Elsewhere { .. } => at_least(TO_BE_SURE),
            Purpose::Fixed { modules, each } => given_or(TO_BE_SURE.div_ceil(modules as u32).min(affordable(each))),
            Purpose::Sites { spent, .. } if self.site == Site::None || spent >= PATIENCE => 1,
            Purpose::Sites { has_moved: true, .. } => 16,
            Purpose::Sites { .. } | Purpose::LostDevice => TO_START,
            Purpose::ControlOnInput { each } => clean.min(affordable(each)).max(self.runs(Purpose::ControlOnCandidate)),
            Purpose::ControlOnCandidate => given_or(if self.site == Site::Moving { SAMPLE } else { 1 }),
            Purpose::FirstRepeats if self.is_flaky() => SAMPLE,
            Purpose::FirstRepeats => 1,
            Purpose::FinalRepeats { .. } if self.is_flaky() => 2 * SAMPLE,
            Purpose::FinalRepeats { so_far } => REPEATS_IN_ALL.saturating_sub(so_far).max(TO_PASS),
            Purpose::InputRate { has_failed } => at_least(if has_failed { 100 } else { 30 }),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub runs: u32,
    pub reproduced: u32,
}

impl Tally {
    pub fn count(&mut self, verdict: Verdict) {
        self.runs += 1;
        self.reproduced += u32::from(verdict == Verdict::Yes);
    }

    pub fn add(&mut self, other: Self) {
        self.runs += other.runs;
        self.reproduced += other.reproduced;
    }

    pub fn misses(self) -> u32 {
        self.runs - self.reproduced
    }
}

/// In the search, a candidate is asked about until it has `yeses` yeses or `noes` other answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Policy {
    pub yeses: u32,
    pub noes: u32,
}

impl Policy {
    pub const TRUSTING: Self = Self { yeses: 1, noes: 1 };

    /// What these answers settle, if anything.
    pub fn settle(self, answers: &[Verdict]) -> Option<Verdict> {
        let mut tally = Tally::default();
        answers.iter().copied().find(|&answer| {
            tally.count(answer);
            tally.reproduced == self.yeses || tally.misses() == self.noes
        })
    }

    /// For an oracle that has just been caught saying yes wrongly.
    pub fn warier(self) -> Self {
        Self { yeses: (self.yeses + 1).max(3), ..self }
    }

    /// With enough patience for the misses in `seen`, a tally of modules that really fail.
    pub fn patient_for(mut self, seen: Tally) -> Self {
        if seen.misses() == 0 {
            return self;
        }
        // A few runs are a small sample, so assume that the next one would have missed.
        let rate = f64::from(seen.reproduced) / f64::from(seen.runs + 1);
        self.noes = self.noes.max(2);
        while self.noes < MAX_NOES && self.recall(rate) < WANTED_RECALL {
            self.noes += 1;
        }
        self
    }

    /// The chance of a yes for a candidate that reproduces at `rate`: a negative binomial sum.
    fn recall(self, rate: f64) -> f64 {
        let mut term = rate.powf(f64::from(self.yeses));
        let mut sum = 0.0;
        for misses in 0..self.noes {
            sum += term;
            term *= (1.0 - rate) * f64::from(self.yeses + misses) / f64::from(misses + 1);
        }
        sum
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Verdict::{CannotTell, No, Yes};

    #[test]
    fn a_claim_takes_more_runs_the_less_steady_the_failure_is() {
        let at = |site| Confidence { site, ..Confidence::new(None) };
        let all = [
            at(Site::None),
            at(Site::Fixed),
            at(Site::Moving),
            at(Site::None).after_misses(1),
            Confidence::new(Some(7)),
        ];
        let runs = |purpose| all.map(|confidence| confidence.runs(purpose));
        assert_eq!(runs(Purpose::Pass), [3, 3, 3, 3, 7]);
        assert_eq!(runs(Purpose::Check { spent: 2 * PATIENCE }), [2, 2, 2, 2, 7]);
        assert_eq!(runs(Purpose::Cure), [3, 10, 50, 50, 7]);
        assert_eq!(runs(Purpose::ControlOnInput { each: PATIENCE / 4 }), [3, 4, 10, 3, 7]);
        assert_eq!(runs(Purpose::Report(Tally { runs: 20, reproduced: 10 })), [3, 3, 11, 11, 7]);
        assert_eq!(runs(Purpose::Fixed { modules: 4, each: PATIENCE / 99 }), [13, 13, 13, 13, 7]);
    }

    #[test]
    fn the_first_count_to_fill_settles_a_question() {
        let policy = Policy { yeses: 2, noes: 2 };
        assert_eq!(policy.settle(&[Yes, No]), None);
        assert_eq!(policy.settle(&[Yes, No, Yes, No]), Some(Yes));
        assert_eq!(policy.settle(&[No, Yes, CannotTell, Yes]), Some(CannotTell));
    }

    #[test]
    fn patience_follows_the_rate() {
        let noes = |reproduced| Policy::TRUSTING.patient_for(Tally { runs: 100, reproduced }).noes;
        assert_eq!([100, 99, 70, 20].map(noes), [1, 2, 3, 14]);
    }
}
