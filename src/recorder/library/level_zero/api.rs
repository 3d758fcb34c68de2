//! The application's own loader, and the shape of a hook.

use std::ffi::{CStr, c_char};
use std::sync::OnceLock;

use super::super::foreign::Word;

pub const NULL: Word = 0;
pub const NOT_READY: u32 = 1;
pub const DEVICE_LOST: u32 = 0x7000_0001;

unsafe extern "C" {
    fn dlopen(name: *const c_char, flags: i32) -> Word;
    fn dlsym(library: Word, name: *const c_char) -> Word;
}

/// A library that is loaded already, and from now on stays so.
pub fn loaded(name: &CStr) -> Option<Word> {
    const LAZY_AND_NO_LOAD: i32 = 0x5;
    // SAFETY: nothing is loaded, so no code runs.
    Some(unsafe { dlopen(name.as_ptr(), LAZY_AND_NO_LOAD) }).filter(|&library| library != NULL)
}

pub fn symbol(library: Word, name: &CStr) -> Option<Word> {
    // SAFETY: each caller has the library from `dlopen`.
    Some(unsafe { dlsym(library, name.as_ptr()) }).filter(|&address| address != NULL)
}

/// `name` ends in a NUL. One that the loader lacks fails when it is called.
pub fn function(name: &str) -> Word {
    extern "C" fn unsupported() -> u32 {
        0x7800_0003
    }
    static LOADER: OnceLock<Option<Word>> = OnceLock::new();
    let loader = *LOADER.get_or_init(|| loaded(c"libze_loader.so.1"));
    let found = loader.zip(CStr::from_bytes_until_nul(name.as_bytes()).ok()).and_then(|(it, name)| symbol(it, name));
    found.unwrap_or(unsupported as *const () as Word)
}

/// Calls the loader's function.
macro_rules! ze {
    ($name:ident($($argument:expr),*)) => {{
        static FUNCTION: std::sync::OnceLock<Word> = std::sync::OnceLock::new();
        call!(*FUNCTION.get_or_init(|| super::api::function(concat!(stringify!($name), "\0"))), ($($argument),*) -> u32)
    }};
}
pub(super) use ze;

pub fn error_name(result: u32) -> String {
    if result == DEVICE_LOST { "ZE_RESULT_ERROR_DEVICE_LOST".into() } else { format!("Level Zero error {result:#x}") }
}

/// How each descriptor starts.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Head {
    pub kind: u32,
    pub next: Word,
}

/// A descriptor whose other fields are all of 32 bits.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Descriptor<const N: usize> {
    pub head: Head,
    pub fields: [u32; N],
}

impl<const N: usize> Descriptor<N> {
    pub fn new(kind: u32, fields: [u32; N]) -> Self {
        Self { head: Head { kind, next: NULL }, fields }
    }
}

/// What is to run after the call, with its result.
pub type After = Option<Box<dyn FnOnce(u32)>>;

pub fn after(action: impl FnOnce(u32) + 'static) -> After {
    Some(Box::new(action))
}

pub fn on_success(action: impl FnOnce() + 'static) -> After {
    after(|result| (result == 0).then(action).unwrap_or_default())
}

/// A function's name without its `ze`, and the address of what runs before it.
pub type Hook = (&'static str, Word);

/// The body gets the call's first arguments, and gives an [`After`]. Each is a `&mut`, and the driver gets what it
/// holds once the body is done.
macro_rules! trace {
    ($function:literal, |$($name:ident: $type:ty),*| $body:expr) => {{
        unsafe extern "C" fn before(places: *const Word, _: u32, _: Word, kept: *mut Word) {
            let mut _index = 0..;
            // SAFETY: the tracing layer gives the address of each argument, in order.
            $(let $name = unsafe { &mut *(*places.add(_index.next().unwrap_or(0)) as *mut $type) };)*
            let body: &mut dyn FnMut() -> super::api::After = &mut || $body;
            let action = Box::into_raw(Box::new(body())) as Word;
            // SAFETY: this is its place for what goes to the hook after the call.
            unsafe { *kept = action };
        }
        ($function, before as *const () as Word)
    }};
}
pub(super) use trace;

/// What runs after every traced function.
///
/// # Safety
/// `kept` holds what [`trace`] left there.
pub unsafe extern "C" fn run_after(_: Word, result: u32, _: Word, kept: *mut *mut After) {
    // SAFETY: the caller's promise.
    if let Some(action) = *unsafe { Box::from_raw(*kept) } {
        action(result);
    }
}
