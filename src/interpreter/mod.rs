//! Reference execution of a kernel launch, which refuses any run whose result the specification does not fix.
//!
//! Undefined bits are followed through a run one by one. What a device may choose (addresses, the sub-group size,
//! the last bits of some floats) is found out by running again with other choices, when the first run met any.

mod combine;
mod decode;
mod fault;
mod float;
mod lanewise;
mod link;
mod machine;
mod program;
mod rule;
mod value;
mod vector;

use std::time::Instant;

pub use fault::{Fault, Kind};

use crate::launch::{Launch, Signature, Trace};
use crate::process::Cancel;
use crate::spirv::Module;
use fault::{Ran, quote};
use lanewise::Lean;
use machine::{Choices, Placement};

#[derive(Clone, Default)]
pub struct Options<'a> {
    pub spec_constants: &'a [(u32, u64)],
    pub libraries: &'a [Module],
    /// For a kernel that does not require one.
    pub sub_group_size: Option<u32>,
    /// The module is IGC's own optimised code. It then runs once, as on an Intel GPU: local and private addresses fit
    /// in 32 bits, generic pointers are tagged, claims such as alignment go unchecked, and open output is unspecified.
    pub lowered: bool,
    /// How far floats in the output may be from each other, as for [`Signature::first_difference`].
    pub tolerance: f64,
    pub budget: Steps,
    pub deadline: Option<Instant>,
    pub cancel: Cancel,
}

#[derive(Clone, Copy, Debug)]
pub struct Steps {
    pub total: u64,
    /// Of the busiest work-item.
    pub per_item: u64,
}

impl Default for Steps {
    fn default() -> Self {
        Self { total: 2_000_000_000, per_item: 10_000_000 }
    }
}

/// A buffer argument after the launch.
pub struct Output {
    pub argument: usize,
    pub bytes: Vec<u8>,
    /// The sorted offsets of the bytes that hold padding, or the open bits of a NaN.
    pub unspecified: Vec<usize>,
}

pub struct Execution {
    pub outputs: Vec<Output>,
    pub steps: Steps,
}

const USUAL_SUB_GROUP: u32 = 16;
const OTHER_SUB_GROUPS: [u32; 2] = [8, 32];

/// Runs the launch, and adds what it did to `trace` if there is one.
pub fn run(module: &Module, launch: &Launch, options: &Options, mut trace: Option<&mut Trace>) -> Ran<Execution> {
    let linked = link::link(module, options.libraries, options.spec_constants);
    let whole = linked.as_ref().unwrap_or(module);
    let traced_ids = trace.is_some().then(|| module.id_limit());
    let program = decode::decode(whole, launch, options.lowered, traced_ids)?;
    let fixed_sub_group = program.sub_group_size.or(options.sub_group_size);
    let usual = Choices {
        placement: if options.lowered { Placement::Lowered } else { Placement::Scattered },
        sub_group_size: fixed_sub_group.unwrap_or(USUAL_SUB_GROUP),
        lean: Lean::None,
    };
    let mut run_with = |choices| machine::run(whole, &program, launch, options, choices, trace.as_deref_mut());
    let mut first = run_with(usual)?;
    if options.lowered {
        return Ok(first.execution);
    }

    let mut others = Vec::new();
    if let Some(site) = first.exposed {
        let change = format!("with memory at other addresses, which {} can see", quote(whole, site));
        let placements = [Placement::Mirrored, Placement::Low];
        others.extend(
            placements.map(|placement| (Choices { placement, ..usual }, Kind::AddressDependent, change.clone())),
        );
    }
    if program.uses_sub_groups && fixed_sub_group.is_none() {
        others.extend(OTHER_SUB_GROUPS.map(|size| {
            let change =
                format!("with sub-groups of {size} and not {USUAL_SUB_GROUP}; set --sub-group-size to the device's");
            (Choices { sub_group_size: size, ..usual }, Kind::SubGroupSize, change)
        }));
    }
    if let Some(site) = first.imprecise {
        let change =
            format!("when results such as that of {} are as far off as a device may have them", quote(whole, site));
        let leans = [Lean::Outward, Lean::Inward, Lean::Mixed];
        others.extend(leans.map(|lean| (Choices { lean, ..usual }, Kind::Imprecise, change.clone())));
    }
    for (choices, kind, change) in others {
        let other = run_with(choices).map_err(|fault| fault.and(&format!(", {change}")))?;
        let tolerance = if kind == Kind::Imprecise { options.tolerance } else { 0.0 };
        for (output, again) in first.execution.outputs.iter_mut().zip(other.execution.outputs) {
            output.unspecified.extend(again.unspecified);
            output.unspecified.sort_unstable();
            output.unspecified.dedup();
            if let Some(offset) = first_change(module, launch, output, &again.bytes, tolerance) {
                return Err(kind.because(format!("{offset} changes {change}")));
            }
        }
    }
    Ok(first.execution)
}

/// Names the first place where `again` does not agree with `output`.
fn first_change(module: &Module, launch: &Launch, output: &Output, again: &[u8], tolerance: f64) -> Option<String> {
    if output.bytes == again {
        return None;
    }
    let Output { argument, bytes, unspecified } = output;
    if tolerance > 0.0
        && let Ok(signature) = Signature::of(module, Some(&launch.kernel))
    {
        let difference = signature.first_difference(*argument, bytes, again, unspecified, tolerance)?;
        return Some(format!("element {} of argument {argument}", difference.index));
    }
    let offset = (0..bytes.len()).find(|at| bytes[*at] != again[*at] && unspecified.binary_search(at).is_err())?;
    Some(format!("byte {offset} of argument {argument}"))
}
