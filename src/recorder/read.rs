//! Reads a recording, which is someone else's data: no link is followed, no name in it is taken for a path, and every
//! size has a limit.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rustc_hash::FxHashMap;
use sha2::{Digest as _, Sha256};

use super::addresses::Addresses;
use super::contents;
use super::format::{self, Blob, Device, Ending, GroupSize, Header, Record, Summary};
use super::format::{StoredAllocation, StoredArg, StoredLaunch, StoredProgram};
use crate::launch::{Allocation, Arg, Buffer, Data, Digest, Kind, Launch, POINTER_BYTES, Pointer, Signature};
use crate::spirv::{self, Module};

const DAMAGED: &str = "the recording is damaged, so copy it again";
const MOST_LINKED: usize = 1024;

pub struct Recording {
    folder: PathBuf,
    programs: Vec<StoredProgram>,
    launches: Vec<Entry>,
    summary: Option<Summary>,
}

/// A recorded launch, without its memory. No text in it has a control character.
pub struct Entry {
    /// Its number among all the application's launches, from 0.
    pub index: u64,
    pub kernel: String,
    pub device: Device,
    pub sub_group_size: Option<u32>,
    pub group_size: GroupSize,
    pub ending: Ending,
    /// Equal for launches of equal programs, in any recording.
    pub program: Digest,
    /// Why its memory may not be what the kernel met. It can still be run, but if it is undefined or its result
    /// differs, that says nothing of the application or the device.
    pub doubt: Option<String>,
    /// Whether the driver only pretends to run kernels, so that earlier launches have left nothing in memory.
    pub executes_nothing: bool,
    stored: Box<StoredLaunch>,
    after: Result<Vec<Blob>, String>,
}

pub struct Program {
    pub code: Code,
    /// As the application gave them, so they have to be screened.
    pub options: String,
    pub spec_constants: Vec<(u32, u64)>,
    /// The other SPIR-V modules of its link.
    pub linked: Vec<PathBuf>,
    /// How many program-scope variables have been made the last parameters of the kernel, to hold their values.
    pub passed_variables: usize,
}

pub enum Code {
    Spirv(Vec<u8>),
    /// OpenCL C, where the driver keeps no SPIR-V. It may include any file.
    Source(String),
}

/// What the device left in a launch's allocations.
pub enum Written {
    Known(Vec<Buffer>),
    Unknown(String),
}

impl Recording {
    pub fn is_in(dir: &Path) -> bool {
        Self::is_at(&dir.join(format::FOLDER)) || Self::is_bare(dir)
    }

    /// Whether `dir` is the inner folder, which someone has sent without the shader dump around it.
    fn is_bare(dir: &Path) -> bool {
        [format::JOURNAL, format::CONTENTS].iter().all(|name| dir.join(name).symlink_metadata().is_ok())
    }

    /// Whether this is the folder of a recording's own files.
    pub fn is_at(folder: &Path) -> bool {
        folder.ends_with(format::FOLDER) && folder.join(format::JOURNAL).symlink_metadata().is_ok()
    }

    /// Reads the journal, and neither programs nor memory.
    pub fn open(dir: &Path) -> Result<Self> {
        let folder = dir.join(if Self::is_bare(dir) { "." } else { format::FOLDER });
        let mut recording = Self { folder, programs: Vec::new(), launches: Vec::new(), summary: None };
        recording.read_journal().with_context(|| format!("cannot read the recording in {}", dir.display()))?;
        Ok(recording)
    }

    /// In the order in which they ran.
    pub fn launches(&self) -> &[Entry] {
        &self.launches
    }

    /// With what was left out. `None` if `capture` was killed before it could say.
    pub fn summary(&self) -> Option<&Summary> {
        self.summary.as_ref()
    }

    fn read_journal(&mut self) -> Result<()> {
        let journal = read_file(&self.folder, format::JOURNAL, format::MOST_JOURNAL_BYTES)?;
        // A last line with no end was being written when the disk filled up or the machine stopped.
        let mut lines = journal.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n"));
        let header = lines.next().and_then(|line| serde_json::from_slice::<Header>(line).ok());
        let version = header.context("its journal does not start as one does; copy it again")?.spirv_shrink_recording;
        ensure!(
            version == format::VERSION,
            "it has format {version}, and this release reads format {}; use the release that made it, or a newer one",
            format::VERSION
        );
        let (mut places, mut identities) = (FxHashMap::default(), Vec::new());
        for (number, line) in (2_u64..).zip(lines) {
            let damaged = || format!("line {number} of its journal is damaged; copy it again");
            match serde_json::from_slice(line).ok().with_context(damaged)? {
                Record::Program(program) => {
                    identities.push(Sha256::digest(line).into());
                    self.programs.push(program);
                }
                Record::Launch(stored) => {
                    let &program = identities.get(stored.program).with_context(damaged)?;
                    ensure!(places.insert(stored.index, self.launches.len()).is_none(), damaged());
                    self.launches.push(Entry::new(stored, program));
                }
                Record::End { index, mut ending, after } => {
                    if let Ending::Refused(error) | Ending::Failed(error) = &mut ending {
                        *error = printable(error);
                    }
                    let entry = &mut self.launches[*places.get(&index).with_context(damaged)?];
                    (entry.ending, entry.after) = (ending, after.map_err(|reason| printable(&reason)));
                }
                Record::Summary(mut summary) => {
                    let texts = summary.left_out.iter_mut().flat_map(|it| [&mut it.kernel, &mut it.reason]);
                    texts.chain(&mut summary.last_kernel).for_each(|text| *text = printable(text));
                    self.summary = Some(summary);
                }
            }
        }
        Ok(())
    }

