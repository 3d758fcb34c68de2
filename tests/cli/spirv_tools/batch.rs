//! `batch` on small modules and a stand-in compiler, whose failures a test can choose.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::cases::{Cases, case, statuses};
use crate::support::{disassemble, expect, is_running, shrink, wait_until, write_script};

const BATCH: [&str; 6] = ["batch", "cases", "--run", "./compiler {}", "--no-reports", "--json"];

pub fn batch(dir: &Path, output: &str, flags: &[&str]) -> Value {
    expect(0, shrink(dir).args(BATCH).args(["-o", output]).args(flags)).json()
}

fn wait_for_death(process: u32) {
    wait_until("the compiler is dead", || !is_running(&process.to_string()));
}

/// Runs the batch to its end, and checks that it leaves the finished case `bad_done` alone.
#[track_caller]
fn assert_carries_on(cases: &Cases) {
    fs::write(cases.dir().join("calls"), "").unwrap();
    let summary = batch(cases.dir(), "out", &[]);
    let finished = summary["groups"].as_array().unwrap().iter().map(|group| &group["reduction"]["finished"]);
    assert_eq!(finished.collect::<Vec<_>>(), [true, true], "{summary}");
    assert!(!cases.calls().contains(&"bad_done".into()));
}

/// `(status, cases)` of each group.
fn groups(summary: &Value) -> Value {
    let sorted = |cases: &Value| {
        let mut cases = cases.as_array().unwrap().clone();
        cases.sort_by_key(Value::to_string);
        cases
    };
    summary["groups"]
        .as_array()
        .unwrap()
        .iter()
        .map(|group| json!([group["status"], sorted(&group["cases"])]))
        .collect()
}

#[needs::executable("spirv-as")]
#[test]
fn cases_are_grouped_and_the_others_are_listed() {
    let cases = Cases::new(&[
        ("a.spv", "bad_one", 9),
        ("b.spv", "bad_one", 2),
        ("c/k.spv", "bad_two", 3),
        ("d.spv", "good", 1),
    ]);
    let dir = cases.dir();
    fs::write(dir.join("cases/broken.spv"), [3, 2, 0x23, 7, 0]).unwrap();
    fs::write(dir.join("cases/README.md"), "Not a case.").unwrap();
    cases.add("typo.spv", "good", 1);
    fs::write(dir.join("cases/typo.toml"), "devise = 'dg2'").unwrap();
    let summary = batch(dir, "cases/out", &["--per-group", "1"]);

    assert_eq!(groups(&summary), json!([["new", ["a.spv", "b.spv"]], ["new", ["c"]]]));
    assert_eq!(statuses(&summary), ["fails", "fails", "error", "fails", "passes", "error"]);
    assert!(case(&summary, "broken.spv")["error"].as_str().unwrap().contains("truncated"));
    assert!(case(&summary, "typo.spv")["error"].as_str().unwrap().contains("devise"));
    assert_eq!(case(&summary, "a.spv")["module"], Value::Null, "only the smallest was to be reduced");
    let group = &summary["groups"][0];
    assert!(group["reduction"]["instructions"].as_u64() < group["instructions_before"].as_u64());
    let module = dir.join("cases/out").join(group["reduction"]["module"].as_str().unwrap());
    assert!(crate::support::disassemble(&module).contains("bad_one"));
    let stored = fs::read_to_string(dir.join("cases/out/summary.json")).unwrap();
    assert_eq!((serde_json::from_str::<Value>(&stored).unwrap(), &summary["format"]), (summary.clone(), &json!(1)));
    assert_eq!(statuses(&batch(dir, "cases/out", &["--per-group", "1"])), statuses(&summary), "results are no case");
}

#[needs::executable("spirv-as")]
#[test]
fn groups_that_reduce_to_one_module_merge() {
    let cases = Cases::new(&[("a.spv", "bad_one", 2), ("b.spv", "bad_one", 5)]);
    fs::write(cases.dir().join("cases/b.toml"), "\u{feff}env = ['WORDS=will not build']\r\n").unwrap();
    assert_eq!(
        batch(cases.dir(), "out", &["--trust-cases", "--per-group", "0"])["groups"].as_array().unwrap().len(),
        2
    );
    let summary = batch(cases.dir(), "out", &["--trust-cases"]);
    assert_eq!(groups(&summary), json!([["new", ["a.spv", "b.spv"]]]));
    assert_eq!(summary["groups"][0]["failures"].as_array().unwrap().len(), 2);
}

