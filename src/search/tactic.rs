//! The ways in which passes are tried, and the stages that order them.

use crate::passes::{Edit, Odds, Pass, Selection, Size};
use crate::spirv::Sweep;

/// Those edits of one pass that have the same odds, with or without the sweep.
pub struct Tactic {
    pub pass: &'static Pass,
    /// Among the selected passes.
    pub pass_index: usize,
    pub odds: Odds,
    pub sweep: Sweep,
    unlikely_edits: Option<bool>,
}

/// A stage tries the tactics with these odds or better, on edits that remove at least this share of the module and
/// this many instructions. An oracle call costs the same whatever it gains, so small gains wait for the large ones.
pub struct Stage {
    pub odds: Odds,
    share: f64,
    least: usize,
}

pub const STAGES: [Stage; 6] = [
    Stage { odds: Odds::Bold, share: 1.0 / 6.0, least: 0 },
    Stage { odds: Odds::Likely, share: 1.0 / 12.0, least: 0 },
    Stage { odds: Odds::Likely, share: 1.0 / 40.0, least: 0 },
    Stage { odds: Odds::Long, share: 1.0 / 40.0, least: 5 },
    Stage { odds: Odds::Likely, share: 0.0, least: 0 },
    Stage { odds: Odds::Long, share: 0.0, least: 0 },
];

impl Stage {
    pub fn is_coarse(&self) -> bool {
        self.share > 0.0
    }

    pub fn is_worth_a_call(&self, before: &Size, after: &Size) -> bool {
        after.gain_over(before) >= self.share && before.instructions - after.instructions >= self.least
    }
}

impl Tactic {
    pub fn all(selection: &Selection) -> Vec<Self> {
        let tactic =
            |(pass_index, pass), odds, sweep, unlikely_edits| Self { pass, pass_index, odds, sweep, unlikely_edits };
        let passes = || selection.passes().enumerate();
        let swept = passes().flat_map(|entry @ (_, pass)| {
            [tactic(entry, pass.odds, Sweep::Dead, Some(false)), tactic(entry, Odds::Long, Sweep::Dead, Some(true))]
        });
        let unswept = passes().filter(|(_, pass)| pass.retries_unswept);
        swept.chain(unswept.map(|entry| tactic(entry, Odds::Long, Sweep::Nothing, None))).collect()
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
