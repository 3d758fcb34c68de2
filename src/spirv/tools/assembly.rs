//! Assembly text: spirv-as reads it, and checks what we write.

use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Validator, pipe};
use crate::process::Cancel;
use crate::spirv::binary::HEADER_WORDS;
use crate::spirv::text::{self, Names};
use crate::spirv::{Module, NO_ID, Operand};

const NEWEST_MINOR: u32 = 6;
const FLAGS: [&str; 4] = ["--preserve-numeric-ids", "-o", "-", "-"];

/// How a disassembly spells ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Names by role, such as `%i32` and `%sum`. An id that an unknown instruction may name stays a number.
    Readable,
    /// Numbers, so that the text assembles to the same instructions word for word.
    RawIds,
}

pub fn assembler() -> Result<PathBuf> {
    which::which("spirv-as").ok().context("assembly text needs spirv-as on PATH; install spirv-tools")
}

/// Keeps numeric ids and the version that the text states. Text that states none gets the oldest version that it is
/// valid in, since drivers lag behind spirv-as. Errors count lines from the start of `text`.
pub fn assemble(text: &str) -> Result<Module> {
    // spirv-as would take it for the end of the text.
    if let Some(at) = text.lines().position(|line| line.contains('\0')) {
        bail!("line {}: a NUL byte cannot be part of assembly text; copy the file again", at + 1);
    }
    let reply = pipe(&assembler()?, &FLAGS, text.as_bytes(), &Cancel::default())?;
    if reply.code != Some(0) {
        bail!("{}", explain(text, &reply.stderr));
    }
    let mut bytes = reply.stdout;
    // spirv-as cannot see the result of an instruction that is given as bare numbers.
    if text.contains("OpUnknown(")
        && let (Some(bound), Some(word)) = (stated_bound(text), bytes.get_mut(12..16))
    {
        let seen = u32::from_le_bytes(word.try_into()?);
        word.copy_from_slice(&seen.max(bound).to_le_bytes());
    }
    let mut module = Module::from_bytes(&bytes)?;
    module.header.version = match stated_version(text) {
        Some(version) => version,
        None => oldest_version(&mut module)?,
    };
    Ok(module)
}

fn version_word(minor: u32) -> u32 {
    1 << 16 | minor << 8
}

/// From spirv-dis's header or, in a lit test, from the flag that it gives spirv-as.
fn stated_version(text: &str) -> Option<u32> {
    static STATED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^[ \t]*;[ \t]*(?:Version:[ \t]*|RUN:.*spirv-as.*--target-env[ =]spv)1\.([0-9])(?:\s|$)")
            .unwrap()
    });
    Some(version_word(STATED.captures(text)?[1].parse().ok()?))
}

fn stated_bound(text: &str) -> Option<u32> {
    text.lines().find_map(|line| line.trim().strip_prefix("; Bound:")?.trim().parse().ok())
}

/// The oldest version in which the module is valid or, failing that, whose first error is not about the version.
fn oldest_version(module: &mut Module) -> Result<u32> {
    static ABOUT_VERSION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?i)version|SPIR-V 1\.[0-9]").unwrap());
    let mut tolerable = None;
    if let Some(validator) = Validator::find(None, &[])? {
        for version in (0..=NEWEST_MINOR).map(version_word) {
            module.header.version = version;
            match validator.validate(module, &Cancel::default())? {
                None => return Ok(version),
                Some(complaint) if ABOUT_VERSION.is_match(&complaint.message) => {}
                Some(_) => tolerable = tolerable.or(Some(version)),
            }
        }
    }
    Ok(tolerable.unwrap_or(version_word(0)))
}

/// The line that spirv-as blames, as it counts them, and its reason.
fn first_error(stderr: &str) -> Option<(usize, &str)> {
    static ERROR: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"error: ([0-9]+): [0-9]+: (.*)").unwrap());
    let (_, [line, reason]) = ERROR.captures(stderr)?.extract();
    Some((line.parse().ok()?, reason))
}

