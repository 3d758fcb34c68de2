//! What `check` pins on real compilers, and the ready oracle files.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::support::{disassemble, expect, project, shrink, tool, write_script};

const OLD: [&str; 4] = ["--oracle", "ocloc", "--device", "dg2"];

const NEW: [&str; 6] = ["--oracle", "ocloc", "--device", "dg2", "--ocloc", "ocloc-new"];

/// Makes a use after free fault in every run, and at one site. A test that runs one without this fails now and then.
const POISON_FREED_MEMORY: [&str; 2] = ["--env", "GLIBC_TUNABLES=glibc.malloc.tcache_count=0:glibc.malloc.perturb=165"];

fn example(name: &str) -> PathBuf {
    project(&format!("examples/{name}/input.spv"))
}

fn clean_kernel() -> PathBuf {
    project("tests/kernels/clean/bit_mixer/input.spv")
}

fn checking(input: &Path, flags: &[&[&str]]) -> Command {
    let mut command = shrink(&project(""));
    command.arg("check").arg(input).arg("--json").args(flags.concat());
    command
}

/// The signature of a failure of this kind.
#[track_caller]
fn pinned(kind: &str, input: &Path, flags: &[&[&str]]) -> String {
    let result = expect(0, &mut checking(input, flags)).json();
    assert_eq!(result["failure"]["kind"], kind, "{result}");
    result["failure"]["signature"].as_str().unwrap().into()
}

#[track_caller]
fn assert_refused(status: i32, input: &Path, flags: &[&[&str]], words: &str) {
    let stderr = expect(status, &mut checking(input, flags)).stderr;
    assert!(stderr.contains(words), "no `{words}` in:\n{stderr}");
}

#[needs::executable("ocloc-old")]
#[test]
fn a_segfault_has_the_same_signature_through_ocloc_and_through_a_command() {
    let signature = pinned("crash", &example("old-image-select-invalid"), &[&OLD]);
    assert!(signature.starts_with("SIGSEGV in libigc.so.1+0x2fc9e0 < libigc.so.1+0x5b9acf < libigc"), "{signature}");
    let command = ["--run", "sh -c 'ocloc compile -file {} -spirv_input -device dg2; exit $?'"];
    assert_eq!(pinned("crash", &example("old-image-select-invalid"), &[&command]), signature);
}

/// Left to itself, each of these faults at several sites, and the second sometimes not at all.
#[needs::executable("ocloc-old")]
#[test]
fn poisoning_freed_memory_steadies_a_use_after_free() {
    assert!(fs::read_to_string(project("docs/confidence.md")).unwrap().contains(&POISON_FREED_MEMORY.join(" ")));
    for (name, frame) in [("old-bool-or-itself", "libigc.so.1+0x760e97"), ("old-vector-subsat", "::CreateSelect")] {
        let failure = &expect(0, &mut checking(&example(name), &[&OLD, &POISON_FREED_MEMORY])).json()["failure"];
        assert!(failure["signature"].as_str().unwrap().contains(frame) && failure["detail"].is_null(), "{failure}");
    }
}

#[test]
fn a_rare_site_is_pinned_but_leaves_the_signature_alone() {
    let folder = tempfile::tempdir().unwrap();
    let compiler = folder.path().join("compiler");
    let crash = r#"echo >>"$0.calls"
        [ "$(wc -l <"$0.calls")" != "$RARE_RUN" ] || echo '[2]: libigc.so(+0x9000) [0x1]'
        printf '[2]: libigc.so(+%s) [0x1]\n' 0x1000 0x2000 0x3000
        kill -SEGV $$"#;
    write_script(&compiler, crash);
    for (rare_run, sites) in [(0, 0), (1, 2), (4, 2)] {
        fs::write(compiler.with_extension("calls"), "").unwrap();
        let flags = ["--run", compiler.to_str().unwrap(), "--env", &format!("RARE_RUN={rare_run}")];
        let ran = expect(0, &mut checking(&clean_kernel(), &[&flags]));
        assert_eq!(ran.stderr.contains(&POISON_FREED_MEMORY.join(" ")), sites > 1, "{}", ran.stderr);
        let failure = &ran.json()["failure"];
        assert_eq!(failure["signature"], "SIGSEGV in libigc.so+0x1000 < libigc.so+0x2000 < libigc.so+0x3000");
        assert_eq!(failure["detail"].as_str().unwrap_or_default().matches("+0x1000").count(), sites, "{failure}");
    }
}

