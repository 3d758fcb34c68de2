//! The standalone host programs, compiled and run on real drivers.

mod common;
mod reported;

use std::fs;
use std::path::Path;
use std::process::Command;

use common::{BINARY, expect, project, shrink, tool};
use reported::{CRASH, Report, assemble};

const NO_GPU: &str = "env = ['NEOReadDebugKeys=1', 'SetCommandStreamReceiver=1', 'ProductFamilyOverride=dg2',
    'HardwareInfoOverride=8x4x16', 'UseAubStream=0', 'UseExternalAllocatorForSshAndDsh=0',
    'AUBDumpCaptureFileName=/dev/null', 'ZE_ENABLE_VALIDATION_LAYER=1', 'ZE_ENABLE_PARAMETER_VALIDATION=1']";

fn report(mut command: Command, folder: &Path, flags: &[&str]) -> (Report, serde_json::Value) {
    let ran =
        expect(0, command.current_dir(folder).args(["--budget", "0", "--json", "--report", "report"]).args(flags));
    assert!(!ran.stderr.contains("should exit 1"), "{}", ran.stderr);
    (Report(folder.join("report")), ran.json())
}

#[test]
fn a_crash_in_intels_opencl_driver() {
    let folder = tempfile::tempdir().unwrap();
    assemble(&CRASH.replace("secret_kernel", r#"k\"\\??/*/é"#), &folder.path().join("crash.spv"));
    fs::write(folder.path().join("gpu.toml"), format!("oracle = 'opencl'\n{NO_GPU}")).unwrap();
    let (report, _) = report(shrink(folder.path()), folder.path(), &["crash.spv", "--oracle", "gpu.toml"]);
    assert!(report.text("issue.md").contains("- `-cl-opt-disable`"));
    assert!(report.text("host.c").contains("device_name = \"Intel"));
    expect(1, &mut report.repro());
    assert!(expect(0, report.repro().arg(report.0.join("twin.spv"))).stdout.contains("all is well"));
    expect(2, report.repro().env("DEVICE", "absent"));
}

#[test]
fn a_refused_launch_on_intels_level_zero_driver() {
    let folder = tempfile::tempdir().unwrap();
    assemble(&CRASH.replace("OpStore %out %result", ""), &folder.path().join("fine.spv"));
    fs::write(folder.path().join("gpu.toml"), format!("oracle = 'level-zero'\n{NO_GPU}")).unwrap();
    let flags = ["fine.spv", "--oracle", "gpu.toml", "--global", "2048", "--local", "2048"];
    let (report, summary) = report(shrink(folder.path()), folder.path(), &flags);
    assert_eq!(summary["failure"]["kind"], "launch-error");
    assert!(expect(1, &mut report.repro()).stdout.contains("zeKernelSetGroupSize"));
    fs::write(report.0.join("host.c"), report.text("host.c").replace("2048, 1, 1", "16, 1, 1")).unwrap();
    expect(0, &mut report.repro());
}

#[test]
fn a_miscompile_is_checked_on_a_device_that_executes() {
    let (folder, kernel) = (tempfile::tempdir().unwrap(), project("tests/kernels/miscompiled/smoothing_filter"));
    let mut command = shrink(folder.path());
    command.arg(kernel.join("input.spv")).arg("--launch").arg(kernel.join("launch.toml"));
    let (report, summary) =
        report(command, folder.path(), &["--oracle", "igc-replay", "--ocloc", "ocloc-new", "--device", "pvc"]);
    assert!(report.text("issue.md").contains(summary["guilty_pass"].as_str().unwrap()));
    expect(1, report.repro().env("SPIRV_SHRINK", BINARY));

    let on_cpu = || {
        let mut command = report.repro();
        command.env("LAUNCHER", tool("with-pocl")).env("DEVICE", "cpu").env("SPIRV_SHRINK", "absent");
        command
    };
    expect(0, &mut on_cpu());
    let expected = report.0.join("data/arg0.expected.bin");
    let mut bytes = fs::read(&expected).unwrap();
    bytes[7] ^= 0x40;
    fs::write(expected, bytes).unwrap();
    assert!(expect(1, &mut on_cpu()).stdout.contains("argument 0, at byte 4: expected"));
}
