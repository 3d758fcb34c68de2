//! One launch on OpenCL: make the memory, set the arguments, run the kernel, and read the memory back.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use cl3::sampler;
use opencl3::error_codes as errors;
use opencl3::types::{CL_BLOCKING, cl_command_queue, cl_image_desc, cl_image_format, cl_int, cl_kernel, cl_mem};
use opencl3::{command_queue as queues, event, kernel as kernels, memory};

use super::{OpenCl, fault};
use crate::drivers::child::driver::Fault;
use crate::launch::{Allocation, Arg, Image, Launch, Sampler};

/// That of the widest type, a vector of sixteen doubles.
const ALIGNMENT: u32 = 128;

#[derive(Clone, Copy)]
enum Memory {
    Buffer(cl_mem),
    Image(cl_mem, Image),
    /// Shared virtual memory, which alone has an address that the host knows.
    Shared(*mut c_void),
}

pub fn run(open: &OpenCl, kernel: cl_kernel, launch: &Launch) -> Result<Vec<Vec<u8>>, Fault> {
    // SAFETY: the handles are live.
    let queue = unsafe { queues::create_command_queue_with_properties(open.context, open.device, null()) }
        .map_err(fault("clCreateCommandQueueWithProperties"))?;
    let create = |allocation| create(open, allocation, launch.needs_addresses());
    let all = launch.allocations.iter().map(create).collect::<Result<Vec<_>, _>>()?;
    let address = |memory: &Memory| if let Memory::Shared(start) = memory { *start as u64 } else { 0 };
    let bases: Vec<_> = all.iter().map(address).collect();
    for (&base, allocation) in bases.iter().zip(&launch.allocations).filter(|(base, it)| **base != 0 && it.size() > 0) {
        let bytes = allocation.data.placed(&bases);
        // SAFETY: the copy blocks, and both sides have this length.
        unsafe {
            queues::enqueue_svm_mem_cpy(queue, CL_BLOCKING, base as _, bytes.as_ptr().cast(), bytes.len(), 0, null())
        }
        .map_err(fault("clEnqueueSVMMemcpy"))?;
    }
    for (index, arg) in (0..).zip(&launch.args) {
        set_argument(open, kernel, index, arg, &all, &bases)?;
    }
    let shared: Vec<_> = bases.iter().copied().filter(|&base| base != 0).collect();
    if !shared.is_empty() {
        let (name, size) = (kernels::CL_KERNEL_EXEC_INFO_SVM_PTRS, size_of_val(&shared[..]));
        // SAFETY: the list has this size, and the call copies it.
        unsafe { kernels::set_kernel_exec_info(kernel, name, size, shared.as_ptr().cast()) }
            .map_err(fault("clSetKernelExecInfo"))?;
    }
    execute(queue, kernel, launch)?;
    let contents = |(&memory, allocation): (&Memory, &Allocation)| {
        let mut bytes = download(queue, memory, allocation.size())?;
        allocation.data.unplace(&mut bytes, &bases);
        Ok(bytes)
    };
    all.iter().zip(&launch.allocations).map(contents).collect()
}

/// OpenCL has no code for a lost device. These are what waiting returns once a running kernel was killed.
fn fault_in_waiting(call: &'static str) -> impl Fn(cl_int) -> Fault {
    move |code| {
        let killed = [errors::CL_OUT_OF_RESOURCES, errors::CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST];
        let fault = fault(call)(code);
        Fault { is_device_lost: fault.is_device_lost || killed.contains(&code), ..fault }
    }
}

/// Shared memory is not filled yet.
fn create(&OpenCl { context, .. }: &OpenCl, allocation: &Allocation, is_shared: bool) -> Result<Memory, Fault> {
    // No memory may be empty.
    let bytes = if allocation.size() == 0 { &[0] } else { &allocation.data.bytes[..] };
    let (flags, start) = (memory::CL_MEM_READ_WRITE | memory::CL_MEM_COPY_HOST_PTR, bytes.as_ptr().cast_mut().cast());
    let lacking = |call| move |code| fault(call)(code).unsupported();
    // SAFETY: with COPY_HOST_PTR a call only reads the bytes, of which an image has enough for its pixels. All zeros
    // is a valid description.
    unsafe {
        match allocation.image {
            Some(image) => {
                let format = cl_image_format {
                    image_channel_order: image.order.opencl(),
                    image_channel_data_type: image.channel.opencl(),
                };
                let description = cl_image_desc {
                    image_type: memory::CL_MEM_OBJECT_IMAGE2D,
                    image_width: image.width as usize,
                    image_height: image.height as usize,
                    ..std::mem::zeroed()
                };
                let created = memory::create_image(context, flags, &format, &description, start);
                created.map(|handle| Memory::Image(handle, image)).map_err(lacking("clCreateImage"))
            }
            None if is_shared => memory::svm_alloc(context, memory::CL_MEM_READ_WRITE, bytes.len(), ALIGNMENT)
                .map(Memory::Shared)
                .map_err(lacking("clSVMAlloc")),
            None => memory::create_buffer(context, flags, bytes.len(), start)
                .map(Memory::Buffer)
                .map_err(fault("clCreateBuffer")),
        }
    }
}

