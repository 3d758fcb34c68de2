//! LLVM's own intrinsics.

use anyhow::{Context, Result, bail, ensure};
use rspirv::spirv::{OpenclStd100Op as Cl, StorageClass};

use super::Call;
use crate::igc::lift::arithmetic::binary_op;
use crate::igc::lift::builder::{Builder, Lane, container, ids};
use crate::igc::lift::{Lifter, Value};
use crate::igc::llvm::CONSTANT;
use crate::spirv::Op;

/// The buffer that a `memset` or `memmove` of unknown length copies from. A longer one overruns it, and the replay
/// cannot tell.
const UNKNOWN_LENGTH_BYTES: u64 = 1 << 14;
const MAX_MEMSET_BYTES: u64 = 1 << 20;

impl Lifter<'_> {
    /// `name` lacks `llvm.` and its overloaded types.
    pub(super) fn intrinsic(&mut self, name: &str, call: &Call) -> Result<Value> {
        let parts: Vec<_> = name.split('.').collect();
        match (&parts[..], &call.arguments[..]) {
            (["memcpy", ..], [target, source, size, _]) => {
                self.out.copy(target.lane()?, source.lane()?, size.lane()?)?
            }
            (["memmove", ..], [target, source, size, _]) => {
                let length = self.out.known(size.lane()?).unwrap_or(UNKNOWN_LENGTH_BYTES);
                let between = self.out.private_memory(length, 1)?;
                self.out.copy(between, source.lane()?, size.lane()?)?;
                self.out.copy(target.lane()?, between, size.lane()?)?;
            }
            (["memset", ..], [target, byte, size, _]) => self.out.memset(target.lane()?, byte.lane()?, size.lane()?)?,
            (["vector", "reduce", name], [vector]) => {
                let (first, rest) = vector.lanes.split_first().context("no lanes")?;
                let combine = |so_far, &lane| match binary_op(name) {
                    Some(op) => self.out.binary(op, so_far, lane),
                    None => self.out.scalar_intrinsic(name, &[so_far, lane]),
                };
                return rest.iter().try_fold(*first, combine).map(Value::from);
            }
            ([name, "with", "overflow"], [left, right]) => {
                let lanes = self.out.with_overflow(name, left.lane()?, right.lane()?)?;
                return Ok(Value { ty: call.returns.clone(), lanes: lanes.into() });
            }
            _ => {
                return self.lanewise(call.returns.clone(), &call.arguments, |out, x| out.scalar_intrinsic(name, x));
            }
        }
        Ok(Value::VOID)
    }
}

impl Builder {
    pub(super) fn scalar_intrinsic(&mut self, name: &str, operands: &[Lane]) -> Result<Lane> {
        // `(function, operands that it takes, whether they are signed)`. These are right at any width.
        let extending = match name {
            "smin" => Some((Cl::s_min, 2, true)),
            "smax" => Some((Cl::s_max, 2, true)),
            "umin" => Some((Cl::u_min, 2, false)),
            "umax" => Some((Cl::u_max, 2, false)),
            "usub.sat" => Some((Cl::u_sub_sat, 2, false)),
            "abs" => Some((Cl::s_abs, 1, true)),
            "ctpop" => Some((Cl::popcount, 1, false)),
            _ => None,
        };
        let first = *operands.first().context("no operand")?;
        if let Some((function, count, signed)) = extending {
            let wide = operands.iter().take(count).map(|&lane| self.widen(lane, signed)).collect::<Result<Vec<_>>>()?;
            let result = self.library(function, &wide)?;
            return self.resize(result, first.integer_bits()?, false);
        }
        ensure!(first.integer_bits().map_or(true, |bits| bits == container(bits)), "an odd width");
        let function = match (name, operands) {
            ("expect" | "canonicalize", _) => return Ok(first),
            ("bitreverse", _) => return self.op(Op::BitReverse, first.ty, &[first]),
            ("ctlz", _) => return self.library(Cl::clz, &[first]),
            ("cttz", _) => return self.library(Cl::ctz, &[first]),
            ("bswap", _) => {
                let mut bytes = self.split(first, 8)?;
                bytes.reverse();
                return self.concatenate(&bytes, first.integer_bits()?);
            }
            ("fshl" | "fshr", &[high, low, count]) => return self.funnel_shift(name == "fshl", high, low, count),
            ("uadd.sat", _) => Cl::u_add_sat,
            ("sadd.sat", _) => Cl::s_add_sat,
            ("ssub.sat", _) => Cl::s_sub_sat,
            ("fabs", _) => Cl::fabs,
            ("copysign", _) => Cl::copysign,
            ("floor", _) => Cl::floor,
            ("ceil", _) => Cl::ceil,
            ("trunc", _) => Cl::trunc,
            ("round", _) => Cl::round,
            ("rint" | "nearbyint" | "roundeven", _) => Cl::rint,
            ("minnum", _) => Cl::fmin,
            ("maxnum", _) => Cl::fmax,
            ("fma" | "fmuladd", _) => Cl::fma,
            ("sqrt", _) => Cl::sqrt,
            ("exp2", _) => Cl::exp2,
            ("log2", _) => Cl::log2,
            ("sin", _) => Cl::sin,
            ("cos", _) => Cl::cos,
            // The hardware ignores the base's sign, and IGC's library counts on that.
            ("pow", &[base, exponent]) => {
                let size = self.library(Cl::fabs, &[base])?;
                return self.library(Cl::pow, &[size, exponent]);
            }
            ("powi", _) => Cl::pown,
            _ => bail!("unknown"),
        };
        self.library(function, operands)
    }

