//! Writes any module as assembly text that spirv-as reads from release 2023.1 on, with one instruction to a line.
//!
//! A word that such an assembler has no name for is written `!number`, and a comment says what it stands for. After
//! that word the assembler takes only numbers, strings and ids:
//!
//! ```text
//!            OpDecorate %ptr !6442 0 1 ; CacheControlLoadINTEL 0 CachedINTEL
//!            !0x0004191a %f32 %y %x ; %y = OpRoundFToTF32INTEL %f32 %x
//! ```

mod names;
mod operands;
mod roles;
#[cfg(test)]
mod tests;
mod vocabulary;

use std::fmt::Write;

use rspirv::dr::ModuleHeader;
use rustc_hash::{FxHashMap, FxHashSet};

pub use names::Names;
use operands::Spelling;

use super::grammar::{self, Fit};
use super::{Id, Instruction, Module, NO_ID, Op};

/// The width of a result id, so that most opcodes line up.
const RESULT_WIDTH: usize = 12;

/// The `refused` opcodes are written as numbers too.
pub fn print(module: &Module, names: &Names, refused: &FxHashSet<u16>) -> String {
    let imports = module.instructions().iter().filter(|set| set.op == Op::ExtInstImport);
    let sets = imports.map(|set| (set.result, set.string(0).0)).collect();
    let mut printer = Printer { module, names, sets, is_raw: Vec::new() };
    printer.choose_raw_lines(refused);
    let (mut text, mut has_raw_words) = (String::new(), false);
    for position in 0..module.instructions().len() {
        has_raw_words |= printer.line(position, &mut text);
    }
    let legend = "; `!number` is a word that some assemblers have no name for. A comment says what it means.\n";
    text.insert_str(0, &(header(module, names) + if has_raw_words { legend } else { "" }));
    text
}

fn header(module: &Module, names: &Names) -> String {
    let ((major, minor), generator) = (module.version(), module.header.generator);
    let stamp = ModuleHeader { generator, ..ModuleHeader::new(0) };
    let (tool, release) = stamp.generator();
    let mut text = format!("; SPIR-V\n; Version: {major}.{minor}\n; Generator: {tool}; {release}\n");
    if names.are_numbers() {
        _ = write!(text, "; Bound: {}\n; Schema: {}\n", module.header.bound, module.header.schema);
    } else if module.needs_numeric_ids() {
        text += "; Assemble with --preserve-numeric-ids: some words that look like ids may be numbers.\n";
    }
    text
}

struct Printer<'a> {
    module: &'a Module,
    names: &'a Names,
    /// The name of each imported instruction set.
    sets: FxHashMap<Id, String>,
    /// By position: whether even the opcode is a number. The assembler learns nothing from such a line.
    is_raw: Vec<bool>,
}

impl Printer<'_> {
    fn choose_raw_lines(&mut self, refused: &FxHashSet<u16>) {
        for (position, instruction) in self.module.instructions().iter().enumerate() {
            let is_raw = refused.contains(&instruction.opcode()) || !self.can_name_opcode(position);
            self.is_raw.push(is_raw);
            // A raw line would pass for more operands of an instruction that can take them.
            for earlier in (0..position).rev().take_while(|_| is_raw) {
                if self.is_raw[earlier] || !self.may_take_more(earlier) {
                    break;
                }
                self.is_raw[earlier] = true;
            }
        }
    }

    fn can_name_opcode(&self, position: usize) -> bool {
        let instruction = &self.module[position];
        let is_understood = match instruction.op {
            Op::TypeInt => instruction.operands.len() == 2,
            Op::TypeFloat => instruction.operands.len() == 1,
            Op::ExtInstImport => {
                self.spell(position).first_raw.is_none() && vocabulary::has_set(&instruction.string(0).0)
            }
            Op::ExtInst => self.seen(instruction.word(0), position).is_some_and(|set| set.op == Op::ExtInstImport),
            _ => true,
        };
        let is_defined_once = instruction.result == NO_ID || self.module.position(instruction.result) == Some(position);
        is_understood && is_defined_once && instruction.is_known() && vocabulary::has_opcode(instruction.op) && {
            let spelling = self.spell(position);
            spelling.fit != Fit::Broken || spelling.first_raw.is_some()
        }
    }

    fn may_take_more(&self, position: usize) -> bool {
        let (instruction, spelling) = (&self.module[position], self.spell(position));
        // A float type can take more, so it may yet become raw, and its constants with it.
        let is_float = self.module.def(instruction.result_type).is_some_and(|ty| ty.op == Op::TypeFloat);
        spelling.fit != Fit::Exact
            || spelling.first_raw.is_some()
            || is_float && matches!(instruction.op, Op::Constant | Op::SpecConstant)
    }

    /// The definition of `id`, if the assembler has understood it by the time that it reaches `position`.
    fn seen(&self, id: Id, position: usize) -> Option<&Instruction> {
        self.module.position(id).filter(|&at| at < position && !self.is_raw[at]).map(|at| &self.module[at])
    }

    /// Whether it needed a comment.
    fn line(&self, position: usize, text: &mut String) -> bool {
        let (instruction, Spelling { operands, first_raw, .. }) = (&self.module[position], self.spell(position));
        let id = |id: Id| (id != NO_ID).then(|| self.names.id(id));
        let (ty, result) = (id(instruction.result_type), id(instruction.result));
        let opcode = grammar::lookup(instruction.opcode()).map(|entry| vocabulary::opcode(entry.opname));
        let raw_from = if self.is_raw[position] { 0 } else { first_raw.unwrap_or(operands.len()) };
        let (plain, rest) = operands.split_at(raw_from);
        let mut raw: Vec<_> = rest.iter().map(|operand| operand.raw(instruction)).collect();
        let mut meaning: Vec<_> = rest.iter().map(|operand| operand.text.clone()).collect();
        let mut code = Vec::new();
        if self.is_raw[position] {
            code.push(format!("!{:#010x}", instruction.first_word()));
            code.extend(ty.iter().chain(&result).cloned());
            let opcode = opcode.unwrap_or_else(|| instruction.name());
            meaning.splice(..0, result.iter().map(|result| format!("{result} =")).chain([opcode]).chain(ty));
        } else {
            code.extend(opcode.into_iter().chain(ty).chain(plain.iter().map(|operand| operand.text.clone())));
            if let Some(first) = rest.first() {
                raw[0] = first.numbers(instruction);
                if meaning == raw {
                    meaning.clear();
                }
                raw[0].insert(0, '!');
            }
        }
        code.append(&mut raw);
        _ = match result.filter(|_| !self.is_raw[position]) {
            Some(result) => write!(text, "{result:>RESULT_WIDTH$} = {}", code.join(" ")),
            None => write!(text, "{:RESULT_WIDTH$}   {}", "", code.join(" ")),
        };
        if !meaning.is_empty() {
            _ = write!(text, " ; {}", meaning.join(" ").replace(char::is_control, " "));
        }
        text.push('\n');
        !meaning.is_empty()
    }
}