fn explain(text: &str, stderr: &str) -> String {
    let Some((line, reason)) = first_error(stderr) else {
        return format!("spirv-as failed on this text ({}); give the binary module instead", stderr.trim());
    };
    let (number, source) = source_line(text, line);
    format!(
        "line {number}: spirv-as says: {:.200}\n    {:.200}\ncorrect that line or, if it is newer than your spirv-as, update spirv-tools",
        reason,
        source.trim()
    )
}

/// The true number and the text of what spirv-as calls line `counted`: it does not count line breaks inside strings.
fn source_line(text: &str, counted: usize) -> (usize, &str) {
    let mut in_string = false;
    let mut outside = (1..).zip(text.lines()).filter(|(_, line)| {
        let starts_outside = !in_string;
        in_string = ends_in_string(line, in_string);
        starts_outside
    });
    outside.nth(counted.saturating_sub(1)).unwrap_or((counted, ""))
}

/// Whether a string is still open at the end of a line of assembly, given whether one was open at its start.
pub fn ends_in_string(line: &str, mut in_string: bool) -> bool {
    let mut bytes = line.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => _ = bytes.next(),
            b';' if !in_string => break,
            _ => {}
        }
    }
    in_string
}

/// Text that assembles to `module` again, apart from its byte order, generator and id numbers. Any module has one.
pub fn disassemble(module: &Module, style: Style) -> Result<String> {
    disassemble_edit(module, module, style)
}

/// The same for an edit of `base` that has kept its ids. What the two share has one name in both texts.
pub fn disassemble_edit(module: &Module, base: &Module, style: Style) -> Result<String> {
    let names = if style == Style::Readable { Names::of(module, base) } else { Names::default() };
    let (major, minor) = module.version();
    let environment = format!("spv{major}.{minor}");
    let is_released = major == 1 && u32::from(minor) <= NEWEST_MINOR;
    let flags: Vec<_> = ["--target-env", &environment].into_iter().filter(|_| is_released).chain(FLAGS).collect();
    // An assembler may know less than we expect, or hold an opcode to a later version. Numbers always work.
    let mut refused = FxHashSet::default();
    loop {
        let text = text::print(module, &names, &refused);
        let Ok(program) = assembler() else { return Ok(text) };
        let reply = pipe(&program, &flags, text.as_bytes(), &Cancel::default())?;
        let blamed = if reply.code == Some(0) {
            let Some(position) = first_difference(module, &reply.stdout) else { return Ok(text) };
            Some(position)
        } else {
            let header = text.lines().take_while(|line| line.starts_with(';')).count();
            first_error(&reply.stderr).and_then(|(line, _)| line.checked_sub(header + 1))
        };
        ensure!(
            blamed.and_then(|at| module.instructions().get(at)).is_some_and(|it| refused.insert(it.opcode())),
            "spirv-as cannot read this module back from text ({}); keep it as a .spv binary, or update spirv-tools",
            reply.stderr.lines().next().unwrap_or("it gives a different module")
        );
    }
}

/// The position of the first instruction that `binary` does not have, whatever its ids are called there.
fn first_difference(module: &Module, binary: &[u8]) -> Option<usize> {
    let mut words = binary.as_chunks().0.iter().skip(HEADER_WORDS).map(|&word| u32::from_ne_bytes(word));
    let mut renamed = FxHashMap::default();
    module.instructions().iter().position(|instruction| {
        let first = Operand::Literal(instruction.first_word());
        let results = [instruction.result_type, instruction.result].into_iter().filter(|&id| id != NO_ID);
        let mut own = [first].into_iter().chain(results.map(Operand::Id)).chain(instruction.operands.iter().copied());
        own.any(|operand| match (operand, words.next()) {
            (Operand::Id(old), Some(new)) => *renamed.entry(old).or_insert(new) != new,
            (operand, word) => Some(operand.word()) != word,
        })
    })
}
