//! What spirv-val and the oracle have said, by SHA-256, and what must still be run to answer a question.

use std::sync::Arc;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Search;
use super::node::Node;
use super::state::Question;
use crate::launch::{Digest, Verdict};
use crate::process::Cancel;
use crate::spirv::is_inherited;
use crate::spirv::tools::Complaint;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Asked {
    Validator,
    Oracle,
    /// One of the runs that [`super::Judge::repeat_ahead`] makes.
    Repeat(u32),
}

#[derive(Clone)]
pub struct Task {
    pub asked: Asked,
    pub node: Arc<Node>,
}

pub enum Reply {
    Complaint(Option<Complaint>),
    Verdict(Verdict),
    Repeated(u32),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Answer {
    /// The candidate still fails.
    Yes,
    No,
    /// The oracle cannot tell.
    Unclear,
    /// The gate kept it from the oracle.
    Invalid,
}

#[derive(Default)]
pub struct Answers {
    complaints: FxHashMap<Digest, Option<Complaint>>,
    verdicts: FxHashMap<Digest, Verdict>,
    repeated: FxHashSet<(Digest, u32)>,
}

impl Task {
    pub fn id(&self) -> (Asked, Digest) {
        (self.asked, *self.node.digest())
    }

    pub fn run(&self, search: &Search, cancel: &Cancel) -> Result<Reply> {
        match self.asked {
            Asked::Validator => search.gate.inspect(&self.node.candidate.module, cancel).map(Reply::Complaint),
            Asked::Oracle => search.judge.judge(&self.node.candidate, self.node.digest(), cancel).map(Reply::Verdict),
            Asked::Repeat(nth) => {
                let repeated = search.judge.repeat_ahead(&self.node.candidate, self.node.digest(), nth, cancel);
                repeated.map(|()| Reply::Repeated(nth))
            }
        }
    }
}

impl Answers {
    pub fn record(&mut self, digest: Digest, reply: Reply) {
        match reply {
            Reply::Complaint(complaint) => self.complaints.extend([(digest, complaint)]),
            Reply::Verdict(verdict) => self.verdicts.extend([(digest, verdict)]),
            Reply::Repeated(nth) => self.repeated.extend([(digest, nth)]),
        }
    }

    fn verdict(&self, digest: &Digest, search: &Search) -> Option<Verdict> {
        self.verdicts.get(digest).copied().or_else(|| search.judge.recall(digest))
    }

    pub fn is_yes(&self, digest: &Digest) -> Option<bool> {
        self.verdicts.get(digest).map(|&verdict| verdict == Verdict::Yes)
    }

    /// The tasks that are left of so many repeats.
    pub fn missing_repeats(&self, node: &Arc<Node>, count: u32) -> impl Iterator<Item = Task> {
        let missing = (0..count).filter(|&nth| !self.repeated.contains(&(*node.digest(), nth)));
        missing.map(|nth| Task { asked: Asked::Repeat(nth), node: node.clone() })
    }

    /// The answer, or the next task on the way to it.
    pub fn answer(&self, question: &Question, search: &Search) -> Result<Answer, Task> {
        if !search.judge.recall_gate(question.digest()).map_or_else(|| self.passes_gate(question), Ok)? {
            return Ok(Answer::Invalid);
        }
        match self.verdict(question.node.digest(), search) {
            Some(Verdict::Yes) => Ok(Answer::Yes),
            Some(Verdict::No) => Ok(Answer::No),
            Some(Verdict::CannotTell) => Ok(Answer::Unclear),
            None => Err(Task { asked: Asked::Oracle, node: question.node.clone() }),
        }
    }

    fn passes_gate(&self, Question { before, node, .. }: &Question) -> Result<bool, Task> {
        let complaint = |node: &Arc<Node>| {
            self.complaints.get(node.digest()).ok_or_else(|| Task { asked: Asked::Validator, node: node.clone() })
        };
        // The base is validated only if that matters, which spares a huge input its slowest step.
        let Some(new) = complaint(node)? else { return Ok(true) };
        let (base, old) = (&before.current.candidate.module, complaint(&before.current)?);
        Ok(old.as_ref().is_some_and(|old| is_inherited((base, old), (&node.candidate.module, new))))
    }
}
