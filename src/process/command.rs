//! A child to run to its end, within limits.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::activity::Observer;
use super::capture::{CHUNK_BYTES, Capture, KEPT_BYTES};
use super::profile::{SAMPLE_SIGNAL, Sampler};
use super::session::Session;
use super::tracer::{self, Stop};
use super::{Activity, Cancel, Exit, FAULTS, Output, Profile, fault, find_program, spawn, supervisor};
use crate::files::cannot_write;

/// How often limits are looked at. Output and the child's end are noticed at once.
const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 10_000_000 };
const MEMORY_INTERVAL: Duration = Duration::from_millis(40);
/// Longer than a GPU takes to reset, which a killed process may have to wait for.
const TIME_TO_DIE: Duration = Duration::from_secs(60);
/// The most that a pipe holds, unless root raised the limit.
const PIPE_BYTES: usize = 1 << 20;

/// The child gets an empty stdin, no core dumps, and a `TMPDIR` that vanishes with us. Whatever it starts ends with it,
/// but for a daemon, which leaves its session.
#[derive(Clone, Debug, Default)]
pub struct Command {
    program: OsString,
    args: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    folder: Option<PathBuf>,
    stdin: Option<Vec<u8>>,
    timeout: Option<Duration>,
    memory_bytes: Option<u64>,
    cancel: Cancel,
    merged: bool,
    whole_stdout: bool,
    attached: bool,
    traces_faults: bool,
    observes: bool,
    sample_every: Option<Duration>,
}

/// What ptrace showed.
#[derive(Default)]
struct Traced {
    backtrace: Option<String>,
    activity: Option<Activity>,
    profile: Option<Profile>,
}

