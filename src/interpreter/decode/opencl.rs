//! The OpenCL.std set. Other files hold its functions of bits, of floats, and on memory.

use rspirv::spirv::OpenclStd100Op as Cl;

use super::arithmetic::{AND, NOT_EQUAL, SIGN_BIT, ZERO_EXTEND};
use super::opencl_bits::{BIT_SELECT, bits_rule};
use super::opencl_error::{is_unbounded, norm};
use super::opencl_math::{math_rule, second_result};
use super::{Decoded, Decoder, UNKNOWN, Value, require};
use crate::interpreter::float;
use crate::interpreter::program::Code;
use crate::interpreter::program::Shape;
use crate::interpreter::rule::{FloatRule, Rule, Slack};
use crate::interpreter::value::{Class, Scalar};
use crate::interpreter::vector::VectorAction;
use crate::spirv::{Instruction, Module, Op};

/// The longest vector of OpenCL C.
const MAX_LANES: u32 = 16;

fn set_name(module: &Module, instruction: &Instruction) -> String {
    module
        .def(instruction.word(0))
        .filter(|set| set.op == Op::ExtInstImport)
        .map(|set| set.string(0).0)
        .unwrap_or_default()
}

/// What an `OpExtInst` calls.
pub fn extended_name(module: &Module, instruction: &Instruction) -> Option<String> {
    let (set, number) = (set_name(module, instruction), instruction.word(1));
    let known = Cl::from_u32(number).filter(|_| set == "OpenCL.std");
    Some(known.map_or_else(|| format!("{set} {number}"), |function| format!("{function:?}")))
}

impl Decoder<'_> {
    pub(super) fn extended(&mut self, instruction: &Instruction) -> Decoded {
        let set = set_name(self.module, instruction);
        // Debug information never gets here, but `NonSemantic.DebugPrintf` does.
        if set.starts_with("NonSemantic.") {
            return Ok(());
        }
        let function = Cl::from_u32(instruction.word(1)).filter(|_| set == "OpenCL.std").ok_or(UNKNOWN)?;
        if let Some((rule, count)) = bits_rule(function) {
            self.map_operands(rule, instruction, 2, count)?;
            return if function == Cl::fabs { self.apply_claims(instruction.result) } else { Ok(()) };
        }
        let (to, first) = (self.value(instruction.result)?, self.operand(instruction, 2)?);
        let (width, fast) = (first.element()?.bits, self.fast_math(instruction.result));
        if let Some((mut rule, count)) = math_rule(function, width, fast) {
            if function == Cl::sqrt && self.is_rounded(width) && !fast.approximate {
                rule.slack = Slack::Exact;
            }
            self.program.is_estimated |= is_unbounded(function, width, fast);
            self.map_floats(rule, instruction, 2, count)?;
            return self.store_second_result(instruction, function, count, &to);
        }
        match function {
            Cl::mad => self.multiply_add(instruction, 2),
            Cl::prefetch => Ok(()),
            // What is printed is no part of the output.
            Cl::printf => self.map(ZERO_EXTEND, &to, &[Value::zero()]),
            Cl::nan => {
                let seed = self.literal(to.element()?, 0)?;
                self.map(Rule::Float(FloatRule::new(|_, _, _| f64::NAN, Slack::Exact)), &to, &[seed])
            }
            Cl::copysign => {
                let sign = self.literal(first.element()?, float::sign_bit(first.element()?.bits))?;
                let operands = [first, self.operand(instruction, 3)?, sign];
                self.map(BIT_SELECT, &to, &operands)
            }
            Cl::select => {
                let (chosen, selector) = (self.operand(instruction, 3)?, self.operand(instruction, 4)?);
                let condition = self.temporary(Scalar::BOOL, selector.lanes())?;
                match selector.lanes() {
                    1 => self.map(NOT_EQUAL, &condition, &[selector, Value::zero()])?,
                    _ => self.map(SIGN_BIT, &condition, &[selector])?,
                }
                first.like(&to)?;
                chosen.like(&to)?;
                self.map(Rule::Select, &to, &[condition, chosen, first])
            }
            Cl::shuffle | Cl::shuffle2 => self.dynamic_shuffle(instruction, function == Cl::shuffle2, &to, first),
            Cl::cross
            | Cl::length
            | Cl::distance
            | Cl::normalize
            | Cl::fast_length
            | Cl::fast_distance
            | Cl::fast_normalize => self.geometry(instruction, function, &to, first.of(Class::Float)?),
            Cl::vloadn | Cl::vload_half | Cl::vload_halfn | Cl::vloada_halfn => {
                self.vector_load(instruction, function, &to)
            }
            _ => self.vector_store(instruction, function, first),
        }
    }

    /// For a function such as `frexp`, which also writes through a pointer.
    fn store_second_result(&mut self, instruction: &Instruction, function: Cl, count: usize, to: &Value) -> Decoded {
        let Some((rule, is_integer)) = second_result(function, to.element()?.bits, self.fast_math(instruction.result))
        else {
            return Ok(());
        };
        let second = self.temporary(if is_integer { Scalar::int(32) } else { to.element()? }, to.lanes())?;
        let operands = (2..2 + count).map(|index| self.operand(instruction, index)).collect::<Decoded<Vec<_>>>()?;
        self.map(Rule::Float(rule), &second, &operands)?;
        let pointer = self.aligned(instruction.word(2 + count), second.shape.extent.next_power_of_two() as u64)?;
        self.emit(Code::Store { from: second.register, pointer, shape: second.shape });
        Ok(())
    }

    fn dynamic_shuffle(&mut self, instruction: &Instruction, has_two: bool, to: &Value, mut source: Value) -> Decoded {
        require(source.element()? == to.element()? && source.lanes() <= MAX_LANES)?;
        if has_two {
            let (second, lanes) = (self.operand(instruction, 3)?.like(&source)?, source.lanes());
            let both = self.temporary(source.element()?, lanes * 2)?;
            self.gather(&both, (source.register..source.register + lanes).chain(second..second + lanes).collect())?;
            source = both;
        }
        let selectors = self.operand(instruction, 3 + usize::from(has_two))?;
        require(selectors.lanes() == to.lanes() && to.lanes() <= MAX_LANES)?;
        let low_bits = self.literal(selectors.element()?, u64::from(source.lanes().next_power_of_two() - 1))?;
        let indices = self.mapped(AND, &[selectors, low_bits])?;
        (0..to.lanes()).try_for_each(|lane| {
            let one = Value { register: to.register + lane, shape: Shape::row(to.element()?, 1) };
            self.vector(VectorAction::Extract { index: indices.register + lane }, &one, &source)
        })
    }

    fn geometry(&mut self, instruction: &Instruction, function: Cl, to: &Value, mut from: Value) -> Decoded {
        require(to.element()? == from.element()?)?;
        let norm = norm(function, from.element()?.bits, from.lanes(), self.fast_math(instruction.result));
        if matches!(function, Cl::distance | Cl::fast_distance) {
            let operands = [from, self.operand(instruction, 3)?];
            from = self.mapped(Rule::Float(FloatRule::new(|a, b, _| a - b, Slack::Exact)), &operands)?;
        }
        let action = match function {
            Cl::cross => VectorAction::Cross { other: self.operand(instruction, 3)?.like(&from)? },
            Cl::normalize | Cl::fast_normalize => VectorAction::Normalize(norm),
            _ => VectorAction::Length(norm),
        };
        self.vector(action, to, &from)
    }
}
