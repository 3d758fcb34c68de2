//! The tree of questions that may come next, grown along its likeliest paths.

use std::cell::OnceCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::answers::{Answer, Answers, Task};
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
    /// By answer. `None` inside means that the search ends there.
    next: [OnceCell<Option<Rc<Branch>>>; 4],
}

impl Branch {
    pub fn new(question: Question) -> Rc<Self> {
        Rc::new(Self { question, losses: OnceCell::new(), next: Default::default() })
    }

    pub fn after(&self, answer: Answer, context: &Context) -> Option<Rc<Self>> {
        let grow = || self.question.answered(answer, context).ask(context).map(Self::new);
        self.next[answer as usize].get_or_init(grow).clone()
    }
}

pub struct Planner {
    last_repeats: u32,
    forecast: Forecast,
    /// The candidates whose verdicts the forecast has yet to learn from.
    awaited: FxHashMap<Digest, Rc<Losses>>,
}

impl Planner {
    pub fn new(last_repeats: u32) -> Self {
        Self { last_repeats, forecast: Forecast::default(), awaited: FxHashMap::default() }
    }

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
        let mut frontier: Vec<(f64, Rc<Branch>, Answer)> = Vec::new();
        let (mut chance, mut next, mut held) = (1.0, Some(root.clone()), 0);
        loop {
            if let Some(branch) = next {
                let node = &branch.question.node;
                held += node.size.instructions;
                match answers.answer(&branch.question, context.search) {
                    Ok(answer) => frontier.push((chance, branch, answer)),
                    Err(task) => {
                        tasks.extend(tasks.iter().all(|planned| planned.id() != task.id()).then_some(task));
                        if tasks.len() >= count {
                            return tasks;
                        }
                        let losses = branch.losses.get_or_init(|| Rc::new(Losses::of(&branch.question, context)));
                        self.awaited.entry(*node.digest()).or_insert_with(|| losses.clone());
                        let yes = self.forecast.chance_of_yes(losses);
                        frontier.push((chance * (1.0 - yes), branch.clone(), Answer::No));
                        frontier.push((chance * yes, branch, Answer::Yes));
                    }
                }
            }
            let likeliest = (0..frontier.len()).max_by(|&a, &b| frontier[a].0.total_cmp(&frontier[b].0));
            let Some((likelihood, parent, answer)) = likeliest.map(|index| frontier.swap_remove(index)) else {
                return tasks;
            };
            if likelihood < MIN_CHANCE || held > INSTRUCTIONS_AHEAD_PER_JOB * context.search.jobs {
                return tasks;
            }
            (chance, next) = (likelihood, parent.after(answer, context));
            // Only a module that is known to fail is repeated, since a miss makes the failure flaky.
            let best = &parent.question.before.best;
            if next.is_none() && answer != Answer::Yes && answers.is_yes(best.digest()) == Some(true) {
                let is_new = |task: &Task| tasks.iter().all(|planned| planned.id() != task.id());
                let repeats: Vec<_> = answers.missing_repeats(best, self.last_repeats).filter(is_new).collect();
                tasks.extend(repeats);
            }
        }
    }
}
