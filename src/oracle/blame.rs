//! Asks for the stage of the compiler that is to blame for a failure, and says when the evidence is enough.

use std::time::Duration;

use anyhow::Result;

use super::{Evaluator, Failure, Kind};
use crate::igc::trail::{Dumps, EMIT_PASS, Place, Request, Trail};
use crate::launch::{Buffer, Candidate};
use crate::process::Cancel;
use crate::run::Limits;
use crate::targets::Guilt;

/// Blame needs a dump of the module around every pass, so a larger module has to be reduced first. A miscompile's
/// dumps are replayed too.
const MOST_INSTRUCTIONS_REPLAYED: usize = 5000;
const MOST_INSTRUCTIONS_DUMPED: usize = 50_000;
/// Nobody reads the IR of a larger one.
const MOST_INSTRUCTIONS_SHOWN: usize = 2000;
const MOST_VECTOR_INSTRUCTIONS_SHOWN: usize = 200;
/// A build that dumps gets this many times its usual limit, and this much more.
const TIME_WITH_DUMPS: (u32, Duration) = (3, Duration::from_secs(120));
/// A pause between two dumps may be the writing of the second.
const TIME_FOR_A_DUMP: Duration = Duration::from_secs(2);
/// Dumps change the heap, which may hide a crash, and the oldest releases sometimes crash in writing them.
const TRIES: usize = 3;

const STAGES_TIMED: usize = 5;

/// How much is wanted besides the stage's name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Name,
    /// Also [`Guilt::given`].
    Code,
}

impl Failure {
    /// Whether blame for it takes a reasonable time on a module that is not reduced.
    pub fn can_be_blamed_on(&self, instructions: usize) -> bool {
        instructions <= if self.kind.is_miscompile() { MOST_INSTRUCTIONS_REPLAYED } else { MOST_INSTRUCTIONS_DUMPED }
    }
}

impl Evaluator {
    /// For a candidate that shows `failure` here. It is empty if nothing can be shown.
    pub fn blame(&self, failure: &Failure, candidate: &Candidate, detail: Detail, cancel: &Cancel) -> Result<Guilt> {
        let instructions = candidate.module.instructions().len();
        match failure.kind {
            kind if kind.is_miscompile() && self.has_reference() => self.blame_result(candidate, cancel),
            Kind::Crash | Kind::Rejection | Kind::Hang | Kind::Slow
                if !failure.needs_launch
                    && failure.can_be_blamed_on(instructions)
                    && self.config.target.can_dump(&self.config.settings, &*self.runner.tool) =>
            {
                self.blame_build(failure, &candidate.without_launch(), detail, cancel)
            }
            _ => Ok(Guilt::default()),
        }
    }

    fn blame_result(&self, candidate: &Candidate, cancel: &Cancel) -> Result<Guilt> {
        let (config, expected) = (&self.config, self.reference()?.run(candidate, cancel)?.buffers);
        let Some(expected) = expected else { return Ok(Guilt::default()) };
        let first_wrong = |actual: &[Buffer]| {
            Ok(config.first_difference(candidate, &expected, actual)?.map(|found| (found.allocation, found.offset)))
        };
        config.target.blame(&config.settings, candidate, &first_wrong)
    }

