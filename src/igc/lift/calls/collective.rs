//! What work-items do together: barriers, atomics and sub-group operations.
//!
//! Barriers and atomics order all memory, which is at least what IGC asks for.

use anyhow::{Context, Result, ensure};
use rspirv::spirv::{BuiltIn, GroupOperation, MemorySemantics, Scope};

use crate::igc::lift::builder::{Builder, Lane, ids};
use crate::igc::llvm::Scalar;
use crate::spirv::{NO_ID, Op, Operand};

const ALL_MEMORY: MemorySemantics = MemorySemantics::ACQUIRE_RELEASE
    .union(MemorySemantics::WORKGROUP_MEMORY)
    .union(MemorySemantics::CROSS_WORKGROUP_MEMORY);

/// In the order of IGC's `WaveOps`, with the names that its library gives them.
const REDUCTIONS: [(&str, Op); 13] = [
    ("IAdd", Op::GroupNonUniformIAdd),
    ("IMul", Op::GroupNonUniformIMul),
    ("UMin", Op::GroupNonUniformUMin),
    ("UMax", Op::GroupNonUniformUMax),
    ("SMin", Op::GroupNonUniformSMin),
    ("SMax", Op::GroupNonUniformSMax),
    ("BitwiseOr", Op::GroupNonUniformBitwiseOr),
    ("BitwiseXor", Op::GroupNonUniformBitwiseXor),
    ("BitwiseAnd", Op::GroupNonUniformBitwiseAnd),
    ("FAdd", Op::GroupNonUniformFAdd),
    ("FMul", Op::GroupNonUniformFMul),
    ("FMin", Op::GroupNonUniformFMin),
    ("FMax", Op::GroupNonUniformFMax),
];

/// IGC's `AtomicOp`, with how its library's function names start.
const ATOMICS: [(u64, &str, Op); 13] = [
    (0, "add_i", Op::AtomicIAdd),
    (1, "sub_i", Op::AtomicISub),
    (2, "inc_i", Op::AtomicIIncrement),
    (3, "dec_i", Op::AtomicIDecrement),
    (6, "xchg_i", Op::AtomicExchange),
    (7, "cmpxchg_i", Op::AtomicCompareExchange),
    (8, "and_i", Op::AtomicAnd),
    (9, "or_i", Op::AtomicOr),
    (10, "xor_i", Op::AtomicXor),
    (11, "min_i", Op::AtomicSMin),
    (12, "max_i", Op::AtomicSMax),
    (13, "max_u", Op::AtomicUMax),
    (14, "min_u", Op::AtomicUMin),
];

pub fn reduction_by_number(number: u64) -> Option<Op> {
    REDUCTIONS.get(number as usize).map(|&(_, op)| op)
}

pub fn reduction_by_name(wanted: &str) -> Option<Op> {
    REDUCTIONS.into_iter().find_map(|(name, op)| (name == wanted).then_some(op))
}

pub fn atomic_by_number(wanted: u64) -> Option<Op> {
    ATOMICS.into_iter().find_map(|(number, _, op)| (number == wanted).then_some(op))
}

/// For a name such as `add_i32`.
pub fn atomic_by_name(name: &str) -> Option<Op> {
    ATOMICS.into_iter().find_map(|(_, start, op)| name.starts_with(start).then_some(op))
}

impl Builder {
    fn ordering(&mut self, scope: Scope) -> Result<[Lane; 2]> {
        Ok([self.int(32, scope as u64)?, self.int(32, ALL_MEMORY.bits().into())?])
    }

    pub fn barrier(&mut self, scope: Scope) -> Result<()> {
        let [scope, semantics] = self.ordering(scope)?;
        self.emit(Op::ControlBarrier, NO_ID, ids(&[scope, scope, semantics]));
        Ok(())
    }

    pub fn fence(&mut self) -> Result<()> {
        let ordering = self.ordering(Scope::Device)?;
        self.emit(Op::MemoryBarrier, NO_ID, ids(&ordering));
        Ok(())
    }

    /// A compare-and-exchange takes the expected value, then the new one.
    pub fn atomic(&mut self, op: Op, ty: Scalar, pointer: Lane, values: &[Lane]) -> Result<Lane> {
        let pointer = self.typed(pointer, ty)?;
        let [scope, semantics] = self.ordering(Scope::Device)?;
        let rest = match (op, values) {
            (Op::AtomicIIncrement | Op::AtomicIDecrement, _) => vec![],
            (Op::AtomicCompareExchange, &[expected, new]) => vec![semantics, new, expected],
            _ => vec![*values.first().context("no value")?],
        };
        self.scalar(op, ty, [pointer].into_iter().chain(ids(&[scope, semantics])).chain(ids(&rest)))
    }

    fn sub_group_scope(&mut self) -> Result<Lane> {
        self.int(32, Scope::Subgroup as u64)
    }

    /// Combines the active lanes.
    pub fn reduce(&mut self, op: Op, kind: GroupOperation, value: Lane, cluster: Option<Lane>) -> Result<Lane> {
        ensure!(value.ty != Scalar::Int(1), "a reduction of bools");
        let operands = [Operand::Id(self.sub_group_scope()?.id), Operand::Literal(kind as u32), Operand::Id(value.id)];
        self.scalar(op, value.ty, operands.into_iter().chain(ids(cluster.as_slice())))
    }

    pub fn ballot(&mut self, condition: Lane) -> Result<Lane> {
        let (scope, words) = (self.sub_group_scope()?, self.vector_type(Scalar::Int(32), 4)?);
        let all = self.emit(Op::GroupNonUniformBallot, words, ids(&[scope, condition]));
        Ok(self.unpack(all, [Scalar::Int(32)])?[0])
    }

    pub fn lane_id(&mut self, bits: u32) -> Result<Lane> {
        self.count(BuiltIn::SubgroupLocalInvocationId, bits)
    }

    pub fn shuffle(&mut self, value: Lane, source: Lane) -> Result<Lane> {
        let scope = self.sub_group_scope()?;
        self.op(Op::GroupNonUniformShuffle, value.ty, &[scope, value, source])
    }

    /// Reads `delta` lanes further along `current` followed by `next`.
    pub fn shuffle_down(&mut self, current: Lane, next: Lane, delta: Lane) -> Result<Lane> {
        self.op(Op::SubgroupShuffleDownINTEL, current.ty, &[current, next, delta])
    }

    /// The address of this lane's element of a block that the sub-group reads or writes in rows.
    pub fn block_element(&mut self, block: Lane, row: u64, element_bytes: u64) -> Result<Lane> {
        let (width, lane) = (self.count(BuiltIn::SubgroupMaxSize, 32)?, self.lane_id(32)?);
        let start = self.with_constant(Op::IMul, width, row)?;
        let index = self.binary(Op::IAdd, start, lane)?;
        let bytes = self.with_constant(Op::IMul, index, element_bytes)?;
        self.op(Op::PtrAccessChain, block.ty, &[block, bytes])
    }
}
