//! The ORACLE flags: which target to use, how to set it up, and what counts as its failure.
//!
//! [`OracleArgs`] is what a command line has. Loading it reads any oracle file and gives [`Flags`], which can be merged
//! and written out. [`super::Config`] is made from those, and is what runs.

mod anchor;
mod file;
pub mod values;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Result, anyhow, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, FromArgMatches};
use toml::Value;

use crate::launch::Launch;
use crate::run::Variable;
use crate::targets::{self, Target};
use values::{Memory, Pattern};

const TARGET: &str = "Oracle";
const SETUP: &str = "Compiler and device";
const FAILURE: &str = "What counts as the failure";
const LAUNCH: &str = "Launch";
const LIMITS: &str = "Limits on one run";

// A doc comment on this or on `Flags` would become a command's help.
#[derive(Args, Clone, Default, PartialEq)]
pub struct OracleArgs {
    #[arg(long, value_name = "NAME|FILE", conflicts_with_all = ["run", "script"], help_heading = TARGET)]
    #[arg(help = format!("{}, or an oracle file", targets::names().join(", ")))]
    pub oracle: Option<String>,
    #[command(flatten)]
    pub flags: Flags,
}

/// Declares each flag once: for clap, for merging and for writing. Their order is part of the hash in a journal.
macro_rules! flags {
    ($($(#[$attribute:meta])* pub $name:ident: $type:ty,)*) => {
        #[derive(Args, Clone, Debug, Default, PartialEq)]
        pub struct Flags {
            #[arg(skip)]
            pub oracle: Option<&'static dyn Target>,
            $($(#[$attribute])* pub $name: $type,)*
        }

        impl Flags {
            fn each_or(self, defaults: Self) -> Self {
                Self { oracle: self.oracle.or(defaults.oracle), $($name: Flag::or(self.$name, defaults.$name)),* }
            }

            /// By the ids that clap gives them.
            fn values(&self) -> impl Iterator<Item = (&'static str, Option<Value>)> {
                [("oracle", self.oracle.value()), $((stringify!($name), self.$name.value())),*].into_iter()
            }
        }
    };
}

flags! {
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
    pub env: Vec<Variable>,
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

    /// The output matches this regular expression; if it is repeated, each must match
    #[arg(long = "match", value_name = "REGEX", value_parser = values::pattern, allow_hyphen_values = true, help_heading = FAILURE)]
    pub patterns: Vec<Pattern>,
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
    /// The kernel for --global, or the one whose recorded launches to take; a part of its name will do
    #[arg(long, value_name = "NAME", help_heading = LAUNCH)]
    pub kernel: Option<String>,
    /// The seed of derived arguments [default: 0]
    #[arg(long, value_name = "N", help_heading = LAUNCH)]
    pub seed: Option<u64>,
    /// What gives the right result [default: interpreter]
    #[arg(long, value_name = "NAME", value_parser = reference_parser(), help_heading = LAUNCH)]
    pub reference: Option<&'static dyn Target>,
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
    /// With opencl or level-zero: run the driver's binary in the emulator, and not on the device
    #[arg(long, help_heading = LAUNCH)]
    pub emulate: bool,
    /// Let launches on one GPU overlap
    #[arg(long, help_heading = LAUNCH)]
    pub parallel_launches: bool,

    /// Stop a build, a command or a launch after this long [default: 600 for the input, then 5 more than 5 times what that step took]
    #[arg(long, value_name = "SECONDS", value_parser = values::seconds, help_heading = LIMITS)]
    pub timeout: Option<f64>,
    /// The same for a launch alone
    #[arg(long, value_name = "SECONDS", value_parser = values::seconds, help_heading = LIMITS)]
    pub launch_timeout: Option<f64>,
    /// Stop a run that uses more memory than this, such as 4G; if the input does, that is the failure
    #[arg(long, value_name = "SIZE", value_parser = values::memory, help_heading = LIMITS)]
    pub memory_limit: Option<Memory>,
}

fn reference_parser() -> impl TypedValueParser<Value = &'static dyn Target> {
    let references = targets::REGISTRY.into_iter().filter(|target| target.capabilities().is_reference);
    PossibleValuesParser::new(references.map(Target::name)).map(|name| targets::named(&name).expect("it is listed"))
}

static PARSER: LazyLock<clap::Command> = LazyLock::new(|| {
    OracleArgs::augment_args(clap::Command::new("ORACLE").no_binary_name(true).disable_help_flag(true))
});

impl OracleArgs {
    /// From words that did not come from our own command line.
    pub fn parse(words: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> Result<Self> {
        let parsed = PARSER.clone().try_get_matches_from(words).and_then(|matches| Self::from_arg_matches(&matches));
        parsed.map_err(|error| {
            anyhow!("{}", error.to_string().trim_start_matches("error: ").split("\n\n").next().unwrap_or(""))
        })
    }

    /// What `--oracle` gives, unless that is a target's name.
    pub fn file(&self) -> Option<&Path> {
        self.oracle.as_deref().filter(|name| targets::named(name).is_none()).map(Path::new)
    }

    /// The flags, over those of the oracle file if there is one.
    pub fn load(&self) -> Result<Flags> {
        let Some(file) = self.file() else {
            let oracle = self.oracle.as_deref().and_then(targets::named);
            return Ok(self.flags.clone().or(Flags { oracle, ..Flags::default() }));
        };
        ensure!(
            file.exists(),
            "--oracle {} is neither a file nor one of {}",
            file.display(),
            targets::names().join(", ")
        );
        Ok(self.flags.clone().or(Flags::read(file)?))
    }
}

impl Flags {
    pub fn target(&self) -> Option<&'static dyn Target> {
        let users =
            self.run.as_ref().map(|_| targets::COMMAND).or((!self.script.is_empty()).then_some(targets::SCRIPT));
        self.oracle.or(users)
    }

    /// Whether they say what the failure is. If not, it is for us to find.
    pub fn state_a_failure(&self) -> bool {
        !self.patterns.is_empty() || self.spills_over.is_some() || self.slower_than.is_some()
    }

    pub fn reference_target(&self) -> &'static dyn Target {
        self.reference.unwrap_or(if self.reference_device.is_some() { targets::OPENCL } else { targets::INTERPRETER })
    }

    /// The words of the user's command or script, or none.
    pub fn command(&self) -> Vec<OsString> {
        match &self.run {
            Some(command) => shlex::split(command).unwrap_or_default().into_iter().map(OsString::from).collect(),
            None => targets::separate_words(&self.script),
        }
    }

    /// Puts `words` in the place of those.
    pub fn set_command(&mut self, words: &[String]) {
        match &mut self.run {
            Some(command) => *command = values::join(words),
            None => self.script = words.iter().map(OsString::from).collect(),
        }
    }

    /// The linked modules, the launch and its data. The launch is read only once it has been yielded.
    pub fn data_files(&self) -> impl Iterator<Item = PathBuf> {
        let data = self.launch.iter().filter(|launch| launch.is_file()).flat_map(|launch| Launch::data_files(launch));
        self.link.iter().chain(&self.launch).cloned().chain(data)
    }

    /// Takes from `defaults` whatever these leave unsaid. Variables and spec constants merge by name.
    pub fn or(self, mut defaults: Self) -> Self {
        if self.target().is_some() {
            (defaults.oracle, defaults.run, defaults.script) = Default::default();
        }
        if self.launch.is_some() {
            (defaults.global, defaults.local, defaults.kernel, defaults.seed) = Default::default();
        }
        if !self.global.is_empty() {
            defaults.launch = None;
        }
        if self.reference.is_some_and(|own| own != defaults.reference_target()) {
            defaults.reference_device = None;
        }
        self.each_or(defaults)
    }

    /// These with the flags of a `--control` in place of their own.
    pub fn for_control(&self, control: &str) -> Result<Self> {
        let own = OracleArgs::parse(values::words(control)?)?;
        ensure!(own.flags.control.is_empty(), "a control cannot have controls");
        ensure!(own.flags.launch.is_none() && own.flags.global.is_empty(), "a control runs the candidate's own launch");
        Ok(Self { control: Vec::new(), ..own.load()?.or(self.clone()) })
    }
}

/// The type of a field of [`Flags`].
trait Flag {
    fn or(self, default: Self) -> Self;
    /// `None` if the flag was not given.
    fn value(&self) -> Option<Value>;
}

/// One value of a flag.
trait Item: Sized {
    fn to_value(&self) -> Value;

    fn list(items: &[Self]) -> Value {
        Value::Array(items.iter().map(Self::to_value).collect())
    }

    fn merge(own: Vec<Self>, default: Vec<Self>) -> Vec<Self> {
        if own.is_empty() { default } else { own }
    }
}

impl Flag for bool {
    fn or(self, default: Self) -> Self {
        self || default
    }

    fn value(&self) -> Option<Value> {
        self.then_some(true.into())
    }
}

impl<T: Item> Flag for Option<T> {
    fn or(self, default: Self) -> Self {
        Option::or(self, default)
    }

    fn value(&self) -> Option<Value> {
        self.as_ref().map(T::to_value)
    }
}

impl<T: Item> Flag for Vec<T> {
    fn or(self, default: Self) -> Self {
        T::merge(self, default)
    }

    fn value(&self) -> Option<Value> {
        (!self.is_empty()).then(|| T::list(self))
    }
}

impl<K: Ord + ToString, V: ToString> Item for (K, V) {
    fn to_value(&self) -> Value {
        [self.0.to_string(), self.1.to_string()].join("=").into()
    }

    fn merge(own: Vec<Self>, default: Vec<Self>) -> Vec<Self> {
        default.into_iter().chain(own).collect::<BTreeMap<_, _>>().into_iter().collect()
    }
}

impl Item for Pattern {
    fn to_value(&self) -> Value {
        self.0.as_str().into()
    }

    /// Journals and baselines hash a single pattern as a string.
    fn list(items: &[Self]) -> Value {
        if let [only] = items { only.to_value() } else { Value::Array(items.iter().map(Self::to_value).collect()) }
    }
}

macro_rules! items {
    ($($type:ty: |$item:ident| $value:expr,)*) => {
        $(impl Item for $type {
            fn to_value(&self) -> Value {
                let $item = self;
                $value.into()
            }
        })*
    };
}

items! {
    String: |text| text.clone(),
    OsString: |word| &*word.to_string_lossy(),
    PathBuf: |path| &*path.to_string_lossy(),
    &dyn Target: |target| target.name(),
    Memory: |size| size.to_string(),
    f64: |number| *number,
    u32: |number| *number,
    // TOML's integers are signed.
    u64: |number| i64::try_from(*number).map_or_else(|_| number.to_string().into(), Value::from),
}
