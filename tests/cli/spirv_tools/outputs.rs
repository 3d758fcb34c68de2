//! A job replaces only the files that it wrote, and loses none of its own work.

use std::fs;

use crate::support::job::{JOURNAL, Job, OUTPUT, WANTED, number};
use crate::support::{disassemble, expect, project, write_script};

const QUICKLY: [&str; 2] = ["--passes", "strip,slices"];

fn append(job: &Job, name: &str, text: &str) -> Vec<u8> {
    let edited = [job.read(name), text.into()].concat();
    fs::write(job.path(name), &edited).unwrap();
    edited
}

#[needs::executable("spirv-as")]
#[test]
fn a_file_of_the_users_is_kept_under_another_name() {
    let job = Job::new("");
    fs::write(job.path(OUTPUT), "mine").unwrap();
    let said = expect(0, &mut job.command(&QUICKLY)).stderr;
    assert!(said.contains("kept as input.min.previous-1.spv") && job.read("input.min.previous-1.spv") == b"mine");

    // With its journal gone, nothing says that the result is ours.
    let result = job.read(OUTPUT);
    fs::remove_file(job.path(JOURNAL)).unwrap();
    job.reduce(&["--budget", "0"]);
    assert!(job.read("input.min.previous-2.spv") == result);

    fs::write(job.path("other.spv.journal"), "my diary").unwrap();
    assert!(expect(2, &mut job.command(&["-o", "other.spv"])).stderr.contains("is not a journal"));
    assert!(job.read("other.spv.journal") == b"my diary");
}

