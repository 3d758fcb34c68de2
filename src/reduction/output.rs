//! The files of one job. The output always holds the best result so far.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::journal::{Journal, Purpose};
use crate::input;
use crate::launch::{Candidate, Launch};
use crate::oracle::Verdict;
use crate::process::write_atomically;
use crate::spirv::Module;
use crate::spirv::tools::{Style, disassemble};

/// Where a job writes, all named after its output.
#[derive(Clone, Debug)]
pub struct Paths {
    pub module: PathBuf,
    pub launch: PathBuf,
    /// The launch that the input started with, if none was given.
    pub derived_launch: PathBuf,
    pub other_failures: PathBuf,
    pub journal: PathBuf,
}

impl Paths {
    pub fn new(output: &Path) -> Self {
        let mut journal = output.as_os_str().to_owned();
        journal.push(".journal");
        Self {
            module: output.into(),
            launch: output.with_extension("launch.toml"),
            derived_launch: output.with_extension("derived-launch.toml"),
            other_failures: output.with_extension("other-failures"),
            journal: journal.into(),
        }
    }

    /// Refuses to write over any of `sources`, under whatever name.
    pub fn check(&self, sources: &[PathBuf]) -> Result<()> {
        let output = self.module.display();
        ensure!(
            self.module.file_name().is_some() && fs::metadata(&self.module).ok().is_none_or(|found| found.is_file()),
            "the output {output} is not a plain file; give -o a file name"
        );
        let identity = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
        for written in [&self.module, &self.launch, &self.journal] {
            let Some(file) = identity(written) else { continue };
            for source in sources {
                ensure!(
                    identity(source) != Some(file),
                    "writing {} would overwrite the input {}; choose another output with -o",
                    written.display(),
                    source.display()
                );
            }
        }
        Ok(())
    }
}

/// Instructions, then words, then bytes of launch data.
type Size = (usize, usize, u64);

fn size(candidate: &Candidate) -> Size {
    let data = candidate.launch.iter().flat_map(|launch| &launch.args).map(|arg| arg.size()).sum();
    (candidate.module.instructions().len(), candidate.module.word_count(), data)
}

pub struct Output {
    paths: Paths,
    has_launch: bool,
    /// The size of an earlier run's result, until this run has caught up with it.
    earlier: Option<Size>,
    written_launch: Option<Launch>,
    /// Of the module on disk.
    pub instructions: usize,
}

impl Output {
    /// A job that is resumed leaves its earlier result in place.
    pub fn open(paths: &Paths, input: &Candidate, journal: &Journal) -> Result<Self> {
        let has_launch = input.launch.is_some();
        let earlier = on_record(paths, has_launch, journal).as_ref().map(size);
        let instructions = earlier.unwrap_or_default().0;
        let mut output = Self { paths: paths.clone(), has_launch, earlier, written_launch: None, instructions };
        output.offer(input)?;
        Ok(output)
    }

    /// Writes the candidate, unless an earlier run's result is still better.
    pub fn offer(&mut self, candidate: &Candidate) -> Result<()> {
        if self.earlier.is_some_and(|earlier| earlier < size(candidate)) { Ok(()) } else { self.write(candidate) }
    }

    /// Makes sure that the output is `result`, which was the latest on offer.
    pub fn finish(&mut self, result: &Candidate) -> Result<()> {
        if self.earlier.is_some() { self.write(result) } else { Ok(()) }
    }

    /// An earlier run's result, if it is still the best.
    pub fn earlier_result(&self) -> Result<Option<Candidate>> {
        self.earlier.map(|_| read(&self.paths, self.has_launch)).transpose()
    }

    fn write(&mut self, candidate: &Candidate) -> Result<()> {
        let bytes = encode(&candidate.module, &self.paths.module)?;
        if let Some(launch) = candidate.launch.as_ref().filter(|&launch| self.written_launch.as_ref() != Some(launch)) {
            launch.write(&self.paths.launch, &candidate.module)?;
            self.written_launch = Some(launch.clone());
        }
        write_atomically(&self.paths.module, bytes)?;
        (self.earlier, self.instructions) = (None, candidate.module.instructions().len());
        Ok(())
    }
}

/// The result that an earlier run of this job left. An output that was edited since, or a module that a kill parted
/// from its launch, is none. Text cannot be checked, since it does not keep the module's header.
pub fn on_record(paths: &Paths, has_launch: bool, journal: &Journal) -> Option<Candidate> {
    let result = (journal.verdicts() > 0).then(|| read(paths, has_launch).ok())??;
    (is_text(&paths.module) || journal.answers(Purpose::Search, &result.digest()).contains(&Verdict::Yes))
        .then_some(result)
}

fn read(paths: &Paths, has_launch: bool) -> Result<Candidate> {
    let module = input::load(&paths.module)?.swap_remove(0).module;
    let launch = has_launch.then(|| Launch::read(&paths.launch)?.fit(&module)).transpose()?;
    Ok(Candidate { module, launch })
}

fn is_text(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "spvasm")
}

fn encode(module: &Module, path: &Path) -> Result<Vec<u8>> {
    Ok(if is_text(path) { disassemble(module, Style::RawIds)?.into_bytes() } else { module.to_bytes() })
}
