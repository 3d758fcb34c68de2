//! Finds the pass that turns a right result into a wrong one.

mod judge;

use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::Result;

use super::Code;
use super::dumps::{self, Build, Stage};
use super::replay::{Player, Replay};
use crate::files;
use crate::launch::{Buffer, Candidate};
use crate::run::{Limits, Settings};
use judge::{Judge, Replayed};

const COMPILE_TIMEOUT: Duration = Duration::from_secs(1800);

/// Whether a launch that left these buffers is wrong, or `None` if there is no telling.
pub type IsWrong<'a> = &'a dyn Fn(&[Buffer]) -> Option<bool>;

/// The pass after which a result is wrong. One that leaves invalid IR is named in place of a later one that acts on it.
#[derive(Clone, Debug)]
pub struct Blame {
    /// Several, in order, if the dumps between them cannot be replayed. Never empty.
    suspects: Vec<String>,
    /// If the suspects only make the code undefined: the pass after which it is plainly wrong.
    wrong_after: Option<String>,
    /// The places of the suspects' dumps among all.
    stages: RangeInclusive<usize>,
    /// The last whole dump before the suspects, and the first after them.
    pub code: Option<[Code; 2]>,
}

impl Blame {
    /// Every pass that it names.
    pub fn passes(&self) -> Vec<String> {
        self.suspects.iter().chain(&self.wrong_after).cloned().collect()
    }

