//! What makes the failure go away: each of IGC's usual switches, tried alone.

use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;

use super::Case;
use super::experiments::Deadline;
use super::witness::Witness;
use crate::oracle::{DEVICES, Kind, Showing, Spec};
use crate::targets::ocloc::{self, flags};

/// One of IGC's keys with a value, and the first release whose builds honour it. Before that, a release build takes
/// the key and even lists it in a dump, so only the last column of IGC's `igc_flags.h` tells.
type Switch = (&'static str, Release);
type Release = [u32; 3];

const ALWAYS: Release = [0; 3];
/// Those that bear on compute kernels.
const SCALAR_SWITCHES: [Switch; 27] = [
    ("ForceOCLSIMDWidth=8", ALWAYS),
    ("ForceOCLSIMDWidth=16", ALWAYS),
    ("ForceOCLSIMDWidth=32", ALWAYS),
    ("EnableDPEmulation=1", ALWAYS),
    ("DisableAddingAlwaysAttribute=1", ALWAYS),
    ("DisableAddRequiredMemoryFencesPass=1", [2, 6, 0]),
    ("DisableCodeScheduling=1", [2, 15, 0]),
    ("DisableEarlyRemat=1", [1, 0, 10713]),
    ("DisableEuFusion=1", [1, 0, 10713]),
    ("DisableFastMathConstantHandling=1", [1, 0, 15272]),
    ("DisableLateRemat=1", [1, 0, 10713]),
    ("DisableLoopSink=1", [2, 8, 0]),
    ("DisableLoopUnroll=1", [1, 0, 14508]),
    ("DisableMatchRegisterRegion=1", [1, 0, 10713]),
    ("DisableMemOpt=1", [1, 0, 15724]),
    ("DisableMergeAllocasPrivateMemory=1", [2, 11, 0]),
    ("DisableMergeStore=1", [1, 0, 16510]),
    ("DisableOCLScalarizer=1", [2, 1, 0]),
    ("DisablePHIScalarization=1", [2, 1, 0]),
    ("DisablePrefetchToL1Cache=1", [1, 0, 13700]),
    ("DisableRecompilation=1", [1, 0, 12037]),
    ("DisableShrinkArrayAllocaPass=1", [1, 0, 17537]),
    ("DisableSOAPromotion=1", [2, 6, 0]),
    ("disableCompaction=1", ALWAYS),
    ("VISAOptions=-noschedule", ALWAYS),
    ("VISAOptions=-nolvn", ALWAYS),
    ("VISAOptions=-noremat", ALWAYS),
];
const VECTOR_SWITCHES: [Switch; 2] =
    [("VCDisableNonOverlappingRegionOpt=1", ALWAYS), ("VCDisableExtraCoalescing=1", [1, 0, 9933])];
const COMMON_SWITCHES: [Switch; 1] = [("TotalGRFNum=256", [2, 11, 0])];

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

pub fn find(witness: &Witness, case: &Case, deadline: &Deadline, jobs: usize) -> Result<Remedies> {
    let (variants, release) = (variants(&case.spec, case.failure.kind)?, release(case)?);
    let candidate = &case.candidate;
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
            Showing::Same(_) if may_be_ignored(&label, release) => {}
            Showing::Same(_) => remedies.no_effect.push(label),
            _ => remedies.changes.push(label),
        }
    }
    Ok(remedies)
}

/// That of the IGC under test, or the oldest if it is not known.
fn release(case: &Case) -> Result<Release> {
    let described = case.environment.iter().find(|(label, _)| label == "IGC").map(|(_, version)| version.clone());
    let version = described.or(ocloc::igc_version(&case.spec.target()?.files())).unwrap_or_default();
    let mut numbers = version.split(|c: char| !c.is_ascii_digit()).map_while(|digits| digits.parse().ok());
    Ok(ALWAYS.map(|_| numbers.next().unwrap_or(0)))
}

/// Such a switch is still tried, since a debug build honours it, but that it changes nothing says nothing.
fn may_be_ignored(label: &str, release: Release) -> bool {
    let mut switches = SCALAR_SWITCHES.iter().chain(&VECTOR_SWITCHES).chain(&COMMON_SWITCHES);
    switches.any(|&(switch, since)| label.strip_prefix("IGC_") == Some(switch) && release < since)
}

/// The likeliest cures come first, in case time runs out.
fn variants(spec: &Spec, kind: Kind) -> Result<Vec<Variant>> {
    let target = spec.oracle.as_deref();
    let is_offline = spec.is_offline();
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
    let may_matter = |switch: &&str| kind != Kind::LaunchError || switch.contains("SIMD") || switch.contains("GRF");
    let with = |(key, value): (&str, &str)| {
        let name = format!("IGC_{key}");
        let given = spec.env.iter().find(|(own, _)| *own == name && key == "VISAOptions");
        let value = given.map_or(value.into(), |(_, given)| format!("{given} {value}"));
        (format!("{name}={value}"), Spec { env: vec![(name, value)], ..Spec::default() }.or(spec.clone()))
    };
    let switches = back_ends.iter().chain(&COMMON_SWITCHES).map(|&(switch, _)| switch).filter(may_matter);
    switches.filter_map(|switch| switch.split_once('=')).map(with).collect()
}
