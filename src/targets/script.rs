//! An interestingness script, called as spirv-reduce calls it. `Succeeded` means that it exited 0.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, OnceLock};

use anyhow::{Result, bail};
use regex::Regex;

use super::{Capabilities, Repro, Target};
use crate::igc;
use crate::launch::Candidate;
use crate::process::{Activity, find_program};
use crate::run::{Description, Ending, Label, Limits, Outcome, Settings, Tool, Variable, Workspace, excerpt};

/// How shells, `timeout` and the loader say that something is not installed, or may not be run.
pub static MISSING_PROGRAM: LazyLock<Regex> = LazyLock::new(|| {
    let shells = r"\d: .*: (command )?not found$|: (line )?\d+: [^ :]+: Permission denied$";
    Regex::new(&format!("(?m){shells}|failed to run command|error while loading shared libraries"))
        .expect("a valid pattern")
});

pub const SCRIPT: &dyn Target = &Script;

struct Script;

struct OpenScript {
    words: Vec<OsString>,
    env: Vec<Variable>,
    /// Whether the first run already complained of a missing program, which the script then does not depend on.
    always_complains: OnceLock<bool>,
}

// It has no variants: a script's "no" may mean any other failure, so it cannot vouch for a clean build.
impl Target for Script {
    fn name(&self) -> &'static str {
        "script"
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities { launches: true, is_users_own: true, decides: true, ..Capabilities::default() }
    }

    fn open(&self, settings: &Settings) -> Result<Box<dyn Tool>> {
        let mut words = settings.command.clone();
        words[0] = find_program(&words[0])?.into();
        Ok(Box::new(OpenScript { words, env: settings.env.clone(), always_complains: OnceLock::new() }))
    }

    fn repro(&self, settings: &Settings, _launched: bool) -> Repro {
        Repro::Script { words: settings.command_text(), missing_program: MISSING_PROGRAM.as_str() }
    }

    fn doubt_about_pass(&self, outcome: &Outcome) -> Option<String> {
        missing_program(outcome)
    }

    fn describe_pass(&self, _settings: &Settings, outcome: &Outcome, _launched: bool) -> Option<String> {
        let Ending::Rejected { code } = outcome.ending else { return None };
        Some(format!("the script exits {code} on the input, and 0 means interesting"))
    }

    fn reason_to_take_turns(&self, activity: Option<&Activity>) -> Option<String> {
        let Some(activity) = activity else { return Some("cannot be traced here, to see what it writes".into()) };
        fixed_file(activity).or(activity.connects.then(|| "works through a server or another machine".into()))
    }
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
    let complaint = complaint.or(activity.missing_program.map(|name| format!("{}: not found", name.display())))?;
    Some(format!("a program that the oracle calls is missing, so install it or mend PATH: {complaint}"))
}

pub fn fixed_file(activity: &Activity) -> Option<String> {
    Some(format!("uses the fixed path {}", activity.fixed_file.as_ref()?.display()))
}

impl Tool for OpenScript {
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

    fn describe(&self) -> Description {
        vec![(Label::Other("script"), self.words.join(" ".as_ref()).to_string_lossy().into())]
    }

    fn files(&self) -> Vec<PathBuf> {
        igc::programs_behind(&self.words, &self.env)
    }
}
