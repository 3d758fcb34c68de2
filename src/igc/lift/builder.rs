//! Writes the SPIR-V module. Every pointer in it points to bytes, and `i1` is a bool.

use anyhow::{Result, bail};
use rspirv::spirv::{
    AddressingModel, BuiltIn, Decoration, ExecutionMode, ExecutionModel, MemoryModel, OpenclStd100Op, StorageClass,
};
use rustc_hash::FxHashMap;

use super::calls::Resource;
use super::spaces::Spaces;
use crate::igc::llvm::{self, Scalar, Slot, Type};
use crate::interpreter::mask;
use crate::spirv::{Header, Id, Instruction, Module, NO_ID, Op, Operand};

pub const BOOL: Scalar = Scalar::Int(1);
const OPENCL_STD: Id = 1;
const SPIRV_1_4: u32 = 0x1_0400;

/// One scalar. An integer of an odd width is held zero-extended in the next usual one.
#[derive(Clone, Copy, Debug)]
pub struct Lane {
    pub id: Id,
    pub ty: Scalar,
}

#[derive(Default)]
pub struct Builder {
    pub pointer_bits: u32,
    /// Whether a global pointer may lead to the buffer of `printf`, which is private here.
    pub prints: bool,
    /// Only in code generation.
    pub spaces: Option<Spaces>,
    /// What each value stands for that was made from an image or a sampler, and what each slot holds.
    pub handles: FxHashMap<Id, Resource>,
    pub slots: FxHashMap<Slot, Resource>,
    /// The current function's variables.
    pub variables: Vec<Instruction>,
    /// The current block.
    pub code: Vec<Instruction>,
    pub functions: Vec<Instruction>,
    last_id: Id,
    decorations: Vec<Instruction>,
    globals: Vec<Instruction>,
    declared: FxHashMap<(Op, Id, Vec<Operand>), Id>,
    constants: FxHashMap<Id, u64>,
    built_ins: FxHashMap<BuiltIn, Id>,
}

pub fn ids(lanes: &[Lane]) -> impl Iterator<Item = Operand> {
    lanes.iter().map(|lane| Operand::Id(lane.id))
}

/// The width that holds an integer of `bits`.
pub fn container(bits: u32) -> u32 {
    bits.next_power_of_two().max(8)
}

pub fn storage(space: u32) -> Result<StorageClass> {
    Ok(match space {
        llvm::PRIVATE => StorageClass::Function,
        llvm::GLOBAL | llvm::FIRST_SURFACE.. => StorageClass::CrossWorkgroup,
        llvm::CONSTANT => StorageClass::UniformConstant,
        llvm::LOCAL => StorageClass::Workgroup,
        llvm::GENERIC => StorageClass::Generic,
        _ => bail!("address space {space}"),
    })
}

impl Builder {
    pub fn new(pointer_bits: u32, prints: bool) -> Self {
        Self { pointer_bits, prints, last_id: OPENCL_STD, ..Self::default() }
    }

    pub fn fresh(&mut self) -> Id {
        self.last_id += 1;
        self.last_id
    }

    /// A type or a constant. Equal ones share an id.
    pub fn declare(&mut self, op: Op, ty: Id, operands: impl IntoIterator<Item = Operand>) -> Id {
        *self.declared.entry((op, ty, operands.into_iter().collect())).or_insert_with_key(|(_, _, operands)| {
            self.last_id += 1;
            self.globals.push(Instruction::new(op, ty, self.last_id, operands.iter().copied()));
            self.last_id
        })
    }

    pub fn decorate(&mut self, id: Id, decoration: Decoration, parameter: Option<u32>) {
        let literals = [decoration as u32].into_iter().chain(parameter).map(Operand::Literal);
        let operands = [Operand::Id(id)].into_iter().chain(literals);
        self.decorations.push(Instruction::new(Op::Decorate, NO_ID, NO_ID, operands));
    }

