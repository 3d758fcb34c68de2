//! The main command as a user meets it.

use std::fs;
use std::process::{Command, Stdio};

use crate::support::job::{JOURNAL, Job, OUTPUT, number};
use crate::support::{BINARY, disassemble, expect, tool, write_script};

/// Few enough passes for a test that is not about the search.
const QUICKLY: [&str; 2] = ["--budget", "0"];

#[needs::executable("spirv-as")]
#[test]
fn a_result_comes_with_a_true_account_and_no_litter() {
    let job = Job::new("");
    let input = job.read("input.spv");
    let ran = expect(0, &mut job.command(&["--verbose"]));
    let summary = ran.json();
    let instructions = disassemble(&job.path(OUTPUT)).lines().filter(|line| !line.starts_with(';')).count();
    assert_eq!(number(&summary["instructions_after"]), instructions);
    assert!(instructions * 3 < number(&summary["instructions_before"]) && job.output_fails());
    assert_eq!(number(&summary["oracle_calls"]), job.calls());
    assert_eq!([&summary["stopped"], &summary["output"], &summary["failure"]["kind"]], ["finished", OUTPUT, "script"]);
    assert_eq!(summary["flaky"], false);
    assert!(number(&summary["reproduction"]["reproduced"]) >= 3);
    let history = summary["history"].as_array().unwrap();
    assert_eq!(history.last().unwrap()["instructions"], instructions);
    assert_eq!(ran.stderr.matches(": accepted").count(), history.len() - 1);
    assert_eq!(job.list("."), ["calls", OUTPUT, JOURNAL, "input.spv", "oracle.sh", "tmp"]);
    assert_eq!((job.list("tmp").len(), job.read("input.spv")), (0, input));
}

#[needs::executable("spirv-as")]
#[test]
fn the_output_is_written_even_if_nothing_can_go() {
    let job = Job::new(r#"cmp -s "$1" input.spv || exit 1"#);
    let summary = job.reduce(&["-o", "out.spvasm", "--budget", "0.5"]);
    assert_eq!(summary["instructions_after"], summary["instructions_before"]);
    assert!(String::from_utf8(job.read("out.spvasm")).unwrap().contains("OpEntryPoint Kernel"));
}

#[needs::executable("spirv-as")]
#[test]
fn a_launch_is_written_beside_the_output() {
    let job = Job::new(r#"[ -s "$SPIRV_SHRINK_LAUNCH" ] || exit 1"#);
    let summary = job.reduce(&["--global", "8", "--budget", "1"]);
    for (module, launch) in [(OUTPUT, &summary["launch"]), ("input.spv", &summary["derived_launch"])] {
        let again = ["check", module, "--launch", launch.as_str().unwrap(), "--", "./oracle.sh"];
        expect(0, job.bare().args(again));
    }
}

#[needs::executable("spirv-as")]
#[test]
fn a_job_that_cannot_start_says_why_and_leaves_nothing() {
    let job = Job::new("echo 'all is well here'; exit 3");
    let said = expect(1, &mut job.command(&[])).stderr;
    assert!(said.contains("does not fail") && said.contains("exits 3") && said.contains("all is well here"), "{said}");
    fs::write(job.path("plain.sh"), "exit 0").unwrap();
    let calls: [(&[&str], &str); 7] = [
        (&["./oracle.sh"], "a script goes last, after `--`"),
        (&["--", "./absent.sh"], "does not exist"),
        (&["--", "./plain.sh"], "chmod"),
        (&[], "say what fails"),
        (&["--passes", "nonsense", "--", "true"], "nonsense"),
        (&["--keep-kernel", "absent", "--", "true"], "the entry points are"),
        (&["-o", "tmp", "--", "true"], "not a plain file"),
    ];
    for (flags, cause) in calls {
        let said = expect(2, job.bare().arg("input.spv").args(flags)).stderr;
        assert!(said.contains(cause), "{said}");
    }
    assert_eq!(job.list("."), ["calls", "input.spv", "oracle.sh", "plain.sh", "tmp"]);
}

#[needs::executable("spirv-as")]
#[test]
fn a_careless_oracle_and_a_missing_validator_get_one_warning_each() {
    let job = Job::new("");
    write_script(&job.path("yes.sh"), "exit 0");
    let said = expect(0, job.bare().env("PATH", job.path("tmp")).args(["input.spv", "--", "./yes.sh"])).stderr;
    assert_eq!([said.matches("spirv-val").count(), said.matches("empty module").count()], [1, 1], "{said}");
}

#[needs::executable("spirv-as")]
#[test]
fn an_invalid_input_is_repaired_only_if_it_still_fails() {
    for (before, remark) in [("", "it is valid and still fails"), (r#"spirv-val "$1" && exit 1"#, "reduced as it is")] {
        let job = Job::new(before);
        let text = disassemble(&job.path("input.spv"));
        let lacking: Vec<_> = text.lines().filter(|line| !line.contains("OpCapability")).collect();
        fs::write(job.path("input.spv"), lacking.join("\n")).unwrap();
        let ran = expect(0, &mut job.command(&QUICKLY));
        assert!(ran.stderr.contains(remark), "{}", ran.stderr);
        let is_valid = Command::new(tool("spirv-val")).arg(job.path(OUTPUT)).output().unwrap().status.success();
        assert_eq!([is_valid, ran.json()["repair"].is_string()], [before.is_empty(); 2]);
    }
}

#[needs::executable("spirv-as")]
#[test]
fn of_several_modules_the_failing_one_is_taken_or_a_choice_is_asked_for() {
    let job = Job::new("");
    let failing = disassemble(&job.path("input.spv"));
    let passing = failing.replace("OpBitwiseXor", "OpBitwiseOr");
    let report = |modules: &[&str]| modules.iter().map(|text| format!("Try:\n```\n{text}```\n")).collect::<String>();
    fs::write(job.path("input.spv"), report(&[&passing, &failing])).unwrap();
    assert_eq!(number(&job.reduce(&QUICKLY)["oracle_calls"]), job.calls());
    assert!(job.output_fails());

    fs::write(job.path("input.spv"), report(&[&failing.replace("OpIAdd", "OpISub"), &passing, &failing])).unwrap();
    let said = expect(2, &mut job.command(&["--fresh"])).stderr;
    assert!(said.contains("2 modules fail") && said.contains("--module") && said.contains("\n  3. "), "{said}");
    job.reduce(&["--module", "3", "--budget", "0"]);
    expect(1, &mut job.command(&["--module", "2"]));
}

#[needs::executable("spirv-as")]
#[test]
fn another_failure_is_kept_as_an_example() {
    let job = Job::new("");
    let compiler = r#"case $(spirv-dis "$1") in
        *OpBitwiseXor*) echo 'error: cannot select xor' ;;
        *OpEntryPoint*) echo 'error: no registers' ;;
        *) exit 0 ;;
        esac; exit 1"#;
    write_script(&job.path("compiler"), compiler);
    let ran = expect(0, job.bare().args(["input.spv", "--json", "--run", "./compiler {}"]));
    let other = &ran.json()["other_failures"][0];
    assert!(other["signature"].as_str().unwrap().contains("no registers") && ran.stderr.contains("no registers"));
    let example = job.path(other["module"].as_str().unwrap());
    assert!(expect(1, Command::new(job.path("compiler")).arg(example)).stdout.contains("no registers"));
    assert!(disassemble(&job.path(OUTPUT)).contains("OpBitwiseXor"));
}

