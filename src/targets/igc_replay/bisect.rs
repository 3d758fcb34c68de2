//! Finds the pass that turns a right result into a wrong one.

use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::Result;

use super::Replay;
use super::dumps::{Dumps, Stage};
use super::llvm::Ir;
use crate::files;
use crate::launch::Candidate;
use crate::targets::{Buffer, Ending, Limits, Settings};

const COMPILE_TIMEOUT: Duration = Duration::from_secs(1800);

/// The first IGC pass after which `is_wrong` holds for the replayed launch, or `one of A, B` or
/// `one of the N passes from A to B` if the dumps between those cannot be replayed. `None` if the last dump is not wrong.
///
/// A pass that leaves invalid IR is named in place of a later one that acts on it. `is_wrong` gives `None` if it cannot tell.
/// Where a well-defined input's code is undefined before it is wrong, that pass is named, and the answer says so.
pub fn guilty_pass(
    settings: &Settings,
    candidate: &Candidate,
    is_wrong: &dyn Fn(&[Buffer]) -> Option<bool>,
) -> Result<Option<String>> {
    let replay = Replay::new(settings)?;
    let limits = Limits { timeout: Some(COMPILE_TIMEOUT), ..Limits::default() };
    let (dumps, _) = Dumps::of_every_pass(settings, candidate, &limits)?;
    let stages = dumps.stages()?;
    let judge = |index: usize| {
        let dump = files::read_text(&stages[index].path)?;
        let is_broken = || {
            let kernel = candidate.launch.as_ref().map_or("", |launch| &launch.kernel);
            Ir::new(&dump).is_ok_and(|ir| ir.symbol(kernel).is_some_and(|symbol| ir.is_broken(symbol)))
        };
        let outcome = replay.execute(&dump, candidate, &limits)?;
        Ok(match (outcome.buffers.and_then(|buffers| is_wrong(&buffers)), outcome.ending) {
            (Some(true), _) => Verdict::Wrong,
            _ if is_broken() => Verdict::Broken,
            (Some(false), _) => Verdict::Right,
            (None, Ending::Undefined { .. }) => Verdict::Undefined,
            (None, _) => Verdict::Unknown,
        })
    };
    blame(&stages, judge, || Ok(replay.interpreter_for_input.run(candidate, &limits)?.ending == Ending::Succeeded))
}

/// What the replay of one stage gives.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Right,
    Wrong,
    /// It is not valid IR, so a right result is luck.
    Broken,
    Undefined,
    Unknown,
}

