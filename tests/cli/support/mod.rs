//! What every command-line test needs. A missing tool fails the test by name.

pub mod cases;
pub mod job;
pub mod kernel;
pub mod programs;
pub mod recorded;
pub mod reduced;
pub mod report;

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output};
use std::time::{Duration, Instant};

pub const BINARY: &str = env!("CARGO_BIN_EXE_spirv-shrink");

/// A file of the project, from its root.
pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The folders under `tests/kernels/KIND`.
pub fn kernels(kind: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(project("tests/kernels").join(kind)).unwrap();
    let folders: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    assert!(!folders.is_empty());
    folders
}

pub fn tool(name: &str) -> PathBuf {
    which::which(name).unwrap_or_else(|_| panic!("this test needs `{name}` on PATH; scripts/test installs it"))
}

/// spirv-shrink, to be run in `dir`.
pub fn shrink(dir: &Path) -> Command {
    let mut command = Command::new(BINARY);
    command.current_dir(dir);
    command
}

pub struct Ran {
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in:\n{}", self.stdout))
    }
}

/// Runs the command and checks its exit status.
#[track_caller]
pub fn expect(status: i32, command: &mut Command) -> Ran {
    let Output { status: actual, stdout, stderr } =
        command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let ran = Ran { stdout: String::from_utf8_lossy(&stdout).into(), stderr: String::from_utf8_lossy(&stderr).into() };
    assert_eq!(actual.code(), Some(status), "{command:?}\n{}\n{}", ran.stdout, ran.stderr);
    ran
}

pub fn write_script(path: &Path, body: &str) {
    // A child writes the file: a descriptor open for writing here could leak into another test's fork and make
    // executing it fail with ETXTBSY.
    let write = r#"printf '#!/bin/sh\n%s\n' "$2" >"$1" && chmod +x "$1""#;
    expect(0, Command::new("sh").args(["-c", write, "sh"]).arg(path).arg(body));
}

pub fn disassemble(module: &Path) -> String {
    expect(0, Command::new(tool("spirv-dis")).arg(module)).stdout
}

#[track_caller]
pub fn wait_until(what: &str, condition: impl Fn() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(120), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn is_running(process_id: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{process_id}/stat")).is_ok_and(|stat| !stat.contains(") Z"))
}

pub fn send_signal(child: &Child, name: &str) {
    expect(0, Command::new("sh").args(["-c", &format!("kill -{name} {}", child.id())]));
}
