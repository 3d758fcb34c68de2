//! The title: what happens, in which stage, and on which operations.

use super::case::Case;
use super::quote;
use crate::interpreter::extended_name;
use crate::oracle::Kind;
use crate::run::Label;
use crate::spirv::{Id, Instruction, Module, Op, Type};

/// GitHub takes 256 characters in all.
const LONGEST_STAGE: usize = 70;
const LONGEST_WORDS: usize = 100;
const LONGEST_OPERATIONS: usize = 50;

pub fn title(case: &Case) -> String {
    let cut = |text: &str, length| quote::code(&text.chars().take(length).collect::<String>());
    let (failure, stage) = (&case.failure, case.guilt.guilty_pass.as_deref());
    let mut title = match failure.kind {
        Kind::Slow => "Slow compile".into(),
        kind => kind.to_string()[..1].to_uppercase() + &kind.to_string()[1..],
    };
    title.extend(stage.map(|stage| format!(" in {}", cut(stage, LONGEST_STAGE))));
    // The kind says all that these signatures do.
    let is_bare = stage.is_some() && (failure.kind.is_miscompile() || matches!(failure.kind, Kind::Hang | Kind::Slow));
    let words = case.fault.as_deref().filter(|_| stage.is_some()).unwrap_or(&failure.signature);
    title.extend((!is_bare).then(|| format!(": {}", cut(words, LONGEST_WORDS))));
    title.extend(operations(&case.candidate.module).map(|text| format!(", with {}", quote::code(&text))));
    let device =
        case.environment.iter().find(|(label, _)| *label == Label::Device).filter(|_| case.config.can().is_offline);
    title.extend(device.map(|(_, device)| format!(" on {}", cut(device, 10))));
    title
}

/// All that the module computes, with the types if there is room for them. `None` if even the names are too many.
fn operations(module: &Module) -> Option<String> {
    let listed = |has_types: bool| {
        let mut all = Vec::new();
        for instruction in
            module.code().filter(|it| !it.only_moves_data() && it.op != Op::Return && it.op != Op::Branch)
        {
            let ty = type_name(module, instruction.result_type).filter(|_| has_types);
            let text = [Some(operation(module, instruction)), ty].into_iter().flatten().collect::<Vec<_>>().join(" ");
            if !all.contains(&text) {
                all.push(text);
            }
            if all.join(", ").len() > LONGEST_OPERATIONS {
                return None;
            }
        }
        (!all.is_empty()).then(|| all.join(", "))
    };
    listed(true).or_else(|| listed(false))
}

fn operation(module: &Module, instruction: &Instruction) -> String {
    let function =
        extended_name(module, instruction).filter(|name| instruction.op == Op::ExtInst && !name.contains(' '));
    function.unwrap_or_else(|| instruction.name())
}

/// As LLVM spells a number or a vector.
fn type_name(module: &Module, ty: Id) -> Option<String> {
    let scalar = |ty| match module.ty(ty) {
        Type::Bool => Some("i1".into()),
        Type::Int { bits } => Some(format!("i{bits}")),
        Type::Float { bits } => Some(format!("f{bits}")),
        _ => None,
    };
    match module.ty(ty) {
        Type::Vector { element, count } => Some(format!("<{count} x {}>", scalar(element)?)),
        _ => scalar(ty),
    }
}
