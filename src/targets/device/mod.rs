//! OpenCL and Level Zero devices. Drivers load only in a child process, so their crashes and hangs are outcomes.

mod child;
mod choice;
mod link;
mod probe;
mod protocol;
mod reading;
mod target;

use std::fmt;

use anyhow::Result;

pub use child::serve;
pub use link::internal_option_variables;
pub use protocol::{Api, DeviceInfo};

use crate::process::Cancel;
use crate::targets::{Settings, Target};
use target::DeviceTarget;

pub fn open_opencl(settings: &Settings) -> Result<Box<dyn Target>> {
    Ok(Box::new(DeviceTarget::open(Api::Opencl, settings)?))
}

pub fn open_level_zero(settings: &Settings) -> Result<Box<dyn Target>> {
    Ok(Box::new(DeviceTarget::open(Api::LevelZero, settings)?))
}

/// The devices of `api`, or why it has none.
pub fn list(api: Api, settings: &Settings) -> Result<Result<Vec<DeviceInfo>, String>> {
    Ok(link::Link::connect(api, settings)?.1.devices)
}

/// Whether the device really runs a trivial kernel.
pub fn executes(api: Api, device: &DeviceInfo, settings: &Settings) -> Result<bool> {
    let settings = Settings { device: Some(device.index.to_string()), ..settings.clone() };
    DeviceTarget::open(api, &settings)?.executes(&Cancel::default())
}

impl fmt::Display for Api {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Opencl => "OpenCL",
            Self::LevelZero => "Level Zero",
        })
    }
}