    /// A loop pass dumps only its loop, which will not do.
    fn with_code(self, stages: &[Stage]) -> Self {
        let whole = |stage: &Stage| {
            let dump = files::read_text(&stage.path).ok().filter(|dump| dump.contains(judge::MODULE_START))?;
            Some(Code::new(".ll", &dump))
        };
        let before = stages[..*self.stages.start()].iter().rev().find_map(whole);
        let after = stages[*self.stages.end()..].iter().find_map(whole);
        Self { code: before.zip(after).map(Into::into), ..self }
    }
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

/// What the IR shows of a candidate whose machine code is wrong.
#[derive(Clone, Debug)]
pub enum Stages {
    Guilty(Blame),
    /// The final IR, which is given, is right. So the fault lies in emission or vISA.
    AllRight(Code),
    /// The last dumps cannot be replayed.
    Unknown {
        /// The last pass after which the result was seen to be right.
        last_right: Option<String>,
    },
}

impl Replay {
    /// Among the optimiser's passes. `None` if the last dump is not wrong.
    pub fn blame(&self, candidate: &Candidate, is_wrong: IsWrong) -> Result<Option<Blame>> {
        let (folder, _) = dumps::of_optimiser_passes(&self.ocloc.builder(), candidate, &limits())?;
        blame_among(&dumps::optimiser_stages(folder.path())?, &self.player, candidate, is_wrong)
    }
}

/// Among all of the LLVM passes, for a candidate whose machine code is known to be wrong.
pub fn blame_through_codegen(
    build: Build,
    settings: &Settings,
    candidate: &Candidate,
    is_wrong: IsWrong,
) -> Result<Stages> {
    let player = Player::new(settings)?;
    let (folder, _) = dumps::of_final(build, candidate, &limits())?;
    let lanes = settings.sub_group_size.or(dumps::only_width(folder.path())?);
    // IGC may keep the code of any attempt, so all must be right. The last one is the likeliest.
    let (mut doubted, mut likeliest) = (None, None);
    for (attempt, path) in dumps::finals(folder.path())?.into_iter().enumerate().rev() {
        let Some(mut judge) = Judge::of_attempt(&player, candidate, is_wrong, &path)? else { continue };
        likeliest.get_or_insert(path.clone());
        judge.codegen.resources.lanes = lanes;
        let last = judge.stage(&Stage { path, pass: None, is_codegen: true })?;
        if last != Replayed::Right {
            doubted = Some((attempt, judge, last));
            break;
        }
    }
    let Some((attempt, mut judge, last)) = doubted else {
        let Some(path) = likeliest else { return Ok(Stages::Unknown { last_right: None }) };
        return Ok(Stages::AllRight(Code::new(".ll", &files::read_text(&path)?)));
    };
    let (folder, _) = dumps::of_every_pass(build, candidate, &limits())?;
    let stages = dumps::stages_by_attempt(folder.path())?.into_iter().nth(attempt).unwrap_or_default();
    let input_is_defined = player.is_defined(candidate, &limits())?;
    Ok(match through_codegen(&stages, last, |index| judge.stage(&stages[index]), input_is_defined)? {
        Stages::Guilty(blame) => Stages::Guilty(blame.with_code(&stages)),
        other => other,
    })
}

fn limits() -> Limits {
    Limits::each(COMPILE_TIMEOUT)
}

fn blame_among(stages: &[Stage], player: &Player, candidate: &Candidate, is_wrong: IsWrong) -> Result<Option<Blame>> {
    let mut judge = Judge::new(player, candidate, is_wrong);
    let blame = blame(stages, |index| judge.stage(&stages[index]), || player.is_defined(candidate, &limits()))?;
    Ok(blame.map(|blame| blame.with_code(stages)))
}

/// `last` is the verdict on the final IR, which is not right.
fn through_codegen(
    stages: &[Stage],
    last: Replayed,
    mut judge: impl FnMut(usize) -> Result<Replayed>,
    input_is_defined: bool,
) -> Result<Stages> {
    // The machine code is wrong, so a flaw that lasts into the final IR is as bad as a wrong result.
    let is_flaw = |replayed| replayed == Replayed::Broken || (replayed == Replayed::Unset && input_is_defined);
    let mut last_right = None;
    let judge = |index| {
        let replayed = judge(index)?;
        last_right = last_right.max((replayed == Replayed::Right).then_some(index));
        Ok(if is_flaw(last) && is_flaw(replayed) { Replayed::Wrong } else { replayed })
    };
    Ok(match blame(stages, judge, || Ok(input_is_defined))? {
        Some(blame) => Stages::Guilty(blame),
        None => Stages::Unknown { last_right: last_right.and_then(|index| last_pass(&stages[..=index])) },
    })
}

fn last_pass(stages: &[Stage]) -> Option<String> {
    stages.iter().rev().find_map(|stage| stage.pass.clone())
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
            Replayed::Unset | Replayed::Undefined => undefined.push(index),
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
        && let Some(blame) = passes_of(stages, *suspects.start()..=turn)
    {
        return Ok(Some(Blame { wrong_after: last_pass(&stages[..=*suspects.end()]), ..blame }));
    }
    Ok(passes_of(stages, *suspects.start()..=end))
}

fn passes_of(all: &[Stage], stages: RangeInclusive<usize>) -> Option<Blame> {
    let suspects: Vec<_> = all[stages.clone()].iter().filter_map(|stage| stage.pass.clone()).collect();
    (!suspects.is_empty()).then_some(Blame { suspects, wrong_after: None, stages, code: None })
}

/// The stages after a right one, up to and with a wrong one. Those between are neither.
fn narrow(count: usize, mut judge: impl FnMut(usize) -> Result<Replayed>) -> Result<Option<RangeInclusive<usize>>> {
    let mut untried: Vec<usize> = (0..count).collect();
    let mut last = loop {
        let Some(index) = untried.pop() else { return Ok(None) };
        match judge(index)? {
            Replayed::Wrong => break index,
            Replayed::Right => return Ok(None),
            Replayed::Broken | Replayed::Unset | Replayed::Undefined | Replayed::Unknown => {}
        }
    };
    let mut first = 0;
    while !untried.is_empty() {
        let index = untried.remove(untried.len() / 2);
        match judge(index)? {
            Replayed::Wrong => last = index,
            Replayed::Right => first = index + 1,
            Replayed::Broken | Replayed::Unset | Replayed::Undefined | Replayed::Unknown => {}
        }
        untried.retain(|index| (first..last).contains(index));
    }
    Ok(Some(first..=last))
}

#[cfg(test)]
mod real_igc;
#[cfg(test)]
mod tests;
