//! The commands that show the failure without spirv-shrink. `repro.sh`, the lit test and the steps share them.

use serde::Serialize;

use super::{Case, quote};
use crate::oracle::Spec;
use crate::targets::Settings;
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
        Runner::Ocloc => [vec!["ocloc".into()], ocloc_arguments(&spec.settings(), "module.spv")].concat(),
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

/// As `NAME=VALUE`. A report's `--run` opens with none of its own.
pub fn variables(spec: &Spec) -> Vec<String> {
    let is_offline = spec.is_offline();
    let env = if is_offline { flags::variables(&spec.settings(), None) } else { spec.env.clone() };
    env.iter().map(|(name, value)| format!("{name}={value}")).collect()
}

/// The script's words, or the command's with a [`PLACEHOLDER`] and without its variables.
pub fn users_command(spec: &Spec) -> Vec<String> {
    match &spec.run {
        Some(command) => split_assignments(&shlex::split(command).unwrap_or_default()).1,
        None => spec.script.iter().map(|word| word.to_string_lossy().into()).collect(),
    }
}

pub fn ocloc_arguments(settings: &Settings, module: &str) -> Vec<String> {
    let mut words = vec!["compile", "-file", module, "-spirv_input", "-out_dir", "out"];
    if !settings.spec_constants.is_empty() {
        words.extend([flags::CONSTANTS_FLAG, flags::CONSTANTS_FILE]);
    }
    words.into_iter().chain(flags::build_flags(settings)).map(String::from).collect()
}

/// `--match` for `grep -Pz`, which takes one line.
pub fn grep_pattern(spec: &Spec) -> Option<String> {
    spec.pattern.as_ref().map(|pattern| format!("(*ANYCRLF)(?m){}", pattern.replace('\n', "\\n")))
}
