//! The sequential search, as a value: a state gives a question, and each answer gives the next state.
//! States are cheap to copy, so both answers can be explored before either is known.

use std::sync::{Arc, OnceLock};

use sha2::{Digest as _, Sha256};

use super::Search;
use super::answers::Answer;
use super::evidence::{Evidence, Stake};
use super::groups::Groups;
use super::node::Node;
use super::tactic::{SMALL, STAGES, Tactic};
use crate::launch::{Candidate, Digest};
use crate::passes::{self, Edit, Odds, Polish, Scene};

/// A group that gains nothing is halved without a call, but each half is built. In a larger module that would take
/// quadratic time, so there the other tactics go first.
const MAX_SPLIT_FOR_NOTHING: usize = 2000;
const MOST_CUT_AT_ONCE_WHEN_SMALL: usize = 4;
const REFUSALS_BEFORE_BLAMING_IDS: u32 = 8;
const MOST_POLISHING_SWEEPS: usize = 4;

#[derive(Clone)]
pub struct State {
    /// The smallest candidate that fails.
    pub best: Arc<Node>,
    /// What is being edited: the best, or a larger candidate while an unlocking rewrite has yet to pay.
    pub current: Arc<Node>,
    /// By tactic.
    groups: Vec<Arc<Groups>>,
    evidence: Arc<Evidence>,
    /// The riskiest polish that still shares a call.
    polish: Option<Polish>,
    /// Whether a call for that polish has been accepted.
    has_polished: bool,
    stage: usize,
    tactic: usize,
    progressed_in_stage: bool,
    progressed_in_round: bool,
    /// Whether the round began knowing nothing.
    is_fresh: bool,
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
    digest: OnceLock<Digest>,
}

enum Kind {
    CompactIds,
    Edits(Vec<Edit>, Stake),
    /// The edits of several passes, and the riskiest among those.
    Polish(Polish),
    Rewrite(&'static str),
}

/// What every state of one search shares.
pub struct Context<'a> {
    pub search: &'a Search<'a>,
    pub tactics: Vec<Tactic>,
}

