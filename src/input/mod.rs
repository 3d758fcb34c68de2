//! What people bring (a binary, text, source, a report, a dump folder, a capture, a recording) to modules and hints.

/// A regex that is compiled at its first use.
macro_rules! pattern {
    ($name:ident, $($text:expr),+ $(,)?) => {
        static $name: LazyLock<Regex> = LazyLock::new(|| Regex::new(concat!($($text),+)).expect("it is fixed"));
    };
}

mod command;
mod contents;
mod device_binary;
mod dump;
mod dump_device;
mod folder;
mod foreign;
mod intercept;
mod llvm;
mod paste;
mod recording;
mod results;
mod snippet;
mod source;
#[cfg(test)]
mod tests;
mod text;
mod translation;
pub mod untrusted;

use std::fs::OpenOptions;
use std::io::Read;

use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Error, Result, ensure};

pub use command::Command;
pub use contents::{is_meant_as_input, needs_translation};
pub use foreign::shell_word;
pub use recording::{RecordedProgram, choose_launches, launch_label, load_program, readable_name};
pub use source::Source;
pub use translation::Translation;

#[cfg(fuzzing)]
pub use text::fuzz;

use crate::files::read_at_most;
use crate::launch::Launch;
use crate::run::Variable;
use crate::spirv::{self, Module};
use crate::targets::Target;

const MOST_COMMANDS: usize = 32;

/// One module found in what the user gave, or the source of one.
#[derive(Clone, Debug)]
pub struct Input<Code = Module> {
    /// Tells this module from the others of the same [`load`]: a file name, or `line N` of a report.
    pub label: String,
    pub module: Code,
    pub hints: Hints,
    /// What the user should be told about how it was read, one sentence each.
    pub notes: Vec<String>,
    /// The ocloc commands that a report or a test gives for it. Each goes before the hints, and is tried in turn.
    pub commands: Vec<Command>,
    /// Whether it came with the binary that it was compiled to.
    pub was_built: bool,
    /// How the module was taken out of such a binary.
    pub translation: Option<Translation>,
}

/// What may hold a module, and could not be read.
#[derive(Debug)]
pub struct Unread {
    pub label: String,
    pub error: Error,
}

/// All that the user gave, in a fixed order.
#[derive(Clone, Debug, Default)]
pub struct Found {
    pub inputs: Vec<Input>,
    /// Taken only from a file or a folder that has no SPIR-V.
    pub sources: Vec<Input<Arc<Source>>>,
    pub unread: Vec<Unread>,
    /// What may hold a module and is not looked into, one sentence for each kind.
    pub not_checked: Vec<String>,
}

/// How the module was compiled and run where it came from. The user's flags override these.
/// Every setting here has passed [`untrusted`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hints {
    pub oracle: Option<&'static dyn Target>,
    /// As ocloc's `-device` takes it.
    pub device: Option<String>,
    pub options: Option<String>,
    pub internal_options: Option<String>,
    pub ocloc_flags: Option<String>,
    /// IGC flags that were set, as environment variables.
    pub env: Vec<Variable>,
    /// `(SpecId, bits)`.
    pub spec_constants: Vec<(u32, u64)>,
    pub launch: Option<Launch>,
}

impl<Code> Input<Code> {
    fn new(label: String, module: Code) -> Self {
        let (hints, notes, commands, was_built, translation) = Default::default();
        Self { label, module, hints, notes, commands, was_built, translation }
    }

    pub fn map<Other>(self, change: impl FnOnce(Code) -> Other) -> Input<Other> {
        let Self { label, module, hints, notes, commands, was_built, translation } = self;
        Input { label, module: change(module), hints, notes, commands, was_built, translation }
    }

    /// Takes those of the dump that `path` is a part of, or else of the files beside it.
    fn add_settings(&mut self, path: &Path) -> Result<()> {
        if dump::is_part(path) {
            return dump::add_settings(self, path);
        }
        let (own, beside) = (std::mem::take(&mut self.hints), command::beside(path, &mut self.notes)?);
        let (device, options) = (beside.device.or(own.device), beside.options.or(own.options));
        self.hints = Hints { oracle: own.oracle, device, options, ..beside };
        Ok(())
    }

    fn add_commands(&mut self, commands: impl IntoIterator<Item = Command>) {
        for command in commands {
            if self.commands.len() == MOST_COMMANDS {
                self.notes.push(format!("only the first {MOST_COMMANDS} ocloc commands are tried"));
                break;
            }
            if !self.commands.iter().any(|known| known.hints == command.hints) {
                self.commands.push(command);
            }
        }
    }
}

impl Found {
    fn add(&mut self, label: String, attempt: Result<Input>) {
        match attempt {
            Ok(input) => self.inputs.push(input),
            Err(error) => self.unread.push(Unread { label, error }),
        }
    }

    fn is_empty(&self) -> bool {
        self.inputs.is_empty() && self.sources.is_empty() && self.unread.is_empty()
    }
}

impl Clone for Unread {
    fn clone(&self) -> Self {
        Self { label: self.label.clone(), error: Error::msg(format!("{:#}", self.error)) }
    }
}

impl std::fmt::Display for Unread {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{} cannot be read: {:#}", self.label, self.error)
    }
}

impl From<Input> for Found {
    fn from(input: Input) -> Self {
        Self { inputs: vec![input], ..Self::default() }
    }
}

