//! Finds the pass that turns a right result into a wrong one.

use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;

use super::dumps::{self, Stage};
use super::llvm::Ir;
use super::replay::{Player, Replay};
use crate::files;
use crate::launch::{Buffer, Candidate};
use crate::run::{Ending, Limits, Tool};

const COMPILE_TIMEOUT: Duration = Duration::from_secs(1800);

/// Whether a launch that left these buffers is wrong, or `None` if there is no telling.
pub type IsWrong<'a> = &'a dyn Fn(&[Buffer]) -> Option<bool>;

/// The pass after which a result is wrong. One that leaves invalid IR is named in place of a later one that acts on it.
#[derive(Clone, Debug, Serialize)]
#[serde(into = "String")]
pub struct Blame {
    /// Several, in order, if the dumps between them cannot be replayed. Never empty.
    suspects: Vec<String>,
    /// If the suspects only make the code undefined: the pass after which it is plainly wrong.
    wrong_after: Option<String>,
}

impl fmt::Display for Blame {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.suspects[..] {
            [pass] => out.write_str(pass),
            all @ [first, _, _, _, .., last] => write!(out, "one of the {} passes from {first} to {last}", all.len()),
            all => write!(out, "one of {}", all.join(", ")),
        }?;
        self.wrong_after
            .iter()
            .try_for_each(|last| write!(out, " (undefined from there, and plainly wrong after {last})"))
    }
}

impl From<Blame> for String {
    fn from(blame: Blame) -> Self {
        blame.to_string()
    }
}

impl Replay {
    /// `None` if the last dump is not wrong.
    pub fn blame(&self, candidate: &Candidate, is_wrong: IsWrong) -> Result<Option<Blame>> {
        let (folder, _) = dumps::of_every_pass(&self.ocloc, candidate, &limits())?;
        blame_among(&dumps::stages(folder.path())?, &self.player, candidate, is_wrong)
    }
}

fn limits() -> Limits {
    Limits { timeout: Some(COMPILE_TIMEOUT), ..Limits::default() }
}

fn blame_among(stages: &[Stage], player: &Player, candidate: &Candidate, is_wrong: IsWrong) -> Result<Option<Blame>> {
    let judge = |index: usize| {
        let dump = files::read_text(&stages[index].path)?;
        let is_broken = || {
            let kernel = candidate.launch.as_ref().map_or("", |launch| &launch.kernel);
            Ir::new(&dump).is_ok_and(|ir| ir.symbol(kernel).is_some_and(|symbol| ir.is_broken(symbol)))
        };
        let outcome = player.execute(&dump, candidate, &limits())?;
        Ok(match (outcome.buffers.and_then(|buffers| is_wrong(&buffers)), outcome.ending) {
            (Some(true), _) => Replayed::Wrong,
            _ if is_broken() => Replayed::Broken,
            (Some(false), _) => Replayed::Right,
            (None, Ending::Undefined { .. }) => Replayed::Undefined,
            (None, _) => Replayed::Unknown,
        })
    };
    blame(stages, judge, || Ok(player.interpreter_for_input.run(candidate, &limits())?.ending == Ending::Succeeded))
}

/// What the replay of one stage gives.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Replayed {
    Right,
    Wrong,
    /// It is not valid IR, so a right result is luck.
    Broken,
    Undefined,
    Unknown,
}

