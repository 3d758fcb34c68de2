//! The programs that a user's command stands on, as far as reading it can tell.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use regex::{Captures, Regex};

use super::Variable;
use crate::process::{Command, find_program, lock};

const SCRIPT_EXTENSIONS: [&str; 6] = ["sh", "bash", "py", "pl", "rb", "js"];
const LONGEST_SCRIPT: u64 = 1 << 16;
/// A script, the wrapper that it calls, and the compiler behind that.
const DEPTH: usize = 3;
const MOST_FOLDERS: usize = 16;

/// Programs and scripts among the words, and those that the scripts name in turn.
/// Other files are left out, since a command may well write to them.
pub fn behind(words: &[OsString]) -> BTreeSet<PathBuf> {
    let mut found = BTreeSet::new();
    let mut level: BTreeSet<PathBuf> = words.iter().filter_map(|word| program(Path::new(word))).collect();
    level.extend(words.iter().flat_map(|word| named_in(&word.to_string_lossy(), Path::new("."))));
    for _ in 0..DEPTH {
        found.extend(level.iter().cloned());
        level = level.iter().flat_map(|script| called_by(script)).filter(|path| !found.contains(path)).collect();
    }
    found
}

/// The shared libraries that the loader would give these programs, in which a compiler often has all its code.
pub fn libraries<'a>(programs: impl Iterator<Item = &'a Path>, env: &[Variable]) -> BTreeSet<PathBuf> {
    type Question = (PathBuf, Vec<Variable>);
    static KNOWN: Mutex<BTreeMap<Question, Vec<PathBuf>>> = Mutex::new(BTreeMap::new());
    let env: Vec<_> = env.iter().filter(|(name, _)| name == "LD_LIBRARY_PATH").cloned().collect();
    let ask_loader = |(program, env): &Question| {
        let mut ldd = Command::new("ldd");
        let listed = ldd.arg(program).envs(env.iter().cloned()).timeout(Duration::from_secs(60)).run();
        let path = |line: &str| Some(line.split_once(" => ")?.1.rsplit_once(" (0x")?.0.into());
        listed.map(|listed| listed.text().lines().filter_map(path).collect()).unwrap_or_default()
    };
    let is_elf = |program: &&Path| {
        let mut magic = [0; 4];
        File::open(program).and_then(|mut file| file.read_exact(&mut magic)).is_ok() && magic == *b"\x7fELF"
    };
    let mut known = lock(&KNOWN);
    let of = |program: &Path| known.entry((program.into(), env.clone())).or_insert_with_key(ask_loader).clone();
    programs.filter(is_elf).flat_map(of).collect()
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

/// A script builds paths from parts, so a word is also looked for in the script's own `folder`, as for
/// `"$here/helper.py"`, and in each folder that the script names, as for `cd build` or `PATH=/opt/igc:$PATH`.
fn named_in(text: &str, folder: &Path) -> Vec<PathBuf> {
    let code = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let lines: Vec<_> = code.flat_map(|line| [line.replace(":-", " "), with_variables(line)]).collect();
    let words: BTreeSet<&str> =
        lines.iter().flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && !"/._+-".contains(c))).collect();
    let is_folder = |word: &&&str| word.contains(char::is_alphanumeric) && Path::new(word).is_dir();
    let named_folders: Vec<_> = words.iter().filter(is_folder).take(MOST_FOLDERS).map(Path::new).collect();
    let mut paths: Vec<PathBuf> = Vec::new();
    for word in &words {
        let tails: Vec<&str> = word.match_indices('/').map(|(at, _)| word[at..].trim_start_matches('/')).collect();
        paths.push(word.into());
        paths.extend(tails.iter().map(|tail| folder.join(tail)));
        paths.extend(named_folders.iter().flat_map(|named| tails.iter().chain([word]).map(|tail| named.join(tail))));
    }
    paths.iter().filter_map(|path| program(path)).collect()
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
