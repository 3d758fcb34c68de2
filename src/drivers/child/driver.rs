//! What the child needs of an API.

use std::ffi::{CStr, CString};
use std::fmt;

use anyhow::Result;

use crate::drivers::protocol::{Constant, DeviceInfo};
use crate::launch::Launch;

pub const INTEL: u32 = 0x8086;

/// One module of a program.
pub struct Unit {
    pub il: Vec<u8>,
    pub constants: Vec<Constant>,
}

/// A call that returned an error.
#[derive(Debug)]
pub struct Fault {
    pub call: &'static str,
    pub code: i64,
    pub name: String,
    pub is_device_lost: bool,
    /// The device lacks what the launch needs, which says nothing about the module.
    pub is_unsupported: bool,
}

/// An open device. Handles are never released, so each stays valid for the life of the process.
pub trait Driver: Sized {
    type Device: Copy;
    type Program: Copy;
    type Kernel: Copy;

    fn devices() -> Result<Vec<(Self::Device, DeviceInfo)>>;

    fn open(device: Self::Device) -> Result<Self>;

    /// Builds and links the units, and prints the build log on stderr.
    fn build(&self, units: &[Unit], options: &CStr) -> Result<Self::Program, Fault>;

    /// In the device's own format.
    fn binary(&self, program: Self::Program) -> Result<Vec<u8>, Fault>;

    fn kernel_names(&self, program: Self::Program) -> Result<Vec<CString>, Fault>;

    /// `None` if the driver does not know the name.
    fn kernel(&self, program: Self::Program, name: &CStr) -> Result<Option<Self::Kernel>, Fault>;

    fn spill_bytes(&self, kernel: Self::Kernel) -> Option<u64>;

    /// Runs a launch that fits the kernel, and returns what it leaves in each allocation, less the addresses.
    fn launch(&self, kernel: Self::Kernel, launch: &Launch) -> Result<Vec<Vec<u8>>, Fault>;
}

/// In the usual groups of digits. All zeros is none.
pub fn uuid_text(bytes: [u8; 16]) -> Option<String> {
    (bytes != [0; 16]).then(|| [0..4, 4..6, 6..8, 8..10, 10..16].map(|group| hex::encode(&bytes[group])).join("-"))
}

pub fn print_build_log(log: &[u8]) {
    let text = String::from_utf8_lossy(log);
    let text = text.trim_end_matches(['\0', '\n', ' ']);
    if !text.is_empty() {
        eprintln!("{text}");
    }
}

impl Fault {
    /// For a call that sets up something which not every device has.
    pub fn unsupported(self) -> Self {
        Self { is_unsupported: !self.is_device_lost, ..self }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}: {}", self.call, self.name)
    }
}

impl std::error::Error for Fault {}
