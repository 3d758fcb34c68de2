//! Checks or reduces one case in a child of this program, so that nothing a case does can stop the batch.

use std::ffi::OsString;
use std::fs;
use std::mem::take;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use sha2::{Digest, Sha256};

use super::cases::Case;
use super::layout::{self, LOG, MODULE, REPORT};
use super::record::{Checked, Failure, Record, Reduction, Status};
use super::results::Results;
use super::setup::FilesRead;
use crate::oracle::{Flags, Kind, Named};
use crate::process::{Command, Exit, Output};
use crate::reduction::Options;
use crate::reduction::releases::Releases;
use crate::reduction::summary::{self, CheckSummary, ErrorSummary, ModuleSummary, Point, Stopped, Summary};
use crate::spirv::tools::{Style, disassemble};
use crate::{input, report};

const LOG_LINES: usize = 60;
const ASSEMBLY_LINES: usize = 600;
const LINE_CHARACTERS: usize = 400;
const HEADER_BYTES: usize = 20;
const CANNOT_TELL: Exit = Exit::Code(2);
const INTERRUPTED: Exit = Exit::Code(130);

/// `None` if it was stopped from outside, which says nothing about the case.
fn run(arguments: &[OsString], flags: &Flags, timeout: Option<Duration>) -> Result<Option<Output>> {
    let mut command = Command::new(std::env::current_exe()?);
    let output = command
        .args(arguments)
        .args(["--json", "--for-batch"])
        .args(flags.to_words())
        .whole_stdout()
        .timeout(timeout)
        .run()?;
    Ok(Some(output).filter(|output| !matches!(output.exit, Exit::TimedOut | Exit::Cancelled | INTERRUPTED)))
}

/// The child's own error message, or else how it ended.
fn complaint(output: &Output) -> anyhow::Error {
    let last_line = output.stdout.rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
    match serde_json::from_slice(last_line) {
        Ok(ErrorSummary { error }) => anyhow!(clip(&error, LOG_LINES)),
        Err(_) => {
            anyhow!("spirv-shrink {}\n{}", output.exit, clip(&String::from_utf8_lossy(&output.stderr), LOG_LINES))
        }
    }
}

/// The record `not_run`, filled in with how the case fails. `None` if it was stopped.
pub fn check(case: &Case, flags: &Flags, timeout: Option<Duration>, not_run: &Record) -> Result<Option<Record>> {
    let Some(output) = run(&["check".into(), case.path.clone().into()], flags, timeout)? else { return Ok(None) };
    let checked: CheckSummary = serde_json::from_slice(&output.stdout).map_err(|_| complaint(&output))?;
    let log = clip(&checked.log, LOG_LINES);
    let mut record = Record { log, ..not_run.clone() };
    record.evidence.takes_turns = checked.takes_turns;
    if output.exit == CANNOT_TELL {
        let error =
            format!("the oracle cannot tell: {}\n{}", checked.chosen.reason.unwrap_or_default(), take(&mut record.log));
        return Ok(Some(Record { status: Status::Error, error: Some(error), ..record }));
    }
    (record.status, record.instructions) = (Status::Passes, Some(checked.chosen.instructions_before));
    record.evidence.files_read = FilesRead::now(checked.files_read.into_iter().map(|file| file.0).collect());
    record.evidence.limits =
        format!("timeout {:?}, memory {:?}", flags.timeout, flags.memory_limit.map(|limit| limit.bytes));
    record.evidence.limits.extend(flags.launch_timeout.map(|seconds| format!(", launch timeout {seconds}")));
    record.evidence.reason = checked.chosen.reason;

    for module in checked.modules {
        let ModuleSummary { module: label, number, status, mut failure, guilt, reason, digest, settings, .. } = module;
        let Some((digest, settings)) = digest.zip(settings).filter(|_| status != summary::Status::CannotTell) else {
            record.evidence.unchecked.push(format!("{label}: {}", clip(&reason.unwrap_or_default(), LOG_LINES)));
            continue;
        };
        if let Some((failure, cause)) = failure.as_mut().zip(guilt.cause) {
            (failure.name.signature, failure.tells_cause) = (cause, true);
        }
        let tells_cause = failure.as_ref().is_some_and(|found| found.tells_cause);
        let wandering_fault = failure.as_ref().and_then(|found| found.wandering_fault.clone());
        let failure = failure.map(|found| Failure {
            script: (found.name.kind == Kind::Script).then(|| script_name(case, flags)),
            name: found.name,
        });
        match &failure {
            Some(failure) if record.failure.is_some() => {
                record.also_failing.push(format!("{label}: {}", failure.title()))
            }
            Some(_) => (record.status, record.module, record.failure) = (Status::Fails, number, failure.clone()),
            None => {}
        }
        record.evidence.modules.push(Checked {
            digest,
            settings,
            failure,
            tells_cause,
            wandering_fault,
            guilty_pass: guilt.guilty_pass,
        });
    }
    record.evidence.unchecked.extend(checked.not_checked);
    Ok(Some(record))
}

/// The script's words, with paths relative to the folder of cases so that they are the same in every checkout.
fn script_name(case: &Case, flags: &Flags) -> String {
    let cases = case.path.parent().unwrap_or(&case.path);
    let relative = |word: &Path| word.strip_prefix(cases).unwrap_or(word).display().to_string();
    flags.script.iter().map(Path::new).map(relative).collect::<Vec<_>>().join(" ")
}

