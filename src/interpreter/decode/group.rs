//! Barriers, and work-group and sub-group instructions.

use rspirv::spirv::{GroupOperation, Scope};

use super::{Decoded, Decoder, MALFORMED, UNKNOWN, Value, require};
use crate::interpreter::combine::Combine;
use crate::interpreter::lower::is_bfloat;
use crate::interpreter::program::{BarrierPart, Code, Collective, GroupAction, Shape, Shuffle, Span};
use crate::interpreter::value::Scalar;
use crate::spirv::{Instruction, Op};

/// What `SPV_INTEL_subgroups` requires of a block's address.
const BLOCK_READ_ALIGN: u64 = 4;
const BLOCK_WRITE_ALIGN: u64 = 16;

struct Participation {
    /// Whether the first operand is a scope. Without one it is the sub-group.
    has_scope: bool,
    needs_all: bool,
}

/// For an instruction that work-items take together.
fn participation(op: Op) -> Option<Participation> {
    let within = |first: Op, last: Op| (first as u32..=last as u32).contains(&(op as u32));
    let is_uniform = op == Op::ControlBarrier
        || within(Op::ControlBarrierArriveINTEL, Op::ControlBarrierWaitINTEL)
        || within(Op::GroupAsyncCopy, Op::GroupSMax)
        || within(Op::GroupIMulKHR, Op::GroupLogicalXorKHR);
    let is_non_uniform =
        op == Op::GroupNonUniformRotateKHR || within(Op::GroupNonUniformElect, Op::GroupNonUniformLogicalXor);
    let is_block = within(Op::SubgroupBlockReadINTEL, Op::SubgroupBlockWriteINTEL);
    let is_shuffle_or_vote = within(Op::SubgroupShuffleINTEL, Op::SubgroupShuffleXorINTEL)
        || within(Op::SubgroupAllKHR, Op::SubgroupReadInvocationKHR)
        || within(Op::SubgroupBallotKHR, Op::SubgroupFirstInvocationKHR);
    let has_scope = is_uniform || is_non_uniform;
    (has_scope || is_block || is_shuffle_or_vote)
        .then_some(Participation { has_scope, needs_all: is_uniform || is_block })
}

pub(super) fn is_collective(op: Op) -> bool {
    participation(op).is_some() || super::matrix::is_collective(op)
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
        let Participation { has_scope, needs_all } = participation(instruction.op).ok_or(UNKNOWN)?;
        let scope =
            if has_scope { Scope::from_u32(self.constant(instruction.word(0))? as u32) } else { Some(Scope::Subgroup) };
        let whole_group = scope == Some(Scope::Workgroup);
        require(scope == Some(Scope::Subgroup) || (whole_group && needs_all))?;
        self.program.uses_sub_groups |= !whole_group;
        let (action, to, value) = match self.group_memory(instruction)? {
            Some((action, Some(value))) => (action, value.clone(), value),
            Some((action, None)) => (action, Value::zero(), Value::zero()),
            None => {
                let to = self.value(instruction.result)?;
                let (action, value) = self.group_value(instruction, usize::from(has_scope), &to)?;
                (action, to, value)
            }
        };
        let (lanes, scalar) = (to.lanes(), value.element()?);
        let (to, value) = (to.register, value.register);
        self.emit(Code::Collective(Collective { whole_group, needs_all, to, value, lanes, scalar, action }));
        Ok(())
    }

    /// The instructions that order or move memory, with the value that each reads or writes.
    fn group_memory(&mut self, instruction: &Instruction) -> Decoded<Option<(GroupAction, Option<Value>)>> {
        let word = |index| instruction.word(index);
        Ok(Some(match instruction.op {
            Op::ControlBarrier | Op::ControlBarrierArriveINTEL | Op::ControlBarrierWaitINTEL => {
                let part = match instruction.op {
                    Op::ControlBarrier => BarrierPart::Whole,
                    _ if self.constant(word(0))? != Scope::Workgroup as u64 => return Err(MALFORMED),
                    Op::ControlBarrierArriveINTEL => BarrierPart::Arrive,
                    _ => BarrierPart::Wait,
                };
                (GroupAction::Barrier { scope: self.scalar(word(1))?, semantics: self.scalar(word(2))?, part }, None)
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
                let pointer = self.aligned(word(0), if writes { BLOCK_WRITE_ALIGN } else { BLOCK_READ_ALIGN })?;
                (GroupAction::Block { pointer, shape: Shape::row(value.element()?, 1), writes }, Some(value))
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
        if combination(op).is_some() && is_bfloat(self.module, instruction.result_type) {
            return Err(UNKNOWN);
        }
        let cluster = |this: &Self| {
            u32::try_from(this.constant(word(2))?).ok().filter(|size| size.is_power_of_two()).ok_or(MALFORMED)
        };
        let span = |this: &Self| match GroupOperation::from_u32(word(0)) {
            Some(GroupOperation::Reduce) => Ok(Span::All),
            Some(GroupOperation::InclusiveScan) => Ok(Span::Inclusive),
            Some(GroupOperation::ExclusiveScan) => Ok(Span::Exclusive),
            Some(GroupOperation::ClusteredReduce) => cluster(this).map(Span::Cluster),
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
                let next = Some(self.value(word(1))?.like(to)?);
                shuffle(self, 2, Shuffle::Down { next })?
            }
            Op::SubgroupShuffleUpINTEL => {
                let (previous, current) = (Some(value.like(to)?), self.value(word(1))?);
                current.like(to)?;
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
            _ => value.like(to).is_ok(),
        })?;
        Ok((action, value))
    }
}
