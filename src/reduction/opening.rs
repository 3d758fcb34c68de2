//! How a job begins: from where its journal left off, or from the input.

use anyhow::{Result, ensure};
use sha2::{Digest as _, Sha256};

use super::journal::{Journal, Premise};
use super::output::{self, Paths};
use super::start::{self, Pinned, Subject};
use super::{Event, Job, validity};
use crate::launch::Candidate;
use crate::oracle::{Oracle, Verdict};
use crate::spirv::{self, Gate};

/// The runs that an earlier result gets to fail again, from a steady oracle and from one that has missed before.
const TRIES: [u32; 2] = [6, 40];

/// Leaves the journal ready for verdicts about the subject that it returns.
pub fn open(
    job: &Job,
    paths: &Paths,
    gate: &Gate,
    journal: &mut Journal,
    tell: &mut dyn FnMut(Event),
) -> Result<Pinned> {
    let mut subjects = start::load(&job.input, &job.spec, job.module.as_deref())?;
    let mut spent = 0;
    if let Some(premise) = journal.premise().filter(|_| !job.fresh).cloned() {
        let index = subjects.iter().position(|subject| subject.label == premise.label);
        let index = index.or((subjects.len() == 1).then_some(0));
        match index {
            Some(index) if identity(job, &subjects[index])? == premise.job => {
                let oracle = Oracle::resume(&subjects[index].spec, premise.failure, premise.outcome)?;
                let earlier = output::on_record(paths, oracle.failure().needs_launch, journal);
                let tries = TRIES[usize::from(premise.misses > 0 || journal.has_missed())];
                if fails(job, &oracle, earlier.as_ref().unwrap_or(&subjects[index].candidate), tries)? {
                    let subject = subjects.swap_remove(index);
                    let mut pinned = Pinned { subject, oracle, misses: premise.misses, other_calls: 0 }.announced(tell);
                    let module = &mut pinned.subject.candidate.module;
                    if let Some((repaired, _)) = premise.repair.and_then(|_| spirv::repair(module)) {
                        *module = repaired;
                    }
                    let (count, path) = (journal.verdicts(), paths.journal.display());
                    tell(Event::Note(format!("resuming from {count} verdicts in {path}; --fresh discards them")));
                    return Ok(pinned);
                }
                spent = oracle.calls();
                tell(Event::Note("the earlier result no longer fails, so this run starts from the input".into()));
            }
            _ => tell(Event::Note("the input, the oracle or a setting has changed, so this run starts afresh".into())),
        }
    }
    let mut pinned = begin(job, subjects, gate, journal, tell)?;
    pinned.other_calls += spent;
    Ok(pinned)
}

fn begin(
    job: &Job,
    subjects: Vec<Subject>,
    gate: &Gate,
    journal: &mut Journal,
    tell: &mut dyn FnMut(Event),
) -> Result<Pinned> {
    let identities = subjects.iter().map(|subject| Ok((subject.label.clone(), identity(job, subject)?)));
    let identities = identities.collect::<Result<Vec<_>>>()?;
    let mut pinned = start::pin(subjects, tell)?;
    let Pinned { subject, oracle, misses, .. } = &mut pinned;
    job.options.selection()?.check(&subject.candidate.module)?;
    let instructions = subject.candidate.module.instructions().len();
    let repair = validity::repair(&mut subject.candidate, gate, oracle, &job.interrupt, tell)?;
    ensure!(!job.interrupt.is_cancelled(), "interrupted");
    let (label, job) = identities.into_iter().find(|(label, _)| *label == subject.label).unwrap_or_default();
    let (failure, outcome) = (oracle.failure().clone(), oracle.outcome().clone());
    journal.begin(Premise { job, label, instructions, failure, outcome, misses: *misses, repair })?;
    Ok(pinned)
}

fn identity(job: &Job, subject: &Subject) -> Result<String> {
    let hash = Sha256::new().chain_update(subject.candidate.digest()).chain_update(subject.spec.identity()?);
    Ok(hex::encode(hash.chain_update(job.options.route()).finalize()))
}

fn fails(job: &Job, oracle: &Oracle, candidate: &Candidate, tries: u32) -> Result<bool> {
    for _ in 0..tries {
        if oracle.judge(candidate, &job.interrupt)? == Verdict::Yes {
            return Ok(true);
        }
        ensure!(!job.interrupt.is_cancelled(), "interrupted");
    }
    Ok(false)
}