    pub fn program(&self, entry: &Entry) -> Result<Program> {
        let StoredProgram { code, linked, options, spec_constants, passed_variables } =
            self.programs[entry.stored.program].clone();
        let folder = self.folder.join(format::PROGRAMS);
        let mut room = spirv::MAX_BYTES;
        let mut read = |name: &str| {
            let digest = name.strip_suffix(".spv").or(name.strip_suffix(".cl")).and_then(|it| hex::decode(it).ok());
            let digest = digest.context("its program's name is no digest")?;
            let bytes = read_file(&folder, name, room)?;
            ensure!(Sha256::digest(&bytes)[..] == digest, "its program is not what was recorded");
            room -= bytes.len() as u64;
            Ok(bytes)
        };
        let mut read_all = || {
            ensure!(linked.len() <= MOST_LINKED, "it links more than {MOST_LINKED} modules");
            linked.iter().try_for_each(|name| read(name).map(drop))?;
            read(&code)
        };
        let bytes = read_all().context(DAMAGED)?;
        let code = if code.ends_with(".cl") {
            Code::Source(String::from_utf8_lossy(&bytes).into())
        } else {
            Code::Spirv(bytes)
        };
        Ok(Program {
            code,
            options,
            spec_constants,
            passed_variables,
            linked: linked.iter().map(|name| folder.join(name)).collect(),
        })
    }

    /// Fitted to its program's module, with a `local` of our own where the driver's is [`GroupSize::Untold`].
    pub fn launch(&self, entry: &Entry, module: &Module) -> Result<Launch> {
        let mut launch = self.read_launch(entry).context(DAMAGED)?;
        // Both are ways to set a null buffer, and of a source a driver need not say which parameters are buffers.
        let nulls = [Arg::Local(POINTER_BYTES as u64), Arg::value([0; POINTER_BYTES])];
        for (arg, parameter) in launch.args.iter_mut().zip(Signature::of(module, Some(&entry.kernel))?.parameters) {
            if parameter.kind == Kind::Buffer && nulls.contains(arg) {
                *arg = Arg::Null;
            }
        }
        launch.fit(module)
    }

    pub(super) fn read_launch(&self, entry: &Entry) -> Result<Launch> {
        let (stored, (file, addresses)) = (&entry.stored, self.memory_of(entry)?);
        let mut room = format::MOST_POINTERS;
        let mut data = |mut bytes: Vec<u8>, may_point: bool| {
            let pointers: Vec<_> = addresses.pointers_in(if may_point { &bytes } else { &[] }).take(room + 1).collect();
            room = room.checked_sub(pointers.len()).context("it has too many pointers")?;
            pointers.iter().for_each(|&(at, _)| bytes[at..][..POINTER_BYTES].fill(0));
            anyhow::Ok(Data { bytes: bytes.into(), pointers })
        };
        let mut launch = Launch::new(&entry.kernel, &stored.global, &stored.local);
        if stored.offset.iter().any(|&start| start != 0) {
            launch.offset = stored.offset.clone();
        }
        for &StoredAllocation { image, before, .. } in &stored.allocations {
            launch.allocations.push(Allocation { data: data(contents::read(&file, before)?, image.is_none())?, image });
        }
        let count = launch.allocations.len();
        let known = |allocation: usize| (allocation < count).then_some(allocation).context("an argument leads nowhere");
        let mut local_bytes: u64 = 0;
        for arg in &stored.args {
            launch.args.push(match *arg {
                StoredArg::Pointer { allocation, offset } => {
                    Arg::Pointer(Pointer { allocation: known(allocation)?, offset })
                }
                StoredArg::Null => Arg::Null,
                StoredArg::Local(size) => {
                    local_bytes = local_bytes.saturating_add(size);
                    Arg::Local(size)
                }
                StoredArg::Value(ref digits) => Arg::Value(data(hex::decode(digits)?, true)?),
                StoredArg::Image { allocation } => Arg::Image { allocation: known(allocation)? },
                StoredArg::Sampler(sampler) => Arg::Sampler(sampler),
            });
        }
        ensure!(local_bytes <= format::MOST_LAUNCH_BYTES, "it has too much local memory");
        ensure!(launch.reached().into_iter().eq(0..count), "its allocations are not those that its arguments reach");
        Ok(launch)
    }

