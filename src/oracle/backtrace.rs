//! The frames of a crash, from any of the ways that handlers print them.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::process::TRACED_HEADING;

/// A return address in terms that do not change from run to run.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Frame {
    /// The file name of the program or library. Empty if the handler printed a source line instead.
    pub library: String,
    pub place: Place,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Place {
    Function(String),
    Offset(u64),
}

static FORMATS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
    [
        // backtrace_symbols, as in ocloc: `[2]: /lib/libigc.so.1(symbol+0x2b) [0x7f..]`
        r"^(?:\[\d+\]: )?(?<library>[^(]*)\((?<symbol>[^()+\s]*)(?:\+(?:0x)?(?<offset>[[:xdigit:]]+))?\) ?\[0x[[:xdigit:]]+\]$",
        // LLVM and the sanitizers: `#2 0x7f.. function(int) (/lib/libLLVM.so+0xf5c1b1)`
        r"^#\d+ +0x[[:xdigit:]]+ +(?:in )?(?<symbol>.*?) *\((?<library>[^()]*)\+0x(?<offset>[[:xdigit:]]+)\)(?: \(BuildId.*)?$",
        // The same with debug information: `#2 0x7f.. function(int) file.cpp:12:3`
        r"^#\d+ +0x[[:xdigit:]]+ +(?:in )?(?<symbol>.+) (?<source>\S+:\d+)$",
        // LLVM with no symbolizer: `2  libLLVM.so 0x7f.. function(int) + 43`
        r"^\d+ +(?<library>\S+) +0x[[:xdigit:]]{8,}(?: (?<symbol>.*) \+ \d+)?$",
    ]
    .map(|pattern| Regex::new(pattern).expect("a valid pattern"))
});

/// The C and C++ run times, by library or, where they have debug information, by function or source folder.
static RUNTIME: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"^(libc[.-]|libpthread|libstdc\+\+|libc\+\+|libgcc_s|lib[atm]san|ld-linux|linux-vdso)|^(__\w+|_Unwind_\w+|raise|abort|gsignal)$|(^|/)(sysdeps|nptl|stdlib|intl|malloc|libio|assert|csu)/";
    Regex::new(pattern).expect("a valid pattern")
});

static HANDLER: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r"SafetyGuard|PrintStackTrace|RunSignalHandlers|SignalHandler|llvm_unreachable_internal|report_fatal_error";
    Regex::new(pattern).expect("a valid pattern")
});

/// A signal handler's own frames end at the C library's trampoline, within this many.
const HANDLER_DEPTH: usize = 5;

/// The first backtrace in the log, from the fault outwards, without the handler and the C run time.
pub fn frames(log: &str) -> Vec<Frame> {
    let traced = log.split_once(TRACED_HEADING).map(|(_, traced)| traced);
    let all: Vec<(Option<Frame>, bool)> = traced.unwrap_or(log).lines().filter_map(|line| parse(line.trim())).collect();
    // Sanitizers and our own tracer look from outside, so their first frame is the fault.
    let from_inside = !log.contains("Sanitizer") && traced.is_none();
    let trampoline = all.iter().take(HANDLER_DEPTH).position(|(_, runtime)| *runtime).filter(|_| from_inside);
    let own = all.into_iter().skip(trampoline.unwrap_or(0)).filter_map(|(frame, runtime)| frame.filter(|_| !runtime));
    own.filter(|frame| !matches!(&frame.place, Place::Function(name) if HANDLER.is_match(name))).collect()
}

/// The frame on this line if it says where it is, and whether it belongs to the run time.
fn parse(line: &str) -> Option<(Option<Frame>, bool)> {
    let parts = FORMATS.iter().find_map(|format| format.captures(line))?;
    let part = |name| parts.name(name).map_or("", |part| part.as_str());
    let library = soname(part("library").rsplit('/').next().unwrap_or_default());
    let place = match part("symbol") {
        "" => u64::from_str_radix(part("offset"), 16).ok().map(Place::Offset),
        symbol => Some(Place::Function(function_name(symbol))),
    };
    let runtime = [library, part("symbol"), part("source")].iter().any(|text| RUNTIME.is_match(text));
    Some((place.map(|place| Frame { library: library.into(), place }), runtime))
}

/// `libigc.so.2.40.14` is `libigc.so.2` to a handler inside the process.
fn soname(file: &str) -> &str {
    let minor = file.find(".so.").and_then(|at| Some(at + 4 + file[at + 4..].find('.')?));
    &file[..minor.unwrap_or(file.len())]
}

/// Demangled, and without parameters or template arguments.
fn function_name(symbol: &str) -> String {
    let demangled = cpp_demangle::Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"));
    let full = demangled.and_then(|symbol| symbol.demangle().ok()).unwrap_or_else(|| symbol.into());
    let (mut name, mut depth) = (String::new(), 0);
    for character in full.replace("(anonymous namespace)::", "").chars() {
        match character {
            '<' if !name.ends_with("operator") && !name.ends_with('<') => depth += 1,
            '>' if depth > 0 => depth -= 1,
            '(' if depth == 0 => break,
            ' ' if depth == 0 && !name.ends_with("operator") => name.clear(),
            _ if depth == 0 => name.push(character),
            _ => {}
        }
    }
    if name.is_empty() { full } else { name }
}

impl std::fmt::Display for Frame {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.place {
            Place::Function(name) => out.write_str(name),
            Place::Offset(offset) => write!(out, "{}+{offset:#x}", self.library),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(log: &str) -> Vec<String> {
        frames(log).iter().map(Frame::to_string).collect()
    }

    #[test]
    fn ocloc_frames_start_after_the_handler() {
        let log = "[0]: /l/libocloc.so(+0x18) [0x7f18]\n[1]: /l/libc.so.6(+0x40) [0x7f40]\n\
                   [2]: /l/libLLVM-14.so.1(_ZN4llvm5Value7setNameERKNS_5TwineE+0x9) [0x7f09]\n[3]: /a b/libigc.so.1(+0x48) [0x7f48]";
        assert_eq!(names(log), ["llvm::Value::setName", "libigc.so.1+0x48"]);
    }

    #[test]
    fn llvm_frames_start_after_abort() {
        let log = " #0 0x01 llvm::sys::PrintStackTrace(llvm::raw_ostream&, int) (/l/libLLVM.so+0x1)\n #1 0x02 (/l/libLLVM.so+0x2)\n\
                    #2 0x03 (/l/libc.so.6+0x3)\n #3 0x04 raise ./signal/raise.c:27:6\n #4 0x05 _nl_load_domain ./intl/load.c:1:9\n\
                    #5 0x06 (/l/libReader.so+0x6)\n #6 0x07 bool (anonymous namespace)::fold<int, X<(A)1> >(int) /src/fold.cpp:9:1";
        assert_eq!(names(log), ["libReader.so+0x6", "fold"]);
    }

    #[test]
    fn a_sanitizer_has_no_handler_frames() {
        let log = "==1==ERROR: AddressSanitizer: SEGV\n #0 0x01 in fold /src/fold.c:3\n #1 0x02 in main /src/main.c:8\n #2 0x03 (/l/libc.so.6+0x3)";
        assert_eq!(names(log), ["fold", "main"]);
    }
}
