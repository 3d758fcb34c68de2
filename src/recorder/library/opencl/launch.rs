//! The hooks on launches, and reading memory through the launch's own queue.

use std::ffi::CStr;
use std::sync::Arc;
use std::time::Duration;

use super::super::foreign::{Word, call, items};
use super::super::memory::Kind;
use super::super::process::process;
use super::super::turns::{self, SHORT_WAIT};
use super::super::watch::{self, Place};
use super::super::wire::{self, Argument, Offer, Outcome, Program, Region};
use super::api::{Entry, Hooks, INVALID_VALUE, NULL, below, entry, event_status, extension, hook, info_for};
use super::api::{info_number, info_text, is_intel_gpu, release_event, words};
use super::arguments::{self, BUFFER, IMAGE_EXTENTS, MEMORY_FLAGS, MEMORY_TYPE, of_memory};
use super::{objects, queues};

const DEVICE_NAME: u32 = 0x102b;
const DEVICE_PLATFORM: u32 = 0x1031;
const MOST_SUB_GROUPS: u32 = 0x105c;
const IP_VERSION: u32 = 0x4250;
const PCI_ID: u32 = 0x4251;
const QUEUE_CONTEXT: u32 = 0x1090;
const QUEUE_DEVICE: u32 = 0x1091;
const KERNEL_NAME: u32 = 0x1190;
const ARGUMENT_COUNT: u32 = 0x1191;
const KERNEL_PROGRAM: u32 = 0x1194;
const REQUIRED_GROUP_SIZE: u32 = 0x11b1;
const SUB_GROUP_SIZE: u32 = 0x2033;
/// `CL_MEM_HOST_WRITE_ONLY` and `CL_MEM_HOST_NO_ACCESS`.
const HIDDEN_FROM_HOST: u64 = 1 << 7 | 1 << 9;
const BLOCKING: u32 = 1;

#[derive(Clone)]
pub struct Device {
    description: wire::Device,
    platform: Word,
    has_sub_groups: bool,
    /// Once it has been tried.
    executes: Option<bool>,
}

struct Queue<'a> {
    handle: Word,
    context: Word,
    device: Word,
    kernel: Word,
    waits: &'a [Word],
}

/// Each is empty where the application gave none.
struct Range<'a> {
    offset: &'a [usize],
    global: &'a [usize],
    local: &'a [usize],
}

pub fn hooks() -> Hooks {
    type Sizes = *const usize;
    vec![
        entry!(EnqueueNDRangeKernel, |_pass,
                                      queue: Word,
                                      kernel: Word,
                                      axes: u32,
                                      offset: Sizes,
                                      global: Sizes,
                                      local: Sizes,
                                      count: u32,
                                      waits: *const Word,
                                      event: *mut Word|
         -> i32 {
            // SAFETY: the application's call but for the event. Each list is null or as long as it says.
            unsafe {
                let sizes = |sizes| if axes <= 3 { items(sizes, axes as usize) } else { &[] };
                let range = Range { offset: sizes(offset), global: sizes(global), local: sizes(local) };
                launch(queue, kernel, &range, items(waits, count as usize), event.as_mut(), |event| {
                    below!(EnqueueNDRangeKernel(queue, kernel, axes, offset, global, local, count, waits, event))
                })
            }
        }),
        entry!(EnqueueTask, |_pass,
                             queue: Word,
                             kernel: Word,
                             count: u32,
                             waits: *const Word,
                             event: *mut Word|
         -> i32 {
            let range = Range { offset: &[], global: &[1], local: &[1] };
            // SAFETY: as above.
            unsafe {
                launch(queue, kernel, &range, items(waits, count as usize), event.as_mut(), |event| {
                    below!(EnqueueTask(queue, kernel, count, waits, event))
                })
            }
        }),
    ]
}

