//! What stands behind an ocloc, whatever wrapper or search path leads there.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::flags::DEFAULT_DEVICE;
use crate::files;
use crate::process::{self, Command, lock};
use crate::run::{MODULE_NAME, Variable, programs};
use crate::spirv::Module;

fn command(ocloc: &Path, env: &[Variable], folder: &Path) -> Command {
    let mut command = Command::new(ocloc);
    command.envs(env.iter().cloned()).current_dir(folder).timeout(Duration::from_secs(60));
    command
}

pub fn version(ocloc: &Path, env: &[Variable]) -> Option<String> {
    const QUERY: &str = "OCL_DRIVER_VERSION";
    let folder = process::scratch().ok()?;
    command(ocloc, env, folder.path()).args(["query", QUERY]).run().ok()?;
    Some(files::read_text(&folder.path().join(QUERY)).ok()?.trim_matches(['\0', '\n']).into())
}

/// The devices that its help names, without those that it calls deprecated. It compiles for some others too.
pub fn listed_devices(ocloc: &Path, env: &[Variable]) -> Option<Vec<String>> {
    let folder = process::scratch().ok()?;
    let ocloc = process::find_program(ocloc).ok()?;
    let help = command(&ocloc, env, folder.path()).args(["compile", "--help"]).run().ok()?.text();
    let (_, list) = help.lines().find_map(|line| line.split_once("<device_type> can be:"))?;
    Some(list.split(',').map(|name| name.trim().into()).collect())
}

/// That of the IGC among these libraries.
pub fn version_among(libraries: &[PathBuf]) -> Option<String> {
    /// What the library is called in a build that was given no version, as all of Debian's 1.x are.
    const UNSET: &str = "1.0.1";
    let (library, in_name) =
        libraries.iter().find_map(|path| Some((path, path.file_name()?.to_str()?.strip_prefix("libigc.so.")?)))?;
    let version = if in_name == UNSET { unnamed_version(library) } else { Some(in_name.into()) };
    Some(version.unwrap_or("of unknown version".into()))
}

/// The disassembler that comes with the IGC among these libraries.
pub fn disassembler_among(libraries: &[PathBuf]) -> Result<PathBuf> {
    let beside = |path: &PathBuf| {
        let version = path.file_name()?.to_str()?.strip_prefix("libigc.so")?;
        Some(path.with_file_name(format!("libiga64.so{version}")))
    };
    let path = libraries.iter().find_map(beside).context(
        "the emulator needs IGC's disassembler, libiga64, and looks beside the compiler's libigc; this compiler is not \
         seen to load IGC on this machine",
    )?;
    ensure!(path.exists(), "the emulator needs {}, which comes with IGC; install that package again", path.display());
    Ok(path)
}

/// The numbers that a version starts with.
pub fn version_numbers(version: &str) -> impl Iterator<Item = u32> {
    version.split(|c: char| !c.is_ascii_digit()).map_while(|digits| digits.parse().ok())
}

/// For a library whose name does not have it. Either way of finding it is slow.
fn unnamed_version(library: &Path) -> Option<String> {
    static KNOWN: Mutex<BTreeMap<PathBuf, Option<String>>> = Mutex::new(BTreeMap::new());
    let find = || package_version(library).or_else(|| version_in_build_path(library));
    lock(&KNOWN).entry(library.into()).or_insert_with(find).clone()
}

/// For a package that is unpacked and not installed. Its libraries of built-ins name the folder that it was built in.
fn version_in_build_path(library: &Path) -> Option<String> {
    const FOLDER: &str = "/intel-graphics-compiler-";
    let bytes = fs::read(library).ok()?;
    memchr::memmem::find_iter(&bytes, FOLDER).find_map(|at| {
        let rest = bytes[at + FOLDER.len()..].iter().map(|&byte| char::from(byte));
        Some(rest.take_while(|c| c.is_ascii_digit() || *c == '.').collect::<String>()).filter(|it| it.contains('.'))
    })
}

fn package_version(file: &Path) -> Option<String> {
    let query = |flags: &[&str], subject: &str| {
        let output = Command::new("dpkg-query").args(flags).arg(subject).timeout(Duration::from_secs(60)).run().ok()?;
        output.succeeded().then(|| output.text())
    };
    let owner = query(&["--search"], file.to_str()?)?;
    query(&["--show", "--showformat=${Version}"], owner.split_once(": ")?.0)
}

/// The programs that a command stands on, and IGC behind any ocloc among them.
pub fn programs_behind(words: &[OsString], env: &[Variable]) -> Vec<PathBuf> {
    let mut found = programs::behind(words);
    let is_ocloc = |path: &&PathBuf| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"ocloc"));
    let libraries: Vec<PathBuf> = found.iter().filter(is_ocloc).flat_map(|path| libraries(path, env)).collect();
    found.extend(libraries);
    found.into_iter().collect()
}

/// The compiler's libraries that this ocloc really loads.
pub fn libraries(ocloc: &Path, env: &[Variable]) -> Vec<PathBuf> {
    type Call = (PathBuf, Vec<Variable>);
    static KNOWN: Mutex<BTreeMap<Call, Vec<PathBuf>>> = Mutex::new(BTreeMap::new());
    let loader_env = env.iter().filter(|(name, _)| !name.starts_with("IGC_")).cloned().collect();
    let mut known = lock(&KNOWN);
    known
        .entry((ocloc.into(), loader_env))
        .or_insert_with_key(|(ocloc, env)| ask_loader(ocloc, env).unwrap_or_default())
        .clone()
}

/// ocloc loads IGC before it looks at the module, so a bare header will do.
fn ask_loader(ocloc: &Path, env: &[Variable]) -> Result<Vec<PathBuf>> {
    let folder = process::scratch()?;
    fs::write(folder.path().join(MODULE_NAME), Module::of(Vec::new()).to_bytes())?;
    let arguments = ["compile", "-file", MODULE_NAME, "-spirv_input", "-device", DEFAULT_DEVICE];
    let log = command(ocloc, env, folder.path()).args(arguments).env("LD_DEBUG", "libs").run()?.text();
    let loaded = log.lines().filter_map(|line| line.split_once("calling init: ")).map(|(_, path)| path);
    let compilers =
        loaded.filter(|path| ["libigc", "libiga", "libocloc", "libLLVM"].iter().any(|name| path.contains(name)));
    Ok(compilers.filter_map(|path| fs::canonicalize(path).ok()).collect())
}
