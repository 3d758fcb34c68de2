//! The SPIR-V that a device binary was compiled from: a zebin, the older container, or ocloc's archive of either.

use std::path::Path;

use object::read::archive::ArchiveFile;
use object::read::elf::NoteIterator;
use object::{LittleEndian, Object, ObjectSection};

use super::untrusted::Screen;
use super::{Found, Hints, Input, Translation, dump_device, foreign};
use crate::igc::ocloc::legacy::BINARY_SECTION;
use crate::spirv::Module;
use crate::targets::OCLOC;

/// In a zebin, and in the older container.
const SPIRV: [&str; 2] = [".spv", "SPIRV Object"];
const OPTIONS: [&str; 2] = [".misc.buildOptions", "BuildOptions"];
const CODE: [&str; 2] = [".ze_info", BINARY_SECTION];
/// The types of a zebin's notes.
const PRODUCT_FAMILY: u32 = 1;
const IP_VERSION: u32 = 6;
/// The older container names only a core family.
const CORES: [(u32, &str); 7] =
    [(11, "bdw"), (12, "skl"), (15, "icllp"), (16, "icllp"), (18, "tgllp"), (0xc07, "dg2"), (0xc08, "pvc")];

fn section<'a>(elf: &'a [u8], names: &[&str]) -> Option<&'a [u8]> {
    let elf = object::File::parse(elf).ok()?;
    names.iter().find_map(|name| elf.section_by_name(name)?.data().ok())
}

/// The file itself, or the members of an archive.
fn members(bytes: &[u8]) -> Vec<&[u8]> {
    match ArchiveFile::parse(bytes) {
        Ok(archive) => archive.members().map_while(Result::ok).filter_map(|member| member.data(bytes).ok()).collect(),
        Err(_) => vec![bytes],
    }
}

pub fn has_code(bytes: &[u8]) -> bool {
    members(bytes).iter().any(|elf| section(elf, &CODE).is_some())
}

pub fn has_spirv(bytes: &[u8]) -> bool {
    members(bytes).iter().any(|elf| section(elf, &SPIRV).is_some())
}

pub fn embedded_module(elf: &[u8]) -> Option<Module> {
    Module::from_bytes(section(elf, &SPIRV)?).ok()
}

/// One input for each module in it, with all the devices that it was built for.
pub fn load(name: &str, path: &Path, bytes: &[u8]) -> Found {
    let (built, others): (Vec<_>, Vec<_>) = members(bytes).into_iter().partition(|elf| section(elf, &CODE).is_some());
    // An archive may keep the module once for all its binaries.
    let shared = others.iter().copied().find(|elf| section(elf, &SPIRV).is_some());
    let mut groups: Vec<(_, Vec<String>)> = Vec::new();
    for elf in built.iter().copied().chain(shared.filter(|_| built.is_empty())) {
        let Some(spirv) = section(elf, &SPIRV).or_else(|| section(shared?, &SPIRV)) else { continue };
        let key = (spirv, section(elf, &OPTIONS).unwrap_or_default());
        match groups.iter_mut().find(|(known, _)| *known == key) {
            Some((_, devices)) => devices.extend(device(elf).filter(|device| !devices.contains(device))),
            None => groups.push((key, Vec::from_iter(device(elf)))),
        }
    }
    let (mut found, file) = (Found::default(), foreign::shell_word(path.file_name().unwrap_or_default().as_ref()));
    for (number, ((spirv, options), devices)) in (1..).zip(&groups) {
        let label = if groups.len() == 1 { name.to_owned() } else { format!("binary {number}") };
        let mut screen = Screen::default();
        let options = screen.options(&String::from_utf8_lossy(options).replace('\0', " "));
        let [device, options] = [devices.join(","), options].map(|text| Some(text).filter(|text| !text.is_empty()));
        // binutils does not know the machine type of a zebin, so the section is cut out by its position.
        let start = spirv.as_ptr().addr() - bytes.as_ptr().addr() + 1;
        let commands = vec![format!("tail -c +{start} {file} | head -c {} >module.spv", spirv.len())];
        let input = Module::from_bytes(spirv).map(|module| Input {
            hints: Hints { oracle: Some(OCLOC), device, options, ..Hints::default() },
            notes: Vec::from_iter(screen.note("the binary's build options")),
            was_built: !built.is_empty(),
            translation: Some(Translation { language: "a zebin", commands }),
            ..Input::new(label.clone(), module)
        });
        found.add(label, input);
    }
    found
}

/// As ocloc's `-device` takes it.
fn device(elf: &[u8]) -> Option<String> {
    let word = |bytes: &[u8]| Some(u32::from_le_bytes(*bytes.first_chunk()?));
    if let Some(tokens) = section(elf, &[BINARY_SECTION]) {
        let core = word(tokens.get(8..)?)?;
        return CORES.iter().find(|&&(number, _)| number == core).map(|&(_, name)| name.into());
    }
    let notes = section(elf, &[".note.intelgt.compat"])?;
    let note = |kind: u32| {
        let all = NoteIterator::<object::elf::FileHeader64<LittleEndian>>::new(LittleEndian, 4, notes).ok()?;
        word(all.map_while(Result::ok).find(|note| note.n_type(LittleEndian).0 == kind)?.desc())
    };
    let version = note(IP_VERSION).filter(|version| version >> 22 >= 8);
    let version = version.map(|version| format!("{}.{}.{}", version >> 22, version >> 14 & 0xff, version & 0x3f));
    version.or_else(|| dump_device::of_family(note(PRODUCT_FAMILY)?).map(String::from))
}
