//! The line of a log that says what went wrong, without whatever changes as a module shrinks.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::crash::SITE_FRAMES;
use crate::process::TRACED_HEADING;

const LONGEST: usize = 300;
pub const IN_SOME_KERNEL: &str = "in kernel '<kernel>'";

fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

/// Progress, advice and frames, which say nothing about the cause.
static NOISE: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?x) ^(Compilation\ from\ IR | Build\ (succeeded|failed) | Command\ was: | (?i:please)\ (submit|report|file)
          | Stack\ dump | \d+\.\s | \[\d+\]: | \#\d+\s | \[\d+\ bytes\ of\ output | (?i:warning|note|remark)\b ) | :\ (warning|note):
          | ^in\ (file|function|kernel):",
    )
});

/// A check that failed, with its own words for which one it is.
static FAILED_CHECK: LazyLock<Regex> = LazyLock::new(|| {
    let worded = r"UNREACHABLE executed|LLVM ERROR|panicked at|^what\(\):|runtime error:|\] Check failed: ";
    compile(&format!(r"(?i)assert(ion)?\b.*(fail|:)|{worded}"))
});

/// How LLVM's verifiers end a run, whatever they found, and how they word a finding among the code that they print.
static VERIFIER_FAILED: LazyLock<Regex> =
    LazyLock::new(|| compile(r"LLVM ERROR: (Broken \w+ found|Found \d+ machine code error)"));
static VERIFIER_FINDING: LazyLock<Regex> = LazyLock::new(|| compile(r"^([A-Z]\S* |\*\*\* Bad machine code)"));

/// Last words that many bugs share.
static LAST_WORDS: LazyLock<Regex> =
    LazyLock::new(|| compile(r"Internal Compiler Error: |^terminate called|ERROR: \w+Sanitizer|stack smashing"));

/// What the C library, a shell and our tracer say of an abort. Damage to one heap reads differently from run to run.
static ABORT_REPORT: LazyLock<Regex> = LazyLock::new(|| {
    let heap = r"^\w+\(\): |double free|^corrupted |^malloc_|^Fatal glibc";
    compile(&format!(r"{heap}|\bAborted\b|dumped core|^{TRACED_HEADING}|\[0x[[:xdigit:]]+\]$|^\d+ +\S+ +0x"))
});

/// The frames in the traceback of a compiler that is written in Python, on the JVM or .NET, in JavaScript or in Go.
static PYTHON_FRAME: LazyLock<Regex> = LazyLock::new(|| compile(r#"^File "(?:.*/)?(.*)", line (\d+), in (.+)$"#));
static FRAME: LazyLock<Regex> =
    LazyLock::new(|| compile(r"^(?:at .*?|/.*?)([\w$.-]+\.(?:java|kt|scala|cs|[cm]?js|ts|go):(?:line )?\d+)"));
/// Frames of a language's own library, in which any bug can end.
static LIBRARY_FRAME: LazyLock<Regex> = LazyLock::new(|| {
    compile(r#"^at (java|jdk|kotlin|scala)\.|^File ".*/lib/python[\d.]+/(\w+/)?\w+\.py"|/src/runtime/"#)
});
/// What parts the tracebacks of an exception and of the one that it wraps.
static CHAIN: LazyLock<Regex> =
    LazyLock::new(|| compile(r"^(Caused by: |The above exception was|During handling of the above)"));

/// A place in the user's source, which goes when the module loses its debug information.
static SOURCE_POSITION: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?x) \(in\ file:\ [^()]*\)
          | (?:\b(?:at|in)\ )? (?: [^\s:'`(]+:\d+:\d+ | [^\s:'`(]+\.\w+\(\d+(?:,\d+)?\)
                                | [^\s:'`(]+\.(?:cl|[gh]lsl|wgsl|vert|frag|comp):\d+ ):?\ ?
          | ^[^\s:]+\.\w+:\d+:\ (?<error>error:)",
    )
});