    fn funnel_shift(&mut self, leftwards: bool, high: Lane, low: Lane, count: Lane) -> Result<Lane> {
        let (kept, along, entering, against) = match leftwards {
            true => (high, Op::ShiftLeftLogical, low, Op::ShiftRightLogical),
            false => (low, Op::ShiftRightLogical, high, Op::ShiftLeftLogical),
        };
        let last = u64::from(high.integer_bits()? - 1);
        let count = self.with_constant(Op::BitwiseAnd, count, last)?;
        // Two steps, because a shift by the whole width is undefined.
        let remaining = self.with_constant(Op::BitwiseXor, count, last)?;
        let by_one = self.with_constant(against, entering, 1)?;
        let (kept, entering) = (self.binary(along, kept, count)?, self.binary(against, by_one, remaining)?);
        self.binary(Op::BitwiseOr, kept, entering)
    }

    /// The wrapped result of `uadd`, `smul` and the like, and whether it overflowed.
    pub(super) fn with_overflow(&mut self, name: &str, left: Lane, right: Lane) -> Result<[Lane; 2]> {
        let bits = left.integer_bits()?;
        ensure!(bits == container(bits), "an odd width");
        let result = self.binary(name.get(1..).and_then(binary_op).context("unknown")?, left, right)?;
        // A product fits if its high half only extends the low one, and a sum if saturating changes nothing.
        let (witness, if_it_fits) = match name {
            "umul" => (self.library(Cl::u_mul_hi, &[left, right])?, self.int(bits, 0)?),
            "smul" => {
                let sign = self.with_constant(Op::ShiftRightArithmetic, result, u64::from(bits - 1))?;
                (self.library(Cl::s_mul_hi, &[left, right])?, sign)
            }
            _ => (self.scalar_intrinsic(&format!("{name}.sat"), &[left, right])?, result),
        };
        Ok([result, self.compare(Op::INotEqual, witness, if_it_fits)?])
    }

    fn memset(&mut self, target: Lane, byte: Lane, size: Lane) -> Result<()> {
        let length = self.known(size).unwrap_or(UNKNOWN_LENGTH_BYTES);
        ensure!(length <= MAX_MEMSET_BYTES, "too long");
        if self.known(byte).is_none() {
            return (0..self.known(size).context("no constant")?).try_for_each(|at| self.store(target, at, byte));
        }
        let array = self.bytes_type(length)?;
        let filled = self.declare(Op::ConstantComposite, array, ids(&vec![byte; length.max(1) as usize]));
        let source = self.variable(StorageClass::UniformConstant, array, Some(filled));
        let source = self.untyped(source, CONSTANT)?;
        self.copy(target, source, size)
    }
}