#[needs::executable("spirv-as")]
#[test]
fn a_group_gets_one_report_even_if_time_runs_out() {
    let cases = Cases::new(&[("a.spv", "bad_one", 2), ("b.spv", "bad_one", 5)]);
    let flags = ["batch", "cases", "--run", "./compiler {}", "-o", "out", "--json", "--case-budget", "0.01"];
    let summary = expect(0, shrink(cases.dir()).args(flags)).json();
    let reports = ["a.spv", "b.spv"].map(|name| format!("cases/{name}/report"));
    let written: Vec<_> =
        reports.iter().filter(|report| cases.dir().join("out").join(report).join("issue.md").exists()).collect();
    assert_eq!(json!(written), json!([summary["groups"][0]["reduction"]["report"]]));
    let calls = cases.calls();
    assert_eq!(
        expect(0, shrink(cases.dir()).args(flags)).json()["groups"][0]["reduction"]["report"],
        json!(written[0])
    );
    assert_eq!(cases.calls(), calls);
}

#[needs::executable("spirv-as")]
#[test]
fn a_case_with_two_failing_modules_is_reduced() {
    let cases = Cases::new(&[("both/a.spv", "bad_one", 6), ("both/b.spv", "bad_two", 2), ("both/c.spv", "good", 1)]);
    let summary = batch(cases.dir(), "out", &[]);
    assert_eq!(summary["groups"][0]["reduction"]["kernels"], json!(["bad_one"]));
    assert!(case(&summary, "both")["also_failing"][0].as_str().unwrap().starts_with("b.spv: rejection"));
}

#[needs::executable("spirv-as")]
#[test]
fn a_batch_picks_up_where_it_stopped_and_notices_changes() {
    let cases = Cases::new(&[("a.spv", "bad_one", 2), ("b.spv", "good", 1)]);
    let dir = cases.dir();
    assert_eq!(statuses(&batch(dir, "out", &["--budget", "0"])), ["not-run", "not-run"]);
    let cut_short = batch(dir, "out", &["--case-budget", "0.000001", "--env", "DELAY=0.05"]);
    assert_eq!(cut_short["groups"][0]["reduction"]["finished"], false);
    let done = batch(dir, "out", &[]);
    assert_eq!(done["groups"][0]["reduction"]["finished"], true);
    let calls = cases.calls();
    assert_eq!((batch(dir, "out", &[]), cases.calls()), (done, calls));

    cases.add("b.spv", "bad_two", 1);
    assert_eq!(statuses(&batch(dir, "out", &["--per-group", "0"])), ["fails", "fails"]);
    crate::support::write_script(&dir.join("compiler"), "exit 0");
    assert_eq!(statuses(&batch(dir, "out", &[])), ["passes", "passes"]);
}

#[needs::executable("spirv-as")]
#[test]
fn a_signal_ends_the_oracles_and_loses_no_finished_case() {
    let cases = Cases::new(&[("a.spv", "bad_done", 1), ("b.spv", "bad_slow", 3)]);
    let dir = cases.dir();
    batch(dir, "out", &["--per-group", "0"]);
    fs::write(dir.join("hold_bad_slow"), "").unwrap();
    for (signal, status) in [("KILL", None), ("TERM", Some(130))] {
        let mut command = shrink(dir);
        command.args(BATCH).args(["-o", "out", "-j1"]).stdout(Stdio::null()).stderr(Stdio::null());
        let mut running = command.spawn().unwrap();
        wait_until("the compiler is held", || cases.held().is_some());
        let compiler = cases.held().unwrap();
        assert!(expect(2, shrink(dir).args(BATCH).args(["-o", "out"])).stderr.contains("another batch"));
        expect(0, &mut crate::support::cases::shell(dir, &format!("kill -{signal} {}; rm held", running.id())));
        assert_eq!(running.wait().unwrap().code(), status);
        wait_for_death(compiler);
    }
    fs::remove_file(dir.join("hold_bad_slow")).unwrap();
    assert_carries_on(&cases);
}

