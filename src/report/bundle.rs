//! The oracle as it is handed on. The user's script and the files that they attach are copied into the report, and no
//! other file is.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use regex::Regex;

use super::redact::{self, Cut};
use super::settings::ASSIGNMENT;
use crate::files::read_at_most;
use crate::oracle::{Config, Flags};
use crate::targets::separate_words;

/// The report's folder for the user's files.
pub const FILES: &str = "files/";
const LARGEST_SCRIPT: u64 = 16 << 20;
const SYSTEM_FOLDERS: [&str; 5] = ["/usr", "/bin", "/sbin", "/lib", "/etc"];
/// What an anonymised report calls the script.
const NEUTRAL_NAME: &str = "script";

/// Refuses what [`with_copies`] could not copy.
pub fn check(attachments: &[PathBuf]) -> Result<()> {
    for (index, file) in attachments.iter().enumerate() {
        let name = file.display();
        ensure!(file.is_file(), "--attach {name} is not a file; attach each file of a folder by itself");
        fs::File::open(file).with_context(|| format!("cannot read --attach {name}"))?;
        let is_rival = |other: &PathBuf| other.file_name() == file.file_name() && !is_same(other, file);
        ensure!(!attachments[..index].iter().any(is_rival), "--attach {name} has the name of another; rename one");
    }
    Ok(())
}

/// The flags with absolute paths, and the report's launch and linked modules.
pub fn anchored(flags: &Flags, has_launch: bool, draft: &Path) -> Result<Flags> {
    let mut flags =
        Flags { script: separate_words(&flags.script), ..flags.clone() }.anchored(&std::env::current_dir()?);
    (flags.global, flags.local, flags.kernel, flags.seed) = Default::default();
    flags.launch = has_launch.then(|| "launch.toml".into());
    for (index, linked) in flags.link.iter_mut().enumerate() {
        let name = format!("linked{index}.spv");
        fs::write(draft.join(&name), fs::read(&linked)?)?;
        *linked = name.into();
    }
    Ok(flags)
}

/// Makes the copies. Returns the `anchored` oracle with them in place of their originals, and the files that it names
/// and the report lacks.
pub fn with_copies(
    anchored: &Config,
    attachments: &[PathBuf],
    cut: Option<Cut>,
    draft: &Path,
) -> Result<(Config, Vec<String>)> {
    let repro = anchored.target.repro(&anchored.settings, false);
    let words = repro.users_words();
    let name_of = |file: &Path| file.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let mut copies: Vec<_> = attachments.iter().map(|file| (file.as_path(), name_of(file))).collect();
    if let Some(script) = script_in(words).filter(|script| !attachments.iter().any(|file| is_same(file, script))) {
        let mut name = if cut.is_none() { name_of(script) } else { NEUTRAL_NAME.into() };
        while copies.iter().any(|(_, taken)| *taken == name) {
            name.insert(0, '_');
        }
        copies.push((script, name));
    }
    for (file, name) in &copies {
        copy(file, &draft.join(FILES).join(name), cut).with_context(|| format!("cannot copy {}", file.display()))?;
    }
    let mut lacking = Vec::new();
    let relocate = |word: &String| {
        let (flag, path) = split_flag(word);
        let is_named = Path::new(path).is_absolute();
        if let Some((_, name)) = copies.iter().find(|(file, _)| is_named && is_same(file, path.as_ref())) {
            return format!("{flag}{FILES}{name}");
        }
        lacking.extend(is_users_file(path.as_ref()).then(|| name_of(path.as_ref())));
        if cut.is_none() { word.clone() } else { flag.to_owned() + &redact::word(path) }
    };
    let words: Vec<_> = words.iter().map(relocate).collect();
    Ok((anchored.edited(|flags| flags.set_command(&words))?, lacking))
}

/// `--flag=` and what follows, or nothing and the word.
pub fn split_flag(word: &str) -> (&str, &str) {
    word.split_at(word.find('=').filter(|_| word.starts_with('-')).map_or(0, |at| at + 1))
}

/// The program if it is a script of the user's, or the file that an interpreter runs. `env` or `timeout` may come first.
fn script_in(words: &[String]) -> Option<&Path> {
    static INTERPRETER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?:^|/)(?:(?:ba|da|k|z)?sh|python[0-9.]*|perl|ruby|node)$").expect("it is fixed")
    });
    static PRELUDE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^(?:(?:/usr)?/bin/)?(?:env|timeout)$|^[0-9.]+[smh]?$").expect("it is fixed"));
    let mut words = words.iter().skip_while(|word| PRELUDE.is_match(word) || ASSIGNMENT.is_match(word));
    let is_switch = |word: &&String| word.len() > 1 && word.trim_end_matches(['e', 'u', 'x']) == "-";
    let program = words.next()?;
    let script = Path::new(if INTERPRETER.is_match(program) { words.find(|word| !is_switch(word))? } else { program });
    (is_users_file(script) && read_at_most(script, LARGEST_SCRIPT).is_ok_and(|bytes| !bytes.contains(&0)))
        .then_some(script)
}

fn is_users_file(path: &Path) -> bool {
    path.is_absolute() && path.is_file() && !SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder))
}

fn is_same(first: &Path, second: &Path) -> bool {
    matches!((first.canonicalize(), second.canonicalize()), (Ok(first), Ok(second)) if first == second)
}

fn copy(from: &Path, to: &Path, cut: Option<Cut>) -> Result<()> {
    let mut bytes = fs::read(from)?;
    if let Some(cut) = cut.filter(|_| !bytes.contains(&0)) {
        bytes = redact::script(&String::from_utf8_lossy(&bytes), cut).into();
    }
    fs::create_dir_all(to.with_file_name(""))?;
    fs::write(to, bytes)?;
    let is_executable = fs::metadata(from)?.permissions().mode() & 0o111 != 0;
    Ok(fs::set_permissions(to, fs::Permissions::from_mode(if is_executable { 0o755 } else { 0o644 }))?)
}
