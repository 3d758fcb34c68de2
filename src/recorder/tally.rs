//! Which launches are wanted, and the count of those that were not kept.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::format::{LeftOut, Summary};
use crate::launch::Digest;

#[derive(Clone)]
pub struct Limits {
    /// Parts of names. With none, every kernel is wanted.
    pub kernels: Vec<String>,
    /// The index of the first launch that is wanted.
    pub from: u64,
    pub launches_per_kernel: u64,
    pub bytes: u64,
    /// For which the application may be held up at a time.
    pub wait_seconds: u32,
}

/// Kernels of one name in different programs have a cap each.
pub type KernelKey = (Option<Digest>, String);

#[derive(Default)]
pub struct Tally {
    launches: u64,
    last_kernel: Option<String>,
    /// Those that the application was held up for, even if they were then not kept.
    attempts: FxHashMap<KernelKey, u64>,
    /// The count and the first index, by kernel and reason.
    left_out: BTreeMap<(String, String), (u64, u64)>,
}

impl Limits {
    fn picks(&self, kernel: &str) -> bool {
        self.kernels.is_empty() || self.kernels.iter().any(|part| kernel.contains(part))
    }
}

impl Tally {
    /// Gives the launch its index.
    pub fn count(&mut self, kernel: &str) -> u64 {
        self.last_kernel = Some(kernel.into());
        self.launches += 1;
        self.launches - 1
    }

    /// Why the user does not want it.
    pub fn objection(&self, limits: &Limits, index: u64, key: &KernelKey) -> Option<String> {
        if !limits.picks(&key.1) {
            return Some("--kernel did not pick it".into());
        }
        if index < limits.from {
            return Some(format!("it came before --from {}", limits.from));
        }
        let cap = limits.launches_per_kernel;
        (self.attempts_left(limits, key) == 0)
            .then(|| format!("over the cap of {cap} for each kernel (--max-launches)"))
    }

    fn attempts_left(&self, limits: &Limits, key: &KernelKey) -> u64 {
        limits.launches_per_kernel.saturating_sub(self.attempts.get(key).copied().unwrap_or(0))
    }

    /// Among how many of the kernel's next launches the wanted ones are.
    pub fn room(&self, limits: &Limits, key: &KernelKey) -> u64 {
        let unwanted = limits.from.saturating_sub(self.launches);
        if limits.picks(&key.1) { self.attempts_left(limits, key).saturating_add(unwanted) } else { 0 }
    }

    pub fn attempt(&mut self, key: KernelKey) {
        *self.attempts.entry(key).or_default() += 1;
    }

    pub fn leave_out(&mut self, index: u64, kernel: &str, reason: String) {
        self.left_out.entry((kernel.into(), reason)).or_insert((0, index)).0 += 1;
    }

    pub fn summary(self) -> Summary {
        let group = |((kernel, reason), (count, first))| LeftOut { kernel, reason, count, first };
        let mut left_out: Vec<_> = self.left_out.into_iter().map(group).collect();
        left_out.sort_by_key(|group| group.first);
        Summary { launches: self.launches, last_kernel: self.last_kernel, left_out }
    }
}
