//! Instructions that build, take apart and reinterpret vectors and aggregates.

use super::{Decoded, Decoder, MALFORMED, UNKNOWN, Value, require};
use crate::interpreter::combine::Combine;
use crate::interpreter::program::Shape;
use crate::interpreter::program::{Cast, Code};
use crate::interpreter::value::{Cause, Class, Lane, Register, Scalar};
use crate::interpreter::vector::{VectorAction, VectorStep};
use crate::spirv::{Id, Instruction, Op};

impl Decoder<'_> {
    pub(super) fn composite(&mut self, instruction: &Instruction) -> Decoded {
        let decode = match instruction.op {
            Op::CopyObject | Op::CopyLogical | Op::ExpectKHR | Op::ArithmeticFenceEXT => Self::pass_on,
            Op::CompositeConstruct | Op::ConstantComposite | Op::SpecConstantComposite => {
                if self.extent(instruction.result_type).is_some() { Self::replicate } else { Self::construct }
            }
            Op::CompositeConstructReplicateEXT
            | Op::ConstantCompositeReplicateEXT
            | Op::SpecConstantCompositeReplicateEXT => Self::replicate,
            Op::CompositeExtract => Self::extract,
            Op::CompositeInsert => Self::insert,
            Op::VectorShuffle => Self::shuffle,
            Op::Bitcast => Self::bitcast,
            Op::VectorExtractDynamic | Op::VectorInsertDynamic | Op::Any | Op::All | Op::Dot => Self::across_lanes,
            _ => return Err(UNKNOWN),
        };
        let to = self.value(instruction.result)?;
        decode(self, instruction, &to)
    }

    pub(super) fn gather(&mut self, to: &Value, from: Vec<Register>) -> Decoded {
        require(from.len() == to.lanes() as usize)?;
        self.spend(from.len())?;
        self.emit(Code::Gather { to: to.register, from: from.into() });
        Ok(())
    }

    fn pass_on(&mut self, instruction: &Instruction, to: &Value) -> Decoded {
        let from = self.operand(instruction, 0)?;
        self.copy(to, &from)
    }

    fn construct(&mut self, instruction: &Instruction, to: &Value) -> Decoded {
        let (mut from, mut wanted) = (Vec::new(), to.shape.leaves.iter());
        for part in instruction.words_from(0) {
            let part = self.value(part)?;
            require(part.shape.leaves.iter().all(|leaf| wanted.next().is_some_and(|next| next.scalar == leaf.scalar)))?;
            from.extend(part.register..part.register + part.lanes());
        }
        self.gather(to, from)
    }

    fn replicate(&mut self, instruction: &Instruction, to: &Value) -> Decoded {
        let part = self.operand(instruction, 0)?;
        let mut scalars = part.shape.leaves.iter().cycle();
        require(to.shape.leaves.iter().all(|leaf| scalars.next().is_some_and(|next| next.scalar == leaf.scalar)))?;
        self.gather(to, (part.register..part.register + part.lanes()).cycle().take(to.lanes() as usize).collect())
    }

    /// The part of the composite `id` that literal indices name.
    fn part(&mut self, id: Id, indices: impl Iterator<Item = u32>) -> Decoded<Value> {
        let (mut ty, Value { mut register, mut shape }) = (self.module.type_of(id), self.value(id)?);
        for index in indices {
            ty = self.module.part(ty, index.into()).ok_or(MALFORMED)?;
            let inner = self.shape(ty)?;
            let start = match shape.starts[..] {
                [] => index.checked_mul(inner.leaves.len() as u32),
                ref members => members.get(index as usize).copied(),
            };
            let start =
                start.filter(|&start| start as usize + inner.leaves.len() <= shape.leaves.len()).ok_or(MALFORMED)?;
            (register, shape) = (register + start, inner);
        }
        Ok(Value { register, shape })
    }

    fn extract(&mut self, instruction: &Instruction, to: &Value) -> Decoded {
        let part = self.part(instruction.word(0), instruction.words_from(1))?;
        self.copy(to, &part)
    }

    fn insert(&mut self, instruction: &Instruction, to: &Value) -> Decoded {
        let (value, whole) = (self.operand(instruction, 0)?, self.operand(instruction, 1)?);
        let part = self.part(instruction.result, instruction.words_from(2))?;
        self.copy(to, &whole)?;
        self.copy(&part, &value)
    }

    fn shuffle(&mut self, instruction: &Instruction, to: &Value) -> Decoded {
        let (first, second) = (self.operand(instruction, 0)?, self.operand(instruction, 1)?);
        require(first.element()? == to.element()? && second.element()? == to.element()?)?;
        // Clang widens a vector of three to four in order to store it.
        let cause = if (first.lanes(), to.lanes()) == (3, 4) { Cause::Padding } else { Cause::Undef };
        let absent = self.allocate(Shape::row(to.element()?, 1), Lane::undefined(cause, self.site))?.register;
        let source = |index: u32| match index.checked_sub(first.lanes()) {
            _ if index == u32::MAX => Ok(absent),
            None => Ok(first.register + index),
            Some(index) => require(index < second.lanes()).map(|()| second.register + index),
        };
        self.gather(to, instruction.words_from(2).map(source).collect::<Decoded<_>>()?)
    }

    fn bitcast(&mut self, instruction: &Instruction, to: &Value) -> Decoded {
        let mut from = self.operand(instruction, 0)?;
        let (source, target) = (from.element()?, to.element()?);
        require(source.bits * from.lanes() == target.bits * to.lanes())?;
        if let Class::Pointer(_) = source.class {
            if let Class::Pointer(_) = target.class {
                self.check_matrix_cast(instruction)?;
                return self.copy(to, &from);
            }
            let integer = self.temporary(Scalar::int(source.bits), from.lanes())?;
            self.cast(Cast::ToInteger { bits: source.bits }, &integer, &from)?;
            from = integer;
        }
        self.vector(VectorAction::Repack { bits: target.bits }, to, &from)?;
        match target.class {
            Class::Pointer(space) => self.cast(Cast::FromInteger(space), to, to),
            _ => Ok(()),
        }
    }

    fn across_lanes(&mut self, instruction: &Instruction, to: &Value) -> Decoded {
        let from = self.operand(instruction, 0)?;
        require(to.element()? == from.element()?)?;
        let action = match instruction.op {
            Op::VectorExtractDynamic => VectorAction::Extract { index: self.scalar(instruction.word(1))? },
            Op::VectorInsertDynamic => {
                let value = self.operand(instruction, 1)?;
                require(value.element()? == to.element()?)?;
                VectorAction::Insert { value: value.register, index: self.scalar(instruction.word(2))? }
            }
            Op::Any => VectorAction::Fold(Combine::Or),
            Op::All => VectorAction::Fold(Combine::And),
            _ => VectorAction::Dot { other: self.operand(instruction, 1)?.of(Class::Float)?.like(&from)? },
        };
        self.vector(action, to, &from)
    }

    pub(super) fn vector(&mut self, action: VectorAction, to: &Value, from: &Value) -> Decoded {
        let (lanes, scalar) = (from.lanes(), from.element()?);
        require(match action {
            VectorAction::Repack { bits } => to.lanes() * bits == lanes * scalar.bits,
            VectorAction::Cross { .. } => to.lanes() == lanes && matches!(lanes, 3 | 4),
            VectorAction::Insert { .. } | VectorAction::Normalize { .. } => to.lanes() == lanes,
            _ => to.lanes() == 1,
        })?;
        self.emit(Code::Vector(VectorStep { action, to: to.register, from: from.register, lanes, scalar }));
        Ok(())
    }
}
