use std::path::Path;

use rspirv::grammar::{INSTRUCTION_TABLE, LogicalOperand, OperandKind as Kind, OperandQuantifier, ext_inst_table};

use super::*;
use crate::process::Command;
use crate::spirv::tools::{Style, assemble, disassemble, disassemble_edit};
use crate::spirv::{Operand, Patch, Sweep};

const KERNEL: &str = r#"OpCapability Addresses; OpCapability Kernel; OpCapability Int64
    %1 = OpExtInstImport "OpenCL.std"; OpMemoryModel Physical64 OpenCL; OpEntryPoint Kernel %2 "_ZTS5scale" %3
    OpDecorate %3 BuiltIn GlobalInvocationId
    %4 = OpTypeVoid; %5 = OpTypeInt 64 0; %6 = OpTypeVector %5 3; %7 = OpTypePointer Input %6; %8 = OpTypeFloat 32
    %9 = OpTypePointer CrossWorkgroup %8; %10 = OpTypeFunction %4 %9 %8; %11 = OpConstant %8 -0.5
    %3 = OpVariable %7 Input
    %2 = OpFunction %4 None %10; %12 = OpFunctionParameter %9; %13 = OpFunctionParameter %8; %14 = OpLabel
    %15 = OpLoad %6 %3; %16 = OpCompositeExtract %5 %15 1; %17 = OpInBoundsPtrAccessChain %9 %12 %16; OpBranch %18
    %18 = OpLabel; %19 = OpFAdd %8 %13 %11; %20 = OpFAdd %8 %19 %19; %21 = OpExtInst %8 %1 sqrt %20
    OpStore %17 %21 Aligned 4; OpReturn; OpFunctionEnd"#;

fn kernel() -> Module {
    assemble(&KERNEL.replace(';', "\n")).unwrap()
}

fn code(text: &str) -> Vec<&str> {
    text.lines().map(str::trim).filter(|line| !line.starts_with(';')).collect()
}

/// The module as it would be read from a file.
fn reread(instructions: Vec<Instruction>) -> Module {
    let mut module = Module::of(instructions);
    module.header.version = 0x1_0600;
    Module::from_bytes(&module.to_bytes()).unwrap()
}

fn instruction(op: Op, ty: Id, result: Id, words: &[u32]) -> Instruction {
    Instruction::new(op, ty, result, words.iter().map(|&word| Operand::Literal(word)))
}

/// What is wrong with the first draft of the module's text, for each spirv-as on PATH: they are often years apart.
fn faults(module: &Module) -> Vec<String> {
    let assemblers: Vec<_> = which::which_all("spirv-as").unwrap().collect();
    let run = |program: &Path, names: &Names, flags: &[&str]| {
        let text = print(module, names, &FxHashSet::default());
        let environment = format!("spv1.{}", module.version().1);
        let args = [flags, &["--target-env", &environment, "-o", "-", "-"]].concat();
        let output = Command::new(program).args(args).stdin(text.as_bytes()).whole_stdout().run().unwrap();
        let error = String::from_utf8_lossy(&output.stderr).into_owned();
        Module::from_bytes(&output.stdout).map_err(|_| format!("{}: {error}", program.display()))
    };
    let words = |module: &Module| {
        let all = module.instructions().iter();
        all.map(|it| (it.opcode(), it.result_type, it.result, it.words_from(0).collect::<Vec<_>>())).collect::<Vec<_>>()
    };
    let keep = ["--preserve-numeric-ids"];
    let check = |program: &Path| {
        let numbered = run(program, &Names::default(), &keep)?;
        let differs = words(module).into_iter().zip(words(&numbered)).find(|(own, other)| own != other);
        if differs.is_some() || numbered.instructions().len() != module.instructions().len() {
            return Err(format!("{}: {differs:?}", program.display()));
        }
        let named = run(program, &Names::of(module, module), &keep[..usize::from(module.needs_numeric_ids())])?;
        let has_guesses = |it: &Module| it.instructions().iter().any(|it| it.pinned().next().is_some());
        let is_same = match has_guesses(module) || has_guesses(&named) {
            true => named.word_count() == module.word_count(),
            false => words(&named.with_compact_ids()) == words(&module.clone().with_compact_ids()),
        };
        if is_same { Ok(()) } else { Err(format!("{}: names change the module", program.display())) }
    };
    assemblers.iter().filter_map(|program| check(program).err()).collect()
}

