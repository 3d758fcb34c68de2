//! Messages that reach 2D images: the sampler's, and typed loads and stores.
//!
//! A message has a row of dwords for each coordinate and then for each channel, with one dword for each lane.

use half::f16;
use smallvec::SmallVec;

use super::{Message, Space, field};
use crate::launch::{Addressing, Channel, Filter, Image, Sampler};
use crate::xe::execute::{Step, lanes_of};
use crate::xe::memory::Surface;
use crate::xe::payload::BINDLESS_STEP;
use crate::xe::slice::Access;
use crate::xe::unsettled::Point;
use crate::xe::{Ran, unknown};

const SAMPLE_AT_LEVEL: usize = 0x02;
const LOAD: usize = 0x07;
const RESOURCE_INFO: usize = 0x0a;
const SAMPLE_AT_LEVEL_0: usize = 0x18;
const LOAD_AT_LEVEL_0: usize = 0x1a;
/// The sampler's coordinates have this many steps in a pixel.
const SUBPIXELS: f64 = 256.0;
const ALPHA: usize = 3;

type Picture = (Surface, Image);

/// Where a message's rows lie.
struct Rows {
    /// The offset of the first, and the bytes from one to the next.
    start: usize,
    stride: usize,
    coordinates: usize,
    /// Of red, green, blue and alpha, those that have a row.
    channels: SmallVec<[usize; 4]>,
}

impl Step<'_, '_> {
    /// Bits 7:0 of the descriptor name the surface, 11:8 the sampler, 16:12 the operation and 18:17 the lanes. Bit 19
    /// says that there is a header.
    pub(super) fn sampler(&mut self, message: &Message) -> Ran {
        let (width, field) = (self.register_bytes(), |first, count| field(message.send.descriptor, first, count));
        let (stride, start) = (field(17, 2) * width, field(19, 1) * width);
        if !(1..=2).contains(&field(17, 2)) || field(29, 2) != 0 || 4 * self.instruction.size > stride {
            return unknown("a sampler message of this shape");
        }
        let header = |step: &mut Self, dword: usize| match start {
            0 => Ok(0),
            _ => step.sent(message, 0, Access::ReadContext, 4 * dword, 4),
        };
        // The third dword has offsets for the coordinates, and above them the channels to leave out.
        let controls = header(self, 2)?;
        if controls & !0xf000 != 0 {
            return unknown("such a header for the sampler");
        }
        let channels =
            (0..4).filter(|at| controls >> 12 >> at & 1 == 0).take(message.response.len() / stride).collect();
        // An image has one level, so the row that names it does not matter. Only here does it come first.
        let first = start + if field(12, 5) == SAMPLE_AT_LEVEL { stride } else { 0 };
        let coordinates = (message.registers.len() * width).saturating_sub(first) / stride;
        let rows = Rows { start: first, stride, coordinates, channels };
        let picture @ (_, image) = self.legacy_space(message).and_then(|space| self.picture(space))?;
        let sampler = match field(12, 5) {
            RESOURCE_INFO => return self.each_lane(message, &rows, |_, _, _| Ok([image.width, image.height, 1, 1])),
            LOAD | LOAD_AT_LEVEL_0 => {
                return self.each_lane(message, &rows, |step, lane, at| step.pixel(lane, picture, at));
            }
            SAMPLE_AT_LEVEL | SAMPLE_AT_LEVEL_0 => {
                let (samplers, handle) = (&self.machine.payload.samplers, header(self, 3)? as u32);
                let bindless = samplers.get(&(handle - handle % BINDLESS_STEP)).filter(|_| handle >= BINDLESS_STEP);
                bindless.or(samplers.get(&(field(8, 4) as u32))).copied()
            }
            _ => return unknown("this operation of the sampler"),
        };
        match sampler {
            Some(sampler @ Sampler { filter: Filter::Nearest, .. }) => {
                self.each_lane(message, &rows, |step, lane, at| step.nearest(lane, picture, sampler, at))
            }
            Some(_) => unknown("linear filtering"),
            None => unknown("a sampler that is no argument"),
        }
    }