fn launch(
    handle: Word,
    kernel: Word,
    range: &Range,
    waits: &[Word],
    event_out: Option<&mut Word>,
    enqueue: impl FnOnce(*mut Word) -> i32,
) -> i32 {
    let queue = Queue::of(handle, kernel, waits);
    let watched = queue.and_then(|queue| {
        let (offer, program) = queue.describe(kernel, range)?;
        Some((watch::offer(offer, program.as_deref())?.begin(&queue)?, queue))
    });
    let Some((watch, queue)) = watched else {
        return queues::submit(handle, || enqueue(event_out.map_or(std::ptr::null_mut(), std::ptr::from_mut)));
    };
    let mut event = NULL;
    let status = enqueue(&raw mut event);
    queues::note_work(handle, status);
    if status != 0 {
        watch.end(&queue, move || Some(Outcome::Refused { error: error_name(status) }));
        return status;
    }
    if let Some(out) = event_out {
        *out = event;
        // SAFETY: the driver has just made the event. The second reference is the library's.
        unsafe { below!(RetainEvent(event)) };
    }
    // SAFETY: the driver has just accepted the queue.
    unsafe { below!(Flush(handle)) };
    watch.end(&queue, move || {
        let status = Some(event_status(event)).filter(|&status| status <= 0)?;
        release_event(event);
        Some(if status == 0 { Outcome::Finished } else { Outcome::Failed { error: error_name(status) } })
    });
    status
}

fn error_name(status: i32) -> String {
    format!("OpenCL error {status}")
}

/// Counts a launch that cannot be watched.
pub fn leave_out(kernel: Word, reason: &str) {
    let program = objects().kernels.get(&kernel).and_then(|kernel| kernel.program.clone());
    if let Some(kernel) = info_text(Entry::GetKernelInfo, kernel, KERNEL_NAME) {
        watch::offer(Offer { kernel, obstacle: Some(reason.into()), ..Offer::default() }, program.as_deref());
    }
}

impl<'a> Queue<'a> {
    fn of(handle: Word, kernel: Word, waits: &'a [Word]) -> Option<Self> {
        let [context, device] =
            [QUEUE_CONTEXT, QUEUE_DEVICE].map(|it| info_number(Entry::GetCommandQueueInfo, handle, it));
        Some(Self { handle, context: context? as Word, device: device? as Word, kernel, waits })
    }

    fn device(&self) -> Device {
        if let Some(device) = objects().devices.get(&self.device) {
            return device.clone();
        }
        let (ask, is_intel) = (|name| info_number(Entry::GetDeviceInfo, self.device, name), is_intel_gpu(self.device));
        let [pci_id, ip_version] = [PCI_ID, IP_VERSION].map(|name| ask(name).filter(|_| is_intel));
        let name = info_text(Entry::GetDeviceInfo, self.device, DEVICE_NAME).unwrap_or_default();
        let device = Device {
            description: wire::Device { is_level_zero: false, name, pci_id, ip_version },
            platform: ask(DEVICE_PLATFORM).unwrap_or(0) as Word,
            has_sub_groups: ask(MOST_SUB_GROUPS).is_some_and(|count| count > 0),
            executes: (!is_intel).then_some(true),
        };
        objects().devices.insert(self.device, device.clone());
        device
    }

    fn describe(&self, handle: Word, range: &Range) -> Option<(Offer, Option<Arc<Program>>)> {
        let name = info_text(Entry::GetKernelInfo, handle, KERNEL_NAME)?;
        let count = info_number(Entry::GetKernelInfo, handle, ARGUMENT_COUNT)? as u32;
        let mut kernel = objects().kernels.get(&handle).cloned().unwrap_or_default();
        let argument =
            |index| arguments::describe(handle, index, kernel.arguments.remove(&index).unwrap_or(Argument::Unset));
        let (device, wide) = (self.device(), |sizes: &[usize]| sizes.iter().map(|&size| size as u64).collect());
        let local = if range.local.is_empty() { self.chosen_group(&device, handle, range) } else { range.local.into() };
        let offer = Offer {
            kernel: name,
            global: wide(range.global),
            local: wide(&local),
            is_local_given: !range.local.is_empty(),
            offset: wide(range.offset),
            sub_group_size: device.has_sub_groups.then(|| self.sub_group_size(handle, &local)).flatten(),
            arguments: (0..count).map(argument).collect(),
            indirect: kernel.indirect.into_values().flatten().collect(),
            device: device.description,
            ..Offer::default()
        };
        Some((offer, kernel.program))
    }

