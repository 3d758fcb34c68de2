//! What a script does that neither its status nor its output shows, read from its system calls.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use libc::pid_t;

const MOST_ERROR_BYTES: usize = 1 << 20;
/// Sockets through which any program looks up users and names, or logs.
const SYSTEM_SOCKETS: [&str; 5] = ["/run/nscd", "/var/run/nscd", "/run/systemd", "/var/lib/sss", "/dev/log"];

#[derive(Clone, Debug, Default)]
pub struct Activity {
    /// A file that it replaced and then read, or that it made and then removed, under a name that a second copy of it would use too.
    pub fixed_file: Option<PathBuf>,
    /// Whether it removed a file outside our scratch folder, which a run that is stopped may leave behind.
    pub tidies_up: bool,
    /// The files that it ran or read and did not write, such as a plug-in or a Python module.
    pub read: BTreeSet<PathBuf>,
    /// Whether it reached another machine or a server, where its files cannot be seen.
    pub connects: bool,
    /// What it wrote to stderr, wherever that led.
    pub errors: Vec<u8>,
    /// A program that it tried to start and did not find, or was not allowed to run.
    pub missing_program: Option<PathBuf>,
    /// Whether it may have behaved differently for being traced, as a debugger or `sudo` does.
    pub was_disturbed: bool,
}

/// A path in a task's memory, and the descriptor of the folder that it counts from.
#[derive(Clone, Copy)]
struct Name {
    folder: i32,
    address: u64,
}

#[cfg_attr(not(target_arch = "x86_64"), expect(dead_code, reason = "only x86-64's calls are decoded"))]
enum Call {
    Opened { name: Name, flags: i32, mode: u64 },
    MadeFolder { name: Name, mode: u64 },
    Replaced(Name),
    Removed { name: Name, was_there: bool },
    ReadFrom { descriptor: i32 },
    LookedAt(Name),
    Starting(Name),
    Started,
    NotFound(Name),
    WroteError { address: u64, length: u64 },
    Connecting { address: u64 },
    Tracing,
}

#[derive(Default)]
pub struct Observer {
    activity: Activity,
    /// Where each run has files of its own, starting with our scratch folder.
    private: Vec<PathBuf>,
    replaced: BTreeSet<PathBuf>,
    /// Files that it added to, and folders that it made.
    appended: BTreeSet<PathBuf>,
    tasks: BTreeSet<pid_t>,
    /// By task, until one of its attempts succeeds.
    not_found: BTreeMap<pid_t, PathBuf>,
}

impl Observer {
    /// `None` where system calls cannot be read.
    pub fn new(scratch: &Path) -> Option<Self> {
        cfg!(target_arch = "x86_64")
            .then(|| Self { private: Vec::from_iter(scratch.canonicalize()), ..Self::default() })
    }

    /// Takes note of the system call at which the task is stopped.
    pub fn observe(&mut self, task: pid_t) -> Option<()> {
        self.tasks.insert(task);
        match decode(task)? {
            // Only its owner's rights and a name that must be new: that is how mktemp makes a file or a folder.
            Call::Opened { name, flags, mode: 0o600 } if flags & libc::O_EXCL != 0 => {
                self.private.push(name.resolve(task)?)
            }
            Call::MadeFolder { name, mode: 0o700 } => self.private.push(name.resolve(task)?),
            Call::Opened { name, flags, .. } if flags & libc::O_ACCMODE == libc::O_RDONLY => self.read(task, name)?,
            Call::Opened { name, flags, .. } if flags & libc::O_APPEND == 0 => self.replace(name.resolve(task)?),
            Call::Opened { name, .. } | Call::MadeFolder { name, .. } => {
                self.appended.insert(name.resolve(task)?);
            }
            // Removing a file that is not there yet shows the same intent as replacing it.
            Call::Removed { name, was_there } => {
                let path = name.resolve(task)?;
                self.activity.tidies_up |=
                    was_there && !self.private.iter().take(1).any(|scratch| path.starts_with(scratch));
                if was_there && self.appended.contains(&path) && self.is_shared(&path) {
                    self.depend_on(path.clone());
                }
                self.replace(path);
            }
            Call::ReadFrom { descriptor } => {
                self.look_at(|| fs::read_link(format!("/proc/{task}/fd/{descriptor}")).ok())?
            }
            Call::Replaced(name) => self.replace(name.resolve(task)?),
            Call::LookedAt(name) => self.look_at(|| name.resolve(task))?,
            Call::Starting(name) => {
                let changes_user = |file: fs::Metadata| file.mode() & (libc::S_ISUID | libc::S_ISGID) != 0;
                self.activity.was_disturbed |= name.resolve(task)?.metadata().is_ok_and(changes_user);
                self.read(task, name)?;
            }
            Call::Started => drop(self.not_found.remove(&task)),
            Call::NotFound(name) => drop(self.not_found.insert(task, name.read(task)?.file_name()?.into())),
            Call::WroteError { address, length } if self.activity.errors.len() < MOST_ERROR_BYTES => {
                self.activity.errors.extend(memory(task, address, length.min(4096) as usize)?);
            }
            Call::WroteError { .. } => {}
            Call::Connecting { address } => {
                let socket = memory(task, address, 110)?;
                let (family, place) = socket.split_first_chunk()?;
                self.activity.connects |= match i32::from(u16::from_ne_bytes(*family)) {
                    libc::AF_UNIX => !SYSTEM_SOCKETS.iter().any(|known| place.starts_with(known.as_bytes())),
                    family => matches!(family, libc::AF_INET | libc::AF_INET6),
                };
            }
            Call::Tracing => self.activity.was_disturbed = true,
        }
        Some(())
    }

