//! The binary form. Reading and then writing gives the same bytes.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use rspirv::grammar::{OperandKind, OperandQuantifier};
use rspirv::spirv::MAGIC_NUMBER;
use rustc_hash::FxHashMap;

use super::grammar::{self, Context, Role};
use super::id_map::IdMap;
use super::{Header, Id, Instruction, Key, Module, NO_ID, Op, Operand, limits};
use crate::files::read_at_most;

pub(super) const HEADER_WORDS: usize = 5;

/// Whether `bytes` open with SPIR-V's magic number, in either byte order.
pub fn is_binary(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC_NUMBER.to_le_bytes()) || bytes.starts_with(&MAGIC_NUMBER.to_be_bytes())
}

impl Module {
    pub fn read(path: &Path) -> Result<Self> {
        Self::from_bytes(&read_at_most(path, limits::MAX_BYTES)?)
    }

    /// Reads any module whose instructions can be told apart, valid or not, within the stated limits.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        ensure!(is_binary(bytes), "this is not a SPIR-V binary: it does not start with the magic number 0x07230203");
        limits::check_size(bytes.len() as u64)?;
        let (words, rest) = bytes.as_chunks::<4>();
        ensure!(
            rest.is_empty() && words.len() >= HEADER_WORDS,
            "the module is truncated: {} bytes are not a header and whole words; copy the file again",
            bytes.len()
        );
        let big_endian = words[0] == MAGIC_NUMBER.to_be_bytes();
        let decode = if big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
        let words: Vec<u32> = words.iter().map(|&word| decode(word)).collect();
        let header = Header { big_endian, version: words[1], generator: words[2], bound: words[3], schema: words[4] };
        limits::check_id(header.bound)?;

        let mut reader = Reader::new(words.len());
        let mut at = HEADER_WORDS;
        while at < words.len() {
            let count = (words[at] >> 16) as usize;
            ensure!(count > 0, "the module is corrupt: the instruction at byte {} has no length", at * 4);
            let Some(instruction) = words.get(at..at + count) else {
                bail!("the module is truncated in the instruction at byte {}; copy the file again", at * 4);
            };
            reader.read(instruction)?;
            at += count;
        }
        let module = Self::new(header, reader.finish(header.bound));
        limits::check_structure(&module)?;
        Ok(module)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let Header { big_endian, version, generator, bound, schema } = self.header;
        let mut bytes = Vec::with_capacity(4 * (HEADER_WORDS + self.word_count()));
        let mut put =
            |word: u32| bytes.extend_from_slice(&if big_endian { word.swap_bytes() } else { word }.to_le_bytes());
        [MAGIC_NUMBER, version, generator, bound, schema].into_iter().for_each(&mut put);
        for instruction in self.instructions() {
            put(instruction.first_word());
            [instruction.result_type, instruction.result].into_iter().filter(|&id| id != NO_ID).for_each(&mut put);
            instruction.words_from(0).for_each(&mut put);
        }
        bytes
    }
}

fn opaque(opcode: u16, result_type: Id, result: Id, words: &[u32]) -> Instruction {
    let operands = words.iter().map(|&word| Operand::Pinned(word));
    Instruction { unknown_opcode: Some(opcode), ..Instruction::new(Op::Nop, result_type, result, operands) }
}

struct Reader {
    instructions: Vec<Instruction>,
    /// The position of each id's definition.
    definitions: IdMap,
    instruction_sets: FxHashMap<Id, String>,
    roles: Vec<Role>,
}

impl Reader {
    fn new(words: usize) -> Self {
        const USUAL_WORDS_PER_INSTRUCTION: usize = 4;
        let definitions = IdMap::for_instructions(words / USUAL_WORDS_PER_INSTRUCTION);
        Self { instructions: Vec::new(), definitions, instruction_sets: FxHashMap::default(), roles: Vec::new() }
    }

    fn definition(&self, id: Id) -> Option<&Instruction> {
        self.instructions.get(self.definitions.get(id)? as usize)
    }

