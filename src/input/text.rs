//! Finds assembly in text: a clean file, a paste with prose around it, or the fenced blocks of a markdown report.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use anyhow::Result;
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};
use regex::{Captures, Regex};

use super::{Found, Input, command};
use crate::spirv::tools::{assemble, ends_in_string};

/// A stretch of the user's file that should be one module.
#[derive(Debug)]
struct Listing {
    /// How many lines of the file come before it.
    offset: usize,
    text: String,
    /// It holds a whole function, so it is more than a quotation.
    complete: bool,
}

/// The assembly in a text.
pub struct Assembly<'a> {
    text: &'a str,
    listings: Vec<Listing>,
}

impl<'a> Assembly<'a> {
    pub fn of(text: &'a str) -> Self {
        Self { text, listings: find(text) }
    }

    /// Those with a whole function, which a script that only mentions instructions does not have.
    pub fn whole_modules(&self) -> usize {
        self.listings.iter().filter(|listing| listing.complete).count()
    }

    /// None if there is no assembly.
    pub fn modules(&self, name: &str) -> Result<Found> {
        modules(name, self.text, &self.listings)
    }
}

fn modules(name: &str, text: &str, listings: &[Listing]) -> Result<Found> {
    let commands = command::for_spirv(command::find(&text.replace('\u{a0}', " ")));
    let ends: Vec<_> = listings.iter().map(|listing| listing.offset + listing.text.lines().count()).collect();
    let input = |label: String, index: usize| -> Result<Input> {
        let listing = &listings[index];
        let mut input = Input::new(label, assemble(&("\n".repeat(listing.offset) + &listing.text))?);
        input.add_commands(command::belonging_to(index, &ends, &commands).iter().cloned());
        Ok(input)
    };
    if listings.len() == 1 {
        return Ok(input(name.to_owned(), 0)?.into());
    }
    let mut found = Found::default();
    for (index, listing) in listings.iter().enumerate() {
        let label = format!("line {}", listing.offset + 1);
        found.add(label.clone(), input(label, index));
    }
    Ok(found)
}

/// What text goes through short of spirv-as.
#[cfg(fuzzing)]
pub fn fuzz(text: &str) {
    find(text);
    command::find(text);
    super::snippet::find(&super::paste::without_margins(text), None);
    super::foreign::describe_text("paste".as_ref(), text);
}

fn find(text: &str) -> Vec<Listing> {
    let mut found: Vec<_> = fenced_blocks(text).iter().flat_map(|(offset, block)| listings(block, *offset)).collect();
    if !found.iter().any(|listing| listing.complete) {
        found = listings(text, 0);
    }
    if found.iter().any(|listing| listing.complete) {
        found.retain(|listing| listing.complete);
    }
    found
}

/// Each fenced block, without any quote marks or list indentation, and the number of lines before it.
fn fenced_blocks(text: &str) -> Vec<(usize, String)> {
    let (mut blocks, mut open) = (Vec::new(), None);
    if !text.contains("```") && !text.contains("~~~") {
        return blocks;
    }
    let (mut counted_to, mut lines) = (0, 0);
    for (event, span) in Parser::new(text).into_offset_iter() {
        match (event, &mut open) {
            (Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))), _) => {
                lines += text[counted_to..span.start].matches('\n').count();
                counted_to = span.start;
                // Markdown takes an instruction on the fence's own line for the name of a language.
                let starts_here = Line::of(&language).is_code();
                open = Some(if starts_here { (lines, format!("{language}\n")) } else { (lines + 1, String::new()) });
            }
            (Event::Text(part), Some((_, block))) => block.push_str(&part),
            (Event::End(TagEnd::CodeBlock), _) => blocks.extend(open.take()),
            _ => {}
        }
    }
    // Markdown sees no fence that follows an HTML tag without a blank line, so that one is left to the plain scan.
    blocks
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Line {
    /// An instruction that a module can start with.
    Opener,
    Function,
    FunctionEnd,
    /// Any other instruction, or the rest of a string.
    Instruction,
    Comment,
    Blank,
    Other,
}

impl Line {
    fn of(line: &str) -> Self {
        static INSTRUCTION: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"^(?:%\S+\s+=\s+)?(Op[A-Z][A-Za-z0-9_]*|![0-9]\w*)(?:$|[;(]|\s+[^a-z\s])"#).unwrap()
        });
        let line = line.trim();
        match INSTRUCTION.captures(line).as_ref().map(|found| &found[1]) {
            Some("OpCapability" | "OpExtension" | "OpExtInstImport" | "OpMemoryModel" | "OpEntryPoint") => Self::Opener,
            Some("OpFunction") => Self::Function,
            Some("OpFunctionEnd") => Self::FunctionEnd,
            Some(_) => Self::Instruction,
            None if line.is_empty() => Self::Blank,
            None if line.starts_with(';') => Self::Comment,
            None => Self::Other,
        }
    }

    fn is_code(self) -> bool {
        !matches!(self, Self::Comment | Self::Blank | Self::Other)
    }
}