#[needs::executable("spirv-as")]
#[test]
fn ids_are_named_by_role() {
    let expected = r#"OpCapability Addresses; OpCapability Kernel; OpCapability Int64
        %std = OpExtInstImport "OpenCL.std"; OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %scale "_ZTS5scale" %gid; OpDecorate %gid BuiltIn GlobalInvocationId
        %void = OpTypeVoid; %i64 = OpTypeInt 64 0; %v3i64 = OpTypeVector %i64 3
        %input_v3i64 = OpTypePointer Input %v3i64; %f32 = OpTypeFloat 32
        %global_f32 = OpTypePointer CrossWorkgroup %f32; %fn = OpTypeFunction %void %global_f32 %f32
        %f32_m0_5 = OpConstant %f32 -0.5; %gid = OpVariable %input_v3i64 Input
        %scale = OpFunction %void None %fn; %arg0 = OpFunctionParameter %global_f32; %arg1 = OpFunctionParameter %f32
        %entry = OpLabel; %gid_xyz = OpLoad %v3i64 %gid; %gid_y = OpCompositeExtract %i64 %gid_xyz 1
        %ptr = OpInBoundsPtrAccessChain %global_f32 %arg0 %gid_y; OpBranch %bb1
        %bb1 = OpLabel; %sum = OpFAdd %f32 %arg1 %f32_m0_5; %sum2 = OpFAdd %f32 %sum %sum
        %sqrt = OpExtInst %f32 %std sqrt %sum2; OpStore %ptr %sqrt Aligned 4; OpReturn; OpFunctionEnd"#;
    assert_eq!(code(&disassemble(&kernel(), Style::Readable).unwrap()), code(&expected.replace(';', "\n")));
}

#[needs::executable("spirv-as")]
#[test]
fn an_edit_renames_only_what_has_become_something_else() {
    let base = kernel();
    let new_lines = |edit: &dyn Fn(&mut Patch)| {
        let mut patch = Patch::new(&base);
        edit(&mut patch);
        let before = disassemble(&base, Style::Readable).unwrap();
        let after = disassemble_edit(&patch.finish(Sweep::Dead), &base, Style::Readable).unwrap();
        code(&after).into_iter().filter(|line| !code(&before).contains(line)).collect::<Vec<_>>().join("; ")
    };
    let at = |id| base.position(id).unwrap();
    assert_eq!(new_lines(&|patch| patch.substitute(at(19), 13)), "%sum2 = OpFAdd %f32 %arg1 %arg1");
    assert_eq!(
        new_lines(&|patch| patch.edit(at(11)).operands[0] = Operand::Literal(2f32.to_bits())),
        "%f32_2 = OpConstant %f32 2.0; %sum = OpFAdd %f32 %arg1 %f32_2"
    );
}

#[needs::executable("spirv-as")]
#[test]
fn new_words_are_numbers_with_their_meaning_and_renamed_ones_keep_their_first_name() {
    let mut instructions = kernel().into_instructions();
    let at = instructions.iter().position(|it| it.result == 16).unwrap();
    instructions.insert(at, instruction(Op::RoundFToTF32INTEL, 8, 22, &[13]));
    instructions.insert(7, instruction(Op::Decorate, NO_ID, NO_ID, &[17, 6442, 0, 1]));
    instructions.insert(0, instruction(Op::Capability, NO_ID, NO_ID, &[5844]));
    let module = reread(instructions);
    let text = disassemble(&module, Style::Readable).unwrap();
    for line in [
        "OpCapability ArbitraryPrecisionIntegersINTEL",
        "OpDecorate %ptr !6442 0 1 ; CacheControlLoadINTEL 0 CachedINTEL",
        "!0x0004003d %v3i64 %gid_xyz %gid ; %gid_xyz = OpLoad %v3i64 %gid",
        "!0x0004191a %f32 %round_f_to_tf32 %arg1 ; %round_f_to_tf32 = OpRoundFToTF32INTEL %f32 %arg1",
    ] {
        assert!(code(&text).contains(&line), "{text}");
    }
    assert_eq!(faults(&module), [""; 0]);
}

