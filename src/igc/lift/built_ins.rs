//! Reads the ids and sizes of the launch, at the width that IGC's code wants.

use anyhow::Result;
use rspirv::spirv::BuiltIn;

use super::builder::{Builder, Lane};
use crate::igc::llvm::Scalar;
use crate::spirv::{Op, Operand};

impl Builder {
    /// One dimension of a built-in such as the work-group's size.
    pub fn dimension(&mut self, built_in: BuiltIn, index: Lane, bits: u32) -> Result<Lane> {
        let size = Scalar::Int(self.pointer_bits);
        let ty = self.vector_type(size, 3)?;
        let all = self.built_in(built_in, ty);
        let one = self.scalar(Op::VectorExtractDynamic, size, [all, index.id].map(Operand::Id))?;
        self.resize(one, bits, false)
    }

    pub fn fixed_dimension(&mut self, built_in: BuiltIn, index: u64, bits: u32) -> Result<Lane> {
        let index = self.int(32, index)?;
        self.dimension(built_in, index, bits)
    }

    /// A scalar built-in such as the sub-group's size.
    pub fn count(&mut self, built_in: BuiltIn, bits: u32) -> Result<Lane> {
        let is_index = matches!(built_in, BuiltIn::GlobalLinearId | BuiltIn::LocalInvocationIndex);
        let ty = Scalar::Int(if is_index { self.pointer_bits } else { 32 });
        let type_id = self.type_id(ty)?;
        let id = self.built_in(built_in, type_id);
        self.resize(Lane { id, ty }, bits, false)
    }
}