impl Command {
    /// A relative `program` is relative to our folder, not to the child's.
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self { program: program.as_ref().into(), ..Self::default() }
    }

    pub fn arg(&mut self, arg: impl AsRef<OsStr>) -> &mut Self {
        self.args([arg])
    }

    pub fn args(&mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> &mut Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().into()));
        self
    }

    /// The last setting of a name wins.
    pub fn env(&mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> &mut Self {
        self.envs([(name, value)])
    }

    pub fn envs(&mut self, pairs: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>) -> &mut Self {
        self.env.extend(pairs.into_iter().map(|(name, value)| (name.as_ref().into(), value.as_ref().into())));
        self
    }

    pub fn current_dir(&mut self, folder: impl Into<PathBuf>) -> &mut Self {
        self.folder = Some(folder.into());
        self
    }

    pub fn stdin(&mut self, bytes: impl Into<Vec<u8>>) -> &mut Self {
        self.stdin = Some(bytes.into());
        self
    }

    pub fn timeout(&mut self, timeout: impl Into<Option<Duration>>) -> &mut Self {
        self.timeout = timeout.into();
        self
    }

    /// A limit on the memory that the child and all it starts really use.
    pub fn memory_limit(&mut self, bytes: impl Into<Option<u64>>) -> &mut Self {
        self.memory_bytes = bytes.into();
        self
    }

    pub fn cancel(&mut self, cancel: &Cancel) -> &mut Self {
        self.cancel = cancel.clone();
        self
    }

    /// Sends stderr to stdout, in the order of writing.
    pub fn merge_output(&mut self) -> &mut Self {
        self.merged = true;
        self
    }

    /// Keeps all of stdout. Otherwise the middle of a stream of several megabytes is left out.
    pub fn whole_stdout(&mut self) -> &mut Self {
        self.whole_stdout = true;
        self
    }

    /// Gives the child our own stdin, stdout and stderr, and captures nothing.
    pub fn attach(&mut self) -> &mut Self {
        self.attached = true;
        self
    }

    /// Watches for a fault in the child or in anything that it starts. None of them can then use ptrace itself.
    pub fn trace_faults(&mut self) -> &mut Self {
        self.traces_faults = true;
        self
    }

    /// Reads the system calls of the child and of all that it starts, which slows them.
    pub fn observe(&mut self, observes: bool) -> &mut Self {
        self.observes = observes;
        self
    }

    /// Samples the stacks of the child and of all that it starts. None of them can then use ptrace itself.
    pub fn sample_every(&mut self, interval: Option<Duration>) -> &mut Self {
        self.sample_every = interval;
        self
    }

    /// `Err` means that the child could not be started.
    pub fn run(&self) -> Result<Output> {
        if self.cancel.is_cancelled() || supervisor::is_shut_down() {
            return Ok(Output::cancelled());
        }
        let (program, environment) = (find_program(&self.program)?, self.environment()?);
        let observer = if self.observes { Observer::new(&supervisor::root()?) } else { None };
        let stdin = self.open_stdin().with_context(|| cannot_write(&std::env::temp_dir()))?;
        let ((stdout, stdout_end), (stderr, stderr_end), (ended, ended_end)) = (io::pipe()?, io::pipe()?, io::pipe()?);
        let streams = [stdin.as_fd(), stdout_end.as_fd(), if self.merged { &stdout_end } else { &stderr_end }.as_fd()];
        let streams = streams.map(|stream| (!self.attached).then_some(stream));
        let Some(session) = self.start(program, &environment, streams)? else { return Ok(Output::cancelled()) };
        let started = Instant::now();
        drop((stdout_end, stderr_end));

        let stdout_limit = if self.whole_stdout { usize::MAX } else { KEPT_BYTES };
        let mut captures = [Capture::new(stdout, stdout_limit), Capture::new(stderr, KEPT_BYTES)];
        let (is_traced, traces_faults, samples) = (self.is_traced(), self.traces_faults, self.sample_every.is_some());
        let waiter = thread::Builder::new().spawn(move || {
            let traced = is_traced.then(|| trace(session, traces_faults, observer, samples)).flatten();
            spawn::await_end(session);
            drop(ended_end);
            traced
        })?;
        let stopped = self.watch(session, started, &mut captures, ended.as_fd());
        let (elapsed, cpu_time) = (started.elapsed(), (stopped == Some(Exit::TimedOut)).then(|| session.cpu_time()));
        supervisor::end(session);
        let killed = Instant::now();
        while let [_, _, false] = read_ready(&mut captures, Some(ended.as_fd()), TICK) {
            ensure!(
                killed.elapsed() < TIME_TO_DIE,
                "{} (process {}) cannot be killed, so it is probably stuck in a driver; reset the device or restart \
                 the machine, then run the same command again",
                self.program.display(),
                session.0
            );
        }
        let Traced { backtrace, activity, profile } = waiter.join().ok().flatten().unwrap_or_default();
        supervisor::forget(session);
        let status = spawn::reap(session)?;
        // Take what is in the pipes without waiting for their end, which a daemon may hold off for ever.
        for _ in 0..=PIPE_BYTES / CHUNK_BYTES {
            if read_ready(&mut captures, None, Timespec::default()) == [false; 3] {
                break;
            }
        }
        let natural = status.signal().map_or(Exit::Code(status.code().unwrap_or_default()), Exit::Signal);
        let exit = if supervisor::is_shut_down() { Exit::Cancelled } else { stopped.unwrap_or(natural) };
        let [stdout, stderr] = captures.map(Capture::into_bytes);
        Ok(Output { exit, stdout, stderr, elapsed, cpu_time, backtrace, activity, profile })
    }

    fn is_traced(&self) -> bool {
        self.traces_faults || self.observes || self.sample_every.is_some()
    }

    fn environment(&self) -> Result<Vec<OsString>> {
        let mut variables: BTreeMap<_, _> = std::env::vars_os().collect();
        variables.insert("TMPDIR".into(), supervisor::root()?.into());
        variables.extend(self.env.iter().cloned());
        Ok(variables.into_iter().map(|(name, value)| [name, value].join(OsStr::new("="))).collect())
    }

    /// A file, so that nothing here blocks on a child that does not read.
    fn open_stdin(&self) -> Result<File> {
        let Some(bytes) = &self.stdin else { return Ok(File::open("/dev/null")?) };
        let mut file = tempfile::tempfile_in(supervisor::root()?)?;
        file.write_all(bytes)?;
        file.rewind()?;
        Ok(file)
    }

    fn start(&self, program: PathBuf, env: &[OsString], streams: [Option<BorrowedFd>; 3]) -> Result<Option<Session>> {
        let gate = tracer::GATE.iter().filter(|_| self.is_traced()).map(OsString::from);
        let words: Vec<OsString> = gate.chain([program.clone().into()]).chain(self.args.iter().cloned()).collect();
        let spawn = |words: &[OsString]| spawn::spawn(words, env, self.folder.as_deref(), streams);
        let started = supervisor::start(|| match spawn(&words) {
            // As in a shell, a script with no `#!` line is for sh.
            Err(error) if error.raw_os_error() == Some(libc::ENOEXEC) => {
                spawn(&[&["/bin/sh".into()], &words[..]].concat())
            }
            other => other,
        });
        started.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound if program.exists() => anyhow!(
                "cannot run {}: the interpreter on its `#!` line is missing, or the file has CRLF line ends",
                program.display()
            ),
            _ => anyhow!("cannot run {}: {error}", program.display()),
        })
    }

    /// Collects output until the child ends by itself (`None`) or has to be stopped.
    fn watch(
        &self,
        session: Session,
        started: Instant,
        captures: &mut [Capture; 2],
        ended: BorrowedFd,
    ) -> Option<Exit> {
        let (mut weighed, mut samples) = (started, 0);
        loop {
            if let [_, _, true] = read_ready(captures, Some(ended), TICK) {
                return None;
            }
            if self.cancel.is_cancelled() {
                return Some(Exit::Cancelled);
            }
            if self.timeout.is_some_and(|timeout| started.elapsed() >= timeout) {
                return Some(Exit::TimedOut);
            }
            if self.sample_every.is_some_and(|interval| started.elapsed() >= interval * (samples + 1)) {
                session.signal_busy_threads(SAMPLE_SIGNAL);
                samples += 1;
            }
            if let Some(limit) = self.memory_bytes.filter(|_| weighed.elapsed() >= MEMORY_INTERVAL) {
                if session.memory_bytes() > limit {
                    return Some(Exit::OutOfMemory);
                }
                weighed = Instant::now();
            }
        }
    }
}

