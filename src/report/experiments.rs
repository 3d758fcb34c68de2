//! The runs that a report can do without: the search for a twin, each of the target's variants, and the workarounds.

use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;

use super::case::Case;
use super::oracle::{Deadline, ReportOracle};
use super::twin::{self, Twin};
use crate::launch::Candidate;
use crate::oracle::{Finding, Kind};
use crate::spirv::Gate;
use crate::targets::{Change, Variant};

const MOST_WORKAROUNDS: usize = 2;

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
    /// Of the cures, the cheapest that the original module passes with too, and those before them that it does not.
    workarounds: Vec<Workaround>,
    not_for_the_original: Vec<String>,
}

#[derive(Serialize)]
struct Workaround {
    setting: String,
    runs: u32,
}

impl Experiments {
    pub fn run(
        case: &Case,
        original: &Candidate,
        oracle: &ReportOracle,
        gate: &Gate,
        deadline: &Deadline,
        jobs: usize,
    ) -> Result<Self> {
        // The twin comes first because it mostly takes the fewest runs.
        let twin = twin::find(case, oracle, gate, deadline)?;
        let (mut remedies, cures) = remedies(case, oracle, deadline, jobs)?;
        for change in cures.into_iter().filter(|change| !matches!(change, Change::Device(_))) {
            if remedies.workarounds.len() == MOST_WORKAROUNDS {
                break;
            }
            // With all of the original's settings, and not only those that the result needs.
            let (config, setting) = oracle.pinned.config().changed(change)?;
            match oracle.confirm(&config, original, deadline).unwrap_or_default() {
                Some(0) => remedies.not_for_the_original.push(setting),
                runs => remedies.workarounds.extend(runs.map(|runs| Workaround { setting, runs })),
            }
        }
        Ok(Self { twin, remedies, finished: !deadline.has_refused() })
    }
}

/// Also returns the cures as changes, the cheapest first.
fn remedies(case: &Case, oracle: &ReportOracle, deadline: &Deadline, jobs: usize) -> Result<(Remedies, Vec<Change>)> {
    // The user's own settings tell which back end builds it, even if the result needs none of them.
    let given = oracle.pinned.config();
    let variants = given.target.variants(&given.settings, case.failure.kind == Kind::LaunchError)?;
    let ask = |(order, Variant { change, may_be_ignored })| {
        let (config, label) =
            case.config.changed(change).ok().filter(|(config, _)| config.flags() != case.config.flags())?;
        Some((order, change, label, may_be_ignored, oracle.experiment(Some(&config), &case.candidate, deadline).ok()??))
    };
    let in_time = variants.into_iter().enumerate().take_while(|_| deadline.allows_another());
    let pool = rayon::ThreadPoolBuilder::new().num_threads(jobs).build()?;
    let mut answers: Vec<_> = pool.install(|| in_time.par_bridge().filter_map(ask).collect());
    answers.sort_by_key(|&(order, ..)| order);
    let (mut remedies, mut cures) = (Remedies::default(), Vec::new());
    for (_, change, label, may_be_ignored, finding) in answers {
        match finding {
            Finding::Clean => {
                remedies.cures.push(label);
                cures.push(change);
            }
            Finding::Fails(_) if may_be_ignored => {}
            Finding::Fails(_) => remedies.no_effect.push(label),
            _ => remedies.changes.push(label),
        }
    }
    Ok((remedies, cures))
}
