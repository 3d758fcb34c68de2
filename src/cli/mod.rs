//! The command line: flags to a job, progress, and the exit status.

mod batch;
mod capture;
mod check;
mod device_child;
mod devices;
mod run;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

#[derive(Parser)]
#[command(version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Check(check::Args),
    Run(run::Args),
    Batch(batch::Args),
    Capture(capture::Args),
    Devices(devices::Args),
    #[command(hide = true)]
    DeviceChild(device_child::Args),
}

/// Runs the command line and returns its exit status.
pub fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Check(args) => check::main(args),
        Command::Run(args) => run::main(args),
        Command::Batch(args) => batch::main(args),
        Command::Capture(args) => capture::main(args),
        Command::Devices(args) => devices::main(args),
        Command::DeviceChild(args) => device_child::main(args),
    };
    result.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(2)
    })
}
