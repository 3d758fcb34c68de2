//! Imports of OpenCL C's image functions.

use super::writer::Writer;
use crate::launch::{Channel, Order};
use crate::spirv::{Id, Op};

impl Writer<'_> {
    pub(super) fn opencl_image(&mut self, name: &str, arguments: &[Id]) -> Option<()> {
        match (name, arguments) {
            // A sampler is held as OpenCL C writes it.
            ("__translate_sampler_initializer", _) => self.give(Op::UConvert, arguments),
            ("get_image_dim", _) => self.give(Op::ImageQuerySize, arguments),
            ("get_image_width" | "get_image_height", _) => {
                let ty = self.vector_type(self.result_type, 2);
                let (size, axis) = (self.step(Op::ImageQuerySize, ty, arguments), name.ends_with("height"));
                let axis = self.number(axis.into());
                self.give(Op::VectorExtractDynamic, &[size, axis])
            }
            ("get_image_channel_order", _) => self.query(Op::ImageQueryOrder, arguments, Order::R.opencl()),
            ("get_image_channel_data_type", _) => self.query(Op::ImageQueryFormat, arguments, Channel::Snorm8.opencl()),
            (_, [_, _]) if name.starts_with("read_image") => self.give(Op::ImageRead, arguments),
            (_, &[image, sampler, place]) if name.starts_with("read_image") => {
                let sampled = self.step(Op::SampledImage, self.module.type_of(image), &[image, sampler]);
                self.give(Op::ImageSampleExplicitLod, &[sampled, place])
            }
            (_, [_, _, _]) if name.starts_with("write_image") => self.give(Op::ImageWrite, arguments),
            _ => None,
        }
    }

    /// SPIR-V numbers from 0 what OpenCL numbers from `first`.
    fn query(&mut self, op: Op, arguments: &[Id], first: u32) -> Option<()> {
        let operands = [self.step(op, self.result_type, arguments), self.number(first)];
        self.give(Op::IAdd, &operands)
    }
}
