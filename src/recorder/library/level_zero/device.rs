//! What a device is, and reading its memory through a list of the library's own.

use std::ffi::CStr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::super::foreign::{Word, call, until_nul};
use super::super::process::{lock, process};
use super::super::watch::Place;
use super::super::wire::{Device, Region};
use super::api::{Descriptor, Head, NOT_READY, NULL, error_name, ze};
use super::{objects, streams};

const DEVICE_PROPERTIES: u32 = 0x3;
const GROUP_PROPERTIES: u32 = 0x6;
const QUEUE_DESCRIPTOR: u32 = 0xe;
const LIST_DESCRIPTOR: u32 = 0xf;
const DEVICE_MEMORY: u32 = 0x15;
const HOST_MEMORY: u32 = 0x16;
const IP_VERSION: u32 = 0x1_000f;
const INTEL: u32 = 0x8086;
const COMPUTES: u32 = 1;
const LEAST_ROOM: usize = 1 << 20;

#[repr(C)]
struct Properties {
    head: Head,
    kind: u32,
    vendor: u32,
    pci_id: u32,
    others: [u32; 21],
    name: [u8; 256],
}

pub fn describe(handle: Word) -> Device {
    if let Some(device) = objects().devices.get(&handle) {
        return device.clone();
    }
    let mut version = Descriptor::new(IP_VERSION, [0]);
    let head = Head { kind: DEVICE_PROPERTIES, next: &raw mut version as Word };
    let mut properties = Properties { head, kind: 0, vendor: 0, pci_id: 0, others: [0; _], name: [0; _] };
    // SAFETY: both have their sizes, and a driver passes over an extension that it does not know.
    unsafe { ze!(zeDeviceGetProperties(handle, &raw mut properties)) };
    let told = |number: u32| (properties.vendor == INTEL && number != 0).then_some(number.into());
    let (pci_id, ip_version) = (told(properties.pci_id), told(version.fields[0]));
    let device = Device { is_level_zero: true, name: until_nul(&properties.name), pci_id, ip_version };
    objects().devices.insert(handle, device.clone());
    device
}

#[derive(Default)]
pub struct Reader {
    context: Word,
    device: Word,
    /// An immediate list would do, but for a driver with no GPU, which aborts on an image in one.
    queue: Word,
    list: Word,
    /// Host memory, and its size.
    staging: (Word, usize),
    executes: Option<bool>,
}

fn checked(result: u32) -> Result<(), String> {
    if result == 0 { Ok(()) } else { Err(format!("its memory could not be read ({})", error_name(result))) }
}

impl Reader {
    fn of(context: Word, device: Word) -> Arc<Mutex<Self>> {
        let fresh = || Arc::new(Self { context, device, ..Self::default() }.into());
        objects().readers.entry((context, device)).or_insert_with(fresh).clone()
    }

    /// `copy` appends to the list what writes to the address.
    fn read(&mut self, out: &mut [u8], copy: impl FnOnce(Word, Word) -> u32) -> Result<(), String> {
        let (context, device) = (self.context, self.device);
        // SAFETY: the context and the device are live. Each copy is waited for, so the list and the staging memory are
        // idle at any other time.
        unsafe {
            if self.queue == NULL {
                let descriptor = Descriptor::new(QUEUE_DESCRIPTOR, [self.compute_group(), 0, 0, 0, 0]);
                checked(ze!(zeCommandQueueCreate(context, device, &raw const descriptor, &raw mut self.queue)))?;
            }
            if self.list == NULL {
                let descriptor = Descriptor::new(LIST_DESCRIPTOR, [self.compute_group(), 0]);
                checked(ze!(zeCommandListCreate(context, device, &raw const descriptor, &raw mut self.list)))?;
            }
            if self.staging.1 < out.len() {
                self.free_staging();
                let (descriptor, size, mut address) =
                    (Descriptor::new(HOST_MEMORY, [0]), out.len().max(LEAST_ROOM), NULL);
                checked(ze!(zeMemAllocHost(self.context, &raw const descriptor, size, 0_usize, &raw mut address)))?;
                self.staging = (address, size);
            }
            // A copy that a driver only pretends to make must not give an earlier one's bytes.
            std::ptr::write_bytes(self.staging.0 as *mut u8, 0, out.len());
            checked(ze!(zeCommandListReset(self.list)))?;
            checked(copy(self.list, self.staging.0))?;
            checked(ze!(zeCommandListClose(self.list)))?;
            checked(ze!(zeCommandQueueExecuteCommandLists(self.queue, 1_u32, &raw const self.list, NULL)))?;
            checked(ze!(zeCommandQueueSynchronize(self.queue, u64::MAX)))?;
            std::ptr::copy_nonoverlapping(self.staging.0 as *const u8, out.as_mut_ptr(), out.len());
        }
        Ok(())
    }

