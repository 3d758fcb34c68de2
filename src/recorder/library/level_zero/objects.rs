//! Hooks that keep track of memory, images and samplers.

use super::super::foreign::Word;
use super::super::memory::Kind;
use super::super::process::process;
use super::super::wire::{Object, Region};
use super::api::{After, Head, Hook, NULL, on_success, trace};
use super::{device, objects, streams};

#[repr(C)]
struct ImageDescriptor {
    head: Head,
    flags: u32,
    kind: u32,
    layout: u32,
    number: u32,
    swizzles: [u32; 4],
    width: u64,
    height: u32,
}

#[repr(C)]
struct SamplerDescriptor {
    head: Head,
    addressing: u32,
    filter: u32,
    is_normalized: u8,
}

pub fn hooks() -> Vec<Hook> {
    vec![
        trace!("MemAllocHost", |context: Word, _b: Word, size: usize, _d: Word, out: *const Word| {
            allocates(*out, *size, Kind::Host, *context, NULL)
        }),
        trace!("MemAllocDevice", |context: Word, _b: Word, size: usize, _d: Word, device: Word, out: *const Word| {
            allocates(*out, *size, Kind::Device, *context, *device)
        }),
        trace!("MemAllocShared", |context: Word,
                                  _b: Word,
                                  _c: Word,
                                  size: usize,
                                  _e: Word,
                                  device: Word,
                                  out: *const Word| {
            allocates(*out, *size, Kind::Shared, *context, *device)
        }),
        trace!("MemFree", |_context: Word, address: Word| frees(*address)),
        trace!("MemFreeExt", |_context: Word, _b: Word, address: Word| frees(*address)),
        trace!("ContextDestroy", |context: Word| {
            process().allocations.remove_context(*context);
            streams::forget_context(*context);
            device::forget_context(*context);
            None
        }),
        trace!("ImageCreate", |_a: Word, _b: Word, descriptor: *const ImageDescriptor, out: *const Word| {
            creates(*descriptor, *out, |descriptor, handle| {
                let what = "an image of this kind or format".into();
                image(descriptor, handle).unwrap_or(Object::Other { what })
            })
        }),
        trace!("SamplerCreate", |_a: Word, _b: Word, descriptor: *const SamplerDescriptor, out: *const Word| {
            creates(*descriptor, *out, |descriptor, _| sampler(descriptor))
        }),
        trace!("ImageDestroy", |image: Word| destroys(*image)),
        trace!("SamplerDestroy", |sampler: Word| destroys(*sampler)),
    ]
}

fn allocates(out: *const Word, size: usize, kind: Kind, context: Word, device: Word) -> After {
    // SAFETY: the driver has written there.
    on_success(move || process().allocations.add(unsafe { *out }, size, kind, context, device))
}

fn frees(address: Word) -> After {
    process().allocations.remove(address);
    None
}

fn creates<T: 'static>(descriptor: *const T, out: *const Word, describe: fn(&T, Word) -> Object) -> After {
    on_success(move || {
        // SAFETY: the driver has accepted the one and written the other.
        let (descriptor, handle) = unsafe { (&*descriptor, *out) };
        objects().arguments.insert(handle, describe(descriptor, handle));
    })
}

fn destroys(handle: Word) -> After {
    objects().arguments.remove(&handle);
    None
}

fn image(descriptor: &ImageDescriptor, handle: Word) -> Option<Object> {
    const PLAIN_2D: u32 = 2;
    /// The channels of each layout, and the bytes of a channel.
    const LAYOUTS: [(usize, u64); 9] = [(1, 1), (1, 2), (1, 4), (2, 1), (4, 1), (2, 2), (4, 2), (2, 4), (4, 4)];
    /// For an unsigned, signed, unorm, snorm or float channel of 1, 2 or 4 bytes.
    const CHANNELS: [[u64; 3]; 5] = [
        [0x10da, 0x10db, 0x10dc],
        [0x10d7, 0x10d8, 0x10d9],
        [0x10d2, 0x10d3, 0],
        [0x10d0, 0x10d1, 0],
        [0, 0x10dd, 0x10de],
    ];
    let &(channels, bytes) = LAYOUTS.get(descriptor.layout as usize)?;
    // 0 to 3 pick a channel, 4 is zero and 5 is one. A channel that the layout lacks reads as those two do.
    let order = match (channels, descriptor.swizzles) {
        (1, [0, 1 | 4, 2 | 4, 3 | 5]) => 0x10b0,
        (2, [0, 1, 2 | 4, 3 | 5]) => 0x10b2,
        (4, [0, 1, 2, 3]) => 0x10b5,
        (4, [2, 1, 0, 3]) => 0x10b6,
        _ => return None,
    };
    let channel = CHANNELS.get(descriptor.number as usize)?[bytes.ilog2() as usize];
    let (width, height) = (descriptor.width, descriptor.height.into());
    let size = width * height * channels as u64 * bytes;
    let region = Region { handle: handle as u64, size, is_image: true, ..Region::default() };
    // An extension may put it in memory that something else has too.
    let is_plain = descriptor.kind == PLAIN_2D && descriptor.head.next == NULL;
    is_plain.then_some(Object::Image { region, width, height, order, channel, parent: 0 })
}

fn sampler(descriptor: &SamplerDescriptor) -> Object {
    /// None, repeat, clamp to the edge, clamp to the border, and mirror.
    const ADDRESSING: [u64; 5] = [0x1130, 0x1133, 0x1131, 0x1132, 0x1134];
    Object::Sampler {
        is_normalized: descriptor.is_normalized != 0,
        addressing: ADDRESSING.get(descriptor.addressing as usize).copied().unwrap_or(0),
        filter: 0x1140 + u64::from(descriptor.filter),
    }
}
