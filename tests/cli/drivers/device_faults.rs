//! What no driver here can show, on a test driver behind the real Level Zero loader and its validation layer.

use std::path::Path;
use std::process::{Command, Stdio};

use object::{Object as _, ObjectSymbol as _};
use tempfile::TempDir;

use crate::support::kernel::{Kernel, set_range};
use crate::support::{Ran, expect, project, shrink, tool, wait_until, write_script};

/// A folder with the driver, and an oracle file that chooses it.
struct TestDriver(TempDir);

impl TestDriver {
    /// Launches take turns by the device's name if it has no UUID, so each test has its own.
    fn new(device: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let env = build_driver(folder.path(), device);
        std::fs::write(folder.path().join("oracle.toml"), format!("oracle = 'level-zero'\nenv = {env:?}")).unwrap();
        Self(folder)
    }

    fn command(&self, subcommand: &str, kernel: &str) -> Command {
        if !self.0.path().join(format!("{kernel}.toml")).exists() {
            Kernel::named(kernel).write(self.0.path());
        }
        let mut command = shrink(self.0.path());
        command.args([subcommand, &format!("{kernel}.spvasm"), "--launch", &format!("{kernel}.toml")]);
        command.args(["--oracle", "oracle.toml"]);
        command
    }

    fn with_range(self, kernel: &str, global: &[u32], local: &[u32]) -> Self {
        set_range(&Kernel::named(kernel).write(self.0.path()).with_extension("toml"), global, local);
        self
    }

    fn failure(&self, kernel: &str, flags: &[&str]) -> (String, String) {
        let failure = &expect(0, self.command("check", kernel).arg("--json").args(flags)).json()["failure"];
        (failure["kind"].as_str().unwrap().into(), failure["signature"].as_str().unwrap().into())
    }
}

/// Gives the variables that choose it.
pub fn build_driver(folder: &Path, device: &str) -> [String; 5] {
    let path = |name| folder.join(name);
    std::fs::write(path("tables.c"), empty_tables()).unwrap();
    let sources = [project("tests/drivers/level_zero.c"), path("tables.c")];
    expect(0, Command::new(tool("cc")).args(["-shared", "-fPIC", "-o"]).arg(path("driver.so")).args(sources));
    [
        format!("ZE_ENABLE_ALT_DRIVERS={}", path("driver.so").display()),
        format!("TEST_STATE={}", folder.display()),
        format!("TEST_DEVICE=Test {device}"),
        "ZE_ENABLE_VALIDATION_LAYER=1".into(),
        "ZE_ENABLE_PARAMETER_VALIDATION=1".into(),
    ]
}

/// The loader wants every table that it knows of, whether or not anything is called through it.
fn empty_tables() -> String {
    let loader = expect(0, Command::new(tool("cc")).arg("-print-file-name=libze_loader.so.1")).stdout;
    let loader = std::fs::read(loader.trim()).expect("this test needs the Level Zero loader (libze1)");
    let loader = object::File::parse(loader.as_slice()).unwrap();
    let names = loader.dynamic_symbols().filter_map(|symbol| symbol.name().ok());
    let tables = names.filter(|name| name.ends_with("ProcAddrTable"));
    tables.map(|name| format!("__attribute__((weak)) int {name}(int version, void *table) {{ return 0; }}\n")).collect()
}

#[track_caller]
fn assert_says(ran: &Ran, words: &str) {
    assert!(ran.stderr.contains(words), "no {words:?} in:\n{}", ran.stderr);
}

#[needs::file("/usr/include/level_zero/ze_api.h")]
#[needs::executable("spirv-as")]
#[test]
fn data_reaches_the_device_and_comes_back_apart_from_what_the_driver_prints() {
    let driver = TestDriver::new("data").with_range("add", &[2, 3, 2], &[2, 1, 1]);
    let ran = expect(0, &mut driver.command("run", "add"));
    assert_eq!(ran.stdout, "argument 0: 17 18 19 20 21 22 23 24 25 26 27 28\n");
    assert_says(&ran, "1x3x2 groups of 2x1x1, 40 bytes of local memory");
}

#[needs::file("/usr/include/level_zero/ze_api.h")]
#[needs::executable("spirv-as")]
#[test]
fn a_wrong_result_is_pinned_against_the_interpreter() {
    // The module stores 16 + 16, and this driver leaves 1 + 16.
    let ran = expect(0, &mut TestDriver::new("wrong").command("check", "add"));
    assert!(ran.stdout.contains("argument 0, index 0: expected 32, actual 17"), "{}", ran.stdout);
}

#[needs::file("/usr/include/level_zero/ze_api.h")]
#[needs::executable("spirv-as")]
#[test]
fn each_fault_is_pinned_as_its_own_kind() {
    let driver = TestDriver::new("faults");
    assert_eq!(driver.failure("stall", &["--timeout", "1"]).0, "hang");
    assert_eq!(driver.failure("hang", &["--timeout", "1"]).0, "run-timeout");
    assert_eq!(driver.failure("lose", &[]).0, "device-lost");
    assert_eq!(driver.failure("phantom", &[]).0, "missing-kernel");
    assert_eq!(driver.failure("recurse", &[]), ("crash".into(), "stack overflow through test_driver_recurse".into()));
}

