//! What a report answers besides the module: the pass, the source, a workaround and the releases.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::spirv_tools::report::report;
use crate::support::cases::{Cases, commands_in, shell, summary};
use crate::support::job::Job;
use crate::support::report::{CRASH, NO_EXPERIMENTS, NO_SEARCH, Report, assemble};
use crate::support::{expect, project, shrink, tool, write_script};

fn guilty_pass(example: &str, flags: &[&str]) -> Value {
    let mut check = shrink(&project("examples").join(example));
    expect(0, check.args(["check", "input.spv", "--json"]).args(flags)).json()["guilty_pass"].take()
}

/// The title and the lines after it.
fn opening(report: &Report) -> String {
    report.text("issue.md").lines().take(11).map(|line| format!("{line}\n")).collect()
}

/// For stand-ins of ocloc, since no real IGC hangs or is rebuilt on demand. `enter PASS` dumps as IGC does.
const ENTER: &str = r#"enter() { [ -z "$IGC_PrintBefore" ] || echo >"$IGC_DumpToCustomDir/OCL_asm1_0007_OPT_before_$1.ll"; }
"#;

#[needs::executable("ocloc-old")]
#[test]
fn a_crash_names_its_pass_in_both_back_ends_and_through_a_command() {
    let vector = ["--oracle=ocloc", "--options=-vc-codegen"];
    assert_eq!(guilty_pass("old-vc-float-remainder", &vector), "GenX Finalizer");
    let command = ["--run", "ocloc compile -spirv_input -device dg2 -file {}"];
    assert_eq!(guilty_pass("old-image-select-invalid", &command), "ImageFuncResolution");
}

#[needs::executable("ocloc-old")]
#[test]
fn a_report_opens_with_the_pass_and_has_only_the_settings_that_are_needed() {
    let job = Job::new("");
    let flags = [NO_SEARCH, "--oracle=ocloc", "--options=-cl-mad-enable -DA=1", "--env=IGC_DisableMemOpt=1"];
    let (report, ran) = report(&job, CRASH, &flags);
    assert_eq!(ran.json()["guilty_pass"], "EmitPass");
    let opening = opening(&report);
    assert!(opening.starts_with("# Crash in `EmitPass` on `dg2`: `SIGFPE`, with `OpUGreaterThan, "), "{opening}");
    assert!(opening.contains("The IR is invalid earlier, from the dump `after LegalizationPass` on"), "{opening}");
    assert!(report.text("before.ll").contains("define spir_kernel void @secret_kernel("));
    assert!(report.holding("cl-mad-enable").is_empty() && report.holding("DisableMemOpt").is_empty());
}

#[needs::executable("spirv-dis")]
#[test]
fn a_failure_with_too_few_words_keeps_to_its_pass() {
    let job = Job::new("");
    let ocloc = r#"case $(spirv-dis candidate.spv) in *OpBitwiseXor*) enter Wanted ;; *OpStore*) enter Other ;;
        *) exec echo 'Build succeeded.' ;; esac; echo 'error: internal compiler error'; exit 245"#;
    write_script(&job.path("compiler"), &format!("{ENTER}{ocloc}"));
    let ran =
        expect(0, job.bare().args(["input.spv", "--json", "-o", "out.spvasm", "--oracle=ocloc", "--ocloc=./compiler"]));
    assert!(ran.stderr.contains("the result in Other, which is another bug") && !ran.stderr.contains("too little"));
    assert_eq!(ran.json()["guilty_pass"], "Wanted");
    assert!(String::from_utf8_lossy(&job.read("out.spvasm")).contains("OpBitwiseXor"));
}

/// The status, the pass and the cases of each group.
fn night(cases: &Cases, name: &str, ocloc: &str, flags: &[&str]) -> Vec<Value> {
    let compiler = cases.dir().join("ocloc");
    let script =
        format!("{ENTER}name=$(grep -aom1 'bad_[a-z]*' candidate.spv) || exec echo 'Build succeeded.'\n{ocloc}");
    if !fs::read_to_string(&compiler).is_ok_and(|there| there.contains(&script)) {
        write_script(&compiler, &script);
    }
    let mut batch = shrink(cases.dir());
    expect(
        0,
        batch.args(["batch", "cases", "--per-group=0", "--oracle=ocloc", "--ocloc=./ocloc", "-o", name]).args(flags),
    );
    let groups = summary(&cases.dir().join(name))["groups"].take();
    groups.as_array().unwrap().iter().map(|it| json!([it["status"], it["guilty_pass"], it["cases"]])).collect()
}

