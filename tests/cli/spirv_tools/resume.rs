//! However a run ends, the same command reaches the result of an unbroken one.

use std::fs;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use crate::support::job::{JOURNAL, Job, OUTPUT, number};
use crate::support::{BINARY, expect, is_running, send_signal, tool, wait_until, write_script};

/// Hangs in the call whose number is in the file `stall`, and leaves its process id in `stalled`.
const STALL: &str = r#"[ "$call" = "$(cat stall 2>/dev/null)" ] && { echo $$ >stalled; exec sleep 600; }"#;

/// The result and the calls.
static UNBROKEN: LazyLock<(Vec<u8>, usize)> = LazyLock::new(|| {
    let job = Job::new("");
    job.reduce(&[]);
    (job.read(OUTPUT), job.calls())
});

/// Starts the job, and returns it with the oracle's process id once that hangs in this call.
fn stall(job: &Job, call: usize, flags: &[&str]) -> (Child, String) {
    fs::write(job.path("stall"), call.to_string()).unwrap();
    fs::write(job.path("stalled"), "").unwrap();
    let mut command = job.command(&[&["--timeout", "600"], flags].concat());
    let child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the oracle stalls", || job.read("stalled").ends_with(b"\n"));
    (child, String::from_utf8(job.read("stalled")).unwrap().trim().into())
}

fn signal(child: Child, name: &str) -> std::process::Output {
    send_signal(&child, name);
    child.wait_with_output().unwrap()
}

#[track_caller]
fn assert_carries_on(job: &Job, flags: &[&str]) {
    let summary = job.reduce(flags);
    assert!(number(&summary["resumed_verdicts"]) > 0);
    assert!(job.read(OUTPUT) == UNBROKEN.0);
    assert!(job.calls() <= UNBROKEN.1 + 15, "{} calls against {}", job.calls(), UNBROKEN.1);
}

#[needs::executable("spirv-as")]
#[test]
fn signals_leave_the_best_so_far_and_nothing_else() {
    let job = Job::new(STALL);
    let mut size = job.read("input.spv").len();
    for (name, quarters) in [("INT", 1), ("TERM", 2), ("KILL", 3)] {
        let (child, oracle) = stall(&job, UNBROKEN.1 * quarters / 4, &[]);
        let ended = signal(child, name);
        assert_eq!(ended.status.code().or(ended.status.signal()), Some(if name == "KILL" { 9 } else { 130 }));
        wait_until("the oracle is gone", || !is_running(&oracle));
        wait_until("the scratch is gone", || job.list("tmp").is_empty());
        assert!(job.output_fails() && job.read(OUTPUT).len() <= size);
        size = job.read(OUTPUT).len();
    }
    assert!(size < job.read("input.spv").len());
    assert_carries_on(&job, &["--timeout", "600"]);
}

#[needs::executable("spirv-as")]
#[test]
fn a_torn_last_line_is_dropped_and_a_second_run_is_refused() {
    let job = Job::new(STALL);
    let (child, _) = stall(&job, UNBROKEN.1 / 2, &[]);
    std::os::unix::fs::symlink(OUTPUT, job.path("link.spv")).unwrap();
    for output in [OUTPUT, "link.spv"] {
        assert!(expect(2, &mut job.command(&["-o", output])).stderr.contains("another spirv-shrink"));
    }
    signal(child, "KILL");
    let journal = job.read(JOURNAL);
    fs::write(job.path(JOURNAL), &journal[..journal.len() - 20]).unwrap();
    assert_carries_on(&job, &["--timeout", "600"]);
    let mut lines = String::from_utf8(job.read(JOURNAL)).unwrap();
    assert!(lines.lines().all(|line| serde_json::from_str::<serde_json::Value>(line).is_ok()));

    lines = lines.replacen("journal\":1", "journal\":2", 1);
    fs::write(job.path(JOURNAL), lines).unwrap();
    assert!(expect(2, &mut job.command(&[])).stderr.contains("later release"));
}

#[needs::executable("spirv-as")]
#[test]
fn a_limit_on_file_size_is_an_error_that_loses_nothing() {
    let job = Job::new("");
    let limit = job.read("input.spv").len() as u64 + 512;
    let mut command = job.command(&[]);
    // SAFETY: setrlimit is safe to call between fork and exec.
    unsafe {
        command.pre_exec(move || {
            libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: limit, rlim_max: limit });
            Ok(())
        })
    };
    let said = expect(2, &mut command).stderr;
    assert!(said.contains(&format!("cannot write {JOURNAL}")), "{said}");
    assert!(job.output_fails());
    assert_carries_on(&job, &[]);
}

#[needs::executable("spirv-as")]
#[test]
fn a_run_that_something_else_kills_is_repeated() {
    let job = Job::new("case $((call % 6)) in 0) kill -KILL $$ ;; 3) kill -TERM $$ ;; esac");
    assert_eq!(job.reduce(&[])["flaky"], false);
    assert!(job.read(OUTPUT) == UNBROKEN.0);
}