    pub fn finish(mut self) -> Activity {
        let is_input =
            |path: &PathBuf| !self.replaced.contains(path) && !self.appended.contains(path) && path.is_file();
        self.activity.read.retain(is_input);
        Activity { missing_program: self.not_found.pop_first().map(|(_, name)| name), ..self.activity }
    }

    /// Whether other runs see the same file there.
    fn is_shared(&self, path: &Path) -> bool {
        let is_device =
            ["/dev", "/proc", "/sys"].iter().any(|top| path.starts_with(top)) && !path.starts_with("/dev/shm");
        !is_device && !self.private.iter().any(|folder| path.starts_with(folder))
    }

    fn replace(&mut self, path: PathBuf) {
        self.replaced.extend(self.is_shared(&path).then_some(path));
    }

    fn read(&mut self, task: pid_t, name: Name) -> Option<()> {
        let path = name.resolve(task).filter(|path| self.is_shared(path))?;
        self.activity.read.insert(path.clone());
        self.look_at(|| Some(path))
    }

    fn look_at(&mut self, path: impl FnOnce() -> Option<PathBuf>) -> Option<()> {
        if self.replaced.is_empty() || self.activity.fixed_file.is_some() {
            return Some(());
        }
        self.depend_on(path().filter(|path| self.replaced.contains(path))?);
        Some(())
    }

    fn depend_on(&mut self, path: PathBuf) {
        let text = path.to_string_lossy();
        let mut numbers = text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
        // A name with `$$` in it is one run's own.
        if !numbers.any(|number| self.tasks.contains(&number)) {
            self.activity.fixed_file.get_or_insert(path);
        }
    }
}

impl Name {
    fn read(self, task: pid_t) -> Option<PathBuf> {
        let bytes = memory(task, self.address, libc::PATH_MAX as usize)?;
        Some(OsStr::from_bytes(bytes.split(|&byte| byte == 0).next()?).into())
    }

    /// Absolute, and with no link among its folders.
    fn resolve(self, task: pid_t) -> Option<PathBuf> {
        let start = if self.folder == libc::AT_FDCWD { "cwd".into() } else { format!("fd/{}", self.folder) };
        let name = self.read(task)?;
        let path = Path::new(&format!("/proc/{task}/{start}")).join(&name);
        Some(path.parent()?.canonicalize().ok()?.join(name.file_name()?))
    }
}

/// Up to `length` bytes: fewer where the task's memory ends.
fn memory(task: pid_t, address: u64, length: usize) -> Option<Vec<u8>> {
    let mut bytes = vec![0; length];
    let read = File::open(format!("/proc/{task}/mem")).ok()?.read_at(&mut bytes, address).ok()?;
    bytes.truncate(read);
    Some(bytes)
}

#[cfg(target_arch = "x86_64")]
fn decode(task: pid_t) -> Option<Call> {
    let libc::user_regs_struct { orig_rax, rax, rdi: first, rsi: second, rdx: third, r10: fourth, .. } =
        super::tracer::registers(task)?;
    let (number, error) = (orig_rax.cast_signed(), -rax.cast_signed());
    let name = |address| Name { folder: libc::AT_FDCWD, address };
    let name_at = |folder: u64, address| Name { folder: folder as i32, address };
    // The kernel puts this in the result on the way in.
    let is_entering = error == i64::from(libc::ENOSYS);
    Some(match number {
        libc::SYS_execve if is_entering => Call::Starting(name(first)),
        libc::SYS_ptrace => Call::Tracing,
        _ if is_entering => return None,
        libc::SYS_execve if error == 0 => Call::Started,
        libc::SYS_execve if [libc::ENOENT, libc::EACCES].map(i64::from).contains(&error) => Call::NotFound(name(first)),
        libc::SYS_connect if error == 0 || error == i64::from(libc::EINPROGRESS) => {
            Call::Connecting { address: second }
        }
        libc::SYS_unlink | libc::SYS_rmdir => Call::Removed { name: name(first), was_there: error == 0 },
        libc::SYS_unlinkat => Call::Removed { name: name_at(first, second), was_there: error == 0 },
        _ if error > 0 => return None,
        libc::SYS_write if first == 2 => Call::WroteError { address: second, length: third },
        libc::SYS_read | libc::SYS_pread64 => Call::ReadFrom { descriptor: first as i32 },
        libc::SYS_open => Call::Opened { name: name(first), flags: second as i32, mode: third },
        libc::SYS_openat => Call::Opened { name: name_at(first, second), flags: third as i32, mode: fourth },
        libc::SYS_mkdir => Call::MadeFolder { name: name(first), mode: second },
        libc::SYS_mkdirat => Call::MadeFolder { name: name_at(first, second), mode: third },
        libc::SYS_creat | libc::SYS_truncate => Call::Replaced(name(first)),
        libc::SYS_rename | libc::SYS_link | libc::SYS_symlink => Call::Replaced(name(second)),
        libc::SYS_renameat | libc::SYS_renameat2 | libc::SYS_linkat => Call::Replaced(name_at(third, fourth)),
        libc::SYS_symlinkat => Call::Replaced(name_at(second, third)),
        libc::SYS_stat | libc::SYS_lstat | libc::SYS_access => Call::LookedAt(name(first)),
        libc::SYS_newfstatat | libc::SYS_statx | libc::SYS_faccessat | libc::SYS_faccessat2 => {
            Call::LookedAt(name_at(first, second))
        }
        _ => return None,
    })
}

#[cfg(not(target_arch = "x86_64"))]
fn decode(_task: pid_t) -> Option<Call> {
    None
}
