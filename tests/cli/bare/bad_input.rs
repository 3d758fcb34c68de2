//! Broken input is refused quickly, and what the grammar does not know is carried along exactly.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use rspirv::spirv::{MAGIC_NUMBER, Op};
use tempfile::tempdir;

use crate::support::{BINARY, expect, project, shrink, write_script};

const UNKNOWN_OPCODE: u32 = 60_000;

const UNKNOWN_ENUMERANT: u32 = 0x7ff0_0001;

/// An operand that no edit could make up.
const MARK: u32 = 0x5eed_cafe;

fn raw(opcode: u32, operands: &[u32]) -> Vec<u32> {
    [&[(operands.len() as u32 + 1) << 16 | opcode], operands].concat()
}

fn op(opcode: Op, operands: &[u32]) -> Vec<u32> {
    raw(opcode as u32, operands)
}

fn named(opcode: Op, operands: &[u32], name: &str) -> Vec<u32> {
    let padded = format!("{name}\0\0\0\0");
    let words = padded.as_bytes().as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
    op(opcode, &operands.iter().copied().chain(words).collect::<Vec<_>>())
}

fn encode(bound: u32, instructions: &[Vec<u32>], order: fn(u32) -> [u8; 4]) -> Vec<u8> {
    [MAGIC_NUMBER, 0x1_0400, 7, bound, 0].into_iter().chain(instructions.concat()).flat_map(order).collect()
}

fn decode(bytes: &[u8]) -> Vec<Vec<u32>> {
    let order = if bytes.starts_with(&MAGIC_NUMBER.to_be_bytes()) { u32::from_be_bytes } else { u32::from_le_bytes };
    let words: Vec<u32> = bytes.as_chunks().0.iter().map(|&word| order(word)).collect();
    let (mut rest, mut instructions) = (&words[5..], Vec::new());
    while let Some(first) = rest.first() {
        instructions.push(rest.split_off(..(first >> 16) as usize).unwrap().to_vec());
    }
    instructions
}

/// Within 256 MiB of address space and 5 seconds of CPU time.
#[track_caller]
fn assert_refused(folder: &Path, arguments: &[&str], words: &str) {
    let mut capped = Command::new("sh");
    capped.current_dir(folder).args(["-c", r#"ulimit -v 262144 && ulimit -t 5 && exec "$@""#, "sh", BINARY]);
    let message = expect(2, capped.args(arguments)).stderr;
    assert!(message.contains(words) && message.len() < 1000, "no {words:?} in:\n{message}");
}

#[track_caller]
fn assert_module_refused(bytes: &[u8], words: &str) {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("bad.spv"), bytes).unwrap();
    assert_refused(folder.path(), &["bad.spv", "--", "true"], words);
    assert!(!folder.path().join("bad.min.spv").exists());
}

#[test]
fn a_truncated_or_corrupt_module_is_refused() {
    let whole = fs::read(project("tests/kernels/clean/histogram/input.spv")).unwrap();
    for length in [4, 19, 24, 1001, whole.len() / 8 * 4, whole.len() - 4] {
        assert_module_refused(&whole[..length], "truncated");
    }
    let before_functions = decode(&whole).into_iter().take_while(|words| words[0] as u16 != Op::Function as u16);
    assert_module_refused(&whole[..20 + 4 * before_functions.flatten().count()], "lacks the function");
    assert_module_refused(&[], "empty");
    assert_module_refused(&[&whole[..20], &[0; 64]].concat(), "has no length");
    assert_module_refused(&encode(9, &[op(Op::TypeVoid, &[])], u32::to_le_bytes), "lacks an id");
    let unlabelled =
        [op(Op::TypeBool, &[1]), op(Op::Function, &[1, 2, 0, 3]), op(Op::Undef, &[1, 4]), op(Op::FunctionEnd, &[])];
    assert_module_refused(&encode(9, &unlabelled, u32::to_le_bytes), "has code but no OpLabel");
}

#[test]
fn huge_ids_are_refused() {
    assert_module_refused(&encode(u32::MAX, &[op(Op::TypeVoid, &[1])], u32::to_le_bytes), "ids reach 4294967295");
    assert_module_refused(&encode(2, &[op(Op::TypeVoid, &[1 << 31])], u32::to_le_bytes), "ids reach 2147483648");
}

#[test]
fn cyclic_types_and_constants_are_refused() {
    let cycles = [
        vec![op(Op::TypeStruct, &[1, 1])],
        vec![op(Op::TypeVector, &[1, 2, 4]), op(Op::TypeStruct, &[2, 1])],
        vec![op(Op::TypeStruct, &[1]), op(Op::ConstantComposite, &[1, 2, 2])],
    ];
    cycles.iter().for_each(|cycle| assert_module_refused(&encode(9, cycle, u32::to_le_bytes), "cyclic"));
}

#[test]
fn nesting_is_taken_up_to_the_limit_and_no_further() {
    let nested = |depth: u32| {
        let structs = (2..=depth + 1).map(|id| op(Op::TypeStruct, &[id, id - 1]));
        encode(depth + 2, &[op(Op::TypeBool, &[1])].into_iter().chain(structs).collect::<Vec<_>>(), u32::to_le_bytes)
    };
    for depth in [257, 200_000] {
        assert_module_refused(&nested(depth), "more than 256 levels");
    }
    let pairs = (2..60).map(|id| op(Op::TypeStruct, &[id, id - 1, id - 1]));
    let doubling: Vec<_> = [op(Op::TypeBool, &[1])].into_iter().chain(pairs).collect();
    assert_module_refused(&encode(60, &doubling, u32::to_le_bytes), "unfolds to more than");
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("deep.spv"), nested(256)).unwrap();
    expect(0, shrink(folder.path()).args(["check", "deep.spv", "--", "true"]));
}

