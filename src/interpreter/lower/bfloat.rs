//! Instructions on the bfloat16 type, which work on floats of 32 bits and convert at both ends.

use rspirv::spirv::{Decoration, OpenclStd100Op as Cl};

use super::writer::Writer;
use crate::spirv::{Id, Instruction, Module, Op, Operand};

/// Whether `ty` is bfloat16, or a vector or a matrix of it.
pub fn is_bfloat(module: &Module, ty: Id) -> bool {
    let is_compound = |ty: &&Instruction| matches!(ty.op, Op::TypeVector | Op::TypeCooperativeMatrixKHR);
    let element = module.def(ty).filter(is_compound).map_or(ty, |compound| compound.word(0));
    // Its encoding is the one numbered 0.
    module.def(element).is_some_and(|ty| ty.op == Op::TypeFloat && ty.words_from(0).eq([16, 0]))
}

impl Writer<'_> {
    pub(super) fn bfloat(&mut self, original: &Instruction) -> Option<()> {
        let (module, op) = (self.module, original.op);
        let converts = original.is_within(Op::ConvertFToU, Op::ConvertUToF) || op == Op::FConvert;
        let moves_bits = |function| {
            matches!(function, Cl::vloadn | Cl::vstoren | Cl::shuffle | Cl::shuffle2 | Cl::select | Cl::bitselect)
        };
        // These would write a second result of the wrong width, or count in the wrong units.
        let needs_own_width =
            |function| matches!(function, Cl::fract | Cl::modf | Cl::sincos | Cl::nextafter | Cl::nan);
        let computes = match op {
            Op::FNegate | Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::FRem | Op::FMod | Op::FmaKHR => true,
            Op::VectorTimesScalar | Op::MatrixTimesScalar => true,
            Op::ExtInst if !module.is_debug_info(original) => {
                Cl::from_u32(original.word(1)).is_some_and(|it| !moves_bits(it) && !needs_own_width(it))
            }
            _ => {
                original.is_within(Op::IsNan, Op::Unordered)
                    || original.is_within(Op::FOrdEqual, Op::FUnordGreaterThanEqual)
            }
        };
        let gives_bfloat = is_bfloat(module, original.result_type);
        if !(converts || computes) || !(gives_bfloat || original.ids().any(|id| is_bfloat(module, module.type_of(id))))
        {
            return None;
        }
        let mut wide = original.clone();
        for operand in &mut wide.operands {
            if let Operand::Id(id) = operand
                && is_bfloat(module, module.type_of(*id))
            {
                let ty = self.like(module.type_of(*id), Op::TypeFloat, &[32]);
                *id = self.step(Op::ConvertBF16ToFINTEL, ty, &[*id]);
            }
        }
        if !gives_bfloat {
            self.add(wide);
            return Some(());
        }
        let result = self.fresh_id();
        (wide.result, wide.result_type) = (result, self.like(original.result_type, Op::TypeFloat, &[32]));
        self.add(wide);
        for kept in [Decoration::FPFastMathMode, Decoration::FPRoundingMode] {
            if let Some(decoration) = module.decoration(original.result, kept) {
                self.decorate(result, kept, decoration.words_from(2));
            }
        }
        if computes {
            // The result may be rounded to nearest or to zero, or not at all.
            self.decorate(original.result, Decoration::RelaxedPrecision, None);
        }
        self.give(Op::ConvertFToBF16INTEL, &[result])
    }
}
