//! The time that one run of a batch has.

use std::time::{Duration, Instant};

/// How long the last confirmations and reports may overrun the budget.
const GRACE: Duration = Duration::from_secs(120);
/// The part of the budget that reductions leave for reports.
const REPORTS_PART: f64 = 0.1;
/// Less time than this is not worth starting a reduction for.
pub(super) const LEAST_USEFUL: Duration = Duration::from_millis(100);

pub struct Budget {
    pub started: Instant,
    /// With none, the methods give no limit either.
    pub total: Option<Duration>,
}

impl Budget {
    /// For checks and reductions, which leave some if `reports` follow.
    pub(super) fn left(&self, reports: bool) -> Option<Duration> {
        let total = self.total?;
        let kept = if reports { total.mul_f64(REPORTS_PART) } else { Duration::ZERO };
        Some((total - kept).saturating_sub(self.started.elapsed()))
    }

    /// Until whatever still runs is killed.
    pub(super) fn left_with_grace(&self) -> Option<Duration> {
        Some(self.total?.saturating_add(GRACE).saturating_sub(self.started.elapsed()))
    }
}
