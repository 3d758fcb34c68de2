//! How many children this process can run at once within its limit on open files.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// A child's three pipes and its input while it starts, and the files that its thread has open meanwhile.
const FILES_PER_JOB: u64 = 10;
const OTHER_FILES: u64 = 24;

/// At most `wanted`, and at least 1. Raises the soft limit if that makes room for more.
pub fn possible_jobs(wanted: usize) -> usize {
    let needed = (wanted as u64).saturating_mul(FILES_PER_JOB).saturating_add(OTHER_FILES);
    let limit = getrlimit(Resource::Nofile);
    let [current, maximum] = [limit.current, limit.maximum].map(|files| files.unwrap_or(u64::MAX));
    let raised = current.max(needed.min(maximum));
    let files = setrlimit(Resource::Nofile, Rlimit { current: Some(raised), ..limit }).map_or(current, |()| raised);
    (files.saturating_sub(OTHER_FILES) / FILES_PER_JOB).clamp(1, wanted.max(1) as u64) as usize
}
