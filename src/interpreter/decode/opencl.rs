//! The OpenCL.std set: integer functions, selections, shuffles, geometry, and vector loads and stores.

use rspirv::spirv::OpenclStd100Op as Cl;

use super::arithmetic::{self, AND, POPULATION, SIGN_BIT, SIGNED_HIGH, UNSIGNED_HIGH, float_rule, int};
use super::opencl_math::{LOOSE_ULPS, math_rule, second_result};
use super::{Decoded, Decoder, MALFORMED, UNKNOWN, Value, require};
use crate::interpreter::float::{self, Rounding};
use crate::interpreter::program::{Chain, Code, Pointer, ZERO};
use crate::interpreter::rule::{Conversion, FloatRule, IntFn, Ints, Rule, Slack, Spread, saturate};
use crate::interpreter::value::{Class, Scalar, mask};
use crate::interpreter::vector::VectorAction;
use crate::spirv::{Instruction, Module, Op};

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

fn signed_fit(x: Ints, exact: i128) -> Option<u64> {
    Some(saturate(exact, x.bits, true) as u64)
}

fn unsigned_fit(x: Ints, exact: u128) -> Option<u64> {
    Some(exact.min(mask(x.bits).into()) as u64)
}

fn product24(a: i128, b: i128, is_signed: bool) -> Option<u64> {
    [a, b].iter().all(|&factor| saturate(factor, 24, is_signed) == factor).then(|| (a * b) as u64)
}

fn next_after(x: Ints) -> Option<u64> {
    let (from, towards) = (float::decode(x.a, x.bits), float::decode(x.b, x.bits));
    Some(match from.partial_cmp(&towards)? {
        std::cmp::Ordering::Equal => x.b,
        _ if from == 0.0 => x.b & float::sign_bit(x.bits) | 1,
        order if order.is_lt() == (from > 0.0) => x.a.wrapping_add(1),
        _ => x.a.wrapping_sub(1),
    })
}