#[needs::executable("spirv-as")]
#[test]
fn hangs_are_grouped_by_their_pass() {
    let cases = Cases::new(&[("a.spv", "bad_one", 1), ("b.spv", "bad_one", 2), ("c.spv", "bad_two", 3)]);
    let groups = night(&cases, "monday", r#"enter "${name#bad_}"; exec sleep 100"#, &["--timeout=2"]);
    assert_eq!(groups, [json!(["new", "one", ["a.spv", "b.spv"]]), json!(["new", "two", ["c.spv"]])]);
}

#[needs::executable("spirv-as")]
#[test]
fn a_crash_stays_known_after_a_rebuild_and_another_site_in_one_build_is_new() {
    let crash = |build: u32| {
        let site = r#"enter Legalizer; [ "$name" = bad_one ] && site=1 || site=2"#;
        format!(r#"{site}; printf '[2]: libigc.so(+0x{build}%s) [0x1]\n' $site 7 8 9; kill -SEGV $$"#)
    };
    let cases = Cases::new(&[("a.spv", "bad_one", 1)]);
    night(&cases, "monday", &crash(1), &[]);
    cases.add("a.spv", "bad_two", 2);
    assert_eq!(night(&cases, "tuesday", &crash(1), &["--baseline=monday"])[0], json!(["new", "Legalizer", ["a.spv"]]));
    cases.add("a.spv", "bad_one", 3);
    assert_eq!(
        night(&cases, "wednesday", &crash(5), &["--baseline=monday"]),
        [json!(["known", "Legalizer", ["a.spv"]])]
    );
}

#[needs::executable("spirv-dis")]
#[test]
fn a_workaround_is_the_cheapest_that_the_original_passes_with() {
    let job = Job::new("");
    // The first switch hides the bug only in a small module.
    let ocloc = r#"code=$(spirv-dis candidate.spv); case $code in *OpISub*) ;; *) exec echo 'Build succeeded.' ;; esac
        case "$IGC_DisableMergeStore$code" in 1*OpSelect*) ;; 1*) exec echo 'Build succeeded.' ;; esac
        case "$IGC_DisableMemOpt $*" in 1* | *-cl-opt-disable*) exec echo 'Build succeeded.' ;; esac
        echo 'error: no subtraction'; exit 1"#;
    write_script(&job.path("compiler"), ocloc);
    let (report, _) = report(&job, CRASH, &["--oracle=ocloc", "--ocloc=./compiler"]);
    let confirmed = "original module: `IGC_DisableMemOpt=1` (passed 3 of 3 runs), or else `-cl-opt-disable` (";
    assert!(opening(&report).contains(confirmed), "{}", opening(&report));
    let issue = report.text("issue.md");
    assert!(issue.contains("The original module does not pass with `IGC_DisableMergeStore=1`."), "{issue}");
    assert!(issue.split("<details>").last().unwrap().contains("It fails the same way with"), "{issue}");
}

