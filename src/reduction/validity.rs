//! How valid candidates must be, and what becomes of an input that spirv-val rejects.

use anyhow::Result;

use super::Event;
use crate::launch::Candidate;
use crate::oracle::Oracle;
use crate::process::Cancel;
use crate::spirv::{self, Gate, Module};

/// A larger input is not validated just for the sake of a remark.
const MOST_WORDS_FOR_A_REMARK: usize = 1_000_000;

/// The gate that keeps candidates valid for Vulkan or OpenCL if the input is.
pub fn as_strict_as(input: &Module, mut gate: Gate, cancel: &Cancel, tell: &mut dyn FnMut(Event)) -> Result<Gate> {
    if let Some(environment) = gate.hold_to_environment_of(input, cancel)? {
        tell(Event::Note(format!("the input is valid for {environment}, so the result will be too")));
    }
    Ok(gate)
}

/// Repairs the input if that mends an error and keeps the failure, and returns what was done.
pub fn repair(
    input: &mut Candidate,
    gate: &Gate,
    oracle: &Oracle,
    cancel: &Cancel,
    tell: &mut dyn FnMut(Event),
) -> Result<Option<String>> {
    let repair = spirv::repair(&input.module);
    if repair.is_none() && input.module.word_count() > MOST_WORDS_FOR_A_REMARK {
        return Ok(None);
    }
    let Some(finding) = gate.inspect(&input.module, cancel)? else { return Ok(None) };
    let complaint = format!("spirv-val rejects the input ({})", finding.message.lines().next().unwrap_or_default());
    if let Some((module, done)) = repair {
        let error = |module: &Module| anyhow::Ok(gate.inspect(module, cancel)?.map(|finding| finding.message));
        let left = error(&module)?;
        // spirv-val gives one error. One in debug information, which the search soon removes, can hide the others.
        let helps = left.as_ref() != Some(&finding.message)
            || match (input.module.without_debug_info(), module.without_debug_info()) {
                (Some(before), Some(after)) => error(&before)? != error(&after)?,
                _ => false,
            };
        let repaired = Candidate { module, launch: input.launch.clone() };
        if helps && oracle.fails_within(oracle.spec().runs_to_pass(), &repaired, cancel)? {
            let state = if left.is_none() { "is valid" } else { "has fewer errors" };
            tell(Event::Note(format!("{complaint}; repaired by {done}, it {state} and still fails")));
            *input = repaired;
            return Ok(Some(done));
        }
    }
    tell(Event::Note(format!("{complaint}; it is reduced as it is")));
    Ok(None)
}
