//! Lighter launches for the search to try. Whether one still fits the kernel is for [`Launch::check`] to say.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;

use super::scalar::Scalar;
use super::{Allocation, Arg, Data, Image, Launch, Sampler, Signature};
use crate::spirv::Module;

/// Orders launches from light to heavy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Weight {
    work_items: u64,
    group_items: u64,
    dimensions: usize,
    /// Offsets, pointers and samplers that are not the plainest.
    details: usize,
    bytes: u64,
    nonzero_bytes: usize,
    counts: u128,
}

/// One way to make a launch lighter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Step {
    OneItem,
    OneGroup,
    DropDimension,
    /// Keeps the first or the last half of the groups, and the same share of each allocation that is as long as the
    /// range. For a kernel that maps elements to elements, no id has to stay as it was.
    KeepHalfWithData {
        last: bool,
    },
    /// Drops the last groups: one part in 2 to this power.
    DropLastGroups(u32),
    /// The same for the first ones. A global offset keeps the ids of the rest.
    DropFirstGroups(u32),
    HalveGroupSize,
    /// Keeps the last half of the only group, with its global ids.
    DropFirstItems,
    DropOffset,
    /// Makes null of these of the pointers.
    Unlink(Part),
    /// Starts an allocation at the first byte that a pointer names.
    DropFront,
    /// Keeps one byte in 2 to this power.
    Truncate(u32),
    HalveHeight,
    HalveWidth,
    /// Makes zeros of these of the words that are not zero.
    Zero(Part),
    PlainSampler,
    CountToOne,
    HalveCount,
    LessenCount,
}

/// The part `index` of `count` equal ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Part {
    index: usize,
    count: usize,
}

/// Where a step applies.
#[derive(Clone, Copy)]
pub enum Place {
    Dimension(usize),
    Argument(usize),
    Allocation(usize),
}

/// Finer parts are tried only where each is a single word, or all are a few.
const PART_COUNTS: [usize; 5] = [1, 2, 4, 16, 64];
const WORD: usize = 4;
const MANY_GROUPS: u64 = 64;
/// A range of up to this many work-items is quick to run and easy to read, so no step gives it an offset.
pub const SHORT_RANGE: u64 = 64;

/// Boldest first. A step's place here is part of its id.
fn all_steps() -> impl Iterator<Item = Step> {
    use Step::*;
    let parts = || PART_COUNTS.into_iter().flat_map(|count| (0..count).map(move |index| Part { index, count }));
    [OneItem, OneGroup, DropDimension, KeepHalfWithData { last: false }, KeepHalfWithData { last: true }]
        .into_iter()
        .chain([DropLastGroups(1), DropFirstGroups(1), HalveGroupSize, DropFirstItems])
        .chain((2..5).flat_map(|power| [DropLastGroups(power), DropFirstGroups(power)]))
        .chain([DropOffset])
        .chain(parts().map(Unlink))
        .chain([DropFront, Truncate(63), Truncate(4), Truncate(1), HalveHeight, HalveWidth])
        .chain(parts().map(Zero))
        .chain([PlainSampler, CountToOne, HalveCount, LessenCount])
}

/// More than there are steps.
const IDS_PER_PLACE: usize = 256;

impl Launch {
    pub fn weight(&self) -> Weight {
        let offsets = self.pointers().iter().map(|(_, pointer)| usize::from(pointer.offset > 0)).sum::<usize>();
        let nested = self.all_data().map(|data| data.pointers.len()).sum::<usize>();
        let samplers = self.args.iter().filter(|arg| matches!(arg, Arg::Sampler(own) if *own != Sampler::default()));
        Weight {
            work_items: self.work_items(),
            group_items: self.local.iter().product(),
            dimensions: self.global.len(),
            details: self.offset.iter().filter(|&&start| start > 0).count() + offsets + nested + samplers.count(),
            bytes: self.total_size(),
            nonzero_bytes: self.all_data().map(|data| data.bytes.iter().filter(|&&byte| byte != 0).count()).sum(),
            counts: self.args.iter().filter_map(count).map(u128::from).sum(),
        }
    }

    /// The ids of the steps that are worth trying, boldest first, each with whether it cuts the range. An id names
    /// the kind of step and its dimension, argument or allocation, so it means the same for the next launch.
    pub fn simplifications(&self) -> Vec<(u32, bool)> {
        let places: Vec<_> = (0..).map_while(|index| self.place(index)).collect();
        let words = |place: &Place| self.data(*place).map_or(0, |data| nonzero_words(data).count());
        let words: Vec<_> = places.iter().map(words).collect();
        let mut ids = Vec::new();
        for (kind, step) in all_steps().enumerate() {
            for (index, &place) in
                places.iter().enumerate().filter(|&(index, place)| self.suits(step, *place, words[index]))
            {
                let cuts_range = matches!(place, Place::Dimension(_)) && step != Step::DropOffset;
                ids.push(((index * IDS_PER_PLACE + kind) as u32, cuts_range));
            }
        }
        ids
    }

