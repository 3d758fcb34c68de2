//! Which instructions still work when a scalar or vector type is changed under them.

use std::ops::RangeInclusive;

use rspirv::spirv::{Decoration, StorageClass};

use crate::spirv::{Instruction, Module, Op};

/// In OpenCL.std: the half_ and native_ functions, the geometric ones, and mad24 and mul24.
const FIXED_SHAPE_BUILT_INS: [RangeInclusive<u32>; 3] = [67..=94, 104..=110, 167..=170];

/// Whether the instruction works alike on any scalar type and any number of lanes.
pub fn is_generic(module: &Module, instruction: &Instruction) -> bool {
    use Op::*;
    let within = |first, last| instruction.is_within(first, last);
    let is_pointer = |ty| module.pointee(ty).is_some();
    match instruction.op {
        Variable => {
            let is_supplied = instruction.word(0) == StorageClass::Input as u32 && !module.is_structured();
            !is_supplied && module.decoration(instruction.result, Decoration::BuiltIn).is_none()
        }
        Bitcast => is_pointer(instruction.result_type) && is_pointer(module.type_of(instruction.word(0))),
        ExtInst => {
            let is_opencl = module.def(instruction.word(0)).is_some_and(|set| set.string(0).0 == "OpenCL.std");
            let is_uniform =
                instruction.words_from(2).all(|operand| module.type_of(operand) == instruction.result_type);
            is_opencl && is_uniform && !FIXED_SHAPE_BUILT_INS.iter().any(|range| range.contains(&instruction.word(1)))
        }
        TypeVector | TypePointer | TypeFunction | TypeArray | TypeStruct | ConstantNull | ConstantComposite
        | Constant | Undef => true,
        Function | FunctionParameter | FunctionCall | ReturnValue | Load | Store | CopyMemory | CopyMemorySized
        | Phi | CopyObject => true,
        AccessChain | InBoundsAccessChain | PtrAccessChain | InBoundsPtrAccessChain | LifetimeStart | LifetimeStop => {
            true
        }
        CompositeExtract | CompositeInsert | CompositeConstruct => true,
        QuantizeToF16 => false,
        _ if is_collective(instruction) => true,
        _ => {
            within(ConvertFToU, GenericCastToPtrExplicit)
                || within(SNegate, FMod)
                || within(Any, FUnordGreaterThanEqual)
                || within(ShiftRightLogical, Not)
        }
    }
}

/// A broadcast, a shuffle or a reduction: generic in its value, though its scope must stay 32 bits wide.
pub fn is_collective(instruction: &Instruction) -> bool {
    use Op::*;
    let ranges = [
        (GroupBroadcast, GroupSMax),
        (GroupNonUniformBroadcast, GroupNonUniformBroadcastFirst),
        (GroupNonUniformShuffle, GroupNonUniformQuadSwap),
        (SubgroupShuffleINTEL, SubgroupShuffleXorINTEL),
    ];
    ranges.iter().any(|&(first, last)| instruction.is_within(first, last))
}