impl State {
    /// This round depends on nothing but the candidate that it starts from. The search ends with such a round that finds
    /// nothing, so reducing a result again changes nothing.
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
            evidence: Arc::default(),
            polish: Some(Polish::Risky),
            has_polished: false,
            stage: 0,
            tactic: 0,
            progressed_in_stage: false,
            progressed_in_round: false,
            is_fresh: true,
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
                // Another round is likely to find more, so it need not be the thorough one.
                let evidence = Arc::new(self.evidence.streaks_alone());
                self = Self { evidence, is_fresh: false, ..Self::new_round(self.best, context) };
                None
            } else if !self.is_fresh {
                self = Self::new_round(self.best, context);
                None
            } else {
                let next_rewrite = |scene: &Scene| passes::unlocking_rewrites(*scene).nth(self.rewrites_tried);
                let (pass, rewritten) = self.best.with_scene(context.search, next_rewrite)?;
                self.rewrites_tried += 1;
                self.best.is_as_sound(&rewritten).then(|| (self.numbered(rewritten, context), Kind::Rewrite(pass)))
            };
            if let Some((node, kind)) = found {
                return Some(Question { before: self, node, kind, digest: OnceLock::new() });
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
        // A round that starts small starts with the small edits, whose refusals then rule out the large ones.
        let starts_small = base.size.instructions <= SMALL && !self.progressed_in_round;
        let is_put_off = starts_small && stage.is_coarse() || context.search.is_about_time && stage.is_for_small_cuts();
        if !stage.tries(tactic, &base.size) || is_put_off {
            self.tactic += 1;
            return None;
        }
        let edits = base.edits(context.search, tactic);
        let groups = &mut self.groups[self.tactic];
        let group = groups.next(&edits, tactic.smallest_group(), stage.order(tactic));
        if group.is_empty() {
            if groups.has_groups() {
                Arc::make_mut(groups).forget_groups();
            }
            self.tactic += 1;
            return None;
        }
        let is_doomed = groups.is_doomed(&edits, &group)
            || starts_small && tactic.odds == Odds::Bold && group.len() > MOST_CUT_AT_ONCE_WHEN_SMALL;
        let edited = (!is_doomed).then(|| base.edited(context.search, tactic, &group)).flatten();
        match edited {
            Some((_, size)) if !stage.is_worth_a_call(tactic, &base.size, &size) => self.tactic += 1,
            Some((edited, _)) => {
                let stake = Stake::new((self.tactic, tactic), &group, &base, &edited);
                if !self.evidence.is_against(&stake) && base.is_as_sound(&edited) {
                    let node = self.numbered(edited, context);
                    return self.polished(&node, context).or_else(|| {
                        // Polish that has kept the failure comes free with each edit.
                        let is_free = context.search.is_about_time && self.has_polished;
                        let polished = is_free.then(|| self.with_polish(&node, context)).flatten();
                        Some((polished.map_or(node, |(node, _)| node), Kind::Edits(group, stake)))
                    });
                }
                Arc::make_mut(groups).fail(&group);
            }
            None if !is_doomed && stage.is_coarse() && base.size.instructions > MAX_SPLIT_FOR_NOTHING => {
                self.tactic += 1
            }
            None => Arc::make_mut(groups).fail(&group),
        }
        None
    }

    /// If `edited` comes from a polishing tactic: the same with the edits of the other such tactics too, if any.
    fn polished(&self, edited: &Arc<Node>, context: &Context) -> Option<(Arc<Node>, Kind)> {
        let own = self.polish_of(self.tactic, context)?;
        let (node, riskiest) = self.with_polish(edited, context)?;
        Some((node, Kind::Polish(riskiest.max(own))))
    }

    fn polish_of(&self, tactic: usize, context: &Context) -> Option<Polish> {
        context.tactics[tactic].polish.filter(|&it| Some(it) <= self.polish && !self.groups[tactic].has_groups())
    }

    /// Also gives the riskiest polish that it took. Where calls are few, it goes on until none is left.
    fn with_polish(&self, edited: &Arc<Node>, context: &Context) -> Option<(Arc<Node>, Polish)> {
        let (mut riskiest, mut node, stage) = (None, edited.clone(), &STAGES[self.stage]);
        for sweep in 0..if context.search.is_about_time { MOST_POLISHING_SWEEPS } else { 1 } {
            let before = node.size;
            for (index, tactic) in context.tactics.iter().enumerate() {
                let Some(risk) = self.polish_of(index, context).filter(|_| sweep > 0 || index != self.tactic) else {
                    continue;
                };
                let group = self.groups[index].next(&node.edits(context.search, tactic), 1, stage.order(tactic));
                // Volatile accesses must keep code alive while large cuts are still to come.
                if let Some((next, size)) = node.edited(context.search, tactic, &group)
                    && (size.instructions < node.size.instructions || !stage.is_coarse())
                    && node.is_as_sound(&next)
                {
                    (riskiest, node) = (riskiest.max(Some(risk)), self.numbered(next, context));
                }
            }
            if node.size == before {
                break;
            }
        }
        Some((node, riskiest?))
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
            Kind::Polish(_) => ("polish", Odds::Likely),
            Kind::Edits(..) => {
                (context.tactics[self.before.tactic].pass.name, context.tactics[self.before.tactic].odds)
            }
            Kind::Rewrite(pass) => (pass, Odds::Likely),
        }
    }

    /// Whether its edits take something away, as opposed to saying the same in another way.
    pub fn only_removes(&self, context: &Context) -> bool {
        matches!(self.kind, Kind::Edits(..)) && context.tactics[self.before.tactic].pass.only_removes
    }

    /// Whether a yes makes this question's candidate the best.
    pub fn offers_best(&self) -> bool {
        match self.kind {
            Kind::CompactIds => true,
            Kind::Edits(..) | Kind::Polish(_) => self.node.size < self.before.best.size,
            Kind::Rewrite(_) => false,
        }
    }

    /// Of the step from one candidate to the next. An error that a candidate inherits does not count against it.
    pub fn digest(&self) -> &Digest {
        let ends = || Sha256::new().chain_update(self.before.current.digest()).chain_update(self.node.digest());
        self.digest.get_or_init(|| ends().finalize().into())
    }

    pub fn answered(&self, answer: Answer, context: &Context) -> State {
        let (mut state, yes) = (self.before.clone(), answer == Answer::Yes);
        if let Ids::OnTrial(left) = state.ids {
            state.ids = if yes { Ids::Compact } else { Ids::OnTrial(left.saturating_sub(1)) };
        }
        if yes && self.offers_best() {
            state.best = self.node.clone();
        }
        match (&self.kind, yes) {
            (Kind::CompactIds, false) => state = State { ids: Ids::Kept, ..State::new_round(state.best, context) },
            (Kind::CompactIds, true) => state.current = self.node.clone(),
            (Kind::Edits(group, stake), false) => {
                Arc::make_mut(&mut state.groups[state.tactic]).refuse(group);
                if answer == Answer::No {
                    Arc::make_mut(&mut state.evidence).note_refusal(stake);
                }
            }
            (Kind::Polish(riskiest), false) => state.polish = (*riskiest == Polish::Risky).then_some(Polish::Safe),
            (Kind::Edits(..) | Kind::Polish(_), true) => {
                let stake = if let Kind::Edits(_, stake) = &self.kind { Some(stake) } else { None };
                state.has_polished |= stake.is_none();
                Arc::make_mut(&mut state.evidence).note_acceptance(&self.node.candidate.module, stake);
                Arc::make_mut(&mut state.groups[state.tactic]).accept();
                (state.current, state.progressed_in_stage, state.progressed_in_round) = (self.node.clone(), true, true);
            }
            (Kind::Rewrite(_), false) => {}
            (Kind::Rewrite(_), true) => {
                (state.current, state.stage) = (self.node.clone(), 0);
                (state.groups, state.evidence) = (vec![Arc::default(); context.tactics.len()], Arc::default());
            }
        }
        state
    }
}
