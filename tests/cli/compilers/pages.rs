//! The commands on the pages about a customer's crash and about reports, against real IGC.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::cases::{commands_in, shell};
use crate::support::report::{CRASH, NO_EXPERIMENTS, NO_SEARCH, Report, assemble};
use crate::support::{Ran, expect, shrink, tool, write_script};

/// A whole search would take most of the time, and has its own tests.
const SHORT_SEARCH: &str = "--passes entry-points,decorations";

/// Runs the page's `sh` blocks as one script, less those about a recording, with `flags` added after each `text`.
fn follow(page: &str, folder: &Path, additions: &[(&str, &str)]) -> Ran {
    let mut script: String = commands_in(page).into_iter().filter(|block| !block.contains(" recording")).collect();
    for (text, flags) in additions {
        assert!(script.contains(text), "{page} no longer has {text}");
        script = script.replace(text, &format!("{text} {flags}"));
    }
    expect(0, &mut shell(folder, &script))
}

#[needs::executable("ocloc-old")]
#[test]
fn a_customers_dump_becomes_an_anonymous_report() {
    let folder = tempfile::Builder::new().prefix("secret").tempdir().unwrap();
    let path = |name| folder.path().join(name);
    assemble(CRASH, &path("crash.spv"));
    assemble(&CRASH.replace("OpISub", "OpIAdd"), &path("fine.spv"));
    let compile = "ocloc compile -spirv_input -device dg2 -options '-DSECRET=1 -I /home/secret' -file";
    write_script(&path("app"), &format!("{compile} fine.spv; {compile} crash.spv"));
    let additions = [("-o small.spvasm", SHORT_SEARCH), ("--anonymize", NO_EXPERIMENTS)];
    let ran = follow("docs/customers.md", folder.path(), &additions);
    assert!(ran.stderr.contains("resuming"), "{}", ran.stderr);
    assert!(fs::read_to_string(path("small.spvasm")).unwrap().contains("secret_kernel"));
    let report = Report(path("issue"));
    assert_eq!([report.holding("secret"), report.holding("SECRET")].concat(), [""; 0].map(Path::new));
    assert!(expect(1, &mut report.repro()).stdout.contains("The failure is there"));
}

#[needs::executable("lit", "ocloc-new", "ocloc-old")]
#[test]
fn a_crash_becomes_an_issue_that_a_maintainer_can_use() {
    let folder = tempfile::tempdir().unwrap();
    assemble(CRASH, &folder.path().join("crash.spv"));
    let ran = follow("docs/reports.md", folder.path(), &[("--report issue", NO_SEARCH)]);
    assert!(ran.stdout.contains("exit status 1"));
    fs::rename(folder.path().join("issue"), folder.path().join("moved")).unwrap();
    let report = Report(folder.path().join("moved"));
    let issue = report.text("issue.md");
    assert!(issue.starts_with("# Crash in `EmitPass` on `dg2`: `SIGFPE`"), "{issue}");
    for part in [
        "- ocloc: `22.43",
        "- device: `dg2`",
        "llvm13FPPassManager",
        "%diff = OpISub",
        "away\n\n- `-cl-opt-disable`\n",
        "passed 10 of 10 runs",
        "```diff",
    ] {
        assert!(issue.contains(part), "no {part} in {issue}");
    }
    let steps = issue.split("```sh\n").nth(1).unwrap().split("```").next().unwrap();
    fs::copy(report.0.join("module.spvasm"), folder.path().join("module.spvasm")).unwrap();
    expect(136, Command::new("sh").args(["-ec", &format!("ulimit -c 0; {steps}exit")]).current_dir(folder.path()));

    assert!(report.text("twin.diff").lines().filter(|line| line.starts_with(['+', '-'])).count() <= 6);
    expect(0, report.repro().arg(report.0.join("twin.spv")));
    expect(0, report.repro().env("OCLOC", tool("ocloc-new")));
    expect(2, report.repro().env("OCLOC", "absent"));
    expect(2, report.repro().env("OCLOC", "true"));
    report.lit(&tool("ocloc"), 1);
    report.lit(&tool("ocloc-new"), 0);
    expect(0, shrink(folder.path()).args(["check", "moved/issue.md", "--oracle", "moved/oracle.toml"]));
}
