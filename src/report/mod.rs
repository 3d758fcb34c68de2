//! The folder that a maintainer can use without spirv-shrink.

mod anonymize;
mod bundle;
mod case;
mod folder;
mod host;
mod issue;
mod listing;
mod lit;
mod quote;
mod remedies;
mod repro;
mod template;
mod twin;
mod witness;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::launch::Candidate;
use crate::oracle::Spec;
use crate::process;
use crate::reduction::{Event, Job, Reduced, Shown};
use case::Case;
use repro::Runner;
use witness::Witness;

pub struct Report {
    pub folder: PathBuf,
    pub anonymize: bool,
}

impl Report {
    /// Refuses before the job what [`Self::write`] would refuse after it.
    pub fn check(&self, job: &Job) -> Result<()> {
        let links = !job.spec.clone().resolve()?.link.is_empty();
        ensure!(
            !(self.anonymize && links),
            "--anonymize cannot clean the modules of --link; join them with spirv-link first"
        );
        folder::check(&self.folder, &[job.sources()?, vec![job.output.clone()]].concat())
    }

    /// Writes the report on a job that was not interrupted, and adds it and its cost to the summary.
    pub fn write(&self, job: &Job, reduced: &mut Reduced, tell: &mut dyn FnMut(Event)) -> Result<()> {
        tell(Event::Note(format!("writing the report to {}", self.folder.display())));
        let (started, calls, draft) = (std::time::Instant::now(), reduced.oracle.calls(), process::scratch()?);
        let witness = Witness::new(&reduced.oracle, &reduced.summary, &job.interrupt);
        let (case, spec) = Case::new(&witness, &reduced.result, self.anonymize, tell)?;
        let spec = self.write_repro(&case, &spec, &witness, draft.path(), tell)?;
        let lit = (case.runner == Runner::Ocloc).then(|| lit::test(&case, &spec)).flatten();
        let invalid = reduced.gate.inspect(&case.candidate.module, &job.interrupt)?;
        let findings = issue::Findings {
            remedies: remedies::find(&witness, &case.candidate, job.options.jobs())?,
            twin: twin::write(&case, &witness, &reduced.gate, draft.path())?,
            invalid: invalid.map(|finding| finding.message),
            has_lit: lit.is_some(),
        };
        let issue = issue::render(&case, &spec, &reduced.summary, &findings)?;
        let texts = [
            ("issue.md", Some(issue)),
            ("module.spvasm", case.assembly),
            ("test.spvasm", lit),
            ("log.txt", Some(case.log)),
        ];
        for (name, text) in texts {
            text.filter(|text| !text.is_empty()).map(|text| fs::write(draft.path().join(name), text)).transpose()?;
        }
        ensure!(!job.interrupt.is_cancelled(), "interrupted");
        folder::publish(draft.path(), &self.folder)?;
        let other_calls = witness.other_calls.into_inner();
        let summary = &mut reduced.summary;
        summary.report = Some(Shown::new(&self.folder));
        summary.needed_names = self.anonymize.then_some(case.needed);
        summary.report_calls = reduced.oracle.calls() - calls + other_calls;
        summary.oracle_calls += summary.report_calls;
        summary.seconds += started.elapsed().as_secs_f64();
        Ok(())
    }

    /// Writes all that `repro.sh` needs and tries it. Returns the oracle as the report has it.
    fn write_repro(
        &self,
        case: &Case,
        spec: &Spec,
        witness: &Witness,
        draft: &Path,
        tell: &mut dyn FnMut(Event),
    ) -> Result<Spec> {
        let Candidate { module, launch } = &case.candidate;
        fs::write(draft.join("module.spv"), module.to_bytes())?;
        launch.iter().try_for_each(|launch| launch.write(&draft.join("launch.toml"), module))?;
        let anchored = bundle::anchored(spec, launch.is_some(), draft)?;
        let mut spec = bundle::with_copies(&anchored, draft, self.anonymize)?;
        if case.runner == Runner::Host {
            host::write(case, &spec, draft)?;
        }
        repro::write(case, &spec, None, witness, draft)?;
        let mut objection = repro::objection(witness, draft)?;
        if objection.is_some() && !self.anonymize && matches!(case.runner, Runner::Script | Runner::Command) {
            tell(Event::Warning("the oracle does not work away from its own folder, so repro.sh runs it there".into()));
            spec = anchored;
            repro::write(case, &spec, Some(&std::env::current_dir()?), witness, draft)?;
            objection = repro::objection(witness, draft)?;
        }
        if let Some(objection) = objection {
            tell(Event::Warning(format!(
                "repro.sh should exit 1 here, so check it before you send it; it {objection}"
            )));
        }
        if self.anonymize && draft.join(bundle::FILES).exists() {
            tell(Event::Warning(format!(
                "read the copies in {} before you send them: their code is unchanged",
                bundle::FILES
            )));
        }
        Ok(spec)
    }
}
