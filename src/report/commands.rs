//! The commands that show the failure without spirv-shrink. `repro.sh`, the lit test and the steps share them.

use serde::Serialize;

use super::{Case, quote};
use crate::oracle::Spec;

const DEFAULT_DEVICE: &str = "dg2";
/// Stands for the module in a `--run` command.
pub const PLACEHOLDER: &str = "{}";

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
        lines.push(format!("printf '%s\\n' {} >constants.txt", quote::sh_words(constant_lines(spec))));
    }
    let variables = variables(spec);
    let env = (!variables.is_empty()).then(|| "env".into());
    lines.push(quote::sh_words(env.into_iter().chain(variables).chain(command)));
    Some(lines.join("\n"))
}

/// `NAME=VALUE` for those at the start of `--run`, and then for `--env`, which wins.
pub fn variables(spec: &Spec) -> Vec<String> {
    let assigned = run_words(spec).take_while(|word| is_assignment(word));
    assigned.chain(spec.env.iter().map(|(name, value)| format!("{name}={value}"))).collect()
}

/// The script's words, or the command's with a [`PLACEHOLDER`] and without its variables.
pub fn users_command(spec: &Spec) -> Vec<String> {
    let Some(command) = &spec.run else {
        return spec.script.iter().map(|word| word.to_string_lossy().into()).collect();
    };
    let implied = (!command.contains(PLACEHOLDER)).then(|| PLACEHOLDER.into());
    run_words(spec).skip_while(|word| is_assignment(word)).chain(implied).collect()
}

fn run_words(spec: &Spec) -> impl Iterator<Item = String> {
    spec.run.as_deref().and_then(shlex::split).into_iter().flatten()
}

fn is_assignment(word: &str) -> bool {
    word.split_once('=').is_some_and(|(name, _)| !name.contains('/'))
}

pub fn ocloc_device(spec: &Spec) -> &str {
    spec.device.as_deref().unwrap_or(DEFAULT_DEVICE)
}

pub fn ocloc_arguments(spec: &Spec, module: &str) -> Vec<String> {
    let mut words = vec!["compile", "-file", module, "-spirv_input", "-out_dir", "out"];
    if !spec.spec_constant.is_empty() {
        words.extend(["-spec_const", "constants.txt"]);
    }
    words.into_iter().chain(build_flags(spec)).map(String::from).collect()
}

/// ocloc's flags for the device and the options.
pub fn build_flags(spec: &Spec) -> Vec<&str> {
    let mut words = vec!["-device", ocloc_device(spec)];
    for (flag, value) in [("-options", &spec.options), ("-internal_options", &spec.internal_options)] {
        if let Some(value) = value.as_deref().filter(|value| !value.is_empty()) {
            words.extend([flag, value]);
        }
    }
    words
}

/// The file that ocloc's `-spec_const` reads.
pub fn constant_lines(spec: &Spec) -> Vec<String> {
    spec.spec_constant.iter().map(|(id, bits)| format!("{id}: {bits}")).collect()
}

/// `--match` for `grep -Pz`, which takes one line.
pub fn grep_pattern(spec: &Spec) -> Option<String> {
    spec.pattern.as_ref().map(|pattern| format!("(?m){}", pattern.replace('\n', "\\n")))
}
