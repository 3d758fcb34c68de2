//! Notices an oracle that has begun to say yes to everything, as it does once a device is lost for good.
//!
//! A fresh refusal shows that the oracle could still tell modules apart when it accepted the best one. Nearly every
//! job ends with one. If not, some modules that it refused earlier are put to it again.

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::checkpoint::Checkpoint;
use super::judge::JournalledOracle;
use crate::launch::{Candidate, Digest, Verdict};
use crate::oracle::confidence::Purpose;

/// Several, since a flaky oracle may have refused one wrongly.
const REFUSALS_KEPT: usize = 3;

#[derive(Default)]
pub struct LostDeviceGuard {
    refused: FxHashSet<Digest>,
    first_refused: Vec<Checkpoint>,
    /// Whether the oracle has refused a new module since it accepted the best one.
    has_refused_since_best: bool,
    /// The latest earlier best module after which it did.
    pub last_trusted: Option<Checkpoint>,
}

impl LostDeviceGuard {
    pub fn note_refusal(&mut self, best: &Candidate, candidate: &Candidate, digest: &Digest) -> Result<()> {
        // A candidate that has lost the last entry point may never reach the device, so its refusal shows nothing.
        if has_entry_point(best) && !has_entry_point(candidate) || !self.refused.insert(*digest) {
            return Ok(());
        }
        self.has_refused_since_best = true;
        if self.first_refused.len() < REFUSALS_KEPT {
            self.first_refused.push(Checkpoint::save(candidate, *digest)?);
        }
        Ok(())
    }

    /// Call it before another module takes the place of `best`.
    pub fn note_replacement(&mut self, best: &Candidate, digest: Digest) -> Result<()> {
        if std::mem::take(&mut self.has_refused_since_best) {
            self.last_trusted = Some(Checkpoint::save(best, digest)?);
        }
        Ok(())
    }

    pub fn accepts_everything(&self, oracle: &JournalledOracle) -> Result<bool> {
        let is_still_refused = |kept: &&Checkpoint| oracle.was_refused(&kept.digest);
        let refused: Vec<_> = self.first_refused.iter().filter(is_still_refused).collect();
        if self.has_refused_since_best || refused.is_empty() {
            return Ok(false);
        }
        for kept in refused.into_iter().cycle().take(oracle.oracle.confidence().runs(Purpose::LostDevice) as usize) {
            if oracle.ask_afresh(&kept.restore()?)? != Verdict::Yes {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn has_entry_point(candidate: &Candidate) -> bool {
    candidate.module.entry_points().next().is_some()
}
