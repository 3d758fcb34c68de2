//! Barriers, and work-group and sub-group instructions.

use rspirv::spirv::Scope;

use super::{Decoded, Decoder, MALFORMED, UNKNOWN, Value, require};
use crate::interpreter::combine::Combine;
use crate::interpreter::program::{Code, Collective, GroupAction, Shuffle, Span, ZERO};
use crate::interpreter::value::Scalar;
use crate::spirv::{Instruction, Op};

/// For an instruction that work-items take together: whether it has a scope operand, and whether all must take part.
fn participation(op: Op) -> Option<(bool, bool)> {
    let within = |first: Op, last: Op| (first as u32..=last as u32).contains(&(op as u32));
    if op == Op::ControlBarrier
        || within(Op::GroupAsyncCopy, Op::GroupSMax)
        || within(Op::GroupIMulKHR, Op::GroupLogicalXorKHR)
    {
        Some((true, true))
    } else if op == Op::GroupNonUniformRotateKHR || within(Op::GroupNonUniformElect, Op::GroupNonUniformLogicalXor) {
        Some((true, false))
    } else if within(Op::SubgroupShuffleINTEL, Op::SubgroupBlockWriteINTEL) {
        Some((false, within(Op::SubgroupBlockReadINTEL, Op::SubgroupBlockWriteINTEL)))
    } else {
        let votes = within(Op::SubgroupAllKHR, Op::SubgroupReadInvocationKHR);
        (votes || within(Op::SubgroupBallotKHR, Op::SubgroupFirstInvocationKHR)).then_some((false, false))
    }
}

pub(super) fn is_collective(op: Op) -> bool {
    participation(op).is_some()
}

fn combination(op: Op) -> Option<Combine> {
    Some(match op {
        Op::GroupIAdd | Op::GroupFAdd | Op::GroupNonUniformIAdd | Op::GroupNonUniformFAdd => Combine::Add,
        Op::GroupIMulKHR | Op::GroupFMulKHR | Op::GroupNonUniformIMul | Op::GroupNonUniformFMul => Combine::Multiply,
        Op::GroupSMin | Op::GroupNonUniformSMin => Combine::SignedMin,
        Op::GroupSMax | Op::GroupNonUniformSMax => Combine::SignedMax,
        Op::GroupUMin | Op::GroupFMin | Op::GroupNonUniformUMin | Op::GroupNonUniformFMin => Combine::Min,
        Op::GroupUMax | Op::GroupFMax | Op::GroupNonUniformUMax | Op::GroupNonUniformFMax => Combine::Max,
        Op::GroupBitwiseAndKHR
        | Op::GroupLogicalAndKHR
        | Op::GroupNonUniformBitwiseAnd
        | Op::GroupNonUniformLogicalAnd => Combine::And,
        Op::GroupBitwiseOrKHR | Op::GroupLogicalOrKHR | Op::GroupNonUniformBitwiseOr | Op::GroupNonUniformLogicalOr => {
            Combine::Or
        }
        Op::GroupBitwiseXorKHR
        | Op::GroupLogicalXorKHR
        | Op::GroupNonUniformBitwiseXor
        | Op::GroupNonUniformLogicalXor => Combine::Xor,
        _ => return None,
    })
}

