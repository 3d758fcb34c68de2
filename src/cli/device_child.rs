//! The hidden command that loads a driver for the OpenCL and Level Zero targets.

use std::process::ExitCode;

use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {}

pub fn main(_args: Args) -> Result<ExitCode> {
    match crate::targets::device::serve()? {}
}
