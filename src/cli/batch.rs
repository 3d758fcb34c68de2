//! `spirv-shrink batch DIR [ORACLE] -o DIR`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::interrupt::INTERRUPT;
use crate::batch::cases::{self, Shard};
use crate::batch::{BatchRun, Budget, Results, Settings, Summary, merge, pages};
use crate::oracle::OracleArgs;
use crate::passes::Selection;
use crate::reduction::releases::Releases;
use crate::reduction::{self, Options};
use crate::report;

const SEVERAL_MACHINES: &str = "Several machines";
const EXAMPLES: &str = "\
Each module file or sub-folder of DIR is a case. <case>.toml, or oracle.toml in a sub-folder, overrides the ORACLE flags.

Examples:
  spirv-shrink batch cases --oracle ocloc -o tonight --budget 21600 --baseline last-night
  spirv-shrink batch cases --oracle ocloc -o part-2 --shard 2/4
  spirv-shrink batch cases -o tonight --merge part-*";

/// Check a folder of cases, group them by failure, and reduce them
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The folder of cases
    #[arg(value_name = "DIR")]
    cases: PathBuf,
    /// The folder for results; the same command picks up where it stopped
    #[arg(short, long, value_name = "DIR", required_unless_present = "count")]
    output: Option<PathBuf>,
    /// Stop the whole run after this long
    #[arg(long, value_name = "SECONDS", value_parser = reduction::seconds)]
    budget: Option<Duration>,
    /// Spend at most this long on reducing one case, over all runs
    #[arg(long, value_name = "SECONDS", value_parser = reduction::seconds)]
    case_budget: Option<Duration>,
    /// Reduce only the N smallest cases of each group; 0 only checks them [default: all]
    #[arg(long, value_name = "N")]
    per_group: Option<usize>,
    /// Let cases' oracle files name commands, libraries, any variable or option, and files outside the case
    #[arg(long)]
    trust_cases: bool,
    /// An earlier night's results, against which groups are new, known or fixed
    #[arg(long, value_name = "DIR")]
    baseline: Option<PathBuf>,
    /// Write no report for each group
    #[arg(long)]
    no_reports: bool,
    /// Keep names, source text and paths out of the reports; the other results keep theirs
    #[arg(long, conflicts_with = "no_reports")]
    anonymize: bool,
    /// Copy this file into each report, such as a helper that the script needs; repeatable
    #[arg(long, value_name = "FILE", conflicts_with = "no_reports")]
    attach: Vec<PathBuf>,
    #[command(flatten)]
    releases: Releases,
    /// Print summary.json
    #[arg(long)]
    json: bool,
    /// Take every Nth case from the Ith on, counting from 1, and leave the summary to --merge
    #[arg(long, value_name = "I/N", help_heading = SEVERAL_MACHINES)]
    shard: Option<Shard>,
    /// Run nothing: summarise what shards left in the -o folder, or in these folders
    #[arg(long, value_name = "DIR", num_args = 0.., conflicts_with = "shard", help_heading = SEVERAL_MACHINES)]
    merge: Option<Vec<PathBuf>>,
    /// Print the number of cases, and run nothing
    #[arg(long, conflicts_with = "merge", help_heading = SEVERAL_MACHINES)]
    count: bool,
    #[command(flatten)]
    oracle: OracleArgs,
    #[command(flatten)]
    options: Options,
}

pub fn main(args: Args) -> Result<ExitCode> {
    let (started, (mut cases, left_out)) = (Instant::now(), cases::find(&args.cases)?);
    let Some(output) = args.output.as_deref().filter(|_| !args.count) else {
        super::print(format!("{}\n", cases.len()))?;
        return Ok(ExitCode::SUCCESS);
    };
    let baseline = args.baseline.as_deref().map(Summary::read).transpose()?;
    let settings = args.merge.is_none().then(|| settings(&args)).transpose()?;
    let results = Results::open(output, &args.cases, &say)?;
    for folder in left_out.iter().filter(|folder| folder.canonicalize().is_ok_and(|folder| folder != results.root)) {
        say(format!("{} is left out, since it holds the results of a batch", folder.display()));
    }
    if let Some(baseline) = &args.baseline {
        ensure!(
            !baseline.canonicalize()?.starts_with(&results.root),
            "this run would replace its own baseline; give -o another folder"
        );
    }
    if let Some(shard) = args.shard {
        cases = shard.select(cases);
    }
    let _claim = results.claim(args.shard.is_some() || args.merge.is_some())?;
    let records = match &settings {
        Some(settings) => {
            let budget = Budget { started, total: args.budget };
            let used_to_fail = baseline.iter().flat_map(Summary::open_modules).collect();
            BatchRun {
                settings,
                cases: &cases,
                used_to_fail,
                results: &results,
                budget,
                interrupt: &INTERRUPT,
                say: &say,
            }
            .run()?
        }
        None => merge(&cases, &results, args.merge.as_deref().unwrap_or_default())?,
    };
    // A shard takes the baseline only to know which modules need more runs.
    let summary = Summary::new(&records, baseline.as_ref().filter(|_| args.shard.is_none()));
    let mut lines = summary.lines(output);
    if args.shard.is_none() {
        pages::write(&summary, &results)?;
        lines.push(format!("The overview is {}", output.join("index.html").display()));
    }
    let text: String = lines.iter().map(|line| one_line(line) + "\n").collect();
    if args.json {
        super::say(text.trim_end());
    }
    super::print(if args.json { summary.to_json()? } else { text })?;
    Ok(ExitCode::SUCCESS)
}

/// A mistake in the flags would spoil every case, so it ends the run before the first.
fn settings(args: &Args) -> Result<Settings> {
    let oracle = args.oracle.load()?;
    if let Some(target) = oracle.target() {
        target.open(&oracle.settings()).context("the oracle on the command line cannot run")?;
    }
    Selection::new(&args.options.passes, &args.options.skip_passes, &[])?;
    report::check_attachments(&args.attach)?;
    args.releases.check(&oracle)?;
    ensure!(
        args.releases.oclocs.is_empty() || !args.no_reports,
        "--releases goes into the reports; leave --no-reports out"
    );
    Ok(Settings {
        releases: args.releases.oclocs.clone(),
        oracle,
        trusts_cases: args.trust_cases,
        is_shard: args.shard.is_some(),
        options: args.options.clone(),
        jobs: args.options.jobs(),
        case_budget: args.case_budget,
        per_group: args.per_group,
        reports: !args.no_reports,
        anonymize: args.anonymize,
        attachments: args.attach.clone(),
    })
}

fn say(text: String) {
    super::say(one_line(text.lines().next().unwrap_or_default()));
}

/// Case names and compilers' messages must not steer the terminal.
fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}
