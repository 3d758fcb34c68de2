//! The interpreter moves and multiplies matrices as IGC's machine code does.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use regex::Regex;
use tempfile::{TempDir, tempdir};

use super::interpreter_imports::{disguise, reveal};
use crate::support::{expect, programs, shrink, tool};

const LAUNCH: &str = "kernel = 'main'\nglobal = [16]\nlocal = [16]\n\
    [[arg]]\nkind = 'buffer'\nfile = 'in.bin'\n[[arg]]\nkind = 'buffer'\nbytes = 16384\n";

const BLOCKS: &str = "OpCapability Subgroup2DBlockIOINTEL\nOpCapability Subgroup2DBlockTransformINTEL\n\
    OpCapability Subgroup2DBlockTransposeINTEL\nOpExtension \"SPV_INTEL_2d_block_io\"";

const PRODUCTS: &str = "OpCapability SubgroupMatrixMultiplyAccumulateINTEL\n\
    OpExtension \"SPV_INTEL_subgroup_matrix_multiply_accumulate\"";

const COOPERATIVE: &str = "OpCapability CooperativeMatrixKHR\nOpExtension \"SPV_KHR_cooperative_matrix\"";

/// `text` has global lines, then variables, then the body, with `--` between. `%n7` is the constant 7.
fn prepare(capabilities: &str, text: &str) -> TempDir {
    let dir = tempdir().unwrap();
    let parts = ["; GLOBALS", "; VARIABLES", "; BODY"].into_iter().zip(text.split("--"));
    let frame = include_str!("../../interpreted/matrices.spvasm").replace("; CAPABILITIES", capabilities);
    let module = parts.fold(frame, |module, (place, lines)| module.replace(place, lines));
    let numbers: BTreeSet<_> =
        Regex::new(r"%n(\d+)").unwrap().captures_iter(&module).map(|it| it[1].to_owned()).collect();
    let constants: String = numbers.iter().map(|number| format!("%n{number} = OpConstant %u32 {number}\n")).collect();
    fs::write(dir.path().join("input.spvasm"), module.replace("; NUMBERS", &constants)).unwrap();
    let assemble = ["--target-env", "spv1.4", "input.spvasm", "-o", "input.spv"];
    expect(0, Command::new(tool("spirv-as")).current_dir(&dir).args(assemble));
    // As a half, a bfloat16 or either end of a float, each of these is an ordinary number.
    let mut random = fastrand::Rng::with_seed(2);
    let halves = (0..8192).flat_map(|_| (random.u16(0x3c00..0x4100) | random.u16(..2) << 15).to_le_bytes());
    fs::write(dir.path().join("in.bin"), halves.collect::<Vec<_>>()).unwrap();
    fs::write(dir.path().join("launch.toml"), LAUNCH).unwrap();
    dir
}

fn command(dir: &TempDir, words: &str) -> Command {
    let mut command = shrink(dir.path());
    command.args(words.split(' ')).args(["input.spv", "--launch", "launch.toml"]);
    command
}

/// What the emulator finds wrong, or cannot tell.
fn disagreement(dir: &TempDir) -> Option<String> {
    let ours = expect(0, &mut command(dir, "run --hex")).stdout;
    assert!(ours.lines().last().unwrap().contains(|digit| digit != '0'));
    let mut check = command(dir, "check --oracle xe-emulator --device pvc");
    let ran = check.arg("--ocloc").arg(tool("ocloc-new")).output().unwrap();
    (ran.status.code() != Some(1)).then(|| String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()).into_owned())
}

#[track_caller]
fn assert_all_agree(capabilities: &str, texts: impl IntoIterator<Item = String>) {
    let failures = texts.into_iter().filter_map(|text| Some(disagreement(&prepare(capabilities, &text))? + &text));
    assert_eq!(failures.collect::<Vec<_>>().join("\n"), "");
}

