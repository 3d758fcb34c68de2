//! What a candidate can be given to. Each target answers for itself, so nothing outside this folder compares its name.

mod blame;
mod command;
mod device;
mod emulated;
mod igc_replay;
mod interpreter;
mod ocloc;
mod repro;
mod script;
mod variants;
mod xe_emulator;

use std::fmt;

use anyhow::Result;

pub use blame::{FirstWrong, Guilt};
pub use command::{COMMAND, PLACEHOLDER, anchor_arguments, split_assignments};
pub use device::{LEVEL_ZERO, OPENCL};
pub use igc_replay::IGC_REPLAY;
pub use interpreter::INTERPRETER;
pub use ocloc::OCLOC;
pub use repro::{Compile, Host, Repro};
pub use script::{SCRIPT, separate_words};
pub use variants::{Change, Variant};
pub use xe_emulator::XE_EMULATOR;

use crate::launch::{Candidate, Trace};
use crate::process::Activity;
use crate::run::{Outcome, Settings, Tool, Variable};

/// Those that `--oracle` takes by name.
pub const REGISTRY: [&dyn Target; 6] = [OCLOC, OPENCL, LEVEL_ZERO, XE_EMULATOR, IGC_REPLAY, INTERPRETER];

pub fn named(name: &str) -> Option<&'static dyn Target> {
    REGISTRY.into_iter().find(|target| target.name() == name)
}

pub fn names() -> [&'static str; REGISTRY.len()] {
    REGISTRY.map(Target::name)
}

/// In each method, `launched` says whether a launch had a part in the run.
pub trait Target: Sync {
    fn name(&self) -> &'static str;

    fn capabilities(&self) -> Capabilities;

    /// `Err` says what is missing, and how to get it.
    fn open(&self, settings: &Settings) -> Result<Box<dyn Tool>>;

    /// How to show a failure without spirv-shrink.
    fn repro(&self, settings: &Settings, launched: bool) -> Repro;

    /// The variables that a compiler needs for these settings.
    fn variables(&self, settings: &Settings) -> Vec<Variable> {
        settings.env.clone()
    }

    /// What the user should know before trusting a failure, one sentence each.
    fn warnings(&self, _settings: &Settings, _launched: bool) -> Vec<&'static str> {
        Vec::new()
    }

    /// Why a run in which nothing failed is no pass, if it is not.
    fn doubt_about_pass(&self, _outcome: &Outcome) -> Option<String> {
        None
    }

    /// What a pass shows and what it cannot, if the general wording would claim too much.
    fn describe_pass(&self, _settings: &Settings, _outcome: &Outcome, _launched: bool) -> Option<String> {
        None
    }

    /// Why two runs at once could spoil each other's verdict. `activity` is what one did, if it could be traced.
    fn reason_to_take_turns(&self, _activity: Option<&Activity>) -> Option<String> {
        None
    }

    /// Settings that may make a failure go away, the one that costs an application least first.
    fn variants(&self, _settings: &Settings, _launch_is_refused: bool) -> Result<Vec<Variant>> {
        Ok(Vec::new())
    }

    /// The devices that it can build for besides the chosen one.
    fn other_devices(&self, _settings: &Settings) -> Vec<&'static str> {
        Vec::new()
    }

    /// Whether this tool of its own builds with IGC, on this machine.
    fn can_dump(&self, settings: &Settings, tool: &dyn Tool) -> bool {
        let can = self.capabilities();
        can.is_offline || can.builds && settings.launcher.is_empty() && variants::igc_version(tool).is_some()
    }

    /// What it can say about the stage of the compiler that makes the launch go wrong.
    fn blame(&self, _settings: &Settings, _candidate: &Candidate, _first_wrong: FirstWrong) -> Result<Guilt> {
        Ok(Guilt::default())
    }

    /// What the candidate's launch does, if it can say.
    fn trace(
        &self,
        _settings: &Settings,
        _candidate: &Candidate,
        _wrong_byte: Option<(usize, usize)>,
    ) -> Option<Trace> {
        None
    }
}

#[derive(Clone, Copy, Default)]
pub struct Capabilities {
    /// It can fail on a module that has no launch.
    pub builds: bool,
    /// It does something with a launch.
    pub launches: bool,
    /// It gives `--options` to a compiler.
    pub takes_options: bool,
    /// It builds through ocloc, so it takes ocloc's flags and its names for devices, which need not be there.
    pub is_offline: bool,
    /// `--device` chooses among the devices of one machine.
    pub picks_a_device: bool,
    /// It may be `--reference`.
    pub is_reference: bool,
    /// It refuses undefined behaviour, and gives each float its bounds.
    pub guards: bool,
    /// It runs a program of the user's, which may do anything.
    pub is_users_own: bool,
    /// Its exit status is the verdict.
    pub decides: bool,
}

impl PartialEq for dyn Target {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl fmt::Debug for dyn Target {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name())
    }
}
