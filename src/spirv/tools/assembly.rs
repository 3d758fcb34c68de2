//! spirv-as and spirv-dis.

use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use regex::Regex;
use rustc_hash::FxHashMap;

use super::{Validator, little_endian, pipe};
use crate::process::Cancel;
use crate::spirv::{Instruction, Module, Operand};

const NEWEST_MINOR: u32 = 6;

/// How a disassembly spells ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Names such as `%uint`, unless the renumbering that they cause would change the module's meaning.
    Readable,
    /// Numbers, so that the text assembles to the same instructions word for word.
    RawIds,
}

fn installed(name: &str) -> Result<PathBuf> {
    which::which(name).ok().with_context(|| format!("assembly text needs {name} on PATH; install spirv-tools"))
}

/// Keeps numeric ids and the version that the text states. Text that states none gets the oldest version that it is
/// valid in, since drivers lag behind spirv-as. Errors count lines from the start of `text`.
pub fn assemble(text: &str) -> Result<Module> {
    // spirv-as would take it for the end of the text.
    if let Some(at) = text.lines().position(|line| line.contains('\0')) {
        bail!("line {}: a NUL byte cannot be part of assembly text; copy the file again", at + 1);
    }
    let args = ["--preserve-numeric-ids", "-o", "-", "-"];
    let reply = pipe(&installed("spirv-as")?, &args, text.as_bytes(), &Cancel::default())?;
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

fn explain(text: &str, stderr: &str) -> String {
    static ERROR: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"error: ([0-9]+): [0-9]+: (.*)").unwrap());
    let Some((line, reason)) = ERROR.captures(stderr).and_then(|error| Some((error[1].parse().ok()?, error.get(2)?)))
    else {
        return format!("spirv-as failed on this text ({}); give the binary module instead", stderr.trim());
    };
    let (number, source) = source_line(text, line);
    format!(
        "line {number}: spirv-as says: {:.200}\n    {:.200}\ncorrect that line or, if it is newer than your spirv-as, update spirv-tools",
        reason.as_str(),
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

/// Text that has been checked to assemble to `module` again, apart from its byte order, generator and id numbers.
pub fn disassemble(module: &Module, style: Style) -> Result<String> {
    const ATTEMPTS: [&[&str]; 3] = [&["-"], &["--raw-id", "-"], &["--raw-id", "--handle-unknown-opcodes", "-"]];
    let (program, bytes) = (installed("spirv-dis")?, little_endian(module));
    installed("spirv-as")?;
    let mut reason = None;
    for args in &ATTEMPTS[usize::from(style == Style::RawIds)..] {
        let reply = pipe(&program, args, &bytes, &Cancel::default())?;
        let text = String::from_utf8_lossy(&reply.stdout).into_owned();
        if reply.code != Some(0) {
            reason.get_or_insert_with(|| reply.stderr.lines().next().unwrap_or("it crashed").to_owned());
        } else if assemble(&text).is_ok_and(|again| same_but_for_ids(module, &again)) {
            return Ok(text);
        }
    }
    bail!(
        "spirv-dis cannot write this module as text ({}); keep it as a .spv binary, or update spirv-tools",
        reason.as_deref().unwrap_or("its text assembles to a different module")
    )
}

fn same_but_for_ids(first: &Module, second: &Module) -> bool {
    let mut renamed = FxHashMap::default();
    let mut same_id = |old, new| *renamed.entry(old).or_insert(new) == new;
    let same = |(a, b): (&Instruction, &Instruction)| {
        (a.opcode(), a.operands.len()) == (b.opcode(), b.operands.len())
            && same_id(a.result_type, b.result_type)
            && same_id(a.result, b.result)
            && a.operands.iter().zip(&b.operands).all(|pair| match pair {
                (&Operand::Id(old), &Operand::Id(new)) => same_id(old, new),
                (&Operand::Pinned(old), new) => old == new.word() && same_id(old, old),
                (old, new) => old.word() == new.word(),
            })
    };
    let (first, second) = (first.instructions(), second.instructions());
    first.len() == second.len() && first.iter().zip(second).all(same)
}