#[needs::executable("spirv-as")]
#[test]
fn a_spent_budget_ends_a_batch_whose_compiler_never_does() {
    let cases = Cases::new(&[("a.spv", "bad_slow", 1)]);
    fs::write(cases.dir().join("hold_bad_slow"), "").unwrap();
    assert_eq!(statuses(&batch(cases.dir(), "out", &["--budget", "2"])), ["not-run"]);
    // On a busy machine it may not have started.
    cases.held().into_iter().for_each(wait_for_death);
}

#[needs::executable("spirv-as")]
#[test]
fn running_out_of_room_loses_no_finished_case() {
    let cases = Cases::new(&[("a.spv", "bad_done", 1)]);
    let first = batch(cases.dir(), "out", &[]);
    cases.add("b.spv", "bad_later", 3);
    // No file may grow past 512 bytes.
    let mut cramped =
        crate::support::cases::shell(cases.dir(), r#": >calls; ulimit -f 1; exec spirv-shrink "$@" -o out"#);
    assert!(expect(2, cramped.args(BATCH)).stderr.contains("error: cannot write"));
    assert_eq!(crate::support::cases::summary(&cases.dir().join("out")), first);
    assert_carries_on(&cases);
}

#[needs::executable("spirv-as")]
#[test]
fn a_merge_does_not_take_an_older_compilers_answer_for_a_case_that_was_not_run() {
    let cases = Cases::new(&[("a.spv", "good", 1)]);
    assert_eq!(statuses(&batch(cases.dir(), "out", &[])), ["passes"]);
    crate::support::write_script(&cases.dir().join("compiler"), "exit 1");
    batch(cases.dir(), "out", &["--shard", "1/1", "--budget", "0"]);
    assert_eq!(statuses(&batch(cases.dir(), "out", &["--merge"])), ["not-run"]);
}

#[needs::executable("spirv-as")]
#[test]
fn a_merge_does_not_take_an_answer_from_before_a_file_that_the_compiler_reads_changed() {
    let cases = Cases::new(&[("a.spv", "good", 1)]);
    let rules = cases.dir().join("rules");
    crate::support::write_script(&cases.dir().join("compiler"), &format!(". '{}'", rules.display()));
    fs::write(&rules, "exit 0").unwrap();
    batch(cases.dir(), "out", &["--shard", "1/1"]);
    for (text, status) in [("exit 0", "passes"), ("exit 1", "not-run")] {
        fs::write(&rules, text).unwrap();
        assert_eq!(statuses(&batch(cases.dir(), "out", &["--merge"])), [status]);
    }
}

#[needs::executable("spirv-as")]
#[test]
fn a_case_is_checked_again_when_its_launch_changes() {
    let cases = Cases::new(&[("a.spv", "k", 1)]);
    let write = |name: &str, text: &str| fs::write(cases.dir().join("cases").join(name), text).unwrap();
    write(
        "a.toml",
        r#"launch = "a.launch.toml"
        script = ["sh", "-c", 'grep -q 77 "$SPIRV_SHRINK_LAUNCH"']"#,
    );
    for (size, status) in [(1, "passes"), (77, "fails")] {
        write("a.launch.toml", &format!("kernel = 'k'\nglobal = [{size}]\nlocal = [1]"));
        assert_eq!(statuses(&batch(cases.dir(), "out", &["--trust-cases", "--per-group", "0"])), [status]);
    }
}

#[needs::executable("spirv-as")]
#[test]
fn a_failure_behind_another_of_the_same_case_is_not_fixed() {
    let cases = Cases::new(&[("both/a.spv", "good", 1), ("both/b.spv", "bad_old", 1)]);
    batch(cases.dir(), "1", &["--per-group", "0"]);
    cases.add("both/a.spv", "bad_new", 1);
    let second = batch(cases.dir(), "2", &["--per-group", "0", "--baseline", "1"]);
    assert_eq!(groups(&second), json!([["new", ["both"]], ["unchecked", ["both"]]]));
}

#[needs::executable("spirv-as")]
#[test]
fn groups_are_marked_against_an_earlier_night() {
    let cases = Cases::new(&[("a.spv", "bad_stays", 1), ("b.spv", "bad_goes", 1), ("c.spv", "bad_hides", 1)]);
    let dir = cases.dir();
    let night = |name, flags: &[&str]| groups(&batch(dir, name, &[&["--per-group", "0"], flags].concat()));
    night("1", &[]);
    cases.mend(Some("bad_goes"));
    fs::write(dir.join("cases/c.spv"), "").unwrap();
    cases.add("d.spv", "bad_comes", 1);
    let second = json!([["new", ["d.spv"]], ["known", ["a.spv"]], ["fixed", ["b.spv"]], ["unchecked", ["c.spv"]]]);
    assert_eq!(night("2", &["--baseline", "1"]), second);
    cases.mend(None);
    cases.add("c.spv", "bad_hides", 1);
    let third = json!([["new", ["b.spv"]], ["known", ["d.spv"]], ["known", ["c.spv"]], ["known", ["a.spv"]]]);
    assert_eq!(night("3", &["--baseline", "2/summary.json"]), third);
}

#[needs::executable("spirv-as")]
#[test]
fn a_crash_that_wanders_stays_known_wherever_it_lands() {
    let cases = Cases::new(&[("a.spv", "k", 1)]);
    let dir = cases.dir();
    let night = |name, signal, sites: u32, caller, flags: &[&str]| {
        let crash = format!(
            r#"echo >>"$0.calls"; site=$(($(wc -l <"$0.calls") % {sites} + 1))
            printf '[2]: libigc.so(%s) [0x1]\n' +0x${{site}}000 {caller}+0x9 compile+0x9; kill -{signal} $$"#
        );
        crate::support::write_script(&dir.join("compiler"), &crash);
        groups(&batch(dir, name, &[&["--per-group", "0"], flags].concat()))
    };
    let known = json!([["known", ["a.spv"]]]);
    night("1", "SEGV", 2, "fold", &[]);
    assert_eq!(night("2", "SEGV", 2, "emit", &["--baseline", "1"]), known);
    assert_eq!(night("3", "SEGV", 1, "emit", &["--baseline", "2"]), known);
    assert_eq!(night("4", "SEGV", 2, "fold", &["--baseline", "3"]), known);
    let another = json!([["new", ["a.spv"]], ["unchecked", ["a.spv"]]]);
    assert_eq!(night("5", "FPE", 2, "fold", &["--baseline", "4"]), another);
    assert_eq!(night("6", "SEGV", 1, "fold", &["--baseline", "3"]), another);
}

#[needs::executable("spirv-as")]
#[test]
fn a_failure_that_has_become_rare_is_not_fixed() {
    let cases = Cases::new(&[("a.spv", "bad_one", 1)]);
    let dir = cases.dir();
    let night = |name, flags: &[&str]| groups(&batch(dir, name, &[&["--per-group", "0"], flags].concat()));
    night("1", &[]);
    for (name, failing_run, status) in [("2", 12, "known"), ("3", 99, "fixed")] {
        let rare = format!(r#"echo >>"$0.{name}"; [ "$(wc -l <"$0.{name}")" = {failing_run} ] || exit 0"#);
        crate::support::write_script(
            &dir.join("compiler"),
            &format!("{rare}; echo 'error: cannot compile one'; exit 1"),
        );
        assert_eq!(night(name, &["--baseline", "1"]), json!([[status, ["a.spv"]]]));
    }
}

/// `(status, cases)` of each group of a night that only checks.
fn night(cases: &Cases, name: &str, flags: &[&str]) -> Value {
    groups(&batch(cases.dir(), name, &[&["--per-group", "0", "--tries", "1"], flags].concat()))
}

#[needs::executable("spirv-as")]
#[test]
fn fixed_needs_each_module_itself_to_pass_with_the_same_settings() {
    let cases = Cases::new(&[("a/k.spv", "bad_one", 1), ("a/other.spv", "good", 1), ("b.spv", "bad_one", 2)]);
    let (dir, unchecked) = (cases.dir(), json!([["unchecked", ["a", "b.spv"]]]));
    let against_first = |flags: &[&str]| night(&cases, "later", &[&["--baseline", "first"], flags].concat());
    night(&cases, "first", &[]);
    cases.mend(Some("bad_one"));
    assert_eq!(against_first(&["--env", "IGC_DisableMemOpt=1"]), unchecked);
    let mut another_oracle = shrink(dir);
    another_oracle.args(["batch", "cases", "--run", "true {}", "--json", "-o", "later", "--baseline", "first"]);
    assert_eq!(groups(&expect(0, &mut another_oracle).json()), unchecked);
    cases.add("b.spv", "good", 2);
    assert_eq!(against_first(&[]), unchecked);
    cases.add("renamed.spv", "bad_one", 2);
    assert_eq!(against_first(&["--timeout", "99"]), json!([["fixed", ["a", "b.spv"]]]));
    fs::write(dir.join("cases/a/k.spv"), [3, 2, 0x23, 7, 0]).unwrap();
    assert_eq!(against_first(&[]), unchecked);
}

#[needs::executable("spirv-as")]
#[test]
fn a_module_that_gave_no_answer_on_one_night_still_has_to_pass() {
    let cases = Cases::new(&[("a.spv", "bad_one", 1), ("b.spv", "bad_one", 2)]);
    night(&cases, "1", &[]);
    fs::write(cases.dir().join("cases/b.toml"), "devise = 'dg2'").unwrap();
    assert_eq!(night(&cases, "2", &["--baseline", "1"]), json!([["known", ["a.spv"]]]));
    cases.mend(Some("bad_one"));
    assert_eq!(night(&cases, "3", &["--baseline", "2"]), json!([["unchecked", ["a.spv"]]]));
    fs::remove_file(cases.dir().join("cases/b.toml")).unwrap();
    assert_eq!(night(&cases, "4", &["--baseline", "3"]), json!([["fixed", ["a.spv"]]]));
}

#[needs::executable("spirv-as")]
#[test]
fn a_failure_that_tells_no_cause_is_the_same_only_in_the_same_module() {
    let cases = Cases::new(&[("a.spv", "bad_one", 1), ("b.spv", "bad_two", 1), ("copy.spv", "bad_two", 1)]);
    crate::support::write_script(&cases.dir().join("compiler"), r#"! grep -aq bad_ "$1""#);
    assert_eq!(night(&cases, "1", &[]), json!([["new", ["b.spv", "copy.spv"]], ["new", ["a.spv"]]]));
    cases.add("a.spv", "bad_three", 1);
    fs::rename(cases.dir().join("cases/b.spv"), cases.dir().join("cases/c.spv")).unwrap();
    let second = json!([["new", ["a.spv"]], ["known", ["c.spv", "copy.spv"]], ["unchecked", ["a.spv"]]]);
    assert_eq!(night(&cases, "2", &["--baseline", "1"]), second);
}

#[needs::executable("spirv-as")]
#[test]
fn a_merge_takes_no_verdict_from_before_the_compiler_the_flags_or_the_case_changed() {
    let cases = Cases::new(&[("a.spv", "good", 1), ("b.spv", "good", 2)]);
    let dir = cases.dir();
    let shard = |number: u32, flags: &[&str]| {
        night(&cases, &format!("part-{number}"), &[&["--shard", &format!("{number}/2")], flags].concat())
    };
    let merged = || statuses(&batch(dir, "out", &["--merge", "part-1", "part-2"])).join(" ");
    let run_both = || {
        [1, 2].into_iter().for_each(|number| drop(shard(number, &[])));
        assert_eq!(merged(), "passes passes");
    };
    run_both();
    shard(1, &["--env", "IGC_DisableMemOpt=1"]);
    assert_eq!(merged(), "passes not-run");
    run_both();
    fs::write(dir.join("cases/b_options.txt"), "-g").unwrap();
    assert_eq!(merged(), "passes not-run");
    run_both();
    cases.mend(Some("bad_one"));
    assert_eq!(merged(), "not-run not-run");

    // The merge cannot see the compiler of a shard that ran on another machine.
    for folder in ["part-2", "out"] {
        let record = dir.join(folder).join("cases/b.spv/result.json");
        fs::write(&record, fs::read_to_string(&record).unwrap().replace(r#""machine": ""#, r#""machine": "far-"#))
            .unwrap();
    }
    assert_eq!(merged(), "not-run passes");
    shard(1, &[]);
    assert_eq!(merged(), "passes not-run");
}

#[needs::executable("spirv-as")]
#[test]
fn no_file_of_the_users_is_replaced_or_deleted() {
    let cases = Cases::new(&[("a.spv", "bad_one", 2)]);
    let dir = cases.dir();
    fs::create_dir(dir.join("site")).unwrap();
    fs::write(dir.join("site/index.html"), "mine").unwrap();
    assert!(expect(2, shrink(dir).args(BATCH).args(["-o", "site"])).stderr.contains("index.html is in the way"));
    assert_eq!(fs::read_dir(dir.join("site")).unwrap().count(), 1);

    let run = |flags: &[&str]| expect(0, shrink(dir).args(["batch", "cases", "--run", "./compiler {}"]).args(flags));
    let (shard, merge) = (["-o", "out", "--case-budget", "0.01"], ["-o", "merged", "--merge", "out"]);
    run(&shard);
    run(&merge);
    let case_files = ["log.txt", "result.json", "reduced.spv", "report/issue.md", "report/notes.txt"];
    let names =
        ["index.html".into(), "junit.xml".into()].into_iter().chain(case_files.map(|it| format!("cases/a.spv/{it}")));
    let edited: Vec<_> = names.flat_map(|name| ["out", "merged"].map(|folder| format!("{folder}/{name}"))).collect();
    edited.iter().for_each(|name| fs::write(dir.join(name), format!("mine, in {name}")).unwrap());
    cases.add("a.spv", "bad_two", 2);
    for flags in [shard, merge] {
        assert!(run(&flags).stderr.contains("index.previous-1.html"));
    }
    for name in edited {
        let folder = name.split('/').next().unwrap();
        expect(0, Command::new("grep").current_dir(dir).args(["-rqxF", &format!("mine, in {name}"), folder]));
    }
    assert!(!run(&shard).stderr.contains("previous") && !run(&merge).stderr.contains("previous"));
}

#[needs::executable("spirv-as")]
#[test]
fn a_cases_oracle_file_names_nothing_to_run_or_read_without_trust() {
    let refused = [
        "run = 'touch marker {}'",
        "script = 'true'",
        "ocloc = 'true'",
        "launcher = 'env'",
        "env = ['LD_PRELOAD=./k.so']",
        "env = ['IGC_ShaderDumpEnable=1']",
        "options = \"-igc_opts 'ShaderDumpEnable=1'\"",
        "ocloc-flags = '-cache_dir here'",
        "device = '../dg2'",
        "control = ['-- true']",
        "control = ['--oracle other.toml']",
        "link = ['../harmless/k.spv']",
        "link = ['link.spv']",
        "launch = 'outside.toml'",
    ];
    let cases = Cases::new(&[("harmless/k.spv", "good", 1)]);
    let write = |name: &str, text: &str| fs::write(cases.dir().join("cases").join(name), text).unwrap();
    write("harmless/oracle.toml", "device = 'dg2'\noptions = '-g'\nenv = ['IGC_TotalGRFNum=256']\nlaunch = 'l.toml'");
    write("harmless/l.toml", "kernel = 'good'\nglobal = [1]");
    for (index, text) in refused.iter().enumerate() {
        cases.add(&format!("k{index:02}/k.spv"), "good", 1);
        write(&format!("k{index:02}/oracle.toml"), text);
    }
    std::os::unix::fs::symlink("../harmless/k.spv", cases.dir().join("cases/k12/link.spv")).unwrap();
    write("k13/outside.toml", "kernel = 'good'\nglobal = [1]\n[[arg]]\nkind = 'buffer'\nfile = '../../compiler'");
    let summary = batch(cases.dir(), "out", &["--per-group", "0", "--tries", "1"]);
    assert_eq!(statuses(&summary)[0], "passes");
    for (line, text) in summary["cases"].as_array().unwrap()[1..].iter().zip(refused) {
        assert!(line["error"].as_str().is_some_and(|error| error.contains("--trust-cases")), "{text}: {line}");
    }
    assert!(!cases.dir().join("marker").exists());
}

#[needs::executable("spirv-as")]
#[test]
fn no_odd_entry_stops_a_batch_or_goes_unmentioned() {
    let cases = Cases::new(&[
        (".hidden.spv", "good", 1),
        ("a/k.spv", "bad_one", 1),
        ("b.spv", "good", 1),
        ("c/k.spv", "good", 1),
    ]);
    let odd = "cd cases; mkfifo pipe.spv b.toml c/launch.toml a/pipe.spv; echo \"launch = 'launch.toml'\" >c/oracle.toml
        ln -s nowhere gone; ln -s loop.spv loop.spv; ln -s /dev/zero zeros.spv; truncate -s 9G huge.spv; echo PK >a/more.zip";
    expect(0, &mut crate::support::cases::shell(cases.dir(), odd));
    let summary = batch(cases.dir(), "out", &["--per-group", "0", "--trust-cases"]);
    assert_eq!(statuses(&summary), [&["passes", "fails"][..], &["error"; 7]].concat());
    let unchecked = case(&summary, "a")["unchecked"].to_string();
    assert!(unchecked.contains("pipe.spv") && unchecked.contains("more.zip"), "{unchecked}");
    assert_eq!(statuses(&batch(cases.dir(), "out", &["--merge"])), statuses(&summary));
}

#[needs::executable("spirv-as")]
#[test]
fn cases_take_turns_at_a_script_with_a_fixed_file() {
    let cases = Cases::new(&[("a.spv", "bad_a", 2), ("b.spv", "good", 2), ("c.spv", "bad_c", 2), ("d.spv", "good", 1)]);
    write_script(&cases.dir().join("test.sh"), r#"cp "$1" fixed.spv; sleep 0.1; ./has bad_ fixed.spv"#);
    write_script(&cases.dir().join("has"), r#"grep -aq "$@""#);
    let flags = ["batch", "cases", "-o", "out", "-j4", "--json", "--attach", "has", "--", "./test.sh"];
    let summary = expect(0, shrink(cases.dir()).args(flags)).json();
    assert_eq!(statuses(&summary), ["fails", "passes", "fails", "passes"]);
    for name in ["a.spv", "c.spv"] {
        let results = cases.dir().join("out/cases").join(name);
        assert!(
            disassemble(&results.join("reduced.spv")).contains("bad_") && results.join("report/files/has").exists()
        );
    }
}

#[needs::executable("spirv-as")]
#[test]
fn a_case_is_checked_again_when_a_file_that_its_compiler_read_has_changed() {
    let cases = Cases::new(&[("a.spv", "good", 0)]);
    write_script(
        &cases.dir().join("compiler"),
        r#"cd "${0%/*}"; echo >>calls; for part in plug-in.*; do . ./$part; done"#,
    );
    let status = |plug_in: Option<&str>| {
        plug_in.into_iter().for_each(|code| fs::write(cases.dir().join("plug-in.1"), code).unwrap());
        (statuses(&batch(cases.dir(), "out", &["--per-group", "0"]))[0].to_owned(), cases.calls().len())
    };
    assert_eq!([status(Some("true")), status(None)], [("passes".into(), 3), ("passes".into(), 3)]);
    assert_eq!(status(Some("echo 'error: broken'; exit 1")).0, "fails");
}

#[needs::executable("spirv-as")]
#[test]
fn many_jobs_fit_a_low_limit_on_open_files() {
    let cases = Cases::new(&[("k.spv", "good", 1)]);
    let script = r#"for n in $(seq 15); do cp cases/k.spv "cases/k$n.spv"; done; ulimit -n 48; exec spirv-shrink "$@""#;
    let flags = ["-o", "out", "-j", "16", "--tries", "1", "--env", "DELAY=0.2"];
    assert_eq!(
        statuses(&expect(0, crate::support::cases::shell(cases.dir(), script).args(BATCH).args(flags)).json()),
        ["passes"; 16]
    );
}

/// `tests/stored/0.1.0/batch` is what release 0.1.0 made of these two cases.
#[needs::executable("spirv-as")]
#[test]
fn results_of_the_first_release_resume_merge_and_serve_as_a_baseline() {
    let (cases, stored) = (Cases::new(&[]), crate::support::project("tests/stored/0.1.0/batch"));
    let dir = cases.dir();
    expect(0, Command::new("cp").arg("-R").arg(stored.join(".")).arg(dir));
    let merged = batch(dir, "merged", &["--merge", "old"]);
    assert_eq!(
        (statuses(&merged), &merged["groups"][0]["id"]),
        (vec!["fails", "passes"], &crate::support::cases::summary(&dir.join("old"))["groups"][0]["id"])
    );
    assert_eq!(night(&cases, "next", &["--baseline", "old/summary.json"]), json!([["known", ["a.spv"]]]));
    cases.mend(Some("bad_one"));
    assert_eq!(night(&cases, "next", &["--baseline", "old"]), json!([["fixed", ["a.spv"]]]));
    cases.mend(None);
    assert_eq!(batch(dir, "old", &[])["groups"][0]["reduction"]["finished"], true);
    assert!(!dir.join("old/cases/a.spv/result.previous-1.json").exists());
    cases.add("a.spv", "good", 1);
    assert_eq!(night(&cases, "next", &["--baseline", "merged"]), json!([["unchecked", ["a.spv"]]]));
}

#[needs::executable("spirv-as")]
#[test]
fn a_bad_call_ends_before_the_first_case() {
    let cases = Cases::new(&[("a/k.spv", "bad_one", 1)]);
    batch(cases.dir(), "old", &["--per-group", "0"]);
    fs::write(cases.dir().join("later.json"), r#"{"format": 2}"#).unwrap();
    let calls = cases.calls();
    for (flags, cause) in [
        ("-o out --run ./missing", "./missing"),
        ("-o out --shard 0/2", "I from 1 to N"),
        ("-o out --baseline nowhere", "first night"),
        ("-o out --baseline later.json", "update spirv-shrink"),
        ("-o old --baseline old", "its own baseline"),
        ("-o cases", "mix with the cases"),
        ("-o cases/a", "mix with the cases"),
        ("-o out --merge cases", "holds no results"),
    ] {
        let ran = expect(2, shrink(cases.dir()).args(["batch", "cases"]).args(flags.split(' ')));
        assert!(ran.stderr.contains(cause), "{flags}: {}", ran.stderr);
    }
    assert_eq!(cases.calls(), calls);
}

#[needs::executable("spirv-as")]
#[test]
fn the_example_workflow_merges_the_shards_that_survived() {
    let cases = Cases::new(&[("a.spv", "bad_one", 2), ("b.spv", "bad_one", 1), ("c.spv", "bad_two", 1)]);
    let workflow = fs::read_to_string(crate::support::project("examples/nightly/github-workflow.yml")).unwrap();
    let workflow = workflow.replace("--oracle ocloc", "--run './compiler {}' --no-reports");
    let steps: Vec<_> = workflow.lines().filter_map(|line| line.trim().strip_prefix("- run: ")).collect();
    let (shard, merge) = (steps[0], steps[1..].join("\n"));
    let script =
        format!("SHARDS=3; for SHARD in 1 2; do {shard}; done; mkdir parts; mv part-* parts\n{merge}\n{merge}");
    expect(0, &mut crate::support::cases::shell(cases.dir(), &script));
    let summary = crate::support::cases::summary(&cases.dir().join("tonight"));
    assert_eq!(groups(&summary), json!([["known", ["a.spv", "b.spv"]]]));
    assert_eq!(statuses(&summary), ["fails", "fails", "not-run"]);
    assert!(cases.dir().join("tonight").join(case(&summary, "b.spv")["module"].as_str().unwrap()).is_file());
}
