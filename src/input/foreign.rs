//! Files that people send in place of SPIR-V, each with the command that gets SPIR-V from it.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Result, bail};
use regex::Regex;

use super::device_binary;

pub const ONE_LINE: &str = "this is SPIR-V assembly that has lost its line breaks, so that comments and line numbers \
                            cannot be told from instructions; copy it again, or ask for the file";
const CAPTURE: &str = "spirv-shrink capture -o recording --";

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
        _ if device_binary::has_code(bytes) => bail!(
            "this is a device binary (a zebin or the like) that holds no SPIR-V; capture the program that built it:\n    \
             {CAPTURE} ./PROGRAM"
        ),
        [b'P', b'K', 3, 4, ..] => format!("unzip -d unpacked {file}"),
        [b'7', b'z', 0xbc, 0xaf, ..] | [b'R', b'a', b'r', b'!', 0x1a, ..] => format!("7z x -ounpacked {file}"),
        [0x1f, 0x8b, ..] => decompress("gzip"),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => decompress("xz"),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => decompress("zstd"),
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => decompress("bzip2"),
        _ if bytes.get(257..263).is_some_and(|magic| magic == b"ustar\0" || magic == b"ustar ") => untar,
        _ if bytes.starts_with(b"!<arch>\n") => format!("mkdir unpacked && ar x --output unpacked {file}"),
        [0x7f, b'E', b'L', b'F', ..] if object::File::parse(bytes).is_err() => {
            bail!("this is a device binary or a program that is cut short or damaged; copy it again, as binary")
        }
        [0x7f, b'E', b'L', b'F', ..] => {
            bail!(
                "this is a program or library, not SPIR-V; capture the modules that it compiles:\n    {CAPTURE} ./PROGRAM"
            )
        }
        _ => return Ok(()),
    };
    bail!("this is an archive; unpack it, then give `unpacked` or the module in it:\n    {unpack}")
}

/// Whether a whole module has been run together.
pub fn is_on_one_line(text: &str) -> bool {
    text.lines().any(|line| ["OpCapability ", "OpFunction ", "OpFunctionEnd"].iter().all(|part| line.contains(part)))
}

/// What it is, and how to record it, for source whose kernels only its own compiler or runtime can make.
pub fn program(path: &Path, text: &str) -> Option<(&'static str, String)> {
    pattern!(
        JULIA,
        r"(?m)^\s*(?:julia> )?(?:using|import) .*\b(?:oneAPI|OpenCL|KernelAbstractions)\b|@(?:oneapi|opencl)\b"
    );
    pattern!(PYTHON, r"(?m)^\s*(?:import|from) (?:pyopencl|triton|torch|dpnp|dpctl|numba_dpex)\b");
    pattern!(
        SYCL,
        r#"#\s*include\s*[<"][\w/]*sycl[\w/]*\.hpp|\bsycl::(?:queue|handler)\b|using namespace (?:cl::)?sycl"#
    );
    pattern!(HIP, r#"#\s*include\s*[<"]hip/|\bhipLaunchKernel|\b__global__\s+void"#);
    pattern!(OPENMP, r"#\s*pragma\s+omp\s+target");
    pattern!(OPENCL, r"\bclCreateProgramWith\w+\s*\(|\bcl::Program\b");
    // The language, its mark, the extensions of its files, and the command before and after the file.
    let kinds: [(_, &Regex, &[&str], _, _); 6] = [
        ("Julia", &JULIA, &["jl"], "julia", None),
        ("Python", &PYTHON, &["py"], "python3", None),
        ("SYCL", &SYCL, &["cpp", "cc", "cxx"], "icpx -fsycl", Some("")),
        ("HIP", &HIP, &["hip", "cpp", "cc", "cu"], "hipcc", Some("")),
        ("OpenMP", &OPENMP, &["cpp", "cc", "c"], "icpx -fiopenmp -fopenmp-targets=spir64", Some("")),
        ("OpenCL host", &OPENCL, &["cpp", "cc"], "c++", Some(" -lOpenCL")),
    ];
    let extension = path.extension().unwrap_or_default();
    let is_named = |name: &str| ["jl", "hip"].contains(&name) && extension == name;
    let (language, _, extensions, tool, libraries) =
        kinds.into_iter().find(|(_, mark, extensions, ..)| mark.is_match(text) || is_named(extensions[0]))?;
    let is_c = extension == "c" && tool == "c++";
    let (save, file) = match is_c || extensions.iter().any(|own| extension == *own) {
        true => (String::new(), shell_word(path)),
        false => (format!("# save the program as app.{}\n    ", extensions[0]), format!("app.{}", extensions[0])),
    };
    let tool = if is_c { "cc" } else { tool };
    Some((
        language,
        match libraries {
            Some(libraries) => format!("{save}{tool} {file} -o app{libraries} && {CAPTURE} ./app"),
            None => format!("{save}{CAPTURE} {tool} {file}"),
        },
    ))
}

/// What to say of a file in which neither assembly nor a kernel's source was found.
pub fn describe_text(path: &Path, text: &str) -> String {
    pattern!(GLSL, r"(?m)^\s*#version [0-9]+");
    let file = shell_word(path);
    let (what, command) = if text.contains('\0') {
        return "this is not SPIR-V: it has neither the magic number 0x07230203 nor assembly text; \
                if it was copied as text, copy it again as binary"
            .to_owned();
    } else if text.starts_with("version https://git-lfs") {
        ("a Git LFS pointer", "git lfs pull".to_owned())
    } else if text.starts_with("119734787 ") {
        ("the LLVM translator's own text form", format!("llvm-spirv -to-binary {file} -o module.spv"))
    } else if let Some((language, command)) = program(path, text) {
        return format!(
            "this is {language} source, whose SPIR-V is made when it is built or run; record that, and give the \
             folder `recording`:\n    {command}"
        );
    } else if text.contains("```") {
        return "this report has no whole SPIR-V module, OpenCL C kernel or LLVM function in it; ask for one, or for a \
                shader dump"
            .to_owned();
    } else if GLSL.is_match(text) {
        ("GLSL", format!("glslangValidator -V {file} -o module.spv"))
    } else {
        return "this is not SPIR-V: no line starts a module, as OpCapability or OpEntryPoint does; \
                give a binary, assembly text, OpenCL C, LLVM IR, a report, a shader dump folder or a capture"
            .to_owned();
    };
    format!("this is {what}, not SPIR-V; get the module with:\n    {command}")
}
