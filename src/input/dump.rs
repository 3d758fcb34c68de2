//! One module of an IGC shader dump, with the settings that the files beside it record.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use regex::Regex;

use super::untrusted::Screen;
use super::{Hints, Input, dump_device, load_file, read_optional_text, untrusted};
use crate::igc::ocloc::flags::BINDFUL;
use crate::targets::OCLOC;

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

    /// IGC dumps each module that it links under the hash of the whole and then its own.
    fn is_linked_unit(&self) -> bool {
        let own_hash = self.suffix.strip_prefix('_').and_then(|rest| rest.strip_suffix(".spv"));
        own_hash.is_some_and(|hash| hash.len() == 16 && hash.bytes().all(|digit| digit.is_ascii_hexdigit()))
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

#[derive(PartialEq, Eq)]
pub enum Role {
    /// The one file that stands for its compile, which may have left several copies of its module.
    Module,
    /// The input of a compile that was given no SPIR-V.
    Bitcode,
    Other,
}

/// `None` for a file that IGC did not write, or that may be a module which someone has put among those.
pub fn role(path: &Path) -> Option<Role> {
    let name = Name::of(path)?;
    let has = |back_end, suffix| name.sibling(back_end, suffix).exists();
    let is_module = match (name.back_end, name.suffix) {
        ("OCL", ".spv") => has("OCL", "_cmd.txt") || !has("VC", "_igc_input_raw.spv") && !has("VC", "_igc_input.spv"),
        ("OCL", ".spvasm") => !has("OCL", ".spv"),
        ("OCL", ".bc") if has("OCL", "_cmd.txt") => return Some(Role::Bitcode),
        ("VC", "_igc_input.spv") => true,
        ("VC", "_igc_input_raw.spv") => !has("VC", "_igc_input.spv"),
        _ if name.is_linked_unit() => true,
        (_, suffix) if suffix.ends_with(".spv") => return None,
        _ => false,
    };
    Some(if is_module { Role::Module } else { Role::Other })
}

/// A module of a dump that was found in a folder.
pub fn load(label: String, path: &Path) -> Result<Input> {
    let is_inside = untrusted::is_inside(path, path.parent().unwrap_or(path));
    ensure!(is_inside, "it is a link out of the dump, which is not followed; copy the file in");
    let input = load_file(path)?.inputs.into_iter().next().context("it holds no module that assembles")?;
    Ok(Input { label, ..input })
}

/// Gives the module that was read from `path` the settings of its compile.
pub fn add_settings<Code>(input: &mut Input<Code>, path: &Path) -> Result<()> {
    let own = Name::of(path).context("this is no file of a shader dump")?;
    let linked = own.is_linked_unit().then(|| linked_compile(path)).flatten();
    let name = linked.as_deref().and_then(Name::of).unwrap_or(own);
    let command = read_optional_text(&name.sibling("OCL", "_cmd.txt"))?;
    let spec_path = name.sibling("OCL", "_specconst.txt");
    let spec_text = read_optional_text(&spec_path)?.unwrap_or_default();
    let internal_options = name.options("internal_options")?.map(|text| for_back_end(&text));
    // ocloc turns bindless addressing on for devices where the OpenCL driver leaves it off.
    let is_bindful = internal_options.as_ref().map_or(command.is_some(), |text| !text.contains("-use-bindless"));
    let (command, mut screen) = (command.unwrap_or_default(), Screen::default());
    let mut safe = |text: Option<String>| Some(screen.options(&text?)).filter(|text| !text.is_empty());
    input.hints = Hints {
        oracle: Some(OCLOC),
        device: dump_device::find(path, &command)?,
        options: safe(name.options("options")?),
        internal_options: safe(internal_options),
        ocloc_flags: is_bindful.then(|| BINDFUL.join(" ")),
        env: flags(&command, &mut screen, &mut input.notes),
        spec_constants: spec_constants(&spec_text).with_context(|| spec_path.display().to_string())?,
        launch: None,
    };
    input.was_built = ["OCL", "VC"].iter().any(|back_end| name.sibling(back_end, ".progbin").exists());
    input.notes.extend(screen.note("the dump's settings"));
    if input.hints.device.is_none() {
        input.notes.push("the dump does not say which device it was compiled for; --device chooses one".to_owned());
    }
    if Name::of(path).is_some_and(|own| own.is_linked_unit()) {
        let options = if linked.is_some() { "" } else { " The dump does not tell its options: --options gives them." };
        input.notes.push(format!(
            "a module that IGC linked with others is compiled alone; --oracle opencl with --link adds them.{options}"
        ));
    }
    Ok(())
}

/// What the linked modules became. Nothing ties it to them, so it is known only if the dump has one.
fn linked_compile(unit: &Path) -> Option<PathBuf> {
    let paths = fs::read_dir(unit.with_file_name(".")).ok()?.filter_map(|entry| Some(entry.ok()?.path()));
    let mut compiles = paths.filter(|path| role(path) == Some(Role::Bitcode));
    compiles.next().filter(|_| compiles.next().is_none())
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

/// The IGC flags that `_cmd.txt` lists, but for those that came with dumping.
fn flags(command: &str, screen: &mut Screen, notes: &mut Vec<String>) -> Vec<(String, String)> {
    static FLAG: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^([A-Za-z]\w*)\s+(\S.*)$").unwrap());
    static DUMPING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("Dump|^EnableVISA(Binary|Output|Slowpath)$").unwrap());
    let lines = command.lines().map(str::trim).skip_while(|line| !line.starts_with("IGC keys")).skip(1);
    let listed = lines.take_while(|line| !line.contains(" -api ")).filter_map(|line| FLAG.captures(line));
    let mut flags = Vec::new();
    for (_, [name, value]) in listed.map(|flag| flag.extract()).filter(|(_, [name, _])| !DUMPING.is_match(name)) {
        // Older releases print a string's first four bytes as a number.
        let is_text = |number: u32| number.to_le_bytes().iter().all(|byte| (b' '..=b'~').contains(byte));
        if value.parse().is_ok_and(is_text) {
            notes.push(format!("IGC_{name} was set, but the dump lost its value; give it with --env"));
        } else {
            let name = format!("IGC_{name}");
            flags.extend(screen.variable(&name, value).map(|kept| (name, kept)));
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
        assert_eq!(
            flags(command, &mut Screen::default(), &mut notes),
            [("IGC_TotalGRFNum".to_owned(), "256".to_owned())]
        );
        assert!(notes[0].starts_with("IGC_VISAOptions"));
    }
}
