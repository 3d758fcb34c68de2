//! Makes the paths in ORACLE flags absolute.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::{Flags, OracleArgs, values};
use crate::targets::anchor_arguments;

impl Flags {
    /// The same oracle from any working directory, given that its paths are relative to the absolute `folder`.
    pub fn anchored(mut self, folder: &Path) -> Self {
        for path in self.launch.iter_mut().chain(&mut self.link) {
            *path = folder.join(&path);
        }
        self.ocloc = self.ocloc.map(|program| anchor_program(program.into(), folder).into());
        self.script = anchor_command(self.script, folder);
        for command in self.run.iter_mut().chain(&mut self.launcher) {
            rewrite(command, |words| anchor_command(words, folder));
        }
        for control in &mut self.control {
            let Ok(own) = values::words(control).and_then(OracleArgs::parse) else { continue };
            let oracle = own.file().map(|file| folder.join(file).to_string_lossy().into()).or(own.oracle.clone());
            let anchored = OracleArgs { oracle, flags: own.flags.clone().anchored(folder) };
            if anchored != own {
                let oracle = anchored.oracle.map(|name| format!("--oracle={name}").into());
                rewrite(control, |_| oracle.into_iter().chain(anchored.flags.to_words()).collect());
            }
        }
        self
    }
}

/// A bare name is looked for on PATH, unless the folder has such a file.
fn anchor_program(program: OsString, folder: &Path) -> OsString {
    let beside: PathBuf = folder.join(&program).components().collect();
    if program.as_encoded_bytes().contains(&b'/') || beside.is_file() { beside.into() } else { program }
}

fn anchor_command(words: Vec<OsString>, folder: &Path) -> Vec<OsString> {
    let Some((program, arguments)) = words.split_first() else { return words };
    [vec![anchor_program(program.clone(), folder)], anchor_arguments(arguments, folder)].concat()
}

/// Leaves the text as it was typed unless a word changes.
fn rewrite(text: &mut String, change: impl FnOnce(Vec<OsString>) -> Vec<OsString>) {
    let before = shlex::split(text).unwrap_or_default();
    let after = change(before.iter().map(OsString::from).collect());
    let after: Vec<String> = after.iter().map(|word| word.to_string_lossy().into()).collect();
    if after != before {
        *text = values::join(&after);
    }
}
