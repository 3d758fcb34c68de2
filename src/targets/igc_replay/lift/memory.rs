//! Variables, addresses, loads and stores. No access claims an alignment, so none is refused for lacking one.

use anyhow::{Context, Result, bail, ensure};
use rspirv::spirv::{Decoration, MemoryAccess};

use super::builder::{Builder, Lane, container, ids, storage};
use super::{Lifter, Value};
use crate::spirv::{Id, NO_ID, Op, Operand};
use crate::targets::igc_replay::llvm::{Cursor, LOCAL, PRIVATE, Scalar, Type};

const UNALIGNED: [Operand; 2] = [Operand::Literal(MemoryAccess::ALIGNED.bits()), Operand::Literal(1)];

impl Builder {
    /// The same address, as a pointer to `ty`.
    pub fn typed(&mut self, pointer: Lane, ty: Scalar) -> Result<Operand> {
        let Scalar::Pointer(space) = pointer.ty else { bail!("{:?} in place of a pointer", pointer.ty) };
        let pointee = self.type_id(ty)?;
        let typed = self.pointer_type(storage(space)?, pointee);
        Ok(Operand::Id(self.emit(Op::Bitcast, typed, ids(&[pointer]))))
    }

    /// A variable's address as a pointer to bytes.
    pub fn untyped(&mut self, variable: Id, space: u32) -> Result<Lane> {
        self.scalar(Op::Bitcast, Scalar::Pointer(space), [Operand::Id(variable)])
    }

    pub fn advance(&mut self, pointer: Lane, bytes: u64) -> Result<Lane> {
        if bytes == 0 {
            return Ok(pointer);
        }
        let bytes = self.int(self.pointer_bits, bytes)?;
        self.op(Op::PtrAccessChain, pointer.ty, &[pointer, bytes])
    }

    pub fn load(&mut self, pointer: Lane, offset: u64, ty: Scalar) -> Result<Lane> {
        match ty {
            Scalar::Int(bits) if bits != container(bits) => {
                let bytes = (0..bits.div_ceil(8)).map(|at| self.load(pointer, offset + u64::from(at), Scalar::Int(8)));
                let bytes = bytes.collect::<Result<Vec<_>>>()?;
                let whole = self.concatenate(&bytes, container(bits))?;
                self.resize(whole, bits, false)
            }
            _ => {
                let pointer = self.advance(pointer, offset)?;
                let typed = self.typed(pointer, ty)?;
                self.scalar(Op::Load, ty, [typed].into_iter().chain(UNALIGNED))
            }
        }
    }

    pub fn store(&mut self, pointer: Lane, offset: u64, lane: Lane) -> Result<()> {
        match lane.ty {
            Scalar::Int(bits) if bits != container(bits) => {
                self.split(lane, 8)?.into_iter().zip(offset..).try_for_each(|(byte, at)| self.store(pointer, at, byte))
            }
            _ => {
                let pointer = self.advance(pointer, offset)?;
                let typed = self.typed(pointer, lane.ty)?;
                self.emit(Op::Store, NO_ID, [typed, Operand::Id(lane.id)].into_iter().chain(UNALIGNED));
                Ok(())
            }
        }
    }

    pub fn copy(&mut self, target: Lane, source: Lane, size: Lane) {
        if self.known(size) != Some(0) {
            self.emit(Op::CopyMemorySized, NO_ID, ids(&[target, source, size]).chain(UNALIGNED));
        }
    }

    fn allocate(&mut self, space: u32, size: u64, align: u64, initializer: Option<Id>) -> Result<Id> {
        let ty = self.bytes_type(size)?;
        let variable = self.variable(storage(space)?, ty, initializer);
        self.decorate(variable, Decoration::Alignment, Some(align.try_into()?));
        Ok(variable)
    }

    pub fn private_memory(&mut self, size: u64, align: u64) -> Result<Lane> {
        let variable = self.allocate(PRIVATE, size, align, None)?;
        self.untyped(variable, PRIVATE)
    }
}

impl<'a> Lifter<'a> {
    fn memory_lanes(&self, ty: &Type) -> Result<Vec<(u64, Scalar)>> {
        ensure!(ty.has_byte_layout(), "a vector of bit fields in memory");
        self.ir.lanes(ty)
    }