/// A place that is in the compiler's source, as the words before it show.
static OWN_POSITION: LazyLock<Regex> = LazyLock::new(|| {
    compile(r"(?i)(internal (compiler )?error|assertion( failed)?|unreachable):? (at|in) \S+\.(c|cc|cpp|h|hpp|rs):\d")
});

static ERROR: LazyLock<Regex> = LazyLock::new(|| compile(r"(?i)\b(error|fatal)\b[^:]{0,20}:|exception\b"));
static COMPLAINT: LazyLock<Regex> =
    LazyLock::new(|| compile(r"(?i)error|fail|invalid|unsupported|unknown|cannot|can't|not supported|undefined"));

static COLOUR: LazyLock<Regex> = LazyLock::new(|| compile(r"\x1b\[[0-9;]*[A-Za-z]"));
/// As loggers print it, with or without the date.
static TIME_OF_DAY: LazyLock<Regex> = LazyLock::new(|| {
    let time = r"(?:\d{4}[-/]\d\d[-/]\d\d[T ]|^[IWEF]\d{4} |\b)\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?";
    compile(&format!(r"(?m)(?:\[{time}\]|{time}) ?"))
});

/// `program: folder/file:line: function: Assertion ...`, as the C library prints it.
static C_ASSERTION: LazyLock<Regex> = LazyLock::new(|| compile(r"([^\s/:]+:\d+): (.*?): Assertion [`'](.*)' failed"));
static FUNCTION_NAME: LazyLock<Regex> = LazyLock::new(|| compile(r"([\w:~]+)\("));

