//! A recording as an input: its programs as modules with their settings, and the names by which its launches go.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Result, bail};
use regex::Regex;
use rustc_hash::FxHashSet;

use super::untrusted::Screen;
use super::{Found, Hints, Input};
use crate::igc::ocloc;
use crate::recorder::{Code, Entry, LeftOut, Program, Recording};
use crate::run::Settings;
use crate::spirv::Module;

/// Where two compilers may read one source differently.
static CONDITION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^\s*#\s*(if|include)|\b(__OPENCL|__IMAGE_SUPPORT|__ENDIAN|CL_VERSION|CL_DEVICE|FP_FAST)")
        .expect("it is fixed")
});

pub struct RecordedProgram {
    /// With its libraries linked in.
    pub input: Input,
    /// The modules that the application gave, as the driver would have dumped them.
    pub parts: Vec<Vec<u8>>,
    /// Why the module may not be the code that the device ran.
    pub doubt: Option<String>,
}

/// What `--module` takes for a launch.
pub fn launch_label(entry: &Entry) -> String {
    format!("launch-{}", entry.index)
}

/// The program of a launch. `dumped` are the modules of the shader dump beside it, which has settings that only the
/// driver knew. `ocloc` translates source.
pub fn load_program(
    recording: &Recording,
    entry: &Entry,
    dumped: &[Input],
    ocloc: Option<PathBuf>,
) -> Result<RecordedProgram> {
    let Program { code, options, spec_constants, linked, passed_variables } = recording.program(entry)?;
    let mut screen = Screen::default();
    let options = Some(screen.options(&options)).filter(|options| !options.is_empty());
    let (device, mut notes) = (entry.device.for_ocloc(), Vec::from_iter(screen.note("the recording's build options")));
    notes.extend(
        (passed_variables > 0).then(|| "program-scope variables that had changed are passed as arguments".into()),
    );
    let has_conditions = matches!(&code, Code::Source(text) if CONDITION.is_match(text));
    let doubt =
        has_conditions.then(|| "its source has #if, #include or a predefined macro, which may mean something else here than it did to the driver".into());
    let module = match code {
        Code::Spirv(bytes) => Module::from_bytes(&bytes)?,
        Code::Source(text) => {
            notes.push("the recording has OpenCL C and no SPIR-V, so ocloc's front end has translated it".into());
            ocloc::translate(
                &text,
                &Settings { ocloc, device: device.clone(), options: options.clone(), ..Settings::default() },
            )?
        }
    };
    let libraries = linked.iter().map(|path| Module::read(path)).collect::<Result<Vec<_>>>()?;
    let parts: Vec<_> = std::iter::once(&module).chain(&libraries).map(Module::to_bytes).collect();
    let copies = || {
        dumped
            .iter()
            .filter(|input| input.module.word_count() == module.word_count() && input.module.to_bytes() == parts[0])
    };
    let copy = copies().find(|input| input.hints.options == options).or(copies().next());
    let driver = copy.map(|input| input.hints.clone()).unwrap_or_default();
    let hints = Hints { oracle: None, device: driver.device.clone().or(device), options, spec_constants, ..driver };
    let linked = module.linked_with(&libraries);
    notes.extend(linked.as_ref().map(|_| "the libraries that a program uses are linked into its module".into()));
    Ok(RecordedProgram {
        input: Input { hints, notes, ..Input::new(launch_label(entry), linked.unwrap_or(module)) },
        parts,
        doubt,
    })
}

/// Adds each program of the recording in `folder` that is not among the modules yet.
pub(super) fn add_programs(found: &mut Found, folder: &Path) -> Result<()> {
    let (recording, mut seen) = (Recording::open(folder)?, FxHashSet::default());
    let known: Vec<_> = found.inputs.iter().map(|input| input.module.to_bytes()).collect();
    for entry in recording.launches().iter().filter(|entry| seen.insert(entry.program)) {
        let label = format!("the program of {}", launch_label(entry));
        match load_program(&recording, entry, &[], None) {
            Ok(RecordedProgram { parts, .. }) if known.contains(&parts[0]) => {}
            program => found.add(label.clone(), program.map(|program| Input { label, ..program.input })),
        }
    }
    Ok(())
}

/// A kernel's name as its author wrote it: without C++'s mangling, or the lambdas and templates that SYCL adds.
pub fn readable_name(kernel: &str) -> String {
    const LONGEST: usize = 100;
    static CLUTTER: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            r"^typeinfo name for |sycl::_V\d+::(detail::)?|\{lambda\([^{}]*\)#\d+\}::operator\(\)\([^{}]*?\) const::";
        Regex::new(pattern).expect("it is fixed")
    });
    let symbol = cpp_demangle::Symbol::new(kernel).ok().filter(|_| kernel.starts_with("_Z"));
    let Some(demangled) = symbol.and_then(|symbol| symbol.demangle().ok()) else { return kernel.into() };
    let name = CLUTTER.replace_all(&demangled, "");
    name.char_indices().nth(LONGEST).map_or(name.to_string(), |(end, _)| format!("{}...", &name[..end]))
}

/// The indices of the launches that `--kernel` and `--module` choose. There is at least one.
pub fn choose_launches(recording: &Recording, kernel: Option<&str>, label: Option<&str>) -> Result<Vec<usize>> {
    let all = recording.launches();
    let is_exact = all.iter().any(|entry| Some(&*entry.kernel) == kernel);
    let is_named = |entry: &Entry| {
        kernel.is_none_or(|part| {
            entry.kernel == part
                || !is_exact && [&entry.kernel, &readable_name(&entry.kernel)].iter().any(|it| it.contains(part))
        })
    };
    let fits = |at: &usize| is_named(&all[*at]) && label.is_none_or(|label| launch_label(&all[*at]) == label);
    let chosen: Vec<_> = (0..all.len()).filter(fits).collect();
    if chosen.is_empty() {
        let mut seen = FxHashSet::default();
        let firsts = all.iter().filter(|entry| seen.insert(&entry.kernel));
        let list: String =
            firsts.map(|entry| format!("\n  {}  {}", launch_label(entry), readable_name(&entry.kernel))).collect();
        let is_asked_for = |it: &&LeftOut| {
            kernel.is_some_and(|part| it.kernel.contains(part)) || label == Some(&format!("launch-{}", it.first))
        };
        if let Some(left_out) = recording.summary().and_then(|summary| summary.left_out.iter().find(is_asked_for)) {
            bail!(
                "launch-{} of {} was not recorded: {}",
                left_out.first,
                readable_name(&left_out.kernel),
                left_out.reason
            );
        }
        bail!(
            "no recorded launch is {:?}; these are the first of each kernel:{list}",
            label.or(kernel).unwrap_or_default()
        );
    }
    Ok(chosen)
}
