//! Specialisation constants that have been given values, as `(SpecId, bits)`.

use rspirv::spirv::Decoration;

use super::{Module, Op, Operand};

pub struct GivenConstant {
    pub position: usize,
    pub spec_id: u32,
    pub bits: u64,
}

impl Module {
    /// Those of `values` that the module has a constant for. Drivers refuse the others, and a reduction deletes them.
    pub fn given_constants(&self, values: &[(u32, u64)]) -> Vec<GivenConstant> {
        let is_settable = |op| matches!(op, Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse);
        let settable = self.globals().iter().enumerate().filter(|(_, global)| is_settable(global.op));
        let given = settable.filter_map(|(position, constant)| {
            let spec_id = self.decoration(constant.result, Decoration::SpecId)?.word(2);
            let &(_, bits) = values.iter().rfind(|(id, _)| *id == spec_id)?;
            Some(GivenConstant { position, spec_id, bits })
        });
        given.collect()
    }

    /// The module with `values` as the defaults of its constants.
    pub fn specialised(&self, values: &[(u32, u64)]) -> Self {
        let mut instructions = self.instructions().to_vec();
        for GivenConstant { position, bits, .. } in self.given_constants(values) {
            let constant = &mut instructions[position];
            if constant.op == Op::SpecConstant {
                let words = [bits as u32, (bits >> 32) as u32].map(Operand::Literal);
                constant.operands.iter_mut().zip(words).for_each(|(operand, word)| *operand = word);
            } else {
                constant.op = if bits == 0 { Op::SpecConstantFalse } else { Op::SpecConstantTrue };
            }
        }
        Self::new(self.header, instructions)
    }
}
