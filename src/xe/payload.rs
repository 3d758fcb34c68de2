//! Does the driver's part of a launch: places the memory, and lays out the arguments as `.ze_info` asks.

use rustc_hash::FxHashMap;

use super::memory::{Memory, Surface};
use super::ze_info::{Argument, Kernel};
use super::zebin::{IMPLICIT_ARGUMENT_BYTES, Linked};
use super::{Ran, unknown};
use crate::launch::{Arg, Image, Launch, Pointer, Sampler};

/// Private memory is sized for this many hardware threads.
const HARDWARE_THREADS: u64 = 4096;
const MOST_WORK_ITEMS: u64 = 1024;
const MOST_LOCAL_MEMORY: usize = 1 << 20;
const MOST_PAYLOAD: usize = 1 << 16;
const PRINTF_BYTES: u64 = 4 << 20;
const ASSERT_BYTES: u32 = 64 << 10;
/// A bindless surface is named by a multiple of this.
pub const BINDLESS_STEP: u32 = 1 << 12;

pub struct Payload {
    pub group_size: [usize; 3],
    pub group_count: [u32; 3],
    pub threads: usize,
    /// What all threads share.
    pub arguments: Vec<u8>,
    /// For each thread of a group, in whole registers.
    pub local_ids: Vec<Vec<u8>>,
    /// What a thread's prologue loads: any implicit arguments, the arguments that are not inline, and the local ids.
    pub in_memory: Surface,
    /// One for each allocation of the launch.
    pub buffers: Vec<Surface>,
    pub constants: Surface,
    pub local_memory: Surface,
    pub binding_table: FxHashMap<u32, Surface>,
    pub bindless: Vec<Surface>,
    /// By the base of their surface.
    pub images: FxHashMap<u64, Image>,
    /// By their index, or by their bindless handle.
    pub samplers: FxHashMap<u32, Sampler>,
}

impl Payload {
    /// `filler` is the byte for whatever the driver need not define.
    pub fn place(linked: &Linked, launch: &Launch, memory: &mut Memory, filler: u8) -> Ran<Self> {
        let kernel = &linked.kernel;
        let axis = |extents: &[u64], axis: usize| extents.get(axis).copied().unwrap_or(1);
        if launch.local.iter().product::<u64>() > MOST_WORK_ITEMS {
            return unknown(format!("a work-group of more than {MOST_WORK_ITEMS} work-items, which no Intel GPU runs"));
        }
        let group_size = [0, 1, 2].map(|at| axis(&launch.local, at) as usize);
        if kernel.required_group.is_some_and(|required| required != group_size) {
            return unknown("a work-group of another size than the kernel requires");
        }
        let [constants, globals, _strings] = linked.data.clone().map(|bytes| memory.add(bytes));
        let bases: Vec<_> = (0..launch.allocations.len()).map(|index| memory.base_of_next(index)).collect();
        let buffers =
            launch.allocations.iter().map(|allocation| memory.add(allocation.data.placed(&bases).into())).collect();
        let threads = group_size.iter().product::<usize>().div_ceil(kernel.simd);
        let mut placer = Placer {
            linked,
            launch,
            globals,
            local_bytes: if kernel.locals_follow_own { kernel.local_memory } else { 0 },
            payload: Self {
                group_size,
                group_count: [0, 1, 2].map(|at| (axis(&launch.global, at) / axis(&launch.local, at)) as u32),
                threads,
                arguments: Vec::new(),
                local_ids: Vec::new(),
                in_memory: Surface::default(),
                buffers,
                constants,
                local_memory: Surface::default(),
                binding_table: FxHashMap::default(),
                bindless: Vec::new(),
                images: bases
                    .iter()
                    .zip(&launch.allocations)
                    .filter_map(|(base, it)| Some((*base, it.image?)))
                    .collect(),
                samplers: kernel.samplers.iter().map(|&(index, sampler)| (index as u32, sampler)).collect(),
            },
            printf_buffer: buffer_with_header(memory, PRINTF_BYTES, &[4]),
            assert_buffer: buffer_with_header(memory, ASSERT_BYTES.into(), &[ASSERT_BYTES, 0, 12]),
            memory,
            filler,
        };
        placer.place()?;
        Ok(placer.payload)
    }

    pub fn bases(&self) -> Vec<u64> {
        self.buffers.iter().map(|buffer| buffer.base).collect()
    }
}

fn buffer_with_header(memory: &mut Memory, size: u64, header: &[u32]) -> u64 {
    let (base, header) = (memory.add_unwritten(size).base, words(header));
    memory.at(base, header.len()).expect("it fits a page").copy_from_slice(&header);
    base
}

fn words(numbers: &[u32]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_le_bytes()).collect()
}

struct Placer<'a> {
    linked: &'a Linked,
    launch: &'a Launch,
    memory: &'a mut Memory,
    payload: Payload,
    globals: Surface,
    printf_buffer: u64,
    assert_buffer: u64,
    /// The end of the local arguments so far.
    local_bytes: usize,
    filler: u8,
}