    /// Of `send.dc1`, which always has eight lanes.
    pub(super) fn legacy_typed(&mut self, message: &Message, is_store: bool) -> Ran {
        let field = |first, count| field(message.send.descriptor, first, count);
        if field(19, 1) == 1 || self.instruction.size > 8 || self.register_bytes() != 32 {
            return unknown("a message of this shape");
        }
        let space = self.legacy_space(message)?;
        self.typed(message, space, is_store, 32, !field(8, 4))
    }

    /// Of `send.tgm`.
    pub(super) fn lsc_typed(&mut self, message: &Message) -> Ran {
        let field = |first, count| field(message.send.descriptor, first, count);
        match (field(0, 6), field(9, 3), self.lsc_space(message, 1 << field(7, 2))?) {
            (operation @ (2 | 6), 2, (space, 0)) => {
                let stride = self.register_bytes().max(4 * self.instruction.size);
                self.typed(message, space, operation == 6, stride, field(12, 4))
            }
            _ => unknown("this operation on an image"),
        }
    }

    fn typed(&mut self, message: &Message, space: Space, is_store: bool, stride: usize, mask: usize) -> Ran {
        let picture @ (surface, image) = self.picture(space)?;
        let channels: SmallVec<_> = (0..4).filter(|at| mask >> at & 1 == 1).collect();
        let all = message.registers.len() * self.register_bytes() / stride;
        let rows = Rows {
            start: 0,
            stride,
            coordinates: all.saturating_sub(if is_store { channels.len() } else { 0 }),
            channels,
        };
        if !is_store {
            return self.each_lane(message, &rows, |step, lane, at| step.pixel(lane, picture, at));
        }
        let size = image.channel.scalar().size;
        for lane in lanes_of(self.enabled()) {
            // The hardware drops a store outside the image.
            let Some(start) = offset_of(image, self.coordinates(message, &rows, lane)?) else { continue };
            for slot in 0..image.order.channels() {
                let channel = image.order.sources().iter().position(|source| *source == Some(slot));
                let Some(row) = rows.channels.iter().position(|own| Some(*own) == channel) else {
                    return unknown("a store to some of a pixel's channels");
                };
                let value = self.sent(message, lane, Access::Read, (rows.coordinates + row) * stride + 4 * lane, 4)?;
                let bits = self.stored(image.channel, value as u32);
                self.store(lane, Space::Buffer(surface), start + (slot * size) as u64, size, bits)?;
            }
        }
        Ok(())
    }

    fn picture(&self, space: Space) -> Ran<Picture> {
        let (Space::Buffer(surface) | Space::CheckedBuffer(surface)) = space else { return unknown("such an image") };
        let image = self.machine.payload.images.get(&surface.base);
        image.map_or_else(|| unknown("an image message to a buffer"), |image| Ok((surface, *image)))
    }

    /// A coordinate that the message leaves out is 0.
    fn coordinates(&mut self, message: &Message, rows: &Rows, lane: usize) -> Ran<[u32; 2]> {
        let mut all = [0; 2];
        for (row, own) in all.iter_mut().enumerate().take(rows.coordinates) {
            *own = self.sent(message, lane, Access::ReadContext, rows.start + row * rows.stride + 4 * lane, 4)? as u32;
        }
        Ok(all)
    }

    fn each_lane(
        &mut self,
        message: &Message,
        rows: &Rows,
        answer: impl Fn(&mut Self, usize, [u32; 2]) -> Ran<[u32; 4]>,
    ) -> Ran {
        let mut answers = SmallVec::<[_; 32]>::new();
        for lane in lanes_of(self.enabled()) {
            let at = self.coordinates(message, rows, lane)?;
            answers.push((lane, answer(self, lane, at)?));
        }
        for (lane, pixel) in answers {
            for (row, &channel) in rows.channels.iter().enumerate() {
                self.respond(message, lane, row * rows.stride + 4 * lane, 4, pixel[channel].into())?;
            }
        }
        Ok(())
    }

