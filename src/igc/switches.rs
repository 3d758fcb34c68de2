//! IGC's switches that often make a failure go away.

use crate::run::{Settings, Variable};

/// One of IGC's keys with a value, and the first release whose builds honour it. Before that, a release build takes
/// the key and even lists it in a dump, so only the last column of IGC's `igc_flags.h` tells.
type Switch = (&'static str, Release);
type Release = [u32; 3];

const ALWAYS: Release = [0; 3];
/// Those that bear on compute kernels. First come those that turn one small optimisation off, then those that turn off
/// one that most kernels gain from, and last those that change how many threads or lanes run.
const SCALAR_SWITCHES: [Switch; 27] = [
    ("DisableMatchRegisterRegion=1", [1, 0, 10713]),
    ("DisableFastMathConstantHandling=1", [1, 0, 15272]),
    ("DisableShrinkArrayAllocaPass=1", [1, 0, 17537]),
    ("DisableMergeAllocasPrivateMemory=1", [2, 11, 0]),
    ("DisablePrefetchToL1Cache=1", [1, 0, 13700]),
    ("DisableMergeStore=1", [1, 0, 16510]),
    ("DisablePHIScalarization=1", [2, 1, 0]),
    ("DisableEarlyRemat=1", [1, 0, 10713]),
    ("DisableLateRemat=1", [1, 0, 10713]),
    ("VISAOptions=-noremat", ALWAYS),
    ("VISAOptions=-nolvn", ALWAYS),
    ("disableCompaction=1", ALWAYS),
    ("DisableLoopSink=1", [2, 8, 0]),
    ("DisableCodeScheduling=1", [2, 15, 0]),
    ("DisableAddingAlwaysAttribute=1", ALWAYS),
    ("DisableSOAPromotion=1", [2, 6, 0]),
    ("DisableRecompilation=1", [1, 0, 12037]),
    ("DisableOCLScalarizer=1", [2, 1, 0]),
    ("DisableMemOpt=1", [1, 0, 15724]),
    ("DisableLoopUnroll=1", [1, 0, 14508]),
    ("VISAOptions=-noschedule", ALWAYS),
    ("DisableEuFusion=1", [1, 0, 10713]),
    ("ForceOCLSIMDWidth=16", ALWAYS),
    ("ForceOCLSIMDWidth=32", ALWAYS),
    ("ForceOCLSIMDWidth=8", ALWAYS),
    ("EnableDPEmulation=1", ALWAYS),
    ("DisableAddRequiredMemoryFencesPass=1", [2, 6, 0]),
];
const VECTOR_SWITCHES: [Switch; 2] =
    [("VCDisableNonOverlappingRegionOpt=1", ALWAYS), ("VCDisableExtraCoalescing=1", [1, 0, 9933])];
const COMMON_SWITCHES: [Switch; 1] = [("TotalGRFNum=256", [2, 11, 0])];
/// The keys whose value is a list of options.
const LISTS: [&str; 2] = ["VISAOptions", "VCInternalOptions"];

/// Each switch, the one that costs an application least first, and whether IGC of this `version` is known to honour it.
/// An unknown version counts as the oldest. `launch_is_refused` leaves only those that bear on what a driver agrees to
/// launch.
pub fn to_try(settings: &Settings, version: &str, launch_is_refused: bool) -> Vec<(&'static str, bool)> {
    let mut numbers = super::version_numbers(version);
    let release = ALWAYS.map(|_| numbers.next().unwrap_or(0));
    let is_vector = settings.options.as_deref().is_some_and(|options| options.contains("-vc-codegen"));
    let back_ends = if is_vector { &VECTOR_SWITCHES[..] } else { &SCALAR_SWITCHES };
    let may_matter = |(switch, _): &&Switch| !launch_is_refused || switch.contains("SIMD") || switch.contains("GRF");
    back_ends
        .iter()
        .chain(&COMMON_SWITCHES)
        .filter(may_matter)
        .map(|&(switch, since)| (switch, release >= since))
        .collect()
}

/// Sets `KEY=VALUE`, or adds the value if the key takes a list. `-igc_opts` overrides a variable, so a key that the
/// options set is changed there. Returns what an issue calls the change.
pub fn set(options: &mut Option<String>, env: &mut Vec<Variable>, switch: &str) -> String {
    let (key, value) = switch.split_once('=').expect("a switch has a value");
    let with = |old: Option<&str>| match old.filter(|_| LISTS.contains(&key)) {
        Some(old) => format!("{old} {value}"),
        None => value.into(),
    };
    if let Some(options) = options.as_mut().filter(|options| options.contains("-igc_opts") && !value.contains('\''))
        && let Some(start) = options.find(&format!("{key}=")).map(|at| at + key.len() + 1)
    {
        let end = options[start..].find([',', '\'']).map_or(options.len(), |length| start + length);
        options.replace_range(start..end, &with(Some(&options[start..end])));
        return format!("-igc_opts '{key}{}={value}'", if LISTS.contains(&key) { "+" } else { "" });
    }
    let name = format!("IGC_{key}");
    let old = env.extract_if(.., |(own, _)| *own == name).last().map(|(_, old)| old).or(std::env::var(&name).ok());
    env.push((name.clone(), with(old.as_deref())));
    format!("{name}{}={value}", if old.is_some() && LISTS.contains(&key) { "+" } else { "" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_switch_goes_where_igc_will_read_it() {
        let after = |options: &str, switch| {
            let (mut options, mut env) = (Some(options.into()), vec![("IGC_VISAOptions".into(), "-a".into())]);
            [set(&mut options, &mut env, switch), options.unwrap(), env.remove(0).1].join("|")
        };
        assert_eq!(after("-g", "VISAOptions=-b"), "IGC_VISAOptions+=-b|-g|-a -b");
        let added = after("-igc_opts 'VISAOptions=-c 1,A=1'", "VISAOptions=-b");
        assert_eq!(added, "-igc_opts 'VISAOptions+=-b'|-igc_opts 'VISAOptions=-c 1 -b,A=1'|-a");
        assert_eq!(after("-igc_opts 'Width=8' -g", "Width=16"), "-igc_opts 'Width=16'|-igc_opts 'Width=16' -g|-a");
    }
}
