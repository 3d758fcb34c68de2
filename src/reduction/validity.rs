//! What becomes of an input that spirv-val rejects.

use anyhow::Result;

use super::Event;
use crate::launch::Candidate;
use crate::oracle::Oracle;
use crate::process::Cancel;
use crate::spirv::{self, Gate};

/// A larger input is not validated just for the sake of a remark.
const MOST_WORDS_FOR_A_REMARK: usize = 1_000_000;

/// Repairs the input if that makes it valid and keeps the failure, and returns what was done.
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
    if let Some((module, added)) = repair
        && gate.inspect(&module, cancel)?.is_none()
    {
        let repaired = Candidate { module, launch: input.launch.clone() };
        if oracle.fails_within(oracle.spec().runs_to_pass(), &repaired, cancel)? {
            tell(Event::Note(format!("{complaint}; repaired by {added}, it is valid and still fails")));
            *input = repaired;
            return Ok(Some(added));
        }
    }
    tell(Event::Note(format!("{complaint}; it is reduced as it is")));
    Ok(None)
}
