//! What only an older ocloc needs, such as Debian 12's: its binary format, its way to report a spill, and flags that it
//! lacks.

pub const BINARY_SECTION: &str = "Intel(R) OpenCL Device Binary";
/// It counts a spill in registers, which have this many bytes.
pub const NARROW_REGISTER: u64 = 32;
const WIDE_REGISTER: u64 = 64;
/// How it refuses [`super::flags::CONSTANTS_FLAG`].
pub const NO_CONSTANTS: &str = "): -spec_const";

/// The kernels, and the most bytes that one spills. `data` is a program header and its patch list, then for each kernel
/// a header, a name, four heaps and a patch list.
pub fn patch_tokens(data: &[u8], log: &str) -> Option<(Vec<String>, u64)> {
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
    let register_bytes = if core >= XE_HPC_CORE { WIDE_REGISTER } else { NARROW_REGISTER };
    Some((kernels, spilled_registers(log) * register_bytes))
}

pub fn spilled_registers(log: &str) -> u64 {
    let counts = log.split("spilled around").skip(1).filter_map(|rest| rest.split_whitespace().next()?.parse().ok());
    counts.max().unwrap_or(0)
}

/// Of the device for which a build printed `log` and spilled so many bytes.
pub fn register_bytes(log: &str, spill_bytes: Option<u64>) -> u64 {
    let is_wide = spill_bytes.is_some_and(|bytes| bytes > 0 && spilled_registers(log) == bytes / WIDE_REGISTER);
    if is_wide { WIDE_REGISTER } else { NARROW_REGISTER }
}
