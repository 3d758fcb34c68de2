//! The order of work: triage every case, reduce the smallest of each group, then the others, then report.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{PoisonError, RwLock};
use std::time::{Duration, Instant};

use anyhow::Result;
use rayon::prelude::*;

use super::budget::{self, Budget};
use super::cases::{Case, ensure_plain};
use super::child::{self, Reducer};
use super::group::partition;
use super::record::{Failure, Record, Status};
use super::results::{Results, read_record};
use super::setup::{FilesRead, Identities};
use super::{layout, trust};
use crate::oracle::Flags;
use crate::oracle::confidence::{Confidence, Purpose};
use crate::process::Cancel;
use crate::reduction::Options;

pub struct Settings {
    /// A case's own oracle file overrides it key by key.
    pub oracle: Flags,
    pub trusts_cases: bool,
    pub is_shard: bool,
    /// Passed on to each reduction.
    pub options: Options,
    pub jobs: usize,

    pub case_budget: Option<Duration>,
    pub per_group: Option<usize>,
    pub reports: bool,
    pub anonymize: bool,
    pub attachments: Vec<PathBuf>,
    /// The oclocs that each report compares.
    pub releases: Vec<PathBuf>,
}

pub struct BatchRun<'a> {
    pub settings: &'a Settings,
    pub cases: &'a [Case],
    /// The digest of each module that failed in the baseline, with the size of its group.
    pub used_to_fail: BTreeMap<&'a str, usize>,
    pub results: &'a Results<'a>,
    pub budget: Budget,
    pub interrupt: &'a Cancel,
    pub say: &'a (dyn Fn(String) + Sync),
}

/// A case to reduce. The most wanted sorts first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Task {
    /// The number of smaller cases in its group.
    rank: usize,
    instructions: Option<usize>,
    /// Its index among the cases and the records.
    case: usize,
}

/// How much of the time that is left a reduction may take.
#[derive(Clone, Copy)]
enum Share {
    Even,
    All,
}

