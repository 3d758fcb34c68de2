//! Which device a shader dump was compiled for, as ocloc's `-device` takes it.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};
use std::time::SystemTime;

use anyhow::Result;
use regex::Regex;

use super::{decode, read_optional_text};
use crate::process::lock;

/// IGC's product families.
#[rustfmt::skip]
const FAMILIES: &[(u32, &str)] = &[
    (0x10, "bdw"), (0x12, "skl"), (0x13, "kbl"), (0x14, "cfl"), (0x16, "apl"), (0x17, "glk"), (0x1a, "icllp"),
    (0x1b, "lkf"), (0x1c, "ehl"), (0x1d, "tgllp"), (0x1e, "rkl"), (0x1f, "adl-s"), (0x20, "adl-p"), (0x21, "adl-n"),
    (0x4ba, "dg1"), (DG2, "dg2"), (0x4f7, "pvc"), (0x4f8, "mtl"), (0x4f9, "arl-h"), (0x4fa, "bmg"), (0x4fb, "lnl-m"),
    (0x514, "ptl"), (0x53c, "nvl-s"), (0x550, "nvl-p"), (0x564, "cri"),
];
const DG2: u32 = 0x4f6;

/// Names in the header of generated assembly.
#[rustfmt::skip]
const PLATFORMS: &[(&str, &str)] = &[
    ("BDW", "bdw"), ("SKL", "skl"), ("BXT", "apl"), ("ICLLP", "icllp"), ("TGLLP", "tgllp"), ("DG2", "dg2"),
    ("PVC", "pvc-sdv"), ("PVCXT", "pvc"), ("MTL", "mtl"), ("ARL", "arl-h"), ("XE2", "bmg"), ("XE3", "ptl"),
];

/// `command` is the text of the module's `_cmd.txt`, which the vector back end does not write.
pub fn find(module: &Path, command: &str) -> Result<Option<String>> {
    let capabilities = read_optional_text(&module.with_file_name("HardwareCaps.txt"))?.unwrap_or_default();
    Ok(choose(command, &capabilities).or_else(|| from_other_files(module)))
}

/// An IP version is exact down to the stepping, but the folder has one for all its modules, so it must agree.
fn choose(command: &str, capabilities: &str) -> Option<String> {
    static IP_VERSION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"RenderGmdId\s*=\s*([1-9][0-9]*)\.([0-9]+)\.([0-9]+)").unwrap());
    let stated = hex_fields(command, "-gmd_render");
    let ip_version = IP_VERSION.captures(capabilities).map(|found| found.extract::<3>().1);
    let agrees = |[_, release, revision]: &[&str; 3]| {
        command.is_empty() || stated.iter().map(u32::to_string).eq([*release, *revision])
    };
    ip_version.filter(agrees).map(|parts| parts.join(".")).or_else(|| from_command(command))
}

fn from_command(command: &str) -> Option<String> {
    let &[family, id, _] = hex_fields(command, "-device").as_slice() else { return None };
    let name = match (family, id) {
        (DG2, 0x4f87 | 0x4f88 | 0x5693..=0x5695 | 0x56a5 | 0x56a6 | 0x56b0 | 0x56b1 | 0x56c1) => Some("acm-g11"),
        (DG2, 0x4f85 | 0x4f86 | 0x5696 | 0x5697 | 0x56a3 | 0x56a4 | 0x56b2 | 0x56b3) => Some("acm-g12"),
        // The older ocloc takes plain dg2 for the first stepping.
        (DG2, 1..) => Some("acm-g10"),
        _ => of_family(family),
    };
    name.map(str::to_owned).or_else(|| (id != 0).then(|| format!("{id:#06x}")))
}

pub fn of_family(family: u32) -> Option<&'static str> {
    FAMILIES.iter().find(|&&(number, _)| number == family).map(|&(_, name)| name)
}

/// The numbers of `FLAG 0xA.0xB...`.
fn hex_fields(command: &str, flag: &str) -> Vec<u32> {
    let value = command.split_whitespace().skip_while(|&word| word != flag).nth(1).unwrap_or_default();
    value.split('.').map_while(|field| u32::from_str_radix(field.strip_prefix("0x")?, 16).ok()).collect()
}

/// What any other compile in the folder says. All its modules ask in turn, so the latest answer is kept until the
/// folder changes.
fn from_other_files(module: &Path) -> Option<String> {
    type Folder = (PathBuf, SystemTime);
    static LATEST: Mutex<Option<(Folder, Option<String>)>> = Mutex::new(None);
    let path = module.with_file_name(".");
    let folder = (path.clone(), path.metadata().ok()?.modified().ok()?);
    let mut latest = lock(&LATEST);
    latest.take_if(|(known, _)| *known != folder);
    latest.get_or_insert_with(|| (folder, from_folder(&path))).1.clone()
}

fn from_folder(folder: &Path) -> Option<String> {
    let folder = fs::read_dir(folder).ok()?;
    let is_file = |entry: &fs::DirEntry| entry.file_type().is_ok_and(|kind| kind.is_file());
    let mut paths: Vec<_> = folder.flatten().filter(is_file).map(|entry| entry.path()).collect();
    paths.sort();
    let heads = |suffix: &'static str| {
        paths.iter().filter(move |path| path.to_string_lossy().ends_with(suffix)).filter_map(|path| {
            let mut head = Vec::new();
            File::open(path).ok()?.take(1 << 14).read_to_end(&mut head).ok()?;
            Some(decode(&head))
        })
    };
    let platform = |head: String| {
        let name = head.lines().find_map(|line| line.trim().strip_prefix("//.platform "))?.trim();
        PLATFORMS.iter().find(|&&(platform, _)| platform == name).map(|&(_, device)| device.to_owned())
    };
    heads("_cmd.txt").find_map(|command| from_command(&command)).or_else(|| heads(".asm").find_map(platform))
}

#[cfg(test)]
mod tests {
    use super::choose;

    #[test]
    fn the_ip_version_counts_only_for_the_device_it_describes() {
        let capabilities = "RenderGmdId \t= \t12.55.8\n";
        let device = |command| choose(command, capabilities).unwrap();
        assert_eq!(device("x -device 0x4f6.0x4f80.0x8 -gmd_render 0x37.0x8"), "12.55.8");
        assert_eq!(device("x -device 0x4f7.0xbd5.0x7 -gmd_render 0x3c.0x7"), "pvc");
        assert_eq!(device("x -device 0x999.0xbd5.0x7"), "0x0bd5");
    }
}
