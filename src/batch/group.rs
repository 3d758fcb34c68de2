//! Which cases show one bug.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::record::{FailingModule, Failure, Record, Reduction};
use super::setup::Setup;

const ID_BYTES: usize = 6;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Group {
    /// Stays the same from night to night for as long as the group is known.
    pub id: String,
    pub status: Standing,
    /// That of the first case.
    pub failure: Failure,
    /// More than one if groups were merged.
    pub failures: Vec<Failure>,
    /// By name. The first stands for the group, and the fields below are its own.
    pub cases: Vec<String>,
    pub instructions_before: Option<usize>,
    pub log: String,
    pub reduction: Option<Reduction>,
    #[serde(default)]
    pub modules: Vec<FailingModule>,
    /// If `failure` is a crash with no usual site, what happens at each.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wandering_fault: Option<String>,
    #[serde(default)]
    pub guilty_pass: Option<String>,
    /// A hash of the programs that the first case ran.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub programs: Option<String>,
    /// Those of `failures` that tell their cause. It is empty in a baseline.
    #[serde(skip)]
    pub causes: Vec<Failure>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Standing {
    New,
    Known,
    /// From the baseline. Each of its modules was built again with the same settings, and passes.
    Fixed,
    /// From the baseline. It was not seen, and is not known to be fixed.
    Unchecked,
}

impl Standing {
    pub fn name(self) -> &'static str {
        match self {
            Self::New => "new",
            Self::Known => "known",
            Self::Fixed => "fixed",
            Self::Unchecked => "unchecked",
        }
    }
}

impl Group {
    pub fn new(mut members: Vec<&Record>) -> Option<Self> {
        // The one with the report stands for the group, or else the smallest result, or else the smallest case.
        members.sort_by_key(|record| {
            let reduction = record.reduction.as_ref();
            let lacks_report = reduction.is_none_or(|reduction| reduction.report.is_none());
            let size = reduction.map_or(usize::MAX, |reduction| reduction.instructions);
            (lacks_report, size, record.instructions, &record.name)
        });
        let causes: BTreeSet<_> = members.iter().filter_map(|record| record.cause()).collect();
        let mut failures: Vec<_> = causes.iter().map(|(failure, _)| (*failure).clone()).collect();
        failures.dedup();
        let (first, (failure, module)) = (members.first()?, causes.first()?);
        Some(Self {
            id: hex::encode(&Sha256::digest(failure.title() + module.unwrap_or_default())[..ID_BYTES]),
            status: Standing::New,
            failure: first.cause()?.0.clone(),
            failures,
            cases: members.iter().map(|record| record.name.clone()).collect(),
            instructions_before: first.instructions,
            log: first.log.clone(),
            wandering_fault: first.first_failing()?.wandering_fault.clone(),
            guilty_pass: first.guilty_pass().cloned(),
            programs: first.setup().map(Setup::hash_of_programs),
            reduction: first.reduction.clone(),
            modules: members.iter().flat_map(|record| record.failing_modules()).collect(),
            causes: causes
                .iter()
                .filter(|(_, module)| module.is_none())
                .map(|(failure, _)| (*failure).clone())
                .collect(),
        })
    }

    pub fn title(&self) -> String {
        let title = self.failure.title();
        let pass = self.guilty_pass.as_ref().filter(|pass| !title.contains(*pass));
        pass.map_or(title.clone(), |pass| format!("{title} [{pass}]"))
    }

    /// Whether this run saw it.
    pub fn is_open(&self) -> bool {
        matches!(self.status, Standing::New | Standing::Known)
    }
}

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
