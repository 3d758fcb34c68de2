//! Reads IGC's ELF format, and links one kernel as the driver does.

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, SectionIndex};
use rustc_hash::FxHashMap;
use yaml_rust2::{Yaml, YamlLoader};

use super::memory;
use super::platform::Platform;
use super::ze_info::{self, Kernel};
use super::{Ran, Stop, unknown};

/// The constants, the program's variables, and the strings of `printf`. Each group is one allocation.
const DATA_SECTIONS: [&[&str]; 3] =
    [&[".data.const", ".bss.const"], &[".data.global", ".bss.global"], &[".data.const.string"]];
const MOST_DATA: u64 = 1 << 29;
/// Code lies in the first 4 GiB, one section in each such span.
const CODE_SPAN: u64 = 1 << 28;
/// It stands for the size of the implicit arguments, if they lie before the payload.
const PAYLOAD_OFFSET: &str = "__INTEL_PATCH_CROSS_THREAD_OFFSET_OFF_R0";
pub const IMPLICIT_ARGUMENT_BYTES: usize = 192;

pub struct Zebin<'a> {
    elf: ElfFile64<'a, LittleEndian>,
    info: Yaml,
    platform: &'static Platform,
}

pub struct Linked {
    pub platform: &'static Platform,
    pub kernel: Kernel,
    /// With their addresses. The kernel's is the first.
    pub code: Vec<(u32, Vec<u8>)>,
    /// The first regions of memory, in the order of [`DATA_SECTIONS`].
    pub data: [Vec<u8>; 3],
    pub implicit_arguments_lead: bool,
}

fn damaged<T>(part: Option<T>, what: &str) -> Ran<T> {
    part.ok_or_else(|| Stop::Unknown(format!("a binary with no readable {what}")))
}

impl<'a> Zebin<'a> {
    pub fn read(bytes: &'a [u8]) -> Ran<Self> {
        let elf = damaged(ElfFile64::parse(bytes).ok(), "ELF header")?;
        let section = |name| elf.section_by_name(name).and_then(|section| section.data().ok());
        let Some(info) = section(".ze_info") else { return unknown("a binary that is no zebin") };
        // A zebin has no YAML aliases, which could make a small text a huge value.
        let text = Some(String::from_utf8_lossy(info)).filter(|text| !text.contains('&'));
        let info =
            damaged(text.and_then(|text| YamlLoader::load_from_str(&text).ok()?.into_iter().next()), ".ze_info")?;
        let [family, core] = [1, 2].map(|kind| section(".note.intelgt.compat").and_then(|notes| note(notes, kind)));
        match Platform::of(family.unwrap_or(0), core.unwrap_or(0)) {
            Some(platform) => Ok(Self { elf, info, platform }),
            None => unknown("this device; it knows tgllp, dg2, mtl, pvc, bmg, lnl and ptl"),
        }
    }

    #[cfg(fuzzing)]
    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        ze_info::kernels(&self.info).map(|(name, _)| name)
    }

    pub fn link(&self, name: &str) -> Ran<Linked> {
        let described = ze_info::kernels(&self.info).find(|(own, _)| *own == name);
        let kernel = damaged(described.and_then(|(_, kernel)| Kernel::read(kernel)), "description of the kernel")?;
        let text = damaged(self.elf.section_by_name(&format!(".text.{name}")), "code for the kernel")?;
        let mut linker = Linker { zebin: self, kernel: &kernel, addresses: FxHashMap::default(), code: Vec::new() };
        linker.address_of(text.index())?;

        let mut data = [const { Vec::new() }; 3];
        let mut placed = Vec::new();
        for (region, names) in DATA_SECTIONS.iter().enumerate() {
            for section in names.iter().filter_map(|name| self.elf.section_by_name(name)) {
                let start = data[region].len();
                if section.size() > MOST_DATA {
                    return unknown("more than 512 MiB of program data");
                }
                data[region].extend(damaged(section.data().ok(), "data")?);
                data[region].resize(start + section.size() as usize, 0);
                linker.addresses.insert(section.index(), memory::base_of(region) + start as u64);
                placed.push((region, start, section.index()));
            }
        }
        for (region, start, section) in placed {
            linker.relocate(section, &mut data[region][start..], true)?;
        }
        // Relocating one section may bring in another.
        let mut code = Vec::new();
        while let Some(&section) = linker.code.get(code.len()) {
            let mut bytes = damaged(self.elf.section_by_index(section).and_then(|it| it.data()).ok(), "code")?.to_vec();
            linker.relocate(section, &mut bytes, false)?;
            code.push((linker.addresses[&section] as u32, bytes));
        }
        let names_offset = |(_, relocation): (u64, object::Relocation)| {
            matches!(relocation.target(), RelocationTarget::Symbol(symbol)
                if self.elf.symbol_by_index(symbol).is_ok_and(|symbol| symbol.name() == Ok(PAYLOAD_OFFSET)))
        };
        let implicit_arguments_lead = kernel.has_stack_calls && text.relocations().any(names_offset);
        Ok(Linked { platform: self.platform, kernel, code, data, implicit_arguments_lead })
    }
}

