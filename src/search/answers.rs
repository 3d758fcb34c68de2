//! What spirv-val and the oracle have said, by SHA-256, and what must still be run to answer a question.

use std::sync::Arc;

use anyhow::Result;
use rustc_hash::FxHashMap;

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
}

#[derive(Clone)]
pub struct Task {
    pub asked: Asked,
    pub node: Arc<Node>,
}

pub enum Reply {
    Complaint(Option<Complaint>),
    Verdict(Verdict),
}

#[derive(Default)]
pub struct Answers {
    complaints: FxHashMap<Digest, Option<Complaint>>,
    verdicts: FxHashMap<Digest, Verdict>,
}

impl Task {
    pub fn id(&self) -> (Asked, Digest) {
        (self.asked, *self.node.digest())
    }

    pub fn run(&self, search: &Search, cancel: &Cancel) -> Result<Reply> {
        match self.asked {
            Asked::Validator => search.gate.inspect(&self.node.candidate.module, cancel).map(Reply::Complaint),
            Asked::Oracle => search.judge.judge(&self.node.candidate, self.node.digest(), cancel).map(Reply::Verdict),
        }
    }
}

impl Answers {
    pub fn record(&mut self, digest: Digest, reply: Reply) {
        match reply {
            Reply::Complaint(complaint) => self.complaints.extend([(digest, complaint)]),
            Reply::Verdict(verdict) => self.verdicts.extend([(digest, verdict)]),
        }
    }

    pub fn verdict(&self, digest: &Digest, search: &Search) -> Option<Verdict> {
        self.verdicts.get(digest).copied().or_else(|| search.judge.recall(digest))
    }

    pub fn is_yes(&self, digest: &Digest) -> Option<bool> {
        self.verdicts.get(digest).map(|&verdict| verdict == Verdict::Yes)
    }

    /// Whether the question's candidate passes the gate and still fails, or the next task on the way to knowing.
    pub fn answer(&self, question: &Question, search: &Search) -> Result<bool, Task> {
        let (base, node) = (&question.before.current, &question.node);
        let verdict = self.verdict(node.digest(), search);
        if verdict.is_some_and(|verdict| verdict != Verdict::Yes) {
            return Ok(false);
        }
        let complaint = |node: &Arc<Node>| {
            self.complaints.get(node.digest()).ok_or_else(|| Task { asked: Asked::Validator, node: node.clone() })
        };
        // The base is validated only if that matters, which spares a huge input its slowest step.
        if let Some(new) = complaint(node)? {
            let old = complaint(base)?.as_ref();
            if !old.is_some_and(|old| is_inherited((&base.candidate.module, old), (&node.candidate.module, new))) {
                return Ok(false);
            }
        }
        verdict.map(|_| true).ok_or_else(|| Task { asked: Asked::Oracle, node: node.clone() })
    }
}
