//! Instructions on pointers and memory.

use rspirv::spirv::MemoryAccess;

use super::arithmetic::{EQUAL, NEGATE, NOT_EQUAL, SIGNED_DIVIDE, SUBTRACT};
use super::{Decoded, Decoder, MALFORMED, UNKNOWN, Value, require};
use crate::interpreter::combine::Combine;
use crate::interpreter::program::{Atomic, AtomicAction, Cast, Chain, Code, Index, Pointer, ZERO};
use crate::interpreter::value::{Class, Scalar, Space};
use crate::spirv::{Id, Instruction, Op, Type};

/// The alignment in the memory operands that start at `index`, and the index after them.
fn memory_operands(instruction: &Instruction, index: usize) -> (Option<u64>, usize) {
    let access = MemoryAccess::from_bits_truncate(instruction.word(index));
    let bare = MemoryAccess::VOLATILE | MemoryAccess::NONTEMPORAL | MemoryAccess::NON_PRIVATE_POINTER;
    let align = access.contains(MemoryAccess::ALIGNED).then(|| instruction.word(index + 1).into());
    (align, index + 1 + access.difference(bare).bits().count_ones() as usize)
}

fn space_of(value: &Value) -> Decoded<Space> {
    match value.element()?.class {
        Class::Pointer(space) => Ok(space),
        _ => Err(MALFORMED),
    }
}

