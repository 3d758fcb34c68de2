//! Why an input has no failure to pin.

use super::Pinning;
use super::bench::Bench;
use super::criteria::Finding;
use crate::targets::ocloc::{self, flags};
use crate::targets::{Ending, Outcome, script};

/// `launched` says whether the input's launch had a part in the outcome.
pub fn no_failure(bench: &Bench, finding: Finding, outcome: Outcome, launched: bool) -> Pinning {
    let reason = match finding {
        Finding::Clean if has_built_nothing(bench, &outcome) => {
            "ocloc exits 0, but neither leaves a binary nor says that it built one; a wrapper must pass on its status"
                .into()
        }
        Finding::Clean => match bench.spec.is_users_own().then(|| script::missing_program(&outcome)).flatten() {
            Some(complaint) => {
                format!("a program that the oracle calls is missing, so install it or mend PATH: {complaint}")
            }
            None => return Pinning::Passes { reason: how_it_passes(bench, &outcome, launched), outcome },
        },
        // It may have ended before it could show what was asked for.
        Finding::Fails(failure) | Finding::FailsOtherwise(failure) => format!(
            "the input shows not what was asked for, but {failure}. To reduce that, leave out --match, --spills-over \
             and --slower-than"
        ),
        Finding::Undefined(message) => {
            format!("the input's launch has undefined behaviour, so no result is the right one: {message}")
        }
        Finding::NoReference(reason) if bench.spec.reference_name() == "interpreter" => format!(
            "the interpreter cannot run the input: {reason}. Choose a device as the reference, with --reference opencl \
             --reference-device DEVICE; undefined behaviour is then unguarded"
        ),
        Finding::NoReference(reason) => format!("the reference cannot run the input: {reason}"),
        Finding::CannotTell(reason) => reason,
    };
    Pinning::CannotTell { reason, outcome }
}

fn has_built_nothing(bench: &Bench, outcome: &Outcome) -> bool {
    bench.spec.oracle.as_deref() == Some("ocloc") && outcome.kernels.is_none() && !outcome.log.contains(ocloc::SUCCESS)
}

fn how_it_passes(bench: &Bench, outcome: &Outcome, launched: bool) -> String {
    let spec = &bench.spec;
    match (&outcome.ending, outcome.spill_bytes) {
        (Ending::Rejected { code }, _) => {
            format!("the script exits {code} on the input, and 0 means interesting")
        }
        (_, Some(bytes)) if spec.spills_over.is_some() => format!("the input builds, and spills {bytes} bytes"),
        _ if spec.pattern.is_some() => "the input builds, and the output does not match".into(),
        _ if spec.slower_than.is_some() => {
            format!("the input takes only {:.2} s", outcome.elapsed.as_secs_f64())
        }
        _ if launched && spec.oracle.as_deref() == Some("igc-replay") => {
            "the code that leaves IGC's optimiser agrees with the reference; igc-replay does not see code generation, \
             where a bug may still be"
                .into()
        }
        _ if launched && bench.has_reference() => "the input builds, runs, and agrees with the reference".into(),
        _ if launched => "the input runs; its result is compared with nothing".into(),
        _ if spec.run.is_some() => "the command succeeds on the input".into(),
        _ if spec.launches() => {
            "the input builds; nothing ran, so to look for a wrong result give --launch or --global".into()
        }
        _ => {
            let unseen =
                if outcome.kernels.is_some() { "" } else { ", nor would a missing kernel, as it left no binary" };
            let settings = spec.settings();
            let device = flags::device(&settings);
            format!("the input builds for {device}; ocloc runs nothing, so a wrong result would not show{unseen}")
        }
    }
}
