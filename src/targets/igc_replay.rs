//! `--oracle igc-replay`. Until there is a launch, it is ocloc.

use anyhow::Result;

use super::{Capabilities, FirstWrong, Guilt, Host, OCLOC, Repro, Target, Variant, device};
use crate::drivers::Api;
use crate::igc::Replay;
use crate::launch::Candidate;
use crate::run::{Outcome, Settings, Tool, Variable};

pub const IGC_REPLAY: &dyn Target = &IgcReplay;

struct IgcReplay;

impl Target for IgcReplay {
    fn name(&self) -> &'static str {
        "igc-replay"
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities { launches: true, ..OCLOC.capabilities() }
    }

    fn open(&self, settings: &Settings) -> Result<Box<dyn Tool>> {
        Ok(Box::new(Replay::open(settings)?))
    }

    fn repro(&self, settings: &Settings, launched: bool) -> Repro {
        match launched {
            true => Repro::Host(Host { is_replayed: true, ..device::host(Api::Opencl, settings) }),
            false => OCLOC.repro(settings, launched),
        }
    }

    fn variables(&self, settings: &Settings) -> Vec<Variable> {
        OCLOC.variables(settings)
    }

    fn warnings(&self, _settings: &Settings, launched: bool) -> Vec<&'static str> {
        let warning = "igc-replay sees IGC's optimiser and not its code generation; confirm the result on hardware";
        Vec::from_iter(launched.then_some(warning))
    }

    fn describe_pass(&self, _settings: &Settings, _outcome: &Outcome, launched: bool) -> Option<String> {
        let text = "the code that leaves IGC's optimiser agrees with the reference; igc-replay does not see code \
                    generation, where a bug may still be";
        launched.then(|| text.into())
    }

    fn variants(&self, settings: &Settings, launch_is_refused: bool) -> Result<Vec<Variant>> {
        OCLOC.variants(settings, launch_is_refused)
    }

    fn other_devices(&self, settings: &Settings) -> Vec<&'static str> {
        OCLOC.other_devices(settings)
    }

    fn blame(&self, settings: &Settings, candidate: &Candidate, first_wrong: FirstWrong) -> Result<Guilt> {
        let blame = Replay::open(settings)?.blame(candidate, &|buffers| Some(first_wrong(buffers).ok()?.is_some()))?;
        Ok(blame.map(Guilt::from).unwrap_or_default())
    }
}
