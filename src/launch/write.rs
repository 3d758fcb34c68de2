//! Writing a launch file that reads back bit for bit.

use std::borrow::Cow;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::scalar::Scalar;
use super::signature::Shape;
use super::{Arg, Data, Launch, Pointer, Signature};
use crate::files::{Ledger, write_atomically};
use crate::spirv::Module;

/// More than this goes in a file of its own.
const MAX_INLINE_BYTES: usize = 64 << 10;
const VALUES_PER_LINE: usize = 8;
/// A run of zeros as long as this is written as a count.
const LONG_GAP: usize = 4 << 10;

impl Launch {
    /// The launch file, with all its data inside.
    pub fn to_toml(&self, module: &Module) -> String {
        self.render(module, &mut |_, _| None)
    }

    /// Writes a launch file where there is none. Large data goes beside it, in `<path's stem>.arg<N>.bin` or
    /// `.memory<N>.bin`.
    pub fn write(&self, path: &Path, module: &Module) -> Result<()> {
        self.files(path, module, &[]).iter().try_for_each(|(path, contents)| write_atomically(path, contents))
    }

    /// The same where there may be one. Returns where that is kept, if it is the user's.
    pub fn replace(&self, path: &Path, module: &Module, ledger: &Ledger) -> Result<Option<PathBuf>> {
        // The data of a launch file that is kept must stay too.
        let mut stale = if ledger.is_ours(path) { Self::data_files(path) } else { Vec::new() };
        stale.retain(|file| ledger.is_ours(file));
        let mut kept = None;
        for (file, contents) in self.files(path, module, &stale) {
            kept = ledger.write(&file, contents)?;
            stale.retain(|stale| *stale != file);
        }
        stale.iter().try_for_each(|file| ledger.remove(file).map(drop))?;
        Ok(kept)
    }

    /// The data files, under names that are unused or `stale`, and last the launch file.
    fn files(&self, path: &Path, module: &Module, stale: &[PathBuf]) -> Vec<(PathBuf, Cow<'_, [u8]>)> {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let is_free = |file: PathBuf| file.symlink_metadata().is_err() || stale.contains(&file);
        let mut files = Vec::new();
        let text = self.render(module, &mut |entry, bytes| {
            let suffixes = std::iter::once(String::new()).chain((2..).map(|number| format!("-{number}")));
            let mut choices = suffixes.map(|suffix| format!("{stem}.{entry}{suffix}.bin"));
            let name = choices.find(|name| is_free(path.with_file_name(name)))?;
            files.push((path.with_file_name(&name), bytes.into()));
            Some(name)
        });
        files.push((path.into(), text.into_bytes().into()));
        files
    }

    /// `store` is offered the large data of each entry, and may give the name of a file for it.
    fn render<'a>(&'a self, module: &Module, store: &mut dyn FnMut(&str, &'a [u8]) -> Option<String>) -> String {
        let parameters = Signature::of(module, Some(&self.kernel)).map(|found| found.parameters).unwrap_or_default();
        let (layouts, sole) = (self.layouts(module).unwrap_or_default(), self.sole_arguments());
        let mut text =
            format!("kernel = {}\nglobal = {:?}\nlocal = {:?}\n", quoted(&self.kernel), self.global, self.local);
        if self.origin() != [0; 3] {
            text += &format!("offset = {:?}\n", &self.origin()[..self.global.len()]);
        }
        let allocation = |index: usize, entry: &str, store: &mut dyn FnMut(&str, &'a [u8]) -> Option<String>| {
            let own = &self.allocations[index];
            let image = own.image.map(|image| format!("image = {}\n", table(image))).unwrap_or_default();
            let shape = layouts.get(index).map(|layout| &layout.shape);
            image + &data(&own.data, shape, 0, |bytes| store(entry, bytes))
        };
        for (index, arg) in self.args.iter().enumerate() {
            let (parameter, entry) = (parameters.get(index), format!("arg{index}"));
            let name = parameter.and_then(|parameter| parameter.name.as_ref());
            let name = name.map(|name| format!(": {}", name.escape_debug())).unwrap_or_default();
            let (kind, pointer) = match arg {
                Arg::Pointer(pointer) => (arg.kind(), Some(*pointer)),
                &Arg::Image { allocation } => (arg.kind(), Some(Pointer { allocation, offset: 0 })),
                Arg::Value(data) if data.only_pointer().is_some() => ("buffer", data.only_pointer()),
                _ => (arg.kind(), None),
            };
            text += &format!("\n# Argument {index}{name}\n[[arg]]\nkind = \"{kind}\"\n");
            text += &match (pointer, arg) {
                (Some(pointer), _) if sole[pointer.allocation].is_some() => {
                    allocation(pointer.allocation, &entry, store)
                }
                (Some(pointer), _) => link(pointer, "\n") + "\n",
                (_, Arg::Value(own)) => data(own, parameter.map(|it| &it.shape), 64, |bytes| store(&entry, bytes)),
                (_, Arg::Local(size)) => format!("bytes = {size}\n"),
                (_, Arg::Sampler(sampler)) => format!("sampler = {}\n", table(sampler)),
                _ => String::new(),
            };
        }
        for index in (0..self.allocations.len()).filter(|&index| sole[index].is_none()) {
            let name = format!("memory{index}");
            text += &format!("\n[[memory]]\nname = \"{name}\"\n{}", allocation(index, &name, store));
        }
        text
    }
}

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

