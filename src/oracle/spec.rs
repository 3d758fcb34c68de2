//! The ORACLE flags: which target to use, how to set it up, and what counts as its failure.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, FromArgMatches};

use super::values;
use crate::launch::{Candidate, Launch};
use crate::process::Cancel;
use crate::spirv::Module;
use crate::targets::{self, Limits, Settings, Target};

const TARGET: &str = "Oracle";
const SETUP: &str = "Compiler and device";
const FAILURE: &str = "What counts as the failure";
const LAUNCH: &str = "Launch";
const LIMITS: &str = "Limits on one run";

// Every method but `resolve` expects a resolved spec. (A doc comment here would become a command's help.)
#[derive(Args, Clone, Debug, Default, PartialEq)]
pub struct Spec {
    /// ocloc, opencl, level-zero, igc-replay, interpreter, or an oracle file
    #[arg(long, value_name = "NAME|FILE", conflicts_with_all = ["run", "script"], help_heading = TARGET)]
    pub oracle: Option<String>,
    /// Pin whatever failure this command shows; {} is the candidate
    #[arg(long, value_name = "COMMAND", value_parser = values::command, conflicts_with = "script", help_heading = TARGET)]
    pub run: Option<String>,
    /// A script that exits 0 on an interesting candidate, which is its last argument
    #[arg(last = true, help_heading = TARGET)]
    pub script: Vec<OsString>,

    /// For ocloc a name such as dg2 (the default); for a driver an index or part of a name
    #[arg(long, help_heading = SETUP)]
    pub device: Option<String>,
    /// Build options
    #[arg(long, allow_hyphen_values = true, help_heading = SETUP)]
    pub options: Option<String>,
    /// IGC's internal options
    #[arg(long, value_name = "OPTIONS", allow_hyphen_values = true, help_heading = SETUP)]
    pub internal_options: Option<String>,
    /// An environment variable for the compiler; repeatable
    #[arg(long, value_name = "NAME=VALUE", value_parser = values::variable, help_heading = SETUP)]
    pub env: Vec<(String, String)>,
    /// The ocloc to use, or a wrapper around one
    #[arg(long, value_name = "PATH", help_heading = SETUP)]
    pub ocloc: Option<PathBuf>,
    /// The value of a specialization constant; repeatable
    #[arg(long, value_name = "ID=VALUE", value_parser = values::spec_constant, help_heading = SETUP)]
    pub spec_constant: Vec<(u32, u64)>,
    /// A SPIR-V binary that a driver links with the candidate; repeatable
    #[arg(long, value_name = "FILE", help_heading = SETUP)]
    pub link: Vec<PathBuf>,
    /// Words to put before the process that loads the driver, such as 'ssh HOST'
    #[arg(long, value_name = "COMMAND", value_parser = values::command, help_heading = SETUP)]
    pub launcher: Option<String>,

    /// The output matches this regular expression
    #[arg(long = "match", value_name = "REGEX", value_parser = values::pattern, allow_hyphen_values = true, help_heading = FAILURE)]
    pub pattern: Option<String>,
    /// A kernel spills more than this
    #[arg(long, value_name = "BYTES", help_heading = FAILURE)]
    pub spills_over: Option<u64>,
    /// A run takes longer than this
    #[arg(long, value_name = "SECONDS", value_parser = values::seconds, help_heading = FAILURE)]
    pub slower_than: Option<f64>,
    /// This oracle must keep passing with these flags in place of its own; repeatable
    #[arg(long, value_name = "FLAGS", value_parser = values::command, allow_hyphen_values = true, help_heading = FAILURE)]
    pub control: Vec<String>,

    /// Run the kernel as this launch file says
    #[arg(long, value_name = "FILE", conflicts_with_all = ["global", "local", "kernel", "seed"], help_heading = LAUNCH)]
    pub launch: Option<PathBuf>,
    /// Run the kernel over this range, with arguments derived from its signature
    #[arg(long, value_name = "X[,Y[,Z]]", value_delimiter = ',', help_heading = LAUNCH)]
    pub global: Vec<u64>,
    /// The work-group size for --global
    #[arg(long, value_name = "X[,Y[,Z]]", value_delimiter = ',', help_heading = LAUNCH)]
    pub local: Vec<u64>,
    /// The kernel for --global, if the module has several
    #[arg(long, value_name = "NAME", help_heading = LAUNCH)]
    pub kernel: Option<String>,
    /// The seed of derived arguments [default: 0]
    #[arg(long, value_name = "N", help_heading = LAUNCH)]
    pub seed: Option<u64>,
    /// What gives the right result [default: interpreter]
    #[arg(long, value_name = "NAME", value_parser = ["interpreter", "opencl", "level-zero"], help_heading = LAUNCH)]
    pub reference: Option<String>,
    /// The reference's device; implies --reference opencl
    #[arg(long, value_name = "DEVICE", help_heading = LAUNCH)]
    pub reference_device: Option<String>,
    /// How far floats may differ, relative to the larger of 1 and their size [default: 0.0001]
    #[arg(long, value_parser = values::tolerance, help_heading = LAUNCH)]
    pub tolerance: Option<f64>,
    /// The interpreter's sub-group size
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=128), help_heading = LAUNCH)]
    pub sub_group_size: Option<u32>,
    /// The interpreter's step budget
    #[arg(long, value_name = "N", help_heading = LAUNCH)]
    pub max_steps: Option<u64>,
    /// Let launches on one GPU overlap
    #[arg(long, help_heading = LAUNCH)]
    pub parallel_launches: bool,

    /// Stop a run after this long [default: 600 for the input, then 5 more than 5 times what it took]
    #[arg(long, value_name = "SECONDS", value_parser = values::seconds, help_heading = LIMITS)]
    pub timeout: Option<f64>,
    /// Stop a run that uses more memory than this, such as 4G
    #[arg(long, value_name = "SIZE", value_parser = values::memory, help_heading = LIMITS)]
    pub memory_limit: Option<u64>,
}