/// One run of the reducer on a case. It carries on from the case's journal.
pub struct Reducer<'a> {
    pub case: &'a Case,
    pub flags: Flags,
    pub results: &'a Results<'a>,
    pub options: &'a Options,
    pub attachments: &'a [PathBuf],
    pub releases: &'a [PathBuf],
    pub jobs: usize,
    /// After this long it stops by itself.
    pub budget: Option<Duration>,
    /// After this long it is killed.
    pub timeout: Option<Duration>,
}

impl Reducer<'_> {
    /// The absolute path of one of the case's results.
    fn path(&self, name: &str) -> PathBuf {
        self.results.path(self.case, name)
    }

    /// The same path as a record has it.
    fn stored_path(&self, name: &str) -> String {
        layout::folder_of(&self.case.entry).join(name).display().to_string()
    }

    fn run(&self, record: &Record, report_flags: &[OsString]) -> Result<Option<Output>> {
        let (input, output) = (self.case.path.clone(), self.path(MODULE));
        let mut arguments = vec![input.into(), "-o".into(), output.into(), format!("-j{}", self.jobs).into()];
        arguments.extend(self.budget.map(|budget| format!("--budget={}", budget.as_secs_f64()).into()));
        arguments.extend(record.module.map(|number| format!("--module={number}").into()));
        run(&[&arguments, &self.options.to_words(), report_flags].concat(), &self.flags, self.timeout)
    }

    /// Reports on the result that `record` holds. Returns the report's folder, or `None` if it was stopped too soon.
    pub fn report(&self, record: &Record, anonymize: bool) -> Result<Option<String>> {
        let folder = self.path(REPORT);
        let mut words = vec!["--report".into(), folder.clone().into()];
        words.extend(self.attachments.iter().flat_map(|file| ["--attach".into(), file.into()]));
        // A case may have an oracle of its own.
        let releases = self.releases.iter().filter(|_| Releases::apply_to(&self.flags));
        words.extend(releases.flat_map(|ocloc| ["--releases".into(), ocloc.into()]));
        words.extend(anonymize.then(|| "--anonymize".into()));
        if let Some(output) = self.run(record, &words)?.filter(|output| !output.succeeded()) {
            return Err(complaint(&output).context("no report"));
        }
        // A report that was stopped during its experiments lacks only those.
        Ok(report::is_in(&folder).then(|| self.stored_path(REPORT)))
    }

    /// `None` if it was stopped: its journal and best module are on disk all the same.
    pub fn reduce(&self, record: &Record) -> Result<Option<Reduction>> {
        let Some(output) = self.run(record, &[])? else { return Ok(None) };
        self.results.write_for(self.case, LOG, &output.stderr)?;
        let reduced: Summary = serde_json::from_slice(&output.stdout).map_err(|_| complaint(&output))?;

        let path = self.path(MODULE);
        let result = input::load(&path)?.pop().context("the result holds no module")?.module;
        let launch = fs::read(path.with_extension("launch.toml")).unwrap_or_default();
        let digest = Sha256::new().chain_update(&result.to_bytes()[HEADER_BYTES..]).chain_update(launch).finalize();
        let assembly = disassemble(&result, Style::Readable).unwrap_or_else(|error| format!("; {error:#}"));
        let earlier = record.reduction.as_ref();
        let (seconds, calls) = earlier.map_or((0.0, 0), |earlier| (earlier.seconds, earlier.oracle_calls));
        Ok(Some(Reduction {
            instructions: result.instructions().len(),
            finished: reduced.stopped == Stopped::Finished,
            seconds: seconds + output.elapsed.as_secs_f64(),
            oracle_calls: calls + reduced.oracle_calls,
            module: self.stored_path(MODULE),
            report: None,
            anonymized: false,
            digest: hex::encode(digest),
            cause: reduced
                .guilt
                .cause
                .map(|signature| Failure { name: Named { signature, ..reduced.failure }, script: None }),
            guilty_pass: reduced.guilt.guilty_pass,
            kernels: result.entry_points().map(|entry| entry.name).collect(),
            assembly: clip(&assembly, ASSEMBLY_LINES),
            history: continued(earlier, reduced.history),
        }))
    }
}

/// A resumed run counts its calls from 0 and replays the sizes that were reached before.
fn continued(earlier: Option<&Reduction>, history: Vec<Point>) -> Vec<Point> {
    let Some(earlier) = earlier else { return history };
    let progress = history.into_iter().filter(|point| point.instructions < earlier.instructions);
    let shifted = progress.map(|point| Point { oracle_calls: earlier.oracle_calls + point.oracle_calls, ..point });
    earlier.history.iter().copied().chain(shifted).collect()
}

/// At most `limit` lines, from the start and the end.
fn clip(text: &str, limit: usize) -> String {
    let mut lines: Vec<String> = text.trim_end().lines().map(|line| format!("{line:.LINE_CHARACTERS$}")).collect();
    if lines.len() > limit {
        let left_out = limit / 2..lines.len() - limit / 2;
        lines.splice(left_out.clone(), [format!("[{} lines left out]", left_out.len())]);
    }
    lines.join("\n")
}
