//! Reports on launches and drivers: the standalone host programs, compiled and run, and the interpreter.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::report::{CRASH, NO_EXPERIMENTS, NO_SEARCH, Report, assemble};
use crate::support::{BINARY, Ran, expect, project, shrink, tool};

const NO_GPU: &str = "env = ['NEOReadDebugKeys=1', 'SetCommandStreamReceiver=1', 'ProductFamilyOverride=dg2',
    'HardwareInfoOverride=8x4x16', 'UseAubStream=0', 'UseExternalAllocatorForSshAndDsh=0',
    'AUBDumpCaptureFileName=/dev/null', 'ZE_ENABLE_VALIDATION_LAYER=1', 'ZE_ENABLE_PARAMETER_VALIDATION=1']";

/// Stores `square(value) + constant 7` if constant 8 is true, and after it the size of a sub-group.
const IMPORTER: &str = r#"OpCapability Addresses
OpCapability Linkage
OpCapability Kernel
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %kernel "k" %width
OpDecorate %square LinkageAttributes "square" Import
OpDecorate %width BuiltIn SubgroupMaxSize
OpDecorate %addend SpecId 7
OpDecorate %wanted SpecId 8
%void = OpTypeVoid
%bool = OpTypeBool
%uint = OpTypeInt 32 0
%input = OpTypePointer Input %uint
%pointer = OpTypePointer CrossWorkgroup %uint
%unary = OpTypeFunction %uint %uint
%signature = OpTypeFunction %void %pointer %uint
%one = OpConstant %uint 1
%addend = OpSpecConstant %uint 1
%wanted = OpSpecConstantFalse %bool
%width = OpVariable %input Input
%square = OpFunction %uint None %unary
%x = OpFunctionParameter %uint
OpFunctionEnd
%kernel = OpFunction %void None %signature
%data = OpFunctionParameter %pointer
%value = OpFunctionParameter %uint
%entry = OpLabel
%squared = OpFunctionCall %uint %square %value
%sum = OpIAdd %uint %squared %addend
%result = OpSelect %uint %wanted %sum %one
OpStore %data %result
%next = OpPtrAccessChain %pointer %data %one
%lanes = OpLoad %uint %width
OpStore %next %lanes
OpReturn
OpFunctionEnd
"#;

/// Its `square` adds constant 9.
const LIBRARY: &str = r#"OpCapability Addresses
OpCapability Linkage
OpCapability Kernel
OpMemoryModel Physical64 OpenCL
OpDecorate %square LinkageAttributes "square" Export
OpDecorate %addend SpecId 9
%uint = OpTypeInt 32 0
%unary = OpTypeFunction %uint %uint
%addend = OpSpecConstant %uint 0
%square = OpFunction %uint None %unary
%x = OpFunctionParameter %uint
%entry = OpLabel
%product = OpIMul %uint %x %x
%sum = OpIAdd %uint %product %addend
OpReturnValue %sum
OpFunctionEnd
"#;

/// A report on `k.spv` in `folder` and the library, launched as one work-group of this size.
fn report_on_linked(command: &mut Command, folder: &Path, size: u32, flags: &[&str]) -> (Report, Ran) {
    assemble(LIBRARY, &folder.join("library.spv"));
    let arguments = "[{ kind = 'buffer', bytes = 8 }, { kind = 'value', type = 'u32', values = [16] }]";
    let launch = format!("kernel = 'k'\nglobal = [{size}]\nlocal = [{size}]\narg = {arguments}");
    fs::write(folder.join("k.toml"), launch).unwrap();
    command.args(["k.spv", "--link", "library.spv", "--launch", "k.toml", NO_SEARCH, NO_EXPERIMENTS]);
    command.args(["--spec-constant=7=1000", "--spec-constant=8=1", "--spec-constant=9=20", "--spec-constant=99=5"]);
    let written = Report::write(command, folder, flags);
    fs::remove_file(folder.join("library.spv")).unwrap();
    written
}

/// The interpreter is given a sub-group size that no device has, so the two disagree.
fn report_on_disagreement(folder: &Path, flags: &[&str]) -> Report {
    assemble(IMPORTER, &folder.join("k.spv"));
    let mut command = Command::new(tool("with-intel-cpu"));
    command.args([BINARY, "--sub-group-size", "3"]);
    let (report, ran) = report_on_linked(&mut command, folder, 1, flags);
    assert_eq!(ran.json()["failure"]["kind"], "wrong-result");
    report
}

