//! Global variables, each as an array of bytes.

use anyhow::{Context, Result, ensure};

use super::Lifter;
use super::builder::{Lane, ids};
use crate::igc::llvm::{Cursor, LOCAL, Type};
use crate::spirv::{Id, Op};

impl<'a> Lifter<'a> {
    /// The address of a global variable.
    pub fn global(&mut self, symbol: &'a str) -> Result<Lane> {
        let (variable, space) = match self.globals.get(symbol) {
            Some(&known) => known,
            None => {
                let declared = self.declare_global(symbol)?;
                *self.globals.entry(symbol).or_insert(declared)
            }
        };
        self.out.untyped(variable, space)
    }

    fn declare_global(&mut self, symbol: &str) -> Result<(Id, u32)> {
        let mut cursor = *self.ir.globals.get(symbol).with_context(|| format!("the address of {symbol}"))?;
        let words = cursor.words();
        ensure!(!words.iter().any(|word| word.name.starts_with("extern")), "the external variable {symbol}");
        let space = words.into_iter().find(|word| word.name == "addrspace");
        let space = space.with_context(|| format!("the private variable {symbol}"))?.argument.number()?.try_into()?;
        let ty = self.ir.ty(&mut cursor)?;
        let size = self.ir.size(&ty);
        let initialiser = match cursor.peek() {
            // Local memory starts undefined, whatever the IR says.
            _ if space == LOCAL => None,
            "undef" | "poison" => None,
            "zeroinitialiser" => {
                let bytes = self.out.bytes_type(size)?;
                Some(self.out.declare(Op::ConstantNull, bytes, []))
            }
            _ => Some(self.initialiser(&mut cursor, &ty).with_context(|| format!("the initialiser of {symbol}"))?),
        };
        let align = cursor.alignment().unwrap_or(self.ir.align(&ty));
        Ok((self.out.allocate(space, size, align, initialiser)?, space))
    }

    fn initialiser(&mut self, cursor: &mut Cursor<'a>, ty: &Type) -> Result<Id> {
        // Before reading it, which would never end for a variable that holds its own address.
        ensure!(!cursor.tokens().any(|token| token.starts_with('@')), "an address");
        let value = self.operand(cursor, ty.clone())?;
        let mut bytes = vec![0; self.ir.size(ty).max(1) as usize];
        for ((offset, scalar), lane) in self.memory_lanes(ty)?.into_iter().zip(value.lanes) {
            if lane.id != self.out.undefined(scalar)?.id {
                let length = self.ir.bits(scalar).div_ceil(8) as usize;
                let bits = self.out.known(lane).context("a constant expression")?;
                bytes[offset as usize..][..length].copy_from_slice(&bits.to_le_bytes()[..length]);
            }
        }
        let array = self.out.bytes_type(bytes.len() as u64)?;
        let bytes = bytes.into_iter().map(|byte| self.out.int(8, byte.into())).collect::<Result<Vec<_>>>()?;
        Ok(self.out.declare(Op::ConstantComposite, array, ids(&bytes)))
    }
}
