//! Has ocloc write IGC's LLVM IR to a scratch folder, and finds it there.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::Ocloc;
use super::llvm::Ir;
use crate::files;
use crate::launch::Candidate;
use crate::process;
use crate::run::{Limits, Outcome};

const OPTIMISED: &str = "_optimized";
const TRANSLATED: &str = "_beforeUnification";

/// The IR at one moment of the compilation.
pub struct Stage {
    pub path: PathBuf,
    /// The pass that ran since the stage before, if one did.
    pub pass: Option<String>,
}

pub fn of_optimised(ocloc: &Ocloc, candidate: &Candidate, limits: &Limits) -> Result<(TempDir, Outcome)> {
    compile(ocloc, candidate, limits, &[("IGC_ShaderDumpRegexFilter", OPTIMISED)])
}

/// A loop pass dumps only its loop, so its whole result is seen only in the dump *before* the next pass.
pub fn of_every_pass(ocloc: &Ocloc, candidate: &Candidate, limits: &Limits) -> Result<(TempDir, Outcome)> {
    let filter = format!("_(Unify|OPT|OPTPre)_(before|after)_|{TRANSLATED}");
    let flags = [("IGC_ShaderDumpEnableAll", "1"), ("IGC_PrintBefore", "all"), ("IGC_ShaderDumpRegexFilter", &filter)];
    compile(ocloc, candidate, limits, &flags)
}

fn compile(
    ocloc: &Ocloc,
    candidate: &Candidate,
    limits: &Limits,
    flags: &[(&str, &str)],
) -> Result<(TempDir, Outcome)> {
    let dumps = process::scratch()?;
    let folder = dumps.path().to_str().context("IGC cannot dump to a path that is not UTF-8; set TMPDIR")?;
    let flags = [&[("IGC_ShaderDumpEnable", "1"), ("IGC_DumpToCustomDir", folder)], flags].concat();
    let env: Vec<_> = flags.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
    let built = ocloc.build(candidate, &env, limits)?;
    Ok((dumps, built))
}

/// Each LLVM file, with its name less the extension.
fn ir_files(folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if let Some(name) = entry.file_name().to_string_lossy().strip_suffix(".ll") {
            files.push((name.to_owned(), entry.path()));
        }
    }
    files.sort();
    Ok(files)
}

/// A kernel that spills is compiled again under a longer name. This gives its last attempt.
pub fn optimised(folder: &Path, kernel: &str) -> Result<Option<String>> {
    let mut attempts = ir_files(folder)?;
    attempts.retain(|(name, _)| name.contains(OPTIMISED));
    attempts.sort_by_key(|(name, _)| name.len());
    while let Some((_, path)) = attempts.pop() {
        let text = files::read_text(&path)?;
        // Only the first attempt is sure to hold every kernel.
        if attempts.is_empty() || Ir::new(&text).is_ok_and(|ir| ir.symbol(kernel).is_some()) {
            return Ok(Some(text));
        }
    }
    Ok(None)
}

/// In order, from the SPIR-V reader's output to the optimiser's.
pub fn stages(folder: &Path) -> Result<Vec<Stage>> {
    let mut numbered = Vec::new();
    for (name, path) in ir_files(folder)? {
        // Such as `OCL_asm<hash>_0122_OPT_after_SimplifytheCFG`, where 122 gives the order.
        let words: Vec<_> = name.split('_').collect();
        let (number, pass) = match words.iter().position(|word| matches!(*word, "before" | "after")) {
            Some(at @ 2..) => {
                (words[at - 2].parse::<u32>().ok(), (words[at] == "after").then(|| words[at + 1..].join("_")))
            }
            _ if name.contains(TRANSLATED) => (None, Some("the SPIR-V reader".into())),
            _ => continue,
        };
        numbered.push((number, Stage { path, pass }));
    }
    numbered.sort_by_key(|&(number, _)| number);
    numbered.dedup_by_key(|&mut (number, _)| number);
    Ok(numbered.into_iter().map(|(_, stage)| stage).collect())
}
