//! What makes two crashes the same one.

use serde::{Deserialize, Serialize};

use super::backtrace::{self, Frame, Place};
use super::message;
use crate::process::signal_name;

/// A site is this many frames. Fewer would confuse the callers of one helper, and more would keep code in the module
/// only to reach the fault by the same route.
pub const SITE_FRAMES: usize = 3;
const KEPT_FRAMES: usize = 24;
/// Faults this close together are taken to be in one function, reading the same bad object.
const NEAR_BYTES: u64 = 512;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Crash {
    signal: Option<i32>,
    /// A failed assertion or a fatal error.
    check: Option<String>,
    /// What a handler said of the fault, such as "Abnormal termination".
    last_words: Option<String>,
    /// What the compiler itself said just before it aborted.
    #[serde(default)]
    sentence: Option<String>,
    /// Each site at which the input was seen to crash, innermost frame first.
    stacks: Vec<Vec<Frame>>,
    /// The frames that repeat in a stack overflow, which ends at any one of them.
    recursion: Vec<Frame>,
}

impl Crash {
    pub fn new(signal: Option<i32>, log: &str, kernels: &[String]) -> Self {
        let mut stack = backtrace::frames(log);
        let mut recursion = Vec::new();
        if log.contains("stack overflow") || log.contains("stack-overflow") {
            recursion.extend(
                stack.iter().filter(|frame| stack.iter().take(256).filter(|other| other == frame).count() > 3).cloned(),
            );
            recursion.sort();
            recursion.dedup();
        }
        stack.truncate(KEPT_FRAMES);
        let (check, last_words) = (message::failed_check(log, kernels), message::last_words(log, kernels));
        let known_by_site =
            !stack.is_empty() && recursion.is_empty() && check.as_deref().is_none_or(message::is_shared);
        let aborted = signal == Some(libc::SIGABRT) || log.contains("Abnormal termination");
        let sentence = (aborted && check.is_none()).then(|| message::before_abort(log, kernels)).flatten();
        let stacks = if known_by_site { vec![stack] } else { Vec::new() };
        Self { signal, check, last_words, sentence, stacks, recursion }
    }

    pub fn at_sites_of(self, other: &Self) -> Self {
        Self { stacks: other.stacks.clone(), ..self }
    }

    pub fn is_known_by_site(&self) -> bool {
        !self.stacks.is_empty()
    }

    pub fn has_moved(&self) -> bool {
        self.stacks.len() > 1
    }

    pub fn is_vague(&self) -> bool {
        self.check.is_none() && self.sentence.is_none() && self.stacks.is_empty() && self.recursion.is_empty()
    }

    pub fn reads_like(&self, other: &Self) -> bool {
        (self.signal, &self.check, &self.last_words) == (other.signal, &other.check, &other.last_words)
            && self.sentence == other.sentence
    }

    /// Whether they may be one crash in two builds of a compiler, whose sites, lines and handlers differ.
    pub fn is_same_fault(&self, other: &Self) -> bool {
        let check = |crash: &Self| crash.check.as_ref().map(|check| check.replace(|c: char| c.is_ascii_digit(), ""));
        self.true_signal() == other.true_signal() && check(self) == check(other)
    }

    /// A current IGC catches these two.
    fn true_signal(&self) -> Option<i32> {
        let caught = [("Floating point exception", libc::SIGFPE), ("Abnormal termination", libc::SIGABRT)];
        let said = |(words, _): &(&str, i32)| self.last_words.as_ref().is_some_and(|own| own.contains(words));
        self.signal.or(caught.into_iter().find(said).map(|(_, signal)| signal))
    }

    pub fn covers(&self, seen: &Self) -> bool {
        if !self.reads_like(seen) {
            return false;
        }
        if !self.recursion.is_empty() {
            return seen.recursion.iter().any(|frame| self.recursion.contains(frame));
        }
        let moves = self.has_moved();
        match seen.stacks.first() {
            Some(seen) => self.stacks.iter().any(|stack| site(stack) == site(seen) || moves && is_near(stack, seen)),
            None => self.stacks.is_empty() && seen.recursion.is_empty(),
        }
    }

    /// One crash from several of the same input, with the index of a typical one. A rare site that has no caller in
    /// common with the usual one is left out, or a reduction could wander off to it.
    pub fn merge(runs: &[&Self]) -> (Self, usize) {
        let typical = (0..runs.len()).rev().max_by_key(|&at| runs[at].count_in(runs)).unwrap_or(0);
        let (mut merged, usual_count) = (runs[typical].clone(), runs[typical].count_in(runs));
        for run in runs.iter().filter(|run| runs[typical].reads_like(run)) {
            let ([usual, ..], [stack]) = (&merged.stacks[..], &run.stacks[..]) else { continue };
            let belongs = are_related(usual, stack) || run.count_in(runs) * 3 >= usual_count;
            if belongs && merged.stacks.iter().all(|known| site(known) != site(stack)) {
                merged.stacks.push(stack.clone());
            }
        }
        merged.stacks.sort();
        (merged, typical)
    }

    fn count_in(&self, runs: &[&Self]) -> usize {
        runs.iter().filter(|run| self.covers(run)).count()
    }