fn blame(
    stages: &[Stage],
    mut judge: impl FnMut(usize) -> Result<Verdict>,
    input_is_defined: impl FnOnce() -> Result<bool>,
) -> Result<Option<String>> {
    let (mut undefined, mut broken) = (Vec::new(), Vec::new());
    let suspects = narrow(stages.len(), |index| {
        let verdict = judge(index)?;
        match verdict {
            Verdict::Undefined => undefined.push(index),
            Verdict::Broken => broken.push(index),
            _ => {}
        }
        Ok(verdict)
    })?;
    let Some(suspects) = suspects else { return Ok(None) };
    // Every suspect has been tried. Undefined or broken code that a later pass makes right again lies before them.
    let first_of = |stages: Vec<usize>| stages.into_iter().filter(|index| suspects.contains(index)).min();
    let end = first_of(broken).unwrap_or(*suspects.end());
    if let Some(turn) = first_of(undefined).filter(|turn| *turn < end)
        && input_is_defined()?
        && let Some(passes) = name(&stages[*suspects.start()..=turn])
    {
        let last = stages[..=*suspects.end()].iter().rev().find_map(|stage| stage.pass.as_deref()).unwrap_or_default();
        return Ok(Some(format!("{passes} (undefined from there, and plainly wrong after {last})")));
    }
    Ok(name(&stages[*suspects.start()..=end]))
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

/// The stages after a right one, up to and with a wrong one. Those between are neither.
fn narrow(count: usize, mut judge: impl FnMut(usize) -> Result<Verdict>) -> Result<Option<RangeInclusive<usize>>> {
    let mut untried: Vec<usize> = (0..count).collect();
    let mut last = loop {
        let Some(index) = untried.pop() else { return Ok(None) };
        match judge(index)? {
            Verdict::Wrong => break index,
            Verdict::Right => return Ok(None),
            Verdict::Broken | Verdict::Undefined | Verdict::Unknown => {}
        }
    };
    let mut first = 0;
    while !untried.is_empty() {
        let index = untried.remove(untried.len() / 2);
        match judge(index)? {
            Verdict::Wrong => last = index,
            Verdict::Right => first = index + 1,
            Verdict::Broken | Verdict::Undefined | Verdict::Unknown => {}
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
    fn guilty_in(kernel: &str) -> Option<String> {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/kernels").join(kernel);
        let module = Module::read(&folder.join("input.spv")).unwrap();
        let launch = Launch::read(&folder.join("launch.toml")).unwrap().fit(&module).unwrap();
        let expected = files::read_text(&folder.join("expected.hex")).unwrap();
        let is_wrong =
            |buffers: &[Buffer]| Some(buffers.iter().map(|buffer| hex::encode(&buffer.bytes)).ne(expected.lines()));
        let settings = Settings { ocloc: Some("ocloc-new".into()), device: Some("pvc".into()), ..Settings::default() };
        guilty_pass(&settings, &Candidate { module, launch: Some(launch) }, &is_wrong).unwrap()
    }

    #[test]
    fn a_loop_pass_is_blamed_alone() {
        assert_eq!(guilty_in("miscompiled/smoothing_filter").as_deref(), Some("IGCLoopAllocaUpperbound"));
    }

    #[test]
    fn a_pass_before_unification_ends_is_blamed() {
        assert_eq!(guilty_in("miscompiled/wrong_at_unification").as_deref(), Some("igcaddrspacecastfix"));
    }

    /// One letter a stage: `r`ight, `w`rong, `b`roken, `u`ndefined or `?`. The passes are named A, B, C and so on.
    fn blame(verdicts: &str, input_is_defined: bool) -> Option<String> {
        let stage = |letter: char| Stage { path: Default::default(), pass: Some(letter.into()) };
        let stages: Vec<_> = ('A'..).take(verdicts.len()).map(stage).collect();
        let judge = |index: usize| match verdicts.as_bytes()[index] {
            b'r' => Ok(Verdict::Right),
            b'w' => Ok(Verdict::Wrong),
            b'b' => Ok(Verdict::Broken),
            b'u' => Ok(Verdict::Undefined),
            _ => Ok(Verdict::Unknown),
        };
        super::blame(&stages, judge, || Ok(input_is_defined)).unwrap()
    }

    #[test]
    fn stages_with_no_verdict_widen_the_answer_only_at_the_turn() {
        assert_eq!(blame("r??rrw??w?", true).unwrap(), "F");
        assert_eq!(blame("rr???ww", true).unwrap(), "one of C, D, E, F");
        assert_eq!(blame("r????w", true).unwrap(), "one of the 5 passes from B to F");
        assert_eq!(blame("?ww", true).unwrap(), "one of A, B");
    }

    #[test]
    fn the_pass_that_makes_a_defined_input_undefined_is_blamed() {
        assert_eq!(blame("rruu?ww", true).unwrap(), "C (undefined from there, and plainly wrong after F)");
        assert_eq!(blame("r?uw", true).unwrap(), "one of B, C (undefined from there, and plainly wrong after D)");
        assert_eq!(blame("rruw", false).unwrap(), "one of C, D");
        assert_eq!(blame("ruurw", true).unwrap(), "E");
    }

    #[test]
    fn the_pass_that_breaks_the_code_is_blamed_unless_a_later_one_mends_it() {
        assert_eq!(blame("rrbbuw", true).unwrap(), "C");
        assert_eq!(blame("r?bbw", false).unwrap(), "one of B, C");
        assert_eq!(blame("rbbrw", true).unwrap(), "E");
    }

    #[test]
    fn a_result_that_ends_right_blames_nothing() {
        assert_eq!(blame("rwwr?", true), None);
        assert_eq!(blame("??", true), None);
    }
}
