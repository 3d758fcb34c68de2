//! Reductions with oracles that misbehave, as real processes.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::support::{disassemble, expect, is_running, send_signal, shrink, tool, wait_until, write_script};

/// True for a candidate that still has its kernel.
const HAS_KERNEL: &str = r#"grep -aq needle "$1""#;

/// Returns once the daemon has left the script's session.
const DAEMON: &str = "[ -e daemon ] || setsid sh -c 'sleep 600 & echo $! >daemon'";

const LOCKED_FOLDER: &str = r#"mkdir -p "$TMPDIR/a/b"; chmod 0 "$TMPDIR/a""#;

const INPUT: &str = r#"OpCapability Addresses
    OpCapability Kernel
    OpMemoryModel Physical64 OpenCL
    OpEntryPoint Kernel %needle "needle"
    OpEntryPoint Kernel %hay "straw"
    %void = OpTypeVoid
    %type = OpTypeFunction %void
    %needle = OpFunction %void None %type
    %1 = OpLabel
    OpReturn
    OpFunctionEnd
    %hay = OpFunction %void None %type
    %2 = OpLabel
    OpReturn
    OpFunctionEnd"#;

/// A folder with an awkward name, which is the working directory and holds the input, the script and TMPDIR.
struct Case(TempDir);

impl Case {
    fn new(script: &str) -> Self {
        let case = Self(tempfile::Builder::new().prefix("it's \"naïve\" $HOME; *").tempdir().unwrap());
        fs::create_dir(case.path("tmp")).unwrap();
        fs::write(case.path("input.spvasm"), INPUT).unwrap();
        write_script(&case.path("the oracle"), &format!("here=$(dirname \"$0\")\n{script}"));
        case
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn reduce(&self, flags: &[&str]) -> Command {
        let mut command = shrink(self.0.path());
        command.env("TMPDIR", self.path("tmp")).args(["input.spvasm", "-o", "out.spv", "--json"]).args(flags);
        command
    }

    fn with_script(&self, flags: &[&str]) -> Command {
        self.reduce(&[flags, &["--", "./the oracle"]].concat())
    }

    fn assert_reduced(&self) {
        let text = disassemble(&self.path("out.spv"));
        assert!(text.contains("needle") && !text.contains("straw"), "{text}");
        self.assert_nothing_left();
    }

    /// Neither a scratch file, nor any process whose id the script added to `pids`. A daemon is the user's, and stays.
    fn assert_nothing_left(&self) {
        let pids = fs::read_to_string(self.path("pids")).unwrap_or_default();
        wait_until("the processes end", || !pids.split_whitespace().any(is_running));
        wait_until("TMPDIR is empty", || fs::read_dir(self.path("tmp")).unwrap().count() == 0);
        if let Ok(daemon) = fs::read_to_string(self.path("daemon")) {
            assert!(is_running(daemon.trim()));
            expect(0, Command::new("sh").args(["-c", "kill $0", daemon.trim()]));
        }
    }
}

/// Only one run hangs, so that the timeout can be the one that follows the input's time, however busy the machine is.
#[needs::executable("spirv-as")]
#[test]
fn a_script_that_hangs_gets_to_clean_up_and_does_not_count_even_if_it_stays() {
    let hang = "trap 'touch cleaned' TERM; mktemp -d; echo $$ >>pids; while :; do sleep 600 & wait; done";
    let case = Case::new(&format!("{HAS_KERNEL} && exit; [ ! -e pids ] || exit 1; {hang}"));
    expect(0, &mut case.with_script(&["-j1"]));
    assert!(case.path("cleaned").exists());
    case.assert_reduced();
}

#[needs::executable("spirv-as")]
#[test]
fn speculation_does_not_stop_a_script_before_it_has_tidied_up() {
    let case = Case::new(&format!(
        "mkdir -p litter; touch litter/$$; {HAS_KERNEL}; status=$?; sleep 0.0$(($$ % 10)); rm litter/$$; exit $status"
    ));
    assert!(!expect(0, &mut case.with_script(&["-j4"])).stderr.contains("one copy"));
    assert_eq!(fs::read_dir(case.path("litter")).unwrap().count(), 0);
    case.assert_reduced();
}

#[needs::executable("spirv-as")]
#[test]
fn a_script_with_a_fixed_file_runs_one_copy_at_a_time() {
    let script = r#"cp "$1" fixed.spv; mkdir alone || touch met; sleep 0.1
        grep -aq needle fixed.spv; status=$?; rmdir alone; exit $status"#;
    let case = Case::new(script);
    assert!(expect(0, &mut case.with_script(&["-j4"])).stderr.contains("fixed.spv, so one copy runs at a time"));
    assert!(!case.path("met").exists());
    case.assert_reduced();
    let said = expect(0, &mut case.with_script(&["-j4", "--parallel-script"])).stderr;
    assert!(!said.contains("one copy"), "{said}");
}

#[needs::executable("spirv-as")]
#[test]
fn a_script_that_cannot_be_traced_is_run_again_without_it() {
    let case = Case::new(&format!("./traceable && {HAS_KERNEL}"));
    let source = "#include <sys/ptrace.h>\nint main(void) { return ptrace(PTRACE_TRACEME, 0, 0, 0) != 0; }";
    fs::write(case.path("traceable.c"), source).unwrap();
    expect(0, Command::new(tool("cc")).current_dir(&case.0).args(["traceable.c", "-o", "traceable"]));
    expect(0, shrink(case.0.path()).args(["check", "input.spvasm", "--tries", "1", "--", "./the oracle"]));
}

#[needs::executable("spirv-as")]
#[test]
fn a_candidate_is_slow_only_if_it_is_so_by_itself() {
    // Without its kernel a module is quick, unless another run holds it up.
    let script =
        r#"if grep -aq needle "$1"; then flock "$here/core" sleep 1.2; else sleep 0.1; flock "$here/core" true; fi"#;
    let case = Case::new(script);
    let flags =
        ["--run", "'./the oracle' {}", "--slower-than", "0.8", "--match", "^", "-j4", "--passes", "entry-points"];
    let summary = expect(0, &mut case.reduce(&flags)).json();
    assert!(summary["slow_run"]["finished"] == true && summary["slow_run"]["seconds"].as_f64() > Some(1.2));
    case.assert_reduced();
}

#[needs::executable("spirv-as")]
#[test]
fn a_candidate_that_is_slow_in_another_place_is_not_kept() {
    let compiler = r#"#include <time.h>
        static double now(void) { struct timespec t; clock_gettime(CLOCK_MONOTONIC, &t); return t.tv_sec + t.tv_nsec / 1e9; }
        #define BUSY for (double end = now() + 1.6; now() < end;) for (volatile int i = 0; i < 100000; i++) {}
        void as_the_input(void) { BUSY }
        void elsewhere(void) { BUSY }
        int main(int count, char **words) { if (count > 1) as_the_input(); else elsewhere(); }"#;
    let case =
        Case::new(&format!(r#"grep -aq straw "$1" || exit 0; exec "$here/compiler" $({HAS_KERNEL} && echo as-input)"#));
    fs::write(case.path("compiler.c"), compiler).unwrap();
    expect(0, Command::new(tool("cc")).current_dir(&case.0).args(["compiler.c", "-o", "compiler"]));
    let flags = ["--run", "'./the oracle' {}", "--slower-than", "1", "--passes", "entry-points"];
    expect(0, &mut case.reduce(&flags));
    assert!(disassemble(&case.path("out.spv")).contains("needle"));
    expect(0, &mut case.reduce(&flags));
    let journal = fs::read_to_string(case.path("out.spv.journal")).unwrap();
    assert_eq!(journal.matches("input_profile").count(), 1, "a resumed job has the profile on record");
}

#[needs::executable("spirv-as")]
#[test]
fn a_slow_result_that_is_quick_when_it_is_timed_has_missed() {
    let count = r#"grep -aq straw "$1" || { echo >>"$here/runs"; [ "$(wc -l <"$here/runs")" != 2 ] || exit 0; }"#;
    let case = Case::new(&format!("{HAS_KERNEL} || exit 0; {count}; sleep 60"));
    let flags = ["--run", "'./the oracle' {}", "--slower-than", "0.3", "--passes", "entry-points"];
    assert_eq!(expect(0, &mut case.reduce(&flags)).json()["flaky"], true);
}

#[needs::executable("spirv-as")]
#[test]
fn the_search_begins_beside_the_first_repeat() {
    // The input's second run ends only once a candidate has begun.
    let wait = "for _ in $(seq 600); do [ -e begun ] && exit; sleep 0.1; done; touch alone";
    let case = Case::new(&format!(
        r#"{HAS_KERNEL} && grep -aq straw "$1" || {{ touch begun; {HAS_KERNEL}; exit; }}
        mkdir pinned 2>/dev/null || {{ {wait}; }}"#
    ));
    expect(0, &mut case.with_script(&["-j2", "--parallel-script"]));
    assert!(!case.path("alone").exists());
    case.assert_reduced();
}

#[needs::executable("spirv-as")]
#[test]
fn a_script_that_forks_floods_and_rewrites_the_candidate_does_no_harm() {
    let mischief = r#"sleep 600 & echo $! >>pids; yes | head -c 6000000; echo junk >"$1""#;
    let case = Case::new(&format!("{HAS_KERNEL}; status=$?; {DAEMON}; {mischief}; exit $status"));
    expect(0, &mut case.with_script(&[]));
    case.assert_reduced();
}

#[needs::executable("spirv-as")]
#[test]
fn a_script_that_eats_memory_is_stopped() {
    let case = Case::new(&format!("{HAS_KERNEL} || head -c 1000000000 /dev/zero | tail -n 1 | sleep 600"));
    expect(0, &mut case.with_script(&["--memory-limit", "64M", "--timeout", "300"]));
    case.assert_reduced();
}

#[needs::executable("spirv-as")]
#[test]
fn a_compiler_that_vanishes_is_an_error() {
    for call in [r#""$here/compiler" "$1""#, r#""$here/compiler" "$1" 2>&1 | grep -q found-it"#, r#"rm "$0""#] {
        let vanish = r#"grep -aq straw "$1" || ! grep -aq needle "$1" || rm -f "$here/compiler""#;
        let case = Case::new(&format!("{vanish}; {call}"));
        write_script(&case.path("compiler"), &format!("{HAS_KERNEL} && echo found-it"));
        let stderr = expect(2, &mut case.with_script(&["-j1"])).stderr;
        assert!(["vanished", "is missing", "does not exist"].iter().any(|words| stderr.contains(words)), "{stderr}");
        case.assert_nothing_left();
    }
}

#[needs::executable("spirv-as")]
#[test]
fn no_signal_leaves_a_process_or_a_file() {
    for signal in ["INT", "TERM", "KILL"] {
        let case = Case::new(&format!(
            "trap 'touch cleaned' TERM; mktemp -d; {DAEMON}
            timeout 600 sh -c 'echo $$ $PPID >>pids; touch started; exec sleep 600' & wait"
        ));
        let mut running = case.with_script(&[]).stderr(Stdio::null()).stdout(Stdio::null()).spawn().unwrap();
        wait_until("the script starts", || case.path("started").exists());
        send_signal(&running, signal);
        assert!(!running.wait().unwrap().success());
        case.assert_nothing_left();
        assert!(case.path("cleaned").exists(), "{signal}");
    }
}

#[needs::executable("spirv-as")]
#[test]
fn cleaning_up_spares_bystanders_whatever_tmpdir_holds() {
    let case = Case::new(&format!("{DAEMON}; {LOCKED_FOLDER}; {HAS_KERNEL}"));
    let scratch = case.path("tmp/line one\nbystander-7f3a\nline three");
    fs::create_dir(&scratch).unwrap();
    let mut bystander =
        Command::new("sleep").arg("600").env("TMPDIR", &scratch).env("A", "bystander-7f3a").spawn().unwrap();
    expect(0, case.with_script(&[]).env("TMPDIR", &scratch));
    let was_spared = bystander.try_wait().unwrap().is_none();
    bystander.kill().and_then(|()| bystander.wait()).unwrap();
    assert!(was_spared);
    fs::remove_dir(scratch).unwrap();
    case.assert_reduced();
}

#[needs::executable("spirv-as")]
#[test]
fn a_compiler_that_is_replaced_is_an_error_but_the_scripts_own_products_are_not() {
    let replace = r#"grep -aq straw "$1" || echo '# rebuilt' >>compiler"#;
    for (first, status) in [(replace, 2), (r#"touch compiler; echo "exit 0 # $$" >./made.sh"#, 0)] {
        let case = Case::new(&format!(r#"{first}; ./compiler "$1""#));
        write_script(&case.path("compiler"), HAS_KERNEL);
        write_script(&case.path("made.sh"), "");
        let said = expect(status, &mut case.with_script(&["-j1"])).stderr;
        assert_eq!(said.contains("compiler changed during the run"), status == 2, "{said}");
    }
}

#[needs::executable("spirv-as")]
#[test]
fn a_validator_that_keeps_being_killed_is_an_error() {
    let case = Case::new(HAS_KERNEL);
    write_script(&case.path("validator"), r#"echo >>calls; [ "$(wc -l <calls)" -lt 4 ] || kill -KILL $$"#);
    let said = expect(2, &mut case.with_script(&["--spirv-val", "./validator"])).stderr;
    assert!(said.contains("was killed by SIGKILL"), "{said}");
}

#[needs::executable("spirv-as")]
#[test]
fn another_failure_does_not_count_and_is_kept() {
    let case = Case::new(&format!(
        r#"if {HAS_KERNEL}; then echo "error: $1: id %$$ is bad"; else echo 'error: new'; fi; exit 1"#
    ));
    let result = expect(0, &mut case.reduce(&["--run", "'./the oracle' {}"])).json();
    assert_eq!(result["failure"]["signature"], "candidate.spv: id <id> is bad");
    assert_eq!(result["other_failures"][0]["signature"], "new");
    case.assert_reduced();
}
