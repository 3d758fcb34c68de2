//! Images and samplers in the optimiser's IR, which names one by a handle that comes from an argument, or by the
//! address space of a null pointer.

use anyhow::{Context, Result, bail, ensure};
use rspirv::spirv::{Dim, ImageOperands};

use super::Call;
use crate::igc::lift::builder::Lane;
use crate::igc::lift::{Lifter, Value};
use crate::igc::llvm::{FIRST_SURFACE, Parameter, Scalar, Slot, Type};
use crate::launch::{Addressing, Arg, Filter, Image, Launch, Sampler};
use crate::spirv::{Id, Instruction, NO_ID, Op, Operand};

#[derive(Clone, Copy)]
pub enum Resource {
    /// With the lifted kernel's parameter.
    Image(Id, Image),
    Sampler(Sampler),
}

/// From the value of a `sampler_t` constant in OpenCL C.
fn constant_sampler(bits: u64) -> Option<Resource> {
    let (addressing, filter) =
        (*Addressing::ALL.get(bits as usize >> 1 & 7)?, *Filter::ALL.get(bits as usize >> 5 & 1)?);
    Some(Resource::Sampler(Sampler { normalized: bits & 1 == 1, addressing, filter }))
}

impl<'a> Lifter<'a> {
    /// The kernel's parameter for the argument `index`, if that is an image or a sampler.
    pub fn resource_parameter(
        &mut self,
        own: &Parameter<'a>,
        index: usize,
        launch: &Launch,
    ) -> Result<Option<Instruction>> {
        let (parameter, resource) = match launch.args[index] {
            Arg::Image { allocation } => {
                let ty = self.image_type();
                let (parameter, image) = (self.parameter(ty), launch.allocations[allocation].image);
                let resource = Resource::Image(parameter.result, image.context("an image with no format")?);
                (parameter, resource)
            }
            Arg::Sampler(sampler) => {
                let ty = self.out.declare(Op::TypeSampler, NO_ID, []);
                (self.parameter(ty), Resource::Sampler(sampler))
            }
            _ => return Ok(None),
        };
        let handle = self.handle(own.ty.scalar()?, resource)?;
        self.values.insert(own.name, handle.into());
        self.out.slots.extend(self.ir.slot_of(self.kernel, index).map(|slot| (slot, resource)));
        Ok(Some(parameter))
    }

    fn image_type(&mut self) -> Id {
        let void = Operand::Id(self.out.declare(Op::TypeVoid, NO_ID, []));
        let read_and_write = [Dim::Dim2D as u32, 0, 0, 0, 0, 0, 2].map(Operand::Literal);
        self.out.declare(Op::TypeImage, NO_ID, [void].into_iter().chain(read_and_write))
    }

    /// Its bits mean nothing, and only what it stands for is followed.
    fn handle(&mut self, ty: Scalar, resource: Resource) -> Result<Lane> {
        let undefined = self.out.undefined(ty)?;
        let handle = self.out.op(Op::CopyObject, ty, &[undefined])?;
        self.out.handles.insert(handle.id, resource);
        Ok(handle)
    }

    /// The value of an implicit argument that describes the argument `subject`, or that is a constant sampler.
    pub fn resource_fact(&mut self, own: &Parameter<'a>, subject: usize, launch: &Launch) -> Result<Option<Lane>> {
        let image = |allocation: usize| launch.allocations[allocation].image.context("an image with no format");
        let number = match (own.name.trim_end_matches(|c: char| c.is_ascii_digit()), launch.args.get(subject)) {
            ("%inlineSampler", _) => {
                return constant_sampler(subject as u64).map(|it| self.handle(own.ty.scalar()?, it)).transpose();
            }
            ("%imageWidth", Some(&Arg::Image { allocation })) => image(allocation)?.width,
            // IGC spells it so.
            ("%imageHeigt", Some(&Arg::Image { allocation })) => image(allocation)?.height,
            ("%imageOrder", Some(&Arg::Image { allocation })) => image(allocation)?.order.opencl(),
            ("%imageDataType", Some(&Arg::Image { allocation })) => image(allocation)?.channel.opencl(),
            ("%smpSnapWA", Some(Arg::Sampler(sampler))) => {
                if sampler.snaps_below_zero() {
                    u32::MAX
                } else {
                    0
                }
            }
            _ => return Ok(None),
        };
        self.out.int(32, number.into()).map(Some)
    }

    fn resource(&self, pointer: &Value) -> Result<Resource> {
        // Code generation numbers the slots anew.
        ensure!(self.resources.is_none(), "an image in code generation");
        let lane = pointer.lane()?;
        let Scalar::Pointer(space) = lane.ty else { bail!("an image that is no pointer") };
        let by_slot = || {
            let slot = Slot::of(space / FIRST_SURFACE, (space % FIRST_SURFACE).into())?;
            self.out
                .slots
                .get(&slot)
                .copied()
                .or_else(|| constant_sampler(self.ir.constant_sampler(self.kernel, slot)?))
        };
        self.out.handles.get(&lane.id).copied().or_else(by_slot).context("an image or a sampler that is not fixed")
    }

