//! Intel's offline compiler, which runs IGC for any device with no GPU present.

mod binary;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::child::{Compiler, MODULE_NAME, Workspace};
use super::{Ending, Limits, Outcome, Settings, Target, excerpt, programs};
use crate::launch::Candidate;
use crate::process::{self, Command};

const DEFAULT_DEVICE: &str = "dg2";
const SPEC_CONSTANTS_NAME: &str = "constants.txt";
const OUTPUT_FOLDER: &str = "out";
const QUERY_TIMEOUT: Duration = Duration::from_secs(60);

struct Ocloc {
    compiler: Compiler,
    settings: Settings,
    version: OnceLock<Option<String>>,
}

pub fn open(settings: &Settings) -> Result<Box<dyn Target>> {
    ensure!(settings.linked.is_empty(), "ocloc compiles one module; --link needs --oracle opencl or level-zero");
    ensure!(settings.launcher.is_empty(), "--launcher is for the drivers; give --ocloc a wrapper script instead");
    let compiler = Compiler::new(settings.ocloc.as_deref().unwrap_or(Path::new("ocloc")), &settings.env)
        .context("cannot find ocloc; install the intel-opencl-icd or intel-ocloc package, or give --ocloc PATH")?;
    Ok(Box::new(Ocloc { compiler, settings: settings.clone(), version: OnceLock::new() }))
}

impl Ocloc {
    fn device(&self) -> &str {
        self.settings.device.as_deref().unwrap_or(DEFAULT_DEVICE)
    }

    /// The binary's format is left to ocloc, so that the build is the one that a user gets.
    fn arguments(&self) -> Vec<&str> {
        let mut words =
            vec!["compile", "-file", MODULE_NAME, "-spirv_input", "-device", self.device(), "-out_dir", OUTPUT_FOLDER];
        for (flag, value) in
            [("-options", &self.settings.options), ("-internal_options", &self.settings.internal_options)]
        {
            words.extend(value.iter().filter(|value| !value.is_empty()).flat_map(|value| [flag, value]));
        }
        words
    }

    /// Refusals that no module could change.
    fn check_setup(&self, outcome: &Outcome) -> Result<()> {
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| outcome.log.contains(phrase));
        let advice = match outcome.ending {
            Ending::Rejected { .. }
                if says(&["Cannot get HW Info", "Could not determine device", "Failed to parse target"]) =>
            {
                format!("does not know the device `{}`; `ocloc compile --help` lists those it does", self.device())
            }
            Ending::Rejected { .. } if says(&["Invalid option (arg"]) => "does not take this command line".into(),
            Ending::Rejected { .. } if says(&["Loading of IGC library has failed", "IGC initialization failure"]) => {
                "cannot load IGC; install the libigc that goes with it".into()
            }
            Ending::Rejected { .. } if says(&["No space left on device"]) => "found the disk full".into(),
            _ => return Ok(()),
        };
        bail!("{} {advice}{}", self.compiler.program.display(), excerpt(&outcome.log))
    }

    fn query_version(&self) -> Option<String> {
        const QUERY: &str = "OCL_DRIVER_VERSION";
        let folder = process::scratch().ok()?;
        let mut command = Command::new(&self.compiler.program);
        command.args(["query", QUERY]).envs(self.settings.env.iter().cloned()).current_dir(folder.path());
        command.timeout(QUERY_TIMEOUT).run().ok()?;
        Some(process::read_text(&folder.path().join(QUERY)).ok()?.trim_matches(['\0', '\n']).into())
    }
}

impl Target for Ocloc {
    fn run(&self, candidate: &Candidate, limits: &Limits) -> Result<Outcome> {
        let workspace = Workspace::new(candidate)?;
        let mut arguments = self.arguments();
        if !self.settings.spec_constants.is_empty() {
            let lines: String =
                self.settings.spec_constants.iter().map(|(id, bits)| format!("{id}: {bits}\n")).collect();
            fs::write(workspace.folder().join(SPEC_CONSTANTS_NAME), lines)?;
            arguments.extend(["-spec_const", SPEC_CONSTANTS_NAME]);
        }
        let arguments: Vec<OsString> = arguments.into_iter().map(OsString::from).collect();
        let mut outcome = self.compiler.run(&workspace, &arguments, limits)?;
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
        let version = self.version.get_or_init(|| self.query_version()).as_deref().unwrap_or("of unknown version");
        let is_igc = |name: &String| name.starts_with("libigc.so");
        let names = libraries(program, &self.settings.env)
            .into_iter()
            .filter_map(|path| Some(path.file_name()?.to_str()?.to_string()));
        let igc = names.filter(is_igc).map(|name| ("IGC".into(), name.trim_start_matches("libigc.so.").into()));
        [("ocloc".into(), version.into())]
            .into_iter()
            .chain(igc)
            .chain([("device".into(), self.device().into())])
            .collect()
    }

    fn files(&self) -> Vec<PathBuf> {
        let (program, env) = (&self.compiler.program, &self.settings.env);
        [programs::behind(&[program.into()], env), libraries(program, env)].concat()
    }
}

/// The compiler's libraries that this ocloc really loads, whatever wrapper or search path leads to them.
pub(super) fn libraries(ocloc: &Path, env: &[(String, String)]) -> Vec<PathBuf> {
    type Probe = (PathBuf, Vec<(String, String)>);
    static KNOWN: std::sync::Mutex<std::collections::BTreeMap<Probe, Vec<PathBuf>>> =
        std::sync::Mutex::new(std::collections::BTreeMap::new());
    let loader_env: Vec<_> = env.iter().filter(|(name, _)| !name.starts_with("IGC_")).cloned().collect();
    let mut known = KNOWN.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
    known
        .entry((ocloc.into(), loader_env))
        .or_insert_with_key(|(ocloc, env)| ask_loader(ocloc, env).unwrap_or_default())
        .clone()
}

/// ocloc loads IGC before it looks at the module, so a bare header will do.
fn ask_loader(ocloc: &Path, env: &[(String, String)]) -> Result<Vec<PathBuf>> {
    let folder = process::scratch()?;
    fs::write(folder.path().join(MODULE_NAME), [0x0723_0203u32, 0x0001_0000, 0, 1, 0].map(u32::to_le_bytes).concat())?;
    let mut command = Command::new(ocloc);
    command
        .args(["compile", "-file", MODULE_NAME, "-spirv_input", "-device", DEFAULT_DEVICE])
        .current_dir(folder.path());
    let log = command.envs(env.iter().cloned()).env("LD_DEBUG", "libs").timeout(QUERY_TIMEOUT).run()?.text();
    let loaded = log.lines().filter_map(|line| line.split_once("calling init: ")).map(|(_, path)| path);
    let compilers =
        loaded.filter(|path| ["libigc", "libiga", "libocloc", "libLLVM"].iter().any(|name| path.contains(name)));
    Ok(compilers.filter_map(|path| fs::canonicalize(path).ok()).collect())
}