impl Decoder<'_> {
    pub(super) fn group(&mut self, instruction: &Instruction) -> Decoded {
        let (has_scope, needs_all) = participation(instruction.op).ok_or(UNKNOWN)?;
        let scope =
            if has_scope { Scope::from_u32(self.constant(instruction.word(0))? as u32) } else { Some(Scope::Subgroup) };
        let whole_group = scope == Some(Scope::Workgroup);
        require(scope == Some(Scope::Subgroup) || (whole_group && needs_all))?;
        self.program.uses_sub_groups |= !whole_group;
        let blank = |action| Collective {
            whole_group,
            needs_all,
            to: ZERO,
            value: ZERO,
            lanes: 0,
            scalar: Scalar::BOOL,
            action,
        };
        let collective = match self.group_memory(instruction)? {
            Some((action, Some(value))) => Collective {
                to: value.register,
                value: value.register,
                lanes: value.lanes(),
                scalar: value.element()?,
                ..blank(action)
            },
            Some((action, None)) => blank(action),
            None => {
                let to = self.value(instruction.result)?;
                let (action, value) = self.group_value(instruction, usize::from(has_scope), &to)?;
                Collective {
                    to: to.register,
                    value: value.register,
                    lanes: to.lanes(),
                    scalar: value.element()?,
                    ..blank(action)
                }
            }
        };
        self.emit(Code::Collective(collective));
        Ok(())
    }

    /// The instructions that order or move memory, with the value that each reads or writes.
    fn group_memory(&mut self, instruction: &Instruction) -> Decoded<Option<(GroupAction, Option<Value>)>> {
        let word = |index| instruction.word(index);
        Ok(Some(match instruction.op {
            Op::ControlBarrier => {
                (GroupAction::Barrier { scope: self.scalar(word(1))?, semantics: self.scalar(word(2))? }, None)
            }
            Op::GroupWaitEvents => {
                (GroupAction::Wait { count: self.scalar(word(1))?, events: self.pointer(word(2))? }, None)
            }
            Op::GroupAsyncCopy => {
                let layout = self.layout(self.pointee(word(1))?)?;
                let (to, from) = (self.aligned(word(1), layout.align)?, self.aligned(word(2), layout.align)?);
                let [count, stride, event] = [3, 4, 5].map(|index| self.scalar(word(index)));
                self.scalar(instruction.result)?;
                let action = GroupAction::AsyncCopy {
                    to,
                    from,
                    element: layout.size,
                    count: count?,
                    stride: stride?,
                    event: event?,
                };
                (action, Some(self.value(instruction.result)?))
            }
            Op::SubgroupBlockReadINTEL | Op::SubgroupBlockWriteINTEL => {
                let writes = instruction.op == Op::SubgroupBlockWriteINTEL;
                let value = self.value(if writes { word(1) } else { instruction.result })?;
                let pointer = self.aligned(word(0), if writes { 16 } else { 4 })?;
                (GroupAction::Block { pointer, shape: super::shape::row(value.element()?, 1), writes }, Some(value))
            }
            _ => return Ok(None),
        }))
    }

    /// The instructions that exchange values, with the value that each work-item brings. Operands start at `first`.
    fn group_value(&mut self, instruction: &Instruction, first: usize, to: &Value) -> Decoded<(GroupAction, Value)> {
        let (op, word) = (instruction.op, |index| instruction.word(first + index));
        let has_operation = combination(op).is_some() || op == Op::GroupNonUniformBallotBitCount;
        let value =
            if op == Op::GroupNonUniformElect { to.clone() } else { self.value(word(usize::from(has_operation)))? };
        let cluster = |this: &Self| {
            u32::try_from(this.constant(word(2))?).ok().filter(|size| size.is_power_of_two()).ok_or(MALFORMED)
        };
        let span = |this: &Self| match word(0) {
            0 => Ok(Span::All),
            1 => Ok(Span::Inclusive),
            2 => Ok(Span::Exclusive),
            3 => cluster(this).map(Span::Cluster),
            _ => Err(MALFORMED),
        };
        let shuffle =
            |this: &mut Self, by, pattern| Ok::<_, &str>(GroupAction::Shuffle { by: this.scalar(word(by))?, pattern });
        let action = match op {
            Op::GroupAll | Op::GroupNonUniformAll | Op::SubgroupAllKHR => {
                GroupAction::Fold { combine: Combine::And, span: Span::All }
            }
            Op::GroupAny | Op::GroupNonUniformAny | Op::SubgroupAnyKHR => {
                GroupAction::Fold { combine: Combine::Or, span: Span::All }
            }
            Op::GroupBroadcast | Op::GroupNonUniformBroadcast | Op::SubgroupReadInvocationKHR => {
                let id = self.value(word(1))?;
                require(matches!(id.lanes(), 1..=3))?;
                GroupAction::Broadcast { id: id.register, dimensions: id.lanes() }
            }
            Op::GroupNonUniformBroadcastFirst | Op::SubgroupFirstInvocationKHR => GroupAction::First,
            Op::GroupNonUniformElect => GroupAction::Elect,
            Op::GroupNonUniformAllEqual | Op::SubgroupAllEqualKHR => GroupAction::AllEqual { lanes: value.lanes() },
            Op::GroupNonUniformBallot | Op::SubgroupBallotKHR => GroupAction::Ballot,
            Op::GroupNonUniformInverseBallot => GroupAction::BallotBit { index: None },
            Op::GroupNonUniformBallotBitExtract => GroupAction::BallotBit { index: Some(self.scalar(word(1))?) },
            Op::GroupNonUniformBallotBitCount => GroupAction::BallotCount(span(self)?),
            Op::GroupNonUniformBallotFindLSB => GroupAction::BallotFind { highest: false },
            Op::GroupNonUniformBallotFindMSB => GroupAction::BallotFind { highest: true },
            Op::GroupNonUniformShuffle | Op::SubgroupShuffleINTEL => shuffle(self, 1, Shuffle::Index)?,
            Op::GroupNonUniformShuffleXor | Op::SubgroupShuffleXorINTEL => shuffle(self, 1, Shuffle::Xor)?,
            Op::GroupNonUniformShuffleUp => shuffle(self, 1, Shuffle::Up { previous: None })?,
            Op::GroupNonUniformShuffleDown => shuffle(self, 1, Shuffle::Down { next: None })?,
            Op::GroupNonUniformRotateKHR => {
                let cluster = (instruction.operands.len() > first + 2).then(|| cluster(self)).transpose()?;
                shuffle(self, 1, Shuffle::Rotate { cluster })?
            }
            Op::SubgroupShuffleDownINTEL => {
                let next = Some(to.move_from(&self.value(word(1))?)?.from);
                shuffle(self, 2, Shuffle::Down { next })?
            }
            Op::SubgroupShuffleUpINTEL => {
                let (previous, current) = (Some(to.move_from(&value)?.from), self.value(word(1))?);
                to.move_from(&current)?;
                return Ok((shuffle(self, 2, Shuffle::Up { previous })?, current));
            }
            _ => GroupAction::Fold { combine: combination(op).ok_or(UNKNOWN)?, span: span(self)? },
        };
        let is_ballot = |value: &Value| value.lanes() == 4 && value.element() == Ok(Scalar::int(32));
        require(match action {
            GroupAction::Ballot => is_ballot(to) && value.lanes() == 1,
            GroupAction::BallotBit { .. } => is_ballot(&value) && to.lanes() == 1,
            GroupAction::BallotCount(_) | GroupAction::BallotFind { .. } => {
                is_ballot(&value) && to.lanes() == 1 && to.element()?.bits >= 8
            }
            GroupAction::AllEqual { .. } => to.lanes() == 1,
            _ => to.move_from(&value).is_ok(),
        })?;
        Ok((action, value))
    }
}
