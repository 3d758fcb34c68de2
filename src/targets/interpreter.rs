//! The built-in reference: it runs a launch with nothing installed, and refuses undefined behaviour.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Instant;

use anyhow::{Context, Result};

use crate::interpreter::{self, FloatOptions, Kind, Options, Output, Steps};
use crate::launch::{Bounds, Candidate, Signature, Trace};
use crate::spirv::Module;
use crate::targets::{Buffer, Ending, Limits, Outcome, Settings, Target};

/// A later candidate gets this many times the steps of the first, plus [`SPARE_STEPS`].
const HEADROOM: u64 = 16;
const SPARE_STEPS: Steps = Steps { total: 1_000_000, per_item: 100_000 };

struct Interpreter {
    settings: Settings,
    libraries: Vec<Module>,
    lowered: bool,
    /// Of the first run that ended, which is the input's.
    first_steps: OnceLock<Steps>,
}

pub fn open(settings: &Settings) -> Result<Box<dyn Target>> {
    Ok(Box::new(Interpreter::new(settings, false)?))
}

/// For IGC's own optimised code: see [`Options::lowered`].
pub fn open_lowered(settings: &Settings) -> Result<Box<dyn Target>> {
    Ok(Box::new(Interpreter::new(settings, true)?))
}

/// What a well-defined run of the launch did.
pub fn trace(settings: &Settings, candidate: &Candidate) -> Option<Trace> {
    let (interpreter, mut trace) = (Interpreter::new(settings, false).ok()?, Trace::default());
    let options = interpreter.options(&Limits::default());
    interpreter::run(&candidate.module, candidate.launch.as_ref()?, &options, Some(&mut trace)).ok()?;
    Some(trace)
}

impl Interpreter {
    fn new(settings: &Settings, lowered: bool) -> Result<Self> {
        let libraries = settings.linked_modules()?;
        Ok(Self { settings: settings.clone(), libraries, lowered, first_steps: OnceLock::new() })
    }

    fn options(&self, limits: &Limits) -> Options<'_> {
        let mut budget = self.settings.max_steps.map_or_else(Steps::default, |total| Steps { total, per_item: total });
        if let Some(first) = self.first_steps.get() {
            let like = |steps: u64, spare: u64| steps.saturating_mul(HEADROOM).saturating_add(spare);
            budget.total = budget.total.min(like(first.total, SPARE_STEPS.total));
            budget.per_item = budget.per_item.min(like(first.per_item, SPARE_STEPS.per_item));
        }
        Options {
            spec_constants: &self.settings.spec_constants,
            libraries: &self.libraries,
            sub_group_size: self.settings.sub_group_size,
            lowered: self.lowered,
            floats: FloatOptions::among(self.settings.build_options()),
            tolerance: self.settings.tolerance,
            budget,
            deadline: limits.timeout.and_then(|timeout| Instant::now().checked_add(timeout)),
            cancel: limits.cancel.clone(),
        }
    }
}

impl Target for Interpreter {
    fn run(&self, candidate: &Candidate, limits: &Limits) -> Result<Outcome> {
        let started = Instant::now();
        let launch = candidate.launch.as_ref().context("the interpreter has nothing to run; give it --launch FILE")?;
        let (ending, buffers): (_, Option<Vec<_>>) =
            match interpreter::run(&candidate.module, launch, &self.options(limits), None) {
                Ok(execution) => {
                    // IGC's code grows and shrinks from pass to pass, so one run says little about the next.
                    if !self.lowered {
                        self.first_steps.get_or_init(|| execution.steps);
                    }
                    let is_estimated = execution.is_estimated;
                    let buffer = |Output { argument, bytes, unspecified, bounds }| Buffer {
                        argument,
                        bytes,
                        unspecified,
                        bounds,
                        is_estimated,
                    };
                    (Ending::Succeeded, Some(execution.outputs.into_iter().map(buffer).collect()))
                }
                Err(fault) if fault.kind == Kind::CannotTell => {
                    (Ending::CannotTell { reason: fault.to_string() }, None)
                }
                Err(fault) => (Ending::Undefined { message: fault.to_string() }, None),
            };
        let log = buffers.as_deref().and_then(|buffers| imprecision(candidate, buffers)).unwrap_or_default();
        Ok(Outcome { buffers, ..Outcome::new(ending, log, started.elapsed()) })
    }

    fn describe(&self) -> Vec<(String, String)> {
        vec![("interpreter".into(), concat!("spirv-shrink ", env!("CARGO_PKG_VERSION")).into())]
    }

    fn files(&self) -> Vec<PathBuf> {
        self.settings.linked.clone()
    }
}

/// A line that counts the floats which a device may compute otherwise, and gives the widest bounds.
fn imprecision(candidate: &Candidate, buffers: &[Buffer]) -> Option<String> {
    let all = || buffers.iter().flat_map(|buffer| buffer.bounds.iter().map(move |&(at, bounds)| (buffer, at, bounds)));
    let span = |bounds: Bounds| (bounds.high - bounds.low).max(0.0);
    let (buffer, offset, bounds) = all().min_by(|a, b| span(b.2).total_cmp(&span(a.2)))?;
    let signature = Signature::of(&candidate.module, Some(&candidate.launch.as_ref()?.kernel)).ok()?;
    let mut values = signature.scalars(buffer.argument, buffer.bytes.len()).enumerate();
    let (index, (_, scalar)) = values.find(|(_, (at, _))| *at == offset)?;
    let (count, argument, widest) = (all().count(), buffer.argument, scalar.describe(bounds));
    Some(format!("imprecise floats: {count}; value {index} of argument {argument} may be {widest}\n"))
}

#[cfg(test)]
mod tests;
