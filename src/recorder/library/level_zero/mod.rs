//! The Level Zero tracer. Its hooks run before and after each call, and calls that they make are not traced.

mod api;
mod device;
mod kernels;
mod launch;
mod lists;
mod objects;
mod streams;
mod tracer;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use super::foreign::Word;
use super::process::{lock, process};
use super::wire::{Device, Object, Program};

/// By their handles. No driver is called while it is locked.
#[derive(Default)]
pub struct Objects {
    modules: HashMap<Word, Arc<Program>>,
    kernels: HashMap<Word, kernels::Kernel>,
    /// Images and samplers.
    arguments: HashMap<Word, Object>,
    devices: HashMap<Word, Device>,
    /// By context and device.
    readers: HashMap<(Word, Word), Arc<Mutex<device::Reader>>>,
    streams: HashMap<Word, Arc<streams::Stream>>,
    lists: HashMap<Word, Arc<Mutex<lists::List>>>,
    /// Whether the application can append to a list without being seen.
    appends_unseen: bool,
    /// Whether it has had an immediate list collect its commands for later.
    captures_graphs: bool,
    is_device_lost: bool,
}

fn objects() -> MutexGuard<'static, Objects> {
    lock(&process().level_zero)
}
