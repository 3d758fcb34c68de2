//! Which groups an earlier night had too, and what became of the others.

use std::sync::LazyLock;

use regex::Regex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::record::{Failure, Record, Status};
use super::summary::{Group, Standing};
use crate::oracle::wandering_fault;

/// Something that makes two nights' groups the same one.
#[derive(PartialEq, Eq, Hash)]
enum Likeness {
    Failure(Failure),
    Result {
        kind: String,
        digest: String,
    },
    /// Offsets and line numbers move with every build of a compiler, so the case has to vouch for the rest.
    Moved {
        case: String,
        blurred: String,
    },
    /// A case whose crash had no usual site on one of the nights may have any on the other.
    Wandering {
        case: String,
    },
}

/// The fault of each such case.
type Wanderers = FxHashMap<String, String>;

fn wanderers<'a>(groups: impl Iterator<Item = &'a Group>) -> Wanderers {
    let faults = groups.filter_map(|group| Some((group, wandering_fault(&group.failure.signature)?)));
    faults.flat_map(|(group, fault)| group.cases.iter().map(move |case| (case.clone(), fault.into()))).collect()
}

/// Without offsets and line numbers.
fn blurred(title: &str) -> String {
    static POSITION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"0x[0-9a-fA-F]+|:[0-9]+").expect("it is fixed"));
    POSITION.replace_all(title, "").into_owned()
}

/// The strongest first.
fn likenesses(group: &Group, wanderers: &Wanderers) -> Vec<Likeness> {
    let blurred = blurred(&group.failure.title());
    let mut likenesses: Vec<_> = group.failures.iter().cloned().map(Likeness::Failure).collect();
    if let Some(result) = group.reduction.as_ref().filter(|reduction| reduction.finished) {
        likenesses.push(Likeness::Result { kind: group.failure.kind.clone(), digest: result.digest.clone() });
    }
    likenesses.extend(group.cases.iter().map(|case| Likeness::Moved { case: case.clone(), blurred: blurred.clone() }));
    let wanders = |case: &&String| wanderers.get(*case).is_some_and(|fault| group.failure.signature.starts_with(fault));
    likenesses.extend(group.cases.iter().filter(wanders).map(|case| Likeness::Wandering { case: case.clone() }));
    likenesses
}

/// Marks the known among tonight's `groups`, and adds the `earlier` ones that were not seen again.
pub fn compare(groups: &mut Vec<Group>, records: &[Record], earlier: &[Group]) {
    // A failure that comes back after its fix is news.
    let earlier: Vec<_> = earlier.iter().filter(|group| group.status != Standing::Fixed).collect();
    let wanderers = wanderers(groups.iter().chain(earlier.iter().copied()));
    let mut known = FxHashMap::default();
    for group in &earlier {
        known.extend(likenesses(group, &wanderers).into_iter().map(|likeness| (likeness, &group.id)));
    }
    let mut taken: FxHashSet<_> = groups.iter().map(|group| group.id.clone()).collect();
    let mut seen = FxHashSet::default();
    for group in groups.iter_mut() {
        let ids: Vec<_> =
            likenesses(group, &wanderers).iter().filter_map(|likeness| known.get(likeness).copied()).collect();
        if let Some(&id) = ids.first() {
            group.status = Standing::Known;
            // If an earlier group has split, only one part can keep its id.
            if taken.insert(id.clone()) {
                group.id = id.clone();
            }
        }
        seen.extend(ids);
    }
    let tonight: FxHashMap<_, _> = records.iter().map(|record| (&record.name, record)).collect();
    for group in earlier.into_iter().filter(|group| !seen.contains(&group.id)) {
        let cases: Vec<_> = group.cases.iter().filter_map(|name| tonight.get(name)).collect();
        let is_fixed = !cases.is_empty() && cases.iter().all(|record| is_rid_of(record, group));
        let status = if is_fixed { Standing::Fixed } else { Standing::Unchecked };
        // Its files are among the earlier night's results, not these.
        groups.push(Group { status, reduction: None, ..group.clone() });
    }
}

/// Only a case's first failing module is grouped, so a later one may still show the group's failure.
fn is_rid_of(record: &Record, group: &Group) -> bool {
    let titles: Vec<_> = group.failures.iter().map(|failure| blurred(&failure.title())).collect();
    let still_shows = |line: &String| titles.iter().any(|title| blurred(line).ends_with(title));
    matches!(record.status, Status::Passes | Status::Fails) && !record.also_failing.iter().any(still_shows)
}
