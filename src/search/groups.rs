//! Group testing: which of a tactic's edits to try together next, given what has failed.
//!
//! Edits are ordered by name. A failed group is halved by weight, and the heaviest group goes first. Names outlive
//! edits to the module, so nothing learned is asked again until the search starts afresh.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use crate::passes::Edit;
use crate::spirv::Key;

const REFUSALS_BEFORE_QUARTERING: usize = 3;

type Name = (u32, Key);

/// Among groups of one weight.
#[derive(Clone, Copy)]
pub enum Order {
    EarliestFirst,
    LatestFirst,
}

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
    refusals_in_a_row: usize,
}

impl Groups {
    /// The next group among `edits`, which are sorted by name. Empty if all are refuted.
    pub fn next(&self, edits: &[Edit], smallest_group: usize, order: Order) -> Vec<Edit> {
        let open: Vec<Edit> = edits.iter().filter(|edit| !self.refuted.contains(&name(edit))).copied().collect();
        let together = |a: &Edit, b: &Edit| {
            a.choice == b.choice
                && self.fences.range((a.choice, a.key + 1)..=name(b).max((a.choice, a.key + 1))).next().is_none()
        };
        let groups = open
            .chunk_by(together)
            .flat_map(|group| group.chunks(if group.len() < smallest_group { 1 } else { group.len() }));
        let rank = |&Edit { choice, key, .. }: &Edit| match order {
            Order::EarliestFirst => (key, choice),
            Order::LatestFirst => (choice, Key::MAX - key),
        };
        groups.min_by_key(|group| (Reverse(weight(group)), rank(&group[0]))).unwrap_or_default().to_vec()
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

    pub fn accept(&mut self) {
        self.refusals_in_a_row = 0;
    }

    /// After many refusals in a row the halves would be refused too, so the group is quartered.
    pub fn refuse(&mut self, group: &[Edit]) {
        self.fail(group);
        self.refusals_in_a_row += 1;
        if self.refusals_in_a_row > REFUSALS_BEFORE_QUARTERING && group.len() > 1 {
            let (first, second) = group.split_at(middle(group));
            [first, second].into_iter().for_each(|half| self.split(half));
        }
    }

    pub fn fail(&mut self, group: &[Edit]) {
        let [first, .., last] = group else { return self.refuted.extend(group.iter().map(name)) };
        self.failed.push(name(first)..=name(last));
        self.split(group);
    }

    fn split(&mut self, group: &[Edit]) {
        // Halving so few edits again would cost more calls than trying each.
        let fences = if group.len() <= 4 { &group[1..] } else { &group[middle(group)..][..1] };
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

/// Where the second half of at least two edits starts, by weight.
fn middle(group: &[Edit]) -> usize {
    let (half, mut before) = (weight(group).div_ceil(2), 0);
    let last_of_first = group.iter().position(|edit| {
        before += u64::from(edit.weight);
        before >= half
    });
    last_of_first.map_or(1, |last| last + 1).min(group.len() - 1)
}
