//! What passes between a device target and the child that loads the driver.
//!
//! The child may be on another machine, so everything goes over its stdin and stdout. A message is one marked line of
//! JSON, followed by raw byte strings whose lengths it gives. Other lines, such as a login shell's, are skipped.

use std::fmt;
use std::io::{self, BufRead, Write};
use std::path::PathBuf;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::launch::Launch;
use crate::run::Ending;
use crate::spirv::{GivenConstant, Module};

/// The number changes whenever a message does.
pub const MARK: &str = "spirv-shrink-device-5 ";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Api {
    Opencl,
    LevelZero,
}

impl fmt::Display for Api {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Opencl => "OpenCL",
            Self::LevelZero => "Level Zero",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeviceInfo {
    /// Across all of the API's platforms.
    pub index: usize,
    /// The model, which identical cards share.
    pub name: String,
    /// What tells it from the machine's other devices, alike on both APIs, if the driver gives one.
    pub uuid: Option<String>,
    pub platform: String,
    pub driver_version: String,
    pub is_gpu: bool,
    pub is_intel: bool,
    /// The versions that it takes, or `None` if it takes no SPIR-V.
    pub spirv: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub api: Api,
    pub env: Vec<(String, String)>,
    /// For starting the driver, and again for building.
    pub timeout: Option<Duration>,
    pub launch_timeout: Option<Duration>,
    /// Without one, the child lists the devices.
    pub job: Option<Job>,
}

/// Its byte strings are the modules, then the launch's allocations.
#[derive(Serialize, Deserialize)]
pub struct Job {
    pub device: DeviceInfo,
    pub options: String,
    /// For each module.
    pub constants: Vec<Vec<Constant>>,
    pub launch: Option<Launch>,
    pub turn: Turn,
    /// Whether [`Event::Built`] is to bring the binary.
    pub wants_binary: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Constant {
    pub id: u32,
    pub size: usize,
    pub bits: u64,
}

/// How a launch shares its device.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Turn {
    Overlap,
    Wait,
    /// Waits, and if the launch before did not end well, first checks that the device works.
    WaitAndCheck,
}

/// What the child reports as it goes, so that the last one tells how far it got.
#[derive(Serialize, Deserialize)]
pub enum Event {
    Started,
    Devices {
        devices: Vec<DeviceInfo>,
        libraries: Vec<PathBuf>,
    },
    /// The driver or the device cannot be used, whatever the module.
    Unavailable(String),
    Building,
    /// Its byte string is the binary, if one was asked for.
    Built {
        kernels: Vec<String>,
        spill_bytes: Option<u64>,
    },
    Waiting,
    Launching {
        /// How long it took to start the driver and to build, and then for the launch's turn to come.
        built: Duration,
        waited: Duration,
    },
    /// Its byte strings are the launch's allocations.
    Launched,
    /// The step that was under way ran out of time.
    Expired,
    Ended(Ending),
}

pub fn send(out: &mut impl Write, message: &impl Serialize, data: &[&[u8]]) -> io::Result<()> {
    let lengths: Vec<_> = data.iter().map(|bytes| bytes.len()).collect();
    out.write_all(MARK.as_bytes())?;
    serde_json::to_writer(&mut *out, &(message, lengths))?;
    out.write_all(b"\n")?;
    data.iter().try_for_each(|bytes| out.write_all(bytes))
}

/// `None` once no whole message is left.
pub fn receive<T: DeserializeOwned>(input: &mut impl BufRead) -> Option<(T, Vec<Vec<u8>>)> {
    let (message, lengths): (T, Vec<u64>) = input.split(b'\n').map_while(Result::ok).find_map(|line| {
        let start = line.windows(MARK.len()).position(|window| window == MARK.as_bytes())?;
        serde_json::from_slice(&line[start + MARK.len()..]).ok()
    })?;
    let read = |length| {
        let mut bytes = Vec::new();
        let copied = io::copy(&mut io::Read::take(&mut *input, length), &mut bytes).ok()?;
        (copied == length).then_some(bytes)
    };
    Some((message, lengths.into_iter().map(read).collect::<Option<_>>()?))
}

/// The launch with these bytes in its allocations. They travel apart from it.
pub fn with_contents(mut launch: Launch, contents: impl Iterator<Item = Vec<u8>>) -> Launch {
    launch.allocations.iter_mut().zip(contents).for_each(|(allocation, bytes)| allocation.data.bytes = bytes.into());
    launch
}

/// The `given` spec constants that the module has.
pub fn constants_of(module: &Module, given: &[(u32, u64)]) -> Vec<Constant> {
    let sized = |GivenConstant { position, spec_id, bits }| {
        Some(Constant { id: spec_id, size: module.layout(module[position].result_type)?.size.min(8) as usize, bits })
    };
    module.given_constants(given).into_iter().filter_map(sized).collect()
}
