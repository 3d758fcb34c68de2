//! The runs that a report can do without: the search for a twin, and each of the target's variants.

use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;

use super::case::Case;
use super::oracle::{Deadline, ReportOracle};
use super::twin::{self, Twin};
use crate::oracle::{Finding, Kind};
use crate::spirv::Gate;
use crate::targets::Variant;

#[derive(Default, Serialize)]
pub struct Experiments {
    pub twin: Option<Twin>,
    remedies: Remedies,
    /// False if some were left out.
    pub finished: bool,
}

/// The variants that were tried, by how it went.
#[derive(Default, Serialize)]
struct Remedies {
    cures: Vec<String>,
    /// It fails in another way, or there is no answer.
    changes: Vec<String>,
    no_effect: Vec<String>,
}

impl Experiments {
    pub fn run(case: &Case, oracle: &ReportOracle, gate: &Gate, deadline: &Deadline, jobs: usize) -> Result<Self> {
        // The twin comes first because it mostly takes the fewest runs.
        let twin = twin::find(case, oracle, gate, deadline)?;
        let remedies = remedies(case, oracle, deadline, jobs)?;
        Ok(Self { twin, remedies, finished: !deadline.has_refused() })
    }
}

fn remedies(case: &Case, oracle: &ReportOracle, deadline: &Deadline, jobs: usize) -> Result<Remedies> {
    let variants = case.config.target.variants(&case.config.settings, case.failure.kind == Kind::LaunchError)?;
    let ask = |(order, Variant { change, may_be_ignored })| {
        let (config, label) =
            case.config.changed(change).ok().filter(|(config, _)| config.flags() != case.config.flags())?;
        Some((order, label, may_be_ignored, oracle.experiment(Some(&config), &case.candidate, deadline).ok()??))
    };
    let in_time = variants.into_iter().enumerate().take_while(|_| deadline.allows_another());
    let pool = rayon::ThreadPoolBuilder::new().num_threads(jobs).build()?;
    let mut answers: Vec<_> = pool.install(|| in_time.par_bridge().filter_map(ask).collect());
    answers.sort_by_key(|&(order, ..)| order);
    let mut remedies = Remedies::default();
    for (_, label, may_be_ignored, finding) in answers {
        match finding {
            Finding::Clean => remedies.cures.push(label),
            Finding::Fails(_) if may_be_ignored => {}
            Finding::Fails(_) => remedies.no_effect.push(label),
            _ => remedies.changes.push(label),
        }
    }
    Ok(remedies)
}
