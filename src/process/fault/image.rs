//! A stopped process's memory, and the programs and libraries in it.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::UNIX_EPOCH;

use object::{Object, ObjectSection, ObjectSegment, ObjectSymbol, ReadCache, SymbolKind};

pub struct Process {
    memory: File,
    mappings: Vec<(Range<u64>, PathBuf)>,
    images: Vec<Rc<Image>>,
}

/// Its addresses are those of the running process.
pub struct Image {
    pub path: PathBuf,
    pub frame_index: Option<Section>,
    pub frames: Option<Section>,
    pub base: u64,
    /// When the file was last changed, in nanoseconds.
    pub written: u128,
    functions: Vec<(Range<u64>, String)>,
}

pub struct Section {
    pub address: u64,
    pub bytes: Vec<u8>,
}

impl Process {
    pub fn open(task: libc::pid_t) -> Option<Self> {
        let mappings = crate::process::mapped_files(task as u32);
        Some(Self { memory: File::open(format!("/proc/{task}/mem")).ok()?, mappings, images: Vec::new() })
    }

    /// Takes the state of `now`, and keeps the images that are still where they were.
    pub fn update(&mut self, now: Self) -> &mut Self {
        let start =
            |process: &Self, path| process.mappings.iter().find(|(_, it)| it == path).map(|(range, _)| range.start);
        let images = self.images.iter().filter(|image| start(self, &image.path) == start(&now, &image.path));
        *self = Self { images: images.cloned().collect(), ..now };
        self
    }

    pub fn word(&self, address: u64) -> Option<u64> {
        let mut bytes = [0; 8];
        self.memory.read_exact_at(&mut bytes, address).ok().map(|()| u64::from_le_bytes(bytes))
    }

    pub fn image_at(&mut self, address: u64) -> Option<Rc<Image>> {
        let (_, path) = self.mappings.iter().find(|(range, _)| range.contains(&address))?;
        if !self.images.iter().any(|image| image.path == *path) {
            let (first, _) = self.mappings.iter().find(|(_, other)| other == path)?;
            self.images.push(Rc::new(Image::load(path, first.start)?));
        }
        self.images.iter().find(|image| image.path == *path).cloned()
    }
}

impl Image {
    fn load(path: &Path, start: u64) -> Option<Self> {
        const PAGE_MASK: u64 = !0xfff;
        let file = ReadCache::new(File::open(path).ok()?);
        let elf = object::File::parse(&file).ok()?;
        let base = start.checked_sub(elf.segments().next()?.address() & PAGE_MASK)?;
        let symbols = elf.symbols().chain(elf.dynamic_symbols()).filter(|symbol| symbol.kind() == SymbolKind::Text);
        let functions = symbols.filter_map(|symbol| {
            let start = base + symbol.address();
            Some((start..start + symbol.size(), symbol.name().ok()?.to_string()))
        });
        let section = |name| {
            let section = elf.section_by_name(name)?;
            Some(Section { address: base + section.address(), bytes: section.data().ok()?.to_vec() })
        };
        let written = path.metadata().ok()?.modified().ok()?.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
        let (frame_index, frames) = (section(".eh_frame_hdr"), section(".eh_frame"));
        Some(Self { path: path.into(), frame_index, frames, base, written, functions: functions.collect() })
    }

    /// The symbol and start of the function there, or else no name and the image's base.
    pub fn function_at(&self, address: u64) -> (&str, u64) {
        let function = self.functions.iter().find(|(range, _)| range.contains(&address));
        function.map_or(("", self.base), |(range, name)| (name, range.start))
    }
}
