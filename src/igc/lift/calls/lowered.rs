//! The intrinsics that code generation brings: pairs of words for 64 bits, surfaces, and the stack.

use anyhow::{Result, bail};

use super::Call;
use crate::igc::lift::builder::{Builder, Lane};
use crate::igc::lift::{Lifter, Value};
use crate::igc::llvm::Scalar;
use crate::spirv::Op;

impl Lifter<'_> {
    /// `None` if `name` is not one of them.
    pub(super) fn lowered(&mut self, name: &str, call: &Call) -> Result<Option<Value>> {
        let ty = call.returns.clone();
        Ok(Some(match (name, &call.arguments[..]) {
            ("add.pair" | "sub.pair" | "mul.pair", _) => {
                Value { ty, lanes: self.out.pair_arithmetic(name, &call.scalars()?)?.into() }
            }
            ("ptr.to.pair", [pointer]) => {
                let address = self.out.address(pointer.lane()?)?;
                Value { ty, lanes: self.out.split(address, 32)? }
            }
            ("pair.to.ptr", [_, _]) => {
                let address = self.out.concatenate(&call.scalars()?, 64)?;
                self.out.cast("inttoptr", address, ty.scalar()?, None)?.into()
            }
            ("ldraw.indexed" | "ldrawvector.indexed", [surface, offset, ..]) => {
                let pointer = self.out.in_surface(surface.lane()?, offset.lane()?)?;
                self.load(pointer, ty)?
            }
            ("storeraw.indexed" | "storerawvector.indexed", [surface, offset, value, ..]) => {
                let pointer = self.out.in_surface(surface.lane()?, offset.lane()?)?;
                self.store(pointer, value).map(|()| Value::VOID)?
            }
            ("simdBlockReadBindless", [surface, offset]) => {
                let block = self.out.in_surface(surface.lane()?, offset.lane()?)?;
                self.block_read(block, ty)?
            }
            ("simdBlockWriteBindless", [surface, data, offset]) => {
                let block = self.out.in_surface(surface.lane()?, offset.lane()?)?;
                self.block_write(block, data).map(|()| Value::VOID)?
            }
            // The first value of an array that all work-items keep in the same registers.
            ("vectorUniform", []) => Value { lanes: self.fill(&ty, Builder::undefined)?, ty },
            ("hw.thread.id.alloca", []) => self.out.hardware_thread()?.into(),
            ("StackAlloca", [offset]) => {
                let (frame, offset) = (self.stack_frame()?, self.out.resize(offset.lane()?, 64, false)?);
                self.out.op(Op::PtrAccessChain, frame.ty, &[frame, offset])?.into()
            }
            // A struct's name may follow.
            (_, [value]) if name.starts_with("bitcastfromstruct") || name.starts_with("bitcasttostruct") => {
                self.reshape(value, ty)?
            }
            _ => return Ok(None),
        }))
    }
}

impl Builder {
    /// Each number is its low word, then its high one. The low result is defined whatever the high words are.
    fn pair_arithmetic(&mut self, name: &str, operands: &[Lane]) -> Result<[Lane; 2]> {
        let &[left_low @ Lane { ty: Scalar::Int(32), .. }, left_high, right_low, right_high] = operands else {
            bail!("unknown")
        };
        let op = match name {
            "add.pair" => Op::IAdd,
            "sub.pair" => Op::ISub,
            _ => Op::IMul,
        };
        let (left, right) =
            (self.concatenate(&[left_low, left_high], 64)?, self.concatenate(&[right_low, right_high], 64)?);
        let whole = self.binary(op, left, right)?;
        Ok([self.binary(op, left_low, right_low)?, self.split(whole, 32)?[1]])
    }
}