    /// Empty if the driver does not tell.
    fn chosen_group(&self, device: &Device, kernel: Word, range: &Range) -> Vec<usize> {
        let axes = range.global.len();
        let required = words(info_for(Entry::GetKernelWorkGroupInfo, kernel, self.device, REQUIRED_GROUP_SIZE));
        if required.first().is_some_and(|&size| size > 0) {
            return required.into_iter().take(axes).map(|size| size as usize).collect();
        }
        let names = [c"clGetKernelSuggestedLocalWorkSizeKHR", c"clGetKernelSuggestedLocalWorkSizeINTEL"];
        let suggest = names.into_iter().find_map(|name| extension(device.platform, name));
        let (mut offset, mut local) = ([0; 3], [0; 3]);
        offset[..range.offset.len()].copy_from_slice(range.offset);
        let (offset, global, out) = (offset.as_ptr(), range.global.as_ptr(), local.as_mut_ptr());
        // SAFETY: both have this signature, and each list has a size for each axis.
        let ask = |suggest| unsafe { call!(suggest, (self.handle, kernel, axes as u32, offset, global, out) -> i32) };
        let is_told = axes > 0 && !range.global.contains(&0) && suggest.is_some_and(|suggest| ask(suggest) == 0);
        if is_told { local[..axes].into() } else { Vec::new() }
    }

    fn sub_group_size(&self, kernel: Word, local: &[usize]) -> Option<u64> {
        let (mut size, given) = (0_usize, (!local.is_empty()).then_some(size_of_val(local))?);
        let (room, out) = (size_of_val(&size), &raw mut size);
        // SAFETY: a device with sub-groups has the function, and the sizes are those of the places.
        let status = unsafe {
            below!(GetKernelSubGroupInfo(kernel, self.device, SUB_GROUP_SIZE, given, local.as_ptr(), room, out, NULL))
        };
        (status == 0 && size > 0).then_some(size as u64)
    }

    /// Has `write` enqueue a command that fills a new buffer and gives an event, and reads the buffer.
    fn through_buffer(&self, out: &mut [u8], write: impl FnOnce(Word, *mut Word) -> i32) -> i32 {
        let (size, out, mut event, mut status) = (out.len(), out.as_mut_ptr(), NULL, 0);
        // SAFETY: the read blocks, and `out` has the buffer's size.
        unsafe {
            let buffer = below!(CreateBuffer(self.context, 0_u64, size, NULL, &raw mut status) -> Word);
            if buffer != NULL {
                status = write(buffer, &raw mut event);
                if status == 0 {
                    let waits = &raw const event;
                    status = below!(EnqueueReadBuffer(
                        self.handle,
                        buffer,
                        BLOCKING,
                        0_usize,
                        size,
                        out,
                        1_u32,
                        waits,
                        NULL
                    ));
                    release_event(event);
                }
                below!(ReleaseMemObject(buffer));
            }
        }
        status
    }

    fn read_object(&self, memory: Word, offset: usize, out: &mut [u8]) -> i32 {
        let (queue, size, to) = (self.handle, out.len(), out.as_mut_ptr());
        let is_hidden = of_memory(memory, MEMORY_FLAGS).is_some_and(|flags| flags & HIDDEN_FROM_HOST != 0);
        let is_buffer = of_memory(memory, MEMORY_TYPE) == Some(BUFFER);
        let extent =
            |name| if is_buffer { 0 } else { info_number(Entry::GetImageInfo, memory, name).unwrap_or(0) as usize };
        let (origin, extents) = ([0_usize; 3], [extent(IMAGE_EXTENTS[0]), extent(IMAGE_EXTENTS[1]), 1]);
        let (origin, extents) = (origin.as_ptr(), extents.as_ptr());
        // SAFETY: the launch uses the object, each read blocks, and an image is only ever asked for whole.
        unsafe {
            match (is_buffer, is_hidden) {
                (true, false) => {
                    below!(EnqueueReadBuffer(queue, memory, BLOCKING, offset, size, to, 0_u32, NULL, NULL))
                }
                (false, false) => {
                    below!(EnqueueReadImage(
                        queue, memory, BLOCKING, origin, extents, NULL, NULL, to, 0_u32, NULL, NULL
                    ))
                }
                (true, true) => self.through_buffer(out, |copy, event| {
                    below!(EnqueueCopyBuffer(queue, memory, copy, offset, 0_usize, size, 0_u32, NULL, event))
                }),
                (false, true) => self.through_buffer(out, |copy, event| {
                    below!(EnqueueCopyImageToBuffer(queue, memory, copy, origin, extents, 0_usize, 0_u32, NULL, event))
                }),
            }
        }
    }

