//! The settings of the ocloc commands in a report or a lit test, and of the files that ocloc reads beside a module.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::Context;
use regex::{Captures, Regex};

use super::snippet::Language;
use super::untrusted::{Screen, spelled_words, split_options};
use super::{Hints, read_optional_text, some_of};
use crate::targets::OCLOC;

/// ocloc's flags that only say what to read and write, each with the number of its values.
#[rustfmt::skip]
const INPUT_AND_OUTPUT: [(&str, usize); 18] = [
    ("compile", 0), ("-file", 1), ("-spirv_input", 0), ("-o", 1), ("-output", 1), ("-out_dir", 1),
    ("-output_no_suffix", 0), ("-options_name", 0), ("-gen_file", 0), ("-cpp_file", 0), ("-llvm_input", 0),
    ("-llvm_bc", 0), ("-llvm_text", 0), ("-allow_caching", 0), ("-q", 0), ("-qq", 0), ("-v", 0),
    ("-spv_only", 0),
];
pub const VECTOR_BACK_END: &str = "-vc-codegen";
/// A device for each of ocloc's families and of llc's `-mcpu` names, in lower case and without dashes.
#[rustfmt::skip]
const FAMILIES: [(&str, &str); 21] = [
    ("gen8", "bdw"), ("gen9", "skl"), ("gen9lp", "apl"), ("gen11", "icllp"), ("gen12lp", "tgllp"), ("xelp", "tgllp"),
    ("xe", "dg2"), ("xehp", "xe_hp_sdv"), ("xehpg", "dg2"), ("xehpc", "pvc"), ("xehpcvg", "pvc-vg"), ("xelpg", "mtl"),
    ("xelpgplus", "arl-h"), ("xe2", "bmg"), ("xe2hpg", "bmg"), ("xe2lpg", "lnl-m"), ("xe3", "ptl"), ("xe3lpg", "ptl"),
    ("xe3p", "cri"), ("xe3pxpc", "cri"), ("xe3plpg", "nvl-p"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    FromSpirv,
    ToSpirv,
    /// From source to a binary.
    Direct,
}

/// One way in which a module was compiled.
#[derive(Clone, Debug)]
pub struct Command {
    /// Of the text, from 1.
    pub line: usize,
    pub route: Route,
    pub hints: Hints,
    pub notes: Vec<String>,
}

/// Every command in `text` that runs ocloc, or LLVM's tools with the vector back end.
pub fn find(text: &str) -> Vec<Command> {
    if !text.contains("ocloc") && !text.contains("-march=genx") {
        return Vec::new();
    }
    let (mut exported, mut found) = (Vec::new(), Vec::new());
    for (line, code) in lines(text) {
        for words in code.split('`').flat_map(simple_commands) {
            let after_prompt = words.iter().position(|word| word.ends_with(['$', '#'])).map_or(0, |at| at + 1);
            let begins =
                |name: &str| [0, after_prompt].iter().any(|&at| words.get(at).is_some_and(|word| word == name));
            match words.iter().position(|word| is_ocloc(word)) {
                Some(at) if compiles(&words[at + 1..]) => {
                    let variables =
                        exported.iter().cloned().chain(words[..at].iter().filter_map(|word| assignment(word)));
                    found.push(command(line, variables, &words[at + 1..]));
                }
                _ if words.iter().any(|word| word.starts_with("-march=genx")) => found.push(llvm_command(line, &words)),
                _ if begins("export") || begins("set") && words.len() == 2 => {
                    exported.extend(words.iter().filter_map(|word| assignment(word)))
                }
                _ if begins("unset") => exported.retain(|(name, _)| !words.contains(name)),
                _ => {}
            }
        }
    }
    found
}

/// Those that compile SPIR-V, or else those that compile anything.
pub fn for_spirv(mut commands: Vec<Command>) -> Vec<Command> {
    let any_takes_spirv = commands.iter().any(|command| command.route == Route::FromSpirv);
    commands.retain(|command| command.route == if any_takes_spirv { Route::FromSpirv } else { Route::Direct });
    commands
}

/// Where OpenCL C was compiled in two steps, the second gets what the first told the front end.
pub fn for_source(commands: &[Command], language: Language) -> Vec<Command> {
    let (mut kept, mut first_step) = (Vec::new(), None::<&Command>);
    for command in commands {
        let mut command = match command.route {
            Route::ToSpirv => {
                first_step = Some(command).filter(|_| language == Language::OpenClC);
                continue;
            }
            _ => command.clone(),
        };
        if let Some(first) = first_step.filter(|_| command.route == Route::FromSpirv) {
            let own = split_options(command.hints.options.as_deref().unwrap_or_default());
            let mut all = split_options(first.hints.options.as_deref().unwrap_or_default());
            all.retain(|option| !own.contains(option));
            command.hints.options = Some([all, own].concat().join(" ")).filter(|options| !options.is_empty());
        }
        kept.push(command);
    }
    if kept.is_empty() { Vec::from_iter(first_step.cloned()) } else { kept }
}

/// Those that follow a listing, or those before it if the text opens with a command. A listing with none gets all.
/// `ends` has the last line of each listing, since a lit test's commands are comments inside it.
pub fn belonging_to<'a>(index: usize, ends: &[usize], commands: &'a [Command]) -> &'a [Command] {
    let before = |end: &usize| commands.partition_point(|command| command.line <= *end);
    let up_to = |index: usize| ends.get(index).map_or(commands.len(), before);
    let own = match index {
        _ if up_to(0) == 0 => up_to(index)..up_to(index + 1),
        _ if index + 1 == ends.len() => index.checked_sub(1).map_or(0, up_to)..commands.len(),
        _ => index.checked_sub(1).map_or(0, up_to)..up_to(index),
    };
    if own.is_empty() { commands } else { &commands[own] }
}

