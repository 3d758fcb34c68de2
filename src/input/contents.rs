//! Whether a file among others holds a module.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::text::Assembly;
use super::{decode, device_binary, dump, llvm, paste, read, snippet};
use crate::spirv;

const MODULE_EXTENSIONS: [&str; 3] = ["spv", "spirv", "spvasm"];
const ARCHIVE_EXTENSIONS: [&str; 9] = ["zip", "7z", "rar", "tar", "tgz", "gz", "xz", "zst", "bz2"];
/// Of source and of reports. A script or a host program among other files is no input, whatever its strings hold.
const SOURCE_EXTENSIONS: [&str; 5] = ["cl", "ll", "md", "txt", "eml"];
/// Text has no NUL this early, unless it is UTF-16.
const HEAD_BYTES: u64 = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contents {
    Binary,
    /// Assembly. Also a file that cannot be read, or that is named as a module and is none, since loading says why.
    Text,
    Archive,
    Other,
}

impl Contents {
    /// `path` is a regular file.
    pub fn of(path: &Path) -> Self {
        let mut head = Vec::new();
        if File::open(path).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head)).is_err() {
            return Self::Text;
        }
        let may_be_text = !head.contains(&0) || encoding_rs::Encoding::for_bom(&head).is_some();
        if spirv::is_binary(&head) {
            Self::Binary
        } else if is_named_as_module(path) {
            Self::Text
        } else if has_extension(path, &ARCHIVE_EXTENSIONS) {
            Self::Archive
        } else if may_be_text && read(path).is_ok_and(|bytes| has_assembly(&decode(&bytes))) {
            Self::Text
        } else {
            Self::Other
        }
    }
}

fn has_assembly(text: &str) -> bool {
    let has_module = |text: &str| Assembly::of(text).whole_modules() > 0;
    text.contains("OpFunctionEnd") && (has_module(text) || has_module(&paste::without_margins(text)))
}

/// Whether a file among others is a kernel's source or a binary that holds SPIR-V, and not a dump's own.
pub fn needs_translation(path: &Path) -> bool {
    let mut head = [0; 4];
    if dump::is_part(path)
        || !path.is_file()
        || File::open(path).and_then(|mut file| file.read_exact(&mut head)).is_err()
    {
        return false;
    }
    match &head {
        b"\x7fELF" | b"!<ar" => read(path).is_ok_and(|bytes| device_binary::has_spirv(&bytes)),
        _ if has_extension(path, &SOURCE_EXTENSIONS) => {
            read(path).is_ok_and(|bytes| snippet::has_definition(&paste::without_margins(&decode(&bytes))))
        }
        _ => llvm::is_bitcode(&head),
    }
}

/// As `k.spv` and `k.spv.gz` are. Archives made on a Mac hold a twin `._k.spv`, which is none.
pub fn is_named_as_module(path: &Path) -> bool {
    let unpacked = if has_extension(path, &ARCHIVE_EXTENSIONS) { path.with_extension("") } else { path.into() };
    has_extension(&unpacked, &MODULE_EXTENSIONS)
        && !path.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b"._")
}

/// Whether a file among others is a module, or was sent as one, rather than a script, a source file or data.
pub fn is_meant_as_input(path: &Path) -> bool {
    is_named_as_module(path) || path.is_file() && Contents::of(path) != Contents::Other
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension)))
}
