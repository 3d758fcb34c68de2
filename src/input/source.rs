//! OpenCL C and LLVM IR as inputs. They become SPIR-V only once the settings are known.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Error, Result, anyhow, ensure};

use super::command::{self, Route};
use super::llvm::{self, Ir, Made};
use super::snippet::{self, Language, Snippet};
use super::{Found, Hints, Input, Translation, foreign, text};
use crate::igc::ocloc::front_end::{self, SourceFile};
use crate::oracle::values;
use crate::run::{Limits, Settings};
use crate::spirv::Module;
use crate::targets::OCLOC;

const MOST_SNIPPETS: usize = 100;

#[derive(Debug)]
pub struct Source {
    code: Code,
    /// What the commands call it.
    file: String,
    /// The shell line that makes that file from the user's, if it is another.
    extraction: Option<String>,
    /// The first and last line of a piece of a longer text.
    part: Option<(usize, usize)>,
    /// The user's file. Its headers are beside it.
    path: PathBuf,
    /// Whether its sender gave it to the compiler as it is. `None` if they do not say.
    pub was_given_directly: Option<bool>,
}

#[derive(Debug)]
enum Code {
    OpenClC(String),
    Llvm(Ir, OnceLock<Box<Made>>),
}

#[derive(Clone, Debug)]
pub(super) struct Translated {
    pub module: Module,
    pub commands: Vec<String>,
    /// Why it may not be the module that the source's sender had.
    pub doubt: Option<String>,
}

/// The language that a file's name claims, as `k.cl` and the `k.cl.txt` of an issue's attachment do.
pub(super) fn named_language(path: &Path) -> Option<Language> {
    let name = path.file_name()?.to_string_lossy().to_ascii_lowercase();
    let (_, extension) = name.trim_end_matches(".txt").rsplit_once('.')?;
    [Language::OpenClC, Language::LlvmIr].into_iter().find(|language| language.extension() == extension)
}

pub(super) fn bitcode(label: String, path: &Path, bytes: Vec<u8>) -> Input<Arc<Source>> {
    let (file, extraction) = as_plain_name(path, "bc");
    let code = Code::Llvm(Ir { bytes, flags: Vec::new() }, OnceLock::new());
    Source { code, file, extraction, part: None, path: path.into(), was_given_directly: None }.into_input(label)
}

/// `text` is what the file's `bytes` say, without margins.
pub(super) fn in_text(name: &str, path: &Path, bytes: &[u8], text: &str) -> Result<Found> {
    let text = text::with_plain_spaces(text);
    let (snippets, commands) = (snippet::find(&text, named_language(path)), command::find(&text));
    ensure!(snippets.len() <= MOST_SNIPPETS, "it has over {MOST_SNIPPETS} pieces of source; give the one that matters");
    let saved: Vec<_> = bytes.split(|&byte| byte == b'\n').collect();
    let (ends, flags) = (Vec::from_iter(snippets.iter().map(|it| it.lines.end)), command::translator_flags(&text));
    let is_whole = |snippet: &Snippet| snippet.lines.len() + 1 >= saved.len();
    let program = (!snippets.iter().all(is_whole)).then(|| foreign::program(path, &text)).flatten();
    let program = program.map(|(language, command)| {
        format!("it has {language} source too; this records what that builds and runs:\n    {command}")
    });
    let mut found = Found::default();
    for (index, snippet) in snippets.iter().enumerate() {
        let (file, extraction) = extraction(path, &saved, snippet);
        // The blank lines make a compiler's errors count the lines of the user's file.
        let padded = "\n".repeat(snippet.lines.start) + &snippet.text;
        let own = command::for_source(command::belonging_to(index, &ends, &commands), snippet.language);
        let is_direct = |command: &command::Command| command.route == Route::Direct;
        let (code, was_given_directly) = match snippet.language {
            Language::OpenClC => (Code::OpenClC(padded), Some(true)),
            Language::LlvmIr => (
                Code::Llvm(Ir { bytes: padded.into(), flags: flags.clone().unwrap_or_default() }, OnceLock::new()),
                (!own.is_empty() || flags.is_some()).then(|| own.iter().any(is_direct)),
            ),
        };
        let part = (!is_whole(snippet)).then_some((snippet.lines.start + 1, snippet.lines.end));
        let label = if snippets.len() == 1 { name.into() } else { format!("line {}", snippet.lines.start + 1) };
        let mut input =
            Source { code, file, extraction, part, path: path.into(), was_given_directly }.into_input(label);
        input.add_commands(own);
        input.notes.extend(program.clone());
        found.sources.push(input);
    }
    Ok(found)
}

