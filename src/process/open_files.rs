//! How many children this process can run at once within its limit on open files.

/// A child's three pipes and its input while it starts, and the files that its thread has open meanwhile.
const FILES_PER_JOB: u64 = 10;
const OTHER_FILES: u64 = 24;

/// At most `wanted`, and at least 1. Raises the soft limit if that makes room for more.
pub fn possible_jobs(wanted: usize) -> usize {
    let needed = (wanted as u64).saturating_mul(FILES_PER_JOB).saturating_add(OTHER_FILES);
    let mut limit = libc::rlimit { rlim_cur: needed, rlim_max: needed };
    // SAFETY: the calls only read and write the struct.
    unsafe {
        libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit);
        limit.rlim_cur = limit.rlim_cur.max(needed.min(limit.rlim_max));
        libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit);
    }
    (limit.rlim_cur.saturating_sub(OTHER_FILES) / FILES_PER_JOB).clamp(1, wanted.max(1) as u64) as usize
}
