//! What must not outlive this process: its children's sessions and its scratch folders.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::process::{Resource, Rlimit, setrlimit, setsid};
use tempfile::TempDir;

use super::lock;
use super::session::{GRACE, Session};

/// Cleans up once we have ended, even by SIGKILL. Each line of its input lists the live sessions, and the input ends
/// when we do.
const CLEANER: &str = r#"
trap '' HUP INT TERM
root=$1 grace=$2
while read -r line; do sessions=$line; done
send() {
    signal=$1
    for stat in /proc/[0-9]*/stat; do
        read -r line <"$stat" || continue
        set -- ${line##*) }
        case " $sessions " in *" $4 "*) echo "-$3" ;; esac
    done | sort -u | while read -r group; do kill "-$signal" "$group"; done
}
[ -z "$sessions" ] || { send TERM; sleep "$grace"; send KILL; }
rm -rf "$root" || { sleep 1; chmod -R u+rwx "$root"; rm -rf "$root"; }
"#;

struct Supervisor {
    root: Option<PathBuf>,
    cleaner: Option<Child>,
    sessions: Vec<Session>,
    /// Those that have had SIGTERM. A second one would end their cleaning up.
    asked: Vec<Session>,
    shut_down: bool,
}

static SUPERVISOR: Mutex<Supervisor> =
    Mutex::new(Supervisor { root: None, cleaner: None, sessions: Vec::new(), asked: Vec::new(), shut_down: false });

fn supervisor() -> MutexGuard<'static, Supervisor> {
    lock(&SUPERVISOR)
}

impl Supervisor {
    fn root(&mut self) -> Result<PathBuf> {
        ensure!(!self.shut_down, "interrupted");
        if let Some(root) = &self.root {
            return Ok(root.clone());
        }
        let root = tempfile::Builder::new().prefix("spirv-shrink-").tempdir().context(NO_SCRATCH)?.keep();
        // Children inherit the limit, so starting one needs no code between fork and exec.
        setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
        let mut cleaner = Command::new("/bin/sh");
        cleaner.args(["-c", CLEANER, "cleaner"]).arg(&root).arg(GRACE.as_secs().to_string());
        cleaner.current_dir("/").env("LC_ALL", "C");
        // A session of its own keeps it alive when ours is killed whole, as a batch does to its children.
        // SAFETY: setsid is async-signal-safe, and nothing else runs between fork and exec.
        unsafe { cleaner.pre_exec(|| Ok(setsid().map(drop)?)) };
        self.cleaner = cleaner.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok();
        Ok(self.root.insert(root).clone())
    }

    /// Says whether there may be anything to wait for.
    fn ask_to_end(&mut self, session: Session) -> bool {
        if self.asked.contains(&session) {
            return true;
        }
        self.asked.push(session);
        session.ask_to_end()
    }

    fn tell_cleaner(&mut self) {
        let line: String = self.sessions.iter().map(|session| format!("{} ", session.0)).chain(["\n".into()]).collect();
        if let Some(input) = self.cleaner.as_mut().and_then(|cleaner| cleaner.stdin.as_mut()) {
            // Without a cleaner, only the cleaning after a SIGKILL is lost.
            let _ = input.write_all(line.as_bytes());
        }
    }
}

const NO_SCRATCH: &str = "cannot make a scratch folder; set TMPDIR to a writable folder with free space";

pub(super) fn root() -> Result<PathBuf> {
    supervisor().root()
}

/// A new empty folder with an absolute path. It vanishes when dropped, or however this process ends.
pub fn scratch() -> Result<TempDir> {
    tempfile::Builder::new().prefix("run").tempdir_in(root()?).context(NO_SCRATCH)
}

/// Starts a session unless we are shutting down.
pub(super) fn start(spawn: impl FnOnce() -> io::Result<Session>) -> io::Result<Option<Session>> {
    let mut supervisor = supervisor();
    if supervisor.shut_down {
        return Ok(None);
    }
    let session = spawn()?;
    supervisor.sessions.push(session);
    supervisor.tell_cleaner();
    Ok(Some(session))
}

/// Ends what is left of a session: with SIGTERM, and then with SIGKILL.
pub(super) fn end(session: Session) {
    let is_running = supervisor().ask_to_end(session);
    session.end_by(Instant::now() + if is_running { GRACE } else { Duration::ZERO });
}

/// Call it before reaping the leader, whose id may then be reused.
pub(super) fn forget(session: Session) {
    let mut supervisor = supervisor();
    supervisor.sessions.retain(|live| *live != session);
    supervisor.asked.retain(|live| *live != session);
    supervisor.tell_cleaner();
}

pub(super) fn is_shut_down() -> bool {
    supervisor().shut_down
}

/// Ends every child and removes every scratch folder, for good: running and later commands end as cancelled.
/// It takes a lock, so call it from a thread and not from inside a signal handler.
pub fn shutdown() {
    let mut supervisor = supervisor();
    supervisor.shut_down = true;
    let (sessions, deadline) = (std::mem::take(&mut supervisor.sessions), Instant::now() + GRACE);
    sessions.iter().for_each(|&session| _ = supervisor.ask_to_end(session));
    sessions.iter().for_each(|session| session.end_by(deadline));
    supervisor.tell_cleaner();
    if let Some(root) = supervisor.root.take() {
        // If a dying child still writes there, the cleaner tries again.
        let _ = std::fs::remove_dir_all(root);
    }
    if let Some(mut cleaner) = supervisor.cleaner.take() {
        let _ = cleaner.wait();
    }
}