#[needs::executable("spirv-opt")]
#[test]
fn a_silent_segfault_gets_its_site() {
    let signature = pinned("crash", &example("opt-null-matrix-column"), &[&["--run", "spirv-opt -O {} -o out.spv"]]);
    assert!(signature.starts_with("SIGSEGV in ") && signature.matches(" < ").count() == 2, "{signature}");
    assert!(!project("out.spv").exists());
}

#[test]
fn a_stack_overflow_is_known_by_its_recursion() {
    let folder = tempfile::tempdir().unwrap();
    let source = "int pong(int); int ping(int n) { return pong(n) + 1; } int pong(int n) { return ping(n) + 1; }
                  int main(int n, char **words) { return pong(n); }";
    fs::write(folder.path().join("deep.c"), source).unwrap();
    expect(0, Command::new(tool("cc")).current_dir(&folder).args(["deep.c", "-o", "deep"]));
    let command = format!("{} {{}}", folder.path().join("deep").display());
    assert_eq!(pinned("crash", &clean_kernel(), &[&["--run", &command]]), "stack overflow through ping");
}

/// A kernel around `body`, with `%at` pointing to the work-item's own item and `%mode` as spec constant 7.
fn write_kernel(folder: &Path, constants: &str, body: &str) -> PathBuf {
    let text = format!(
        r#"OpCapability Addresses
        OpCapability Kernel
        OpCapability Int64
        OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %main "main" %id
        OpDecorate %id BuiltIn GlobalInvocationId
        OpDecorate %mode SpecId 7
        %void = OpTypeVoid
        %bool = OpTypeBool
        %int = OpTypeInt 32 0
        %long = OpTypeInt 64 0
        %item = OpTypeVector %int 2
        %ids = OpTypeVector %long 3
        %to_ids = OpTypePointer Input %ids
        %pointer = OpTypePointer CrossWorkgroup %item
        %type = OpTypeFunction %void %pointer
        %mode = OpSpecConstant %int 0
        {constants}
        %id = OpVariable %to_ids Input
        %main = OpFunction %void None %type
        %data = OpFunctionParameter %pointer
        %entry = OpLabel
        %all = OpLoad %ids %id
        %x = OpCompositeExtract %long %all 0
        %at = OpInBoundsPtrAccessChain %pointer %data %x
        {body}
        OpReturn
        OpFunctionEnd"#
    );
    let path = folder.join("kernel.spvasm");
    fs::write(&path, text).unwrap();
    path
}

/// Both generations of IGC fail on its saturating vector subtraction, which is there only if spec constant 7 is 3.
fn write_guarded_kernel(folder: &Path) -> PathBuf {
    let body = "%on = OpIEqual %bool %mode %three
        OpBranchConditional %on %work %done
        %work = OpLabel
        %a = OpLoad %item %at
        %b = OpLoad %item %data
        %above = OpUGreaterThan %bools %a %b
        %difference = OpISub %item %a %b
        %clamped = OpSelect %item %above %difference %zero
        OpStore %at %clamped
        OpBranch %done
        %done = OpLabel";
    write_kernel(
        folder,
        "%three = OpConstant %int 3\n %bools = OpTypeVector %bool 2\n %zero = OpConstantNull %item",
        body,
    )
}

#[needs::executable("ocloc-old")]
#[test]
fn stated_failures_and_hangs_are_pinned() {
    let input = clean_kernel();
    pinned("match", &input, &[&OLD, &["--match", "^Build succeeded.$"]]);
    assert_refused(2, &example("old-image-select-invalid"), &[&OLD, &["--match", "spilled"]], "but crash: ");
    assert_refused(1, &input, &[&["--run", "true", "--slower-than", "100"]], "takes only");
}

