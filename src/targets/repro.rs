//! What a target tells a report about running a module.

use serde::Serialize;

use crate::drivers::Api;
use crate::run::Variable;

#[derive(Clone, Serialize)]
#[serde(untagged)]
pub enum Repro {
    Ocloc(Compile),
    Host(Host),
    /// Both have the words of the user's program, and a pattern for a complaint that some program is missing.
    Script {
        words: Vec<String>,
        missing_program: &'static str,
    },
    Command {
        words: Vec<String>,
        missing_program: &'static str,
    },
    /// Nothing but `spirv-shrink check` can run it.
    Check,
}

/// A run of ocloc.
#[derive(Clone, Serialize)]
pub struct Compile {
    pub program: String,
    pub arguments: Vec<String>,
    /// The arguments for an ocloc that prints one of `refusals_of_a_flag`.
    pub fewer_arguments: Option<Vec<String>>,
    pub refusals_of_a_flag: &'static [&'static str],
    /// The lines of the file of spec constants.
    pub constants: Vec<String>,
    /// What it prints when no module could be built.
    pub broken_setup: Vec<&'static str>,
    pub success: &'static str,
}

/// A C program that builds and launches the module through a driver.
#[derive(Clone, Serialize)]
pub struct Host {
    pub api: Api,
    pub linker_flag: &'static str,
    /// What only the program needs, besides [`super::Target::variables`].
    pub variables: Vec<Variable>,
    /// Whether the failure was seen with no such device, so that `spirv-shrink check` can stand in for a missing one.
    pub is_replayed: bool,
}

impl Repro {
    /// Under `report/templates`.
    pub fn template(&self) -> &'static str {
        match self {
            Self::Ocloc(_) => "repro/ocloc.sh",
            Self::Host(_) => "repro/host.sh",
            Self::Script { .. } => "repro/script.sh",
            Self::Command { .. } => "repro/command.sh",
            Self::Check => "repro/check.sh",
        }
    }

    /// Empty unless it runs a program of the user's.
    pub fn users_words(&self) -> &[String] {
        match self {
            Self::Script { words, .. } | Self::Command { words, .. } => words,
            _ => &[],
        }
    }

    pub fn is_replayed(&self) -> bool {
        matches!(self, Self::Host(Host { is_replayed: true, .. }))
    }
}
