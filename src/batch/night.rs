//! The order of work: triage every case, then reduce the smallest of each group, then the others.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use rayon::prelude::*;
use sha2::{Digest, Sha256};

use super::cases::Case;
use super::record::{Record, Status};
use super::worker::{self, Order};
use crate::oracle::Spec;
use crate::process::Cancel;

/// How long a reduction may overrun the total budget to confirm its result and write its report.
const GRACE: Duration = Duration::from_secs(120);
/// Less time than this is not worth starting a reduction for.
const LEAST_BUDGET: Duration = Duration::from_millis(100);

pub struct Settings {
    /// Resolved. A case's own oracle file overrides it key by key.
    pub oracle: Spec,
    /// Passed on to each reduction.
    pub flags: Vec<OsString>,
    pub jobs: usize,
    pub budget: Option<Duration>,
    pub case_budget: Option<Duration>,
    pub per_group: Option<usize>,
    pub reports: bool,
}

pub struct Night<'a> {
    pub settings: &'a Settings,
    pub cases: &'a [Case],
    /// Absolute.
    pub results: &'a Path,
    pub started: Instant,
    pub interrupt: &'a Cancel,
    pub say: &'a (dyn Fn(String) + Sync),
}

/// A case to reduce. Its rank is the number of smaller cases in its group.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Job {
    rank: usize,
    instructions: Option<usize>,
    case: usize,
    report: bool,
}

