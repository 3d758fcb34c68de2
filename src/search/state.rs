//! The sequential search, as a value: a state gives a question, and each answer gives the next state.
//! States are cheap to copy, so both answers can be explored before either is known.

use std::sync::Arc;

use super::Search;
use super::groups::Groups;
use super::node::Node;
use super::tactic::{STAGES, Tactic};
use crate::launch::Candidate;
use crate::passes::{self, Edit, Odds, Scene, UNLOCKING_PASS};

/// A group that gains nothing is halved without a call, but each half is built. In a larger module that would take
/// quadratic time, so there the other tactics go first.
const MAX_SPLIT_FOR_NOTHING: usize = 2000;
const REFUSALS_BEFORE_BLAMING_IDS: u32 = 8;

#[derive(Clone)]
pub struct State {
    /// The smallest candidate that fails.
    pub best: Arc<Node>,
    /// What is being edited: the best, or a larger candidate while an unlocking rewrite has yet to pay.
    pub current: Arc<Node>,
    /// By tactic.
    groups: Vec<Arc<Groups>>,
    stage: usize,
    tactic: usize,
    progressed_in_stage: bool,
    progressed_in_round: bool,
    ids: Ids,
    rewrites_tried: usize,
}

/// Whether candidates get compact ids, which makes equal modules hit the cache. Nearly every failure survives that.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ids {
    /// They do, but none has been accepted yet. After this many more refusals, the renumbering is tried alone.
    OnTrial(u32),
    Compact,
    Kept,
}

pub struct Question {
    pub before: State,
    pub node: Arc<Node>,
    kind: Kind,
}

enum Kind {
    CompactIds,
    Edits(Vec<Edit>),
    Rewrite,
}

/// What every state of one search shares.
pub struct Context<'a> {
    pub search: &'a Search<'a>,
    pub tactics: Vec<Tactic>,
}

impl State {
    /// A round depends on nothing but the candidate that it starts from. The last round finds nothing, so reducing a
    /// result again changes nothing.
    pub fn new_round(start: Arc<Node>, context: &Context) -> Self {
        let start = match start.candidate.module.has_fresh_keys() {
            true => start,
            false => context.node(Candidate {
                module: start.candidate.module.with_fresh_keys(),
                launch: start.candidate.launch.clone(),
            }),
        };
        Self {
            ids: if start.candidate.module.has_compact_ids() {
                Ids::Compact
            } else {
                Ids::OnTrial(REFUSALS_BEFORE_BLAMING_IDS)
            },
            best: start.clone(),
            current: start,
            groups: vec![Arc::default(); context.tactics.len()],
            stage: 0,
            tactic: 0,
            progressed_in_stage: false,
            progressed_in_round: false,
            rewrites_tried: 0,
        }
    }

    /// `None` when the search is over.
    pub fn ask(mut self, context: &Context) -> Option<Question> {
        while !context.search.stop.is_cancelled() {
            let found = if matches!(self.ids, Ids::OnTrial(left) if left == 0 || self.stage == STAGES.len()) {
                Some((self.numbered(Candidate::clone(&self.current.candidate), context), Kind::CompactIds))
            } else if self.stage < STAGES.len() {
                self.next_edits(context)
            } else if !Arc::ptr_eq(&self.best, &self.current) {
                // The rewrite did not pay.
                self.current = self.best.clone();
                self.progressed_in_round = false;
                None
            } else if self.progressed_in_round {
                self = Self::new_round(self.best, context);
                None
            } else {
                let next_rewrite = |scene: &Scene| passes::unlocking_rewrites(*scene).nth(self.rewrites_tried);
                let rewritten = self.best.with_scene(context.search, next_rewrite)?;
                self.rewrites_tried += 1;
                self.best.is_as_sound(&rewritten).then(|| (self.numbered(rewritten, context), Kind::Rewrite))
            };
            if let Some((node, kind)) = found {
                return Some(Question { before: self, node, kind });
            }
        }
        None
    }

