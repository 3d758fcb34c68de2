//! Runs `-j` oracle calls at a time, and takes back those that are no longer needed.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use anyhow::{Error, Result, anyhow};
use rustc_hash::FxHashMap;

use super::Search;
use super::answers::{Answers, Asked, Reply, Task};
use crate::launch::Digest;
use crate::process::Cancel;

/// How soon a request to stop is noticed.
const PATIENCE: Duration = Duration::from_millis(20);

type Done = ((Asked, Digest), Result<Reply>);

pub struct Workers<'a, 'scope> {
    search: &'scope Search<'scope>,
    scope: &'a rayon::Scope<'scope>,
    running: FxHashMap<(Asked, Digest), Cancel>,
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
        self.running.iter().filter(|((_, digest), _)| !is_planned(digest)).for_each(|(_, cancel)| cancel.cancel());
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
        let busy = self.running.keys().filter(|(asked, _)| *asked == task.asked).count();
        if busy >= self.search.jobs || self.running.contains_key(&task.id()) || self.errors.contains_key(&task.id()) {
            return;
        }
        let (search, sender, cancel) = (self.search, self.sender.clone(), Cancel::default());
        self.running.insert(task.id(), cancel.clone());
        self.scope.spawn(move |_| {
            // The search would otherwise wait for ever on a task that panicked.
            let reply = catch_unwind(AssertUnwindSafe(|| task.run(search, &cancel)));
            let bug = |_| Err(anyhow!("this is a bug in spirv-shrink; the output holds the best result so far"));
            // Sending fails only once the search is over.
            let _ = sender.send((task.id(), reply.unwrap_or_else(bug)));
        });
    }

    /// Records the replies that are in, after waiting for the first or for a request to stop.
    pub fn wait(&mut self, answers: &mut Answers) {
        let is_wanted = || !self.search.stop.is_cancelled();
        let first =
            std::iter::from_fn(|| is_wanted().then(|| self.receiver.recv_timeout(PATIENCE).ok())).flatten().next();
        for (id, reply) in first.into_iter().chain(self.receiver.try_iter()) {
            if self.running.remove(&id).is_some_and(|cancel| !cancel.is_cancelled()) && is_wanted() {
                match reply {
                    Ok(reply) => answers.record(id.1, reply),
                    Err(error) => self.errors.extend([(id, error)]),
                }
            }
        }
    }
}