#[needs::file("/usr/include/level_zero/ze_api.h")]
#[needs::executable("spirv-as")]
#[test]
fn a_page_fault_loses_the_device_and_another_abort_is_a_crash() {
    let driver = TestDriver::new("page fault");
    assert_eq!(driver.failure("stray", &[]), driver.failure("lose", &[]));
    assert_eq!(driver.failure("abort", &[]).0, "crash");
}

#[needs::file("/usr/include/level_zero/ze_api.h")]
#[needs::executable("spirv-as")]
#[test]
fn a_launch_that_the_driver_refuses_is_pinned_by_the_call_and_its_error() {
    let driver = TestDriver::new("refusal");
    // It stores nothing, so that its work-items do not race.
    let idle =
        Kernel { body: "OpReturn\n%dead = OpLabel\n%result = OpCopyObject %uint %value", ..Kernel::named("wide") };
    set_range(&idle.write(driver.0.path()).with_extension("toml"), &[512], &[512]);
    let refusal = "zeKernelSetGroupSize: ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION";
    assert_says(&expect(1, &mut driver.command("run", "wide")), &format!("the launch failed: {refusal}"));
    let (kind, signature) = driver.failure("wide", &[]);
    assert!(kind == "launch-error" && signature.contains(refusal), "{kind}: {signature}");
}

#[needs::file("/usr/include/level_zero/ze_api.h")]
#[needs::executable("spirv-as")]
#[test]
fn a_device_that_does_not_recover_stops_the_run() {
    let driver = TestDriver::new("wreck");
    assert_says(&expect(2, &mut driver.command("check", "wreck")), "stopped working and did not recover");
    assert_says(&expect(2, &mut driver.command("check", "add")), "cannot launch even a trivial kernel");
}

#[needs::file("/usr/include/level_zero/ze_api.h")]
#[needs::executable("spirv-as")]
#[test]
fn a_launch_after_someone_elses_trouble_checks_the_device_first() {
    let driver = TestDriver::new("mute");
    Kernel::named("mute").write(driver.0.path());
    // After the listing and the first probe, another process leaves the device executing nothing.
    let meddle = r#"echo >>calls; [ "$(wc -l <calls)" != 3 ] ||
        "$1" run mute.spvasm --launch mute.toml --oracle oracle.toml </dev/null >/dev/null
        exec "$@""#;
    write_script(&driver.0.path().join("meddle"), meddle);
    let ran = expect(2, driver.command("run", "add").args(["--launcher", "./meddle"]));
    assert_says(&ran, "did not recover: it no longer executes kernels");
}

#[needs::file("/usr/include/level_zero/ze_api.h")]
#[needs::executable("spirv-as")]
#[test]
fn launches_take_turns_even_across_processes() {
    let driver = TestDriver::new("turns");
    let commands: Vec<_> = (0..4).map(|_| driver.command("run", "linger")).collect();
    let start = |mut command: Command| command.stdout(Stdio::null()).spawn().unwrap();
    let children: Vec<_> = commands.into_iter().map(start).collect();
    assert!(children.into_iter().all(|mut child| child.wait().unwrap().success()), "the driver saw an overlap");
}

#[needs::file("/usr/include/level_zero/ze_api.h")]
#[needs::executable("spirv-as")]
#[test]
fn a_hang_on_one_card_does_not_hold_up_another_of_its_name() {
    let driver = TestDriver::new("twins");
    let mut hang = driver.command("run", "hang");
    let mut hang = hang.args(["--env", "TEST_UUID=the first card..", "--timeout", "300"]).spawn().unwrap();
    wait_until("the first card hangs", || driver.0.path().join("hanging").exists());
    expect(0, driver.command("run", "add").args(["--env", "TEST_UUID=the second card."]));
    let still_hangs = hang.try_wait().unwrap().is_none();
    crate::support::send_signal(&hang, "TERM");
    hang.wait().unwrap();
    assert!(still_hangs);
}

#[needs::file("/usr/include/level_zero/ze_api.h")]
#[needs::executable("spirv-as")]
#[test]
fn a_launcher_needs_only_stdin_and_stdout() {
    let driver = TestDriver::new("remote");
    // As ssh does, it joins its words for a shell that has another environment and folder, and that greets us.
    let remote = r#"printf 'Welcome'; cd / && env -i /bin/sh -c "$*"; exit $?"#;
    write_script(&driver.0.path().join("remote"), remote);
    let ran = expect(0, driver.command("run", "add").args(["--launcher", "./remote"]));
    assert!(ran.stdout.starts_with("argument 0: 17 2 3"), "{}", ran.stdout);
    assert_eq!(driver.failure("recurse", &["--launcher", "./remote"]).0, "crash");
    assert_eq!(driver.failure("hang", &["--launcher", "./remote", "--timeout", "1"]).0, "run-timeout");

    write_script(&driver.0.path().join("down"), "echo 'no route to host' >&2; exit 255");
    assert_says(&expect(2, driver.command("check", "add").args(["--launcher", "./down"])), "no route to host");
}

#[needs::file("/usr/include/level_zero/ze_api.h")]
#[needs::executable("spirv-as")]
#[test]
fn a_device_that_takes_no_spirv_is_named_as_such() {
    let ran = expect(2, TestDriver::new("old").command("run", "add").args(["--env", "TEST_NO_SPIRV=1"]));
    assert_says(&ran, "\"Test old\" takes no SPIR-V");
}