#[needs::executable("spirv-as", "llvm-spirv-15", "spirv-val", "ocloc-new")]
#[test]
fn imports_of_intels_functions_agree() {
    let dir = prepare("", "");
    let module = programs::compile_edited(include_str!("../../interpreted/intel_imports.cl"), "-O1", disguise).unwrap();
    fs::write(dir.path().join("input.spv"), reveal(&module)).unwrap();
    fs::write(dir.path().join("launch.toml"), LAUNCH.replace("main", "subject")).unwrap();
    assert_eq!(disagreement(&dir), None);
}

/// `shape` is the element's size, the width, the height and the count. The block hangs over the region's corner.
fn block(instruction: &str, shape: [u32; 4], region: &str) -> String {
    let (bytes, sizes) = (shape.iter().product::<u32>() / 16, shape.map(|it| format!("%n{it}")).join(" "));
    let head = format!(
        "%corner = OpConstantComposite %v2 %n{} %n2\n%room = OpTypeArray %u32 %n{}\n%proom = OpTypePointer Function %room\n\
         %pf8 = OpTypePointer Function %u8\n--%var = OpVariable %proom Function\n--%private = OpBitcast %pf8 %var\n",
        72 / shape[0] / 4 * 4,
        bytes.div_ceil(4)
    );
    let access = format!("OpSubgroup2DBlock{instruction}INTEL {sizes}");
    match instruction {
        "Store" => {
            format!("{head}OpCopyMemorySized %var %source %n{bytes}\n{access} %private %out_bytes {region} %corner")
        }
        _ => format!("{head}{access} %in_bytes {region} %corner %private\nOpCopyMemorySized %own %var %n{bytes}"),
    }
}

#[needs::executable("spirv-as", "ocloc-new")]
#[test]
fn blocks_of_two_dimensions_agree() {
    let blocks = [
        ("Load", [4, 16, 8, 1]),
        ("Load", [4, 8, 8, 2]),
        ("Load", [2, 16, 16, 2]),
        ("Load", [1, 32, 8, 2]),
        ("LoadTransform", [2, 16, 16, 2]),
        ("LoadTransform", [1, 16, 32, 1]),
        ("LoadTranspose", [4, 8, 16, 1]),
        ("Store", [4, 16, 8, 1]),
        ("Store", [2, 16, 8, 1]),
        ("Store", [1, 32, 8, 1]),
    ];
    assert_all_agree(BLOCKS, blocks.map(|(instruction, shape)| block(instruction, shape, "%n96 %n9 %n128")));
}

#[needs::executable("spirv-as")]
#[test]
fn a_block_must_keep_to_the_extensions_limits() {
    for (region, complaint) in [
        ("%n32 %n9 %n128", "invalid operand: the width"),
        ("%n96 %n0 %n128", "invalid operand: the height"),
        ("%n96 %n9 %n104", "invalid operand: the pitch"),
        ("%n96 %narrow_id %n128", "divergence"),
        ("%n96 %n9 %n4096", "out of bounds"),
    ] {
        let said = expect(1, &mut command(&prepare(BLOCKS, &block("Load", [4, 16, 8, 1], region)), "run")).stderr;
        assert!(said.contains(complaint), "{said}");
    }
}

