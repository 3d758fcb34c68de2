//! One module of an IGC shader dump, with the settings that the files beside it record.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::Regex;

use super::{Hints, ImpliedOracle, Input, dump_device, read, read_optional_text};
use crate::spirv::Module;

static NAME: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^(.*)(OCL|VC)(_asm[0-9a-f]{16})(.*)$").unwrap());

/// A dumped file's path, in the parts that its siblings share.
struct Name<'a> {
    path: &'a Path,
    prefix: &'a str,
    back_end: &'a str,
    hash: &'a str,
    suffix: &'a str,
}

impl<'a> Name<'a> {
    fn of(path: &'a Path) -> Option<Self> {
        let (_, [prefix, back_end, hash, suffix]) = NAME.captures(path.file_name()?.to_str()?)?.extract();
        Some(Self { path, prefix, back_end, hash, suffix })
    }

    fn sibling(&self, back_end: &str, suffix: &str) -> PathBuf {
        self.path.with_file_name([self.prefix, back_end, self.hash, suffix].concat())
    }

    /// The vector back end writes only the raw files when it rejects its options.
    fn options(&self, kind: &str) -> Result<Option<String>> {
        let raw = if self.suffix.contains("_raw") { "_raw" } else { "" };
        let text = read_optional_text(&self.sibling(self.back_end, &format!("_{kind}{raw}.txt")))?;
        Ok(text.map(|text| without_banner(&text)))
    }
}

pub fn is_part(path: &Path) -> bool {
    Name::of(path).is_some()
}

/// Whether `path` is the one file that stands for its compile, which may have left several copies of its module.
pub fn is_module(path: &Path) -> bool {
    let Some(name) = Name::of(path) else { return false };
    let has = |back_end, suffix| name.sibling(back_end, suffix).exists();
    match (name.back_end, name.suffix) {
        ("OCL", ".spv") => has("OCL", "_cmd.txt") || !has("VC", "_igc_input_raw.spv") && !has("VC", "_igc_input.spv"),
        ("VC", "_igc_input.spv") => true,
        ("VC", "_igc_input_raw.spv") => !has("VC", "_igc_input.spv"),
        _ => false,
    }
}

pub fn load(label: String, path: &Path) -> Result<Input> {
    let name = Name::of(path).context("this is no file of a shader dump")?;
    let mut input = Input::new(label, Module::from_bytes(&read(path)?)?);
    let command = read_optional_text(&name.sibling("OCL", "_cmd.txt"))?.unwrap_or_default();
    let spec_path = name.sibling("OCL", "_specconst.txt");
    let spec_text = read_optional_text(&spec_path)?.unwrap_or_default();
    let present = |text: String| Some(text).filter(|text| !text.is_empty());
    input.hints = Hints {
        oracle: Some(ImpliedOracle::Ocloc),
        device: dump_device::find(path, &command)?,
        options: name.options("options")?.and_then(present),
        internal_options: name.options("internal_options")?.map(|text| for_back_end(&text)).and_then(present),
        env: flags(&command, &mut input.notes),
        spec_constants: spec_constants(&spec_text).with_context(|| spec_path.display().to_string())?,
        launch: None,
    };
    if input.hints.device.is_none() {
        input.notes.push("the dump does not say which device it was compiled for; --device chooses one".to_owned());
    }
    Ok(input)
}

/// The vector back end opens a file with its name between two rules.
fn without_banner(text: &str) -> String {
    let lines: Vec<_> =
        text.lines().map(|line| line.trim_matches([' ', '\t', '\0'])).filter(|l| !l.is_empty()).collect();
    match lines.as_slice() {
        [above, _, below, rest @ ..] if above.starts_with("-----") && below.starts_with("-----") => rest.join(" "),
        all => all.join(" "),
    }
}

/// Drops what drivers add for the OpenCL C front end, which SPIR-V never passes through.
fn for_back_end(internal_options: &str) -> String {
    static FRONT_END: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?:^|\s+)(?:-ocl-version=|-cl-ext=|-cl-feature=|-D|-fpreserve-vec3-type)(?:[^\s"]|"[^"]*")*"#)
            .unwrap()
    });
    FRONT_END.replace_all(internal_options, "").trim().to_owned()
}

fn spec_constants(text: &str) -> Result<Vec<(u32, u64)>> {
    let parse = |line: &str| {
        let (id, value) = line.split_once(':')?;
        Some((id.trim().parse().ok()?, value.trim().parse().ok()?))
    };
    let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
    lines
        .map(|(number, line)| parse(line).with_context(|| format!("line {number} is not `ID: VALUE` in decimal")))
        .collect()
}

/// The IGC flags that `_cmd.txt` lists, but for those that only make IGC write, print or read other files.
fn flags(command: &str, notes: &mut Vec<String>) -> Vec<(String, String)> {
    static FLAG: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^([A-Za-z]\w*)\s+(\S.*)$").unwrap());
    static INPUT_OUTPUT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("Dump|^Print|^EnableVISA(Binary|Output)$|ShaderOverride|Path$|Dir$|File").unwrap());
    let lines = command.lines().map(str::trim).skip_while(|line| !line.starts_with("IGC keys")).skip(1);
    let listed = lines.take_while(|line| !line.contains(" -api ")).filter_map(|line| FLAG.captures(line));
    let mut flags = Vec::new();
    for (_, [name, value]) in listed.map(|flag| flag.extract()).filter(|(_, [name, _])| !INPUT_OUTPUT.is_match(name)) {
        // Older releases print a string's first four bytes as a number.
        let is_text = |number: u32| number.to_le_bytes().iter().all(|byte| (b' '..=b'~').contains(byte));
        if value.parse().is_ok_and(is_text) {
            notes.push(format!("IGC_{name} was set, but the dump lost its value; give it with --env"));
        } else {
            flags.push((format!("IGC_{name}"), value.to_owned()));
        }
    }
    flags
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_front_end_options_are_dropped() {
        let dumped = r#"-ocl-version=300  -cl-ext=-all,+cl_khr_fp16 -cl-intel-256-GRF-per-thread -DA="b c" -x-Dy"#;
        assert_eq!(for_back_end(dumped), "-cl-intel-256-GRF-per-thread -x-Dy");
    }

    #[test]
    fn spec_constants_read_as_people_save_them() {
        assert_eq!(spec_constants("\n  7 : 42\n\n1:18446744073709551615\n").unwrap(), [(7, 42), (1, u64::MAX)]);
        assert!(spec_constants("7: 42\n8 = 1").unwrap_err().to_string().contains("line 2"));
    }

    #[test]
    fn a_flag_whose_text_was_lost_is_reported_and_not_set() {
        let command = "IGC keys (some not shown):\n\n    VISAOptions    1819242029\n    TotalGRFNum    256\n\
                       DumpLLVMIR 1\n\nigcstandalone -api ocl -device 0x1\n\nOr using the following";
        let mut notes = Vec::new();
        assert_eq!(flags(command, &mut notes), [("IGC_TotalGRFNum".to_owned(), "256".to_owned())]);
        assert!(notes[0].starts_with("IGC_VISAOptions"));
    }
}
