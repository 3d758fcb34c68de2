//! An interestingness script, called as spirv-reduce calls it. `Succeeded` means that it exited 0.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, OnceLock};

use anyhow::{Result, bail};
use regex::Regex;

use super::workspace::Workspace;
use super::{Ending, Limits, Outcome, Settings, Target, excerpt, programs};
use crate::launch::Candidate;
use crate::process::find_program;

/// How shells, `timeout` and the loader say that something is not installed, or may not be run.
pub static MISSING_PROGRAM: LazyLock<Regex> = LazyLock::new(|| {
    let shells = r"\d: .*: (command )?not found$|: (line )?\d+: [^ :]+: Permission denied$";
    Regex::new(&format!("(?m){shells}|failed to run command|error while loading shared libraries"))
        .expect("a valid pattern")
});

struct Script {
    words: Vec<OsString>,
    env: Vec<(String, String)>,
    /// Whether the first run already complained of a missing program, which the script then does not depend on.
    always_complains: OnceLock<bool>,
}

/// `words` is not empty.
pub fn open(words: &[OsString], settings: &Settings) -> Result<Box<dyn Target>> {
    let mut words = separate_words(words);
    words[0] = find_program(&words[0])?.into();
    Ok(Box::new(Script { words, env: settings.env.clone(), always_complains: OnceLock::new() }))
}

/// spirv-reduce hands its words to a shell, so `-- "python3 test.py"` works there.
pub fn separate_words(words: &[OsString]) -> Vec<OsString> {
    let mut words = words.to_vec();
    if let Some(split) = words.first().and_then(|first| shlex::split(first.to_str()?))
        && !Path::new(&words[0]).exists()
        && split.len() > 1
        && find_program(&split[0]).is_ok()
    {
        words.splice(..1, split.into_iter().map(OsString::from));
    }
    words
}

/// How a run showed that a program it calls is not installed, even if it hid the message.
pub fn missing_program(outcome: &Outcome) -> Option<String> {
    let activity = outcome.activity.clone().unwrap_or_default();
    let said = outcome.log.clone() + "\n" + &String::from_utf8_lossy(&activity.errors);
    let complaint = said.lines().find(|line| MISSING_PROGRAM.is_match(line)).map(String::from);
    complaint.or(activity.missing_program.map(|name| format!("{}: not found", name.display())))
}

impl Target for Script {
    fn run(&self, candidate: &Candidate, limits: &Limits) -> Result<Outcome> {
        let workspace = Workspace::new(candidate)?;
        let mut command = workspace.command(&self.words, &self.env, limits);
        if let Some(launch) = &candidate.launch {
            let path = workspace.folder().join("launch.toml");
            launch.write(&path, &candidate.module)?;
            command.env("SPIRV_SHRINK_LAUNCH", path);
        }
        let script = Path::new(&self.words[0]);
        let outcome = workspace.outcome(script, &command.arg(workspace.module()).run()?)?;
        let complains = MISSING_PROGRAM.is_match(&outcome.log);
        if !self.always_complains.get_or_init(|| complains) && complains && outcome.ending != Ending::Succeeded {
            bail!("{} no longer finds a program that it needs{}", script.display(), excerpt(&outcome.log));
        }
        Ok(outcome)
    }

    fn describe(&self) -> Vec<(String, String)> {
        vec![("script".into(), self.words.join(" ".as_ref()).to_string_lossy().into())]
    }

    fn files(&self) -> Vec<PathBuf> {
        programs::behind(&self.words, &self.env)
    }
}
