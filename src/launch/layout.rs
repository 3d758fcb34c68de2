//! What each allocation of a launch is called, and what values it holds.

use std::fmt::Write;

use anyhow::Result;
use smallvec::SmallVec;

use super::memory::Holder;
use super::signature::{Field, Parameter, Shape};
use super::{Arg, Data, Image, Kind, Launch, POINTER_BYTES, Scalar, Signature};
use crate::spirv::Module;

#[derive(Clone, Debug)]
pub struct Layout {
    pub allocation: usize,
    /// Such as `argument 2`.
    pub name: String,
    /// The same, with the parameter's name.
    pub label: String,
    /// The first that leads to it.
    pub argument: usize,
    /// Whether its type is in the kernel's signature or an image's format, and is more than bytes.
    pub is_declared: bool,
    pub(super) shape: Shape,
    image: Option<Image>,
}

impl Launch {
    /// One for each allocation. Where the pointers to one disagree on its type, it holds bytes.
    pub fn layouts(&self, module: &Module) -> Result<Vec<Layout>> {
        let signature = Signature::of(module, Some(&self.kernel))?;
        let pointees: Vec<_> = signature.parameters.iter().map(|parameter| parameter.pointees(module)).collect();
        let mut layouts: Vec<Option<Layout>> = vec![None; self.allocations.len()];
        for (holder, pointer) in self.pointers() {
            let of_argument =
                |argument: usize, at| (argument, pointees.get(argument).and_then(|all| all.get(&at)).cloned());
            let (argument, shape) = match holder {
                Holder::Argument(argument) => of_argument(argument, 0),
                Holder::Value { argument, at } => of_argument(argument, at),
                Holder::Allocation { allocation, at } => {
                    let Layout { argument, shape, .. } = layouts[allocation].as_ref().expect("it was reached first");
                    let field = shape.fields.iter().find(|field| field.offset == at % shape.size);
                    (*argument, field.and_then(|field| Shape::of(module, field.pointee?)))
                }
            };
            let image = self.allocations[pointer.allocation].image;
            let shape = image.map(|image| Shape::vector(image.channel.scalar(), image.order.channels())).or(shape);
            let shape = shape.filter(|shape| pointer.offset % shape.size as u64 == 0).unwrap_or_else(Shape::byte);
            match &mut layouts[pointer.allocation] {
                Some(layout) if layout.shape != shape => (layout.shape, layout.is_declared) = (Shape::byte(), false),
                Some(_) => {}
                none => {
                    let words = self.words_before_argument(holder, pointer.offset, pointer.allocation);
                    let (name, label) = (format!("{words}argument {argument}"), words + &signature.label(argument));
                    let is_own =
                        |own: &Parameter| own.kind == Kind::Buffer && own.shape == shape && shape != Shape::byte();
                    let is_declared = image.is_some() || signature.parameters.get(argument).is_some_and(is_own);
                    *none = Some(Layout {
                        allocation: pointer.allocation,
                        name,
                        label,
                        argument,
                        is_declared,
                        shape,
                        image,
                    });
                }
            }
        }
        Ok(layouts.into_iter().map(|layout| layout.expect("each allocation is reached")).collect())
    }

    /// The argument and the offset of a number that the kernel takes for an address, but that is no pointer or null.
    pub fn unplaced_address(&self, module: &Module) -> Option<(usize, usize)> {
        let parameters = Signature::of(module, Some(&self.kernel)).ok()?.parameters;
        self.args.iter().zip(parameters).enumerate().find_map(|(argument, (arg, parameter))| {
            let Arg::Value(Data { bytes, .. }) = arg else { return None };
            let is_set = |at: &usize| bytes.iter().skip(*at).take(POINTER_BYTES).any(|&byte| byte != 0);
            Some((argument, parameter.pointees(module).into_keys().find(is_set)?))
        })
    }

    /// [`Layout::name`], for a launch that fits the module.
    pub fn name_of(&self, allocation: usize, module: &Module) -> String {
        self.layouts(module)
            .map_or_else(|_| format!("allocation {allocation}"), |mut all| all.swap_remove(allocation).name)
    }

    fn words_before_argument(&self, holder: Holder, offset: u64, allocation: usize) -> String {
        let is_address =
            |argument: usize| matches!(&self.args[argument], Arg::Value(data) if data.only_pointer().is_some());
        match holder {
            Holder::Value { argument, at } if !is_address(argument) => format!("the memory behind byte {at} of "),
            Holder::Allocation { .. } => format!("allocation {allocation} behind "),
            _ if offset > 0 => "the memory around ".into(),
            _ => String::new(),
        }
    }
}

impl Layout {
    /// The offset and type of each value in `length` bytes, with padding left out. `floats` are sorted, and say where
    /// a run put floats that the layout does not have.
    pub fn scalars(&self, length: usize, floats: &[(usize, Scalar)]) -> impl Iterator<Item = (usize, Scalar)> {
        self.shape.repeated(length).flat_map(move |Field { offset, scalar, .. }| {
            let float_from = |at: usize| floats.get(floats.partition_point(|(start, float)| start + float.size <= at));
            let end = offset + scalar.size;
            if end <= length && float_from(offset).is_none_or(|(start, _)| *start >= end) {
                return SmallVec::<[_; 1]>::from([(offset, scalar)]);
            }
            let part = |at| match float_from(at) {
                Some(&(start, float)) if start <= at => (start == at).then_some((at, float)),
                _ => Some((at, Scalar::BYTE)),
            };
            (offset..end.min(length)).filter_map(part).collect()
        })
    }

    /// Names the value at `offset`.
    pub fn place(&self, offset: usize, scalar: Scalar) -> String {
        let (index, within) = (offset / self.shape.size, offset % self.shape.size);
        let mut place = format!("{}, ", self.name);
        _ = match self.image {
            Some(Image { width, .. }) => {
                let (x, y) = (index % width as usize, index / width as usize);
                write!(place, "pixel ({x}, {y}), channel {}", within / scalar.size)
            }
            None if scalar.size > self.shape.size => write!(place, "byte {offset}"),
            None if self.shape.fields.len() == 1 => write!(place, "index {index}"),
            None => write!(place, "index {index} (at byte {within} of the element)"),
        };
        place
    }
}