impl Night<'_> {
    /// A record for each case. `Err` only if results cannot be stored.
    pub fn run(&self) -> Result<Vec<Record>> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.settings.jobs).build()?;
        pool.install(|| {
            let identities = Mutex::default();
            let triage = |case| self.triage(case, &identities);
            let mut records = self.cases.par_iter().with_max_len(1).map(triage).collect::<Result<Vec<_>>>()?;
            // The first round shares the budget, so that one slow group cannot leave the others with nothing.
            let leaders: Vec<_> = self.plan(&records).into_iter().filter(|job| job.rank == 0).collect();
            self.reduce_all(&leaders, true, &mut records)?;
            let mut tried = BTreeSet::from_iter(leaders.into_iter().filter(|_| self.settings.budget.is_none()));
            loop {
                let jobs: Vec<_> = self.plan(&records).into_iter().filter(|&job| tried.insert(job)).collect();
                if jobs.is_empty() {
                    return Ok(records);
                }
                self.reduce_all(&jobs, false, &mut records)?;
            }
        })
    }

    fn time_left(&self) -> Option<Duration> {
        self.settings.budget.map(|budget| budget.saturating_sub(self.started.elapsed()))
    }

    fn is_over(&self) -> bool {
        self.interrupt.is_cancelled() || self.time_left().is_some_and(|left| left < LEAST_BUDGET)
    }

    fn spec(&self, case: &Case) -> Result<Spec> {
        let own = case.oracle_file.as_deref().map(Spec::read).transpose()?;
        Ok(own.unwrap_or_default().or(self.settings.oracle.clone()))
    }

    /// Changes with the flags, the scripts and the compiler. Opening an oracle runs its tools, so each is opened once.
    fn identity(&self, spec: &Spec, known: &Mutex<BTreeMap<String, String>>) -> Result<String> {
        let mut known = known.lock().map_err(|_| anyhow!("a worker has failed"))?;
        let identity = known.entry(spec.to_toml()).or_insert_with(|| {
            // Such a case is a dump or a capture, and the installed IGC is behind either.
            let implied = Spec { oracle: Some("ocloc".to_owned()), ..Spec::default() };
            let oracle = spec.clone().or(implied).identity().unwrap_or_default();
            let flags = self.settings.flags.join("\0".as_ref());
            hex::encode(Sha256::digest([&oracle, spec.to_toml().as_bytes(), flags.as_encoded_bytes()].concat()))
        });
        Ok(identity.clone())
    }

    fn triage(&self, case: &Case, identities: &Mutex<BTreeMap<String, String>>) -> Result<Record> {
        let mut record = Record::not_run(case);
        let spec = self.spec(case);
        if let Ok(spec) = &spec {
            record.oracle = self.identity(spec, identities)?;
            let settled = |earlier: &Record| earlier.oracle == record.oracle && earlier.status != Status::Error;
            if let Some(earlier) = Record::read(self.results, case, &record.input).filter(settled) {
                return Ok(Record { error: None, ..earlier });
            }
        }
        if self.is_over() {
            return Ok(record);
        }
        Record::retract(self.results, case);
        if let Err(error) = spec.and_then(|spec| worker::triage(case, &spec, self.time_left(), &mut record)) {
            (record.status, record.error) = (Status::Error, Some(format!("{error:#}")));
        }
        if self.interrupt.is_cancelled() || record.status == Status::NotRun {
            return Ok(Record::not_run(case));
        }
        record.write(self.results, case)?;
        let outcome = record.failure.as_ref().map(|failure| failure.title()).or(record.error.clone());
        (self.say)(format!("{}: {}", record.name, outcome.as_deref().unwrap_or("passes")));
        Ok(record)
    }

    /// What is left to do, most wanted first. A case that could not be reduced gives its place to the next.
    fn plan(&self, records: &[Record]) -> Vec<Job> {
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (case, record) in records.iter().enumerate().filter(|(_, record)| record.error.is_none()) {
            if let Some(failure) = &record.failure {
                groups.entry(failure).or_default().push((record.instructions, case));
            }
        }
        let mut jobs = Vec::new();
        for mut members in groups.into_values() {
            members.sort();
            members.truncate(self.settings.per_group.unwrap_or(usize::MAX));
            for (rank, (instructions, case)) in members.into_iter().enumerate() {
                let (report, record) = (self.settings.reports && rank == 0, &records[case]);
                let wanted = match &record.reduction {
                    Some(done) if done.finished => report && done.report.is_none(),
                    _ => self.case_time_left(record).is_none_or(|left| !left.is_zero()),
                };
                jobs.extend(wanted.then_some(Job { rank, instructions, case, report }));
            }
        }
        jobs.sort();
        jobs
    }

    fn case_time_left(&self, record: &Record) -> Option<Duration> {
        let spent = match &record.reduction {
            Some(done) if done.finished => return None,
            Some(begun) => Duration::try_from_secs_f64(begun.seconds).unwrap_or_default(),
            None => Duration::ZERO,
        };
        Some(self.settings.case_budget?.saturating_sub(spent))
    }

    fn reduce_all(&self, jobs: &[Job], share_budget: bool, records: &mut [Record]) -> Result<()> {
        let workers = self.settings.jobs.min(jobs.len()).max(1);
        let waiting = AtomicUsize::new(jobs.len());
        let reduce = |job: &Job| {
            let turns = waiting.fetch_sub(1, Ordering::Relaxed).div_ceil(workers);
            let share = self.time_left().map(|left| if share_budget { left / turns as u32 } else { left });
            let budget = [share, self.case_time_left(&records[job.case])].into_iter().flatten().min();
            let order = Order {
                flags: &self.settings.flags,
                jobs: self.settings.jobs / workers,
                budget: budget.map(|budget| budget.max(LEAST_BUDGET)),
                timeout: self.time_left().map(|left| left + GRACE),
                report: job.report,
            };
            Ok((job.case, self.reduce(&self.cases[job.case], records[job.case].clone(), &order)?))
        };
        let done: Vec<_> =
            jobs.iter().take_while(|_| !self.is_over()).par_bridge().map(reduce).collect::<Result<_>>()?;
        done.into_iter().for_each(|(case, record)| records[case] = record);
        Ok(())
    }

    fn reduce(&self, case: &Case, mut record: Record, order: &Order) -> Result<Record> {
        if let Some(earlier) = record.reduction.as_mut().filter(|earlier| earlier.report.is_some()) {
            earlier.report = None;
            record.write(self.results, case)?;
        }
        match self.spec(case).and_then(|spec| worker::reduce(case, &spec, self.results, order, &record)) {
            _ if self.interrupt.is_cancelled() => return Ok(record),
            Ok(None) => return Ok(record),
            Ok(Some(reduction)) => {
                let (before, after) = (record.instructions.unwrap_or_default(), reduction.instructions);
                let ending = if reduction.finished { "" } else { ", when its time ran out" };
                (self.say)(format!("{}: {before} -> {after} instructions{ending}", record.name));
                record.reduction = Some(reduction);
            }
            Err(error) => {
                (self.say)(format!("{}: {error:#}", record.name));
                record.error = Some(format!("{error:#}"));
                // If only the report failed, the journal gives the result again at almost no cost.
                if order.report && !self.is_over() {
                    return self.reduce(case, record, &Order { report: false, ..*order });
                }
            }
        }
        record.write(self.results, case)?;
        Ok(record)
    }
}
