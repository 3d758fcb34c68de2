//! Pointer operands, and the instructions that compute with pointers and touch no memory.

use super::arithmetic::{EQUAL, NOT_EQUAL, SIGNED_DIVIDE, SUBTRACT};
use super::{Decoded, Decoder, MALFORMED, UNKNOWN, Value, require};
use crate::interpreter::program::{Cast, Chain, Code, Index, Pointer};
use crate::interpreter::value::{Class, Scalar, Space};
use crate::spirv::{Id, Instruction, Op, Type};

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

    /// A pointer operand that claims `align`. The claims in IGC's code are not checked.
    pub(super) fn aligned(&mut self, id: Id, align: u64) -> Decoded<Pointer> {
        require(align.is_power_of_two())?;
        Ok(Pointer { align: if self.checks.alignment { align } else { 1 }, ..self.pointer(id)? })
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
            // The first index of a pointer access chain steps over whole pointees.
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
        let in_bounds = name.contains("InBounds") && self.checks.provenance;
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
}
