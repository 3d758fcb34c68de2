//! Runs `-j` oracle calls at a time, and takes back those that are no longer needed.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use anyhow::{Error, Result, anyhow};
use rustc_hash::FxHashMap;

use super::Search;
use super::answers::{Answers, Asked, Reply, Task};
use super::node::Node;
use crate::launch::Digest;
use crate::process::Cancel;

/// How soon a request to stop is noticed.
const PATIENCE: Duration = Duration::from_millis(20);

const FEWEST_AWAITED: usize = 4;

type Done = ((Asked, Digest), Result<Reply>);

struct Running {
    cancel: Cancel,
    started: Instant,
}

pub struct Workers<'a, 'scope> {
    search: &'scope Search<'scope>,
    scope: &'a rayon::Scope<'scope>,
    running: FxHashMap<(Asked, Digest), Running>,
    /// An error counts only once the search needs that answer, as it would with one job.
    errors: FxHashMap<(Asked, Digest), Error>,
    sender: Sender<Done>,
    receiver: Receiver<Done>,
}

impl<'scope> Workers<'_, 'scope> {
    /// No task outlives `drive`.
    pub fn scope(search: &'scope Search<'scope>, drive: impl FnOnce(&mut Workers) -> Result<()>) -> Result<()> {
        rayon::ThreadPoolBuilder::new().num_threads(2 * search.jobs).build()?.in_place_scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            let (running, errors) = Default::default();
            let mut workers = Workers { search, scope, running, errors, sender, receiver };
            let result = drive(&mut workers);
            workers.follow(Vec::new());
            result
        })
    }

    /// Cancels what the plan lacks, and starts as much of it as there is room for, in order.
    pub fn follow(&mut self, plan: Vec<Task>) {
        let is_planned = |digest| plan.iter().any(|task| task.node.digest() == digest);
        self.running.iter().filter(|((_, digest), _)| !is_planned(digest)).for_each(|(_, task)| task.cancel.cancel());
        // Only the first `-j` tasks may take the oracle, so one job never speculates with it.
        for (rank, task) in plan.into_iter().enumerate() {
            if task.asked == Asked::Validator || rank < self.search.jobs {
                self.start(task);
            }
        }
    }

    /// Starts a task that the search cannot go on without, or returns the error that it has met.
    pub fn need(&mut self, task: Task) -> Result<()> {
        if let Some(error) = self.errors.remove(&task.id()) {
            return Err(error);
        }
        self.start(task);
        Ok(())
    }

    /// Validation has threads of its own, so that the next candidates are ready when the oracle is free.
    fn start(&mut self, task: Task) {
        let validates = |asked| asked == Asked::Validator;
        let busy = self.running.keys().filter(|(asked, _)| validates(*asked) == validates(task.asked)).count();
        if busy >= self.search.jobs || self.running.contains_key(&task.id()) || self.errors.contains_key(&task.id()) {
            return;
        }
        let (search, sender, cancel) = (self.search, self.sender.clone(), Cancel::default());
        self.running.insert(task.id(), Running { cancel: cancel.clone(), started: Instant::now() });
        self.scope.spawn(move |_| {
            // The search would otherwise wait for ever on a task that panicked.
            let reply = catch_unwind(AssertUnwindSafe(|| task.run(search, &cancel)));
            let bug = |_| Err(anyhow!("this is a bug in spirv-shrink; the output holds the best result so far"));
            // Sending fails only once the search is over.
            let _ = sender.send((task.id(), reply.unwrap_or_else(bug)));
        });
    }

    /// Lets the repeats of the result that have begun come to their end, and no other task.
    pub fn finish_repeats(&mut self, result: &Node, answers: &mut Answers) {
        let is_repeat =
            |(asked, digest): &(Asked, Digest)| matches!(asked, Asked::Repeat(_)) && digest == result.digest();
        self.running.iter().filter(|(id, _)| !is_repeat(id)).for_each(|(_, task)| task.cancel.cancel());
        while self.running.keys().any(is_repeat) && !self.search.stop.is_cancelled() {
            self.wait(answers);
        }
    }

    /// Records the replies that are in, after waiting for the first or for a request to stop.
    pub fn wait(&mut self, answers: &mut Answers) {
        let is_wanted = || !self.search.stop.is_cancelled();
        let first =
            std::iter::from_fn(|| is_wanted().then(|| self.receiver.recv_timeout(PATIENCE).ok())).flatten().next();
        let mut replies = Vec::from_iter(first);
        if let Some((mut due, deadline)) = replies.first().and_then(|(id, _)| self.due_with(id)) {
            while !due.is_empty() && Instant::now() < deadline && is_wanted() {
                replies.extend(self.receiver.recv_timeout(PATIENCE).inspect(|(id, _)| due.retain(|other| other != id)));
            }
        }
        for (id, reply) in replies.into_iter().chain(self.receiver.try_iter()) {
            if self.running.remove(&id).is_some_and(|task| !task.cancel.is_cancelled()) && is_wanted() {
                match reply {
                    Ok(reply) => answers.record(id.1, reply),
                    Err(error) => self.errors.extend([(id, error)]),
                }
            }
        }
    }

    /// If most of many calls began together with this one, which has ended: those, and how long to wait for them. A plan
    /// that is made from all their answers is much better than one that is made from the first.
    fn due_with(&self, id: &(Asked, Digest)) -> Option<(Vec<(Asked, Digest)>, Instant)> {
        let ended = self.running.get(id).filter(|task| id.0 != Asked::Validator && !task.cancel.is_cancelled())?;
        let slack = ended.started.elapsed() / 3;
        let is_due = |task: &Running| task.started.max(ended.started) - task.started.min(ended.started) < slack;
        let others =
            self.running.iter().filter(|(other, task)| *other != id && other.0 != Asked::Validator && is_due(task));
        let due: Vec<_> = others.map(|(other, _)| *other).collect();
        (due.len() >= FEWEST_AWAITED.max(self.search.jobs / 2)).then(|| (due, Instant::now() + slack))
    }
}
