//! A launch made up from a kernel's signature.

use anyhow::{Context, Result, bail};

use super::check::{check_range, choose_local};
use super::random::Random;
use super::signature::{Parameter, Shape};
use super::{
    Allocation, Arg, Data, Image, Kind, Launch, MAX_BYTES, Order, POINTER_BYTES, Pointer, Sampler, Signature,
    kernel_named, usage,
};
use crate::spirv::Module;

/// Room for kernels in which each work-item handles a short run of elements.
const ELEMENTS_PER_ITEM: u64 = 16;
/// Room for any byte as an index.
const LEAST_ELEMENTS: u64 = 256;
/// Past these sizes, memory holds only what is needed for one element for each work-item.
const ROOMY_BUFFER_BYTES: u64 = 4 << 20;
const ROOMY_LOCAL_BYTES: u64 = 4 << 10;
/// Pointers inside buffers get memory of their own up to this depth and this many allocations. The rest are null.
const MAX_DEPTH: u32 = 3;
const MAX_ALLOCATIONS: usize = 4096;
/// An image for a range of one dimension is square, up to this height.
const ROOMY_ROWS: u64 = 256;

impl Launch {
    /// Seeded arguments under which a typical kernel stays in bounds: every integer is a valid index or count, and
    /// every float is positive and near 1. An empty `local` is chosen here.
    pub fn derive(module: &Module, kernel: Option<&str>, global: &[u64], local: &[u64], seed: u64) -> Result<Self> {
        let kernel = kernel.map(|wanted| kernel_named(module, wanted)).transpose()?;
        let signature = Signature::of(module, kernel.as_deref())?;
        let local = if local.is_empty() { choose_local(&signature, global) } else { local.to_vec() };
        check_range(&signature, global, &local)?;
        let mut deriver = Deriver {
            module,
            launch: Self::new(&signature.kernel, global, &local),
            random: Random(seed),
            items: global.iter().product(),
            side: global.iter().copied().filter(|&extent| extent > 1).min().unwrap_or(1),
            room: MAX_BYTES,
        };
        for (index, parameter) in signature.parameters.iter().enumerate() {
            let label = signature.label(index);
            if let Kind::Unsupported(what) = &parameter.kind {
                bail!("{label} is {what}, which a launch cannot supply");
            }
            let arg = deriver.argument(parameter).with_context(|| {
                format!("{label} takes the launch over the limit of {MAX_BYTES} bytes; use a smaller --global")
            })?;
            deriver.launch.args.push(arg);
        }
        Ok(deriver.launch.tidied())
    }
}

struct Deriver<'a> {
    module: &'a Module,
    launch: Launch,
    random: Random,
    items: u64,
    /// The shortest dimension of the range that is longer than 1.
    side: u64,
    /// The bytes that are left of the limit. Each method gives `None` if it needs more.
    room: u64,
}

impl Deriver<'_> {
    fn argument(&mut self, parameter: &Parameter) -> Option<Arg> {
        let (shape, side) = (&parameter.shape, self.side);
        Some(match parameter.kind {
            Kind::Buffer => Arg::Pointer(self.buffer(&parameter.pointees(self.module)[&0], 0)?),
            Kind::Local => {
                let items = self.launch.local.iter().product::<u64>();
                Arg::Local(self.take(shape, items * ELEMENTS_PER_ITEM, ROOMY_LOCAL_BYTES, items)?)
            }
            Kind::Image => self.image(parameter)?,
            Kind::Sampler => Arg::Sampler(Sampler::default()),
            _ => {
                let (size, least) = (self.take(shape, 1, 0, 1)?, if shape.fields.len() == 1 { side } else { 1 });
                let (mut bytes, mut pointers) = (fill(shape, size, &mut self.random, least, side), Vec::new());
                for (at, pointee) in parameter.pointees(self.module) {
                    if self.has_wide_pointers() && pointers.last().is_none_or(|(last, _)| last + POINTER_BYTES <= at) {
                        bytes[at..][..POINTER_BYTES].fill(0);
                        pointers.push((at, self.buffer(&pointee, 0)?));
                    }
                }
                Arg::Value(Data { pointers, ..bytes.into() })
            }
        })
    }

    fn has_wide_pointers(&self) -> bool {
        self.module.pointer_bytes() == Some(POINTER_BYTES as u64)
    }

    /// Takes room for `wanted` elements, or for as many as are `roomy` bytes, but for no fewer than `least`.
    fn take(&mut self, shape: &Shape, wanted: u64, roomy: u64, least: u64) -> Option<u64> {
        let size = wanted.min(roomy / shape.size as u64).max(least).saturating_mul(shape.size as u64);
        self.room = self.room.checked_sub(size)?;
        Some(size)
    }

    /// `depth` counts the buffers that lead to it.
    fn buffer(&mut self, shape: &Shape, depth: u32) -> Option<Pointer> {
        let holds_pointers = self.has_wide_pointers() && shape.fields.iter().any(|field| field.pointee.is_some());
        let wanted = match (holds_pointers, depth) {
            (true, 0) => self.items,
            (true, _) => 1,
            (false, 0) => (self.items * ELEMENTS_PER_ITEM).max(self.side * self.side).max(LEAST_ELEMENTS),
            (false, _) => self.items.max(LEAST_ELEMENTS),
        };
        let size = self.take(shape, wanted, ROOMY_BUFFER_BYTES, if depth == 0 { self.items } else { 1 })?;
        let mut data = Data::from(fill(shape, size, &mut self.random, 0, self.items - 1));
        for field in shape.repeated(size as usize).filter(|_| holds_pointers && depth < MAX_DEPTH) {
            if let Some(pointee) = field.pointee.filter(|_| self.launch.allocations.len() < MAX_ALLOCATIONS) {
                let pointee = Shape::of(self.module, pointee).unwrap_or_else(Shape::byte);
                data.pointers.push((field.offset, self.buffer(&pointee, depth + 1)?));
            }
        }
        Some(self.launch.allocate(data))
    }

    /// It has a pixel for each work-item, in the format that the kernel's code suits.
    fn image(&mut self, parameter: &Parameter) -> Option<Arg> {
        let width = self.launch.global[0];
        let height = self.launch.global.get(1).copied().unwrap_or(width.min(ROOMY_ROWS));
        let channel = usage::channel(self.module, parameter.id);
        let pixel = Shape::vector(channel.scalar(), Order::Rgba.channels());
        let size = self.take(&pixel, 0, 0, width * height)?;
        let image = Some(Image { width: width as u32, height: height as u32, order: Order::Rgba, channel });
        let data = fill(&pixel, size, &mut self.random, 0, self.side - 1).into();
        Some(Arg::Image { allocation: self.launch.allocate(Allocation { data, image }).allocation })
    }
}

fn fill(shape: &Shape, size: u64, random: &mut Random, least: u64, greatest: u64) -> Vec<u8> {
    let mut bytes = vec![0; size as usize];
    for field in shape.repeated(bytes.len()).filter(|field| !field.is_pointer) {
        let scalar = field.scalar;
        let bits = if scalar.is_float() {
            // Sixteenths are short to read, and their sums are exact.
            scalar.float_bits(random.integer(4, 64) as f64 / 16.0)
        } else {
            let limit = scalar.range().1;
            random.integer(limit.min(least.into()), limit.min(greatest.into()))
        };
        scalar.store(bits, &mut bytes[field.offset..]);
    }
    bytes
}
