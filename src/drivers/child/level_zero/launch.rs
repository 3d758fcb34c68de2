//! One launch on Level Zero: copy the buffers to device memory, run the kernel, copy them back.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use super::declare::Called;
use super::sys::*;
use super::{LevelZero, fetch};
use crate::drivers::child::driver::Fault;
use crate::launch::{Arg, Launch};

/// That of the widest type, a vector of sixteen doubles.
const ALIGNMENT: usize = 128;

struct Memory {
    host: *mut c_void,
    device: *mut c_void,
    size: usize,
}

pub fn run(open: &LevelZero, kernel: ze_kernel_handle_t, launch: &Launch) -> Result<Vec<Vec<u8>>, Fault> {
    let buffers = launch.allocations.iter().map(|bytes| allocate(open, bytes)).collect::<Result<Vec<_>, _>>()?;
    for (index, arg) in (0..).zip(&launch.args) {
        let (size, value): (usize, *const c_void) = match arg {
            Arg::Pointer { allocation } => (size_of::<*mut c_void>(), (&raw const buffers[*allocation].device).cast()),
            Arg::Local(size) => (*size as usize, null()),
            Arg::Value(bytes) => (bytes.len(), bytes.as_ptr().cast()),
        };
        // SAFETY: `value` is null or points at `size` bytes, which the call copies.
        unsafe { open.ze.zeKernelSetArgumentValue(kernel, index, size, value) }?;
    }
    execute(open, record(open, kernel, launch, &buffers)?)?;
    // SAFETY: each host allocation has this size and was filled, and the device has finished with it.
    let contents =
        |memory: &Memory| unsafe { std::slice::from_raw_parts(memory.host.cast::<u8>(), memory.size) }.to_vec();
    Ok(buffers.iter().map(contents).collect())
}

fn allocate(&LevelZero { ze, device, context, .. }: &LevelZero, bytes: &[u8]) -> Result<Memory, Fault> {
    // No allocation may be empty.
    let room = bytes.len().max(1);
    // SAFETY: the handles are live, and the new host memory has room for the bytes.
    unsafe {
        let host = fetch(|out| ze.zeMemAllocHost(context, &Default::default(), room, ALIGNMENT, out))?;
        let device = fetch(|out| ze.zeMemAllocDevice(context, &Default::default(), room, ALIGNMENT, device, out))?;
        host.cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        Ok(Memory { host, device, size: bytes.len() })
    }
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
        ze.zeKernelSetIndirectAccess(kernel, ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE)?;
        let list = fetch(|out| ze.zeCommandListCreate(context, device, &description, out))?;
        let copy = |to, from, size| ze.zeCommandListAppendMemoryCopy(list, to, from, size, null_mut(), 0, null_mut());
        // Without a barrier, the commands of a list may overlap.
        let barrier = || ze.zeCommandListAppendBarrier(list, null_mut(), 0, null_mut());
        copied().try_for_each(|memory| copy(memory.device, memory.host, memory.size))?;
        barrier()?;
        ze.zeCommandListAppendLaunchKernel(list, kernel, &groups, null_mut(), 0, null_mut())?;
        barrier()?;
        copied().try_for_each(|memory| copy(memory.host, memory.device, memory.size))?;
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
