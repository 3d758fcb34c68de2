//! What the answers so far say about a candidate that has not been asked about.
//!
//! A refused candidate lost something that the failure needs, so one that loses all of that and more is not worth a
//! call. Nor is a long shot of a kind that has been refused several times in a row.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::node::Node;
use super::tactic::Tactic;
use crate::launch::Candidate;
use crate::passes::{Edit, Loss, Odds};
use crate::spirv::{Module, Sweep};

/// Above this, nearly every candidate is a half of a group, which [`super::groups`] judges without building it.
const MOST_COMPARED: usize = 20_000;
/// A result is wrong only for certain values, so a refusal may be for what took an instruction's place. Once a module
/// with a launch is this small, no refusal rules out another edit.
const LEAST_COMPARED_WITH_A_LAUNCH: usize = 128;

/// Questions of one tactic that tend to get the same answer.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    /// Those about instructions of one [`Edit::likeness`].
    Alike(usize, (u16, bool)),
    /// Those about several edits at once.
    Groups(usize),
}

/// What a candidate risks, and how many instructions it stands to gain.
pub struct Stake {
    loss: Arc<Loss>,
    is_swept: bool,
    /// `None` for a question that is always worth asking again.
    kind: Option<Kind>,
    gain: usize,
    /// Whether it leaves dead code in place and gains nothing by that, while there is other code to work on.
    is_idle: bool,
}

impl Stake {
    /// `edited` is smaller than `base`, and still has its ids.
    pub fn new((index, tactic): (usize, &Tactic), group: &[Edit], base: &Node, edited: &Candidate) -> Self {
        let (module, size) = (&base.candidate.module, base.size.instructions);
        let least = if edited.launch.is_some() { LEAST_COMPARED_WITH_A_LAUNCH } else { 0 };
        let is_compared = tactic.pass.only_removes && (least..=MOST_COMPARED).contains(&size);
        let loss = if is_compared { Loss::between(module, &edited.module) } else { Loss::default() };
        let gain = size - edited.module.instructions().len();
        let alike = Kind::Alike(index, group[0].likeness(module));
        let kind = match tactic.odds {
            _ if gain == 0 && tactic.pass.odds > Odds::Bold => Some(alike),
            Odds::Long => Some(if group.len() == 1 { alike } else { Kind::Groups(index) }),
            _ => None,
        };
        let is_swept = tactic.sweep == Sweep::Dead;
        Self { loss: Arc::new(loss), is_swept, kind, gain, is_idle: !is_swept && gain == 0 && module.does_anything() }
    }
}

#[derive(Clone, Default)]
pub struct Evidence {
    refused: Vec<Arc<Loss>>,
    /// How many of each kind have been refused since one was accepted.
    streaks: FxHashMap<Kind, usize>,
}

impl Evidence {
    pub fn is_against(&self, stake: &Stake) -> bool {
        stake.is_idle || self.has_given_up_on(stake) || self.rules_out(stake)
    }

    /// The more there is to gain, the longer a kind is borne with.
    fn has_given_up_on(&self, &Stake { kind, gain, .. }: &Stake) -> bool {
        let patience = if matches!(kind, Some(Kind::Groups(_))) { 2 + gain / 10 } else { 4 + gain };
        kind.and_then(|kind| self.streaks.get(&kind)).is_some_and(|&streak| streak >= patience)
    }

    /// By a refusal that lost less, or by two that lost the same: the first may have been for what took its place.
    fn rules_out(&self, Stake { loss, is_swept, .. }: &Stake) -> bool {
        let covered = self.refused.iter().filter(|refused| loss.covers(refused, *is_swept));
        covered.enumerate().any(|(earlier, refused)| earlier > 0 || refused.harmed_code() < loss.harmed_code())
    }

    /// What an edit without the sweep loses is not all that the compiler loses, so that is no evidence.
    pub fn note_refusal(&mut self, stake: &Stake) {
        self.refused.extend((stake.is_swept && !stake.loss.is_empty()).then(|| stake.loss.clone()));
        stake.kind.into_iter().for_each(|kind| *self.streaks.entry(kind).or_default() += 1);
    }

    /// What `accepted` does without was not the cause of any refusal.
    pub fn note_acceptance(&mut self, accepted: &Module, stake: Option<&Stake>) {
        stake.and_then(|stake| stake.kind).into_iter().for_each(|kind| _ = self.streaks.remove(&kind));
        if !self.refused.is_empty() {
            let left: FxHashSet<_> = accepted.instructions().iter().map(|instruction| instruction.key).collect();
            self.refused = self.refused.iter().filter_map(|refused| refused.among(&left).map(Arc::new)).collect();
        }
    }

    /// What still holds when the module has changed much.
    pub fn streaks_alone(&self) -> Self {
        Self { refused: Vec::new(), streaks: self.streaks.clone() }
    }
}
