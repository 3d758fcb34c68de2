//! Everything that one child started. A session holds it all, where a process group would lose whatever a script
//! runs under `timeout` or with job control. Only a daemon leaves its session, and that is the user's.

use std::fs;
use std::thread;
use std::time::{Duration, Instant};

use libc::pid_t;

/// For a script to clean up after SIGTERM.
pub const GRACE: Duration = Duration::from_secs(2);

/// Named by its leader's process id, which stays reserved until the leader is reaped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Session(pub pid_t);

impl Session {
    fn members(self) -> impl Iterator<Item = pid_t> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let processes = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        // SAFETY: getsid takes any number and touches no memory.
        processes.filter(move |&process| unsafe { libc::getsid(process) } == self.0)
    }

    /// The members that have not ended.
    fn running(self) -> impl Iterator<Item = pid_t> {
        self.members().filter(|member| {
            let stat = fs::read_to_string(format!("/proc/{member}/stat")).unwrap_or_default();
            stat.rsplit_once(") ").is_some_and(|(_, fields)| !fields.starts_with('Z'))
        })
    }

    /// Sends SIGTERM, and says whether any member was there to get it.
    pub fn ask_to_end(self) -> bool {
        // Listed first, so that what a script starts in order to clean up is spared.
        let running: Vec<_> = self.running().collect();
        running.iter().for_each(|&member| send(libc::SIGTERM, member));
        !running.is_empty()
    }

    /// Kills whatever is left at the deadline.
    pub fn end_by(self, deadline: Instant) {
        while Instant::now() < deadline && self.running().next().is_some() {
            thread::sleep(Duration::from_millis(2));
        }
        let kill = |process_or_group| send(libc::SIGKILL, process_or_group);
        let mut killed = vec![self.0];
        kill(-self.0);
        // A member may fork between the listing and the signal.
        loop {
            let fresh: Vec<pid_t> = self.members().filter(|member| !killed.contains(member)).collect();
            if fresh.is_empty() {
                return;
            }
            for &member in &fresh {
                kill(-member);
                kill(member);
            }
            killed.extend(fresh);
        }
    }

    /// Of the members, and of the children that they have waited for.
    pub fn cpu_time(self) -> Duration {
        const MILLISECONDS_PER_TICK: u64 = 10;
        let ticks = |member| {
            let stat = fs::read_to_string(format!("/proc/{member}/stat")).ok()?;
            let after_name = stat.rsplit(')').next()?.split_whitespace();
            after_name.skip(11).take(4).map(|field| field.parse::<u64>().ok()).sum::<Option<u64>>()
        };
        Duration::from_millis(self.members().filter_map(ticks).sum::<u64>() * MILLISECONDS_PER_TICK)
    }

    /// Resident and swapped memory. Address space would be no measure: GPU drivers reserve terabytes of it.
    pub fn memory_bytes(self) -> u64 {
        let kibibytes = |line: &str| {
            let amount = line.strip_prefix("VmRSS:").or(line.strip_prefix("VmSwap:"))?;
            amount.split_whitespace().next()?.parse::<u64>().ok()
        };
        let statuses = self.members().filter_map(|member| fs::read_to_string(format!("/proc/{member}/status")).ok());
        statuses.map(|status| status.lines().filter_map(kibibytes).sum::<u64>() * 1024).sum()
    }
}

fn send(signal: i32, process_or_group: pid_t) {
    // SAFETY: kill touches no memory.
    unsafe { libc::kill(process_or_group, signal) };
}
