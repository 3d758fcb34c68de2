//! `run`: one build and one launch, with no judging.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, anyhow, bail, ensure};

use super::say;
use crate::input::{launch_label, readable_name};
use crate::launch::{Buffer, Candidate, Layout};
use crate::oracle::{Flags, LaunchSource, OracleArgs};
use crate::process::signal_name;
use crate::reduction::launches::Launches;
use crate::reduction::subject::{self, Subject, Subjects};
use crate::run::{Ending, Outcome};
use crate::targets::INTERPRETER;

const FORMAT: u32 = 1;
const SHOWN_VALUES: usize = 64;

/// Build a module, run one launch, and print the buffers
///
/// With a launch and no --oracle, it runs in the interpreter. Exit status: 0 if it ran, 1 if the build or the run
/// failed or was undefined, 2 if it could not be tried.
#[derive(clap::Args)]
pub struct Args {
    /// The module: a binary, assembly text, or anything else that a reduction takes
    input: PathBuf,
    /// Which of the input's modules to take, by number or label, or a recorded launch as launch-N
    #[arg(long, value_name = "WHICH")]
    module: Option<String>,
    /// Print each buffer as one line of hex
    #[arg(long)]
    hex: bool,
    /// Print the outcome as one JSON object
    #[arg(long, conflicts_with = "hex")]
    json: bool,
    #[command(flatten)]
    oracle: OracleArgs,
}

pub fn main(args: Args) -> Result<ExitCode> {
    let mut flags = args.oracle.load()?;
    // This goes before the ocloc that a dump or a report implies, which executes nothing.
    if flags.launch.is_some() || !flags.global.is_empty() {
        flags = flags.or(Flags { oracle: Some(INTERPRETER), ..Flags::default() });
    }
    let Subjects { all: mut subjects, unread, .. } = match Launches::open(&args.input, &flags, args.module.as_deref())?
    {
        Some(launches) => first_launch(launches)?,
        None => subject::load(&args.input, &flags, args.module.as_deref())?,
    };
    if let ([], [only]) = (&subjects[..], &unread[..]) {
        bail!("{only}");
    }
    let unread = unread.iter().map(|unread| unread.label.as_str());
    let labels: Vec<_> = subjects.iter().map(|subject| subject.label.as_str()).chain(unread).collect();
    ensure!(labels.len() == 1, "the input holds several modules; choose one with --module: {}", labels.join(", "));
    let Subject { config, candidate, notes, .. } = subjects.swap_remove(0);
    notes.iter().for_each(say);
    if matches!(config.launch, LaunchSource::Derived { .. }) {
        keep_derived_launch(&args.input, &candidate)?;
    }
    ensure!(candidate.launch.is_some() || !args.hex, "--hex needs a launch: give --launch FILE or --global N");
    let outcome = config.open()?.run(&candidate, &config.limits)?;
    if !outcome.log.trim().is_empty() {
        say(outcome.log.trim());
    }
    let failure = failure(&outcome, &candidate)?;
    if failure.is_none() && candidate.launch.is_some() && outcome.buffers.is_none() {
        bail!(
            "the module builds, but this target executes nothing, so there are no buffers to show. Use a device that \
             `spirv-shrink devices` lists as executing, or --oracle interpreter"
        );
    }
    let text = if args.json {
        json(&outcome, &candidate, failure.as_deref())?
    } else if args.hex {
        outcome.buffers.iter().flatten().map(|buffer| hex::encode(&buffer.bytes) + "\n").collect()
    } else {
        summary(&outcome, &candidate)?
    };
    super::print(text)?;
    let Some(failure) = failure else { return Ok(ExitCode::SUCCESS) };
    say(failure);
    Ok(ExitCode::FAILURE)
}

fn first_launch(mut launches: Launches) -> Result<Subjects> {
    let (label, kernel) = (launch_label(launches.entry(0)), readable_name(&launches.entry(0).kernel));
    if launches.count() > 1 {
        say(format!("this is {label} of {kernel}; choose another with --kernel PART or --module launch-N"));
    }
    let subject = launches.subject(0)?.map_err(|reason| anyhow!("cannot read {label}: {reason}"))?;
    Ok(Subjects { all: vec![subject], ..Subjects::default() })
}

