//! Calls of C functions, and reads of what the application and the driver point to.

use std::ffi::{CStr, c_char};

/// A handle, a pointer or an integer. C passes each in a whole register or stack slot, so one type forwards them all.
pub type Word = usize;

/// Calls the C function at an address, for a result of the given type.
macro_rules! call {
    ($function:expr, ($($argument:expr),*) -> $result:ty) => {
        std::mem::transmute::<usize, unsafe extern "C" fn($(call!(@any $argument)),*) -> $result>($function)(
            $($argument),*
        )
    };
    (@any $argument:expr) => { _ };
}
pub(super) use call;

/// Empty for null.
///
/// # Safety
/// `start` is null or points to `count` items, which outlive the result.
pub unsafe fn items<'a, T>(start: *const T, count: usize) -> &'a [T] {
    // SAFETY: the caller's promise.
    if start.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(start, count) } }
}

/// Empty for null.
///
/// # Safety
/// `start` is null or points to a C string.
pub unsafe fn text(start: *const c_char) -> String {
    // SAFETY: the caller's promise.
    if start.is_null() { String::new() } else { unsafe { CStr::from_ptr(start) }.to_string_lossy().into() }
}

pub fn until_nul(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into()
}

/// Of the first eight bytes.
pub fn number(bytes: &[u8]) -> u64 {
    bytes.iter().take(8).rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// The handle that an argument's bytes may be.
pub fn handle(bytes: &[u8]) -> Option<Word> {
    bytes.try_into().ok().map(Word::from_le_bytes)
}
