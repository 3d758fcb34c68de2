//! Checks or reduces one case in a child of this program, so that nothing a case does can stop the batch.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::cases::Case;
use super::record::{self, Failure, Point, Record, Reduction, Status};
use crate::input;
use crate::oracle::Spec;
use crate::process::{Command, Exit, Output};
use crate::spirv::tools::{Style, disassemble};

const MODULE: &str = "reduced.spv";
const REPORT: &str = "report";
const LOG_LINES: usize = 60;
const ASSEMBLY_LINES: usize = 600;
const LINE_CHARACTERS: usize = 400;
const HEADER_BYTES: usize = 20;

/// The parts of `check --json` that a batch uses.
#[derive(Deserialize)]
struct Checked {
    instructions_before: usize,
    reason: Option<String>,
    log: String,
    modules: Vec<CheckedModule>,
}

#[derive(Deserialize)]
struct CheckedModule {
    module: String,
    failure: Option<Failure>,
}

/// The parts of a reduction's `--json` that a batch uses.
#[derive(Deserialize)]
struct Reduced {
    stopped: String,
    oracle_calls: u64,
    history: Vec<Point>,
}

/// One run of the reducer on a case.
pub struct Order<'a> {
    pub spec: Spec,
    pub results: &'a Path,
    pub flags: &'a [OsString],
    pub jobs: usize,
    pub budget: Option<Duration>,
    pub timeout: Option<Duration>,
}

/// `None` if it was stopped from outside, which says nothing about the case.
fn run(arguments: &[OsString], spec: &Spec, timeout: Option<Duration>) -> Result<Option<Output>> {
    let mut command = Command::new(std::env::current_exe()?);
    let output = command.args(arguments).arg("--json").args(spec.to_flags()).whole_stdout().timeout(timeout).run()?;
    Ok(Some(output).filter(|output| !matches!(output.exit, Exit::TimedOut | Exit::Cancelled | Exit::Code(130))))
}

fn complaint(output: &Output) -> anyhow::Error {
    let stderr = String::from_utf8_lossy(&output.stderr);
    let from = if stderr.starts_with("error: ") { Some(0) } else { stderr.find("\nerror: ").map(|at| at + 1) };
    match from {
        Some(from) => anyhow!(clip(&stderr[from + "error: ".len()..], LOG_LINES)),
        None => anyhow!("spirv-shrink {}\n{}", output.exit, clip(&stderr, LOG_LINES)),
    }
}

/// Fills in how the case fails, unless `timeout` passes first.
pub fn triage(case: &Case, spec: &Spec, timeout: Option<Duration>, record: &mut Record) -> Result<()> {
    let Some(output) = run(&["check".into(), case.path.clone().into()], spec, timeout)? else { return Ok(()) };
    let checked: Checked = serde_json::from_slice(&output.stdout).map_err(|_| complaint(&output))?;
    let log = clip(&checked.log, LOG_LINES);
    ensure!(output.exit != Exit::Code(2), "the oracle cannot tell: {}\n{log}", checked.reason.unwrap_or_default());
    let mut failing =
        (1..).zip(checked.modules).filter_map(|(number, each)| Some((number, each.module, each.failure?)));
    let (module, mut failure) = failing.next().map(|(number, _, failure)| (number, failure)).unzip();
    record.module = module;
    record.also_failing = failing.map(|(_, label, failure)| format!("{label}: {}", failure.title())).collect();
    if let Some(failure) = failure.as_mut().filter(|failure| failure.kind == "script") {
        let folder = case.path.parent().unwrap_or(&case.path);
        let word = |word| Path::new(word).strip_prefix(folder).unwrap_or(Path::new(word)).display().to_string();
        failure.script = Some(spec.script.iter().map(word).collect::<Vec<_>>().join(" "));
    }
    record.status = if failure.is_some() { Status::Fails } else { Status::Passes };
    (record.instructions, record.failure, record.log) = (Some(checked.instructions_before), failure, log);
    Ok(())
}

/// Runs the reducer, which carries on from its journal.
fn run_reducer(case: &Case, record: &Record, order: &Order, more: &[OsString]) -> Result<Option<Output>> {
    let output = order.results.join(record::folder_of(case)).join(MODULE);
    let mut arguments = vec![case.path.clone().into(), "-o".into(), output.into(), format!("-j{}", order.jobs).into()];
    arguments.extend(order.budget.map(|budget| format!("--budget={}", budget.as_secs_f64()).into()));
    arguments.extend(record.module.map(|number| format!("--module={number}").into()));
    run(&[&arguments, order.flags, more].concat(), &order.spec, order.timeout)
}

/// Reports on the result that `record` holds. Returns the report's folder, or `None` if it was stopped.
pub fn report(case: &Case, record: &Record, order: &Order, anonymize: bool) -> Result<Option<String>> {
    let folder = record::folder_of(case).join(REPORT);
    let mut flags = vec!["--report".into(), order.results.join(&folder).into()];
    flags.extend(anonymize.then(|| "--anonymize".into()));
    match run_reducer(case, record, order, &flags)? {
        Some(output) if !output.succeeded() => Err(complaint(&output).context("no report")),
        output => Ok(output.map(|_| folder.display().to_string())),
    }
}

/// `None` if it was stopped: its journal and best module are on disk all the same.
pub fn reduce(case: &Case, record: &Record, order: &Order) -> Result<Option<Reduction>> {
    let (results, folder, earlier) = (order.results, record::folder_of(case), record.reduction.as_ref());
    let module = folder.join(MODULE);
    // An older report would describe an older result.
    let _ = fs::remove_dir_all(results.join(&folder).join(REPORT));
    let Some(output) = run_reducer(case, record, order, &[])? else { return Ok(None) };
    fs::write(results.join(&folder).join("log.txt"), &output.stderr)?;
    let reduced: Reduced = serde_json::from_slice(&output.stdout).map_err(|_| complaint(&output))?;

    let path = results.join(&module);
    let result = input::load(&path)?.pop().context("the result holds no module")?.module;
    let launch = fs::read(path.with_extension("launch.toml")).unwrap_or_default();
    let digest = Sha256::new().chain_update(&result.to_bytes()[HEADER_BYTES..]).chain_update(launch).finalize();
    let assembly = disassemble(&result, Style::Readable).unwrap_or_else(|error| format!("; {error:#}"));
    let (seconds, calls) = earlier.map_or((0.0, 0), |earlier| (earlier.seconds, earlier.oracle_calls));
    Ok(Some(Reduction {
        instructions: result.instructions().len(),
        finished: reduced.stopped == "finished",
        seconds: seconds + output.elapsed.as_secs_f64(),
        oracle_calls: calls + reduced.oracle_calls,
        module: module.display().to_string(),
        report: None,
        anonymized: false,
        digest: hex::encode(digest),
        kernels: result.entry_points().map(|entry| entry.name).collect(),
        assembly: clip(&assembly, ASSEMBLY_LINES),
        history: continued(earlier, reduced.history),
    }))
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