#[needs::executable("script", "spirv-as")]
#[test]
fn a_terminal_gets_a_live_line() {
    let job = Job::new("sleep 0.05");
    let command = format!("{} input.spv --budget 2 -- ./oracle.sh", shlex::try_quote(BINARY).unwrap());
    let mut script = Command::new(tool("script"));
    script.args(["-qec", &command, "/dev/null"]).env("TERM", "xterm").current_dir(job.path("."));
    let screen = expect(0, &mut script).stdout;
    assert!(screen.contains("\x1b[2K") && screen.contains("00:00:0"), "{screen:?}");
}

#[needs::executable("spirv-as")]
#[test]
fn closed_pipes_lose_nothing() {
    let job = Job::new("");
    let closed = || Stdio::from(std::io::pipe().unwrap().1);
    assert!(job.command(&QUICKLY).stdout(closed()).stderr(closed()).status().unwrap().success());
    assert!(job.output_fails());
    assert!(job.bare().arg("man").stdout(closed()).status().unwrap().success());
}

#[needs::executable("spirv-as")]
#[test]
fn the_manuals_name_every_flag() {
    let job = Job::new("");
    let text = |words: &[&str]| expect(0, job.bare().args(words)).stdout;
    let (help, man, completions) = (text(&["--help"]), text(&["man"]), text(&["completions", "bash"]));
    let flags: Vec<_> = help.split_whitespace().filter(|word| word.starts_with("--") && word.len() > 2).collect();
    assert!(flags.len() > 30 && help.contains("Examples:"));
    for flag in flags.iter().map(|flag| flag.trim_end_matches(|last: char| !last.is_alphabetic())) {
        assert!(man.contains(&flag.replace('-', "\\-")), "the man page lacks {flag}");
        assert!(completions.contains(flag) || flag == "--target-env", "the completions lack {flag}");
    }
    assert!(text(&["man", "check"]).contains("spirv\\-shrink\\-check"));
    let passes = text(&["passes"]);
    let first = passes.split_whitespace().next().unwrap();
    job.reduce(&["--passes", first]);
}
