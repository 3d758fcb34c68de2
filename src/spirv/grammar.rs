//! What each word of an instruction means, from rspirv's grammar tables.

use std::sync::LazyLock;

use rspirv::dr::Operand as Enumerant;
use rspirv::grammar::{self, INSTRUCTION_TABLE, LogicalOperand, OperandKind, OperandQuantifier};
use rspirv::spirv;

use super::Op;

pub(super) type Entry = &'static grammar::Instruction<'static>;

/// rspirv looks opcodes up by linear search.
static BY_OPCODE: LazyLock<Vec<Option<Entry>>> = LazyLock::new(|| {
    let mut table = vec![None; 1 << 16];
    for entry in INSTRUCTION_TABLE.iter() {
        table[entry.opcode as usize].get_or_insert(entry);
    }
    table
});

pub(super) fn lookup(opcode: u16) -> Option<Entry> {
    BY_OPCODE[usize::from(opcode)]
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    Id,
    Literal,
    /// A word of a string.
    Text,
    /// A word of a number whose type the instruction gives.
    Number,
    Float,
    /// The number of an extended instruction, or the opcode in an `OpSpecConstantOp`.
    Operation,
    /// A value of an enumeration or a mask.
    Enumerant(OperandKind),
    /// The grammar does not say.
    Unknown,
}

/// What the grammar alone cannot tell about an instruction.
#[derive(Clone, Copy, Default)]
pub(super) struct Context<'a> {
    /// For `OpSwitch`: whether the selector is wider than one word.
    pub wide_selector: bool,
    /// For `OpExtInst`: the name of the instruction set.
    pub instruction_set: &'a str,
}

/// How an instruction's words match its grammar.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) enum Fit {
    Exact,
    /// More operands could follow.
    Open,
    /// Some are missing, left over or unexplained.
    Broken,
}

/// Fills `roles` with one role for each of `words`, the operands after the result.
pub(super) fn classify(entry: Entry, words: &[u32], context: Context, roles: &mut Vec<Role>) -> Fit {
    roles.clear();
    let mut walk = Walk { words, context, roles, fit: Fit::Exact };
    // Whatever stops the walk leaves the remaining words unknown.
    let finished = match entry.opcode {
        Op::ExtInst | Op::ExtInstWithForwardRefsKHR => walk.extended_instruction(),
        _ => walk.operands(entry.operands),
    };
    let fit = if finished.is_none() || walk.has_more() { Fit::Broken } else { walk.fit };
    roles.resize(words.len(), Role::Unknown);
    fit
}

struct Walk<'a> {
    words: &'a [u32],
    context: Context<'a>,
    roles: &'a mut Vec<Role>,
    fit: Fit,
}

impl Walk<'_> {
    fn has_more(&self) -> bool {
        self.roles.len() < self.words.len()
    }

    fn take(&mut self, role: Role) -> Option<u32> {
        let word = *self.words.get(self.roles.len())?;
        self.roles.push(role);
        Some(word)
    }

    fn take_rest(&mut self, role: Role) -> Option<()> {
        self.roles.resize(self.words.len(), role);
        Some(())
    }

    fn extended_instruction(&mut self) -> Option<()> {
        self.take(Role::Id)?;
        let number = self.take(Role::Operation)?;
        if self.context.instruction_set.starts_with("NonSemantic.") {
            self.fit = Fit::Open;
            return self.take_rest(Role::Id);
        }
        self.operands(grammar::ext_inst_table(self.context.instruction_set)?.lookup_opcode(number)?.operands)
    }

    fn operands(&mut self, operands: &[LogicalOperand]) -> Option<()> {
        for operand in operands {
            match operand.quantifier {
                OperandQuantifier::One => self.operand(operand.kind)?,
                OperandQuantifier::ZeroOrOne if self.has_more() => self.operand(operand.kind)?,
                _ => {
                    while self.has_more() {
                        self.operand(operand.kind)?;
                    }
                    self.fit = Fit::Open;
                }
            }
        }
        Some(())
    }

    fn operand(&mut self, kind: OperandKind) -> Option<()> {
        use OperandKind as K;
        let roles: &[Role] = match kind {
            K::IdResultType | K::IdResult => &[],
            K::IdRef | K::IdScope | K::IdMemorySemantics => &[Role::Id],
            K::PairIdRefIdRef => &[Role::Id, Role::Id],
            K::PairIdRefLiteralInteger => &[Role::Id, Role::Literal],
            K::PairLiteralIntegerIdRef if self.context.wide_selector => &[Role::Number, Role::Number, Role::Id],
            K::PairLiteralIntegerIdRef => &[Role::Number, Role::Id],
            K::LiteralContextDependentNumber => return self.take(Role::Number).and(self.take_rest(Role::Number)),
            K::LiteralString => {
                while !self.take(Role::Text)?.to_le_bytes().contains(&0) {}
                &[]
            }
            K::LiteralSpecConstantOpInteger => {
                let inner = lookup(self.take(Role::Operation)?.try_into().ok()?)?;
                return if inner.opcode == Op::SpecConstantOp { None } else { self.operands(inner.operands) };
            }
            K::LiteralInteger | K::LiteralExtInstInteger => &[Role::Literal],
            K::LiteralFloat => &[Role::Float],
            _ => {
                let word = self.take(Role::Enumerant(kind))?;
                return enumerants(kind, word).try_for_each(|value| self.operands(&value?.additional_operands()));
            }
        };
        roles.iter().try_for_each(|&role| self.take(role).map(drop))
    }
}

/// The values in `word`: one for an enumeration, one for each set bit of a mask, and `None` for one that the grammar
/// lacks. Kinds that never bring operands or requirements give nothing.
pub(super) fn enumerants(kind: OperandKind, word: u32) -> impl Iterator<Item = Option<Enumerant>> {
    macro_rules! decoders {
        (masks: $($mask:ident)*; values: $($value:ident)*) => {
            match kind {
                $(OperandKind::$mask => Some((true, |bit| spirv::$mask::from_bits(bit).map(Enumerant::$mask))),)*
                $(OperandKind::$value => Some((false, |word| spirv::$value::from_u32(word).map(Enumerant::$value))),)*
                _ => None,
            }
        };
    }
    type Decoder = fn(u32) -> Option<Enumerant>;
    let decoder: Option<(bool, Decoder)> = decoders! {
        masks: ImageOperands LoopControl MemoryAccess TensorAddressingOperands TensorOperands FPFastMathMode
            FunctionControl;
        values: ExecutionMode Decoration ExecutionModel AddressingModel MemoryModel StorageClass Dim ImageFormat
            SamplerAddressingMode AccessQualifier FunctionParameterAttribute BuiltIn GroupOperation LinkageType
            Capability FPEncoding PackedVectorFormat
    };
    decoder.into_iter().flat_map(move |(is_mask, decode)| {
        let bits = (0..32 - word.leading_zeros()).map(|bit| 1 << bit).filter(move |bit| is_mask && word & bit != 0);
        bits.chain((!is_mask).then_some(word)).map(decode)
    })
}
