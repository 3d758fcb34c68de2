//! Reference execution of a kernel launch, which refuses any run whose result the specification does not fix.
//!
//! Undefined bits are followed through a run one by one, and so are the bounds of each float that a device may compute
//! otherwise. What else a device may choose (addresses, the sub-group size, the order of atomics) is found out by running again with other
//! choices, when the first run met any.

mod checks;
mod combine;
mod conversion;
mod decode;
mod fault;
mod float;
mod geometry;
mod interval;
mod lanewise;
mod lower;
mod machine;
mod number;
mod options;
mod pixel;
mod precision;
mod product;
mod program;
mod rule;
mod sampler;
mod short_float;
mod tool;
mod total;
mod value;
mod variation;
mod vector;

use std::time::Instant;

pub use checks::Checks;
pub use decode::extended_name;
pub use options::FloatOptions;
pub use tool::Interpreter;
pub use value::mask;

use crate::launch::{Buffer, Launch, Trace};
use crate::process::Cancel;
use crate::spirv::Module;
use fault::{Kind, Ran, quote};
use lanewise::Lean;
use machine::{Choices, Order, Sharing};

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
    /// What the run took on trust, in words.
    pub notes: Vec<String>,
}

const USUAL_SUB_GROUP: u32 = 16;

/// Runs the launch, and adds what it did to `trace` if there is one.
pub fn run(module: &Module, launch: &Launch, options: &Options, mut trace: Option<&mut Trace>) -> Ran<Execution> {
    let mut linked = module.linked_with(options.libraries);
    if !options.spec_constants.is_empty() {
        linked = Some(linked.as_ref().unwrap_or(module).specialised(options.spec_constants));
    }
    let linked = linked.as_ref().unwrap_or(module);
    let traced_ids = trace.is_some().then(|| module.id_limit());
    let fixed_sub_group = decode::required_sub_group(module, &launch.kernel).or(options.sub_group_size);
    let mut usual = Choices {
        placement: options.checks.placement,
        sub_group_size: fixed_sub_group.unwrap_or(USUAL_SUB_GROUP),
        lean: if options.checks.precision && options.tolerance.is_none() { Lean::Every } else { Lean::None },
        sharing: Sharing::InTurn,
        order: None,
    };
    let prepare = |sub_group_size| -> Ran<_> {
        let lowered = lower::lower(linked, sub_group_size);
        let program = decode::decode(lowered.as_ref().unwrap_or(linked), launch, options, traced_ids)?;
        Ok((lowered, program))
    };
    let (prepared, prepared_size, has_matrices) =
        (prepare(usual.sub_group_size)?, usual.sub_group_size, lower::has_matrices(linked));
    let mut run_with = |choices: Choices| {
        let own = (has_matrices && choices.sub_group_size != prepared_size)
            .then(|| prepare(choices.sub_group_size))
            .transpose()?;
        let (lowered, program) = own.as_ref().unwrap_or(&prepared);
        machine::run(
            [module, lowered.as_ref().unwrap_or(linked)],
            program,
            launch,
            options,
            choices,
            trace.as_deref_mut(),
        )
    };
    let mut first = run_with(usual)?;
    if !options.checks.device_choices {
        return Ok(first.execution);
    }

    let (whole, program) = (prepared.0.as_ref().unwrap_or(linked), &prepared.1);
    usual.order = first.ordered.as_ref().map(|_| Order::FORWARD);
    let any_sub_group = program.uses_sub_groups && fixed_sub_group.is_none();
    let variations = variation::needed(whole, &first, usual, any_sub_group, has_matrices && program.uses_sub_groups);
    first.execution.notes = notes(whole, &first, &variations);
    if variations.is_empty() {
        return Ok(first.execution);
    }
    let layouts = launch.layouts(module).map_err(|error| Kind::CannotTell.because(error.to_string()))?;
    for variation in variations {
        let again = run_with(variation.choices).map_err(|fault| fault.and(&format!(", {}", variation.change)))?;
        let (steps, more) = (&mut first.execution.steps, again.execution.steps);
        if variation.kind == Kind::AtomicOrder {
            *steps = Steps { total: steps.total.max(more.total), per_item: steps.per_item.max(more.per_item) };
        }

        for ((output, again), layout) in first.execution.outputs.iter_mut().zip(again.execution.outputs).zip(&layouts) {
            variation.compare(layout, options, output, again)?;
        }
    }
    Ok(first.execution)
}

fn notes(module: &Module, first: &machine::Finished, variations: &[variation::Variation]) -> Vec<String> {
    let orders = 1 + variations.iter().filter(|variation| variation.kind == Kind::AtomicOrder).count();
    let stores = first.equal_stores.map(|site| {
        format!("work-items store one value to one place at {}, which is taken for no race", quote(module, site))
    });
    let atomics = first.ordered.as_ref().map(|ordered| {
        format!("work-items synchronise at {}, and {orders} orders gave this output", quote(module, ordered.site))
    });
    stores.into_iter().chain(atomics).collect()
}
