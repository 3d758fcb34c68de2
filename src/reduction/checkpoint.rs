//! Candidates that are rarely needed again, so their modules wait on disk and not in memory.

use std::fs;

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::files::cannot_write;
use crate::launch::{Candidate, Digest, Launch};
use crate::process;
use crate::spirv::Module;

const MODULE: &str = "module.spv";
/// So many of the latest best modules are all kept. An older one is kept if it is a tenth larger than the next.
const LATEST_KEPT: usize = 16;

pub struct Checkpoint {
    pub digest: Digest,
    pub instructions: usize,
    folder: TempDir,
    launch: Option<Launch>,
    origins: Vec<u32>,
}

impl Checkpoint {
    pub fn save(candidate: &Candidate, digest: Digest) -> Result<Self> {
        let (folder, instructions) = (process::scratch()?, candidate.module.instructions().len());
        let written = fs::write(folder.path().join(MODULE), candidate.module.to_bytes());
        written.with_context(|| cannot_write(&std::env::temp_dir()))?;
        Ok(Self { digest, instructions, folder, launch: candidate.launch.clone(), origins: candidate.module.origins() })
    }

    pub fn restore(&self) -> Result<Candidate> {
        let module = Module::from_bytes(&fs::read(self.folder.path().join(MODULE))?)?;
        Ok(Candidate { module: module.with_origins(self.origins.iter().copied()), launch: self.launch.clone() })
    }
}

/// The modules that have been the best so far, oldest first, without the input.
#[derive(Default)]
pub struct EarlierBests(Vec<Checkpoint>);

impl EarlierBests {
    pub fn push(&mut self, candidate: &Candidate, digest: Digest) -> Result<()> {
        self.0.push(Checkpoint::save(candidate, digest)?);
        if let Some(at) = self.0.len().checked_sub(LATEST_KEPT + 1).filter(|&at| at > 0)
            && self.0[at - 1].instructions * 10 < self.0[at].instructions * 11
        {
            self.0.remove(at);
        }
        Ok(())
    }

    /// Drops the latest, which has a flaw, and all others since that crept in. Returns the last one without it, if any.
    pub fn go_back(&mut self, is_sound: impl Fn(&Candidate, &Digest) -> Result<bool>) -> Result<Option<Checkpoint>> {
        self.0.pop();
        let mut sound = 0;
        while sound < self.0.len() {
            let middle = sound.midpoint(self.0.len());
            if is_sound(&self.0[middle].restore()?, &self.0[middle].digest)? {
                sound = middle + 1;
            } else {
                self.0.truncate(middle);
            }
        }
        Ok(self.0.pop())
    }
}
