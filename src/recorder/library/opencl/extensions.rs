//! Hooks on the functions that an application asks a platform for by name.

use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicUsize, Ordering};

use super::super::foreign::{Word, call, items, text};
use super::super::memory::Kind;
use super::super::process::{lock, process};
use super::super::wire::{Argument, Form};
use super::api::{Entry, Hooks, NULL, entry, extension, hook};
use super::launch::leave_out;
use super::objects::note_memory;
use super::programs::{note_argument, note_program};
use super::queues::submit;

/// Each platform has its own functions, so each slot has its own hooks.
static PLATFORMS: [AtomicUsize; 6] = [const { AtomicUsize::new(NULL) }; 6];

pub fn hooks() -> Hooks {
    vec![entry!(GetExtensionFunctionAddressForPlatform, |pass, platform: Word, name: *const c_char| -> Word {
        let real = pass();
        // SAFETY: the driver has found this name.
        let hooked = (real != NULL && platform != NULL).then(|| hook_for(platform, unsafe { CStr::from_ptr(name) }));
        hooked.flatten().unwrap_or(real)
    })]
}

fn hook_for(platform: Word, name: &CStr) -> Option<Word> {
    let claim = |slot: &AtomicUsize| slot.compare_exchange(NULL, platform, Ordering::AcqRel, Ordering::Acquire);
    let slot = PLATFORMS.iter().position(|slot| claim(slot).err().is_none_or(|owner| owner == platform))?;
    [named::<0>, named::<1>, named::<2>, named::<3>, named::<4>, named::<5>][slot](name)
}

fn named<const SLOT: usize>(wanted: &CStr) -> Option<Word> {
    macro_rules! named {
        ($name:literal, |$pass:ident $(, $argument:ident: $type:ty)*| -> $result:ty $body:block) => {
            if wanted == $name {
                unsafe extern "C" fn hook<const SLOT: usize>($($argument: $type),*) -> $result {
                    let real = extension(PLATFORMS[SLOT].load(Ordering::Acquire), $name).unwrap_or_default();
                    // SAFETY: the application's own call, of a function that the platform has given before.
                    let $pass = || unsafe { call!(real, ($($argument),*) -> $result) };
                    $body
                }
                return Some(hook::<SLOT> as *const () as Word);
            }
        };
    }
    macro_rules! enqueues {
        ($name:literal, $($argument:ident)*) => {
            named!($name, |pass, queue: Word $(, $argument: Word)*| -> i32 { submit(queue, pass) })
        };
    }
    named!(c"clHostMemAllocINTEL", |pass, context: Word, b: Word, size: usize, d: Word, e: Word| -> Word {
        note_allocation(pass(), size, Kind::Host, context)
    });
    named!(c"clDeviceMemAllocINTEL", |pass, context: Word, b: Word, c: Word, size: usize, e: Word, f: Word| -> Word {
        note_allocation(pass(), size, Kind::Device, context)
    });
    named!(c"clSharedMemAllocINTEL", |pass, context: Word, b: Word, c: Word, size: usize, e: Word, f: Word| -> Word {
        note_allocation(pass(), size, Kind::Shared, context)
    });
    named!(c"clMemFreeINTEL", |pass, context: Word, address: Word| -> i32 { free(address, pass) });
    named!(c"clMemBlockingFreeINTEL", |pass, context: Word, address: Word| -> i32 { free(address, pass) });
    named!(c"clSetKernelArgMemPointerINTEL", |pass, kernel: Word, index: u32, address: u64| -> i32 {
        note_argument(pass(), kernel, index, || Argument::Address { address })
    });
    named!(c"clCreateBufferWithPropertiesINTEL", |pass,
                                                  a: Word,
                                                  b: Word,
                                                  c: Word,
                                                  d: Word,
                                                  e: Word,
                                                  f: Word|
     -> Word { note_memory(pass()) });
    named!(c"clCreateProgramWithILKHR", |pass, context: Word, code: *const u8, size: usize, error: Word| -> Word {
        // SAFETY: the driver has accepted them.
        note_program(pass(), Form::Spirv, || unsafe { items(code, size) }.into())
    });
    enqueues!(c"clEnqueueMemcpyINTEL", b c d e f g h);
    enqueues!(c"clEnqueueMemFillINTEL", b c d e f g h);
    enqueues!(c"clEnqueueMemsetINTEL", b c d e f g);
    enqueues!(c"clEnqueueMigrateMemINTEL", b c d e f g);
    named!(c"clEnqueueWriteGlobalVariableINTEL", |pass,
                                                  queue: Word,
                                                  b: Word,
                                                  name: *const c_char,
                                                  d: Word,
                                                  e: Word,
                                                  f: Word,
                                                  g: Word,
                                                  h: Word,
                                                  i: Word,
                                                  j: Word|
     -> i32 {
        // SAFETY: the name is null or a string.
        lock(&process().exposed).insert(unsafe { text(name) });
        submit(queue, pass)
    });
    named!(c"clGetDeviceGlobalVariablePointerINTEL", |pass,
                                                      a: Word,
                                                      b: Word,
                                                      name: *const c_char,
                                                      d: Word,
                                                      e: Word|
     -> i32 {
        // SAFETY: as above.
        lock(&process().exposed).insert(unsafe { text(name) });
        pass()
    });
    named!(c"clCommandNDRangeKernelKHR", |pass,
                                          a: Word,
                                          b: Word,
                                          c: Word,
                                          kernel: Word,
                                          e: Word,
                                          f: Word,
                                          g: Word,
                                          h: Word,
                                          i: Word,
                                          j: Word,
                                          k: Word,
                                          l: Word|
     -> i32 {
        leave_out(kernel, "it is in a command buffer, whose runs are not counted");
        pass()
    });
    named!(c"clCreateCommandBufferKHR", |pass, count: u32, queues: *const Word, c: Word, d: Word| -> Word {
        let buffer = pass();
        // SAFETY: the list is null or has that many queues.
        let queues = unsafe { items(queues, count as usize) };
        queues.iter().for_each(|&queue| _ = submit(queue, || (buffer == NULL).into()));
        buffer
    });
    named!(c"clEnqueueCommandBufferKHR", |pass, a: Word, b: Word, c: Word, d: Word, e: Word, f: Word| -> i32 {
        submit(NULL, pass)
    });
    None
}

fn note_allocation(address: Word, size: usize, kind: Kind, context: Word) -> Word {
    process().allocations.add(address, size, kind, context, NULL);
    address
}

fn free(address: Word, pass: impl FnOnce() -> i32) -> i32 {
    process().allocations.remove(address);
    pass()
}
