//! The process that loads a driver. It serves one request and then exits without releasing anything, because a driver
//! that has just failed may hang or crash in its clean-up.

mod channel;
mod crash;
mod driver;
mod level_zero;
mod opencl;
mod turn;

use std::collections::BTreeSet;
use std::ffi::CString;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};

use super::probe;
use super::protocol::{self, Api, Event, Job, Request, Turn};
use crate::launch::Launch;
use crate::run::Ending;
use channel::Channel;
use driver::{Driver, Fault, Unit};

const CHECK_TIMEOUT: Duration = Duration::from_secs(30);

pub fn serve() -> Result<std::convert::Infallible> {
    let (request, data): (Request, _) = protocol::receive(&mut std::io::stdin().lock())
        .context("no request from this version of spirv-shrink on stdin")?;
    let scratch = std::env::temp_dir();
    let own = [("POCL_CACHE_DIR".to_owned(), scratch.join("spirv-shrink-pocl").display().to_string())];
    for (name, value) in own.iter().chain(&request.env) {
        // SAFETY: no other thread has started.
        unsafe { std::env::set_var(name, value) };
    }
    let channel = Channel::open()?;
    crash::install(channel.descriptor());
    channel.step(&Event::Started, request.timeout.map(|timeout| timeout.max(CHECK_TIMEOUT)));
    let served = match request.api {
        Api::Opencl => serve_with::<opencl::OpenCl>(request, data, channel),
        Api::LevelZero => serve_with::<level_zero::LevelZero>(request, data, channel),
    };
    channel.finish(&served.unwrap_or_else(|error| Event::Unavailable(format!("{error:#}"))))
}

/// Returns the last event.
fn serve_with<D: Driver>(request: Request, data: Vec<Vec<u8>>, channel: &Channel) -> Result<Event> {
    let (started, own_libraries) = (Instant::now(), libraries());
    let (handles, devices): (Vec<_>, Vec<_>) = D::devices()?.into_iter().unzip();
    ensure!(!devices.is_empty(), "its drivers found none");
    let Some(Job { device, options, constants, launch, turn, wants_binary }) = request.job else {
        return Ok(Event::Devices { devices, libraries: libraries().difference(&own_libraries).cloned().collect() });
    };
    ensure!(devices.get(device.index) == Some(&device), "the driver no longer lists it");
    let driver = D::open(handles[device.index])?;
    crash::take_back_segfaults();
    // Compilers leave files in the working directory.
    std::env::set_current_dir(std::env::temp_dir())?;
    let mut data = data.into_iter();
    let units: Vec<_> = constants.into_iter().zip(&mut data).map(|(constants, il)| Unit { il, constants }).collect();
    let launch = launch.map(|launch| protocol::with_contents(launch, data));
    let options = CString::new(options).context("the options hold a NUL")?;

    channel.step(&Event::Building, request.timeout);
    let program = match driver.build(&units, &options) {
        Ok(program) => program,
        Err(fault) => return Ok(ended(&fault, Ending::Rejected { code: fault.code })),
    };
    let kernels = match create_kernels(&driver, program) {
        Ok(kernels) => kernels,
        Err(fault) => return Ok(launch_failed(&fault)),
    };
    let spill_bytes = kernels.iter().filter_map(|(_, kernel)| driver.spill_bytes(*kernel)).max();
    let binary = wants_binary.then(|| driver.binary(program)).transpose()?;
    let built = Event::Built { kernels: kernels.iter().map(|(name, _)| name.clone()).collect(), spill_bytes };
    channel.send(&built, binary.as_deref().as_slice());
    let named = |launch: Launch| Some((kernels.iter().find(|(name, _)| *name == launch.kernel)?.1, launch));
    let Some((kernel, launch)) = launch.and_then(named) else { return Ok(Event::Ended(Ending::Succeeded)) };

    channel.step(&Event::Waiting, None);
    let waiting = Instant::now();
    let held = (turn != Turn::Overlap).then(|| turn::Held::take(&device)).transpose()?;
    if turn == Turn::WaitAndCheck && held.as_ref().is_some_and(|held| held.follows_trouble) {
        channel.step(&Event::Waiting, Some(CHECK_TIMEOUT));
        ensure!(run_probe(&driver)?, "it no longer executes kernels");
    }
    channel.step(&Event::Launching { built: waiting - started, waited: waiting.elapsed() }, request.launch_timeout);
    let buffers = match driver.launch(kernel, &launch) {
        Ok(buffers) => buffers,
        Err(fault) => return Ok(launch_failed(&fault)),
    };
    if let Some(held) = held {
        held.end_well();
    }
    channel.send(&Event::Launched, &buffers.iter().map(Vec::as_slice).collect::<Vec<_>>());
    Ok(Event::Ended(Ending::Succeeded))
}

/// The kernels that the driver both lists and creates.
fn create_kernels<D: Driver>(driver: &D, program: D::Program) -> Result<Vec<(String, D::Kernel)>, Fault> {
    let mut kernels = Vec::new();
    for name in driver.kernel_names(program)? {
        let kernel = driver.kernel(program, &name)?;
        kernels.extend(kernel.map(|kernel| (name.to_string_lossy().into_owned(), kernel)));
    }
    Ok(kernels)
}

fn run_probe(driver: &impl Driver) -> Result<bool> {
    let program = driver.build(&[Unit { il: probe::module(), constants: Vec::new() }], c"")?;
    let launch = probe::launch();
    let kernel = driver.kernel(program, &CString::new(launch.kernel.as_str())?)?.context("it drops every kernel")?;
    Ok(probe::executed(&driver.launch(kernel, &launch)?))
}

fn launch_failed(fault: &Fault) -> Event {
    let ending = match fault.is_unsupported {
        true => Ending::CannotTell { reason: format!("the device cannot be given this launch ({fault})") },
        false => Ending::LaunchFailed { error: fault.to_string() },
    };
    ended(fault, ending)
}

fn ended(fault: &Fault, ending: Ending) -> Event {
    eprintln!("{fault}");
    Event::Ended(if fault.is_device_lost { Ending::DeviceLost } else { ending })
}

/// The shared libraries in this process.
fn libraries() -> BTreeSet<PathBuf> {
    let paths = crate::process::mapped_files(std::process::id()).into_iter().map(|(_, path)| path);
    paths.filter(|path| path.to_string_lossy().contains(".so")).collect()
}
