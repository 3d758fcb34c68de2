//! Reading a launch file.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::entry::{Entry, Laid, Link};
use super::{Allocation, Arg, Data, Launch, MAX_BYTES, Pointer};
use crate::files::read_settings;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LaunchFile {
    kernel: String,
    global: Extents,
    local: Option<Extents>,
    offset: Option<Extents>,
    #[serde(default)]
    arg: Vec<Entry>,
    #[serde(default)]
    memory: Vec<Entry>,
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
        let named = file.iter().flat_map(|file| file.arg.iter().chain(&file.memory)).flat_map(Entry::files);
        named.map(|name| path.with_file_name("").join(name)).collect()
    }

    /// Data files are relative to `folder`.
    pub fn parse(text: &str, folder: &Path) -> Result<Self> {
        let file: LaunchFile = toml::from_str(text).map_err(|error| explain(text, &error))?;
        let local = file.local.map(Vec::from).unwrap_or_default();
        let mut launch = Self::new(file.kernel, &Vec::from(file.global), &local);
        launch.offset = file.offset.map(Vec::from).unwrap_or_default();
        let mut reader = Reader { folder, room: MAX_BYTES, names: FxHashMap::default() };
        for (index, entry) in file.memory.iter().enumerate() {
            let name = entry.name.as_deref().with_context(|| format!("[[memory]] {index} needs a `name`"))?;
            ensure!(reader.names.insert(name, index).is_none(), "two of [[memory]] have the name {name:?}");
        }
        let label = |index: usize| format!("memory {:?}", file.memory[index].name.as_deref().unwrap_or_default());
        for (index, entry) in file.memory.iter().enumerate() {
            ensure!(entry.kind.is_none() && entry.sampler.is_none(), "{}: it has no `kind` or `sampler`", label(index));
            launch.allocate(reader.allocation(entry).with_context(|| label(index))?);
        }
        for (index, entry) in file.arg.iter().enumerate() {
            let arg = reader.argument(entry, &mut launch).with_context(|| format!("argument {index}"))?;
            launch.args.push(arg);
        }
        let mut is_reached = vec![false; launch.allocations.len()];
        launch.reached().into_iter().for_each(|allocation| is_reached[allocation] = true);
        if let Some(index) = is_reached.iter().position(|reached| !reached) {
            bail!("{}: no argument leads to it; point to it with `to`, or remove it", label(index));
        }
        Ok(launch.tidied())
    }
}

struct Reader<'a> {
    folder: &'a Path,
    /// The bytes that are left of the limit.
    room: u64,
    /// The allocation of each `[[memory]]`.
    names: FxHashMap<&'a str, usize>,
}

impl Reader<'_> {
    fn argument(&mut self, entry: &Entry, launch: &mut Launch) -> Result<Arg> {
        let kind = entry.kind.as_deref().unwrap_or_default();
        let link = entry.link()?;
        ensure!(entry.name.is_none(), "only a [[memory]] has a `name`");
        ensure!(entry.sampler.is_none() || kind == "sampler", "`sampler` needs kind = \"sampler\"");
        let is_own_image = kind == "image" && link.is_none();
        ensure!(
            entry.image.is_some() || !is_own_image,
            "it needs `image = {{ width, height, order, channel }}` or `to`"
        );
        ensure!(entry.image.is_none() || is_own_image, "`image` needs kind = \"image\", and no `to`");
        Ok(match kind {
            "buffer" | "image" => {
                let pointer = match link {
                    Some(link) => self.pointer(&link)?,
                    None => launch.allocate(self.allocation(entry)?),
                };
                ensure!(kind == "buffer" || pointer.offset == 0, "an image has no `offset`");
                if kind == "buffer" { Arg::Pointer(pointer) } else { Arg::Image { allocation: pointer.allocation } }
            }
            "value" => Arg::Value(self.data(entry)?),
            "local" => Arg::Local(self.data(entry)?.bytes.len() as u64),
            "null" | "sampler" => {
                ensure!(link.is_none() && !entry.has_contents(), "kind = \"{kind}\" takes no data");
                if kind == "null" { Arg::Null } else { Arg::Sampler(entry.sampler.unwrap_or_default()) }
            }
            _ => bail!("`kind` must be \"buffer\", \"local\", \"value\", \"null\", \"image\" or \"sampler\""),
        })
    }

    fn allocation(&mut self, entry: &Entry) -> Result<Allocation> {
        Ok(Allocation { data: self.data(entry)?, image: entry.image })
    }

    fn data(&mut self, entry: &Entry) -> Result<Data> {
        let Laid { bytes, links, .. } = entry.lay_out(self.folder, self.room)?;
        self.room = self.room.saturating_sub(bytes.len() as u64);
        let pointers = links.iter().map(|link| Ok((link.at, self.pointer(link)?))).collect::<Result<_>>()?;
        Ok(Data { pointers, ..bytes.into() })
    }

    fn pointer(&self, Link { to, offset, .. }: &Link) -> Result<Pointer> {
        let allocation = *self.names.get(&**to).with_context(|| format!("no [[memory]] has the name {to:?}"))?;
        Ok(Pointer { allocation, offset: *offset })
    }
}

/// Names the line and the argument. toml's own message would quote the line, which can hold a whole buffer.
fn explain(text: &str, error: &toml::de::Error) -> anyhow::Error {
    let Some(before) = error.span().filter(|span| span.end > 0).and_then(|span| text.get(..span.start)) else {
        return anyhow!("{}", error.message());
    };
    let line = before.split('\n').count();
    let headers: Vec<_> = text.lines().take(line).map(str::trim_start).filter(|line| line.starts_with("[[")).collect();
    let is_argument = |header: &&str| header.starts_with("[[arg]]");
    let index = headers.iter().copied().filter(is_argument).count().checked_sub(1);
    let index = index.filter(|_| headers.last().is_some_and(is_argument));
    let argument = index.map(|index| format!("argument {index}, ")).unwrap_or_default();
    let quoted: String = text.lines().nth(line - 1).unwrap_or_default().chars().take(60).collect();
    anyhow!("{argument}line {line} ({quoted:?}): {}", error.message())
}
