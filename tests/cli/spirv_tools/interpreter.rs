//! The interpreter prints the right result of a well-defined launch, and names what is wrong with any other.

use std::fs;
use std::path::Path;
use std::process::Command;

use regex::Regex;
use tempfile::tempdir;

use crate::support::{expect, kernels, project, shrink, tool};

const LAUNCH: &str = "kernel = 'main'\nglobal = [8]\nlocal = [4]\n[[arg]]\nkind = 'buffer'\nbytes = 128\n";

fn interpret(dir: &Path) -> Command {
    let mut command = shrink(dir);
    command.args(["run", "input.spv", "--oracle", "interpreter", "--launch", "launch.toml", "--hex"]);
    command
}

fn assemble(dir: &Path, name: &str, text: &str) {
    fs::write(dir.join("text.spvasm"), text).unwrap();
    expect(0, Command::new(tool("spirv-as")).current_dir(dir).args(["text.spvasm", "-o", name]));
}

/// The text of a module, from a case in the form that twins.txt describes.
fn framed(case: &str) -> String {
    let (before, rest) = case.split_once("--\n").unwrap();
    let (body, functions) = rest.split_once("++\n").unwrap_or((rest, ""));
    let (annotations, globals): (Vec<_>, Vec<_>) = before.lines().partition(|line| line.starts_with("Op"));
    let frame = include_str!("../../interpreted/frame.spvasm");
    frame
        .replace("; ANNOTATIONS", &annotations.join("\n"))
        .replace("; GLOBALS", &globals.join("\n"))
        .replace("; BODY", body)
        + functions
}

fn prepare(dir: &Path, module: &str) {
    fs::write(dir.join("launch.toml"), LAUNCH).unwrap();
    assemble(dir, "input.spv", module);
}

fn first_word(hex: &str) -> Option<u32> {
    Some(u32::from_str_radix(hex.get(..8)?, 16).ok()?.swap_bytes())
}

#[test]
fn defined_kernels_print_their_expected_output() {
    for folder in [kernels("clean"), kernels("miscompiled")].concat() {
        let expected = fs::read_to_string(folder.join("expected.hex")).unwrap();
        assert_eq!(expect(0, &mut interpret(&folder)).stdout, expected, "{}", folder.display());
    }
}

#[test]
fn undefined_kernels_name_the_kind_the_instruction_and_the_work_item() {
    let cases = [
        ("barrier_divergence", "divergence", "OpControlBarrier", 4),
        ("branch_on_undef", "undefined value", "OpBranchConditional", 0),
        ("divide_by_zero", "division by zero", "OpSDiv", 5),
        ("endless_loop", "step budget", "Op", 11),
        ("global_oob_read", "out of bounds", "OpLoad", 15),
        ("local_race", "race", "OpStore", 1),
        ("uninit_private", "uninitialised", "OpStore", 3),
    ];
    assert_eq!(cases.len(), kernels("undefined").len());
    for (name, kind, instruction, item) in cases {
        let message =
            expect(1, interpret(&project("tests/kernels/undefined").join(name)).arg("--max-steps=100000")).stderr;
        for part in [&format!(": {kind}: "), instruction, &format!("work-item {item}")] {
            assert!(message.contains(part), "{name} lacks {part:?}: {message}");
        }
    }
}

