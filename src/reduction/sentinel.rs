//! Notices an oracle that has begun to say yes to everything, as it does once a device is lost for good.
//!
//! A fresh refusal shows that the oracle could still tell modules apart when it accepted the best one. Nearly every
//! job ends with one. If not, some modules that it refused earlier are put to it again.

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::checkpoint::Checkpoint;
use super::judge::JournalledOracle;
use crate::launch::{Candidate, Digest};
use crate::oracle::Verdict;

/// Several, since a flaky oracle may have refused one wrongly.
const REFUSALS_KEPT: usize = 3;
const YESES_FOR_ALARM: usize = 6;

#[derive(Default)]
pub struct Sentinel {
    refused: FxHashSet<Digest>,
    first_refused: Vec<Checkpoint>,
    best_is_vouched_for: bool,
    /// The last of the earlier best modules that was.
    pub last_vouched_for: Option<Checkpoint>,
}

impl Sentinel {
    pub fn hear_refusal(&mut self, best: &Candidate, candidate: &Candidate, digest: &Digest) -> Result<()> {
        // A candidate that has lost the last entry point may never reach the device, so its refusal shows nothing.
        if has_entry_point(best) && !has_entry_point(candidate) || !self.refused.insert(*digest) {
            return Ok(());
        }
        self.best_is_vouched_for = true;
        if self.first_refused.len() < REFUSALS_KEPT {
            self.first_refused.push(Checkpoint::save(candidate, *digest)?);
        }
        Ok(())
    }

    /// Call it before another module takes the place of `best`.
    pub fn leave(&mut self, best: &Candidate, digest: Digest) -> Result<()> {
        if std::mem::take(&mut self.best_is_vouched_for) {
            self.last_vouched_for = Some(Checkpoint::save(best, digest)?);
        }
        Ok(())
    }

    pub fn accepts_everything(&self, oracle: &JournalledOracle) -> Result<bool> {
        let is_still_refused = |kept: &&Checkpoint| oracle.was_refused(&kept.digest);
        let refused: Vec<_> = self.first_refused.iter().filter(is_still_refused).collect();
        if self.best_is_vouched_for || refused.is_empty() {
            return Ok(false);
        }
        for kept in refused.into_iter().cycle().take(YESES_FOR_ALARM) {
            if oracle.off_the_record(&kept.restore()?)? != Verdict::Yes {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn has_entry_point(candidate: &Candidate) -> bool {
    candidate.module.entry_points().next().is_some()
}
