//! One instruction: its words, each marked as an id or a literal.

use rspirv::grammar::OperandKind as Kind;
use smallvec::SmallVec;

use super::{Op, grammar};

pub type Id = u32;

/// Stands where an instruction has no result or no result type. SPIR-V never uses it.
pub const NO_ID: Id = 0;

/// An instruction's identity. It survives edits to the instruction and around it.
pub type Key = u32;

/// One word after the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Id(Id),
    Literal(u32),
    /// A word that the grammar does not explain and that equals an id. It counts as a use and is never rewritten.
    Pinned(Id),
}

impl Operand {
    pub fn word(self) -> u32 {
        match self {
            Self::Id(word) | Self::Literal(word) | Self::Pinned(word) => word,
        }
    }

    pub fn id(self) -> Option<Id> {
        match self {
            Self::Id(id) | Self::Pinned(id) => Some(id),
            Self::Literal(_) => None,
        }
    }

    /// The words of a literal string.
    pub fn string(text: &str) -> impl Iterator<Item = Self> {
        let byte = |at: usize| text.as_bytes().get(at).copied().unwrap_or(0);
        (0..=text.len() / 4)
            .map(move |word| Self::Literal(u32::from_le_bytes([0, 1, 2, 3].map(|i| byte(word * 4 + i)))))
    }
}

#[derive(Clone, Debug)]
pub struct Instruction {
    pub key: Key,
    pub(super) origin: u32,
    /// `Op::Nop` also stands for an opcode that the grammar lacks, or that lacks operands: see [`Self::is_known`].
    pub op: Op,
    pub(super) unknown_opcode: Option<u16>,
    pub result_type: Id,
    pub result: Id,
    pub operands: SmallVec<[Operand; 3]>,
}

impl Instruction {
    /// The key of an instruction that is not in a module yet.
    pub(super) const UNKEYED: Key = Key::MAX;

    /// The origin of an instruction that the input had not.
    pub(super) const NEW: u32 = u32::MAX;

    pub fn new(op: Op, result_type: Id, result: Id, operands: impl IntoIterator<Item = Operand>) -> Self {
        let operands = operands.into_iter().collect();
        Self { key: Self::UNKEYED, origin: Self::NEW, op, unknown_opcode: None, result_type, result, operands }
    }

    /// The same instruction with a new identity and this result.
    pub fn duplicate(&self, result: Id) -> Self {
        Self { key: Self::UNKEYED, result, ..self.clone() }
    }

    /// Its position in the module that [`super::Module::into_origin`] gave, if it or what it copies was there.
    pub fn origin(&self) -> Option<usize> {
        (self.origin != Self::NEW).then_some(self.origin as usize)
    }

    /// Whether it is more than the loads, stores, addresses, calls and jumps that nearly any kernel needs to keep its
    /// other instructions alive.
    pub fn computes(&self) -> bool {
        use Op::*;
        !matches!(self.op, Load | Store | Variable | Undef | FunctionCall | Branch | Return | ReturnValue)
            && !matches!(self.op, AccessChain | InBoundsAccessChain | PtrAccessChain | InBoundsPtrAccessChain)
    }

    pub fn is_known(&self) -> bool {
        self.unknown_opcode.is_none()
    }

    pub fn opcode(&self) -> u16 {
        self.unknown_opcode.unwrap_or(self.op as u16)
    }

    /// `OpIAdd`, or `opcode 6119` for one that the grammar lacks.
    pub fn name(&self) -> String {
        self.unknown_opcode.map_or_else(|| format!("Op{:?}", self.op), |opcode| format!("opcode {opcode}"))
    }

    /// The operand word at `index`, or 0 if there is none, so that a malformed instruction is harmless to inspect.
    pub fn word(&self, index: usize) -> u32 {
        self.operands.get(index).map_or(0, |operand| operand.word())
    }

    /// The operand words from `index` on.
    pub fn words_from(&self, index: usize) -> impl Iterator<Item = u32> + Clone {
        self.operands.iter().skip(index).map(|operand| operand.word())
    }