fn repro_on_cpu(report: &Report) -> Command {
    let mut command = Command::new(tool("with-intel-cpu"));
    command.arg("dash").arg(report.0.join("repro.sh")).env("SPIRV_SHRINK", BINARY);
    command
}

/// Intel's driver executes nothing without a GPU, so only IGC's dumps show what reached it.
fn dump_of(status: i32, repro: &mut Command, folder: &Path) -> String {
    fs::create_dir_all(folder).unwrap();
    repro.env("IGC_ShaderDumpEnable", "1").env("IGC_DumpToCustomDir", folder.join("dump"));
    assert!(expect(status, repro).stdout.contains(if status == 0 { "all is well" } else { "executed nothing" }));
    fs::read_dir(folder.join("dump")).unwrap().flat_map(|entry| fs::read_to_string(entry.unwrap().path())).collect()
}

#[needs::file("/usr/include/CL/cl.h")]
#[needs::executable("spirv-as", "with-intel-cpu")]
#[test]
fn a_host_program_links_and_sets_spec_constants() {
    let folder = tempfile::tempdir().unwrap();
    let report = report_on_disagreement(folder.path(), &["--oracle", "opencl"]);
    assert_eq!(fs::read(report.0.join("data/arg0.expected.bin")).unwrap()[..4], 1276u32.to_le_bytes());
    let said = expect(1, &mut repro_on_cpu(&report)).stdout;
    assert!(said.contains("argument 0, at byte 4: expected 3"), "the first value should agree: {said}");
}

#[needs::file("/usr/include/CL/cl.h")]
#[needs::executable("spirv-as", "with-intel-cpu")]
#[test]
fn the_interpreters_failure_is_checked_by_spirv_shrink() {
    let folder = tempfile::tempdir().unwrap();
    let report = report_on_disagreement(folder.path(), &["--oracle", "interpreter", "--reference", "opencl"]);
    let fixed = folder.path().join("fixed.spv");
    assemble(&IMPORTER.replace("OpStore %next %lanes", ""), &fixed);
    assert!(expect(0, repro_on_cpu(&report).arg(fixed)).stdout.contains("The failure is gone"));
    expect(2, repro_on_cpu(&report).env("SPIRV_SHRINK", "absent"));
}