    fn compute_group(&self) -> u32 {
        let mut groups = [Descriptor::new(GROUP_PROPERTIES, [0; 6]); 16];
        let mut count = groups.len() as u32;
        // SAFETY: the count is that of the places, each with the size of a group's properties.
        unsafe { ze!(zeDeviceGetCommandQueueGroupProperties(self.device, &raw mut count, groups.as_mut_ptr())) };
        groups.iter().position(|group| group.fields[0] & COMPUTES != 0).unwrap_or(0) as u32
    }

    fn free_staging(&mut self) {
        if let (address @ 1.., _) = std::mem::take(&mut self.staging) {
            // SAFETY: it is the library's, and idle.
            unsafe { ze!(zeMemFree(self.context, address)) };
        }
    }

    /// Has the device fill its own memory, and looks at it.
    fn probe(&mut self) -> bool {
        let (pattern, mut out, mut memory) = ([0x5a_u8], [0; 1 << 16], NULL);
        let (descriptor, size) = (Descriptor::new(DEVICE_MEMORY, [0, 0]), out.len());
        // SAFETY: the memory has the size of both commands, which have finished when it is freed.
        unsafe {
            if ze!(zeMemAllocDevice(self.context, &raw const descriptor, size, 0_usize, self.device, &raw mut memory))
                == 0
            {
                let _ = self.read(&mut out, |list, to| {
                    ze!(zeCommandListAppendMemoryFill(list, memory, pattern.as_ptr(), 1_usize, size, NULL, 0_u32, NULL))
                        | ze!(zeCommandListAppendBarrier(list, NULL, 0_u32, NULL))
                        | ze!(zeCommandListAppendMemoryCopy(list, to, memory, size, NULL, 0_u32, NULL))
                });
                ze!(zeMemFree(self.context, memory));
            }
        }
        out.ends_with(&pattern)
    }
}

pub fn forget_context(context: Word) {
    let readers: Vec<_> = objects().readers.extract_if(|key, _| key.0 == context).collect();
    for (_, reader) in readers {
        let mut reader = lock(&reader);
        reader.free_staging();
        // SAFETY: they are the library's, and idle.
        unsafe {
            (reader.list != NULL).then(|| ze!(zeCommandListDestroy(reader.list)));
            (reader.queue != NULL).then(|| ze!(zeCommandQueueDestroy(reader.queue)));
        }
    }
}

/// The stream that a launch goes to, its kernel's module, and the events that it waits for.
pub struct Site {
    pub stream: Arc<streams::Stream>,
    pub module: Word,
    pub waits: Vec<Word>,
}

impl Place for Site {
    fn context(&self) -> Word {
        self.stream.context
    }

    fn drain(&self, limit: Duration) -> bool {
        streams::drain(limit)
    }

    fn is_free_to_start(&self) -> bool {
        // SAFETY: the application has just named them, or a list that it is executing does.
        self.waits
            .iter()
            .all(|&event| event == NULL || unsafe { ze!(zeEventHostSynchronize(event, 0_u64)) } != NOT_READY)
    }

    fn executes(&self) -> bool {
        let reader = Reader::of(self.stream.context, self.stream.device);
        let mut reader = lock(&reader);
        let executes = reader.executes.unwrap_or_else(|| reader.probe());
        *reader.executes.insert(executes)
    }

    fn variable(&self, name: &CStr) -> Option<(Word, usize)> {
        let (mut size, mut address) = (0, NULL);
        // SAFETY: a module outlives the launches of its kernels.
        let result =
            unsafe { ze!(zeModuleGetGlobalPointer(self.module, name.as_ptr(), &raw mut size, &raw mut address)) };
        (result == 0).then_some((address, size))
    }

    fn read(&self, region: &Region, offset: usize, out: &mut [u8]) -> Result<(), String> {
        let (&streams::Stream { context, device, .. }, size) = (&*self.stream, out.len());
        if region.is_image {
            // SAFETY: the launch uses the image, and the staging memory holds all of it.
            return lock(&Reader::of(context, device)).read(out, |list, to| unsafe {
                ze!(zeCommandListAppendImageCopyToMemory(list, to, region.handle as Word, NULL, NULL, 0_u32, NULL))
            });
        }
        let copy = |device, from: Word, out: &mut [u8]| {
            // SAFETY: the range is inside a live allocation or variable.
            lock(&Reader::of(context, device)).read(out, |list, to| unsafe {
                ze!(zeCommandListAppendMemoryCopy(list, to, from, size, NULL, 0_u32, NULL))
            })
        };
        if region.is_variable {
            return copy(device, region.address as Word + offset, out);
        }
        process().allocations.read((region, offset), out, self.executes(), |allocation, from, out| {
            copy(if allocation.device == NULL { device } else { allocation.device }, from, out)
        })
    }
}