static VOLATILE: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r#"(?x) (?:[\w.~+-]*/)*(?<source>[\w+-]+\.(?:c|cc|cpp|h|hpp|inc|rs):\d+)
          | (?<code>\b(?i:opcode|op|capability|decoration|builtin|intrinsic|code|status|class|model|mode|width
                |simd|addr(?:ess\ )?space)\b[\ :=(\#]*-?(?:0x[[:xdigit:]]+|\d+) | \b(?i:error)\ \#?\d+:)
          | (?<shape><(?:\d+\ x\ )+ | \b(?i:vector\ (?:of|size|length)|lanes)[\ :=]+\d+
              | \b(?i:vec|vector)<(?:\w+,\ ?)?\d+\b | \b\d+[\ -](?:component|element|lane|bit)s?\b)
          | (?<path>(?:\B[.~]*/[\w.+-]+)(?:/[\w.+-]+)+)
          | (?<id>(?:\d+\[)?[%@](?:"[^"]*"|[\w.$]+)\]?)
          | (?<address>\b0x[[:xdigit:]]+\b|\b[[:xdigit:]]{16,}\b)
          | \b(?<prefix>[a-z]*_|[VvRrt]|(?:BB|bb)_?|v?reg|te?mp|id|block|label)?
              (?<number>\d+(?:\.\d+)?)(?:[mnuµ]?s|[kKMG]i?B)?\b
          | \w+"#,
    )
});

fn lines(log: &str) -> Vec<String> {
    let plain = COLOUR.replace_all(log, "");
    let plain = TIME_OF_DAY.replace_all(&plain, "");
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
    if let Some(traceback) = tracebacks(&lines, kernels) {
        return Some(traceback);
    }
    if lines.iter().any(|line| line.contains("panicked at")) {
        return failed_check(log, kernels);
    }
    let read = |line: &str| diagnostic(line, kernels);
    let first = find(&lines, &ERROR).or_else(|| find(&lines, &COMPLAINT)).or_else(|| lines.last().cloned())?;
    let joined = |cause| {
        shorten([Some(first.clone()), cause].iter().flatten().map(|line| read(line)).collect::<Vec<_>>().join("; "))
    };
    let chained = lines.iter().rposition(|line| line.starts_with("Caused by")).and_then(|at| lines[at..].last());
    if chained.is_some() || !is_generic(&read(&first)) {
        return Some(joined(chained.filter(|cause| **cause != first).cloned()));
    }
    // The cause is on another line: an error or a complaint if there is one, or else the line after or before.
    let at = lines.iter().position(|line| first.starts_with(line)).unwrap_or(0);
    let nearest_first = lines[at + 1..].iter().chain(lines[..at].iter().rev());
    let telling: Vec<_> = nearest_first.filter(|line| !is_generic(&read(line))).cloned().collect();
    let cause = find(&telling, &ERROR).or_else(|| find(&telling, &COMPLAINT)).or_else(|| telling.first().cloned());
    Some(joined(cause))
}

/// Whether a normalised message says only that something failed.
pub fn is_generic(message: &str) -> bool {
    const WORDS: &str = "a abort aborted aborting above an back backend build candidate code codegen compilation compile \
        compiler compiling could details due during end error errors exception exit exited failed failure fatal file for \
        generated generation igc in input internal kernel message module n no not occurred of path previous program see \
        shader spir spirv spv status terminated the to translation unable unexpected unknown v while with";
    let mut words = message.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
    words.all(|word| WORDS.split(' ').any(|generic| word.eq_ignore_ascii_case(generic)))
}

/// The first and the last exception of a chain, since one that wraps others reads the same for every bug.
fn tracebacks(lines: &[String], kernels: &[String]) -> Option<String> {
    let mut chain = lines.chunk_by(|_, next| !CHAIN.is_match(next)).filter_map(|part| traceback(part, kernels));
    Some([chain.next()?].into_iter().chain(chain.next_back()).collect::<Vec<_>>().join("; "))
}

/// The exception of an interpreted or managed compiler, with the innermost frames of its traceback.
fn traceback(lines: &[String], kernels: &[String]) -> Option<String> {
    let is_own = |line: &&String| !LIBRARY_FRAME.is_match(line);
    static EXCEPTION: LazyLock<Regex> = LazyLock::new(|| compile(r"^[A-Za-z_][\w.]*(: |$)"));
    let (exception, frames): (_, Vec<_>) = match lines.iter().rposition(|line| PYTHON_FRAME.is_match(line)) {
        Some(last) => {
            let frames = lines[..=last].iter().rev().filter(is_own).filter_map(|line| PYTHON_FRAME.captures(line));
            let frames = frames.map(|frame| format!("{} ({}:{})", &frame[3], &frame[1], &frame[2]));
            (lines[last + 1..].iter().rfind(|line| EXCEPTION.is_match(line))?, frames.take(SITE_FRAMES).collect())
        }
        None => {
            let first = lines.iter().position(|line| FRAME.is_match(line))?;
            let frames =
                lines[first..].iter().filter(is_own).filter_map(|line| Some(FRAME.captures(line)?[1].to_string()));
            let is_cause = |line: &&String| {
                is_own(line)
                    && (line.starts_with("panic: ")
                        || line.contains("Error")
                        || line.contains("Exception")
                        || ERROR.is_match(line))
            };
            (lines[..first].iter().rfind(is_cause)?, frames.take(SITE_FRAMES).collect())
        }
    };
    Some(format!("{} in {}", diagnostic(exception, kernels), shorten(frames.join(" < "))))
}

/// A message about the user's program, normalised and with no position in its source.
fn diagnostic(line: &str, kernels: &[String]) -> String {
    if OWN_POSITION.is_match(line) {
        return normalise(line, kernels);
    }
    normalise(&SOURCE_POSITION.replace_all(line, "$error"), kernels)
}

/// The last thing that a compiler said of its own accord before it aborted.
pub fn before_abort(log: &str, kernels: &[String]) -> Option<String> {
    let lines = lines(log);
    let own = lines.iter().take_while(|line| !LAST_WORDS.is_match(line)).filter(|line| !ABORT_REPORT.is_match(line));
    own.collect::<Vec<_>>().into_iter().rev().map(|line| diagnostic(line, kernels)).find(|line| !is_generic(line))
}

/// The assertion or fatal error that ended a run.
pub fn failed_check(log: &str, kernels: &[String]) -> Option<String> {
    let lines = lines(log);
    let line = find(&lines, &FAILED_CHECK)?;
    if VERIFIER_FAILED.is_match(&line)
        && let Some(finding) =
            lines.iter().take_while(|other| **other != line).filter(|other| VERIFIER_FINDING.is_match(other)).last()
    {
        return Some(diagnostic(&format!("{line} {finding}"), kernels));
    }
    let Some(parts) = C_ASSERTION.captures(&line) else {
        // Only LLVM's fatal errors give a position in the user's source. The others give one in the compiler's.
        return Some(if line.contains("LLVM ERROR") { diagnostic(&line, kernels) } else { normalise(&line, kernels) });
    };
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

/// Drops ids, addresses, paths, counts and kernels' names. The compiler's own source lines, a type's shape and numbers
/// that name an opcode stay.
pub fn normalise(line: &str, kernels: &[String]) -> String {
    let mut line = line.trim_start_matches("error: ").to_string();
    // IGC gives a kernel's name demangled.
    static IN_KERNEL: LazyLock<Regex> = LazyLock::new(|| compile(r"\bin kernel '[^']*'"));
    line = IN_KERNEL.replace_all(&line, IN_SOME_KERNEL).into_owned();
    for kernel in kernels.iter().filter(|kernel| !kernel.is_empty()) {
        for (before, after) in [("'", "'"), ("`", "'"), ("\"", "\""), ("kernel ", ""), ("function ", "")] {
            line = line.replace(&format!("{before}{kernel}{after}"), &format!("{before}<kernel>{after}"));
        }
    }
    let line = VOLATILE.replace_all(&line, |found: &Captures| {
        let has = |group| found.name(group).is_some();
        let text = |group| found.name(group).map_or("", |part| part.as_str());
        match found.name("source") {
            Some(source) => source.as_str().into(),
            None if has("path") => "<path>".into(),
            None if has("id") => "<id>".into(),
            None if has("address") => "<address>".into(),
            None if has("number") => format!("{}N", text("prefix")),
            None => found[0].to_string(),
        }
    });
    static ONE_ERROR: LazyLock<Regex> = LazyLock::new(|| compile(r"\b(?:with|to|Found) N (?:\w+ ){0,2}error\b"));
    let line = ONE_ERROR.replace_all(&line, "${0}s");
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
                "warning: error: no\nerror: in kernel 'ns::blur': i48 and/or opcode 6117",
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
    fn two_bugs_read_differently_in_each_compilers_style() {
        let styles = [
            "thread 'main' (77) panicked at src/SITE.rs:10:5:\ncalled `Option::unwrap()` on a `None` value\nnote: run with",
            "error: internal error\nthread 'main' panicked at 'no value', src/SITE.rs:10:5",
            "Traceback (most recent call last):\n  File \"/a/cc.py\", line 9, in SITE\n    {}[7]\n    ~~^^^\nKeyError: 7",
            "Exception in thread \"main\" java.lang.NullPointerException\n\tat a.B.run(SITE.java:3)\n\tat a.M.main(M.java:8)",
            "TypeError: x is undefined\n    at run (/a/SITE.js:3:9)\n    at main (/a/main.js:8:1)",
            "panic: runtime error: index out of range [5]\n\ngoroutine 1 [running]:\nmain.f()\n\t/a/SITE.go:12 +0x1d",
            "error: compilation failed\nSITE failed",
            "Error: cannot emit the binary\n\nCaused by:\n    0: in a pass\n    1: SITE gave up",
            "gave up in SITE\nfatal error: compilation terminated with 1 error",
            "gave up in SITE\nerror: internal compiler error\nPlease report this bug.",
            "internal compiler error at src/SITE.cpp:120:5",
            "a.PassException: no\n\tat a.P.run(P.java:3)\n\tat a.P.all(P.java:9)\n\tat a.M.main(M.java:8)\n\
             Caused by: java.lang.NullPointerException\n\tat a.B.run(SITE.java:3)\n\t... 3 more",
            "java.lang.IndexOutOfBoundsException: 3\n\tat java.base/a.P.a(P.java:1)\n\tat java.base/a.P.b(P.java:2)\n\
             \tat java.base/java.util.ArrayList.get(ArrayList.java:4)\n\tat a.B.run(SITE.java:3)",
            "  File \"cc.py\", line 3, in SITE\nKeyError: 7\n\nThe above exception was the direct cause of the following \
             exception:\n\n  File \"cc.py\", line 9, in a\n  File \"cc.py\", line 8, in b\n  File \"cc.py\", line 7, in c\nFailed: no",
            "Unhandled exception. System.NullReferenceException: no\n   at Cc.Run() in /src/SITE.cs:line 12",
        ];
        for style in styles {
            let [one, other] = ["allocate", "lower"].map(|site| error(&style.replace("SITE", site), &[]).unwrap());
            assert!(one.contains("allocate") && other.contains("lower") && !is_generic(&one), "{one}");
        }
        assert_eq!(error("error: no <3 x i16> %7 after 12 tries", &[]).unwrap(), "no <3 x i16> <id> after N tries");
        assert!(is_generic("IGC: internal compiler error") && is_generic("status 245 with no message"));
    }

    #[test]
    fn a_number_stays_only_if_it_names_the_bug() {
        let differs = |style: &str| {
            let [one, other] = ["16", "32"].map(|number| error(&style.replace('#', number), &[]).unwrap());
            one != other
        };
        for style in ["error 40#: no", "error: no vec<#, f32>", "error: no address space #", "error: no i#"] {
            assert!(differs(style), "{style}");
        }
        let passing = [
            "[2026-12-#T00:31:#Z ERROR cc] no xor",
            "error: gave up after #ms (1.#s in all) and #KB",
            "error: cannot spill vreg# or r# for ssa_# in bb#",
        ];
        for style in passing {
            assert!(!differs(style), "{style}");
        }
        let counted = |count| error(&format!("no xor\nerror: compilation failed with {count}"), &[]);
        assert_eq!(counted("1 error"), counted("3 errors"));
    }

    #[test]
    fn a_verifiers_fatal_error_keeps_what_it_found() {
        let log =
            "Reading k\nPHI nodes not grouped!\n  %5 = phi i32\nlabel %2\nLLVM ERROR: Broken module found, aborted!";
        assert_eq!(failed_check(log, &[]).unwrap(), "LLVM ERROR: Broken module found, aborted! PHI nodes not grouped!");
        let log = "*** Bad machine code: no def ***\n- function: k\nLLVM ERROR: Found 2 machine code errors.";
        assert!(failed_check(log, &[]).unwrap().ends_with("Bad machine code: no def ***"));
    }

    #[test]
    fn a_position_in_the_users_source_makes_no_difference() {
        let logs = [
            "error: no doubles",
            "error: /home/a/main.cpp:12:3: no doubles",
            "error: <unknown>:0:0: no doubles",
            "main.cpp:120:7: error: no doubles",
            "main.c:120: error: no doubles",
            "main.hlsl(12,4): error: no doubles",
            "error: no doubles at k.cl:4",
            "error: shader.frag:12: no doubles",
            "error: no doubles\nin file: k.cl:4",
            "error: no doubles (in file: k.cl:0)",
        ];
        for log in logs {
            assert_eq!(error(log, &[]).unwrap(), "no doubles", "{log}");
        }
    }

    #[test]
    fn the_sentence_before_an_abort_is_the_compilers_own() {
        let log = "reading\nguard: bad format. Aborting.\nCompilation from IR\nIGC: Internal Compiler Error: Abnormal termination";
        assert_eq!(before_abort(log, &[]).unwrap(), "guard: bad format. Aborting.");
        assert_eq!(before_abort("free(): invalid pointer\nAborted (core dumped)\n/l/x.so(+0x1)[0x7f01]", &[]), None);
    }

    #[test]
    fn an_assertion_keeps_its_place_and_condition() {
        let log = "cc: ./lib/Value.h:27: virtual void ns::Null::check(int) const: Assertion `n == 3' failed.\n";
        assert_eq!(failed_check(log, &[]).unwrap(), "assertion in ns::Null::check (Value.h:27): n == 3");
    }
}
