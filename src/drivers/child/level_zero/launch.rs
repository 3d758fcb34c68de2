//! One launch on Level Zero: copy the allocations to the device, run the kernel, copy them back.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use super::declare::{Called, check};
use super::sys::*;
use super::{LevelZero, fetch};
use crate::drivers::child::driver::Fault;
use crate::launch::{Allocation, Arg, Image, Launch, Sampler};

/// That of the widest type, a vector of sixteen doubles.
const ALIGNMENT: usize = 128;

struct Memory {
    host: *mut c_void,
    /// An address, or the handle of an image.
    device: *mut c_void,
    is_image: bool,
    size: usize,
}

pub fn run(open: &LevelZero, kernel: ze_kernel_handle_t, launch: &Launch) -> Result<Vec<Vec<u8>>, Fault> {
    let all = launch.allocations.iter().map(|allocation| allocate(open, allocation)).collect::<Result<Vec<_>, _>>()?;
    let bases: Vec<_> = all.iter().map(|memory| memory.device as u64).collect();
    for (memory, allocation) in all.iter().zip(&launch.allocations) {
        // SAFETY: the new host memory has room for the bytes.
        unsafe {
            memory.host.cast::<u8>().copy_from_nonoverlapping(allocation.data.placed(&bases).as_ptr(), memory.size)
        };
    }
    for (index, arg) in (0..).zip(&launch.args) {
        // SAFETY: `value` is null or points at `size` bytes, which the call copies.
        let set = |size, value| unsafe { open.ze.zeKernelSetArgumentValue(kernel, index, size, value) };
        let set_word = |word: u64| set(size_of_val(&word), (&raw const word).cast());
        match arg {
            Arg::Pointer(pointer) => set_word(pointer.address(&bases)),
            Arg::Image { allocation } => set_word(bases[*allocation]),
            Arg::Sampler(sampler) => set_word(create_sampler(open, *sampler).map_err(Fault::unsupported)? as u64),
            Arg::Null => set(size_of::<u64>(), null()),
            Arg::Local(size) => set(*size as usize, null()),
            Arg::Value(data) => set(data.bytes.len(), data.placed(&bases).as_ptr().cast()),
        }?;
    }
    execute(open, record(open, kernel, launch, &all)?)?;
    let contents = |(memory, allocation): (&Memory, &Allocation)| {
        // SAFETY: each host allocation has this size and was filled, and the device has finished with it.
        let mut bytes = unsafe { std::slice::from_raw_parts(memory.host.cast::<u8>(), memory.size) }.to_vec();
        allocation.data.unplace(&mut bytes, &bases);
        bytes
    };
    Ok(all.iter().zip(&launch.allocations).map(contents).collect())
}

fn allocate(
    open @ &LevelZero { ze, device, context, .. }: &LevelZero,
    allocation: &Allocation,
) -> Result<Memory, Fault> {
    // No allocation may be empty.
    let room = allocation.size().max(1);
    // SAFETY: the handles are live.
    unsafe {
        let host = fetch(|out| ze.zeMemAllocHost(context, &Default::default(), room, ALIGNMENT, out))?;
        let device = match allocation.image {
            Some(image) => create_image(open, image).map_err(Fault::unsupported)?,
            None => fetch(|out| ze.zeMemAllocDevice(context, &Default::default(), room, ALIGNMENT, device, out))?,
        };
        Ok(Memory { host, device, is_image: allocation.image.is_some(), size: allocation.size() })
    }
}

