//! The nearest passing twin: the smallest single edit that makes the failure go away.

use std::fs;
use std::path::Path;

use anyhow::Result;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::case::Case;
use super::oracle::{Deadline, ReportOracle};
use crate::launch::Candidate;
use crate::oracle::Finding;
use crate::passes;
use crate::spirv::tools::disassemble_edit;
use crate::spirv::{Gate, Instruction, Module};

/// A reduction that was cut short leaves a module with more edits than are worth building.
const MOST_INSTRUCTIONS_BUILT: usize = 500_000;
/// How many edits are put to the oracle. Nearly all edits of a finished reduction pass, and few of an unfinished one.
const MOST_ASKED: usize = 16;
/// How many are put to the validator.
const MOST_VALIDATED: usize = 4 * MOST_ASKED;

#[derive(Serialize)]
pub struct Twin {
    /// The pass that made the edit.
    pass: &'static str,
    diff: String,
    #[serde(skip)]
    candidate: Candidate,
    #[serde(skip)]
    assembly: String,
}

impl Twin {
    pub fn write(&self, case: &Case, draft: &Path) -> Result<()> {
        let Candidate { module, launch } = &self.candidate;
        fs::write(draft.join("twin.spv"), module.to_bytes())?;
        fs::write(draft.join("twin.spvasm"), &self.assembly)?;
        fs::write(draft.join("twin.diff"), &self.diff)?;
        if let Some(launch) = launch.as_ref().filter(|_| *launch != case.candidate.launch) {
            launch.write(&draft.join("twin.launch.toml"), module)?;
        }
        Ok(())
    }
}

pub fn find(case: &Case, oracle: &ReportOracle, gate: &Gate, deadline: &Deadline) -> Result<Option<Twin>> {
    if !deadline.allows_another() {
        return Ok(None);
    }
    let (must_be_valid, mut asked) = (gate.inspect(&case.candidate.module, oracle.interrupt)?.is_none(), 0);
    for (pass, candidate) in nearest_first(&case.candidate).into_iter().take(MOST_VALIDATED) {
        if asked == MOST_ASKED || !deadline.allows_another() {
            break;
        }
        if must_be_valid && gate.inspect(&candidate.module, oracle.interrupt)?.is_some() {
            continue;
        }
        asked += 1;
        if let Some(Finding::Clean) = oracle.experiment(Some(&case.config), &candidate, deadline)? {
            let assembly = disassemble_edit(&candidate.module, &case.candidate.module, case.style)?;
            return Ok(Some(Twin { pass, diff: diff(&case.assembly, &assembly), candidate, assembly }));
        }
    }
    Ok(None)
}

/// Single edits of the module, each with its pass. What one shares with the module has the same ids there.
fn nearest_first(failing: &Candidate) -> Vec<(&'static str, Candidate)> {
    let base = &failing.module;
    let built = passes::neighbours(failing).take(MOST_INSTRUCTIONS_BUILT / base.instructions().len().max(1));
    let mut edits: Vec<_> = built.filter(|(_, edited)| distance(base, &edited.module) > 0).collect();
    // That a module passes once it has lost a kernel tells nobody anything, so those edits come last.
    let loses_kernel = |module: &Module| module.entry_points().count() < base.entry_points().count();
    edits.sort_by_cached_key(|(_, edited)| (loses_kernel(&edited.module), distance(base, &edited.module)));
    edits
}

fn diff(failing: &str, passing: &str) -> String {
    // Whether a line is written as numbers depends on the next one, so such a line stands as what it means.
    let meaning = |line: &str| {
        let comment = line.strip_prefix("!0x").and_then(|raw| raw.split_once(" ; "));
        format!("{}\n", comment.map_or(line, |(_, comment)| comment))
    };
    let code = |text: &str| -> String {
        text.lines().skip_while(|header| header.starts_with(';')).map(str::trim_start).map(meaning).collect()
    };
    let mut options = diffy::DiffOptions::new();
    options.set_original_filename("module.spvasm").set_modified_filename("twin.spvasm");
    options.create_patch(&code(failing), &code(passing)).to_string()
}

/// How many instructions only one of the two has.
fn distance(first: &Module, second: &Module) -> usize {
    let mut surplus: FxHashMap<_, isize> = FxHashMap::default();
    for (module, sign) in [(first, 1), (second, -1)] {
        for instruction @ Instruction { result_type, result, operands, .. } in module.instructions() {
            *surplus.entry((instruction.opcode(), result_type, result, operands)).or_default() += sign;
        }
    }
    surplus.values().map(|count| count.unsigned_abs()).sum()
}
