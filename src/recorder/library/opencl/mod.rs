//! The OpenCL layer. Each hook passes its call on unchanged, and returns what the driver did.

mod api;
mod arguments;
mod extensions;
mod launch;
mod objects;
mod programs;
mod queues;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, MutexGuard, OnceLock};

use super::foreign::{Word, items};
use super::process::{lock, process};
use super::wire::{Constant, Program};
use api::{ENTRIES, INVALID_VALUE};

/// By their handles. No driver is called while it is locked, since a driver's callback may need it.
#[derive(Default)]
pub struct Objects {
    /// With whether each has been asked for its binary and its variables.
    programs: HashMap<Word, (Arc<Program>, bool)>,
    /// What each program's next build gets.
    next_constants: HashMap<Word, Vec<Constant>>,
    kernels: HashMap<Word, programs::Kernel>,
    memories: HashSet<Word>,
    samplers: HashSet<Word>,
    devices: HashMap<Word, launch::Device>,
    /// Those that have had work.
    queues: HashSet<Word>,
    /// Our own events, each behind work that may not have finished.
    markers: Vec<Word>,
    unset_user_events: HashSet<Word>,
}

fn objects() -> MutexGuard<'static, Objects> {
    lock(&process().opencl)
}

/// # Safety
/// As `cl_loader_layers` specifies.
#[unsafe(no_mangle)]
unsafe extern "C" fn clGetLayerInfo(name: u32, size: usize, value: *mut u32, size_out: *mut usize) -> i32 {
    const API_VERSION: u32 = 0x4240;
    if name != API_VERSION || !value.is_null() && size < size_of::<u32>() {
        return INVALID_VALUE;
    }
    // SAFETY: each is null or has room.
    let (value, size_out) = unsafe { (value.as_mut(), size_out.as_mut()) };
    value.into_iter().for_each(|value| *value = 100);
    size_out.into_iter().for_each(|size| *size = size_of::<u32>());
    0
}

/// # Safety
/// As `cl_loader_layers` specifies.
#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayer(count: u32, below: *const Word, count_out: *mut u32, out: *mut *const Word) -> i32 {
    static OWN: OnceLock<[Word; ENTRIES]> = OnceLock::new();
    // SAFETY: the loader's table has that many entries.
    let below = unsafe { items(below, count as usize) };
    // A second loader in the process would get the first one's functions.
    let Some(mut table) = below.first_chunk().copied().filter(|&table| api::BELOW.set(table).is_ok()) else {
        return INVALID_VALUE;
    };
    let hooks = [objects::hooks(), programs::hooks(), queues::hooks(), launch::hooks(), extensions::hooks()];
    hooks.into_iter().flatten().for_each(|(entry, hook)| table[entry as usize] = hook);
    // SAFETY: the loader gives both places.
    unsafe { (*count_out, *out) = (ENTRIES as u32, OWN.get_or_init(|| table).as_ptr()) };
    0
}
