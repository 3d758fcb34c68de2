//! The programs of a recording, as modules with their settings.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::untrusted::Screen;
use super::{Found, Hints, Input};
use crate::igc::ocloc;
use crate::recorder::{Code, Entry, Program, Recording};
use crate::run::Settings;
use crate::spirv::Module;

static CONDITION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)^\s*#\s*if").expect("it is fixed"));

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
        has_conditions.then(|| "its source has #if, which ocloc may decide otherwise than the driver did".into());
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
    let (recording, mut seen) = (Recording::open(folder)?, rustc_hash::FxHashSet::default());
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
