//! Oracles that miss, lie or die.

use std::fs;
use std::sync::LazyLock;

use crate::support::job::{Job, OUTPUT, number};
use crate::support::{expect, write_script};

static STEADY_SIZE: LazyLock<usize> = LazyLock::new(|| number(&Job::new("").reduce(&[])["instructions_after"]));

/// A job whose script exits with `status` on a seeded share of its calls, and on the first if it is a miss.
fn erring(status: u8, percent: u32, seed: u64) -> Job {
    let job = Job::new(&format!(r#"read -r errs <errs; case $errs in *" $call "*) exit {status} ;; esac"#));
    let mut random = fastrand::Rng::with_seed(seed);
    let calls = (1..5000).filter(|&call| if call == 1 { status != 0 } else { random.u32(..100) < percent });
    fs::write(job.path("errs"), format!("- {}-\n", calls.map(|call| format!("{call} ")).collect::<String>())).unwrap();
    job
}

#[needs::executable("spirv-as")]
#[test]
fn misses_are_noticed_and_cost_little_size() {
    let job = erring(1, 30, 1);
    let summary = job.reduce(&[]);
    assert!(job.output_fails() && number(&summary["instructions_after"]) * 10 <= *STEADY_SIZE * 13);
    let (runs, reproduced) = (number(&summary["reproduction"]["runs"]), number(&summary["reproduction"]["reproduced"]));
    assert!(summary["flaky"] == true && runs >= 20 && (8..runs).contains(&reproduced), "{summary}");

    let (result, calls) = (job.read(OUTPUT), job.calls());
    assert_eq!(job.reduce(&[])["flaky"], true);
    assert!(job.read(OUTPUT) == result && job.calls() <= calls + 15);
}

#[needs::executable("spirv-as")]
#[test]
fn refusals_from_before_a_late_miss_are_retried() {
    // The input always fails. Any other module passes the first time, and so does the input from its ninth run on.
    let job = Job::new(
        r#"sum=$(cksum <"$1"); echo "$sum" >>seen; times=$(grep -cx "$sum" seen)
        if cmp -s "$1" input.spv; then [ "$times" != 9 ]; else [ "$times" != 1 ]; fi || exit 1"#,
    );
    let summary = job.reduce(&["--passes", "strip,slices"]);
    assert_eq!(summary["flaky"], true);
    assert!(number(&summary["instructions_after"]) < number(&summary["instructions_before"]));
}

#[needs::executable("spirv-as")]
#[test]
fn a_wrong_yes_does_not_strand_the_search() {
    let job = erring(0, 10, 2);
    let ran = expect(0, &mut job.command(&[]));
    assert!(ran.stderr.contains("going back"), "{}", ran.stderr);
    assert!(job.output_fails() && number(&ran.json()["instructions_after"]) * 10 <= *STEADY_SIZE * 13);
}

#[needs::executable("spirv-as")]
#[test]
fn an_oracle_that_dies_is_an_error_and_its_refusals_are_forgotten() {
    let job = Job::new(r#"[ "$call" -lt 12 ] || [ -e mended ] || exit 1"#);
    assert!(expect(2, &mut job.command(&[])).stderr.contains("no longer fails"));
    assert!(job.output_fails());
    fs::write(job.path("mended"), "").unwrap();
    let summary = job.reduce(&[]);
    assert_eq!((number(&summary["instructions_after"]), &summary["flaky"]), (*STEADY_SIZE, &false.into()));
}

#[needs::executable("spirv-as")]
#[test]
fn a_rare_failure_is_found_with_more_tries() {
    let job = Job::new(r#"[ "$((call % 12))" = 0 ] || exit 1"#);
    let check = |flags: &[&str]| {
        let mut command = job.bare();
        command.args(["check", "input.spv", "--json"]).args(flags).args(["--", "./oracle.sh"]);
        command
    };
    expect(1, &mut check(&[]));
    expect(1, &mut job.command(&[]));
    let before = job.calls();
    let ran = expect(0, &mut check(&["--tries", "12"]));
    assert!(
        ran.stderr.contains("first showed in run 3") && number(&ran.json()["oracle_calls"]) == job.calls() - before,
        "{}",
        ran.stderr
    );
    let summary = job.reduce(&["--tries", "12", "--passes", "strip"]);
    assert!(
        summary["flaky"] == true && number(&summary["instructions_after"]) < number(&summary["instructions_before"])
    );
}

#[needs::executable("spirv-as")]
#[test]
fn check_and_batch_do_not_take_a_miss_for_a_pass() {
    let job = Job::new(r#"[ "$((call % 3))" = 0 ] || exit 1"#);
    let check = |flags: &[&str]| {
        let mut command = job.bare();
        command.args(["check", "input.spv"]).args(flags).args(["--", "./oracle.sh"]);
        command
    };
    expect(1, &mut check(&["--tries", "1"]));
    assert_eq!(job.calls(), 1);
    fs::remove_file(job.path("calls")).unwrap();
    assert!(expect(0, &mut check(&[])).stderr.contains("first showed in run 3"));

    fs::remove_file(job.path("calls")).unwrap();
    fs::create_dir(job.path("night")).unwrap();
    fs::rename(job.path("input.spv"), job.path("night/input.spv")).unwrap();
    let flags = ["--json", "--no-reports", "--case-budget", "1", "-o", "results", "--", "./oracle.sh"];
    let summary = expect(0, job.bare().args(["batch", "night"]).args(flags)).json();
    assert_eq!(summary["cases"][0]["status"], "fails");
}

#[needs::executable("spirv-as")]
#[test]
fn a_control_must_pass_every_try_on_every_candidate() {
    let job = Job::new("");
    let with_control = |script: &str, words: &[&str]| {
        let count = r#"sum=$(cksum <"$1"); echo "$sum" >>"$0.seen"; times=$(grep -cx "$sum" "$0.seen")"#;
        write_script(&job.path("control"), &format!("{count}\n{script}"));
        fs::write(job.path("control.seen"), "").unwrap();
        let mut command = job.bare();
        command.args(words).args(["input.spv", "--control", "--run './control {}'"]);
        command
    };
    let said = expect(2, with_control(r#"[ "$times" != 3 ]"#, &["check"]).args(["--", "./oracle.sh"])).stderr;
    assert!(said.contains("must pass on the input"), "{said}");

    // Only the input passes for good. Any other module passes its first three runs.
    let mut reduce = with_control(r#"cmp -s "$1" "${0%/*}/input.spv" || [ "$times" != 4 ]"#, &[]);
    reduce.args(["--json", "--passes", "strip,slices", "--tries", "4", "--", "./oracle.sh"]);
    let summary = expect(0, &mut reduce).json();
    assert_eq!((&summary["instructions_after"], &summary["flaky"]), (&summary["instructions_before"], &false.into()));
}

#[needs::executable("spirv-as")]
#[test]
fn a_device_that_fails_everything_from_some_point_on_gives_no_result() {
    let job = Job::new(r#"[ "$call" -lt 20 ] || [ -e mended ] || { spirv-dis "$1" | grep -q OpEntryPoint; exit; }"#);
    assert!(expect(2, &mut job.command(&[])).stderr.contains("used to pass now fail too"));
    assert!(job.output_fails() && job.read(OUTPUT).len() < job.read("input.spv").len());
    fs::write(job.path("mended"), "").unwrap();
    let summary = job.reduce(&[]);
    assert!(number(&summary["resumed_verdicts"]) > 0 && job.output_fails());
    assert_eq!((number(&summary["instructions_after"]), &summary["flaky"]), (*STEADY_SIZE, &false.into()));
}

#[needs::executable("spirv-as")]
#[test]
fn measuring_a_rate_stops_with_the_budget_and_goes_on_in_the_next_run() {
    let job = Job::new("[ $call != 2 ] || { sleep 2; exit 1; }");
    assert_eq!(job.reduce(&["--budget", "1.5"])["stopped"], "budget");
    assert!(job.calls() <= 4, "{}", job.calls());
    assert!(job.reduce(&[])["stopped"] == "finished" && job.output_fails());
}
