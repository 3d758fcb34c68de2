//! Starting the child, here or through a launcher, and collecting what it reports.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt as _, OsStringExt as _};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};

use super::protocol::{self, Api, DeviceInfo, Event, Job, Request};
use super::transcript::Transcript;
use crate::files;
use crate::process::{self, Command, Exit};
use crate::run::{CACHES_OFF, Limits, Settings, Variable};

const LISTING_TIMEOUT: Duration = Duration::from_secs(120);
/// The child keeps its own time. Ours is for a child that cannot, and allows for the network and a queue of launches.
const GRACE: Duration = Duration::from_secs(60);
const LONGEST_QUEUE: u32 = 64;
/// IGC's own way to take internal options, and how many bytes of it IGC reads.
const EXTRA_INTERNAL_OPTIONS: &str = "IGC_ExtraOCLInternalOptions";
const MOST_EXTRA_BYTES: usize = 1023;

pub struct Link {
    pub api: Api,
    /// Up to the subcommand.
    words: Vec<OsString>,
    pub is_local: bool,
    env: Vec<Variable>,
}

/// What a driver offers.
pub struct Listing {
    /// Or why there are none.
    pub devices: Result<Vec<DeviceInfo>, String>,
    /// What it loaded, on the machine where it runs.
    pub libraries: Vec<PathBuf>,
}

/// The devices of `api`, or why it has none.
pub fn list(api: Api, settings: &Settings) -> Result<Result<Vec<DeviceInfo>, String>> {
    Ok(Link::connect(api, settings)?.1.devices)
}

impl Link {
    pub fn connect(api: Api, settings: &Settings) -> Result<(Self, Listing)> {
        let mut complaint = String::new();
        for words in commands(&settings.launcher)? {
            let link = Self { api, words, is_local: settings.launcher.is_empty(), env: environment(settings)? };
            let limits = Limits { timeout: Some(LISTING_TIMEOUT), ..Limits::default() };
            let Transcript { mut events, exit, log, .. } = link.ask(None, &[], &limits)?;
            let (devices, libraries) = match events.pop() {
                Some((Event::Devices { devices, libraries }, _)) => (Ok(devices), libraries),
                Some((Event::Unavailable(reason), _)) => (Err(reason), Vec::new()),
                Some((Event::Expired, _)) => (Err("the driver hangs as it starts".into()), Vec::new()),
                Some(_) => (Err(format!("the driver died as it started\n{}", log.trim_end())), Vec::new()),
                None => {
                    ensure!(exit != Exit::Cancelled, "interrupted");
                    let words = link.words.join(" ".as_ref());
                    complaint += &format!("\n`{} device-child` {exit}\n{}", words.display(), log.trim_end());
                    continue;
                }
            };
            return Ok((link, Listing { devices, libraries }));
        }
        bail!(
            "cannot start the process that loads the driver. A launcher must pass stdin and stdout through, and reach \
             this same version of spirv-shrink, at the same path or on PATH.{complaint}"
        )
    }

    pub fn ask(&self, job: Option<Job>, data: &[&[u8]], limits: &Limits) -> Result<Transcript> {
        let &Limits { timeout, launch_timeout, .. } = limits;
        let queue = match job.as_ref().is_some_and(|job| job.launch.is_some()) {
            true => launch_timeout.map(|each| each.saturating_mul(LONGEST_QUEUE)),
            false => Some(Duration::ZERO),
        };
        let request = Request { api: self.api, env: self.env.clone(), timeout, launch_timeout, job };
        let mut input = Vec::new();
        protocol::send(&mut input, &request, data)?;
        let scratch = process::scratch()?;
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).arg("device-child").env("TMPDIR", scratch.path());
        if self.is_local {
            // The child sets them too, but that is too late for the dynamic loader.
            command.envs(self.env.iter().map(|(name, value)| (name, value)));
        }
        let backstop = timeout.zip(queue).map(|(each, queue)| each * 2 + queue + GRACE);
        command.timeout(backstop).memory_limit(limits.memory_bytes).cancel(&limits.cancel);
        command.sample_every(limits.sample_every.filter(|_| self.is_local));
        let output = command.stdin(input).whole_stdout().run()?;
        files::ensure_room(scratch.path())?;
        let mut stdout = output.stdout.as_slice();
        Ok(Transcript {
            events: std::iter::from_fn(|| protocol::receive(&mut stdout)).collect(),
            exit: output.exit,
            log: String::from_utf8_lossy(&output.stderr).into_owned(),
            elapsed: output.elapsed,
            profile: output.profile,
        })
    }
}

/// The user's own settings come last, and so win.
fn environment(settings: &Settings) -> Result<Vec<Variable>> {
    let internal = internal_option_variables(settings.internal_options.as_deref(), !settings.linked.is_empty());
    if let [(EXTRA_INTERNAL_OPTIONS, options)] = internal[..] {
        ensure!(
            options.len() <= MOST_EXTRA_BYTES,
            "with --link, IGC takes at most {MOST_EXTRA_BYTES} bytes of --internal-options, and these are {}; leave \
             out those that the driver adds itself, such as -cl-ext",
            options.len()
        );
        ensure!(
            settings.env.iter().all(|(name, _)| name != EXTRA_INTERNAL_OPTIONS),
            "with --link, {EXTRA_INTERNAL_OPTIONS} would replace --internal-options; move its value there"
        );
    }
    // Older drivers build another format unless they are asked for a zebin.
    let zebin = settings.emulate.then_some(("IGC_EnableZEBinary", "1"));
    let env = CACHES_OFF.into_iter().chain(internal).chain(zebin).map(|(name, value)| (name.into(), value.into()));
    Ok(env.chain(settings.env.iter().cloned()).collect())
}

/// No API takes IGC's internal options. Intel's driver reads them from variables, but not when it links.
pub fn internal_option_variables(options: Option<&str>, links: bool) -> Vec<(&str, &str)> {
    match options {
        None => Vec::new(),
        Some(options) if links => vec![(EXTRA_INTERNAL_OPTIONS, options)],
        Some(options) => vec![("NEOReadDebugKeys", "1"), ("InjectInternalBuildOptions", options)],
    }
}

/// The ways to start this program again, in the order to try them.
fn commands(launcher: &[String]) -> Result<Vec<Vec<OsString>>> {
    let own = own_command().context("cannot find this program's own file")?;
    if launcher.is_empty() {
        return Ok(vec![own]);
    }
    // ssh hands its words to a shell.
    let is_inert = |path: &OsString| {
        path.as_bytes().iter().all(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"/._-+@ ".contains(byte))
    };
    let programs = own.last().cloned().filter(is_inert).into_iter().chain([env!("CARGO_PKG_NAME").into()]);
    Ok(programs.map(|program| launcher.iter().map(OsString::from).chain([program]).collect()).collect())
}

/// This program's path. If it was started as `ld.so --library-path DIR PROGRAM`, which is how a driver that needs a
/// newer C library is used without installing it, then all of those words: the kernel still has them.
fn own_command() -> Result<Vec<OsString>> {
    let line = std::fs::read("/proc/self/cmdline")?;
    let words: Vec<_> = line.strip_suffix(&[0]).unwrap_or(&line).split(|&byte| byte == 0).collect();
    let hidden = words.len().saturating_sub(std::env::args_os().len());
    let mut command = vec![std::env::current_exe()?.into()];
    command.extend(words[1..=hidden].iter().map(|word| OsString::from_vec(word.to_vec())));
    Ok(command)
}