fn create_image(&LevelZero { ze, device, context, .. }: &LevelZero, image: Image) -> Result<ze_image_handle_t, Fault> {
    let Some([layout, kind, x, y, z, w]) = image.level_zero_format() else {
        return check("zeImageCreate", ZE_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT).map(|()| null_mut());
    };
    let description = ze_image_desc_t {
        flags: ZE_IMAGE_FLAG_KERNEL_WRITE,
        r#type: ZE_IMAGE_TYPE_2D,
        format: ze_image_format_t { layout, r#type: kind, x, y, z, w },
        width: image.width.into(),
        height: image.height,
        depth: 1,
        ..Default::default()
    };
    // SAFETY: the handles are live.
    fetch(|out| unsafe { ze.zeImageCreate(context, device, &description, out) })
}

fn create_sampler(
    &LevelZero { ze, device, context, .. }: &LevelZero,
    sampler: Sampler,
) -> Result<ze_sampler_handle_t, Fault> {
    let description = ze_sampler_desc_t {
        addressMode: sampler.addressing.level_zero(),
        filterMode: sampler.filter as u32,
        isNormalized: sampler.normalized.into(),
        ..Default::default()
    };
    // SAFETY: the handles are live.
    fetch(|out| unsafe { ze.zeSamplerCreate(context, device, &description, out) })
}

fn record(
    &LevelZero { ze, device, context, ordinal }: &LevelZero,
    kernel: ze_kernel_handle_t,
    launch: &Launch,
    buffers: &[Memory],
) -> Result<ze_command_list_handle_t, Fault> {
    let extents = |range: &[u64]| [0, 1, 2].map(|dimension| range.get(dimension).map_or(1, |&extent| extent as u32));
    let (global, [x, y, z]) = (extents(&launch.global), extents(&launch.local));
    let groups =
        ze_group_count_t { groupCountX: global[0] / x, groupCountY: global[1] / y, groupCountZ: global[2] / z };
    let description = ze_command_list_desc_t { commandQueueGroupOrdinal: ordinal, ..Default::default() };
    let copied = || buffers.iter().filter(|memory| memory.size > 0);
    // SAFETY: the handles are live, and each copy is between two allocations of its size that are never freed.
    unsafe {
        ze.zeKernelSetGroupSize(kernel, x, y, z)?;
        if let [x, y, z] = launch.origin().map(|start| start as u32)
            && [x, y, z] != [0; 3]
        {
            ze.zeKernelSetGlobalOffsetExp(kernel, x, y, z).map_err(Fault::unsupported)?;
        }
        ze.zeKernelSetIndirectAccess(kernel, ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE)?;
        let list = fetch(|out| ze.zeCommandListCreate(context, device, &description, out))?;
        let copy = |to, from, size| ze.zeCommandListAppendMemoryCopy(list, to, from, size, null_mut(), 0, null_mut());
        // Without a barrier, the commands of a list may overlap.
        let barrier = || ze.zeCommandListAppendBarrier(list, null_mut(), 0, null_mut());
        copied().try_for_each(|&Memory { host, device, is_image, size }| match is_image {
            true => ze.zeCommandListAppendImageCopyFromMemory(list, device, host, null(), null_mut(), 0, null_mut()),
            false => copy(device, host, size),
        })?;
        barrier()?;
        ze.zeCommandListAppendLaunchKernel(list, kernel, &groups, null_mut(), 0, null_mut())?;
        barrier()?;
        copied().try_for_each(|&Memory { host, device, is_image, size }| match is_image {
            true => ze.zeCommandListAppendImageCopyToMemory(list, host, device, null(), null_mut(), 0, null_mut()),
            false => copy(host, device, size),
        })?;
        barrier()?;
        ze.zeCommandListClose(list).map(|()| list)
    }
}

fn execute(&LevelZero { ze, device, context, ordinal }: &LevelZero, mut list: ze_command_list_handle_t) -> Called {
    let description =
        ze_command_queue_desc_t { ordinal, mode: ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS, ..Default::default() };
    // SAFETY: the handles are live, and the list is closed.
    unsafe {
        let queue = fetch(|out| ze.zeCommandQueueCreate(context, device, &description, out))?;
        ze.zeCommandQueueExecuteCommandLists(queue, 1, &mut list, null_mut())?;
        ze.zeCommandQueueSynchronize(queue, u64::MAX)
    }
}
