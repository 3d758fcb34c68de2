//! The nearest passing twin: the smallest single edit that makes the failure go away.

use std::fs;
use std::path::Path;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::Case;
use super::listing::listing;
use super::witness::Witness;
use crate::launch::Candidate;
use crate::oracle::Showing;
use crate::passes;
use crate::spirv::{Gate, Instruction, Module};

/// A reduction that was cut short leaves a module with more edits than are worth building.
const MOST_INSTRUCTIONS_BUILT: usize = 500_000;
/// How many edits are put to the oracle. Nearly all edits of a finished reduction pass, and few of an unfinished one.
const MOST_ASKED: usize = 16;

struct Twin {
    pass: &'static str,
    /// What it shares with the failing module has the same ids there.
    candidate: Candidate,
}

/// Writes the twin, if there is one. Returns the pass that made it, and the diff.
pub fn write(case: &Case, witness: &Witness, gate: &Gate, draft: &Path) -> Result<Option<(&'static str, String)>> {
    let Some(failing) = &case.assembly else { return Ok(None) };
    let Some(twin) = find(witness, gate, &case.candidate)? else { return Ok(None) };
    let Candidate { module, launch } = &twin.candidate;
    let Ok(passing) = listing(module, case.style) else { return Ok(None) };
    // spirv-dis indents to the longest name, and its header counts the ids.
    let code = |text: &str| {
        text.lines()
            .filter(|line| !line.starts_with("; "))
            .map(|line| format!("{}\n", line.trim_start()))
            .collect::<String>()
    };
    let (before, after) = (code(failing), code(&passing));
    let diff = similar::TextDiff::from_lines(&before, &after)
        .unified_diff()
        .header("module.spvasm", "twin.spvasm")
        .to_string();
    fs::write(draft.join("twin.spv"), module.to_bytes())?;
    fs::write(draft.join("twin.spvasm"), passing)?;
    fs::write(draft.join("twin.diff"), &diff)?;
    if let Some(launch) = launch.as_ref().filter(|_| *launch != case.candidate.launch) {
        launch.write(&draft.join("twin.launch.toml"), module)?;
    }
    Ok(Some((twin.pass, diff)))
}

fn find(witness: &Witness, gate: &Gate, failing: &Candidate) -> Result<Option<Twin>> {
    let base = &failing.module;
    let edits = passes::neighbours(failing).take(MOST_INSTRUCTIONS_BUILT / base.instructions().len().max(1));
    let twins = edits.map(|(pass, candidate)| Twin { pass, candidate });
    let mut twins: Vec<_> = twins.filter(|twin| distance(base, &twin.candidate.module) > 0).collect();
    // That a module passes once it has lost a kernel tells nobody anything, so those edits come last.
    let loses_kernel = |module: &Module| module.entry_points().count() < base.entry_points().count();
    twins.sort_by_cached_key(|twin| (loses_kernel(&twin.candidate.module), distance(base, &twin.candidate.module)));
    let (must_be_valid, mut asked) = (gate.inspect(base, witness.interrupt)?.is_none(), 0);
    for twin in twins.into_iter().take(4 * MOST_ASKED) {
        if must_be_valid && gate.inspect(&twin.candidate.module, witness.interrupt)?.is_some() {
            continue;
        }
        if let Showing::Clean = witness.examine(None, &twin.candidate)?.showing {
            return Ok(Some(twin));
        }
        asked += 1;
        if asked == MOST_ASKED {
            break;
        }
    }
    Ok(None)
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
