//! Where a child and all that it starts spend their processor time, from samples of their stacks.

use std::collections::{BTreeMap, BTreeSet};

use libc::{c_int, pid_t};
use serde::{Deserialize, Serialize};

use super::fault::Stacks;

/// Makes a traced task stop for a sample. A program ignores it unless it has asked for it.
pub const SAMPLE_SIGNAL: c_int = libc::SIGURG;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Profile {
    pub samples: u32,
    /// How many of those had each function on the stack, by its file and its offset there.
    pub files: BTreeMap<String, BTreeMap<u64, u32>>,
}

#[derive(Default)]
pub(super) struct Sampler {
    stacks: Stacks,
    pub profile: Profile,
}

impl Sampler {
    /// `task` is stopped.
    pub fn sample(&mut self, task: pid_t) {
        self.profile.samples += 1;
        for (file, offset) in BTreeSet::from_iter(self.stacks.functions(task)) {
            *self.profile.files.entry(file).or_default().entry(offset).or_default() += 1;
        }
    }
}

impl Profile {
    /// Whether a fair part of this run is in a function that took far less time in `other`, sampled as often. A file that
    /// `other` never ran may be one that each run builds, so it does not count.
    pub fn has_work_beyond(&self, other: &Self) -> bool {
        const FEWEST_SAMPLES: u32 = 8;
        const NOISE: u32 = 4;
        let mut shared = self.files.iter().filter_map(|(file, own)| Some((own, other.files.get(file)?)));
        shared.any(|(own, others)| {
            let mut large = own.iter().filter(|&(_, &samples)| samples >= FEWEST_SAMPLES.max(self.samples / 4));
            large.any(|(function, &samples)| samples > 2 * others.get(function).unwrap_or(&0) + NOISE)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_much_more_time_in_one_function_is_new_work() {
        let profile = |file: &str, old, new| Profile {
            samples: old + new,
            files: [(file.into(), [(0, old + new), (1, old), (2, new)].into())].into(),
        };
        let is_new = |file, old, new| profile(file, old, new).has_work_beyond(&profile("igc", 90, 4));
        assert_eq!([is_new("igc", 40, 0), is_new("igc", 28, 12), is_new("igc", 20, 20)], [false, false, true]);
        assert!(!is_new("a.out", 0, 40));
    }
}