struct Linker<'a> {
    zebin: &'a Zebin<'a>,
    kernel: &'a Kernel,
    addresses: FxHashMap<SectionIndex, u64>,
    /// The sections of code that have an address.
    code: Vec<SectionIndex>,
}

impl Linker<'_> {
    /// A section that has none yet is code.
    fn address_of(&mut self, section: SectionIndex) -> Ran<u64> {
        if let Some(&address) = self.addresses.get(&section) {
            return Ok(address);
        }
        let found = damaged(self.zebin.elf.section_by_index(section).ok(), "section")?;
        let (name, address) = (found.name().unwrap_or_default(), (self.code.len() as u64 + 1) * CODE_SPAN);
        if !name.starts_with(".text") || found.size() > CODE_SPAN || address > u32::MAX.into() {
            return unknown(format!("the section `{name}`"));
        }
        self.code.push(section);
        self.addresses.insert(section, address);
        Ok(address)
    }

    /// In data, a relocation adds to what is there.
    fn relocate(&mut self, section: SectionIndex, bytes: &mut [u8], is_data: bool) -> Ran {
        let elf = &self.zebin.elf;
        for (offset, relocation) in damaged(elf.section_by_index(section).ok(), "section")?.relocations() {
            let (RelocationTarget::Symbol(symbol), RelocationFlags::Elf { r_type }) =
                (relocation.target(), relocation.flags())
            else {
                return unknown("a relocation with no symbol");
            };
            let symbol = damaged(elf.symbol_by_index(symbol).ok(), "symbol")?;
            let value = match (symbol.section_index(), symbol.name().unwrap_or_default()) {
                (Some(home), _) => self.address_of(home)?.wrapping_add(symbol.address()),
                (None, PAYLOAD_OFFSET) if self.kernel.has_stack_calls => IMPLICIT_ARGUMENT_BYTES as u64,
                (None, PAYLOAD_OFFSET | "__SubDeviceID") => 0,
                (None, name) => return unknown(format!("the symbol `{name}`, which the binary does not define")),
            };
            let value = value.wrapping_add_signed(relocation.addend());
            let (value, size) = match r_type.0 {
                1 => (value, 8),
                2 => (value, 4),
                3 => (value >> 32, 4),
                other => return unknown(format!("a relocation of type {other}")),
            };
            let place = damaged(bytes.get_mut(offset as usize..).and_then(|rest| rest.get_mut(..size)), "relocation")?;
            let addend = if is_data && relocation.has_implicit_addend() { memory::number(place) } else { 0 };
            place.copy_from_slice(&value.wrapping_add(addend).to_le_bytes()[..size]);
        }
        Ok(())
    }
}

/// The first word of the ELF note of this kind.
fn note(mut notes: &[u8], kind: u32) -> Option<u32> {
    loop {
        let word = |at: usize| Some(u32::from_le_bytes(*notes.get(at..)?.first_chunk()?));
        let start = 12 + (word(0)? as usize).next_multiple_of(4);
        if word(8)? == kind {
            return word(start);
        }
        notes = notes.get(start + (word(4)? as usize).next_multiple_of(4)..)?;
    }
}
