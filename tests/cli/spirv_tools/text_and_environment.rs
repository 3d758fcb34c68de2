//! A result keeps to OpenCL's SPIR-V environment, and comes out as text that any assembler reads.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::reduced::Reduced;
use crate::support::{expect, shrink};

const KERNEL: &str = r#"OpCapability Addresses; OpCapability Kernel; IMPORT; OpMemoryModel Physical64 OpenCL
    OpEntryPoint Kernel %k "needle"; OpDecorate %in FuncParamAttr ByVal; OpDecorate %in Alignment 4
    %void = OpTypeVoid; %int = OpTypeInt 32 0; %private = OpTypePointer Function %int
    %type = OpTypeFunction %void %private; %k = OpFunction %void None %type; %in = OpFunctionParameter %private
    %entry = OpLabel; %x = OpLoad %int %in; %y = OpNot %int %x; OpStore %in %y; OpReturn; OpFunctionEnd"#;

fn write_kernel(path: &Path, import: &str) {
    fs::write(path, KERNEL.replace("IMPORT", import).replace(';', "\n")).unwrap();
}

#[needs::executable("spirv-as")]
#[test]
fn a_private_argument_stays_one_that_the_host_can_pass() {
    let folder = tempfile::tempdir().unwrap();
    let input = folder.path().join("input.spvasm");
    write_kernel(&input, "");
    let script =
        r#"case $(spirv-dis "$1") in *OpEntryPoint*"OpFunctionParameter %_ptr_Function"*) ;; *) false ;; esac"#;
    let text = Reduced::new(&input, script, &["-j1"]).text();
    assert!(text.contains("ByVal") && !text.contains("Alignment"), "{text}");
}

#[needs::executable("spirv-as")]
#[test]
fn a_module_that_spirv_dis_refuses_is_text_in_the_output_and_in_the_report() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    write_kernel(&path("input.spvasm"), r#"%set = OpExtInstImport "OpenCL.std""#);
    let assemble = |program: &Path, name: &str| {
        expect(0, Command::new(program).arg("--preserve-numeric-ids").arg(path(name)).arg("-o").arg(path("again.spv")));
        fs::read(path("again.spv")).unwrap()
    };
    let mut bytes = assemble("spirv-as".as_ref(), "input.spvasm");
    let at = bytes.windows(6).position(|window| window == b"OpenCL").unwrap();
    bytes[at..at + 6].copy_from_slice(b"Vendor");
    fs::write(path("input.spv"), &bytes).unwrap();
    assert!(!Command::new("spirv-dis").arg(path("input.spv")).output().unwrap().status.success());

    let flags = ["input.spv", "-o", "out.spvasm", "--passes", "decorations", "--report", "issue", "--no-experiments"];
    expect(0, shrink(folder.path()).args(flags).args(["--", "grep", "-aq", "Vendor.std"]));
    let result = fs::read(path("issue/module.spv")).unwrap();
    for program in which::which_all("spirv-as").unwrap() {
        assert_eq!(assemble(&program, "out.spvasm")[20..], result[20..]);
        assert_eq!(assemble(&program, "issue/module.spvasm").len(), result.len());
    }
    let listing = fs::read_to_string(path("issue/module.spvasm")).unwrap();
    assert!(
        listing.contains(r#"OpExtInstImport "Vendor.std""#) && listing.contains("%needle = OpFunction"),
        "{listing}"
    );
    for text in ["out.spvasm", "issue/issue.md"] {
        expect(0, shrink(folder.path()).args(["check", text, "--", "grep", "-aq", "Vendor.std"]));
    }
}