    /// What names the crash that [`Self::merge`] made of `runs`: a site that takes three runs in four, if one does, so
    /// that the signature does not depend on whether a rare one happened to show.
    pub fn usual_among<'a>(&'a self, runs: &[&'a Self]) -> &'a Self {
        runs.iter().find(|run| 4 * run.count_in(runs) >= 3 * runs.len()).unwrap_or(&self)
    }

    /// What happened, without where. A signature starts with it.
    pub fn fault(&self) -> String {
        let words = self.check.clone().or(self.sentence.as_ref().map(|said| format!("abort after \"{said}\"")));
        words.or(self.last_words.clone()).or(self.signal.map(signal_name)).unwrap_or_else(|| "a fault".into())
    }

    pub fn signature(&self) -> String {
        if let Some(check) = self.check.as_ref().filter(|_| self.stacks.is_empty()) {
            return check.clone();
        }
        let fault = self.fault();
        match (&self.stacks[..], self.recursion.first()) {
            (_, Some(frame)) => format!("stack overflow through {frame}"),
            ([], _) => format!("{fault} with no backtrace"),
            ([stack], _) => format!("{fault} in {}", describe(stack)),
            ([first, others @ ..], _) => {
                match first.iter().find(|frame| others.iter().all(|stack| stack.contains(frame))) {
                    Some(caller) => format!("{fault} at varying sites under {caller}"),
                    None => format!("{fault} at varying sites, such as {}", describe(first)),
                }
            }
        }
    }

    pub fn describe_sites(&self) -> Option<String> {
        let sites: Vec<String> = self.stacks.iter().map(|stack| describe(stack)).collect();
        self.has_moved().then(|| format!("the site moves between runs: {}", sites.join("; ")))
    }
}

/// The innermost frames. Any bug can end deep inside LLVM, so they reach out to the code that called it.
fn site(stack: &[Frame]) -> &[Frame] {
    let is_llvm = |frame: &Frame| ["libLLVM-", "libLLVM."].iter().any(|name| frame.library.starts_with(name));
    let caller = stack.iter().take(2 * SITE_FRAMES).position(|frame| !is_llvm(frame));
    &stack[..caller.map_or(0, |at| at + 1).max(SITE_FRAMES).min(stack.len())]
}

/// Whether they meet before the pass manager, where all stacks do.
fn are_related(left: &[Frame], right: &[Frame]) -> bool {
    let inner = |stack: &[Frame]| -> Vec<Frame> {
        let in_pass = |frame: &&Frame| !frame.to_string().contains("PassManager");
        stack.iter().take(2 * SITE_FRAMES).take_while(in_pass).cloned().collect()
    };
    inner(left).iter().any(|frame| inner(right).contains(frame))
}

fn is_near(pinned: &[Frame], seen: &[Frame]) -> bool {
    let (Some((fault, callers)), Some((seen_fault, seen_callers))) = (pinned.split_first(), seen.split_first()) else {
        return false;
    };
    let close = match (&fault.place, &seen_fault.place) {
        (Place::Offset(left), Place::Offset(right)) => left.abs_diff(*right) <= NEAR_BYTES,
        (left, right) => left == right,
    };
    close && fault.library == seen_fault.library && are_related(callers, seen_callers)
}

fn describe(stack: &[Frame]) -> String {
    site(stack).iter().map(Frame::to_string).collect::<Vec<_>>().join(" < ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn crash(offsets: &[u64]) -> Crash {
        let frames: String = offsets.iter().map(|offset| format!("[2]: libigc.so(+{offset:#x}) [0x1]\n")).collect();
        Crash::new(Some(libc::SIGSEGV), &frames, &[])
    }

    #[test]
    fn a_fixed_site_is_its_innermost_three_frames() {
        let pinned = crash(&[0x100, 0x2000, 0x3000, 0x4000]);
        assert!(pinned.covers(&crash(&[0x100, 0x2000, 0x3000, 0x9000])));
        assert!(!pinned.covers(&crash(&[0x100, 0x2000, 0x9000, 0x4000])));
        assert!(!pinned.covers(&crash(&[0x104, 0x2000, 0x3000, 0x4000])));
        assert!(!pinned.covers(&crash(&[])));
    }

    #[test]
    fn a_moving_site_covers_its_neighbours_under_a_common_caller() {
        let (usual, related, stray) = (
            crash(&[0x100, 0x2000, 0x3000, 0x4000]),
            crash(&[0x7000, 0x8000, 0x9000, 0x4000]),
            crash(&[0xa000, 0xb000]),
        );
        let runs = [&stray, &usual, &usual, &related, &usual, &usual];
        let (pinned, typical) = Crash::merge(&runs);
        assert_eq!((typical, pinned.covers(&stray)), (1, false));
        assert_eq!(pinned.usual_among(&runs).signature(), "SIGSEGV at varying sites under libigc.so+0x4000");
        assert!(pinned.covers(&crash(&[0x7014, 0x8000, 0x9000, 0x4000])));
        assert!(pinned.covers(&crash(&[0x7014, 0x5000, 0x4000])));
        assert!(!pinned.covers(&crash(&[0x7014, 0x5000, 0x6000])));
        assert!(!pinned.covers(&crash(&[0x6000, 0x8000, 0x9000, 0x4000])));
    }
}
