//! Which cases show one bug.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::record::Record;

/// The indices of the failing cases, in sets that are connected by equal causes and equal results.
pub fn partition(records: &[Record]) -> Vec<Vec<usize>> {
    let failing = || records.iter().enumerate().filter(|(_, record)| record.failure.is_some());
    let mut sets = DisjointSets::new(records.len());
    let (mut first_with_cause, mut first_with_result) = (FxHashMap::default(), FxHashMap::default());
    for (index, record) in failing() {
        sets.join(index, *first_with_cause.entry(record.cause()).or_insert(index));
        // A reduction that was cut short may still be the input, which two oracles can fail on for two reasons.
        if let Some(reduction) = record.finished_reduction() {
            sets.join(index, *first_with_result.entry(&reduction.digest).or_insert(index));
        }
    }
    let mut by_root: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (index, _) in failing() {
        by_root.entry(sets.root(index)).or_default().push(index);
    }
    by_root.into_values().collect()
}

struct DisjointSets {
    parents: Vec<usize>,
}

impl DisjointSets {
    fn new(count: usize) -> Self {
        Self { parents: (0..count).collect() }
    }

    fn root(&mut self, mut member: usize) -> usize {
        while self.parents[member] != member {
            self.parents[member] = self.parents[self.parents[member]];
            member = self.parents[member];
        }
        member
    }

    fn join(&mut self, first: usize, second: usize) {
        let (first, second) = (self.root(first), self.root(second));
        self.parents[first] = second;
    }
}