#[needs::executable("spirv-as")]
#[test]
fn nothing_is_kept_or_listed_through_a_link_that_was_lying_there() {
    let job = Job::new("");
    fs::create_dir(job.path("report")).unwrap();
    for (name, text) in [(OUTPUT, "mine"), ("notes", "mine"), ("report/report.json", r#"{"format":1,"files":[]}"#)] {
        fs::write(job.path(name), text).unwrap();
    }
    for (link, target) in [("input.min.previous-1.spv", "elsewhere"), ("report/.ledger", "notes")] {
        std::os::unix::fs::symlink(job.path(target), job.path(link)).unwrap();
    }
    job.reduce(&["--budget=0", "--no-experiments", "--report", "report"]);
    assert!(!job.path("elsewhere").exists() && job.read("input.min.previous-2.spv") == b"mine");
    assert!(job.read("notes") == b"mine");
}

#[needs::executable("spirv-as")]
#[test]
fn an_edited_result_and_an_edited_launch_are_kept_and_unedited_ones_are_not() {
    let job = Job::new("");
    let flags = ["-o", "out.spvasm", "--global", "8", "--passes", "strip,slices"];
    for _ in 0..2 {
        job.reduce(&flags);
    }
    job.reduce(&[&flags[..], &["--fresh"]].concat());
    assert!(job.list(".").iter().all(|name| !name.contains("previous")));

    let edited = append(&job, "out.spvasm", "; notes\n");
    assert!(number(&job.reduce(&flags)["oracle_calls"]) <= 2);
    assert!(job.read("out.previous-1.spvasm") == edited);
    let edited = append(&job, "out.launch.toml", "# notes\n");
    job.reduce(&flags);
    assert!(job.read("out.previous-2.launch.toml") == edited);
    expect(0, job.bare().args(["run", "out.spvasm", "--launch", "out.launch.toml"]));
}

#[needs::executable("spirv-as")]
#[test]
fn a_launchs_data_survives_and_an_earlier_result_keeps_its_own() {
    let job = Job::new("");
    let data: Vec<u8> = (0..100_000).map(|index: u32| index.to_le_bytes()[0]).collect();
    fs::write(job.path("out.launch.arg0.bin"), &data).unwrap();
    let launch = fs::read_to_string(project("tests/kernels/clean/bit_mixer/launch.toml")).unwrap();
    fs::write(job.path("my.toml"), launch.replace("arg0.bin", "out.launch.arg0.bin")).unwrap();
    let flags = |passes| ["--launch", "my.toml", "-o", "out.spv", "--passes", passes];
    job.reduce(&flags("strip"));
    job.reduce(&flags("strip,slices,launch"));
    assert!(job.read("out.launch.arg0.bin") == data);
    for stem in ["out", "out.previous-1"] {
        expect(0, job.bare().args(["run", &format!("{stem}.spv"), "--launch", &format!("{stem}.launch.toml")]));
    }
}

#[needs::executable("spirv-as")]
#[test]
fn no_link_is_followed_that_the_user_did_not_name() {
    let job = Job::new("");
    fs::write(job.path("elsewhere"), "").unwrap();
    for name in [OUTPUT, JOURNAL, "input.min.launch.toml", "input.min.other-failures"] {
        std::os::unix::fs::symlink("elsewhere", job.path(name)).unwrap();
        assert!(expect(2, &mut job.command(&["--global", "8"])).stderr.contains(&format!("{name} is a link")));
        fs::remove_file(job.path(name)).unwrap();
    }
    assert_eq!(job.list("."), ["elsewhere", "input.spv", "oracle.sh", "tmp"]);
}

#[needs::executable("spirv-as")]
#[test]
fn two_outputs_with_one_stem_have_a_launch_each() {
    let job = Job::new("");
    let launch = |output| job.reduce(&["--global", "8", "--budget", "0", "-o", output])["launch"].clone();
    assert_eq!(["n.spv", "n.spvasm", "n.spv"].map(launch), ["n.launch.toml", "n.spvasm.launch.toml", "n.launch.toml"]);
}

#[needs::executable("spirv-as")]
#[test]
fn a_failure_that_text_loses_gets_its_binary() {
    let job = Job::new(r#"cmp -s -i 8 -n 4 "$1" input.spv || exit 1"#);
    for resumed in [false, true] {
        let summary = job.reduce(&[&QUICKLY[..], &["-o", "out.spvasm"]].concat());
        assert!(summary["binary"] == "out.exact.spv" && (number(&summary["resumed_verdicts"]) > 0) == resumed);
        expect(0, job.bare().args(["check", "out.exact.spv", "--", "./oracle.sh"]));
    }
    job.set_script("");
    assert!(job.reduce(&[&QUICKLY[..], &["-o", "out.spvasm"]].concat())["binary"].is_null());
}

#[needs::executable("spirv-as")]
#[test]
fn another_failure_outlives_a_kill() {
    let job = Job::new("");
    let compiler = format!(
        r#"cd "${{0%/*}}"
        [ ! -e input.min.other-failures ] || [ -e killed ] || {{ touch killed; kill -KILL $PPID; }}
        if {WANTED}; then echo 'error: first'; exit 1; fi
        [ -e killed ] || {{ echo 'error: second'; exit 1; }}"#
    );
    write_script(&job.path("compiler"), &compiler);
    let reduce = || {
        let mut command = job.bare();
        command.args(["input.spv", "--json", "-j1", "--run", "./compiler {}"]);
        command
    };
    assert!(reduce().output().unwrap().status.code().is_none());
    let others = &expect(0, &mut reduce()).json()["other_failures"];
    assert_eq!(others[0]["signature"], "second");
    assert!(disassemble(&job.path(others[0]["module"].as_str().unwrap())).contains("OpMemoryModel"));
}

#[needs::executable("spirv-as")]
#[test]
fn a_marginal_result_goes_back_to_the_smallest_module_that_reproduces() {
    // A small module fails the first time only.
    let marginal = r#"size=$(wc -c <"$1"); sum=$(cksum <"$1" | tr -d ' ')
        [ "$size" -ge 1200 ] || mkdir "seen.$sum" 2>/dev/null || exit 1"#;
    let job = Job::new(marginal);
    let ran = expect(0, &mut job.command(&[]));
    let sizes: Vec<_> =
        ran.json()["history"].as_array().unwrap().iter().map(|at| number(&at["instructions"])).collect();
    let back = sizes.windows(2).find(|pair| pair[1] > pair[0]).expect("it goes back")[1];
    assert!(back * 3 < sizes[0] * 2 && job.read(OUTPUT).len() >= 1200, "{sizes:?}");
}
