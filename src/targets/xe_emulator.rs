//! `--oracle xe-emulator`. Until there is a launch, it is ocloc.

use anyhow::Result;

use super::emulated::{self, Emulated};
use super::{Capabilities, FirstWrong, Guilt, IGC_REPLAY, OCLOC, Repro, Target, Variant};
use crate::igc::Ocloc;
use crate::launch::Candidate;
use crate::run::{Outcome, Settings, Tool, Variable};

pub const XE_EMULATOR: &dyn Target = &XeEmulator;

const FORMAT_FLAG: &str = "--format";

struct XeEmulator;

/// Older releases write another format unless they are asked for a zebin.
fn with_zebin(settings: &Settings) -> Settings {
    let mut settings = Settings { emulate: true, ..settings.clone() };
    if !settings.ocloc_flags.iter().any(|flag| flag == FORMAT_FLAG) {
        settings.ocloc_flags.extend([FORMAT_FLAG, "zebin"].map(String::from));
    }
    settings
}

impl Target for XeEmulator {
    fn name(&self) -> &'static str {
        "xe-emulator"
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities { launches: true, ..OCLOC.capabilities() }
    }

    fn open(&self, settings: &Settings) -> Result<Box<dyn Tool>> {
        Ok(Box::new(Emulated::open(OCLOC.open(&with_zebin(settings))?, settings)?))
    }

    fn repro(&self, settings: &Settings, launched: bool) -> Repro {
        IGC_REPLAY.repro(&with_zebin(settings), launched)
    }

    fn variables(&self, settings: &Settings) -> Vec<Variable> {
        OCLOC.variables(settings)
    }

    fn warnings(&self, settings: &Settings, launched: bool) -> Vec<&'static str> {
        OCLOC.warnings(settings, launched).into_iter().chain(launched.then_some(emulated::WARNING)).collect()
    }

    fn doubt_about_pass(&self, outcome: &Outcome) -> Option<String> {
        OCLOC.doubt_about_pass(outcome)
    }

    fn describe_pass(&self, _settings: &Settings, _outcome: &Outcome, launched: bool) -> Option<String> {
        launched.then(|| emulated::PASS.into())
    }

    fn variants(&self, settings: &Settings, launch_is_refused: bool) -> Result<Vec<Variant>> {
        OCLOC.variants(settings, launch_is_refused)
    }

    fn other_devices(&self, settings: &Settings) -> Vec<&'static str> {
        OCLOC.other_devices(settings)
    }

    fn blame(&self, settings: &Settings, candidate: &Candidate, first_wrong: FirstWrong) -> Result<Guilt> {
        let settings = with_zebin(settings);
        let emulated = Emulated::open(OCLOC.open(&settings)?, &settings)?;
        emulated.blame(Some(&Ocloc::open(&settings)?.builder()), candidate, first_wrong)
    }
}
