//! Intel's offline compiler, which runs IGC for any device with no GPU present.

mod binary;
pub mod flags;
pub mod front_end;
mod installation;
pub mod legacy;

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock};

use anyhow::{Context, Result, bail, ensure};

pub use installation::{disassembler_among, listed_devices, programs_behind, version_among, version_numbers};

use crate::launch::Candidate;
use crate::process::lock;
use crate::run::{
    Compiler, Description, Ending, Label, Limits, MODULE_NAME, Outcome, Settings, Tool, Variable, Workspace, excerpt,
};

pub use front_end::translate;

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

pub struct Ocloc {
    compiler: Compiler,
    settings: Settings,
    /// Without the flags that this ocloc has refused.
    accepted: Mutex<Settings>,
    version: OnceLock<Option<String>>,
}

impl Ocloc {
    pub fn open(settings: &Settings) -> Result<Self> {
        ensure!(settings.linked.is_empty(), "ocloc compiles one module; --link needs --oracle opencl or level-zero");
        ensure!(settings.launcher.is_empty(), "--launcher is for the drivers; give --ocloc a wrapper script instead");
        let device = flags::device(settings);
        ensure!(!flags::is_several(device), "`{device}` may stand for several devices; give --device one, such as dg2");
        let env = flags::variables(settings, std::env::var(flags::LAST_INTERNAL_OPTIONS).ok());
        let compiler = Compiler::new(flags::program(settings), &env)
            .context("cannot find ocloc; install the intel-opencl-icd or intel-ocloc package, or give --ocloc PATH")?;
        Ok(Self { compiler, settings: settings.clone(), accepted: settings.clone().into(), version: OnceLock::new() })
    }

    /// `more_env` is for this build alone.
    fn build(&self, candidate: &Candidate, more_env: &[Variable], limits: &Limits) -> Result<Outcome> {
        let (workspace, mut settings) = (Workspace::new(candidate)?, lock(&self.accepted).clone());
        // ocloc names only the first flag that it refuses.
        let mut outcome = loop {
            self.write_constants(&workspace, candidate, &settings)?;
            let arguments: Vec<_> = flags::arguments(&settings, MODULE_NAME).into_iter().map(OsString::from).collect();
            let outcome = self.compiler.run(&workspace, &arguments, more_env, limits)?;
            let Some(fewer) = without_refused_flag(&settings, &outcome.log) else { break outcome };
            settings = fewer;
            *lock(&self.accepted) = settings.clone();
        };
        self.check_setup(&outcome)?;
        if outcome.ending == Ending::Succeeded {
            let outputs = fs::read_dir(workspace.folder().join(flags::OUTPUT_FOLDER)).into_iter().flatten().flatten();
            let mut binaries = outputs.filter_map(|entry| fs::read(entry.path()).ok());
            if let Some((built, bytes)) = binaries.find_map(|bytes| Some((binary::read(&bytes, &outcome.log)?, bytes)))
            {
                outcome.binary = self.settings.emulate.then_some(bytes);
                (outcome.kernels, outcome.spill_bytes) = (Some(built.kernels), built.spill_bytes);
            }
        }
        Ok(outcome)
    }

    pub fn builder(&self) -> impl Fn(&Candidate, &[Variable], &Limits) -> Result<Outcome> {
        |candidate, more_env, limits| self.build(candidate, more_env, limits)
    }

    /// An ocloc that has no flag for them gets them in the module, as its defaults.
    fn write_constants(&self, workspace: &Workspace, candidate: &Candidate, accepted: &Settings) -> Result<()> {
        let constants = &self.settings.spec_constants;
        if !accepted.spec_constants.is_empty() {
            fs::write(
                workspace.folder().join(flags::CONSTANTS_FILE),
                flags::constant_lines(accepted).join("\n") + "\n",
            )?;
        } else if !constants.is_empty() {
            fs::write(workspace.module(), candidate.module.specialised(constants).to_bytes())?;
        }
        Ok(())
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

fn without_refused_flag(settings: &Settings, log: &str) -> Option<Settings> {
    if log.contains(legacy::NO_CONSTANTS) && !settings.spec_constants.is_empty() {
        return Some(Settings { spec_constants: Vec::new(), ..settings.clone() });
    }
    NO_BINDFUL.iter().any(|phrase| log.contains(phrase)).then(|| flags::without_bindful(settings))?
}

impl Tool for Ocloc {
    fn run(&self, candidate: &Candidate, limits: &Limits) -> Result<Outcome> {
        self.build(candidate, &[], limits)
    }

    fn describe(&self) -> Description {
        let (program, env) = (&self.compiler.program, &self.settings.env);
        let version = self.version.get_or_init(|| installation::version(program, env));
        let mut lines = vec![(Label::Ocloc, version.as_deref().unwrap_or("of unknown version").into())];
        lines.extend(version_among(&installation::libraries(program, env)).map(|version| (Label::Igc, version)));
        lines.push((Label::Device, flags::device(&self.settings).into()));
        lines
    }

    fn files(&self) -> Vec<PathBuf> {
        let (program, env) = (&self.compiler.program, &self.settings.env);
        [programs_behind(&[program.into()], env), installation::libraries(program, env)].concat()
    }
}
