//! Registers the hooks at the moment when a loader sets up its tracing layer.
//!
//! Runtimes such as DPC++'s find the loader with `dlopen`, so its functions cannot be preloaded. Loading it ourselves
//! would pick another copy, and another C++ library, than the application's. So `dlsym` is watched for the one name.

use std::collections::BTreeSet;
use std::ffi::{CStr, CString, c_char};
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicBool, Ordering};

use super::super::foreign::{Word, call};
use super::api::{Descriptor, Hook, NULL, loaded, run_after, symbol};
use super::{kernels, launch, lists, objects, streams};

const TRACER_TABLE: &CStr = c"zelGetTracerApiProcAddrTable";

/// It ends in a jump, since the real one answers `RTLD_NEXT` by the address that it returns to.
#[cfg(all(target_arch = "x86_64", target_env = "gnu"))]
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlsym(library: Word, name: *const c_char) -> Word {
    // The third push aligns the stack.
    std::arch::naked_asm!(
        "push rdi", "push rsi", "push rsi", "call {}", "pop rsi", "pop rsi", "pop rdi", "jmp rax", sym before_dlsym
    )
}

/// Gives the real `dlsym`. For other names it does nothing else, since the process may still be starting.
unsafe extern "C" fn before_dlsym(library: Word, name: *const c_char) -> Word {
    const NEXT: Word = Word::MAX;
    unsafe extern "C" {
        fn dlvsym(library: Word, name: *const c_char, version: *const c_char) -> Word;
    }
    // Byte by byte, since a sanitizer's `strlen` is not ready while the sanitizer is looking for the real one.
    // SAFETY: the name is a string, and the comparison stops at its end.
    let is_at = |(at, &byte): (usize, &u8)| unsafe { name.add(at).read_volatile() } as u8 == byte;
    if !name.is_null() && TRACER_TABLE.to_bytes_with_nul().iter().enumerate().all(is_at) {
        static IS_REGISTERED: AtomicBool = AtomicBool::new(false);
        // The loader has a function of that name too.
        if symbol(library, c"zeInit").is_none() && !IS_REGISTERED.swap(true, Ordering::AcqRel) {
            register(library);
        }
    }
    // SAFETY: both are strings.
    unsafe { dlvsym(NEXT, c"dlsym".as_ptr(), c"GLIBC_2.2.5".as_ptr()) }
}

fn register(layer: Word) -> Option<()> {
    const API_VERSION_AT: usize = 16;
    const TRACER_DESCRIPTOR: u32 = 1;
    let (get_table, get_version) = (symbol(layer, TRACER_TABLE)?, symbol(layer, c"zelLoaderGetVersion")?);
    let path = path_of(get_table)?;
    loaded(&path)?;
    let (mut version, mut table, mut tracer) = ([0_u32; 32], [NULL; 32], NULL);
    // The user's data is never read, but may not be null.
    let descriptor = Descriptor::new(TRACER_DESCRIPTOR, [1, 0]);
    // SAFETY: the layer's functions, with more room for each answer than it needs. The table starts with the one that
    // creates a tracer, and its fifth enables one.
    unsafe {
        (call!(get_version, (version.as_mut_ptr()) -> u32) == 0).then_some(())?;
        (call!(get_table, (version[API_VERSION_AT], table.as_mut_ptr()) -> u32) == 0).then_some(())?;
        (call!(table[0], (&raw const descriptor, &raw mut tracer) -> u32) == 0).then_some(())?;
        // Of two for one function, the later counts.
        let appends = appends_of(&path)?.into_iter().map(|name| (name, lists::any_append().1));
        for (name, before) in appends.chain(hooks().into_iter().map(|(name, before)| (name.into(), before))) {
            if let Some(set) = symbol(layer, &CString::new(format!("zelTracer{name}RegisterCallback")).ok()?) {
                call!(set, (tracer, 0_u32, before) -> u32);
                call!(set, (tracer, 1_u32, run_after as *const ()) -> u32);
            }
        }
        call!(table[4], (tracer, 1_u32) -> u32);
    }
    Some(())
}

fn hooks() -> Vec<Hook> {
    [objects::hooks(), kernels::hooks(), streams::hooks(), lists::hooks(), launch::hooks()].concat()
}

fn path_of(address: Word) -> Option<CString> {
    unsafe extern "C" {
        fn dladdr(address: Word, found: *mut [*const c_char; 4]) -> i32;
    }
    let mut found = [std::ptr::null(); 4];
    // SAFETY: on success the first of the four is the library's path.
    unsafe { (dladdr(address, &raw mut found) != 0).then(|| CStr::from_ptr(found[0]).into()) }
}

/// Every function that appends to a list, by the names in the layer's file. One that a later release adds must not
/// be missed, since its command would go to the wrong part of a split list.
fn appends_of(layer: &CStr) -> Option<BTreeSet<String>> {
    let file = std::fs::read(std::ffi::OsStr::from_bytes(layer.to_bytes())).ok()?;
    let names =
        file.split(|&byte| byte == 0).filter_map(|it| it.strip_prefix(b"zelTracer")?.strip_suffix(b"RegisterCallback"));
    let appends = names.filter(|name| name.starts_with(b"CommandListAppend"));
    Some(appends.map(|name| String::from_utf8_lossy(name).into()).collect())
}
