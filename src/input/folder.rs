//! A folder: shader dumps, captures and other modules, at whatever depth unpacking left them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use rustc_hash::FxHashMap;
use walkdir::WalkDir;

use super::contents::{self, Contents};
use super::results::Results;
use super::{Found, Input, dump, intercept, load_file, recording, some_of, untrusted};
use crate::recorder::Recording;
use crate::spirv::{Module, check_size};

pub fn load(root: &Path) -> Result<Found> {
    let mut folder = Folder { root, found: Found::default(), notes: Vec::new() };
    let (files, results) = folder.walk()?;
    let is_recording = Recording::is_in(root);
    ensure!(
        is_recording || !(files.is_empty() && results.is_empty() && folder.found.is_empty()),
        "the folder is empty"
    );
    folder.add(&files)?;
    if is_recording {
        recording::add_programs(&mut folder.found, root)?;
    }
    if folder.found.is_empty() && !is_recording && !files.iter().any(|file| dump::is_part(file)) {
        files.iter().filter(|file| contents::needs_translation(file)).for_each(|file| folder.add_file(file));
    }
    if folder.found.is_empty() {
        folder.add(&results)?;
    } else {
        folder.note("left out as results of earlier runs", &results);
    }
    if folder.found.is_empty() {
        if files.iter().any(|file| dump::is_part(file)) {
            bail!(
                "this shader dump has no .spv file, so IGC was not given SPIR-V or it was left out; ask for the whole folder"
            );
        }
        if let [only] = files.as_slice() {
            return load_file(only).with_context(|| folder.label(only));
        }
        bail!(
            "this folder has no shader dump, capture, module, kernel source or report with one; name the module itself"
        );
    }
    folder.found.inputs.iter_mut().for_each(|input| input.notes.extend_from_slice(&folder.notes));
    folder.found.sources.iter_mut().for_each(|input| input.notes.extend_from_slice(&folder.notes));
    Ok(folder.found)
}

pub fn load_files(root: &Path) -> Result<Found> {
    let mut folder = Folder { root, found: Found::default(), notes: Vec::new() };
    let (files, _) = folder.walk()?;
    folder.add(&files).map(|()| folder.found)
}

struct Folder<'a> {
    root: &'a Path,
    found: Found,
    notes: Vec<String>,
}