#[needs::executable("ocloc-new", "spirv-dis")]
#[test]
fn the_source_lines_survive_the_search_and_a_resume_but_not_anonymising() {
    let job = Job::new("");
    let source = "__attribute__((overloadable)) float ratio(float a, float b) {\n  return a / b;\n}\n\
                  kernel void scale(global float *out) {\n  out[0] += 1;\n  out[1] = ratio(out[2], out[3]);\n}\n";
    fs::write(job.path("secret.cl"), source).unwrap();
    let compile = "compile -file secret.cl -device pvc -spv_only -output input -output_no_suffix -options -g";
    expect(0, Command::new(tool("ocloc-new")).current_dir(job.path("")).args(compile.split(' ')));
    let write = |flags: &[&str]| {
        let script = ["--", "sh", "-c", r#"spirv-dis "$0" | grep -q OpFDiv"#];
        Report::write(job.bare().arg("input.spv"), &job.path(""), &[flags, &[NO_EXPERIMENTS], &script].concat())
    };
    for flags in [&[][..], &[NO_SEARCH]] {
        let (report, ran) = write(flags);
        assert!(opening(&report).contains("secret.cl:2` in `ratio(float, float)`"), "{}", opening(&report));
        assert_eq!(ran.json()["source_lines"][0]["instructions"], json!(["OpFDiv"]));
    }
    let (report, _) = write(&["--anonymize"]);
    assert!(report.holding("secret").is_empty() && report.holding("ratio(").is_empty());
}

#[needs::executable("spirv-as")]
#[test]
fn each_match_must_hold() {
    let job = Job::new("");
    let command = r#"sh -c 'spirv-dis "$0" | grep -o "Op[A-Za-z]*"' {}"#;
    let flags = [NO_EXPERIMENTS, "--run", command, "--match=^OpSelect$", "--match=^OpISub$"];
    let (report, _) = report(&job, CRASH, &flags);
    let text = report.text("module.spvasm");
    assert!(text.contains("OpSelect") && text.contains("OpISub") && !text.contains("OpBitwiseAnd"), "{text}");
    assemble(&CRASH.replace("OpISub", "OpIAdd"), &job.path("half.spv"));
    expect(0, report.repro().arg(job.path("half.spv")));
    expect(1, job.bare().args(["check", "half.spv", "--oracle", "report/oracle.toml"]));
}

#[needs::executable("ocloc-mid", "ocloc-old")]
#[test]
fn a_crash_is_found_in_another_release_by_its_pass() {
    let mut check = shrink(&project("examples/old-image-select-invalid"));
    let ran = expect(
        0,
        check.args(["check", "input.spv", "--json", "--oracle=ocloc", "--releases=ocloc-mid,false,true,ocloc"]),
    );
    let releases = ran.json()["releases"].take();
    let statuses: Vec<_> = releases.as_array().unwrap().iter().map(|release| &release["status"]).collect();
    assert_eq!(statuses, ["fails", "cannot-tell", "cannot-tell", "fails"], "{releases}");
    assert!(releases[3]["version"].as_str().unwrap().starts_with("IGC 1.0.17791"), "{releases}");
    let mut mistyped = shrink(&project("examples/old-image-select-invalid"));
    let ran = expect(2, mistyped.args(["check", "input.spv", "--oracle=ocloc", "--releases=ocloc,olcoc"]));
    assert!(ran.stderr.contains("--releases") && ran.stderr.contains("olcoc"), "{}", ran.stderr);
}

mod igc_2_40_14 {
    use super::*;

    #[needs::executable("ocloc-2.40.14")]
    #[test]
    fn anonymising_takes_out_inline_assembly() {
        let job = Job::new("");
        let source = r#"kernel void k() { __asm__ volatile("// secret\n secret_op (M1, 1) /* secret */"); }"#;
        fs::write(job.path("k.cl"), source).unwrap();
        let flags = ["k.cl", "--ocloc=ocloc-new", "--device=dg2", "--anonymize", NO_SEARCH, NO_EXPERIMENTS];
        let (report, _) = Report::write(&mut job.bare(), &job.path(""), &flags);
        assert!(report.text("module.spvasm").contains("OpAsmINTEL") && report.holding("secret").is_empty());
    }

    #[needs::executable("ocloc-2.40.14")]
    #[test]
    fn source_lines_name_the_files_that_the_user_has() {
        let job = Job::new("");
        fs::create_dir(job.path("inc")).unwrap();
        fs::write(job.path("inc/ratio.h"), "float ratio(float a, float b) { return a / b; }\n").unwrap();
        let post =
            "It fails:\n```c\n#include <ratio.h>\nkernel void k(global float *p) { *p = ratio(p[1], p[2]); }\n```\n";
        fs::write(job.path("post.md"), post).unwrap();
        let flags = ["post.md", "--ocloc=ocloc-new", "--options=-g -Iinc", "--match=succeeded", NO_SEARCH, "--json"];
        let lines = expect(0, job.bare().args(flags)).json()["source_lines"].take();
        let has =
            |file: &str, line: u64| lines.as_array().unwrap().iter().any(|it| it["file"] == file && it["line"] == line);
        assert!(has("./inc/ratio.h", 1) && has("./post.md", 4), "{lines}");
    }

    #[needs::executable("ocloc-2.40.14")]
    #[test]
    fn a_crash_in_visa_names_its_pass_there() {
        let options = "--options=-cl-opt-disable -igc_opts 'VISAOptions=-maxRAIterations 1'";
        let pass = guilty_pass("new-regalloc-budget", &["--oracle=ocloc", "--ocloc=ocloc-new", options]);
        assert_eq!(pass, "addSWSBInfo (in vISA, under EmitPass)");
    }

    #[needs::executable("ocloc-2.40.14", "ocloc-mid", "ocloc-old")]
    #[test]
    fn the_example_in_the_docs_is_what_its_command_writes() {
        let folder = tempfile::tempdir().unwrap();
        std::os::unix::fs::symlink(project("tests"), folder.path().join("tests")).unwrap();
        expect(0, &mut shell(folder.path(), &commands_in("docs/example-report.md")[0]));
        // Debian revises its packages, and moves to new releases of ocloc.
        let revision = regex::Regex::new(r"(ocloc:? `?|1\.0\.\d+|2\.40\.14)[\d.+-]+(deb\d+u\d+)?").unwrap();
        let read =
            |path| revision.replace_all(&fs::read_to_string::<std::path::PathBuf>(path).unwrap(), "$1").into_owned();
        let page = read(project("docs/example-report.md"));
        assert_eq!(page.split_once("\n---\n\n").unwrap().1, read(folder.path().join("issue/issue.md")));
    }
}
