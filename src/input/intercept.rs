//! One enqueue that the OpenCL Intercept Layer's `CaptureReplay` recorded, as a module and a launch.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use rspirv::spirv::Decoration;

use super::untrusted::Screen;
use super::{Input, foreign, read_inside, read_optional_text};
use crate::launch::{Arg, Kind, Launch, Signature};
use crate::spirv::Module;
use crate::targets::OPENCL;

/// The capture that `file` marks, if it is a capture's list of work sizes.
pub fn folder_of(file: &Path) -> Option<&Path> {
    file.parent().filter(|_| file.ends_with("worksizes.txt"))
}

/// Whether this is a capture's module or one of its buffers.
pub fn is_loaded(file: &Path) -> bool {
    let in_capture = |folder: Option<&Path>| folder.is_some_and(|folder| folder.join("worksizes.txt").is_file());
    let buffers = file.parent().filter(|folder| folder.ends_with("Pre"));
    file.ends_with("kernel.spv") && in_capture(file.parent()) || in_capture(buffers.and_then(Path::parent))
}

/// A launch that cannot be used is a note, since the module may fail to build anyway.
pub fn load(label: String, folder: &Path) -> Result<Input> {
    let mut input = Input::new(label, module(folder)?);
    input.hints.oracle = Some(OPENCL);
    let options = read_optional_text(&folder.join("buildOptions.txt"))?.unwrap_or_default();
    let options = options.lines().map(trim).filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ");
    let mut screen = Screen::default();
    input.hints.options = Some(screen.options(&options)).filter(|options| !options.is_empty());
    input.notes.extend(screen.note("the capture's build options"));
    let module = &input.module;
    if module.globals().iter().any(|global| module.decoration(global.result, Decoration::SpecId).is_some()) {
        let advice = "give the application's values with --spec-constant";
        input.notes.push(format!("a capture does not record spec constants, so they have their defaults; {advice}"));
    }
    match launch(folder, &input.module, &mut input.notes) {
        Ok(launch) => input.hints.launch = Some(launch),
        Err(error) => input.notes.push(format!("the capture's launch is left out, so it is only built: {error:#}")),
    }
    Ok(input)
}

fn trim(text: &str) -> &str {
    text.trim_matches(|character: char| character.is_whitespace() || character == '\0')
}

/// A program built from source has no `kernel.spv`, but Intel's driver keeps the SPIR-V in its device binary.
fn module(folder: &Path) -> Result<Module> {
    let [spirv, binary, source] = ["kernel.spv", "DeviceBinary0.bin", "kernel.cl"].map(|name| folder.join(name));
    if spirv.exists() {
        return Module::from_bytes(&read_inside(&spirv, folder).context("kernel.spv")?);
    }
    if let Some(module) = read_inside(&binary, folder).ok().as_deref().and_then(foreign::embedded_module) {
        return Ok(module);
    }
    match read_optional_text(&source)? {
        Some(text) => bail!("the capture has only kernel.cl: {}", foreign::describe_text(&source, trim(&text))),
        None => bail!("the capture has no kernel.spv; ask for the whole Enqueue folder"),
    }
}

fn text(folder: &Path, name: &str) -> Result<String> {
    read_optional_text(&folder.join(name))?.with_context(|| format!("{name} is missing"))
}

fn numbers(line: &str) -> Result<Vec<u64>> {
    line.split_whitespace().map(|word| word.parse().with_context(|| format!("{word:?} is not a size"))).collect()
}

fn number(folder: &Path, name: &str) -> Result<u64> {
    trim(&text(folder, name)?).parse().with_context(|| format!("{name} does not hold one number"))
}

fn launch(folder: &Path, module: &Module, notes: &mut Vec<String>) -> Result<Launch> {
    let kernel = trim(&text(folder, "kernelName.txt")?).to_owned();
    let sizes = text(folder, "worksizes.txt")?;
    let mut rows = sizes.lines().filter(|line| !line.trim().is_empty()).map(numbers);
    let mut row = || rows.next().unwrap_or(Ok(Vec::new())).context("worksizes.txt");
    let (global, mut local, offset) = (row()?, row()?, row()?);
    if local.iter().all(|&size| size == 0) {
        local.clear();
    }
    if offset.iter().any(|&start| start != 0) {
        notes.push(format!("the capture's global offset {offset:?} is left out: work-items count from 0"));
    }
    let (signature, buffers) = (Signature::of(module, Some(&kernel))?, buffers(folder));
    let mut owners = BTreeMap::new();
    let mut launch = Launch::new(&kernel, &global, &local);
    for (index, parameter) in signature.parameters.iter().enumerate() {
        let (label, name) = (signature.label(index), format!("Argument{index}.bin"));
        let value = || read_inside(&folder.join(&name), folder).with_context(|| name.clone());
        launch = match (&parameter.kind, buffers.get(&index)) {
            (Kind::Buffer, Some((path, allocation))) => {
                let owner = *owners.entry(allocation).or_insert(index);
                if owner != index {
                    notes.push(format!("{label} shared its memory with argument {owner}, and now has its own copy"));
                }
                launch.with_buffer(contents(folder, index, path)?)
            }
            (Kind::Buffer, None) if value().is_ok_and(|handle| handle.iter().any(|&byte| byte != 0)) => {
                bail!("Pre/ does not hold the contents of {label}")
            }
            (Kind::Buffer, None) => {
                notes.push(format!("{label} was a null pointer, and is now an empty buffer"));
                launch.with_buffer(Vec::new())
            }
            (Kind::Local, _) => launch.with(Arg::Local(number(folder, &format!("Local{index}.txt"))?)),
            (Kind::Value, _) => launch.with(Arg::Value(value()?)),
            (Kind::Unsupported(what), _) => bail!("{label} is {what}, which a launch cannot supply"),
        };
    }
    launch.fit(module)
}

/// By argument: the file with its contents before the enqueue, and the number of its allocation.
fn buffers(folder: &Path) -> BTreeMap<usize, (PathBuf, String)> {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^Enqueue_.*_Arg_([0-9]+)_Buffer_([0-9]+)\.bin$").unwrap());
    let describe = |entry: fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        let (_, [index, allocation]) = NAME.captures(&name)?.extract();
        Some((index.parse().ok()?, (entry.path(), allocation.to_owned())))
    };
    fs::read_dir(folder.join("Pre")).into_iter().flatten().flatten().filter_map(describe).collect()
}

/// The file holds the whole allocation, and a shared pointer may point into its middle.
fn contents(folder: &Path, index: usize, path: &Path) -> Result<Vec<u8>> {
    let (mut bytes, name) =
        (read_inside(path, folder).with_context(|| path.display().to_string())?, format!("SVM_Arg_Offset_{index}.txt"));
    if folder.join(&name).exists() {
        let offset = number(folder, &name)?;
        ensure!(offset <= bytes.len() as u64, "{name} points past the end of its buffer");
        bytes.drain(..offset as usize);
    }
    Ok(bytes)
}
