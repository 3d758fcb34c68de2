//! Takes a customer's names, source text and paths out of a module and its settings, except what the failure needs.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use rspirv::grammar::OperandKind;
use rspirv::spirv::Decoration;

use super::witness::Witness;
use crate::launch::Candidate;
use crate::oracle::Spec;
use crate::spirv::{Instruction, Module, Op, Operand};

/// Names that belong to the tool chain and give a module its meaning.
static RESERVED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^((_Z\d+)?__(spirv|builtin)_\w+|(llvm|opencl|spirv)\.[\w.]+|)$").expect("it is fixed")
});
/// The folders of an absolute path, after the character that ends the word before.
static FOLDERS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(^|[\s='"(\[:,]|-[IL])(?:/+[^\s/'"():,]+)+/"#).expect("it is fixed"));

type Renames = BTreeMap<String, String>;

/// The candidate with neutral names, and the texts without which it does not fail.
pub fn module(witness: &Witness, failing: &Candidate) -> Result<(Candidate, Vec<String>)> {
    let mut wanted: Vec<(String, String)> = Vec::new();
    let mut known = rustc_hash::FxHashSet::default();
    for instruction in failing.module.instructions() {
        let Some((text, _)) = text_start(instruction).map(|start| instruction.string(start)) else { continue };
        if !RESERVED.is_match(&text) && known.insert(text.clone()) {
            let stem = if instruction.op == Op::EntryPoint { "kernel" } else { "name" };
            wanted.push((text, format!("{stem}_{}", wanted.len() + 1)));
        }
    }
    // All at once, and then by halves wherever that loses the failure.
    let (mut done, mut needed, mut groups) = (Renames::new(), Vec::new(), vec![&wanted[..]]);
    while let Some(group) = groups.pop().filter(|group| !group.is_empty()) {
        let trial: Renames = done.clone().into_iter().chain(group.iter().cloned()).collect();
        if witness.fails(None, &rename(failing, &trial))? {
            done = trial;
        } else if let [(text, _)] = group {
            needed.push(text.clone());
        } else {
            let (first, second) = group.split_at(group.len() / 2);
            groups.extend([second, first]);
        }
    }
    Ok((rename(failing, &done), needed))
}

/// The operand at which an instruction's free text starts.
fn text_start(instruction: &Instruction) -> Option<usize> {
    let in_decoration = |at: usize| {
        let parameters =
            rspirv::dr::Operand::Decoration(Decoration::from_u32(instruction.word(at))?).additional_operands();
        Some(at + 1 + parameters.iter().position(|parameter| parameter.kind == OperandKind::LiteralString)?)
    };
    let start = match instruction.op {
        Op::String | Op::SourceContinued | Op::SourceExtension | Op::ModuleProcessed | Op::TypeOpaque => 0,
        Op::Name => 1,
        Op::MemberName | Op::EntryPoint => 2,
        Op::Source => 3,
        Op::Decorate | Op::DecorateString => in_decoration(1)?,
        Op::MemberDecorate | Op::MemberDecorateString => in_decoration(2)?,
        _ => return None,
    };
    (start < instruction.operands.len()).then_some(start)
}

fn rename(candidate: &Candidate, renames: &Renames) -> Candidate {
    let mut instructions = candidate.module.instructions().to_vec();
    for instruction in &mut instructions {
        let Some(start) = text_start(instruction) else { continue };
        let (text, end) = instruction.string(start);
        if let Some(neutral) = renames.get(&text) {
            let (before, after) = (&instruction.operands[..start], instruction.operands.get(end..).unwrap_or_default());
            instruction.operands =
                before.iter().copied().chain(Operand::string(neutral)).chain(after.iter().copied()).collect();
        }
    }
    let mut launch = candidate.launch.clone();
    if let Some(launch) = &mut launch {
        launch.kernel = renames.get(&launch.kernel).unwrap_or(&launch.kernel).clone();
    }
    Candidate { module: Module::new(candidate.module.header, instructions), launch }
}

/// Drops macros and paths from the build options if the failure stays, and else returns them.
pub fn options(witness: &Witness, candidate: &Candidate, spec: &mut Spec) -> Result<Vec<String>> {
    static PRIVATE: LazyLock<Regex> = LazyLock::new(|| {
        let word = r#"(?:[^\s"']|"[^"]*"|'[^']*')+"#;
        let (macro_or_include, source) = (format!(r"-[DI]\s*{word}"), format!(r"-s\s+{word}"));
        // The second is an entry in a list, as in `-igc_opts 'A=1,DumpToCustomDir=/path'`.
        let (path, setting) = (r#"[^\s'"]*/[^\s'"]*"#, r#",?\w+=/[^,'"]*"#);
        Regex::new(&format!(r"(?:^|\s)(?:{macro_or_include}|{source}|{path})|{setting}")).expect("it is fixed")
    });
    let strip =
        |options: &Option<String>| options.as_ref().map(|options| PRIVATE.replace_all(options, "").trim().into());
    let stripped =
        Spec { options: strip(&spec.options), internal_options: strip(&spec.internal_options), ..spec.clone() };
    if stripped == *spec || witness.fails(Some(&stripped), candidate)? {
        *spec = stripped;
        return Ok(Vec::new());
    }
    let all = spec.options.iter().chain(&spec.internal_options);
    Ok(all.flat_map(|options| PRIVATE.find_iter(options)).map(|found| found.as_str().trim().into()).collect())
}

/// The text with every absolute path cut down to its file name.
pub fn without_folders(text: &str) -> String {
    let mut text = text.to_owned();
    // These may hold spaces, at which a path is otherwise taken to end.
    for folder in std::env::current_dir().into_iter().chain(std::env::home_dir()).filter(|path| path.parent().is_some())
    {
        text = text.replace(&format!("{}/", folder.display()), "/_/");
    }
    FOLDERS.replace_all(&text, "$1").into()
}