    /// `launch` is the entry's own. An address that the kernel stored differs from run to run, so it is unspecified.
    pub fn written(&self, entry: &Entry, launch: &Launch) -> Result<Written> {
        let after = match &entry.after {
            Err(reason) => return Ok(Written::Unknown(reason.clone())),
            Ok(after) => after,
        };
        self.read_written(entry, launch, after).map(Written::Known).context(DAMAGED)
    }

    fn read_written(&self, entry: &Entry, launch: &Launch, after: &[Blob]) -> Result<Vec<Buffer>> {
        let (file, addresses) = self.memory_of(entry)?;
        let sizes = launch.allocations.iter().map(|allocation| allocation.size() as u64);
        ensure!(sizes.eq(after.iter().map(|blob| blob.size)), "its memory changes its size");
        let bases: Vec<_> = entry.stored.allocations.iter().map(|stored| stored.address.unwrap_or(0)).collect();
        let mut room = format::MOST_POINTERS;
        let buffer = |(Allocation { data, image }, &blob): (&Allocation, &Blob)| {
            let mut bytes = contents::read(&file, blob)?;
            // What looked like a pointer may have been stale data, of which the kernel has overwritten only a part.
            let is_partly_kept = |&&(at, pointer): &&(usize, Pointer)| {
                let (old, new) = (pointer.address(&bases).to_le_bytes(), &bytes[at..][..POINTER_BYTES]);
                old != new && old.iter().zip(new).any(|(old, new)| old == new && *old != 0)
            };
            let mut places: Vec<_> = data.pointers.iter().filter(is_partly_kept).map(|&(at, _)| at).collect();
            data.unplace(&mut bytes, &bases);
            let stored = addresses.pointers_in(if image.is_none() { &bytes } else { &[] });
            places.extend(stored.take(room + 1).map(|(at, _)| at));
            places.sort_unstable();
            places.dedup();
            room = room.checked_sub(places.len()).context("it has too many pointers")?;
            let unspecified = places.into_iter().flat_map(|at| at..at + POINTER_BYTES).collect();
            Ok(Buffer { bytes, unspecified, ..Buffer::default() })
        };
        launch.allocations.iter().zip(after).map(buffer).collect()
    }

    fn memory_of(&self, entry: &Entry) -> Result<(File, Addresses)> {
        let allocations = || entry.stored.allocations.iter().map(|stored| (stored.address, stored.before.size));
        let total = allocations().fold(0, |total: u64, (_, size)| total.saturating_add(size));
        ensure!(total <= format::MOST_LAUNCH_BYTES, "it has more memory than a launch can");
        Ok((open_file(&self.folder, format::CONTENTS)?, Addresses::new(allocations())))
    }
}

impl Entry {
    fn new(stored: Box<StoredLaunch>, program: Digest) -> Self {
        Self {
            index: stored.index,
            kernel: printable(&stored.kernel),
            device: Device { name: printable(&stored.device.name), ..stored.device },
            sub_group_size: stored.sub_group_size,
            group_size: stored.group_size,
            ending: Ending::Running,
            program,
            doubt: stored.doubt.as_deref().map(printable),
            executes_nothing: stored.executes_nothing,
            after: Err("it was still running when the application ended".into()),
            stored,
        }
    }

    /// Why [`Recording::written`] will give no buffers, if it will not.
    pub fn unknown_output(&self) -> Option<&str> {
        self.after.as_ref().err().map(String::as_str)
    }
}

fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

fn open_file(folder: &Path, name: &str) -> Result<File> {
    let path = folder.join(name);
    let refused = || format!("{} is missing, a link or not a plain file; copy the file in", path.display());
    if !fs::symlink_metadata(folder).with_context(refused)?.is_dir() {
        bail!("{} is a link, which is not followed; copy the folder in", folder.display());
    }
    // A pipe would otherwise wait for a writer.
    let file = File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(&path);
    let file = file.with_context(refused)?;
    ensure!(file.metadata()?.is_file(), refused());
    Ok(file)
}

fn read_file(folder: &Path, name: &str, limit: u64) -> Result<Vec<u8>> {
    let (file, mut bytes) = (open_file(folder, name)?, Vec::new());
    ensure!(file.metadata()?.len() <= limit, "{name} is over the limit of {limit} bytes");
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}
