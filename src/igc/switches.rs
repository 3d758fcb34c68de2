//! IGC's switches that often make a failure go away.

use crate::run::{Settings, Variable};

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

/// Each switch as the variable to set, and whether IGC of this `version` is known to honour it. An unknown version counts
/// as the oldest. `launch_is_refused` leaves only those that bear on what a driver agrees to launch.
pub fn to_try(settings: &Settings, version: &str, launch_is_refused: bool) -> Vec<(Variable, bool)> {
    let mut numbers = version.split(|c: char| !c.is_ascii_digit()).map_while(|digits| digits.parse().ok());
    let release = ALWAYS.map(|_| numbers.next().unwrap_or(0));
    let is_vector = settings.options.as_deref().is_some_and(|options| options.contains("-vc-codegen"));
    let back_ends = if is_vector { &VECTOR_SWITCHES[..] } else { &SCALAR_SWITCHES };
    let may_matter = |(switch, _): &&Switch| !launch_is_refused || switch.contains("SIMD") || switch.contains("GRF");
    let as_variable = |&(switch, since): &Switch| {
        let (key, value) = switch.split_once('=')?;
        let name = format!("IGC_{key}");
        let given = settings.env.iter().find(|(own, _)| *own == name && key == "VISAOptions");
        let value = given.map_or(value.into(), |(_, given)| format!("{given} {value}"));
        Some(((name, value), release >= since))
    };
    back_ends.iter().chain(&COMMON_SWITCHES).filter(may_matter).filter_map(as_variable).collect()
}
