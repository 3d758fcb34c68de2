//! `--oracle opencl` and `--oracle level-zero`.

use anyhow::Result;

use super::emulated::{self, Emulated};
use super::{Capabilities, FirstWrong, Guilt, Host, Repro, Target, Variant, variants};
use crate::drivers::{self, Api};
use crate::igc::Build;
use crate::launch::Candidate;
use crate::run::{Outcome, Settings, Tool};

pub const OPENCL: &dyn Target = &Driver { name: "opencl", api: Api::Opencl, opt_disable: "-cl-opt-disable" };
pub const LEVEL_ZERO: &dyn Target = &Driver { name: "level-zero", api: Api::LevelZero, opt_disable: "-ze-opt-disable" };

struct Driver {
    name: &'static str,
    api: Api,
    opt_disable: &'static str,
}

pub fn host(api: Api, settings: &Settings) -> Host {
    let internal =
        drivers::internal_option_variables(settings.internal_options.as_deref(), !settings.linked.is_empty());
    let variables = internal.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
    let linker_flag = match api {
        Api::Opencl => "-lOpenCL",
        Api::LevelZero => "-lze_loader",
    };
    Host { api, linker_flag, variables, is_replayed: false }
}

impl Target for Driver {
    fn name(&self) -> &'static str {
        self.name
    }

    fn capabilities(&self) -> Capabilities {
        let compiler = Capabilities { builds: true, takes_options: true, ..Capabilities::default() };
        Capabilities { launches: true, picks_a_device: true, is_reference: true, ..compiler }
    }

    fn open(&self, settings: &Settings) -> Result<Box<dyn Tool>> {
        let device = Box::new(drivers::Device::open(self.api, settings)?);
        Ok(if settings.emulate { Box::new(Emulated::open(device, settings)?) } else { device })
    }

    fn warnings(&self, settings: &Settings, launched: bool) -> Vec<&'static str> {
        Vec::from_iter((settings.emulate && launched).then_some(emulated::WARNING))
    }

    fn describe_pass(&self, settings: &Settings, _outcome: &Outcome, launched: bool) -> Option<String> {
        (settings.emulate && launched).then(|| emulated::PASS.into())
    }

    fn repro(&self, settings: &Settings, launched: bool) -> Repro {
        Repro::Host(Host { is_replayed: settings.emulate && launched, ..host(self.api, settings) })
    }

    fn blame(&self, settings: &Settings, candidate: &Candidate, first_wrong: FirstWrong) -> Result<Guilt> {
        if !settings.emulate {
            return Ok(Guilt::default());
        }
        let build: Build = &|candidate, more_env, limits| {
            let settings = Settings { env: [&settings.env, more_env].concat(), ..settings.clone() };
            drivers::Device::open(self.api, &settings)?.run(&candidate.without_launch(), limits)
        };
        let emulated = Emulated::open(Box::new(drivers::Device::open(self.api, settings)?), settings)?;
        emulated.blame(settings.launcher.is_empty().then_some(build), candidate, first_wrong)
    }

    fn variants(&self, settings: &Settings, launch_is_refused: bool) -> Result<Vec<Variant>> {
        let switched = variants::switched_if_igc(&*self.open(settings)?, settings, launch_is_refused);
        Ok(variants::with_optimiser_toggled(switched, settings, self.opt_disable))
    }
}
