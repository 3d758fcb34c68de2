//! How often an oracle agrees with the interpreter on random programs, and what each disagreement reduces to.

#[path = "../tests/cli/support/programs/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use more of it")]
mod programs;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use programs::Program;
use rayon::prelude::*;
use regex::Regex;
use serde_json::Value;

const MISCOMPILES: [&str; 3] = ["wrong-result", "stray-store", "run-timeout"];

/// Writes random programs and runs `spirv-shrink batch` on them. The same command picks up where it stopped.
#[derive(Parser)]
struct Flags {
    /// The number of programs
    #[arg(long, default_value_t = 300)]
    count: u64,
    /// The first seed
    #[arg(long, default_value_t = 0, value_name = "SEED")]
    first: u64,
    #[arg(long, default_value = "xe-emulator", value_name = "NAME")]
    oracle: String,
    #[arg(long, default_value = "ocloc-new", value_name = "PATH")]
    ocloc: PathBuf,
    #[arg(long, default_value = "dg2,pvc,bmg", value_delimiter = ',')]
    devices: Vec<String>,
    /// Holds cases/, all of which are run, and the results in ORACLE-OCLOC-DEVICE/
    #[arg(long, default_value = concat!(env!("CARGO_TARGET_TMPDIR"), "/random-programs"), value_name = "DIR")]
    out: PathBuf,
    /// The spirv-shrink to run
    #[arg(long, default_value = env!("CARGO_BIN_EXE_spirv-shrink"), value_name = "PATH")]
    binary: PathBuf,
    /// Write the cases, and run nothing
    #[arg(long)]
    write_only: bool,
    /// Passed to batch; 0 reduces nothing
    #[arg(long, value_name = "N")]
    per_group: Option<String>,
    /// Passed to batch
    #[arg(long, value_name = "SECONDS")]
    case_budget: Option<String>,
    /// Passed to batch
    #[arg(long)]
    no_reports: bool,
}

fn main() -> Result<()> {
    // Only `cargo bench` passes this; `cargo test --all-targets` runs the program too.
    let (marks, words): (Vec<_>, Vec<_>) = std::env::args_os().partition(|word| word == "--bench");
    if marks.is_empty() {
        return Ok(());
    }
    let flags = Flags::parse_from(words);
    write_cases(&flags)?;
    if flags.write_only {
        return Ok(());
    }
    for device in &flags.devices {
        let results = run_batch(&flags, device)?;
        let summary = serde_json::from_slice(&fs::read(results.join("summary.json"))?)?;
        println!("\n{device}: {}", results.display());
        print_verdicts(&summary);
        print_groups(&summary, &results);
    }
    Ok(())
}

fn write_cases(flags: &Flags) -> Result<()> {
    let cases = flags.out.join("cases");
    let seeds = flags.first..flags.first + flags.count;
    let programs: Vec<_> = seeds.map(|seed| (seed.to_string(), Program::new(seed, &[]))).collect();
    let missing = programs.par_iter().filter(|(name, program)| !program.is_written(&cases.join(name)));
    let levels: Vec<_> = missing.map(|(name, program)| program.write(&cases.join(name)).to_owned()).collect();
    println!("{} programs in {}", programs.len(), cases.display());
    for (level, count) in tally(levels.into_iter()) {
        println!("compiled {count} at {level}");
    }
    let features = programs.iter().flat_map(|(_, program)| &program.features).map(|feature| format!("{feature:?}"));
    let shares =
        tally(features).into_iter().map(|(name, count)| format!("{name} {:.0}%", percent(count, programs.len())));
    println!("features: {}", shares.collect::<Vec<_>>().join(", "));
    Ok(())
}

/// Returns the folder of results.
fn run_batch(flags: &Flags, device: &str) -> Result<PathBuf> {
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let results = flags.out.join(format!("{}-{}-{device}", name(flags.oracle.as_ref()), name(&flags.ocloc)));
    let mut batch = Command::new(&flags.binary);
    batch.arg("batch").arg(flags.out.join("cases")).arg("-o").arg(&results).arg("--ocloc").arg(&flags.ocloc);
    batch.args(["--oracle", &flags.oracle, "--device", device, "--tries", "1"]);
    batch.args(flags.per_group.iter().flat_map(|count| ["--per-group", count]));
    batch.args(flags.case_budget.iter().flat_map(|seconds| ["--case-budget", seconds]));
    batch.args(flags.no_reports.then_some("--no-reports"));
    let status =
        batch.stdout(Stdio::null()).status().with_context(|| format!("cannot run {}", flags.binary.display()))?;
    ensure!(status.success(), "{batch:?} ended with {status}");
    Ok(results)
}

fn print_verdicts(summary: &Value) {
    let cases = items(&summary["cases"]);
    // Ids, offsets and values would make every reason a different one.
    let numbers = Regex::new(r"\b(0x[0-9a-fA-F]+|[0-9]+)\b").unwrap();
    let reason = |case: &Value| {
        let error = case["error"].as_str()?.lines().next()?;
        Some(numbers.replace_all(error.trim_start_matches("the oracle cannot tell: "), "N").into_owned())
    };
    for name in ["agree", "disagree", "compiler fails", "cannot tell", "error", "not run"] {
        let these: Vec<_> = cases.iter().filter(|case| verdict(case, summary) == name).collect();
        println!("  {name:14} {:5} {:5.1}%", these.len(), percent(these.len(), cases.len()));
        for (reason, count) in tally(these.into_iter().filter_map(reason)) {
            println!("    {count:5} {reason}");
        }
    }
}

fn verdict(case: &Value, summary: &Value) -> &'static str {
    let group = items(&summary["groups"]).iter().find(|group| group["id"] == case["group"]);
    match text(&case["status"]) {
        "passes" => "agree",
        "fails" if group.is_some_and(|group| MISCOMPILES.contains(&text(&group["failure"]["kind"]))) => "disagree",
        "fails" => "compiler fails",
        "error" if text(&case["error"]).starts_with("the oracle cannot tell") => "cannot tell",
        "error" => "error",
        _ => "not run",
    }
}

fn print_groups(summary: &Value, results: &Path) {
    for group in items(&summary["groups"]) {
        let (failure, reduction) = (&group["failure"], &group["reduction"]);
        let seeds: Vec<_> = items(&group["cases"]).iter().map(text).collect();
        println!("  {}: {}", text(&failure["kind"]), text(&failure["signature"]));
        println!("    size {}, seeds {}", seeds.len(), seeds.join(" "));
        if let Some(module) = reduction["module"].as_str() {
            println!("    {} instructions in {}", reduction["instructions"], results.join(module).display());
        }
    }
}

/// The most frequent first.
fn tally(names: impl Iterator<Item = String>) -> Vec<(String, usize)> {
    let mut counts = BTreeMap::new();
    names.for_each(|name| *counts.entry(name).or_insert(0) += 1);
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(_, count)| Reverse(count));
    counts
}

fn percent(part: usize, whole: usize) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
