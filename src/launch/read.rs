//! Reading a launch file.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow, bail};
use serde::Deserialize;

use super::data::Data;
use super::{Arg, Launch, MAX_BYTES};
use crate::files::read_settings;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LaunchFile {
    kernel: String,
    global: Extents,
    local: Option<Extents>,
    #[serde(default)]
    arg: Vec<Data>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected 1 to 3 positive integers, such as [64, 4]")]
enum Extents {
    One(u64),
    Several(Vec<u64>),
}

impl From<Extents> for Vec<u64> {
    fn from(extents: Extents) -> Self {
        match extents {
            Extents::One(extent) => vec![extent],
            Extents::Several(extents) => extents,
        }
    }
}

impl Launch {
    /// The launch as the file has it. [`Self::fit`] comes next.
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&read_settings(path)?, path.parent().unwrap_or(Path::new("")))
            .with_context(|| format!("in the launch file {}", path.display()))
    }

    /// The files that the launch file takes data from. None if it cannot be read.
    pub fn data_files(path: &Path) -> Vec<PathBuf> {
        let file: Option<LaunchFile> = read_settings(path).ok().and_then(|text| toml::from_str(&text).ok());
        let named = file.iter().flat_map(|file| &file.arg).flat_map(Data::files);
        named.map(|name| path.with_file_name("").join(name)).collect()
    }

    /// Data files are relative to `folder`.
    pub fn parse(text: &str, folder: &Path) -> Result<Self> {
        let file: LaunchFile = toml::from_str(text).map_err(|error| explain(text, &error))?;
        let local = file.local.map(Vec::from).unwrap_or_default();
        let (mut launch, mut room) = (Self::new(file.kernel, &Vec::from(file.global), &local), MAX_BYTES);
        for (index, data) in file.arg.iter().enumerate() {
            let add: fn(Self, Vec<u8>) -> Self = match data.kind.as_deref() {
                Some("buffer") => Self::with_buffer,
                Some("value") => |launch, bytes| launch.with(Arg::Value(bytes)),
                Some("local") => |launch, bytes| launch.with(Arg::Local(bytes.len() as u64)),
                _ => bail!("argument {index}: `kind` must be \"buffer\", \"local\" or \"value\""),
            };
            let bytes = data.lay_out(folder, room).with_context(|| format!("argument {index}"))?.bytes;
            room -= bytes.len() as u64;
            launch = add(launch, bytes);
        }
        Ok(launch)
    }
}

/// Names the line and the argument. toml's own message would quote the line, which can hold a whole buffer.
fn explain(text: &str, error: &toml::de::Error) -> anyhow::Error {
    let Some(before) = error.span().filter(|span| span.end > 0).and_then(|span| text.get(..span.start)) else {
        return anyhow!("{}", error.message());
    };
    let line = before.split('\n').count();
    let headers = text.lines().take(line).filter(|line| line.trim_start().starts_with("[[arg]]")).count();
    let argument = headers.checked_sub(1).map(|index| format!("argument {index}, ")).unwrap_or_default();
    let quoted: String = text.lines().nth(line - 1).unwrap_or_default().chars().take(60).collect();
    anyhow!("{argument}line {line} ({quoted:?}): {}", error.message())
}
