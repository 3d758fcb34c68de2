//! The hardware's sums of products that SPIR-V has no single instruction for.

use anyhow::{Result, bail};
use rspirv::spirv::{Decoration, FPRoundingMode};

use crate::igc::lift::builder::{Builder, Lane};
use crate::igc::llvm::Scalar;
use crate::spirv::Op;

const DOUBLE: Scalar = Scalar::Float(64);

impl Builder {
    /// `dp4a`, which adds the products of four pairs of bytes to its first operand. `signs` has an `s` or a `u` for each
    /// factor. Old releases lack the last operand, which asks for saturation.
    pub(super) fn dot_product(&mut self, signs: &str, operands: &[Lane]) -> Result<Lane> {
        let (&[start, left, right, ref flag @ ..], "ss" | "su" | "us" | "uu") = (operands, signs) else {
            bail!("unknown")
        };
        let mut sum = self.int(32, 0)?;
        for (left, right) in self.split(left, 8)?.into_iter().zip(self.split(right, 8)?) {
            let left = self.resize(left, 32, signs.starts_with('s'))?;
            let right = self.resize(right, 32, signs.ends_with('s'))?;
            sum = self.binary(Op::IMul, left, right).and_then(|product| self.binary(Op::IAdd, sum, product))?;
        }
        let wrapped = self.binary(Op::IAdd, start, sum)?;
        let &[saturates] = flag else { return Ok(wrapped) };
        let saturated = self.scalar_intrinsic(if signs == "uu" { "uadd.sat" } else { "sadd.sat" }, &[start, sum])?;
        self.select(saturates, saturated, wrapped)
    }

    /// `value * factor + addend`, rounded once and toward zero. IGC divides integers with it.
    pub(super) fn toward_zero(&mut self, value: Lane, factor: Option<Lane>, addend: Option<Lane>) -> Result<Lane> {
        let mut wide = Vec::new();
        for (operand, neutral) in [(Some(value), 0.0), (factor, 1.0), (addend, -0.0)] {
            wide.push(match operand {
                Some(operand) => self.cast("fpext", operand, DOUBLE, None)?,
                None => self.constant(DOUBLE, f64::to_bits(neutral))?,
            });
        }
        let result = self.op(Op::FmaKHR, DOUBLE, &wide)?;
        self.decorate(result.id, Decoration::FPRoundingMode, Some(FPRoundingMode::RTZ as u32));
        // Rounding twice in one direction is as rounding once.
        self.cast("fptrunc", result, value.ty, Some(FPRoundingMode::RTZ))
    }
}
