//! Imports that name an instruction or a built-in, such as `__spirv_GroupIAdd` and `__spirv_ocl_sqrt`.

use std::sync::LazyLock;

use rspirv::grammar::{INSTRUCTION_TABLE, OperandKind, OperandQuantifier};
use rspirv::spirv::{Decoration, OpenclStd100Op as Cl};
use rustc_hash::FxHashMap;

use super::writer::{Writer, ids};
use crate::spirv::{Id, NO_ID, Op, Operand};

/// In the order of SPIR-V's FP Rounding Mode.
const ROUNDINGS: [&str; 4] = ["rte", "rtz", "rtp", "rtn"];

static FUNCTIONS: LazyLock<FxHashMap<String, Cl>> =
    LazyLock::new(|| (0..=u8::MAX.into()).filter_map(Cl::from_u32).map(|it| (format!("{it:?}"), it)).collect());

/// The OpenCL.std function of this name.
pub fn function(name: &str) -> Option<Cl> {
    FUNCTIONS.get(name).copied()
}

/// The instruction of this name, without its `Op`.
pub fn opcode(name: &str) -> Option<Op> {
    INSTRUCTION_TABLE.iter().find(|entry| entry.opname == name).map(|entry| entry.opcode)
}

/// The rounding mode that a name ends with, as in `vstore_half_rtz`.
pub fn rounding(name: &str) -> Option<u32> {
    ROUNDINGS.iter().position(|mode| name.rsplit('_').next() == Some(mode)).map(|mode| mode as u32)
}

impl Writer<'_> {
    /// `name` is what follows `__spirv_`.
    pub(super) fn spirv_import(&mut self, name: &str, arguments: &[Id]) -> Option<()> {
        if let Some(name) = name.strip_prefix("ocl_") {
            // `_R` starts the name of the result's type.
            let name = name.split("_R").next()?;
            return match arguments.split_last() {
                Some((&mode, rest)) if name.ends_with("_r") => {
                    self.give_call(function(name)?, rest, self.constant(mode))
                }
                _ => self.give_call(function(name)?, arguments, None),
            };
        }
        let (base, suffix) = name.split_once('_').unwrap_or((name, ""));
        if let Ok(which) = base.strip_prefix("BuiltIn").unwrap_or(base).parse() {
            let Some(axis) = ["x", "y", "z"].iter().position(|axis| *axis == suffix) else {
                return self.give_built_in(which, arguments);
            };
            let axis = self.number(axis as u32);
            let vector = self.vector_type(self.result_type, 3);
            let all = self.aside(vector, |this| this.give_built_in(which, &[]))?;
            return self.give(Op::VectorExtractDynamic, &[all, axis]);
        }
        let entry = INSTRUCTION_TABLE.iter().find(|entry| entry.opname == base)?;
        // A call passes a vector of bools as one of integers.
        match (entry.opcode, arguments) {
            (op @ (Op::Any | Op::All), &[vector]) => {
                let conditions = self.condition(vector);
                return self.give_truth(op, &[conditions]);
            }
            (op, _)
                if (Op::IsNan..=Op::Unordered).contains(&op)
                    || (Op::IEqual..=Op::FUnordGreaterThanEqual).contains(&op) =>
            {
                return self.give_truth(op, arguments);
            }
            _ => {}
        }
        let is_result = |kind| matches!(kind, OperandKind::IdResultType | OperandKind::IdResult);
        let wanted: Vec<_> = entry.operands.iter().filter(|operand| !is_result(operand.kind)).collect();
        if arguments.len() < wanted.iter().filter(|operand| operand.quantifier == OperandQuantifier::One).count() {
            return None;
        }
        // A call passes literals as constants.
        let operands = arguments.iter().enumerate().map(|(index, &argument)| {
            match wanted.get(index).map_or(OperandKind::IdRef, |operand| operand.kind) {
                OperandKind::IdRef | OperandKind::IdScope | OperandKind::IdMemorySemantics => {
                    Some(Operand::Id(argument))
                }
                _ => self.constant(argument).map(Operand::Literal),
            }
        });
        let operands = operands.collect::<Option<_>>()?;
        self.decorate_conversion(name);
        self.give_operands(entry.opcode, operands).filter(|()| is_within_a_block(base, entry.opcode))
    }

    /// The id of what `write` gives, as a step of this type.
    pub(super) fn aside(&mut self, ty: Id, write: impl FnOnce(&mut Self) -> Option<()>) -> Option<Id> {
        let (id, own) = (self.fresh_id(), (self.result, self.result_type));
        (self.result, self.result_type) = (id, ty);
        let written = write(self);
        (self.result, self.result_type) = own;
        written.map(|()| id)
    }

    /// Applies the `_sat` and the rounding mode in a conversion's name.
    pub(super) fn decorate_conversion(&mut self, name: &str) {
        if name.split('_').any(|part| part == "sat") {
            self.decorate(self.result, Decoration::SaturatedConversion, None);
        }
        if let Some(mode) = rounding(name) {
            self.decorate(self.result, Decoration::FPRoundingMode, [mode]);
        }
    }

    /// Gives an OpenCL.std function of these arguments, and perhaps of a last one that is a literal.
    pub(super) fn give_call(&mut self, function: Cl, arguments: &[Id], literal: Option<u32>) -> Option<()> {
        let set = self.declare(Op::ExtInstImport, NO_ID, Operand::string("OpenCL.std").collect());
        let head = vec![Operand::Id(set), Operand::Literal(function as u32)];
        self.give_operands(
            Op::ExtInst,
            [head, ids(arguments), literal.map(Operand::Literal).into_iter().collect()].concat(),
        )
    }
}

/// Whether the instruction can stand where a call did, and leave the function's outline as it is.
fn is_within_a_block(name: &str, op: Op) -> bool {
    !(Op::Phi..=Op::Unreachable).contains(&op)
        && !name.starts_with("Function")
        && !op.is_type()
        && !name.ends_with("Variable")
}
