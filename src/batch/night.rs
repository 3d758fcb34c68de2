//! The order of work: triage every case, reduce the smallest of each group, then the others, then report.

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
use super::summary::partition;
use super::worker::{self, Order};
use crate::oracle::Spec;
use crate::process::Cancel;

/// How long the last confirmations and reports may overrun the total budget.
const GRACE: Duration = Duration::from_secs(120);
/// The part of the total budget that reductions leave for reports.
const REPORTS_PART: f64 = 0.1;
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
    pub anonymize: bool,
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
                    break;
                }
                self.reduce_all(&jobs, false, &mut records)?;
            }
            if self.settings.reports {
                self.report_all(&mut records)?;
            }
            Ok(records)
        })
    }

    /// For checks and reductions.
    fn time_left(&self) -> Option<Duration> {
        let part = if self.settings.reports { REPORTS_PART } else { 0.0 };
        self.settings.budget.map(|budget| (budget - budget.mul_f64(part)).saturating_sub(self.started.elapsed()))
    }

    /// Until whatever still runs is killed.
    fn timeout(&self) -> Option<Duration> {
        self.settings.budget.map(|budget| budget.saturating_add(GRACE).saturating_sub(self.started.elapsed()))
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
                let finished = records[case].reduction.as_ref().is_some_and(|reduction| reduction.finished);
                let wanted = !finished && self.case_time_left(&records[case]).is_none_or(|left| !left.is_zero());
                jobs.extend(wanted.then_some(Job { rank, instructions, case }));
            }
        }
        jobs.sort();
        jobs
    }

    fn case_time_left(&self, record: &Record) -> Option<Duration> {
        let spent = record.reduction.as_ref().and_then(|begun| Duration::try_from_secs_f64(begun.seconds).ok());
        Some(self.settings.case_budget?.saturating_sub(spent.unwrap_or_default()))
    }

    /// How many of these `tasks` run at once.
    fn workers(&self, tasks: usize) -> usize {
        self.settings.jobs.min(tasks).max(1)
    }

    fn order(&self, case: &Case, workers: usize, budget: Option<Duration>) -> Result<Order<'_>> {
        let (flags, jobs) = (&self.settings.flags, self.settings.jobs / workers);
        Ok(Order { spec: self.spec(case)?, results: self.results, flags, jobs, budget, timeout: self.timeout() })
    }

    fn reduce_all(&self, jobs: &[Job], share_budget: bool, records: &mut [Record]) -> Result<()> {
        let (workers, waiting) = (self.workers(jobs.len()), AtomicUsize::new(jobs.len()));
        let cases = jobs.iter().map(|job| job.case).take_while(|_| !self.is_over());
        self.update(cases, records, |case, record| {
            let turns = waiting.fetch_sub(1, Ordering::Relaxed).div_ceil(workers);
            let share = self.time_left().map(|left| if share_budget { left / turns as u32 } else { left });
            let budget = [share, self.case_time_left(record)].into_iter().flatten().min();
            let order = self.order(case, workers, budget.map(|budget| budget.max(LEAST_BUDGET)))?;
            if record.reduction.as_mut().and_then(|earlier| earlier.report.take()).is_some() {
                record.write(self.results, case)?;
            }
            let Some(reduction) = worker::reduce(case, record, &order)? else { return Ok(None) };
            let (before, after) = (record.instructions.unwrap_or_default(), reduction.instructions);
            let ending = if reduction.finished { "" } else { ", when its time ran out" };
            record.reduction = Some(reduction);
            Ok(Some(format!("{before} -> {after} instructions{ending}")))
        })
    }

    /// Reports on the smallest result of each group, now that groups have merged.
    fn report_all(&self, records: &mut [Record]) -> Result<()> {
        let anonymize = self.settings.anonymize;
        let rank = |&case: &usize| {
            let reduction = records[case].reduction.as_ref()?;
            Some((reduction.instructions, reduction.report.is_none() || reduction.anonymized != anonymize, case))
        };
        let best = partition(records).into_iter().filter_map(|group| group.iter().filter_map(rank).min());
        let wanted: Vec<_> = best.filter(|&(_, lacks_report, _)| lacks_report).map(|(.., case)| case).collect();
        let has_time = |_: &usize| !self.interrupt.is_cancelled() && self.timeout().is_none_or(|left| !left.is_zero());
        self.update(wanted.iter().copied().take_while(has_time), records, |case, record| {
            // With no time to search, the reducer takes up the result that it left.
            let budget = record.reduction.as_ref().filter(|reduction| !reduction.finished).map(|_| Duration::ZERO);
            let report =
                worker::report(case, record, &self.order(case, self.workers(wanted.len()), budget)?, anonymize)?;
            let (Some(report), Some(reduction)) = (report, &mut record.reduction) else {
                return Ok(Some("no time was left for its report; run the batch again".to_owned()));
            };
            (reduction.report, reduction.anonymized) = (Some(report), anonymize);
            Ok(Some("wrote its report".to_owned()))
        })
    }

    /// Works on the cases in parallel, starting them in order, and stores each record with the work's news or error.
    fn update(
        &self,
        cases: impl Iterator<Item = usize> + Send,
        records: &mut [Record],
        work: impl Fn(&Case, &mut Record) -> Result<Option<String>> + Sync,
    ) -> Result<()> {
        let update = |index: usize| {
            let (case, mut record) = (&self.cases[index], records[index].clone());
            let news = work(case, &mut record);
            if !self.interrupt.is_cancelled() {
                let news = news.unwrap_or_else(|error| Some(record.error.insert(format!("{error:#}")).clone()));
                news.into_iter().for_each(|news| (self.say)(format!("{}: {news}", record.name)));
                record.write(self.results, case)?;
            }
            Ok((index, record))
        };
        let updated: Vec<_> = cases.par_bridge().map(update).collect::<Result<_>>()?;
        updated.into_iter().for_each(|(index, record)| records[index] = record);
        Ok(())
    }
}
