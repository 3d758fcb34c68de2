//! LLVM's arithmetic, comparisons and conversions, one scalar at a time.
//!
//! Flags such as `nsw` are dropped: the hardware wraps, and a wrong flag does harm only once a pass acts on it.

use anyhow::{Result, bail};
use rspirv::spirv::{Decoration, FPRoundingMode};

use super::builder::{BOOL, Builder, Lane, container};
use crate::igc::llvm::{GENERIC, Scalar};
use crate::interpreter::mask;
use crate::spirv::Op;

pub fn binary_op(name: &str) -> Option<Op> {
    Some(match name {
        "add" => Op::IAdd,
        "sub" => Op::ISub,
        "mul" => Op::IMul,
        "udiv" => Op::UDiv,
        "sdiv" => Op::SDiv,
        "urem" => Op::UMod,
        "srem" => Op::SRem,
        "shl" => Op::ShiftLeftLogical,
        "lshr" => Op::ShiftRightLogical,
        "ashr" => Op::ShiftRightArithmetic,
        "and" => Op::BitwiseAnd,
        "or" => Op::BitwiseOr,
        "xor" => Op::BitwiseXor,
        "fadd" => Op::FAdd,
        "fsub" => Op::FSub,
        "fmul" => Op::FMul,
        "fdiv" => Op::FDiv,
        "frem" => Op::FRem,
        _ => return None,
    })
}

pub fn comparison(instruction: &str, predicate: &str) -> Result<Op> {
    Ok(match (instruction, predicate) {
        ("icmp", "eq") => Op::IEqual,
        ("icmp", "ne") => Op::INotEqual,
        ("icmp", "ult") => Op::ULessThan,
        ("icmp", "ule") => Op::ULessThanEqual,
        ("icmp", "ugt") => Op::UGreaterThan,
        ("icmp", "uge") => Op::UGreaterThanEqual,
        ("icmp", "slt") => Op::SLessThan,
        ("icmp", "sle") => Op::SLessThanEqual,
        ("icmp", "sgt") => Op::SGreaterThan,
        ("icmp", "sge") => Op::SGreaterThanEqual,
        ("fcmp", "oeq") => Op::FOrdEqual,
        ("fcmp", "one") => Op::FOrdNotEqual,
        ("fcmp", "olt") => Op::FOrdLessThan,
        ("fcmp", "ole") => Op::FOrdLessThanEqual,
        ("fcmp", "ogt") => Op::FOrdGreaterThan,
        ("fcmp", "oge") => Op::FOrdGreaterThanEqual,
        ("fcmp", "ueq") => Op::FUnordEqual,
        ("fcmp", "une") => Op::FUnordNotEqual,
        ("fcmp", "ult") => Op::FUnordLessThan,
        ("fcmp", "ule") => Op::FUnordLessThanEqual,
        ("fcmp", "ugt") => Op::FUnordGreaterThan,
        ("fcmp", "uge") => Op::FUnordGreaterThanEqual,
        ("fcmp", "ord") => Op::Ordered,
        ("fcmp", "uno") => Op::Unordered,
        _ => bail!("{instruction} {predicate}"),
    })
}

impl Lane {
    pub fn integer_bits(self) -> Result<u32> {
        match self.ty {
            Scalar::Int(bits) => Ok(bits),
            other => bail!("{other:?} in place of an integer"),
        }
    }
}

impl Builder {
    /// Truncates or extends an integer.
    pub fn resize(&mut self, mut lane: Lane, to: u32, signed: bool) -> Result<Lane> {
        let from = lane.integer_bits()?;
        let signed = signed && to > from;
        if from == to {
            return Ok(lane);
        }
        if let Some(bits) = self.known(lane) {
            return self.int(to, if signed && bits >> (from - 1) == 1 { bits | !mask(from) } else { bits });
        }
        if from == 1 {
            let (set, clear) = (self.int(to, if signed { u64::MAX } else { 1 })?, self.int(to, 0)?);
            return self.select(lane, set, clear);
        }
        lane.ty = Scalar::Int(container(from));
        if to == 1 {
            let (low, zero) = (self.with_constant(Op::BitwiseAnd, lane, 1)?, self.constant(lane.ty, 0)?);
            return self.op(Op::INotEqual, BOOL, &[low, zero]);
        }
        let spare = u64::from(container(from) - from);
        if signed && spare > 0 {
            lane = self.with_constant(Op::ShiftLeftLogical, lane, spare)?;
            lane = self.with_constant(Op::ShiftRightArithmetic, lane, spare)?;
        }
        if container(from) != container(to) {
            lane = self.op(if signed { Op::SConvert } else { Op::UConvert }, Scalar::Int(container(to)), &[lane])?;
        }
        if to != container(to) {
            lane = self.with_constant(Op::BitwiseAnd, lane, mask(to))?;
        }
        Ok(Lane { id: lane.id, ty: Scalar::Int(to) })
    }

    /// Extends an integer of an odd width to the next usual one. Anything else stays as it is.
    pub fn widen(&mut self, lane: Lane, signed: bool) -> Result<Lane> {
        match lane.ty {
            Scalar::Int(bits) => self.resize(lane, container(bits), signed),
            _ => Ok(lane),
        }
    }

