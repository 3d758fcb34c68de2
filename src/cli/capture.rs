//! `capture`: runs an application with IGC's shader dumps on, and records its launches.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt::Write;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::say;
use crate::input::{self, Found, Input};
use crate::process::{self, Command, Exit};
use crate::recorder::{Ending, Entry, Limits, Recording, Session, Summary};
use crate::run::CACHES_OFF;

/// IGC cuts the folder's name off at 255 bytes, and then writes nothing.
const MAX_PATH_BYTES: usize = 250;
const KERNELS_SHOWN: usize = 4;
const GROUPS_SHOWN: usize = 40;

/// Run an application, and keep the modules that it compiles and the launches that it makes
#[derive(clap::Args)]
#[command(after_help = "Example:\n  spirv-shrink capture -o dump -- ./app --size 100\n  spirv-shrink dump")]
pub struct Args {
    /// The folder for the shader dump and the recording, new or empty
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Stop the application after this many seconds
    #[arg(long, value_name = "S", value_parser = clap::value_parser!(u32).range(1..))]
    timeout: Option<u32>,
    /// Record only kernels with this in their name; may be repeated
    #[arg(long, value_name = "PART")]
    kernel: Vec<String>,
    /// Record nothing before the launch with this index
    #[arg(long, value_name = "INDEX", default_value_t = 0)]
    from: u64,
    /// The most launches to record of each kernel; 0 loads no recorder
    #[arg(long, value_name = "N", default_value_t = 32)]
    max_launches: u64,
    /// The most that the recording may take on disk
    #[arg(long, value_name = "MIB", default_value_t = 4096, value_parser = clap::value_parser!(u32).range(1..))]
    max_size: u32,
    /// How long to hold the application up for a launch, or for the work before it
    #[arg(long, value_name = "S", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    wait: u32,
    /// Print one JSON object on stdout, and the application's output on stderr
    #[arg(long)]
    json: bool,
    /// The application and its arguments
    #[arg(last = true, required = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

pub fn main(args: Args) -> Result<ExitCode> {
    let program = process::find_program(&args.command[0])?;
    let folder = prepare(&args.output)?;
    let mut command = Command::new(program);
    command.args(&args.command[1..]).timeout(args.timeout.map(|seconds| Duration::from_secs(seconds.into())));
    command.envs(CACHES_OFF).env("IGC_ShaderDumpEnable", "1").env("IGC_DumpToCustomDir", &folder);
    // The application's temporary files are its own business.
    command.env("TMPDIR", std::env::temp_dir());
    if !args.json {
        command.attach();
    }
    let (run, summary) = match args.max_launches {
        0 => (command.run()?, Summary::default()),
        _ => Session::new(&folder, args.limits())?.record(command)?,
    };
    say(format!("{}the application {}", run.text(), run.exit));

    let recording = Recording::is_in(&folder).then(|| Recording::open(&folder)).transpose()?;
    let launches = recording.as_ref().map_or(&[][..], Recording::launches);
    let summary = recording.as_ref().and_then(Recording::summary).unwrap_or(&summary);
    if !launches.is_empty() {
        say(format!(
            "the recording in {} holds the application's code and the contents of its memory; share it only as you \
             would share those",
            args.output.display()
        ));
    }
    let Found { inputs, unread, .. } = if input::has_dump(&folder) { input::find(&folder)? } else { Found::default() };
    unread.iter().for_each(|unread| say(format!("warning: {unread}")));
    super::print(match args.json {
        true => describe_json(&args.output, &inputs, launches, summary, run.exit),
        false => describe(&args.output, &inputs)? + &describe_launches(&args.output, launches, summary, run.exit)?,
    })?;
    let is_empty = inputs.is_empty() && launches.is_empty();
    if is_empty && summary.launches == 0 {
        say("it gave IGC no SPIR-V and launched no kernel: check that it ran on an OpenCL or Level Zero driver, and \
             that their loaders take layers");
    }
    Ok(ExitCode::from(u8::from(is_empty)))
}

impl Args {
    fn limits(&self) -> Limits {
        Limits {
            kernels: self.kernel.clone(),
            from: self.from,
            launches_per_kernel: self.max_launches,
            bytes: u64::from(self.max_size) << 20,
            wait_seconds: self.wait,
        }
    }
}

fn prepare(output: &Path) -> Result<PathBuf> {
    let (folder, name) = (std::path::absolute(output)?, output.display());
    ensure!(
        folder.as_os_str().len() <= MAX_PATH_BYTES,
        "IGC cannot dump to a path longer than {MAX_PATH_BYTES} bytes; choose a shorter one with -o"
    );
    fs::create_dir_all(&folder).with_context(|| format!("cannot make the folder {name}"))?;
    ensure!(
        fs::read_dir(&folder)?.next().is_none(),
        "{name} is not empty, and two dumps would mix; choose a new folder"
    );
    // The dump has the application's source.
    fs::set_permissions(&folder, PermissionsExt::from_mode(0o700))
        .with_context(|| format!("cannot make {name} private"))?;
    Ok(folder)
}

fn kernels(input: &Input) -> Vec<String> {
    input.module.entry_points().map(|entry| entry.name).collect()
}

fn describe(folder: &Path, inputs: &[Input]) -> Result<String> {
    let mut text = String::new();
    for input in inputs {
        let names = kernels(input);
        let mut shown: Vec<_> = names.iter().take(KERNELS_SHOWN).map(|name| format!("{name:?}")).collect();
        if names.len() > KERNELS_SHOWN {
            shown.push(format!("and {} more", names.len() - KERNELS_SHOWN));
        }
        let (path, size) = (folder.join(&input.label), input.module.instructions().len());
        writeln!(text, "{}  {size} instructions  {}", path.display(), shown.join(", "))?;
    }
    if !inputs.is_empty() {
        writeln!(text, "If one does not compile, this reduces it: spirv-shrink {}", input::shell_word(folder))?;
    }
    Ok(text)
}

fn describe_launches(folder: &Path, launches: &[Entry], summary: &Summary, exit: Exit) -> Result<String> {
    let mut text = String::new();
    let Some(last_kernel) = &summary.last_kernel else { return Ok(text) };
    writeln!(text, "Recorded {} of {} launches.", launches.len(), summary.launches)?;
    let mut unknown = BTreeMap::<_, usize>::new();
    for entry in launches {
        let launch = format!("launch {} of {:?}", entry.index, entry.kernel);
        match &entry.ending {
            Ending::Finished => entry.unknown_output().into_iter().for_each(|it| *unknown.entry(it).or_default() += 1),
            Ending::Refused(error) => writeln!(text, "  {launch} was refused: {error}")?,
            Ending::Failed(error) => writeln!(text, "  {launch} failed: {error}")?,
            Ending::Running => writeln!(text, "  {launch} was still running")?,
        }
    }
    for (reason, count) in unknown {
        writeln!(text, "  the output of {count} is not known: {reason}")?;
    }
    let mut doubts = BTreeMap::<_, usize>::new();
    launches.iter().filter_map(|entry| entry.doubt.as_ref()).for_each(|doubt| *doubts.entry(doubt).or_default() += 1);
    for (doubt, count) in doubts {
        writeln!(text, "  the inputs of {count} are in doubt: {doubt}")?;
    }
    for group in summary.left_out.iter().take(GROUPS_SHOWN) {
        writeln!(
            text,
            "  left out {} of {:?}, from launch {}: {}",
            group.count, group.kernel, group.first, group.reason
        )?;
    }
    if summary.left_out.len() > GROUPS_SHOWN {
        writeln!(text, "  and {} more such lines, which --json gives", summary.left_out.len() - GROUPS_SHOWN)?;
    }
    let last = summary.launches - 1;
    if !matches!(exit, Exit::Code(_)) && launches.iter().all(|entry| entry.index != last) {
        writeln!(text, "  the last was launch {last} of {last_kernel:?}; --from records from a later launch on")?;
    }
    if !launches.is_empty() {
        writeln!(text, "To find the wrong one: spirv-shrink check {}", input::shell_word(folder))?;
    }
    Ok(text)
}

fn launch_json(entry: &Entry) -> Value {
    json!({
        "index": entry.index,
        "kernel": entry.kernel,
        "api": entry.device.api,
        "device": entry.device.name,
        "ocloc_device": entry.device.for_ocloc(),
        "sub_group_size": entry.sub_group_size,
        "group_size": entry.group_size,
        "ending": entry.ending.name(),
        "error": if let Ending::Refused(error) | Ending::Failed(error) = &entry.ending { Some(error) } else { None },
        "doubt": entry.doubt,
        "unknown_output": entry.unknown_output(),
    })
}

fn describe_json(folder: &Path, inputs: &[Input], launches: &[Entry], summary: &Summary, exit: Exit) -> String {
    let module = |input: &Input| {
        json!({
            "path": folder.join(&input.label).to_string_lossy(),
            "instructions": input.module.instructions().len(),
            "kernels": kernels(input),
            "device": input.hints.device,
            "options": input.hints.options,
        })
    };
    let status = if let Exit::Code(code) = exit { Some(code) } else { None };
    let modules: Vec<_> = inputs.iter().map(module).collect();
    let described = json!({
        "application": { "status": status, "ending": exit.to_string(), "launches": summary.launches },
        "modules": modules,
        "launches": Vec::from_iter(launches.iter().map(launch_json)),
        "left_out": summary.left_out,
    });
    format!("{described:#}\n")
}