/// The least that `operands` take, with `%1` for each id.
fn least(operands: &[LogicalOperand]) -> Vec<u32> {
    let required = operands.iter().filter(|operand| operand.quantifier == OperandQuantifier::One);
    let word = |operand: &LogicalOperand| match operand.kind {
        Kind::IdResultType | Kind::IdResult => None,
        Kind::IdRef | Kind::IdScope | Kind::IdMemorySemantics => Some(1),
        _ => Some(0),
    };
    required.filter_map(word).collect()
}

#[needs::executable("spirv-as")]
#[test]
fn every_assembler_reads_every_word_of_the_grammar() {
    let mut all = vec![instruction(Op::TypeInt, NO_ID, 1, &[32, 0])];
    let mut add = |op: Op, words: &[u32]| {
        let has = |kind| grammar::lookup(op as u16).unwrap().operands.iter().any(|operand| operand.kind == kind);
        let result = if has(Kind::IdResult) { all.len() as Id + 1 } else { NO_ID };
        all.push(instruction(op, Id::from(has(Kind::IdResultType)), result, words));
        // This also keeps a raw line from spreading to the one before it.
        all.push(instruction(if op == Op::Function { Op::FunctionEnd } else { Op::Nop }, NO_ID, NO_ID, &[]));
        result
    };
    for entry in INSTRUCTION_TABLE.iter() {
        add(entry.opcode, &least(entry.operands));
        add(Op::SpecConstantOp, &[&[entry.opcode as u32], &least(entry.operands)[..]].concat());
    }
    let places: [(Kind, Op, &[u32], &[u32]); 15] = [
        (Kind::Capability, Op::Capability, &[], &[]),
        (Kind::Decoration, Op::Decorate, &[1], &[]),
        (Kind::BuiltIn, Op::Decorate, &[1, 11], &[]),
        (Kind::FunctionParameterAttribute, Op::Decorate, &[1, 38], &[]),
        (Kind::FPFastMathMode, Op::Decorate, &[1, 40], &[]),
        (Kind::ExecutionMode, Op::ExecutionMode, &[1], &[]),
        (Kind::ExecutionModel, Op::EntryPoint, &[], &[1, 0]),
        (Kind::SourceLanguage, Op::Source, &[], &[0]),
        (Kind::StorageClass, Op::TypePointer, &[], &[1]),
        (Kind::Dim, Op::TypeImage, &[1], &[0; 5]),
        (Kind::GroupOperation, Op::GroupIAdd, &[1], &[1]),
        (Kind::FunctionControl, Op::Function, &[], &[1]),
        (Kind::LoopControl, Op::LoopMerge, &[1, 1], &[]),
        (Kind::MemoryAccess, Op::Load, &[1], &[]),
        (Kind::ImageOperands, Op::ImageRead, &[1, 1], &[]),
    ];
    for (kind, op, before, after) in places {
        let words = (0..7000).chain((13..32).map(|bit| 1 << bit));
        for word in words.filter(|&word| vocabulary::enumerant(kind, word).is_some()) {
            let values = grammar::enumerants(kind, word).flatten();
            let parameters: Vec<_> = values.flat_map(|value| least(&value.additional_operands())).collect();
            add(op, &[before, &[word], &parameters, after].concat());
        }
    }
    let debug_sets = ["DebugInfo", "OpenCL.DebugInfo.100", "NonSemantic.Shader.DebugInfo.100"];
    for name in ["OpenCL.std", "GLSL.std.450", "NonSemantic.DebugPrintf"].into_iter().chain(debug_sets) {
        let set = add(Op::ExtInstImport, &Operand::string(name).map(Operand::word).collect::<Vec<_>>());
        for entry in ext_inst_table(name).unwrap().iter() {
            add(Op::ExtInst, &[&[set, entry.opcode.into()], &least(entry.operands)[..]].concat());
        }
    }
    assert_eq!(faults(&reread(all)), [""; 0]);
}

