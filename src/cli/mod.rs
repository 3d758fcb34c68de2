//! The command line: flags to a job, progress, and the exit status.

mod batch;
mod capture;
mod check;
mod completions;
mod devices;
mod interrupt;
mod manuals;
mod progress;
mod reduce;
mod run;

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{CommandFactory, Parser, Subcommand};

use crate::reduction::NoFailure;
use crate::reduction::summary::ErrorSummary;
use crate::{drivers, process};

const EXAMPLES: &str = "\
Examples:
  spirv-shrink crash.spv --oracle ocloc --device dg2
      Keep whatever IGC does wrong: a crash, a rejection, a hang or a missing kernel.
  spirv-shrink crash.spv --run 'spirv-opt -O {} -o out.spv'
      Keep the failure of any command.
  spirv-shrink crash.spv -- ./interesting.sh
      Keep what a script exits 0 for, as spirv-reduce does.
  spirv-shrink dump/ --report issue/ --anonymize
      Go from a customer's IGC shader dump to an issue that is ready to file.
  spirv-shrink wrong.spv --oracle level-zero --launch launch.toml
      Keep a wrong result.

Exit status: 0 done, 1 the input shows no failure, 2 bad call, input or set-up, 130 interrupted.
After any interruption, the same command carries on where it stopped.";

#[derive(Parser)]
#[command(
    version,
    about,
    after_help = EXAMPLES,
    arg_required_else_help = true,
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true
)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    reduce: reduce::Args,
    /// Also print an error as JSON, for the batch that started this process
    #[arg(long, global = true, hide = true)]
    for_batch: bool,
}

#[derive(Subcommand)]
enum Command {
    Check(Box<check::Args>),
    Run(Box<run::Args>),
    Batch(Box<batch::Args>),
    Capture(capture::Args),
    Devices(devices::Args),
    /// List the passes, in the order they run
    Passes,
    /// Print a shell's completion script
    Completions {
        shell: clap_complete::Shell,
    },
    /// Print the man page
    Man {
        /// Print this command's page instead
        command: Option<String>,
    },
    /// Load a driver for the OpenCL and Level Zero targets
    #[command(hide = true)]
    DeviceChild,
}

/// Runs the command line and returns its exit status.
pub fn main() -> ExitCode {
    let cli = Cli::try_parse().unwrap_or_else(|error| with_tip_on_scripts(error).exit());
    let (for_batch, result) = (cli.for_batch, dispatch(cli));
    process::shutdown();
    if interrupt::INTERRUPT.is_cancelled() {
        return interrupt::EXIT_STATUS.into();
    }
    result.unwrap_or_else(|error| {
        say(format!("error: {error:#}"));
        if for_batch {
            let _ = serde_json::to_writer(io::stdout(), &ErrorSummary { error: format!("{error:#}") });
        }
        ExitCode::from(if error.is::<NoFailure>() { 1 } else { 2 })
    })
}

fn with_tip_on_scripts(mut error: clap::Error) -> clap::Error {
    let is_program = |word: &ContextValue| process::find_program(word.to_string()).is_ok();
    if error.kind() == ErrorKind::UnknownArgument && error.get(ContextKind::InvalidArg).is_some_and(is_program) {
        let tip = "a script goes last, after `--`, and a command whose failure is to be kept goes in --run";
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}

fn dispatch(cli: Cli) -> Result<ExitCode> {
    if !matches!(cli.command, Some(Command::DeviceChild)) {
        interrupt::listen()?;
    }
    let text = match cli.command {
        None => return reduce::main(cli.reduce),
        Some(Command::Check(args)) => return check::main(*args),
        Some(Command::Run(args)) => return run::main(*args),
        Some(Command::Batch(args)) => return batch::main(*args),
        Some(Command::Capture(args)) => return capture::main(args),
        Some(Command::Devices(args)) => return devices::main(args),
        Some(Command::DeviceChild) => match drivers::serve()? {},
        Some(Command::Passes) => manuals::passes(),
        Some(Command::Completions { shell }) => completions::script(&Cli::command(), shell)?,
        Some(Command::Man { command }) => manuals::man_page(Cli::command(), command.as_deref())?,
    };
    print(text)?;
    Ok(ExitCode::SUCCESS)
}

/// Writes to stdout. A reader that has seen enough, such as `head`, is no error.
fn print(text: impl AsRef<[u8]>) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    let written = stdout.write_all(text.as_ref()).and_then(|()| stdout.flush());
    written.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}

/// Writes a line to stderr. Nobody reading it is no reason to give up a night's work.
fn say(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}