    fn read(&mut self, words: &[u32]) -> Result<()> {
        let position = self.instructions.len();
        let mut instruction = match grammar::lookup(words[0] as u16) {
            Some(entry) => self.known(entry, &words[1..])?,
            None => opaque(words[0] as u16, NO_ID, NO_ID, &words[1..]),
        };
        instruction.key = position as Key;
        if instruction.op == Op::ExtInstImport {
            self.instruction_sets.insert(instruction.result, instruction.string(0).0);
        }
        if instruction.result != NO_ID {
            self.definitions.insert(instruction.result, position as u32);
        }
        self.instructions.push(instruction);
        Ok(())
    }

    fn known(&mut self, entry: grammar::Entry, mut words: &[u32]) -> Result<Instruction> {
        let is_short = words.len() < entry.operands.iter().filter(|o| o.quantifier == OperandQuantifier::One).count();
        let mut leading = |kind| {
            if !entry.operands.iter().take(2).any(|operand| operand.kind == kind) {
                return Ok(NO_ID);
            }
            match words.split_off_first() {
                Some(&id) if id != NO_ID => limits::check_id(id).map(|()| id),
                _ => bail!(
                    "the module is corrupt: instruction {} (Op{}) lacks an id",
                    self.instructions.len() + 1,
                    entry.opname
                ),
            }
        };
        let (result_type, result) = (leading(OperandKind::IdResultType)?, leading(OperandKind::IdResult)?);
        // Whatever looks at a known instruction may count on its required operands.
        if is_short {
            return Ok(opaque(entry.opcode as u16, result_type, result, words));
        }
        let first = words.first().copied().unwrap_or(NO_ID);
        let selector_type = || self.definition(self.definition(first)?.result_type);
        let context = Context {
            wide_selector: entry.opcode == Op::Switch && selector_type().is_some_and(|int| int.word(0) > 32),
            instruction_set: self.instruction_sets.get(&first).map_or("", String::as_str),
        };
        grammar::classify(entry, words, context, &mut self.roles);
        let operands = words.iter().zip(&self.roles).map(|(&word, role)| match role {
            Role::Id => Operand::Id(word),
            Role::Unknown => Operand::Pinned(word),
            _ => Operand::Literal(word),
        });
        Ok(Instruction::new(entry.opcode, result_type, result, operands))
    }

    fn finish(mut self, bound: Id) -> Vec<Instruction> {
        for position in 0..self.instructions.len() {
            if grammar::lookup(self.instructions[position].opcode()).is_none() {
                self.infer_result(position, bound);
            }
        }
        let defined = |id: Id| self.definitions.get(id).is_some();
        for instruction in &mut self.instructions {
            // Producers disagree with the grammar about which debug operands are ids.
            let extended = instruction.op == Op::ExtInst;
            for operand in &mut instruction.operands {
                match *operand {
                    Operand::Pinned(word) if !defined(word) => *operand = Operand::Literal(word),
                    Operand::Id(word) if !defined(word) && (extended || word == NO_ID || word >= bound) => {
                        *operand = Operand::Literal(word);
                    }
                    _ => {}
                }
            }
        }
        self.instructions.shrink_to_fit();
        self.instructions
    }

    /// An unknown instruction defines its first word, or its second after a type, if nothing else defines that id.
    fn infer_result(&mut self, position: usize, bound: Id) {
        let free = |id: Id| id != NO_ID && id < bound && self.definition(id).is_none();
        let (first, second) = (self.instructions[position].word(0), self.instructions[position].word(1));
        let is_type = |definition: &Instruction| {
            definition.op.is_type() || !definition.is_known() && definition.result_type == NO_ID
        };
        let (result_type, result, taken) = if self.definition(first).is_some_and(is_type) && free(second) {
            (first, second, 2)
        } else if free(first) {
            (NO_ID, first, 1)
        } else {
            return;
        };
        let instruction = &mut self.instructions[position];
        (instruction.result_type, instruction.result) = (result_type, result);
        instruction.operands.drain(..taken);
        self.definitions.insert(result, position as u32);
    }
}
