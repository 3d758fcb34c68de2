//! What people bring (a binary, text, a report, a dump folder, a capture) to modules and hints.

mod dump;
mod dump_device;
mod folder;
mod foreign;
mod intercept;
#[cfg(test)]
mod tests;
mod text;
pub mod untrusted;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};

pub use foreign::shell_word;

#[cfg(fuzzing)]
pub use text::fuzz;

use crate::files::read_at_most;
use crate::launch::Launch;
use crate::spirv::{self, Module};

/// One module found in what the user gave.
#[derive(Debug)]
pub struct Input {
    /// Tells this module from the others of the same [`load`]: a file name, or `line N` of a report.
    pub label: String,
    pub module: Module,
    pub hints: Hints,
    /// What the user should be told about how it was read, one sentence each.
    pub notes: Vec<String>,
}

/// How the module was compiled and run where it came from. The user's flags override these.
#[derive(Clone, Debug, Default)]
pub struct Hints {
    pub oracle: Option<ImpliedOracle>,
    /// As ocloc's `-device` takes it.
    pub device: Option<String>,
    pub options: Option<String>,
    pub internal_options: Option<String>,
    /// IGC flags that were set, as environment variables.
    pub env: Vec<(String, String)>,
    /// `(SpecId, bits)`.
    pub spec_constants: Vec<(u32, u64)>,
    pub launch: Option<Launch>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImpliedOracle {
    Ocloc,
    OpenCl,
}

impl ImpliedOracle {
    /// As `--oracle` takes it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ocloc => "ocloc",
            Self::OpenCl => "opencl",
        }
    }
}

impl Input {
    fn new(label: String, module: Module) -> Self {
        Self { label, module, hints: Hints::default(), notes: Vec::new() }
    }
}

/// Every module in the file or folder at `path`, in a fixed order. Never empty.
pub fn load(path: &Path) -> Result<Vec<Input>> {
    let inputs = if path.is_dir() { folder::load(path) } else { load_file(path) };
    inputs.with_context(|| format!("cannot read {}", path.display()))
}

/// Whether a file among others is a module, or was sent as one, rather than a script, a source file or data.
pub fn is_meant_as_input(path: &Path) -> bool {
    const SENT_AS_MODULES: [&str; 10] = ["spv", "spirv", "spvasm", "zip", "7z", "tar", "tgz", "gz", "xz", "zst"];
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    match extension.as_str() {
        sent if SENT_AS_MODULES.contains(&sent) => true,
        _ if !path.is_file() => false,
        "md" | "txt" => read(path).is_ok_and(|bytes| decode(&bytes).contains("OpFunctionEnd")),
        _ => {
            let mut magic = [0; 4];
            File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok() && spirv::is_binary(&magic)
        }
    }
}

/// Whether a shader dump's module is at or under `path`.
pub fn has_dump(path: &Path) -> bool {
    walkdir::WalkDir::new(path).into_iter().flatten().any(|entry| dump::is_module(entry.path()))
}

/// The inputs that could be read, each with a note on those that could not. If none could, the first error.
fn readable(attempts: impl Iterator<Item = (String, Result<Input>)>) -> Result<Vec<Input>> {
    const MAX_NOTES: usize = 10;
    let (mut inputs, mut errors) = (Vec::new(), Vec::new());
    for (label, attempt) in attempts {
        match attempt {
            Ok(input) => inputs.push(input),
            Err(error) => errors.push(error.context(label)),
        }
    }
    if inputs.is_empty() && !errors.is_empty() {
        return Err(errors.swap_remove(0));
    }
    let mut notes: Vec<_> = errors.iter().take(MAX_NOTES).map(|error| format!("skipped {error:#}")).collect();
    if errors.len() > MAX_NOTES {
        notes.push(format!("skipped {} more that cannot be read", errors.len() - MAX_NOTES));
    }
    inputs.iter_mut().for_each(|input| input.notes.extend_from_slice(&notes));
    Ok(inputs)
}

fn load_file(path: &Path) -> Result<Vec<Input>> {
    let bytes = read(path)?;
    ensure!(!bytes.is_empty(), "the file is empty; copy it again");
    let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy();
    if spirv::is_binary(&bytes) {
        if dump::is_part(path) {
            return Ok(vec![dump::load(name.into_owned(), path)?]);
        }
        return Ok(vec![Input::new(name.into_owned(), Module::from_bytes(&bytes)?)]);
    }
    foreign::refuse_binary(path, &bytes)?;
    let text = decode(&bytes);
    let inputs = text::modules(&name, &text)?;
    ensure!(!inputs.is_empty(), foreign::describe_text(path, &text));
    Ok(inputs)
}

fn read(path: &Path) -> Result<Vec<u8>> {
    spirv::check_size(path.metadata()?.len())?;
    read_at_most(path, spirv::MAX_BYTES)
}

fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n").replace('\r', "\n")
}

/// `None` unless a regular file is there.
fn read_optional_text(path: &Path) -> Result<Option<String>> {
    let text = || read(path).map(|bytes| decode(&bytes)).with_context(|| path.display().to_string());
    path.is_file().then(text).transpose()
}
