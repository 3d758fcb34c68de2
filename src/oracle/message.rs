//! The line of a log that says what went wrong, without whatever changes as a module shrinks.

use std::sync::LazyLock;

use regex::{Captures, Regex};

const LONGEST: usize = 300;

fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

/// Progress, advice and frames, which say nothing about the cause.
static NOISE: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?x) ^(Compilation\ from\ IR | Build\ (succeeded|failed) | Command\ was: | PLEASE\ submit | Stack\ dump
          | \d+\.\s | \[\d+\]: | \#\d+\s | \[\d+\ bytes\ of\ output | (?i:warning|note|remark)\b ) | :\ (warning|note):",
    )
});

/// A check that failed, with its own words for which one it is.
static FAILED_CHECK: LazyLock<Regex> = LazyLock::new(|| {
    compile(r"(?i)assert(ion)?\b.*(fail|:)|UNREACHABLE executed|LLVM ERROR|panicked at|^what\(\):|runtime error:")
});

/// Last words that many bugs share.
static LAST_WORDS: LazyLock<Regex> =
    LazyLock::new(|| compile(r"Internal Compiler Error: |^terminate called|ERROR: \w+Sanitizer|stack smashing"));

static ERROR: LazyLock<Regex> = LazyLock::new(|| compile(r"(?i)\b(error|fatal)\b[^:]{0,20}:|exception\b"));
static COMPLAINT: LazyLock<Regex> =
    LazyLock::new(|| compile(r"(?i)error|fail|invalid|unsupported|unknown|cannot|can't|not supported|undefined"));

static COLOUR: LazyLock<Regex> = LazyLock::new(|| compile(r"\x1b\[[0-9;]*[A-Za-z]"));

/// `program: folder/file:line: function: Assertion ...`, as the C library prints it.
static C_ASSERTION: LazyLock<Regex> = LazyLock::new(|| compile(r"([^\s/:]+:\d+): (.*?): Assertion [`'](.*)' failed"));
static FUNCTION_NAME: LazyLock<Regex> = LazyLock::new(|| compile(r"([\w:~]+)\("));

static VOLATILE: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r#"(?x) (?:[\w.~+-]*/)*(?<source>[\w+-]+\.(?:c|cc|cpp|h|hpp|inc|rs):\d+)
          | (?<code>\b(?i:opcode|op|capability|decoration|builtin|code|status|class|model|mode|width)\b[\ :=(\#]*-?(?:0x[[:xdigit:]]+|\d+))
          | (?<path>(?:\B[.~]*/[\w.+-]+)(?:/[\w.+-]+)+)
          | (?<id>(?:\d+\[)?[%@](?:"[^"]*"|[\w.$]+)\]?)
          | (?<address>\b0x[[:xdigit:]]+\b|\b[[:xdigit:]]{16,}\b)
          | \b(?<prefix>_|V|t|BB_?)?(?<number>\d+)\b
          | \w+"#,
    )
});

fn lines(log: &str) -> Vec<String> {
    let plain = COLOUR.replace_all(log, "");
    plain.lines().map(str::trim).filter(|line| !line.is_empty() && !NOISE.is_match(line)).map(String::from).collect()
}

/// The first line that matches, with the next one if it ends in a colon.
fn find(lines: &[String], pattern: &Regex) -> Option<String> {
    let at = lines.iter().position(|line| pattern.is_match(line))?;
    let end = if lines[at].ends_with(':') { lines.len().min(at + 2) } else { at + 1 };
    Some(lines[at..end].join(" "))
}

/// Why a module was refused.
pub fn error(log: &str, kernels: &[String]) -> Option<String> {
    let lines = lines(log);
    let line = find(&lines, &ERROR).or_else(|| find(&lines, &COMPLAINT)).or_else(|| lines.last().cloned())?;
    Some(normalise(&line, kernels))
}

/// The assertion or fatal error that ended a run.
pub fn failed_check(log: &str, kernels: &[String]) -> Option<String> {
    let line = find(&lines(log), &FAILED_CHECK)?;
    let Some(parts) = C_ASSERTION.captures(&line) else { return Some(normalise(&line, kernels)) };
    let function = FUNCTION_NAME.captures(&parts[2]).map_or(parts[2].into(), |name| name[1].to_string());
    Some(shorten(format!("assertion in {function} ({}): {}", &parts[1], &parts[3])))
}

/// Whether a failed check belongs to a helper such as `llvm::cast` or `vector::at`, which any bug can trip.
pub fn is_shared(check: &str) -> bool {
    static SHARED: LazyLock<Regex> =
        LazyLock::new(|| compile(r"^what\(\):|\b(llvm|std)::.*\.h:\d+\)|\.h:\d+: .*\bstd::"));
    SHARED.is_match(check)
}

pub fn last_words(log: &str, kernels: &[String]) -> Option<String> {
    find(&lines(log), &LAST_WORDS).map(|line| normalise(&line, kernels))
}

/// Drops ids, addresses, paths, counts and kernels' names. Source lines and numbers that name an opcode stay.
pub fn normalise(line: &str, kernels: &[String]) -> String {
    let mut line = line.trim_start_matches("error: ").to_string();
    for kernel in kernels.iter().filter(|kernel| !kernel.is_empty()) {
        for (before, after) in [("'", "'"), ("`", "'"), ("\"", "\""), ("kernel ", ""), ("function ", "")] {
            line = line.replace(&format!("{before}{kernel}{after}"), &format!("{before}<kernel>{after}"));
        }
    }
    let line = VOLATILE.replace_all(&line, |found: &Captures| {
        let has = |group| found.name(group).is_some();
        match found.name("source") {
            Some(source) => source.as_str().into(),
            None if has("path") => "<path>".into(),
            None if has("id") => "<id>".into(),
            None if has("address") => "<address>".into(),
            None if has("number") => format!("{}N", found.name("prefix").map_or("", |prefix| prefix.as_str())),
            None => found[0].to_string(),
        }
    });
    shorten(
        line.split(|c: char| c.is_whitespace() || c.is_control())
            .filter(|word| !word.is_empty())
            .collect::<Vec<_>>()
            .join(" "),
    )
}

fn shorten(line: String) -> String {
    match line.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{}...", &line[..end]),
        None => line,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_loses_what_shrinking_changes_and_keeps_the_rest() {
        let cases = [
            (
                "Compilation from IR\nerror: IGC: \ninternal compiler error\nBuild failed",
                "IGC: internal compiler error",
            ),
            ("error: line 12: ID '7[%sum]' at 0x7ffe10 in /tmp/a1/b.spv", "line N: ID '<id>' at <address> in <path>"),
            (
                "warning: error: no\nerror: in kernel 'blur': i48 and/or opcode 6117",
                "in kernel '<kernel>': i48 and/or opcode 6117",
            ),
            ("\x1b[31mERROR:\x1b[0m 0:31: '_45' : undeclared", "ERROR: N:N: '_N' : undeclared"),
            ("reading\nbad operand [Src: ../lib/Reader.cpp:88]\n", "bad operand [Src: Reader.cpp:88]"),
        ];
        for (log, expected) in cases {
            assert_eq!(error(log, &["blur".into()]).as_deref(), Some(expected));
        }
        assert_eq!(error("Compilation from IR - skipping loading of FCL\n", &[]), None);
    }

    #[test]
    fn an_assertion_keeps_its_place_and_condition() {
        let log = "cc: ./lib/Value.h:27: virtual void ns::Null::check(int) const: Assertion `n == 3' failed.\n";
        assert_eq!(failed_check(log, &[]).unwrap(), "assertion in ns::Null::check (Value.h:27): n == 3");
    }
}
