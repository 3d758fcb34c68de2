//! A candidate that is rarely needed again, so its module waits in a nameless file and not in memory.

use std::fs::File;
use std::io::{Read, Seek, Write};

use anyhow::{Context, Result};

use crate::files::cannot_write;
use crate::launch::{Candidate, Digest, Launch};
use crate::spirv::Module;

pub struct Checkpoint {
    pub digest: Digest,
    module: File,
    launch: Option<Launch>,
}

impl Checkpoint {
    pub fn save(candidate: &Candidate, digest: Digest) -> Result<Self> {
        let written =
            tempfile::tempfile().and_then(|mut file| file.write_all(&candidate.module.to_bytes()).map(|()| file));
        let module = written.with_context(|| cannot_write(&std::env::temp_dir()))?;
        Ok(Self { digest, module, launch: candidate.launch.clone() })
    }

    pub fn restore(&self) -> Result<Candidate> {
        let mut bytes = Vec::new();
        (&self.module).rewind()?;
        (&self.module).read_to_end(&mut bytes)?;
        Ok(Candidate { module: Module::from_bytes(&bytes)?, launch: self.launch.clone() })
    }
}
