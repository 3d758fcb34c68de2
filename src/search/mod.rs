//! Decides which edits to try. It knows no opcode and no compiler.

mod answers;
mod evidence;
mod forecast;
mod groups;
mod node;
#[cfg(test)]
mod soundness;
mod speculation;
mod state;
mod tactic;
mod workers;

use std::ops::ControlFlow;
use std::sync::Arc;

use anyhow::Result;

use self::answers::{Answer, Answers};
use self::node::Node;
use self::speculation::{Branch, Planner};
use self::state::{Context, State};
use self::tactic::Tactic;
use self::workers::Workers;
use crate::launch::{Candidate, Digest, Trace, Verdict};

use crate::passes::Selection;
use crate::process::Cancel;
use crate::spirv::Gate;

/// The search's view of an oracle. Several threads ask at once, and never twice about one candidate unless the first
/// question was cancelled.
pub trait Judge: Sync {
    /// The answer to a cancelled question is ignored. `Err` ends the search if it comes to need that answer.
    fn judge(&self, candidate: &Candidate, digest: &Digest, cancel: &Cancel) -> Result<Verdict>;

    /// Makes the `nth` of the repeats that the observer is about to ask for, unless it is on record.
    fn repeat_ahead(&self, candidate: &Candidate, digest: &Digest, nth: u32, cancel: &Cancel) -> Result<()>;

    /// A verdict that costs nothing because it is already on record.
    fn recall(&self, digest: &Digest) -> Option<Verdict>;

    /// Whether a step passed the gate, if that is on record.
    fn recall_gate(&self, step: &Digest) -> Option<bool>;

    fn record_gate(&self, step: &Digest, passed: bool) -> Result<()>;

    /// What the candidate's launch does, if the oracle's reference can say.
    fn trace(&self, candidate: &Candidate) -> Option<Trace>;
}

pub struct Search<'a> {
    pub judge: &'a dyn Judge,
    pub gate: &'a Gate,
    pub selection: &'a Selection,
    pub jobs: usize,
    /// Whether the failure is to take long. Then a yes costs the most, and few calls can be afforded.
    pub is_about_time: bool,
    /// Ends the search at once, as for a spent budget.
    pub stop: Cancel,
}

/// One step of the sequential search. The steps are the same for any number of jobs.
pub struct Step<'a> {
    pub pass: &'static str,
    pub candidate: &'a Arc<Candidate>,
    pub digest: &'a Digest,
    /// Whether it still failed and so became the best.
    pub accepted: bool,
    /// Whether it was the oracle that said no.
    pub refused: bool,
}

/// How often the observer repeats the start before it takes the first step, and the result at the end. These runs share
/// the jobs with the search.
#[derive(Clone, Copy)]
pub struct Repeats {
    pub first: u32,
    pub last: u32,
}

impl Search<'_> {
    /// Reduces `start`, which must fail. `observe` hears of every step and can end the search.
    pub fn run(
        &self,
        start: Arc<Candidate>,
        repeats: Repeats,
        observe: &mut dyn FnMut(Step) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let context = Context { search: self, tactics: Tactic::all(self) };
        let (mut answers, mut planner) = (Answers::default(), Planner::new(repeats.last));
        let start = Arc::new(Node::new(start, self));
        let mut next = State::new_round(start.clone(), &context).ask(&context).map(Branch::new);
        let mut unrepeated = Some(start).filter(|_| repeats.first > 0);
        Workers::scope(self, |workers| {
            while let Some(branch) = next.take().filter(|_| !self.stop.is_cancelled()) {
                let question = &branch.question;
                let mut plan: Vec<_> =
                    unrepeated.iter().flat_map(|start| answers.missing_repeats(start, repeats.first)).collect();
                unrepeated.take_if(|_| plan.is_empty());
                let answer = match plan.first().cloned().map_or_else(|| answers.answer(question, self), Err) {
                    Ok(answer) => answer,
                    Err(needed) => {
                        workers.need(needed)?;
                        // A running task may slip some way down the plan before it is given up.
                        plan.extend(planner.plan(&branch, 2 * self.jobs + 1, &answers, &context));
                        workers.follow(plan);
                        workers.wait(&mut answers);
                        next = Some(branch);
                        continue;
                    }
                };
                if self.gate.validates() {
                    self.judge.record_gate(question.digest(), answer != Answer::Invalid)?;
                }
                let (candidate, digest) = (&question.node.candidate, question.node.digest());
                let step = Step {
                    pass: question.source(&context).0,
                    candidate,
                    digest,
                    accepted: answer == Answer::Yes && question.offers_best(),
                    refused: answer == Answer::No,
                };
                if observe(step)?.is_continue() {
                    next = branch.after(answer, &context);
                    if next.is_none() {
                        workers.finish_repeats(&question.answered(answer, &context).best, &mut answers);
                    }
                }
            }
            Ok(())
        })
    }
}
