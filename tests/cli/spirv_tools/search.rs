//! What the search promises, whatever the oracle: one result for any `-j`, a fixed point, and only valid candidates.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::support::reduced::Reduced;
use crate::support::{disassemble, expect, project, shrink, tool};

/// A script that wants these pieces of assembly, in this order.
fn showing(pieces: &[&str]) -> String {
    format!(r#"case $(spirv-dis --raw-id "$1") in *'{}'*) ;; *) exit 1 ;; esac"#, pieces.join("'*'"))
}

fn assembled(folder: &TempDir, text: &str) -> PathBuf {
    let path = folder.path().join("input.spvasm");
    fs::write(&path, text.replace(';', "\n")).unwrap();
    path
}

#[needs::executable("spirv-as")]
#[test]
fn any_number_of_jobs_gives_one_result_and_it_is_a_fixed_point() {
    let mut random = fastrand::Rng::with_seed(7);
    for module in ["tests/modules/shader/ssa.spv", "tests/kernels/clean/generic_sort/input.spv"].map(project) {
        let text = disassemble(&module);
        let code = &text[text.find("OpFunction ").unwrap()..];
        let opcodes: Vec<_> = code.split_whitespace().filter(|word| word.starts_with("Op")).collect();
        let mut picks = random.choose_multiple(0..opcodes.len(), 3);
        picks.sort_unstable();
        let wanted = showing(&picks.iter().map(|&pick| opcodes[pick]).collect::<Vec<_>>());
        // One candidate in ten is refused for no reason that the search can learn, but always the same one.
        let spared = Command::new("cksum").stdin(fs::File::open(&module).unwrap()).output().unwrap().stdout;
        let spared = String::from_utf8(spared).unwrap();
        let script = format!(r#"case $(cksum <"$1") in '{}') ;; *7\ *) exit 1 ;; esac; {wanted}"#, spared.trim());

        let alone = Reduced::new(&module, &script, &["-j1"]);
        assert!(alone.instructions() < 60, "{}", alone.text());
        assert_eq!(Reduced::new(&module, &script, &["-j5"]).bytes(), alone.bytes(), "{wanted}");
        assert_eq!(Reduced::new(&alone.path(), &script, &["-j2"]).bytes(), alone.bytes(), "{wanted}");
    }
}

#[needs::executable("spirv-as")]
#[test]
fn repeated_code_becomes_one_function_and_a_table_keeps_two_values() {
    let input = project("tests/modules/unrolled/optimised.spv");
    let outlined = Reduced::new(&input, "true", &["--passes", "outline"]);
    let buffers = |module: &std::path::Path| {
        expect(0, shrink(outlined.folder.path()).arg("run").arg(module).args(["--global", "1", "--json"])).json()["buffers"]
            .take()
    };
    assert!(outlined.text().matches("OpIMul").count() <= 2, "{}", outlined.text());
    assert!(buffers(&input).is_array() && buffers(&outlined.path()) == buffers(&input));

    let text = Reduced::new(&input, "true", &["--passes", "tables"]).text();
    let table = text.lines().find_map(|line| line.split_once("OpConstantComposite")).unwrap().1;
    let values: Vec<_> = table.split_whitespace().skip(1).collect();
    assert!(values[0] != values[1] && values == values[..2].repeat(8), "{table}");
}

#[needs::executable("spirv-as")]
#[test]
fn the_oracle_sees_only_valid_candidates_and_none_twice() {
    let script =
        format!(r#"spirv-val "$1" || touch invalid; cksum <"$1" >>seen; {}"#, showing(&["OpLoopMerge", "OpSwitch"]));
    let reduced = Reduced::new(&project("tests/modules/shader/plain.spv"), &script, &["-j1"]);
    assert!(!reduced.folder.path().join("invalid").exists());
    let seen = fs::read_to_string(reduced.folder.path().join("seen")).unwrap();
    let distinct = seen.lines().collect::<std::collections::BTreeSet<_>>().len();
    // The repeats are the check for flakiness.
    assert!(seen.lines().count() - distinct <= 13, "{seen}");
    assert_eq!(
        reduced.bytes()[4..8],
        fs::read(project("tests/modules/shader/plain.spv")).unwrap()[4..8],
        "the version"
    );
}

const KERNEL_START: &str = r#"OpCapability Addresses; OpCapability Kernel; OpMemoryModel Physical64 OpenCL
    OpEntryPoint Kernel %main "main"; %void = OpTypeVoid; %bool = OpTypeBool; %int = OpTypeInt 32 0
    %global = OpTypePointer CrossWorkgroup %int; %kernel = OpTypeFunction %void %global %int
    %main = OpFunction %void None %kernel; %out = OpFunctionParameter %global; %v0 = OpFunctionParameter %int
    %b0 = OpLabel;"#;

/// Step `at` of a chain, in which one of every `period` is an xor.
fn step(at: usize, period: usize) -> String {
    let op = if at % period == period / 2 { "BitwiseXor" } else { "IMul" };
    format!("%v{} = Op{op} %int %v{at} %v{};", at + 1, at / 2)
}

fn calls_to_keep_xors(body: &str, count: usize) -> u64 {
    let folder = tempfile::tempdir().unwrap();
    let input = assembled(&folder, &format!("{KERNEL_START}{body} OpReturn; OpFunctionEnd"));
    let reduced = Reduced::new(&input, &showing(&vec!["OpBitwiseXor"; count]), &["-j1", "--no-validate"]);
    assert!(reduced.instructions() <= count as u64 + 13, "{}", reduced.text());
    reduced.summary["oracle_calls"].as_u64().unwrap()
}

#[needs::executable("spirv-as")]
#[test]
fn each_needed_instruction_costs_few_calls() {
    let chain: String = (0..400).map(|at| step(at, 20)).collect();
    let calls = calls_to_keep_xors(&format!("{chain} OpStore %out %v400;"), 20);
    assert!(calls <= 20 * 20, "{calls}");
}

#[needs::executable("spirv-as")]
#[test]
fn exits_to_one_block_are_not_tried_one_by_one() {
    let exit = |at: usize| {
        let next = at + 1;
        format!(
            "{} %c{at} = OpIEqual %bool %v{next} %v0; OpBranchConditional %c{at} %exit %b{next}; %b{next} = OpLabel;",
            step(at, 100)
        )
    };
    let edges: String = (0..=200).map(|at| format!(" %v{at} %b{at}")).collect();
    let exits: String = (0..200).map(exit).collect();
    let calls = calls_to_keep_xors(
        &format!("{exits} OpBranch %exit; %exit = OpLabel; %r = OpPhi %int{edges}; OpStore %out %r;"),
        2,
    );
    assert!(calls < 100, "{calls}");
}

#[needs::executable("spirv-as")]
#[test]
fn a_phi_that_is_needed_can_lose_all_edges_but_one() {
    let folder = tempfile::tempdir().unwrap();
    let body = "%c = OpIEqual %bool %v0 %v0; OpBranchConditional %c %then %join; %then = OpLabel; OpBranch %join
        %join = OpLabel; %r = OpPhi %int %v0 %b0 %v0 %then; OpStore %out %r; OpReturn; OpFunctionEnd";
    let text = Reduced::new(&assembled(&folder, &format!("{KERNEL_START}{body}")), &showing(&["OpPhi"]), &[]).text();
    assert!(!text.contains("OpBranchConditional"), "{text}");
}

#[needs::executable("spirv-as")]
#[test]
fn an_image_keeps_only_the_capabilities_of_its_own_kind() {
    let folder = tempfile::tempdir().unwrap();
    let input = assembled(
        &folder,
        "OpCapability Shader; OpCapability Linkage; OpCapability Sampled1D; OpCapability ImageBuffer; OpCapability ImageQuery
        OpMemoryModel Logical GLSL450; %float = OpTypeFloat 32; %image = OpTypeImage %float Buffer 0 0 0 2 Rgba32f",
    );
    let text = Reduced::new(&input, &showing(&["OpTypeImage"]), &[]).text();
    assert!(text.contains("ImageBuffer") && !text.contains("Sampled1D") && !text.contains("ImageQuery"), "{text}");
}

#[needs::executable("spirv-as")]
#[test]
fn ids_end_compact_unless_the_failure_needs_them() {
    let input = project("tests/kernels/clean/bit_mixer/input.spv");
    let compact = Reduced::new(&input, &showing(&["OpBitwiseXor"]), &[]);
    assert!(compact.text().contains(&format!("; Bound: {}\n", compact.text().matches(" = ").count() + 1)));

    let raw = expect(0, Command::new(tool("spirv-dis")).arg("--raw-id").arg(&input)).stdout;
    let line = raw.lines().rfind(|line| line.contains("OpBitwiseXor")).unwrap().trim();
    let definition = &line[..line.find(" %").unwrap()];
    let kept = Reduced::new(&input, &showing(&[definition]), &[]);
    assert!(kept.instructions() <= compact.instructions() + 3, "{}", kept.text());
}

#[needs::executable("spirv-as")]
#[test]
fn dead_code_that_the_failure_needs_stays() {
    let reduced = Reduced::new(&project("tests/modules/kernel/optimised.spv"), &showing(&["OpTypeFloat 64"]), &[]);
    let text = reduced.text();
    assert!(reduced.instructions() <= 6 && !text.contains("OpFunction"), "{text}");
}

#[needs::executable("spirv-as")]
#[test]
fn a_function_that_is_called_twice_is_copied_when_that_pays() {
    let folder = tempfile::tempdir().unwrap();
    let input = assembled(
        &folder,
        r#"OpCapability Addresses; OpCapability Kernel; OpMemoryModel Physical64 OpenCL; OpEntryPoint Kernel %main "main"
        %void = OpTypeVoid; %int = OpTypeInt 32 0; %two = OpConstant %int 2; %plain = OpTypeFunction %void
        %wait = OpFunction %void None %plain; %a = OpLabel; OpControlBarrier %two %two %two; OpReturn; OpFunctionEnd
        %main = OpFunction %void None %plain; %b = OpLabel
        %x = OpFunctionCall %void %wait; %y = OpFunctionCall %void %wait; OpReturn; OpFunctionEnd"#,
    );
    let runs_two_barriers = r#"spirv-dis "$1" | awk '
        $1 == "OpEntryPoint" { main = $3 }
        $3 == "OpFunction" { inside = $1 }
        $1 == "OpControlBarrier" { barriers[inside]++ }
        $3 == "OpFunctionCall" { barriers[inside] += barriers[$5] }
        END { exit barriers[main] != 2 }'"#;
    let text = Reduced::new(&input, runs_two_barriers, &[]).text();
    assert_eq!((text.matches("OpControlBarrier").count(), text.matches("OpFunctionCall").count()), (2, 0), "{text}");
}

#[needs::executable("spirv-as")]
#[test]
fn an_invalid_input_keeps_its_own_error_and_gains_no_other() {
    let script = format!(
        r#"spirv-val "$1" 2>&1 | sed -n 's/^error: line [0-9]*: //p' >>errors; {}"#,
        showing(&["OpImageQuerySizeLod"])
    );
    let reduced = Reduced::new(&project("examples/old-image-select-invalid/input.spv"), &script, &["-j1"]);
    let errors = fs::read_to_string(reduced.folder.path().join("errors")).unwrap();
    let original = errors.lines().next().expect("the input is invalid");
    assert!(errors.lines().all(|error| error == original), "{errors}");
    expect(0, Command::new(tool("spirv-val")).arg(reduced.path()));
}

/// A script that notes what `complaint` prints about each candidate, and then goes on as `script`.
fn noting(complaint: &str, script: &str) -> String {
    format!("{{ {complaint}; }} >>complaints 2>&1; {script}")
}

#[track_caller]
fn assert_no_complaint(reduced: &Reduced) {
    assert_eq!(fs::read_to_string(reduced.folder.path().join("complaints")).unwrap(), "");
}

#[needs::executable("spirv-as")]
#[test]
fn every_candidate_is_valid_for_the_environment_that_the_input_is() {
    for (input, environment, wanted) in [
        ("tests/modules/fragment/plain.spv", "vulkan1.0", ["Sqrt", "OpImageSampleImplicitLod"]),
        ("tests/modules/shader/plain.spv", "vulkan1.2", ["OpAccessChain", "OpStore"]),
        ("examples/old-vector-subsat/input.spv", "opencl2.0", ["OpLoad", "OpStore"]),
    ] {
        // The oracle may also be tried on an empty module, which is no candidate.
        let script = noting(
            &format!(r#"! spirv-dis "$1" | grep -q OpEntryPoint || spirv-val --target-env {environment} "$1""#),
            &showing(&wanted),
        );
        let reduced = Reduced::new(&project(input), &script, &[]);
        assert_no_complaint(&reduced);
        assert!(reduced.instructions() < 40, "{}", reduced.text());
    }
}

#[needs::executable("spirv-as")]
#[test]
fn a_resumed_job_keeps_the_environment_and_the_user_can_name_another() {
    let (input, samples) = (project("tests/modules/fragment/plain.spv"), showing(&["OpImageSampleImplicitLod"]));
    let reduced = Reduced::new(&input, &samples, &["--budget", "0"]);
    let mut resume = shrink(reduced.folder.path());
    assert!(expect(0, resume.arg(&input).args(["-o", "out.spv", "--", "./oracle"])).stderr.contains("resuming"));
    expect(0, Command::new(tool("spirv-val")).args(["--target-env", "vulkan1.0"]).arg(reduced.path()));
    assert!(!reduced.text().contains("OpLoopMerge"));

    let lax = Reduced::new(&input, &samples, &["--spirv-val-flags", "--target-env spv1.0"]).text();
    assert!(!lax.contains("DescriptorSet"), "{lax}");
}

#[needs::executable("spirv-as")]
#[test]
fn a_built_in_that_stays_keeps_its_decoration() {
    let text =
        Reduced::new(&project("tests/modules/images/optimised.spv"), "true", &["--passes", "decorations"]).text();
    assert!(text.contains("BuiltIn GlobalInvocationId") && !text.contains("Alignment"), "{text}");
}

#[needs::executable("spirv-as")]
#[test]
fn argument_lists_follow_the_parameters() {
    // It prints each list that has another length than the entry point's parameters.
    let mismatches = r#"spirv-dis --raw-id "$1" | awk '
        $1 == "OpEntryPoint" { main = $3 }
        $3 == "OpString" { items[$0] = gsub(",", ",") }
        $3 == "OpFunction" { inside = $1 }
        $3 == "OpFunctionParameter" && inside == main { parameters++ }
        END { for (list in items) if (items[list] != parameters) print list }'"#;
    let wanted = showing(&["kernel_arg_type.smooth", "kernel_arg_type_qual.smooth", "OpImageWrite"]);
    let reduced = Reduced::new(&project("tests/modules/images/optimised.spv"), &noting(mismatches, &wanted), &[]);
    assert_no_complaint(&reduced);
    let text = reduced.text();
    assert!(
        text.contains("\"kernel_arg_type.smooth.image2d_t,") && text.matches("OpFunctionParameter").count() < 4,
        "{text}"
    );
}

#[needs::executable("spirv-as")]
#[test]
fn an_image_and_a_sampler_come_from_the_kernels_arguments() {
    let undefined = r#"spirv-dis --raw-id "$1" | awk '
        $3 ~ /^OpType(Image|Sampler|SampledImage)$/ { image[$1] }
        $3 ~ /^Op(Undef|ConstantNull)$/ && $4 in image
        $1 == "OpStore" { stored[$2] }
        $3 == "OpLoad" && $4 in image && !($5 in stored)'"#;
    for passes in [&[][..], &["--skip-passes", "locals"]] {
        let script = noting(undefined, &showing(&["OpImageSampleExplicitLod"]));
        let reduced = Reduced::new(&project("tests/modules/images/plain.spv"), &script, passes);
        assert_no_complaint(&reduced);
        assert!(reduced.instructions() < 35, "{}", reduced.text());
    }
}

#[needs::executable("spirv-as")]
#[test]
fn passes_and_kernels_can_be_chosen() {
    let input = project("tests/modules/kernel/optimised.spv");
    let kept = Reduced::new(&input, "true", &["--keep-kernel", "count"]).text();
    assert!(kept.contains("\"count\"") && !kept.contains("\"stamp\""), "{kept}");

    let only = Reduced::new(&input, "true", &["--passes", "names"]).text();
    assert!(
        !only.contains("OpName") && only.matches("OpStore").count() == disassemble(&input).matches("OpStore").count()
    );
    assert!(Reduced::new(&input, "true", &["--skip-passes", "entry-points"]).text().contains("\"stamp\""));
}