    fn blame_build(&self, failure: &Failure, candidate: &Candidate, detail: Detail, cancel: &Cancel) -> Result<Guilt> {
        let usual = self.runner.limits();
        let time_limit = match failure.kind {
            Kind::Hang => usual.timeout,
            _ => self.config.criteria.slower_than.map(Duration::from_secs_f64),
        };
        let timeout = usual.timeout.map(|timeout| timeout * TIME_WITH_DUMPS.0 + TIME_WITH_DUMPS.1);
        let limits = Limits { timeout, memory_bytes: None, cancel: cancel.clone(), ..usual };
        let is_shown = |most| detail == Detail::Code && candidate.module.instructions().len() <= most;
        let keeps_code = is_shown(MOST_INSTRUCTIONS_SHOWN);
        let keeps_vector_code = is_shown(MOST_VECTOR_INSTRUCTIONS_SHOWN) && time_limit.is_none();
        // From the first of these ways that leaves a trail of the same failure.
        let guilt = |ways: &[Dumps]| -> Result<Guilt> {
            for &dumps in ways {
                let request = Request {
                    dumps,
                    keeps_code,
                    keeps_vector_code,
                    patience: time_limit.map(|limit| limit + TIME_FOR_A_DUMP),
                };
                for _ in 0..TRIES {
                    let build = |settings: &_, limits: &_| {
                        let tool = self.config.target.open(settings)?;
                        self.runner.run_with(&*tool, candidate, limits, time_limit.is_some())
                    };
                    let (trail, outcome) = Trail::of(build, &self.config.settings, &limits, &request)?;
                    match (time_limit, Failure::shown_by(&outcome, candidate)) {
                        _ if trail.is_empty() => break,
                        (None, Some(shown)) if failure.covers(&shown) => return Ok(where_it_ended(&trail, failure)),
                        (Some(limit), shown) if shown.as_ref().is_none_or(|shown| shown.kind != Kind::Crash) => {
                            return Ok(where_the_time_went(&trail, limit));
                        }
                        _ => {}
                    }
                }
            }
            Ok(Guilt::default())
        };
        // The rest of a shader dump takes time that would count as a pass's.
        let mut guilty = match time_limit {
            Some(_) => guilt(&[Dumps::LlvmPasses, Dumps::Everything])?,
            None => guilt(&[Dumps::Everything, Dumps::LlvmPasses])?,
        };
        if guilty.suspects == [EMIT_PASS] {
            let inner = guilt(&[Dumps::VisaPasses])?;
            let in_full = |pass: &String| format!("{pass} (in vISA, under {EMIT_PASS})");
            guilty.times.extend(inner.times.iter().map(|(pass, time)| (in_full(pass), *time)));
            if let Some(pass) = &inner.guilty_pass {
                guilty = Guilt { guilty_pass: Some(in_full(pass)), times: guilty.times, ..inner };
            }
        }
        // Where there is a site or a message, that is the better signature: a pass has many bugs.
        let is_in_a_pass = guilty.guilty_pass.as_ref().filter(|pass| !pass.starts_with(Guilt::AFTER));
        let cause = is_in_a_pass.filter(|_| !failure.describe().tells_cause);
        Ok(Guilt { cause: cause.map(|pass| failure.name().in_pass(pass)), ..guilty })
    }
}

fn stage_at(place: &Place) -> Option<String> {
    match place {
        Place::In(pass) => Some(pass.clone()),
        Place::After(pass) => Some(format!("{} {pass}", Guilt::AFTER)),
        Place::Unknown => None,
    }
}

fn guilt_at(trail: &Trail, place: &Place, at_the_end: bool) -> Guilt {
    let (stage, given) = (stage_at(place), trail.code(place, at_the_end));
    let invalid_since = trail.invalid_since.clone().filter(|_| at_the_end);
    Guilt { invalid_since, suspects: stage.iter().cloned().collect(), guilty_pass: stage, given, ..Guilt::default() }
}

fn where_it_ended(trail: &Trail, failure: &Failure) -> Guilt {
    // IGC notes most errors and carries on, so a refusal has a pass only if it ends that pass. Before the first dump
    // of IR, it may also be one of the options.
    let is_beside_the_point = match trail.end() {
        Place::In(pass) => pass == crate::igc::READER && !failure.is_vague(),
        _ => true,
    };
    if failure.kind == Kind::Rejection && is_beside_the_point {
        Guilt::default()
    } else {
        guilt_at(trail, trail.end(), true)
    }
}

/// The slowest stage is to blame if it alone goes over the limit, or takes half of that and most of the time.
fn where_the_time_went(trail: &Trail, limit: Duration) -> Guilt {
    let times = trail.times();
    let total: Duration = times.iter().map(|&(_, time)| time).sum();
    let guilty = times.first().filter(|&&(_, time)| time >= limit || time > total / 2 && time >= limit / 2);
    let longest = times.iter().take_while(|&&(_, time)| time >= total / 20).take(STAGES_TIMED);
    Guilt {
        times: longest.filter_map(|&(place, time)| Some((stage_at(place)?, time.as_secs_f64()))).collect(),
        ..guilty.map(|&(place, _)| guilt_at(trail, place, false)).unwrap_or_default()
    }
}