    /// `None` if the intrinsic `name` is about no image.
    pub(super) fn image_call(&mut self, name: &str, call: &Call) -> Result<Option<Value>> {
        let (image, sampler, place, offsets, written) = match (name, &call.arguments[..]) {
            ("sampleLptr", [_, x, y, .., image, sampler, a, b, c]) => {
                (image, Some(sampler), [x, y], vec![a, b, c], None)
            }
            ("ldptr", [x, y, .., image, a, b, c]) => (image, None, [x, y], vec![a, b, c], None),
            ("typedread", [image, x, y, _, _]) => (image, None, [x, y], Vec::new(), None),
            ("typedwrite", [image, x, y, _, _, pixel @ ..]) => (image, None, [x, y], Vec::new(), Some(pixel)),
            ("resinfoptr", [image, _]) => {
                let Resource::Image(_, Image { width, height, .. }) = self.resource(image)? else { bail!("no image") };
                let lanes = [width, height, 1, 1].into_iter().map(|size| self.out.int(32, size.into()));
                return Ok(Some(Value { lanes: lanes.collect::<Result<_>>()?, ty: call.returns.clone() }));
            }
            _ => return Ok(None),
        };
        let Resource::Image(id, Image { channel, .. }) = self.resource(image)? else { bail!("no image") };
        ensure!(offsets.iter().all(|offset| offset.lane().is_ok_and(|it| self.out.known(it) == Some(0))), "offsets");
        // IGC moves the channels of any image as floats or as integers.
        let own =
            if channel.is_normalized() || channel.scalar().is_float() { Scalar::Float(32) } else { Scalar::Int(32) };
        let place = self.vector(&[place[0].lane()?, place[1].lane()?])?;
        if let Some(pixel) = written {
            let lanes = pixel.iter().map(|value| self.retyped(value.lane()?, own)).collect::<Result<Vec<_>>>()?;
            let pixel = self.vector(&lanes)?;
            self.out.emit(Op::ImageWrite, NO_ID, [id, place, pixel].map(Operand::Id));
            return Ok(Some(Value::VOID));
        }
        let ty = self.out.vector_type(own, 4)?;
        let pixel = match sampler.map(|sampler| self.resource(sampler)).transpose()? {
            Some(Resource::Sampler(sampler)) => self.sample(id, sampler, place, ty)?,
            Some(Resource::Image(..)) => bail!("no sampler"),
            None => self.out.emit(Op::ImageRead, ty, [id, place].map(Operand::Id)),
        };
        let Type::Vector(wanted, 4) = call.returns else { bail!("a pixel of this type") };
        let lanes = self.out.unpack(pixel, [own; 4])?.into_iter().map(|lane| self.retyped(lane, wanted));
        Ok(Some(Value { lanes: lanes.collect::<Result<_>>()?, ty: call.returns.clone() }))
    }

    fn sample(
        &mut self,
        image: Id,
        Sampler { normalized, addressing, filter }: Sampler,
        place: Id,
        ty: Id,
    ) -> Result<Id> {
        let (sampler_type, image_type) = (self.out.declare(Op::TypeSampler, NO_ID, []), self.image_type());
        let modes = [addressing as u32, normalized.into(), filter as u32].map(Operand::Literal);
        let sampler = self.out.declare(Op::ConstantSampler, sampler_type, modes);
        let both = self.out.declare(Op::TypeSampledImage, NO_ID, [Operand::Id(image_type)]);
        let both = self.out.emit(Op::SampledImage, both, [image, sampler].map(Operand::Id));
        let level =
            [Operand::Literal(ImageOperands::LOD.bits()), Operand::Id(self.out.constant(Scalar::Float(32), 0)?.id)];
        Ok(self.out.emit(Op::ImageSampleExplicitLod, ty, [both, place].map(Operand::Id).into_iter().chain(level)))
    }

    fn vector(&mut self, lanes: &[Lane]) -> Result<Id> {
        let ty = self.out.vector_type(lanes.first().context("no lanes")?.ty, lanes.len())?;
        Ok(self.out.emit(Op::CompositeConstruct, ty, lanes.iter().map(|lane| Operand::Id(lane.id))))
    }

    fn retyped(&mut self, lane: Lane, ty: Scalar) -> Result<Lane> {
        ensure!([lane.ty, ty].iter().all(|it| matches!(it, Scalar::Int(32) | Scalar::Float(32))), "a narrow channel");
        if lane.ty == ty { Ok(lane) } else { self.out.op(Op::Bitcast, ty, &[lane]) }
    }
}
