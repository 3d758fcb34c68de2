//! Reads, writes and queries of two-dimensional images.

use super::Machine;
use super::access::Place;
use super::barrier::Fenced;
use super::item::Item;
use super::race::Manner;
use crate::interpreter::fault::{Kind, Ran};
use crate::interpreter::float;
use crate::interpreter::number::Number;
use crate::interpreter::pixel::{self, holds_floats};
use crate::interpreter::program::{Contents, ImageAction, ImageStep, SAMPLER_SHIFT};
use crate::interpreter::sampler::{self, Axis, Tap};
use crate::interpreter::value::{Cause, Lane, ObjectId, mask, signed};
use crate::launch::{Addressing, Bounds, Channel, Filter, Image, Sampler};

/// What a filter's own arithmetic may be off by, in units of the last place of its largest pixel.
const FILTER_ULPS: f64 = 8.0;

#[derive(Clone, Copy)]
struct Bound {
    object: ObjectId,
    image: Image,
}

impl Bound {
    fn place(&self, [x, y]: [u32; 2]) -> Place {
        let index = y as usize * self.image.width as usize + x as usize;
        Place { object: self.object, offset: index * self.image.pixel_bytes() }
    }
}

impl Machine<'_> {
    pub(super) fn image(&mut self, item: &mut Item, step: &ImageStep) -> Ran {
        let handle = self.fixed(item, step.image, "an image")?;
        let object = (handle & mask(SAMPLER_SHIFT)) as ObjectId;
        let image = match self.program.objects.get(object as usize).map(|object| object.contents) {
            Some(Contents::Allocation(index)) => self.launch.allocations[index].image,
            _ => None,
        };
        let bound = Bound { object, image: image.ok_or_else(|| Kind::InvalidOperand.because("it is no image"))? };
        let Image { width, height, order, channel } = bound.image;
        let mut answer = |numbers: &[u32]| {
            let lanes = item.registers[step.value as usize..].iter_mut().zip(numbers);
            lanes.for_each(|(lane, &number)| *lane = Lane::known(u64::from(number) & mask(step.scalar.bits)));
            Ok(())
        };
        let colour = match step.action {
            ImageAction::Size => return answer(&[width, height]),
            ImageAction::Order => return answer(&[order as u32]),
            ImageAction::Format => return answer(&[channel as u32]),
            _ if holds_floats(channel) != step.scalar.is_float() => {
                let used = if step.scalar.is_float() { "floats" } else { "integers" };
                return Err(Kind::InvalidOperand.because(format!("an image of {channel:?} is used as {used}")));
            }
            ImageAction::Write => return self.write_pixel(item, bound, step),
            ImageAction::Read => {
                self.inside(item, bound, step, "read")?;
                self.sample(item, bound, Sampler::default(), step)?
            }
            ImageAction::Sample => {
                let sampler = sampler::from_bits(handle >> SAMPLER_SHIFT);
                let sampler = sampler.ok_or_else(|| Kind::InvalidOperand.because("it is no sampler"))?;
                check_sampler(sampler, step)?;
                self.sample(item, bound, sampler, step)?
            }
        };
        item.registers[step.value as usize..][..colour.len()].copy_from_slice(&colour);
        Ok(())
    }

    /// The coordinates of an access that has no sampler.
    fn inside(&self, item: &Item, bound: Bound, step: &ImageStep, verb: &str) -> Ran<[u32; 2]> {
        let [x, y] = [0, 1].map(|axis| self.fixed(item, step.place + axis, "an image's coordinate"));
        let ([x, y], Image { width, height, .. }) = ([x?, y?].map(|it| signed(it, step.coordinate.bits)), bound.image);
        if (0..width.into()).contains(&x) && (0..height.into()).contains(&y) {
            return Ok([x as u32, y as u32]);
        }
        let name = self.name(&self.program.objects[bound.object as usize]);
        Err(Kind::OutOfBounds
            .because(format!("pixel ({x}, {y}) is {verb} in the {width} by {height} pixels of {name}")))
    }

    fn write_pixel(&mut self, item: &mut Item, bound: Bound, step: &ImageStep) -> Ran {
        let (place, Image { order, channel, .. }) =
            (bound.place(self.inside(item, bound, step, "written")?), bound.image);
        let size = channel.scalar().size;
        for stored in 0..order.channels() {
            let component = order.sources().iter().position(|source| *source == Some(stored)).unwrap_or(0);
            let lane = item.registers[step.value as usize + component];
            let lane = self.arithmetic.channel(channel, lane, step.scalar.bits, self.site);
            let place = Place { offset: place.offset + stored * size, ..place };
            let lane = self.record_store(item, place, size, lane)?;
            let (memory, at) = self.memory(&mut item.private, place);
            memory.write(at, size, lane);
        }
        item.fenced = Fenced::NOTHING;
        item.unfenced_pixels.insert(place);
        Ok(())
    }

    /// For each component, its stored channel, unless the image has none.
    fn stored(&mut self, item: &mut Item, bound: Bound, pixel: [u32; 2]) -> Ran<[Option<Lane>; 4]> {
        let (place, size) = (bound.place(pixel), bound.image.channel.scalar().size);
        if item.unfenced_pixels.contains(&place) {
            return Err(Kind::Race.because("a work-item reads a pixel that it wrote, with no fence for images between"));
        }
        item.fenced = Fenced::NOTHING;
        self.record(item, place, bound.image.pixel_bytes(), self.stamp(item, Manner::Plain), false)?;
        let (memory, at) = self.memory(&mut item.private, place);
        Ok(bound.image.order.sources().map(|source| Some(memory.read(at + source? * size, size))))
    }

    fn sample(&mut self, item: &mut Item, bound: Bound, sampler: Sampler, step: &ImageStep) -> Ran<[Lane; 4]> {
        let lanes = [0, 1].map(|axis| item.registers[(step.place + axis) as usize]);
        let number = |lane: Lane| match step.coordinate.is_float() {
            true => Number::read(lane, step.coordinate.bits).map(|it| self.arithmetic.flushes.apply(it, 32)),
            false => (lane.unknown == 0).then(|| Number::exactly(signed(lane.bits, step.coordinate.bits) as f64)),
        };
        let [Some(x), Some(y)] = lanes.map(number) else {
            return Ok([Lane::worst(lanes).unwrap_or(lanes[0]).smeared(); 4]);
        };
        if !x.usual.is_finite() || !y.usual.is_finite() {
            return Err(Kind::InvalidOperand.because("an image's coordinate is infinite or NaN"));
        }
        self.is_estimated |= !sampler::is_exact(sampler);
        let [across, down] = [bound.image.width, bound.image.height].map(|size| Axis { sampler, size });
        let ((xs, has_every_x), (ys, has_every_y)) = (across.positions(x), down.positions(y));
        self.charge(item, (xs.len() * ys.len()) as u64)?;

        let mut usual = self.filter(item, bound, sampler, step, [&across.taps(xs[0]), &down.taps(ys[0])])?;
        let mut is_bounded = has_every_x && has_every_y;
        for (&x, &y) in xs.iter().flat_map(|x| ys.iter().map(move |y| (x, y))).skip(1) {
            let other = self.filter(item, bound, sampler, step, [&across.taps(x), &down.taps(y)])?;
            for (usual, other) in usual.iter_mut().zip(other) {
                match (usual, other) {
                    (Ok(usual), Ok(other)) => *usual = usual.or(other),
                    (_, other) => is_bounded &= other.is_ok(),
                }
            }
        }
        Ok(usual.map(|component| match component {
            Err(undefined) => undefined,
            Ok(number) if step.scalar.is_float() => {
                let number = if is_bounded { number } else { Number::within(number.usual, Bounds::ANY) };
                self.arithmetic.settle(number, step.scalar.bits, self.site)
            }
            Ok(number) if is_bounded && number.bounds.are_tight() => Lane::known(number.usual as u64),
            Ok(number) => Lane::imprecise(number.usual as u64, self.site),
        }))
    }

    /// Each component at one position, or the undefined lane that stands for it. An integer's number is its bits.
    fn filter(
        &mut self,
        item: &mut Item,
        bound: Bound,
        sampler: Sampler,
        step: &ImageStep,
        [across, down]: [&[Tap]; 2],
    ) -> Ran<[Result<Number, Lane>; 4]> {
        let (Image { order, channel, .. }, width) = (bound.image, step.scalar.bits);
        let undefined = Lane::undefined(Cause::Operands, self.site);
        let mut terms = smallvec::SmallVec::<[_; 4]>::new();
        for ((x, x_weight), (y, y_weight)) in across.iter().flat_map(|x| down.iter().map(move |y| (*x, *y))) {
            let stored = match x.zip(y) {
                Some((x, y)) => self.stored(item, bound, [x, y])?.map(|it| it.map(Some)),
                None if sampler.addressing == Addressing::None => return Ok([Err(undefined); 4]),
                None => order.sources().map(|source| source.map(|_| None)),
            };
            let colour = std::array::from_fn::<_, 4, _>(|component| match stored[component] {
                None => Ok(Number::exactly(pixel::absent(component).into())),
                Some(None) => Ok(Number::exactly(0.0)),
                Some(Some(lane)) if step.scalar.is_float() => {
                    pixel::read_float(channel, lane, width).ok_or(lane.smeared())
                }
                Some(Some(lane)) => match pixel::read_integer(channel, lane) {
                    lane if lane.unknown == 0 => Ok(Number::exactly(lane.bits as f64)),
                    lane => Err(lane),
                },
            });
            terms.push((colour, x_weight * y_weight));
        }
        if sampler.filter == Filter::Nearest {
            return Ok(terms[0].0);
        }
        Ok(std::array::from_fn(|component| {
            let weighted = terms.iter().map(|(colour, weight)| Ok((colour[component]?, *weight)));
            blend(&weighted.collect::<Result<Vec<_>, Lane>>()?, channel, width).ok_or(undefined)
        }))
    }
}