/// `None` where ptrace is forbidden.
fn trace(session: Session, faults: bool, mut observer: Option<Observer>, samples: bool) -> Option<Traced> {
    let (mut backtrace, mut sampler) = (None, samples.then(Sampler::default));
    let attached = tracer::follow(session, observer.is_some(), |task, stop| match (stop, &mut observer) {
        (Stop::Signal(signal), _) if faults && backtrace.is_none() && FAULTS.contains(&signal) => {
            backtrace = fault::describe(task, signal);
        }
        (Stop::Signal(SAMPLE_SIGNAL), _) => sampler.iter_mut().for_each(|sampler| sampler.sample(task)),
        (Stop::SystemCall, Some(observer)) => _ = observer.observe(task),
        _ => {}
    });
    attached.then(|| Traced {
        backtrace,
        activity: observer.map(Observer::finish),
        profile: sampler.map(|it| it.profile),
    })
}

/// Waits for either stream or for `other`, reads the streams that are ready, and says which of the three were.
fn read_ready(captures: &mut [Capture; 2], other: Option<BorrowedFd>, timeout: Timespec) -> [bool; 3] {
    let descriptors = [captures[0].descriptor(), captures[1].descriptor(), other];
    let mut polled: Vec<_> = descriptors.iter().flatten().map(|open| PollFd::new(open, PollFlags::IN)).collect();
    // After a signal none is ready, and the caller asks again.
    let _ = poll(&mut polled, Some(&timeout));
    let mut events = polled.iter().map(PollFd::revents);
    let ready = descriptors.map(|open| open.and_then(|_| events.next()).is_some_and(|events| !events.is_empty()));
    captures.iter_mut().zip(ready).filter(|(_, ready)| *ready).for_each(|(capture, _)| capture.read_some());
    ready
}
