//! The names of opcodes and enumerants, and which of them spirv-as 2023.1 knows. It is that of Debian 12, and has the
//! grammar of SDK 1.3.239. A name that comes with `true` is known to it and to current releases.

use std::ops::RangeInclusive;

use rspirv::binary::Disassemble;
use rspirv::dr::Operand as Enumerant;
use rspirv::grammar::{OperandKind as Kind, OperandQuantifier, ext_inst_table};
use rspirv::spirv;

use crate::spirv::{Op, grammar};

type Numbers = &'static [RangeInclusive<u32>];

/// Those that were added later, and those whose operands the grammar has since corrected.
#[rustfmt::skip]
const NEW_OPCODES: Numbers = &[
    4160..=4190, 4417..=4420, 4423..=4427, 4433..=4434, 4456..=4463, 4480..=4542, 5074..=5129, 5288..=5293,
    5300..=5333, 5340..=5340, 5345..=5352, 5366..=5379, 5382..=5390, 5398..=5439, 5609..=5609, 5840..=5840,
    5843..=5843, 5882..=5882, 5923..=5933, 5946..=5949, 6096..=6117, 6145..=6254, 6426..=u32::MAX,
];

/// Likewise for enumerants.
#[rustfmt::skip]
fn new_values(kind: Kind) -> Numbers {
    match kind {
        Kind::Capability => &[
            4166..=4213, 4473..=4473, 4484..=4498, 5067..=5128, 5336..=5336, 5380..=5380, 5388..=5388, 5391..=5439,
            6022..=6024, 6029..=6030, 6089..=6089, 6115..=6115, 6144..=6246, 6425..=u32::MAX,
        ],
        Kind::Decoration => &[
            4216..=4216, 4487..=4499, 5019..=5125, 5358..=5358, 5389..=5397, 5835..=5835, 5883..=5885, 6151..=u32::MAX,
        ],
        Kind::ExecutionMode => &[
            4169..=4171, 4489..=4490, 5069..=5077, 5088..=5102, 5427..=5427, 6023..=6160, 6461..=u32::MAX,
        ],
        Kind::BuiltIn => &[4492..=4494, 5021..=5123, 5335..=5344, 5359..=5361, 5396..=u32::MAX],
        Kind::StorageClass => &[4172..=5068, 5411..=5411],
        Kind::SourceLanguage => &[8..=u32::MAX],
        Kind::Dim => &[4173..=u32::MAX],
        Kind::FPFastMathMode => &[0x4_0000..=u32::MAX],
        _ => &[],
    }
}

/// Apart from those of Altera, which were Intel's.
const RENAMED: [(&str, &str); 13] = [
    ("OptNoneEXT", "OptNoneINTEL"),
    ("AllowContract", "AllowContractFastINTEL"),
    ("AllowReassoc", "AllowReassocINTEL"),
    ("GroupNonUniformPartitionEXT", "GroupNonUniformPartitionNV"),
    ("GroupNonUniformPartitionedEXT", "GroupNonUniformPartitionedNV"),
    ("PartitionedReduceEXT", "PartitionedReduceNV"),
    ("PartitionedInclusiveScanEXT", "PartitionedInclusiveScanNV"),
    ("PartitionedExclusiveScanEXT", "PartitionedExclusiveScanNV"),
    ("DerivativeGroupQuadsKHR", "DerivativeGroupQuadsNV"),
    ("DerivativeGroupLinearKHR", "DerivativeGroupLinearNV"),
    ("ComputeDerivativeGroupQuadsKHR", "ComputeDerivativeGroupQuadsNV"),
    ("ComputeDerivativeGroupLinearKHR", "ComputeDerivativeGroupLinearNV"),
    ("TypeVectorIdEXT", "TypeCooperativeVectorNV"),
];

fn contains(numbers: Numbers, number: u32) -> bool {
    numbers.iter().any(|range| range.contains(&number))
}

fn first_spelling(name: &str) -> String {
    RENAMED.iter().find(|(new, _)| *new == name).map_or_else(|| name.replace("ALTERA", "INTEL"), |&(_, old)| old.into())
}

