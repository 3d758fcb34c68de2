//! Starting and reaping a child. The standard library can start a session only by way of `fork`, whose cost grows
//! with our own memory, so this calls `posix_spawn`.

use std::ffi::{CString, OsStr, OsString, c_char};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use anyhow::{Result, bail};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, WaitId, WaitIdOptions, WaitOptions, waitid, waitpid};

use super::session::Session;

/// The absolute path of a program that is named as a shell would take it, or why it cannot run.
pub fn find_program(program: impl AsRef<OsStr>) -> Result<PathBuf> {
    let path = Path::new(program.as_ref());
    if let Ok(found) = which::which(path) {
        return Ok(std::path::absolute(found)?);
    }
    let name = path.display();
    match (path.as_os_str().as_bytes().contains(&b'/'), path.exists()) {
        (true, true) if path.is_dir() => bail!("{name} is a folder, not a program"),
        (true, true) => bail!("{name} is not executable; run `chmod +x` on it"),
        (true, false) => bail!("{name} does not exist"),
        (false, true) if path.is_file() => bail!("{name} is not on PATH; write ./{name} for the file in this folder"),
        (false, _) => bail!("{name} is not on PATH"),
    }
}

/// `words[0]` is the program's path. A stream that is `None` stays ours.
pub fn spawn(
    words: &[OsString],
    environment: &[OsString],
    folder: Option<&Path>,
    streams: [Option<BorrowedFd>; 3],
) -> io::Result<Session> {
    let c_string = |text: &OsStr| CString::new(text.as_bytes());
    let c_strings = |texts: &[OsString]| texts.iter().map(|text| c_string(text)).collect::<Result<Vec<_>, _>>();
    let pointers = |strings: &[CString]| -> Vec<*mut c_char> {
        strings.iter().map(|string| string.as_ptr().cast_mut()).chain([std::ptr::null_mut()]).collect()
    };
    let (words, environment) = (c_strings(words)?, c_strings(environment)?);
    let (argv, envp) = (pointers(&words), pointers(&environment));
    let folder = folder.map(|folder| c_string(folder.as_os_str())).transpose()?;
    let (mut actions, mut attributes, mut signals) =
        (MaybeUninit::uninit(), MaybeUninit::uninit(), MaybeUninit::uninit());
    let (actions, attributes, signals) = (actions.as_mut_ptr(), attributes.as_mut_ptr(), signals.as_mut_ptr());
    let mut child = 0;
    // SAFETY: each object is initialised before its use and destroyed after it. The strings, the null-terminated
    // arrays and the descriptors outlive the call.
    let error = unsafe {
        libc::posix_spawn_file_actions_init(actions);
        for (number, stream) in (0..).zip(streams) {
            if let Some(stream) = stream {
                libc::posix_spawn_file_actions_adddup2(actions, stream.as_raw_fd(), number);
            }
        }
        if let Some(folder) = &folder {
            libc::posix_spawn_file_actions_addchdir_np(actions, folder.as_ptr());
        }
        libc::posix_spawnattr_init(attributes);
        libc::sigemptyset(signals);
        libc::posix_spawnattr_setsigmask(attributes, signals);
        libc::sigaddset(signals, libc::SIGPIPE);
        libc::posix_spawnattr_setsigdefault(attributes, signals);
        let signal_flags = (libc::POSIX_SPAWN_SETSIGMASK | libc::POSIX_SPAWN_SETSIGDEF) as libc::c_short;
        libc::posix_spawnattr_setflags(attributes, signal_flags | libc::POSIX_SPAWN_SETSID);
        let error = libc::posix_spawn(&mut child, argv[0], actions, attributes, argv.as_ptr(), envp.as_ptr());
        libc::posix_spawnattr_destroy(attributes);
        libc::posix_spawn_file_actions_destroy(actions);
        error
    };
    Pid::from_raw(child).filter(|_| error == 0).map(Session).ok_or(io::Error::from_raw_os_error(error))
}

/// Blocks until the leader has ended, and leaves it to be reaped.
pub fn await_end(session: Session) {
    let _ = retry_on_intr(|| waitid(WaitId::Pid(session.0), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT));
}

pub fn reap(session: Session) -> io::Result<ExitStatus> {
    let ended = retry_on_intr(|| waitpid(Some(session.0), WaitOptions::empty()))?;
    Ok(ExitStatus::from_raw(ended.map_or(0, |(_, status)| status.as_raw())))
}