fn table(fields: impl serde::Serialize) -> String {
    toml::Value::try_from(fields).expect("its fields are numbers and names").to_string()
}

fn link(Pointer { allocation, offset }: Pointer, separator: &str) -> String {
    let offset = if offset == 0 { String::new() } else { format!("{separator}offset = {offset}") };
    format!("to = \"memory{allocation}\"{offset}")
}

/// Up to `spelled_zeros` bytes are written as numbers even if all are zero.
fn data<'a>(
    Data { bytes, pointers }: &'a Data,
    shape: Option<&Shape>,
    spelled_zeros: usize,
    store: impl FnOnce(&'a [u8]) -> Option<String>,
) -> String {
    let runs = runs(bytes);
    let is_large = runs.iter().map(Range::len).sum::<usize>() > MAX_INLINE_BYTES;
    let mut text = match is_large.then(|| store(bytes)).flatten() {
        Some(file) => format!("file = {}\n", quoted(&file)),
        None if is_zero(bytes) && !(1..=spelled_zeros).contains(&bytes.len()) => format!("bytes = {}\n", bytes.len()),
        None if runs.len() <= 1 && runs.iter().all(|run| run.len() == bytes.len()) => values(bytes, shape, "\n") + "\n",
        None => {
            let (mut fields, mut end) = (Vec::new(), 0);
            for run in runs.into_iter().chain(std::iter::once(bytes.len()..bytes.len())) {
                fields.extend((run.start > end).then(|| format!("bytes = {}", run.start - end)));
                end = run.end;
                fields.extend((!run.is_empty()).then(|| values(&bytes[run], shape, ", ")));
            }
            format!("packed = true\nfields = [\n    {{ {} }},\n]\n", fields.join(" },\n    { "))
        }
    };
    if !pointers.is_empty() {
        let line = |&(at, pointer): &(usize, Pointer)| format!("    {{ at = {at}, {} }},\n", link(pointer, ", "));
        text += &format!("pointers = [\n{}]\n", pointers.iter().map(line).collect::<String>());
    }
    text
}

/// What lies between the long gaps. Runs start between scalars.
fn runs(bytes: &[u8]) -> Vec<Range<usize>> {
    const WORD: usize = 8;
    let mut runs = Vec::<Range<usize>>::new();
    for (index, word) in bytes.chunks(WORD).enumerate().filter(|(_, word)| !is_zero(word)) {
        let (start, end) = (index * WORD, index * WORD + word.len());
        match runs.last_mut() {
            Some(last) if start - last.end < LONG_GAP => last.end = end,
            None if start < LONG_GAP => runs.push(0..end),
            _ => runs.push(start..end),
        }
    }
    runs.last_mut()
        .filter(|last| bytes.len() - last.end < LONG_GAP)
        .into_iter()
        .for_each(|last| last.end = bytes.len());
    runs
}

fn is_zero(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte == 0)
}

fn values(bytes: &[u8], shape: Option<&Shape>, separator: &str) -> String {
    let own = shape.and_then(Shape::only_scalar);
    let narrowest = shape.and_then(|shape| shape.fields.iter().map(|field| field.scalar.size).min());
    let exact = |scalar: &Scalar| {
        bytes.len().is_multiple_of(scalar.size)
            && bytes.chunks(scalar.size).all(|value| scalar.survives_text(scalar.load(value)))
    };
    let scalar = own.into_iter().chain(narrowest.map(Scalar::integer)).find(exact).unwrap_or(Scalar::BYTE);
    let line = |values: &[u8]| {
        values.chunks(scalar.size).map(|value| scalar.text(scalar.load(value))).collect::<Vec<_>>().join(", ")
    };
    let lines: Vec<_> = bytes.chunks(scalar.size * VALUES_PER_LINE).map(line).collect();
    let list = if lines.len() > 1 { format!("\n    {},\n", lines.join(",\n    ")) } else { lines.concat() };
    format!("type = \"{scalar}\"{separator}values = [{list}]")
}
