//! Files that people send in place of SPIR-V, each with the command that gets SPIR-V from it.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Result, bail};
use object::{Object, ObjectSection};
use regex::Regex;

use crate::spirv::Module;

/// The path as one shell word that no program takes for a flag.
pub fn shell_word(path: &Path) -> String {
    let text = path.to_string_lossy();
    let text = if text.starts_with('-') { format!("./{text}") } else { text.into_owned() };
    shlex::try_quote(&text).map_or_else(|_| "FILE".to_owned(), Into::into)
}

/// Refuses the binary formats that are known not to be SPIR-V.
pub fn refuse_binary(path: &Path, bytes: &[u8]) -> Result<()> {
    let file = shell_word(path);
    let is_tar = [".tar.", ".tgz", ".txz", ".tbz"].iter().any(|part| file.contains(part));
    let untar = format!("mkdir unpacked && tar -xf {file} -C unpacked");
    let decompress = |tool: &str| if is_tar { untar.clone() } else { format!("{tool} -dc <{file} >unpacked") };
    let unpack = match bytes {
        [b'P', b'K', 3, 4, ..] => format!("unzip -d unpacked {file}"),
        [b'7', b'z', 0xbc, 0xaf, ..] | [b'R', b'a', b'r', b'!', 0x1a, ..] => format!("7z x -ounpacked {file}"),
        [0x1f, 0x8b, ..] => decompress("gzip"),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => decompress("xz"),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => decompress("zstd"),
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => decompress("bzip2"),
        _ if bytes.get(257..263).is_some_and(|magic| magic == b"ustar\0" || magic == b"ustar ") => untar,
        _ if bytes.starts_with(b"!<arch>\n") => format!("mkdir unpacked && ar x --output unpacked {file}"),
        [b'B', b'C', 0xc0, 0xde, ..] | [0xde, 0xc0, 0x17, 0x0b, ..] => {
            bail!("this is LLVM bitcode, not SPIR-V; translate it with:\n    llvm-spirv {file} -o module.spv")
        }
        [0x7f, b'E', b'L', b'F', ..] => bail!(describe_elf(&file, bytes)),
        _ => return Ok(()),
    };
    bail!("this is an archive; unpack it, then give `unpacked` or the module in it:\n    {unpack}")
}

/// In a zebin, and in the older container.
const SPIRV_SECTIONS: [&str; 2] = [".spv", "SPIRV Object"];

/// The start and size of whichever of these ELF sections there is.
fn section(bytes: &[u8], names: [&str; 2]) -> Option<(u64, u64)> {
    let elf = object::File::parse(bytes).ok()?;
    names.iter().find_map(|name| elf.section_by_name(name)?.file_range())
}

/// The module that a device binary was compiled from, if it holds it.
pub fn embedded_module(bytes: &[u8]) -> Option<Module> {
    let (start, size) = section(bytes, SPIRV_SECTIONS)?;
    Module::from_bytes(bytes.get(start as usize..)?.get(..size as usize)?).ok()
}

fn describe_elf(file: &str, bytes: &[u8]) -> String {
    // binutils does not know the machine type of a zebin, so the section is cut out by its position.
    if let Some((start, size)) = section(bytes, SPIRV_SECTIONS) {
        return format!(
            "this is a device binary (a zebin or the like), not SPIR-V; take out the module that it holds with:\n    \
             tail -c +{} {file} | head -c {size} >module.spv",
            start.saturating_add(1)
        );
    }
    let what = match section(bytes, [".ze_info", "Intel(R) OpenCL Device Binary"]) {
        Some(_) => "a device binary (a zebin or the like) that holds no SPIR-V; capture the program that built it",
        None => "a program or library, not SPIR-V; capture the modules that it compiles",
    };
    format!("this is {what}:\n    spirv-shrink capture -o dump -- ./PROGRAM")
}

/// What to say of a file in which no assembly was found.
pub fn describe_text(path: &Path, text: &str) -> String {
    static LLVM_IR: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^\s*(?:target (?:triple|datalayout) =|define .*@|; ModuleID)").unwrap());
    static OPENCL_C: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\b(?:__)?kernel\s+(?:void|__attribute__)").unwrap());
    static GLSL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)^\s*#version [0-9]+").unwrap());
    let file = shell_word(path);
    let (what, command) = if text.contains('\0') {
        return "this is not SPIR-V: it has neither the magic number 0x07230203 nor assembly text; \
                if it was copied as text, copy it again as binary"
            .to_owned();
    } else if text.starts_with("version https://git-lfs") {
        ("a Git LFS pointer", "git lfs pull".to_owned())
    } else if text.starts_with("119734787 ") {
        ("the LLVM translator's own text form", format!("llvm-spirv -to-binary {file} -o module.spv"))
    } else if text.contains("```") {
        return "this report has no whole SPIR-V module in it; ask for the module, or for a shader dump".to_owned();
    } else if LLVM_IR.is_match(text) {
        ("LLVM IR", format!("llvm-as {file} -o module.bc && llvm-spirv module.bc -o module.spv"))
    } else if OPENCL_C.is_match(text) {
        ("OpenCL C", format!("ocloc compile -file {file} -device dg2 -spv_only -output module -output_no_suffix"))
    } else if GLSL.is_match(text) {
        ("GLSL", format!("glslangValidator -V {file} -o module.spv"))
    } else {
        return "this is not SPIR-V: no line starts a module, as OpCapability or OpEntryPoint does; \
                give a binary, assembly text, a report, a shader dump folder or a capture"
            .to_owned();
    };
    format!("this is {what}, not SPIR-V; get the module with:\n    {command}")
}
