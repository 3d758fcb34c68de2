//! What a person would call the result of an instruction.

use rspirv::spirv::{BuiltIn, Decoration, Dim, StorageClass};

use super::operands::scalar;
use super::{Names, vocabulary};
use crate::spirv::{Id, Instruction, Module, Op};

const LONGEST: usize = 20;
/// The module's own name for something is worth a few more letters.
const LONGEST_GIVEN: usize = 28;

/// A valid name that need not be unique. One that ends in `#` is always numbered. `names` has the earlier ones.
pub fn role(module: &Module, definition: &Instruction, names: &Names) -> String {
    let id = definition.result;
    let derived = || {
        let name = match definition.op {
            op if op.is_type() => type_name(module, definition, names),
            op if op.is_constant() || op == Op::Undef => constant_name(module, definition, names),
            _ => value_name(module, definition, names),
        };
        name.filter(|name| name.len() <= LONGEST)
    };
    built_in(module, id).or_else(|| given(module, id)).or_else(derived).unwrap_or_else(|| of_opcode(definition))
}

fn built_in(module: &Module, id: Id) -> Option<String> {
    use BuiltIn::*;
    let name = match BuiltIn::from_u32(module.decoration(id, Decoration::BuiltIn)?.word(2))? {
        GlobalInvocationId => "gid",
        LocalInvocationId => "lid",
        WorkgroupId => "group_id",
        WorkgroupSize => "local_size",
        EnqueuedWorkgroupSize => "enqueued_size",
        NumWorkgroups => "groups",
        LocalInvocationIndex => "local_linear_id",
        SubgroupLocalInvocationId => "lane",
        other => return Some(snake_case(&format!("{other:?}"))).filter(|name| name.len() <= LONGEST),
    };
    Some(name.into())
}

