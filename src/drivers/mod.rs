//! OpenCL and Level Zero devices. Drivers load only in a child process, so their crashes and hangs are outcomes.

mod child;
mod choice;
mod device;
mod link;
mod probe;
mod protocol;
mod transcript;

pub use child::serve;
pub use device::Device;
pub use link::{internal_option_variables, list};
pub use protocol::{Api, Constant, DeviceInfo, constants_of};
