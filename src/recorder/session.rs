//! Puts the library into an application, and serves it for as long as the application runs.

use std::ffi::OsString;
use std::fs::{self, File};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::thread;

use anyhow::{Context, Result, ensure};
use rustix::fs::{StatVfsMountFlags, statvfs};
use tempfile::TempDir;

use super::conversation::Recorder;
use super::format::{self, Record, Summary};
use super::tally::Limits;
use super::wire;
use super::write::Writer;
use crate::process::{self, Command, Output, lock};

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/librecorder.so"));
const LIBRARY_NAME: &str = "libspirv-shrink-recorder.so";

pub struct Session {
    /// With the library and the socket.
    scratch: TempDir,
    listener: UnixListener,
    folder: PathBuf,
    recorder: Recorder,
}

impl Session {
    /// For a recording in `dir`, which has none.
    pub fn new(dir: &Path, limits: Limits) -> Result<Self> {
        let scratch = process::scratch()?;
        let path = scratch.path();
        ensure!(
            !path.to_string_lossy().contains([' ', ':']) && !statvfs(path)?.f_flag.contains(StatVfsMountFlags::NOEXEC),
            "the recorder cannot be loaded from {}; set TMPDIR to a folder that allows programs and has no space or \
             colon in its name, or give --max-launches 0",
            std::env::temp_dir().display()
        );
        fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        fs::write(path.join(LIBRARY_NAME), LIBRARY).with_context(|| format!("cannot write to {}", path.display()))?;
        let listener = UnixListener::bind(wire::socket_in(&File::open(path)?)).context("cannot make a socket")?;
        let folder = dir.join(format::FOLDER);
        let writer = Writer::create(folder.clone()).with_context(|| format!("cannot write {}", folder.display()))?;
        Ok(Self { scratch, listener, folder, recorder: Recorder::new(limits, writer) })
    }

    /// Runs the application. If it launches nothing, no recording is left.
    pub fn record(self, mut application: Command) -> Result<(Output, Summary)> {
        self.load_into(&mut application);
        let waker = UnixStream::from(OwnedFd::from(self.listener.try_clone()?));
        let output = thread::scope(|scope| {
            scope.spawn(|| self.serve());
            let output = application.run();
            // This makes `accept` fail.
            waker.shutdown(Shutdown::Both)?;
            output
        });
        let summary = std::mem::take(&mut *lock(&self.recorder.tally)).summary();
        let closed = match summary.launches {
            0 => fs::remove_dir_all(&self.folder),
            _ => lock(&self.recorder.writer).record(&Record::Summary(summary.clone())),
        };
        closed.with_context(|| format!("cannot finish the recording in {}", self.folder.display()))?;
        Ok((output?, summary))
    }

    fn load_into(&self, application: &mut Command) {
        let library = self.scratch.path().join(LIBRARY_NAME).into_os_string();
        // AddressSanitizer would refuse to start behind another preloaded library.
        let additions = [
            ("OPENCL_LAYERS", &*library),
            ("LD_PRELOAD", &library),
            ("ASAN_OPTIONS", "verify_asan_link_order=0".as_ref()),
        ];
        for (name, addition) in additions {
            let own = std::env::var_os(name).filter(|own| !own.is_empty());
            application.env(name, Vec::from_iter(own.into_iter().chain([OsString::from(addition)])).join(":".as_ref()));
        }
        application.env("ZE_ENABLE_TRACING_LAYER", "1").env(wire::FOLDER, self.scratch.path());
        application.env(wire::WAIT, self.recorder.limits.wait_seconds.to_string());
    }

    fn serve(&self) {
        thread::scope(|scope| {
            let mut open: Vec<Weak<UnixStream>> = Vec::new();
            for stream in self.listener.incoming().map_while(Result::ok).map(Arc::new) {
                open.retain(|stream| stream.strong_count() > 0);
                open.push(Arc::downgrade(&stream));
                scope.spawn(move || self.recorder.serve(&stream));
            }
            // From here on a daemon of the application is refused, and not kept waiting.
            let _ = fs::remove_file(self.scratch.path().join(wire::SOCKET));
            open.iter().filter_map(Weak::upgrade).for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
        });
    }
}
