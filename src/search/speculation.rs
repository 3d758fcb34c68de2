//! The tree of questions that may come next, grown along its likeliest paths.

use std::cell::OnceCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::answers::{Answers, Task};
use super::forecast::{Forecast, Losses};
use super::state::{Context, Question};
use crate::launch::Digest;

/// Speculative candidates are held in memory, so a huge module gets few of them.
const INSTRUCTIONS_AHEAD_PER_JOB: usize = 100_000;
/// A path this unlikely is not worth a core.
const MIN_CHANCE: f64 = 0.005;

pub struct Branch {
    pub question: Question,
    losses: OnceCell<Rc<Losses>>,
    /// After no, and after yes. `None` inside means that the search ends there.
    next: [OnceCell<Option<Rc<Branch>>>; 2],
}

impl Branch {
    pub fn new(question: Question) -> Rc<Self> {
        Rc::new(Self { question, losses: OnceCell::new(), next: Default::default() })
    }

    pub fn after(&self, yes: bool, context: &Context) -> Option<Rc<Self>> {
        let grow = || self.question.answered(yes, context).ask(context).map(Self::new);
        self.next[usize::from(yes)].get_or_init(grow).clone()
    }
}

#[derive(Default)]
pub struct Planner {
    forecast: Forecast,
    /// The candidates whose verdicts the forecast has yet to learn from.
    awaited: FxHashMap<Digest, Rc<Losses>>,
}

impl Planner {
    /// Up to `count` tasks that the search is likeliest to need, likeliest first. The first is needed for certain.
    pub fn plan(&mut self, root: &Rc<Branch>, count: usize, answers: &Answers, context: &Context) -> Vec<Task> {
        self.awaited.retain(|digest, losses| {
            answers.is_yes(digest).map(|yes| self.forecast.learn(losses.clone(), yes)).is_none()
        });
        // Cancelled candidates never get a verdict, and each holds on to a list as long as its module.
        if self.awaited.len() > 16 * count {
            self.awaited.clear();
        }
        let mut tasks: Vec<Task> = Vec::new();
        let mut frontier: Vec<(f64, Rc<Branch>, bool)> = Vec::new();
        let (mut chance, mut next, mut held) = (1.0, Some(root.clone()), 0);
        loop {
            if let Some(branch) = next {
                let node = &branch.question.node;
                held += node.size.instructions;
                let yes = match answers.answer(&branch.question, context.search) {
                    Ok(yes) => f64::from(u8::from(yes)),
                    Err(task) => {
                        tasks.extend(tasks.iter().all(|planned| planned.id() != task.id()).then_some(task));
                        if tasks.len() == count {
                            return tasks;
                        }
                        let losses = branch.losses.get_or_init(|| Rc::new(Losses::of(&branch.question, context)));
                        self.awaited.entry(*node.digest()).or_insert_with(|| losses.clone());
                        self.forecast.chance_of_yes(losses)
                    }
                };
                frontier.extend([(chance * (1.0 - yes), branch.clone(), false), (chance * yes, branch, true)]);
            }
            let likeliest = (0..frontier.len()).max_by(|&a, &b| frontier[a].0.total_cmp(&frontier[b].0));
            let Some((likelihood, parent, yes)) = likeliest.map(|index| frontier.swap_remove(index)) else {
                return tasks;
            };
            if likelihood < MIN_CHANCE || held > INSTRUCTIONS_AHEAD_PER_JOB * context.search.jobs {
                return tasks;
            }
            (chance, next) = (likelihood, parent.after(yes, context));
        }
    }
}
