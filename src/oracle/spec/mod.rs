//! The ORACLE flags: which target to use, how to set it up, and what counts as its failure.

mod anchor;
mod file;
mod merge;
mod open;
mod question;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::{Args, FromArgMatches};

use super::values;
use crate::interpreter::FloatOptions;
use crate::process::Activity;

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

    /// For ocloc a name such as dg2 (the default); for a driver an index, a UUID or part of a name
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
    /// More flags for ocloc, such as '-stateful_address_mode bindful'
    #[arg(long, value_name = "FLAGS", value_parser = values::flags, allow_hyphen_values = true, help_heading = SETUP)]
    pub ocloc_flags: Option<String>,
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
    /// Runs that a module gets to fail before it is said to pass [default: 6 to reduce, else 3]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=10_000), help_heading = FAILURE)]
    pub tries: Option<u32>,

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
    /// How far floats may differ, relative to the larger of 1 and their size [default: what OpenCL allows for each]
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
    /// Stop a run that uses more memory than this, such as 4G; if the input does, that is the failure
    #[arg(long, value_name = "SIZE", value_parser = values::memory, help_heading = LIMITS)]
    pub memory_limit: Option<u64>,
}

/// A real use after free in IGC spares one compile in forty, which is too rare to notice and too common to ignore.
const RUNS_TO_PASS: u32 = 3;
/// A slow input that passes gets no third try after this long.
const PATIENCE: Duration = Duration::from_secs(120);
pub const TARGET_NAMES: [&str; 5] = ["ocloc", "opencl", "level-zero", "igc-replay", "interpreter"];

impl Spec {
    fn parser() -> clap::Command {
        Self::augment_args(clap::Command::new("ORACLE").no_binary_name(true).disable_help_flag(true))
    }

    /// From ORACLE flags that did not come from our own command line.
    pub fn parse(words: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> Result<Self> {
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

    pub fn reference_name(&self) -> &str {
        self.reference.as_deref().unwrap_or(if self.reference_device.is_some() { "opencl" } else { "interpreter" })
    }

    /// What gives the right result. It runs on this machine, and without the options under test. Only the interpreter
    /// is told of those that change what floats may be.
    pub fn reference_spec(&self) -> Self {
        let settings = self.settings();
        let options: Vec<_> = settings.build_options().filter(|word| FloatOptions::include(word)).collect();
        Self {
            options: (self.reference_name() == "interpreter" && !options.is_empty()).then(|| options.join(" ")),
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

    /// The runs that a module must pass before anyone is told that it does.
    pub fn runs_to_pass(&self) -> u32 {
        self.tries.unwrap_or(RUNS_TO_PASS)
    }

    /// Whether an input that is `due` so many runs need not run again, having passed `passes` in the time `spent`.
    pub fn is_tried_enough(&self, due: u32, passes: u32, spent: Duration) -> bool {
        passes >= self.tries.unwrap_or(due) || self.tries.is_none() && passes >= 2 && spent > PATIENCE
    }

    /// Whether the user said what the failure is, so that it is not for us to find.
    pub(super) fn states_failure(&self) -> bool {
        self.pattern.is_some() || self.spills_over.is_some() || self.slower_than.is_some()
    }

    /// Whether ocloc builds the module, for a device that need not be there.
    pub fn is_offline(&self) -> bool {
        matches!(self.oracle.as_deref(), Some("ocloc" | "igc-replay"))
    }

    /// Whether the target is a script or a command of the user's, which may do anything.
    pub fn is_users_own(&self) -> bool {
        self.run.is_some() || !self.script.is_empty()
    }

    /// Why two runs at once could spoil each other's verdict, given what one was seen to do.
    pub fn reason_to_take_turns(&self, activity: Option<&Activity>) -> Option<String> {
        let is_script = !self.script.is_empty();
        match activity {
            Some(Activity { fixed_file: Some(file), .. }) => Some(format!("uses the fixed path {}", file.display())),
            Some(Activity { connects: true, .. }) if is_script => {
                Some("works through a server or another machine".into())
            }
            None if is_script => Some("cannot be traced here, to see what it writes".into()),
            _ => None,
        }
    }

    /// Whether the target does anything with a launch.
    pub(super) fn launches(&self) -> bool {
        self.run.is_none() && self.oracle.as_deref() != Some("ocloc")
    }
}
