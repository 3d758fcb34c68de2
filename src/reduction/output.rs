//! The output of one job, which always holds the best result so far.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::Event;
use super::journal::{Asked, Journal};
use super::paths::Paths;
use crate::files::{Ledger, cannot_write, read_text, remove_unfinished};
use crate::launch::{Candidate, Launch, Verdict};
use crate::spirv::tools::{Style, assemble, assembler, disassemble};
use crate::spirv::{Header, Module};

/// Instructions, then words, then bytes of launch data.
type Size = (usize, usize, u64);

fn size(candidate: &Candidate) -> Size {
    let data = candidate.launch.as_ref().map_or(0, Launch::total_size);
    (candidate.module.instructions().len(), candidate.module.word_count(), data)
}

pub struct Output {
    paths: Paths,
    ledger: Arc<Ledger>,
    /// An earlier run's result, until this run has caught up with it.
    pub earlier: Option<Arc<Candidate>>,
    written_launch: Option<Launch>,
    /// Of the module on disk.
    pub instructions: usize,
}

impl Output {
    /// A job that is resumed leaves its `earlier` result in place.
    pub fn open(paths: &Paths, journal: &Journal, earlier: Option<Candidate>) -> Self {
        remove_unfinished(&paths.module);
        remove_unfinished(&paths.launch);
        let instructions = earlier.as_ref().map_or(0, |earlier| size(earlier).0);
        let (paths, ledger, earlier) = (paths.clone(), journal.ledger(), earlier.map(Arc::new));
        Self { paths, ledger, earlier, written_launch: None, instructions }
    }

    /// Writes the candidate, unless an earlier run's result is still better.
    pub fn offer(&mut self, candidate: &Candidate, tell: &mut dyn FnMut(Event)) -> Result<()> {
        let is_behind = self.earlier.as_ref().is_some_and(|earlier| size(earlier) < size(candidate));
        if is_behind { Ok(()) } else { self.write(candidate, tell) }
    }

    /// Makes sure that the output is `result`, which was the latest on offer.
    pub fn finish(&mut self, result: &Candidate, tell: &mut dyn FnMut(Event)) -> Result<()> {
        if self.earlier.is_some() { self.write(result, tell) } else { Ok(()) }
    }

    pub fn write(&mut self, candidate: &Candidate, tell: &mut dyn FnMut(Event)) -> Result<()> {
        let (Candidate { module, launch }, paths, ledger) = (candidate, &self.paths, &self.ledger);
        let bytes = encode(module, paths)?;
        let written = [Some(&paths.module), launch.as_ref().map(|_| &paths.launch)];
        if let Some(users) = written.into_iter().flatten().find(|path| !ledger.is_free(path)) {
            let kept = keep(paths, ledger, launch.is_some())?;
            tell(Event::Note(kept_note(users, if *users == paths.module { &kept.module } else { &kept.launch })));
        }
        match launch {
            Some(launch) if self.written_launch.as_ref() != Some(launch) || !paths.launch.exists() => {
                launch.replace(&paths.launch, module, ledger)?;
                self.written_launch = Some(launch.clone());
            }
            Some(_) => {}
            None => _ = ledger.remove(&paths.launch)?,
        }
        let kept = ledger.write(&paths.module, bytes)?;
        kept.into_iter().for_each(|kept| tell(Event::Note(kept_note(&paths.module, &kept))));
        ledger.remove(&paths.binary)?;
        (self.earlier, self.instructions) = (None, module.instructions().len());
        Ok(())
    }

    /// Text cannot hold all of a module's header. If `fails` says that the failure needs the rest, this writes the
    /// binary too and returns its path.
    pub fn keep_binary_if_needed(
        &self,
        result: &Candidate,
        fails: impl FnOnce(&Candidate) -> Result<bool>,
        tell: &mut dyn FnMut(Event),
    ) -> Result<Option<&Path>> {
        let Paths { module: text, binary, .. } = &self.paths;
        if !self.paths.is_text() {
            return Ok(None);
        }
        let as_read = Candidate { module: read_module(&self.paths)?, launch: result.launch.clone() };
        if as_read.digest() == result.digest() || fails(&as_read)? {
            return Ok(None);
        }
        let kept = self.ledger.write(binary, result.module.to_bytes())?;
        kept.into_iter().for_each(|kept| tell(Event::Note(kept_note(binary, &kept))));
        tell(Event::Warning(format!(
            "{} does not show the failure once it is assembled, since text cannot hold a module's generator word or \
             byte order; {} does",
            text.display(),
            binary.display()
        )));
        Ok(Some(binary))
    }
}

