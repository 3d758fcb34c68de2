//! The commands on the pages about a customer's crash and about reports, against real IGC.

mod common;
mod reported;

use std::fs;
use std::path::Path;
use std::process::Command;

use common::{BINARY, Ran, expect, project, shrink, tool};
use reported::{CRASH, Report, assemble};

/// Runs the page's `sh` blocks as one script.
fn follow(page: &str, folder: &Path) -> Ran {
    let page = fs::read_to_string(project("docs").join(page)).unwrap();
    let script: String = page.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap()).collect();
    let path = format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), std::env::var("PATH").unwrap());
    expect(0, Command::new("sh").args(["-ec", &script]).env("PATH", path).current_dir(folder))
}

#[test]
fn a_customers_dump_becomes_an_anonymous_report() {
    let folder = tempfile::Builder::new().prefix("secret").tempdir().unwrap();
    let path = |name| folder.path().join(name);
    assemble(CRASH, &path("crash.spv"));
    assemble(&CRASH.replace("OpISub", "OpIAdd"), &path("fine.spv"));
    for module in ["fine.spv", "crash.spv"] {
        let mut application = Command::new(tool("ocloc"));
        application.args([
            "compile",
            "-spirv_input",
            "-device",
            "dg2",
            "-options",
            "-DSECRET=1 -I /home/secret",
            "-file",
            module,
        ]);
        application.env("IGC_ShaderDumpEnable", "1").env("IGC_DumpToCustomDir", path("dump"));
        application.current_dir(folder.path()).output().unwrap();
    }
    let ran = follow("customer-crash.md", folder.path());
    assert!(ran.stderr.contains("resuming"), "{}", ran.stderr);
    assert!(fs::read_to_string(path("small.spvasm")).unwrap().contains("secret_kernel"));
    let report = Report(path("issue"));
    assert_eq!([report.holding("secret"), report.holding("SECRET")].concat(), [""; 0].map(Path::new));
    assert!(expect(1, &mut report.repro()).stdout.contains("The failure is there"));
}

#[test]
fn a_crash_becomes_an_issue_that_a_maintainer_can_use() {
    let folder = tempfile::tempdir().unwrap();
    assemble(CRASH, &folder.path().join("crash.spv"));
    assert!(follow("reports.md", folder.path()).stdout.contains("exit status 1"));
    fs::rename(folder.path().join("issue"), folder.path().join("moved")).unwrap();
    let report = Report(folder.path().join("moved"));
    let issue = report.text("issue.md");
    assert!(issue.starts_with("# Crash: `SIGFPE in libigc"), "{issue}");
    for part in [
        "- ocloc: `22.43",
        "- device: `dg2`",
        "llvm13FPPassManager",
        "%isub_",
        "away\n\n- `-cl-opt-disable`\n",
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
    report.lit(&tool("ocloc"), 1);
    report.lit(&tool("ocloc-new"), 0);
    for input in ["moved/module.spv", "moved/issue.md"] {
        expect(0, shrink(folder.path()).args(["check", input, "--oracle", "moved/oracle.toml"]));
    }
}
