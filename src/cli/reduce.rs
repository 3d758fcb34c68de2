//! `spirv-shrink INPUT [ORACLE]`.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};

use super::interrupt::INTERRUPT;
use super::progress::Progress;
use crate::oracle::OracleArgs;
use crate::oracle::confidence::Tally;
use crate::reduction::releases::{self, Releases};
use crate::reduction::summary::{Stopped, Summary};
use crate::reduction::{self, Job, Options};
use crate::report::Report;

#[derive(clap::Args)]
pub struct Args {
    /// SPIR-V, OpenCL C, LLVM IR, a zebin, a report or lit test, an IGC shader dump, a recording or an Intercept Layer capture
    #[arg(required = true)]
    input: Option<PathBuf>,
    /// Where the best result so far is kept; text if it ends in .spvasm [default: <input's stem>.min.spv]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Which of the input's modules to take, by number or label, or a recorded launch as launch-N [default: the one that fails]
    #[arg(long, value_name = "WHICH")]
    module: Option<String>,
    /// Stop this run after this long; the same command then carries on
    #[arg(long, value_name = "SECONDS", value_parser = reduction::seconds)]
    budget: Option<Duration>,
    /// Start from the input even if an earlier run can be resumed
    #[arg(long)]
    fresh: bool,
    /// Also write a folder to attach to an issue: its text, a repro script, and what makes the failure go away
    #[arg(long, value_name = "DIR")]
    report: Option<PathBuf>,
    /// Copy this file into the report, such as a helper of the script; repeatable
    #[arg(long, value_name = "FILE", requires = "report")]
    attach: Vec<PathBuf>,
    /// Keep names, source text, paths and needless settings out of the report
    #[arg(long, requires = "report")]
    anonymize: bool,
    /// Leave out of the report the search for a passing twin and for settings that make the failure go away
    #[arg(long, requires = "report")]
    no_experiments: bool,
    #[command(flatten)]
    releases: Releases,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
    /// Log every step of the search
    #[arg(short, long)]
    verbose: bool,
    #[command(flatten)]
    oracle: OracleArgs,
    #[command(flatten)]
    options: Options,
}

pub fn main(args: Args) -> Result<ExitCode> {
    let Args {
        input,
        output,
        module,
        budget,
        fresh,
        report,
        attach,
        anonymize,
        no_experiments,
        releases,
        json,
        verbose,
        oracle,
        options,
    } = args;
    let input = input.context("name the input")?;
    let output = output.map_or_else(|| default_output(&input), Ok)?;
    let (flags, oracle_file) = (oracle.load()?, oracle.file().map(PathBuf::from));
    let interrupt = INTERRUPT.clone();
    let job = Job { input, module, flags, oracle_file, output, options, budget, releases, fresh, interrupt };
    let mut progress = Progress::new(verbose);
    let mut tell = |event| progress.show(event);
    let report = report.map(|folder| Report { folder, anonymize, attachments: attach, experiments: !no_experiments });
    report.iter().try_for_each(|report| report.check(&job))?;
    let mut reduced = job.run(&mut tell)?;
    let report = report.filter(|_| reduced.summary.stopped != Stopped::Interrupted);
    let reported = report.map(|report| report.write(&job, &mut reduced, &mut tell)).transpose();
    drop(progress);
    let summary = reduced.summary;
    if json {
        super::say(describe(&summary));
        super::print(serde_json::to_string(&summary)? + "\n")?;
    } else {
        super::print(describe(&summary) + "\n")?;
    }
    reported.map(|_| ExitCode::SUCCESS)
}

fn default_output(input: &Path) -> Result<PathBuf> {
    let stem = input.file_stem().map(OsString::from).or_else(|| Some(input.canonicalize().ok()?.file_name()?.into()));
    let output = PathBuf::from([stem.unwrap_or("input".into()), ".min.spv".into()].join(OsStr::new("")));
    reduction::ensure_no_link(&output).map(|()| output)
}

fn describe(summary: &Summary) -> String {
    let Summary { instructions_before: before, instructions_after: after, oracle_calls, seconds, .. } = summary;
    let output = summary.output.0.display();
    let mut lines =
        vec![format!("{output}: {before} -> {after} instructions, {oracle_calls} oracle calls, {seconds:.1} s")];
    lines.extend(
        summary.binary.iter().map(|binary| format!("as a binary, which the failure needs: {}", binary.0.display())),
    );
    lines.extend(summary.launch.iter().map(|launch| format!("its launch: {}", launch.0.display())));
    let Tally { runs, reproduced } = summary.reproduction;
    let source = if u64::from(runs) > *oracle_calls { ", as the journal records" } else { "" };
    lines.extend((runs > 0).then(|| format!("it showed the failure in {reproduced} of {runs} final runs{source}")));
    lines.extend(summary.slow_run.iter().map(|run| format!("with the machine to itself, {run}")));
    lines.extend(summary.guilt.guilty_pass.iter().map(|pass| format!("the guilty pass: {pass}")));
    lines.extend(summary.source_lines.first().map(|line| format!("from the source: {}", line.place)));
    lines.extend(summary.broken_rules.first().map(|rule| format!("the result still breaks a rule: {rule}")));
    lines.extend(releases::lines(&summary.releases));
    for other in &summary.other_failures {
        let (failure, module) = (&other.failure, other.module.0.display());
        lines.push(format!("another failure turned up, in {module}: {}: {}", failure.kind, failure.signature));
    }
    lines.extend(summary.report.iter().map(|folder| format!("the report: {}", folder.0.join("issue.md").display())));
    lines.extend(match summary.stopped {
        Stopped::Finished => None,
        Stopped::Budget => Some("the budget is spent; the same command carries on from here".into()),
        Stopped::Interrupted => Some("interrupted; the same command carries on from here".into()),
    });
    lines.join("\n")
}
