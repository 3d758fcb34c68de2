//! LLVM IR to SPIR-V, with whichever of LLVM's tools are installed.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use regex::Regex;

use super::source::Translated;
use crate::igc::ocloc::front_end::NEWER_BITCODE;
use crate::oracle::values;
use crate::process::{self, Command};
use crate::spirv::Module;

/// The suffixes of versioned programs. The oldest goes first: it keeps typed pointers, and every IGC reads its bitcode.
const VERSIONS: std::ops::RangeInclusive<u32> = 8..=40;
const TIMEOUT: Duration = Duration::from_secs(600);
const INSTALL: &str = "install llvm and llvm-spirv, such as Debian's llvm-15 and llvm-spirv-15";
const EVERYTHING: [&str; 2] = ["--spirv-ext=+all", "--spirv-allow-unknown-intrinsics=llvm."];
const OUTPUT: &str = "module.spv";

/// A substitution on each line, or on the first, which `sed -E` and the regex crate read alike. It has no `'` or `/`.
struct Edit {
    is_for_first_line: bool,
    pattern: &'static str,
    replacement: &'static str,
}

const fn edit(pattern: &'static str, replacement: &'static str) -> Edit {
    Edit { is_for_first_line: false, pattern, replacement }
}

const ADD_TRIPLE: Edit = Edit { is_for_first_line: true, ..edit("^", r#"target triple = "spir64" "#) };
/// The part of the vector compiler's own adaptor without which it takes no function from a module.
const FOR_VECTOR_BACK_END: [Edit; 4] = [
    edit(r#"^[[:space:]]*target triple = "(genx|genx32)(-[^"]*)?""#, r#"target triple = "spir""#),
    edit(r#"^[[:space:]]*target triple = "(genx64|x86_64)[^"]*""#, r#"target triple = "spir64""#),
    edit("^[[:space:]]*define (dso_local )?dllexport (spir_kernel )?void", "define dllexport spir_kernel void"),
    edit(r"^([^;]*\)( local_unnamed_addr| unnamed_addr)?)([^();]*\{[[:space:]]*(;.*)?)$", r#"\1 "VCFunction"\3"#),
];

/// Text or bitcode.
#[derive(Debug)]
pub struct Ir {
    pub bytes: Vec<u8>,
    /// Those that its sender gave to llvm-spirv.
    pub flags: Vec<String>,
}

#[derive(Debug)]
pub struct Made {
    /// Of the IR as it was given, if it assembles.
    pub bitcode: Option<Vec<u8>>,
    pub module: Result<Translated, String>,
}

pub fn is_bitcode(bytes: &[u8]) -> bool {
    matches!(bytes, [b'B', b'C', 0xc0, 0xde, ..] | [0xde, 0xc0, 0x17, 0x0b, ..])
}

/// Whether the IR is for IGC's vector back end. Bitcode has its symbols and its triple as plain bytes.
pub fn is_vector(ir: &[u8]) -> bool {
    let marks = r#"(?m-u)^[^;\n]*(?:@llvm\.genx\.[a-z]|"genx|"CMGenxMain"|!genx\.kernels|"VCFunction")"#;
    let marks = if is_bitcode(ir) { r"llvm\.genx\.[a-z]|genx64" } else { marks };
    regex::bytes::Regex::new(marks).expect("it is fixed").is_match(ir)
}

impl Ir {
    /// `file` is what the commands call it.
    pub fn translate(&self, file: &str) -> Made {
        let mut bitcode = None;
        let module = self.steps(file, &mut bitcode).map_err(|error| format!("{error:#}"));
        Made { bitcode, module }
    }

    fn steps(&self, file: &str, original: &mut Option<Vec<u8>>) -> Result<Translated> {
        let scratch = process::scratch()?;
        let mut work = Work { folder: scratch.path(), commands: Vec::new() };
        fs::write(work.folder.join(file), &self.bytes)?;
        let (mut text_file, mut bitcode) = (file, file);
        let text = if is_bitcode(&self.bytes) {
            *original = Some(self.bytes.clone());
            text_file = "disassembled.ll";
            let attempts = installed("llvm-dis").into_iter().map(|program| words(&program, &[file, "-o", text_file]));
            work.first_that_works(attempts).ok().map(|()| fs::read(work.folder.join(text_file))).transpose()?
        } else {
            bitcode = "module.bc";
            work.assemble(file, bitcode)?;
            *original = Some(fs::read(work.folder.join(bitcode))?);
            Some(self.bytes.clone())
        };
        match text.and_then(|text| edited(&String::from_utf8_lossy(&text))) {
            Some((text, script)) => {
                work.commands.retain(|_| is_bitcode(&self.bytes));
                fs::write(work.folder.join("adapted.ll"), text)?;
                work.commands.push(format!("sed -E{script} {text_file} >adapted.ll"));
                bitcode = "adapted.bc";
                work.assemble("adapted.ll", bitcode)?;
            }
            None => work.commands.retain(|_| !is_bitcode(&self.bytes)),
        }
        work.write_spirv(bitcode, &self.flags)?;
        let is_as_sent = work.commands.last().is_some_and(|line| line.contains(&values::join(&self.flags)));
        let doubt = (!is_as_sent).then(|| {
            let flags = self.flags.join(" ");
            format!("no llvm-spirv here translates it with {flags}, so the module may not be its sender's; install a newer one")
        });
        let module = Module::read(&work.folder.join(OUTPUT)).context("the SPIR-V of the LLVM IR")?;
        Ok(Translated { module, commands: work.commands, doubt })
    }
}

/// The text as llvm-spirv takes it, and the flags of the sed that makes it. `None` if it needs no change.
fn edited(text: &str) -> Option<(String, String)> {
    let has_triple = text.lines().any(|line| line.trim_start().starts_with("target triple"));
    let is_vector = is_vector(text.as_bytes());
    let is_needed =
        |edit: &&Edit| is_vector && !(edit.replacement.contains("VCFunction") && text.contains("\"VCFunction\""));
    let edits = FOR_VECTOR_BACK_END.iter().filter(is_needed).chain((!has_triple).then_some(&ADD_TRIPLE));
    let (mut lines, mut script) = (Vec::from_iter(text.lines().map(String::from)), String::new());
    for Edit { is_for_first_line, pattern, replacement } in edits {
        let (regex, with) = (Regex::new(pattern).expect("it is fixed"), replacement.replace('\\', "$"));
        let mut has_changed = false;
        for line in lines.iter_mut().take(if *is_for_first_line { 1 } else { usize::MAX }) {
            let new = regex.replace(line, &with).into_owned();
            has_changed |= new != std::mem::replace(line, new.clone());
        }
        if has_changed {
            script += &format!(" -e '{}s/{pattern}/{replacement}/'", if *is_for_first_line { "1" } else { "" });
        }
    }
    (!script.is_empty()).then(|| (lines.join("\n") + "\n", script))
}

/// The names on PATH.
fn installed(program: &str) -> Vec<String> {
    let names = VERSIONS.map(|version| format!("{program}-{version}")).chain([program.into()]);
    names.filter(|name| process::find_program(name).is_ok()).collect()
}

fn words(program: &str, arguments: &[&str]) -> Vec<String> {
    [program].iter().chain(arguments).map(|word| word.to_string()).collect()
}

struct Work<'a> {
    folder: &'a Path,
    /// Those that succeeded.
    commands: Vec<String>,
}

impl Work<'_> {
    /// The error has what each program said, in order.
    fn first_that_works(&mut self, attempts: impl IntoIterator<Item = Vec<String>>) -> Result<(), Vec<String>> {
        let mut complaints = Vec::new();
        for words in attempts {
            let mut command = Command::new(&words[0]);
            match command.args(&words[1..]).current_dir(self.folder).merge_output().timeout(TIMEOUT).run() {
                Ok(output) if output.succeeded() => {
                    self.commands.push(values::join(&words));
                    return Ok(());
                }
                Ok(output) => complaints.push(complaint(&words[0], &output)),
                Err(error) => complaints.push(format!("{error:#}")),
            }
        }
        Err(complaints)
    }

    fn assemble(&mut self, text: &str, bitcode: &str) -> Result<()> {
        let attempts = installed("llvm-as").into_iter().map(|program| words(&program, &[text, "-o", bitcode]));
        let Err(complaints) = self.first_that_works(attempts) else { return Ok(()) };
        // The release that reads furthest is the one that it was written for.
        let place = |said: &str| {
            let mut numbers = said.split_once(": line ")?.1.split(':').map(|number| number.parse::<u64>().ok());
            Some((numbers.next()??, numbers.next()??))
        };
        let furthest = complaints.iter().max_by_key(|said| place(said).unwrap_or((u64::MAX, 0)));
        let said = furthest.with_context(|| format!("LLVM IR needs llvm-as on PATH; {INSTALL}"))?;
        bail!(
            "the LLVM IR does not assemble: {said}; correct it or, if it is newer than that LLVM, install a newer one"
        )
    }

    /// Extensions change what is written, so all are allowed only if the IR cannot do without. LLVM's own back end
    /// comes last, for IR that is newer than every llvm-spirv.
    fn write_spirv(&mut self, bitcode: &str, own_flags: &[String]) -> Result<()> {
        let (translators, own_flags) = (installed("llvm-spirv"), Vec::from_iter(own_flags.iter().map(String::as_str)));
        let with = |flags: &[&str]| -> Vec<_> {
            translators.iter().map(|program| words(program, &[flags, &[bitcode, "-o", OUTPUT]].concat())).collect()
        };
        let Err(complaints) = self.first_that_works([with(&own_flags), with(&EVERYTHING)].concat()) else {
            return Ok(());
        };
        let flags = ["-O0", "-mtriple=spirv64-unknown-unknown", "-filetype=obj", bitcode, "-o", OUTPUT];
        let both = |llc: String| [words(&llc, &flags), words(&llc, &[&["--spirv-ext=all"], &flags[..]].concat())];
        let is_too_new =
            complaints.last().is_none_or(|said| said.contains(NEWER_BITCODE[1]) || said.contains("opaque"));
        if is_too_new && self.first_that_works(installed("llc").into_iter().rev().flat_map(both)).is_ok() {
            return Ok(());
        }
        Err(match complaints.last() {
            Some(said) => anyhow!("the LLVM IR cannot be translated ({said}); a newer llvm-spirv may take it"),
            None => anyhow!("LLVM IR needs llvm-spirv on PATH; {INSTALL}"),
        })
    }
}

/// The line that says why it failed, after the program's name.
fn complaint(program: &str, output: &process::Output) -> String {
    pattern!(BEFORE_LINE, r"^.*?\.ll:([0-9]+:)");
    let log = output.text();
    let mut lines = log.lines().map(str::trim).filter(|line| !line.is_empty());
    let first = lines.clone().find(|line| line.contains("error:")).or(lines.next());
    let mut said =
        first.filter(|line| !line.starts_with("PLEASE")).map_or_else(|| output.exit.to_string(), String::from);
    said.extend(lines.next().filter(|_| said.ends_with([':', '!'])).map(|next| format!(" {next}")));
    let said = BEFORE_LINE.replace(said.trim_start_matches(&format!("{program}: ")), "line $1");
    format!("{program}: {:.300}", said.replace(char::is_control, " "))
}