pub fn has_opcode(op: Op) -> bool {
    !contains(NEW_OPCODES, op as u32)
}

pub fn opcode(name: &str) -> String {
    format!("Op{}", first_spelling(name))
}

/// An enumeration's value, or the bits of a mask.
pub fn enumerant(kind: Kind, word: u32) -> Option<(String, bool)> {
    macro_rules! decode {
        (masks: $($mask:ident)*; values: $($value:ident)*) => {
            match kind {
                $(Kind::$mask => spirv::$mask::from_bits(word).map(|mask| mask.disassemble()),)*
                $(Kind::$value => spirv::$value::from_u32(word).map(|value| Enumerant::$value(value).to_string()),)*
                _ => None,
            }
        };
    }
    let old = decode! {
        masks: ImageOperands FPFastMathMode SelectionControl LoopControl FunctionControl MemoryAccess;
        values: SourceLanguage ExecutionModel AddressingModel MemoryModel ExecutionMode StorageClass Dim
            SamplerAddressingMode SamplerFilterMode ImageFormat FPRoundingMode FPDenormMode FPOperationMode LinkageType
            AccessQualifier FunctionParameterAttribute Decoration BuiltIn GroupOperation Capability PackedVectorFormat
    };
    let is_old = old.is_some() && !contains(new_values(kind), word);
    let name = old.or_else(|| {
        decode! {
            masks: CooperativeMatrixOperands MatrixMultiplyAccumulateOperands;
            values: HostAccessQualifier InitializationModeQualifier LoadCacheControl StoreCacheControl FPEncoding
                NamedMaximumNumberOfRegisters
        }
    })?;
    let name = if kind == Kind::Dim { name.trim_start_matches("Dim") } else { &name };
    Some((name.split('|').map(first_spelling).collect::<Vec<_>>().join("|"), is_old))
}

/// The operation of an `OpSpecConstantOp`. An assembler names only those that the specification allows there.
pub fn constant_op(number: u32) -> Option<(String, bool)> {
    use Op::*;
    const ALLOWED: [(Op, Op); 10] = [
        (AccessChain, PtrAccessChain),
        (InBoundsPtrAccessChain, InBoundsPtrAccessChain),
        (VectorShuffle, VectorShuffle),
        (CompositeExtract, CompositeInsert),
        (ConvertFToU, ConvertPtrToU),
        (ConvertUToPtr, GenericCastToPtr),
        (Bitcast, Bitcast),
        (SNegate, FMod),
        (LogicalEqual, SLessThanEqual),
        (ShiftRightLogical, Not),
    ];
    let entry = grammar::lookup(number.try_into().ok()?)?;
    Some((entry.opname.into(), ALLOWED.iter().any(|&(first, last)| (first..=last).contains(&entry.opcode))))
}

fn names_instructions_of(set: &str) -> bool {
    let named = ["OpenCL.std", "GLSL.std.450", "DebugInfo", "OpenCL.DebugInfo.100", "NonSemantic.Shader.DebugInfo.100"];
    named.contains(&set) || set.starts_with("SPV_AMD_") && ext_inst_table(set).is_some()
}

pub fn has_set(set: &str) -> bool {
    names_instructions_of(set) || set.starts_with("NonSemantic.")
}

/// An instruction of `set` with this many operand words.
pub fn extended(set: &str, number: u32, words: usize) -> Option<(String, bool)> {
    let Some(entry) = ext_inst_table(set).and_then(|table| table.lookup_opcode(number)) else {
        return set.starts_with("NonSemantic.").then(|| (number.to_string(), true));
    };
    // The grammar's walk takes any number of ids in a non-semantic set, and an assembler does not.
    let count = |quantifier| entry.operands.iter().filter(|operand| operand.quantifier == quantifier).count();
    let has_room = words <= entry.operands.len() || count(OperandQuantifier::ZeroOrMore) > 0;
    Some((entry.opname.into(), names_instructions_of(set) && words >= count(OperandQuantifier::One) && has_room))
}
