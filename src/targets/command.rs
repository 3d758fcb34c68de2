//! `--run`: any command, with `{}` for the candidate.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::compiler::Compiler;
use super::workspace::{MODULE_NAME, Workspace};
use super::{Limits, Outcome, Settings, Target, programs};
use crate::launch::Candidate;

/// Stands for the candidate.
pub const PLACEHOLDER: &str = "{}";
const SHELL_OPERATORS: [&str; 9] = ["|", "||", "&&", ";", "<", ">", ">>", "2>", "2>&1"];
const OUTPUT_FLAGS: [&str; 6] = ["-o", "-output", "--output", "--out", "-out_dir", "--out-dir"];

struct UserCommand {
    compiler: Compiler,
    arguments: Vec<OsString>,
    as_typed: String,
    env: Vec<(String, String)>,
}

pub fn open(words: &[String], settings: &Settings) -> Result<Box<dyn Target>> {
    if let Some(operator) = words.iter().find(|word| SHELL_OPERATORS.contains(&word.as_str())) {
        bail!("--run uses no shell, so `{operator}` means nothing in it; write --run \"sh -c '...'\", or use --match");
    }
    let (assignments, command) = split_assignments(words);
    let (program, arguments) = command.split_first().context("--run names no program")?;
    let env = [assignments, settings.env.clone()].concat();
    let arguments: Vec<OsString> = arguments.iter().map(OsString::from).collect();
    Ok(Box::new(UserCommand {
        compiler: Compiler::new(Path::new(program), &env)?,
        arguments: anchor_arguments(&arguments, &std::env::current_dir()?),
        as_typed: shlex::try_join(words.iter().map(String::as_str))?,
        env,
    }))
}

/// The variables that the words open with, and the command after them, in which a placeholder is never left implied.
pub fn split_assignments(words: &[String]) -> (Vec<(String, String)>, Vec<String>) {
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

impl Target for UserCommand {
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
        self.compiler.run(&workspace, &self.arguments.iter().map(fill).collect::<Vec<_>>(), limits)
    }

    fn describe(&self) -> Vec<(String, String)> {
        vec![("command".into(), self.as_typed.clone())]
    }

    fn files(&self) -> Vec<PathBuf> {
        programs::behind(&[&[self.compiler.program.clone().into()], &self.arguments[..]].concat(), &self.env)
    }
}
