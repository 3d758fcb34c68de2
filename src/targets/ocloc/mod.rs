//! Intel's offline compiler, which runs IGC for any device with no GPU present.

mod binary;
pub mod flags;
mod installation;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, bail, ensure};

use super::compiler::Compiler;
use super::workspace::{MODULE_NAME, Workspace};
use super::{Ending, Limits, Outcome, Settings, Target, excerpt, programs};
use crate::launch::Candidate;

pub(super) use installation::libraries;
pub use installation::{igc_version, listed_devices};

const OUTPUT_FOLDER: &str = "out";

/// How ocloc refuses, whatever the module.
pub const UNKNOWN_DEVICE: [&str; 3] = ["Cannot get HW Info", "Could not determine device", "Failed to parse target"];
pub const UNKNOWN_FLAG: [&str; 2] = ["Invalid option (arg", "addressing mode is not supported"];
pub const NO_IGC: [&str; 2] = ["Loading of IGC library has failed", "IGC initialization failure"];
/// Without this or a binary, a status of 0 may be a wrapper's.
pub const SUCCESS: &str = "Build succeeded";
/// How it refuses [`flags::BINDFUL`].
pub const NO_BINDFUL: [&str; 2] = ["): -stateful_address_mode", "bindful addressing mode is not supported"];

/// The error for a device that this ocloc cannot build for.
#[derive(Debug)]
pub struct UnknownDevice(String);

impl std::fmt::Display for UnknownDevice {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.0)
    }
}

struct Ocloc {
    compiler: Compiler,
    settings: Settings,
    version: OnceLock<Option<String>>,
    /// Set once an older ocloc has refused the flag.
    lacks_spec_constants: AtomicBool,
    /// The settings to use once it has refused [`flags::BINDFUL`].
    without_bindful: OnceLock<Settings>,
}

pub fn open(settings: &Settings) -> Result<Box<dyn Target>> {
    ensure!(settings.linked.is_empty(), "ocloc compiles one module; --link needs --oracle opencl or level-zero");
    ensure!(settings.launcher.is_empty(), "--launcher is for the drivers; give --ocloc a wrapper script instead");
    let device = flags::device(settings);
    ensure!(!flags::is_several(device), "`{device}` may stand for several devices; give --device one, such as dg2");
    let env = flags::variables(settings, std::env::var(flags::LAST_INTERNAL_OPTIONS).ok());
    let compiler = Compiler::new(settings.ocloc.as_deref().unwrap_or(Path::new("ocloc")), &env)
        .context("cannot find ocloc; install the intel-opencl-icd or intel-ocloc package, or give --ocloc PATH")?;
    Ok(Box::new(Ocloc {
        compiler,
        settings: settings.clone(),
        version: OnceLock::new(),
        lacks_spec_constants: false.into(),
        without_bindful: OnceLock::new(),
    }))
}

impl Ocloc {
    /// The binary's format is left to ocloc, so that the build is the one that a user gets.
    fn compile(&self, workspace: &Workspace, candidate: &Candidate, limits: &Limits) -> Result<Outcome> {
        let mut arguments = vec!["compile", "-file", MODULE_NAME, "-spirv_input", "-out_dir", OUTPUT_FOLDER];
        arguments.extend(flags::build_flags(self.without_bindful.get().unwrap_or(&self.settings)));
        let constants = &self.settings.spec_constants;
        if self.lacks_spec_constants.load(Ordering::Relaxed) {
            fs::write(workspace.module(), candidate.module.specialised(constants).to_bytes())?;
        } else if !constants.is_empty() {
            let lines = flags::constant_lines(&self.settings).join("\n") + "\n";
            fs::write(workspace.folder().join(flags::CONSTANTS_FILE), lines)?;
            arguments.extend([flags::CONSTANTS_FLAG, flags::CONSTANTS_FILE]);
        }
        self.compiler.run(workspace, &arguments.into_iter().map(OsString::from).collect::<Vec<_>>(), limits)
    }

    /// Refusals that no module could change.
    fn check_setup(&self, outcome: &Outcome) -> Result<()> {
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| outcome.log.contains(phrase));
        let advice = match outcome.ending {
            Ending::Rejected { .. } if says(&UNKNOWN_DEVICE) => {
                let (ocloc, device) = (self.compiler.program.display(), flags::device(&self.settings));
                let advice = "`ocloc compile --help` lists those it does";
                bail!(UnknownDevice(format!(
                    "{ocloc} does not know the device `{device}`; {advice}{}",
                    excerpt(&outcome.log)
                )))
            }
            Ending::Rejected { .. } if says(&UNKNOWN_FLAG) => "does not take this command line",
            Ending::Rejected { .. } if says(&NO_IGC) => "cannot load IGC; install the libigc that goes with it",
            _ => return Ok(()),
        };
        bail!("{} {advice}{}", self.compiler.program.display(), excerpt(&outcome.log))
    }
}

impl Target for Ocloc {
    fn run(&self, candidate: &Candidate, limits: &Limits) -> Result<Outcome> {
        let workspace = Workspace::new(candidate)?;
        let mut outcome = self.compile(&workspace, candidate, limits)?;
        // ocloc names only the first flag that it refuses.
        for _ in 0..2 {
            if outcome.log.contains(&format!("): {}", flags::CONSTANTS_FLAG)) {
                self.lacks_spec_constants.store(true, Ordering::Relaxed);
            } else if NO_BINDFUL.iter().any(|phrase| outcome.log.contains(phrase))
                && let Some(settings) = flags::without_bindful(&self.settings)
            {
                self.without_bindful.get_or_init(|| settings);
            } else {
                break;
            }
            outcome = self.compile(&workspace, candidate, limits)?;
        }
        self.check_setup(&outcome)?;
        if outcome.ending == Ending::Succeeded {
            let outputs = fs::read_dir(workspace.folder().join(OUTPUT_FOLDER)).into_iter().flatten().flatten();
            let mut binaries = outputs.filter_map(|entry| fs::read(entry.path()).ok());
            if let Some(built) = binaries.find_map(|bytes| binary::read(&bytes, &outcome.log)) {
                (outcome.kernels, outcome.spill_bytes) = (Some(built.kernels), Some(built.spill_bytes));
            }
        }
        Ok(outcome)
    }

    fn describe(&self) -> Vec<(String, String)> {
        let program = &self.compiler.program;
        let version = self
            .version
            .get_or_init(|| installation::version(program, &self.settings.env))
            .as_deref()
            .unwrap_or("of unknown version");
        let igc = igc_version(&libraries(program, &self.settings.env)).map(|version| ("IGC".into(), version));
        [("ocloc".into(), version.into())]
            .into_iter()
            .chain(igc)
            .chain([("device".into(), flags::device(&self.settings).into())])
            .collect()
    }

    fn files(&self) -> Vec<PathBuf> {
        let (program, env) = (&self.compiler.program, &self.settings.env);
        [programs::behind(&[program.into()], env), libraries(program, env)].concat()
    }
}