#[test]
fn a_limit_is_a_failure_unless_an_empty_module_passes_it_too() {
    let limits = [
        ("slow", "--slower-than", "1", "sleep 600"),
        ("hang", "--timeout", "1", "sleep 600"),
        ("memory", "--memory-limit", "64M", "head -c 1000000000 /dev/zero | tail -n 1 | sleep 600"),
    ];
    for (kind, flag, limit, excess) in limits {
        let run = |condition| format!("sh -c '{condition} || exit 0; {excess}' {{}}");
        pinned(kind, &clean_kernel(), &[&["--run", &run("grep -aq bit_mixer $0"), flag, limit]]);
        assert_refused(2, &clean_kernel(), &[&["--run", &run("true"), flag, limit]], &format!("raise {flag}"));
    }
}

#[needs::executable("ocloc-new", "ocloc-old")]
#[test]
fn a_pass_needs_a_compiler_that_ran_and_names_its_blind_spot() {
    let scripts = [
        "absent-cc $0 | grep -q error",
        "absent-cc $0 2>&1 | grep -q error",
        "absent-cc $0 >/dev/null 2>&1; exit 1",
        "/absent/absent-cc $0 2>/dev/null; exit 1",
        "timeout 9 absent-cc $0 2>/dev/null; exit 1",
        "PATH=$PATH:/etc; group $0 2>&1 | grep -q error",
    ];
    for (shell, script) in ["sh", "bash"].into_iter().flat_map(|shell| scripts.map(|script| (shell, script))) {
        assert_refused(2, &clean_kernel(), &[&["--", shell, "-c", script]], "is missing");
    }
    assert_refused(2, &clean_kernel(), &[&["--run", "sh -c 'absent-cc $0 | cat' {}"]], "is missing");
    assert_refused(2, &clean_kernel(), &[&["--", "sh", "-c", "kill -SEGV $$"]], "killed by SIGSEGV");
    expect(1, &mut checking(&clean_kernel(), &[&["--", "sh", "-c", "command -v absent-cc; env true; exit 1"]]));

    assert_refused(2, &clean_kernel(), &[&OLD, &["--ocloc", "true"]], "neither leaves a binary");
    assert_refused(1, &clean_kernel(), &[&OLD], "a wrong result would not show");
    let replay = ["--oracle", "igc-replay", "--ocloc", "ocloc-new", "--global", "8", "--tries", "1"];
    assert_refused(1, &clean_kernel(), &[&replay], "does not see code generation");
}

#[needs::executable("ocloc-old")]
#[test]
fn a_result_still_builds_for_the_devices_that_the_input_builds_for() {
    let folder = tempfile::tempdir().unwrap();
    let ocloc = r#"case "$* $(spirv-dis candidate.spv 2>&1)" in
        *"-device dg2"*OpBitwiseXor*) echo 'error: cannot select xor'; exit 1 ;;
        *"-device pvc"*OpPhi* | *"-device dg2"*) ;;
        *"-device pvc"*) echo 'error: malformed'; exit 1 ;;
        *"-device mtl"*) echo 'Could not determine device target'; exit 1 ;;
        *) echo 'error: no such feature here'; exit 1 ;;
        esac"#;
    write_script(&folder.path().join("stand-in"), ocloc);
    let reduce = || {
        let mut command = shrink(folder.path());
        expect(0, command.arg(clean_kernel()).args(OLD).args(["--ocloc", "./stand-in", "-o", "out.spv", "--json"]))
    };
    assert!(reduce().stderr.contains("the input builds for pvc and the result did not"));
    let text = disassemble(&folder.path().join("out.spv"));
    assert!(text.contains("OpPhi") && text.lines().count() < 50, "{text}");
    // One shows that the result still fails, and two ask for dumps, which this compiler never writes.
    assert_eq!(reduce().json()["oracle_calls"], 3);
}

