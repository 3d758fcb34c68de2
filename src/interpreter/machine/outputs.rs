//! The buffers after a run, and what may be open in them.

use rspirv::spirv::BuiltIn;

use super::Machine;
use super::access::Place;
use crate::interpreter::fault::{Fault, Kind, Ran};
use crate::interpreter::number::{Holds, Leeway, Number};
use crate::interpreter::program::{Contents, Object};
use crate::interpreter::short_float::widen;
use crate::interpreter::value::{Cause, Space};
use crate::launch::{Buffer, Layout, Scalar};
use crate::spirv::{Op, Type};

impl Machine<'_> {
    /// Keeps track of where the allocations hold floats, which their types need not say.
    #[inline]
    pub(super) fn note_stored(&mut self, Place { object, offset }: Place, size: usize, is_float: bool) {
        let (own, marks) = (&self.program.objects[object as usize], &mut self.stored_floats[object as usize]);
        if marks.is_empty() && is_float && matches!(own.contents, Contents::Allocation(_)) {
            *marks = vec![0; own.size];
        }
        if !marks.is_empty() {
            let first = offset.saturating_sub(7);
            for (start, mark) in (first..).zip(&mut marks[first..offset + size]) {
                *mark = if start + usize::from(*mark) > offset { 0 } else { *mark };
            }
            marks[offset] = if is_float { size as u8 } else { 0 };
        }
    }

    pub(super) fn outputs(&mut self) -> Ran<Vec<Buffer>> {
        let layouts = self.launch.layouts(self.given).map_err(|error| Kind::CannotTell.because(error.to_string()))?;
        let (mut outputs, bases) = (Vec::new(), self.bases());
        if let Some(trace) = &mut self.trace
            && let Some((allocation, offset)) = trace.wrong_byte
            && let Some(write) = self.shadows[self.program.allocations[allocation] as usize].last_write(offset)
        {
            trace.wrong_group = self.range.built_in(BuiltIn::WorkgroupId, write.item).first_chunk().copied();
        }
        for ((&id, allocation), layout) in self.program.allocations.iter().zip(&self.launch.allocations).zip(&layouts) {
            let (id, object) = (id as usize, &self.program.objects[id as usize]);
            self.exposed = self.exposed.or(self.holds_pointer[id]);
            let mut output = self.output(object, layout, &self.stored_floats[id]);
            allocation.data.unplace(&mut output.bytes, &bases);
            let origin = |offset| self.shared.origin(object.start + offset);
            let is_harmful = |&&offset: &&usize| !origin(offset).cause().is_harmless() && !object.is_padding(offset);
            if self.options.checks.defined_output
                && let Some(&offset) = output.unspecified.iter().find(is_harmful)
            {
                let role = format!("the output (byte {offset} of {})", layout.name);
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
    fn output(&self, object: &Object, layout: &Layout, marks: &[u8]) -> Buffer {
        let bytes = self.shared.data[object.start..][..object.size].into();
        let mut output = Buffer { bytes, is_estimated: self.is_estimated, ..Buffer::default() };
        let mut open = self.shared.unknown[object.start..][..object.size].to_vec();
        let is_open = open.iter().any(|bits| *bits != 0);
        if self.options.checks.defined_output && (is_open || !marks.is_empty()) {
            output.floats = self.unforeseen_floats(object, layout, marks);
        }
        if !is_open {
            return output;
        }
        if self.options.checks.defined_output {
            self.take_other_numbers(object, &mut output, &mut open);
        }
        let mut take_float = |offset: usize, size: usize| {
            if open.get(offset..offset + size).is_some_and(|bytes| bytes.iter().any(|bits| *bits != 0))
                && let Some(number) = Number::read(self.shared.read(object.start + offset, size), size as u32 * 8)
            {
                open[offset..offset + size].fill(0);
                output.bounds.extend(Some((offset, number.bounds)).filter(|_| !number.bounds.are_tight()));
            }
        };
        if self.options.checks.defined_output {
            let floats = layout.scalars(object.size, &output.floats).filter(|(_, scalar)| scalar.is_float());
            floats.for_each(|(offset, scalar)| take_float(offset, scalar.size));
        } else {
            // IGC's code has lost the buffer's type, but the open bits of a NaN show its width.
            let is_nan = |offset: &usize| self.shared.origin(object.start + offset).cause() == Cause::Nan;
            (0..object.size)
                .filter(is_nan)
                .for_each(|offset| [2, 4, 8].into_iter().for_each(|it| take_float(offset, it)));
        }
        output.bounds.sort_by_key(|&(offset, _)| offset);
        output.unspecified = (0..object.size).filter(|offset| open[*offset] != 0).collect();
        output
    }

    /// Gives bounds to the imprecise values that are no plain floats, and clears their `open` bytes.
    fn take_other_numbers(&self, object: &Object, output: &mut Buffer, open: &mut [u8]) {
        let mut found = Vec::new();
        for (at, leeway) in self.shared.leeways(object.start..object.start + object.size) {
            let size = usize::from(leeway.width / 8);
            let scalar = match leeway.holds {
                Holds::Integer if object.space == Space::Image => None,
                Holds::Integer => Some(Scalar::unsigned(size)),
                Holds::BFloat => Some(Scalar::BFLOAT),
                _ => continue,
            };
            found.push((at - object.start, size, scalar, leeway.bounds()));
        }
        // Code that packs short floats into words keeps only their open bits, and the instruction that made them.
        let mut has_leeway = vec![false; object.size];
        for (at, leeway) in self.shared.leeways(object.start..object.start + object.size) {
            has_leeway[at - object.start..][..usize::from(leeway.width / 8)].fill(true);
        }
        for offset in (0..object.size - object.size % 2).step_by(2).filter(|&at| open[at] != 0 && !has_leeway[at]) {
            let lane = self.shared.read(object.start + offset, 2);
            let maker = &self.module[lane.origin.site() as usize];
            let (scalar, number) = match self.module.ty(self.module.lanes(maker.result_type).0) {
                _ if lane.origin.cause() != Cause::Imprecise => continue,
                _ if maker.op == Op::ConvertFToBF16INTEL => (Scalar::BFLOAT, Number::read(widen(lane), 32)),
                Type::Float { bits: 16 } => (Scalar::float_of(2), Number::read(lane, 16)),
                _ => continue,
            };
            found.extend(number.map(|number| (offset, 2, Some(scalar), number.bounds)));
        }
        for (offset, size, scalar, bounds) in found {
            open[offset..offset + size].fill(0);
            output.floats.extend(scalar.map(|scalar| (offset, scalar)));
            output.bounds.push((offset, bounds));
        }
        output.floats.sort_by_key(|&(offset, _)| offset);
        output.floats.dedup_by_key(|(offset, _)| *offset);
    }

    /// The floats that were stored where the layout has none. If it has no declared type, an imprecise float that
    /// was stored or copied as an integer counts too. So does a sum by compare-and-swap, whatever the type.
    fn unforeseen_floats(&self, object: &Object, layout: &Layout, marks: &[u8]) -> Vec<(usize, Scalar)> {
        let stored = marks.iter().enumerate().filter(|(_, size)| **size > 0).map(|(at, size)| (at, usize::from(*size)));
        let leeways = self.shared.leeways(object.start..object.start + object.size);
        let is_imprecise = |(_, it): &(_, Leeway)| it.is_float() && (!it.is_shared() || !it.bounds().are_tight());
        let imprecise = leeways.filter(is_imprecise).filter(|(_, it)| !layout.is_declared || it.is_shared());
        let all = stored.chain(imprecise.map(|(at, it)| (at - object.start, usize::from(it.width / 8))));
        let mut floats: Vec<_> = all.map(|(at, size)| (at, Scalar::float_of(size))).collect();
        floats.sort_by_key(|&(at, _)| at);
        floats.dedup_by(|(at, _), (before, scalar)| *at < *before + scalar.size);
        let mut foreseen = layout.scalars(object.size, &[]).peekable();
        floats.retain(|float| {
            while foreseen.next_if(|(at, _)| *at < float.0).is_some() {}
            foreseen.peek() != Some(float)
        });
        floats
    }
}
