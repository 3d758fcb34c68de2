//! Which groups an earlier night had too, and what became of the others. A case's name is evidence of nothing.

use std::sync::LazyLock;

use regex::Regex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::record::{Failure, Record, Status, Witness};
use super::summary::{Group, Standing};
use crate::oracle::wandering_fault;

/// Something that makes two nights' groups the same one.
#[derive(PartialEq, Eq, Hash)]
enum Likeness<'a> {
    Cause(&'a Failure),
    Result {
        kind: &'a str,
        digest: &'a str,
    },
    /// The module has to vouch for a signature that tells no cause, and for offsets and line numbers, which move with
    /// every build of a compiler.
    Module {
        module: &'a str,
        blurred: String,
    },
    /// A module whose crash had no usual site on one of the nights may have any on the other.
    Wandering {
        module: &'a str,
    },
}

/// The fault of each such module.
type Wanderers<'a> = FxHashMap<&'a str, &'a str>;

/// Without offsets and line numbers.
fn blurred(failure: &Failure) -> String {
    static POSITION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"0x[0-9a-fA-F]+|:[0-9]+").expect("it is fixed"));
    POSITION.replace_all(&failure.title(), "").into_owned()
}

/// What a group's modules are known by. Tonight's answer to their cases' hashes too, which is all that an earlier
/// night of release 0.1.0 has.
fn modules(group: &Group, is_tonights: bool) -> impl Iterator<Item = &str> {
    let keys = group.modules.iter().flat_map(move |it| [Some(it.key()), is_tonights.then_some(&*it.input)]);
    keys.flatten()
}

/// The strongest first.
fn likenesses<'a>(group: &'a Group, is_tonights: bool, wanderers: &Wanderers) -> Vec<Likeness<'a>> {
    let causes = if is_tonights { &group.causes } else { &group.failures };
    let mut likenesses: Vec<_> = causes.iter().map(Likeness::Cause).collect();
    if let Some(result) = group.reduction.as_ref().filter(|reduction| reduction.finished) {
        likenesses.push(Likeness::Result { kind: &group.failure.kind, digest: &result.digest });
    }
    for blurred in group.failures.iter().map(blurred).collect::<std::collections::BTreeSet<_>>() {
        likenesses
            .extend(modules(group, is_tonights).map(|module| Likeness::Module { module, blurred: blurred.clone() }));
    }
    let wanders = |module: &&str| wanderers.get(module).is_some_and(|fault| group.failure.signature.starts_with(fault));
    likenesses.extend(modules(group, is_tonights).filter(wanders).map(|module| Likeness::Wandering { module }));
    likenesses
}

/// For each of tonight's groups, the indices of the `earlier` ones that it is, the likeliest first.
fn matches(groups: &[Group], earlier: &[&Group]) -> Vec<Vec<usize>> {
    let mut wanderers = Wanderers::default();
    for (group, is_tonights) in groups.iter().map(|it| (it, true)).chain(earlier.iter().map(|it| (*it, false))) {
        if let Some(fault) = wandering_fault(&group.failure.signature) {
            wanderers.extend(modules(group, is_tonights).map(|module| (module, fault)));
        }
    }
    let mut known = FxHashMap::default();
    for (index, group) in earlier.iter().enumerate() {
        known.extend(likenesses(group, false, &wanderers).into_iter().map(|likeness| (likeness, index)));
    }
    let find = |group| {
        let (likenesses, mut seen) = (likenesses(group, true, &wanderers), FxHashSet::default());
        likenesses.iter().filter_map(|it| known.get(it).copied()).filter(|index| seen.insert(*index)).collect()
    };
    groups.iter().map(find).collect()
}

/// Marks the known among tonight's `groups`, and adds the `earlier` ones that were not seen again.
pub fn compare(groups: &mut Vec<Group>, records: &[Record], earlier: &[Group]) {
    // A failure that comes back after its fix is news.
    let earlier: Vec<_> = earlier.iter().filter(|group| group.status != Standing::Fixed).collect();
    let (matches, tonight) = (matches(groups, &earlier), Tonight::new(records));
    let mut taken: FxHashSet<_> = groups.iter().map(|group| group.id.clone()).collect();
    let mut seen = FxHashSet::default();
    for (group, matches) in groups.iter_mut().zip(matches) {
        if let Some(&first) = matches.first() {
            group.status = Standing::Known;
            // If an earlier group has split, only one part can keep its id.
            if taken.insert(earlier[first].id.clone()) {
                group.id.clone_from(&earlier[first].id);
            }
        }
        // A module whose case gave no answer tonight still has to pass before the group is fixed.
        for index in matches.into_iter().filter(|index| seen.insert(*index)) {
            group.modules.extend(earlier[index].modules.iter().filter(|it| tonight.is_pending(it)).cloned());
        }
    }
    for (_, &group) in earlier.iter().enumerate().filter(|(index, _)| !seen.contains(index)) {
        let status = if tonight.is_rid_of(group) { Standing::Fixed } else { Standing::Unchecked };
        // Its files are among the earlier night's results, not these.
        groups.push(Group { status, reduction: None, ..group.clone() });
    }
}

/// What tonight's records show.
#[derive(Default)]
struct Tonight<'a> {
    /// By module and settings, or by a whole case's hash and "": whether each run passed, and under which limits.
    runs: FxHashMap<(&'a str, &'a str), Vec<(bool, &'a str)>>,
    /// Of all modules, also those that do not stand for their case.
    causes: FxHashSet<&'a Failure>,
    /// The hashes of the cases that had an error or were not run.
    unanswered: FxHashSet<&'a str>,
}

impl<'a> Tonight<'a> {
    fn new(records: &'a [Record]) -> Self {
        let mut tonight = Self::default();
        for record in records {
            if matches!(record.status, Status::Error | Status::NotRun) {
                tonight.unanswered.insert(&record.input);
                continue;
            }
            let limits = &*record.evidence.limits;
            tonight.runs.entry((&record.input, "")).or_default().push((record.status == Status::Passes, limits));
            for module in &record.evidence.modules {
                tonight
                    .runs
                    .entry((&module.digest, &module.settings))
                    .or_default()
                    .push((module.failure.is_none(), limits));
                tonight.causes.extend(module.failure.iter().filter(|_| module.tells_cause));
            }
        }
        tonight
    }

    fn runs_of(&self, witness: &'a Witness) -> &[(bool, &'a str)] {
        self.runs.get(&(witness.key(), witness.settings.as_deref().unwrap_or_default())).map_or(&[], Vec::as_slice)
    }

    fn is_pending(&self, witness: &'a Witness) -> bool {
        self.unanswered.contains(&*witness.input) && self.runs_of(witness).is_empty()
    }

    /// A module that fails in another way may only have stopped short of the bug, so each has to pass.
    fn is_rid_of(&self, group: &'a Group) -> bool {
        let passes = |witness: &'a Witness| {
            let runs = self.runs_of(witness);
            let is_as_strict = |limits: &str| witness.limits.as_deref().is_none_or(|earlier| earlier == limits);
            runs.iter().all(|(passed, _)| *passed) && runs.iter().any(|(_, limits)| is_as_strict(limits))
        };
        !group.modules.is_empty()
            && group.modules.iter().all(passes)
            && !group.failures.iter().any(|failure| self.causes.contains(failure))
    }
}