fn check_sampler(sampler: Sampler, step: &ImageStep) -> Ran {
    let broken = if sampler::repeats(sampler) && !sampler.normalized {
        "a sampler repeats, and its coordinates are not normalised"
    } else if !step.coordinate.is_float() && !sampler::is_exact(sampler) {
        "integer coordinates are given to a sampler that is normalised or linear"
    } else if !step.scalar.is_float() && sampler.filter == Filter::Linear {
        "integers are read with a linear filter"
    } else {
        return Ok(());
    };
    Err(Kind::InvalidOperand.because(broken))
}

/// The weighted sum of a linear filter. `None` if a term is infinite or NaN.
fn blend(terms: &[(Number, f64)], channel: Channel, width: u32) -> Option<Number> {
    let sum = |part: fn(&Number) -> f64| terms.iter().map(|(term, weight)| part(term) * weight).sum::<f64>();
    let usual = Some(sum(|it| it.usual)).filter(|usual| usual.is_finite())?;
    let (low, high) = (sum(|it| it.bounds.closed().low), sum(|it| it.bounds.closed().high));
    if !(high - low).is_finite() || terms.iter().any(|(term, _)| term.bounds.nan) {
        return Some(Number::within(float::round(usual, width), Bounds::ANY));
    }
    // A device may filter in the precision of the channel.
    let largest = terms.iter().map(|(term, _)| term.most()).fold(0.0, f64::max);
    let error = match channel {
        Channel::F16 => FILTER_ULPS * float::ulp(largest, 16),
        Channel::F32 => FILTER_ULPS * float::ulp(largest, width) + float::least_normal(32),
        _ => FILTER_ULPS * float::ulp(largest, width) + 1.0 / channel.scalar().range().1 as f64,
    };
    let bounds = float::around(low, error, width).join(float::around(high, error, width));
    Some(Number::within(float::round(usual, width), bounds))
}