    fn nearest(&mut self, lane: usize, picture @ (_, image): Picture, sampler: Sampler, at: [u32; 2]) -> Ran<[u32; 4]> {
        let mut pixel = [0; 2];
        for ((own, bits), extent) in pixel.iter_mut().zip(at).zip([image.width, image.height].map(i64::from)) {
            let exact = f64::from(f32::from_bits(bits)) * if sampler.normalized { extent as f64 } else { 1.0 };
            if !exact.is_finite() {
                return unknown("a coordinate that is not finite");
            }
            let rounded = (exact * SUBPIXELS).round() / SUBPIXELS;
            let index = self.machine.readings.choose(Point::Pixels, exact.floor() as i64, rounded.floor() as i64);
            let index = match sampler.addressing {
                Addressing::ClampToEdge => index.clamp(0, extent - 1),
                Addressing::Repeat => index.rem_euclid(extent),
                Addressing::MirroredRepeat => index.rem_euclid(2 * extent).min((!index).rem_euclid(2 * extent)),
                Addressing::Clamp if !(0..extent).contains(&index) => return Ok(blank(image)),
                Addressing::Clamp | Addressing::None => index,
            };
            *own = u32::try_from(index).unwrap_or(u32::MAX);
        }
        self.pixel(lane, picture, pixel)
    }

    /// Red, green, blue and alpha, as a kernel sees them.
    fn pixel(&mut self, lane: usize, (surface, image): Picture, at: [u32; 2]) -> Ran<[u32; 4]> {
        let Some(start) = offset_of(image, at) else {
            return Ok(self.machine.readings.choose(Point::OutOfBounds, blank(image), [0; 4]));
        };
        let (mut pixel, scalar) = (blank(image), image.channel.scalar());
        for (channel, source) in image.order.sources().into_iter().enumerate() {
            let Some(slot) = source else { continue };
            let bits = self.load(lane, Space::Buffer(surface), start + (slot * scalar.size) as u64, scalar.size)?;
            pixel[channel] = match image.channel {
                Channel::F32 => bits as u32,
                Channel::F16 => (scalar.float(bits) as f32).to_bits(),
                own if own.is_normalized() => {
                    (scalar.whole_number(bits) as f32 / scalar.range().1 as f32).max(-1.0).to_bits()
                }
                _ => scalar.whole_number(bits) as u32,
            };
        }
        Ok(pixel)
    }

    /// What an image keeps of a channel's value.
    fn stored(&mut self, channel: Channel, value: u32) -> u64 {
        let (float, (least, greatest)) = (f32::from_bits(value), channel.scalar().range());
        match channel {
            Channel::F32 => value.into(),
            Channel::F16 => {
                let nearest = f16::from_f32(float);
                let towards_zero = nearest.to_bits() - u16::from(nearest.to_f32().abs() > float.abs());
                self.machine.readings.choose(Point::Pixels, nearest.to_bits(), towards_zero).into()
            }
            _ if channel.is_normalized() => {
                let scaled = (float.clamp(if least < 0 { -1.0 } else { 0.0 }, 1.0) * greatest as f32).round_ties_even();
                scaled as i64 as u64
            }
            _ if least < 0 => i128::from(value as i32).clamp(least, greatest) as u64,
            _ => i128::from(value).min(greatest) as u64,
        }
    }
}

fn offset_of(image: Image, [x, y]: [u32; 2]) -> Option<u64> {
    let index = u64::from(y) * u64::from(image.width) + u64::from(x);
    (x < image.width && y < image.height).then(|| index * image.pixel_bytes() as u64)
}

/// The border's colour: zeros, and an alpha of one if the image has none.
fn blank(image: Image) -> [u32; 4] {
    let has_alpha = image.order.sources()[ALPHA].is_some();
    let one = if image.channel.is_normalized() || image.channel.scalar().is_float() { 1f32.to_bits() } else { 1 };
    [0, 0, 0, if has_alpha { 0 } else { one }]
}
