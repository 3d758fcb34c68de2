//! `tests/stored/0.1.0/job` is what that release wrote for the command in `command.txt`, with a report.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::support::{expect, project, shrink};

fn stored_job() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    expect(0, Command::new("cp").arg("-R").arg(project("tests/stored/0.1.0/job/.")).arg(folder.path()));
    folder
}

fn carry_on(folder: &Path) -> Command {
    let mut command = shrink(folder);
    // Variables such as LD_LIBRARY_PATH are part of a job.
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command.args(fs::read_to_string(folder.join("command.txt")).unwrap().split_whitespace()).arg("--json");
    command
}

#[test]
fn its_journal_resumes_and_its_result_is_known_by_its_digest() {
    let folder = stored_job();
    let read = |name: &str| fs::read(folder.path().join(name)).unwrap();
    let (result, journal) = ([read("small.spv"), read("small.launch.toml")], read("small.spv.journal"));
    let summary = expect(0, carry_on(folder.path()).arg("--budget=0")).json();
    assert_eq!(summary["resumed_verdicts"], String::from_utf8(journal).unwrap().lines().count() - 1);
    assert_eq!([read("small.spv"), read("small.launch.toml")], result);
    assert!(!folder.path().join("small.previous-1.spv").exists());
}

#[test]
fn its_oracle_file_and_launch_open_and_its_report_is_kept() {
    let folder = stored_job();
    let check = ["check", "report/module.spv", "--oracle", "report/oracle.toml"];
    assert!(expect(0, shrink(folder.path()).args(check)).stdout.contains("the output matches `^`"));
    let issue = fs::read(folder.path().join("report/issue.md")).unwrap();
    expect(0, carry_on(folder.path()).args(["--budget=0", "--report=report", "--no-experiments"]));
    assert_eq!(fs::read(folder.path().join("report.previous-1/issue.md")).unwrap(), issue);
}