#[needs::executable("spirv-as")]
#[test]
fn a_changed_job_keeps_the_earlier_result() {
    let job = Job::new("");
    job.reduce(&["--passes", "strip,slices"]);
    let first = job.read(OUTPUT);
    let said = expect(0, &mut job.command(&["--passes", "strip"])).stderr;
    assert!(said.contains("of the oracle has changed") && said.contains("input.min.previous-1.spv"), "{said}");
    let second = job.read(OUTPUT);
    job.reduce(&["--budget", "0"]);
    assert!([1, 2].map(|number| job.read(&format!("input.min.previous-{number}.spv"))) == [first, second]);
}

#[needs::executable("spirv-as")]
#[test]
fn a_derived_launch_keeps_its_edits_and_a_launch_its_data() {
    let job = Job::new("");
    let flags = ["--global", "8", "--budget", "0"];
    job.reduce(&flags);
    let edited = "kernel = 'k'\nglobal = 1\narg = [{ kind = 'buffer', fields = [{ file = 'data.bin' }] }]";
    fs::write(job.path("input.min.derived-launch.toml"), edited).unwrap();
    job.reduce(&flags);
    fs::write(job.path("data.bin"), "data").unwrap();
    let said = expect(2, &mut job.command(&["--launch", "input.min.derived-launch.toml", "-o", "data.bin"])).stderr;
    assert!(said.contains("would overwrite"), "{said}");
}

#[needs::executable("spirv-as")]
#[test]
fn an_output_inside_the_input_folder_is_resumed_but_never_replaces_a_module() {
    let job = Job::new("");
    let reduce = |output: &str| {
        let mut command = job.bare();
        command.args([".", "-o", output, "--json", "--budget", "0", "--", "./oracle.sh"]);
        command
    };
    expect(0, &mut reduce(OUTPUT));
    assert!(number(&expect(0, &mut reduce(OUTPUT)).json()["resumed_verdicts"]) > 0);
    fs::remove_file(job.path(OUTPUT)).unwrap();
    fs::write(job.path("input.spv.journal"), "").unwrap();
    assert!(expect(2, &mut reduce("input.spv")).stderr.contains("would overwrite"));
}

#[needs::executable("spirv-as")]
#[test]
fn a_compiler_is_known_however_the_script_spells_it() {
    let spellings = [
        r#""${TOOLS:-absent}/cc1""#,
        "${UNSET:-build/cc1}",
        r#""$(dirname "$0")/build/cc1""#,
        "here=build; $here/cc1",
        "PATH=build:$PATH; cc1",
        "(cd build; ./cc1)",
    ];
    for spelling in spellings {
        let job = Job::new(&format!("{spelling} || exit 1"));
        fs::create_dir(job.path("build")).unwrap();
        let resumed = |version: &str| {
            write_script(&job.path("build/cc1"), &format!("# {version}"));
            let summary = expect(0, job.command(&["--budget", "0"]).env("TOOLS", "build")).json();
            number(&summary["resumed_verdicts"]) > 0
        };
        assert_eq!(["one", "one", "two"].map(resumed), [false, true, false], "{spelling}");
    }
}

#[needs::executable("spirv-as")]
#[test]
fn a_compiler_is_known_by_its_shared_libraries_too() {
    let job = Job::new("./compiler || exit 1");
    let cc = |line: &str| expect(0, Command::new("sh").args(["-ec", line]).current_dir(job.path(".")));
    let library = |value| cc(&format!("echo 'int version = {value};' | cc -shared -fPIC -x c - -o libback.so"));
    library(1);
    cc("echo 'extern int version; int main(void) { return !version; }' >main.c");
    cc("cc main.c -o compiler -L. -lback -Wl,-rpath,'$ORIGIN'");
    let resumed = || number(&job.reduce(&["--budget", "0"])["resumed_verdicts"]) > 0;
    assert_eq!([resumed(), resumed()], [false, true]);
    library(2);
    assert!(!resumed());
}

#[needs::executable("spirv-as")]
#[test]
fn an_error_that_only_speculation_meets_ends_nothing() {
    let job = Job::new(
        r#"sum=$(cksum <"$1"); if [ -e known ]; then grep -qx "$sum" known || { touch erred; exit 127; }; else echo "$sum" >>seen; fi"#,
    );
    job.reduce(&["-o", "alone.spv"]);
    fs::rename(job.path("seen"), job.path("known")).unwrap();
    job.reduce(&["-j", "4"]);
    assert!(job.path("erred").exists() && job.read(OUTPUT) == job.read("alone.spv"));
}

