//! The `__builtin_IB_*` functions of IGC's library, which its early passes turn into intrinsics.

use anyhow::{Context, Result, bail};
use rspirv::spirv::{BuiltIn, GroupOperation, OpenclStd100Op as Cl, Scope};

use super::Call;
use super::collective::{atomic_by_name, reduction_by_name};
use crate::igc::lift::builder::{Builder, Lane, storage};
use crate::igc::lift::{Lifter, Value};
use crate::igc::llvm::Scalar;
use crate::spirv::{Op, Operand};

impl Lifter<'_> {
    /// `name` lacks its prefix.
    pub(super) fn igc_built_in(&mut self, name: &str, call: &Call) -> Result<Value> {
        match (name, &call.scalars()?[..]) {
            ("thread_group_barrier", _) => self.out.barrier(Scope::Workgroup)?,
            ("sub_group_barrier", _) => self.out.barrier(Scope::Subgroup)?,
            ("memfence" | "typedmemfence", _) => self.out.fence()?,
            (_, &[target, source, size, _]) if name.starts_with("memcpy_") => self.out.copy(target, source, size)?,
            ("get_printf_buffer", []) => return self.printf_buffer().map(Value::from),
            (_, operands) => return self.out.igc_built_in(name, call.returns.scalar()?, operands).map(Value::from),
        }
        Ok(Value::VOID)
    }
}

impl Builder {
    fn igc_built_in(&mut self, name: &str, ty: Scalar, operands: &[Lane]) -> Result<Lane> {
        let words: Vec<_> = name.split('_').collect();
        match (&words[..], operands) {
            (["get", "work", "dim"], []) => self.count(BuiltIn::WorkDim, 32),
            (["get", "simd", "size"], []) => self.count(BuiltIn::SubgroupMaxSize, 32),
            (["get", "simd", "id"], []) => self.lane_id(32),
            (["get", "local", "thread", "id"], []) => self.count(BuiltIn::SubgroupId, 32),
            (["get", "local", "id", axis], []) => {
                self.fixed_dimension(BuiltIn::LocalInvocationId, "xyz".find(axis).context("unknown")? as u64, 32)
            }
            (["get", "group", "id"], &[index]) => self.dimension(BuiltIn::WorkgroupId, index, 32),
            (["get", "global", "offset"], &[index]) => self.dimension(BuiltIn::GlobalOffset, index, 32),
            (["get", "global", "size"], &[index]) => self.dimension(BuiltIn::GlobalSize, index, 32),
            (["get", "local", "size"], &[index]) => self.dimension(BuiltIn::WorkgroupSize, index, 32),
            (["get", "enqueued", "local", "size"], &[index]) => {
                self.dimension(BuiltIn::EnqueuedWorkgroupSize, index, 32)
            }
            (["get", "num", "groups"], &[index]) => self.dimension(BuiltIn::NumWorkgroups, index, 32),
            (["bfrev"], [_]) => self.op(Op::BitReverse, ty, operands),
            (["bfn", _], &[a, b, c, table]) => self.boolean_function([a, b, c], table),
            (["dp4a", signs], _) => self.dot_product(signs, operands),
            (["popcount", _], [_]) => self.library(Cl::popcount, operands),
            (["fmin" | "dmin" | "HMIN"], [_, _]) => self.library(Cl::fmin, operands),
            (["fmax" | "dmax" | "HMAX"], [_, _]) => self.library(Cl::fmax, operands),
            (["fma" | "fmah"], [_, _, _]) => self.library(Cl::fma, operands),
            (["frnd", "ne"], [_]) => self.library(Cl::rint, operands),
            (["frnd", "ni"], [_]) => self.library(Cl::floor, operands),
            (["frnd", "pi"], [_]) => self.library(Cl::ceil, operands),
            (["frnd", "zi"], [_]) => self.library(Cl::trunc, operands),
            (["to", "local" | "private"], &[pointer]) => {
                let Scalar::Pointer(space) = ty else { bail!("unknown") };
                if self.spaces.is_some() {
                    return self.narrowed(pointer, space);
                }
                let operands = [Operand::Id(pointer.id), Operand::Literal(storage(space)? as u32)];
                self.scalar(Op::GenericCastToPtrExplicit, ty, operands)
            }
            (["simd", "shuffle", "down", ..], &[current, next, delta]) => self.shuffle_down(current, next, delta),
            (["simd", "shuffle" | "broadcast"] | ["simd", "shuffle" | "broadcast", _], &[value, source]) => {
                self.shuffle(value, source)
            }
            (["sub", "group", kind @ ("reduce" | "scan"), op, _], &[value]) => {
                let op = reduction_by_name(op).context("unknown")?;
                let kind = if *kind == "scan" { GroupOperation::ExclusiveScan } else { GroupOperation::Reduce };
                self.reduce(op, kind, value, None)
            }
            (["atomic", op, "global" | "local", suffix], &[pointer, ref values @ ..]) => {
                let op = atomic_by_name(&format!("{op}_{suffix}")).context("unknown")?;
                self.atomic(op, ty, pointer, values)
            }
            _ => bail!("unknown"),
        }
    }
}