    /// The launch that one of those steps makes, if it is lighter.
    pub fn simplified(&self, id: u32) -> Option<Self> {
        let (step, mut lighter) = (all_steps().nth(id as usize % IDS_PER_PLACE)?, self.clone());
        match self.place(id as usize / IDS_PER_PLACE)? {
            Place::Dimension(dimension) => lighter.cut_range(step, dimension)?,
            place => lighter.change_data(step, place)?,
        }

        Some(lighter.tidied()).filter(|lighter| lighter.weight() < self.weight())
    }

    /// Whether it is worth a run to learn which work-group goes wrong.
    pub fn has_many_groups(&self) -> bool {
        self.work_items() / self.local.iter().product::<u64>() > MANY_GROUPS
    }

    /// Just this work-group, with a global offset that keeps its ids.
    pub fn only_group(&self, group: [u64; 3]) -> Self {
        let start = |(axis, size): (usize, &u64)| self.origin()[axis] + group[axis] * size;
        let offset = self.local.iter().enumerate().map(start).collect();
        Self { global: self.local.clone(), offset, ..self.clone() }.tidied()
    }

    /// Just this work-group of a range of one dimension, as the first, with its share of each long allocation.
    pub fn only_group_with_data(&self, [group, ..]: [u64; 3]) -> Option<Self> {
        let (&[size], mut moved) = (&self.local[..], self.only_group([0; 3])) else { return None };
        moved.keep_data_of(group * size..(group + 1) * size, self.work_items())?;
        Some(moved.tidied())
    }

    /// Where each number lies that is not zero. Padding is no number.
    pub fn values(&self, module: &Module) -> Result<impl Iterator<Item = (Place, Range<usize>)>> {
        let parameters = Signature::of(module, Some(&self.kernel))?.parameters.into_iter().map(|it| it.shape);
        let layouts = self.layouts(module)?.into_iter().map(|layout| layout.shape);
        let shapes = (0..).map(Place::Argument).zip(parameters).chain((0..).map(Place::Allocation).zip(layouts));
        Ok(shapes.filter_map(|(place, shape)| Some((place, shape, &self.data(place)?.bytes))).flat_map(
            |(place, shape, bytes)| {
                let fields =
                    shape.repeated(bytes.len()).map(|it| it.offset..bytes.len().min(it.offset + it.scalar.size));
                let ranges = fields.filter(|range| bytes[range.clone()].iter().any(|&byte| byte != 0));
                ranges.map(|range| (place, range)).collect::<Vec<_>>()
            },
        ))
    }

    /// With zeros for all but these of its [`Self::values`].
    pub fn with_only(&self, values: &[(Place, Range<usize>)]) -> Self {
        let mut launch = self.clone();
        for place in (0..).map_while(|index| self.place(index)) {
            launch.data_mut(place).into_iter().for_each(|data| data.bytes = vec![0; data.bytes.len()].into());
        }
        for (place, range) in values {
            if let Some((to, from)) = launch.data_mut(*place).zip(self.data(*place)) {
                Arc::make_mut(&mut to.bytes)[range.clone()].copy_from_slice(&from.bytes[range.clone()]);
            }
        }
        launch
    }

    fn place(&self, index: usize) -> Option<Place> {
        let places = (0..3).map(Place::Dimension).chain((0..self.args.len()).map(Place::Argument));
        places.chain((0..self.allocations.len()).map(Place::Allocation)).nth(index)
    }

    fn data(&self, place: Place) -> Option<&Data> {
        match place {
            Place::Allocation(at) => Some(&self.allocations[at].data),
            Place::Argument(at) => {
                if let Arg::Value(data) = &self.args[at] {
                    Some(data)
                } else {
                    None
                }
            }
            Place::Dimension(_) => None,
        }
    }

