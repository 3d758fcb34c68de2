//! What a kernel's arguments stand for.

use super::super::foreign::{Word, handle, number};
use super::super::process::process;
use super::super::wire::{Argument, Object, Region};
use super::api::{Entry, info, info_for, info_number};
use super::objects;

const ADDRESS_SPACE: u32 = 0x1196;
const GLOBAL: u64 = 0x119b;
const CONSTANT: u64 = 0x119d;
pub const MEMORY_TYPE: u32 = 0x1100;
pub const MEMORY_FLAGS: u32 = 0x1101;
const MEMORY_SIZE: u32 = 0x1102;
const HOST_POINTER: u32 = 0x1103;
const PARENT: u32 = 0x1107;
const OFFSET_IN_PARENT: u32 = 0x1108;
pub const BUFFER: u64 = 0x10f0;
const IMAGE_2D: u64 = 0x10f1;
const IMAGE_FORMAT: u32 = 0x1110;
const PIXEL_BYTES: u32 = 0x1111;
pub const IMAGE_EXTENTS: [u32; 2] = [0x1114, 0x1115];
/// Whether coordinates are normalized, the addressing mode and the filter.
const SAMPLER_MODES: [u32; 3] = [0x1152, 0x1153, 0x1154];

pub fn describe(kernel: Word, index: u32, argument: Argument) -> Argument {
    // Not every driver tells, and `capture` can tell from SPIR-V.
    let is_pointer = || {
        let space = info_for(Entry::GetKernelArgInfo, kernel, index as Word, ADDRESS_SPACE);
        space.is_some_and(|space| matches!(number(&space), GLOBAL | CONSTANT))
    };
    match argument {
        Argument::Local { .. } if is_pointer() => Argument::Address { address: 0 },
        Argument::Value { bytes, .. } if handle(&bytes) == Some(0) && is_pointer() => Argument::Address { address: 0 },
        Argument::Value { bytes, .. } => Argument::Value { object: handle(&bytes).and_then(object), bytes },
        other => other,
    }
}

fn object(handle: Word) -> Option<Object> {
    if objects().samplers.contains(&handle) {
        let [is_normalized, addressing, filter] =
            SAMPLER_MODES.map(|it| info_number(Entry::GetSamplerInfo, handle, it));
        return Some(Object::Sampler { is_normalized: is_normalized? != 0, addressing: addressing?, filter: filter? });
    }
    objects().memories.contains(&handle).then_some(())?;
    let (mut root, mut offset) = (handle, 0);
    while let Some(parent) = of_memory(root, PARENT).filter(|&parent| parent != 0) {
        (root, offset) = (parent as Word, offset + of_memory(root, OFFSET_IN_PARENT)?);
    }
    match of_memory(handle, MEMORY_TYPE)? {
        BUFFER => buffer(root, offset),
        IMAGE_2D => image(handle, if root == handle { 0 } else { root as u64 }),
        _ => Some(Object::Other { what: "a pipe, or an image that is not a plain 2D one".into() }),
    }
}

pub fn of_memory(memory: Word, name: u32) -> Option<u64> {
    info_number(Entry::GetMemObjectInfo, memory, name)
}

fn buffer(root: Word, offset: u64) -> Option<Object> {
    let address = of_memory(root, HOST_POINTER)?;
    if process().allocations.holds(address as Word) {
        return Some(Object::View { address: address + offset });
    }
    let region = Region { handle: root as u64, size: of_memory(root, MEMORY_SIZE)?, ..Region::default() };
    Some(Object::Buffer { region, offset })
}

fn image(handle: Word, parent: u64) -> Option<Object> {
    let [width, height] = IMAGE_EXTENTS.map(|name| info_number(Entry::GetImageInfo, handle, name));
    let (width, height, format) = (width?, height?, info(Entry::GetImageInfo, handle, IMAGE_FORMAT)?);
    let size = width * height * info_number(Entry::GetImageInfo, handle, PIXEL_BYTES)?;
    let (region, (order, channel)) =
        (Region { handle: handle as u64, size, is_image: true, ..Region::default() }, format.split_at_checked(4)?);
    Some(Object::Image { region, width, height, order: number(order), channel: number(channel), parent })
}
