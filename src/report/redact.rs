//! Text without paths and macros. Nothing here asks what looks secret: of any word with folders in it, only a file's
//! name stays.

use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::input::untrusted::spelled_words;

/// Stands for a path that ends in no file's name.
const CUT: &str = "PATH";
const KNOWN_FOLDER: &str = "/_/_";
const SYSTEM_FOLDERS: [&str; 7] = ["/usr/", "/bin/", "/sbin/", "/lib/", "/etc/", "/dev/", "/proc/"];
/// These are the same on every machine.
const SHARED_PATHS: [&str; 7] = ["/dev/null", "/dev/stdout", "/dev/stderr", "/bin/sh", "I/O", "and/or", "n/a"];
const QUOTES: [(char, char); 8] =
    [('"', '"'), ('\'', '\''), ('`', '\''), ('`', '`'), ('‘', '’'), ('“', '”'), ('<', '>'), ('(', ')')];

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("it is fixed")
}

/// As Linux, Windows and URLs write one.
static SEPARATOR: LazyLock<Regex> = LazyLock::new(|| regex(r"/|%2[fF]|%5[cC]|\\+[\w.$]"));
static HAS_FOLDERS: LazyLock<Regex> =
    LazyLock::new(|| regex(r"[^/*]/|/[^/*=]|%2[fF]|%5[cC]|(?:\w|[A-Za-z]:|\.|^\\)\\+[\w.$]{2}"));
