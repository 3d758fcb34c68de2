//! Group testing: which of a tactic's edits to try together next, given what has failed.
//!
//! Edits are ordered by name. A failed group is halved by weight, and the heaviest group goes first. Names outlive
//! edits to the module, so nothing learned is asked again until the search starts afresh.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use crate::passes::Edit;
use crate::spirv::Key;

type Name = (u32, Key);

fn name(edit: &Edit) -> Name {
    (edit.choice, edit.key)
}

#[derive(Clone, Default)]
pub struct Groups {
    /// Edits that failed on their own.
    refuted: BTreeSet<Name>,
    /// A group never reaches across one of these.
    fences: BTreeSet<Name>,
    failed: Vec<RangeInclusive<Name>>,
}

impl Groups {
    /// The next group among `edits`, which are sorted by name. Empty if all are refuted.
    pub fn next(&self, edits: &[Edit], smallest_group: usize) -> Vec<Edit> {
        let open: Vec<Edit> = edits.iter().filter(|edit| !self.refuted.contains(&name(edit))).copied().collect();
        let together = |a: &Edit, b: &Edit| {
            a.choice == b.choice
                && self.fences.range((a.choice, a.key + 1)..=name(b).max((a.choice, a.key + 1))).next().is_none()
        };
        let groups = open
            .chunk_by(together)
            .flat_map(|group| group.chunks(if group.len() < smallest_group { 1 } else { group.len() }));
        groups
            .rev()
            .max_by_key(|group| (weight(group), std::cmp::Reverse(group[0].choice), group[0].key))
            .unwrap_or_default()
            .to_vec()
    }

    /// Whether `group` is all that is left of one that failed, so that it holds the culprit.
    pub fn is_doomed(&self, edits: &[Edit], group: &[Edit]) -> bool {
        let members = |range: &RangeInclusive<Name>| {
            edits.partition_point(|edit| name(edit) <= *range.end())
                - edits.partition_point(|edit| name(edit) < *range.start())
        };
        let covers = |range: &&RangeInclusive<Name>| {
            [group.first(), group.last()].into_iter().flatten().all(|edit| range.contains(&name(edit)))
        };
        self.failed.iter().filter(covers).any(|range| members(range) == group.len())
    }

    pub fn fail(&mut self, group: &[Edit]) {
        let [first, .., last] = group else { return self.refuted.extend(group.iter().map(name)) };
        self.failed.push(name(first)..=name(last));
        let half = weight(group).div_ceil(2);
        let mut before = 0;
        let middle = group.iter().position(|edit| {
            before += u64::from(edit.weight);
            before >= half
        });
        let middle = middle.map_or(1, |middle| middle + 1).min(group.len() - 1);
        // Halving so few edits again would cost more calls than trying each.
        let fences = if group.len() <= 4 { &group[1..] } else { &group[middle..=middle] };
        self.fences.extend(fences.iter().map(name));
    }

    /// Lets the edits that later changes bring form one group again.
    pub fn forget_groups(&mut self) {
        self.fences.clear();
        self.failed.clear();
    }

    pub fn has_groups(&self) -> bool {
        !self.failed.is_empty()
    }
}

fn weight(group: &[Edit]) -> u64 {
    group.iter().map(|edit| u64::from(edit.weight)).sum()
}
