//! What `/proc` says about a process.

use std::ops::Range;
use std::path::PathBuf;

use procfs_core::FromRead;
use procfs_core::process::{MMapPath, MemoryMaps};

/// `None` if the process is gone. Names there need not be UTF-8, which the parsers require.
pub fn read<T: FromRead>(process: impl std::fmt::Display, file: &str) -> Option<T> {
    T::from_read(String::from_utf8_lossy(&std::fs::read(format!("/proc/{process}/{file}")).ok()?).as_bytes()).ok()
}

/// In order of address.
pub fn mapped_files(process: u32) -> Vec<(Range<u64>, PathBuf)> {
    let maps = read::<MemoryMaps>(process, "maps").into_iter().flatten();
    maps.filter_map(|map| match map.pathname {
        MMapPath::Path(path) => Some((map.address.0..map.address.1, path)),
        _ => None,
    })
    .collect()
}