/// A name for the whole file that no tool takes for anything else, and the line that gives it that name.
fn as_plain_name(path: &Path, extension: &str) -> (String, Option<String>) {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        && !["module.", "adapted."].iter().any(|ours| name.starts_with(ours));
    if is_plain && path.extension().is_some_and(|own| own == extension) {
        return (name.into(), None);
    }
    let copy = format!("extracted.{extension}");
    let line = format!("cp {} {copy}", foreign::shell_word(Path::new(&*name)));
    (copy, Some(line))
}

/// The same for a snippet of the file, whose lines are `saved`.
fn extraction(path: &Path, saved: &[&[u8]], Snippet { language, lines, text }: &Snippet) -> (String, Option<String>) {
    let is_same = |(saved, line): (&&[u8], &str)| saved.strip_suffix(b"\r").unwrap_or(saved) == line.as_bytes();
    let is_verbatim = text.lines().count() == lines.len()
        && saved.get(lines.clone()).is_some_and(|saved| saved.iter().zip(text.lines()).all(is_same));
    if is_verbatim && lines.start == 0 && saved[lines.end..].iter().all(|line| line.trim_ascii().is_empty()) {
        return as_plain_name(path, language.extension());
    }
    let name = foreign::shell_word(path.file_name().unwrap_or_default().as_ref());
    let (first, last, copy) = (lines.start + 1, lines.end, format!("extracted.{}", language.extension()));
    let line = match is_verbatim {
        true => format!("sed -n {first},{last}p {name} >{copy}"),
        false => {
            let name = name.replace(char::is_control, " ");
            format!("# save the code in lines {first} to {last} of {name} as plain text in {copy}")
        }
    };
    (copy, Some(line))
}

impl Source {
    fn into_input(self, label: String) -> Input<Arc<Self>> {
        let is_vector = matches!(&self.code, Code::Llvm(ir, _) if llvm::is_vector(&ir.bytes));
        let options = is_vector.then(|| command::VECTOR_BACK_END.into());
        Input { hints: Hints { oracle: Some(OCLOC), options, ..Hints::default() }, ..Input::new(label, Arc::new(self)) }
    }

    pub fn language(&self) -> &'static str {
        if self.depends_on_settings() { Language::OpenClC.name() } else { Language::LlvmIr.name() }
    }

    /// Whether another device or other options may give another module.
    pub fn depends_on_settings(&self) -> bool {
        matches!(self.code, Code::OpenClC(_))
    }

    /// Adds to `notes` what the user should know of the result.
    pub fn translate(
        &self,
        settings: &Settings,
        limits: &Limits,
        notes: &mut Vec<String>,
    ) -> Result<(Module, Translation)> {
        let Translated { module, commands, doubt } = match &self.code {
            Code::OpenClC(text) => {
                let module = front_end::translate_file(&self.as_file(text.clone().into(), false), settings, limits);
                let module = module.map_err(|error| match self.part {
                    Some((first, last)) => anyhow!(
                        "{error:#}; only lines {first} to {last} were taken as source, so move any more that it needs there"
                    ),
                    None => error,
                })?;
                let variables = settings.env.iter().map(|(name, value)| format!("{name}={} ", values::join(&[value])));
                let command = variables.chain([values::join(&front_end::command(&self.file, settings))]).collect();
                Translated { module, commands: vec![command], doubt: None }
            }
            Code::Llvm(ir, made) => {
                made.get_or_init(|| ir.translate(&self.file).into()).module.clone().map_err(Error::msg)?
            }
        };
        notes.extend(doubt);
        let commands = self.extraction.iter().cloned().chain(commands).collect();
        Ok((module, Translation { language: self.language(), commands }))
    }

    /// What ocloc takes with no SPIR-V in between. `None` for IR that does not assemble.
    pub fn for_ocloc(&self) -> Option<SourceFile> {
        match &self.code {
            Code::OpenClC(text) => Some(self.as_file(text.clone().into(), false)),
            Code::Llvm(ir, made) => {
                Some(self.as_file(made.get_or_init(|| ir.translate(&self.file).into()).bitcode.clone()?, true))
            }
        }
    }

    fn as_file(&self, bytes: Vec<u8>, is_bitcode: bool) -> SourceFile {
        let name = if is_bitcode { "source.bc".into() } else { self.file.clone() };
        let own_name = self.path.file_name().unwrap_or_default().to_string_lossy().into();
        let folder = Some(Path::new(".").join(&self.path).with_file_name(""));
        SourceFile { name, own_name, bytes, is_bitcode, folder }
    }
}
