//! Finds the pass that turns a right result into a wrong one.

use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::Result;

use super::Replay;
use super::dumps::{Dumps, Stage};
use crate::launch::Candidate;
use crate::process;
use crate::targets::{Buffer, Ending, Limits, Settings};

const COMPILE_TIMEOUT: Duration = Duration::from_secs(1800);

/// The first IGC pass after which `is_wrong` holds for the replayed launch, or `one of A, B` or
/// `one of the N passes from A to B` if the dumps between those cannot be replayed. `None` if the last dump is not wrong.
///
/// Where a well-defined input's code is undefined before it is wrong, that pass is named, and the answer says so.
pub fn guilty_pass(
    settings: &Settings,
    candidate: &Candidate,
    is_wrong: &dyn Fn(&[Buffer]) -> bool,
) -> Result<Option<String>> {
    let replay = Replay::new(settings)?;
    let limits = Limits { timeout: Some(COMPILE_TIMEOUT), ..Limits::default() };
    let (dumps, _) = Dumps::of_every_pass(settings, candidate, &limits)?;
    let stages = dumps.stages()?;
    let mut undefined = Vec::new();
    let suspects = narrow(stages.len(), |index| {
        let outcome = replay.execute(&process::read_text(&stages[index].path)?, candidate, &limits)?;
        undefined.extend(matches!(outcome.ending, Ending::Undefined { .. }).then_some(index));
        Ok(outcome.buffers.map(|buffers| is_wrong(&buffers)))
    })?;
    let Some(suspects) = suspects else { return Ok(None) };
    // Every suspect has been tried. Undefined code that a later pass makes right again lies before them.
    if let Some(turn) = undefined.into_iter().filter(|index| suspects.contains(index)).min()
        && replay.for_the_input.run(candidate, &limits)?.ending == Ending::Succeeded
        && let Some(passes) = name(&stages[*suspects.start()..=turn])
    {
        let last = stages[..=*suspects.end()].iter().rev().find_map(|stage| stage.pass.as_deref()).unwrap_or_default();
        return Ok(Some(format!("{passes} (undefined from there, and plainly wrong after {last})")));
    }
    Ok(name(&stages[suspects]))
}

fn name(stages: &[Stage]) -> Option<String> {
    let passes: Vec<_> = stages.iter().filter_map(|stage| stage.pass.as_deref()).collect();
    match passes[..] {
        [] => None,
        [pass] => Some(pass.into()),
        [first, _, _, _, .., last] => Some(format!("one of the {} passes from {first} to {last}", passes.len())),
        _ => Some(format!("one of {}", passes.join(", "))),
    }
}

/// The stages after a right one, up to and with the next that has a verdict, which is wrong.
fn narrow(
    count: usize,
    mut is_wrong: impl FnMut(usize) -> Result<Option<bool>>,
) -> Result<Option<RangeInclusive<usize>>> {
    let mut untried: Vec<usize> = (0..count).collect();
    let mut last = loop {
        let Some(index) = untried.pop() else { return Ok(None) };
        match is_wrong(index)? {
            Some(true) => break index,
            Some(false) => return Ok(None),
            None => {}
        }
    };
    let mut first = 0;
    while !untried.is_empty() {
        let index = untried.remove(untried.len() / 2);
        match is_wrong(index)? {
            Some(true) => last = index,
            Some(false) => first = index + 1,
            None => {}
        }
        untried.retain(|index| (first..last).contains(index));
    }
    Ok(Some(first..=last))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::launch::Launch;
    use crate::spirv::Module;

    /// What IGC 2.40.14 is blamed for in one of `tests/kernels`.
    fn blame(kernel: &str) -> Option<String> {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/kernels").join(kernel);
        let module = Module::read(&folder.join("input.spv")).unwrap();
        let launch = Launch::read(&folder.join("launch.toml")).unwrap().fit(&module).unwrap();
        let expected = process::read_text(&folder.join("expected.hex")).unwrap();
        let is_wrong =
            |buffers: &[Buffer]| buffers.iter().map(|buffer| hex::encode(&buffer.bytes)).ne(expected.lines());
        let settings = Settings { ocloc: Some("ocloc-new".into()), device: Some("pvc".into()), ..Settings::default() };
        guilty_pass(&settings, &Candidate { module, launch: Some(launch) }, &is_wrong).unwrap()
    }

    #[test]
    fn a_loop_pass_is_blamed_alone() {
        assert_eq!(blame("miscompiled/smoothing_filter").as_deref(), Some("IGCLoopAllocaUpperbound"));
    }

    #[test]
    fn a_pass_before_unification_ends_is_blamed() {
        assert_eq!(blame("miscompiled/wrong_at_unification").as_deref(), Some("igcaddrspacecastfix"));
    }

    /// One letter a stage: right, wrong or unknown.
    fn narrow(stages: &str) -> Option<RangeInclusive<usize>> {
        let verdict =
            |index: usize| Some(stages.as_bytes()[index]).filter(|&stage| stage != b'?').map(|stage| stage == b'w');
        super::narrow(stages.len(), |index| Ok(verdict(index))).unwrap()
    }

    #[test]
    fn stages_with_no_verdict_widen_the_answer_only_at_the_turn() {
        assert_eq!(narrow("r??rrw??w?"), Some(5..=5));
        assert_eq!(narrow("rr???ww"), Some(2..=5));
        assert_eq!(narrow("?ww"), Some(0..=1));
    }

    #[test]
    fn a_result_that_ends_right_blames_nothing() {
        assert_eq!(narrow("rwwr?"), None);
        assert_eq!(narrow("??"), None);
    }
}