impl Placer<'_> {
    fn place(&mut self) -> Ran {
        let kernel = &self.linked.kernel;
        let size = kernel.arguments.iter().map(|it| it.offset + it.size).max().unwrap_or(0).next_multiple_of(32);
        if size > MOST_PAYLOAD || kernel.inline_bytes > self.linked.platform.register_bytes {
            return unknown("a payload of this size");
        }
        let mut arguments = vec![self.filler; size];
        // Local arguments lie in the order of the kernel's parameters.
        let mut in_order: Vec<_> = kernel.arguments.iter().collect();
        in_order.sort_by_key(|argument| argument.index);
        for argument in in_order {
            let mut value = self.value(argument)?;
            value.resize(argument.size, 0);
            arguments[argument.offset..][..argument.size].copy_from_slice(&value);
        }
        for &(binding, index) in &kernel.binding_table {
            let buffer = self.surface(Some(index))?;
            self.payload.binding_table.insert(binding as u32, buffer);
        }
        self.payload.local_ids = match &kernel.per_thread_arguments[..] {
            [] => self.local_ids(0),
            [ids] if ids.offset == 0 && ids.kind == "packed_local_ids" => self.local_ids(3),
            [ids] if ids.offset == 0 && ids.kind == "local_id" => self.local_ids(ids.size / self.bytes_per_axis()),
            _ => return unknown("these per-thread arguments"),
        };
        let lead = if self.linked.implicit_arguments_lead { self.implicit_arguments() } else { Vec::new() };
        let rest = arguments.get(kernel.inline_bytes..).unwrap_or_default();
        self.payload.in_memory = self.memory.add([&lead, rest, &self.payload.local_ids.concat()].concat());
        self.payload.arguments = arguments;

        let own = if kernel.locals_follow_own { 0 } else { kernel.local_memory };
        if own + self.local_bytes > MOST_LOCAL_MEMORY {
            return unknown("more local memory than any Intel GPU has");
        }
        // The hardware hands it out by the kilobyte.
        self.payload.local_memory = self.memory.add_unwritten((own + self.local_bytes).next_multiple_of(1024) as u64);
        Ok(())
    }

    fn value(&mut self, argument: &Argument) -> Ran<Vec<u8>> {
        let (kernel, launch) = (&self.linked.kernel, self.launch);
        let group_size = self.payload.group_size.map(|size| size as u32);
        let given = argument.index.and_then(|index| launch.args.get(index));
        let number = match (argument.kind.as_str(), given) {
            ("local_size" | "enqueued_local_size", _) => return Ok(words(&group_size)),
            ("group_count", _) => return Ok(words(&self.payload.group_count)),
            ("global_size", _) => return Ok(words(&self.global_size())),
            ("global_id_offset", _) => return Ok(words(&launch.origin().map(|start| start as u32))),
            ("buffer_offset", Some(Arg::Pointer(pointer))) => pointer.offset,
            ("buffer_offset", _) => 0,
            ("work_dimensions", _) => launch.global.len() as u64,
            ("arg_byvalue", Some(Arg::Value(data))) => {
                return Ok(data.placed(&self.payload.bases()).get(argument.source_offset..).unwrap_or_default().into());
            }
            ("arg_bypointer", Some(&Arg::Local(size))) => {
                let offset = self.local_bytes.next_multiple_of(argument.local_alignment);
                self.local_bytes = offset + size as usize;
                offset as u64
            }
            ("arg_bypointer", Some(&Arg::Sampler(sampler))) => self.sampler(argument, sampler),
            ("inline_sampler", _) => {
                match kernel.samplers.iter().find(|(index, _)| Some(*index) == argument.sampler_index) {
                    Some(&(_, sampler)) => self.sampler(argument, sampler),
                    None => return unknown("a sampler that the kernel does not describe"),
                }
            }
            ("sampler_snap_wa", Some(Arg::Sampler(sampler))) if sampler.snaps_below_zero() => u64::MAX,
            ("sampler_snap_wa", _) => 0,
            (kind, Some(&Arg::Image { allocation })) if kind.starts_with("image_") => {
                let Some(image) = launch.allocations[allocation].image else { return unknown("such an image") };
                u64::from(match kind {
                    "image_width" => image.width,
                    "image_height" => image.height,
                    "image_channel_order" => image.order.opencl(),
                    "image_channel_data_type" => image.channel.opencl(),
                    _ => return unknown(format!("an argument of the kind `{kind}`")),
                })
            }
            ("arg_bypointer", _) if ["global", "constant", "image"].contains(&&*argument.address_space) => {
                let surface = self.surface(argument.index)?;
                self.bind(argument, surface).unwrap_or(self.buffer(argument.index)?.base)
            }
            ("buffer_address", _) => self.buffer(argument.index)?.base,
            ("buffer_size", _) => self.buffer(argument.index)?.size,
            ("const_base", _) => self.bind(argument, self.payload.constants).unwrap_or(self.payload.constants.base),
            ("global_base", _) => self.bind(argument, self.globals).unwrap_or(self.globals.base),
            ("private_base_stateless", _) => {
                self.memory.add_unwritten(kernel.private_memory as u64 * HARDWARE_THREADS).base
            }
            ("printf_buffer", _) => self.printf_buffer,
            ("assert_buffer", _) => self.assert_buffer,
            ("implicit_arg_buffer", _) => {
                let implicit = self.implicit_arguments();
                self.memory.add(implicit).base
            }
            (kind, _) => return unknown(format!("an argument of the kind `{kind}` {}", argument.address_space).trim()),
        };
        Ok(number.to_le_bytes().into())
    }

    /// From where the argument points to the end of its allocation.
    fn buffer(&self, index: Option<usize>) -> Ran<Surface> {
        match index.and_then(|index| self.launch.args.get(index)) {
            Some(&Arg::Pointer(Pointer { allocation, offset })) => {
                let Surface { base, size } = self.payload.buffers[allocation];
                Ok(Surface { base: base + offset, size: size - offset })
            }
            Some(Arg::Null) => Ok(Surface::default()),
            Some(&Arg::Image { allocation }) => Ok(self.payload.buffers[allocation]),
            _ => unknown("a surface that is no buffer of the launch"),
        }
    }

    /// If the kernel takes the argument's offset apart, the driver binds its whole allocation.
    fn surface(&self, index: Option<usize>) -> Ran<Surface> {
        let has_offset = self.linked.kernel.arguments.iter().any(|it| it.index == index && it.kind == "buffer_offset");
        match index.and_then(|index| self.launch.args.get(index)) {
            Some(Arg::Pointer(pointer)) if has_offset => Ok(self.payload.buffers[pointer.allocation]),
            _ => self.buffer(index),
        }
    }

    /// Gives the surface's handle, if the argument is bindless.
    fn bind(&mut self, argument: &Argument, surface: Surface) -> Option<u64> {
        self.payload.binding_table.extend(argument.binding.map(|binding| (binding as u32, surface)));
        (argument.address_mode == "bindless").then(|| {
            self.payload.bindless.push(surface);
            self.payload.bindless.len() as u64 * u64::from(BINDLESS_STEP)
        })
    }

    /// Its handle, if the argument is bindless.
    fn sampler(&mut self, argument: &Argument, sampler: Sampler) -> u64 {
        let samplers = &mut self.payload.samplers;
        let index = argument.sampler_index.filter(|_| argument.address_mode != "bindless").map(|index| index as u32);
        let handle = index.unwrap_or((samplers.len() as u32 + 1).saturating_mul(BINDLESS_STEP));
        samplers.insert(handle, sampler);
        handle.into()
    }

    fn global_size(&self) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.payload.group_size[axis] as u32 * self.payload.group_count[axis])
    }

    fn bytes_per_axis(&self) -> usize {
        let simd = self.linked.kernel.simd;
        if simd == 1 { 2 } else { self.linked.platform.register_bytes.max(2 * simd) }
    }

    /// For each thread, 16 bits for each lane along each of the first `axes`.
    fn local_ids(&self, axes: usize) -> Vec<Vec<u8>> {
        let (Kernel { simd, walk_order, .. }, size) = (&self.linked.kernel, self.payload.group_size);
        let (axes, items) = (axes.min(3), size.iter().product::<usize>());
        let bytes = (axes * self.bytes_per_axis()).next_multiple_of(self.linked.platform.register_bytes);
        let mut threads = vec![vec![self.filler; bytes]; self.payload.threads];
        for item in 0..items {
            let mut rest = item;
            for &axis in walk_order {
                if axis < axes {
                    let at = axis * self.bytes_per_axis() + 2 * (item % simd);
                    threads[item / simd][at..at + 2].copy_from_slice(&((rest % size[axis]) as u16).to_le_bytes());
                }
                rest /= size[axis];
            }
        }
        threads
    }

    /// The driver's `ImplicitArgs`, from which a function that is not inlined takes its ids and sizes.
    fn implicit_arguments(&mut self) -> Vec<u8> {
        let ids = self.local_ids(3).concat();
        let group_size = words(&self.payload.group_size.map(|size| size as u32));
        let fields: [(usize, &[u8]); 9] = [
            (0, &[IMPLICIT_ARGUMENT_BYTES as u8, 0, self.launch.global.len() as u8, self.linked.kernel.simd as u8]),
            (4, &group_size),
            (16, &self.global_size().map(|size| u64::from(size).to_le_bytes()).concat()),
            (40, &self.printf_buffer.to_le_bytes()),
            (48, &self.launch.origin().map(u64::to_le_bytes).concat()),
            (72, &self.memory.add(ids).base.to_le_bytes()),
            (80, &words(&self.payload.group_count)),
            (104, &self.assert_buffer.to_le_bytes()),
            (128, &group_size),
        ];
        let mut bytes = vec![self.filler; IMPLICIT_ARGUMENT_BYTES];
        fields.iter().for_each(|(at, field)| bytes[*at..][..field.len()].copy_from_slice(field));
        bytes
    }
}