    /// A quick test, which builds no launch. `words` counts those at the place that are not zero.
    fn suits(&self, step: Step, place: Place, words: usize) -> bool {
        use Step::*;
        if let Place::Dimension(dimension) = place {
            let Some((&extent, &local)) = self.global.get(dimension).zip(self.local.get(dimension)) else {
                return false;
            };
            let (groups, is_last) = (extent / local, self.global[dimension + 1..].iter().all(|&extent| extent == 1));

            let is_long = extent > SHORT_RANGE || self.origin()[dimension] > 0;
            return match step {
                OneItem => dimension == 0 && self.global.iter().any(|&extent| extent > 1),
                OneGroup => dimension == 0 && self.global != self.local,
                DropDimension => dimension == 0 && self.global.len() > 1,
                KeepHalfWithData { .. } => is_last && extent > 1 && self.work_items() > SHORT_RANGE,
                DropLastGroups(1) => groups > 1,
                DropLastGroups(power) | DropFirstGroups(power) => is_long && groups >> power > 0,
                HalveGroupSize => local > 1,
                DropFirstItems => groups == 1 && local > 1 && is_long,
                DropOffset => self.origin()[dimension] > 0,
                _ => false,
            };
        }
        let argument = if let Place::Argument(at) = place { Some(&self.args[at]) } else { None };
        let image = if let Place::Allocation(at) = place { self.allocations[at].image } else { None };
        match (step, argument) {
            (Unlink(part), _) => self.data(place).is_some_and(|data| part.suits(data.pointers.len())),
            (Zero(part), _) => part.suits(words),
            (DropFront | Truncate(_), None) => image.is_none(),
            (HalveHeight | HalveWidth, None) => image.is_some(),
            (Truncate(_), Some(Arg::Local(_))) | (PlainSampler, Some(Arg::Sampler(_))) => true,
            (CountToOne | HalveCount | LessenCount, Some(arg)) => count(arg).is_some_and(|count| count > 1),
            _ => false,
        }
    }

    fn cut_range(&mut self, step: Step, dimension: usize) -> Option<()> {
        let (extent, local) = (*self.global.get(dimension)?, self.local[dimension]);
        let groups = extent / local;
        self.offset.resize(self.global.len(), 0);
        match step {
            Step::OneItem => (self.global, self.local, self.offset) = (vec![1], vec![1], vec![self.offset[0]]),
            Step::OneGroup => self.global.clone_from(&self.local),
            Step::DropDimension => {
                [&mut self.global, &mut self.local, &mut self.offset].into_iter().for_each(|range| _ = range.pop());
                self.global.first()?;
            }
            Step::KeepHalfWithData { last } => {
                let kept = if groups > 1 { groups.div_ceil(2) * local } else { local.div_ceil(2) };
                let row = self.global[..dimension].iter().product::<u64>();
                let first = if last { extent - kept } else { 0 };
                self.keep_data_of(first * row..(first + kept) * row, extent * row)?;
                (self.global[dimension], self.local[dimension]) = (kept, local.min(kept));
            }
            Step::DropLastGroups(power) => self.global[dimension] -= (groups >> power) * local,
            Step::DropFirstGroups(power) => {
                self.global[dimension] -= (groups >> power) * local;
                self.offset[dimension] += (groups >> power) * local;
            }
            Step::HalveGroupSize => {
                self.local[dimension] = local.div_ceil(2);
                self.global[dimension] = groups * self.local[dimension];
            }
            Step::DropFirstItems if groups == 1 => {
                (self.global[dimension], self.local[dimension]) = (local.div_ceil(2), local.div_ceil(2));
                self.offset[dimension] += local / 2;
            }
            Step::DropOffset => self.offset[dimension] = 0,
            _ => return None,
        }
        Some(())
    }

    /// Of each allocation that has bytes for each of `all` work-items, keeps those of the `kept` ones and any rest.
    fn keep_data_of(&mut self, kept: Range<u64>, all: u64) -> Option<()> {
        let mut is_cut = false;
        for Allocation { data, .. } in self.allocations.iter_mut().filter(|allocation| allocation.image.is_none()) {
            // A range is often rounded up to whole groups.
            let (length, stride) = (data.bytes.len() as u64, (data.bytes.len() as u64 + all / 8) / all);
            let rest = length.saturating_sub(stride * all);
            if stride > 0 && kept.start * stride < length {
                *data = data.part((kept.start * stride) as usize..length.min(kept.end * stride + rest) as usize);
                is_cut = true;
            }
        }
        is_cut.then_some(())
    }