    fn read_address(&self, kind: Kind, address: Word, out: &mut [u8]) -> i32 {
        let copy = match kind {
            Kind::CoarseSvm | Kind::FineSvm => Some(Entry::EnqueueSvmMemcpy.below()),
            _ => extension(self.device().platform, c"clEnqueueMemcpyINTEL"),
        };
        let (size, to) = (out.len(), out.as_mut_ptr());
        // SAFETY: both have this signature, the copy blocks, and the range is inside a live allocation.
        copy.map_or(INVALID_VALUE, |copy| unsafe {
            call!(copy, (self.handle, BLOCKING, to, address, size, 0_u32, NULL, NULL) -> i32)
        })
    }
}

impl Place for Queue<'_> {
    fn context(&self) -> Word {
        self.context
    }

    fn patience(&self) -> Duration {
        if objects().unset_user_events.is_empty() { turns::patience() } else { SHORT_WAIT }
    }

    fn drain(&self, limit: Duration) -> bool {
        queues::note_work(self.handle, 0);
        queues::drain(limit)
    }

    fn is_free_to_start(&self) -> bool {
        self.waits.iter().all(|&event| event_status(event) <= 0)
    }

    fn executes(&self) -> bool {
        self.device().executes.unwrap_or_else(|| {
            let (pattern, mut out) = (process().id.to_le_bytes(), [0; 1 << 16]);
            let (queue, size) = (self.handle, out.len());
            // SAFETY: the fill has the buffer's size, and the driver copies the pattern.
            self.through_buffer(&mut out, |buffer, event| unsafe {
                below!(EnqueueFillBuffer(
                    queue,
                    buffer,
                    pattern.as_ptr(),
                    pattern.len(),
                    0_usize,
                    size,
                    0_u32,
                    NULL,
                    event
                ))
            });
            let executes = out.ends_with(&pattern);
            objects().devices.entry(self.device).and_modify(|device| device.executes = Some(executes));
            executes
        })
    }

    fn variable(&self, name: &CStr) -> Option<(Word, usize)> {
        let find = extension(self.device().platform, c"clGetDeviceGlobalVariablePointerINTEL")?;
        let (program, mut size, mut address) =
            (info_number(Entry::GetKernelInfo, self.kernel, KERNEL_PROGRAM)?, 0, NULL);
        // SAFETY: it has this signature, and the kernel keeps its program alive.
        let status =
            unsafe { call!(find, (self.device, program, name.as_ptr(), &raw mut size, &raw mut address) -> i32) };
        (status == 0).then_some((address, size))
    }

    fn read(&self, region: &Region, offset: usize, out: &mut [u8]) -> Result<(), String> {
        let checked = |status| match status {
            0 => Ok(()),
            _ => Err(format!("its memory could not be read ({})", error_name(status))),
        };
        if region.handle != 0 {
            return checked(self.read_object(region.handle as Word, offset, out));
        }
        if region.is_variable {
            return checked(self.read_address(Kind::Device, region.address as Word + offset, out));
        }
        process().allocations.read((region, offset), out, self.executes(), |allocation, address, out| {
            checked(self.read_address(allocation.kind, address, out))
        })
    }
}
