//! Reference execution of a kernel launch, which refuses any run whose result the specification does not fix.
//!
//! Undefined bits are followed through a run one by one, and so are the bounds of each float that a device may compute
//! otherwise. What else a device may choose (addresses, the sub-group size) is found out by running again with other
//! choices, when the first run met any.

mod checks;
mod combine;
mod conversion;
mod decode;
mod fault;
mod float;
mod geometry;
mod lanewise;
mod link;
mod machine;
mod number;
mod options;
mod precision;
mod program;
mod rule;
mod tool;
mod total;
mod value;
mod variation;
mod vector;

use std::time::Instant;

pub use checks::Checks;
pub use options::FloatOptions;
pub use tool::Interpreter;
pub use value::mask;

use crate::launch::{Buffer, Launch, Trace};
use crate::process::Cancel;
use crate::spirv::Module;
use fault::Ran;
use lanewise::Lean;
use machine::Choices;

pub struct Options<'a> {
    pub spec_constants: &'a [(u32, u64)],
    pub libraries: &'a [Module],
    /// For a kernel that does not require one.
    pub sub_group_size: Option<u32>,
    pub checks: Checks,
    pub floats: FloatOptions,
    /// With one, imprecise floats get no bounds. Further runs move them, and must agree within it.
    pub tolerance: Option<f64>,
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

pub struct Execution {
    pub outputs: Vec<Buffer>,
    pub steps: Steps,
}

const USUAL_SUB_GROUP: u32 = 16;

/// Runs the launch, and adds what it did to `trace` if there is one.
pub fn run(module: &Module, launch: &Launch, options: &Options, mut trace: Option<&mut Trace>) -> Ran<Execution> {
    let linked = link::link(module, options.libraries, options.spec_constants);
    let whole = linked.as_ref().unwrap_or(module);
    let traced_ids = trace.is_some().then(|| module.id_limit());
    let program = decode::decode(whole, launch, options, traced_ids)?;
    let fixed_sub_group = program.sub_group_size.or(options.sub_group_size);
    let usual = Choices {
        placement: options.checks.placement,
        sub_group_size: fixed_sub_group.unwrap_or(USUAL_SUB_GROUP),
        lean: if options.checks.precision && options.tolerance.is_none() { Lean::Every } else { Lean::None },
    };
    let mut run_with = |choices| machine::run(whole, &program, launch, options, choices, trace.as_deref_mut());
    let mut first = run_with(usual)?;
    if !options.checks.device_choices {
        return Ok(first.execution);
    }

    let any_sub_group = program.uses_sub_groups && fixed_sub_group.is_none();
    for variation in variation::needed(whole, &first, usual, any_sub_group) {
        let again = run_with(variation.choices).map_err(|fault| fault.and(&format!(", {}", variation.change)))?;
        let layouts = launch.layouts(module).map_err(|error| fault::Kind::CannotTell.because(error.to_string()))?;
        for ((output, again), layout) in first.execution.outputs.iter_mut().zip(again.execution.outputs).zip(&layouts) {
            variation.compare(layout, options, output, again)?;
        }
    }
    Ok(first.execution)
}
