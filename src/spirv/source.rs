//! Where in the source an instruction came from, by the module's debug information.

use super::{Id, Instruction, Module, Op};

/// The numbers of these instructions in the sets for debug information. Their operands start at word 2.
const FUNCTION: u32 = 20;
const LEXICAL_BLOCK: u32 = 21;
const DISCRIMINATOR: u32 = 22;
const SCOPE: u32 = 23;
const NO_SCOPE: u32 = 24;
const INLINED_AT: u32 = 25;
const SOURCE: u32 = 35;
const SOURCE_CONTINUED: u32 = 102;
const LINE: u32 = 103;
const NO_LINE: u32 = 104;
/// A chain of scopes or of inlined calls that is longer is taken for a cycle.
const DEEPEST: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// The `OpString` with the file's name.
    file: Id,
    pub line: u64,
    /// As it is linked, if that is known, and so mangled.
    pub function: Option<String>,
}

impl Module {
    /// Where the instruction was written, and then each call through which it was inlined. A line holds until the next
    /// one, or the end of its block.
    pub fn source_of(&self, position: usize) -> Vec<Location> {
        let Some(function) = self.function_at(position) else { return Vec::new() };
        let earlier =
            || self.instructions()[function.span.start..position].iter().rev().take_while(|it| !it.is_terminator());
        let latest = |numbers: [u32; 2], ops: &[Op]| {
            earlier().find(|it| ops.contains(&it.op) || numbers.iter().any(|&number| self.is_debug(it, number)))
        };
        let line = latest([LINE, NO_LINE], &[Op::Line, Op::NoLine]).and_then(|it| match it.op {
            Op::Line => Some((it.word(0), it.word(1).into())),
            _ if self.is_debug(it, LINE) => Some((self.file_of(it.word(2)), self.constant_bits(it.word(3))?)),
            _ => None,
        });
        // Compilers give line 0 to code that has no one place.
        let Some((file, line @ 1..)) = line else { return Vec::new() };
        let scope = latest([SCOPE, NO_SCOPE], &[]).filter(|it| self.is_debug(it, SCOPE));
        let entry_point = || self.entry_points().find(|entry| entry.function == function.id).map(|entry| entry.name);
        let name = match scope {
            Some(scope) => self.function_of(scope.word(2)),
            None => self.name(function.id).or_else(entry_point),
        };
        let first_call = scope.and_then(|scope| self.debug(scope.word(3), INLINED_AT));
        let calls = std::iter::successors(first_call, |call| self.debug(call.word(4), INLINED_AT)).take(DEEPEST);
        let callers = calls.filter_map(|call| {
            let scope = self.def(call.word(3))?;
            let file = self.file_of(scope.word(if self.is_debug(scope, FUNCTION) { 4 } else { 2 }));
            let is_literal = !self.def(call.word(0))?.string(0).0.starts_with("NonSemantic.");
            let line = if is_literal { call.word(2).into() } else { self.constant_bits(call.word(2))? };
            Some(Location { file, line, function: self.function_of(scope.result) })
        });
        let all = [Location { file, line, function: name }].into_iter().chain(callers);
        all.filter(|location| location.line != 0 && self.string(location.file).is_some()).collect()
    }

    pub fn file_name(&self, location: &Location) -> String {
        self.string(location.file).unwrap_or_default()
    }

    /// The line itself, if the module holds its file's text.
    pub fn source_text(&self, location: &Location) -> Option<String> {
        let holds_it = |it: &Instruction| match it.op {
            Op::Source => it.word(2) == location.file && it.operands.len() > 3,
            _ => self.is_debug(it, SOURCE) && it.word(2) == location.file && it.operands.len() > 3,
        };
        let mut parts = self.globals().iter().skip_while(|it| !holds_it(it));
        let first = parts.next()?;
        let mut text = if first.op == Op::Source { first.string(3).0 } else { self.string(first.word(3))? };
        text.extend(parts.map_while(|it| match it.op {
            Op::SourceContinued => Some(it.string(0).0),
            _ => self.is_debug(it, SOURCE_CONTINUED).then(|| self.string(it.word(2)))?,
        }));
        // LLVM's translator puts a checksum there.
        let mut lines = text.lines().filter(|line| !line.starts_with("//__CSK_"));
        Some(lines.nth(usize::try_from(location.line).ok()? - 1)?.trim().into())
    }

    fn is_debug(&self, instruction: &Instruction, number: u32) -> bool {
        !matches!(instruction.op, Op::Line | Op::NoLine)
            && self.is_debug_info(instruction)
            && instruction.word(1) == number
    }

    fn debug(&self, id: Id, number: u32) -> Option<&Instruction> {
        self.def(id).filter(|it| self.is_debug(it, number))
    }

    fn string(&self, id: Id) -> Option<String> {
        self.def(id).filter(|it| it.op == Op::String).map(|it| it.string(0).0)
    }

    /// DPC++ names the file's string where its source is due.
    fn file_of(&self, source: Id) -> Id {
        self.debug(source, SOURCE).map_or(source, |source| source.word(2))
    }

    fn function_of(&self, scope: Id) -> Option<String> {
        let parent = |&scope: &Id| {
            let block = self.debug(scope, LEXICAL_BLOCK).map(|block| block.word(5));
            block.or(self.debug(scope, DISCRIMINATOR).map(|block| block.word(4)))
        };
        let function = self.debug(std::iter::successors(Some(scope), parent).take(DEEPEST).last()?, FUNCTION)?;
        [8, 2].into_iter().find_map(|word| self.string(function.word(word)).filter(|name| !name.is_empty()))
    }
}
