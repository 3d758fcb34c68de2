//! Reductions of real compilers' output and failures.

use std::fs;
use std::process::Command;

use crate::support::reduced::Reduced;
use crate::support::{expect, project, shrink, tool};

#[needs::executable("llvm-spirv-15", "spirv-as")]
#[test]
fn an_import_keeps_its_signature() {
    let script = r#"llvm-spirv-15 -r "$1" -o - | llvm-dis-15 | grep -q 'call.*@shape('"#;
    tool("llvm-spirv-15");
    let text = Reduced::new(&project("tests/modules/images/plain.spv"), script, &[]).text();
    for piece in [
        "OpTypeFunction %v4float %v4float %_ptr_Function__struct",
        "OpTypeStruct %ushort %v2float %_arr_uint_",
        "OpTypeArray %uint %uint_3",
        "OpFunctionParameter %uchar",
        "FuncParamAttr Zext",
    ] {
        assert!(text.contains(piece), "no {piece} in {text}");
    }
}

/// What Intel's front end makes of a blur, reduced with these flags to a valid module, and then resumed.
fn front_ends_output(options: &str, flags: &[&str]) -> Reduced {
    let source = "#pragma OPENCL FP_CONTRACT ON
        float scale(float x, int at) { float window[4] = {1, 2, 3, 5}; return x / window[at & 3]; }
        kernel void blur(global float *out, global const float *in, int taps) {
          float sum = 0;
          for (int i = 0; i < taps; i++) sum += scale(in[i], i);
          out[get_global_id(0)] = sum;
        }";
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("blur.cl"), source).unwrap();
    let mut compile = Command::new(tool("ocloc"));
    compile.args(["compile", "-file", "blur.cl", "-device", "dg2", "-spv_only", "-output_no_suffix"]);
    expect(0, compile.args(["-options", options]).current_dir(folder.path()));
    let input = folder.path().join("blur.spv");
    expect(1, Command::new(tool("spirv-val")).arg(&input));
    let reduced = Reduced::new(&input, "true", flags);
    expect(0, Command::new(tool("spirv-val")).arg(reduced.path()));

    let (first, mut resume) = (reduced.bytes(), shrink(reduced.folder.path()));
    resume.arg(&input).args(["-o", "out.spv"]).args(flags).args(["--", "./oracle"]);
    assert!(expect(0, &mut resume).stderr.contains("resuming") && reduced.bytes() == first);
    reduced
}

#[needs::executable("ocloc-old")]
#[test]
fn what_intels_front_end_gets_wrong_is_repaired_alike_on_a_resumed_job() {
    let done = front_ends_output("-cl-fast-relaxed-math", &["--budget", "0"]).summary["repair"].to_string();
    assert!(done.contains("OpExtension") && done.contains("repeated decorations"), "{done}");

    let unlisted = Reduced::new(&project("tests/modules/images/plain.spv"), "true", &["--budget", "0"]);
    assert!(unlisted.summary["repair"].to_string().contains("entry point"));
    expect(0, Command::new(tool("spirv-val")).arg(unlisted.path()));
}

#[needs::executable("ocloc-old")]
#[test]
fn an_error_in_debug_information_does_not_stop_a_repair() {
    let reduced = front_ends_output("-g -cl-fast-relaxed-math", &["--passes", "strip"]);
    assert!(reduced.text().contains("OpFDiv") && reduced.summary["repair"].is_string());
}

#[needs::executable("ocloc-old")]
#[test]
fn a_real_crash_shrinks_to_a_few_dozen_instructions_that_its_own_script_accepts() {
    let (folder, case) = (tempfile::tempdir().unwrap(), project("examples/old-vc-float-remainder"));
    tool("ocloc");
    let flags = ["--oracle", "ocloc", "--device", "dg2", "--options", "-vc-codegen", "--json"];
    let summary = expect(0, shrink(folder.path()).arg(case.join("input.spv")).args(flags)).json();
    assert!(summary["instructions_after"].as_u64().unwrap() <= 24, "{summary}");
    expect(0, Command::new(case.join("interesting.sh")).arg(folder.path().join("input.min.spv")));
}