static ROOTED: LazyLock<Regex> = LazyLock::new(|| regex(r"^(?:[/~$%]|\.\.?[/\\]|[A-Za-z]:[/\\]|\\\\|\w+://)"));
/// A run of what may be in a path. An escaped space and an apostrophe between letters are.
static WORD: LazyLock<Regex> = LazyLock::new(|| regex(r#"(?:\\ |\w'\w|[^\s"'`‘’“”<>()])+"#));
/// What comes before a path in the same word.
static FLAG: LazyLock<Regex> = LazyLock::new(|| regex(r"^(?:-[ILo]|-*\w[\w-]*=|\[)"));

/// A log, a message or a version.
pub fn text(text: &str) -> String {
    static COLOUR: LazyLock<Regex> = LazyLock::new(|| regex(r"\x1b\[[0-9;]*[A-Za-z]"));
    let mut text = COLOUR.replace_all(text, "").into_owned();
    // Where a path ends in a folder with a space or a dot, only knowing the folder tells how far it goes.
    for folder in std::env::current_dir().into_iter().chain(std::env::home_dir()).filter(|path| path.parent().is_some())
    {
        text = text.replace(&*folder.to_string_lossy(), KNOWN_FOLDER);
    }
    without_macros(&text).split_inclusive('\n').map(line).collect()
}

fn line(line: &str) -> String {
    static MORE_WORDS: LazyLock<Regex> = LazyLock::new(|| regex(r"^(?: +\w[\w.&+-]*)*"));
    let words: Vec<_> = WORD.find_iter(line).collect();
    let has_folders = |word: &str| {
        let word = word.trim_end_matches(['.', ',', ':', ';']);
        let is_ratio = word.split('/').all(|part| part.parse::<f64>().is_ok());
        HAS_FOLDERS.is_match(word) && !is_ratio && !SHARED_PATHS.contains(&word)
    };
    let flag_length = |word: &str| FLAG.find(word).map_or(0, |flag| flag.end());
    let is_rooted = |word: &regex::Match| {
        ROOTED.is_match(&word.as_str()[flag_length(word.as_str())..]) && !line[..word.start()].ends_with(')')
    };
    let mut paths = words.iter().filter(|word| has_folders(word.as_str())).peekable();
    let (mut cut, mut done) = (String::new(), 0);
    while let Some(first) = paths.next() {
        let (mut start, mut end) = (first.start() + flag_length(first.as_str()), first.end());
        if let Some((opening, closing)) = quotes_around(line, done, start, end) {
            (start, end) = (if is_rooted(first) { start } else { opening }, closing);
        } else {
            // A path may hold spaces, so one that has no root of its own is taken for the rest of the one before.
            while let Some(rest) = paths.next_if(|next| !is_rooted(next)) {
                end = rest.end();
            }
            if is_rooted(first) && may_go_on(&line[start..end]) {
                end += MORE_WORDS.find(&line[end..]).map_or(0, |more| more.end());
            }
        }
        while let Some(inside) = paths.next_if(|next| next.start() < end) {
            end = end.max(inside.end());
        }
        cut += &line[done..start];
        cut += &file_name(&line[start..end]);
        done = end;
    }
    cut + &line[done..]
}

/// Whether the words after it may be the rest of a folder's name.
fn may_go_on(path: &str) -> bool {
    file_name(path) == CUT && !path.ends_with(KNOWN_FOLDER) && !Path::new(path).exists()
}

/// What lies between the nearest quotes around `start..end`, if they open after `from`.
fn quotes_around(line: &str, from: usize, start: usize, end: usize) -> Option<(usize, usize)> {
    let (at, mark) = line[from..start].char_indices().rfind(|&(_, c)| QUOTES.iter().any(|&(a, b)| c == a || c == b))?;
    let (before, opening) = (line[..from + at].chars().next_back(), from + at + mark.len_utf8());
    let opens = !before.is_some_and(char::is_alphanumeric) && !line[opening..].starts_with([' ', ':', ',']);
    let closing = line[end..].find(|c| QUOTES.contains(&(mark, c)))?;
    opens.then_some((opening, end + closing))
}

/// The last part of a path with any line number, if it is a file's.
fn file_name(path: &str) -> String {
    static FILE: LazyLock<Regex> = LazyLock::new(|| regex(r"^([\w.+-]*\.[\w+]+|[\w.+-]+)((?::[0-9]+)*[.,:;\]]*)$"));
    static HOME: LazyLock<Regex> = LazyLock::new(|| regex(r"(?i)\b(?:home|users)[/\\]+$"));
    let start = SEPARATOR.find_iter(path).last().map_or(0, |last| match last.as_str().rfind('\\') {
        Some(at) => last.start() + at + 1,
        None => last.end(),
    });
    let Some((_, [name, after])) = FILE.captures(&path[start..]).map(|found| found.extract()) else {
        return CUT.into();
    };
    let here = Path::new(&path[..start + name.len()]);
    let is_file = here.is_file() || name.trim_matches('.').contains('.') && !here.is_dir();
    format!("{}{after}", if is_file && !HOME.is_match(&path[..start]) { name } else { CUT })
}

/// Without `-D`, `-U` and `-I` and their values, however those are quoted.
pub fn without_macros(text: &str) -> String {
    static MACRO: LazyLock<Regex> = LazyLock::new(|| {
        let value = r#"(?:\\.|[^\s"'\\]|"(?:[^"\\\n]|\\.)*"\B|'[^'\n]*'\B)"#;
        let quoted = r#""-[DUI](?:[^"\\\n]|\\.)*"|'-[DUI][^'\n]*'"#;
        // As Python and JSON print a command.
        let listed = r#"["']-[DUI]["'], ?(?:"(?:[^"\\\n]|\\.)*"|'[^'\n]*')"#;
        regex(&format!(r#"(?m)(^|[\s"'`=,\[(])(?:{listed}|(?:{quoted}){value}*|-[DUI][ \t]*{value}+)"#))
    });
    MACRO.replace_all(text, "$1").into()
}

/// One word of a command, which still runs if its programs are on PATH.
pub fn word(word: &str) -> String {
    static RELATIVE: LazyLock<Regex> = LazyLock::new(|| regex(r"^\w[\w .+-]*(?:/[\w .+-]*)+$"));
    match Path::new(word) {
        path if path.is_absolute() && path.is_dir() => ".".into(),
        path if path.is_absolute() && path.is_file() => path.file_name().unwrap_or_default().to_string_lossy().into(),
        path if path.is_absolute() && !SHARED_PATHS.contains(&word) => file_name(word),
        _ if RELATIVE.is_match(word) && !word.contains(" -") => file_name(word),
        _ => text(word),
    }
}

/// How much is taken out of a script besides its comments. The more, the likelier its code breaks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cut {
    /// Macros, and whatever could be a path.
    Everything,
    MacrosAndRootedPaths,
    RootedPaths,
}

pub fn script(script: &str, cut: Cut) -> String {
    static INTERPRETER: LazyLock<Regex> = LazyLock::new(|| regex(r"^#! *(?:/usr)?/bin/[\w.]+(?: +[\w.-]+)*\s*$"));
    static ROOTED_PATH: LazyLock<Regex> = LazyLock::new(|| {
        let root = r#"(?:~|\.\.|\$\{?HOME\}?)?/[\w.@+-]"#;
        let (before, bare) = (r"(^|[\s=<>(:]|-[IL])", r#"(?:\\ |[^\s"'<>():;])*"#);
        regex(&format!(r#"{before}"({root}[^"]*)|{before}'({root}[^']*)|(^|[\s=<>(:"']|-[IL])({root}{bare})"#))
    });
    let cut_rooted = |found: &Captures| {
        let (whole, [_, path]) = found.extract();
        if is_private(path) { whole[..whole.len() - path.len()].to_owned() + &word(path) } else { whole.into() }
    };
    let clean = |(index, line): (usize, &str)| {
        if index == 0 && line.starts_with("#!") {
            return Some(if INTERPRETER.is_match(line) {
                line.into()
            } else {
                format!("#!/usr/bin/env {}", text(&line[2..]))
            });
        }
        let comment = spelled_words(line).into_iter().find(|word| word.starts_with('#'));
        let code = comment.map_or(line, |comment| &line[..comment.as_ptr().addr() - line.as_ptr().addr()]);
        let code = match cut {
            Cut::Everything => text(code),
            Cut::MacrosAndRootedPaths => without_macros(&ROOTED_PATH.replace_all(code, cut_rooted)),
            Cut::RootedPaths => ROOTED_PATH.replace_all(code, cut_rooted).into(),
        };
        (comment.is_none() || !code.trim().is_empty()).then_some(code)
    };
    script.lines().enumerate().filter_map(clean).map(|line| line + "\n").collect()
}

/// Not the system's, nor a pattern such as `/OpStore/`, nor the end of `"$(dirname "$0")"/helper`.
fn is_private(path: &str) -> bool {
    let top: String = path.split_inclusive('/').take(2).collect();
    let is_path = !path.starts_with('/') || Path::new(&top).is_dir() || path.matches('/').count() > 2;
    is_path && !SYSTEM_FOLDERS.contains(&top.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_in_any_spelling_becomes_its_file_name() {
        for (log, expected) in [
            ("at /srv/SECRET/a.cl:3:1: bad", "at a.cl:3:1: bad"),
            ("in \"/srv/Acme SECRET/my SECRET/a.cl\" and ‘SECRET SECRET/b.cl’.", "in \"a.cl\" and ‘b.cl’."),
            ("`/srv/SECRET/a.cl' </srv/SECRET/b.h> \x1b[1m/SECRET/c.cl:3: \x1b[0m", "`a.cl' <b.h> c.cl:3: "),
            ("/srv/Acme SECRET SECRET (SECRET)/a.cl:1 is bad", "a.cl:1 is bad"),
            ("no folder /srv/Acme SECRET: give up", "no folder PATH: give up"),
            (r"../SECRET/a.cl, C:\Users\SECRET\b.cl, \\SECRET\share\c.cl", "a.cl, b.cl, c.cl"),
            (r"SECRET\\src\\a.cl", "a.cl"),
            (r"/x/a\ SECRET/a.cl file:///SECRET/b.cl", "a.cl b.cl"),
            ("%2FSECRET%2Fa.cl", "a.cl"),
            ("cd /srv/SECRET; ~SECRET/ /home/a.SECRET '/srv/Acme SECRET'", "cd PATH; PATH PATH 'PATH'"),
            ("--out=/SECRET,a/b[SECRET]/a.o -L/SECRET/lib", "--out=a.o -LPATH"),
            ("[2]: /opt/SECRET/libigc.so.1(+0x48) [0x7f]", "[2]: libigc.so.1(+0x48) [0x7f]"),
            (r"I/O error 3/4 // a / b >/dev/null ^\d+$", r"I/O error 3/4 // a / b >/dev/null ^\d+$"),
        ] {
            assert_eq!(text(log), expected);
        }
    }

    #[test]
    fn a_macro_goes_however_it_is_quoted() {
        let options = r#"-g "-DA=1 + 2" -D B='c d' '-I/x y' -I /x/a\ b -DC="e \" f" -options "-DD=1 -w""#;
        assert_eq!(without_macros(options).split_whitespace().collect::<Vec<_>>(), ["-g", "-options"]);
        for log in ["Command '['cc', '-D', 'SECRET=1']' died", r#"["-I","SECRET"]"#, "[-DSECRET] (-DSECRET=1 -g)"] {
            assert!(!without_macros(log).contains("SECRET"), "{log}");
        }
    }

    #[test]
    fn a_script_loses_its_comments_and_paths() {
        let code = "#!/home/SECRET/bin/python3.11\n# SECRET\n\"$(dirname \"$0\")\"/has '/srv/A SECRET/a.cl' \"$#\" # SECRET\n\
                    sed s/a/b/ <~/SECRET/b.txt 2>/dev/null";
        let expected =
            "#!/usr/bin/env python3.11\n\"$(dirname \"$0\")\"/has 'a.cl' \"$#\" \nsed s/a/b/ <b.txt 2>/dev/null\n";
        assert_eq!(script(code, Cut::RootedPaths), expected);
        assert_eq!(
            script("/usr/bin/awk '/OpStore/ { exit }'\n", Cut::RootedPaths),
            "/usr/bin/awk '/OpStore/ { exit }'\n"
        );
        assert_eq!(script("cc -DSECRET=1 SECRET/a.cl", Cut::Everything), "cc  a.cl\n");
    }
}