/// Those flags of the first llvm-spirv in `text` that shape its output and name no file. `None` if there is none.
pub fn translator_flags(text: &str) -> Option<Vec<String>> {
    pattern!(PROGRAM, r"(?:^|/)llvm-spirv(?:-[0-9]+)?$");
    pattern!(
        FLAG,
        r"^--?spirv-(?:ext|max-version|allow-unknown-intrinsics|fp-contract|debug-info-version)(?:=[\w+,.-]*)?$"
    );
    let commands =
        lines(text).into_iter().flat_map(|(_, code)| Vec::from_iter(code.split('`').flat_map(simple_commands)));
    let writes = |words: &Vec<String>| {
        let arguments = words.iter().skip_while(|word| !PROGRAM.is_match(word));
        arguments.clone().any(|word| word.ends_with(".bc") || word == "-o")
            && !arguments.into_iter().any(|word| word == "-r")
    };
    commands.into_iter().find(writes).map(|words| words.into_iter().filter(|word| FLAG.is_match(word)).collect())
}

/// Each line with its number and its continuations, and without the marks of lit, of prompts and of quotations.
fn lines(text: &str) -> Vec<(usize, String)> {
    static MARKS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^[\s>]*(?:(?:;+|//|#)\s*RUN:|\$ )?").expect("it is fixed"));
    let (mut lines, mut is_continued) = (Vec::<(usize, String)>::new(), false);
    for (number, line) in (1..).zip(text.lines()) {
        let line = MARKS.replace(line.trim_end(), "");
        // Windows continues a line with a caret.
        let continues = line.ends_with('\\') || line.ends_with(" ^");
        if is_continued
            || continues
            || ["ocloc", "-march=genx", "llvm-spirv", "export ", "set "].iter().any(|word| line.contains(word))
        {
            let code = line.trim_end_matches(['\\', '^']).replace(['“', '”'], "\"").replace(['‘', '’'], "'");
            match lines.last_mut().filter(|_| is_continued) {
                Some((_, last)) => *last += &code,
                None => lines.push((number, code)),
            }
        }
        is_continued = continues;
    }
    lines
}

/// The words between a shell's operators, unquoted. An apostrophe in prose is no quote.
fn simple_commands(code: &str) -> Vec<Vec<String>> {
    static APOSTROPHE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"([A-Za-z])'(s|t|m|d|ve|re|ll) ").expect("it is fixed"));
    // The group is text, as are `<module.spv>` and lit's `%{name}`. The rest ends a command, as markup does.
    static TEXT_OR_OPERATOR: LazyLock<Regex> = LazyLock::new(|| {
        let text = r#""(?:[^"\\]|\\.)*"|'[^']*'|\\.|\$\([^)]*\)|<[\w.-]+>|%\{[\w:/-]+\}"#;
        Regex::new(&format!(r"</?(?:code|pre)>|\*\*|({text})|\s[0-9]>|(?:^|\s)#|%[{{}}]|[|&;<>()]"))
            .expect("it is fixed")
    });
    let code = APOSTROPHE.replace_all(code, "$1$2 ");
    let code = TEXT_OR_OPERATOR
        .replace_all(&code, |found: &Captures| found.get(1).map_or(" ; ", |text| text.as_str()).to_owned());
    let mut commands = vec![Vec::new()];
    for word in spelled_words(&code) {
        match commands.last_mut().filter(|_| word != ";") {
            Some(words) => words.extend(shlex::split(word).unwrap_or_else(|| vec![word.into()])),
            None => commands.push(Vec::new()),
        }
    }
    commands.retain(|words| !words.is_empty());
    commands
}

