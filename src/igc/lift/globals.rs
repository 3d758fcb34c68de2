//! Global variables, each as an array of bytes. In code generation, those of an address space share one.

use anyhow::{Context, Result, ensure};

use super::Lifter;
use super::builder::{Lane, ids};
use crate::igc::llvm::{Cursor, LOCAL, Type};
use crate::spirv::{Id, Op};

const BUFFER_ALIGN: u64 = 128;
const MAX_OFFSET: u64 = 1 << 24;

struct Declaration<'a> {
    space: u32,
    is_external: bool,
    ty: Type,
    /// From the initialiser on.
    rest: Cursor<'a>,
}

impl<'a> Lifter<'a> {
    /// The address of a global variable.
    pub fn global(&mut self, symbol: &'a str) -> Result<Lane> {
        if self.resources.is_some()
            && let Some(placed) = self.placed(symbol)?
        {
            return Ok(placed);
        }
        let (variable, space) = match self.globals.get(symbol) {
            Some(&known) => known,
            None => {
                let declared = self.declare_global(symbol)?;
                *self.globals.entry(symbol).or_insert(declared)
            }
        };
        self.out.untyped(variable, space)
    }

    pub fn local_address(&self, symbol: &str) -> Result<u64> {
        self.ir.local_address(self.kernel, symbol).with_context(|| format!("the place of {symbol}"))
    }

    /// The address that IGC has given a variable, if it has.
    fn placed(&mut self, symbol: &str) -> Result<Option<Lane>> {
        let space = self.declaration(symbol)?.space;
        if space == LOCAL {
            let address = self.out.int(32, self.local_address(symbol)?)?;
            return self.out.pointer_at(address, LOCAL).map(Some);
        }
        let place = self.ir.program_variables().into_iter().find(|&(variable, _)| variable == symbol);
        let Some((_, offset)) = place else { return Ok(None) };
        // Then nothing reaches the variable through the buffer either, so it can lie anywhere.
        let Ok(start) = self.program_buffer(space) else { return Ok(None) };
        self.out.advance(start, offset).map(Some)
    }

    /// The start of the buffer that holds the program's variables of an address space.
    pub fn program_buffer(&mut self, space: u32) -> Result<Lane> {
        if let Some(&variable) = self.program_buffers.get(&space) {
            return self.out.untyped(variable, space);
        }
        let mut variables = self.ir.program_variables();
        variables.sort_by_key(|&(_, offset)| offset);
        let mut bytes = Vec::new();
        for (symbol, offset) in variables {
            let Declaration { space: its_space, is_external, ty, mut rest } = self.declaration(symbol)?;
            if its_space == space {
                ensure!(!is_external, "the external variable {symbol}");
                ensure!((bytes.len() as u64..=MAX_OFFSET).contains(&offset), "the place of {symbol}");
                bytes.resize(offset as usize, 0);
                bytes.extend(
                    self.initial_bytes(&mut rest, &ty).with_context(|| format!("the initialiser of {symbol}"))?,
                );
            }
        }
        ensure!(!bytes.is_empty(), "a buffer with no variables");
        let initialiser = self.byte_array(&bytes)?;
        let variable = self.out.allocate(space, bytes.len() as u64, BUFFER_ALIGN, Some(initialiser))?;
        self.program_buffers.insert(space, variable);
        self.out.untyped(variable, space)
    }

    fn declaration(&self, symbol: &str) -> Result<Declaration<'a>> {
        let mut rest = *self.ir.globals.get(symbol).with_context(|| format!("the address of {symbol}"))?;
        let words = rest.words();
        let is_external = words.iter().any(|word| word.name.starts_with("extern"));
        let space = words.into_iter().find(|word| word.name == "addrspace");
        let space = space.with_context(|| format!("the private variable {symbol}"))?.argument.number()?.try_into()?;
        Ok(Declaration { space, is_external, ty: self.ir.ty(&mut rest)?, rest })
    }

    fn declare_global(&mut self, symbol: &str) -> Result<(Id, u32)> {
        let Declaration { space, is_external, ty, rest: mut cursor } = self.declaration(symbol)?;
        ensure!(!is_external, "the external variable {symbol}");
        let size = self.ir.size(&ty);
        let initialiser = match cursor.peek() {
            // Local memory starts undefined, whatever the IR says.
            _ if space == LOCAL => None,
            "undef" | "poison" => None,
            "zeroinitializer" => {
                let bytes = self.out.bytes_type(size)?;
                Some(self.out.declare(Op::ConstantNull, bytes, []))
            }
            _ => {
                let bytes =
                    self.initial_bytes(&mut cursor, &ty).with_context(|| format!("the initialiser of {symbol}"))?;
                Some(self.byte_array(&bytes)?)
            }
        };
        let align = cursor.alignment().unwrap_or(self.ir.align(&ty));
        Ok((self.out.allocate(space, size, align, initialiser)?, space))
    }

    fn initial_bytes(&mut self, cursor: &mut Cursor<'a>, ty: &Type) -> Result<Vec<u8>> {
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
        Ok(bytes)
    }

    fn byte_array(&mut self, bytes: &[u8]) -> Result<Id> {
        let array = self.out.bytes_type(bytes.len() as u64)?;
        let bytes = bytes.iter().map(|&byte| self.out.int(8, byte.into())).collect::<Result<Vec<_>>>()?;
        Ok(self.out.declare(Op::ConstantComposite, array, ids(&bytes)))
    }
}