/// The functions that work on bits, with their number of operands.
fn bits_rule(function: Cl) -> Option<(Rule, usize)> {
    let (apply, count): (IntFn, usize) = match function {
        Cl::popcount => return Some((POPULATION, 1)),
        Cl::s_mul_hi => return Some((SIGNED_HIGH, 2)),
        Cl::u_mul_hi => return Some((UNSIGNED_HIGH, 2)),
        Cl::bitselect => return Some((int(|x| Some((x.a & !x.c) | (x.b & x.c)), Spread::BitSelect), 3)),
        Cl::fabs => return Some((int(|x| Some(x.a & !float::sign_bit(x.bits)), Spread::Moved), 1)),
        Cl::rotate => {
            let rotate: IntFn = |x| {
                let by = (x.b % u64::from(x.bits)) as u32;
                Some(x.a << by | x.a.unbounded_shr(x.bits - by))
            };
            return Some((int(rotate, Spread::Moved), 2));
        }
        Cl::nextafter => (next_after, 2),
        Cl::s_abs => (|x| Some(x.sa().unsigned_abs() as u64), 1),
        Cl::u_abs => (|x| Some(x.a), 1),
        Cl::clz => (|x| Some((x.a.leading_zeros() + x.bits - 64).into()), 1),
        Cl::ctz => (|x| Some(x.a.trailing_zeros().min(x.bits).into()), 1),
        Cl::s_abs_diff => (|x| Some(x.sa().abs_diff(x.sb()) as u64), 2),
        Cl::u_abs_diff => (|x| Some(x.a.abs_diff(x.b)), 2),
        Cl::s_add_sat => (|x| signed_fit(x, x.sa() + x.sb()), 2),
        Cl::u_add_sat => (|x| unsigned_fit(x, u128::from(x.a) + u128::from(x.b)), 2),
        Cl::s_sub_sat => (|x| signed_fit(x, x.sa() - x.sb()), 2),
        Cl::u_sub_sat => (|x| Some(x.a.saturating_sub(x.b)), 2),
        Cl::s_hadd => (|x| Some(((x.sa() + x.sb()) >> 1) as u64), 2),
        Cl::u_hadd => (|x| Some(x.a.midpoint(x.b)), 2),
        Cl::s_rhadd => (|x| Some(((x.sa() + x.sb() + 1) >> 1) as u64), 2),
        Cl::u_rhadd => (|x| Some(x.a.midpoint(x.b) + ((x.a ^ x.b) & 1)), 2),
        Cl::s_max => (|x| Some(x.sa().max(x.sb()) as u64), 2),
        Cl::u_max => (|x| Some(x.a.max(x.b)), 2),
        Cl::s_min => (|x| Some(x.sa().min(x.sb()) as u64), 2),
        Cl::u_min => (|x| Some(x.a.min(x.b)), 2),
        Cl::s_upsample | Cl::u_upsample => (|x| Some(x.a.checked_shl(x.bits)? | x.b), 2),
        Cl::s_mul24 => (|x| product24(x.sa(), x.sb(), true), 2),
        Cl::u_mul24 => (|x| product24(x.a.into(), x.b.into(), false), 2),
        Cl::s_mad24 => (|x| Some(product24(x.sa(), x.sb(), true)?.wrapping_add(x.c)), 3),
        Cl::u_mad24 => (|x| Some(product24(x.a.into(), x.b.into(), false)?.wrapping_add(x.c)), 3),
        Cl::s_clamp => (|x| (x.sb() <= x.sc()).then(|| x.sa().clamp(x.sb(), x.sc()) as u64), 3),
        Cl::u_clamp => (|x| (x.b <= x.c).then(|| x.a.clamp(x.b, x.c)), 3),
        Cl::s_mad_hi => (|x| Some((((x.sa() * x.sb()) >> x.bits) + x.sc()) as u64), 3),
        Cl::u_mad_hi => (|x| Some((((u128::from(x.a) * u128::from(x.b)) >> x.bits) + u128::from(x.c)) as u64), 3),
        Cl::s_mad_sat => (|x| signed_fit(x, x.sa() * x.sb() + x.sc()), 3),
        Cl::u_mad_sat => (|x| unsigned_fit(x, u128::from(x.a) * u128::from(x.b) + u128::from(x.c)), 3),
        _ => return None,
    };
    Some((int(apply, Spread::All), count))
}

