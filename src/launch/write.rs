//! Writing a launch file that reads back bit for bit, using only `file`, `bytes`, and `type` with `values`.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::scalar::Scalar;
use super::signature::Shape;
use super::{Arg, Launch, Signature};
use crate::files::{Ledger, write_atomically};
use crate::spirv::Module;

/// More than this goes in a file of its own.
const MAX_INLINE_BYTES: usize = 64 << 10;
const VALUES_PER_LINE: usize = 8;

impl Launch {
    /// The launch file, with all its data inside.
    pub fn to_toml(&self, module: &Module) -> String {
        self.render(module, &[])
    }

    /// Writes a launch file where there is none. Large data goes beside it, in `<path's stem>.arg<N>.bin`.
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
        let (mut names, mut files) = (Vec::new(), Vec::new());
        for (index, bytes) in self.args.iter().map(|arg| self.bytes(arg)).enumerate() {
            let suffixes = std::iter::once(String::new()).chain((2..).map(|number| format!("-{number}")));
            let mut choices = suffixes.map(|suffix| format!("{stem}.arg{index}{suffix}.bin"));
            let is_large = bytes.len() > MAX_INLINE_BYTES && !is_zero(bytes);
            let name = is_large.then(|| choices.find(|name| is_free(path.with_file_name(name)))).flatten();
            files.extend(name.as_ref().map(|name| (path.with_file_name(name), bytes.into())));
            names.push(name);
        }
        files.push((path.into(), self.render(module, &names).into_bytes().into()));
        files
    }

    fn render(&self, module: &Module, files: &[Option<String>]) -> String {
        let quoted = |text: &str| toml::Value::from(text).to_string();
        let parameters = Signature::of(module, Some(&self.kernel)).map(|found| found.parameters).unwrap_or_default();
        let mut text =
            format!("kernel = {}\nglobal = {:?}\nlocal = {:?}\n", quoted(&self.kernel), self.global, self.local);
        for (index, arg) in self.args.iter().enumerate() {
            let parameter = parameters.get(index);
            let name = parameter.and_then(|parameter| parameter.name.as_ref());
            let name = name.map(|name| format!(": {}", name.escape_debug())).unwrap_or_default();
            text += &format!("\n# Argument {index}{name}\n[[arg]]\nkind = \"{}\"\n", arg.kind());
            let bytes = self.bytes(arg);
            text += &match files.get(index) {
                Some(Some(file)) => format!("file = {}\n", quoted(file)),
                _ if is_zero(bytes) && !(matches!(arg, Arg::Value(_)) && bytes.len() <= 64) => {
                    format!("bytes = {}\n", self.size(arg))
                }
                _ => values(bytes, parameter.map(|parameter| &parameter.shape)),
            };
        }
        text
    }
}

fn is_zero(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte == 0)
}

fn values(bytes: &[u8], shape: Option<&Shape>) -> String {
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
    format!("type = \"{scalar}\"\nvalues = [{list}]\n")
}