    pub fn binary(&mut self, op: Op, left: Lane, right: Lane) -> Result<Lane> {
        let signed = matches!(op, Op::SDiv | Op::SRem | Op::ShiftRightArithmetic);
        let operands = [self.widen(left, signed)?, self.widen(right, signed && op != Op::ShiftRightArithmetic)?];
        let result = self.op(op, operands[0].ty, &operands)?;
        match left.ty {
            Scalar::Int(bits) => self.resize(result, bits, false),
            _ => Ok(result),
        }
    }

    /// As [`Self::binary`], for one of IGC's instructions. In code generation, a shift takes only the low bits of its
    /// count, as the hardware's does.
    pub fn operation(&mut self, op: Op, left: Lane, mut right: Lane) -> Result<Lane> {
        if let (Op::ShiftLeftLogical | Op::ShiftRightLogical | Op::ShiftRightArithmetic, Scalar::Int(bits @ (32 | 64))) =
            (op, left.ty)
            && self.spaces.is_some()
            && self.known(right).is_none()
        {
            right = self.with_constant(Op::BitwiseAnd, right, u64::from(bits - 1))?;
        }
        self.binary(op, left, right)
    }

    pub fn with_constant(&mut self, op: Op, left: Lane, right: u64) -> Result<Lane> {
        let right = self.constant(left.ty, right)?;
        self.binary(op, left, right)
    }

    pub fn compare(&mut self, op: Op, left: Lane, right: Lane) -> Result<Lane> {
        let signed = matches!(op, Op::SLessThan | Op::SLessThanEqual | Op::SGreaterThan | Op::SGreaterThanEqual);
        let (op, operands) = match (left.ty, op) {
            (Scalar::Pointer(_), Op::IEqual) => (Op::PtrEqual, [left, right]),
            (Scalar::Pointer(_), Op::INotEqual) => (Op::PtrNotEqual, [left, right]),
            (Scalar::Pointer(_), _) => (op, [self.address(left)?, self.address(right)?]),
            _ => (op, [self.widen(left, signed)?, self.widen(right, signed)?]),
        };
        self.op(op, BOOL, &operands)
    }

    pub fn address(&mut self, pointer: Lane) -> Result<Lane> {
        self.op(Op::ConvertPtrToU, Scalar::Int(self.pointer_bits), &[pointer])
    }

    /// One of LLVM's cast instructions, by name.
    pub fn cast(&mut self, name: &str, lane: Lane, to: Scalar, rounding: Option<FPRoundingMode>) -> Result<Lane> {
        let convert = |out: &mut Self, op, ty, lane| {
            let result = out.op(op, ty, &[lane])?;
            if let Some(mode) = rounding {
                out.decorate(result.id, Decoration::FPRoundingMode, Some(mode as u32));
            }
            Ok(result)
        };
        match (name, lane.ty, to) {
            _ if lane.ty == to => Ok(lane),
            ("trunc" | "zext" | "sext", _, Scalar::Int(bits)) => self.resize(lane, bits, name == "sext"),
            ("fptrunc" | "fpext", ..) => convert(self, Op::FConvert, to, lane),
            ("sitofp" | "uitofp", ..) => {
                let wide = self.widen(lane, name == "sitofp")?;
                convert(self, if name == "sitofp" { Op::ConvertSToF } else { Op::ConvertUToF }, to, wide)
            }
            ("fptosi" | "fptoui", _, Scalar::Int(bits)) => {
                let op = if name == "fptosi" { Op::ConvertFToS } else { Op::ConvertFToU };
                let wide = convert(self, op, Scalar::Int(container(bits)), lane)?;
                // IGC's library counts on the hardware, which saturates where LLVM promises nothing.
                self.decorate(wide.id, Decoration::SaturatedConversion, None);
                self.resize(wide, bits, false)
            }
            ("ptrtoint", _, Scalar::Int(bits)) => {
                let address = self.address(lane)?;
                self.resize(address, bits, false)
            }
            ("inttoptr", _, Scalar::Pointer(space)) => self.pointer_at(lane, space),
            ("bitcast", ..) => self.op(Op::Bitcast, to, &[lane]),
            ("addrspacecast", ..) if self.handles.contains_key(&lane.id) => self.op(Op::Bitcast, to, &[lane]),
            ("addrspacecast", _, Scalar::Pointer(space)) if self.spaces.is_some() => self.change_space(lane, space),
            ("addrspacecast", _, Scalar::Pointer(GENERIC)) => self.op(Op::PtrCastToGeneric, to, &[lane]),
            ("addrspacecast", Scalar::Pointer(GENERIC), _) => self.op(Op::GenericCastToPtr, to, &[lane]),
            _ => bail!("{name} from {:?} to {to:?}", lane.ty),
        }
    }

    /// Joins integers into one, the first lowest.
    pub fn concatenate(&mut self, parts: &[Lane], bits: u32) -> Result<Lane> {
        let (mut whole, mut filled) = (self.int(bits, 0)?, 0);
        for &part in parts {
            let wide = self.resize(part, bits, false)?;
            let placed = self.with_constant(Op::ShiftLeftLogical, wide, filled)?;
            whole = self.binary(Op::BitwiseOr, whole, placed)?;
            filled += u64::from(part.integer_bits()?);
        }
        Ok(whole)
    }

    /// Splits an integer into parts of `bits`, the lowest first.
    pub fn split(&mut self, whole: Lane, bits: u32) -> Result<Vec<Lane>> {
        let part = |start: u32| {
            let shifted = self.with_constant(Op::ShiftRightLogical, whole, start.into())?;
            self.resize(shifted, bits, false)
        };
        (0..whole.integer_bits()?).step_by(bits as usize).map(part).collect()
    }
}
