//! Private variables, addresses, loads and stores. No access claims an alignment, so none is refused for lacking one.

use anyhow::{Context, Result, bail, ensure};
use rspirv::spirv::{Decoration, MemoryAccess};

use super::builder::{Builder, Lane, container, ids, storage};
use super::{Lifter, Value};
use crate::igc::llvm::{Cursor, LOCAL, LOCAL_OFFSET_MASK, PRIVATE, Scalar, Type};
use crate::spirv::{Id, NO_ID, Op, Operand};

const UNALIGNED: [Operand; 2] = [Operand::Literal(MemoryAccess::ALIGNED.bits()), Operand::Literal(1)];

impl Builder {
    /// The same address, as a pointer to `ty`.
    pub fn typed(&mut self, pointer: Lane, ty: Scalar) -> Result<Operand> {
        let pointer = self.reach(pointer)?;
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

    pub fn copy(&mut self, target: Lane, source: Lane, size: Lane) -> Result<()> {
        if self.known(size) != Some(0) {
            let operands = [self.reach(target)?, self.reach(source)?, size];
            self.emit(Op::CopyMemorySized, NO_ID, ids(&operands).chain(UNALIGNED));
        }
        Ok(())
    }

    pub fn allocate(&mut self, space: u32, size: u64, align: u64, initialiser: Option<Id>) -> Result<Id> {
        let ty = self.bytes_type(size)?;
        let variable = self.variable(storage(space)?, ty, initialiser);
        self.decorate(variable, Decoration::Alignment, Some(align.try_into()?));
        Ok(variable)
    }

    pub fn private_memory(&mut self, size: u64, align: u64) -> Result<Lane> {
        let variable = self.allocate(PRIVATE, size, align, None)?;
        self.untyped(variable, PRIVATE).and_then(|start| self.marked(start))
    }
}

impl<'a> Lifter<'a> {
    pub fn memory_lanes(&self, ty: &Type) -> Result<Vec<(u64, Scalar)>> {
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
        // The first index steps over whole values, as if into an array of them.
        let mut ty = Type::Array(self.ir.ty(cursor)?.into(), 0);
        cursor.expect(",")?;
        let mut pointer = self.typed_operand(cursor)?.lane()?;
        let mut constant_offset = 0u64;
        while cursor.another_operand() {
            ensure!(ty.has_byte_layout(), "an index into a vector of bit fields");
            let index = self.typed_operand(cursor)?.lane()?;
            let index = self.out.resize(index, self.out.pointer_bits, true)?;
            ty = match &ty {
                Type::Struct { members, packed } => {
                    let member = self.out.known(index).and_then(|n| self.ir.offsets(members, *packed).nth(n as usize));
                    let (offset, member) = member.context("an index past a struct's members")?;
                    constant_offset = constant_offset.wrapping_add(offset);
                    ty = member.clone();
                    continue;
                }
                Type::Array(element, _) => Type::clone(element),
                other => Type::Scalar(other.scalar()?),
            };
            if let Some(index) = self.out.known(index) {
                constant_offset = constant_offset.wrapping_add(index.wrapping_mul(self.ir.size(&ty)));
            } else {
                let bytes = self.out.with_constant(Op::IMul, index, self.ir.size(&ty))?;
                pointer = self.out.op(Op::PtrAccessChain, pointer.ty, &[pointer, bytes])?;
            }
        }
        // IGC adds its mark to a local argument that could otherwise equal null. No real offset comes near it.
        let mark = LOCAL_OFFSET_MASK + 1;
        if self.resources.is_none() && pointer.ty == Scalar::Pointer(LOCAL) && constant_offset.abs_diff(mark) < mark / 2
        {
            constant_offset = constant_offset.wrapping_sub(mark);
        }
        self.out.advance(pointer, constant_offset)
    }

    /// A bitcast that changes the number of lanes.
    pub fn reshape(&mut self, value: &Value, ty: Type) -> Result<Value> {
        let total = value.lanes.iter().map(|lane| self.ir.bits(lane.ty)).sum::<u32>();
        if value.ty.has_byte_layout() && ty.has_byte_layout() {
            // Memory keeps track of which bytes are defined, which shifts would not.
            let scratch = self.out.private_memory(self.ir.size(&value.ty).max(self.ir.size(&ty)), 8)?;
            self.store(scratch, value)?;
            return self.load(scratch, ty);
        }
        let (Scalar::Int(bits), ..=64) = (ty.scalar()?, total) else { bail!("a bitcast of {total} packed bits") };
        let whole = self.out.concatenate(&value.lanes, total)?;
        Ok(Value { lanes: self.out.split(whole, bits)?, ty })
    }
}