impl Folder<'_> {
    fn label(&self, path: &Path) -> String {
        match path.strip_prefix(self.root) {
            Ok(inside) if inside != Path::new("") => inside.display().to_string(),
            _ => self.root.display().to_string(),
        }
    }

    fn note(&mut self, what: &str, paths: &[PathBuf]) -> Option<String> {
        let note =
            (!paths.is_empty()).then(|| format!("{what}: {}", some_of(paths.iter().map(|path| self.label(path)))));
        self.notes.extend(note.clone());
        note
    }

    /// The regular files in order of name, and apart from them our own results. What may hide a module is unread.
    fn walk(&mut self) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
        let mut files = Vec::new();
        let entries = WalkDir::new(self.root).min_depth(1).sort_by_file_name().into_iter();
        for entry in entries.filter_entry(|entry| entry.file_name() != ".git" && !Recording::is_at(entry.path())) {
            let (path, trouble) = match entry {
                Ok(entry) if entry.file_type().is_dir() => continue,
                Ok(entry) => {
                    let trouble = self.trouble(entry.path());
                    (entry.into_path(), trouble)
                }
                Err(error) if error.depth() == 0 => return Err(error.into()),
                Err(error) => (error.path().unwrap_or(self.root).into(), Some(error.into())),
            };
            match trouble {
                Some(error) => self.found.add(self.label(&path), Err(error)),
                None => files.extend(Some(path).filter(|path| path.is_file())),
            }
        }
        let results = Results::among(&files, self.root);
        Ok(files.into_iter().partition(|file| !results.include(file)))
    }

    fn trouble(&self, path: &Path) -> Option<anyhow::Error> {
        if path.is_dir() && !untrusted::is_inside(path, self.root) {
            return Some(anyhow!("it is a link to a folder elsewhere, which is not followed; give that folder itself"));
        }
        let is_no_file = !path.is_file() && !path.is_dir() && contents::is_named_as_module(path);
        is_no_file.then(|| anyhow!("it is a pipe, a device or a broken link, and not a file"))
    }

    fn add(&mut self, files: &[PathBuf]) -> Result<()> {
        let captures: Vec<_> = files.iter().filter_map(|file| intercept::folder_of(file)).collect();
        let (mut dumped, mut binaries, mut texts) = (Vec::new(), Vec::new(), Vec::new());
        let (mut archives, mut bitcode, mut bytes) = (Vec::new(), Vec::new(), 0);
        for file in files {
            let size = || file.metadata().map_or(0, |metadata| metadata.len());
            let list = match dump::role(file) {
                _ if intercept::is_loaded(file) => {
                    bytes += size();
                    continue;
                }
                Some(dump::Role::Module) => &mut dumped,
                Some(dump::Role::Bitcode) => &mut bitcode,
                Some(dump::Role::Other) => continue,
                None => match Contents::of(file) {
                    Contents::Binary => &mut binaries,
                    Contents::Text => &mut texts,
                    Contents::Archive => &mut archives,
                    Contents::Other => continue,
                },
            };
            list.push(file.clone());
        }
        let sizes = dumped.iter().chain(&binaries).filter_map(|file| Some(file.metadata().ok()?.len()));
        check_size(bytes + sizes.sum::<u64>())
            .context("too much to read at once; name one module or capture in this folder")?;
        for (why, paths) in [
            ("an archive has to be unpacked first", archives),
            ("IGC was given LLVM bitcode, as it is once it has linked modules", bitcode),
        ] {
            let note = self.note(&format!("not checked, since {why}"), &paths);
            self.found.not_checked.extend(note);
        }

        for capture in captures {
            self.found.add(self.label(capture), intercept::load(self.label(capture), capture));
        }
        for file in &dumped {
            self.found.add(self.label(file), dump::load(self.label(file), file));
        }
        let recorded = self.found.inputs.len();
        binaries.iter().for_each(|file| self.add_file(file));
        let binaries_end = self.found.inputs.len();
        texts.iter().for_each(|file| self.add_file(file));
        self.drop_copies(binaries_end);
        // A module that lies beside a dump or a capture was most likely meant for the same compiler.
        let (recorded, others) = self.found.inputs.split_at_mut(recorded);
        for (first, other) in recorded.first().iter().cycle().zip(others) {
            other.hints.oracle = other.hints.oracle.or(first.hints.oracle);
            other.hints.device = other.hints.device.take().or(first.hints.device.clone());
        }
        Ok(())
    }

    fn add_file(&mut self, file: &Path) {
        let label = self.label(file);
        match load_file(file) {
            Ok(found) => {
                let name = file.file_name().unwrap_or_default().to_string_lossy();
                let relabel = |own: String| if own == name { label.clone() } else { format!("{label} {own}") };
                for input in found.inputs {
                    self.found.inputs.push(Input { label: relabel(input.label.clone()), ..input });
                }
                for input in found.sources {
                    self.found.sources.push(Input { label: relabel(input.label.clone()), ..input });
                }
                for unread in found.unread {
                    self.found.add(relabel(unread.label), Err(unread.error));
                }
            }
            Err(error) => self.found.add(label, Err(error)),
        }
    }

    /// Drops each module from `texts_start` on that is only the text of an earlier one, which gets its commands.
    fn drop_copies(&mut self, texts_start: usize) {
        let texts = self.found.inputs.split_off(texts_start);
        if texts.is_empty() {
            return;
        }
        let inputs = &mut self.found.inputs;
        let mut known: FxHashMap<_, _> = inputs.iter().map(|input| code(&input.module)).zip(0..).collect();
        for text in texts {
            match *known.entry(code(&text.module)).or_insert(inputs.len()) {
                new if new == inputs.len() => inputs.push(text),
                original => inputs[original].add_commands(text.commands),
            }
        }
    }
}

/// What a module and its text have in common, which is neither the header nor the numbers of ids.
fn code(module: &Module) -> Vec<u8> {
    Module::of(module.instructions().to_vec()).with_compact_ids().to_bytes()
}
