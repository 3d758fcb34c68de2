//! The `__spirv_*` functions that stand for SPIR-V instructions until IGC links its library in.

use anyhow::{Context, Result, bail, ensure};
use rspirv::grammar::{INSTRUCTION_TABLE, LogicalOperand, OPENCL_STD_100_INSTRUCTION_TABLE, OperandKind};
use rspirv::spirv::{BuiltIn, Decoration, OpenclStd100Op};

use super::{Call, rounding_mode};
use crate::igc::lift::builder::{BOOL, Builder, ids};
use crate::igc::lift::{Lifter, Value};
use crate::igc::llvm::{Scalar, Type};
use crate::spirv::{NO_ID, Op, Operand};

impl Lifter<'_> {
    /// `name` lacks `__spirv_`.
    pub(super) fn spirv_call(&mut self, name: &str, call: &Call) -> Result<Value> {
        if let Some(built_in) = name.strip_prefix("BuiltIn") {
            let built_in: BuiltIn = built_in.parse().ok().context("unknown")?;
            return match (&call.returns, &call.scalars()?[..]) {
                (&Type::Scalar(Scalar::Int(bits)), &[index]) => self.out.dimension(built_in, index, bits),
                (&Type::Scalar(Scalar::Int(bits)), []) => self.out.count(built_in, bits),
                _ => bail!("unknown"),
            }
            .map(Value::from);
        }
        // `_R` starts the result's type, which saturation and a rounding mode may follow.
        let (name, suffixes) = name.split_once("_R").unwrap_or((name, ""));
        let (op, mut operands, grammar) = match name.strip_prefix("ocl_") {
            Some(name) => {
                let entry =
                    OPENCL_STD_100_INSTRUCTION_TABLE.iter().find(|entry| entry.opname == name).context("unknown")?;
                let function = OpenclStd100Op::from_u32(entry.opcode.into()).context("unknown")?;
                (Op::ExtInst, Builder::library_operands(function).to_vec(), entry.operands)
            }
            None => {
                let entry = INSTRUCTION_TABLE.iter().find(|entry| entry.opname == name).context("unknown")?;
                (entry.opcode, Vec::new(), entry.operands)
            }
        };
        // A test such as IsNan returns bytes here, where SPIR-V has bools.
        let is_test = (Op::Any as u32..=Op::Unordered as u32).contains(&(op as u32));
        ensure!(!is_test || call.returns.scalar()? == BOOL, "a test that returns bytes");
        operands.extend(self.spirv_operands(name, grammar, call)?);

        if call.returns == Type::Void {
            let ty = if op == Op::ExtInst { self.out.declare(Op::TypeVoid, NO_ID, []) } else { NO_ID };
            self.out.emit(op, ty, operands);
            return Ok(Value::VOID);
        }
        let ty = self.out.whole_type(&call.returns)?;
        let result = self.out.emit(op, ty, operands);
        for suffix in suffixes.split('_') {
            if suffix == "sat" && op != Op::SatConvertSToU && op != Op::SatConvertUToS {
                self.out.decorate(result, Decoration::SaturatedConversion, None);
            } else if let Some(mode) = rounding_mode(suffix) {
                self.out.decorate(result, Decoration::FPRoundingMode, Some(mode as u32));
            }
        }
        Ok(Value { ty: call.returns.clone(), lanes: self.out.whole_lanes(result, &call.returns)? })
    }

    fn spirv_operands(&mut self, name: &str, grammar: &[LogicalOperand], call: &Call) -> Result<Vec<Operand>> {
        let kinds = grammar.iter().map(|operand| operand.kind);
        let kinds: Vec<_> =
            kinds.filter(|kind| !matches!(kind, OperandKind::IdResult | OperandKind::IdResultType)).collect();
        ensure!(call.arguments.len() <= kinds.len(), "too many operands");
        let operand = |(value, kind): (&Value, OperandKind)| match (kind, &value.ty) {
            (OperandKind::IdRef, Type::Scalar(Scalar::Pointer(_))) => {
                self.out.typed(value.lane()?, pointee(name, call)?)
            }
            (OperandKind::IdRef, Type::Vector(..)) => {
                let ty = self.out.whole_type(&value.ty)?;
                Ok(Operand::Id(self.out.emit(Op::CompositeConstruct, ty, ids(&value.lanes))))
            }
            (OperandKind::IdRef | OperandKind::IdScope | OperandKind::IdMemorySemantics, _) => {
                Ok(Operand::Id(value.lane()?.id))
            }
            _ => Ok(Operand::Literal(self.out.known(value.lane()?).context("no constant")? as u32)),
        };
        call.arguments.iter().zip(kinds).map(operand).collect()
    }
}

/// What the instruction's pointer operand points to.
fn pointee(name: &str, call: &Call) -> Result<Scalar> {
    let data = match name {
        _ if name.contains("_half") => return Ok(Scalar::Float(16)),
        "ocl_frexp" | "ocl_remquo" | "ocl_lgamma_r" | "AtomicFlagTestAndSet" | "AtomicFlagClear" => {
            return Ok(Scalar::Int(32));
        }
        "ocl_vstoren" => call.arguments.first(),
        "AtomicStore" | "SubgroupBlockWriteINTEL" => call.arguments.last(),
        "ocl_vloadn" | "ocl_fract" | "ocl_modf" | "ocl_sincos" | "SubgroupBlockReadINTEL" => None,
        _ if name.starts_with("Atomic") => None,
        _ => bail!("a pointer"),
    };
    data.map_or(&call.returns, |data| &data.ty).scalar()
}