    pub fn type_id(&mut self, ty: Scalar) -> Result<Id> {
        Ok(match ty {
            BOOL => self.declare(Op::TypeBool, NO_ID, []),
            Scalar::Int(bits) => self.integer_type(bits),
            Scalar::Float(bits) => self.declare(Op::TypeFloat, NO_ID, [Operand::Literal(bits)]),
            Scalar::Pointer(space) => {
                let byte = self.integer_type(8);
                self.pointer_type(storage(space)?, byte)
            }
        })
    }

    fn integer_type(&mut self, bits: u32) -> Id {
        self.declare(Op::TypeInt, NO_ID, [container(bits), 0].map(Operand::Literal))
    }

    pub fn pointer_type(&mut self, storage: StorageClass, pointee: Id) -> Id {
        self.declare(Op::TypePointer, NO_ID, [Operand::Literal(storage as u32), Operand::Id(pointee)])
    }

    pub fn vector_type(&mut self, element: Scalar, count: usize) -> Result<Id> {
        let element = self.type_id(element)?;
        Ok(self.declare(Op::TypeVector, NO_ID, [Operand::Id(element), Operand::Literal(count as u32)]))
    }

    /// The SPIR-V type of a scalar or a vector.
    pub fn whole_type(&mut self, ty: &Type) -> Result<Id> {
        match *ty {
            Type::Vector(scalar, count) => self.vector_type(scalar, count as usize),
            _ => self.type_id(ty.scalar()?),
        }
    }

    pub fn bytes_type(&mut self, length: u64) -> Result<Id> {
        let operands = [self.integer_type(8), self.int(64, length.max(1))?.id];
        Ok(self.declare(Op::TypeArray, NO_ID, operands.map(Operand::Id)))
    }

    /// The only constant pointer is null.
    pub fn constant(&mut self, ty: Scalar, bits: u64) -> Result<Lane> {
        let type_id = self.type_id(ty)?;
        let (id, bits) = match ty {
            BOOL => {
                (self.declare(if bits & 1 == 0 { Op::ConstantFalse } else { Op::ConstantTrue }, type_id, []), bits & 1)
            }
            Scalar::Pointer(_) => (self.declare(Op::ConstantNull, type_id, []), 0),
            Scalar::Int(width) | Scalar::Float(width) => {
                let bits = bits & mask(width);
                let words = [bits as u32, (bits >> 32) as u32].into_iter().take(width.div_ceil(32) as usize);
                (self.declare(Op::Constant, type_id, words.map(Operand::Literal)), bits)
            }
        };
        self.constants.insert(id, bits);
        Ok(Lane { id, ty })
    }

    pub fn int(&mut self, width: u32, bits: u64) -> Result<Lane> {
        self.constant(Scalar::Int(width), bits)
    }

    pub fn undefined(&mut self, ty: Scalar) -> Result<Lane> {
        let type_id = self.type_id(ty)?;
        Ok(Lane { id: self.declare(Op::Undef, type_id, []), ty })
    }

    /// The bits of a constant.
    pub fn known(&self, lane: Lane) -> Option<u64> {
        self.constants.get(&lane.id).copied()
    }

    pub fn variable(&mut self, storage: StorageClass, ty: Id, initialiser: Option<Id>) -> Id {
        let (pointer, id) = (self.pointer_type(storage, ty), self.fresh());
        let operands = [Operand::Literal(storage as u32)].into_iter().chain(initialiser.map(Operand::Id));
        let section = if storage == StorageClass::Function { &mut self.variables } else { &mut self.globals };
        section.push(Instruction::new(Op::Variable, pointer, id, operands));
        id
    }

    /// Loads a built-in variable of type `ty`.
    pub fn built_in(&mut self, built_in: BuiltIn, ty: Id) -> Id {
        let variable = self.built_ins.get(&built_in).copied().unwrap_or_else(|| {
            let variable = self.variable(StorageClass::Input, ty, None);
            self.decorate(variable, Decoration::BuiltIn, Some(built_in as u32));
            self.built_ins.insert(built_in, variable);
            variable
        });
        self.emit(Op::Load, ty, [Operand::Id(variable)])
    }