pub fn kept_note(path: &Path, kept: &Path) -> String {
    format!("{} was not written by this job, or has been edited; it is kept as {}", path.display(), kept.display())
}

/// The result that an earlier run of this job left, with the header of `input` where text has lost it. A module that
/// the oracle never accepted is none, nor is one that a kill parted from its launch.
pub fn on_record(paths: &Paths, journal: &Journal, input: &Module) -> Option<Candidate> {
    let has_launch = journal.header()?.failure.needs_launch;
    let mut module = (journal.verdicts() > 0).then(|| read_module(paths).ok())??;
    if paths.is_text() {
        let Header { big_endian, generator, schema, .. } = input.header;
        module.header = Header { big_endian, generator, schema, ..module.header };
    }
    let launch = has_launch.then(|| Launch::read(&paths.launch)?.fit(&module)).transpose().ok()?;
    let (result, ledger) = (Candidate { module, launch }, journal.ledger());
    // An input that nothing was cut from has only repeats.
    let digest = result.digest();
    if ![Asked::Search, Asked::Repeat].iter().any(|&purpose| journal.answers(purpose, &digest).contains(&Verdict::Yes))
    {
        // Text also loses an id bound that is not the least.
        return (paths.is_text() && ledger.is_ours(&paths.module)).then_some(result);
    }
    // The first release kept no ledger. A file is its own if it is, byte for byte, what the verdict is about.
    let launch = result.launch.as_ref().map(|launch| (&paths.launch, launch.to_toml(&result.module).into_bytes()));
    for (path, bytes) in [(&paths.module, encode(&result.module, paths).ok()?)].into_iter().chain(launch) {
        if fs::read(path).is_ok_and(|there| there == bytes) {
            ledger.adopt(path).ok()?;
        }
    }
    Some(result)
}

/// Moves an earlier job's result out of a new job's way, unless it is no smaller than its input was.
pub fn keep_previous(paths: &Paths, journal: &Journal, tell: &mut dyn FnMut(Event)) -> Result<()> {
    let (Some(header), Ok(module)) = (journal.header(), read_module(paths)) else { return Ok(()) };
    if module.instructions().len() < header.instructions {
        let kept = keep(paths, &journal.ledger(), header.failure.needs_launch)?;
        tell(Event::Note(format!("the earlier result is kept as {}", kept.module.display())));
    }
    Ok(())
}

/// Gives what the output holds another name, so that writing the output loses nothing.
fn keep(paths: &Paths, ledger: &Ledger, with_launch: bool) -> Result<Paths> {
    let (module, with_launch) = (fs::read(&paths.module).ok(), with_launch && paths.launch.exists());
    let is_unused =
        |kept: &Paths| [&kept.module, &kept.binary, &kept.launch].iter().all(|path| path.symlink_metadata().is_err());
    let holds_it = |kept: &Paths| {
        !with_launch && module.is_some() && !kept.module.is_symlink() && fs::read(&kept.module).ok() == module
    };
    let kept = paths.previous().find(|kept| is_unused(kept) || holds_it(kept)).expect("they never end");
    if paths.module.exists() {
        // A copy, since the output may be a link, and must never be missing.
        fs::copy(&paths.module, &kept.module).with_context(|| cannot_write(&kept.module))?;
        ledger.adopt(&paths.module)?;
    }
    // A launch names its data files, which stay where they are.
    let launch = with_launch.then_some((&paths.launch, &kept.launch));
    let binary = (ledger.is_ours(&paths.binary) && !kept.binary.exists()).then_some((&paths.binary, &kept.binary));
    for (from, to) in launch.into_iter().chain(binary) {
        fs::rename(from, to).with_context(|| cannot_write(to))?;
    }
    Ok(kept)
}

fn encode(module: &Module, paths: &Paths) -> Result<Vec<u8>> {
    if !paths.is_text() {
        return Ok(module.to_bytes());
    }
    // The job reads its output again, at the end and when it is resumed.
    assembler()?;
    Ok(disassemble(module, Style::RawIds)?.into_bytes())
}

fn read_module(paths: &Paths) -> Result<Module> {
    if paths.is_text() { assemble(&read_text(&paths.module)?) } else { Module::read(&paths.module) }
}