/// Writes it for the user to edit, but never over a file that they may have edited.
fn keep_derived_launch(input: &Path, Candidate { module, launch }: &Candidate) -> Result<()> {
    let mut path = PathBuf::from(input.file_stem().unwrap_or("input".as_ref()));
    path.as_mut_os_string().push(".launch.toml");
    match launch {
        Some(launch) if !path.exists() => {
            launch.write(&path, module)?;
            say(format!("Wrote the derived launch to {0}. Edit it, then give --launch {0}", path.display()));
        }
        _ => say(format!("{} exists, so the derived launch is not written", path.display())),
    }
    Ok(())
}

/// What went wrong with the run. `Err` if it says nothing about the module.
fn failure(outcome: &Outcome, candidate: &Candidate) -> Result<Option<String>> {
    Ok(Some(match &outcome.ending {
        Ending::Succeeded => {
            let Some(built) = &outcome.kernels else { return Ok(None) };
            let wanted = |name: &String| candidate.launch.as_ref().is_none_or(|launch| launch.kernel == *name);
            let mut entries = candidate.module.entry_points().filter(|entry| entry.is_kernel && wanted(&entry.name));
            let missing = entries.find(|entry| !built.contains(&entry.name));
            return Ok(missing.map(|entry| format!("the build succeeded, but kernel {:?} is missing", entry.name)));
        }
        Ending::Rejected { code } => format!("the build failed with code {code}"),
        Ending::Crashed { signal: Some(signal) } => format!("crashed with {}", signal_name(*signal)),
        Ending::Crashed { signal: None } => "crashed".into(),
        Ending::TimedOut => "the build ran out of time".into(),
        Ending::OutOfMemory => "the build went over the memory limit".into(),
        Ending::LaunchFailed { error } => format!("the launch failed: {error}"),
        Ending::LaunchTimedOut => "the launch ran out of time".into(),
        Ending::StrayStore => "the kernel wrote outside its memory".into(),
        Ending::DeviceLost => "the device was lost".into(),
        Ending::Undefined { message } => format!("undefined behaviour: {message}"),
        Ending::CannotTell { reason } => bail!("cannot run this module: {reason}"),
    }))
}

fn summary(outcome: &Outcome, Candidate { module, launch }: &Candidate) -> Result<String> {
    let (Some(launch), Some(buffers)) = (launch, &outcome.buffers) else {
        return Ok(outcome.kernels.iter().flatten().map(|name| format!("built kernel {name:?}\n")).collect());
    };
    let line = |(layout, buffer): (&Layout, &Buffer)| {
        let mut values = layout.values(buffer);
        let shown = values.by_ref().take(SHOWN_VALUES).collect::<Vec<_>>().join(" ");
        let more = values.next().map_or("", |_| " ... (--hex prints it all)");
        format!("{}: {shown}{more}\n", layout.label)
    };
    Ok(launch.layouts(module)?.iter().zip(buffers).map(line).collect())
}

fn json(outcome: &Outcome, Candidate { module, launch }: &Candidate, failure: Option<&str>) -> Result<String> {
    let layouts = launch.as_ref().map(|launch| launch.layouts(module)).transpose()?.unwrap_or_default();
    let buffer = |(layout, buffer): (&Layout, &Buffer)| serde_json::json!({ "argument": layout.argument, "name": layout.name, "hex": hex::encode(&buffer.bytes) });
    let object = serde_json::json!({
        "format": FORMAT,
        "failure": failure,
        "seconds": outcome.elapsed.as_secs_f64(),
        "kernels": outcome.kernels,
        "spill_bytes": outcome.spill_bytes,
        "buffers": outcome.buffers.as_ref().map(|buffers| layouts.iter().zip(buffers).map(buffer).collect::<Vec<_>>()),
    });
    Ok(format!("{object}\n"))
}
