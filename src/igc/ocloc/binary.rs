//! The kernels in a device binary, and how much they spill.

use object::{Object, ObjectSection};
use yaml_rust2::YamlLoader;

use super::legacy;

pub struct Built {
    pub kernels: Vec<String>,
    /// The most of any kernel, if the binary tells.
    pub spill_bytes: Option<u64>,
}

/// `None` for any other file, which includes an archive for several devices.
pub fn read(bytes: &[u8], log: &str) -> Option<Built> {
    let elf = object::File::parse(bytes).ok()?;
    if let Some(section) = elf.section_by_name(legacy::BINARY_SECTION) {
        let (kernels, spill_bytes) = legacy::patch_tokens(section.data().ok()?, log)?;
        return Some(Built { kernels, spill_bytes: Some(spill_bytes) });
    }
    let info = YamlLoader::load_from_str(&String::from_utf8_lossy(elf.section_by_name(".ze_info")?.data().ok()?));
    let spill_bytes = info.ok().and_then(|documents| {
        let info = documents.first()?;
        let entries = ["kernels", "functions"].into_iter().filter_map(|key| info[key].as_vec()).flatten();
        let largest = entries.filter_map(|entry| entry["execution_env"]["spill_size"].as_i64()?.try_into().ok()).max();
        Some(largest.unwrap_or_else(|| legacy::spilled_registers(log) * legacy::NARROW_REGISTER))
    });
    let kernels =
        elf.sections().filter_map(|section| Some(section.name().ok()?.strip_prefix(".text.")?.into())).collect();
    Some(Built { kernels, spill_bytes })
}