#[needs::executable("spirv-as", "ocloc-new")]
#[test]
fn intels_products_agree() {
    let product = |(inner, types, operands): (u32, [&str; 3], &str)| {
        let mut text = String::new();
        let distinct: BTreeSet<_> = types.into_iter().collect();
        for ty in distinct {
            let (element, lanes) = ty.split_once('x').unwrap();
            text += &format!("%{ty} = OpTypeVector %{element} {lanes}\n%p{ty} = OpTypePointer CrossWorkgroup %{ty}\n");
        }
        text += "----";
        for (index, ty) in types.into_iter().enumerate() {
            text += &format!(
                "%word{index} = OpInBoundsPtrAccessChain %pg %source %n{}\n%at{index} = OpBitcast %p{ty} %word{index}\n\
                 %m{index} = OpLoad %{ty} %at{index}\n",
                index * 8
            );
        }
        let sum = types[2];
        text + &format!(
            "%sum = OpSubgroupMatrixMultiplyAccumulateINTEL %{sum} %n{inner} %m0 %m1 %m2 {operands}\n\
             %to = OpBitcast %p{sum} %own\nOpStore %to %sum"
        )
    };
    let products = [
        (32, ["u16x8", "u32x8", "u32x8"], "MatrixAPackedInt8INTEL|MatrixBPackedInt8INTEL|MatrixASignedComponentsINTEL"),
        (64, ["u16x4", "u32x8", "u32x4"], "MatrixAPackedInt4INTEL|MatrixBPackedInt4INTEL|MatrixBSignedComponentsINTEL"),
        (16, ["u16x8", "u32x8", "f32x8"], "MatrixAPackedFloat16INTEL|MatrixBPackedFloat16INTEL"),
        (16, ["u16x2", "u32x8", "f32x2"], "MatrixAPackedBFloat16INTEL|MatrixBPackedBFloat16INTEL"),
        (
            16,
            ["u16x8", "u32x8", "u16x8"],
            "MatrixAPackedBFloat16INTEL|MatrixBPackedBFloat16INTEL|MatrixCBFloat16INTEL|MatrixResultBFloat16INTEL",
        ),
        (8, ["f32x4", "f32x8", "f32x8"], "MatrixATF32INTEL|MatrixBTF32INTEL"),
    ];
    assert_all_agree(PRODUCTS, products.map(product));
}

/// Multiplies a matrix of 8 by `inner` with one that has this layout, and runs `then` on the sum in %var.
fn cooperative(factor: &str, sum: &str, inner: u32, layout: u32, operands: &str, then: &str) -> String {
    format!(
        "%A = OpTypeCooperativeMatrixKHR %{factor} %n3 %n8 %n{inner} %n0\n%B = OpTypeCooperativeMatrixKHR %{factor} %n3 %n{inner} %n16 %n1\n\
         %C = OpTypeCooperativeMatrixKHR %{sum} %n3 %n8 %n16 %n2\n%pC = OpTypePointer Function %C\n\
         %pe = OpTypePointer Function %{sum}\n%two = OpConstant %{sum} 2\n--%var = OpVariable %pC Function\n--\
         %a = OpCooperativeMatrixLoadKHR %A %in_bytes %n0 %n64 None\n%b = OpCooperativeMatrixLoadKHR %B %in_bytes %n{layout} %n128 None\n\
         %c = OpCompositeConstruct %C %two\n%d = OpCooperativeMatrixMulAddKHR %C %a %b %c {operands}\nOpStore %var %d\n{then}\n\
         %e = OpLoad %C %var\nOpCooperativeMatrixStoreKHR %out %e %n0 %n32 None"
    )
}

#[needs::executable("spirv-as", "ocloc-new")]
#[test]
fn cooperative_matrices_agree() {
    let signed = "MatrixASignedComponentsKHR|MatrixBSignedComponentsKHR";
    let texts = [
        cooperative("f16", "f32", 16, 0, "", ""),
        cooperative("f16", "f32", 16, 1, "", ""),
        cooperative("f16", "f32", 16, 2, "", ""),
        cooperative("u8", "u32", 32, 2, signed, ""),
        cooperative("u8", "u32", 32, 2, "", ""),
        // DPC++'s operand for bfloat16.
        cooperative("u16", "f32", 16, 2, "!0x40", ""),
    ];
    assert_all_agree(COOPERATIVE, texts);
}

#[needs::executable("spirv-as")]
#[test]
fn the_output_may_not_depend_on_who_holds_an_element() {
    let set = |index| format!("%at{index} = OpAccessChain %pe %var %n{index}\nOpStore %at{index} %two\n");
    let setting =
        |count| prepare(COOPERATIVE, &cooperative("u8", "u32", 32, 0, "", &(0..count).map(set).collect::<String>()));
    assert!(expect(1, &mut command(&setting(7), "run")).stderr.contains("matrix elements: "));
    assert!(expect(0, &mut command(&setting(8), "run --hex")).stdout.contains(&"02000000".repeat(16)));
}
