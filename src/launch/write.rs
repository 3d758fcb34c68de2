//! Writing a launch file that reads back bit for bit, using only `file`, `bytes`, and `type` with `values`.

use std::path::Path;

use anyhow::Result;

use super::scalar::Scalar;
use super::signature::Shape;
use super::{Arg, Launch, Signature};
use crate::files::write_atomically;
use crate::spirv::Module;

/// More than this goes in a file of its own.
const MAX_INLINE_BYTES: usize = 64 << 10;
const VALUES_PER_LINE: usize = 8;

impl Launch {
    /// The launch file, with all its data inside.
    pub fn to_toml(&self, module: &Module) -> String {
        self.render(module, &[])
    }

    /// Replaces `path` in one step. Large data goes beside it, in `<path's stem>.arg<N>.bin`.
    pub fn write(&self, path: &Path, module: &Module) -> Result<()> {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let mut files = Vec::new();
        for (index, bytes) in self.args.iter().map(Arg::bytes).enumerate() {
            let name = (bytes.len() > MAX_INLINE_BYTES && !is_zero(bytes)).then(|| format!("{stem}.arg{index}.bin"));
            if let Some(name) = &name {
                write_atomically(&path.with_file_name(name), bytes)?;
            }
            files.push(name);
        }
        let before = std::fs::metadata(path).is_ok_and(|file| file.is_file()).then(|| written_data_files(path, &stem));
        write_atomically(path, self.render(module, &files).as_bytes())?;
        for stale in before.into_iter().flatten().filter(|name| !files.iter().flatten().any(|kept| kept == name)) {
            // One that stays is only clutter.
            let _ = std::fs::remove_file(path.with_file_name(stale));
        }
        Ok(())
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
            let bytes = arg.bytes();
            text += &match files.get(index) {
                Some(Some(file)) => format!("file = {}\n", quoted(file)),
                _ if is_zero(bytes) && !(matches!(arg, Arg::Value(_)) && bytes.len() <= 64) => {
                    format!("bytes = {}\n", arg.size())
                }
                _ => values(bytes, parameter.map(|parameter| &parameter.shape)),
            };
        }
        text
    }
}

/// The data files that an earlier [`Launch::write`] put beside `path`.
fn written_data_files(path: &Path, stem: &str) -> Vec<String> {
    let text = std::fs::read_to_string(path).unwrap_or_default();
    let named = text.lines().filter_map(|line| line.strip_prefix("file = \"")?.strip_suffix('"'));
    let is_ours = |name: &&str| {
        let index = name.strip_prefix(stem).and_then(|rest| rest.strip_prefix(".arg")?.strip_suffix(".bin"));
        index.is_some_and(|index| index.parse::<usize>().is_ok())
    };
    named.filter(is_ours).map(String::from).collect()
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
