//! A request to give up on work whose answer is no longer wanted.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

/// Clones share one flag.
#[derive(Clone, Debug, Default)]
pub struct Cancel {
    flag: Arc<AtomicBool>,
    not_before: Option<Instant>,
}

impl Cancel {
    pub fn cancel(&self) {
        self.flag.store(true, Ordering::Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.flag.load(Ordering::Relaxed) && self.not_before.is_none_or(|moment| Instant::now() >= moment)
    }

    /// A clone that shows the request only from `moment` on.
    pub fn not_before(&self, moment: Instant) -> Self {
        Self { not_before: Some(moment), ..self.clone() }
    }
}
