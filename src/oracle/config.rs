//! An oracle's flags, checked and converted once.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::Flags;
use super::confidence::Confidence;
use super::criteria::Criteria;
use crate::interpreter::FloatOptions;
use crate::launch::{Candidate, Launch};
use crate::run::{Limits, Settings, Tool};
use crate::spirv::Module;
use crate::targets::{self, Capabilities, Change, Target};

#[derive(Clone)]
pub struct Config {
    pub target: &'static dyn Target,
    pub settings: Settings,
    pub criteria: Criteria,
    pub reference: Reference,
    /// Each with its flags as they were typed.
    pub controls: Vec<(String, Config)>,
    pub launch: LaunchSource,
    /// As they were given, with no derived timeout.
    pub limits: Limits,
    /// Before anything has run.
    pub confidence: Confidence,
    flags: Flags,
}

/// What gives the right result.
#[derive(Clone, PartialEq)]
pub struct Reference {
    pub target: &'static dyn Target,
    pub settings: Settings,
    /// Whether the user named none.
    pub is_default: bool,
}

#[derive(Clone)]
pub enum LaunchSource {
    None,
    File(PathBuf),
    Derived { kernel: Option<String>, global: Vec<u64>, local: Vec<u64>, seed: u64 },
}

impl Config {
    pub fn new(flags: Flags) -> Result<Self> {
        let target = flags.target().with_context(|| {
            let names = targets::names().join("|");
            format!("say what fails: `--oracle {names}|FILE.toml`, `--run 'COMMAND {{}}'`, or `-- SCRIPT`")
        })?;
        let patterns = flags.patterns.iter().map(|pattern| pattern.0.clone()).collect();
        let criteria = Criteria { patterns, spills_over: flags.spills_over, slower_than: flags.slower_than };
        ensure!(
            !(target.capabilities().decides && flags.state_a_failure()),
            "a script decides for itself; use --run with --match, --spills-over or --slower-than"
        );
        ensure!(
            !flags.emulate || target.capabilities().picks_a_device || target.capabilities().is_offline,
            "--emulate runs the binary that a driver builds; give it with --oracle opencl or level-zero"
        );
        if let (Some(timeout), Some(threshold)) = (flags.timeout, flags.slower_than) {
            ensure!(timeout >= threshold, "--timeout must not be below --slower-than");
        }
        let control = |text: &String| {
            let config = flags.for_control(text).and_then(Self::new).with_context(|| format!("--control '{text}'"))?;
            Ok((text.clone(), config))
        };
        let [timeout, launch_timeout] =
            [flags.timeout, flags.launch_timeout.or(flags.timeout)].map(|seconds| seconds.map(Duration::from_secs_f64));
        let memory_bytes = flags.memory_limit.map(|limit| limit.bytes);
        let settings = flags.settings();
        Ok(Self {
            target,
            reference: Reference::new(&flags, &settings),
            settings,
            criteria,
            controls: flags.control.iter().map(control).collect::<Result<_>>()?,
            launch: LaunchSource::new(&flags)?,
            limits: Limits { timeout, launch_timeout, memory_bytes, ..Limits::default() },
            confidence: Confidence::new(flags.tries),
            flags,
        })
    }

    /// What it was made from, to show, to store or to change.
    pub fn flags(&self) -> &Flags {
        &self.flags
    }

    pub fn edited(&self, edit: impl FnOnce(&mut Flags)) -> Result<Self> {
        let mut flags = self.flags.clone();
        edit(&mut flags);
        Self::new(flags)
    }

    /// Also returns what an issue calls the change.
    pub fn changed(&self, change: Change) -> Result<(Self, String)> {
        let mut flags = self.flags.clone();
        let label = change.apply(&mut flags.device, &mut flags.options, &mut flags.env);
        flags.env.sort();
        Ok((Self::new(flags)?, label))
    }

    pub fn can(&self) -> Capabilities {
        self.target.capabilities()
    }

    pub fn open(&self) -> Result<Box<dyn Tool>> {
        self.target.open(&self.settings)
    }

    /// Pairs the module with its launch, if there is one.
    pub fn candidate(&self, module: Module) -> Result<Candidate> {
        let launch = match &self.launch {
            LaunchSource::None => None,
            LaunchSource::File(path) => {
                Some(Launch::read(path)?.fit(&module).with_context(|| path.display().to_string())?)
            }
            LaunchSource::Derived { kernel, global, local, seed } => {
                Some(Launch::derive(&module, kernel.as_deref(), global, local, *seed)?)
            }
        };
        Ok(Candidate { module, launch })
    }
}

impl Flags {
    /// For `devices`, which has no target and so no [`Config`].
    pub fn settings(&self) -> Settings {
        let words = |text: &Option<String>| text.as_deref().and_then(shlex::split).unwrap_or_default();
        Settings {
            command: self.command(),
            log_is_searched: !self.patterns.is_empty(),
            device: self.device.clone(),
            options: self.options.clone(),
            internal_options: self.internal_options.clone(),
            env: self.env.clone(),
            ocloc: self.ocloc.clone(),
            ocloc_flags: words(&self.ocloc_flags),
            spec_constants: self.spec_constant.clone(),
            linked: self.link.clone(),
            launcher: words(&self.launcher),
            emulate: self.emulate,
            parallel_launches: self.parallel_launches,
            sub_group_size: self.sub_group_size,
            max_steps: self.max_steps,
            tolerance: self.tolerance,
        }
    }
}

impl Reference {
    /// It runs on this machine, and without the options under test. One that bounds floats gets those that bear on them.
    fn new(flags: &Flags, tested: &Settings) -> Self {
        let target = flags.reference_target();
        let options: Vec<_> = tested.build_options().filter(|word| FloatOptions::include(word)).collect();
        let settings = Settings {
            options: (target.capabilities().guards && !options.is_empty()).then(|| options.join(" ")),
            device: flags.reference_device.clone(),
            env: tested.env.clone(),
            spec_constants: tested.spec_constants.clone(),
            linked: tested.linked.clone(),
            parallel_launches: tested.parallel_launches,
            sub_group_size: tested.sub_group_size,
            max_steps: tested.max_steps,
            tolerance: tested.tolerance,
            ..Settings::default()
        };
        Self { target, settings, is_default: flags.reference.is_none() && flags.reference_device.is_none() }
    }

    /// Whether it refuses undefined behaviour and gives each float its bounds.
    pub fn guards(&self) -> bool {
        self.target.capabilities().guards
    }
}

impl LaunchSource {
    fn new(flags: &Flags) -> Result<Self> {
        let Flags { launch, kernel, global, local, seed, .. } = flags.clone();
        Ok(match launch {
            Some(path) => Self::File(path),
            None if global.is_empty() => {
                ensure!(local.is_empty() && kernel.is_none(), "--local and --kernel need --global");
                Self::None
            }
            None => Self::Derived { kernel, global, local, seed: seed.unwrap_or(0) },
        })
    }
}
