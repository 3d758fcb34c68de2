//! Reports for scripts, commands and ocloc, with text that is out to be taken for code.

mod common;
mod reported;
mod scripted;

use std::fs;

use common::{expect, tool, write_script};
use reported::{CRASH, Report, assemble};
use scripted::{Job, number};

const HOSTILE: &str = r#"a'b"c $(touch pwned) `touch pwned` %s %(line) ocloc \ <b>??/ ``` ; RUN: false"#;

/// A report on `module` as it is.
fn report(job: &Job, module: &str, flags: &[&str]) -> (Report, common::Ran) {
    assemble(module, &job.path("input.spv"));
    let ran = expect(0, job.bare().args(["input.spv", "--budget", "0", "--json", "--report", "report"]).args(flags));
    assert!(!ran.stderr.contains("should exit 1"), "{}", ran.stderr);
    (Report(job.path("report")), ran)
}

#[test]
fn a_script_travels_with_its_helper() {
    let job = Job::new("");
    write_script(&job.path("has"), r#"spirv-dis "$2" | grep -q "$1""#);
    write_script(&job.path("oracle.sh"), r#"echo >>"$COUNT"; "$(dirname "$0")/has" "$1" "$2""#);
    let count = format!("COUNT={}", job.path("calls").display());
    let (report, ran) = report(&job, CRASH, &["--env", &count, "--", "./oracle.sh", "OpISub"]);
    assert_eq!(number(&ran.json()["oracle_calls"]), job.calls());
    ["has", "oracle.sh"].iter().for_each(|name| fs::remove_file(job.path(name)).unwrap());
    expect(1, &mut report.repro());
    expect(0, report.repro().arg(report.0.join("twin.spv")));
    expect(0, job.bare().args(["check", "report/module.spv", "--oracle", "report/oracle.toml"]));
}

#[test]
fn a_script_that_needs_its_folder_is_run_there() {
    let job = Job::new("");
    fs::write(job.path("wanted"), "OpISub").unwrap();
    write_script(&job.path("oracle.sh"), r#"spirv-dis "$1" | grep -qf wanted"#);
    let (report, ran) = report(&job, CRASH, &["--", "./oracle.sh"]);
    assert!(ran.stderr.contains("runs it there"));
    expect(1, &mut report.repro());
}

#[test]
fn every_failure_of_a_command_has_a_repro() {
    let cases: [(&str, &[&str]); 5] = [
        ("kill -SEGV $$", &[]),
        ("echo 'error: no'; exit 1", &[]),
        ("sleep 60", &["--timeout", "1"]),
        ("sleep 60", &["--slower-than", "1"]),
        ("echo 'took 12 tries'", &["--match", r"^took \d+ tries$"]),
    ];
    std::thread::scope(|scope| {
        for (failure, flags) in cases {
            scope.spawn(move || {
                let job = Job::new("");
                // Any change but a renumbering passes.
                let size = r#"[ "$(wc -c <"$2")" = "$(wc -c <"$1")" ] || exit 0"#;
                write_script(&job.path("compiler"), &format!("{size}\n[ -z \"$FIXED\" ] || exit 0\n{failure}"));
                let (report, _) = report(&job, CRASH, &[&["--run", "./compiler input.spv {}"], flags].concat());
                expect(1, &mut report.repro());
                expect(0, report.repro().env("FIXED", "1"));
            });
        }
    });
}

#[test]
fn users_text_stays_text() {
    let job = Job::new("");
    // It warns only if the option and the variable reach it exactly.
    let ocloc = r#"for word; do [ "$word" = "$(cat "$(dirname "$0")/hostile")" ] && [ "$word" = "$TEXT" ] && seen=$word; done
        [ -n "$seen" ] || exit 9
        [ -e "$(dirname "$0")/fixed" ] || [ -n "$IGC_DisableMemOpt" ] || printf 'warning: %s\n' "$seen"
        echo 'Build succeeded.'"#;
    write_script(&job.path("compiler"), ocloc);
    fs::write(job.path("hostile"), HOSTILE).unwrap();
    let name = format!("{}\n; RUN: false\n; CHECK: never\n```", HOSTILE.replace('\\', "\\\\").replace('"', "\\\""));
    let flags = [
        "--oracle",
        "ocloc",
        "--ocloc",
        "./compiler",
        "--options",
        HOSTILE,
        "--env",
        &format!("TEXT={HOSTILE}"),
        "--match",
        "warning: a'b\"c",
    ];
    let (report, _) = report(&job, &CRASH.replace("secret_kernel", &name), &flags);
    assert!(expect(1, &mut report.repro()).stdout.contains(HOSTILE));
    report.lit(&job.path("compiler"), 1);
    fs::write(job.path("fixed"), "").unwrap();
    expect(0, &mut report.repro());
    report.lit(&job.path("compiler"), 0);

    let (issue, mut in_block) = (report.text("issue.md"), false);
    assert!(issue.contains("away\n\n- `IGC_DisableMemOpt=1`\n\n"), "{issue}");
    for event in pulldown_cmark::Parser::new(&issue) {
        use pulldown_cmark::{Event::*, Tag, TagEnd};
        match event {
            Start(Tag::CodeBlock(_)) | End(TagEnd::CodeBlock) => in_block = !in_block,
            Text(text) | Html(text) | InlineHtml(text) => {
                assert!(in_block || !text.contains(['<', '$', '`']), "{text}")
            }
            _ => {}
        }
    }
}

#[test]
fn a_missing_kernel_is_looked_for_in_the_binary() {
    let job = Job::new("");
    let fine = CRASH.replace("OpISub", "OpIAdd");
    let aliased = fine.replace("%file =", "OpEntryPoint Kernel %kernel \"secret\"\n%file =");
    let (report, ran) = report(&job, &aliased, &["--oracle", "ocloc", "--ocloc", "ocloc-new"]);
    assert_eq!(ran.json()["failure"]["kind"], "missing-kernel");
    let separate = fine.replace("%file =", "OpEntryPoint Kernel %other \"secret\"\n%file =")
        + "%other = OpFunction %void None %signature\n%x = OpFunctionParameter %pointer\n\
           %y = OpFunctionParameter %pair\n%z = OpFunctionParameter %pair\n%start = OpLabel\nOpReturn\nOpFunctionEnd\n";
    assemble(&separate, &job.path("separate.spv"));
    for ocloc in ["ocloc", "ocloc-new"] {
        assert!(expect(1, report.repro().env("OCLOC", ocloc)).stdout.contains("lacks the kernel"));
        expect(0, report.repro().env("OCLOC", ocloc).arg(job.path("separate.spv")));
    }
    report.lit(&tool("ocloc-new"), 1);
    let test = report.text("test.spvasm");
    fs::write(report.0.join("test.spvasm"), format!("{}; END.\n{separate}", test.split("; END.").next().unwrap()))
        .unwrap();
    report.lit(&tool("ocloc-new"), 0);
}

#[test]
fn anonymising_replaces_an_earlier_report_and_names_what_must_stay() {
    let job = Job::new("");
    let script = format!("# secret remark\necho '{}/x.cl: bad'; spirv-dis \"$1\" | grep -q vital", "/tmp/secret");
    write_script(&job.path("secret.sh"), &script);
    let module = CRASH.replace("\nOpName %out", " \"kernel void secret() {}\"\nOpName %a \"vital\"\nOpName %out");
    let (open, _) = report(&job, &module, &["--", "./secret.sh"]);
    assert!(open.holding("secret").len() > 3);
    fs::write(job.path("report/notes"), "mine").unwrap();
    let (report, ran) = report(&job, &module, &["--anonymize", "--", "./secret.sh"]);
    assert_eq!(ran.json()["needed_names"], serde_json::json!(["vital"]));
    assert_eq!([report.holding("secret"), report.holding("'job'")].concat(), [""; 0].map(std::path::Path::new));
    assert!(report.text("issue.md").contains("the failure needs: `vital`") && report.text("notes") == "mine");
    expect(1, &mut report.repro());
    for (input, folder) in [("report/module.spv", "report"), ("input.spv", "input.spv/report")] {
        assert!(expect(2, job.bare().args([input, "--report", folder, "--", "true"])).stderr.contains("--report"));
    }
}

#[test]
fn an_issue_fits_githubs_limit_whatever_the_sizes() {
    let job = Job::new("");
    write_script(&job.path("compiler"), "yes \"error: $(seq 900)\" | head -n 900; exit 1");
    let long = CRASH.replace(
        "secret_out\"",
        &format!("out\"\n{}", (0..40).map(|n| format!("OpName %a \"a{n}{}\"\n", "x".repeat(2000))).collect::<String>()),
    );
    let (report, _) = report(&job, &long, &["--run", "./compiler"]);
    let issue = report.text("issue.md");
    assert!((60_000..=65_536).contains(&issue.len()) && issue.lines().next().unwrap().len() <= 256, "{}", issue.len());
    assert!(issue.contains("`module.spvasm` has all of it") && issue.contains("## Steps"));
}
