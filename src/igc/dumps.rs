//! Has IGC write its LLVM IR to a scratch folder, and finds it there.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::llvm::Ir;
use crate::files;
use crate::launch::Candidate;
use crate::process;
use crate::run::{Limits, Outcome, Variable};

const OPTIMISED: &str = "_optimized";
pub const TRANSLATED: &str = "_beforeUnification";
const UNIFIED: &str = "_afterUnification";
const FINAL: &str = "_codegen";

/// What comes before the first pass.
pub const READER: &str = "the SPIR-V reader";

/// As the names of dumps spell them, between bars.
const OPTIMISER_PHASES: &str = "Unify|OPT|OPTPre";

/// Has IGC build a candidate, on this machine and with these variables too.
pub type Build<'a> = &'a dyn Fn(&Candidate, &[Variable], &Limits) -> Result<Outcome>;

/// The IR at one moment of the compilation.
#[derive(Clone)]
pub struct Stage {
    pub path: PathBuf,
    /// The pass that ran since the stage before, if one did.
    pub pass: Option<String>,
    pub is_codegen: bool,
}

pub fn of_optimised(build: Build, candidate: &Candidate, limits: &Limits) -> Result<(TempDir, Outcome)> {
    compile(build, candidate, limits, &[("ShaderDumpRegexFilter", &format!("{OPTIMISED}|{UNIFIED}"))])
}

pub fn of_final(build: Build, candidate: &Candidate, limits: &Limits) -> Result<(TempDir, Outcome)> {
    compile(build, candidate, limits, &[("ShaderDumpRegexFilter", &format!("{FINAL}|[.]asm"))])
}

pub fn of_optimiser_passes(build: Build, candidate: &Candidate, limits: &Limits) -> Result<(TempDir, Outcome)> {
    of_passes(build, candidate, limits, &format!("_({OPTIMISER_PHASES})_(before|after)_|{TRANSLATED}"))
}

pub fn of_every_pass(build: Build, candidate: &Candidate, limits: &Limits) -> Result<(TempDir, Outcome)> {
    of_passes(build, candidate, limits, &format!("_(before|after)_|{TRANSLATED}|{FINAL}"))
}

/// A loop pass dumps only its loop, so its whole result is seen only in the dump *before* the next pass.
fn of_passes(build: Build, candidate: &Candidate, limits: &Limits, filter: &str) -> Result<(TempDir, Outcome)> {
    let flags = [("ShaderDumpEnableAll", "1"), ("PrintBefore", "all"), ("ShaderDumpRegexFilter", filter)];
    compile(build, candidate, limits, &flags)
}

fn compile(build: Build, candidate: &Candidate, limits: &Limits, flags: &[(&str, &str)]) -> Result<(TempDir, Outcome)> {
    let dumps = process::scratch()?;
    let env = variables(dumps.path(), &[&[("ShaderDumpEnable", "1")], flags].concat())?;
    let built = build(candidate, &env, limits)?;
    Ok((dumps, built))
}

/// Those that set these keys of IGC's, and send its dumps to `folder`.
pub fn variables(folder: &Path, keys: &[(&str, &str)]) -> Result<Vec<Variable>> {
    let folder = folder.to_str().context("IGC cannot dump to a path that is not UTF-8; set TMPDIR")?;
    let keys = keys.iter().copied().chain([("DumpToCustomDir", folder)]);
    Ok(keys.map(|(key, value)| (format!("IGC_{key}"), value.into())).collect())
}

/// Each such file, with its name less the extension.
fn files_with(folder: &Path, extension: &str) -> Result<Vec<(String, PathBuf)>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if let Some(name) = entry.file_name().to_string_lossy().strip_suffix(extension) {
            files.push((name.to_owned(), entry.path()));
        }
    }
    files.sort();
    Ok(files)
}

/// The dumps called `name`, one for each attempt, in order. A kernel that spills is compiled again under a longer name.
fn attempts(folder: &Path, name: &str) -> Result<Vec<PathBuf>> {
    let mut files = files_with(folder, ".ll")?;
    // A pass may have the same word in its name.
    files.retain(|(file, _)| file.trim_end_matches(|c: char| c == '_' || c.is_ascii_digit()).ends_with(name));
    files.sort_by_key(|(file, _)| file.len());
    Ok(files.into_iter().map(|(_, path)| path).collect())
}

