//! Settings that come with an input, on the real ocloc.

use std::fs::{self};

use tempfile::tempdir;

use crate::support::{expect, project, shrink, tool};

#[needs::executable("ocloc-new")]
#[test]
fn a_dumps_settings_write_nothing_outside() {
    let folder = tempdir().unwrap();
    let (dump, outside) = (folder.path().join("dump"), folder.path().join("outside"));
    let file = |suffix: &str| dump.join(format!("OCL_asm0123456789abcdef{suffix}"));
    fs::create_dir(&dump).unwrap();
    fs::create_dir(&outside).unwrap();
    fs::copy(project("tests/kernels/clean/histogram/input.spv"), file(".spv")).unwrap();
    let outside_name = outside.display();
    let keys = format!("-igc_opts 'DisableMemOpt=1,ShaderDumpEnable=1,DumpToCustomDir={outside_name}/'");
    fs::write(file("_options.txt"), format!("{keys} -DA=\"{keys}\"")).unwrap();
    let finalizer = format!("VISAOptions -nolvn -dumpcommonisa -outputIsaasmName {outside_name}/a");
    fs::write(file("_cmd.txt"), format!("IGC keys:\n{finalizer}\nx -api ocl -device 0x4f6.0x0.0x0")).unwrap();
    let said = expect(1, shrink(folder.path()).args(["check", "dump", "--ocloc"]).arg(tool("ocloc-new"))).stderr;
    assert_eq!(fs::read_dir(&outside).unwrap().count(), 0);
    let (left_out, oracle) = said.split_once("the oracle is").unwrap();
    assert!(left_out.contains("ShaderDumpEnable=1") && left_out.contains("-outputIsaasmName"), "{said}");
    assert!(oracle.contains("DisableMemOpt=1") && oracle.contains("IGC_VISAOptions=-nolvn"), "{said}");
}

#[needs::executable("ocloc-new", "spirv-as")]
#[test]
fn each_command_of_a_test_and_each_listed_device_is_tried() {
    let folder = tempdir().unwrap();
    // Eight lanes are refused for pvc only.
    let test = "; RUN: spirv-as --target-env spv1.1 %s -o %t.spv
; RUN: ocloc compile -spirv_input -file %t.spv -device dg2 | FileCheck %s
; RUN: ocloc compile -spirv_input -file %t.spv -device pvc | FileCheck %s
; RUN: ocloc compile -spirv_input -file %t.spv -device pvc -options -cl-opt-disable | FileCheck %s
OpCapability Addresses
OpCapability Kernel
OpCapability SubgroupDispatch
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %k \"k\"
OpExecutionMode %k SubgroupSize 8
%void = OpTypeVoid
%type = OpTypeFunction %void
%k = OpFunction %void None %type
%start = OpLabel
OpReturn
OpFunctionEnd";
    fs::write(folder.path().join("t.spvasm"), test).unwrap();
    let run = |status, words: &str| {
        let mut command = shrink(folder.path());
        expect(status, command.args(words.split(' ')).args(["--tries=1", "--ocloc"]).arg(tool("ocloc-new")))
    };
    let statuses = |status, flags: &str| {
        let modules = run(status, &format!("check t.spvasm --json{flags}")).json()["modules"].take();
        modules.as_array().unwrap().iter().map(|module| module["status"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(statuses(0, ""), ["passes", "fails", "fails"]);
    assert_eq!(statuses(1, " --device=dg2 --options=-w"), ["passes"]);
    assert_eq!(statuses(0, " --device=dg2,pvc --options=-w"), ["passes", "fails"]);
    run(0, "run t.spvasm --global=8");
    assert!(run(2, "check t.spvasm --device=xe-hpg").stderr.contains("several devices"));
    assert!(run(0, "t.spvasm --budget=0").stderr.contains("(command at line 3) (12 instructions)"));
}
