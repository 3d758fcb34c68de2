//! The OpenCL.std set: vector loads and stores.

use rspirv::spirv::OpenclStd100Op as Cl;

use super::{Decoded, Decoder, MALFORMED, UNKNOWN, Value};
use crate::interpreter::float::Rounding;
use crate::interpreter::program::{Chain, Code, Pointer};
use crate::interpreter::rule::{Conversion, Rule};
use crate::interpreter::value::{Class, Scalar};
use crate::spirv::Instruction;

impl Decoder<'_> {
    /// Where the vector that operands `first` (an index) and `first + 1` (a pointer) name lies. A `padded` one is
    /// aligned as a whole, with three lanes taking the room of four.
    fn vector_place(
        &mut self,
        instruction: &Instruction,
        first: usize,
        stored: &Value,
        padded: bool,
    ) -> Decoded<Pointer> {
        let element = stored.element()?.bytes().next_power_of_two() as u64;
        let stride = element * u64::from(if padded { stored.lanes().next_power_of_two() } else { stored.lanes() });
        let base = self.aligned(instruction.word(first + 1), if padded { stride } else { element })?;
        let (indices, to) =
            ([self.index(instruction.word(first), stride)?].into(), self.temporary(Scalar::int(64), 1)?.register);
        self.emit(Code::Chain(Chain { to, base, offset: 0, indices, in_bounds: false }));
        Ok(Pointer { register: to, ..base })
    }

    fn convert_float(&mut self, to: &Value, from: Value, rounding: Rounding) -> Decoded {
        let conversion = Conversion {
            from_signed: true,
            to_signed: true,
            saturate: false,
            rounding,
            keeps_denormal_halves: true,
            may_vanish: false,
        };
        self.map(Rule::Convert(conversion), &to.clone().of(Class::Float)?, &[from.of(Class::Float)?])
    }

    pub(super) fn vector_load(&mut self, instruction: &Instruction, function: Cl, to: &Value) -> Decoded {
        let stored = if function == Cl::vloadn { to.clone() } else { self.temporary(Scalar::HALF, to.lanes())? };
        let pointer = self.vector_place(instruction, 2, &stored, function == Cl::vloada_halfn)?;
        self.emit(Code::Load { to: stored.register, pointer, shape: stored.shape.clone() });
        if function == Cl::vloadn { Ok(()) } else { self.convert_float(to, stored, Rounding::Nearest) }
    }

    pub(super) fn vector_store(&mut self, instruction: &Instruction, function: Cl, mut stored: Value) -> Decoded {
        let rounding = match function {
            Cl::vstoren => None,
            Cl::vstore_half | Cl::vstore_halfn | Cl::vstorea_halfn => Some(Rounding::Nearest),
            Cl::vstore_half_r | Cl::vstore_halfn_r | Cl::vstorea_halfn_r => {
                Some(Rounding::from_word(instruction.word(5)).ok_or(MALFORMED)?)
            }
            _ => return Err(UNKNOWN),
        };
        if let Some(rounding) = rounding {
            let halves = self.temporary(Scalar::HALF, stored.lanes())?;
            self.convert_float(&halves, stored, rounding)?;
            stored = halves;
        }
        let pointer =
            self.vector_place(instruction, 3, &stored, matches!(function, Cl::vstorea_halfn | Cl::vstorea_halfn_r))?;
        self.emit(Code::Store { from: stored.register, pointer, shape: stored.shape });
        Ok(())
    }
}