impl BatchRun<'_> {
    /// A record for each case. `Err` only if results cannot be stored.
    pub fn run(&self) -> Result<Vec<Record>> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.settings.jobs).build()?;
        pool.install(|| {
            let identities =
                Identities::new(&self.settings.oracle, self.settings.options.to_words(), self.settings.is_shard);
            let machine = RwLock::new(());
            let triage = |case| self.triage(case, &identities, &machine);
            let mut records = self.cases.par_iter().with_max_len(1).map(triage).collect::<Result<Vec<_>>>()?;
            // One case at a time gets all the jobs, and its own reduction knows how many it can use.
            let at_once = if records.iter().any(|record| self.takes_turns(record)) { 1 } else { self.settings.jobs };
            rayon::ThreadPoolBuilder::new().num_threads(at_once).build()?.install(|| {
                self.reduce_all(&mut records)?;
                if self.settings.reports { self.report_all(&mut records) } else { Ok(()) }
            })?;
            Ok(records)
        })
    }

    fn takes_turns(&self, record: &Record) -> bool {
        record.evidence.takes_turns && self.settings.jobs > 1 && !self.settings.options.parallel_script
    }

    /// For checks and reductions.
    fn time_left(&self) -> Option<Duration> {
        self.budget.left(self.settings.reports)
    }

    fn is_over(&self) -> bool {
        self.interrupt.is_cancelled() || self.time_left().is_some_and(|left| left < budget::LEAST_USEFUL)
    }

    fn flags(&self, case: &Case) -> Result<Flags> {
        ensure_plain(&case.path)?;
        let own = case.own_flags()?;
        if !self.settings.trusts_cases {
            trust::screen(case, &own)?;
        }
        own.data_files().try_for_each(|file| ensure_plain(&file))?;
        Ok(own.or(self.settings.oracle.clone()))
    }

    /// The case's earlier record if that still holds, and else a new one.
    fn triage(&self, case: &Case, identities: &Identities, machine: &RwLock<()>) -> Result<Record> {
        let (mut not_run, flags) = (Record::not_run(case), self.flags(case));
        let store = |mut record: Record| {
            record.evidence.setup = Some(identities.setup(flags.as_ref().unwrap_or(&self.settings.oracle)));
            self.results.store(case, &record).map(|()| record)
        };
        if let Ok(flags) = &flags {
            not_run.oracle = identities.of(flags);
            let holds = |earlier: &Record| {
                (&earlier.oracle, &earlier.evidence.companions) == (&not_run.oracle, &not_run.evidence.companions)
                    && !earlier.evidence.files_read.as_ref().is_some_and(FilesRead::have_changed)
                    && matches!(earlier.status, Status::Fails | Status::Passes)
                    && (earlier.evidence.is_retried || self.size_of_old_group(earlier, flags).is_none())
            };
            if let Some(earlier) = read_record(&self.results.root, case, &not_run.input).filter(holds) {
                // A reduction or a report that went wrong gets another try.
                let earlier = Record { error: None, ..earlier };
                return if self.settings.is_shard { store(earlier) } else { Ok(earlier) };
            }
        }
        // No tool runs after an interrupt, so the oracle may only seem to have changed.
        if self.interrupt.is_cancelled() {
            return Ok(not_run);
        }
        // A merge must not take an older answer for this run's, and learns from this what the run was given.
        if self.settings.is_shard || self.results.path(case, layout::RECORD).exists() {
            store(not_run.clone())?;
        }
        if self.is_over() {
            return Ok(not_run);
        }
        let checked = flags.as_ref().map_err(|error| format!("{error:#}"));
        let record = match checked.and_then(|flags| {
            self.check_undisturbed(case, flags, &not_run, machine).map_err(|error| format!("{error:#}"))
        }) {
            _ if self.interrupt.is_cancelled() => return Ok(not_run),
            Ok(None) => return Ok(not_run),
            Ok(Some(checked)) => store(checked)?,
            Err(error) => store(Record { status: Status::Error, error: Some(error), ..not_run })?,
        };
        let outcome = record.failure.as_ref().map(Failure::title).or(record.error.clone());
        (self.say)(format!("{}: {}", record.name, outcome.as_deref().unwrap_or("passes")));
        Ok(record)
    }

    /// If one of the case's modules used to fail and now passes, so that it needs more runs.
    fn size_of_old_group(&self, record: &Record, flags: &Flags) -> Option<usize> {
        let passing = record.evidence.modules.iter().filter(|module| module.failure.is_none()).map(|it| &*it.digest);
        let keys = passing.chain((record.status == Status::Passes).then_some(&*record.input));
        keys.filter_map(|key| self.used_to_fail.get(key).copied()).min().filter(|_| flags.tries.is_none())
    }

    /// A check that others beside it may have spoiled is made again with the machine to itself.
    fn check_undisturbed(
        &self,
        case: &Case,
        flags: &Flags,
        not_run: &Record,
        machine: &RwLock<()>,
    ) -> Result<Option<Record>> {
        let beside_others = machine.read().unwrap_or_else(PoisonError::into_inner);
        let record = self.check(case, flags, not_run)?;
        drop(beside_others);
        if !record.as_ref().is_some_and(|record| self.takes_turns(record)) {
            return Ok(record);
        }
        let _alone = machine.write().unwrap_or_else(PoisonError::into_inner);
        self.check(case, flags, not_run)
    }

    fn check(&self, case: &Case, flags: &Flags, not_run: &Record) -> Result<Option<Record>> {
        let started = Instant::now();
        let Some(mut record) = child::check(case, flags, self.time_left(), not_run)? else { return Ok(None) };
        let Some(modules) = self.size_of_old_group(&record, flags) else { return Ok(Some(record)) };
        let confidence = Confidence::new(flags.tries);
        let done = confidence.runs(Purpose::Pass);
        if let more @ 1.. =
            confidence.runs(Purpose::Fixed { modules, each: started.elapsed() / done }).saturating_sub(done)
        {
            let flags = Flags { tries: Some(more), ..flags.clone() };
            let Some(again) = child::check(case, &flags, self.time_left(), not_run)? else { return Ok(None) };
            record = if again.status == Status::Error { again } else { record.and(again) };
        }
        record.evidence.is_retried = true;
        Ok(Some(record))
    }

    /// Takes the report away before it can go out of date: first from the stored record, and then from the disk.
    fn withdraw_report(&self, case: &Case, record: &mut Record) -> Result<()> {
        if record.reduction.as_mut().and_then(|reduction| reduction.report.take()).is_some() {
            self.results.store(case, record)?;
        }
        crate::report::remove_unchanged(&self.results.path(case, layout::REPORT))
    }

    fn reduce_all(&self, records: &mut [Record]) -> Result<()> {
        // The first round shares the budget, so that one slow group cannot leave the others with nothing.
        let smallest: Vec<_> = self.plan(records).into_iter().filter(|task| task.rank == 0).collect();
        self.reduce(&smallest, Share::Even, records)?;
        // Those that their share cut short get a second turn. With no budget there were no shares.
        let mut tried = BTreeSet::new();
        if self.budget.total.is_none() {
            tried.extend(smallest);
        }
        loop {
            let tasks: Vec<_> = self.plan(records).into_iter().filter(|&task| tried.insert(task)).collect();
            if tasks.is_empty() {
                return Ok(());
            }
            self.reduce(&tasks, Share::All, records)?;
        }
    }

    /// What is left to do, most wanted first. A case that could not be reduced gives its place to the next.
    fn plan(&self, records: &[Record]) -> Vec<Task> {
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (case, record) in records.iter().enumerate().filter(|(_, record)| record.error.is_none()) {
            if let Some(cause) = record.cause() {
                groups.entry(cause).or_default().push((record.instructions, case));
            }
        }
        let mut tasks = Vec::new();
        for mut members in groups.into_values() {
            members.sort();
            members.truncate(self.settings.per_group.unwrap_or(usize::MAX));
            for (rank, (instructions, case)) in members.into_iter().enumerate() {
                let record = &records[case];
                if record.finished_reduction().is_none() && self.case_time_left(record) != Some(Duration::ZERO) {
                    tasks.push(Task { rank, instructions, case });
                }
            }
        }
        tasks.sort();
        tasks
    }

    fn case_time_left(&self, record: &Record) -> Option<Duration> {
        let spent = record.reduction.as_ref().and_then(|begun| Duration::try_from_secs_f64(begun.seconds).ok());
        Some(self.settings.case_budget?.saturating_sub(spent.unwrap_or_default()))
    }

    /// How many of these `tasks` run at once.
    fn workers(&self, tasks: usize) -> usize {
        rayon::current_num_threads().min(tasks).max(1)
    }

    fn reducer<'a>(&'a self, case: &'a Case, workers: usize, budget: Option<Duration>) -> Result<Reducer<'a>> {
        Ok(Reducer {
            case,
            flags: self.flags(case)?,
            results: self.results,
            options: &self.settings.options,
            attachments: &self.settings.attachments,
            releases: &self.settings.releases,
            jobs: self.settings.jobs / workers,
            budget,
            timeout: self.budget.left_with_grace(),
        })
    }

    fn reduce(&self, tasks: &[Task], share: Share, records: &mut [Record]) -> Result<()> {
        let (workers, waiting) = (self.workers(tasks.len()), AtomicUsize::new(tasks.len()));
        let cases = tasks.iter().map(|task| task.case).take_while(|_| !self.is_over());
        self.update(cases, records, |case, record| {
            let turns_left = match share {
                Share::Even => waiting.fetch_sub(1, Ordering::Relaxed).div_ceil(workers) as u32,
                Share::All => 1,
            };
            let limits = [self.time_left().map(|left| left / turns_left), self.case_time_left(record)];
            let budget = limits.into_iter().flatten().min().map(|least| least.max(budget::LEAST_USEFUL));
            let reducer = self.reducer(case, workers, budget)?;
            self.withdraw_report(case, record)?;
            let Some(reduction) = reducer.reduce(record)? else { return Ok(None) };
            let (before, after) = (record.instructions.unwrap_or_default(), reduction.instructions);
            let ending = if reduction.finished { "" } else { ", when its time ran out" };
            record.reduction = Some(reduction);
            Ok(Some(format!("{before} -> {after} instructions{ending}")))
        })
    }

    /// Reports on the smallest result of each group, now that groups have merged.
    fn report_all(&self, records: &mut [Record]) -> Result<()> {
        let anonymize = self.settings.anonymize;
        let lacks_report = |&case: &usize| {
            let reduction = records[case].reduction.as_ref();
            reduction.is_some_and(|reduction| reduction.report.is_none() || reduction.anonymized != anonymize)
        };
        let size = |case: usize| records[case].reduction.as_ref().map_or(usize::MAX, |result| result.instructions);
        // Of equally small results, one that has its report already will do.
        let smallest = |group: Vec<usize>| group.into_iter().min_by_key(|case| (size(*case), lacks_report(case)));
        let wanted: Vec<_> = partition(records).into_iter().filter_map(smallest).filter(lacks_report).collect();
        let has_time = || !self.interrupt.is_cancelled() && self.budget.left_with_grace() != Some(Duration::ZERO);
        self.update(wanted.iter().copied().take_while(|_| has_time()), records, |case, record| {
            // With no time to search, the reducer takes up the result that it left.
            let budget = record.finished_reduction().is_none().then_some(Duration::ZERO);
            let reducer = self.reducer(case, self.workers(wanted.len()), budget)?;
            self.withdraw_report(case, record)?;
            let (Some(report), Some(reduction)) = (reducer.report(record, anonymize)?, &mut record.reduction) else {
                return Ok(Some("no time was left for its report; run the batch again".to_owned()));
            };
            (reduction.report, reduction.anonymized) = (Some(report), anonymize);
            Ok(Some("wrote its report".to_owned()))
        })
    }

    /// Works on the cases in parallel, starting them in order. Stores each record, and says the work's news or error.
    fn update(
        &self,
        cases: impl Iterator<Item = usize> + Send,
        records: &mut [Record],
        work: impl Fn(&Case, &mut Record) -> Result<Option<String>> + Sync,
    ) -> Result<()> {
        let update = |index: usize| {
            let (case, mut record) = (&self.cases[index], records[index].clone());
            let news = work(case, &mut record);
            if self.interrupt.is_cancelled() {
                return Ok((index, record));
            }
            let news = news.unwrap_or_else(|error| {
                record.error = Some(format!("{error:#}"));
                record.error.clone()
            });
            if let Some(news) = news {
                (self.say)(format!("{}: {news}", record.name));
            }
            self.results.store(case, &record)?;
            Ok((index, record))
        };
        for (index, record) in cases.par_bridge().map(update).collect::<Result<Vec<_>>>()? {
            records[index] = record;
        }
        Ok(())
    }
}
