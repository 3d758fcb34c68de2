//! Whether a run's results differ from the reference's by more than is allowed.

use anyhow::{Context, Result, bail, ensure};

use super::Config;
use crate::interpreter::{FloatOptions, Interpreter};
use crate::launch::{Allowance, Bounds, Buffer, Candidate, Difference, Layout};
use crate::run::{Limits, Outcome, Settings, Tool};
use crate::spirv::Op;

/// With nothing but a device's result to go by, floats agree if they differ by this share of their size.
const DEVICE_TOLERANCE: f64 = 1e-4;

/// The interpreter runs beside a device reference only if the launch takes it no more than some seconds.
const STEPS_FOR_BOUNDS: u64 = 100_000_000;

impl Config {
    /// The same as [`Self::first_difference`] for every result that the outcome allows. One wrong result is enough, if
    /// it is wrong however the hardware settles what the emulator does not know.
    pub fn wrong_value(
        &self,
        candidate: &Candidate,
        expected: &[Buffer],
        outcome: &Outcome,
    ) -> Result<Option<Difference>> {
        let difference = |actual: &[Buffer]| self.first_difference(candidate, expected, actual);
        if outcome.possibilities.is_empty() {
            return difference(
                outcome.buffers.as_deref().context("the device executed nothing, so there is no result to compare")?,
            );
        }
        let mut verdict = Ok(None);
        for possibility in &outcome.possibilities {
            let own = difference(&possibility.buffers).and_then(|own| {
                for doubt in &possibility.doubts {
                    let is_wrong =
                        doubt.buffers.as_deref().map_or(Some(true), |other| Some(difference(other).ok()?.is_some()));
                    ensure!(is_wrong == Some(own.is_some()), "whether the result is right depends on {}", doubt.about);
                }
                Ok(own)
            });
            match own {
                Ok(Some(_)) => return own,
                Ok(None) => {}
                Err(_) => verdict = own,
            }
        }
        verdict
    }

    /// The first wrong value that a run of the candidate's launch left. It is an error if there may be one.
    pub fn first_difference(
        &self,
        candidate: &Candidate,
        expected: &[Buffer],
        actual: &[Buffer],
    ) -> Result<Option<Difference>> {
        if expected.iter().zip(actual).all(|(expected, actual)| expected.bytes == actual.bytes) {
            return Ok(None);
        }
        let (layouts, mut doubtful) = (layouts_of(candidate)?, None);
        for (allocation, (actual, allowance)) in actual.iter().zip(self.allowances(candidate, expected)?).enumerate() {
            let allowance = allowance.leaving_out(&actual.unspecified);
            match layouts[allocation].first_difference(&expected[allocation].bytes, &actual.bytes, &allowance) {
                Some(difference) if difference.is_wrong => return Ok(Some(difference)),
                difference => doubtful = doubtful.or(difference),
            }
        }
        match doubtful {
            Some(difference) => bail!("{difference}, and how far that value may be off is not known; give --tolerance"),
            None => Ok(None),
        }
    }

    /// How far a right result may be from each of the buffers that the reference left.
    pub fn allowances(&self, candidate: &Candidate, expected: &[Buffer]) -> Result<Vec<Allowance>> {
        let settings = &self.settings;
        let options = FloatOptions::among(settings.build_options());
        let of = |buffer: &Buffer| buffer.allowance(settings.tolerance, options.ignore_zero_signs());
        if settings.tolerance.is_some() || self.reference.guards() {
            return Ok(expected.iter().map(of).collect());
        }
        // A device gives one result of the many that may be right, and the interpreter knows which those are.
        let max_steps = Some(settings.max_steps.unwrap_or(STEPS_FOR_BOUNDS));
        let interpreter = Interpreter::new(&Settings { max_steps, ..settings.clone() })?;
        let interpreted = interpreter.run(candidate, &Limits::default())?.buffers.unwrap_or_default();
        let has_floats = candidate.module.globals().iter().any(|global| global.op == Op::TypeFloat);
        let doubt = if has_floats && options.relax() { f64::INFINITY } else { DEVICE_TOLERANCE };
        let layouts = layouts_of(candidate)?;
        let allowance = |(allocation, buffer): (usize, &Buffer)| match interpreted.get(allocation) {
            Some(interpreted) => of(interpreted),
            None if doubt.is_infinite() => Allowance { doubt, ..of(buffer) },
            None => Allowance { bounds: bounds_around(&layouts[allocation], buffer), doubt, ..of(buffer) },
        };
        Ok(expected.iter().enumerate().map(allowance).collect())
    }
}

fn layouts_of(candidate: &Candidate) -> Result<Vec<Layout>> {
    candidate.launch.as_ref().context("there is no launch")?.layouts(&candidate.module)
}

/// For each float other than zero, [`DEVICE_TOLERANCE`] or its last two bits either way.
fn bounds_around(layout: &Layout, buffer: &Buffer) -> Vec<(usize, Bounds)> {
    let floats = layout.scalars(buffer.bytes.len(), &[]).filter(|(_, scalar)| scalar.is_float());
    let around = floats.filter_map(|(offset, scalar)| {
        let bits = scalar.load(&buffer.bytes[offset..]);
        let value = Some(scalar.float(bits)).filter(|value| value.is_finite() && *value != 0.0)?;
        let scaled = [1.0 - DEVICE_TOLERANCE, 1.0 + DEVICE_TOLERANCE].map(|by| scalar.float_bits(value * by));
        let ends = scaled.into_iter().chain([bits.wrapping_sub(3), bits + 3]).map(|bits| scalar.float(bits));
        Some((offset, ends.filter(|end| end.is_finite()).fold(Bounds::of(value), Bounds::with)))
    });
    around.collect()
}
