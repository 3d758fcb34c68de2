//! What must not outlive this process: its children's sessions and its scratch folders.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex, MutexGuard};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::lock;
use super::session::Session;

/// Cleans up once we have ended, even by SIGKILL. Each line of its input lists the live sessions, and the input ends
/// when we do. A daemon has left its session, but still has our mark, the second argument, in its environment.
/// Reading the environment of a process that is stuck in a driver can block.
const WARDEN: &str = r#"
trap '' HUP INT TERM
root=$1 mark=$2
while read -r line; do sessions=$line; done
for session in $sessions; do kill -KILL "-$session"; done
[ -z "$sessions" ] || for stat in /proc/[0-9]*/stat; do
    read -r line <"$stat" || continue
    set -- ${line##*) }
    case " $sessions " in *" $4 "*) kill -KILL "-$3" ;; esac
done
for environment in $(timeout 2 grep -lszxF -e "$mark" /proc/[0-9]*/environ); do
    daemon=${environment#/proc/}
    kill -KILL "${daemon%/environ}"
done
rm -rf "$root" || { sleep 1; chmod -R u+rwx "$root"; rm -rf "$root"; }
"#;

/// Every child inherits this variable, whose value is [`MARK`].
pub const MARK_NAME: &str = "SPIRV_SHRINK_JOB";
/// It decides what is killed, so it is unique and holds none of the user's text.
pub(super) static MARK: LazyLock<String> =
    LazyLock::new(|| format!("{}-{:032x}", std::process::id(), fastrand::u128(..)));

struct Supervisor {
    root: Option<PathBuf>,
    warden: Option<Child>,
    sessions: Vec<Session>,
    shut_down: bool,
}

static SUPERVISOR: Mutex<Supervisor> =
    Mutex::new(Supervisor { root: None, warden: None, sessions: Vec::new(), shut_down: false });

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
        disable_core_dumps();
        let mut warden = Command::new("/bin/sh");
        warden.args(["-c", WARDEN, "warden"]).arg(&root).arg(format!("{MARK_NAME}={}", *MARK));
        // Under a batch it would inherit the batch's mark, and be killed before it had finished.
        warden.current_dir("/").env_remove(MARK_NAME).env("LC_ALL", "C");
        // A session of its own keeps it alive when ours is killed whole, as a batch does to its children.
        let leave_session = || {
            // SAFETY: setsid takes no pointers.
            unsafe { libc::setsid() };
            Ok(())
        };
        // SAFETY: setsid is async-signal-safe, and nothing else runs between fork and exec.
        unsafe { warden.pre_exec(leave_session) };
        self.warden = warden.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok();
        Ok(self.root.insert(root).clone())
    }

    fn tell_warden(&mut self) {
        let line: String = self.sessions.iter().map(|session| format!("{} ", session.0)).chain(["\n".into()]).collect();
        if let Some(input) = self.warden.as_mut().and_then(|warden| warden.stdin.as_mut()) {
            // Without a warden, only the cleaning after a SIGKILL is lost.
            let _ = input.write_all(line.as_bytes());
        }
    }
}

const NO_SCRATCH: &str = "cannot make a scratch folder; set TMPDIR to a writable folder with free space";

/// Children inherit the limit, so starting one needs no code between fork and exec.
fn disable_core_dumps() {
    // SAFETY: setrlimit only reads the struct.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) };
}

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
    supervisor.tell_warden();
    Ok(Some(session))
}

/// Call it before reaping the leader, whose id may then be reused.
pub(super) fn forget(session: Session) {
    let mut supervisor = supervisor();
    supervisor.sessions.retain(|live| *live != session);
    supervisor.tell_warden();
}

pub(super) fn is_shut_down() -> bool {
    supervisor().shut_down
}

/// Kills every child and removes every scratch folder, for good: running and later commands end as cancelled.
/// It takes a lock, so call it from a thread and not from inside a signal handler.
pub fn shutdown() {
    let mut supervisor = supervisor();
    supervisor.shut_down = true;
    supervisor.sessions.drain(..).for_each(Session::kill);
    supervisor.tell_warden();
    if let Some(root) = supervisor.root.take() {
        // If a dying child still writes there, the warden tries again.
        let _ = std::fs::remove_dir_all(root);
    }
    if let Some(mut warden) = supervisor.warden.take() {
        let _ = warden.wait();
    }
}
