//! The programs that a user's command stands on, as far as reading it can tell.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::ocloc;
use crate::process::find_program;

const SCRIPT_EXTENSIONS: [&str; 6] = ["sh", "bash", "py", "pl", "rb", "js"];
const LONGEST_SCRIPT: u64 = 1 << 16;
/// A script, the wrapper that it calls, and the compiler behind that.
const DEPTH: usize = 3;

/// Programs and scripts among the words, those that the scripts name in turn, and IGC behind any ocloc.
/// Other files are left out, since a command may well write to them.
pub fn behind(words: &[OsString], env: &[(String, String)]) -> Vec<PathBuf> {
    let mut found = BTreeSet::new();
    let mut level: BTreeSet<PathBuf> = words.iter().filter_map(|word| program(Path::new(word))).collect();
    level.extend(words.iter().flat_map(|word| named_in(&word.to_string_lossy(), Path::new("."))));
    for _ in 0..DEPTH {
        found.extend(level.iter().cloned());
        level = level.iter().flat_map(|script| called_by(script)).filter(|path| !found.contains(path)).collect();
    }
    let is_ocloc = |path: &&PathBuf| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"ocloc"));
    let libraries: Vec<PathBuf> = found.iter().filter(is_ocloc).flat_map(|path| ocloc::libraries(path, env)).collect();
    found.extend(libraries);
    found.into_iter().collect()
}

fn program(word: &Path) -> Option<PathBuf> {
    let is_script = word.extension().is_some_and(|extension| SCRIPT_EXTENSIONS.iter().any(|known| extension == *known));
    if is_script && word.is_file() { std::path::absolute(word).ok() } else { find_program(word).ok() }
}

fn called_by(script: &Path) -> Vec<PathBuf> {
    let mut bytes = Vec::new();
    let read = File::open(script).and_then(|file| file.take(LONGEST_SCRIPT).read_to_end(&mut bytes));
    if read.is_err() || bytes.contains(&0) {
        return Vec::new();
    }
    named_in(&String::from_utf8_lossy(&bytes), script.parent().unwrap_or(script))
}

/// A path may also be relative to the script's `folder`, as in `"$here/helper.py"`.
fn named_in(text: &str, folder: &Path) -> Vec<PathBuf> {
    let code = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let expanded: Vec<_> = code.clone().map(with_variables).collect();
    let lines = code.chain(expanded.iter().map(String::as_str));
    let words: BTreeSet<&str> =
        lines.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && !"/._+-".contains(c))).collect();
    let beside = |word: &str| program(&folder.join(word.rsplit_once('/')?.1));
    words.into_iter().filter_map(|word| program(Path::new(word)).or_else(|| beside(word))).collect()
}

/// With each variable that our environment sets in its place, as in `"$BUILD/bin/ocloc"` or `${OCLOC:-ocloc}`.
fn with_variables(line: &str) -> String {
    static VARIABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$(?:\{([A-Za-z]\w*)[^}]*\}|([A-Za-z]\w*))").expect("a valid pattern"));
    let value = |found: &Captures| {
        let (whole, [name]) = found.extract();
        std::env::var(name).unwrap_or_else(|_| whole.into())
    };
    VARIABLE.replace_all(line, value).into_owned()
}
