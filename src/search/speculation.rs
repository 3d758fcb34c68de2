//! The tree of questions that may come next, grown along its likeliest paths.

use std::cell::OnceCell;
use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::ledger::{Ledger, Task};
use super::state::{Context, Question};
use crate::launch::Digest;

/// Speculative candidates are held in memory, so a huge module gets few of them.
const MAX_INSTRUCTIONS_AHEAD: usize = 2_000_000;
/// A path this unlikely is not worth a core.
const MIN_CHANCE: f64 = 0.002;

pub struct Branch {
    pub question: Question,
    /// After no, and after yes. `None` inside means that the search ends there.
    next: [OnceCell<Option<Rc<Branch>>>; 2],
}

impl Branch {
    pub fn new(question: Question) -> Rc<Self> {
        Rc::new(Self { question, next: Default::default() })
    }

    pub fn after(&self, yes: bool, context: &Context) -> Option<Rc<Self>> {
        self.next[usize::from(yes)]
            .get_or_init(|| self.question.answered(yes, context).ask(context).map(Self::new))
            .clone()
    }

    /// Offers `start` the tasks that the search is likeliest to need, likeliest first, until it returns false.
    pub fn offer_tasks(self: &Rc<Self>, ledger: &Ledger, context: &Context, mut start: impl FnMut(Task) -> bool) {
        let mut frontier: Vec<(f64, Rc<Self>, bool)> = Vec::new();
        let (mut chance, mut next, mut held) = (1.0, Some(self.clone()), 0);
        loop {
            if let Some(branch) = next {
                held += branch.question.node.size.instructions;
                let yes = match ledger.answer(&branch.question, context.search) {
                    Ok(yes) => f64::from(u8::from(yes)),
                    Err(task) => {
                        if !start(task) {
                            return;
                        }
                        branch.question.chance(context)
                    }
                };
                frontier.extend([(chance * (1.0 - yes), branch.clone(), false), (chance * yes, branch, true)]);
            }
            let likeliest = (0..frontier.len()).max_by(|&a, &b| frontier[a].0.total_cmp(&frontier[b].0));
            let Some((likelihood, parent, yes)) = likeliest.map(|index| frontier.swap_remove(index)) else { return };
            if likelihood < MIN_CHANCE || held > MAX_INSTRUCTIONS_AHEAD {
                return;
            }
            (chance, next) = (likelihood, parent.after(yes, context));
        }
    }

    /// The candidates on the paths that are still possible.
    pub fn possible(self: &Rc<Self>, ledger: &Ledger, context: &Context) -> FxHashSet<Digest> {
        let (mut digests, mut pending) = (FxHashSet::default(), vec![self.clone()]);
        while let Some(branch) = pending.pop() {
            digests.extend([branch.question.node.digest(), branch.question.before.current.digest()]);
            let answer = ledger.answer(&branch.question, context.search).ok();
            let open = [false, true].into_iter().filter(|&yes| answer.is_none_or(|answer| answer == yes));
            pending.extend(open.filter_map(|yes| branch.next[usize::from(yes)].get()?.clone()));
        }
        digests
    }
}
