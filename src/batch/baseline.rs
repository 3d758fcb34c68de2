//! Which groups an earlier night had too, and what became of the others.

use std::sync::LazyLock;

use regex::Regex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::record::{Failure, Record, Status};
use super::summary::{Group, Standing};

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
}

fn likenesses(group: &Group) -> impl Iterator<Item = Likeness> {
    static POSITION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"0x[0-9a-fA-F]+|:[0-9]+").unwrap());
    let blurred = POSITION.replace_all(&group.failure.title(), "").into_owned();
    let result = group.reduction.iter().filter(|reduction| reduction.finished);
    let result =
        result.map(|result| Likeness::Result { kind: group.failure.kind.clone(), digest: result.digest.clone() });
    let moved = group.cases.iter().map(move |case| Likeness::Moved { case: case.clone(), blurred: blurred.clone() });
    group.failures.iter().cloned().map(Likeness::Failure).chain(result).chain(moved)
}

/// Marks the known among tonight's `groups`, and adds the `earlier` ones that were not seen again.
pub fn compare(groups: &mut Vec<Group>, records: &[Record], earlier: &[Group]) {
    // A failure that comes back after its fix is news.
    let earlier: Vec<_> = earlier.iter().filter(|group| group.status != Standing::Fixed).collect();
    let known: FxHashMap<_, _> =
        earlier.iter().flat_map(|&group| likenesses(group).map(|likeness| (likeness, &group.id))).collect();
    let mut taken: FxHashSet<_> = groups.iter().map(|group| group.id.clone()).collect();
    let mut seen = FxHashSet::default();
    for group in groups.iter_mut() {
        let ids: Vec<_> = likenesses(group).filter_map(|likeness| known.get(&likeness).copied()).collect();
        if let Some(&id) = ids.first() {
            group.status = Standing::Known;
            if taken.insert(id.clone()) {
                group.id = id.clone();
            }
        }
        seen.extend(ids);
    }
    let tonight: FxHashMap<_, _> = records.iter().map(|record| (&record.name, record.status)).collect();
    for group in earlier.into_iter().filter(|group| !seen.contains(&group.id)) {
        let statuses: Vec<_> = group.cases.iter().filter_map(|name| tonight.get(name)).collect();
        let all_ran = statuses.iter().all(|status| matches!(status, Status::Passes | Status::Fails));
        let status = if all_ran && !statuses.is_empty() { Standing::Fixed } else { Standing::Unchecked };
        // Its files are among the earlier night's results, not these.
        groups.push(Group { status, reduction: None, ..group.clone() });
    }
}