/// From the name of an entry point, a symbol or an `OpName`, if that is short.
fn given(module: &Module, id: Id) -> Option<String> {
    let entry = module.users(id).find(|(_, user)| user.op == Op::EntryPoint && user.word(1) == id);
    let entry = entry.map(|(_, entry)| entry.string(2).0);
    let name = entry.or_else(|| module.name(id)).or_else(|| Some(module.linkage(id)?.name))?;
    let name = unmangled(&name).unwrap_or(&name);
    let name =
        ["__spirv_ocl_", "__spirv_", "struct.", "class."].iter().fold(name, |it, tag| it.trim_start_matches(tag));
    let words: Vec<_> = name.split(|it: char| !it.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let is_plain = |it: &String| it.len() <= LONGEST_GIVEN && it.starts_with(|first: char| first.is_ascii_alphabetic());
    Some(words.join("_")).filter(|_| !name.starts_with("_Z")).filter(is_plain)
}

/// The `fma` of `_Z3fmafff`, or the `Sum` of SYCL's `_ZTS3Sum`.
fn unmangled(symbol: &str) -> Option<&str> {
    let rest = symbol.strip_prefix("_Z")?.trim_start_matches(['T', 'S', 'L']);
    let (length, rest) = rest.split_at(rest.find(|it: char| !it.is_ascii_digit())?);
    rest.get(..length.parse().ok()?)
}

fn type_name(module: &Module, ty: &Instruction, names: &Names) -> Option<String> {
    let (first, second) = (ty.word(0), ty.word(1));
    Some(match ty.op {
        Op::TypeInt if second == 0 && module.is_structured() => format!("u{first}"),
        Op::TypeInt => format!("i{first}"),
        Op::TypeFloat if ty.operands.len() == 1 => format!("f{first}"),
        Op::TypeFloat => format!("{}{first}", if second == 0 { "bf" } else { "fp" }),
        Op::TypeVector => format!("v{second}{}", names.get(first)?),
        Op::TypeMatrix => format!("m{second}{}", names.get(first)?),
        Op::TypeArray => format!("{}_x{}", names.get(first)?, module.constant_bits(second)?),
        Op::TypeImage => match Dim::from_u32(second)? {
            Dim::Dim1D | Dim::Dim2D | Dim::Dim3D => format!("image{}d", second + 1),
            _ => return None,
        },
        Op::TypePointer | Op::TypeUntypedPointerKHR => {
            let space = match StorageClass::from_u32(first)? {
                StorageClass::CrossWorkgroup => "global".into(),
                StorageClass::Workgroup => "local".into(),
                StorageClass::UniformConstant => "const".into(),
                StorageClass::Function if !module.is_structured() => "private".into(),
                StorageClass::StorageBuffer => "buffer".into(),
                other => snake_case(&format!("{other:?}")),
            };
            let pointee = names.get(second).filter(|pointee| space.len() + pointee.len() < LONGEST);
            format!("{space}_{}", pointee.unwrap_or("ptr"))
        }
        _ => return None,
    })
}

fn constant_name(module: &Module, constant: &Instruction, names: &Names) -> Option<String> {
    let ty = constant.result_type;
    let is_scalar = module.def(ty).is_some_and(|ty| matches!(ty.op, Op::TypeInt | Op::TypeFloat));
    let value = match constant.op {
        Op::Constant => number_name(module, constant)?,
        Op::ConstantNull if is_scalar => "0".into(),
        Op::ConstantNull if module.pointee(ty).is_some() => return None,
        Op::ConstantNull => "zero".into(),
        Op::Undef => "undef".into(),
        Op::ConstantComposite => "const".into(),
        _ => return None,
    };
    Some(format!("{}_{value}", names.get(ty)?))
}

/// `7`, `m1` or `0_5`.
fn number_name(module: &Module, constant: &Instruction) -> Option<String> {
    const LONGEST_NUMBER: usize = 10;
    const NEAR_ZERO: u64 = 1024;
    let words: Vec<_> = constant.words_from(0).collect();
    let (text, _) = scalar(module, constant.result_type, &words)?;
    let width = module.def(constant.result_type)?.word(0);
    let below_zero = text.parse::<u64>().ok().filter(|_| width >= 32).map(|it| (u64::MAX >> (64 - width)) - it);
    let text = below_zero.filter(|&it| it < NEAR_ZERO).map_or(text, |it| format!("-{}", it + 1));
    let name = text.trim_end_matches(".0").replace('-', "m").replace('.', "_").to_lowercase();
    Some(if name.len() <= LONGEST_NUMBER { name } else { "const".into() })
}

fn value_name(module: &Module, value: &Instruction, names: &Names) -> Option<String> {
    let position = module.position(value.result)?;
    // Outside the entry points, a function's name tells its parameters and its entry from those of the others.
    let within = |name: &str| {
        let function = module.function_at(position)?.id;
        let owner = names.get(function).filter(|owner| owner.len() + name.len() < LONGEST);
        let owner = owner.filter(|_| !module.is_entry_point(function));
        Some(owner.map_or_else(|| name.into(), |owner| format!("{owner}_{name}")))
    };
    let loaded_built_in = |load: &Instruction| {
        let is_input = |variable: &&Instruction| variable.op == Op::Variable && load.op == Op::Load;
        built_in(module, module.def(load.word(0)).filter(is_input)?.result)
    };
    match value.op {
        Op::ExtInstImport => Some(if value.string(0).0.contains(".std") { "std" } else { "ext" }.into()),
        Op::Function if module.is_entry_point(value.result) => Some("kernel".into()),
        Op::FunctionParameter => {
            within(&format!("arg{}", module.function_at(position)?.parameters.binary_search(&position).ok()?))
        }
        Op::Label if module.function_at(position)?.block_index(position) == Some(0) => within("entry"),
        Op::Load => {
            let lanes = module.lanes(value.result_type).1;
            Some(format!("{}_{}", loaded_built_in(value)?, if lanes == 3 { "xyz" } else { "val" }))
        }
        Op::CompositeExtract => {
            let axis = ["x", "y", "z", "w"].get(value.word(1) as usize)?;
            Some(format!("{}_{axis}", loaded_built_in(module.def(value.word(0))?)?))
        }
        Op::ExtInst => {
            let (name, _) = vocabulary::extended(&module.def(value.word(0))?.string(0).0, value.word(1), 0)?;
            Some(snake_case(&name)).filter(|name| name.starts_with(|first: char| first.is_ascii_alphabetic()))
        }
        _ => None,
    }
}

fn of_opcode(definition: &Instruction) -> String {
    use Op::*;
    let within = |first, last| definition.is_within(first, last);
    let name = match definition.op {
        _ if !definition.is_known() => "unknown",
        Label => "bb#",
        Function => "func",
        TypeFunction => "fn",
        TypeRuntimeArray => "array",
        String => "str",
        Variable | UntypedVariableKHR => "var",
        FunctionCall | FunctionPointerCallINTEL | AsmCallINTEL => "call",
        Load => "val",
        AccessChain | InBoundsAccessChain | PtrAccessChain | InBoundsPtrAccessChain | ConvertUToPtr => "ptr",
        ConvertPtrToU => "addr",
        Bitcast | PtrCastToGeneric | GenericCastToPtr | GenericCastToPtrExplicit => "cast",
        IAdd | FAdd => "sum",
        ISub | FSub => "diff",
        IMul | FMul | VectorTimesScalar => "prod",
        UDiv | SDiv | FDiv => "quot",
        SNegate | FNegate => "neg",
        ShiftLeftLogical => "shl",
        ShiftRightLogical | ShiftRightArithmetic => "shr",
        BitwiseAnd | LogicalAnd => "and",
        BitwiseOr | LogicalOr => "or",
        BitwiseXor => "xor",
        Not | LogicalNot => "not",
        Select => "sel",
        CompositeExtract | VectorExtractDynamic => "elem",
        CompositeInsert | VectorInsertDynamic => "ins",
        CompositeConstruct => "parts",
        VectorShuffle => "shuffle",
        CopyObject => "copy",
        ConstantTrue => "true",
        ConstantFalse => "false",
        ConstantNull => "null",
        ConstantSampler => "sampler_const",
        ImageRead => "texel",
        ExtInst => "info",
        _ if definition.is_spec_constant() => "spec",
        op if op.is_constant() => "const",
        _ if within(UMod, FMod) => "rem",
        _ if definition.name().contains("Convert") => "conv",
        _ if within(LogicalEqual, FUnordGreaterThanEqual) => "cond",
        _ if within(ImageSampleImplicitLod, ImageDrefGather) => "texel",
        _ if within(AtomicLoad, AtomicXor) => "old",
        op => return last_words(&snake_case(format!("{op:?}").trim_start_matches("Type"))),
    };
    name.into()
}

/// `SubgroupBlockReadINTEL` becomes `subgroup_block_read`.
fn snake_case(name: &str) -> String {
    let stem = ["INTEL", "ALTERA", "KHR", "EXT", "NV", "AMD"].iter().fold(name, |name, it| name.trim_end_matches(it));
    let mut snake = String::new();
    for (at, letter) in stem.char_indices() {
        let is_lower = |at: usize| stem.as_bytes().get(at).is_some_and(u8::is_ascii_lowercase);
        if at > 0 && letter.is_ascii_uppercase() && (is_lower(at - 1) || is_lower(at + 1)) {
            snake.push('_');
        }
        snake.push(letter.to_ascii_lowercase());
    }
    snake
}

/// As many as are short enough, since an opcode's name starts with its family.
fn last_words(name: &str) -> String {
    let starts = name.match_indices('_').map(|(at, _)| at + 1);
    [0].into_iter().chain(starts).map(|at| &name[at..]).find(|rest| rest.len() <= LONGEST - 4).unwrap_or("val").into()
}
