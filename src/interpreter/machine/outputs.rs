//! The buffers after a run, and what may be open in them.

use super::Machine;

use crate::interpreter::fault::{Fault, Ran};
use crate::interpreter::number::Number;
use crate::interpreter::program::{Contents, Object};
use crate::interpreter::value::Cause;
use crate::launch::{Arg, Buffer, Launch, Signature};

impl Machine<'_> {
    pub(super) fn outputs(&mut self, launch: &Launch) -> Ran<Vec<Buffer>> {
        let mut outputs = Vec::new();
        for (id, object) in self.program.objects.iter().enumerate() {
            let Contents::Argument(argument) = object.contents else { continue };
            if !matches!(launch.args[argument], Arg::Pointer { .. }) {
                continue;
            }
            self.exposed = self.exposed.or(self.holds_pointer[id]);
            let output = self.output(launch, object, argument);
            let origin = |offset| self.shared.origin(object.start + offset);
            let is_harmful = |&&offset: &&usize| !origin(offset).cause().is_harmless() && !object.is_padding(offset);
            if self.options.checks.defined_output
                && let Some(&offset) = output.unspecified.iter().find(is_harmful)
            {
                let role = format!("the output (byte {offset} of argument {argument})");
                let fault = Fault::reaches(self.module, origin(offset), &role);
                return Err(match self.shadows[id].last_write(offset) {
                    Some(write) => fault.and(&self.whereabouts(write.site, write.item)),
                    None => fault,
                });
            }
            outputs.push(output);
        }
        Ok(outputs)
    }

    /// Open bytes are unspecified, except in a float that has bounds or is a NaN.
    fn output(&self, launch: &Launch, object: &Object, argument: usize) -> Buffer {
        let bytes = self.shared.data[object.start..][..object.size].into();
        let mut output = Buffer { bytes, is_estimated: self.program.is_estimated, ..Buffer::default() };
        let mut open = self.shared.unknown[object.start..][..object.size].to_vec();
        if open.iter().all(|bits| *bits == 0) {
            return output;
        }
        let mut take_float = |offset: usize, size: usize| {
            if open.get(offset..offset + size).is_some_and(|bytes| bytes.iter().any(|bits| *bits != 0))
                && let Some(number) = Number::read(self.shared.read(object.start + offset, size), size as u32 * 8)
            {
                open[offset..offset + size].fill(0);
                output.bounds.extend(Some((offset, number.bounds)).filter(|_| !number.bounds.are_tight()));
            }
        };
        if !self.options.checks.defined_output {
            // IGC's code has lost the buffer's type, but the open bits of a NaN show its width.
            let is_nan = |offset: &usize| self.shared.origin(object.start + offset).cause() == Cause::Nan;
            (0..object.size)
                .filter(is_nan)
                .for_each(|offset| [2, 4, 8].into_iter().for_each(|it| take_float(offset, it)));
        } else if let Ok(signature) = Signature::of(self.module, Some(&launch.kernel)) {
            let floats = signature.scalars(argument, object.size).filter(|(_, scalar)| scalar.is_float());
            floats.for_each(|(offset, scalar)| take_float(offset, scalar.size));
        }
        output.unspecified = (0..object.size).filter(|offset| open[*offset] != 0).collect();
        output
    }
}