fn is_ocloc(word: &str) -> bool {
    static OCLOC: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?:^|[/\\%])ocloc(?:-[\w.]+|\.exe)?$").expect("it is fixed"));
    OCLOC.is_match(word)
}

fn compiles(arguments: &[String]) -> bool {
    let has = |flag: &str| arguments.iter().any(|word| word == flag);
    arguments.first().is_some_and(|first| first == "compile" || first.starts_with('-'))
        && (has("-device") || has("-file"))
}

fn assignment(word: &str) -> Option<(String, String)> {
    let is_name =
        |name: &str| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    word.split_once('=').filter(|(name, _)| is_name(name)).map(|(name, value)| (name.into(), value.into()))
}

fn command(line: usize, variables: impl Iterator<Item = (String, String)>, arguments: &[String]) -> Command {
    let (source, mut screen) = (format!("the ocloc command at line {line}"), Screen::default());
    let mut hints = Hints { oracle: Some(OCLOC), ..settings(arguments, &mut screen) };
    hints.env = variables.filter_map(|(name, value)| screen.variable(&name, &value).map(|kept| (name, kept))).collect();
    let notes = [format!("read settings from {source}")].into_iter().chain(screen.note(&source)).collect();
    let route = match arguments.iter().find(|word| ["-spv_only", "-spirv_input"].contains(&word.as_str())) {
        Some(flag) if flag == "-spv_only" => Route::ToSpirv,
        Some(_) => Route::FromSpirv,
        None => Route::Direct,
    };
    Command { line, route, hints, notes }
}

/// Only a build of IGC has an llc or an opt with the vector back end, so ocloc stands in.
fn llvm_command(line: usize, words: &[String]) -> Command {
    let device = words.iter().find_map(|word| word.strip_prefix("-mcpu=")).and_then(device_of_family);
    let (device, options) = (device.map(String::from), Some(VECTOR_BACK_END.into()));
    let is_lost = |word: &&String| {
        word.starts_with('-')
            && !["-march=", "-mcpu=", "-mtriple=", "-o", "-S"].iter().any(|known| word.starts_with(known))
    };
    let lost = some_of(Vec::from_iter(words.iter().filter(is_lost)).into_iter());
    let mut note = format!("ocloc with {VECTOR_BACK_END} stands in for the command at line {line}");
    note.extend((!lost.is_empty()).then(|| format!(", and has no flags for: {lost}")));
    Command {
        line,
        route: Route::Direct,
        hints: Hints { oracle: Some(OCLOC), device, options, ..Hints::default() },
        notes: vec![note],
    }
}

fn device_of_family(name: &str) -> Option<&'static str> {
    let name = name.to_ascii_lowercase().replace(['-', '_'], "");
    FAMILIES.iter().find(|(family, _)| *family == name).map(|&(_, device)| device)
}

fn settings(arguments: &[String], screen: &mut Screen) -> Hints {
    let (mut device, mut options, mut internal_options, mut others) = (None, Vec::new(), Vec::new(), Vec::new());
    let (mut words, mut for_devices) = (arguments.iter().map(String::as_str), Vec::new());
    while let Some(word) = words.next() {
        match (word, INPUT_AND_OUTPUT.iter().find(|(flag, _)| *flag == word)) {
            (_, Some(&(_, values))) => words.by_ref().take(values).for_each(drop),
            // A sentence may end after the command.
            ("-device", _) => device = words.next().map(|name| name.trim_end_matches(['.', ','])),
            ("-options", _) => options.extend(words.next()),
            ("-internal_options", _) => internal_options.extend(words.next()),
            ("-device_options", _) => for_devices.extend(words.next().zip(words.next())),
            _ => others.push(word),
        }
    }
    for (name, own) in for_devices {
        match Some(name) == device {
            true => options.push(own),
            false => screen.left_out.push(format!("-device_options {name} {own}")),
        }
    }
    let present = |text: String| Some(text).filter(|text| !text.is_empty());
    Hints {
        device: device.and_then(|name| screen.device(device_of_family(name).unwrap_or(name))),
        // lit's name for the test's folder, which is where a relative path starts.
        options: present(screen.options(&options.join(" ").replace("%S", "."))),
        internal_options: present(screen.options(&internal_options.join(" "))),
        ocloc_flags: present(screen.ocloc_flags(&others.join(" "))),
        ..Hints::default()
    }
}

