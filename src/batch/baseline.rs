//! Which groups the baseline had too, and what became of the others. A case's name is evidence of nothing.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::group::{Group, Standing};
use super::record::{FailingModule, Failure, Record, Status};
use crate::oracle::backtrace::{self, Frame, Place};
use crate::oracle::{Kind, Named};

/// Something that makes two runs' groups the same one.
#[derive(PartialEq, Eq, Hash)]
enum Link<'a> {
    Cause(&'a Failure),
    Result {
        kind: Kind,
        digest: &'a str,
    },
    /// The same module with a signature that differs at most in offsets and line numbers.
    Module {
        module: &'a str,
        failure: Failure,
    },
    /// A module whose crash had no usual site in one of the runs may have any on the other.
    Wandering {
        module: &'a str,
    },
}

/// The fault of each such module.
type WanderingFaults<'a> = FxHashMap<&'a str, &'a str>;

/// What a group's modules are known by. This run's are known by their cases' hashes too, which is all that a baseline
/// of release 0.1.0 has.
fn modules(group: &Group, is_current: bool) -> impl Iterator<Item = &str> {
    let keys = group.modules.iter().flat_map(move |it| [Some(&*it.digest), is_current.then_some(&*it.input)]);
    keys.flatten()
}

/// The strongest first.
fn links<'a>(group: &'a Group, is_current: bool, faults: &WanderingFaults) -> Vec<Link<'a>> {
    let causes = if is_current { &group.causes } else { &group.failures };
    let mut links: Vec<_> = causes.iter().map(Link::Cause).collect();
    if let Some(result) = group.reduction.as_ref().filter(|reduction| reduction.finished) {
        links.push(Link::Result { kind: group.failure.name.kind, digest: &result.digest });
    }
    let without_positions = |failure: &Failure| Failure { name: failure.name.without_positions(), ..failure.clone() };
    // The baseline may not have known the pass.
    let without_pass = |failure: &Failure| Failure { name: failure.name.without_pass(), ..failure.clone() };
    let failures = group.failures.iter().cloned().chain(group.failures.iter().filter(|_| is_current).map(without_pass));
    for failure in failures.map(|failure| without_positions(&failure)).collect::<BTreeSet<_>>() {
        links.extend(modules(group, is_current).map(|module| Link::Module { module, failure: failure.clone() }));
    }
    let wanders = |module: &&str| faults.get(module).is_some_and(|fault| group.failure.name.is_fault(fault));
    links.extend(modules(group, is_current).filter(wanders).map(|module| Link::Wandering { module }));
    links
}

/// For each of this run's groups, the indices of the `earlier` ones that it is, the likeliest first.
fn matches(groups: &[Group], earlier: &[&Group]) -> Vec<Vec<usize>> {
    let mut faults = WanderingFaults::default();
    for (group, is_current) in groups.iter().map(|it| (it, true)).chain(earlier.iter().map(|it| (*it, false))) {
        if let Some(fault) = group.wandering_fault.as_deref() {
            faults.extend(modules(group, is_current).map(|module| (module, fault)));
        }
    }
    let mut known = FxHashMap::default();
    for (index, group) in earlier.iter().enumerate() {
        known.extend(links(group, false, &faults).into_iter().map(|link| (link, index)));
    }
    let find = |group| {
        let (links, mut seen) = (links(group, true, &faults), FxHashSet::default());
        links.iter().filter_map(|it| known.get(it).copied()).filter(|index| seen.insert(*index)).collect()
    };
    let mut matches: Vec<Vec<usize>> = groups.iter().map(find).collect();
    let seen: FxHashSet<_> = matches.iter().flatten().copied().collect();
    let mut unseen: FxHashMap<_, Vec<_>> = FxHashMap::default();
    for (index, group) in earlier.iter().enumerate().filter(|(index, _)| !seen.contains(index)) {
        crash_in_pass(group).into_iter().for_each(|crash| unseen.entry(crash).or_default().push(index));
    }
    // Each earlier crash explains one new site.
    for (group, own) in groups.iter().zip(&mut matches).filter(|(_, own)| own.is_empty()) {
        let Some(alike) = crash_in_pass(group).and_then(|crash| unseen.get_mut(&crash)) else { continue };
        own.extend(alike.iter().position(|&index| !is_one_build(group, earlier[index])).map(|at| alike.remove(at)));
    }
    matches
}