#[test]
fn an_oversized_file_is_refused_unread_wherever_it_is_named() {
    let folder = tempdir().unwrap();
    File::create(folder.path().join("huge")).unwrap().set_len((1 << 30) + 1).unwrap();
    assert_refused(folder.path(), &["huge", "--", "true"], "limit is 1 GiB");

    fs::copy(project("tests/kernels/clean/histogram/input.spv"), folder.path().join("k.spv")).unwrap();
    fs::write(folder.path().join("k.toml"), "kernel = 'k'\nglobal = 1\narg = [{ kind = 'buffer', file = 'huge' }]")
        .unwrap();
    for flags in [
        "--oracle huge",
        "--oracle interpreter --launch huge",
        "--oracle interpreter --launch k.toml",
        "--oracle interpreter --global 4 --link huge",
    ] {
        let arguments: Vec<_> = ["check", "k.spv"].into_iter().chain(flags.split(' ')).collect();
        assert_refused(folder.path(), &arguments, "limit");
    }
}

#[test]
fn deeply_nested_toml_is_refused() {
    let folder = tempdir().unwrap();
    fs::copy(project("tests/kernels/clean/histogram/input.spv"), folder.path().join("k.spv")).unwrap();
    fs::write(folder.path().join("deep.toml"), format!("global = {}", "[".repeat(100_000))).unwrap();
    assert_refused(folder.path(), &["check", "k.spv", "--oracle", "deep.toml"], "line 1");
    assert_refused(folder.path(), &["check", "k.spv", "--oracle", "interpreter", "--launch", "deep.toml"], "line 1");
}

#[test]
fn a_module_that_cannot_be_read_keeps_its_folder_from_passing() {
    let (folder, whole) = (tempdir().unwrap(), fs::read(project("tests/kernels/clean/histogram/input.spv")).unwrap());
    fs::create_dir(folder.path().join("in")).unwrap();
    fs::write(folder.path().join("in/good.spv"), &whole).unwrap();
    fs::write(folder.path().join("in/cut"), &whole[..1000]).unwrap();
    let run = |status, words: &str| expect(status, shrink(folder.path()).args(words.split(' ')));
    let checked = run(2, "check in --json -- false").json();
    assert_eq!([&checked["module"], &checked["status"]], ["cut", "cannot-tell"]);
    assert_eq!([&checked["modules"][0]["status"], &checked["modules"][1]["status"]], ["passes", "cannot-tell"]);
    assert!(run(0, "check in -- true").stderr.contains("cut: cannot tell"));
    assert!(run(2, "in -- false").stderr.contains("cut cannot be read"));
    run(1, "check in --module good.spv -- false");
}