impl Decoder<'_> {
    /// A pointer operand that claims no alignment.
    pub(super) fn pointer(&mut self, id: Id) -> Decoded<Pointer> {
        let value = self.value(id)?;
        require(value.lanes() == 1)?;
        Ok(Pointer { register: value.register, space: space_of(&value)?, align: 1 })
    }

    pub(super) fn aligned(&mut self, id: Id, align: u64) -> Decoded<Pointer> {
        require(align.is_power_of_two())?;
        Ok(Pointer { align: if self.lowered { 1 } else { align }, ..self.pointer(id)? })
    }

    /// The type that the value `id` points to, which is `NO_ID` if it is untyped.
    pub(super) fn pointee(&self, id: Id) -> Decoded<Id> {
        match self.module.ty(self.module.type_of(id)) {
            Type::Pointer { pointee, .. } => Ok(pointee),
            _ => Err(MALFORMED),
        }
    }

    pub(super) fn cast(&mut self, cast: Cast, to: &Value, from: &Value) -> Decoded {
        require(to.lanes() == from.lanes())?;
        self.emit(Code::Cast { to: to.register, from: from.register, lanes: to.lanes(), cast });
        Ok(())
    }

    pub(super) fn memory(&mut self, instruction: &Instruction) -> Decoded {
        let first = instruction.word(0);
        let code = match instruction.op {
            Op::Variable | Op::UntypedVariableKHR => return self.function_variable(instruction),
            Op::Load => {
                let (to, natural) = (self.value(instruction.result)?, self.layout(instruction.result_type)?.align);
                let pointer = self.aligned(first, memory_operands(instruction, 1).0.unwrap_or(natural))?;
                Code::Load { to: to.register, pointer, shape: to.shape }
            }
            Op::Store => {
                let from = self.operand(instruction, 1)?;
                let natural = self.layout(self.module.type_of(instruction.word(1)))?.align;
                let pointer = self.aligned(first, memory_operands(instruction, 2).0.unwrap_or(natural))?;
                Code::Store { from: from.register, pointer, shape: from.shape }
            }
            Op::CopyMemory | Op::CopyMemorySized => {
                let (size, operands) = if instruction.op == Op::CopyMemory {
                    let layout =
                        self.layout(self.pointee(first)?).or(self.layout(self.pointee(instruction.word(1))?))?;
                    (self.literal(Scalar::int(64), layout.size)?.register, 2)
                } else {
                    (self.scalar(instruction.word(2))?, 3)
                };
                let (target, next) = memory_operands(instruction, operands);
                let source =
                    if next < instruction.operands.len() { memory_operands(instruction, next).0 } else { target };
                let to = self.aligned(first, target.unwrap_or(1))?;
                Code::CopyMemory { to, from: self.aligned(instruction.word(1), source.unwrap_or(1))?, size }
            }
            Op::LifetimeStart | Op::LifetimeStop if self.lowered => return Ok(()),
            Op::LifetimeStart | Op::LifetimeStop => {
                Code::Lifetime { pointer: self.pointer(first)?, starts: instruction.op == Op::LifetimeStart }
            }
            Op::MemoryBarrier => {
                Code::Fence { scope: self.scalar(first)?, semantics: self.scalar(instruction.word(1))? }
            }
            _ => return self.address(instruction),
        };
        self.emit(code);
        Ok(())
    }

    /// The instructions that compute with pointers and touch no memory.
    pub(super) fn address(&mut self, instruction: &Instruction) -> Decoded {
        let cast: fn(&Value, &Value) -> Decoded<Cast> = match instruction.op {
            Op::AccessChain | Op::InBoundsAccessChain | Op::PtrAccessChain | Op::InBoundsPtrAccessChain => {
                return self.chain(instruction, self.pointee(instruction.word(0))?, 0);
            }
            Op::UntypedAccessChainKHR
            | Op::UntypedInBoundsAccessChainKHR
            | Op::UntypedPtrAccessChainKHR
            | Op::UntypedInBoundsPtrAccessChainKHR => return self.chain(instruction, instruction.word(0), 1),
            Op::PtrEqual | Op::PtrNotEqual | Op::PtrDiff => return self.compare_pointers(instruction),
            Op::ConvertPtrToU => |to, from| space_of(from).and(Ok(Cast::ToInteger { bits: to.element()?.bits })),
            Op::ConvertUToPtr => |to, from| from.clone().of(Class::Int).and(space_of(to).map(Cast::FromInteger)),
            Op::PtrCastToGeneric => {
                |to, from| require(space_of(to)? == Space::Generic).and(space_of(from).map(Cast::ToGeneric))
            }
            Op::GenericCastToPtr => {
                |to, from| space_of(from).and(Ok(Cast::FromGeneric { space: space_of(to)?, checked: false }))
            }
            Op::GenericCastToPtrExplicit => {
                |to, from| space_of(from).and(Ok(Cast::FromGeneric { space: space_of(to)?, checked: true }))
            }
            Op::GenericPtrMemSemantics => |to, _| require(to.element()? == Scalar::int(32)).and(Ok(Cast::Semantics)),
            Op::PtrCastToCrossWorkgroupALTERA | Op::CrossWorkgroupCastToPtrALTERA => {
                |_, _| Ok(Cast::ToGeneric(Space::Global))
            }
            _ => return Err(UNKNOWN),
        };
        let (to, from) = (self.value(instruction.result)?, self.operand(instruction, 0)?);
        self.cast(cast(&to, &from)?, &to, &from)
    }

    /// The base is operand `first`, and points to `ty`.
    fn chain(&mut self, instruction: &Instruction, mut ty: Id, first: usize) -> Decoded {
        let name = instruction.name();
        let (to, base) = (self.pointer(instruction.result)?, self.pointer(instruction.word(first))?);
        require(to.space == base.space)?;
        let (mut offset, mut indices) = (0, Vec::new());
        for (depth, index) in instruction.words_from(first + 1).enumerate() {
            if depth > 0 || !name.contains("PtrAccess") {
                let declaration = self.module.def(ty).ok_or(MALFORMED)?;
                if declaration.op == Op::TypeStruct {
                    let member = self.constant(index)? as usize;
                    offset += i128::from(*self.layout(ty)?.offsets.get(member).ok_or(MALFORMED)?);
                    ty = declaration.word(member);
                    continue;
                }
                require(matches!(declaration.op, Op::TypeArray | Op::TypeRuntimeArray | Op::TypeVector))?;
                ty = declaration.word(0);
            }
            if self.module.constant_bits(index) != Some(0) {
                indices.push(self.index(index, self.layout(ty)?.size)?);
            }
        }
        let in_bounds = name.contains("InBounds") && !self.lowered;
        self.emit(Code::Chain(Chain { to: to.register, base, offset, indices: indices.into(), in_bounds }));
        Ok(())
    }

    pub(super) fn index(&mut self, id: Id, stride: u64) -> Decoded<Index> {
        Ok(Index { register: self.scalar(id)?, bits: self.value(id)?.element()?.bits, stride })
    }

    fn compare_pointers(&mut self, instruction: &Instruction) -> Decoded {
        let (to, bits) = (self.value(instruction.result)?, self.program.pointer_bits);
        let mut addresses = Vec::new();
        for index in 0..2 {
            let pointer = self.operand(instruction, index)?;
            addresses.push(self.temporary(Scalar::int(bits), pointer.lanes())?);
            self.cast(Cast::ToInteger { bits }, &addresses[index], &pointer)?;
        }
        if instruction.op != Op::PtrDiff {
            return self.map(if instruction.op == Op::PtrEqual { EQUAL } else { NOT_EQUAL }, &to, &addresses);
        }
        let size = self.layout(self.pointee(instruction.word(0))?).map_or(1, |layout| layout.size);
        require(size <= i32::MAX as u64)?;
        let operands = [self.mapped(SUBTRACT, &addresses)?, self.literal(Scalar::int(bits), size)?];
        self.map(SIGNED_DIVIDE, &to, &operands)
    }

    pub(super) fn atomic(&mut self, instruction: &Instruction) -> Decoded {
        use AtomicAction::{Exchange, Load, Update};
        let op = instruction.op;
        let action = match op {
            Op::AtomicLoad => Load,
            Op::AtomicStore | Op::AtomicExchange | Op::AtomicFlagTestAndSet | Op::AtomicFlagClear => Exchange,
            Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => {
                AtomicAction::CompareExchange { expected: self.scalar(instruction.word(5))? }
            }
            Op::AtomicIIncrement | Op::AtomicIDecrement | Op::AtomicIAdd | Op::AtomicISub | Op::AtomicFAddEXT => {
                Update(Combine::Add)
            }
            Op::AtomicSMin => Update(Combine::SignedMin),
            Op::AtomicSMax => Update(Combine::SignedMax),
            Op::AtomicUMin | Op::AtomicFMinEXT => Update(Combine::Min),
            Op::AtomicUMax | Op::AtomicFMaxEXT => Update(Combine::Max),
            Op::AtomicAnd => Update(Combine::And),
            Op::AtomicOr => Update(Combine::Or),
            Op::AtomicXor => Update(Combine::Xor),
            _ => return Err(UNKNOWN),
        };
        let result = self.value(instruction.result);
        let mut value = match op {
            Op::AtomicFlagTestAndSet | Op::AtomicFlagClear => {
                self.literal(Scalar::int(32), (op != Op::AtomicFlagClear).into())?
            }
            Op::AtomicLoad | Op::AtomicIIncrement | Op::AtomicIDecrement => {
                self.literal(result.clone()?.element()?, 1)?
            }
            Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => self.operand(instruction, 4)?,
            _ => self.operand(instruction, 3)?,
        };
        if matches!(op, Op::AtomicIDecrement | Op::AtomicISub) {
            value = self.mapped(NEGATE, &[value])?;
        }
        let scalar = value.element()?;
        require(value.lanes() == 1 && scalar.bytes().is_power_of_two())?;
        let is_used =
            self.module.users(instruction.result).any(|(position, _)| position >= self.module.globals().len());
        let old = match op {
            _ if !is_used || result.is_err() => None,
            Op::AtomicFlagTestAndSet => Some(self.temporary(scalar, 1)?),
            _ => Some(result.clone()?),
        };
        old.as_ref().map(|old| old.move_from(&value)).transpose()?;
        let pointer = self.aligned(instruction.word(0), scalar.bytes() as u64)?;
        let (to, scope) = (old.as_ref().map(|old| old.register), self.scalar(instruction.word(1))?);
        self.emit(Code::Atomic(Atomic { to, pointer, scope, scalar, value: value.register, action }));
        match old.filter(|_| op == Op::AtomicFlagTestAndSet) {
            Some(old) => self.map(NOT_EQUAL, &result?, &[old.clone(), Value { register: ZERO, ..old }]),
            None => Ok(()),
        }
    }
}
