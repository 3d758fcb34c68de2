//! `capture`: runs an application with IGC's shader dumps on, and lists the modules that it compiled.

use std::ffi::OsString;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::say;
use crate::input::{self, Found, Input};
use crate::process::{self, Command, Exit};
use crate::run::CACHES_OFF;

/// IGC cuts the folder's name off at 255 bytes, and then writes nothing.
const MAX_PATH_BYTES: usize = 250;
const KERNELS_SHOWN: usize = 4;

/// Run an application with shader dumps on and caches off, and list the modules that it compiled
#[derive(clap::Args)]
#[command(after_help = "Example:\n  spirv-shrink capture -o dump -- ./app --size 100\n  spirv-shrink dump")]
pub struct Args {
    /// The folder for the dump, new or empty
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Stop the application after this many seconds
    #[arg(long, value_name = "S", value_parser = clap::value_parser!(u32).range(1..))]
    timeout: Option<u32>,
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
    let run = command.run()?;
    say(format!("{}the application {}", run.text(), run.exit));

    let Found { inputs, unread, .. } = if input::has_dump(&folder) { input::find(&folder)? } else { Found::default() };
    unread.iter().for_each(|unread| say(format!("warning: {unread}")));
    let text =
        if args.json { describe_json(&args.output, &inputs, run.exit) } else { describe(&args.output, &inputs)? };
    super::print(text)?;
    if inputs.is_empty() {
        say("it gave IGC no SPIR-V: check that it ran on an Intel GPU driver, and that its kernels were not compiled \
             ahead of time (if they were, capture the build instead)");
    }
    Ok(ExitCode::from(u8::from(inputs.is_empty())))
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
        writeln!(text, "To reduce the one that fails: spirv-shrink {}", input::shell_word(folder))?;
    }
    Ok(text)
}

fn describe_json(folder: &Path, inputs: &[Input], exit: Exit) -> String {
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
    format!("{:#}\n", json!({ "application": { "status": status, "ending": exit.to_string() }, "modules": modules }))
}
