//! The ways in which passes are tried, and the stages that order them.

use super::Search;
use super::groups::Order;
use crate::passes::{Edit, Odds, Pass, Polish, Size};
use crate::spirv::Sweep;

/// Those edits of one pass that have the same odds, with or without the sweep.
pub struct Tactic {
    pub pass: &'static Pass,
    /// Among the selected passes.
    pub pass_index: usize,
    pub odds: Odds,
    pub sweep: Sweep,
    /// Set if its edits share a call with those of other such tactics.
    pub polish: Option<Polish>,
    unlikely_edits: Option<bool>,
}

/// A stage tries the tactics with these odds or better, on edits that remove at least this share of the module and
/// this many instructions. An oracle call costs the same whatever it gains, so small gains wait for the large ones.
pub struct Stage {
    pub odds: Odds,
    share: f64,
    least: usize,
}

/// In a module of up to this many instructions, few large edits are left to make.
pub const SMALL: usize = 48;
/// A smaller gain from polishing waits for the last stages, where all of it shares one call.
const LEAST_POLISHED_EARLY: usize = 16;

pub const STAGES: [Stage; 8] = [
    Stage { odds: Odds::Bold, share: 1.0 / 6.0, least: 0 },
    Stage { odds: Odds::Likely, share: 1.0 / 12.0, least: 0 },
    Stage { odds: Odds::Likely, share: 1.0 / 40.0, least: 0 },
    Stage { odds: Odds::Bold, share: 1.0 / 400.0, least: 5 },
    Stage { odds: Odds::Long, share: 1.0 / 40.0, least: 5 },
    Stage { odds: Odds::Likely, share: 0.0, least: 0 },
    Stage { odds: Odds::Long, share: 0.0, least: 0 },
    Stage { odds: Odds::Last, share: 0.0, least: 0 },
];

impl Stage {
    pub fn is_coarse(&self) -> bool {
        self.share > 0.0
    }

    /// Where calls are few, even an unlikely large edit is a better use of one.
    pub fn is_for_small_cuts(&self) -> bool {
        self.odds == Odds::Bold && self.least > 0
    }

    pub fn tries(&self, tactic: &Tactic, size: &Size) -> bool {
        (tactic.odds <= self.odds || tactic.polish.is_some() && tactic.pass.keeps_the_work)
            && !(self.is_coarse() && self.odds == Odds::Long && size.instructions <= SMALL)
    }

    /// An edit to an earlier value takes less with it, so its refusal rules out more.
    pub fn order(&self, tactic: &Tactic) -> Order {
        if tactic.odds == Odds::Long && !self.is_coarse() { Order::EarliestFirst } else { Order::LatestFirst }
    }

    pub fn is_worth_a_call(&self, tactic: &Tactic, before: &Size, after: &Size) -> bool {
        let least = if tactic.pass.polish.is_some() && self.is_coarse() { LEAST_POLISHED_EARLY } else { self.least };
        after.gain_over(before) >= self.share && before.instructions - after.instructions >= least
    }
}

impl Tactic {
    pub fn all(search: &Search) -> Vec<Self> {
        let tactic = |(pass_index, pass): (usize, &'static Pass), odds, sweep, unlikely_edits| {
            let joins = (search.is_about_time && pass.keeps_the_work).then_some(Polish::Risky);
            let polish = pass.polish.or(joins).filter(|_| odds < Odds::Long);
            Self { pass, pass_index, odds, sweep, polish, unlikely_edits }
        };
        let passes = || search.selection.passes().enumerate();
        let swept = passes().flat_map(|entry @ (_, pass)| {
            [
                tactic(entry, pass.odds, Sweep::Dead, Some(false)),
                tactic(entry, pass.longest_odds(), Sweep::Dead, Some(true)),
            ]
        });
        let unswept = passes().filter(|(_, pass)| pass.retries_unswept.is_some());
        let mut all: Vec<_> =
            swept.chain(unswept.map(|entry| tactic(entry, Odds::Long, Sweep::Nothing, None))).collect();
        // Any other edit uses up the time that the input has to spare, after which noise refuses these too.
        if search.is_about_time {
            all.sort_by_key(|tactic| tactic.polish.is_none());
        }
        all
    }

    /// Whether this edit of its pass is one of its own.
    pub fn takes(&self, edit: &Edit) -> bool {
        self.unlikely_edits.is_none_or(|wanted| edit.is_unlikely == wanted)
    }

    /// A group this small is not worth a call of its own: its edits are tried one by one.
    pub fn smallest_group(&self) -> usize {
        if self.odds == Odds::Long { 8 } else { 2 }
    }
}
