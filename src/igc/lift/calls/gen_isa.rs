//! IGC's intrinsics, `llvm.genx.GenISA.*`.

use anyhow::{Context, Result, bail};
use rspirv::spirv::{BuiltIn, GroupOperation, OpenclStd100Op as Cl, Scope};

use super::collective::{atomic_by_number, reduction_by_number};
use super::{Call, rounding_mode};
use crate::igc::lift::builder::{Builder, Lane};
use crate::igc::lift::{Lifter, Value};
use crate::igc::llvm::{FIRST_SURFACE, LOCAL, Scalar, Type};
use crate::spirv::Op;

/// Where `AtomicOp` repeats itself for 64 bits. Older releases have it elsewhere, so theirs are not modelled.
const FIRST_WIDE_ATOMIC: u64 = 25;

impl Lifter<'_> {
    /// `name` lacks its prefix and its overloaded types.
    pub(super) fn gen_isa(&mut self, name: &str, call: &Call) -> Result<Value> {
        if let Some(value) = self.lowered(name, call)? {
            return Ok(value);
        }
        if let Some(value) = self.image_call(name, call)? {
            return Ok(value);
        }
        let ty = call.returns.clone();
        match (name, &call.arguments[..]) {
            ("threadgroupbarrier", _) => self.out.barrier(Scope::Workgroup)?,
            ("wavebarrier", _) => self.out.barrier(Scope::Subgroup)?,
            ("memoryfence" | "typedmemoryfence" | "LSCFence", _) => self.out.fence()?,
            ("intatomicraw" | "intatomicrawA64", [pointer, place, value, op]) => {
                if let Some(place) = self.printf_place(pointer.lane()?) {
                    return place.map(Value::from);
                }
                let pointer = self.out.atomic_address(pointer.lane()?, place.lane()?)?;
                let (scalar, number) = (ty.scalar()?, self.out.known(op.lane()?).context("no constant")?);
                let first = if scalar == Scalar::Int(64) && self.ir.is_recent() { FIRST_WIDE_ATOMIC } else { 0 };
                let op = number.checked_sub(first).and_then(atomic_by_number).context("unknown")?;
                return self.out.atomic(op, scalar, pointer, &[value.lane()?]).map(Value::from);
            }
            ("uaddc" | "usubb", [left, right]) => {
                let operation = if name == "uaddc" { "uadd" } else { "usub" };
                let [result, carry] = self.out.with_overflow(operation, left.lane()?, right.lane()?)?;
                let carry = self.out.resize(carry, result.integer_bits()?, false)?;
                return Ok(Value { ty, lanes: vec![result, carry] });
            }
            ("simdBlockRead", [block]) => return self.block_read(block.lane()?, ty),
            ("simdBlockWrite", [block, data]) => self.block_write(block.lane()?, data)?,
            ("getPrintfBuffer", []) => return self.printf_buffer().map(Value::from),
            _ => {
                let scalar = ty.scalar()?;
                return self.lanewise(ty, &call.arguments, |out, x| out.gen_isa(name, scalar, x));
            }
        }
        Ok(Value::VOID)
    }

    pub(super) fn block_read(&mut self, block: Lane, ty: Type) -> Result<Value> {
        let (bytes, mut rows) = (self.ir.size(&Type::Scalar(ty.scalar()?)), 0..);
        let lanes = self.fill(&ty, |out, scalar| {
            let element = out.block_element(block, rows.next().unwrap_or(0), bytes)?;
            out.load(element, 0, scalar)
        });
        Ok(Value { ty, lanes: lanes? })
    }

    pub(super) fn block_write(&mut self, block: Lane, data: &Value) -> Result<()> {
        data.lanes.iter().zip(0..).try_for_each(|(&lane, row)| {
            let element = self.out.block_element(block, row, self.ir.size(&Type::Scalar(lane.ty)))?;
            self.out.store(element, 0, lane)
        })
    }
}

