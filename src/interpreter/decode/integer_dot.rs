//! Dot products of integers, and Intel's bitwise function of three operands.

use rspirv::spirv::OpenclStd100Op as Cl;

use super::arithmetic::{AND, MULTIPLY, NOT, OR, SIGN_EXTEND, ZERO_EXTEND};
use super::opencl_bits::bits_rule;
use super::{Decoded, Decoder, MALFORMED, UNKNOWN, Value, require};
use crate::interpreter::combine::Combine;
use crate::interpreter::value::{Class, Scalar};
use crate::interpreter::vector::VectorAction;
use crate::spirv::{Instruction, Op};

impl Decoder<'_> {
    pub(super) fn integer_dot(&mut self, instruction: &Instruction) -> Decoded {
        let (signs, accumulates) = match instruction.op {
            Op::SDot => ([true, true], false),
            Op::UDot => ([false, false], false),
            Op::SUDot => ([true, false], false),
            Op::SDotAccSat => ([true, true], true),
            Op::UDotAccSat => ([false, false], true),
            Op::SUDotAccSat => ([true, false], true),
            Op::BitwiseFunctionINTEL => return self.bitwise_function(instruction),
            _ => return Err(UNKNOWN),
        };
        let to = self.value(instruction.result)?.of(Class::Int)?;
        let scalar = to.element()?;
        let mut factors = Vec::new();
        for (index, is_signed) in signs.into_iter().enumerate() {
            let mut factor = self.operand(instruction, index)?.of(Class::Int)?;
            if factor.lanes() == 1 {
                let bytes = self.temporary(Scalar::int(8), 4)?;
                self.vector(VectorAction::Repack { bits: 8 }, &bytes, &factor)?;
                factor = bytes;
            }
            // Only the last addition saturates. An overflow before it is undefined.
            let fits = 2 * factor.element()?.bits + factor.lanes().next_power_of_two().ilog2() <= scalar.bits;
            if accumulates && !fits {
                return Err("it does not follow a saturating dot product that may overflow");
            }
            factors.push(self.temporary(scalar, factor.lanes())?);
            self.map(if is_signed { SIGN_EXTEND } else { ZERO_EXTEND }, &factors[index], &[factor])?;
        }
        let products = self.mapped(MULTIPLY, &factors)?;
        self.vector(VectorAction::Fold(Combine::Add), &to, &products)?;
        if !accumulates {
            return Ok(());
        }
        let (add, _) = bits_rule(if signs[0] { Cl::s_add_sat } else { Cl::u_add_sat }).ok_or(MALFORMED)?;
        let operands = [to.clone(), self.operand(instruction, 2)?];
        self.map(add, &to, &operands)
    }

    /// The union of the rows of its truth table that are true.
    fn bitwise_function(&mut self, instruction: &Instruction) -> Decoded {
        let (to, table) = (self.value(instruction.result)?.of(Class::Int)?, self.constant(instruction.word(3))?);
        require(table <= u8::MAX.into())?;
        let mut choices = Vec::new();
        for index in 0..3 {
            let operand = self.operand(instruction, index)?;
            operand.like(&to)?;
            choices.push([self.mapped(NOT, std::slice::from_ref(&operand))?, operand]);
        }
        self.map(ZERO_EXTEND, &to, &[Value::zero()])?;
        // An operand that the table ignores may be undefined.
        let matters = |index: &usize| (0..8).any(|row| (table >> row ^ table >> (row ^ 1 << index)) & 1 == 1);
        for row in (0..8).filter(|row| table >> row & 1 == 1) {
            let mut term = self.temporary(to.element()?, to.lanes())?;
            self.map(NOT, &term, &[Value::zero()])?;
            for index in (0..3).filter(matters) {
                term = self.mapped(AND, &[term, choices[index][row >> index & 1].clone()])?;
            }
            self.map(OR, &to, &[to.clone(), term])?;
        }
        Ok(())
    }
}