#[needs::file("/usr/include/CL/cl.h")]
#[needs::executable("ocloc-old")]
#[test]
fn a_crash_in_intels_opencl_driver() {
    let folder = tempfile::tempdir().unwrap();
    assemble(&CRASH.replace("secret_kernel", r#"k\"\\??/*/é"#), &folder.path().join("crash.spv"));
    fs::write(folder.path().join("gpu.toml"), format!("oracle = 'opencl'\n{NO_GPU}")).unwrap();
    let flags = ["crash.spv", NO_SEARCH, "--oracle", "gpu.toml", "--internal-options", "-cl-intel-no-prera-scheduling"];
    let (report, _) = Report::write(&mut shrink(folder.path()), folder.path(), &flags);
    assert!(report.text("issue.md").contains("- `-cl-opt-disable`"));
    fs::copy(report.0.join("twin.spv"), folder.path().join("twin.spv")).unwrap();
    assert!(!report.text("repro.sh").contains("prera") && !report.text("host.c").contains("prera"));
    let (report, _) = Report::write(shrink(folder.path()).arg(NO_EXPERIMENTS), folder.path(), &flags);
    assert!(report.text("host.c").contains("device_name = \"Intel"));
    expect(1, &mut report.repro());
    let dump = dump_of(0, report.repro().arg(folder.path().join("twin.spv")), folder.path());
    assert!(dump.contains("-cl-intel-no-prera-scheduling"));
    expect(2, report.repro().env("DEVICE", "absent"));
}

#[needs::file("/usr/include/CL/cl.h", "/usr/include/level_zero/ze_api.h")]
#[needs::executable("ocloc-old", "with-neo-new")]
#[test]
fn a_refused_launch_on_intels_level_zero_driver() {
    let folder = tempfile::tempdir().unwrap();
    // So many work-items would race for the buffer.
    let without_stores = IMPORTER.replace("OpStore %data %result", "").replace("OpStore %next %lanes", "");
    assemble(&without_stores, &folder.path().join("k.spv"));
    fs::write(folder.path().join("gpu.toml"), format!("oracle = 'level-zero'\n{NO_GPU}")).unwrap();
    let options = ["--options=-cl-mad-enable", "--internal-options=-cl-intel-256-GRF-per-thread"];
    let flags = [&["--oracle", "gpu.toml"][..], &options].concat();
    let (report, ran) = report_on_linked(&mut shrink(folder.path()), folder.path(), 2048, &flags);
    assert_eq!(ran.json()["failure"]["kind"], "launch-error");
    assert!(expect(1, &mut report.repro()).stdout.contains("zeKernelSetGroupSize"));

    // The launch is then accepted, but this driver leaves no result to compare.
    fs::write(report.0.join("host.c"), report.text("host.c").replace("2048, 1, 1", "16, 1, 1")).unwrap();
    let dump = dump_of(2, &mut report.repro(), folder.path());
    for constant in [", 1000\n", ", 20\n", "select i1 true", "-TotalGRFNum 256"] {
        assert!(dump.contains(constant), "{constant}");
    }
    let dump = dump_of(2, report.repro().env("LAUNCHER", tool("with-neo-new")), &folder.path().join("new"));
    assert!(dump.contains("-cl-mad-enable") && !dump.contains("-cl-mad-enable-") && dump.contains("-TotalGRFNum 256"));
}

#[needs::file("/usr/include/CL/cl.h", "/usr/include/level_zero/ze_api.h")]
#[needs::executable("ocloc-old")]
#[test]
fn a_host_program_takes_the_chosen_one_of_identical_cards() {
    for api in ["opencl", "level-zero"] {
        let folder = tempfile::tempdir().unwrap();
        assemble(CRASH, &folder.path().join("crash.spv"));
        fs::write(folder.path().join("gpu.toml"), format!("oracle = '{api}'\n{NO_GPU}")).unwrap();
        let two_cards = ["--oracle", "gpu.toml", "--env", "CreateMultipleRootDevices=2"];
        let listing = expect(0, shrink(folder.path()).args(["devices", "--json"]).args(two_cards)).json();
        let uuid = |card: usize| listing["apis"][1]["devices"][card]["uuid"].as_str().unwrap();
        let flags = [&["crash.spv", NO_SEARCH, NO_EXPERIMENTS, "--device", "1"][..], &two_cards].concat();
        let (report, _) = Report::write(&mut shrink(folder.path()), folder.path(), &flags);
        assert!(expect(1, &mut report.repro()).stdout.contains(uuid(1)));
        assert!(expect(1, report.repro().env("DEVICE", uuid(0))).stdout.contains(uuid(0)));
    }
}

mod igc_2_40_14 {
    use super::*;

    #[needs::file("/usr/include/CL/cl.h")]
    #[needs::executable("ocloc-2.40.14", "with-pocl")]
    #[test]
    fn a_miscompile_is_checked_on_a_device_that_executes() {
        let (folder, kernel) = (tempfile::tempdir().unwrap(), project("tests/kernels/miscompiled/smoothing_filter"));
        let mut command = shrink(folder.path());
        command.arg(kernel.join("input.spv")).arg("--launch").arg(kernel.join("launch.toml"));
        let flags = [NO_SEARCH, NO_EXPERIMENTS, "--oracle", "igc-replay", "--ocloc", "ocloc-new", "--device", "pvc"];
        let (report, ran) = Report::write(&mut command, folder.path(), &flags);
        assert!(report.text("issue.md").contains(ran.json()["guilty_pass"].as_str().unwrap()));
        expect(1, report.repro().env("SPIRV_SHRINK", BINARY));

        let on_cpu = || {
            let mut command = report.repro();
            command.env("LAUNCHER", tool("with-pocl")).env("DEVICE", "cpu").env("SPIRV_SHRINK", "absent");
            command
        };
        expect(0, &mut on_cpu());
        let no_gpu =
            NO_GPU.split('\'').filter_map(|variable| variable.split_once('=').filter(|_| !variable.contains(' ')));
        assert!(
            expect(2, report.repro().envs(no_gpu).env("SPIRV_SHRINK", "absent")).stdout.contains("executed nothing")
        );
        let expected = report.0.join("data/arg0.expected.bin");
        let mut bytes = fs::read(&expected).unwrap();
        bytes[7] ^= 0x40;
        fs::write(expected, bytes).unwrap();
        assert!(expect(1, &mut on_cpu()).stdout.contains("argument 0, at byte 4: expected"));
    }
}