impl Builder {
    fn gen_isa(&mut self, name: &str, ty: Scalar, operands: &[Lane]) -> Result<Lane> {
        let bits = if let Scalar::Int(bits) = ty { bits } else { 0 };
        match (name, operands) {
            ("simdSize", []) => self.count(BuiltIn::SubgroupMaxSize, bits),
            ("simdLaneId", []) => self.lane_id(bits),
            ("umulH", [_, _]) => self.library(Cl::u_mul_hi, operands),
            ("imulH", [_, _]) => self.library(Cl::s_mul_hi, operands),
            ("bfrev", [_]) => self.op(Op::BitReverse, ty, operands),
            ("bfn", &[a, b, c, table]) => self.boolean_function([a, b, c], table),
            ("dp4a.ss" | "dp4a.su" | "dp4a.us" | "dp4a.uu", _) => self.dot_product(&name["dp4a.".len()..], operands),
            ("add.rtz", &[left, right]) => self.toward_zero(left, None, Some(right)),
            ("mul.rtz", &[left, right]) => self.toward_zero(left, Some(right), None),
            ("fma.rtz", &[left, right, addend]) => self.toward_zero(left, Some(right), Some(addend)),
            ("fsat", &[value]) => {
                let [zero, one] =
                    [0, 1].map(|end| self.int(32, end).and_then(|end| self.cast("uitofp", end, ty, None)));
                let zero = zero?;
                let (is_positive, capped) =
                    (self.compare(Op::FOrdGreaterThan, value, zero)?, self.library(Cl::fmin, &[value, one?])?);
                self.select(is_positive, capped, zero)
            }
            ("ROUNDNE", [_]) => self.library(Cl::rint, operands),
            ("IEEE.Sqrt", [_]) => self.library(Cl::sqrt, operands),
            ("rsq", [_]) => self.library(Cl::rsqrt, operands),
            ("IEEE.Divide", [_, _]) => self.op(Op::FDiv, ty, operands),
            ("firstbitLo" | "firstbitHi", &[value]) if bits == 32 => {
                let zeros = self.library(if name == "firstbitLo" { Cl::ctz } else { Cl::clz }, operands)?;
                let (zero, none) = (self.int(bits, 0)?, self.int(bits, u64::MAX)?);
                let is_empty = self.compare(Op::IEqual, value, zero)?;
                self.select(is_empty, none, zeros)
            }
            ("WaveShuffleIndex" | "WaveBroadcast", &[value, source, ..]) => self.shuffle(value, source),
            ("simdShuffleDown", &[current, next, delta]) => self.shuffle_down(current, next, delta),
            ("simdShuffleXor", &[value, flipped]) => {
                let lane = self.lane_id(flipped.integer_bits()?)?;
                let source = self.binary(Op::BitwiseXor, lane, flipped)?;
                self.shuffle(value, source)
            }
            ("WaveBallot", &[condition, ..]) => self.ballot(condition),
            ("WaveAll" | "WavePrefix" | "WaveClustered", &[value, op, ref rest @ ..]) => {
                self.wave(name, value, op, rest)
            }
            ("icmpxchgatomicraw" | "icmpxchgatomicrawA64", &[pointer, place, expected, new]) => {
                let pointer = self.atomic_address(pointer, place)?;
                self.atomic(Op::AtomicCompareExchange, ty, pointer, &[expected, new])
            }
            (_, &[value]) => {
                let (conversion, mode) = name.split_once('.').context("unknown")?;
                let cast = match conversion {
                    "ftof" => "fptrunc",
                    "itof" => "sitofp",
                    "uitof" => "uitofp",
                    "ftoi" => "fptosi",
                    "ftoui" => "fptoui",
                    _ => bail!("unknown"),
                };
                self.cast(cast, value, ty, Some(rounding_mode(mode).context("unknown")?))
            }
            _ => bail!("unknown"),
        }
    }

    /// An atomic's second operand only repeats its first, unless it is an offset in code generation.
    fn atomic_address(&mut self, pointer: Lane, place: Lane) -> Result<Lane> {
        match (place.ty, pointer.ty) {
            (Scalar::Int(_), Scalar::Pointer(LOCAL | FIRST_SURFACE..)) if self.spaces.is_some() => {
                self.in_surface(pointer, place)
            }
            _ => Ok(pointer),
        }
    }

    /// Each bit of the result is the bit of `table` that the inputs' bits index, the first input lowest.
    pub(super) fn boolean_function(&mut self, inputs: [Lane; 3], table: Lane) -> Result<Lane> {
        let table = self.known(table).context("no constant")?;
        let mut result = self.constant(inputs[0].ty, 0)?;
        for row in (0..8).filter(|row| table >> row & 1 == 1) {
            let mut matching = self.constant(result.ty, u64::MAX)?;
            for (input, place) in inputs.into_iter().zip(0..) {
                let agreeing =
                    self.with_constant(Op::BitwiseXor, input, if row >> place & 1 == 1 { 0 } else { u64::MAX })?;
                matching = self.binary(Op::BitwiseAnd, matching, agreeing)?;
            }
            result = self.binary(Op::BitwiseOr, result, matching)?;
        }
        Ok(result)
    }

    fn wave(&mut self, name: &str, value: Lane, op: Lane, rest: &[Lane]) -> Result<Lane> {
        let op = self.known(op).and_then(reduction_by_number).context("unknown")?;
        let flags: Vec<_> =
            rest.iter().filter(|lane| lane.ty == Scalar::Int(1)).map(|&flag| self.known(flag)).collect();
        // The last flag is a predicate, which older releases lack.
        let (kind, cluster) = match (name, &flags[..]) {
            ("WaveAll", [] | [Some(1)]) => (GroupOperation::Reduce, None),
            ("WavePrefix", [Some(0), Some(1)]) => (GroupOperation::ExclusiveScan, None),
            ("WavePrefix", [Some(1), Some(1)]) => (GroupOperation::InclusiveScan, None),
            ("WaveClustered", []) => (GroupOperation::ClusteredReduce, rest.first().copied()),
            _ => bail!("a predicate"),
        };
        self.reduce(op, kind, value, cluster)
    }
}
