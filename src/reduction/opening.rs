//! How a job begins: from where its journal left off, or from the input.

use anyhow::{Result, ensure};
use sha2::{Digest as _, Sha256};

use super::journal::{Journal, Premise};
use super::paths::Paths;
use super::start::{self, Pinned};
use super::subject::{self, Subject};
use super::{Event, Job, output, validity};
use crate::launch::Candidate;
use crate::oracle::Oracle;
use crate::spirv::{self, Gate};

/// The runs that an earlier result gets to fail again.
const STEADY_TRIES: u32 = 6;
const FLAKY_TRIES: u32 = 40;

/// Leaves the journal ready for verdicts about the subject that it returns, with any result that is on record.
pub fn open(
    job: &Job,
    paths: &Paths,
    gate: &Gate,
    journal: &mut Journal,
    tell: &mut dyn FnMut(Event),
) -> Result<(Pinned, Option<Candidate>)> {
    let mut subjects = subject::load(&job.input, &job.spec, job.module.as_deref())?;
    let mut spent = 0;
    if let Some(premise) = journal.premise().filter(|_| !job.fresh).cloned() {
        let index = subjects.iter().position(|subject| subject.label == premise.label);
        let index = index.or((subjects.len() == 1).then_some(0));
        match index {
            Some(index) if Identity::of(job, &subjects[index])?.is_that_of(&premise) => {
                let Subject { spec, candidate: input, .. } = &subjects[index];
                let oracle = Oracle::resume(spec, input, premise.failure.clone(), premise.outcome.clone())?;
                let is_flaky = premise.misses > 0 || journal.has_missed();
                let tries = if is_flaky { FLAKY_TRIES } else { STEADY_TRIES }.max(spec.tries.unwrap_or(0));
                let earlier = output::on_record(paths, journal, &input.module);
                if oracle.fails_within(tries, earlier.as_ref().unwrap_or(input), &job.interrupt)? {
                    let pinned = resume(subjects.swap_remove(index), oracle, premise, tell);
                    let (count, path) = (journal.verdicts(), paths.journal.display());
                    tell(Event::Note(format!("resuming from {count} verdicts in {path}; --fresh discards them")));
                    return Ok((pinned, earlier));
                }
                spent = oracle.calls();
                tell(Event::Note("the earlier result no longer fails, so this run starts from the input".into()));
            }
            _ => {
                let is_input = |subject: &Subject| premise.input == Some(hex::encode(subject.candidate.digest()));
                let changed = match subjects.iter().any(is_input) {
                    true => "a flag, a program or a variable of the oracle",
                    false => "the input or its launch",
                };
                tell(Event::Note(format!("{changed} has changed, so this run starts afresh")));
            }
        }
    }
    let (mut pinned, premise) = begin(job, paths, subjects, gate, tell)?;
    if job.input.is_dir() {
        paths.check(&[job.input.join(&premise.label)])?;
    }
    if !job.fresh || journal.premise().is_some_and(|earlier| earlier.job != premise.job) {
        output::keep_previous(paths, journal, tell)?;
    }
    journal.begin(premise)?;
    pinned.other_calls += spent;
    Ok((pinned, None))
}

fn resume(subject: Subject, oracle: Oracle, premise: Premise, tell: &mut dyn FnMut(Event)) -> Pinned {
    let mut pinned = Pinned { subject, oracle, misses: premise.misses, other_calls: 0 }.announced(tell);
    let module = &mut pinned.subject.candidate.module;
    if let Some((repaired, _)) = premise.repair.and_then(|_| spirv::repair(module)) {
        *module = repaired;
    }
    pinned
}

fn begin(
    job: &Job,
    paths: &Paths,
    subjects: Vec<Subject>,
    gate: &Gate,
    tell: &mut dyn FnMut(Event),
) -> Result<(Pinned, Premise)> {
    // Taken first, because an oracle may change the files that they cover.
    let identities = subjects.iter().map(|subject| Ok((subject.label.clone(), Identity::of(job, subject)?)));
    let identities = identities.collect::<Result<Vec<_>>>()?;
    let mut pinned = start::pin(subjects, tell)?;
    let Pinned { subject, oracle, misses, .. } = &mut pinned;
    job.options.selection()?.check(&subject.candidate.module)?;
    let instructions = subject.candidate.module.instructions().len();
    let repair = validity::repair(&mut subject.candidate, gate, oracle, &job.interrupt, tell)?;
    ensure!(!job.interrupt.is_cancelled(), "interrupted");
    let (label, Identity { job, libraries, input }) =
        identities.into_iter().find(|(label, _)| *label == subject.label).expect("it is one of them");
    let (failure, outcome) = (oracle.failure().clone(), oracle.outcome().clone());
    let premise = Premise {
        job,
        libraries: Some(libraries),
        input: Some(input),
        label,
        instructions,
        failure,
        outcome,
        misses: *misses,
        repair,
        shares_stem: paths.shares_stem,
    };
    Ok((pinned, premise))
}

/// As a [`Premise`] has them.
struct Identity {
    job: String,
    libraries: String,
    input: String,
}

impl Identity {
    fn of(job: &Job, subject: &Subject) -> Result<Self> {
        let (input, [oracle, libraries]) = (subject.candidate.digest(), subject.spec.identity_in_parts()?);
        let job = Sha256::new().chain_update(input).chain_update(oracle).chain_update(job.options.route()).finalize();
        Ok(Self { job: hex::encode(job), libraries: hex::encode(libraries), input: hex::encode(input) })
    }

    fn is_that_of(&self, premise: &Premise) -> bool {
        self.job == premise.job && premise.libraries.as_ref().is_none_or(|libraries| *libraries == self.libraries)
    }
}