pub(super) const TARGET_NAMES: [&str; 5] = ["ocloc", "opencl", "level-zero", "igc-replay", "interpreter"];

impl Spec {
    pub(super) fn parser() -> clap::Command {
        Self::augment_args(clap::Command::new("ORACLE").no_binary_name(true).disable_help_flag(true))
    }

    /// From ORACLE flags that did not come from our own command line.
    pub(super) fn parse(words: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> Result<Self> {
        match Self::parser().try_get_matches_from(words).and_then(|matches| Self::from_arg_matches(&matches)) {
            Ok(spec) => Ok(spec),
            Err(error) => {
                bail!("{}", error.to_string().trim_start_matches("error: ").split("\n\n").next().unwrap_or(""))
            }
        }
    }

    pub fn has_target(&self) -> bool {
        self.oracle.is_some() || self.run.is_some() || !self.script.is_empty()
    }

    /// Takes from `defaults` whatever this leaves unsaid. Variables and spec constants merge by name.
    pub fn or(self, defaults: Self) -> Self {
        fn list<T>(own: Vec<T>, default: Vec<T>) -> Vec<T> {
            if own.is_empty() { default } else { own }
        }
        fn by_name<K: Ord, V>(own: Vec<(K, V)>, default: Vec<(K, V)>) -> Vec<(K, V)> {
            default.into_iter().chain(own).collect::<std::collections::BTreeMap<_, _>>().into_iter().collect()
        }
        let mut defaults = defaults;
        if self.has_target() {
            (defaults.oracle, defaults.run, defaults.script) = Default::default();
        }
        if self.launch.is_some() {
            (defaults.global, defaults.local, defaults.kernel, defaults.seed) = Default::default();
        }
        if !self.global.is_empty() {
            defaults.launch = None;
        }
        if self.reference.is_some() && self.reference.as_deref() != Some(defaults.reference_name()) {
            defaults.reference_device = None;
        }
        Self {
            oracle: self.oracle.or(defaults.oracle),
            run: self.run.or(defaults.run),
            script: list(self.script, defaults.script),
            device: self.device.or(defaults.device),
            options: self.options.or(defaults.options),
            internal_options: self.internal_options.or(defaults.internal_options),
            env: by_name(self.env, defaults.env),
            ocloc: self.ocloc.or(defaults.ocloc),
            spec_constant: by_name(self.spec_constant, defaults.spec_constant),
            link: list(self.link, defaults.link),
            launcher: self.launcher.or(defaults.launcher),
            pattern: self.pattern.or(defaults.pattern),
            spills_over: self.spills_over.or(defaults.spills_over),
            slower_than: self.slower_than.or(defaults.slower_than),
            control: list(self.control, defaults.control),
            launch: self.launch.or(defaults.launch),
            global: list(self.global, defaults.global),
            local: list(self.local, defaults.local),
            kernel: self.kernel.or(defaults.kernel),
            seed: self.seed.or(defaults.seed),
            reference: self.reference.or(defaults.reference),
            reference_device: self.reference_device.or(defaults.reference_device),
            tolerance: self.tolerance.or(defaults.tolerance),
            sub_group_size: self.sub_group_size.or(defaults.sub_group_size),
            max_steps: self.max_steps.or(defaults.max_steps),
            parallel_launches: self.parallel_launches || defaults.parallel_launches,
            timeout: self.timeout.or(defaults.timeout),
            memory_limit: self.memory_limit.or(defaults.memory_limit),
        }
    }

    /// This oracle with `flags` in place of its own, and no controls.
    pub fn with_flags(&self, flags: &str) -> Result<Self> {
        let own = Self::parse(values::words(flags)?)?;
        ensure!(own.control.is_empty(), "a control cannot have controls");
        ensure!(own.launch.is_none() && own.global.is_empty(), "a control runs the candidate's own launch");
        Ok(Self { control: Vec::new(), ..own.resolve()?.or(self.clone()) })
    }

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
        Limits { timeout: values::duration(self.timeout), memory_bytes: self.memory_limit, cancel: Cancel::default() }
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

    pub fn reference_name(&self) -> &str {
        self.reference.as_deref().unwrap_or(if self.reference_device.is_some() { "opencl" } else { "interpreter" })
    }

    /// What gives the right result. It runs on this machine, and without the options under test.
    pub fn reference_spec(&self) -> Self {
        Self {
            oracle: Some(self.reference_name().into()),
            device: self.reference_device.clone(),
            env: self.env.clone(),
            spec_constant: self.spec_constant.clone(),
            link: self.link.clone(),
            sub_group_size: self.sub_group_size,
            max_steps: self.max_steps,
            tolerance: self.tolerance,
            parallel_launches: self.parallel_launches,
            timeout: self.timeout,
            memory_limit: self.memory_limit,
            ..Self::default()
        }
    }

    pub fn tolerance(&self) -> f64 {
        self.tolerance.unwrap_or(targets::DEFAULT_TOLERANCE)
    }

    /// Whether the user said what the failure is, so that it is not for us to find.
    pub(super) fn states_failure(&self) -> bool {
        self.pattern.is_some() || self.spills_over.is_some() || self.slower_than.is_some()
    }

    /// Whether the target does anything with a launch.
    pub(super) fn launches(&self) -> bool {
        self.run.is_none() && self.oracle.as_deref() != Some("ocloc")
    }
}
