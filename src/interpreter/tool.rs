//! The interpreter as a tool: from settings to its options and step budget, and from a run to an outcome.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Instant;

use anyhow::{Context, Result};

use super::fault::Kind;
use super::{Checks, FloatOptions, Options, Steps};
use crate::launch::{Bounds, Buffer, Candidate, Trace};
use crate::run::{Description, Ending, Label, Limits, Outcome, Settings, Tool};
use crate::spirv::Module;

/// A later candidate gets this many times the steps of the first, plus [`SPARE_STEPS`].
const HEADROOM: u64 = 16;
const SPARE_STEPS: Steps = Steps { total: 1_000_000, per_item: 100_000 };

pub struct Interpreter {
    settings: Settings,
    libraries: Vec<Module>,
    checks: Checks,
    /// Of the first run that ended, which is the input's. `None` if every run gets the whole budget.
    first_steps: Option<OnceLock<Steps>>,
}

impl Interpreter {
    /// For an input and then its candidates, by the specification's rules.
    pub fn new(settings: &Settings) -> Result<Self> {
        Ok(Self { first_steps: Some(OnceLock::new()), ..Self::with_checks(settings, Checks::SPECIFICATION)? })
    }

    /// For modules of which one says little about the steps that the next one takes.
    pub fn with_checks(settings: &Settings, checks: Checks) -> Result<Self> {
        Ok(Self { settings: settings.clone(), libraries: settings.linked_modules()?, checks, first_steps: None })
    }

    /// What a well-defined run of the launch did. `wrong_byte` is as in a [`Trace`].
    pub fn trace(&self, candidate: &Candidate, wrong_byte: Option<(usize, usize)>) -> Option<Trace> {
        let (options, mut trace) = (self.options(&Limits::default()), Trace { wrong_byte, ..Trace::default() });
        super::run(&candidate.module, candidate.launch.as_ref()?, &options, Some(&mut trace)).ok()?;
        Some(trace)
    }

    /// How many steps a well-defined run of the launch takes.
    pub fn steps(&self, candidate: &Candidate, limits: &Limits) -> Option<Steps> {
        Some(super::run(&candidate.module, candidate.launch.as_ref()?, &self.options(limits), None).ok()?.steps)
    }

    fn options(&self, limits: &Limits) -> Options<'_> {
        let mut budget = self.settings.max_steps.map_or_else(Steps::default, |total| Steps { total, per_item: total });
        if let Some(first) = self.first_steps.as_ref().and_then(OnceLock::get) {
            let like = |steps: u64, spare: u64| steps.saturating_mul(HEADROOM).saturating_add(spare);
            budget.total = budget.total.min(like(first.total, SPARE_STEPS.total));
            budget.per_item = budget.per_item.min(like(first.per_item, SPARE_STEPS.per_item));
        }
        Options {
            spec_constants: &self.settings.spec_constants,
            libraries: &self.libraries,
            sub_group_size: self.settings.sub_group_size,
            checks: self.checks,
            floats: FloatOptions::among(self.settings.build_options()),
            tolerance: self.settings.tolerance,
            budget,
            deadline: limits.launch_timeout.and_then(|timeout| Instant::now().checked_add(timeout)),
            cancel: limits.cancel.clone(),
        }
    }
}

impl Tool for Interpreter {
    fn run(&self, candidate: &Candidate, limits: &Limits) -> Result<Outcome> {
        let started = Instant::now();
        let launch = candidate.launch.as_ref().context("the interpreter has nothing to run; give it --launch FILE")?;
        let mut log = String::new();
        let ran = super::run(&candidate.module, launch, &self.options(limits), None);
        let undefinedness = ran.as_ref().err().and_then(|fault| fault.kind.undefinedness());
        let (ending, buffers) = match ran {
            Ok(execution) => {
                self.first_steps.iter().for_each(|first| _ = first.set(execution.steps));
                log.extend(execution.notes.iter().map(|note| format!("note: {note}\n")));
                (Ending::Succeeded, Some(execution.outputs))
            }
            Err(fault) if fault.kind == Kind::CannotTell => (Ending::CannotTell { reason: fault.to_string() }, None),
            Err(fault) => (Ending::Undefined { message: fault.to_string() }, None),
        };
        log.extend(buffers.as_deref().and_then(|buffers| imprecision(candidate, buffers)));
        Ok(Outcome { buffers, undefinedness, ..Outcome::new(ending, log, started.elapsed()) })
    }

    fn describe(&self) -> Description {
        vec![(Label::Other("interpreter"), concat!("spirv-shrink ", env!("CARGO_PKG_VERSION")).into())]
    }

    fn files(&self) -> Vec<PathBuf> {
        self.settings.linked.clone()
    }
}

/// A line that counts the floats which a device may compute otherwise, and gives the widest bounds.
fn imprecision(candidate: &Candidate, buffers: &[Buffer]) -> Option<String> {
    let all = || {
        (0..buffers.len()).flat_map(|index| buffers[index].bounds.iter().map(move |&(at, bounds)| (index, at, bounds)))
    };
    let span = |bounds: Bounds| (bounds.high - bounds.low).max(0.0);
    let (allocation, offset, bounds) = all().min_by(|a, b| span(b.2).total_cmp(&span(a.2)))?;
    let layout = candidate.launch.as_ref()?.layouts(&candidate.module).ok()?.swap_remove(allocation);
    let mut values = layout.scalars(buffers[allocation].bytes.len(), &buffers[allocation].floats).enumerate();
    let (index, (_, scalar)) = values.find(|(_, (at, _))| *at == offset)?;
    let (count, widest) = (all().count(), scalar.describe(bounds));
    Some(format!("imprecise floats: {count}; value {index} of {} may be {widest}\n", layout.name))
}

#[cfg(test)]
mod tests;
