//! The title: what happens, in which stage, and on which operations.

use std::collections::BTreeSet;

use super::case::Case;
use super::quote;
use crate::interpreter::extended_name;
use crate::oracle::Kind;
use crate::run::Label;
use crate::spirv::{Id, Instruction, Module, Op, Type};

/// GitHub takes 256 characters, and shows about half as many in a list.
const LONGEST_STAGE: usize = 70;
const LONGEST_WORDS: usize = 120;
const LONGEST_WITH_OPERATIONS: usize = 180;
const MOST_OPERATIONS: usize = 5;

pub fn title(case: &Case) -> String {
    let cut = |text: &str, length| quote::code(&text.chars().take(length).collect::<String>());
    let (failure, stage) = (&case.failure, case.guilt.guilty_pass.as_deref());
    let mut title = match failure.kind {
        Kind::Slow => "Slow compile".into(),
        kind => kind.to_string()[..1].to_uppercase() + &kind.to_string()[1..],
    };
    // What a stage has in brackets is left to the body.
    title.extend(
        stage.and_then(|stage| stage.split(" (").next()).map(|name| format!(" in {}", cut(name, LONGEST_STAGE))),
    );
    let device =
        case.environment.iter().find(|(label, _)| *label == Label::Device).filter(|_| case.config.can().is_offline);
    title.extend(device.map(|(_, device)| format!(" on {}", cut(device, 10))));
    // The kind says all that these signatures do.
    let is_bare = stage.is_some() && (failure.kind.is_miscompile() || matches!(failure.kind, Kind::Hang | Kind::Slow));
    let words = case.fault.as_deref().filter(|_| stage.is_some()).unwrap_or(&failure.signature);
    title.extend((!is_bare).then(|| format!(": {}", cut(words, LONGEST_WORDS))));
    let operations = operations(&case.candidate.module).map(|text| format!("{title}, with {}", quote::code(&text)));
    operations.filter(|longer| longer.len() <= LONGEST_WITH_OPERATIONS).unwrap_or(title)
}

/// All that the module computes, if that is little, and the type if there is only one.
fn operations(module: &Module) -> Option<String> {
    let (mut names, mut types) = (Vec::new(), BTreeSet::new());
    for instruction in module.code().filter(|instruction| instruction.computes()) {
        let name = operation(module, instruction);
        if !names.contains(&name) {
            names.push(name);
        }
        if names.len() > MOST_OPERATIONS {
            return None;
        }
        types.extend(type_name(module, instruction.result_type));
    }
    let ty = types.first().filter(|_| types.len() == 1).map(|ty| format!(" of {ty}")).unwrap_or_default();
    (!names.is_empty()).then(|| names.join(", ") + &ty)
}

fn operation(module: &Module, instruction: &Instruction) -> String {
    let function =
        extended_name(module, instruction).filter(|name| instruction.op == Op::ExtInst && !name.contains(' '));
    function.unwrap_or_else(|| instruction.name())
}

/// As LLVM spells a number or a vector.
fn type_name(module: &Module, ty: Id) -> Option<String> {
    let scalar = |ty| match module.ty(ty) {
        Type::Int { bits } => Some(format!("i{bits}")),
        Type::Float { bits } => Some(format!("f{bits}")),
        _ => None,
    };
    match module.ty(ty) {
        Type::Vector { element, count } => Some(format!("<{count} x {}>", scalar(element)?)),
        _ => scalar(ty),
    }
}
