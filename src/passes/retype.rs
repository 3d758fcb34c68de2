//! Changes a scalar or vector type everywhere, if every instruction that touches it takes the new one too.

use std::ops::RangeInclusive;

use rspirv::spirv::{Decoration, StorageClass};

use super::indexing::{Step, steps, touching};
use super::{Apply, Edit, Odds, Pass, Scene, is_within};
use crate::spirv::{Id, Instruction, Module, NO_ID, Op, Operand, Patch, Type};

pub const WIDTHS: Pass = Pass::new(
    "widths",
    "replace an integer or float type with the 32-bit one, or with another that the module has",
    Odds::Long,
    list_widths,
    Apply::Together(|patch, edits| {
        change_width(patch, edits[0]);
    }),
);

pub const VECTORS: Pass = Pass::new(
    "vectors",
    "shrink all vectors of one length to a scalar or to two lanes",
    Odds::Long,
    list_vectors,
    Apply::Together(|patch, edits| shrink_vectors(patch, edits[0])),
);

/// In OpenCL.std: the half_ and native_ functions, the geometric ones, and mad24 and mul24.
const FIXED_SHAPE_BUILT_INS: [RangeInclusive<u32>; 3] = [67..=94, 104..=110, 167..=170];

/// Whether the instruction works alike on any scalar type and any number of lanes.
fn is_generic(module: &Module, instruction: &Instruction) -> bool {
    use Op::*;
    let within = |first, last| is_within(instruction, first, last);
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
fn is_collective(instruction: &Instruction) -> bool {
    use Op::*;
    let ranges = [
        (GroupBroadcast, GroupSMax),
        (GroupNonUniformBroadcast, GroupNonUniformBroadcastFirst),
        (GroupNonUniformShuffle, GroupNonUniformQuadSwap),
        (SubgroupShuffleINTEL, SubgroupShuffleXorINTEL),
    ];
    ranges.iter().any(|&(first, last)| is_within(instruction, first, last))
}

fn is_same_kind(a: &Instruction, b: &Instruction) -> bool {
    a.op == b.op && a.result != b.result && a.operands.get(1) == b.operands.get(1)
}

/// These edits do not compose, so each has a choice of its own: the bits of its type, and 1 for another type.
fn list_widths(scene: &Scene) -> Vec<Edit> {
    let module = scene.module();
    let is_plain = |ty: &Instruction| ty.op == Op::TypeInt || ty.op == Op::TypeFloat && ty.operands.len() == 1;
    let scalars = || module.globals().iter().enumerate().filter(|(_, ty)| is_plain(ty));
    let takes_any_width = |ty: &Instruction| {
        let is_member_index = |user: &Instruction| {
            let indexes_struct = |step: &Step| matches!(module.ty(step.composite), Type::Struct { .. });
            steps(module, user)
                .iter()
                .filter(|step| indexes_struct(step))
                .any(|step| module.type_of(user.word(step.operand)) == ty.result)
        };
        let takes = |user: &Instruction| {
            matches!(user.op, Op::VectorShuffle | Op::VectorExtractDynamic | Op::VectorInsertDynamic)
                || is_generic(module, user) && !(is_collective(user) && ty.word(0) == 32)
        };
        !module.is_structured()
            && touching(module, [ty.result]).into_iter().all(|at| takes(&module[at]) && !is_member_index(&module[at]))
    };
    let edit = |(position, ty): (usize, &Instruction)| {
        let has_other = scalars().any(|(_, other)| is_same_kind(ty, other));
        let choice = 2 * ty.word(0) as usize + usize::from(ty.op == Op::TypeFloat);
        ((ty.word(0) != 32 || has_other) && takes_any_width(ty)).then(|| scene.edit(position, choice))
    };
    scalars().filter_map(edit).collect()
}

fn change_width(patch: &mut Patch, edit: Edit) -> Option<()> {
    let module = patch.module;
    let old = &module[edit.position];
    let others = module.globals().iter().filter(|other| is_same_kind(old, other));
    let other = others.min_by_key(|other| other.word(0).abs_diff(32));
    let bits = other.map_or(32, |other| other.word(0));
    let operands = [Operand::Literal(bits)].into_iter().chain(old.operands.iter().skip(1).copied());
    let new = patch.declare(old.op, NO_ID, operands);
    let bits_of = |ty: Id| {
        Some(module.lanes(ty).0)
            .filter(|&scalar| scalar != old.result)
            .map_or(Some(bits), |scalar| Some(module.def(scalar)?.word(0)))
    };
    for position in touching(module, [old.result]) {
        let user = &module[position];
        match user.op {
            Op::Constant => {
                let value = module.constant_bits(user.result)?;
                let value = if old.op == Op::TypeFloat { convert_float(value, old.word(0), bits) } else { value };
                let words = [value as u32, (value >> 32) as u32]
                    .map(|word| if bits < 32 { word & ((1 << bits) - 1) } else { word });
                patch.edit(position).operands =
                    words.into_iter().take(bits.div_ceil(32) as usize).map(Operand::Literal).collect();
            }
            Op::UConvert | Op::SConvert | Op::FConvert
                if bits_of(user.result_type) == bits_of(module.type_of(user.word(0))) =>
            {
                patch.substitute(position, user.word(0));
            }
            _ => {}
        }
    }
    patch.substitute(edit.position, new);
    Some(())
}

fn convert_float(bits: u64, from: u32, to: u32) -> u64 {
    let value = match from {
        16 => half::f16::from_bits(bits as u16).to_f64(),
        32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    };
    match to {
        16 => half::f16::from_f64(value).to_bits().into(),
        32 => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}

fn vectors_of(module: &Module, lanes: u32) -> impl Iterator<Item = (usize, &Instruction)> + Clone {
    module.globals().iter().enumerate().filter(move |(_, ty)| ty.op == Op::TypeVector && ty.word(1) == lanes)
}

/// These edits do not compose, so each has a choice of its own: twice the old length, plus 1 to keep two lanes.
fn list_vectors(scene: &Scene) -> Vec<Edit> {
    let module = scene.module();
    let mut edits = Vec::new();
    for (position, ty) in module.globals().iter().enumerate().filter(|(_, ty)| ty.op == Op::TypeVector) {
        let lanes = ty.word(1);
        let vectors = vectors_of(module, lanes);
        let takes_any_length = |at: usize| {
            let user = &module[at];
            let joins_vectors = user.op == Op::CompositeConstruct
                && module.lanes(user.result_type).1 > 1
                && module.lanes(user.result_type).1 as usize != user.operands.len();
            let is_lane = |step: &Step| module.lanes(step.composite).1 == lanes;
            let reaches_deep = steps(module, user).iter().any(is_lane)
                && (steps(module, user).len() > 1 || module.pointee(user.result_type).is_some());
            is_generic(module, user) && !joins_vectors && !reaches_deep
        };
        let is_first = vectors.clone().next().is_some_and(|(first, _)| first == position);
        if is_first && touching(module, vectors.map(|(_, ty)| ty.result)).into_iter().all(takes_any_length) {
            edits.extend(
                (0..if lanes > 2 { 2 } else { 1 }).map(|extra| scene.edit(position, 2 * lanes as usize + extra)),
            );
        }
    }
    edits
}

fn shrink_vectors(patch: &mut Patch, edit: Edit) {
    let module = patch.module;
    let (old, to_scalar) = (edit.choice / 2, edit.choice.is_multiple_of(2));
    let is_old = |ty: Id| module.lanes(ty).1 == old;
    for position in touching(module, vectors_of(module, old).map(|(_, ty)| ty.result)) {
        let user = &module[position];
        let lane = steps(module, user).into_iter().find(|step| is_old(step.composite));
        let builds = matches!(user.op, Op::ConstantComposite | Op::CompositeConstruct) && is_old(user.result_type);
        match lane {
            _ if to_scalar && (builds || lane.is_some() || matches!(user.op, Op::Any | Op::All)) => {
                patch.substitute(position, user.word(0))
            }
            Some(lane) => patch.edit(position).operands[lane.operand] = Operand::Literal(user.word(lane.operand) % 2),
            None if builds => patch.drop_operands(position, 2..user.operands.len()),
            None if to_scalar && user.op == Op::ConstantNull && is_old(user.result_type) => patch.remove(position),
            None => {}
        }
    }
    for (position, ty) in vectors_of(module, old) {
        if to_scalar {
            patch.substitute(position, ty.word(0));
        } else {
            patch.edit(position).operands[1] = Operand::Literal(2);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::*;

    #[test]
    fn a_conversion_between_merged_types_goes() {
        let before =
            kernel("%w = OpUConvert %long %n; %x = OpNot %long %w; %y = OpUConvert %int %x; OpStore %out %y; OpReturn")
                .declaring("%long = OpTypeInt 64 0");
        assert_eq!(code(&before.after(&WIDTHS, 2 * 64)), "f0: L0: v0 = Not p1; Store p0 v0; Return;");
    }

    #[test]
    fn a_vector_becomes_a_scalar() {
        let before = kernel(
            "%v = OpCompositeConstruct %int3 %n %one %two; %w = OpNot %int3 %v
            %e = OpCompositeExtract %int %w 2; OpStore %out %e; OpReturn",
        )
        .declaring("%int3 = OpTypeVector %int 3");
        assert_eq!(code(&before.after(&VECTORS, 2 * 3)), "f0: L0: v0 = Not p1; Store p0 v0; Return;");
    }
}
