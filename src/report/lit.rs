//! A regression test in the form of IGC's `ocloc_tests`. It fails until the bug is fixed.

use super::case::Case;
use super::{commands, quote};
use crate::igc::ocloc::{self, flags};
use crate::oracle::{Config, Kind};
use crate::run::Settings;

/// `None` if a setting does not fit on one line, or lit could not see the failure.
pub fn test(case: &Case, config: &Config) -> Option<String> {
    let assembly = Some(&case.assembly).filter(|_| case.failure.kind != Kind::Memory)?;
    // Names in the module must not read as directives.
    let mut prefixes = std::iter::once("CHECK".to_owned()).chain((1..).map(|number| format!("CHECK{number}")));
    let prefix = prefixes.find(|prefix| !assembly.contains(prefix))?;
    let file_check = match prefix.as_str() {
        "CHECK" => "FileCheck %s".into(),
        other => format!("FileCheck %s --check-prefix={other}"),
    };

    let mut runs = vec![format!("spirv-as {} -o %t.spv %s", case.assembler_flags())];
    for (index, line) in flags::constant_lines(&config.settings).iter().enumerate() {
        runs.push(format!("echo '{line}' {} %t.constants", if index == 0 { ">" } else { ">>" }));
    }
    let compile = compile_command(case, config)?;
    let mut checks = vec![format!("{prefix}: Build succeeded")];
    if case.failure.kind == Kind::MissingKernel {
        runs.push(format!("{compile} --format zebin -output test -output_no_suffix"));
        runs.push(format!("cat %t.out/test* | {file_check}"));
        checks = case.kernels().iter().map(|name| format!("{prefix}-DAG: {}", section_pattern(name))).collect();
    } else if !config.criteria.patterns.is_empty() {
        runs.push(format!("{compile} > %t.log 2>&1"));
        runs.push(format!("{file_check} < %t.log"));
        let is_absent = |pattern: &String| Some(format!("not grep -aPzq -e {} %t.log", quote::lit(pattern)?));
        runs.push(commands::grep_patterns(config).iter().map(is_absent).collect::<Option<Vec<_>>>()?.join(" || "));
    } else {
        runs.push(format!("{compile} 2>&1 | {file_check}"));
        if config.criteria.spills_over.is_some() {
            checks.insert(0, format!("{prefix}-NOT: spilled"));
        }
    }

    let runs = runs.iter().map(|run| format!("RUN: {run}"));
    let directives = [requirements(&case.config.settings)].into_iter().chain(runs).chain(checks).chain(["END.".into()]);
    let header: String = directives.map(|directive| format!("; {directive}\n")).collect();
    Some(format!("{header}\n{assembly}"))
}

fn compile_command(case: &Case, config: &Config) -> Option<String> {
    let mut parts = Vec::new();
    let variables = commands::variables(config);
    if !variables.is_empty() {
        parts.push(format!("env {}", words(variables)?));
    }
    parts.extend(case.time_limit.map(|seconds| format!("timeout {seconds}")));
    let build = words(flags::build_flags(&config.settings))?;
    parts.push(format!("ocloc compile -spirv_input -file %t.spv {build} -out_dir %t.out"));
    if !config.settings.spec_constants.is_empty() {
        parts.push("-spec_const %t.constants".into());
    }
    Some(parts.join(" "))
}

/// All but ocloc's own flags are quoted.
fn words(words: Vec<impl AsRef<str>>) -> Option<String> {
    let is_flag_name = |name: &str| name.chars().all(|letter| letter.is_ascii_lowercase() || letter == '_');
    let quoted = |word: &str| match word.strip_prefix('-') {
        Some(name) if is_flag_name(name) => Some(word.into()),
        _ => quote::lit(word),
    };
    Some(words.iter().map(|word| quoted(word.as_ref())).collect::<Option<Vec<_>>>()?.join(" "))
}

/// A FileCheck pattern for the name of the kernel's section. Any byte that could be syntax is a wildcard.
fn section_pattern(kernel: &str) -> String {
    let plain = |byte: u8| if byte.is_ascii_alphanumeric() || byte == b'_' { char::from(byte) } else { '.' };
    [".text.{{", &kernel.bytes().map(plain).collect::<String>(), "[^[:graph:]]}}"].concat()
}

/// IGC's suite has a feature for each device in ocloc's help. A test that requires any other is never run.
fn requirements(settings: &Settings) -> String {
    let device = flags::device(settings);
    let listed = ocloc::listed_devices(flags::program(settings), &settings.env);
    match listed.iter().flatten().any(|name| name == device) {
        true => format!("REQUIRES: spirv-as, {device}-supported"),
        false => "REQUIRES: spirv-as".into(),
    }
}
