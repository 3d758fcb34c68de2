//! A folder: shader dumps, captures or plain modules, at whatever depth unpacking left them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use walkdir::WalkDir;

use super::{Input, dump, intercept, load_file, readable};
use crate::spirv::check_size;

const MAX_DEPTH: usize = 8;

pub fn load(root: &Path) -> Result<Vec<Input>> {
    let files = files(root)?;
    let label = |path: &Path| match path.strip_prefix(root) {
        Ok(inside) if inside != Path::new("") => inside.display().to_string(),
        _ => root.display().to_string(),
    };
    let captures: Vec<_> = files.iter().filter_map(|file| intercept::folder_of(file)).collect();
    if !captures.is_empty() {
        check_total(files.iter().filter(|file| intercept::is_loaded(file)))?;
        return readable(captures.iter().map(|folder| (label(folder), intercept::load(label(folder), folder))));
    }
    let dumped: Vec<_> = files.iter().filter(|file| dump::is_module(file)).collect();
    if !dumped.is_empty() {
        check_total(dumped.iter().copied())?;
        return readable(dumped.iter().map(|file| (label(file), dump::load(label(file), file))));
    }
    let plain: Vec<_> = files.iter().filter(|file| is_plain_module(file, &files)).collect();
    if plain.is_empty() {
        if files.iter().any(|file| dump::is_part(file)) {
            bail!(
                "this shader dump has no .spv file, so IGC was not given SPIR-V or it was left out; ask for the whole folder"
            );
        }
        if let (Some(only), 1) = (files.first(), files.len()) {
            return load_file(only).with_context(|| label(only));
        }
        bail!("this folder has no shader dump, capture, or .spv, .spvasm or .md file; name the module itself");
    }
    check_total(plain.iter().copied())?;
    let each = plain.iter().flat_map(|file| match load_file(file) {
        Ok(inputs) => {
            let several = inputs.len() > 1;
            let relabel = |input: Input| {
                let label = if several { format!("{} {}", label(file), input.label) } else { label(file) };
                (label.clone(), Ok(Input { label, ..input }))
            };
            inputs.into_iter().map(relabel).collect()
        }
        Err(error) => vec![(label(file), Err(error))],
    });
    readable(each)
}

fn files(root: &Path) -> Result<BTreeSet<PathBuf>> {
    // Archives made on a Mac hold a hidden twin of every file.
    let visible =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let mut files = BTreeSet::new();
    for entry in WalkDir::new(root).max_depth(MAX_DEPTH).into_iter().filter_entry(visible) {
        let path = entry?.into_path();
        if path.is_file() {
            files.insert(path);
        }
    }
    ensure!(!files.is_empty(), "the folder is empty");
    Ok(files)
}

/// Text beside a binary of the same name is its disassembly, a `.min` file is a result, and a page beside a module
/// only describes it.
fn is_plain_module(file: &Path, files: &BTreeSet<PathBuf>) -> bool {
    let is_module = |file: &Path| {
        file.extension().is_some_and(|extension| extension == "spv" || extension == "spvasm")
            && !file.file_name().unwrap_or_default().to_string_lossy().contains(".min.")
    };
    match file.extension().and_then(|extension| extension.to_str()) {
        Some("spvasm") if files.contains(&file.with_extension("spv")) => false,
        Some("md") => !files.iter().any(|other| is_module(other)),
        _ => is_module(file),
    }
}

fn check_total<'a>(files: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
    let total = files.filter_map(|file| file.metadata().ok()).map(|metadata| metadata.len()).sum();
    check_size(total).context("too much to read at once; name one module or capture in this folder")
}