/// What is left of a crash's signature once a rebuild has moved its offsets.
fn crash_in_pass(group: &Group) -> Option<(Named, &str)> {
    let pass = group.guilty_pass.as_deref().filter(|_| group.failure.name.kind == Kind::Crash)?;
    Some((group.failure.name.without_positions(), pass))
}

/// Within one build, another site is another bug. Its backtraces all share their outer frames.
fn is_one_build(first: &Group, second: &Group) -> bool {
    let frames = backtrace::frames(&first.log);
    let is_shared = |frame: &Frame| matches!(frame.place, Place::Offset(_)) && frames.contains(frame);
    first.programs == second.programs && backtrace::frames(&second.log).iter().any(is_shared)
}

/// Marks the known among this run's `groups`, and adds the `earlier` ones that were not seen again.
pub fn compare(groups: &mut Vec<Group>, records: &[Record], earlier: &[Group]) {
    // A failure that comes back after its fix is news.
    let earlier: Vec<_> = earlier.iter().filter(|group| group.status != Standing::Fixed).collect();
    let (matches, verdicts) = (matches(groups, &earlier), Verdicts::new(records));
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
        // A module whose case gave no answer this time still has to pass before the group is fixed.
        for index in matches.into_iter().filter(|index| seen.insert(*index)) {
            group.modules.extend(earlier[index].modules.iter().filter(|it| verdicts.is_pending(it)).cloned());
        }
    }
    for (_, &group) in earlier.iter().enumerate().filter(|(index, _)| !seen.contains(index)) {
        let status = if verdicts.show_fixed(group) { Standing::Fixed } else { Standing::Unchecked };
        // Its files are among the baseline's results, not these.
        groups.push(Group { status, reduction: None, ..group.clone() });
    }
}

/// What this run's records show.
#[derive(Default)]
struct Verdicts<'a> {
    /// By module and settings, or by a whole case's hash and "": whether each run passed, and under which limits.
    runs: FxHashMap<(&'a str, &'a str), Vec<(bool, &'a str)>>,
    /// Of all modules, also those that do not stand for their case.
    causes: FxHashSet<&'a Failure>,
    /// The hashes of the cases that had an error or were not run.
    unanswered: FxHashSet<&'a str>,
}

impl<'a> Verdicts<'a> {
    fn new(records: &'a [Record]) -> Self {
        let mut verdicts = Self::default();
        for record in records {
            if matches!(record.status, Status::Error | Status::NotRun) {
                verdicts.unanswered.insert(&record.input);
                continue;
            }
            let limits = &*record.evidence.limits;
            verdicts.runs.entry((&record.input, "")).or_default().push((record.status == Status::Passes, limits));
            for module in &record.evidence.modules {
                verdicts
                    .runs
                    .entry((&module.digest, &module.settings))
                    .or_default()
                    .push((module.failure.is_none(), limits));
                verdicts.causes.extend(module.failure.iter().filter(|_| module.tells_cause));
            }
        }
        verdicts
    }

    fn runs_of(&self, failing: &'a FailingModule) -> &[(bool, &'a str)] {
        self.runs.get(&(&*failing.digest, &*failing.settings)).map_or(&[], Vec::as_slice)
    }

    fn is_pending(&self, failing: &'a FailingModule) -> bool {
        self.unanswered.contains(&*failing.input) && self.runs_of(failing).is_empty()
    }

    /// A module that fails in another way may only have stopped short of the bug, so each has to pass.
    fn show_fixed(&self, group: &'a Group) -> bool {
        let passes = |failing: &'a FailingModule| {
            let runs = self.runs_of(failing);
            let is_as_strict = |limits: &str| failing.limits.as_deref().is_none_or(|earlier| earlier == limits);
            runs.iter().all(|(passed, _)| *passed) && runs.iter().any(|(_, limits)| is_as_strict(limits))
        };
        !group.modules.is_empty()
            && group.modules.iter().all(passes)
            && !group.failures.iter().any(|failure| self.causes.contains(failure))
    }
}