fn blame(
    stages: &[Stage],
    mut judge: impl FnMut(usize) -> Result<Replayed>,
    input_is_defined: impl FnOnce() -> Result<bool>,
) -> Result<Option<Blame>> {
    let (mut undefined, mut broken) = (Vec::new(), Vec::new());
    let suspects = narrow(stages.len(), |index| {
        let replayed = judge(index)?;
        match replayed {
            Replayed::Undefined => undefined.push(index),
            Replayed::Broken => broken.push(index),
            _ => {}
        }
        Ok(replayed)
    })?;
    let Some(suspects) = suspects else { return Ok(None) };
    // Every suspect has been tried. Undefined or broken code that a later pass makes right again lies before them.
    let first_of = |stages: Vec<usize>| stages.into_iter().filter(|index| suspects.contains(index)).min();
    let end = first_of(broken).unwrap_or(*suspects.end());
    if let Some(turn) = first_of(undefined).filter(|turn| *turn < end)
        && input_is_defined()?
        && let Some(blame) = passes_of(&stages[*suspects.start()..=turn])
    {
        let last = stages[..=*suspects.end()].iter().rev().find_map(|stage| stage.pass.as_deref()).unwrap_or_default();
        return Ok(Some(Blame { wrong_after: Some(last.into()), ..blame }));
    }
    Ok(passes_of(&stages[*suspects.start()..=end]))
}

fn passes_of(stages: &[Stage]) -> Option<Blame> {
    let suspects: Vec<_> = stages.iter().filter_map(|stage| stage.pass.clone()).collect();
    (!suspects.is_empty()).then_some(Blame { suspects, wrong_after: None })
}

/// The stages after a right one, up to and with a wrong one. Those between are neither.
fn narrow(count: usize, mut judge: impl FnMut(usize) -> Result<Replayed>) -> Result<Option<RangeInclusive<usize>>> {
    let mut untried: Vec<usize> = (0..count).collect();
    let mut last = loop {
        let Some(index) = untried.pop() else { return Ok(None) };
        match judge(index)? {
            Replayed::Wrong => break index,
            Replayed::Right => return Ok(None),
            Replayed::Broken | Replayed::Undefined | Replayed::Unknown => {}
        }
    };
    let mut first = 0;
    while !untried.is_empty() {
        let index = untried.remove(untried.len() / 2);
        match judge(index)? {
            Replayed::Wrong => last = index,
            Replayed::Right => first = index + 1,
            Replayed::Broken | Replayed::Undefined | Replayed::Unknown => {}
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
    use crate::run::Settings;
    use crate::spirv::Module;

    /// Each folder of `tests/stored/dumps` has a few of the dumps that IGC 2.40.14 writes for that kernel.
    #[test]
    fn stored_dumps_give_the_guilty_pass() {
        let tests = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests");
        for (kernel, pass) in
            [("smoothing_filter", "IGCLoopAllocaUpperbound"), ("wrong_at_unification", "igcaddrspacecastfix")]
        {
            let folder = tests.join("kernels/miscompiled").join(kernel);
            let module = Module::read(&folder.join("input.spv")).unwrap();
            let launch = Launch::read(&folder.join("launch.toml")).unwrap().fit(&module).ok();
            let expected = files::read_text(&folder.join("expected.hex")).unwrap();
            let is_wrong =
                |buffers: &[Buffer]| Some(buffers.iter().map(|buffer| hex::encode(&buffer.bytes)).ne(expected.lines()));
            let stages = dumps::stages(&tests.join("stored/dumps").join(kernel)).unwrap();
            let player = Player::new(&Settings::default()).unwrap();
            let blame = blame_among(&stages, &player, &Candidate { module, launch }, &is_wrong).unwrap();
            assert_eq!(blame.unwrap().to_string(), pass);
        }
    }

    /// One letter a stage: `r`ight, `w`rong, `b`roken, `u`ndefined or `?`. The passes are named A, B, C and so on.
    fn blame(verdicts: &str, input_is_defined: bool) -> Option<String> {
        let stage = |letter: char| Stage { path: Default::default(), pass: Some(letter.into()) };
        let stages: Vec<_> = ('A'..).take(verdicts.len()).map(stage).collect();
        let judge = |index: usize| match verdicts.as_bytes()[index] {
            b'r' => Ok(Replayed::Right),
            b'w' => Ok(Replayed::Wrong),
            b'b' => Ok(Replayed::Broken),
            b'u' => Ok(Replayed::Undefined),
            _ => Ok(Replayed::Unknown),
        };
        super::blame(&stages, judge, || Ok(input_is_defined)).unwrap().map(String::from)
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