/// Every module in the file or folder at `path`. It is an error if not one can be read.
pub fn find(path: &Path) -> Result<Found> {
    let found = if path.is_dir() { folder::load(path) } else { load_file(path) };
    let with_a_module = |mut found: Found| {
        if found.inputs.is_empty() && found.sources.is_empty() {
            let (Unread { label, error }, more) = (found.unread.remove(0), found.unread.len());
            return Err(error.context(if more == 0 { label } else { format!("{label} (and {more} more)") }));
        }
        Ok(found)
    };
    found.and_then(with_a_module).with_context(|| format!("cannot read {}", path.display()))
}

/// The same for a folder, less the programs of its recording. It may be empty.
pub fn find_dump(path: &Path) -> Result<Found> {
    folder::load_files(path).with_context(|| format!("cannot read {}", path.display()))
}

/// The SPIR-V modules at `path` that can be read.
pub fn load(path: &Path) -> Result<Vec<Input>> {
    Ok(find(path)?.inputs)
}

/// Whether a shader dump's module is at or under `path`.
pub fn has_dump(path: &Path) -> bool {
    walkdir::WalkDir::new(path).into_iter().flatten().any(|entry| dump::role(entry.path()) == Some(dump::Role::Module))
}

fn load_file(path: &Path) -> Result<Found> {
    let bytes = read(path)?;
    ensure!(!bytes.is_empty(), "the file is empty; copy it again");
    let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy();
    let mut found = if spirv::is_binary(&bytes) {
        Input::new(name.to_string(), Module::from_bytes(&bytes)?).into()
    } else if llvm::is_bitcode(&bytes) {
        Found { sources: vec![source::bitcode(name.to_string(), path, bytes)], ..Found::default() }
    } else if device_binary::has_spirv(&bytes) {
        device_binary::load(&name, path, &bytes)
    } else {
        foreign::refuse_binary(path, &bytes)?;
        load_text(&name, path, &bytes)?
    };
    ensure!(!found.is_empty(), "it holds no module");
    found.inputs.iter_mut().try_for_each(|input| input.add_settings(path))?;
    found.sources.iter_mut().try_for_each(|input| input.add_settings(path))?;
    Ok(found)
}

/// Whole SPIR-V goes before source, and that before a part of a module.
fn load_text(name: &str, path: &Path, bytes: &[u8]) -> Result<Found> {
    let text = decode(bytes);
    let bare = paste::without_margins(&text);
    let (as_it_is, unpasted) = (text::Assembly::of(&text), (bare != text).then(|| text::Assembly::of(&bare)));
    let whole_modules = unpasted.as_ref().unwrap_or(&as_it_is).whole_modules();
    if whole_modules + as_it_is.whole_modules() == 0 {
        let found = source::in_text(name, path, bytes, &bare)?;
        if !found.is_empty() {
            return Ok(found);
        }
    }
    // A module's strings may hold anything, so text that can be read as it is stays as it is.
    let is_read = |found: &Found| found.unread.is_empty() && found.inputs.len() >= whole_modules.max(1);
    let found = match (as_it_is.modules(name), unpasted) {
        (found, Some(unpasted)) if !found.as_ref().is_ok_and(is_read) => unpasted.modules(name),
        (found, _) => found,
    };
    ensure!(found.as_ref().is_ok_and(|found| !found.is_empty()) || !foreign::is_on_one_line(&text), foreign::ONE_LINE);
    ensure!(!found.as_ref().is_ok_and(Found::is_empty), foreign::describe_text(path, &text));
    found
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let metadata = path.metadata()?;
    spirv::check_size(metadata.len())?;
    if metadata.file_type().is_fifo() { read_pipe(path) } else { read_at_most(path, spirv::MAX_BYTES) }
}

/// Waits for what a writer sends, as with `<(COMMAND)`, but never for a writer to come.
fn read_pipe(path: &Path) -> Result<Vec<u8>> {
    let pipe = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    rustix::fs::fcntl_setfl(&pipe, rustix::fs::OFlags::empty())?;
    let mut bytes = Vec::new();
    spirv::check_size(pipe.take(spirv::MAX_BYTES + 1).read_to_end(&mut bytes)? as u64)?;
    ensure!(!bytes.is_empty(), "it is a pipe that nothing writes to; give a file");
    Ok(bytes)
}

/// A file that goes with a module, which must be a regular one inside `folder`.
fn read_inside(path: &Path, folder: &Path) -> Result<Vec<u8>> {
    ensure!(path.metadata()?.is_file(), "it is not a regular file");
    ensure!(
        untrusted::is_inside(path, folder),
        "it is a link out of its folder, which is not followed; copy the file in"
    );
    read(path)
}

fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n").replace('\r', "\n")
}

/// `None` if nothing is there.
fn read_optional_text(path: &Path) -> Result<Option<String>> {
    let text = || read_inside(path, path.parent().unwrap_or(path)).with_context(|| path.display().to_string());
    Ok(path.symlink_metadata().is_ok().then(text).transpose()?.map(|bytes| decode(&bytes)))
}

/// The first few of someone else's names, on one line and with nothing that a terminal would act on.
fn some_of(names: impl ExactSizeIterator<Item = impl AsRef<str>>) -> String {
    const SHOWN: usize = 8;
    let more = Some(names.len().saturating_sub(SHOWN)).filter(|&more| more > 0).map(|more| format!("and {more} more"));
    let printable = |name: &str| name.chars().take(200).map(|c| if c.is_control() { ' ' } else { c }).collect();
    names.take(SHOWN).map(|name| printable(name.as_ref())).chain(more).collect::<Vec<String>>().join(", ")
}