/// What `NAME_options.txt`, `NAME_internal_options.txt` and `NAME_ocloc_options.txt` give for the module `NAME.spv`.
pub fn beside(module: &Path, notes: &mut Vec<String>) -> anyhow::Result<Hints> {
    static COMMENT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?s)/\*.*\*/").expect("it is fixed"));
    let (mut names, mut screen) = (Vec::new(), Screen::default());
    let mut text_of = |suffix: &str| -> anyhow::Result<Option<String>> {
        let name = [module.file_stem().unwrap_or_default(), suffix.as_ref()].join("".as_ref());
        let text = read_optional_text(&module.with_file_name(&name))?;
        names.extend(text.is_some().then(|| name.to_string_lossy().into_owned()));
        Ok(text.map(|text| COMMENT.replace(&text, " ").replace('\0', " ")))
    };
    let arguments = shlex::split(&text_of("_ocloc_options.txt")?.unwrap_or_default())
        .context("the _ocloc_options.txt beside it has a quote that is never closed")?;
    let mut hints = settings(&arguments, &mut screen);
    for (suffix, setting) in
        [("_options.txt", &mut hints.options), ("_internal_options.txt", &mut hints.internal_options)]
    {
        let kept = text_of(suffix)?.map(|text| screen.options(&text));
        *setting = kept.filter(|kept| !kept.is_empty()).or(setting.take());
    }
    if !names.is_empty() {
        let source = names.join(" and ");
        notes.extend([format!("read settings from {source}")].into_iter().chain(screen.note(&source)));
    }
    Ok(hints)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings_in(text: &str) -> Vec<String> {
        let describe = |Command { hints, .. }: Command| {
            let env = hints.env.iter().map(|(name, value)| Some(format!("{name}={value}")));
            let settings = [hints.device, hints.options, hints.internal_options, hints.ocloc_flags];
            settings.into_iter().chain(env).flatten().collect::<Vec<_>>().join("|")
        };
        for_spirv(find(text)).into_iter().map(describe).collect()
    }

    #[test]
    fn a_command_reads_the_same_however_it_was_pasted() {
        for text in [
            "IGC_A=1 ocloc compile -file k.spv -spirv_input -device pvc -options '-g -w' -out_dir /tmp/x",
            "$ export IGC_A=1 IGC_B=1\n$ unset IGC_B\n$ /opt/bin/ocloc -device pvc \\\n    -options \"-g -w\" >log 2>&1",
            "It's so: `env IGC_A=1 ./ocloc-26.27 compile -device pvc -options “-g -w”`, and ocloc doesn't say why.",
            "> cd x && IGC_A=1 gdb --args ocloc compile -options -g -options -w -device pvc; echo $?",
            "; RUN: %if pvc-supported %{ env IGC_A=1 not ocloc compile -file %t.spv \\\n; RUN: -device pvc \
             -options \" -g -w\" 2>&1 | FileCheck %s %}",
            "me@box:~/x$ export IGC_A=1\nme@box:~/x$ ocloc -file <module.spv> -device pvc -options '-g -w'",
            "C:\\x>set IGC_A=1\nC:\\x>ocloc.exe -file k.spv ^\n  -device pvc -options \"-g -w\"",
            "(cd x;IGC_A=1 ocloc -file $(pwd)/k.spv -device pvc -options \"-g -w\")",
            "<code>IGC_A=1 ocloc -options '-g -w' -device pvc</code>",
            "It builds if I export IGC_B=1\nset IGC_C=1 to avoid it\n**IGC_A=1 ocloc -options '-g -w' -device pvc**",
            "IGC_A=1 ocloc -options '-g -w' -device pvc>log&&echo done",
            "; RUN: env IGC_A=1 ocloc -file %{module} -device pvc -options '-g -w'|FileCheck %s",
            "ocloc -file k.cl -device dg2\nIGC_A=1 ocloc -spirv_input -device pvc -options '-g -w'\nocloc disasm -file k",
        ] {
            assert_eq!(settings_in(text), ["pvc|-g -w|IGC_A=1"], "{text}");
        }
    }

    #[test]
    fn what_a_command_may_not_do_is_left_out_and_named() {
        let text = "LD_PRELOAD=./x.so IGC_ShaderDumpEnable=1 ocloc -device dg2 -cache_dir /d --format zebin \
                    -options \"$(touch x) -g\"";
        assert_eq!(settings_in(text), ["dg2|-g|--format zebin"]);
        let note = &find(text)[0].notes[1];
        assert!(["LD_PRELOAD", "ShaderDumpEnable", "-cache_dir", "touch"].iter().all(|part| note.contains(part)));
    }
}
