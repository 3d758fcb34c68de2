//! OpenCL C to SPIR-V, through clang-15, llvm-as-15, llvm-spirv-15 and spirv-val.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::mend::mend;

const CLANG: &str = "clang-15 -S -w -target spir64 -cl-std=CL2.0 -Xclang -no-opaque-pointers -fno-vectorize \
    -fno-slp-vectorize -emit-llvm source.cl -o source.ll";

const TRANSLATE: &str = "llvm-spirv-15 --spirv-ext=+SPV_INTEL_subgroups,+SPV_KHR_no_integer_wrap_decoration \
    --spirv-max-version=1.3 source.bc -o input.spv";

/// A valid module, or what the tool that refused said. Optimised code can hold what SPIR-V lacks, such as an `i4`.
pub fn compile(source: &str, level: &str) -> Result<Vec<u8>, String> {
    compile_edited(source, level, str::to_owned)
}

/// As `compile`, with an edit of the LLVM IR.
pub fn compile_edited(source: &str, level: &str, edit: impl Fn(&str) -> String) -> Result<Vec<u8>, String> {
    let dir = tempfile::tempdir().unwrap();
    let dir = dir.path();
    fs::write(dir.join("source.cl"), source).unwrap();
    run(dir, &format!("{CLANG} {level}"))?;
    let ir = fs::read_to_string(dir.join("source.ll")).unwrap();
    fs::write(dir.join("source.ll"), edit(&mend(&ir))).unwrap();
    run(dir, "llvm-as-15 -opaque-pointers=0 source.ll")?;
    run(dir, TRANSLATE)?;
    run(dir, "spirv-val input.spv")?;
    Ok(fs::read(dir.join("input.spv")).unwrap())
}

fn run(dir: &Path, line: &str) -> Result<(), String> {
    let mut words = line.split(' ');
    let tool = words.next().unwrap();
    let ran = Command::new(tool).args(words).current_dir(dir).output();
    let ran = ran.unwrap_or_else(|error| panic!("this needs `{tool}` on PATH; scripts/test installs it: {error}"));
    if ran.status.success() { Ok(()) } else { Err(format!("{line}: {}", String::from_utf8_lossy(&ran.stderr))) }
}
