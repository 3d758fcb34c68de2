//! Everything that one child started. A session holds it all, where a process group would lose whatever a script
//! runs under `timeout` or with job control. Only a daemon leaves its session, and that is the user's.

use std::fs;
use std::thread;
use std::time::{Duration, Instant};

use procfs_core::process::{Stat, Status};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::proc_files;

/// For a script to clean up after SIGTERM.
pub const GRACE: Duration = Duration::from_secs(2);

/// Named by its leader's process id, which stays reserved until the leader is reaped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Session(pub Pid);

impl Session {
    fn members(self) -> impl Iterator<Item = Pid> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let processes = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok().and_then(Pid::from_raw));
        // SAFETY: getsid takes any number and touches no memory. rustix's cannot return the 0 that a kernel thread has.
        processes.filter(move |&process| unsafe { libc::getsid(process.as_raw_pid()) } == self.0.as_raw_pid())
    }

    /// The members that have not ended.
    fn running(self) -> impl Iterator<Item = Pid> {
        self.members().filter(|member| proc_files::read(member, "stat").is_some_and(|stat: Stat| stat.state != 'Z'))
    }

    /// Signals each thread of a member that is computing.
    pub fn signal_busy_threads(self, signal: libc::c_int) {
        for member in self.members() {
            for entry in fs::read_dir(format!("/proc/{member}/task")).into_iter().flatten().flatten() {
                let stat = proc_files::read::<Stat>(member, &format!("task/{}/stat", entry.file_name().display()));
                if let Some(thread) = stat.filter(|stat| stat.state == 'R') {
                    // SAFETY: tgkill takes numbers and touches no memory. rustix does not offer it.
                    unsafe { libc::syscall(libc::SYS_tgkill, member.as_raw_pid(), thread.pid, signal) };
                }
            }
        }
    }

    /// Sends SIGTERM, and says whether any member was there to get it.
    pub fn ask_to_end(self) -> bool {
        // Listed first, so that what a script starts in order to clean up is spared.
        let running: Vec<_> = self.running().collect();
        running.iter().for_each(|&member| _ = kill_process(member, Signal::TERM));
        !running.is_empty()
    }

    /// Kills whatever is left at the deadline.
    pub fn end_by(self, deadline: Instant) {
        while Instant::now() < deadline && self.running().next().is_some() {
            thread::sleep(Duration::from_millis(2));
        }
        let mut killed = vec![self.0];
        let _ = kill_process_group(self.0, Signal::KILL);
        // A member may fork between the listing and the signal.
        loop {
            let fresh: Vec<Pid> = self.members().filter(|member| !killed.contains(member)).collect();
            if fresh.is_empty() {
                return;
            }
            for &member in &fresh {
                let _ = (kill_process_group(member, Signal::KILL), kill_process(member, Signal::KILL));
            }
            killed.extend(fresh);
        }
    }

    /// Of the members, and of the children that they have waited for.
    pub fn cpu_time(self) -> Duration {
        let stats = self.members().filter_map(|member| proc_files::read::<Stat>(member, "stat"));
        let ticks: u64 = stats.map(|stat| stat.utime + stat.stime + (stat.cutime + stat.cstime) as u64).sum();
        Duration::from_secs(ticks) / rustix::param::clock_ticks_per_second() as u32
    }

    /// Resident and swapped memory. Address space would be no measure: GPU drivers reserve terabytes of it.
    pub fn memory_bytes(self) -> u64 {
        let statuses = self.members().filter_map(|member| proc_files::read::<Status>(member, "status"));
        statuses.map(|status| (status.vmrss.unwrap_or(0) + status.vmswap.unwrap_or(0)) * 1024).sum()
    }
}
