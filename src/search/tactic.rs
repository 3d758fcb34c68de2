//! The ways in which passes are tried, and the stages that order them.

use crate::passes::{Edit, Odds, Pass, Scene, Selection, Size};
use crate::spirv::Sweep;

/// Those edits of one pass that have the same odds, with or without the sweep.
pub struct Tactic {
    pub pass: &'static Pass,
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
        let tactic = |pass, odds, sweep, unlikely_edits| Self { pass, odds, sweep, unlikely_edits };
        let swept = selection.passes().flat_map(|pass| {
            [tactic(pass, pass.odds, Sweep::Dead, Some(false)), tactic(pass, Odds::Long, Sweep::Dead, Some(true))]
        });
        let unswept = selection.passes().filter(|pass| pass.retries_unswept);
        swept.chain(unswept.map(|pass| tactic(pass, Odds::Long, Sweep::Nothing, None))).collect()
    }

    pub fn edits(&self, scene: &Scene) -> Vec<Edit> {
        let mut edits = self.pass.edits(scene);
        edits.retain(|edit| self.unlikely_edits.is_none_or(|wanted| edit.is_unlikely == wanted));
        edits
    }

    /// A group this small is not worth a call of its own: its edits are tried one by one.
    pub fn smallest_group(&self) -> usize {
        if self.odds == Odds::Long { 8 } else { 2 }
    }
}
