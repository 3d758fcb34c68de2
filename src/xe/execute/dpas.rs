//! `dpas`: the destination is `C + A × B`, where the sources are C, B and A.
//!
//! C and A lie row after row. B has a column for each lane, packed into that lane's dword of successive registers.

use rustc_apfloat::Round;

use super::{Step, decode, encode};
use crate::xe::instruction::{Operand, Place, Type};
use crate::xe::unsettled::Point;
use crate::xe::{Ran, unknown};

impl Step<'_, '_> {
    pub(super) fn dpas(&mut self, depth: usize, rows: usize) -> Ran {
        let (instruction, columns) = (self.instruction, self.instruction.size);
        let (destination, [c, b, a]) = (&instruction.destination, [0, 1, 2].map(|index| &instruction.sources[index]));
        let is_float = destination.ty.is_float();
        if self.enabled() != self.all_lanes() || columns * 4 != self.register_bytes() || instruction.saturates {
            return unknown("dpas on some lanes only");
        }
        if [a, b].iter().any(|factor| factor.ty.is_float() != is_float) || destination.ty.bits() < 16 {
            return unknown("dpas of these types");
        }
        let per_step = (32 / a.ty.bits().max(b.ty.bits()).max(4)) as usize;
        let (inner, per_dword) = (depth * per_step, (32 / b.ty.bits()).max(1) as usize);
        let mut results = Vec::with_capacity(rows * columns);
        for (row, lane) in (0..rows).flat_map(|row| (0..columns).map(move |lane| (row, lane))) {
            let start = if c.place == Place::Null { 0 } else { self.element(c, row * columns + lane, lane)? };
            let mut pairs = Vec::with_capacity(inner);
            for k in 0..inner {
                let packed = (k / per_dword * columns + lane) * per_dword + k % per_dword;
                pairs.push((self.element(a, row * inner + k, lane)?, self.element(b, packed, lane)?));
            }
            results.push(if is_float {
                let products: Vec<_> = pairs.iter().map(|&(x, y)| decode(x, a.ty) * decode(y, b.ty)).collect();
                self.float_sum(decode(start, c.ty), &products, per_step)
            } else {
                let products = pairs.iter().map(|&(x, y)| a.ty.integer(x) * b.ty.integer(y));
                (c.ty.integer(start) + products.sum::<i128>()) as u64
            });
        }
        for (index, bits) in results.into_iter().enumerate() {
            let at = self.byte_of(destination, index)?;
            self.write(index % columns, at, destination.ty.bytes(), bits);
        }
        Ok(())
    }

    /// The readings round after each step, only at the end, and towards zero after each product.
    fn float_sum(&mut self, start: f64, products: &[f64], per_step: usize) -> u64 {
        let ty = self.instruction.destination.ty;
        let sum = |(between_roundings, rounding): (usize, Round)| {
            let add =
                |sum: f64, step: &[f64]| decode(encode(sum + step.iter().sum::<f64>(), Type::F, rounding), Type::F);
            encode(products.chunks(between_roundings).fold(start, add), ty, Round::NearestTiesToEven)
        };
        let nearest = Round::NearestTiesToEven;
        let sums = [(per_step, nearest), (products.len(), nearest), (1, Round::TowardZero)].map(sum);
        sums[if sums == [sums[0]; 3] { 0 } else { self.machine.readings.reading(Point::DpasRounding) as usize }]
    }

    /// The bits of an element, counted from the operand's start. An element may be part of a byte.
    fn element(&mut self, operand: &Operand, index: usize, lane: usize) -> Ran<u64> {
        let at = self.byte_of(operand, index)?;
        Ok(self.read(lane, at, operand.ty.bytes()) >> (index * operand.ty.bits() as usize % 8))
    }

    fn byte_of(&self, operand: &Operand, index: usize) -> Ran<usize> {
        let offset = index * operand.ty.bits() as usize / 8;
        match operand.place {
            // Where a subregister of less than a byte starts is not settled.
            Place::Direct(at, _) if operand.ty.bits() < 8 && !at.is_multiple_of(self.register_bytes()) => {
                unknown("a packed matrix that starts inside a register")
            }
            Place::Direct(at, _) if at + offset < self.general_bytes() && !operand.is_negated => Ok(at + offset),
            _ => unknown("such an operand of dpas"),
        }
    }
}
