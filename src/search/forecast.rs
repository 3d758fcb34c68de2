//! Guesses whether a candidate will keep the failure. The guess steers speculation and never the result.
//!
//! Each thing that a candidate loses may be fatal, independently. A yes clears all that it lost, and a no shares the
//! blame among the rest. Answers from paths that were not taken count too, so the guesses sharpen quickly.

use std::collections::VecDeque;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::state::{Context, Question};
use crate::passes::Odds;
use crate::spirv::{Instruction, Key, Module};

/// Old answers are about a module that no longer exists.
const MEMORY: usize = 160;
/// Above this, comparing two modules instruction by instruction would cost more than a better guess gains.
const MAX_COMPARED: usize = 20_000;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Loss {
    Instruction(Key, u16),
    /// The last instruction of its kind.
    Opcode(u16),
    /// Whatever else the pass does.
    Pass(&'static str, Odds),
}

/// What a candidate loses, each with the chance that it is fatal before anything is known.
pub struct Losses(Vec<(Loss, f64)>);

impl Losses {
    pub fn of(question: &Question, context: &Context) -> Self {
        let (base, edited) = (&question.before.current.candidate.module, &question.node.candidate.module);
        let (pass, odds) = question.source(context);
        let size = base.instructions().len();
        if size > MAX_COMPARED {
            return Self(vec![(Loss::Pass(pass, odds), 0.5)]);
        }
        let opcodes = |module: &Module| -> FxHashSet<_> { module.instructions().iter().map(|i| i.opcode()).collect() };
        let mut losses = vec![(Loss::Pass(pass, odds), if odds == Odds::Long { 0.3 } else { 0.05 })];
        let (each, any) = ((2.0 / size as f64).min(0.1), 0.06);
        if question.only_removes(context) {
            let kept: FxHashSet<_> = edited.instructions().iter().map(|i| (i.key, i.opcode())).collect();
            let lost = base.instructions().iter().filter(|i| !kept.contains(&(i.key, i.opcode())));
            // What an earlier edit added is seldom needed for long.
            let prior = |i: &Instruction| if i.origin().is_some() { each } else { each / 3.0 };
            losses.extend(lost.map(|i| (Loss::Instruction(i.key, i.opcode()), prior(i))));
        }
        losses.extend(opcodes(base).difference(&opcodes(edited)).map(|&opcode| (Loss::Opcode(opcode), any)));
        Self(losses)
    }
}

#[derive(Default)]
pub struct Forecast {
    answers: VecDeque<(Rc<Losses>, bool)>,
    fatal: FxHashMap<Loss, f64>,
    is_stale: bool,
}

impl Forecast {
    pub fn learn(&mut self, losses: Rc<Losses>, yes: bool) {
        self.answers.truncate(MEMORY);
        self.answers.push_front((losses, yes));
        self.is_stale = true;
    }

    pub fn chance_of_yes(&mut self, losses: &Losses) -> f64 {
        if std::mem::take(&mut self.is_stale) {
            self.refit();
        }
        self.survival(losses).clamp(0.01, 0.98)
    }

    fn survival(&self, losses: &Losses) -> f64 {
        losses.0.iter().map(|(loss, prior)| 1.0 - self.fatal.get(loss).unwrap_or(prior)).product()
    }

    /// A few rounds of expectation-maximisation for a noisy-or, in which each prior weighs as much as half an answer.
    fn refit(&mut self) {
        const PRIOR_WEIGHT: f64 = 0.5;
        for _ in 0..4 {
            let mut counts: FxHashMap<Loss, (f64, f64)> = FxHashMap::default();
            for (losses, yes) in &self.answers {
                let blame = if *yes { 0.0 } else { 1.0 / (1.0 - self.survival(losses)).max(1e-6) };
                for (loss, prior) in &losses.0 {
                    let (fatal, seen) = counts.entry(*loss).or_insert((prior * PRIOR_WEIGHT, PRIOR_WEIGHT));
                    *fatal += blame * self.fatal.get(loss).unwrap_or(prior);
                    *seen += 1.0;
                }
            }
            self.fatal = counts.into_iter().map(|(loss, (fatal, seen))| (loss, fatal / seen)).collect();
        }
    }
}