    fn change_data(&mut self, step: Step, place: Place) -> Option<()> {
        match (step, place) {
            (Step::Unlink(part), _) => {
                let pointers = &mut self.data_mut(place)?.pointers;
                pointers.drain(part.of(pointers.len()));
            }
            (Step::Zero(part), _) => {
                let data = self.data_mut(place)?;
                let range = part.of(nonzero_words(data).count());
                let (first, last) =
                    (nonzero_words(data).nth(range.start)?, nonzero_words(data).nth(range.end.checked_sub(1)?)?);
                let end = data.bytes.len().min((last + 1) * WORD);
                Arc::make_mut(&mut data.bytes).get_mut(first * WORD..end)?.fill(0);
            }
            (_, Place::Allocation(at)) => self.cut_allocation(step, at)?,
            (_, Place::Argument(at)) => match (step, &mut self.args[at]) {
                (Step::Truncate(power), Arg::Local(size)) => *size = whole(*size >> power),
                (Step::PlainSampler, Arg::Sampler(sampler)) => *sampler = Sampler::default(),
                (Step::CountToOne, arg) => lessen(arg, |_| 1)?,
                (Step::HalveCount, arg) => lessen(arg, |count| count / 2)?,
                (Step::LessenCount, arg) => lessen(arg, |count| if count < 16 { count - 1 } else { count })?,
                _ => return None,
            },
            (_, Place::Dimension(_)) => return None,
        }
        Some(())
    }

    fn data_mut(&mut self, place: Place) -> Option<&mut Data> {
        match place {
            Place::Allocation(at) => Some(&mut self.allocations[at].data),
            Place::Argument(at) => {
                if let Arg::Value(data) = &mut self.args[at] {
                    Some(data)
                } else {
                    None
                }
            }
            Place::Dimension(_) => None,
        }
    }

    fn cut_allocation(&mut self, step: Step, at: usize) -> Option<()> {
        let offsets = self.pointers().into_iter().filter(|(_, to)| to.allocation == at).map(|(_, to)| to.offset);
        let (first, last) = offsets.fold((u64::MAX, 0), |(first, last), offset| (first.min(offset), last.max(offset)));
        let Allocation { data, image } = &mut self.allocations[at];
        let length = data.bytes.len() as u64;
        match (step, image) {
            (Step::DropFront, None) if (1..=length).contains(&first) => {
                *data = data.part(first as usize..length as usize);
                self.change_pointers(|pointer| pointer.offset -= if pointer.allocation == at { first } else { 0 });
            }
            (Step::Truncate(power), None) => {
                let kept = last + whole(length.checked_sub(last)? >> power);
                *data = (kept < length).then(|| data.part(0..kept as usize))?;
            }
            (Step::HalveHeight | Step::HalveWidth, Some(image)) => {
                let (width, height) = (image.width.div_ceil(2), image.height.div_ceil(2));
                let kept =
                    if step == Step::HalveWidth { Image { width, ..*image } } else { Image { height, ..*image } };
                let rows = data.bytes.chunks(image.width as usize * image.pixel_bytes()).take(kept.height as usize);
                *data = rows
                    .flat_map(|row| &row[..kept.width as usize * kept.pixel_bytes()])
                    .copied()
                    .collect::<Vec<_>>()
                    .into();
                *image = kept;
            }
            _ => return None,
        }
        Some(())
    }
}

impl Part {
    /// Whether it is worth trying among so many things: it has some, and coarser parts were not single things.
    fn suits(self, things: usize) -> bool {
        let coarser = PART_COUNTS.into_iter().rfind(|&count| count < self.count).unwrap_or(0);
        let is_finest = Some(&self.count) == PART_COUNTS.last();
        things > coarser && !self.of(things).is_empty() && (!is_finest || things <= 4 * self.count)
    }

    fn of(self, things: usize) -> Range<usize> {
        things * self.index / self.count..things * (self.index + 1) / self.count
    }
}

fn nonzero_words(data: &Data) -> impl Iterator<Item = usize> {
    data.bytes.chunks(WORD).enumerate().filter(|(_, word)| word.iter().any(|&byte| byte != 0)).map(|(index, _)| index)
}

/// Cuts fall between scalars, and leave one.
fn whole(size: u64) -> u64 {
    size.max(1).next_multiple_of(8)
}

/// A value that looks like a count. The top byte of a float, or of a negative number, is all but never 0.
fn count(arg: &Arg) -> Option<u64> {
    match arg {
        Arg::Value(Data { bytes, .. })
            if matches!(bytes[..], [_] | [_, 0] | [_, _, _, 0] | [_, _, _, _, _, _, _, 0]) =>
        {
            Some(Scalar::integer(bytes.len()).load(bytes))
        }
        _ => None,
    }
}

fn lessen(arg: &mut Arg, less: fn(u64) -> u64) -> Option<()> {
    let count = count(arg).filter(|&count| count > 1)?;
    let Arg::Value(Data { bytes, .. }) = arg else { return None };
    Scalar::integer(bytes.len()).store(less(count), Arc::make_mut(bytes).as_mut_slice());
    Some(())
}