impl Decoder<'_> {
    pub(super) fn extended(&mut self, instruction: &Instruction) -> Decoded {
        let set = set_name(self.module, instruction);
        if set.starts_with("NonSemantic.") || set.contains("DebugInfo") || set == "SPIRV.debug" {
            return Ok(());
        }
        let function = Cl::from_u32(instruction.word(1)).filter(|_| set == "OpenCL.std").ok_or(UNKNOWN)?;
        if let Some((rule, count)) = bits_rule(function) {
            return self.map_operands(rule, instruction, 2, count);
        }
        let (to, first) = (self.value(instruction.result)?, self.operand(instruction, 2)?);
        if let Some((rule, count)) = math_rule(function, first.element()?.bits) {
            let rule = FloatRule { fast: self.fast_math(instruction.result), ..rule };
            self.map_operands(Rule::Float(rule), instruction, 2, count)?;
            return self.store_second_result(instruction, function, count, &to);
        }
        match function {
            Cl::prefetch => Ok(()),
            // What is printed is no part of the output.
            Cl::printf => self.map(
                arithmetic::ZERO_EXTEND,
                &to,
                &[Value { register: ZERO, shape: super::shape::row(Scalar::BOOL, 1) }],
            ),
            Cl::nan => {
                let seed = self.literal(to.element()?, 0)?;
                self.map(Rule::Float(float_rule(|_, _, _| f64::NAN, Slack::Exact)), &to, &[seed])
            }
            Cl::copysign => {
                let sign = self.literal(first.element()?, float::sign_bit(first.element()?.bits))?;
                let (operands, (rule, _)) =
                    ([first, self.operand(instruction, 3)?, sign], bits_rule(Cl::bitselect).ok_or(UNKNOWN)?);
                self.map(rule, &to, &operands)
            }
            Cl::select => {
                let (chosen, selector) = (self.operand(instruction, 3)?, self.operand(instruction, 4)?);
                let condition = self.temporary(Scalar::BOOL, selector.lanes())?;
                self.map(
                    if selector.lanes() == 1 { arithmetic::NOT_EQUAL } else { SIGN_BIT },
                    &condition,
                    &[selector],
                )?;
                to.move_from(&first).and(to.move_from(&chosen))?;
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
        let Some((rule, is_integer)) = second_result(function) else { return Ok(()) };
        let second = self.temporary(if is_integer { Scalar::int(32) } else { to.element()? }, to.lanes())?;
        let operands = (2..2 + count).map(|index| self.operand(instruction, index)).collect::<Decoded<Vec<_>>>()?;
        self.map(Rule::Float(rule), &second, &operands)?;
        let pointer = self.aligned(instruction.word(2 + count), second.shape.extent.next_power_of_two() as u64)?;
        self.emit(Code::Store { from: second.register, pointer, shape: second.shape });
        Ok(())
    }

    fn dynamic_shuffle(&mut self, instruction: &Instruction, has_two: bool, to: &Value, mut source: Value) -> Decoded {
        require(source.element()? == to.element()? && source.lanes() <= 16)?;
        if has_two {
            let (second, lanes) = (source.move_from(&self.operand(instruction, 3)?)?.from, source.lanes());
            let both = self.temporary(source.element()?, lanes * 2)?;
            self.gather(&both, (source.register..source.register + lanes).chain(second..second + lanes).collect())?;
            source = both;
        }
        let selectors = self.operand(instruction, 3 + usize::from(has_two))?;
        require(selectors.lanes() == to.lanes() && to.lanes() <= 16)?;
        let low_bits = self.literal(selectors.element()?, u64::from(source.lanes().next_power_of_two() - 1))?;
        let indices = self.mapped(AND, &[selectors, low_bits])?;
        (0..to.lanes()).try_for_each(|lane| {
            let one = Value { register: to.register + lane, shape: super::shape::row(to.element()?, 1) };
            self.vector(VectorAction::Extract { index: indices.register + lane }, &one, &source)
        })
    }

    fn geometry(&mut self, instruction: &Instruction, function: Cl, to: &Value, mut from: Value) -> Decoded {
        require(to.element()? == from.element()?)?;
        let is_fast = matches!(function, Cl::fast_length | Cl::fast_distance | Cl::fast_normalize);
        let ulps = if is_fast { LOOSE_ULPS } else { 3 + from.lanes().min(16) as u16 };
        if matches!(function, Cl::distance | Cl::fast_distance) {
            let operands = [from, self.operand(instruction, 3)?];
            from = self.mapped(Rule::Float(float_rule(|a, b, _| a - b, Slack::Exact)), &operands)?;
        }
        let action = match function {
            Cl::cross => VectorAction::Cross { other: from.move_from(&self.operand(instruction, 3)?)?.from },
            Cl::normalize | Cl::fast_normalize => VectorAction::Normalize { ulps },
            _ => VectorAction::Length { ulps },
        };
        self.vector(action, to, &from)
    }

    /// Where the vector that operands `first` (an index) and `first + 1` (a pointer) name lies.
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
        let conversion = Conversion { from_signed: true, to_signed: true, saturate: false, rounding };
        self.map(Rule::Convert(conversion), &to.clone().of(Class::Float)?, &[from.of(Class::Float)?])
    }

    fn vector_load(&mut self, instruction: &Instruction, function: Cl, to: &Value) -> Decoded {
        let stored = if function == Cl::vloadn { to.clone() } else { self.temporary(Scalar::HALF, to.lanes())? };
        let pointer = self.vector_place(instruction, 2, &stored, function == Cl::vloada_halfn)?;
        self.emit(Code::Load { to: stored.register, pointer, shape: stored.shape.clone() });
        if function == Cl::vloadn { Ok(()) } else { self.convert_float(to, stored, Rounding::Nearest) }
    }

    fn vector_store(&mut self, instruction: &Instruction, function: Cl, mut stored: Value) -> Decoded {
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
