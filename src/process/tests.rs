//! Real children that misbehave.

use std::time::Duration;

use super::*;

fn shell(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]).timeout(Duration::from_secs(120));
    command
}

/// Waits for each process whose id the child printed to end.
fn assert_all_end(output: &Output, count: usize) {
    let text = output.text();
    assert_eq!(text.split_whitespace().count(), count, "{text}");
    for process in text.split_whitespace() {
        let lives = || std::fs::read_to_string(format!("/proc/{process}/stat")).is_ok_and(|stat| !stat.contains(") Z"));
        let ended = (0..2000).any(|_| {
            std::thread::sleep(Duration::from_millis(5));
            !lives()
        });
        assert!(ended, "{process} is still running");
    }
}

#[test]
fn streams_are_apart_or_merged_in_order() {
    let mut command = shell("echo a; echo b >&2; cat; exit 3");
    let apart = command.stdin("c\n").run().unwrap();
    assert_eq!((apart.exit, &apart.stdout[..], &apart.stderr[..]), (Exit::Code(3), &b"a\nc\n"[..], &b"b\n"[..]));
    assert_eq!(command.merge_output().run().unwrap().stdout, b"a\nb\nc\n");
}

#[test]
fn a_crash_gives_its_signal_and_may_dump_no_core() {
    let output = shell("ulimit -c; kill -SEGV $$").run().unwrap();
    assert_eq!((output.exit, output.text().trim()), (Exit::Signal(libc::SIGSEGV), "0"));
}

#[test]
fn a_timeout_kills_a_family_that_ignores_sigterm() {
    let script = "exec 2>/dev/null; trap '' TERM; sleep 600 & echo $! $$; timeout 600 sh -c 'echo $$; exec sleep 600'";
    for traced in [false, true] {
        let mut command = shell(script);
        let output =
            if traced { command.trace_faults() } else { &mut command }.timeout(Duration::from_secs(2)).run().unwrap();
        assert_eq!(output.exit, Exit::TimedOut);
        assert_all_end(&output, 3);
    }
}

#[test]
fn stragglers_die_when_the_child_exits() {
    let output = shell("sleep 600 & echo $!; timeout 600 sleep 600 & echo $!; sleep 0.2").run().unwrap();
    assert_eq!(output.exit, Exit::Code(0));
    assert_all_end(&output, 2);
}

#[test]
fn a_daemon_that_floods_the_pipe_does_not_hold_us() {
    assert_eq!(shell("setsid yes & sleep 0.2").run().unwrap().exit, Exit::Code(0));
}

#[test]
fn cancelling_stops_a_running_child() {
    let (cancel, folder) = (Cancel::default(), tempfile::tempdir().unwrap());
    std::thread::scope(|scope| {
        let running = scope
            .spawn(|| shell("echo $$; : >started; exec sleep 600").current_dir(folder.path()).cancel(&cancel).run());
        while !folder.path().join("started").exists() && !running.is_finished() {
            std::thread::sleep(Duration::from_millis(5));
        }
        cancel.cancel();
        let output = running.join().unwrap().unwrap();
        assert_eq!(output.exit, Exit::Cancelled);
        assert_all_end(&output, 1);
    });
}

#[test]
fn a_fixed_file_is_one_that_a_second_copy_would_replace_and_read_too() {
    let folder = tempfile::tempdir().unwrap();
    let cases = [
        ("echo a >out; cat out", true),
        ("cp /bin/true tool; ./tool", true),
        ("rm -f log; echo a >>log; grep a log", true),
        ("mkdir -p deep; cd deep; echo a >$TMPDIR/new; mv $TMPDIR/new ../out; test -s ../out", true),
        ("echo a >>listing; grep a listing; rm listing", true),
        ("mkdir lock; rmdir lock", true),
        ("echo a >both; exec 3<>both; read line <&3", true),
        ("mkdir kept own.$$; rmdir own.$$; mkdir $TMPDIR/lock; rmdir $TMPDIR/lock", false),
        ("echo a >>calls; wc -l calls; echo a >unread", false),
        ("echo a >$TMPDIR/out; cat $TMPDIR/out /dev/null >/dev/null", false),
        ("echo a >out.$$; cat out.$$", false),
        (
            "own=$(mktemp -d ./XXXXXX); echo a >$own/out; cat $own/out; own=$(mktemp ./XXXXXX); echo a >$own; cat $own",
            false,
        ),
    ];
    for (script, is_fixed) in cases {
        let activity = shell(script).current_dir(folder.path()).observe(true).run().unwrap().activity;
        assert_eq!(activity.expect("ptrace is allowed").fixed_file.is_some(), is_fixed, "{script}");
    }
}

#[test]
fn a_program_that_may_not_be_run_is_missing() {
    let folder = tempfile::tempdir().unwrap();
    let output = shell(": >compiler; ./compiler 2>&1 | grep error").current_dir(folder.path()).observe(true).run();
    assert_eq!(output.unwrap().activity.expect("ptrace is allowed").missing_program, Some("compiler".into()));
}

#[test]
fn a_flood_keeps_its_two_ends_unless_all_is_wanted() {
    let mut command = shell("echo first; head -c 20000000 /dev/zero; echo last");
    let capped = command.run().unwrap().stdout;
    assert!(capped.starts_with(b"first") && capped.ends_with(b"last\n") && capped.len() < 5 << 20);
    assert_eq!(command.whole_stdout().run().unwrap().stdout.len(), 20_000_011);
}

#[test]
fn memory_counts_grandchildren() {
    let output = shell("head -c 1000000000 /dev/zero | tail -n 1 | sleep 600").memory_limit(50 << 20).run().unwrap();
    assert_eq!(output.exit, Exit::OutOfMemory);
}

#[test]
fn a_fault_in_a_grandchild_is_traced_through_to_its_callers() {
    let output = shell("sh -c 'kill -FPE $$'; exit 7").trace_faults().run().unwrap();
    let backtrace = output.backtrace.expect("ptrace is allowed");
    assert_eq!(output.exit, Exit::Code(7));
    assert!(backtrace.contains("SIGFPE") && backtrace.contains("__libc_start_main"), "{backtrace}");
}