#[needs::executable("ocloc-old")]
#[test]
fn a_bad_set_up_is_named_and_never_pinned() {
    let input = clean_kernel();
    for (flags, words) in [
        (&["--oracle", "ocloc", "--device", "dg22"][..], "does not know the device `dg22`"),
        (&["--oracle", "ocloc", "--ocloc", "/no/ocloc"], "/no/ocloc does not exist"),
        (&["--oracle", "olcoc"], "neither a file nor one of ocloc"),
        (&["--run", "ocloc {} | grep x"], "uses no shell"),
        (&["--run", "sh -c no-such-compiler"], "not found"),
        (&["--run", "false", "--control", "--run false"], "must pass on the input"),
        (&["--run", "false", "--control", "--optoins x"], "--optoins"),
        (&["--", "./Cargo.toml"], "not executable"),
        (&[], "say what fails"),
    ] {
        assert_refused(2, &input, &[flags], words);
    }
    assert_refused(0, &input, &[&["--", "true"]], "accepts an empty module");
}

#[test]
fn an_oracle_file_reads_as_people_save_it_and_flags_override_it() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("my oracle.toml");
    let oracle = ["--oracle", file.to_str().unwrap()];
    write_script(&folder.path().join("compiler"), r#"echo "error: $WHO $(cat "$1")"; exit 1"#);
    fs::write(folder.path().join("words.txt"), "fails").unwrap();
    fs::write(&file, "\u{feff}\r\n  run = './compiler words.txt {}'\r\n\r\n\tenv = { WHO = 'file' }\r\n").unwrap();
    assert_eq!(pinned("rejection", &clean_kernel(), &[&oracle]), "file fails");
    assert_eq!(pinned("rejection", &clean_kernel(), &[&oracle, &["--env", "WHO=flag"]]), "flag fails");
    fs::write(&file, "oracle = 'ocloc'\ndevise = 'dg2'").unwrap();
    assert_refused(2, &clean_kernel(), &[&oracle], "key `devise`: unknown");
}

#[needs::executable("llvm-spirv-15", "ocloc-old", "spirv-cross")]
#[test]
fn the_round_trip_file_and_the_script_template_find_their_failures() {
    let oracle = ["--oracle", "oracles/translator-round-trip.toml"];
    let signature = pinned("crash", &example("reader-device-enqueue"), &[&oracle]);
    assert!(signature.starts_with("assertion in") && signature.contains("visitCallSPIRVEnqueueKernel"), "{signature}");
    expect(1, &mut checking(&clean_kernel(), &[&oracle]));
    pinned("script", &example("cross-pointer-chase"), &[&["--", "oracles/interesting.sh"]]);
    expect(1, &mut checking(&example("opt-null-matrix-column"), &[&["--", "oracles/interesting.sh"]]));
}

/// Intel's driver, compiling for an Arc card that is not there.
const NO_GPU: [&str; 7] = [
    "--env=NEOReadDebugKeys=1",
    "--env=SetCommandStreamReceiver=1",
    "--env=ProductFamilyOverride=dg2",
    "--env=HardwareInfoOverride=8x4x16",
    "--env=UseAubStream=0",
    "--env=UseExternalAllocatorForSshAndDsh=0",
    "--env=AUBDumpCaptureFileName=/dev/null",
];

#[needs::file("/usr/include/level_zero/ze_api.h")]
#[needs::executable("ocloc-old")]
#[test]
fn the_level_zero_files_work_on_the_real_driver() {
    let dropped = ["--oracle", "oracles/dropped-kernel.toml"];
    let signature = pinned("crash", &example("old-vector-subsat"), &[&dropped, &NO_GPU, &POISON_FREED_MEMORY]);
    assert!(signature.contains("::CreateSelect"), "{signature}");
    let remote = ["--oracle", "oracles/remote-gpu.toml", "--launcher", "env"];
    pinned("missing-kernel", &example("new-entry-alias-dropped"), &[&remote, &NO_GPU]);
}

