//! The commands that show the failure without spirv-shrink. `repro.sh`, the lit test and the steps share them.

use super::case::Case;
use crate::igc::ocloc::flags::CONSTANTS_FILE;
use crate::oracle::{Config, on_one_line, values};
use crate::run::{MODULE_NAME, Variable};
use crate::targets::{PLACEHOLDER, Repro};

/// Commands that need only the assembly, where there are such.
pub fn steps(case: &Case, config: &Config) -> Option<String> {
    steps_for(case, config, case.repro(config), &[])
}

/// The same for a build that leaves IGC's IR after each pass, and its assembly, in `dump/`.
pub fn steps_to_dump(case: &Case, config: &Config) -> Option<String> {
    let dump = ["IGC_ShaderDumpEnableAll=1", "IGC_DumpToCustomDir=dump"];
    steps_for(case, config, config.target.repro(&config.settings, false), &dump)
}

fn steps_for(case: &Case, config: &Config, repro: Repro, more_variables: &[&str]) -> Option<String> {
    const MODULE: &str = "module.spv";
    let mut lines = vec![format!("spirv-as {} module.spvasm -o {MODULE}", case.assembler_flags())];
    let command: Vec<String> = match repro {
        Repro::Ocloc(compile) => {
            let constants = format!("printf '%s\\n' {} >{CONSTANTS_FILE}", values::join(&compile.constants));
            lines.extend((!compile.constants.is_empty()).then_some(constants));
            let arguments =
                compile.arguments.into_iter().map(|word| if word == MODULE_NAME { MODULE.into() } else { word });
            ["ocloc".into()].into_iter().chain(arguments).collect()
        }
        Repro::Command { words, .. } => words.iter().map(|word| word.replace(PLACEHOLDER, MODULE)).collect(),
        _ => return None,
    };
    let variables: Vec<_> = variables(config).into_iter().chain(more_variables.iter().map(|&it| it.into())).collect();
    let env = Vec::from_iter((!variables.is_empty()).then(|| "env".into()));
    lines.push(values::join(&[env, variables, command].concat()));
    Some(lines.join("\n"))
}

/// A report's `--run` opens with none of its own.
pub fn variables(config: &Config) -> Vec<String> {
    config.target.variables(&config.settings).iter().map(assignment).collect()
}

pub fn assignment((name, value): &Variable) -> String {
    format!("{name}={value}")
}

/// Each `--match` for `grep -Pz`, which takes one line.
pub fn grep_patterns(config: &Config) -> Vec<String> {
    config.criteria.patterns.iter().map(|pattern| format!("(*ANYCRLF)(?m){}", on_one_line(pattern))).collect()
}
