//! The LLVM instructions that neither end a block nor merge values.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};

use super::arithmetic::{binary_op, comparison};
use super::builder::{BOOL, Builder, Lane};
use super::{Lifter, Value};
use crate::igc::llvm::{Cursor, Scalar, Type};
use crate::spirv::Op;

impl<'a> Lifter<'a> {
    /// Lifts the instruction or constant expression `name`, whose flags and operands are at `cursor`.
    pub fn expression(&mut self, name: &str, cursor: &mut Cursor<'a>) -> Result<Value> {
        let flags = cursor.words();
        match name {
            "load" | "store" if flags.iter().any(|flag| flag.name == "atomic") => bail!("an atomic {name}"),
            "load" => {
                let ty = self.ir.ty(cursor)?;
                let pointer = self.next_operand(cursor)?.lane()?;
                self.load(pointer, ty)
            }
            "store" => {
                let value = self.typed_operand(cursor)?;
                let pointer = self.next_operand(cursor)?.lane()?;
                self.store(pointer, &value).map(|()| Value::VOID)
            }
            "alloca" => self.alloca(cursor).map(Value::from),
            "getelementptr" => self.element_address(cursor).map(Value::from),
            "call" => self.call(cursor),
            // An undefined value stays so: if it then matters, the replay cannot tell.
            "freeze" => self.typed_operand(cursor),
            "fneg" => {
                let value = self.typed_operand(cursor)?;
                self.lanewise(value.ty.clone(), &[value], |out, x| out.op(Op::FNegate, x[0].ty, x))
            }
            "icmp" | "fcmp" => {
                let op = comparison(name, flags.last().map_or(cursor.peek(), |predicate| predicate.name))?;
                let operands = self.operand_pair(cursor)?;
                self.lanewise(operands[0].ty.with_scalar(BOOL), &operands, |out, x| out.compare(op, x[0], x[1]))
            }
            "select" => {
                let operands = [self.typed_operand(cursor)?, self.next_operand(cursor)?, self.next_operand(cursor)?];
                self.lanewise(operands[1].ty.clone(), &operands, |out, x| out.select(x[0], x[1], x[2]))
            }
            "trunc" | "zext" | "sext" | "fptrunc" | "fpext" | "sitofp" | "uitofp" | "fptosi" | "fptoui"
            | "ptrtoint" | "inttoptr" | "bitcast" | "addrspacecast" => self.conversion(name, cursor),
            "extractelement" => self.extract_element(cursor),
            "insertelement" => self.insert_element(cursor),
            "shufflevector" => self.shuffle(cursor),
            "extractvalue" => {
                let whole = self.typed_operand(cursor)?;
                let (ty, span) = self.member(whole.ty, cursor)?;
                Ok(Value { ty, lanes: whole.lanes.get(span).context("an index past an aggregate")?.to_vec() })
            }
            "insertvalue" => {
                let (mut whole, part) = (self.typed_operand(cursor)?, self.next_operand(cursor)?);
                let (_, span) = self.member(whole.ty.clone(), cursor)?;
                ensure!(span.end <= whole.lanes.len(), "an index past an aggregate");
                whole.lanes.splice(span, part.lanes);
                Ok(whole)
            }
            _ => {
                let op = binary_op(name).with_context(|| format!("the instruction {name}"))?;
                let operands = self.operand_pair(cursor)?;
                let (is_codegen, subtracts_from_zero) = (self.resources.is_some(), self.subtracts_from_zero);
                self.lanewise(operands[0].ty.clone(), &operands, |out, x| match (op, x[0].ty, out.known(x[0])) {
                    (Op::FSub, Scalar::Float(bits), Some(left))
                        if (left == 0 && !subtracts_from_zero) || (left == 1 << (bits - 1) && is_codegen) =>
                    {
                        out.op(Op::FNegate, x[1].ty, &x[1..])
                    }
                    _ => out.operation(op, x[0], x[1]),
                })
            }
        }
    }

