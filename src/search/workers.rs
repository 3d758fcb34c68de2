//! Runs tasks on a pool of `-j` threads and takes back those that are no longer needed.

use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Search;
use super::ledger::{Asked, Ledger, Reply, Task};
use crate::launch::Digest;
use crate::process::Cancel;

/// How soon a request to stop is noticed.
const PATIENCE: Duration = Duration::from_millis(20);

type Done = ((Asked, Digest), Result<Reply>);

pub struct Workers<'a, 'scope> {
    search: &'scope Search<'scope>,
    scope: &'a rayon::Scope<'scope>,
    running: FxHashMap<(Asked, Digest), Cancel>,
    sender: Sender<Done>,
    receiver: Receiver<Done>,
}

impl<'scope> Workers<'_, 'scope> {
    /// No task outlives `drive`.
    pub fn scope(search: &'scope Search<'scope>, drive: impl FnOnce(&mut Workers) -> Result<()>) -> Result<()> {
        rayon::ThreadPoolBuilder::new().num_threads(search.jobs).build()?.in_place_scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            let mut workers = Workers { search, scope, running: FxHashMap::default(), sender, receiver };
            let result = drive(&mut workers);
            workers.cancel_all_but(&FxHashSet::default());
            result
        })
    }

    pub fn has_room(&self) -> bool {
        self.running.len() < self.search.jobs
    }

    /// Starts the task unless it is running, and says whether there is room for another.
    pub fn start(&mut self, task: Task) -> bool {
        self.running.entry(task.id()).or_insert_with(|| {
            let (search, sender, cancel) = (self.search, self.sender.clone(), Cancel::default());
            let handle = cancel.clone();
            // Sending fails only once the search is over.
            self.scope.spawn(move |_| drop(sender.send((task.id(), task.run(search, &cancel)))));
            handle
        });
        self.has_room()
    }

    pub fn cancel_all_but(&self, wanted: &FxHashSet<Digest>) {
        self.running.iter().filter(|((_, digest), _)| !wanted.contains(digest)).for_each(|(_, cancel)| cancel.cancel());
    }

    /// Records the replies that are in, after waiting for the first or for a request to stop.
    pub fn wait(&mut self, ledger: &mut Ledger) -> Result<()> {
        let is_wanted = || !self.search.stop.is_cancelled();
        let first =
            std::iter::from_fn(|| is_wanted().then(|| self.receiver.recv_timeout(PATIENCE).ok())).flatten().next();
        for (id, reply) in first.into_iter().chain(self.receiver.try_iter()) {
            if self.running.remove(&id).is_some_and(|cancel| !cancel.is_cancelled()) && is_wanted() {
                ledger.record(id.1, reply?);
            }
        }
        Ok(())
    }
}