/// The optimiser's output, from the last attempt at this kernel. If the optimiser is turned off, that is its input.
pub fn optimised(folder: &Path, kernel: &str) -> Result<Option<String>> {
    let mut paths = attempts(folder, OPTIMISED)?;
    if paths.is_empty() {
        paths = attempts(folder, UNIFIED)?;
    }
    while let Some(path) = paths.pop() {
        let text = files::read_text(&path)?;
        // Only the first attempt is sure to hold every kernel.
        if paths.is_empty() || Ir::new(&text).is_ok_and(|ir| ir.symbol(kernel).is_some()) {
            return Ok(Some(text));
        }
    }
    Ok(None)
}

/// The final IR of each attempt.
pub fn finals(folder: &Path) -> Result<Vec<PathBuf>> {
    attempts(folder, FINAL)
}

/// The SIMD width, if only one was compiled to the end.
pub fn only_width(folder: &Path) -> Result<Option<u32>> {
    let width = |name: &str| name.split('_').find_map(|word| word.strip_prefix("simd")?.parse().ok());
    let widths: BTreeSet<u32> = files_with(folder, ".asm")?.iter().filter_map(|(name, _)| width(name)).collect();
    Ok(widths.first().copied().filter(|_| widths.len() == 1))
}

/// In order, from the SPIR-V reader's output to the optimiser's.
pub fn optimiser_stages(folder: &Path) -> Result<Vec<Stage>> {
    Ok(stages(folder)?.into_iter().filter(|stage| !stage.is_codegen).collect())
}

/// The stages of each attempt, up to its final IR. Empty if the attempts cannot be told apart.
pub fn stages_by_attempt(folder: &Path) -> Result<Vec<Vec<Stage>>> {
    let (stages, finals) = (stages(folder)?, finals(folder)?);
    let attempts: Vec<_> = stages.chunk_by(|stage, next| next.is_codegen || !stage.is_codegen).collect();
    if attempts.len() != finals.len() {
        return Ok(Vec::new());
    }
    let whole = |(stages, path): (&[Stage], _)| [stages, &[Stage { path, pass: None, is_codegen: true }]].concat();
    Ok(attempts.into_iter().zip(finals).map(whole).collect())
}

fn stages(folder: &Path) -> Result<Vec<Stage>> {
    let mut numbered = Vec::new();
    for (name, path) in files_with(folder, ".ll")? {
        // Such as `OCL_asm<hash>_0122_OPT_after_SimplifytheCFG`, where 122 gives the order.
        let words: Vec<_> = name.split('_').collect();
        numbered.push(match words.iter().position(|word| matches!(*word, "before" | "after")) {
            Some(at @ 2..) => {
                let pass = (words[at] == "after").then(|| words[at + 1..].join("_"));
                let is_codegen = !OPTIMISER_PHASES.split('|').any(|phase| phase == words[at - 1]);
                (words[at - 2].parse::<u32>().ok(), Stage { path, pass, is_codegen })
            }
            _ if name.contains(TRANSLATED) => (None, Stage { path, pass: Some(READER.into()), is_codegen: false }),
            _ => continue,
        });
    }
    numbered.sort_by_key(|&(number, _)| number);
    numbered.dedup_by_key(|&mut (number, _)| number);
    Ok(numbered.into_iter().map(|(_, stage)| stage).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn folder_of(names: &str) -> TempDir {
        let folder = TempDir::new().unwrap();
        names.split_whitespace().for_each(|name| {
            fs::write(
                folder.path().join(format!("OCL_asm1f_{name}{}", if name.ends_with(".asm") { "" } else { ".ll" })),
                "",
            )
            .unwrap()
        });
        folder
    }

    #[test]
    fn each_attempt_has_its_own_stages() {
        let passes = "0001_OPT_after_A 0002_CG_after_B 0003_Unify_after_C 0004_CG_before_D 0005_CG_after_D codegen";
        for retry in ["1_codegen", "codegen_1"] {
            let attempts = stages_by_attempt(folder_of(&format!("{passes} {retry}")).path()).unwrap();
            let spell = |stages: &Vec<Stage>| stages.iter().map(|it| it.pass.as_deref().unwrap_or("-")).collect();
            assert_eq!(attempts.iter().map(spell).collect::<Vec<String>>(), ["AB-", "C-D-"]);
            assert!(attempts[1][3].path.ends_with(format!("OCL_asm1f_{retry}.ll")));
        }
        assert!(stages_by_attempt(folder_of(passes).path()).unwrap().is_empty());
    }

    #[test]
    fn the_width_is_known_only_if_there_is_one() {
        let width = |names| only_width(folder_of(names).path()).unwrap();
        assert_eq!(width("codegen simd16_entry_0001.visa simd32_entry_0001.asm simd32_entry_0002.asm"), Some(32));
        assert_eq!(width("simd32_entry_0001.asm 1_simd8_entry_0001.asm"), None);
    }
}
