use std::path::Path;

use super::*;
use crate::spirv::Op;

/// The line break in the name shifts spirv-as's count of lines and spirv-val's echo.
const KERNEL: &str = r#"OpCapability Addresses
OpCapability Kernel
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %70 "k"
OpName %70 "two
lines"
%void = OpTypeVoid
%uint = OpTypeInt 32 0
%one = OpConstant %uint 1
%type = OpTypeFunction %void
%70 = OpFunction %void None %type
%entry = OpLabel
%sum = OpIAdd %uint %one %one
OpReturn
OpFunctionEnd
"#;

const WRITE_CRASHING_VALIDATOR: &str = r#"echo '[ "$(wc -c)" -le 20 ] || kill -SEGV $$' >"$0"; chmod +x "$0""#;

/// The first on PATH and the distribution's, which are often years apart.
fn validators() -> Vec<Validator> {
    let found = which::which_all("spirv-val").unwrap();
    let validators: Vec<_> = found.map(|path| Validator::find(Some(&path), &[]).unwrap().unwrap()).collect();
    assert!(!validators.is_empty(), "this test needs `spirv-val` on PATH");
    validators
}

#[needs::executable("spirv-as")]
#[test]
fn a_finding_names_the_blamed_instruction_in_either_byte_order() {
    let mut module = assemble(&KERNEL.replace("OpIAdd %uint", "OpIAdd %void")).unwrap();
    for validator in validators() {
        for big_endian in [false, true] {
            module.header.big_endian = big_endian;
            let complaint = validator.validate(&module, &Cancel::default()).unwrap().unwrap();
            assert_eq!(module[complaint.position.unwrap()].op, Op::IAdd);
            assert_eq!(complaint.message, "Expected int scalar or vector type as Result Type: IAdd");
        }
    }
}

#[needs::executable("spirv-as")]
#[test]
fn large_ids_are_valid_unless_the_user_sets_a_bound() {
    let module = assemble(&KERNEL.replace("%70", "%5000000")).unwrap();
    for validator in validators() {
        assert_eq!(validator.validate(&module, &Cancel::default()).unwrap(), None);
    }
    let strict = Validator::find(None, &["--max-id-bound".into(), "100".into()]).unwrap().unwrap();
    assert_eq!(strict.validate(&module, &Cancel::default()).unwrap().unwrap().position, None);
}

#[needs::executable("spirv-as")]
#[test]
fn a_validator_that_cannot_work_is_an_error() {
    let error =
        |path: Option<&str>, flags: &[String]| Validator::find(path.map(Path::new), flags).unwrap_err().to_string();
    assert!(error(Some("/no/such/spirv-val"), &[]).contains("is missing"));
    assert!(error(None, &["--no-such-flag".into()]).contains("--no-such-flag"));
    assert!(error(None, &["--target-env".into(), "nowhere".into()]).contains("Unrecognized target env"));
}

#[needs::executable("spirv-as")]
#[test]
fn a_crash_of_the_validator_is_a_finding() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("val");
    // A child writes it: a descriptor open for writing here could leak into another test's child and block the exec.
    assert!(Command::new("sh").args(["-c", WRITE_CRASHING_VALIDATOR]).arg(&path).run().unwrap().succeeded());
    let validator = Validator::find(Some(&path), &[]).unwrap().unwrap();
    let complaint = validator.validate(&assemble(KERNEL).unwrap(), &Cancel::default()).unwrap().unwrap();
    assert!(complaint.message.contains("crashes"));
}

#[needs::executable("spirv-as")]
#[test]
fn text_keeps_its_version_or_gets_the_oldest_that_it_needs() {
    let version = |text: String| assemble(&text).unwrap().version();
    assert_eq!(version(KERNEL.into()), (1, 0));
    assert_eq!(version(format!("; SPIR-V\n  ; Version: 1.4\n{KERNEL}")), (1, 4));
    assert_eq!(version(format!("; RUN: spirv-as --target-env spv1.2 -o %t %s\n{KERNEL}")), (1, 2));
    let processed = KERNEL.replace("%void = ", "OpModuleProcessed \"new in 1.1\"\n%void = ");
    assert_eq!(version(processed.clone()), (1, 1));
    assert_eq!(version(processed.replace("OpIAdd %uint", "OpIAdd %void")), (1, 1));
}

#[needs::executable("spirv-as")]
#[test]
fn an_assembly_error_gives_the_true_line() {
    let error = assemble(&KERNEL.replace("OpIAdd", "OpIAd")).unwrap_err().to_string();
    assert!(error.starts_with("line 13:") && error.contains("%sum = OpIAd %uint"), "{error}");
}

#[needs::executable("spirv-as")]
#[test]
fn a_disassembly_assembles_again() {
    let module = assemble(&format!("; Version: 1.1\n{KERNEL}")).unwrap();
    assert_eq!(module.entry_points().next().unwrap().function, 70);
    assert_eq!(assemble(&disassemble(&module, Style::RawIds).unwrap()).unwrap().to_bytes(), module.to_bytes());
    assert!(disassemble(&module, Style::Readable).unwrap().contains("%sum = OpIAdd %i32 %i32_1 %i32_1"));
}
