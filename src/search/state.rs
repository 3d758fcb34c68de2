//! The sequential search, as a value: a state gives a question, and each answer gives the next state.
//! States are cheap to copy, so both answers can be explored before either is known.

use std::sync::Arc;

use super::Search;
use super::groups::Groups;
use super::node::Node;
use super::tactic::{STAGES, Tactic};
use crate::launch::Candidate;
use crate::passes::{self, Edit, Odds};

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
    /// Whether the failure survives renumbering. `None` until this round has asked.
    compacts_ids: Option<bool>,
    rewrites_tried: usize,
    /// The recent share of answers that were yes.
    luck: f64,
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
            compacts_ids: start.candidate.module.has_compact_ids().then_some(true),
            best: start.clone(),
            current: start,
            groups: vec![Arc::default(); context.tactics.len()],
            stage: 0,
            tactic: 0,
            progressed_in_stage: false,
            progressed_in_round: false,
            rewrites_tried: 0,
            luck: 0.6,
        }
    }

    /// `None` when the search is over.
    pub fn ask(mut self, context: &Context) -> Option<Question> {
        while !context.search.stop.is_cancelled() {
            let found = if self.compacts_ids.is_none() {
                let Candidate { module, launch } = &*self.current.candidate;
                Some((
                    context.node(Candidate { module: module.copy().with_compact_ids(), launch: launch.clone() }),
                    Kind::CompactIds,
                ))
            } else if self.stage < STAGES.len() {
                self.next_edits(context)
            } else if !Arc::ptr_eq(&self.best, &self.current) {
                self.current = self.best.clone();
                self.progressed_in_round = false;
                None
            } else if self.progressed_in_round {
                self = Self { luck: self.luck, ..Self::new_round(self.best, context) };
                None
            } else {
                let rewritten = self
                    .best
                    .with_scene(context.search, |scene| passes::unlocking_rewrites(*scene).nth(self.rewrites_tried))?;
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
        let edits =
            if tactic.odds <= stage.odds { base.edits(context.search, &context.tactics, self.tactic) } else { &[] };
        let groups = &mut self.groups[self.tactic];
        let group = groups.next(edits, tactic.smallest_group());
        if group.is_empty() {
            if tactic.odds <= stage.odds && groups.has_groups() {
                Arc::make_mut(groups).forget_groups();
            }
            self.tactic += 1;
            return None;
        }
        let edited = (!groups.is_doomed(edits, &group))
            .then(|| base.with_scene(context.search, |scene| tactic.pass.apply(scene, &group, tactic.sweep)))
            .flatten();
        let size = edited.as_ref().map(passes::Size::of).filter(|&size| size < base.size);
        match edited.zip(size) {
            Some((_, size)) if !stage.is_worth_a_call(&base.size, &size) => self.tactic += 1,
            Some((edited, _)) if base.is_as_sound(&edited) => {
                return Some((self.numbered(edited, context), Kind::Edits(group)));
            }
            _ => Arc::make_mut(groups).fail(&group),
        }
        None
    }

    fn numbered(&self, Candidate { module, launch }: Candidate, context: &Context) -> Arc<Node> {
        let module = if self.compacts_ids == Some(true) { module.with_compact_ids() } else { module };
        context.node(Candidate { module, launch })
    }
}

impl Context<'_> {
    fn node(&self, candidate: Candidate) -> Arc<Node> {
        Arc::new(Node::new(Arc::new(candidate), &self.tactics))
    }
}

impl Question {
    pub fn pass(&self, context: &Context) -> &'static str {
        match self.kind {
            Kind::CompactIds => "compact-ids",
            Kind::Edits(_) => context.tactics[self.before.tactic].pass.name,
            Kind::Rewrite => "inline",
        }
    }

    /// A guess at the chance of a yes. It steers speculation and never the result.
    pub fn chance(&self, context: &Context) -> f64 {
        let odds = match self.kind {
            Kind::Edits(_) => context.tactics[self.before.tactic].odds,
            Kind::CompactIds | Kind::Rewrite => return 0.95,
        };
        let luck = self.before.luck;
        match odds {
            Odds::Bold => 0.1 + 0.7 * luck,
            Odds::Likely => 0.15 + luck.min(0.7),
            Odds::Long => 0.03 + 0.4 * luck,
        }
    }

    pub fn answered(&self, yes: bool, context: &Context) -> State {
        let mut state = self.before.clone();
        state.luck = 0.85 * state.luck + 0.15 * f64::from(u8::from(yes));
        match (&self.kind, yes) {
            (Kind::CompactIds, false) => state.compacts_ids = Some(false),
            (Kind::CompactIds, true) => {
                (state.best, state.current, state.compacts_ids) = (self.node.clone(), self.node.clone(), Some(true));
            }
            (Kind::Edits(group), false) => Arc::make_mut(&mut state.groups[state.tactic]).fail(group),
            (Kind::Edits(_), true) => {
                (state.current, state.progressed_in_stage, state.progressed_in_round) = (self.node.clone(), true, true);
                if self.node.size < state.best.size {
                    state.best = self.node.clone();
                }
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