    /// Adds an instruction, which has a result unless `ty` is `NO_ID`.
    pub fn emit(&mut self, op: Op, ty: Id, operands: impl IntoIterator<Item = Operand>) -> Id {
        let result = if ty == NO_ID { NO_ID } else { self.fresh() };
        let instruction = Instruction::new(op, ty, result, operands);
        if matches!(op, Op::ConvertPtrToU | Op::ConvertUToPtr | Op::UConvert | Op::Bitcast | Op::BitwiseOr) {
            self.handles.extend(self.handles.get(&instruction.word(0)).map(|resource| (result, *resource)));
        }
        self.code.push(instruction);
        result
    }

    /// Adds an instruction with a scalar result.
    pub fn scalar(&mut self, op: Op, ty: Scalar, operands: impl IntoIterator<Item = Operand>) -> Result<Lane> {
        let type_id = self.type_id(ty)?;
        Ok(Lane { id: self.emit(op, type_id, operands), ty })
    }

    /// Adds an instruction whose operands are all scalars too.
    pub fn op(&mut self, op: Op, ty: Scalar, operands: &[Lane]) -> Result<Lane> {
        self.scalar(op, ty, ids(operands))
    }

    pub fn select(&mut self, condition: Lane, chosen: Lane, otherwise: Lane) -> Result<Lane> {
        self.op(Op::Select, chosen.ty, &[condition, chosen, otherwise])
    }

    pub fn library_operands(function: OpenclStd100Op) -> [Operand; 2] {
        [Operand::Id(OPENCL_STD), Operand::Literal(function as u32)]
    }

    /// Calls an OpenCL.std function whose result has the type of its operands.
    pub fn library(&mut self, function: OpenclStd100Op, operands: &[Lane]) -> Result<Lane> {
        let Some(first) = operands.first() else { bail!("{function:?} with no operand") };
        self.scalar(Op::ExtInst, first.ty, Self::library_operands(function).into_iter().chain(ids(operands)))
    }

    /// The lanes of a value of a [`Self::whole_type`].
    pub fn whole_lanes(&mut self, id: Id, ty: &Type) -> Result<Vec<Lane>> {
        match *ty {
            Type::Vector(scalar, count) => self.unpack(id, (0..count).map(|_| scalar)),
            _ => Ok(vec![Lane { id, ty: ty.scalar()? }]),
        }
    }

    /// Takes a vector or a struct apart.
    pub fn unpack(&mut self, composite: Id, types: impl IntoIterator<Item = Scalar>) -> Result<Vec<Lane>> {
        let extract =
            |(ty, index)| self.scalar(Op::CompositeExtract, ty, [Operand::Id(composite), Operand::Literal(index)]);
        types.into_iter().zip(0..).map(extract).collect()
    }

    /// Only the interpreter reads the result, so it declares no capabilities.
    pub fn finish(self, kernel: Id, name: &str, sub_group_size: Option<u32>) -> Module {
        let addressing =
            if self.pointer_bits == 32 { AddressingModel::Physical32 } else { AddressingModel::Physical64 };
        let plain = |op, operands: Vec<Operand>| Instruction::new(op, NO_ID, NO_ID, operands);
        let mut entry = vec![Operand::Literal(ExecutionModel::Kernel as u32), Operand::Id(kernel)];
        entry.extend(Operand::string(name));
        let mut all = vec![
            Instruction::new(Op::ExtInstImport, NO_ID, OPENCL_STD, Operand::string("OpenCL.std")),
            plain(Op::MemoryModel, [addressing as u32, MemoryModel::OpenCL as u32].map(Operand::Literal).into()),
            plain(Op::EntryPoint, entry),
        ];
        if let Some(size) = sub_group_size {
            let mode = Operand::Literal(ExecutionMode::SubgroupSize as u32);
            all.push(plain(Op::ExecutionMode, vec![Operand::Id(kernel), mode, Operand::Literal(size)]));
        }
        all.extend([self.decorations, self.globals, self.functions].into_iter().flatten());
        let header = Header { big_endian: false, version: SPIRV_1_4, generator: 0, bound: self.last_id + 1, schema: 0 };
        Module::new(header, all)
    }
}
