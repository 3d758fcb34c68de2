//! A regression test in the form of IGC's `ocloc_tests`. It fails until the bug is fixed.

use super::repro::{build_flags, constant_lines, pattern};
use super::{Case, quote};
use crate::oracle::{Kind, Spec};

/// `None` if the module has no text, or a setting does not fit on one line.
pub fn test(case: &Case, spec: &Spec) -> Option<String> {
    let assembly = case.assembly.as_ref()?;
    let plain_or_quoted = |word: &String| {
        let is_plain =
            word.starts_with('-') && word[1..].chars().all(|letter| letter.is_ascii_lowercase() || letter == '_');
        if is_plain { Some(word.clone()) } else { quote::lit(word) }
    };
    let words = |words: Vec<String>| Some(words.iter().map(plain_or_quoted).collect::<Option<Vec<_>>>()?.join(" "));
    // Names in the module must not read as directives.
    let prefix = (0..).map(|number| if number == 0 { "CHECK".into() } else { format!("CHECK{number}") });
    let prefix = prefix.into_iter().find(|prefix: &String| !assembly.contains(prefix))?;
    let check = if prefix == "CHECK" { "FileCheck %s".into() } else { format!("FileCheck %s --check-prefix={prefix}") };

    let mut runs = vec![format!("spirv-as {} -o %t.spv %s", case.assembler_flags())];
    let mut compile = format!("ocloc compile -spirv_input -file %t.spv {} -out_dir %t.out", words(build_flags(spec))?);
    for (index, line) in constant_lines(spec).iter().enumerate() {
        runs.push(format!("echo '{line}' {} %t.constants", if index == 0 { ">" } else { ">>" }));
    }
    if !spec.spec_constant.is_empty() {
        compile += " -spec_const %t.constants";
    }
    if let Some(seconds) = case.time_limit {
        compile = format!("timeout {seconds} {compile}");
    }
    if !spec.env.is_empty() {
        compile = format!(
            "env {} {compile}",
            words(spec.env.iter().map(|(name, value)| format!("{name}={value}")).collect())?
        );
    }
    let mut checks = vec![format!("{prefix}: Build succeeded")];
    if case.failure.kind == Kind::MissingKernel {
        runs.push(format!("{compile} --format zebin -output test -output_no_suffix"));
        runs.push(format!("cat %t.out/test* | {check}"));
        let wildcards = |name: &String| {
            name.bytes()
                .map(|byte| if byte.is_ascii_alphanumeric() || byte == b'_' { byte.into() } else { '.' })
                .collect::<String>()
        };
        checks = case
            .kernels()
            .iter()
            .map(|name| format!("{prefix}-DAG: .text.{{{{{}[^[:graph:]]}}}}", wildcards(name)))
            .collect();
    } else if let Some(pattern) = pattern(spec) {
        runs.push(format!("{compile} > %t.log 2>&1"));
        runs.push(format!("{check} < %t.log"));
        runs.push(format!("not grep -aPzq -e {} %t.log", quote::lit(&pattern)?));
    } else {
        runs.push(format!("{compile} 2>&1 | {check}"));
        if spec.spills_over.is_some() {
            checks.insert(0, format!("{prefix}-NOT: spilled"));
        }
    }

    let device = spec.device.as_deref().unwrap_or("dg2");
    let is_acronym = device.starts_with(|first: char| first.is_ascii_lowercase())
        && device.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '-');
    let mut lines =
        vec![format!("REQUIRES: spirv-as{}", if is_acronym { format!(", {device}-supported") } else { String::new() })];
    lines.extend(runs.iter().map(|run| format!("RUN: {run}")).chain(checks).chain(["END.".into()]));
    Some(lines.iter().map(|line| format!("; {line}\n")).chain(["\n".into(), assembly.clone()]).collect())
}
