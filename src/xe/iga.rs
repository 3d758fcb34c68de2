//! Intel's disassembler, which comes with IGC as `libiga64`.

use std::ffi::{CStr, c_char, c_void};
use std::path::Path;
use std::ptr::{null, null_mut};

use anyhow::{Context as _, Result};
use libloading::Library;

use super::platform::Platform;

const HEX_FLOATS: u32 = 4;
const ADDRESSES: u32 = 8;

type Context = *mut c_void;
type Disassemble =
    unsafe extern "C" fn(Context, &[u32; 6], *const u8, u32, *const c_void, *mut c_void, &mut *const c_char) -> u32;

#[repr(C)]
struct ContextOptions {
    size: usize,
    platform: u32,
}

pub struct Iga {
    create: unsafe extern "C" fn(&ContextOptions, &mut Context) -> u32,
    disassemble: Disassemble,
    release: unsafe extern "C" fn(Context) -> u32,
    _library: Library,
}

impl Iga {
    pub fn load(path: &Path) -> Result<Self> {
        // SAFETY: the library is part of the compiler that the user runs, and the types are those of its `iga.h`.
        let load = || unsafe {
            let library = Library::new(path)?;
            Ok::<_, libloading::Error>(Self {
                create: *library.get("iga_context_create")?,
                disassemble: *library.get("iga_context_disassemble")?,
                release: *library.get("iga_context_release")?,
                _library: library,
            })
        };
        load().with_context(|| format!("cannot load IGC's disassembler, {}", path.display()))
    }

    /// `None` if it does not know the platform, or cannot decode the code.
    pub fn listing(&self, code: &[u8], platform: &Platform) -> Option<String> {
        let options = ContextOptions { size: size_of::<ContextOptions>(), platform: platform.iga };
        let formatting = [size_of::<[u32; 6]>() as u32, HEX_FLOATS | ADDRESSES, 0, 0, 0, 0];
        let (mut context, mut text, length) = (null_mut(), null(), code.len().try_into().ok()?);
        // SAFETY: the context is this call's alone, and the text that it owns is copied before it is released.
        unsafe {
            ((self.create)(&options, &mut context) == 0).then_some(())?;
            let status = (self.disassemble)(context, &formatting, code.as_ptr(), length, null(), null_mut(), &mut text);
            let listing = (status == 0 && !text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into());
            (self.release)(context);
            listing
        }
    }
}
