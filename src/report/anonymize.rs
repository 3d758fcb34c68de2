//! Takes a customer's names, source text, paths and data out of a candidate, except what the failure needs.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use regex::Regex;
use rspirv::grammar::OperandKind;
use rspirv::spirv::Decoration;

use super::oracle::{ReportOracle, needed_among};
use crate::launch::{Candidate, Launch};
use crate::spirv::{Instruction, Module, Op, Operand};

/// Names that belong to the tool chain and give a module its meaning.
static RESERVED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^((_Z\d+)?__(spirv|builtin)_\w+|(llvm|opencl|spirv)\.[\w.]+|)$").expect("it is fixed")
});

/// Each costs some runs to try.
const MOST_VALUES: usize = 4096;

type Renames = BTreeMap<String, String>;

/// The candidate with neutral names, and the texts without which it does not fail.
pub fn module(oracle: &ReportOracle, failing: &Candidate) -> Result<(Candidate, Vec<String>)> {
    let bare = without_assembly_comments(failing);
    let failing = if bare.digest() != failing.digest() && oracle.fails(None, &bare)? { &bare } else { failing };
    let mut wanted: Vec<(String, String)> = Vec::new();
    let mut known = rustc_hash::FxHashSet::default();
    for instruction in failing.module.instructions() {
        let own = text_start(instruction).map(|start| instruction.string(start).0);
        let Some(text) = own.or_else(|| path_in_constant(&failing.module, instruction)) else { continue };
        if !RESERVED.is_match(&text) && known.insert(text.clone()) {
            let stem = if instruction.op == Op::EntryPoint { "kernel" } else { "name" };
            wanted.push((text, format!("{stem}_{}", wanted.len() + 1)));
        }
    }
    let renamed = |kept: &[(String, String)]| {
        let mut renames: Renames = wanted.iter().cloned().collect();
        kept.iter().for_each(|(text, _)| drop(renames.remove(text)));
        rename(failing, &renames)
    };
    let kept = needed_among(&wanted, |kept| oracle.fails(None, &renamed(kept)))?;
    Ok((renamed(&kept), kept.into_iter().map(|(text, _)| text).collect()))
}

/// The candidate with zeros for every value of its launch that the failure does not need.
pub fn launch(oracle: &ReportOracle, Candidate { module, launch }: Candidate) -> Result<Candidate> {
    let Some(mut launch) = launch else { return Ok(Candidate { module, launch: None }) };
    let fails = |launch: Launch| {
        Ok(launch.check(&module).is_ok()
            && oracle.fails(None, &Candidate { module: module.clone(), launch: Some(launch) })?)
    };
    // A search that was cut short leaves many values.
    while launch.values(&module)?.nth(MOST_VALUES).is_some() {
        let weight = launch.weight();
        for (id, _) in launch.simplifications() {
            while let Some(lighter) = launch.simplified(id)
                && fails(lighter.clone())?
            {
                launch = lighter;
            }
        }
        ensure!(
            launch.weight() < weight,
            "the failure seems to need over {MOST_VALUES} of the launch's values, so --anonymize cannot take the data \
             out; reduce further, or leave --anonymize out"
        );
    }
    let values: Vec<_> = launch.values(&module)?.collect();
    let needed = needed_among(&values, |kept| fails(launch.with_only(kept)))?;
    Ok(Candidate { launch: Some(launch.with_only(&needed)), module })
}

/// A failure may need the code of inline assembly, and still not its comments.
fn without_assembly_comments(candidate: &Candidate) -> Candidate {
    static COMMENT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"//.*|/\*(?s:.*?)\*/").expect("it is fixed"));
    let assembly = candidate.module.instructions().iter().filter(|instruction| instruction.op == Op::AsmINTEL);
    let texts = assembly.filter_map(|instruction| Some(instruction.string(text_start(instruction)?).0));
    rename(candidate, &texts.map(|text| (text.clone(), COMMENT.replace_all(&text, "").into_owned())).collect())
}

/// An array of characters that spells a path, as `__FILE__` leaves one.
fn path_in_constant(module: &Module, instruction: &Instruction) -> Option<String> {
    if instruction.op != Op::ConstantComposite {
        return None;
    }
    let character = |index: usize| {
        let element = module.def(instruction.word(index))?;
        let is_byte = module.def(element.result_type).is_some_and(|kind| kind.op == Op::TypeInt && kind.word(0) == 8);
        is_byte.then(|| if element.op == Op::Constant { element.word(0) as u8 } else { 0 })
    };
    let bytes = (0..instruction.operands.len()).map(character).collect::<Option<Vec<_>>>()?;
    let text = std::str::from_utf8(bytes.strip_suffix(&[0])?).ok()?;
    (text.contains(['/', '\\']) && !text.contains('\0')).then(|| text.into())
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
        Op::MemberName | Op::EntryPoint | Op::AsmINTEL => 2,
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
        if path_in_constant(&candidate.module, instruction).is_some_and(|path| renames.contains_key(&path)) {
            (instruction.op, instruction.operands) = (Op::ConstantNull, Default::default());
        }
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
