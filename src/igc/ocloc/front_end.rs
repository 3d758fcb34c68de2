//! Source through ocloc: OpenCL C to SPIR-V with its front end, or OpenCL C and bitcode straight to a binary.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use regex::{Captures, Regex};

use super::{Ocloc, binary, flags, without_refused_flag};
use crate::launch::Candidate;
use crate::process;
use crate::run::{Description, Ending, Limits, Outcome, Settings, Tool, Workspace};
use crate::spirv::{Module, Op, Operand};

/// For source that was not built for an Intel GPU. The first has doubles, without which their literals become floats,
/// and the second has images.
pub const DEVICES: [&str; 2] = ["pvc", "dg2"];
/// How IGC, and LLVM itself, refuse the bitcode of a newer LLVM.
pub const NEWER_BITCODE: [&str; 2] = ["Parsing llvm module failed", "Reader: 'LLVM"];
const TIMEOUT: Duration = Duration::from_secs(600);
const HEADERS: [&str; 9] = ["h", "hh", "hpp", "cl", "clh", "hcl", "inc", "inl", "def"];
const EMPTY_KERNEL: &str = "kernel void k() {}";
const TO_SPIRV: [&str; 4] = ["-spv_only", "-output", "module", "-output_no_suffix"];
static INCLUDE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(^|\s)-I\s*(?:"([^"/][^"]*)"|([^\s"/]\S*))|"[^"]*""#).expect("it is fixed"));

#[derive(Clone)]
pub struct SourceFile {
    /// With no folder, and no need of quotes.
    pub name: String,
    /// The name of the user's file that holds it, on the same lines.
    pub own_name: String,
    pub bytes: Vec<u8>,
    pub is_bitcode: bool,
    /// Where it lay, and so where `#include` and a relative `-I` look.
    pub folder: Option<PathBuf>,
}

/// OpenCL C that came from no file. Takes the ocloc, the device and the options from `settings`.
pub fn translate(source: &str, settings: &Settings) -> Result<Module> {
    let name = String::from("source.cl");
    let file = SourceFile { own_name: name.clone(), name, bytes: source.into(), is_bitcode: false, folder: None };
    let on = |device: &str| {
        translate_file(&file, &Settings { device: Some(device.into()), ..settings.clone() }, &Limits::default())
    };
    match &settings.device {
        Some(device) => on(device),
        None => on(DEVICES[0]).or_else(|_| on(DEVICES[1])),
    }
}

/// The words that do what [`translate_file`] does, and write `module.spv`.
pub fn command(file: &str, settings: &Settings) -> Vec<String> {
    let settings = for_front_end(settings);
    [vec![flags::program(&settings).display().to_string()], arguments(file, &TO_SPIRV, &settings)].concat()
}

pub fn translate_file(file: &SourceFile, settings: &Settings, limits: &Limits) -> Result<Module> {
    process::find_program(flags::program(settings)).context(
        "OpenCL C needs ocloc to become SPIR-V; install intel-opencl-icd or intel-ocloc, or give --ocloc PATH",
    )?;
    let (settings, limits) = (
        for_front_end(settings),
        Limits { timeout: limits.timeout.or(Some(TIMEOUT)), observe: true, ..limits.clone() },
    );
    let ocloc = Ocloc::open(&settings)?;
    let (workspace, outcome) = compile(&ocloc, file, &TO_SPIRV, &settings, &limits)?;
    let mut foreign = foreign_files(&outcome, file);
    if !foreign.is_empty() {
        // The compiler reads files of its own.
        let (_, usual) =
            compile(&ocloc, &SourceFile { bytes: EMPTY_KERNEL.into(), ..file.clone() }, &TO_SPIRV, &settings, &limits)?;
        foreign = &foreign - &foreign_files(&usual, file);
    }
    if let Some(path) = foreign.first() {
        bail!(
            "it includes {}, which is no header and is not beside it; if you mean it to, copy that file beside the source",
            path.display()
        );
    }
    let cause = match outcome.ending {
        Ending::Succeeded => {
            let module = Module::read(&workspace.folder().join("module.spv")).context("ocloc left no SPIR-V")?;
            return Ok(with_own_names(module, &workspace.folder().to_string_lossy(), file, &settings));
        }
        Ending::Crashed { .. } => "its front end crashes".into(),
        Ending::TimedOut | Ending::OutOfMemory => "its front end runs out of time or memory".into(),
        _ => first_error(&outcome.log, &file.name),
    };
    bail!("ocloc cannot translate the OpenCL C for {}: {cause}", flags::device(&settings))
}

/// What a compile read, apart from headers and the plain files beside the source. Someone else's `#include` could put a
/// key or a password into an error or a module.
fn foreign_files(outcome: &Outcome, file: &SourceFile) -> BTreeSet<PathBuf> {
    let home = file.folder.as_ref().and_then(|folder| folder.canonicalize().ok());
    let is_own = |path: &PathBuf| {
        let inside = home.as_ref().and_then(|home| path.strip_prefix(home).ok());
        inside.is_some_and(|inside| !inside.iter().any(|part| part.as_encoded_bytes().starts_with(b".")))
            || path.extension().is_some_and(|own| HEADERS.iter().any(|header| own == *header))
    };
    let read = outcome.activity.iter().flat_map(|activity| &activity.read).filter_map(|path| path.canonicalize().ok());
    read.filter(|path| !is_own(path)).collect()
}

/// The front end calls the file by its name or by a number.
fn first_error(log: &str, file: &str) -> String {
    let mut lines = log.lines().filter(|line| !line.trim().is_empty());
    let line = lines.clone().find(|line| line.contains("error:")).or(lines.next()).unwrap_or("it gives no reason");
    let line = match line.split_once(':') {
        Some((name, rest)) if name.ends_with(file) || name.parse::<u32>().is_ok() => format!("line {rest}"),
        _ if line.trim_start_matches("./").starts_with("include-") => {
            line.trim_start_matches("./").split_once('/').map_or(line, |(_, header)| header).into()
        }
        _ => line.into(),
    };
    format!("{:.400}", line.replace(char::is_control, " "))
}

/// Without what only a driver or the back end takes.
fn for_front_end(settings: &Settings) -> Settings {
    let Settings { ocloc, device, options, internal_options, env, ocloc_flags, .. } =
        flags::without_bindful(settings).unwrap_or_else(|| settings.clone());
    Settings { ocloc, device, options, internal_options, env, ocloc_flags, ..Settings::default() }
}

fn arguments(file: &str, mode: &[&str], settings: &Settings) -> Vec<String> {
    [&["compile", "-file", file], mode, &flags::build_flags(settings)].concat().into_iter().map(String::from).collect()
}

/// Runs in a scratch folder, so that nothing is written beside the user's file.
fn compile(
    ocloc: &Ocloc,
    file: &SourceFile,
    mode: &[&str],
    settings: &Settings,
    limits: &Limits,
) -> Result<(Workspace, Outcome)> {
    let workspace = Workspace::new(&Candidate { module: Module::of(Vec::new()), launch: None })?;
    fs::write(workspace.folder().join(&file.name), &file.bytes)?;
    let mut settings = settings.clone();
    if let Some(folder) = file.folder.as_ref().filter(|_| !file.is_bitcode) {
        settings.options = Some(with_headers(&settings.options.unwrap_or_default(), folder, workspace.folder())?);
    }
    loop {
        let words: Vec<_> = arguments(&file.name, mode, &settings).into_iter().map(OsString::from).collect();
        let outcome = ocloc.compiler.run(&workspace, &words, &[], limits)?;
        match without_refused_flag(&settings, &outcome.log) {
            Some(fewer) => settings = fewer,
            None => return ocloc.check_setup(&outcome).map(|()| (workspace, outcome)),
        }
    }
}

/// The options with `home` on the include path, and with each relative `-I` leading to where it would from `home` or,
/// failing that, from here. They go through links in `scratch`, so that no module depends on where its source lies.
fn with_headers(options: &str, home: &Path, scratch: &Path) -> Result<String> {
    let mut folders = vec![home.to_owned()];
    let options = INCLUDE.replace_all(options, |found: &Captures| {
        let Some(path) = relative_folder(found) else { return found[0].to_owned() };
        folders.push(Some(home.join(path)).filter(|beside| beside.is_dir()).unwrap_or(path.into()));
        format!("{}-I include-{}", &found[1], folders.len() - 1)
    });
    for (number, folder) in folders.iter().enumerate() {
        std::os::unix::fs::symlink(std::path::absolute(folder)?, scratch.join(format!("include-{number}")))?;
    }
    Ok(format!("-I include-0 {options}"))
}

/// The path in a match of [`INCLUDE`].
fn relative_folder<'a>(found: &Captures<'a>) -> Option<&'a str> {
    found.get(2).or(found.get(3)).map(|path| path.as_str())
}

/// Debug information names the scratch folder, which would make each translation another module, and the copy and the
/// links in it, which the user does not have.
fn with_own_names(module: Module, scratch: &str, file: &SourceFile, settings: &Settings) -> Module {
    let given = INCLUDE.captures_iter(settings.options.as_deref().unwrap_or_default());
    let folders =
        given.filter_map(|found| relative_folder(&found)).map(|path| format!("{}/", path.trim_end_matches('/')));
    let folders: Vec<_> = [String::new()].into_iter().chain(folders).collect();
    let own = |path: &str| {
        let inside = path.trim_start_matches("./");
        if inside == file.name {
            return Some(path.replace(inside, &file.own_name));
        }
        let (number, header) = inside.strip_prefix("include-")?.split_once('/')?;
        Some(format!("./{}{header}", folders.get(number.parse::<usize>().ok()?)?.trim_start_matches("./")))
    };
    let (header, mut instructions) = (module.header, module.into_instructions());
    for text in instructions.iter_mut().filter(|instruction| instruction.op == Op::String) {
        let path = text.string(0).0.replace(scratch, ".");
        text.operands = Operand::string(&own(&path).unwrap_or(path)).collect();
    }
    Module::new(header, instructions)
}

/// Builds the source in place of whatever candidate it is given.
pub struct SourceBuild {
    pub ocloc: Ocloc,
    pub file: SourceFile,
}

impl Tool for SourceBuild {
    fn run(&self, _: &Candidate, limits: &Limits) -> Result<Outcome> {
        let mode = ["-out_dir", flags::OUTPUT_FOLDER, "-llvm_input"];
        let mode = if self.file.is_bitcode { &mode[..] } else { &mode[..2] };
        let mut settings = self.ocloc.settings.clone();
        // The front end's warnings would be read as the back end's last words.
        if !self.file.is_bitcode && !settings.log_is_searched {
            settings.options = Some(format!("-w {}", settings.options.unwrap_or_default()));
        }
        let (workspace, mut outcome) = compile(&self.ocloc, &self.file, mode, &settings, limits)?;
        let outputs = fs::read_dir(workspace.folder().join(flags::OUTPUT_FOLDER)).into_iter().flatten().flatten();
        let built = outputs.filter_map(|entry| binary::read(&fs::read(entry.path()).ok()?, &outcome.log)).next();
        if let Some(built) = built.filter(|_| outcome.ending == Ending::Succeeded) {
            (outcome.kernels, outcome.spill_bytes) = (Some(built.kernels), built.spill_bytes);
        }
        Ok(outcome)
    }

    fn describe(&self) -> Description {
        self.ocloc.describe()
    }

    fn files(&self) -> Vec<PathBuf> {
        self.ocloc.files()
    }
}