#[needs::executable("spirv-as", "with-intel-cpu", "with-pocl")]
#[test]
fn the_cpu_reference_file_compares_two_runtimes() {
    let folder = tempfile::tempdir().unwrap();
    for runtime in ["with-pocl", "with-intel-cpu"] {
        let copy = ["sh", "-c", r#"cp "$OCL_ICD_VENDORS"/*.icd ."#];
        expect(0, Command::new(tool(runtime)).args(copy).current_dir(&folder));
    }
    // No two processes place a buffer alike.
    let body = "%address = OpConvertPtrToU %long %at\n%halves = OpBitcast %item %address\nOpStore %at %halves";
    let check = |status, input: &Path| {
        let devices =
            ["--device", "Intel(R) OpenCL", "--reference-device", "Portable", "--global", "8", "--tries", "1"];
        let mut command = checking(input, &[&["--oracle", "oracles/gpu-against-cpu.toml"], &devices]);
        expect(status, command.env("OCL_ICD_VENDORS", folder.path())).json()
    };
    assert!(check(1, &clean_kernel())["reason"].as_str().unwrap().contains("agrees with the reference"));
    assert_eq!(check(0, &write_kernel(folder.path(), "", body))["failure"]["kind"], "wrong-result");
}

mod igc_2_40_14 {
    use super::*;

    #[needs::executable("ocloc-2.40.14", "ocloc-old")]
    #[test]
    fn a_fault_that_igc_catches_gets_its_site() {
        let signature = pinned("crash", &example("new-array-return"), &[&NEW, &["--options", "-cl-opt-disable"]]);
        assert!(signature.contains("Floating point exception in libigc.so.2+"), "{signature}");
        assert_eq!(signature.matches("libigc").count(), 3, "{signature}");
    }

    #[needs::executable("ocloc-2.40.14", "ocloc-old")]
    #[test]
    fn a_fatal_error_and_a_rejection_are_known_by_their_words() {
        let fatal = pinned("crash", &example("old-vc-float-remainder"), &[&OLD, &["--options", "-vc-codegen"]]);
        assert!(fatal.starts_with("LLVM ERROR: VISA builder API call failed"), "{fatal}");
        assert_eq!(pinned("rejection", &example("new-vector-subsat-debug"), &[&NEW]), "IGC: internal compiler error");
    }

    #[needs::executable("ocloc-2.40.14", "ocloc-old")]
    #[test]
    fn a_missing_kernel_is_seen_in_both_binary_formats() {
        for flags in [&OLD[..], &NEW] {
            assert!(pinned("missing-kernel", &example("new-entry-alias-dropped"), &[flags]).contains("spmv_csr"));
            assert_eq!(expect(1, &mut checking(&clean_kernel(), &[flags])).json()["failure"], Value::Null);
        }
    }

    #[needs::executable("ocloc-2.40.14", "ocloc-old")]
    #[test]
    fn spills_are_seen_in_both_binary_formats() {
        let folder = tempfile::tempdir().unwrap();
        let each = |line: fn(u32) -> String| (0..72).map(line).collect::<String>();
        let constants = each(|n| format!("%step{n} = OpConstant %long {}\n", n * 4096));
        let loads =
            each(|n| format!("%at{n} = OpPtrAccessChain %pointer %at %step{n}\n %value{n} = OpLoad %item %at{n}\n"));
        let stores = each(|n| format!("OpStore %at{n} %value{}\n", (n + 36) % 72));
        let input = write_kernel(
            folder.path(),
            &format!("{constants} %group = OpConstant %int 2\n %fence = OpConstant %int 528"),
            &format!("{loads} OpControlBarrier %group %group %fence\n {stores}"),
        );
        for flags in [&OLD[..], &NEW] {
            pinned("spill", &input, &[flags, &["--spills-over", "64"]]);
            assert_refused(1, &clean_kernel(), &[flags, &["--spills-over", "64"]], "spills 0 bytes");
        }
    }

    #[needs::executable("ocloc-2.40.14", "ocloc-old")]
    #[test]
    fn spec_constants_reach_both_generations() {
        let folder = tempfile::tempdir().unwrap();
        let input = write_guarded_kernel(folder.path());
        for flags in [&OLD[..], &NEW] {
            expect(1, &mut checking(&input, &[flags, &["--spec-constant", "7=2"]]));
            expect(0, &mut checking(&input, &[flags, &["--spec-constant", "7=3"]]));
        }
    }

    #[needs::executable("ocloc-2.40.14", "ocloc-old")]
    #[test]
    fn a_control_keeps_what_a_real_reduction_would_otherwise_drop() {
        let folder = tempfile::tempdir().unwrap();
        let input = write_guarded_kernel(folder.path());
        let keeps_the_guard = |control: &[&str]| {
            let mut command = shrink(folder.path());
            command.args(["--passes", "branches,dead-code"]);
            expect(0, command.arg(&input).args(NEW).args(["-o", "out.spv", "--spec-constant", "7=3"]).args(control));
            disassemble(&folder.path().join("out.spv")).contains("SpecId 7")
        };
        assert!(!keeps_the_guard(&[]));
        assert!(keeps_the_guard(&["--control", "--spec-constant 7=2"]));
    }

    #[needs::executable("ocloc-2.40.14", "ocloc-old")]
    #[test]
    fn an_abort_is_known_by_the_sentence_before_it() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("say.cl"), "kernel void say(constant char *format) { printf(format); }").unwrap();
        let flags =
            ["compile", "-file", "say.cl", "-device", "dg2", "-spv_only", "-output", "say", "-output_no_suffix"];
        expect(0, Command::new(tool("ocloc-new")).current_dir(&folder).args(flags));
        let signature = pinned("crash", &folder.path().join("say.spv"), &[&NEW]);
        assert!(
            signature.starts_with("abort after \"IGC printf guard: ") && signature.contains("libigc"),
            "{signature}"
        );
    }

    #[needs::executable("ocloc-2.40.14")]
    #[test]
    fn a_wrong_result_gives_the_first_difference() {
        let launch = ["--launch", "tests/kernels/miscompiled/smoothing_filter/launch.toml"];
        let replay = ["--oracle", "igc-replay", "--ocloc", "ocloc-new", "--device", "dg2"];
        let input = project("tests/kernels/miscompiled/smoothing_filter/input.spv");
        let ran = expect(0, &mut checking(&input, &[&replay, &launch]));
        assert_eq!(ran.json()["failure"]["kind"], "wrong-result");
        assert!(
            ran.stderr.contains(": expected ") && ran.stderr.contains("confirm the result on hardware"),
            "{}",
            ran.stderr
        );
    }

    #[needs::executable("ocloc-2.40.14")]
    #[test]
    fn an_undefined_input_is_said_but_a_failed_build_needs_no_reference() {
        let launch = ["--launch", "tests/kernels/undefined/divide_by_zero/launch.toml"];
        let input = project("tests/kernels/undefined/divide_by_zero/input.spv");
        assert_refused(2, &input, &[&launch, &["--", "true"]], "undefined behaviour");
        let replay = ["--oracle", "igc-replay", "--ocloc", "ocloc-new", "--device", "dg2", "--reference", "level-zero"];
        pinned(
            "missing-kernel",
            &example("new-entry-alias-dropped"),
            &[&replay, &["--global", "8", "--kernel", "jacobi"]],
        );
    }

    #[needs::executable("ocloc-2.40.14", "ocloc-old")]
    #[test]
    fn the_regression_file_needs_the_older_ocloc_to_pass() {
        let oracle = ["--oracle", "oracles/ocloc-regression.toml"];
        pinned("crash", &example("new-int48-divide"), &[&oracle]);
        assert_refused(2, &example("new-entry-alias-dropped"), &[&oracle], "must pass on the input");
    }
}