    pub fn load(&mut self, pointer: Lane, ty: Type) -> Result<Value> {
        let lanes = self.memory_lanes(&ty)?.into_iter().map(|(offset, scalar)| self.out.load(pointer, offset, scalar));
        Ok(Value { lanes: lanes.collect::<Result<_>>()?, ty })
    }

    pub fn store(&mut self, pointer: Lane, value: &Value) -> Result<()> {
        let mut places = self.memory_lanes(&value.ty)?.into_iter().zip(&value.lanes);
        places.try_for_each(|((offset, _), &lane)| self.out.store(pointer, offset, lane))
    }

    pub fn alloca(&mut self, cursor: &mut Cursor<'a>) -> Result<Lane> {
        let ty = self.ir.ty(cursor)?;
        let count = if cursor.another_operand() { self.constant_operand(cursor)? } else { 1 };
        let size = self.ir.size(&ty).checked_mul(count).context("an alloca that overflows")?;
        self.out.private_memory(size, cursor.alignment().unwrap_or(self.ir.align(&ty)))
    }

    pub fn element_address(&mut self, cursor: &mut Cursor<'a>) -> Result<Lane> {
        let mut ty = Type::Array(self.ir.ty(cursor)?.into(), 0);
        cursor.expect(",")?;
        let mut pointer = self.typed_operand(cursor)?.lane()?;
        let mut fixed = 0u64;
        while cursor.another_operand() {
            ensure!(ty.has_byte_layout(), "an index into a vector of bit fields");
            let index = self.typed_operand(cursor)?.lane()?;
            let index = self.out.resize(index, self.out.pointer_bits, true)?;
            ty = match &ty {
                Type::Struct { members, packed } => {
                    let member = self.out.known(index).and_then(|n| self.ir.offsets(members, *packed).nth(n as usize));
                    let (offset, member) = member.context("an index past a struct's members")?;
                    fixed = fixed.wrapping_add(offset);
                    ty = member.clone();
                    continue;
                }
                Type::Array(element, _) => Type::clone(element),
                other => Type::Scalar(other.scalar()?),
            };
            if let Some(index) = self.out.known(index) {
                fixed = fixed.wrapping_add(index.wrapping_mul(self.ir.size(&ty)));
            } else {
                let bytes = self.out.with_constant(Op::IMul, index, self.ir.size(&ty))?;
                pointer = self.out.op(Op::PtrAccessChain, pointer.ty, &[pointer, bytes])?;
            }
        }
        self.out.advance(pointer, fixed)
    }

    /// A bitcast that changes the number of lanes.
    pub fn reshape(&mut self, value: &Value, ty: Type) -> Result<Value> {
        let total = value.lanes.iter().map(|lane| self.ir.bits(lane.ty)).sum::<u32>();
        if value.ty.has_byte_layout() && ty.has_byte_layout() {
            // Memory keeps track of which bytes are defined, which shifts would not.
            let scratch = self.out.private_memory(total.div_ceil(8).into(), 8)?;
            self.store(scratch, value)?;
            return self.load(scratch, ty);
        }
        let (Scalar::Int(bits), ..=64) = (ty.scalar()?, total) else { bail!("a bitcast of {total} packed bits") };
        let whole = self.out.concatenate(&value.lanes, total)?;
        Ok(Value { lanes: self.out.split(whole, bits)?, ty })
    }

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
        let initializer = match cursor.peek() {
            // Local memory starts undefined, whatever the IR says.
            _ if space == LOCAL => None,
            "undef" | "poison" => None,
            "zeroinitializer" => {
                let bytes = self.out.bytes_type(size)?;
                Some(self.out.declare(Op::ConstantNull, bytes, []))
            }
            _ => Some(self.initializer(&mut cursor, &ty).with_context(|| format!("the initialiser of {symbol}"))?),
        };
        let align = cursor.alignment().unwrap_or(self.ir.align(&ty));
        Ok((self.out.allocate(space, size, align, initializer)?, space))
    }

    fn initializer(&mut self, cursor: &mut Cursor<'a>, ty: &Type) -> Result<Id> {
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