/// A kernel with debug info, a 64-bit switch, unknown enumerants, and two unknown instructions that hold [`MARK`].
/// Its ids leave gaps, so that renumbering is tempting.
fn exotic() -> Vec<Vec<u32>> {
    let [set, file, void, long, signature, one, kernel, x, entry, case, end, sum, odd, source] =
        std::array::from_fn(|index| 10 + 3 * index as u32);
    let [addresses, kernels, int64, physical_64, opencl, debug_source] = [4, 6, 11, 2, 2, 35];
    vec![
        op(Op::Capability, &[addresses]),
        op(Op::Capability, &[kernels]),
        op(Op::Capability, &[int64]),
        op(Op::Capability, &[UNKNOWN_ENUMERANT]),
        named(Op::Extension, &[], "SPV_NOBODY_future"),
        named(Op::ExtInstImport, &[set], "OpenCL.DebugInfo.100"),
        op(Op::MemoryModel, &[physical_64, opencl]),
        named(Op::EntryPoint, &[kernels, kernel], "k"),
        named(Op::String, &[file], "k.cl"),
        named(Op::Name, &[sum], "sum"),
        op(Op::Decorate, &[sum, UNKNOWN_ENUMERANT, one, 77]),
        op(Op::TypeVoid, &[void]),
        op(Op::TypeInt, &[long, 64, 0]),
        op(Op::TypeFunction, &[signature, void, long]),
        op(Op::Constant, &[long, one, 1, 0]),
        op(Op::ExtInst, &[void, source, set, debug_source, file]),
        op(Op::Function, &[void, kernel, 0, signature]),
        op(Op::FunctionParameter, &[long, x]),
        op(Op::Label, &[entry]),
        op(Op::Line, &[file, 3, 1]),
        // Both halves of the literal look like ids.
        op(Op::Switch, &[x, end, entry, end, case]),
        op(Op::Label, &[case]),
        op(Op::IAdd, &[long, sum, x, one]),
        raw(UNKNOWN_OPCODE, &[long, odd, sum, MARK]),
        raw(UNKNOWN_OPCODE + 1, &[odd, MARK]),
        op(Op::Branch, &[end]),
        op(Op::Label, &[end]),
        op(Op::Return, &[]),
        op(Op::FunctionEnd, &[]),
    ]
}

/// The result of reducing `input` under a script, which also keeps each candidate in `seen/`.
fn reduce(folder: &Path, input: &[u8], test: &str) -> Vec<u8> {
    fs::write(folder.join("in.spv"), input).unwrap();
    fs::create_dir(folder.join("seen")).unwrap();
    write_script(&folder.join("test.sh"), &format!("cp \"$1\" \"$(mktemp -p seen)\" && {test}"));
    expect(0, shrink(folder).args(["in.spv", "-j1", "--", "./test.sh"]));
    fs::read(folder.join("in.min.spv")).unwrap()
}

/// A test for a candidate that has this word.
fn holds(word: [u8; 4]) -> String {
    format!(r#"od -An -v -w4 -tx1 "$1" | tr -d ' ' | grep -qx {}"#, hex::encode(word))
}

#[test]
fn a_module_that_cannot_shrink_comes_back_byte_for_byte() {
    for order in [u32::to_le_bytes, u32::to_be_bytes] {
        let input = encode(99, &exotic(), order);
        assert_eq!(reduce(tempdir().unwrap().path(), &input, r#"cmp -s "$1" in.spv"#), input);
    }
}

#[test]
fn unknown_instructions_are_kept_exactly_or_deleted_whole() {
    let is_unknown = |words: &&Vec<u32>| words[0] & 0xffff >= UNKNOWN_OPCODE;
    let original = exotic();
    let [producer, consumer] = original.iter().filter(is_unknown).collect::<Vec<_>>()[..] else { panic!() };
    for order in [u32::to_le_bytes, u32::to_be_bytes] {
        let (folder, input) = (tempdir().unwrap(), encode(99, &original, order));
        let output = reduce(folder.path(), &input, &holds(order(producer[0])));
        assert_eq!(output[..4], input[..4], "the byte order stays");
        let result = decode(&output);
        assert!(result.len() <= original.len() * 2 / 3, "{result:x?}");
        assert_eq!(result.iter().filter(is_unknown).count(), 1);

        for file in fs::read_dir(folder.path().join("seen")).unwrap() {
            let candidate = decode(&fs::read(file.unwrap().path()).unwrap());
            for words in candidate.iter().filter(is_unknown) {
                assert!(words == producer || words == consumer, "{words:x?}");
            }
        }
    }
}

#[test]
fn an_instruction_that_lacks_operands_is_left_alone() {
    let mut instructions = exotic();
    instructions
        .iter_mut()
        .filter(|words| words[0] as u16 == Op::Switch as u16)
        .for_each(|words| *words = op(Op::Switch, &[]));
    let test = holds(op(Op::Switch, &[])[0].to_le_bytes());
    let output = reduce(tempdir().unwrap().path(), &encode(99, &instructions, u32::to_le_bytes), &test);
    assert!(decode(&output).len() < instructions.len());
}
