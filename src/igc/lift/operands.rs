//! Reads operands: names, constants and constant expressions.

use anyhow::{Context, Result, bail, ensure};
use half::f16;

use super::arithmetic::{binary_op, comparison};
use super::builder::{Builder, Lane};
use super::{Lifter, Value};
use crate::igc::llvm::{Cursor, Scalar, Type, unescape};

/// A name whose definition could not be lifted. What stopped that is already on record.
#[derive(Debug)]
pub struct Unlifted;

impl std::fmt::Display for Unlifted {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("a value with no definition")
    }
}

impl<'a> Lifter<'a> {
    pub fn typed_operand(&mut self, cursor: &mut Cursor<'a>) -> Result<Value> {
        let ty = self.ir.ty(cursor)?;
        cursor.words();
        self.operand(cursor, ty)
    }

    /// `, TYPE VALUE`.
    pub fn next_operand(&mut self, cursor: &mut Cursor<'a>) -> Result<Value> {
        cursor.expect(",")?;
        self.typed_operand(cursor)
    }

    pub fn constant_operand(&mut self, cursor: &mut Cursor<'a>) -> Result<u64> {
        let lane = self.typed_operand(cursor)?.lane()?;
        self.out.known(lane).context("a variable in place of a constant")
    }

    pub fn operand(&mut self, cursor: &mut Cursor<'a>, ty: Type) -> Result<Value> {
        let token = cursor.take();
        if let Some(value) = self.values.get(token) {
            if self.unknown_parameters.contains(&token) {
                self.gaps.insert(format!("the implicit argument {token}"));
            }
            return Ok(value.clone());
        }
        let lanes = match token {
            "undef" | "poison" => self.fill(&ty, Builder::undefined)?,
            "zeroinitializer" | "null" | "false" => self.fill(&ty, |out, scalar| out.constant(scalar, 0))?,
            "true" => vec![self.out.int(1, 1)?],
            "splat" => {
                let lane = self.typed_operand(&mut cursor.group())?.lane()?;
                self.fill(&ty, |_, _| Ok(lane))?
            }
            "<" if cursor.eat("{") => {
                let lanes = self.elements(cursor)?;
                cursor.expect(">")?;
                lanes
            }
            "<" | "[" | "{" => self.elements(cursor)?,
            _ if token.starts_with('%') => bail!(Unlifted),
            _ if token.starts_with('@') => vec![self.global(token)?],
            _ if token.starts_with("c\"") => {
                unescape(token).into_iter().map(|byte| self.out.int(8, byte.into())).collect::<Result<_>>()?
            }
            _ if token.starts_with(|c: char| c.is_ascii_lowercase()) => {
                let predicate = cursor.words().last().map_or("", |word| word.name);
                ensure!(cursor.peek() == "(", "the constant {token}");
                self.constant_expression(token, predicate, &mut cursor.group())?.lanes
            }
            _ => {
                let bits = literal(token, ty.scalar()?).with_context(|| format!("the constant {token}"))?;
                vec![self.out.constant(ty.scalar()?, bits)?]
            }
        };
        Ok(Value { ty, lanes })
    }

    /// Unlike an instruction, it gives each of two operands its type.
    fn constant_expression(&mut self, name: &str, predicate: &str, cursor: &mut Cursor<'a>) -> Result<Value> {
        if name != "icmp" && binary_op(name).is_none() {
            return self.expression(name, cursor);
        }
        let (left, right) = (self.typed_operand(cursor)?.lane()?, self.next_operand(cursor)?.lane()?);
        match binary_op(name) {
            Some(op) => self.out.binary(op, left, right),
            None => self.out.compare(comparison(name, predicate)?, left, right),
        }
        .map(Value::from)
    }

    /// Makes each lane of a value of type `ty`.
    pub fn fill(&mut self, ty: &Type, mut make: impl FnMut(&mut Builder, Scalar) -> Result<Lane>) -> Result<Vec<Lane>> {
        self.ir.lanes(ty)?.into_iter().map(|(_, scalar)| make(&mut self.out, scalar)).collect()
    }

    fn elements(&mut self, cursor: &mut Cursor<'a>) -> Result<Vec<Lane>> {
        let mut lanes = Vec::new();
        while !matches!(cursor.peek(), ">" | "]" | "}") {
            lanes.extend(self.typed_operand(cursor)?.lanes);
            cursor.eat(",");
        }
        cursor.take();
        Ok(lanes)
    }
}

/// LLVM writes a `float` as the `double` of the same value.
fn literal(token: &str, ty: Scalar) -> Option<u64> {
    let Scalar::Float(width) = ty else { return Some(token.parse::<i64>().ok()? as u64) };
    if let Some(half) = token.strip_prefix("0xH") {
        return u64::from_str_radix(half, 16).ok();
    }
    let double = match token.strip_prefix("0x") {
        Some(bits) => f64::from_bits(u64::from_str_radix(bits, 16).ok()?),
        None => token.parse().ok()?,
    };
    let bits = double.to_bits();
    Some(match width {
        16 => f16::from_f64(double).to_bits().into(),
        // A conversion would not keep a NaN's bits: the sign, then the exponent's low bits and the payload's high ones.
        32 if double.is_nan() => (bits >> 63 << 31) | (bits >> 29 & 0x7fff_ffff),
        32 => (double as f32).to_bits().into(),
        _ => bits,
    })
}
