//! One device of one API as a tool.

use std::path::PathBuf;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};

use super::link::Link;
use super::protocol::{Api, Constant, DeviceInfo, Job, Turn, constants_of, with_contents};
use super::transcript::{self, Attempt};
use super::{choice, probe};
use crate::launch::{Candidate, Launch};
use crate::process::{Cancel, lock};
use crate::run::{Description, Ending, Label, Limits, Outcome, Settings, Tool};
use crate::spirv::Module;

const PROBE_TIMEOUT: Duration = Duration::from_secs(30);
/// The pause before each attempt to use a device again. A GPU reset takes a few seconds.
const RECOVERY_SECONDS: [u64; 4] = [0, 1, 2, 4];
/// How often a candidate is tried when the device fails for a reason of its own and then recovers.
const ATTEMPTS: usize = 3;

pub struct Device {
    link: Link,
    device: DeviceInfo,
    libraries: Vec<PathBuf>,
    settings: Settings,
    linked: Vec<Module>,
    /// Whether the device executes kernels, learned before the first launch.
    executes: Mutex<Option<bool>>,
    /// Why the device was given up.
    broken: OnceLock<String>,
}

impl Device {
    pub fn open(api: Api, settings: &Settings) -> Result<Self> {
        let linked = settings.linked_modules()?;
        let (link, listing) = Link::connect(api, settings)?;
        let devices = listing.devices.map_err(|reason| {
            anyhow!("{api} has no device: {reason}\n`spirv-shrink devices` says what is missing, and how to get it.")
        })?;
        let device = choice::choose(&devices, settings.device.as_deref())?;
        let (settings, libraries) = (settings.clone(), listing.libraries);
        Ok(Self { link, device, libraries, settings, linked, executes: Mutex::new(None), broken: OnceLock::new() })
    }

    /// Whether kernels really run. A driver without its hardware can report success and execute nothing.
    pub fn executes(&self, cancel: &Cancel) -> Result<bool> {
        let mut known = lock(&self.executes);
        if known.is_none() {
            *known = self.probe(true, cancel)?.map_err(|reason| {
                anyhow!(
                    "{:?} cannot launch even a trivial kernel: {reason}\nReset it, or leave the launch out.",
                    self.device.name
                )
            })?;
        }
        Ok(known.unwrap_or(false))
    }

    /// Whether the probe executed (`None` if it was stopped), or how it failed.
    fn probe(&self, launches: bool, cancel: &Cancel) -> Result<Result<Option<bool>, String>> {
        let limits = Limits { cancel: cancel.clone(), ..Limits::each(PROBE_TIMEOUT) };
        let (units, launch) = (vec![(probe::module(), Vec::new())], launches.then(probe::launch));
        let attempt = self.ask(units, "", launch.as_ref(), Turn::Wait, &limits)?;
        Ok(attempt.and_then(|Attempt { outcome, .. }| match outcome.ending {
            Ending::Succeeded => {
                let buffers: Vec<_> = outcome.buffers.into_iter().flatten().map(|buffer| buffer.bytes).collect();
                Ok(Some(probe::executed(&buffers)))
            }
            Ending::CannotTell { .. } => Ok(None),
            Ending::LaunchTimedOut => Err("the launch never ends".into()),
            Ending::DeviceLost => Err("the device is lost".into()),
            Ending::LaunchFailed { error } => Err(error),
            _ => Err(format!("the driver fails on it\n{}", outcome.log).trim_end().into()),
        }))
    }

    /// Waits until the device does again what it did at first, or gives it up for good.
    fn recover(&self, cancel: &Cancel) -> Result<()> {
        let executed = *lock(&self.executes);
        let mut reason = String::new();
        for pause in RECOVERY_SECONDS {
            self.ensure_alive()?;
            std::thread::sleep(Duration::from_secs(pause));
            reason = match self.probe(executed.is_some(), cancel)? {
                Ok(Some(false)) if executed == Some(true) => "it no longer executes kernels".into(),
                Ok(_) => return Ok(()),
                Err(reason) => reason,
            };
        }
        self.broken.get_or_init(|| reason);
        self.ensure_alive()
    }

    fn ensure_alive(&self) -> Result<()> {
        let Some(reason) = self.broken.get() else { return Ok(()) };
        bail!(
            "{:?} stopped working and did not recover: {reason}\nReset the device or restart its machine, then run \
             the same command again.",
            self.device.name
        )
    }

    fn ask(
        &self,
        units: Vec<(Vec<u8>, Vec<Constant>)>,
        options: &str,
        launch: Option<&Launch>,
        turn: Turn,
        limits: &Limits,
    ) -> Result<Result<Attempt, String>> {
        let (modules, constants): (Vec<_>, _) = units.into_iter().unzip();
        let allocations =
            launch.iter().flat_map(|launch| &launch.allocations).map(|allocation| &allocation.data.bytes[..]);
        let data: Vec<_> = modules.iter().map(Vec::as_slice).chain(allocations).collect();
        let turn = if self.device.is_gpu && !self.settings.parallel_launches { turn } else { Turn::Overlap };
        let device = self.device.clone();
        let job = Job {
            device,
            options: options.into(),
            constants,
            launch: launch.map(|launch| with_contents(launch.clone(), std::iter::repeat_with(Vec::new))),
            turn,
            wants_binary: self.settings.emulate,
        };
        Ok(transcript::read(self.link.ask(Some(job), &data, limits)?, self.link.is_local))
    }
}

impl Tool for Device {
    fn run(&self, candidate: &Candidate, limits: &Limits) -> Result<Outcome> {
        let launch = candidate.launch.as_ref();
        if let Some(Err(misfit)) = launch.map(|launch| launch.check(&candidate.module)) {
            return Ok(Outcome::cannot_tell(misfit.to_string()));
        }
        let executes = launch.is_some() && self.executes(&limits.cancel)?;
        let turn = if executes { Turn::WaitAndCheck } else { Turn::Wait };
        let options = self.settings.options.as_deref().unwrap_or_default();
        let mut excuse = String::new();
        for _ in 0..ATTEMPTS {
            self.ensure_alive()?;
            let modules = std::iter::once(&candidate.module).chain(&self.linked);
            let units = modules
                .map(|module| (module.to_bytes(), constants_of(module, &self.settings.spec_constants)))
                .collect();
            let answer = self.ask(units, options, launch, turn, limits)?;
            if answer.as_ref().map_or(true, |attempt| attempt.is_alarming) {
                self.recover(&limits.cancel)?;
            }
            match answer {
                Ok(Attempt { outcome, .. }) => {
                    return Ok(Outcome { buffers: outcome.buffers.filter(|_| executes), ..outcome });
                }
                Err(reason) => excuse = reason,
            }
        }
        bail!("{:?} keeps failing before it gets the module: {excuse}", self.device.name)
    }

    fn describe(&self) -> Description {
        let device = &self.device;
        let mut lines = vec![
            (Label::Other("API"), self.link.api.to_string()),
            (Label::Device, device.name.clone()),
            (Label::Driver, format!("{} {}", device.platform, device.driver_version)),
        ];
        lines.extend(crate::igc::version_among(&self.libraries).map(|version| (Label::Igc, version)));
        if *lock(&self.executes) == Some(false) {
            lines.push((Label::Other("note"), "this device compiles, but executes nothing".into()));
        }
        lines
    }

    fn files(&self) -> Vec<PathBuf> {
        let libraries = self.libraries.iter().filter(|library| library.exists());
        libraries.chain(&self.settings.linked).cloned().collect()
    }
}
