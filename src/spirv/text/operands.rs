//! An instruction's operands as text.

use std::ops::Range;

use super::{Printer, vocabulary};
use crate::spirv::grammar::{self, Context, Fit, Role};
use crate::spirv::{Id, Instruction, Module, Op, Operand};

pub struct Spelling {
    pub operands: Vec<Spelled>,
    pub fit: Fit,
    /// The operand that must be written as `!number`, which frees the rest from the grammar.
    pub first_raw: Option<usize>,
}

pub struct Spelled {
    /// What a person would write.
    pub text: String,
    words: Range<usize>,
    standing: Standing,
}

/// Where an old assembler takes an operand's text.
#[derive(Clone, Copy, PartialEq)]
enum Standing {
    /// Anywhere, and it has no number to stand in for it.
    Id,
    Anywhere,
    /// Only where the grammar expects it.
    InPlace,
    Nowhere,
}

impl Standing {
    fn in_place_if(is_taken: bool) -> Self {
        if is_taken { Self::InPlace } else { Self::Nowhere }
    }
}

impl Spelled {
    /// How it is written after a `!number`.
    pub fn raw(&self, instruction: &Instruction) -> String {
        match self.standing {
            Standing::Id | Standing::Anywhere => self.text.clone(),
            Standing::InPlace | Standing::Nowhere => self.numbers(instruction),
        }
    }

    pub fn numbers(&self, instruction: &Instruction) -> String {
        self.words.clone().map(|index| number(instruction.word(index))).collect::<Vec<_>>().join(" ")
    }
}

fn number(word: u32) -> String {
    if word > 0xffff { format!("{word:#x}") } else { word.to_string() }
}

/// Whether the operands after the first are never ids, whatever else is unknown about them.
pub fn has_only_literals(instruction: &Instruction) -> bool {
    matches!(instruction.op, Op::Decorate | Op::MemberDecorate | Op::ExecutionMode)
}

impl Printer<'_> {
    pub(super) fn spell(&self, position: usize) -> Spelling {
        let (module, instruction) = (self.module, &self.module[position]);
        let words: Vec<u32> = instruction.words_from(0).collect();
        let first = instruction.word(0);
        let context = Context {
            wide_selector: instruction.op == Op::Switch
                && module.def(module.type_of(first)).is_some_and(|int| int.word(0) > 32),
            instruction_set: self.sets.get(&first).map_or("", String::as_str),
        };
        let mut roles = vec![Role::Unknown; words.len()];
        let entry = grammar::lookup(instruction.opcode());
        let fit = entry.map_or(Fit::Broken, |entry| grammar::classify(entry, &words, context, &mut roles));

        let (mut operands, mut start) = (Vec::new(), 0);
        while let Some(&role) = roles.get(start) {
            let run = roles[start..].iter().take_while(|&&next| next == role);
            let count = match role {
                Role::Text => words[start..].iter().position(|word| word.to_le_bytes().contains(&0)).map(|at| at + 1),
                Role::Number => None,
                _ => Some(1),
            };
            let span = start..start + count.unwrap_or_else(|| run.count());
            let (own, word) = (&words[span.clone()], words[start]);
            let named = |name: Option<(String, bool)>| match name {
                Some((name, is_old)) => (name, Standing::in_place_if(is_old)),
                None => (number(word), Standing::Nowhere),
            };
            let (text, standing) = match (instruction.operands[start], role) {
                (Operand::Pinned(_), _) if has_only_literals(instruction) => named(None),
                (Operand::Id(id) | Operand::Pinned(id), _) => (self.names.id(id), Standing::Id),
                (_, Role::Id | Role::Unknown) => named(None),
                (_, Role::Literal) => (word.to_string(), Standing::Anywhere),
                (_, Role::Float) => (format!("{:?}", f32::from_bits(word)), Standing::Nowhere),
                (_, Role::Text) => string(own),
                (_, Role::Number) => self.typed_number(position, own),
                (_, Role::Enumerant(kind)) => named(vocabulary::enumerant(kind, word)),
                (_, Role::Operation) if instruction.op == Op::SpecConstantOp => named(vocabulary::constant_op(word)),
                (_, Role::Operation) => named(vocabulary::extended(context.instruction_set, word, words.len() - 2)),
            };
            start = span.end;
            operands.push(Spelled { text, words: span, standing });
        }

        let unwritable = operands.iter().position(|operand| operand.standing == Standing::Nowhere);
        // The grammar must be left before it runs out.
        let is_exit = |it: &Spelled| it.standing != Standing::Id && roles[it.words.start] != Role::Unknown;
        let first_raw = match fit {
            Fit::Broken => operands.iter().rposition(is_exit).map(|last| last.min(unwritable.unwrap_or(last))),
            _ => unwritable,
        };
        Spelling { operands, fit, first_raw }
    }

    /// The value of a constant, or a case of a switch.
    fn typed_number(&self, position: usize, words: &[u32]) -> (String, Standing) {
        let (module, instruction) = (self.module, &self.module[position]);
        let (ty, is_in_sight) = match instruction.op {
            Op::Switch => (module.type_of(instruction.word(0)), self.seen(instruction.word(0), position).is_some()),
            _ => (instruction.result_type, true),
        };
        let Some((text, is_exact)) = scalar(module, ty, words) else {
            return (words.iter().map(|&word| number(word)).collect::<Vec<_>>().join(" "), Standing::Nowhere);
        };
        let is_typed = self.seen(ty, position).is_some_and(|ty| ty.op == Op::TypeInt || instruction.op != Op::Switch);
        (text, Standing::in_place_if(is_exact && is_in_sight && is_typed))
    }
}

/// The value that `words` spell in the type `ty`, and whether an assembler gets the same words from that text.
pub fn scalar(module: &Module, ty: Id, words: &[u32]) -> Option<(String, bool)> {
    let declaration = module.def(ty).filter(|declaration| (1..=64).contains(&declaration.word(0)))?;
    let (width, bits) = (declaration.word(0), words.iter().rev().fold(0, |bits, &word| bits << 32 | u64::from(word)));
    if !module.literal(ty, bits).map(Operand::word).eq(words.iter().copied()) {
        return None;
    }
    let (half, single, double) = (half::f16::from_bits(bits as u16), f32::from_bits(bits as u32), f64::from_bits(bits));
    Some(match (declaration.op, declaration.operands.len(), width) {
        (Op::TypeInt, _, _) if declaration.word(1) == 0 => (bits.to_string(), true),
        (Op::TypeInt, _, _) => (((bits << (64 - width)) as i64 >> (64 - width)).to_string(), declaration.word(1) == 1),
        (Op::TypeFloat, 1, 16) => (format!("{:?}", half.to_f32()), half.is_normal() || half.to_f32() == 0.0),
        (Op::TypeFloat, 1, 32) => (format!("{single:?}"), single.is_normal() || single == 0.0),
        (Op::TypeFloat, 1, 64) => (format!("{double:?}"), double.is_normal() || double == 0.0),
        _ => return None,
    })
}

fn string(words: &[u32]) -> (String, Standing) {
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0).collect();
    let text = String::from_utf8_lossy(&bytes);
    let is_exact = Operand::string(&text).map(Operand::word).eq(words.iter().copied());
    let quoted = format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
    (quoted, if is_exact { Standing::Anywhere } else { Standing::Nowhere })
}
