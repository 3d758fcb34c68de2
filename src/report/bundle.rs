//! The oracle as it is handed on: the user's scripts are copied into the report, and its paths are relative to it.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::anonymize::without_folders;
use crate::oracle::Spec;

/// The report's folder for the user's files.
pub const FILES: &str = "files/";
const LARGEST_COPY: u64 = 16 << 20;
const SYSTEM_FOLDERS: [&str; 5] = ["/usr", "/bin", "/sbin", "/lib", "/etc"];

/// The spec with absolute paths, the IGC flags of our own environment, and the report's launch and linked modules.
pub fn anchored(spec: &Spec, has_launch: bool, draft: &Path) -> Result<Spec> {
    let ambient =
        std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let env = ambient.filter(|(name, _)| name.starts_with("IGC_") && !name.contains("Dump")).collect();
    let mut spec = spec.clone().or(Spec { env, ..Spec::default() }).anchored(&std::env::current_dir()?);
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
    let mut copied: Vec<PathBuf> = Vec::new();
    let mut portable = spec.clone();
    let mut relocate = |word: String| -> Result<String> {
        let path = Path::new(&word);
        let name = if anonymize {
            Some(format!("file{}", copied.len() + 1).into())
        } else {
            path.file_name().map(OsString::from)
        };
        let Some(name) = name.map(|name| format!("{FILES}{}", name.display())) else { return Ok(word) };
        if copy(path, &draft.join(&name), anonymize)? {
            copied.push(path.into());
            return Ok(name);
        }
        Ok(if anonymize { without_folders(&word) } else { word })
    };
    for word in &mut portable.script {
        *word = relocate(word.to_string_lossy().into())?.into();
    }
    if let Some(command) = &mut portable.run {
        let words = shlex::split(command).unwrap_or_default().into_iter().map(relocate).collect::<Result<Vec<_>>>()?;
        *command = shlex::try_join(words.iter().map(String::as_str))?;
    }
    if !copied.is_empty() {
        for helper in spec.target()?.files().iter().filter(|file| !copied.contains(file)) {
            if let Some(name) =
                helper.file_name().filter(|_| copied.iter().any(|file| file.parent() == helper.parent()))
            {
                copy(helper, &draft.join(FILES).join(name), anonymize)?;
            }
        }
    }
    if anonymize {
        portable.env.retain(|(_, value)| !value.contains('/') || value == "/dev/null");
        portable.control.retain(|flags| !flags.contains('/') && !flags.contains("-D"));
        portable.ocloc = portable.ocloc.and_then(|path| Some(path.file_name()?.into()));
        portable.launcher = None;
    }
    Ok(portable)
}

/// Says whether `from` is a text file of the user's own, and so was copied.
fn copy(from: &Path, to: &Path, anonymize: bool) -> Result<bool> {
    let is_own = from.is_absolute() && !SYSTEM_FOLDERS.iter().any(|folder| from.starts_with(folder));
    let facts = fs::metadata(from).ok().filter(|facts| is_own && facts.is_file() && facts.len() <= LARGEST_COPY);
    let text = facts.as_ref().and_then(|_| fs::read_to_string(from).ok()).filter(|text| !text.contains('\0'));
    let (Some(facts), Some(text), false) = (facts, text, to.exists()) else { return Ok(false) };
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    crate::process::write_atomically(to, if anonymize { scrub(&text) } else { text })?;
    fs::set_permissions(to, fs::Permissions::from_mode(facts.permissions().mode() & 0o111 | 0o644))?;
    Ok(true)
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