#[needs::executable("spirv-as")]
#[test]
fn numbers_and_strings_keep_their_bits() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut all = Vec::new();
    let ints = [[1, 0], [4, 0], [8, 1], [16, 0], [32, 1], [48, 0], [64, 0], [64, 1], [128, 0]];
    let floats = [&[16][..], &[32], &[64], &[16, 0]].map(|words| (Op::TypeFloat, words));
    for (op, words) in ints.iter().map(|words| (Op::TypeInt, &words[..])).chain(floats) {
        let ty = all.len() as Id + 1;
        all.push(instruction(op, NO_ID, ty, words));
        let declared = Module::of(all.clone());
        let edges = [0, 1, u64::MAX, 1 << 15, 1 << 31, 1 << 63, 0x7c00, 0x7f80_0000, 0x7f7f_ffff, 0x7ff << 52];
        for bits in edges.into_iter().chain(std::iter::repeat_with(|| random.u64(..)).take(200)) {
            all.push(Instruction::new(Op::Constant, ty, all.len() as Id + 1, declared.literal(ty, bits)));
        }
    }
    for text in ["", "a \"b\" \\ ; c", "two\r\nlines", "größe", "12", "%x = OpNop"] {
        all.push(Instruction::new(Op::String, NO_ID, all.len() as Id + 1, Operand::string(text)));
    }
    for words in [&[0xff61][..], &[0x6100_0061], &[0x6161_610a]] {
        all.push(instruction(Op::String, NO_ID, all.len() as Id + 1, words));
    }
    assert_eq!(faults(&reread(all)), [""; 0]);
}

#[needs::executable("spirv-as")]
#[test]
fn a_damaged_module_is_still_text() {
    let (bytes, mut random, mut tried) = (kernel().to_bytes(), fastrand::Rng::with_seed(1), 0);
    while tried < 100 {
        let mut bytes = bytes.clone();
        for _ in 0..4 {
            let at = 4 * random.usize(5..bytes.len() / 4) + random.usize(..2);
            bytes[at] = if random.bool() { random.u8(..24) } else { random.u8(..) };
        }
        let Ok(module) = Module::from_bytes(&bytes) else { continue };
        tried += 1;
        let again = assemble(&disassemble(&module, Style::RawIds).unwrap()).unwrap();
        assert_eq!(again.to_bytes()[20..], bytes[20..]);
        disassemble(&module, Style::Readable).unwrap();
    }
}

/// `SPIRV_SHRINK_MODULES=DIR` takes the `.spv` files under DIR in place of the project's own.
#[needs::executable("spirv-as")]
#[test]
fn every_assembler_reads_real_modules() {
    let own = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples");
    let files = walkdir::WalkDir::new(std::env::var_os("SPIRV_SHRINK_MODULES").map_or(own, Into::into));
    let paths = files.into_iter().map(|entry| entry.unwrap().into_path());
    let paths: Vec<_> = paths.filter(|path| path.extension().is_some_and(|extension| extension == "spv")).collect();
    let check = |path: &Path| faults(&Module::read(path).unwrap()).pop().map(|it| format!("{}: {it}", path.display()));
    let faults: Vec<_> = paths.iter().filter_map(|path| check(path)).collect();
    assert!(!paths.is_empty() && faults.is_empty(), "of {}:\n{}", paths.len(), faults.join("\n"));
}
