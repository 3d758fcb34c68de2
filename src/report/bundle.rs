//! The oracle as it is handed on: the user's scripts are copied into the report, and its paths are relative to it.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::anonymize::without_folders;
use crate::files::{read_at_most, write_atomically};
use crate::oracle::Spec;
use crate::targets::script::separate_words;

/// The report's folder for the user's files.
pub const FILES: &str = "files/";
const LARGEST_COPY: u64 = 16 << 20;
const SYSTEM_FOLDERS: [&str; 5] = ["/usr", "/bin", "/sbin", "/lib", "/etc"];

/// The spec with absolute paths, the IGC flags of our own environment, and the report's launch and linked modules.
pub fn anchored(spec: &Spec, has_launch: bool, draft: &Path) -> Result<Spec> {
    let ambient =
        std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let env = ambient.filter(|(name, _)| name.starts_with("IGC_") && !name.contains("Dump")).collect();
    let spec = Spec { script: separate_words(&spec.script), ..spec.clone() };
    let mut spec = spec.or(Spec { env, ..Spec::default() }).anchored(&std::env::current_dir()?);
    (spec.global, spec.local, spec.kernel, spec.seed) = Default::default();
    spec.launch = has_launch.then(|| "launch.toml".into());
    for (index, linked) in spec.link.iter_mut().enumerate() {
        let name = format!("linked{index}.spv");
        fs::copy(&linked, draft.join(&name))?;
        *linked = name.into();
    }
    Ok(spec)
}

/// Copies the text files that the script or command names, and the helpers that lie beside them.
pub fn with_copies(spec: &Spec, draft: &Path, anonymize: bool) -> Result<Spec> {
    let (mut copier, mut portable) = (Copier { draft, anonymize, named: Vec::new() }, spec.clone());
    for word in &mut portable.script {
        *word = copier.relocate(&word.to_string_lossy())?.into();
    }
    if let Some(command) = &mut portable.run {
        let words = shlex::split(command).unwrap_or_default();
        let words = words.iter().map(|word| copier.relocate(word)).collect::<Result<Vec<_>>>()?;
        *command = shlex::try_join(words.iter().map(String::as_str))?;
    }
    if !copier.named.is_empty() {
        copier.copy_helpers(&spec.target()?.files())?;
    }
    if anonymize {
        portable.env.retain(|(_, value)| !value.contains('/') || value == "/dev/null");
        portable.control.retain(|flags| !flags.contains('/') && !flags.contains("-D"));
        portable.ocloc = portable.ocloc.and_then(|path| Some(path.file_name()?.into()));
        portable.launcher = None;
    }
    Ok(portable)
}

struct Copier<'a> {
    draft: &'a Path,
    anonymize: bool,
    /// The files that words have named, and that were copied.
    named: Vec<PathBuf>,
}

impl Copier<'_> {
    /// The word as the report has it. If it names a file that can be copied, that is the copy's path.
    fn relocate(&mut self, word: &str) -> Result<String> {
        let Some(own_name) = Path::new(word).file_name() else { return Ok(word.into()) };
        let name =
            if self.anonymize { format!("file{}", self.named.len() + 1) } else { own_name.display().to_string() };
        if self.copy(Path::new(word), name.as_ref())? {
            self.named.push(word.into());
            return Ok(format!("{FILES}{name}"));
        }
        Ok(if self.anonymize { without_folders(word) } else { word.into() })
    }

    /// Those of the files that the oracle `uses` which lie beside a named one. Scripts call them by name, so that stays.
    fn copy_helpers(&self, uses: &[PathBuf]) -> Result<()> {
        for helper in uses.iter().filter(|file| !self.named.contains(file)) {
            let is_beside = self.named.iter().any(|file| file.parent() == helper.parent());
            if let Some(name) = helper.file_name().filter(|_| is_beside) {
                self.copy(helper, name)?;
            }
        }
        Ok(())
    }

    /// Says whether it was copied: it has to be a text file of the user's own, and the name has to be free.
    fn copy(&self, from: &Path, name: &OsStr) -> Result<bool> {
        let (folder, to) = (self.draft.join(FILES), self.draft.join(FILES).join(name));
        let Some(text) = users_text(from).filter(|_| !to.exists()) else { return Ok(false) };
        fs::create_dir_all(folder)?;
        write_atomically(&to, if self.anonymize { scrub(&text) } else { text })?;
        let executable_bits = fs::metadata(from)?.permissions().mode() & 0o111;
        fs::set_permissions(to, fs::Permissions::from_mode(0o644 | executable_bits))?;
        Ok(true)
    }
}

fn users_text(path: &Path) -> Option<String> {
    let is_own = path.is_absolute() && !SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder));
    let bytes = (is_own && path.is_file()).then(|| read_at_most(path, LARGEST_COPY))?.ok()?;
    String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'))
}

/// A script without its comment lines, and without the folders in any word that names one of the user's.
fn scrub(script: &str) -> String {
    let code =
        script.split_inclusive('\n').filter(|line| line.starts_with("#!") || !line.trim_start().starts_with('#'));
    let is_private = |word: &str| {
        let top = word.trim_end_matches(is_separator).split_inclusive('/').take(2).collect::<String>();
        let is_shared = SYSTEM_FOLDERS.iter().chain(&["/dev", "/proc"]).any(|folder| top.starts_with(folder));
        word.starts_with('/') && top.len() > 1 && !is_shared && Path::new(&top).is_dir()
    };
    let words = code.flat_map(|line| line.split_inclusive(is_separator));
    words.map(|word| if is_private(word) { without_folders(word) } else { word.into() }).collect()
}

fn is_separator(character: char) -> bool {
    character.is_whitespace() || "'\"=<>():;".contains(character)
}