    /// Takes one step through the tactics, which may or may not find something to ask.
    fn next_edits(&mut self, context: &Context) -> Option<(Arc<Node>, Kind)> {
        let (stage, base) = (&STAGES[self.stage], self.current.clone());
        let Some(tactic) = context.tactics.get(self.tactic) else {
            self.stage = if std::mem::take(&mut self.progressed_in_stage) { 0 } else { self.stage + 1 };
            self.tactic = 0;
            return None;
        };
        if tactic.odds > stage.odds {
            self.tactic += 1;
            return None;
        }
        let edits = base.edits(context.search, tactic);
        let groups = &mut self.groups[self.tactic];
        let group = groups.next(&edits, tactic.smallest_group());
        if group.is_empty() {
            if groups.has_groups() {
                Arc::make_mut(groups).forget_groups();
            }
            self.tactic += 1;
            return None;
        }
        let is_doomed = groups.is_doomed(&edits, &group);
        let edited = (!is_doomed)
            .then(|| base.with_scene(context.search, |scene| tactic.pass.apply(scene, &group, tactic.sweep)))
            .flatten();
        let size = edited.as_ref().map(passes::Size::of).filter(|&size| size < base.size);
        match edited.zip(size) {
            Some((_, size)) if !stage.is_worth_a_call(&base.size, &size) => self.tactic += 1,
            Some((edited, _)) if base.is_as_sound(&edited) => {
                return Some((self.numbered(edited, context), Kind::Edits(group)));
            }
            None if !is_doomed && stage.is_coarse() && base.size.instructions > MAX_SPLIT_FOR_NOTHING => {
                self.tactic += 1
            }
            _ => Arc::make_mut(groups).fail(&group),
        }
        None
    }

    fn numbered(&self, Candidate { module, launch }: Candidate, context: &Context) -> Arc<Node> {
        let module = if self.ids == Ids::Kept { module } else { module.with_compact_ids() };
        context.node(Candidate { module, launch })
    }
}

impl Context<'_> {
    fn node(&self, candidate: Candidate) -> Arc<Node> {
        Arc::new(Node::new(Arc::new(candidate), self.search))
    }
}

impl Question {
    /// The pass that asks, and its odds.
    pub fn source(&self, context: &Context) -> (&'static str, Odds) {
        match self.kind {
            Kind::CompactIds => ("compact-ids", Odds::Likely),
            Kind::Edits(_) => (context.tactics[self.before.tactic].pass.name, context.tactics[self.before.tactic].odds),
            Kind::Rewrite => (UNLOCKING_PASS, Odds::Likely),
        }
    }

    /// Whether a yes makes this question's candidate the best.
    pub fn offers_best(&self) -> bool {
        match self.kind {
            Kind::CompactIds => true,
            Kind::Edits(_) => self.node.size < self.before.best.size,
            Kind::Rewrite => false,
        }
    }

    pub fn answered(&self, yes: bool, context: &Context) -> State {
        let mut state = self.before.clone();
        if let Ids::OnTrial(left) = state.ids {
            state.ids = if yes { Ids::Compact } else { Ids::OnTrial(left.saturating_sub(1)) };
        }
        if yes && self.offers_best() {
            state.best = self.node.clone();
        }
        match (&self.kind, yes) {
            (Kind::CompactIds, false) => state = State { ids: Ids::Kept, ..State::new_round(state.best, context) },
            (Kind::CompactIds, true) => state.current = self.node.clone(),
            (Kind::Edits(group), false) => Arc::make_mut(&mut state.groups[state.tactic]).fail(group),
            (Kind::Edits(_), true) => {
                (state.current, state.progressed_in_stage, state.progressed_in_round) = (self.node.clone(), true, true);
            }
            (Kind::Rewrite, false) => {}
            (Kind::Rewrite, true) => {
                (state.current, state.stage) = (self.node.clone(), 0);
                state.groups = vec![Arc::default(); context.tactics.len()];
            }
        }
        state
    }
}
