//! The kernels in a device binary and how much they spill, in both of ocloc's formats.

use object::{Object, ObjectSection};

pub struct Built {
    pub kernels: Vec<String>,
    /// The most of any kernel.
    pub spill_bytes: u64,
}

/// `None` for any other file, which includes an archive for several devices.
pub fn read(bytes: &[u8], log: &str) -> Option<Built> {
    let elf = object::File::parse(bytes).ok()?;
    if let Some(section) = elf.section_by_name("Intel(R) OpenCL Device Binary") {
        return patch_tokens(section.data().ok()?, log);
    }
    let info = String::from_utf8_lossy(elf.section_by_name(".ze_info")?.data().ok()?);
    let kernels =
        elf.sections().filter_map(|section| Some(section.name().ok()?.strip_prefix(".text.")?.into())).collect();
    let spill_bytes = largest_after("spill_size:", &info).unwrap_or_else(|| spilled_registers(log) * 32);
    Some(Built { kernels, spill_bytes })
}

/// A program header and its patch list, then for each kernel a header, a name, four heaps and a patch list.
fn patch_tokens(data: &[u8], log: &str) -> Option<Built> {
    const PROGRAM_HEADER: usize = 28;
    const KERNEL_HEADER: usize = 40;
    const XE_HPC_CORE: usize = 0xc08;
    let word = |at: usize| Some(u32::from_le_bytes(*data.get(at..)?.first_chunk()?) as usize);
    let (core, count, mut at) = (word(8)?, word(16)?, PROGRAM_HEADER + word(24)?);
    let mut kernels = Vec::new();
    for _ in 0..count {
        let name = data.get(at + KERNEL_HEADER..)?.get(..word(at + 12)?)?;
        kernels.push(String::from_utf8_lossy(name).trim_end_matches('\0').into());
        at += KERNEL_HEADER + (0..6).map(|size| word(at + 12 + 4 * size)).sum::<Option<usize>>()?;
    }
    let register_bytes = if core >= XE_HPC_CORE { 64 } else { 32 };
    Some(Built { kernels, spill_bytes: spilled_registers(log) * register_bytes })
}

fn spilled_registers(log: &str) -> u64 {
    largest_after("spilled around", log).unwrap_or(0)
}

fn largest_after(label: &str, text: &str) -> Option<u64> {
    text.split(label).skip(1).filter_map(|rest| rest.split_whitespace().next()?.parse().ok()).max()
}