/// Text between a module's first and last instruction is kept, so that a damaged line is an error and never lost.
fn listings(text: &str, offset: usize) -> Vec<Listing> {
    let (mut lines, mut kinds, mut in_string) = (Vec::new(), Vec::new(), false);
    let mut following = text.lines().peekable();
    while let Some(line) = following.next() {
        let mut line = if in_string { line.into() } else { plain(line) };
        let mut kind = if in_string { Line::Instruction } else { Line::of(&line) };
        if let Some(code) = (kind == Line::Other).then(|| enclosed(&line, following.peek().copied())).flatten() {
            (kind, line) = (Line::of(&code), code.into());
        }
        in_string = kind.is_code() && ends_in_string(&line, in_string);
        lines.push(line);
        kinds.push(kind);
    }
    let listing = |span: Range<usize>| Listing {
        offset: offset + span.start,
        complete: kinds[span.clone()].contains(&Line::FunctionEnd),
        text: lines[span].join("\n") + "\n",
    };
    spans(&kinds).into_iter().map(listing).collect()
}

/// A module's first or last instruction, where it shares its line with what the module is embedded in: the quotes of
/// a string, a tag, or the end of a sentence.
fn enclosed(line: &str, next: Option<&str>) -> Option<String> {
    static FIRST: LazyLock<Regex> = LazyLock::new(|| {
        let openers = r#"OpCapability \w+|OpExtension "\w+"|%\w+ = OpExtInstImport "[\w.]+"|OpMemoryModel \w+ \w+"#;
        Regex::new(&format!(r#"^(.*?\W)({openers}|OpEntryPoint \w+ %\w+ ".*)\s*(?:;.*)?$"#)).unwrap()
    });
    static LAST: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"^\s*OpFunctionEnd[)"'`<]"#).unwrap());
    if !line.contains("Op") {
        return None;
    }
    if LAST.is_match(line) {
        return Some("OpFunctionEnd".into());
    }
    let (_, [before, instruction]) = FIRST.captures(line)?.extract();
    let is_quoted = before.trim_end().ends_with(['(', '"', '\'', '`', '>', '[']);
    (is_quoted || next.is_some_and(|next| Line::of(&plain(next)).is_code())).then(|| instruction.into())
}

pub fn with_plain_spaces(text: &str) -> String {
    text.split_inclusive('\n').map(plain).collect()
}

/// Without the no-break spaces of web pages, the colours of spirv-dis, and NUL padding. Strings stay as they are.
fn plain(line: &str) -> Cow<'_, str> {
    static COLOUR: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*m").unwrap());
    static STRING_OR_SPACE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"("(?:[^"\\]|\\.)*"?)|[\u{a0}\x00]"#).unwrap());
    if !line.contains(['\x1b', '\u{a0}', '\0']) {
        return line.into();
    }
    let keep_strings = |found: &Captures| found.get(1).map_or(" ", |string| string.as_str()).to_owned();
    STRING_OR_SPACE.replace_all(&COLOUR.replace_all(line, ""), keep_strings).into_owned().into()
}

fn spans(kinds: &[Line]) -> Vec<Range<usize>> {
    let next = |kind, from: usize| (from..kinds.len()).find(|&at| kinds[at] == kind);
    let (mut spans, mut floor) = (Vec::new(), 0);
    while let Some(mut opener) = next(Line::Opener, floor) {
        let first_end = next(Line::FunctionEnd, opener);
        let ceiling = first_end.and_then(|end| next(Line::Opener, end)).unwrap_or(kinds.len());
        // Prose may quote an opener before the module proper, which then shows by its header comment.
        while let Some(later) = restart(&kinds[..first_end.unwrap_or(opener)], opener) {
            opener = later;
        }
        let unbroken_from = (floor..opener).rfind(|&at| kinds[at] == Line::Other).map_or(floor, |at| at + 1);
        let start = (unbroken_from..opener).find(|&at| kinds[at] != Line::Blank).unwrap_or(opener);
        let last = (opener..ceiling).rfind(|&at| matches!(kinds[at], Line::Function | Line::FunctionEnd));
        let last = last.or_else(|| (opener..ceiling).rfind(|&at| kinds[at].is_code())).unwrap_or(opener);
        let unbroken = (last..ceiling).take_while(|&at| kinds[at] != Line::Other);
        floor = unbroken.filter(|&at| kinds[at].is_code()).last().unwrap_or(last) + 1;
        spans.push(start..floor);
    }
    spans
}

/// The next opener, if prose and then a header comment come between it and the one at `opener`.
fn restart(kinds: &[Line], opener: usize) -> Option<usize> {
    let prose = (opener..kinds.len()).find(|&at| kinds[at] == Line::Other)?;
    let code = (prose..kinds.len()).find(|&at| kinds[at].is_code())?;
    (kinds[code] == Line::Opener && kinds[prose..code].contains(&Line::Comment)).then_some(code)
}