#[needs::executable("spirv-as")]
#[test]
fn each_kind_is_refused_and_its_nearest_twin_runs() {
    let (dir, choice) = (tempdir().unwrap(), Regex::new(r"\{(.*?)\|(.*?)\}").unwrap());
    let mut failures = Vec::new();
    for pair in include_str!("../../interpreted/twins.txt").split("\n== ").skip(1) {
        let (heading, case) = pair.split_once('\n').unwrap();
        let (kind, value) = heading.split_once(" => ").unwrap();
        let [refused, twin] = ["$1", "$2"].map(|side| {
            prepare(dir.path(), &framed(&choice.replace_all(case, side)));
            interpret(dir.path()).arg("--max-steps=100000").output().unwrap()
        });
        let [message, complaint, hex] =
            [&refused.stderr, &twin.stderr, &twin.stdout].map(|text| String::from_utf8_lossy(text));
        let is_named = match refused.status.code() {
            Some(1) => message.contains(&format!("undefined behaviour: {kind}: ")),
            status => status == Some(2) && message.contains(kind) && message.contains("cannot run"),
        };
        if !is_named || first_word(&hex) != value.parse().ok() {
            failures.push(format!("== {pair}\nfirst: {message}\nsecond: {:?} {complaint}", first_word(&hex)));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[needs::executable("spirv-as")]
#[test]
fn addresses_of_32_bits_work_and_are_guarded() {
    let dir = tempdir().unwrap();
    let run = |status, stored: &str| {
        let body = format!(
            "--\n%a = OpConvertPtrToU %u32 %var\n%p = OpConvertUToPtr %pf %a\nOpStore %p {stored}\n%r = OpLoad %u32 %var\n"
        );
        let narrow = framed(&body).replace("Physical64", "Physical32").replace("%u64 3", "%u32 3");
        prepare(dir.path(), &narrow.replace("Extract %u64", "Extract %u32").replace("OpUConvert", "OpCopyObject"));
        expect(status, &mut interpret(dir.path()))
    };
    assert_eq!(first_word(&run(0, "%n7").stdout), Some(7));
    assert!(run(1, "%a").stderr.contains("address-dependent output"));
}

#[needs::executable("spirv-as")]
#[test]
fn the_tolerance_decides_whether_an_imprecise_float_may_be_output() {
    let dir = tempdir().unwrap();
    let quotient = "%a = OpConstant %f32 1\n%b = OpConstant %f32 3\n--\n%r = OpFDiv %f32 %a %b\n";
    prepare(dir.path(), &framed(quotient).replace("CrossWorkgroup %u32", "CrossWorkgroup %f32"));
    expect(0, &mut interpret(dir.path()));
    assert!(expect(1, interpret(dir.path()).args(["--tolerance", "0"])).stderr.contains("imprecise"));
}

#[needs::executable("spirv-as")]
#[test]
fn each_float_gets_the_bounds_that_the_specification_allows() {
    const CONSTANTS: &str = "%one = OpConstant %f32 1\n%three = OpConstant %f32 3\n%tenth = OpConstant %f32 0.1\n\
        %near = OpConstant %f32 0x1.001p+0\n%square = OpConstant %f32 0x1.002p+0\n";
    let (dir, mut failures) = (tempdir().unwrap(), Vec::new());
    for case in include_str!("../../interpreted/bounds.txt").split("\n== ").skip(1) {
        let (heading, body) = case.split_once('\n').unwrap();
        let (options, bounds) = heading.split_once("=> ").unwrap();
        prepare(
            dir.path(),
            &framed(&format!("{CONSTANTS}{body}")).replace("CrossWorkgroup %u32", "CrossWorkgroup %f32"),
        );
        let said = expect(0, interpret(dir.path()).args(["--options", options])).stderr;
        if said.split_once(" may be ").map_or("exact", |(_, bounds)| bounds.trim()) != bounds {
            failures.push(format!("== {case}\n{said}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[needs::executable("spirv-as")]
#[test]
fn a_local_argument_is_aligned_only_as_its_element_or_its_decoration_asks() {
    let dir = tempdir().unwrap();
    let run = |status, decoration: &str| {
        let body = "--\n%own = OpInBoundsPtrAccessChain %pl %local %lid\nOpStore %own %n7\n\
            OpControlBarrier %n2 %n2 %local_fence\n%r = OpLoad %u32 %local Aligned 16\n";
        let module = framed(&format!("{decoration}{body}")).replace("%void %pg", "%void %pg %pl");
        assemble(dir.path(), "input.spv", &module.replace("%entry =", "%local = OpFunctionParameter %pl\n%entry ="));
        fs::write(dir.path().join("launch.toml"), format!("{LAUNCH}[[arg]]\nkind = 'local'\nbytes = 16\n")).unwrap();
        expect(status, &mut interpret(dir.path()))
    };
    assert!(run(1, "").stderr.contains("misaligned"));
    assert_eq!(first_word(&run(0, "OpDecorate %local Alignment 16\n").stdout), Some(7));
}

#[needs::executable("spirv-as")]
#[test]
fn specialisation_constants_and_linked_modules_are_used() {
    let dir = tempdir().unwrap();
    let library = framed(
        "OpDecorate %f LinkageAttributes \"triple\" Export\n%unary = OpTypeFunction %u32 %u32\n--\n%r = OpCopyObject %u32 %n0\n++\n\
         %f = OpFunction %u32 None %unary\n%x = OpFunctionParameter %u32\n%l = OpLabel\n%y = OpIMul %u32 %x %n3\nOpReturnValue %y\nOpFunctionEnd\n",
    );
    assemble(dir.path(), "library.spv", &library);
    let module = framed(
        "OpDecorate %f LinkageAttributes \"triple\" Import\nOpDecorate %s SpecId 5\n%unary = OpTypeFunction %u32 %u32\n\
         %s = OpSpecConstant %u32 1\n%t = OpSpecConstantOp %u32 IAdd %s %n2\n--\n%r = OpFunctionCall %u32 %f %t\n++\n\
         %f = OpFunction %u32 None %unary\n%x = OpFunctionParameter %u32\nOpFunctionEnd\n",
    );
    prepare(dir.path(), &module);
    let run = |flags: &[&str]| {
        first_word(&expect(0, interpret(dir.path()).args(["--link", "library.spv"]).args(flags)).stdout)
    };
    assert_eq!(run(&[]), Some(9));
    assert_eq!(run(&["--spec-constant", "5=10"]), Some(36));
}

#[needs::executable("spirv-as")]
#[test]
fn sub_group_operations_see_the_work_items_that_are_there() {
    let dir = tempdir().unwrap();
    // The odd work-items vote in a branch of their own, and then all shuffle together.
    let case = "%v4 = OpTypeVector %u32 4\n--\n%bit = OpBitwiseAnd %u32 %id %n1\n%is_odd = OpIEqual %bool %bit %n1\n\
        OpBranchConditional %is_odd %odd %on\n%on = OpLabel\n%seen = OpPhi %u32 %n0 %entry %votes %odd\n\
        %r = OpGroupNonUniformShuffleXor %u32 %n3 %seen %n1\nOpBranch %end\n\
        %odd = OpLabel\n%ballot = OpGroupNonUniformBallot %v4 %n3 %true\n%votes = OpCompositeExtract %u32 %ballot 0\nOpBranch %on\n%end = OpLabel\n";
    prepare(dir.path(), &framed(case));
    for (size, votes) in [("2", 0b10), ("4", 0b1010)] {
        assert_eq!(first_word(&expect(0, interpret(dir.path()).args(["--sub-group-size", size])).stdout), Some(votes));
    }
}

#[needs::executable("spirv-as")]
#[test]
fn a_fault_names_its_source_line_by_either_kind_of_debug_information() {
    let dir = tempdir().unwrap();
    let globals = "%source = OpExtInst %void %debug DebugSource %file\n--\n";
    let debug_line = "%line = OpExtInst %void %debug DebugLine %source %n31 %n31 %n1 %n2";
    for (before, place) in [
        ("OpLine %file 12 3", " (k.cl:12) in"),
        (debug_line, " (k.cl:31) in"),
        (&debug_line.replace("%source", "%file"), " (k.cl:31) in"),
        ("OpLine %file 12 3\nOpNoLine", "` in"),
        ("OpLine %file 12 3\nOpBranch %next\n%next = OpLabel", "` in"),
    ] {
        let module = framed(&format!("{globals}{before}\n%r = OpUDiv %u32 %n1 %id\n"))
            .replace("%cl =", "%debug = OpExtInstImport \"NonSemantic.Shader.DebugInfo.100\"\n%cl =")
            .replace("OpDecorate %global_id", "%file = OpString \"k.cl\"\nOpDecorate %global_id");
        prepare(dir.path(), &module);
        let said = expect(1, &mut interpret(dir.path())).stderr;
        assert!(said.contains(&format!("{place} work-item 0")), "{said}");
    }
}

#[needs::executable("spirv-as")]
#[test]
fn a_short_float_keeps_its_bounds_however_it_is_rounded_and_stored() {
    // The quotient lies halfway between two bfloat16s.
    const QUOTIENT: &str = "%u16 = OpTypeInt 16 0\n%f16 = OpTypeFloat 16\n%shorts = OpTypeVector %u16 2\n\
        %ps = OpTypePointer CrossWorkgroup %u16\n%tie = OpConstant %f32 0x1.8180p+1\n%three = OpConstant %f32 3\n\
        %n16 = OpConstant %u32 16\n%bias = OpConstant %u32 0x7fff\n--\n%x = OpFDiv %f32 %tie %three\n";
    const ALONE: &str = "%place = OpBitcast %ps %last\nOpStore %place %short\n%r = OpCopyObject %u32 %n0\n";
    const PACKED: &str = "%pair = OpCompositeConstruct %shorts %short %short\n%r = OpBitcast %u32 %pair\n";
    let by_instruction = "%short = OpConvertFToBF16INTEL %u16 %x\n";
    let by_integers = "%bits = OpBitcast %u32 %x\n%top = OpShiftRightLogical %u32 %bits %n16\n\
        %odd = OpBitwiseAnd %u32 %top %n1\n%up = OpIAdd %u32 %odd %bias\n%sum = OpIAdd %u32 %bits %up\n\
        %high = OpShiftRightLogical %u32 %sum %n16\n%short = OpUConvert %u16 %high\n";
    let half = "OpDecorate %half FPRoundingMode RTZ\n%half = OpFConvert %f16 %x\n%short = OpBitcast %u16 %half\n";
    let dir = tempdir().unwrap();
    for (rounding, store, bounds) in [
        (by_instruction, ALONE, "1.0 to 1.0078125"),
        (by_instruction, PACKED, "1.0 to 1.0078125"),
        (by_integers, ALONE, "16256 to 16257"),
        (half, PACKED, "1.0 to 1.0068359"),
    ] {
        let (decoration, rounding) = rounding.split_at(rounding.find("%half =").unwrap_or(0));
        prepare(dir.path(), &framed(&[decoration, QUOTIENT, rounding, store].concat()));
        let said = expect(0, &mut interpret(dir.path())).stderr;
        assert!(said.contains(&format!("may be {bounds}\n")), "{rounding}{store}{said}");
        assert_eq!(said.contains("store one value to one place"), store == ALONE);
    }
}
