//! From ORACLE flags to the target and the launch that they name.

use std::ffi::OsString;

use anyhow::{Context, Result, bail, ensure};

use super::{Spec, TARGET_NAMES};
use crate::launch::{Candidate, Launch};
use crate::oracle::values;
use crate::spirv::Module;
use crate::targets::{self, Limits, Settings, Target};

impl Spec {
    /// Pairs the module with the launch that these flags read or derive, if any.
    pub fn candidate(&self, module: Module) -> Result<Candidate> {
        let launch = if let Some(path) = &self.launch {
            Some(Launch::read(path)?.fit(&module).with_context(|| path.display().to_string())?)
        } else if self.global.is_empty() {
            ensure!(self.local.is_empty() && self.kernel.is_none(), "--local and --kernel need --global");
            None
        } else {
            Some(Launch::derive(&module, self.kernel.as_deref(), &self.global, &self.local, self.seed.unwrap_or(0))?)
        };
        Ok(Candidate { module, launch })
    }

    pub fn settings(&self) -> Settings {
        let launcher = self.launcher.as_deref().and_then(shlex::split).unwrap_or_default();
        Settings {
            device: self.device.clone(),
            options: self.options.clone(),
            internal_options: self.internal_options.clone(),
            env: self.env.clone(),
            ocloc: self.ocloc.clone(),
            ocloc_flags: self.ocloc_flags.as_deref().and_then(shlex::split).unwrap_or_default(),
            spec_constants: self.spec_constant.clone(),
            linked: self.link.clone(),
            launcher: launcher.into_iter().map(OsString::from).collect(),
            parallel_launches: self.parallel_launches,
            sub_group_size: self.sub_group_size,
            max_steps: self.max_steps,
            tolerance: self.tolerance,
        }
    }

    /// The limits as they were given, with no derived timeout.
    pub fn limits(&self) -> Limits {
        Limits { timeout: values::duration(self.timeout), memory_bytes: self.memory_limit, ..Limits::default() }
    }

    pub fn target(&self) -> Result<Box<dyn Target>> {
        let mut settings = self.settings();
        if self.run.is_some() && self.pattern.is_none() {
            // Naming the frames takes an LLVM tool ten times as long as crashing, and only a pattern could need it.
            settings.env.push(("LLVM_DISABLE_SYMBOLIZATION".into(), "1".into()));
        }
        match (self.oracle.as_deref(), &self.run) {
            (Some("ocloc"), _) => targets::ocloc::open(&settings),
            (Some("opencl"), _) => targets::device::open_opencl(&settings),
            (Some("level-zero"), _) => targets::device::open_level_zero(&settings),
            (Some("igc-replay"), _) => targets::igc_replay::open(&settings),
            (Some("interpreter"), _) => targets::interpreter::open(&settings),
            (Some(_), _) => self.clone().resolve()?.target(),
            (None, Some(command)) => targets::command::open(&values::words(command)?, &settings),
            (None, None) if !self.script.is_empty() => targets::script::open(&self.script, &settings),
            (None, None) => bail!(
                "say what fails: `--oracle {}|FILE.toml`, `--run 'COMMAND {{}}'`, or `-- SCRIPT`",
                TARGET_NAMES.join("|")
            ),
        }
    }
}