fn set_argument(
    open: &OpenCl,
    kernel: cl_kernel,
    index: u32,
    arg: &Arg,
    all: &[Memory],
    bases: &[u64],
) -> Result<(), Fault> {
    let handle = |allocation: usize| match all[allocation] {
        Memory::Buffer(handle) | Memory::Image(handle, _) => handle,
        Memory::Shared(start) => start,
    };
    // SAFETY: `value` is null or points at `size` bytes, which the call copies.
    let set =
        |size, value| unsafe { kernels::set_kernel_arg(kernel, index, size, value) }.map_err(fault("clSetKernelArg"));
    let set_handle = |handle: *mut c_void| set(size_of_val(&handle), (&raw const handle).cast());
    match arg {
        Arg::Pointer(pointer) if bases[pointer.allocation] != 0 => {
            // SAFETY: the address lies in shared memory that is never freed.
            unsafe { kernels::set_kernel_arg_svm_pointer(kernel, index, pointer.address(bases) as _) }
                .map_err(fault("clSetKernelArgSVMPointer"))
        }
        Arg::Pointer(pointer) => set_handle(handle(pointer.allocation)),
        Arg::Image { allocation } => set_handle(handle(*allocation)),
        Arg::Null => set_handle(null_mut()),
        Arg::Local(size) => set(*size as usize, null()),
        Arg::Value(data) => set(data.bytes.len(), data.placed(bases).as_ptr().cast()),
        &Arg::Sampler(Sampler { normalized, addressing, filter }) => {
            let created =
                sampler::create_sampler(open.context, normalized.into(), addressing.opencl(), filter.opencl());
            set_handle(created.map_err(|code| fault("clCreateSampler")(code).unsupported())?)
        }
    }
}

fn execute(queue: cl_command_queue, kernel: cl_kernel, launch: &Launch) -> Result<(), Fault> {
    let [global, local, offset] = [&launch.global[..], &launch.local, &launch.origin()]
        .map(|range| range.iter().map(|&extent| extent as usize).collect::<Vec<_>>());
    let (dimensions, global, local) = (global.len() as u32, global.as_ptr(), local.as_ptr());
    // SAFETY: the handles are live, and each range has the stated number of dimensions.
    let done = unsafe {
        queues::enqueue_nd_range_kernel(queue, kernel, dimensions, offset.as_ptr(), global, local, 0, null())
    };
    // Intel's driver waits inside this call for a kernel that prints. It gives the same code for a kernel that was
    // killed as for one that needs too much local memory, but only the first leaves the queue broken.
    let done = done.map_err(|code| match queues::finish(queue) {
        Ok(()) => fault("clEnqueueNDRangeKernel")(code),
        Err(_) => fault_in_waiting("clEnqueueNDRangeKernel")(code),
    })?;
    event::wait_for_events(&[done]).map_err(fault_in_waiting("clWaitForEvents"))?;
    queues::finish(queue).map_err(fault_in_waiting("clFinish"))
}

fn download(queue: cl_command_queue, memory: Memory, size: usize) -> Result<Vec<u8>, Fault> {
    let mut bytes = vec![0u8; size.max(1)];
    let (length, start) = (bytes.len(), bytes.as_mut_ptr().cast());
    // SAFETY: each read blocks, and the memory and `bytes` both have this length.
    unsafe {
        match memory {
            Memory::Buffer(buffer) => {
                queues::enqueue_read_buffer(queue, buffer, CL_BLOCKING, 0, length, start, 0, null())
                    .map_err(fault_in_waiting("clEnqueueReadBuffer"))
            }
            Memory::Image(image, Image { width, height, .. }) => {
                let (origin, region) = ([0; 3], [width as usize, height as usize, 1]);
                queues::enqueue_read_image(
                    queue,
                    image,
                    CL_BLOCKING,
                    origin.as_ptr(),
                    region.as_ptr(),
                    0,
                    0,
                    start,
                    0,
                    null(),
                )
                .map_err(fault_in_waiting("clEnqueueReadImage"))
            }
            Memory::Shared(shared) => queues::enqueue_svm_mem_cpy(queue, CL_BLOCKING, start, shared, length, 0, null())
                .map_err(fault_in_waiting("clEnqueueSVMMemcpy")),
        }
    }?;
    bytes.truncate(size);
    Ok(bytes)
}
