//! The commands of docs/nightly.md, against the real IGC.

mod common;
mod nights;

use std::fs;

use common::{expect, project, tool};
use nights::{commands_in, shell, statuses, summary};

#[test]
fn the_page_on_nightly_runs_works_as_written() {
    tool("ocloc");
    let dir = tempfile::tempdir().unwrap();
    let (dir, cases) = (dir.path(), dir.path().join("cases"));
    fs::create_dir(&cases).unwrap();
    fs::copy(project("examples/old-vector-subsat/input.spv"), cases.join("crash.spv")).unwrap();
    fs::copy(project("tests/kernels/clean/histogram/input.spv"), cases.join("fine.spv")).unwrap();
    // To keep the test short, cases get less time and only the shards write reports.
    let script = commands_in("docs/nightly.md").concat().replace("--case-budget 900", "--case-budget 2");
    let script = script.replace("--budget 21600", "--budget 21600 --no-reports");
    expect(0, &mut shell(dir, &script));

    for (night, status) in [("monday", "new"), ("tuesday", "known"), ("wednesday", "known")] {
        let summary = summary(&dir.join(night));
        assert_eq!(statuses(&summary), ["fails", "passes"]);
        let [group] = summary["groups"].as_array().unwrap().as_slice() else { panic!("{summary}") };
        assert_eq!((&group["status"], &group["failure"]["kind"]), (&status.into(), &"crash".into()));
        let file = |key: &str| dir.join(night).join(group["reduction"][key].as_str().unwrap());
        expect(0, std::process::Command::new(project("examples/old-vector-subsat/interesting.sh")).arg(file("module")));
        assert!(night != "wednesday" || file("report").join("issue.md").is_file());
        assert!(dir.join(night).join("index.html").is_file());
    }
}