    /// Computes each lane of a result from that lane of the operands. A scalar operand goes to every lane.
    pub fn lanewise(
        &mut self,
        ty: Type,
        operands: &[Value],
        mut compute: impl FnMut(&mut Builder, &[Lane]) -> Result<Lane>,
    ) -> Result<Value> {
        let lanes = (0..self.ir.lanes(&ty)?.len()).map(|index| {
            let lane = |value: &Value| value.lanes.get(if value.lanes.len() == 1 { 0 } else { index }).copied();
            let lanes: Option<Vec<_>> = operands.iter().map(lane).collect();
            compute(&mut self.out, &lanes.context("operands of different lengths")?)
        });
        Ok(Value { lanes: lanes.collect::<Result<_>>()?, ty })
    }

    fn operand_pair(&mut self, cursor: &mut Cursor<'a>) -> Result<[Value; 2]> {
        let left = self.typed_operand(cursor)?;
        cursor.expect(",")?;
        let right = self.operand(cursor, left.ty.clone())?;
        Ok([left, right])
    }

    fn conversion(&mut self, name: &str, cursor: &mut Cursor<'a>) -> Result<Value> {
        let value = self.typed_operand(cursor)?;
        cursor.expect("to")?;
        let ty = self.ir.ty(cursor)?;
        if self.ir.lanes(&ty)?.len() != value.lanes.len() {
            return self.reshape(&value, ty);
        }
        let scalar = ty.scalar()?;
        self.lanewise(ty, &[value], |out, x| out.cast(name, x[0], scalar, None))
    }

    /// `chosen` if `index` equals `position`.
    fn select_at(&mut self, index: Lane, position: u64, chosen: Lane, otherwise: Lane) -> Result<Lane> {
        if let Some(index) = self.out.known(index) {
            return Ok(if index == position { chosen } else { otherwise });
        }
        let (index, position) = (self.out.resize(index, 64, false)?, self.out.int(64, position)?);
        let is_here = self.out.compare(Op::IEqual, index, position)?;
        self.out.select(is_here, chosen, otherwise)
    }

    fn extract_element(&mut self, cursor: &mut Cursor<'a>) -> Result<Value> {
        let (vector, index) = (self.typed_operand(cursor)?, self.next_operand(cursor)?.lane()?);
        let outside = self.out.undefined(vector.ty.scalar()?)?;
        let mut lanes = vector.lanes.into_iter().zip(0..);
        lanes.try_fold(outside, |so_far, (lane, at)| self.select_at(index, at, lane, so_far)).map(Value::from)
    }

    fn insert_element(&mut self, cursor: &mut Cursor<'a>) -> Result<Value> {
        let mut vector = self.typed_operand(cursor)?;
        let (element, index) = (self.next_operand(cursor)?.lane()?, self.next_operand(cursor)?.lane()?);
        for (lane, at) in vector.lanes.iter_mut().zip(0..) {
            *lane = self.select_at(index, at, element, *lane)?;
        }
        Ok(vector)
    }

    fn shuffle(&mut self, cursor: &mut Cursor<'a>) -> Result<Value> {
        let (first, second, picks) =
            (self.typed_operand(cursor)?, self.next_operand(cursor)?, self.next_operand(cursor)?);
        let (scalar, both) = (first.ty.scalar()?, [first.lanes, second.lanes].concat());
        self.lanewise(picks.ty.with_scalar(scalar), &[picks], |out, pick| {
            out.known(pick[0])
                .and_then(|at| both.get(at as usize))
                .map_or_else(|| out.undefined(scalar), |&lane| Ok(lane))
        })
    }

    /// The type of the member that a list of indices names, and which lanes of the aggregate are its.
    fn member(&self, mut ty: Type, cursor: &mut Cursor<'a>) -> Result<(Type, Range<usize>)> {
        let count = |ty: &Type| self.ir.lanes(ty).map(|lanes| lanes.len());
        let mut start = 0;
        while cursor.another_operand() {
            let index = cursor.number()? as usize;
            ty = match &ty {
                Type::Array(element, _) => {
                    start += index * count(element)?;
                    Type::clone(element)
                }
                Type::Struct { members, .. } if index < members.len() => {
                    start += members[..index].iter().map(count).sum::<Result<usize>>()?;
                    members[index].clone()
                }
                _ => bail!("an index past an aggregate"),
            };
        }
        let end = start + count(&ty)?;
        Ok((ty, start..end))
    }
}
