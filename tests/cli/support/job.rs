//! A folder with a real kernel and a quick script that counts its calls.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use super::{expect, project, shrink, tool, write_script};

/// Succeeds on a module that has all of these instructions.
pub const WANTED: &str = r#"case $(spirv-dis "$1") in *OpPhi*OpBitwiseXor*OpStore*) true ;; *) false ;; esac"#;
pub const OUTPUT: &str = "input.min.spv";
pub const JOURNAL: &str = "input.min.spv.journal";

pub struct Job {
    folder: TempDir,
}

impl Job {
    /// `before` runs first in the script, with the number of the call in `$call`.
    pub fn new(before: &str) -> Self {
        tool("spirv-dis");
        let job = Self { folder: tempfile::Builder::new().prefix("a 'job' é").tempdir().unwrap() };
        fs::copy(project("tests/kernels/clean/bit_mixer/input.spv"), job.path("input.spv")).unwrap();
        fs::create_dir(job.path("tmp")).unwrap();
        job.set_script(before);
        job
    }

    pub fn set_script(&self, before: &str) {
        write_script(&self.path("oracle.sh"), &format!("echo >>calls; call=$(wc -l <calls)\n{before}\n{WANTED}"));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap_or_default()
    }

    pub fn calls(&self) -> usize {
        self.read("calls").len()
    }

    pub fn bare(&self) -> Command {
        let mut command = shrink(self.folder.path());
        command.env("TMPDIR", self.path("tmp"));
        command
    }

    /// With one job, unless `flags` say otherwise.
    pub fn command(&self, flags: &[&str]) -> Command {
        let mut command = self.bare();
        command.args(["input.spv", "--json"]).args(flags).args((!flags.contains(&"-j")).then_some("-j1"));
        command.args(["--", "./oracle.sh"]);
        command
    }

    pub fn reduce(&self, flags: &[&str]) -> Value {
        expect(0, &mut self.command(flags)).json()
    }

    pub fn output_fails(&self) -> bool {
        Command::new("sh").args(["-c", WANTED, "sh"]).arg(self.path(OUTPUT)).status().unwrap().success()
    }

    /// The names in a folder, sorted.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}

pub fn number(value: &Value) -> usize {
    value.as_u64().unwrap_or_else(|| panic!("{value} is no count")) as usize
}
