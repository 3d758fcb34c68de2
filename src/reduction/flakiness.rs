//! How often a failure reproduces, and how many answers it then takes to settle a question.

use serde::Serialize;

use crate::oracle::Verdict;

/// The chance that [`Policy`] accepts a candidate that really has the failure.
const WANTED_RECALL: f64 = 0.95;
const MAX_NOES: u32 = 100;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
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

/// A candidate is asked about until it has `yeses` yeses or `noes` other answers.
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
