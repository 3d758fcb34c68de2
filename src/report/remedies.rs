//! What makes the failure go away: each of IGC's usual switches, tried alone.

use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;

use super::experiments::Deadline;
use super::witness::Witness;
use crate::launch::Candidate;
use crate::oracle::{DEVICES, Kind, Showing, Spec};
use crate::targets::ocloc::flags;

/// Those that release builds honour and that bear on compute kernels, without their `IGC_`.
const SCALAR_SWITCHES: [&str; 27] = [
    "ForceOCLSIMDWidth=8",
    "ForceOCLSIMDWidth=16",
    "ForceOCLSIMDWidth=32",
    "EnableDPEmulation=1",
    "DisableAddingAlwaysAttribute=1",
    "DisableAddRequiredMemoryFencesPass=1",
    "DisableCodeScheduling=1",
    "DisableEarlyRemat=1",
    "DisableEuFusion=1",
    "DisableFastMathConstantHandling=1",
    "DisableLateRemat=1",
    "DisableLoopSink=1",
    "DisableLoopUnroll=1",
    "DisableMatchRegisterRegion=1",
    "DisableMemOpt=1",
    "DisableMergeAllocasPrivateMemory=1",
    "DisableMergeStore=1",
    "DisableOCLScalarizer=1",
    "DisablePHIScalarization=1",
    "DisablePrefetchToL1Cache=1",
    "DisableRecompilation=1",
    "DisableShrinkArrayAllocaPass=1",
    "DisableSOAPromotion=1",
    "disableCompaction=1",
    "VISAOptions=-noschedule",
    "VISAOptions=-nolvn",
    "VISAOptions=-noremat",
];
const VECTOR_SWITCHES: [&str; 2] = ["VCDisableNonOverlappingRegionOpt=1", "VCDisableExtraCoalescing=1"];
const COMMON_SWITCHES: [&str; 1] = ["TotalGRFNum=256"];

/// What was tried, by how it went.
#[derive(Default, Serialize)]
pub struct Remedies {
    cures: Vec<String>,
    /// It fails in another way, or there is no answer.
    changes: Vec<String>,
    no_effect: Vec<String>,
}

/// What the issue calls it, and the oracle with it.
type Variant = (String, Spec);

pub fn find(witness: &Witness, candidate: &Candidate, deadline: &Deadline, jobs: usize) -> Result<Remedies> {
    let variants = variants(witness.oracle.spec(), witness.oracle.failure().kind)?;
    let ask =
        |(order, (label, spec))| Some((order, label, witness.experiment(Some(&spec), candidate, deadline).ok()??));
    let in_time = variants.into_iter().enumerate().take_while(|_| deadline.allows_another());
    let pool = rayon::ThreadPoolBuilder::new().num_threads(jobs).build()?;
    let mut answers: Vec<_> = pool.install(|| in_time.par_bridge().filter_map(ask).collect());
    answers.sort_by_key(|&(order, ..)| order);
    let mut remedies = Remedies::default();
    for (_, label, showing) in answers {
        match showing {
            Showing::Clean => remedies.cures.push(label),
            Showing::Same(_) => remedies.no_effect.push(label),
            _ => remedies.changes.push(label),
        }
    }
    Ok(remedies)
}

/// The likeliest cures come first, in case time runs out.
fn variants(spec: &Spec, kind: Kind) -> Result<Vec<Variant>> {
    let target = spec.oracle.as_deref();
    let is_offline = matches!(target, Some("ocloc" | "igc-replay"));
    let mut variants = Vec::new();
    if target.is_some_and(|name| name != "interpreter") {
        variants.push(optimisation_toggled(spec));
    }
    // A script's "no" may mean any other failure, so it cannot vouch for a clean build.
    if is_offline || spec.script.is_empty() && loads_igc(spec)? {
        variants.extend(switched(spec, kind));
    }
    if is_offline {
        let others = DEVICES.into_iter().filter(|&device| device != flags::device(&spec.settings()));
        let on = |device: &str| (format!("-device {device}"), Spec { device: Some(device.into()), ..spec.clone() });
        variants.extend(others.map(on));
    }
    variants.retain(|(_, variant)| variant != spec);
    Ok(variants)
}

fn loads_igc(spec: &Spec) -> Result<bool> {
    Ok(spec.target()?.files().iter().any(|file| file.to_string_lossy().contains("libigc")))
}

fn optimisation_toggled(spec: &Spec) -> Variant {
    let flag = if spec.oracle.as_deref() == Some("level-zero") { "-ze-opt-disable" } else { "-cl-opt-disable" };
    let given = spec.options.as_deref().unwrap_or_default();
    let without = given.split(' ').filter(|&word| word != flag).collect::<Vec<_>>().join(" ");
    let (label, options) =
        if without == given { (flag.into(), format!("{given} {flag}")) } else { (format!("no {flag}"), without) };
    (label, Spec { options: Some(options.trim().into()), ..spec.clone() })
}

fn switched(spec: &Spec, kind: Kind) -> Vec<Variant> {
    let is_vector = spec.options.as_deref().is_some_and(|options| options.contains("-vc-codegen"));
    let back_ends = if is_vector { &VECTOR_SWITCHES[..] } else { &SCALAR_SWITCHES };
    // Only the SIMD width and the registers bear on what a driver agrees to launch.
    let may_matter = |switch: &&&str| kind != Kind::LaunchError || switch.contains("SIMD") || switch.contains("GRF");
    let with = |(name, value): (&str, &str)| {
        let variant = Spec { env: vec![(format!("IGC_{name}"), value.into())], ..Spec::default() };
        (format!("IGC_{name}={value}"), variant.or(spec.clone()))
    };
    let switches = back_ends.iter().chain(&COMMON_SWITCHES).filter(may_matter);
    switches.filter_map(|switch| switch.split_once('=')).map(with).collect()
}