    /// The literal string that starts at operand `index`, and the index of the operand after it.
    pub fn string(&self, index: usize) -> (String, usize) {
        let bytes: Vec<u8> = self.words_from(index).flat_map(u32::to_le_bytes).take_while(|&byte| byte != 0).collect();
        (String::from_utf8_lossy(&bytes).into_owned(), index + bytes.len() / 4 + 1)
    }

    /// The ids among the operands.
    pub fn ids(&self) -> impl Iterator<Item = Id> {
        self.operands.iter().filter_map(|operand| operand.id())
    }

    /// Every id that this instruction needs: its result type and its operands.
    pub fn uses(&self) -> impl Iterator<Item = Id> {
        Some(self.result_type).filter(|&id| id != NO_ID).into_iter().chain(self.ids())
    }

    /// The ids whose numbers must stay. An unknown instruction's result and type are only a guess, so they count.
    pub(super) fn pinned(&self) -> impl Iterator<Item = Id> {
        let guessed = [self.result_type, self.result].into_iter().filter(|&id| id != NO_ID && !self.is_known());
        guessed.chain(self.operands.iter().filter(|o| matches!(o, Operand::Pinned(_))).map(|o| o.word()))
    }

    /// Rewrites every use that is not pinned.
    pub fn map_uses(&mut self, mut map: impl FnMut(Id) -> Id) {
        if self.result_type != NO_ID && self.is_known() {
            self.result_type = map(self.result_type);
        }
        for operand in &mut self.operands {
            if let Operand::Id(id) = operand {
                *id = map(*id);
            }
        }
    }

    #[inline]
    pub fn word_count(&self) -> usize {
        1 + usize::from(self.result_type != NO_ID) + usize::from(self.result != NO_ID) + self.operands.len()
    }

    /// Its length and its opcode, as a binary has them.
    pub(super) fn first_word(&self) -> u32 {
        (self.word_count() as u32) << 16 | u32::from(self.opcode())
    }

    /// Whether the opcode is `first`, `last` or between them. The specification numbers related ones in runs.
    pub fn is_within(&self, first: Op, last: Op) -> bool {
        (first as u16..=last as u16).contains(&self.opcode())
    }

    pub fn is_spec_constant(&self) -> bool {
        grammar::lookup(self.opcode()).is_some_and(|entry| entry.opname.starts_with("SpecConstant"))
    }

    /// Whether `id` is a scope, a memory order or an image operand here, so that only certain constants are valid.
    pub fn needs_constant(&self, id: Id) -> bool {
        let Some(entry) = grammar::lookup(self.opcode()) else { return true };
        let kinds = entry
            .operands
            .iter()
            .map(|operand| operand.kind)
            .filter(|kind| !matches!(kind, Kind::IdResultType | Kind::IdResult));
        kinds.zip(0..).any(|(kind, index)| match kind {
            Kind::IdScope | Kind::IdMemorySemantics => self.word(index) == id,
            Kind::ImageOperands | Kind::MemoryAccess | Kind::GroupOperation => self
                .operands
                .iter()
                .skip(index + 1 + usize::from(kind == Kind::GroupOperation))
                .any(|operand| operand.id() == Some(id)),
            _ => false,
        })
    }

    #[inline]
    pub fn is_terminator(&self) -> bool {
        (Op::Branch..=Op::Unreachable).contains(&self.op)
            || matches!(
                self.op,
                Op::TerminateInvocation | Op::TerminateRayKHR | Op::IgnoreIntersectionKHR | Op::EmitMeshTasksEXT
            )
    }

    /// The labels that a terminator can jump to, in operand order and with repeats.
    pub fn successors(&self) -> impl Iterator<Item = Id> {
        let skipped = match self.op {
            Op::Branch => 0,
            Op::BranchConditional | Op::Switch => 1,
            _ => usize::MAX,
        };
        self.ids().skip(skipped)
    }

    /// The `(value, predecessor)` pairs of an `OpPhi`.
    pub fn incoming(&self) -> impl Iterator<Item = (Id, Id)> {
        self.operands.chunks_exact(2).map(|pair| (pair[0].word(), pair[1].word()))
    }
}