#[needs::executable("spirv-as")]
#[test]
fn a_finished_job_is_confirmed_and_never_grows_while_it_is_replayed() {
    let job = Job::new("");
    job.reduce(&[]);
    for flags in [&["--budget", "0"][..], &["--budget", "900"]] {
        let calls = job.calls();
        let mut child = job.command(flags).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        while child.try_wait().unwrap().is_none() {
            assert!(job.read(OUTPUT) == UNBROKEN.0);
            std::thread::sleep(Duration::from_millis(1));
        }
        assert!(child.wait().unwrap().success() && (1..=2).contains(&(job.calls() - calls)));
    }
    // A module that passes has taken the place of the result.
    fs::write(job.path(OUTPUT), &UNBROKEN.0[..20]).unwrap();
    assert_carries_on(&job, &["-j", "3"]);
}

#[needs::executable("spirv-as")]
#[test]
fn no_verdict_outlives_what_it_depended_on() {
    let job = Job::new("./compiler && [ ! -e fixed ] || exit 1");
    write_script(&job.path("compiler"), "true");
    let resumed = |flags: &[&str]| number(&job.reduce(&[&["--budget", "0"], flags].concat())["resumed_verdicts"]) > 0;
    assert_eq!([resumed(&[]), resumed(&["--tries", "9"]), resumed(&["--fresh"])], [false, true, false]);
    write_script(&job.path("compiler"), "true # a later build");
    assert_eq!([resumed(&[]), resumed(&[])], [false, true]);
    job.set_script("[ ! -e fixed ] || exit 1");
    assert!(!resumed(&[]));
    let mut input = job.read("input.spv");
    input[8] ^= 1;
    fs::write(job.path("input.spv"), &input).unwrap();
    assert!(!resumed(&[]));
    assert_eq!([resumed(&["--env", "A=1"]), resumed(&[])], [false, false]);

    // A change that no file shows.
    fs::write(job.path("fixed"), "").unwrap();
    expect(1, &mut job.command(&[]));
    assert!(job.output_fails());
}

#[needs::executable("spirv-as")]
#[test]
fn the_input_is_never_the_output() {
    let job = Job::new("");
    let input = job.read("input.spv");
    fs::hard_link(job.path("input.spv"), job.path("hard.spv")).unwrap();
    std::os::unix::fs::symlink("input.spv", job.path("soft.spv")).unwrap();
    for output in ["input.spv", "tmp/../input.spv", "hard.spv", "soft.spv", "oracle.sh"] {
        assert!(expect(2, &mut job.command(&["-o", output])).stderr.contains("would overwrite"));
    }
    assert!(job.read("input.spv") == input && job.calls() == 0);
}

mod root {
    use super::*;

    /// The script needs the disk too, and says nothing when it finds it full.
    #[needs::root]
    #[needs::executable("spirv-as")]
    #[test]
    fn a_full_disk_is_an_error_and_never_a_refusal() {
        const FILL_AND_CARRY_ON: &str = r#"
        mount -t tmpfs -o size=1m small disk || exit
        "$@"; echo "status $?" >&2
        rm disk/filler && "$@" && { cp disk/input.min.spv . || true; }"#;
        for (scratch, output) in [("disk", OUTPUT), ("tmp", "disk/input.min.spv")] {
            let fill = format!(r#"[ "$call" != {} ] || cat /dev/zero >disk/filler 2>/dev/null"#, UNBROKEN.1 / 4);
            let job = Job::new(&format!(
                r#"{fill}; {{ cp "$1" disk/copy; status=$?; rm disk/copy; }} 2>/dev/null; [ $status = 0 ] || exit 1"#
            ));
            fs::create_dir(job.path("disk")).unwrap();
            let mut command = Command::new(tool("unshare"));
            command.args(["--map-root-user", "--mount", "sh", "-c", FILL_AND_CARRY_ON, "sh", BINARY]);
            command
                .args(job.command(&["-o", output]).get_args())
                .current_dir(job.path("."))
                .env("TMPDIR", job.path(scratch));
            let said = expect(0, &mut command).stderr;
            assert!(
                said.contains("same command carries on") && said.contains("status 2") && said.contains("resuming"),
                "{said}"
            );
            assert!(job.read(OUTPUT) == UNBROKEN.0 && job.calls() <= UNBROKEN.1 + 15);
        }
    }
}

#[needs::executable("spirv-as")]
#[test]
fn a_replay_validates_no_candidate_again() {
    let job = Job::new("");
    write_script(&job.path("val"), r#"echo >>"$0.calls"; exec spirv-val "$@""#);
    let validations = || {
        job.reduce(&["--spirv-val", job.path("val").to_str().unwrap()]);
        job.read("val.calls").len()
    };
    let (first, in_all) = (validations(), validations());
    assert!(first > 20 && in_all - first <= 4, "{first} and then {in_all}");
}

#[needs::executable("spirv-as")]
#[test]
fn each_resumed_run_gets_further_however_short_its_budget() {
    let job = Job::new("");
    assert!((0..200).any(|_| job.reduce(&["--budget", "1e-9"])["stopped"] == "finished"));
    assert!(job.output_fails());
}
