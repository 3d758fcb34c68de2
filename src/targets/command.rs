//! `--run`: any command, with `{}` for the candidate.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::{Capabilities, Repro, Target, Variant, script, variants};
use crate::igc;
use crate::launch::Candidate;
use crate::process::Activity;
use crate::run::{Compiler, Description, Label, Limits, MODULE_NAME, Outcome, Settings, Tool, Variable, Workspace};

/// Stands for the candidate.
pub const PLACEHOLDER: &str = "{}";
const SHELL_OPERATORS: [&str; 9] = ["|", "||", "&&", ";", "<", ">", ">>", "2>", "2>&1"];
const OUTPUT_FLAGS: [&str; 6] = ["-o", "-output", "--output", "--out", "-out_dir", "--out-dir"];

pub const COMMAND: &dyn Target = &Command;

struct Command;

struct OpenCommand {
    compiler: Compiler,
    arguments: Vec<OsString>,
    as_typed: String,
    env: Vec<Variable>,
}

impl Target for Command {
    fn name(&self) -> &'static str {
        "command"
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities { builds: true, is_users_own: true, ..Capabilities::default() }
    }

    fn open(&self, settings: &Settings) -> Result<Box<dyn Tool>> {
        let words = settings.command_text();
        if let Some(operator) = words.iter().find(|word| SHELL_OPERATORS.contains(&word.as_str())) {
            bail!(
                "--run uses no shell, so `{operator}` means nothing in it; write --run \"sh -c '...'\", or use --match"
            );
        }
        let (mut env, command) = split_assignments(&words);
        let (program, arguments) = command.split_first().context("--run names no program")?;
        env.extend_from_slice(&settings.env);
        // Naming the frames takes an LLVM tool ten times as long as crashing, and only a pattern could need it.
        env.extend((!settings.log_is_searched).then(|| ("LLVM_DISABLE_SYMBOLIZATION".into(), "1".into())));
        let arguments: Vec<OsString> = arguments.iter().map(OsString::from).collect();
        Ok(Box::new(OpenCommand {
            compiler: Compiler::new(Path::new(program), &env)?,
            arguments: anchor_arguments(&arguments, &std::env::current_dir()?),
            as_typed: shlex::try_join(words.iter().map(String::as_str))?,
            env,
        }))
    }

    fn repro(&self, settings: &Settings, _launched: bool) -> Repro {
        Repro::Command {
            words: split_assignments(&settings.command_text()).1,
            missing_program: script::MISSING_PROGRAM.as_str(),
        }
    }

    fn doubt_about_pass(&self, outcome: &Outcome) -> Option<String> {
        script::missing_program(outcome)
    }

    fn describe_pass(&self, _settings: &Settings, _outcome: &Outcome, _launched: bool) -> Option<String> {
        Some("the command succeeds on the input".into())
    }

    fn reason_to_take_turns(&self, activity: Option<&Activity>) -> Option<String> {
        script::fixed_file(activity?)
    }

    fn variants(&self, settings: &Settings, launch_is_refused: bool) -> Result<Vec<Variant>> {
        Ok(variants::switched_if_igc(&*self.open(settings)?, settings, launch_is_refused))
    }
}

/// The variables that the words open with, and the command after them. One that has no placeholder gets it last.
pub fn split_assignments(words: &[String]) -> (Vec<Variable>, Vec<String>) {
    let assignments = words.iter().map_while(|word| word.split_once('=').filter(|(name, _)| !name.contains('/')));
    let assignments: Vec<_> = assignments.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
    let mut command = words[assignments.len()..].to_vec();
    if !command.is_empty() && !words.iter().any(|word| word.contains(PLACEHOLDER)) {
        command.push(PLACEHOLDER.into());
    }
    (assignments, command)
}

/// Makes each argument absolute that names something in `folder`, also after `--flag=`. An output stays relative, so
/// that a file left by an earlier run of the command is not overwritten. A folder counts only if it has a slash,
/// because it may just share its name with a subcommand or a device.
pub fn anchor_arguments(arguments: &[OsString], folder: &Path) -> Vec<OsString> {
    let anchor = |(index, argument): (usize, &OsString)| {
        let word = argument.to_str()?;
        let (flag, path) = word.split_at(word.find('=').filter(|_| word.starts_with('-')).map_or(0, |at| at + 1));
        let before = if flag.is_empty() {
            arguments[..index].last().and_then(|flag| flag.to_str())
        } else {
            flag.strip_suffix('=')
        };
        let found = folder.join(path.trim_start_matches("./"));
        let is_input = !before.is_some_and(|flag| OUTPUT_FLAGS.contains(&flag));
        (is_input && (found.is_file() || found.is_dir() && path.contains('/')))
            .then(|| [flag.into(), found.into_os_string()].join("".as_ref()))
    };
    arguments.iter().enumerate().map(|entry| anchor(entry).unwrap_or_else(|| entry.1.clone())).collect()
}

impl Tool for OpenCommand {
    fn run(&self, candidate: &Candidate, limits: &Limits) -> Result<Outcome> {
        let workspace = Workspace::new(candidate)?;
        let module = workspace.module();
        // Inside a longer word the path may reach a shell, where only a plain one is safe.
        let is_plain = |path: &&str| path.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c));
        let embedded = module.to_str().filter(is_plain).unwrap_or(MODULE_NAME);
        let fill = |argument: &OsString| match argument.to_str() {
            Some(PLACEHOLDER) => module.clone().into(),
            Some(word) => word.replace(PLACEHOLDER, embedded).into(),
            None => argument.clone(),
        };
        self.compiler.run(&workspace, &self.arguments.iter().map(fill).collect::<Vec<_>>(), &[], limits)
    }

    fn describe(&self) -> Description {
        vec![(Label::Other("command"), self.as_typed.clone())]
    }

    fn files(&self) -> Vec<PathBuf> {
        igc::programs_behind(&[&[self.compiler.program.clone().into()], &self.arguments[..]].concat(), &self.env)
    }
}
