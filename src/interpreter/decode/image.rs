//! Images and samplers. An image is held as the number of its object, and a sampled image has its sampler above that.

use rspirv::spirv::ImageOperands;

use super::arithmetic::int;
use super::{Decoded, Decoder, MALFORMED, UNKNOWN, Value, require};
use crate::interpreter::program::{Code, ImageAction, ImageStep, SAMPLER_SHIFT};
use crate::interpreter::rule::Spread;
use crate::interpreter::sampler;
use crate::interpreter::value::{Class, mask};
use crate::launch::{Addressing, Filter, Sampler};
use crate::spirv::{Instruction, Op};

/// The value of an `OpConstantSampler`.
pub(super) fn constant_sampler(constant: &Instruction) -> Option<u64> {
    let addressing = *Addressing::ALL.get(constant.word(0) as usize)?;
    let filter = *Filter::ALL.get(constant.word(2) as usize)?;
    Some(sampler::bits_of(Sampler { normalized: constant.word(1) != 0, addressing, filter }))
}

impl Decoder<'_> {
    pub(super) fn image(&mut self, instruction: &Instruction) -> Decoded {
        // With the index of its image operands.
        let (action, operands) = match instruction.op {
            Op::SampledImage => {
                return self.map_operands(int(|x| Some(x.a | x.b << SAMPLER_SHIFT), Spread::All), instruction, 0, 2);
            }
            Op::Image => {
                return self.map_operands(int(|x| Some(x.a & mask(SAMPLER_SHIFT)), Spread::All), instruction, 0, 1);
            }
            Op::ImageSampleExplicitLod => (ImageAction::Sample, Some(2)),
            Op::ImageRead => (ImageAction::Read, Some(2)),
            Op::ImageWrite => (ImageAction::Write, Some(3)),
            Op::ImageQuerySizeLod if self.module.constant_bits(instruction.word(1)) != Some(0) => {
                return Err(MALFORMED);
            }
            Op::ImageQuerySize | Op::ImageQuerySizeLod => (ImageAction::Size, None),
            Op::ImageQueryOrder => (ImageAction::Order, None),
            Op::ImageQueryFormat => (ImageAction::Format, None),
            _ => return Err(UNKNOWN),
        };
        let value = self.value(if action == ImageAction::Write { instruction.word(2) } else { instruction.result })?;
        let (scalar, lanes) = (value.element()?, value.lanes());
        let place = match operands {
            Some(index) => {
                self.check_image_operands(instruction, index)?;
                require(
                    lanes == 4 && matches!((scalar.class, scalar.bits), (Class::Int, 32) | (Class::Float, 16 | 32)),
                )?;
                let place = self.operand(instruction, 1)?;
                require(place.lanes() == 2 && (action == ImageAction::Sample || !place.element()?.is_float()))?;
                place
            }
            None => {
                require(scalar.class == Class::Int && lanes == 1 + u32::from(action == ImageAction::Size))?;
                Value::zero()
            }
        };
        let (image, coordinate) = (self.scalar(instruction.word(0))?, place.element()?);
        self.emit(Code::Image(ImageStep {
            action,
            image,
            place: place.register,
            coordinate,
            value: value.register,
            scalar,
        }));
        Ok(())
    }

    /// An image has one level, and its format says whether it is signed.
    fn check_image_operands(&self, instruction: &Instruction, index: usize) -> Decoded {
        let harmless = ImageOperands::SIGN_EXTEND | ImageOperands::ZERO_EXTEND | ImageOperands::NONTEMPORAL;
        match instruction.word(index) & !harmless.bits() {
            0 => Ok(()),
            only if only == ImageOperands::LOD.bits() && self.constant(instruction.word(index + 1)) == Ok(0) => Ok(()),
            _ => Err("it does not run images with levels or samples"),
        }
    }
}
