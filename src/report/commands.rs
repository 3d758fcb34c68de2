//! The commands that show the failure without spirv-shrink. `repro.sh`, the lit test and the steps share them.

use serde::Serialize;

use super::{Case, quote};
use crate::oracle::Spec;
use crate::targets::command::{PLACEHOLDER, split_assignments};
use crate::targets::ocloc::flags;

/// What shows the failure.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Runner {
    Ocloc,
    Host,
    Script,
    Command,
    /// spirv-shrink itself, for its interpreter.
    Check,
}

impl Runner {
    pub fn of(spec: &Spec, has_launch: bool) -> Self {
        match spec.oracle.as_deref() {
            Some("ocloc") => Self::Ocloc,
            Some("igc-replay") if !has_launch => Self::Ocloc,
            Some("interpreter") => Self::Check,
            Some(_) => Self::Host,
            None if spec.run.is_some() => Self::Command,
            None => Self::Script,
        }
    }
}

/// Commands that need only the assembly, where there are such.
pub fn steps(case: &Case, spec: &Spec) -> Option<String> {
    case.assembly.as_ref()?;
    let command = match case.runner {
        Runner::Ocloc => [vec!["ocloc".into()], ocloc_arguments(spec, "module.spv")].concat(),
        Runner::Command => users_command(spec).iter().map(|word| word.replace(PLACEHOLDER, "module.spv")).collect(),
        _ => return None,
    };
    let mut lines = vec![format!("spirv-as {} module.spvasm -o module.spv", case.assembler_flags())];
    if case.runner == Runner::Ocloc && !spec.spec_constant.is_empty() {
        let constants = quote::sh_words(flags::constant_lines(&spec.settings()));
        lines.push(format!("printf '%s\\n' {constants} >{}", flags::CONSTANTS_FILE));
    }
    let variables = variables(spec);
    let env = (!variables.is_empty()).then(|| "env".into());
    lines.push(quote::sh_words(env.into_iter().chain(variables).chain(command)));
    Some(lines.join("\n"))
}

/// `NAME=VALUE` for those at the start of `--run`, and then for `--env`, which wins.
pub fn variables(spec: &Spec) -> Vec<String> {
    run_words(spec).0.iter().chain(&spec.env).map(|(name, value)| format!("{name}={value}")).collect()
}

/// The script's words, or the command's with a [`PLACEHOLDER`] and without its variables.
pub fn users_command(spec: &Spec) -> Vec<String> {
    match spec.run {
        Some(_) => run_words(spec).1,
        None => spec.script.iter().map(|word| word.to_string_lossy().into()).collect(),
    }
}

fn run_words(spec: &Spec) -> (Vec<(String, String)>, Vec<String>) {
    split_assignments(&spec.run.as_deref().and_then(shlex::split).unwrap_or_default())
}

pub fn ocloc_arguments(spec: &Spec, module: &str) -> Vec<String> {
    let mut words = vec!["compile", "-file", module, "-spirv_input", "-out_dir", "out"];
    if !spec.spec_constant.is_empty() {
        words.extend([flags::CONSTANTS_FLAG, flags::CONSTANTS_FILE]);
    }
    words.into_iter().chain(flags::build_flags(&spec.settings())).map(String::from).collect()
}

/// `--match` for `grep -Pz`, which takes one line.
pub fn grep_pattern(spec: &Spec) -> Option<String> {
    spec.pattern.as_ref().map(|pattern| format!("(?m){}", pattern.replace('\n', "\\n")))
}
