//! What the library knows, which a fork starts afresh: the child has none of the threads that may hold its locks.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use super::link::Link;
use super::memory::Allocations;
use super::turns::Turns;
use super::watch::Overdue;
use super::{level_zero, opencl};

#[derive(Default)]
pub struct Process {
    pid: u32,
    /// Unlike a pid, no other process of the application has it.
    pub id: u64,
    ids_given: AtomicU64,
    pub idle_links: Mutex<Vec<Link>>,
    pub turns: Turns,
    pub overdue: Mutex<Vec<Overdue>>,
    pub allocations: Allocations,
    /// The program-scope variables that the host has asked for.
    pub exposed: Mutex<BTreeSet<String>>,
    pub opencl: Mutex<opencl::Objects>,
    pub level_zero: Mutex<level_zero::Objects>,
}

pub fn process() -> &'static Process {
    static CURRENT: AtomicPtr<Process> = AtomicPtr::new(std::ptr::null_mut());
    let pid = std::process::id();
    loop {
        let current = CURRENT.load(Ordering::Acquire);
        // SAFETY: it is null or a box that is never freed.
        if let Some(process) = unsafe { current.as_ref() }.filter(|process| process.pid == pid) {
            return process;
        }
        let id = RandomState::new().hash_one((pid, SystemTime::now()));
        let fresh = Box::into_raw(Box::new(Process { pid, id, ..Process::default() }));
        // If another thread was first, the next round finds its own.
        let _ = CURRENT.compare_exchange(current, fresh, Ordering::AcqRel, Ordering::Acquire);
    }
}

pub fn new_id() -> u64 {
    process().id.wrapping_add(process().ids_given.fetch_add(1, Ordering::Relaxed))
}

pub fn this_thread() -> usize {
    unsafe extern "C" {
        safe fn pthread_self() -> usize;
    }
    pthread_self()
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
