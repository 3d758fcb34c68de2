//! The folder that a maintainer can use without spirv-shrink.

mod anonymize;
mod bundle;
mod case;
mod commands;
mod experiments;
mod folder;
mod host;
mod issue;
mod lit;
mod oracle;
mod quote;
mod redact;
mod repro;
mod settings;
mod template;
mod title;
mod twin;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::input::untrusted::is_inside;
use crate::launch::Candidate;
use crate::oracle::Config;
use crate::process;
use crate::reduction::summary::PathText;
use crate::reduction::{Event, Job, Reduced};
use crate::targets::{Guilt, Repro};
pub use bundle::check as check_attachments;
use case::Case;
use experiments::Experiments;
use issue::ReportData;
use oracle::{Deadline, ReportOracle};
use repro::ReproWriter;

pub use folder::remove_unchanged;

pub struct Report {
    pub folder: PathBuf,
    pub anonymize: bool,
    /// The user's files that it holds besides the script.
    pub attachments: Vec<PathBuf>,
    pub experiments: bool,
}

/// Whether a report has been written to `folder`.
pub fn is_in(folder: &Path) -> bool {
    folder.join(folder::ISSUE).is_file()
}

impl Report {
    /// Refuses before the job what [`Self::write`] would refuse after it.
    pub fn check(&self, job: &Job) -> Result<()> {
        ensure!(
            !self.anonymize || job.flags.link.is_empty(),
            "--anonymize cannot clean the modules of --link; join them with spirv-link first"
        );
        bundle::check(&self.attachments)?;
        // An earlier report inside the input's folder is no part of the input.
        let is_within_input = is_inside(&self.folder, &job.input) && !is_inside(&job.input, &self.folder);
        let sources = job.sources().into_iter().filter(|file| !(is_within_input && is_inside(file, &self.folder)));
        folder::check(&self.folder, &sources.chain([job.output.clone()]).collect::<Vec<_>>())
    }

    /// Writes the report on a job that was not interrupted, and adds it and its cost to the summary.
    pub fn write(&self, job: &Job, reduced: &mut Reduced, tell: &mut dyn FnMut(Event)) -> Result<()> {
        tell(Event::Note(format!("writing the report to {}", self.folder.display())));
        let (started, calls_before, draft) = (Instant::now(), reduced.oracle.calls(), process::scratch()?);
        let deadline = Deadline::new(job.budget, Duration::from_secs_f64(reduced.summary.seconds));
        let oracle = ReportOracle::new(reduced, &job.interrupt);
        let case = Case::new(&oracle, reduced, self.anonymize, self.experiments, tell)?;
        write_module(&case, draft.path())?;
        let repro = ReproWriter { case: &case, oracle: &oracle, attachments: &self.attachments, draft: draft.path() };
        let published = repro.write(tell)?;
        let original = reduced.original.restore()?;
        let mut data = ReportData::new(&case, &published, reduced, &original);
        data.invalid = reduced.gate.inspect(&case.candidate.module, &job.interrupt)?.map(|complaint| complaint.message);
        data.has_lit = published.withheld.is_empty() && write_lit_test(&case, &published.config, draft.path())?;
        write_evidence(&case.guilt, draft.path())?;
        let mut publish = |data: &mut ReportData| {
            fs::write(draft.path().join(folder::ISSUE), data.render()?)?;
            ensure!(!job.interrupt.is_cancelled(), "interrupted");
            if let Some(kept) = folder::publish(draft.path(), &self.folder)? {
                let what = "files of the earlier report that may have been edited";
                tell(Event::Note(format!("{what} are kept in {}", kept.display())));
            }
            Ok(())
        };
        // The experiments can take far longer than all the rest, which a kill should not lose.
        publish(&mut data)?;
        if self.experiments {
            data.experiments = Experiments::run(&case, &original, &oracle, &reduced.gate, &deadline, reduced.jobs)?;
            data.experiments.twin.iter().try_for_each(|twin| twin.write(&case, draft.path()))?;
            publish(&mut data)?;
            if !data.experiments.finished {
                let advice = "for all of them, leave --budget out, or give --budget 0 to search no further";
                tell(Event::Note(format!("the budget left no time for some of the report's experiments; {advice}")));
            }
        }

        let report_calls = reduced.oracle.calls() - calls_before + oracle.other_calls();
        let summary = &mut reduced.summary;
        summary.report = Some(PathText::new(&self.folder));
        summary.needed_names = self.anonymize.then_some(case.needed);
        summary.report_calls = report_calls;
        summary.oracle_calls += report_calls;
        summary.seconds += started.elapsed().as_secs_f64();
        Ok(())
    }
}

/// The module in both forms, its launch and its log.
fn write_module(case: &Case, draft: &Path) -> Result<()> {
    let Candidate { module, launch } = &case.candidate;
    fs::write(draft.join("module.spv"), module.to_bytes())?;
    fs::write(draft.join("module.spvasm"), &case.assembly)?;
    if let Some(launch) = launch {
        launch.write(&draft.join("launch.toml"), module)?;
    }
    if !case.log.is_empty() {
        fs::write(draft.join("log.txt"), &case.log)?;
    }
    Ok(())
}

/// The code around the guilty stage.
fn write_evidence(guilt: &Guilt, draft: &Path) -> Result<()> {
    if let Some(lines) = &guilt.machine_code {
        fs::write(draft.join("machine-code.txt"), lines.join("\n") + "\n")?;
    }
    for (stem, code) in [("before", &guilt.given), ("after", &guilt.made)] {
        code.iter().try_for_each(|code| fs::write(draft.join(stem).with_extension(code.extension), &code.text))?;
    }
    Ok(guilt.change().iter().try_for_each(|diff| fs::write(draft.join("pass.diff"), diff))?)
}

/// Says whether there is one.
fn write_lit_test(case: &Case, config: &Config, draft: &Path) -> Result<bool> {
    let Some(test) = matches!(case.repro(config), Repro::Ocloc(_)).then(|| lit::test(case, config)).flatten() else {
        return Ok(false);
    };
    fs::write(draft.join("test.spvasm"), test)?;
    Ok(true)
}
