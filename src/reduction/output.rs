//! The output of one job, which always holds the best result so far.

use std::path::PathBuf;

use anyhow::Result;

use super::journal::{Journal, Purpose};
use super::paths::Paths;
use crate::files::{remove_unfinished, write_atomically};
use crate::input;
use crate::launch::{Candidate, Launch};
use crate::oracle::Verdict;

use crate::spirv::tools::{Style, disassemble};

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
        remove_unfinished(&paths.module);
        remove_unfinished(&paths.launch);
        let has_launch = input.launch.is_some();
        let earlier = on_record(paths, journal).as_ref().map(size);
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

    pub fn write(&mut self, candidate: &Candidate) -> Result<()> {
        let bytes = encode(candidate, &self.paths)?;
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
pub fn on_record(paths: &Paths, journal: &Journal) -> Option<Candidate> {
    let has_launch = journal.premise()?.failure.needs_launch;
    let result = (journal.verdicts() > 0).then(|| read(paths, has_launch).ok())??;
    (paths.is_text() || journal.answers(Purpose::Search, &result.digest()).contains(&Verdict::Yes)).then_some(result)
}

/// Copies the journal's result out of a new job's way, if it is worth keeping, and says where it is.
pub fn keep_previous(paths: &Paths, journal: &Journal) -> Result<Option<PathBuf>> {
    let input_size = journal.premise().map_or(0, |premise| premise.instructions);
    let Some(result) = on_record(paths, journal).filter(|result| result.module.instructions().len() < input_size)
    else {
        return Ok(None);
    };
    let holds_it =
        |kept: &Paths| read(kept, result.launch.is_some()).is_ok_and(|kept| kept.digest() == result.digest());
    let previous = paths.previous().find(|kept| !kept.module.exists() || holds_it(kept)).expect("they never end");
    if !previous.module.exists() {
        if let Some(launch) = &result.launch {
            launch.write(&previous.launch, &result.module)?;
        }
        write_atomically(&previous.module, encode(&result, &previous)?)?;
    }
    Ok(Some(previous.module))
}

fn read(paths: &Paths, has_launch: bool) -> Result<Candidate> {
    let module = input::load(&paths.module)?.swap_remove(0).module;
    let launch = has_launch.then(|| Launch::read(&paths.launch)?.fit(&module)).transpose()?;
    Ok(Candidate { module, launch })
}

fn encode(Candidate { module, .. }: &Candidate, paths: &Paths) -> Result<Vec<u8>> {
    Ok(if paths.is_text() { disassemble(module, Style::RawIds)?.into_bytes() } else { module.to_bytes() })
}
