//! What makes the failure go away: each of IGC's usual switches, tried alone.

use anyhow::Result;
use rayon::prelude::*;

use super::witness::Witness;
use crate::launch::Candidate;
use crate::oracle::{Kind, Showing, Spec};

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
/// One of each generation. An ocloc that does not know one refuses it, and it is left out.
const DEVICES: [&str; 7] = ["tgllp", "dg2", "pvc", "mtl", "bmg", "lnl", "ptl"];

#[derive(Default)]
pub struct Remedies {
    pub cures: Vec<String>,
    pub changes: Vec<String>,
    pub no_effect: Vec<String>,
}

pub fn find(witness: &Witness, candidate: &Candidate, jobs: usize) -> Result<Remedies> {
    let mut variants = variants(witness.oracle.spec())?;
    if witness.oracle.failure().kind == Kind::LaunchError {
        // Only the SIMD width and the registers bear on what a driver agrees to launch.
        variants.retain(|(label, _)| !label.starts_with("IGC_") || label.contains("SIMD") || label.contains("GRF"));
    }
    let ask = |(label, spec): (String, Spec)| Some((label, witness.examine(Some(&spec), candidate).ok()?.showing));
    let pool = rayon::ThreadPoolBuilder::new().num_threads(jobs).build()?;
    let mut remedies = Remedies::default();
    for (label, showing) in pool.install(|| variants.into_par_iter().filter_map(ask).collect::<Vec<_>>()) {
        match showing {
            Showing::Clean => remedies.cures.push(label),
            Showing::Same(_) => remedies.no_effect.push(label),
            _ => remedies.changes.push(label),
        }
    }
    Ok(remedies)
}

fn variants(spec: &Spec) -> Result<Vec<(String, Spec)>> {
    let (mut variants, options) = (Vec::new(), spec.options.as_deref().unwrap_or_default());
    let target = spec.oracle.as_deref().filter(|&name| name != "interpreter");
    if let Some(target) = target {
        let flag = if target == "level-zero" { "-ze-opt-disable" } else { "-cl-opt-disable" };
        let without = options.split(' ').filter(|&word| word != flag).collect::<Vec<_>>().join(" ");
        let (label, options) = if without == options {
            (flag.into(), format!("{options} {flag}"))
        } else {
            (format!("no {flag}"), without)
        };
        variants.push((label, Spec { options: Some(options.trim().into()), ..spec.clone() }));
    }
    let is_offline = matches!(target, Some("ocloc" | "igc-replay"));
    // A script's "no" may mean any other failure, so it cannot vouch for a clean build.
    if is_offline
        || spec.script.is_empty() && spec.target()?.files().iter().any(|file| file.to_string_lossy().contains("libigc"))
    {
        let own = if options.contains("-vc-codegen") { &VECTOR_SWITCHES[..] } else { &SCALAR_SWITCHES };
        for (name, value) in own.iter().chain(&COMMON_SWITCHES).filter_map(|switch| switch.split_once('=')) {
            let variant = Spec { env: vec![(format!("IGC_{name}"), value.into())], ..Spec::default() };
            variants.push((format!("IGC_{name}={value}"), variant.or(spec.clone())));
        }
    }
    for device in DEVICES.into_iter().filter(|&device| is_offline && device != spec.device.as_deref().unwrap_or("dg2"))
    {
        variants.push((format!("-device {device}"), Spec { device: Some(device.into()), ..spec.clone() }));
    }
    variants.retain(|(_, variant)| variant != spec);
    Ok(variants)
}
